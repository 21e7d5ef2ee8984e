"""What the rows at hand cannot show: outcomes of a rare class that did not occur, and huge losses that were not drawn.

Resampling only moves what was seen. With no true positive among eight positives, every resample has none.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.metrics.declaration import Metric, value_or_nan
from foldwise.metrics.inference.intervals import NORMAL_QUANTILE, Interval, jackknife_error
from foldwise.metrics.inference.resamples import ByBlock
from foldwise.metrics.inference.survey import MOST_BLOCKS, Survey
from foldwise.metrics.sample import Sample
from foldwise.metrics.summaries import Tally

# With fewer independent rows than this, a class is rare.
FEW_UNITS = 25
MOST_RARE_CLASSES = 100
# The allowance for unseen losses is this many times what the largest exceeds that of normal errors by, and at most so
# many times the largest itself. Both were set by the simulations in validation/sim_intervals.py.
TAIL_SLOPE = 8.0
TAIL_MOST = 4.0


def _unit_weights(blocks: Floats, otherwise: Floats | float, dealt: bool) -> Floats:
    """What one independent unit adds to each of some counts: as much as gives a Poisson count their variance."""
    # A block into which units were dealt holds many, and its size says nothing of theirs.
    centre = blocks.mean(axis=0) if dealt else 0.0
    with np.errstate(all="ignore"):
        unit = np.square(blocks - centre).sum(axis=0) / blocks.sum(axis=0)
    return np.where(unit > 0, unit, otherwise)


def _poisson_steps(counts: Floats) -> Floats:
    """From counts to their lower and upper limits. On the scale of roots, a count has a standard error of one half."""
    roots = np.add.outer(np.array([-0.5, 0.5]) * NORMAL_QUANTILE, np.sqrt(counts + 0.5))
    return np.asarray(np.maximum(roots, 0.0) ** 2 - counts)


def moved_counts(by_block: ByBlock, survey: Survey) -> Tally | None:
    """The tally with each count of each rare class in turn at its lower and at its upper Poisson limit."""
    tally, blocks, usual = by_block.total, by_block.blocks, survey.weight / survey.rows
    assert isinstance(tally, Tally)
    assert isinstance(blocks, Tally)
    unit = np.full(tally.sums.shape, usual)
    if not survey.plain:
        dealt = survey.groups is None and survey.rows > MOST_BLOCKS
        own = _unit_weights(blocks.actual, usual, dealt)
        unit = _unit_weights(blocks.sums, np.array([own, own, np.maximum(own, usual)]), dealt)
    counts = tally.sums / unit
    fewest = np.minimum(counts[0] + counts[1], counts[0] + counts[2])
    rare = [k for k in np.argsort(fewest)[:MOST_RARE_CLASSES] if fewest[k] < FEW_UNITS and tally.actual[k] > 0]
    if not rare:
        return None
    steps = unit * _poisson_steps(counts)
    # Of two classes, one's false alarms are the other's misses.
    cells = [(kind, k) for k in rare for kind in range(2 if len(rare) == len(tally.actual) == 2 else 3)]
    moved = np.tile(tally.sums, (len(cells), 2, 1, 1))
    for at, (kind, k) in enumerate(cells):
        moved[at, :, kind, k] += steps[:, kind, k]
        if kind:  # A miss is a false alarm of some other class, and the other way round.
            others = tally.actual * (np.arange(len(tally.actual)) != k) if len(tally.actual) > 2 else np.arange(2) != k
            moved[at, :, 3 - kind] += steps[:, kind, k, None] * others / max(others.sum(), np.finfo(float).tiny)
    return replace(tally, sums=np.maximum(moved, 0.0))


def rare_class_reach(metric: Metric, value: float, moved: Tally) -> Interval:
    """The ends that the rare classes' counts alone give: the root of the sum of each count's squared effect."""
    return _summed_effects(value, metric.of(moved))


def _summed_effects(value: float, moved: Floats) -> Interval:
    changes = np.nan_to_num(moved - value)
    down, up = (float(np.linalg.norm(np.maximum(side * changes, 0.0).max(axis=1))) for side in (-1, 1))
    return value - down, value + up


def unseen_losses(shares: Floats, rows: int) -> float:
    """The share by which a mean loss may be short, from the share of it that each block's excess makes up.

    Under heavy tails most samples lack the largest losses, and then have both a low mean and a small standard error.
    What is missing is of the order of the largest loss that was seen.
    """
    # Where many rows share a block, the blocks' sums are themselves nearly normal.
    of_normal_blocks = math.sqrt(2 * math.log(len(shares)) / len(shares)) * jackknife_error(shares)
    return _tail_allowance(float(shares.max()), max(_largest_normal_share(rows), of_normal_blocks))


def _largest_normal_share(rows: int) -> float:
    """A little under what the largest of so many normal errors usually adds to their mean square."""
    return max(2 * math.log(rows) - 3, 1.0) * 0.875 / rows


def _tail_allowance(largest: float, usual: float) -> float:
    return max(min(TAIL_SLOPE * (largest - usual), TAIL_MOST * largest), 0.0)


def function_reach(metric: Metric, value: float, sample: Sample) -> Interval:
    """As `rare_class_reach` for a user's function, from calling it with some rows added or left out."""
    if metric.needs != "labels":
        return value, value
    moved = [[value_or_nan(metric, each) for each in pair] for pair in _with_counts_moved(sample)]
    # The function's range is not known, but it can hardly pass its values with every row right and every row wrong.
    labelled = replace(sample, form="labels", n_classes=sample.class_count())
    extremes = [(sample.y + shift) % sample.class_count() for shift in (0, 1)]
    known = [value, *np.ravel(moved), *(value_or_nan(metric, replace(labelled, prediction=p)) for p in extremes)]
    low, high = _summed_effects(value, np.reshape(moved, (-1, 2)))
    return max(low, float(np.nanmin(known))), min(high, float(np.nanmax(known)))


