"""Weights summed by bin and by level of `--by`, batch after batch."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats, Ints
from foldwise.data.cells.labels import Labels, read_labels, spellings_of


class Spellings:
    """A number for each distinct cell of a column, across batches and samples. 0 is null."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._rows = np.zeros(1, np.int64)

    def __len__(self) -> int:
        return len(self._numbers)

    def codes(self, cells: pl.Series, limit: int) -> Ints | None:
        """Each cell's number, or None once there are more than `limit` spellings."""
        _, text, codes = spellings_of(cells)
        if len(text) > limit:
            return None
        numbers = [self._numbers.setdefault(spelling, len(self._numbers) + 1) for spelling in text.to_list()]
        found = np.array([*numbers, 0])[codes]
        self._rows = padded(self._rows, len(self) + 1) + np.bincount(found, minlength=len(self) + 1)
        return found if len(self) <= limit else None

    def labels(self) -> Labels:
        """The label of each number."""
        return read_labels(pl.Series([None, *self._numbers], dtype=pl.String), counts=self._rows)


class BinWeights:
    """A table of sums that grows as levels and bins appear."""

    def __init__(self) -> None:
        self.sums = np.zeros((1, 1))

    def add(self, levels: Ints | None, bins: Ints, weight: Floats | None) -> None:
        """Add each row's weight to its level and bin."""
        height = max(len(self.sums), 1 if levels is None else int(levels.max()) + 1)
        width = max(self.sums.shape[1], int(bins.max()) + 1)
        cells = bins if levels is None else levels * width + bins
        self.sums = padded(self.sums, height, width) + np.bincount(cells, weight, height * width).reshape(height, width)

    def merged(self, levels: Ints, bins: Ints) -> Floats:
        """The sums, with row i moved to `levels[i]` and column j to `bins[j]`."""
        result = np.zeros((levels.max() + 1, bins.max() + 1))
        np.add.at(result, (levels[:, None], bins), padded(self.sums, len(levels), len(bins)))
        return result


def padded(sums: np.ndarray, *shape: int) -> np.ndarray:
    """`sums`, grown to `shape` with zeros."""
    return sums if sums.shape == shape else np.pad(sums, [(0, n - m) for n, m in zip(shape, sums.shape, strict=True)])


@dataclass(frozen=True)
class Counts:
    """A sample's weight in each bin, its number of rows, and the sum of its squared weights."""

    bins: Floats
    rows: float
    squares: float

    @classmethod
    def of(cls, codes: Ints, weight: Floats | None, size: int) -> "Counts":
        """The counts of rows whose bins are `codes`."""
        bins = np.bincount(codes, weight, size).astype(np.float64)
        if weight is None:
            return cls(bins, len(codes), len(codes))
        return cls(bins, int(np.count_nonzero(weight)), float(np.square(weight).sum()))

    @property
    def effective_rows(self) -> float:
        """Kish's number of equally weighted rows that would be as informative."""
        return float(self.bins.sum() ** 2 / self.squares)
