"""What trees see: every column as a small whole number."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.models.predictor import Part

MISSING_BIN = 255
Bins = NDArray[np.uint8]


@dataclass(frozen=True)
class Binning(Part, kind="binning"):
    """Output `j` reads column `source[j]` through `table[bounds[j]:bounds[j + 1]]`.

    For a number the table holds the bins' edges, closed on the right. For a category (`is_lookup`) it holds each
    level's bin, and then two more: a missing value's, and an unseen level's.
    """

    source: Ints
    is_lookup: Bools
    bounds: Ints
    table: Floats

    def __post_init__(self) -> None:
        lengths = np.diff(self.bounds)
        if not len(self.source) == len(self.is_lookup) == len(lengths) or self.bounds[-1] != len(self.table):
            raise ValueError("the binning's arrays differ in length")
        if (lengths < 2 * self.is_lookup).any() or (self.source < 0).any():
            raise ValueError("the binning's tables overlap")

    def apply(self, X: Floats) -> Bins:
        bins = np.empty((len(X), len(self.source)), dtype=np.uint8)
        for j, table in enumerate(np.split(self.table, self.bounds[1:-1])):
            column = X[:, self.source[j]]
            if self.is_lookup[j]:
                bins[:, j] = table[np.nan_to_num(column, nan=-2).astype(np.int64)]
            else:
                bins[:, j] = np.where(np.isnan(column), MISSING_BIN, np.searchsorted(table, column))
        return bins