def function_shortfall(metric: Metric, value: float, sample: Sample) -> float:
    """As `unseen_losses` for a user's function, in its own units, from calling it without the worst row."""
    if sample.task.has_classes or len(sample) < 2:
        return 0.0
    others = np.delete(np.arange(len(sample)), np.argmax(np.abs(sample.y - sample.prediction)))
    distance = value - value_or_nan(metric, replace(sample, prediction=sample.y))
    if not metric.as_loss(distance) > 0:
        return 0.0
    largest = float(np.nan_to_num(value - value_or_nan(metric, sample.take(others)))) / distance
    return distance * _tail_allowance(largest, _largest_normal_share(len(sample)))


def _with_counts_moved(sample: Sample) -> Iterator[tuple[Sample, Sample]]:
    """For each count of each rare class, the sample with that count at its lower and at its upper limit."""
    truth, given, classes = sample.y.astype(np.intp), sample.predicted_classes(), sample.class_count()
    labelled = replace(sample, prediction=given.astype(np.float64), form="labels", n_classes=classes)
    actual, rows = np.bincount(truth, minlength=classes), np.arange(len(sample))
    fewest = np.minimum(actual, np.bincount(given, minlength=classes))
    rare = [k for k in np.argsort(fewest)[:MOST_RARE_CLASSES] if fewest[k] < FEW_UNITS and actual[k]]
    commonest = np.argsort(-actual, kind="stable")[:2]
    other = {k: commonest[int(commonest[0] == k)] for k in rare}
    for true, predicted in sorted({cell for k in rare for cell in ((k, k), (k, other[k]), (other[k], k))}):
        if actual[true]:
            own = np.flatnonzero((truth == true) & (given == predicted))
            fewer, more = np.abs(_poisson_steps(np.array(len(own)))).round().astype(int)
            grown = labelled.take(np.r_[rows, np.resize(np.flatnonzero(truth == true), more)])
            grown.prediction[len(rows) :] = predicted
            yield labelled.take(np.delete(rows, own[:fewer])), grown
