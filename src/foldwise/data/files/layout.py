"""Where the table is in a text file or a sheet: its header, its columns, and the rows that are not data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from foldwise.core.arrays import Ints
from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.cells.spelling import MISSING_WORDS, quoted, trim, trimmed
from foldwise.data.frames import check_names
from foldwise.data.table import Source, place_in

# The header is looked for among this many first rows.
HEAD_ROWS = 100
LONGEST_FIGURE = 64

_FIGURE = re.compile(r"[-+−($€£¥ ]*[.,]?\d[\d.,:/'\s TZ+-]*([eE][+-]?\d+)?[%)€ ]*")
# What a database's client, or Markdown, draws below the header.
_RULE = r"^:?---+:?$"

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    """`names` has an entry for each field of a row: None for one that must stay empty."""

    header: int
    names: tuple[str | None, ...]


def is_figure(cell: str) -> bool:
    """Whether a cell looks like a number or a date, and so not like a name."""
    return len(cell) <= LONGEST_FIGURE and _FIGURE.fullmatch(cell) is not None


def find_layout(rows: Sequence[Row], lines: Sequence[int], source: Source, *, row_names: bool = False) -> Layout:
    """The header among a file's first rows, below any title, and what each field is called.

    With `row_names`, a header that is one name short may stand above such a column.
    """
    rows = [[trim(cell) for cell in row] for row in rows]
    if not any(map(any, rows)):
        raise InputError(say("data.empty", source=source.name))
    header = _find_header(rows)
    names, body = list(rows[header]), [row for row in rows[header + 1 :] if any(row)]
    place = place_in(source, lines[header])
    if _is_data(names) or _is_like_rows(names, body):
        raise InputError(say("data.no_header", place=place, cell=quoted(next(filter(is_figure, names)))))
    if row_names and _has_row_names(names, body):
        names.insert(0, "")
    filled = {j for row in body for j, cell in enumerate(row) if cell}
    fields: list[str | None] = [name or (f"Unnamed: {j}" if j in filled else None) for j, name in enumerate(names)]
    if not names[0] and 0 in filled:
        fields[0] = ""
    check_names([name for name in fields if name is not None], place)
    # Rows may end in a separator that the header lacks.
    spare = min(map(len, body), default=0) - len(fields)
    return Layout(header, (*fields, *[None] * spare))


def _find_header(rows: Sequence[Row]) -> int:
    present = [i for i, row in enumerate(rows) if any(row)]
    body = [rows[i] for i in present[len(present) // 2 :]]
    used = {j for row in body for j, cell in enumerate(row) if cell}
    wide = [i for i in present if _is_wide(rows[i], used)] or present
    numeric = {j for j in used if 2 * sum(j < len(row) and is_figure(row[j]) for row in body[-9:]) > len(body[-9:])}
    if not numeric:
        return _header_among_words(rows, wide)

    def is_record(row: Row) -> bool:
        return 2 * sum(j < len(row) and is_figure(row[j]) for j in numeric) > len(numeric)

    first_record = next((i for i in wide if is_record(rows[i])), wide[0])
    above = [i for i in wide if i < first_record and not any(j in numeric for j in _figures(rows[i]))]
    if not above:
        # One name above wider rows is a header that they do not fit, not a title.
        return present[0] if _is_data(rows[wide[0]]) and len(rows[present[0]]) == 1 else wide[0]

    def merit(i: int) -> tuple[int, bool, int, int]:
        names = {cell for cell in rows[i] if cell.lower() not in MISSING_WORDS and not is_figure(cell)}
        gaps_above = i - present.index(i)
        return min(len(names) + (not rows[i][0]), len(used)), not rows[i][0].startswith("#"), gaps_above, -i

    return max(above, key=merit)


def _header_among_words(rows: Sequence[Row], wide: Sequence[int]) -> int:
    """With no numbers to go by, the first wide row is the header, unless it is a title above a blank line."""
    first = wide[0]
    if len(wide) < 3 or any(rows[wide[1] - 1]):
        return first
    second, below = rows[wide[1]], [rows[i] for i in wide[2:]]
    columns = [[row[j] for row in below if j < len(row)] for j in range(len(second))]
    # Below a header the labels repeat, but never its names.
    has_labels = any(2 * len(set(column)) <= len(column) for column in columns)
    are_names = has_labels and not any(name in column for name, column in zip(second, columns, strict=True))
    return wide[1] if are_names or len(rows[first]) < len(second) else first


def _figures(row: Row) -> list[int]:
    """Where a row has figures, other than years, which can be names."""
    return [j for j, cell in enumerate(row) if is_figure(cell) and not re.fullmatch(r"(19|20)\d\d", cell)]


def _is_wide(row: Row, used: set[int]) -> bool:
    """Whether a row fills over half of the columns in use, counting an index's empty name."""
    count = sum(map(bool, row))
    return 2 * (count + (not row[0] and 0 in used and count == len(used) - 1)) > len(used)


