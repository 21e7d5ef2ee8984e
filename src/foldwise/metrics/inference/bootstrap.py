"""Resampling for a metric that is known only by its value for whole rows, as a user's function is."""

import math
import warnings
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.results.common import Estimate
from foldwise.core.words import say
from foldwise.metrics.declaration import Metric, value_or_nan
from foldwise.metrics.inference.intervals import Interval, t_quantile
from foldwise.metrics.inference.rare import function_reach, function_shortfall
from foldwise.metrics.sample import Sample

# Each replicate calls the function on as many rows as the sample has, so large samples get fewer.
REPLICATES = (60, 400)
REPLICATE_ROWS = 8_000_000
# With fewer replicates than this share in which the metric is defined, those would not speak for the rest.
LEAST_DEFINED = 0.5
# Fewer replicates than this say little of their own tails. They mean many rows, where the value is nearly normal.
LEAST_FOR_TAILS = 200


def resampled_values(metric: Metric, sample: Sample, unit: Ints, seed: int, most: int = REPLICATES[1]) -> Floats:
    """The metric in each bootstrap replicate, NaN where it has none. Rows with one `unit` are drawn together.

    The draws depend on `unit` and `seed` alone, so two models' replicates are paired.
    """
    unit, random = np.unique(unit, return_inverse=True)[1], np.random.default_rng(seed)
    units, rows = int(unit.max()) + 1, np.arange(len(unit))
    values = np.empty(int(np.clip(REPLICATE_ROWS // len(unit), REPLICATES[0], most)))
    with warnings.catch_warnings(action="ignore"):
        for replicate in range(len(values)):
            times = np.bincount(random.integers(units, size=units), minlength=units)
            values[replicate] = value_or_nan(metric, sample.take(np.repeat(rows, times[unit])))
    return values


@dataclass(frozen=True)
class Resampled:
    """A metric's value, and its replicates over so many independent units. `reason` says why the value is NaN."""

    value: float
    replicates: Floats
    units: int
    reason: str | None = None
    # For what the rows may lack: the ends that the interval must reach, and how much further its worse end then goes.
    least: Interval = (math.inf, -math.inf)
    shortfall: float = 0.0

    @classmethod
    def of(cls, metric: Metric, sample: Sample, seed: int, forgiving: bool, most: int = REPLICATES[1]) -> "Resampled":
        """With `forgiving`, a function that fails on these rows is undefined for them."""
        try:
            value, reason = metric.value(sample), metric.reason(sample)
        except InputError as error:
            if not forgiving:
                raise
            value, reason = math.nan, error.args[0]
        if math.isnan(value):
            return cls(value, np.empty(0), 0, reason)
        unit = np.arange(len(sample)) if sample.group is None else sample.group
        with warnings.catch_warnings(action="ignore"):
            allowances = function_reach(metric, value, sample), function_shortfall(metric, value, sample)
        return cls(value, resampled_values(metric, sample, unit, seed, most), len(np.unique(unit)), None, *allowances)

    @property
    def se(self) -> float:
        return bootstrap_error(self.replicates, self.units)

    def estimate(self) -> Estimate:
        """The percentile interval, stretched to hold the bias-corrected and accelerated one.

        The first keeps its level for a median or a share, and the second for the mean of a skewed loss. The
        acceleration is a sixth of the replicates' skewness, since a jackknife would call the function for every row.
        """
        value, se, defined = self.value, self.se, self.replicates[np.isfinite(self.replicates)]
        if math.isnan(value):
            return Estimate(value, reason=self.reason)
        if math.isnan(se) or np.ptp(defined) <= 1e-12 * abs(value):
            why = "no_interval" if self.units < 2 else "few_resamples" if math.isnan(se) else "no_spread"
            return Estimate(value, reason=say(f"metrics.undefined.{why}"))
        if len(self.replicates) < LEAST_FOR_TAILS:
            reach = t_quantile(min(self.units, len(defined)) - 1) * se
            return self._holding(value - reach, value + reach)
        normal, reach = NormalDist(), t_quantile(self.units - 1) * math.sqrt(self.units / (self.units - 1))
        below = (np.count_nonzero(defined < value) + np.count_nonzero(defined <= value) + 1) / (2 * len(defined) + 2)
        bias, acceleration = normal.inv_cdf(below), np.mean(((defined - defined.mean()) / defined.std()) ** 3) / 6
        corrected = [bias + (bias + z) / max(1 - acceleration * (bias + z), 0.01) for z in (-reach, reach)]
        ends = np.quantile(defined, [normal.cdf(z) for z in (-reach, reach, *corrected)], method="weibull")
        return self._holding(*ends.tolist())

    def _holding(self, *ends: float) -> Estimate:
        low, high = min(*ends, self.least[0]), max(*ends, self.least[1])
        return Estimate(self.value, low + min(self.shortfall, 0), high + max(self.shortfall, 0), self.se, "bootstrap")


def bootstrap_error(replicates: Floats, units: int) -> float:
    """The standard error from the replicates in which the value is defined; NaN if those are too few."""
    defined = replicates[np.isfinite(replicates)]
    if units < 2 or len(defined) < LEAST_DEFINED * len(replicates):
        return math.nan
    return float(defined.std(ddof=1)) * math.sqrt(units / (units - 1))


def gain_p_value(gain: float, replicates: Floats, units: int) -> float:
    """The one-sided chance of so large a gain if there were none. NaN where the gain or its error is undefined."""
    from scipy.special import stdtr

    se = bootstrap_error(replicates, units)
    if math.isnan(gain) or math.isnan(se):
        return math.nan
    if gain <= 0:
        return 1.0
    return float(stdtr(min(units, len(replicates)) - 1, -gain / se)) if se > 0 else 0.5**units
