"""The curves from which a numeric column's effect is made.

They are linear splines on knots at the quantiles, so skew costs nothing. The first is the straight line. The others are
the leading components of a smooth random curve over the column's ranks, each as large as it is likely, so that a plain
ridge penalty on them is a penalty on roughness.
"""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.linear.problem import varies

KNOTS = 48
# The curves are level beyond the 1% and 99% quantiles, widened by this share of the span between them.
FENCE = 0.25
# Distance along a column is this much in ranks, and the rest in values.
RANK_SHARE = 0.7
# The distance over which the random curve stays correlated, where the whole column is 1.
REACH = 0.3
NEGLIGIBLE = 1e-9
MOST_RAMPS = 6


def column_curves(values: Floats, count: int, rising: bool = False) -> tuple[Floats, Floats]:
    """The knots, and the heights of up to `count` curves. The line has variance 1, as have the others together.

    If they are to be `rising`, the others are ramps, so that weights of one sign give a monotone effect.
    """
    ordered = np.sort(values[~np.isnan(values)])
    knots = _knots(ordered)
    if len(knots) < 2 or not varies(knots[0], np.ptp(knots)):
        return np.array([0.0, 1.0]), np.empty((2, 0))
    mass = _mass(ordered, knots)
    along = (knots - knots[0]) / (knots[-1] - knots[0])
    line = along - mass @ along
    line /= np.sqrt(mass @ line**2)
    if len(knots) == 2:
        return knots, line[:, None]

    place = RANK_SHARE * (np.cumsum(mass) - mass / 2) + (1 - RANK_SHARE) * along
    if rising:
        ramps = _ramps(place, min(count - 1, MOST_RAMPS))
        ramps -= mass @ ramps
        return knots, np.column_stack([line, ramps / np.sqrt((mass @ ramps**2).sum())])
    distance = np.abs(place[:, None] - place) * (np.sqrt(3) / REACH)
    centring = np.eye(len(knots)) - mass
    covariance = centring @ ((1 + distance) * np.exp(-distance)) @ centring.T  # Matérn's, once differentiable.
    root = np.sqrt(mass)
    sizes, shapes = np.linalg.eigh(covariance * root * root[:, None])
    kept = np.flatnonzero(sizes > NEGLIGIBLE * sizes[-1])[::-1][: count - 1]
    bends = covariance @ (shapes[:, kept] * root[:, None]) / np.sqrt(sizes[kept] * sizes[kept].sum())
    return knots, np.column_stack([line, bends])


def _ramps(place: Floats, count: int) -> Floats:
    """Each rises over its own stretch of the knots' places, and is level on either side."""
    ends = np.unique(place[np.searchsorted(place, np.linspace(place[0], place[-1], count + 1)[:-1])])
    return np.asarray(np.clip(place[:, None], ends, np.append(ends[1:], place[-1])))


def _knots(ordered: Floats) -> Floats:
    distinct = np.unique(ordered)
    if len(distinct) <= 2:
        return distinct
    low, high = _quantiles(ordered, np.array([0.01, 0.99]))
    if low < high:
        fence = FENCE * (high - low)
        ordered = np.clip(ordered, low - fence, high + fence)
        distinct = np.unique(ordered)
    if len(distinct) <= KNOTS:
        return distinct
    # Quantiles of the distinct values put knots beside a common value, such as 0; even steps put some in the tails.
    steps = np.linspace(0, 1, KNOTS // 2 + 1)
    evenly = distinct[np.searchsorted(distinct, np.linspace(distinct[0], distinct[-1], KNOTS // 4))]
    middles = np.concatenate([steps[1:] - steps[1] / 2, [1.5 / len(distinct)]])
    return np.unique(np.concatenate([_quantiles(ordered, steps), _quantiles(distinct, middles), evenly]))


def _quantiles(ordered: Floats, levels: Floats) -> Floats:
    return ordered[(levels * (len(ordered) - 1)).round().astype(np.int64)]


def _mass(ordered: Floats, knots: Floats) -> Floats:
    """Each knot's share of the rows, where a row is split between the knots on either side."""
    place = np.interp(ordered, knots, np.arange(len(knots)))
    left = np.minimum(place.astype(np.int64), len(knots) - 2)
    mass = np.bincount(left, 1 - (place - left), len(knots)) + np.bincount(left + 1, place - left, len(knots))
    return np.asarray(mass / len(ordered))
