"""How each column and the score were distributed in training, so that `drift` needs only the run.

Each column is kept by itself, in order of its values, so no row can be put together again.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.metrics.population import Mass, edges_between, present, values_at
from foldwise.models.predictor import Part

# A column keeps all its distinct values, up to its share of so many and within these bounds.
ALL_VALUES, VALUES_A_COLUMN = 250_000, (700, 20_000)
# One with more keeps the values beside these numbers of bins' edges, and gathers those between at their mean.
EXACT_BINS = (*range(2, 21), 25, 50, 100)

ScoreSource = Literal["fitted", "left_out"]


@dataclass(frozen=True)
class Distribution:
    """Distinct `values` in order, any NaN last, with their `weights` and `rows`. A category's values are its codes.

    A value that is `gathered` stands for several. `mass` is that of the rows that have a value, and `squares` sums the
    squared weights of all rows.
    """

    values: Floats
    weights: Floats
    rows: Ints
    gathered: Bools
    mass: Mass
    squares: float

    @classmethod
    def of(cls, values: Floats, weight: Floats | None, most: int | None = None) -> "Distribution":
        """Of rows whose weights are positive. Beyond the `most` distinct values, some are gathered."""
        if weight is None:
            distinct, rows = np.unique(values, return_counts=True)
            weights = rows.astype(np.float64)
        else:
            distinct, codes, rows = np.unique(values, return_inverse=True, return_counts=True)
            weights = np.bincount(codes, weight).astype(np.float64)
        mass, (known, own) = Mass(), present(values, weight)
        mass.add(len(known), own)
        squares = len(values) if weight is None else float(np.square(weight).sum())
        whole = cls(distinct, weights, rows, np.zeros(len(rows), bool), mass, squares)
        return whole if most is None or len(distinct) <= most else whole._thinned()

    def _thinned(self) -> "Distribution":
        last = np.count_nonzero(~np.isnan(self.values)) - 1
        ranks = np.concatenate([self.mass.ranks(bins)[0] for bins in EXACT_BINS])
        alone = np.append(np.cumsum(self.weights).searchsorted(ranks, "right").clip(max=last), [0, last])
        starts = np.union1d(alone, alone + 1)
        starts = starts[starts < len(self.values)]
        ends = np.append(starts[1:], len(self.values))
        weights = np.add.reduceat(self.weights, starts)
        means = np.add.reduceat(self.values * (self.weights / np.repeat(weights, ends - starts)), starts)
        values = means.clip(self.values[starts], self.values[ends - 1])
        rows = np.add.reduceat(self.rows, starts)
        return Distribution(values, weights, rows, ends - starts > 1, self.mass, self.squares)

    def quantile_edges(self, bins: int) -> Floats:
        """Those of the rows themselves, if nothing is gathered or `bins` is one of `EXACT_BINS`."""
        values, weights = present(self.values, self.weights)
        if not len(values):
            return np.empty(0)
        ranks, fractions = self.mass.ranks(bins)
        return edges_between(values_at(values, weights, ranks), fractions)

    def tells_apart(self, edges: Floats) -> bool:
        """Whether the weight on each side of each edge is known."""
        above = self.values.searchsorted(edges, "right")
        return not (np.append(self.gathered, False)[above] | np.append(False, self.gathered)[above]).any()


@dataclass(frozen=True)
class TrainingReference(Part, kind="training_reference"):
    """The score's distribution and then each feature's, end to end, from one of the `bounds` to the next.

    `cells` has a row for each value: itself, its weight, its rows, and whether it is gathered. `totals` has one for
    each distribution: its mass's three numbers, and its squares. Free text and identifiers have no values.
    """

    cells: Floats
    bounds: Ints
    totals: Floats
    score_source: ScoreSource

    def __post_init__(self) -> None:
        if self.cells.shape != (self.bounds[-1], 4) or self.totals.shape != (len(self.bounds) - 1, 4):
            raise ValueError("the reference's arrays disagree")

    @classmethod
    def of(cls, parts: Sequence[Distribution | None], source: ScoreSource) -> "TrainingReference":
        """From the score's distribution and the features'."""
        kept = [part or _nothing() for part in parts]
        cells = np.concatenate([np.column_stack([d.values, d.weights, d.rows, d.gathered]) for d in kept])
        totals = np.array([[d.mass.total, d.mass.least, d.mass.whole, d.squares] for d in kept])
        return cls(cells, np.cumsum([0, *(len(d.values) for d in kept)]), totals, source)

    @property
    def score(self) -> Distribution:
        return self._at(0)

    def feature(self, j: int) -> Distribution | None:
        """None for free text and identifiers."""
        return found if len((found := self._at(j + 1)).values) else None

    def _at(self, place: int) -> Distribution:
        values, weights, rows, gathered = self.cells[self.bounds[place] : self.bounds[place + 1]].T.copy()
        total, least, whole, squares = self.totals[place].tolist()
        mass = Mass(total, least, bool(whole))
        return Distribution(values, weights, rows.astype(np.int64), gathered > 0, mass, squares)


@cache
def _nothing() -> Distribution:
    return Distribution.of(np.empty(0), None)


def most_values(columns: int) -> int:
    """How many distinct values each of so many columns may keep."""
    return int(np.clip(ALL_VALUES // columns, *VALUES_A_COLUMN))
