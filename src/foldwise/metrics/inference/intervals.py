"""The formulas of 95% intervals."""

import math
from statistics import NormalDist

import numpy as np

from foldwise.core.arrays import Floats

ALPHA = 0.05
NORMAL_QUANTILE = NormalDist().inv_cdf(1 - ALPHA / 2)
# From here on, two terms of the t quantile's series are right to five figures, and SciPy need not be loaded.
SERIES_FREEDOM = 200

Interval = tuple[float, float]


def t_quantile(freedom: float, alpha: float = ALPHA) -> float:
    """The multiple of a standard error that a two-sided interval reaches."""
    if freedom >= SERIES_FREEDOM:
        z = NormalDist().inv_cdf(1 - alpha / 2)
        return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - alpha / 2))


def wilson(share: float, count: float, quantile: float = NORMAL_QUANTILE) -> Interval:
    """Wilson's score interval for a share of `count` independent rows.

    >>> [round(end, 4) for end in wilson(0.0, 10)]
    [0.0, 0.2775]
    """
    pull = quantile**2 / count
    middle, reach = share + pull / 2, math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return min(max((middle - reach) / (1 + pull), 0.0), share), max(min((middle + reach) / (1 + pull), 1.0), share)


def on_logit_scale(share: float, se: float, quantile: float = NORMAL_QUANTILE) -> Interval:
    """The interval that is symmetric in ln(share / (1 - share))."""
    odds = math.exp(min(quantile * se / (share * (1 - share)), 700.0))
    return share / (share + (1 - share) * odds), share / (share + (1 - share) / odds)


def newcombe(first: float, first_count: float, second: float, second_count: float, quantile: float) -> Interval:
    """Newcombe's interval for the difference of two independent shares, from Wilson's for each."""
    (first_low, first_high), (low, high) = wilson(first, first_count, quantile), wilson(second, second_count, quantile)
    gap = first - second
    return gap - math.hypot(first - first_low, high - second), gap + math.hypot(first_high - first, second - low)


def jackknife_error(left_out: Floats) -> float:
    """The standard error from a value's changes as each block is left out. NaN if any is undefined."""
    if len(left_out) < 2 or not np.isfinite(left_out).all():
        return math.nan
    return math.sqrt((len(left_out) - 1) * float(left_out.var()))


def freedom_of(left_out: Floats) -> float:
    """Satterthwaite's degrees of freedom: fewer than the blocks where a few of them hold most of the variance."""
    most = max(len(left_out) - 1.0, 1.0)
    squares = (left_out - left_out.mean()) ** 2
    if not 0 < squares.sum() < math.inf:
        return most
    return min(3 / float(((squares / squares.sum()) ** 2).sum()), most)
