"""What a binary score gives beyond its metrics: cut-offs, the gains table and thinned curves."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.results.scores import Cutoff, Scores
from foldwise.metrics.classes import Classes
from foldwise.metrics.inference.ranking import FEW_POINTS, Ranking, SweepRequest
from foldwise.metrics.inference.rows import ModelColumns
from foldwise.metrics.ranking import curves
from foldwise.metrics.ranking.cutoffs import above_all, best_cut, best_of, by_cost, by_metric, cheapest_somewhere
from foldwise.metrics.ranking.outline import CELL_MARKS, Marks, band_marks, steps
from foldwise.metrics.ranking.sweep import Sweep
from foldwise.metrics.registry import METRICS
from foldwise.metrics.sample import Sample
from foldwise.workflows.evaluate.sketches import histogram_edges

DEFAULT_BINS = 10
GAIN_POINTS = 100
CURVE_MARKS = CELL_MARKS | Marks(tprs=steps(128), fprs=steps(128))
# Round thresholds say little where the scores are skewed, so some of the positives' own scores join them.
OWN_THRESHOLDS = Marks(tprs=steps(16))
LEAST_ROUND_THRESHOLDS = 80


@dataclass(frozen=True)
class CutoffOptions:
    """The options that shape a binary score's tables."""

    cost: Mapping[str, float] | None = None
    bins: int = DEFAULT_BINS

    def widen(self, reading: SweepRequest, model: ModelColumns, extent: tuple[float, float]) -> SweepRequest:
        """Ask a sweep for all the points and cuts that `with_thresholds` reads."""
        settings = model.settings
        if not settings.task.has_positive or settings.form == "labels":
            return reading
        criteria = {**reading.criteria, "fbeta": by_metric(METRICS["fbeta"], settings.beta)}
        if self.cost is not None:
            criteria["cost"] = by_cost(self.cost)
        scores = settings.oriented(np.concatenate([_round_thresholds(*extent), histogram_edges(*extent)]))
        marks = CURVE_MARKS | curves.CALIBRATION_MARKS | Marks(scores=scores) | band_marks(GAIN_POINTS)[1]
        firsts, lasts = band_marks(self.bins)
        return replace(reading, criteria=criteria, marks=marks | firsts | lasts, corners=True)


def _round_thresholds(low: float, high: float) -> Floats:
    """Multiples of 1, 2 or 5 times a power of ten, across the scores."""
    widest = high / LEAST_ROUND_THRESHOLDS - low / LEAST_ROUND_THRESHOLDS
    if widest <= 1e-12 * max(abs(low), abs(high), 1e-200):
        return np.empty(0)
    power = math.floor(math.log10(widest))
    digit = max(digit for digit in (1, 2, 5) if digit == 1 or digit * 10.0**power <= widest)
    step = digit * 10.0**power
    return np.array([float(f"{k * digit}e{power}") for k in range(math.floor(low / step), math.ceil(high / step) + 1)])


def _rest(whole: float, part: Floats | float) -> Floats:
    """`whole - part`, and 0 where they differ only in the order that they were summed in."""
    rest = np.subtract(whole, part)
    return np.where(rest > 1e-14 * whole, rest, 0.0)


def _cutoffs(ranking: Ranking, settings: Sample, classes: Classes, cutoff_options: CutoffOptions) -> dict[str, Cutoff]:
    sweep, cuts = ranking.outline, dict(ranking.cuts)
    if cutoff_options.cost is not None:
        cuts["cost"] = best_of([cuts["cost"], best_cut(above_all(sweep), by_cost(cutoff_options.cost))])
    values = {name: abs(cut.loss) for name, cut in cuts.items()} | {"ks": ranking.value(METRICS["ks"])}
    values["fbeta"] = values["fbeta"] if sweep.positives > 0 else math.nan
    cutoffs = {}
    for name, cut in cuts.items():
        if not math.isnan(values[name]):
            tn, fn = float(_rest(sweep.negatives, cut.fp)), float(_rest(sweep.positives, cut.tp))
            confusion = classes.confusion([[tn, cut.fp], [fn, cut.tp]])
            cutoffs[name] = Cutoff(float(settings.oriented(cut.threshold)), values[name], confusion)
    return cutoffs


def _counts(sweep: Sweep, settings: Sample, extent: tuple[float, float]) -> curves.Curve:
    marked = [OWN_THRESHOLDS.outline(sweep).thresholds, cheapest_somewhere(sweep), above_all(sweep).thresholds]
    own = settings.oriented(np.concatenate(marked))
    thresholds = np.unique(np.concatenate([_round_thresholds(*extent), own]))
    tp, fp = curves.counts_at(sweep, settings.oriented(thresholds))
    tn, fn = _rest(sweep.negatives, fp), _rest(sweep.positives, tp)
    return {"threshold": thresholds, "tp": tp, "fp": fp, "tn": tn, "fn": fn}


def _distribution(sweep: Sweep, settings: Sample, extent: tuple[float, float]) -> curves.Curve:
    edges = histogram_edges(*extent)
    reached = settings.oriented(edges).copy()
    # The bin at the positive end holds both its edges.
    reached[0 if settings.lower_is_positive else -1] = np.inf
    positive, negative = (np.abs(np.diff(counts)) for counts in curves.counts_at(sweep, reached))
    return {"low": edges[:-1], "high": edges[1:], "negative": negative, "positive": positive}


def with_thresholds(
    scores: Scores, ranking: Ranking, settings: Sample, classes: Classes, cutoff_options: CutoffOptions
) -> Scores:
    """The scores with all that is read from the outline of their sweep."""
    outline, cutoffs = ranking.outline, _cutoffs(ranking, settings, classes, cutoff_options)
    low, high = sorted(settings.oriented(outline.thresholds[[0, -1]]).tolist())
    thinned = outline
    if ranking.points > FEW_POINTS:
        thinned = CURVE_MARKS.with_scores(ranking.cuts["ks"].threshold).outline(outline)
    drawn = {}
    if outline.positives > 0 and outline.negatives > 0:
        drawn = {
            "roc": curves.roc_points(thinned, settings),
            "pr": curves.pr_points(thinned, settings),
            "ks": curves.ks_points(thinned, settings),
            "gain": curves.gain_points(outline, GAIN_POINTS),
        }
    drawn["thresholds"] = _counts(outline, settings, (low, high))
    drawn["distribution"] = _distribution(outline, settings, (low, high))
    return replace(
        scores,
        threshold=settings.threshold,
        ks_band=curves.band_of_ks(ranking.value(METRICS["ks"])),
        ks_threshold=cutoffs["ks"].threshold if "ks" in cutoffs else math.nan,
        gains=curves.gains_bands(outline, settings, cutoff_options.bins),
        cutoffs=cutoffs,
        curves=drawn | scores.curves,
    )
