"""Totals, and notes below a table, which would otherwise be counted as rows."""

import re

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.cells.distinct import anonymous
from foldwise.data.cells.numerals import parse_numbers
from foldwise.data.cells.spelling import quoted, trim, trimmed
from foldwise.data.files.layout import Row, is_figure
from foldwise.data.table import Source, place_in

# Without a word such as "Total", a row is taken for totals only below at least this many.
LEAST_ROWS_SUMMED = 5
MOST_NOTES = 10

_SUBTOTAL = r"sub-?total|zwischensumme|小\s*计"
_SUM = rf"(grand )?total[se]?|sum|summe|gesamt(summe|ergebnis)?|totaal|[合总]\s*计|总和|汇总|{_SUBTOTAL}"
_SUMMARY = re.compile(rf"({_SUM}|(grand )?total[se]?\b.*|average|mean|mittelwert|moyenne|平均值?) ?[:：]?")


def refuse_footer(frame: pl.DataFrame, lines: Ints, source: Source) -> None:
    """Refuse notes below a blank line at the end, and a row that sums up the others."""
    if len(frame) < 2 or frame.width < 2:
        return
    ending = [[trim(cell or "") for cell in row] for row in frame.tail(min(MOST_NOTES, len(frame) - 1)).rows()]
    for back, (first, *rest) in enumerate(reversed(ending), 1):
        if any(rest) or is_figure(first):
            break
        if lines[-back] > lines[-back - 1] + 1 and re.search("[ :：]", first):
            raise InputError(say("data.note", place=place_in(source, int(lines[-back])), cell=quoted(first)))
    row = len(frame) - 1 if _ends_in_totals(frame, ending[-1], source) else _inner_totals(frame, source)
    if row is not None:
        cell = quoted(next(cell for cell in frame.row(row) if trim(cell or "")))
        raise InputError(say("data.totals", place=place_in(source, int(lines[row])), cell=cell))


def _ends_in_totals(frame: pl.DataFrame, last: Row, source: Source) -> bool:
    figures = [j for j, cell in enumerate(last) if is_figure(cell)]
    words = [j for j, cell in enumerate(last) if cell and not is_figure(cell)]
    columns = (_numbers(frame.to_series(j), source) for j in figures)
    if words and _SUMMARY.fullmatch(last[words[0]].lower()):
        # "Total" can also be a level like any other.
        above = trimmed(anonymous(frame.to_series(words[0])).head(-1))
        stands_apart = not all(last) or all(map(is_figure, above.drop_nulls().tail(3)))
        below_names = " " not in last[words[0]] and above.n_unique() == len(above) >= LEAST_ROWS_SUMMED
        sums_up = (_is_sum(values[-1], values[:-1]) for values in columns)
        return not (above == last[words[0]]).any() and (stands_apart or below_names or any(sums_up))
    enough = len(figures) > 1 or (len(figures) == 1 and not words and not last[0])
    return enough and len(frame) > LEAST_ROWS_SUMMED and all(_is_sum(values[-1], values[:-1]) for values in columns)


def _inner_totals(frame: pl.DataFrame, source: Source) -> int | None:
    """The first row labelled as totals, if it sums the rows above or below it. A repeated "Total" is a level."""
    labels = trimmed(anonymous(frame.to_series(0)))
    rows = labels.str.contains(rf"(?i)^({_SUM}) ?[:：]?$").arg_true().to_list()
    if not rows or (len(rows) > 1 and not re.match(_SUBTOTAL, labels[rows[0]].lower())):
        return None
    row: int = rows[0]
    columns = (_numbers(cells, source) for cells in frame.get_columns()[1:])
    return row if any(_is_sum(v[row], v[:row] if row else v[1:]) for v in columns) else None


def _numbers(cells: pl.Series, source: Source) -> Floats:
    return parse_numbers(anonymous(cells), source.decimal_hint).values


def _is_sum(total: float, values: Floats) -> bool:
    values = values[np.isfinite(values)]
    with np.errstate(all="ignore"):
        return bool(np.count_nonzero(values) > 1 and total and np.isclose(values.sum() / total, 1, rtol=1e-4))
