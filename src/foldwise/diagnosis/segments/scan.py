"""The search for the segment with the strongest evidence, run alike on the real scores and on many shuffles at once."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from foldwise.core.arrays import Floats, Ints
from foldwise.data.schema import Schema
from foldwise.diagnosis.segments.conditions import ColumnTest, bin_column

LARGEST_SEGMENT = 0.75
# The best conditions of so many columns are each tried with every other condition.
ANCHORS = 3
# About where the largest of many normal statistics falls, and so where their skew matters.
TYPICAL_MAXIMUM = 3.5


@dataclass(frozen=True)
class Strongest:
    """For each row of scores: the best single condition and the best pair, as positions, with their statistics."""

    single: Ints
    single_strength: Floats
    pair: Ints
    pair_strength: Floats


class Scan:
    """Sums scores over every condition of a table at once: one sparse product into bins, then spans of bins."""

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
        self.sizes = self._sums(np.ones((1, self.rows)))

    def strongest(self, scores: Floats, skew: float) -> Strongest:
        """Search each row of `scores`, which have mean 0 and variance 1."""
        each = np.arange(len(scores))
        singles = strength(self._sums(scores), self.sizes, self.rows, skew, self.least_rows)
        single = singles.argmax(axis=1)
        single_strength = singles[each, single]
        pair, pair_strength = np.zeros((len(scores), 2), np.int64), np.zeros(len(scores))
        for _ in range(min(ANCHORS, len(self.codes))):
            anchor = singles.argmax(axis=1)
            singles[self.owner == self.owner[anchor, None]] = -np.inf
            codes = self.codes[self.owner[anchor]]
            inside = (codes >= self.low[anchor, None]) & (codes < self.high[anchor, None])
            pairs = strength(self._sums(scores * inside), self._sums(inside), self.rows, skew, self.least_rows)
            partner = pairs.argmax(axis=1)
            better = pairs[each, partner] > pair_strength
            pair[better] = np.column_stack([anchor, partner])[better]
            pair_strength[better] = pairs[each, partner][better]
        return Strongest(single, single_strength, pair, pair_strength)

    def _sums(self, values: np.ndarray) -> Floats:
        by_bin = (self.bins @ np.ascontiguousarray(values.T, dtype=np.float32)).T
        running = np.zeros((len(values), by_bin.shape[1] + 1))
        np.cumsum(by_bin, axis=1, dtype=np.float64, out=running[:, 1:])
        return np.asarray(running.take(self.high, axis=1) - running.take(self.low, axis=1))


def strength(sums: Floats, sizes: Floats, rows: int, skew: float, least_rows: int) -> Floats:
    """The z statistic of segments with these sums and sizes; 0 for those too small or too large.

    A few skewed losses reach a large z by chance far more often than many do. Dividing by the Cornish-Fisher quantile
    puts small and large segments on one footing, so that the small ones do not set the bar for all.
    """
    allowed = (sizes >= least_rows) & (sizes <= LARGEST_SEGMENT * rows)
    share = np.where(allowed, sizes / rows, 0.5)
    spread = np.sqrt(rows * share * (1 - share))
    lean = np.maximum(skew * (1 - 2 * share), 0) * (TYPICAL_MAXIMUM**2 - 1) / (6 * TYPICAL_MAXIMUM)
    return np.asarray(sums * (allowed / (spread + lean)))
