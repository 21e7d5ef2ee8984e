"""Whether one model's lead on out-of-fold rows is real: a tie broken, a step's gain, one run against another.

Each row helped to fit the models that score the other folds, so the rows' differences are not independent. A plain
paired test takes one added column of noise for a real difference one time in five. Here its standard error is widened,
and a lead must also be large enough to matter.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from foldwise.core.arrays import Floats, Ints
from foldwise.core.results.common import Estimate
from foldwise.metrics.declaration import value_or_nan
from foldwise.metrics.registry import Metric
from foldwise.metrics.sample import Sample

LEVEL = 0.05
# Between two nearly equal models, the covariance across folds is about as large as the rows' own variance, and
# their difference is skewed. validation/sim_leads.py checks the rate of false leads.
REFIT_WIDENING = 1.6
# An error as large as this share of the loss comes from a few wild rows, not from the refitting, and grows no further.
MOST_REFIT_ERROR = 0.1
# From this standard error a ratio of losses rests on a few units, and is lopsided. Its two sides are then resampled.
LOPSIDED_ERROR, LEAST_RESAMPLED, MOST_RESAMPLED, RESAMPLES = 0.15, 30, 1000, 1000
LEAST_LEAD = 0.01
TIME_BLOCKS = 20
# A metric that is no mean over rows is computed without each of so many bundles of rows.
BUNDLES = 16
METHOD = "paired_rows"
TINY = 1e-12


@dataclass(frozen=True)
class Lead:
    """`gain` is the share of the first model's error that the second removes, and is negative if it adds some.

    `p_value` is two-sided. It and the gain's interval allow for the refitting, and for the number of models tried.
    `difference_se` is the standard error of the two models' difference, in the metric.
    """

    gain: Estimate
    p_value: float
    difference_se: float

    @property
    def is_real(self) -> bool:
        """Whether either model is really ahead."""
        return self.p_value < LEVEL and abs(self.gain.value) >= LEAST_LEAD

    @property
    def is_gain(self) -> bool:
        """Whether the second model is."""
        return self.is_real and self.gain.value > 0


def error_in(metric: Metric, score: float) -> float:
    """How far a score is from perfect. Where no perfect score is known, its size stands in."""
    return float(metric.as_loss(score - metric.perfect)) if math.isfinite(metric.perfect) else abs(score)


@dataclass(frozen=True)
class PairedRows:
    """One model's out-of-fold predictions, against which other models' for the same rows are held.

    `rows` numbers the sample's rows, so that the repeats of one count once. Groups count whole and, given each row's
    `time`, so do long stretches of it.

    >>> from foldwise.core.tasks import Task
    >>> from foldwise.metrics.registry import find_metric
    >>> y = np.random.default_rng(0).normal(size=200)
    >>> lead = PairedRows(find_metric("mse"), Sample(Task.REGRESSION, y, 0 * y), np.arange(200)).lead(y / 2)
    >>> round(lead.gain.value, 2), lead.is_gain
    (0.75, True)
    """

    metric: Metric
    first: Sample
    rows: Ints
    time: Floats | None = None

    def lead(self, prediction: Floats, tried: int = 1, scores: tuple[float, float] | None = None) -> Lead:
        """The second model's lead, as one of `tried`. `scores` are the two models' `cv`, if those are known."""
        metric, second = self.metric, replace(self.first, prediction=prediction)
        before, after = scores or (metric.value(self.first), metric.value(second))
        error, removed = error_in(metric, before), float(metric.as_loss(before - after))
        if removed == 0 and np.array_equal(prediction, self.first.prediction):
            return Lead(Estimate(0.0, 0.0, 0.0, 0.0, METHOD), 1.0, 0.0)
        by_rows = metric.rows is not None or metric.squared_error is not None
        if by_rows and 0 < error < math.inf and removed < error:
            return self._as_ratio(second, error, removed, tried)
        se, units = self._spread(self._losses - self._weighted(second)) if by_rows else self._jackknife(second)
        p_value, reach = _tested(removed, se := REFIT_WIDENING * se, units, tried)
        with np.errstate(all="ignore"):
            value, low, high, share_se = np.divide([removed, removed - reach, removed + reach, se], error).tolist()
        return Lead(Estimate(value, low, min(high, max(value, 1.0)), share_se, METHOD), p_value, se)

    def _as_ratio(self, second: Sample, error: float, removed: float, tried: int) -> Lead:
        """On the scale of logarithms, where a few wild errors cannot hide that one loss is many times the other."""
        losses, ratio = self._weighted(second), 1 - removed / error
        se, units = self._spread(self._losses / self._losses.sum() - losses / losses.sum())
        sides = self._sides(losses) if se > LOPSIDED_ERROR and units >= LEAST_RESAMPLED else np.array([se, se])
        sides = np.hypot(sides, np.minimum(math.sqrt(REFIT_WIDENING**2 - 1) * sides, MOST_REFIT_ERROR))
        if self.metric.rows is None and (of_rows := math.log(losses.sum() / self._losses.sum())):
            sides *= min(abs(math.log(ratio) / of_rows), 1.0)  # A root moves half as far as its square.
        se = float(sides[0 if ratio < 1 else 1])
        p_value, reach = _tested(math.log(ratio), se, units, tried)
        with np.errstate(over="ignore"):
            low, high = (1 - ratio * np.exp(reach / (se or 1.0) * sides * [1, -1])).tolist()
        return Lead(Estimate(1 - ratio, low, high, ratio * se, METHOD), p_value, se * error * min(ratio, 1.0))

    def _sides(self, losses: Floats) -> Floats:
        """The standard errors of the ratio's logarithm upward and downward, by the bootstrap."""
        random, sides = np.random.default_rng(0), []
        for unit in self._units:
            bundle = (random.permutation(unit.max() + 1) % MOST_RESAMPLED)[unit]
            sums = np.array([np.bincount(bundle, each) for each in (losses, self._losses)])
            second, first = sums[:, random.integers(sums.shape[1], size=(RESAMPLES, sums.shape[1]))].sum(axis=2)
            drawn = np.log(np.maximum(second / losses.sum(), TINY) / np.maximum(first / self._losses.sum(), TINY))
            sides.append(np.abs(np.quantile(drawn, [1 - LEVEL / 2, LEVEL / 2])) / ndtri(1 - LEVEL / 2))
        return np.asarray(np.max(sides, axis=0))

    def _weighted(self, sample: Sample) -> Floats:
        """Each row's part in the mean loss."""
        return np.asarray(self.metric.row_losses(sample) * self._shares)

    @cached_property
    def _shares(self) -> Floats:
        weight = np.ones(len(self.rows)) if self.first.weight is None else self.first.weight
        return np.asarray(weight / weight.sum())

    @cached_property
    def _losses(self) -> Floats:
        return self._weighted(self.first)

    @cached_property
    def _units(self) -> list[Ints]:
        return independent_units(self.rows, self.first.group, self.time)

    def _spread(self, parts: Floats) -> tuple[float, int]:
        centred = parts - parts.sum() * self._shares

        def variance(unit: Ints, count: int) -> float:
            return float((np.bincount(unit, centred) ** 2).sum()) * count / (count - 1)

        return _widest(self._units, variance)

    def _jackknife(self, second: Sample) -> tuple[float, int]:
        def variance(unit: Ints, count: int) -> float:
            differences = self._first_without[id(unit)] - self._without_each(second, unit)
            differences = differences[np.isfinite(differences)]
            return float(differences.var()) * (count - 1) if 2 * len(differences) > count else math.nan

        return _widest(self._bundles, variance)

    @cached_property
    def _bundles(self) -> list[Ints]:
        random = np.random.default_rng(0)
        return [(random.permutation(unit.max() + 1) % BUNDLES)[unit] for unit in self._units]

    @cached_property
    def _first_without(self) -> dict[int, Floats]:
        return {id(bundle): self._without_each(self.first, bundle) for bundle in self._bundles}

    def _without_each(self, sample: Sample, bundle: Ints) -> Floats:
        kept = (np.flatnonzero(bundle != left_out) for left_out in range(bundle.max() + 1))
        return np.array([value_or_nan(self.metric, sample.take(rows)) for rows in kept])


