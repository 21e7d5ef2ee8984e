"""A last pass over the rows, for what is shown beside the metrics: calibration, residuals and confusion."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.metrics.formulas.labels import right_rows
from foldwise.metrics.inference.measuring import Measured
from foldwise.metrics.inference.rows import Mapper, ModelColumns, RowBlock, Rows, fold_rows
from foldwise.metrics.inference.survey import Survey, scrambled
from foldwise.metrics.ranking.curves import CALIBRATION_BINS, CALIBRATION_MARKS, bin_ends, confusion_counts
from foldwise.metrics.ranking.outline import cell_of
from foldwise.metrics.ranking.sweep import Sweep
from foldwise.metrics.sample import Sample
from foldwise.metrics.summaries import Blocks, slot_totals

HISTOGRAM_BINS = 40
SAMPLED_POINTS = 450
WORST_POINTS = 20
CACHED_ROWS = 2**15


@dataclass(frozen=True)
class Sketch:
    """Sums by name, which add up over parts, and a regression's sampled `points`: lot, actual and predicted."""

    sums: dict[str, Floats]
    points: Floats | None = None

    def __add__(self, other: "Sketch") -> "Sketch":
        sums = {name: mine + other.sums[name] for name, mine in self.sums.items()}
        both = None if self.points is None or other.points is None else np.hstack([self.points, other.points])
        return Sketch(sums, None if both is None else _sampled(*both))


def histogram_edges(low: float, high: float) -> Floats:
    """Bins of equal width; one bin for one value."""
    shares = np.linspace(0, 1, HISTOGRAM_BINS + 1)
    return np.array([low, high]) if low == high else np.unique(np.clip(low * (1 - shares) + high * shares, low, high))


def edges_passed(edges: Floats, values: Floats, passes: np.ufunc) -> np.ndarray:
    """How many of a few edges each value passes. Counting is quicker than a search, whose branches are all guesses."""
    passed = np.zeros(len(values), dtype=np.uint8)
    for start in range(0, len(values), CACHED_ROWS):
        some, counts = values[start : start + CACHED_ROWS], passed[start : start + CACHED_ROWS]
        for edge in edges:
            counts += passes(some, edge).view(np.uint8)
    return passed


def _least(values: Floats, count: int) -> np.ndarray:
    if len(values) <= count:
        return np.arange(len(values))
    # The least of a first stretch bound the least of all, and leave few values to be partitioned.
    bound = np.partition(values[: max(count + 1, len(values) // 16)], count)[count]
    few = np.flatnonzero(values <= bound)
    return few[np.argpartition(values[few], count)[:count]]


def _sampled(lots: np.ndarray, actual: Floats, predicted: Floats) -> Floats:
    """The rows with the lowest lots, the largest errors and the extreme values. Sampling again changes nothing."""
    ends = np.array([actual.argmin(), actual.argmax(), predicted.argmin(), predicted.argmax()])
    kept = [_least(lots, SAMPLED_POINTS), _least(-np.abs(actual - predicted), WORST_POINTS), ends]
    rows = np.unique(np.concatenate(kept))
    return np.array([lots[rows], actual[rows], predicted[rows]], np.float64)


def _regression(edges: Floats, seed: int, sample: Sample, part: RowBlock) -> Sketch:
    slot = edges_passed(edges[1:-1], sample.y - sample.prediction, np.greater_equal)
    points = _sampled(scrambled(part.positions, seed), sample.y, sample.prediction)
    return Sketch({"residuals": slot_totals(slot, len(edges) - 1, sample.weight, None)}, points)


def _calibration(slot: np.ndarray, p: Floats, y: Floats, weight: Floats | None, blocks: Blocks) -> dict[str, Floats]:
    """By block and bin: the weight, the positives expected and those observed. By bin: rows, and chance's variance."""
    weighed = [weight, p, y] if weight is None else [weight, weight * p, weight * y]
    chance = p * (1 - p) if weight is None else weight**2 * p * (1 - p)
    return {
        "calibration": np.array([slot_totals(slot, CALIBRATION_BINS, values, blocks) for values in weighed]),
        "chance": slot_totals(slot, CALIBRATION_BINS, chance, None),
        "bin_rows": slot_totals(slot, CALIBRATION_BINS, None, None),
    }


def _binary(bins: Sweep, survey: Survey, seed: int, sample: Sample, part: RowBlock) -> Sketch:
    slot = CALIBRATION_BINS - 1 - cell_of(bins, sample.oriented(sample.prediction))
    return Sketch(_calibration(slot, sample.probabilities(), sample.y, sample.weight, survey.blocks_of(part, seed)))


def _multiclass(survey: Survey, seed: int, sample: Sample, part: RowBlock) -> Sketch:
    """Among several classes, it is the probability of the likeliest class that is checked."""
    sums = {"confusion": confusion_counts(sample)}
    if sample.form == "probabilities":
        sure, right = sample.prediction.max(axis=1), right_rows(replace(sample, costs=None, decided=None))
        slot = np.minimum(sure * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.intp)
        sums |= _calibration(slot, sure, right, sample.weight, survey.blocks_of(part, seed))
    return Sketch(sums)


def _on_part(draw: Callable[[Sample, RowBlock], Sketch], model: ModelColumns, part: RowBlock) -> Sketch:
    return draw(model.sample(part.columns), part)


def sketch(rows: Rows, measured: Measured, position: int, mapper: Mapper) -> Sketch:
    """The sketch of the model at `position`."""
    model, survey = measured.model, measured.survey
    if not model.settings.task.has_classes and model.settings.form != "scores":
        draw = partial(_regression, histogram_edges(*survey.extent(position)), measured.seed)
    elif model.settings.task.column_per_class:
        draw = partial(_multiclass, survey, measured.seed)
    elif model.settings.form == "probabilities":
        draw = partial(_binary, bin_ends(measured.rankings[0].outline, CALIBRATION_MARKS), survey, measured.seed)
    else:
        return Sketch({})
    return fold_rows(partial(_on_part, draw, model), Sketch.__add__, rows.parts(model.needs), mapper)
