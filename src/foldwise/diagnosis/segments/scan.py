"""The search for the segment with the strongest evidence, run alike on the real rows and on many shuffles at once."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.data.schema import Schema
from foldwise.diagnosis.segments.conditions import OPPOSITES, ColumnTest, bin_column
from foldwise.diagnosis.segments.expectation import Departures

# If a segment leans one way, the other rows lean the other. The smaller side is the one to name.
LARGEST_SEGMENT = {"noisy": 0.75, "biased": 0.55}
# The best conditions of so many columns are each tried with every other condition.
ANCHORS = 2
# An interaction need not show in either column alone. So a few coarse conditions are also tried in all their pairs:
# those that hold for about this share of the rows, so many of a column, so many in all, and on so many rows.
COARSE_SHARE, COARSE_LEVELS, MOST_COARSE, COARSE_ROWS = 0.3, 6, 48, 4_000
# About where the largest of many normal statistics falls, and so where their skew matters.
TYPICAL_MAXIMUM = 3.5


@dataclass(frozen=True)
class Strongest:
    """For each row of values: the best single condition and the best pair, as positions, with their statistics."""

    single: Ints
    single_strength: Floats
    pair: Ints
    pair_strength: Floats


class Scan:
    """Sums values over every condition of a table at once: one sparse product into bins, then spans of bins."""

    def __init__(self, X: Floats, columns: Ints, schema: Schema, least_rows: int) -> None:
        binned = [bin_column(X[:, c], int(c), schema.features[c], least_rows) for c in columns]
        binned = [column for column in binned if column.conditions]
        self.conditions: list[ColumnTest] = [c for column in binned for c in column.conditions]
        self.rows, self.least_rows = len(X), least_rows
        if not binned:
            return
        starts = np.cumsum([0] + [column.count for column in binned])
        self.codes = np.stack([column.codes + start for column, start in zip(binned, starts, strict=False)])
        self.owner = np.repeat(np.arange(len(binned)), [len(column.spans) for column in binned])
        self.low, self.high = np.concatenate([column.spans for column in binned]).T + starts[self.owner]
        ones, row = np.ones(self.codes.size, np.float32), np.tile(np.arange(self.rows), len(binned))
        self.bins = sparse.csr_array((ones, (self.codes.ravel(), row)), shape=(starts[-1], self.rows))
        self.sizes = self._sums(np.ones((1, self.rows)))[0]
        places = {(c.column, c.relation, c.value): at for at, c in enumerate(self.conditions)}
        others = [(c.column, OPPOSITES.get(c.relation, c.relation), c.value) for c in self.conditions]
        self.opposite = np.array([places.get(other, at) for at, other in enumerate(others)])

        self.coarse_rows = slice(None, None, 1 + (self.rows - 1) // COARSE_ROWS)
        coarse = self._coarse()
        inside, (first, second) = self._inside(coarse)[:, self.coarse_rows], np.triu_indices(len(coarse))
        self.cells, self.cell_anchor = (inside[first] & inside[second]).astype(np.float32), coarse[first]

    def strongest(self, values: Floats, like: Departures) -> Strongest:
        """Search each row of `values`, which are those of `like` or shuffles of them."""
        each, worth = np.arange(len(values)), like.worth.astype(np.float32)
        values = values.astype(np.float32)
        in_band = self._sums(np.arange(len(like.band_rows))[:, None] == like.band)
        sizes, variance = like.band_variance @ in_band, like.variance_of_sums(in_band)
        singles = strength(self._sums(values), sizes, like, self.least_rows, variance)
        single = singles.argmax(axis=1)
        single_strength = singles[each, single]
        anchors = [self._coarse_anchor(values, like)] if len(self.cells) else []
        if like.kind == "biased":  # The rows beyond a cut may lean only because some of the others lean the other way.
            anchors.append(self.opposite[single])
        for _ in range(min(ANCHORS, len(self.codes))):
            anchors.append(singles.argmax(axis=1))
            singles[self.owner == self.owner[anchors[-1], None]] = -np.inf
        pair, pair_strength = np.zeros((len(values), 2), np.int64), np.zeros(len(values))
        for anchor in anchors:
            inside = self._inside(anchor)
            pairs = strength(self._sums(values * inside), self._sums(worth * inside), like, self.least_rows)
            partner = pairs.argmax(axis=1)
            better = pairs[each, partner] > pair_strength
            pair[better] = np.column_stack([anchor, partner])[better]
            pair_strength[better] = pairs[each, partner][better]
        return Strongest(single, single_strength, pair, pair_strength)

    def _coarse(self) -> Ints:
        """Of each column in turn, its commonest levels and its missing values, or else its low and its high end."""
        relations = np.array([condition.relation for condition in self.conditions])
        distance = np.abs(self.sizes / self.rows - COARSE_SHARE)
        picked: list[int] = []
        for column in range(len(self.codes)):
            own = np.flatnonzero(self.owner == column)
            own = own[np.argsort(distance[own], kind="stable")]
            ends = [at for end in ("below", "from") for at in own[relations[own] == end][:1]]
            picked += [*(ends or own[relations[own] == "equal"][:COARSE_LEVELS]), *own[relations[own] == "missing"]]
            if len(ends) == 1:  # The other end holds one value, and goes by that name.
                picked += [*own[relations[own] == "equal"][:1]]
        return np.array(picked[:MOST_COARSE], dtype=np.int64)

    def _coarse_anchor(self, values: np.ndarray, like: Departures) -> Ints:
        """One condition of the strongest coarse pair."""
        sizes = self.cells @ like.worth[self.coarse_rows].astype(np.float32)
        sums = values[:, self.coarse_rows] @ self.cells.T
        return np.asarray(
            self.cell_anchor[strength(sums, sizes.astype(np.float64), like, self.least_rows).argmax(axis=1)]
        )

    def _inside(self, conditions: Ints) -> Bools:
        codes = self.codes[self.owner[conditions]]
        return np.asarray((codes >= self.low[conditions, None]) & (codes < self.high[conditions, None]))

    def _sums(self, values: np.ndarray) -> Floats:
        by_bin = (self.bins @ np.ascontiguousarray(values.T, dtype=np.float32)).T
        running = np.zeros((len(values), by_bin.shape[1] + 1))
        np.cumsum(by_bin, axis=1, dtype=np.float64, out=running[:, 1:])
        return np.asarray(running.take(self.high, axis=1) - running.take(self.low, axis=1))


def strength(sums: Floats, sizes: Floats, like: Departures, least_rows: int, variance: Floats | None = None) -> Floats:
    """The z statistic of segments with these sums and sizes; 0 for those too small or too large.

    Without their `variance`, segments are taken to be spread evenly over the bands, which can only understate z.
    A few skewed values reach a large z by chance far more often than many do. Dividing by the Cornish-Fisher quantile
    puts small and large segments on one footing, so that the small ones do not set the bar for all.
    """
    rows = len(like.values)
    allowed = (sizes >= least_rows - 0.5) & (sizes <= LARGEST_SEGMENT[like.kind] * rows)
    share = np.where(allowed, sizes / rows, 0.5)
    spread = np.sqrt(rows * share * (1 - share) if variance is None else np.maximum(variance, least_rows / 2))
    lean = like.skew * (1 - 2 * share) * (TYPICAL_MAXIMUM**2 - 1) / (6 * TYPICAL_MAXIMUM)
    upward = sums * (allowed / (spread + np.maximum(lean, 0)))
    if like.kind == "noisy":
        return np.asarray(upward)
    return np.asarray(np.maximum(upward, sums * (-1 * allowed / (spread + np.maximum(-lean, 0)))))
