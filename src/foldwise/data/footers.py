"""Totals and notes below a table, which would otherwise be counted as rows."""

import re

import numpy as np
import polars as pl

from foldwise.arrays import Ints
from foldwise.data.cells import anonymous
from foldwise.data.layout import Row, is_figure
from foldwise.data.numerals import parse_numbers
from foldwise.data.spelling import quoted, trim, trimmed
from foldwise.data.table import Source, place_in
from foldwise.errors import InputError
from foldwise.words import say

# Without a word such as "Total", a row is taken for totals only below at least this many.
LEAST_ROWS_SUMMED = 5
MOST_NOTES = 10

_TOTAL = re.compile(
    r"((grand |sub-?)?total[se]?\b.*|sum|summe|gesamt|average|mean|合计|总计|小计|总和|汇总|平均) ?[:：]?"
)


def refuse_footer(frame: pl.DataFrame, lines: Ints, source: Source) -> None:
    """Refuse notes below a blank line at the end, and a last row that sums up the others."""
    if len(frame) < 2 or frame.width < 2:
        return
    ending = [[trim(cell or "") for cell in row] for row in frame.tail(min(MOST_NOTES, len(frame) - 1)).rows()]
    for back, (first, *rest) in enumerate(reversed(ending), 1):
        if any(rest) or is_figure(first):
            break
        if lines[-back] > lines[-back - 1] + 1 and re.search("[ :：]", first):
            raise InputError(say("data.note", place=place_in(source, int(lines[-back])), cell=quoted(first)))
    if _is_totals(frame, ending[-1], source):
        cell = quoted(next(filter(None, ending[-1])))
        raise InputError(say("data.totals", place=place_in(source, int(lines[-1])), cell=cell))


def _is_totals(frame: pl.DataFrame, last: Row, source: Source) -> bool:
    figures = [j for j, cell in enumerate(last) if is_figure(cell)]
    words = [j for j, cell in enumerate(last) if cell and not is_figure(cell)]
    are_sums = (_is_sum(anonymous(frame.to_series(j)), source) for j in figures)
    if words and _TOTAL.fullmatch(last[words[0]].lower()):
        # "Total" can also be a level like any other.
        above = trimmed(anonymous(frame.to_series(words[0])).head(-1))
        stands_apart = not all(last) or all(map(is_figure, above.drop_nulls().tail(3)))
        return not (above == last[words[0]]).any() and (stands_apart or any(are_sums))
    enough = len(figures) > 1 or (len(figures) == 1 and not words and not last[0])
    return enough and len(frame) > LEAST_ROWS_SUMMED and all(are_sums)


def _is_sum(cells: pl.Series, source: Source) -> bool:
    values = parse_numbers(cells, source.decimal_hint).values
    others = values[:-1][np.isfinite(values[:-1])]
    with np.errstate(all="ignore"):
        return bool(np.count_nonzero(others) > 1 and values[-1] and np.isclose(others.sum() / values[-1], 1, rtol=1e-4))
