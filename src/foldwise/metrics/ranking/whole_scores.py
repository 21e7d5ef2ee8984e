"""Whole scores too large for a float to tell apart, such as hashes or times in nanoseconds."""

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.words import quoted, say
from foldwise.data.cells.columns import Column

# From here on, neighbouring whole numbers round to one float.
EXACT_WHOLE = 2**53


def scores_in(column: Column, is_whole_column: bool = True) -> Floats:
    """The column's numbers. Unequal whole ones that would round to one float are given the next floats up instead.

    That keeps their order, which is all that a ranking reads. It needs all the rows at once, so a part of a column that
    holds such numbers is refused.
    """
    values, cells = column.numbers(), column.cells
    if cells.dtype.is_float() or not (np.abs(values) >= EXACT_WHOLE).any():
        return values
    known = ~np.isnan(values)
    whole = cells.filter(known).cast(pl.String).str.strip_chars().cast(pl.Int128, strict=False)
    if whole.null_count() or (whole == pl.Series(values[known]).cast(pl.Int128, strict=False)).all():
        return values
    if not is_whole_column:
        raise InputError(say("metrics.huge_scores", column=quoted(column.name)))
    rank = whole.rank("dense").to_numpy() - 1
    distinct = np.empty(int(rank.max()) + 1)
    distinct[rank] = values[known]
    # The bits of a float's size count the floats between it and zero.
    steps, places = np.abs(distinct).view(np.int64) * np.sign(distinct).astype(np.int64), np.arange(len(distinct))
    steps = np.maximum.accumulate(steps - places) + places
    apart = values.copy()
    apart[known] = (np.abs(steps).view(np.float64) * np.sign(steps))[rank]
    return apart
