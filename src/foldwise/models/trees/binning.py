"""What trees see: every column as a small whole number."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.jit import kernel
from foldwise.models.predictor import Part
from foldwise.models.trees.derivations import Derivation

MISSING_BIN = 255
CHUNK_ROWS = 20_000
Bins = NDArray[np.uint8]


@dataclass(frozen=True)
class Binning(Part, kind="binning"):
    """Output `j` reads input `source[j]` through `table[bounds[j]:bounds[j + 1]]`.

    The inputs are the numbers that are `derived` from dates and texts, and then the table's columns. For a number the
    table holds the bins' edges, closed on the right. For a category (`is_lookup`) it holds each level's bin, and then
    two more: a missing value's, and an unseen level's.
    """

    source: Ints
    is_lookup: Bools
    bounds: Ints
    table: Floats
    derived: tuple[Derivation, ...] = ()

    def __post_init__(self) -> None:
        # The kernel checks no bounds, so a damaged file must be stopped here.
        lengths = np.diff(self.bounds)
        if not len(self.source) == len(self.is_lookup) == len(lengths) or self.bounds[-1] != len(self.table):
            raise ValueError("the binning's arrays differ in length")
        if (lengths < 2 * self.is_lookup).any() or (self.source < 0).any() or self.bounds[0] != 0:
            raise ValueError("the binning's tables overlap")

    @property
    def columns(self) -> Ints:
        """For each output, the one column of the table that it is made from."""
        derived = [part.column for part in self.derived for _ in range(part.width)]
        return np.array([derived[j] if j < len(derived) else j - len(derived) for j in self.source], dtype=np.int64)

    @cached_property
    def _last_source(self) -> int:
        return int(self.source.max(initial=-1))

    def apply(self, X: Floats) -> Bins:
        bins = np.empty((len(X), len(self.source)), dtype=np.uint8)
        for start in range(0, len(X), CHUNK_ROWS):
            rows = X[start : start + CHUNK_ROWS]
            parts = [*(part.values(rows) for part in self.derived), np.asarray(rows)]
            inputs = np.concatenate(parts, axis=1, dtype=np.float64)
            if self._last_source >= inputs.shape[1]:
                raise IndexError("the binning reads a column that the table lacks")
            tables = self.source, self.is_lookup, self.bounds, self.table
            _bin(np.ascontiguousarray(inputs), *tables, bins[start : start + CHUNK_ROWS])
        return bins


@kernel
def _bin(inputs: Floats, source: Ints, is_lookup: Bools, bounds: Ints, table: Floats, bins: Bins) -> None:
    for row in range(len(inputs)):
        for j in range(len(source)):
            value, start, size = inputs[row, source[j]], bounds[j], bounds[j + 1] - bounds[j]
            if is_lookup[j]:
                slot = size - 2 if math.isnan(value) else int(value) if 0 <= value < size - 2 else size - 1
                bins[row, j] = int(table[start + slot])
            elif math.isnan(value):
                bins[row, j] = MISSING_BIN
            else:
                # A bisection without branches, which the processor could not foresee.
                at = start
                while size > 1:
                    half = size // 2
                    at += half * (table[at + half - 1] < value)
                    size -= half
                bins[row, j] = at - start + (size == 1 and table[at] < value)