def independent_units(rows: Ints, group: Ints | None, time: Floats | None) -> list[Ints]:
    """Each row's unit, numbered from 0, for each way in which rows move together: by group or repeat, and in time."""
    units = [np.unique(rows if group is None else group, return_inverse=True)[1]]
    if time is not None:
        rank = np.argsort(np.argsort(time, kind="stable"))
        units.append(rank * min(TIME_BLOCKS, len(rank)) // len(rank))
    return units


def _widest(units: list[Ints], variance: Callable[[Ints, int], float]) -> tuple[float, int]:
    """The standard error under the units that make it largest, and their number. NaN with a single one."""
    found = [(variance(unit, count), count) for unit in units if (count := int(unit.max()) + 1) > 1]
    largest, count = max(found, default=(math.nan, 1))
    return math.sqrt(largest), count


def _tested(difference: float, se: float, units: int, tried: int) -> tuple[float, float]:
    """The p-value of a t test, and half the width of its interval."""
    if math.isnan(se) or math.isnan(difference):
        return math.nan, math.nan
    p_value = 2 * float(stdtr(units - 1, -abs(difference) / se)) if se else float(difference == 0)
    return min(1.0, tried * p_value), float(stdtrit(units - 1, 1 - LEVEL / 2 / tried)) * se
