"""A column of labels that arrives in batches. What a cell means is settled at the end, as for the whole column."""

import numpy as np
import polars as pl

from foldwise.core.arrays import Ints
from foldwise.data.cells.distinct import distinct_cells
from foldwise.data.cells.labels import Labels, read_labels
from foldwise.data.table import Table

# Room for several spellings of each label.
SPELLINGS = 4


class Vocabulary:
    """Gives each distinct cell a number, in the order that they come."""

    def __init__(self, most_labels: int) -> None:
        self.most_labels = most_labels
        self._numbers: dict[object, int] = {}
        self._cells: list[pl.DataFrame] = []
        self._counts = np.zeros(0)
        self.overflow: pl.Series | None = None

    def add(self, cells: pl.Series) -> Ints:
        """Each cell's number, or -1 for null. Past the limit, `overflow` keeps some of the cells instead."""
        distinct, codes = distinct_cells(cells)
        if max(len(distinct), len(self._numbers)) > SPELLINGS * self.most_labels:
            self.overflow = distinct
            return np.full(len(cells), -1, np.int16)
        values = distinct.to_list()
        new = np.array([value not in self._numbers for value in values], bool)
        self._cells.append(distinct.filter(new).to_frame("cell"))
        numbers = np.array([*(self._numbers.setdefault(value, len(self._numbers)) for value in values), -1], np.int16)
        self._counts = np.pad(self._counts, (0, len(self._numbers) - len(self._counts)))
        self._counts[numbers[:-1]] += np.bincount(codes + 1, minlength=len(numbers))[1:]
        return numbers.take(codes)

    def labels(self, as_typed: bool = False) -> Labels:
        """The labels, with a row for each number."""
        cells = pl.concat(self._cells, how="vertical_relaxed").to_series()
        return read_labels(cells, as_typed=as_typed, counts=self._counts.astype(np.int64))


def group_keys(table: Table, name: str) -> tuple[Ints, Ints]:
    """A 64-bit key for each row's group that is the same in every batch, and the rows that have no group.

    A whole number is its own key, whether it is stored as one or as text. Other text is hashed.
    """
    cells = table.column(name).cells
    if cells.dtype.is_integer() and cells.dtype not in (pl.UInt64, pl.Int128) and not cells.null_count():
        return cells.cast(pl.Int64).to_numpy(), np.empty(0, np.int64)
    groups = table.groups(name)
    text = pl.Series(groups.names, dtype=pl.String)
    whole = text.cast(pl.Int64, strict=False)
    keys = whole.zip_with((whole.cast(pl.String) == text).fill_null(False), text.hash().reinterpret(signed=True))
    return np.append(keys.to_numpy(), 0)[groups.codes], np.flatnonzero(groups.codes < 0)
