"""A row of totals below typed columns, as `frame.loc["Total"] = frame.sum()` leaves it."""

from collections.abc import Callable, Iterable

import numpy as np
import polars as pl

from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.cells.spelling import quoted
from foldwise.data.table import Table

# In fewer rows or columns, small counts may add up by chance.
LEAST_ROWS, LEAST_COLUMNS = 10, 2
MOST_COLUMNS, TAIL_ROWS = 8, 1000
ROUNDING = 1e-5


def refuse_totals(end: Table, read: Callable[[], Iterable[Table]]) -> None:
    """Raise if the last row of `end` sums up the rows that `read` gives. They are read only if it stands out."""
    if len(end) < LEAST_ROWS:
        return
    names = [name for name, kind in end.cells.schema.items() if kind.is_numeric()][-MOST_COLUMNS:]
    if len(names) < LEAST_COLUMNS:
        return
    tail = np.nan_to_num([end.cells[name].tail(TAIL_ROWS).cast(pl.Float64).to_numpy() for name in names])
    last = tail[:, -1]
    stands_out = np.abs(last) / 2 > np.abs(tail[:, :-1]).max(axis=1)
    if not stands_out.any():
        return
    sums = np.array([[part.cells[name].cast(pl.Float64).drop_nans().sum() for name in names] for part in read()])
    with np.errstate(all="ignore"):
        is_sum = (np.abs(sums.sum(axis=0) / last - 2) < ROUNDING) & (np.count_nonzero(tail, axis=1) > 2)
    if is_sum.sum() >= LEAST_COLUMNS and (found := np.flatnonzero(is_sum & stands_out)).size:
        cell = quoted(end.cells[names[found[0]]][-1])
        raise InputError(say("data.totals", place=end.place(len(end) - 1), cell=cell))
