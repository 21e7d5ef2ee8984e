"""The threshold that is best by a metric or by cost."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.metrics.constants import least_among
from foldwise.metrics.declaration import Metric, value_or_nan
from foldwise.metrics.formulas.ranking import gaps
from foldwise.metrics.ranking.sweep import Sweep, map_sweeps, ranked_rows
from foldwise.metrics.sample import Sample
from foldwise.metrics.summaries import Tally

# Losses that agree to this many parts are a tie, so that the order of a weighted sum cannot pick the threshold.
TIE = 1e-13

Criterion = Callable[[Sweep], Floats]


class Cut(NamedTuple):
    """A threshold, its loss by some criterion, and the weight of each class that reaches it."""

    loss: float
    threshold: float
    tp: float
    fp: float


def by_gap(sweep: Sweep) -> Floats:
    """The criterion of KS."""
    return -gaps(sweep)


def by_metric(metric: Metric, beta: float) -> Criterion:
    """The criterion of a label metric."""

    def loss(sweep: Sweep) -> Floats:
        tn, fn = np.maximum(sweep.negatives - sweep.fp, 0.0), np.maximum(sweep.positives - sweep.tp, 0.0)
        values: Floats = metric.of(Tally.of_counts(sweep.tp, sweep.fp, tn, fn, beta))
        return metric.as_loss(values)

    return loss


def by_cost(cost: Mapping[str, float]) -> Criterion:
    """The total cost of the false negatives and false positives."""
    return lambda sweep: cost["fn"] * np.maximum(sweep.positives - sweep.tp, 0.0) + cost["fp"] * sweep.fp


def by_share(rate: float) -> Criterion:
    """The most weight that is within `rate` of the whole. A tie that would pass it is left out."""

    def loss(sweep: Sweep) -> Floats:
        most = rate * (sweep.positives + sweep.negatives) * (1 + 10 * TIE)
        return np.where(sweep.depth <= most, -sweep.depth, np.inf)

    return loss


def _first_least(losses: Floats) -> int:
    least = np.fmin.reduce(losses)
    return int((losses <= least + TIE * abs(least)).argmax())


def best_cut(sweep: Sweep, criterion: Criterion) -> Cut:
    """The best threshold of one range: of equally good ones, the highest."""
    losses = criterion(sweep)
    at = _first_least(losses)
    return Cut(float(losses[at]), float(sweep.thresholds[at]), float(sweep.tp[at]), float(sweep.fp[at]))


def best_of(cuts: list[Cut]) -> Cut:
    """The best of the cuts of consecutive ranges."""
    return cuts[_first_least(np.array([cut.loss for cut in cuts]))]


def cheapest_somewhere(sweep: Sweep) -> Floats:
    """The thresholds that cost least at some prices of the two mistakes: the corners of the ROC curve's convex hull."""
    kept = np.arange(len(sweep.thresholds))
    while True:
        rise, run = np.diff(sweep.tp[kept]), np.diff(sweep.fp[kept])
        sags = rise[:-1] * run[1:] <= rise[1:] * run[:-1]
        if not sags.any():
            return sweep.thresholds[kept]
        kept = np.delete(kept, np.flatnonzero(sags) + 1)


def above_all(sweep: Sweep) -> Sweep:
    """The point just above a sweep's first, at which no row is predicted positive."""
    none = np.zeros(1)
    return Sweep(np.nextafter(sweep.thresholds[:1], np.inf), none, none, none, none, sweep.positives, sweep.negatives)


def _tried_threshold(sample: Sample, metric: Metric) -> float:
    """A user's function cannot be read off a sweep, so it is called at a spread of the scores, then around the best."""

    def loss(threshold: float) -> float:
        losses.append(metric.as_loss(value_or_nan(metric, replace(sample, threshold=sample.oriented(threshold)))))
        return losses[-1]

    losses: list[float] = []
    scores = np.unique(sample.oriented(sample.prediction))
    thresholds = np.append(scores, np.nextafter(scores[-1], np.inf))[::-1]
    with warnings.catch_warnings(action="ignore"):
        best = thresholds[least_among(loss, thresholds)]
    return sample.threshold if np.isnan(losses).all() else float(sample.oriented(best))


def _best_in(sample: Sample, criterion: Criterion) -> Cut:
    ranges = map_sweeps(lambda sweep: (best_cut(sweep, criterion), above_all(sweep)), ranked_rows(sample))
    return best_of([*(cut for cut, _ in ranges), best_cut(ranges[0][1], criterion)])


def flagging_threshold(sample: Sample, rate: float) -> float:
    """The threshold that flags most rows within `rate`. It is halfway to the next score, as it is meant for new rows.

    >>> from foldwise.core.tasks import Task
    >>> flagging_threshold(Sample(Task.BINARY, np.array([1.0, 0.0, 1.0, 0.0]), np.array([1.0, 0.5, 0.5, 0.0])), 0.5)
    0.75
    """
    lowest, scores = _best_in(sample, by_share(rate)).threshold, sample.oriented(sample.prediction)
    below = scores[scores < lowest].max(initial=-np.inf)
    halfway = lowest / 2 + below / 2
    return float(sample.oriented(halfway if halfway > below else lowest))


def flagged_share(sample: Sample, threshold: float) -> float:
    """The share of the weight that reaches `threshold`."""
    return float(np.average(sample.oriented(sample.prediction) >= sample.oriented(threshold), weights=sample.weight))


def best_threshold(sample: Sample, metric: Metric | None = None, cost: Mapping[str, float] | None = None) -> float:
    """The threshold of least `cost` if that is given, else of the best label `metric`, else of KS.

    It is one of the scores, or just beyond them all if it is best to predict no row positive. Where the criterion is
    undefined at every threshold, the sample's own threshold stands.

    >>> from foldwise.core.tasks import Task
    >>> from foldwise.metrics.registry import METRICS
    >>> sample = Sample(Task.BINARY, np.array([1.0, 0.0, 1.0, 0.0]), np.array([0.9, 0.6, 0.4, 0.1]))
    >>> best_threshold(sample, cost={"fn": 5, "fp": 1}), best_threshold(sample, METRICS["precision"])
    (0.4, 0.9)
    """
    criterion: Criterion = by_gap
    if cost is not None:
        criterion = by_cost(cost)
    elif metric is not None and metric.needs == "labels":
        if metric.opaque:
            return _tried_threshold(sample, metric)
        criterion = by_metric(metric, sample.beta)
    best = _best_in(sample, criterion)
    return sample.threshold if math.isnan(best.loss) else float(sample.oriented(best.threshold))
