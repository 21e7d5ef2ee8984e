"""Resampling for a metric that is known only by its value for whole rows, as a user's function is."""

import math

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import InputError
from foldwise.metrics.registry import Metric
from foldwise.metrics.sample import Sample

# Each replicate calls the function on as many rows as the sample has, so large samples get fewer.
REPLICATES = (60, 400)
REPLICATE_ROWS = 8_000_000
# With fewer replicates than this share in which the metric is defined, those would not speak for the rest.
LEAST_DEFINED = 0.5


def resampled_values(metric: Metric, sample: Sample, unit: Ints, seed: int) -> Floats:
    """The metric in each bootstrap replicate, NaN where it has none. Rows with one `unit` are drawn together.

    The draws depend on `unit` and `seed` alone, so two models' replicates are paired.
    """
    unit, random = np.unique(unit, return_inverse=True)[1], np.random.default_rng(seed)
    units, rows = int(unit.max()) + 1, np.arange(len(unit))
    values = np.empty(int(np.clip(REPLICATE_ROWS // len(unit), *REPLICATES)))
    for replicate in range(len(values)):
        times = np.bincount(random.integers(units, size=units), minlength=units)
        values[replicate] = value_or_nan(metric, sample.take(np.repeat(rows, times[unit])))
    return values


def value_or_nan(metric: Metric, sample: Sample) -> float:
    """For rows that we made up. They may lack a class, say, and a function that refuses them is not at fault."""
    try:
        return metric.value(sample)
    except InputError:
        return math.nan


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
