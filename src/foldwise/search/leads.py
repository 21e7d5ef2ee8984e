"""Whether one model's lead on out-of-fold rows is real: a tie broken, a step's gain, one run against another.

Each row helped to fit the models that score the other folds, so the rows' differences are not independent. A plain
paired test takes one added column of noise for a real difference one time in five. Here its standard error is widened,
and a lead must also be large enough to matter.
"""

import math
from collections.abc import Iterable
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
    if not math.isfinite(metric.perfect):
        return abs(score)
    return float(metric.as_loss(score - metric.perfect)) + 0.0  # Dividing by -0.0 would turn a loss into a gain.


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
        has_ratio = 0 < error < math.inf and removed < error
        if metric.rows is not None or metric.squared_error is not None:
            losses = self._weighted(second)
            if has_ratio:
                return _as_ratio(error, removed, *self._ratio_errors(losses, 1 - removed / error), tried)
            se, units = self._spread(self._losses - losses)
        else:
            pairs = np.array([self._first_without, self._without_each(second)])
            errors = metric.as_loss(pairs - metric.perfect)
            if has_ratio and math.isfinite(metric.perfect) and not (errors <= 0).any():
                se, units = self._jackknife(np.log(errors[0] / errors[1]))
                return _as_ratio(error, removed, _widened(np.array([se, se])), units, tried)
            se, units = self._jackknife(pairs[0] - pairs[1])
        p_value, reach = _tested(removed, se := REFIT_WIDENING * se, units, tried)
        with np.errstate(all="ignore"):
            value, low, high, share_se = np.divide([removed, removed - reach, removed + reach, se], error).tolist()
        return Lead(Estimate(value, low, min(high, max(value, 1.0)), share_se, METHOD), p_value, se)

    def _ratio_errors(self, losses: Floats, ratio: float) -> tuple[Floats, int]:
        """The standard errors of the ratio's logarithm, upward and downward, and the number of units."""
        se, units = self._spread(self._losses / self._losses.sum() - losses / losses.sum())
        sides = self._sides(losses) if se > LOPSIDED_ERROR and units >= LEAST_RESAMPLED else np.array([se, se])
        sides = _widened(sides)
        if self.metric.rows is None and (of_rows := math.log(losses.sum() / self._losses.sum())):
            sides *= min(abs(math.log(ratio) / of_rows), 1.0)  # A root moves half as far as its square.
        return sides, units

    def _sides(self, losses: Floats) -> Floats:
        """The standard errors of the ratio's logarithm upward and downward, by the bootstrap."""
        random, sides = np.random.default_rng(0), []
        for unit in self._units:
            bundle = (random.permutation(unit.max() + 1) % MOST_RESAMPLED)[unit]
            sums = np.array([np.bincount(bundle, each) for each in (losses, self._losses)])
            picks = random.integers(sums.shape[1], size=(RESAMPLES, sums.shape[1]))
            second, first = (each[picks].sum(axis=1) for each in sums)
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
        counted = [(unit, int(unit.max()) + 1) for unit in self._units]
        return _widest((float((np.bincount(u, centred) ** 2).sum()) * n / (n - 1), n) for u, n in counted if n > 1)

    def _jackknife(self, differences: Floats) -> tuple[float, int]:
        """From the models' difference without each bundle, as `_without_each` lays those out."""
        found = []
        for bundle, values in zip(self._bundles, differences, strict=True):
            if (count := int(bundle.max()) + 1) > 1:
                known = values[np.isfinite(values)]
                found.append((float(known.var()) * (count - 1) if 2 * len(known) > count else math.nan, count))
        return _widest(found)

    @cached_property
    def _bundles(self) -> list[Ints]:
        random = np.random.default_rng(0)
        return [(random.permutation(unit.max() + 1) % BUNDLES)[unit] for unit in self._units]

    @cached_property
    def _first_without(self) -> Floats:
        return self._without_each(self.first)

    def _without_each(self, sample: Sample) -> Floats:
        """The metric without each bundle, in a row for each way of bundling. NaN where there are fewer bundles."""
        values = np.full((len(self._bundles), BUNDLES), np.nan)
        for way, bundle in enumerate(self._bundles):
            for left_out in range(bundle.max() + 1):
                values[way, left_out] = value_or_nan(self.metric, sample.take(np.flatnonzero(bundle != left_out)))
        return values


def independent_units(rows: Ints, group: Ints | None, time: Floats | None) -> list[Ints]:
    """Each row's unit, numbered from 0, for each way in which rows move together: by group or repeat, and in time."""
    units = [np.unique(rows if group is None else group, return_inverse=True)[1]]
    if time is not None:
        rank = np.argsort(np.argsort(time, kind="stable"))
        units.append(rank * min(TIME_BLOCKS, len(rank)) // len(rank))
    return units


def _widest(variances: Iterable[tuple[float, int]]) -> tuple[float, int]:
    """Of variances, each with its number of units: the largest as a standard error, and that number."""
    largest, count = max(variances, default=(math.nan, 1))
    return math.sqrt(largest), count


def _widened(sides: Floats) -> Floats:
    """Standard errors of a ratio's logarithm, with the refitting's own added."""
    return np.asarray(np.hypot(sides, np.minimum(math.sqrt(REFIT_WIDENING**2 - 1) * sides, MOST_REFIT_ERROR)))


def _as_ratio(error: float, removed: float, sides: Floats, units: int, tried: int) -> Lead:
    """On the scale of logarithms, where a few wild errors cannot hide that one loss is many times the other."""
    ratio = 1 - removed / error
    se = float(sides[0 if ratio < 1 else 1])
    p_value, reach = _tested(math.log(ratio), se, units, tried)
    with np.errstate(over="ignore"):
        low, high = (1 - ratio * np.exp(reach / (se or 1.0) * sides * [1, -1])).tolist()
    return Lead(Estimate(1 - ratio, low, high, ratio * se, METHOD), p_value, se * error * min(ratio, 1.0))


def _tested(difference: float, se: float, units: int, tried: int) -> tuple[float, float]:
    """The p-value of a t test, and half the width of its interval."""
    if math.isnan(se) or math.isnan(difference):
        return math.nan, math.nan
    p_value = 2 * float(stdtr(units - 1, -abs(difference) / se)) if se else float(difference == 0)
    return min(1.0, tried * p_value), float(stdtrit(units - 1, 1 - LEVEL / 2 / tried)) * se