def _is_data(names: Row) -> bool:
    """Whether a would-be header is all figures, and not years or pandas' 0, 1, 2."""
    filled = [name for name in names if name]
    return len(_figures(filled)) == len(filled) and filled != [str(j) for j in range(len(filled))]


def _is_like_rows(names: Row, body: Sequence[Row]) -> bool:
    """Whether a would-be header has figures, and its words all come again in their columns, as labels do."""
    words = [j for j, name in enumerate(names) if name and not is_figure(name)]
    others = [row for row in body if len(row) == len(names) and row != names]
    return bool(words and _figures(names)) and all(any(row[j] == names[j] for row in others) for j in words)


def _has_row_names(names: Row, body: Sequence[Row]) -> bool:
    """R's `write.table` names the rows, and leaves that column out of the header."""
    if len(body) < 3 or not all(len(row) == len(names) + 1 for row in body):
        return False
    return len(names) > 1 and any(row[-1] for row in body) and len({row[0] for row in body}) == len(body)


def data_rows(fields: pl.DataFrame, lines: Ints, layout: Layout, source: Source) -> tuple[pl.DataFrame, Ints]:
    """Rows below the header under their names, without blank rows, rules of dashes and repeats of the header."""
    columns, names = [], [name for name in layout.names if name is not None]
    for name, cells in zip(layout.names, fields.iter_columns(), strict=True):
        if name is not None:
            columns.append(cells)
        elif (filled := trimmed(cells) != "").any():
            row = int(filled.arg_true()[0])
            place = place_in(source, int(lines[row]))
            raise InputError(say("data.outside_columns", place=place, cell=quoted(cells[row])))
    frame = pl.DataFrame(dict(zip(names, columns, strict=True)))
    if len(columns) == 1:
        # A writer puts "" for a missing value that would otherwise leave its line blank.
        blank = ((trimmed(columns[0]) == "") & (columns[0] != "")).fill_null(True)
        skipped: Ints = np.flatnonzero(blank.to_numpy())
    else:
        suspects = np.flatnonzero(_unruled(columns[0]).is_in(["", names[0]]).to_numpy())
        skipped = np.union1d(_rows_of(suspects, columns, [""] * len(names)), _rows_of(suspects, columns, names))
    if not len(skipped):
        return frame, lines
    kept = np.ones(len(frame), dtype=bool)
    kept[skipped] = False
    return frame.filter(kept), lines[kept]


def _rows_of(rows: Ints, columns: Sequence[pl.Series], cells: Row) -> Ints:
    """Those of `rows` that hold just these cells."""
    for column, cell in zip(columns, cells, strict=True):
        if not len(rows):
            break
        rows = rows[(_unruled(column.gather(rows)) == cell).to_numpy()]
    return rows


def _unruled(cells: pl.Series) -> pl.Series:
    return trimmed(cells).str.replace(_RULE, "").fill_null("")
