"""What the readers of numbers, dates and labels share: each works on a column's distinct cells."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats, Ints
from foldwise.data.cells.spelling import is_missing_word

# Whole numbers within this span are told apart by a table of slots, which is faster than hashing.
SLOT_SPAN = 1 << 22
# Up to so many cells, the work takes less time than Polars needs to hand it to its threads.
FEW_CELLS = 2000


@dataclass(frozen=True)
class Parsed:
    """A text column read as numbers or dates. `values` is NaN where a cell is missing or `stray`."""

    values: Floats
    stray: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    # The decimal mark, and the order of a date's or a clock's parts, if they mattered to any cell.
    decimal: str | None = None
    order: str | None = None
    # How the names of zones were taken, if a cell had a zone.
    zones: str | None = None
    # A row that reads in two ways, when nothing says which is meant.
    doubt: int | None = None
    # A row whose zone could be either of two.
    unclear_zone: int | None = None

    @classmethod
    def of(cls, distinct: pl.Series, values: Floats, codes: Ints, doubt: int | None = None, **style: Any) -> "Parsed":
        """All rows, from the values of their distinct cells."""
        is_stray = np.append(np.isnan(values) & ~is_missing_word(distinct).to_numpy(), False)
        doubt = None if doubt is None else int(np.argmax(codes == doubt))
        return cls(np.append(values, np.nan)[codes], np.flatnonzero(is_stray[codes]), doubt=doubt, **style)

    @property
    def lead(self) -> int:
        """How many more cells could be read than not."""
        return int(np.count_nonzero(~np.isnan(self.values))) - len(self.stray)


def better_reading(readings: dict[str, Floats]) -> str | None:
    """The one of two styles under which more cells can be read; None if the same cells can."""
    (first, by_first), (second, by_second) = ((style, np.isnan(values)) for style, values in readings.items())
    return None if np.array_equal(by_first, by_second) else first if by_first.sum() <= by_second.sum() else second


def anonymous(cells: pl.Series) -> pl.Series:
    """A column without the user's name, since Polars' methods take a name such as `^a.*$` for a pattern."""
    return cells.alias("cells")


def distinct_cells(cells: pl.Series) -> tuple[pl.Series, Ints]:
    """The different values (numbers sorted, text as it comes), and each row's position: -1 for null and NaN."""
    if len(cells) <= FEW_CELLS and (cells.dtype == pl.String or cells.dtype == pl.Float64):
        return _distinct_of_few(cells)
    if cells.dtype == pl.String:
        distinct = cells.drop_nulls().unique(maintain_order=True)
        return distinct, cells.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
    if cells.dtype.is_integer() and len(cells) and not cells.null_count() and cells.dtype != pl.Int128:
        numbers = cells.to_numpy()
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < min(SLOT_SPAN, 16 * len(cells)) and high < 2**63:
            slots = np.subtract(numbers, low, dtype=np.int64, casting="unsafe")
            taken = np.zeros(high - low + 1, dtype=bool)
            taken[slots] = True
            return pl.Series(np.flatnonzero(taken) + low), (np.cumsum(taken) - 1)[slots]
    if (distinct := cells.drop_nulls().unique().sort()).is_empty():
        return distinct, np.full(len(cells), -1)
    codes = cells.replace_strict(distinct, np.arange(len(distinct)), default=-1, return_dtype=pl.Int64)
    return distinct, codes.to_numpy()


def _distinct_of_few(cells: pl.Series) -> tuple[pl.Series, Ints]:
    if cells.dtype == pl.String:
        places: dict[str | None, int] = {None: -1}
        codes = np.array([places.setdefault(cell, len(places) - 1) for cell in cells.to_list()], dtype=np.int64)
        return pl.Series(cells.name, list(places)[1:], pl.String), codes
    numbers = cells.to_numpy()
    distinct = np.unique(numbers[~np.isnan(numbers)])
    return pl.Series(cells.name, distinct), np.where(np.isnan(numbers), -1, np.searchsorted(distinct, numbers))
