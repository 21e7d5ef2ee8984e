"""How large an error to expect of a row: a product of one factor for each column that the errors follow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.models.predictor import Part

# Stands for the prediction, in the place of a column.
PREDICTION = -1
ROWS_A_BIN, LEAST_BINS, MOST_BINS = 60, 3, 20
MOST_LEVELS = 60
MOST_FACTORS = 8
PASSES = 3
# The chance that any column which the errors do not follow gets a factor. The prediction is tested apart.
FALSE_FACTORS = 0.1
# The largest errors count as this quantile of them, so that one wild row widens nobody's range.
CAPPED_FROM = 0.995
# Rows of average error that every bin is given, so that none expects an error of 0.
PRIOR_ROWS = 4.0


@dataclass(frozen=True)
class SizeFactor(Part, kind="size_factor"):
    """The factor's logarithm at each of a column's `knots`, and last for a missing value or another level.

    Between the knots of a number it is interpolated, and beyond them it is level.
    """

    column: int
    knots: Floats
    logarithms: Floats
    by_level: bool

    def __post_init__(self) -> None:
        if self.knots.ndim != 1 or not len(self.knots) or self.logarithms.shape != (len(self.knots) + 1,):
            raise ValueError("a factor's knots and values differ in length")

    def logarithm(self, values: Floats) -> Floats:
        if self.by_level:
            return self.logarithms[_places(self.knots, values)]
        return np.where(np.isnan(values), self.logarithms[-1], np.interp(values, self.knots, self.logarithms[:-1]))


def sizes_of(factors: Sequence[SizeFactor], X: Floats, prediction: Floats) -> Floats:
    """The product of the factors."""
    total = np.zeros(len(prediction))
    for factor in factors:
        total += factor.logarithm(prediction if factor.column == PREDICTION else np.asarray(X[:, factor.column]))
    return np.exp(total)


@dataclass(frozen=True)
class BinnedColumn:
    """`bins` holds the place of each row's knot, or one past the last."""

    column: int
    values: Floats
    knots: Floats
    bins: Ints
    by_level: bool

    @classmethod
    def of(cls, column: int, values: Floats, by_level: bool) -> "BinnedColumn | None":
        """None for a column with no value."""
        known = np.sort(values[np.isfinite(values)])
        if not len(known):
            return None
        if by_level:
            levels, counts = np.unique(known, return_counts=True)
            knots = np.sort(levels[np.argsort(-counts, kind="stable")[:MOST_LEVELS]])
            return cls(column, values, knots, _places(knots, values), True)
        count = int(np.clip(len(known) // ROWS_A_BIN, LEAST_BINS, MOST_BINS))
        # Narrower toward the ends, where a skewed column changes most.
        shares = (1 - np.cos(np.pi * (np.arange(count) + 0.5) / count)) / 2
        knots = np.unique(known[(shares * len(known)).astype(np.intp)])
        bins = np.searchsorted(knots[:-1] / 2 + knots[1:] / 2, values)
        return cls(column, values, knots, np.where(np.isnan(values), len(knots), bins), False)

    def factor(self, logarithms: Floats) -> SizeFactor:
        return SizeFactor(self.column, self.knots, logarithms, self.by_level)


def _places(levels: Floats, values: Floats) -> Ints:
    places = np.searchsorted(levels, values).clip(max=len(levels) - 1)
    return np.where(levels[places] == values, places, len(levels))


def fit_factors(columns: Sequence[BinnedColumn], errors: Floats, used: Bools) -> tuple[SizeFactor, ...]:
    """Backfit the absolute `errors` of the `used` rows. The column that explains most of what is left joins next."""
    errors, logarithm = errors[used], np.zeros(np.count_nonzero(used))
    if not errors.any():
        return ()
    bins = [each.bins[used] for each in columns]
    counts = [np.bincount(own, minlength=len(each.knots) + 1) for own, each in zip(bins, columns, strict=True)]
    found: dict[int, Floats] = {}

    def unexplained() -> Floats:
        ratio = errors * np.exp(-logarithm)
        capped = np.minimum(ratio, np.quantile(ratio, CAPPED_FROM) or np.inf)
        return np.asarray(capped / capped.mean())

    def clearness(at: int, ratio: Floats, variance: float) -> float:
        """The bins' chi-square, over the value that chance rarely reaches."""
        held = counts[at] > 0
        gaps = np.bincount(bins[at], ratio, len(held))[held] - counts[at][held]
        chance = FALSE_FACTORS / (1 if columns[at].column == PREDICTION else len(columns))
        return float((gaps**2 / counts[at][held]).sum() / variance / chdtri(max(held.sum() - 1, 1), chance))

    def improve(at: int) -> None:
        nonlocal logarithm
        so_far, ratio = found.get(at, np.zeros(len(counts[at]))), unexplained()
        prior = PRIOR_ROWS * max(float(ratio.var()), 1.0)
        step = np.log((np.bincount(bins[at], ratio, len(so_far)) + prior * np.exp(-so_far)) / (counts[at] + prior))
        found[at] = so_far + step
        logarithm = logarithm + columns[at].factor(step).logarithm(columns[at].values[used])

    waiting = list(range(len(columns)))
    while len(found) < MOST_FACTORS:
        ratio = unexplained()
        variance = max(float(ratio.var()), 1e-12)
        clear = {at: clearness(at, ratio, variance) for at in waiting}
        # A column may stand out only once a stronger one is allowed for.
        waiting = sorted(waiting, key=lambda at: -clear[at])[: 2 * MOST_FACTORS]
        if not waiting or clear[waiting[0]] <= 1:
            break
        improve(waiting.pop(0))
    for at in list(found) * (PASSES - 1):
        improve(at)
    return tuple(columns[at].factor(logarithms) for at, logarithms in found.items())
