"""Where the table is in a text file or a sheet: its header, its columns, and the rows that are not data."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from foldwise.core.arrays import Ints
from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.cells.spelling import MISSING_WORDS, quoted, trim, trimmed
from foldwise.data.frames import check_names
from foldwise.data.table import Source, Table

# The header is looked for among this many first rows.
HEAD_ROWS = 100
LONGEST_FIGURE = 64

_FIGURE = re.compile(r"[-+−($€£¥ ]*[.,]?\d[\d.,:/'\s TZ+-]*([eE][+-]?\d+)?[%)€ ]*")
# What a database's client, or Markdown, draws below the header.
_RULE = r"^:?---+:?$"

Row = Sequence[str]
# An entry for each field of a row: None for one that must stay empty.
Names = Sequence[str | None]


def is_figure(cell: str) -> bool:
    """Whether a cell looks like a number or a date, and so not like a name."""
    return len(cell) <= LONGEST_FIGURE and _FIGURE.fullmatch(cell) is not None


def find_layout(
    rows: Sequence[Row], lines: Sequence[int], source: Source, row_names: bool = False
) -> tuple[int, Names]:
    """The header among a file's first rows, below any title, and what each field is called.

    With `row_names`, a header that is one name short may stand above such a column.
    """
    rows = [[trim(cell) for cell in row] for row in rows]
    if not any(map(any, rows)):
        raise InputError(say("data.empty", source=source.name))
    header = _find_header(rows)
    names, body = list(rows[header]), [row for row in rows[header + 1 :] if any(row)]
    place = source.place(lines[header])
    if _is_data(names) or _is_like_rows(names, body):
        raise InputError(say("data.no_header", place=place, cell=quoted(max(names, key=is_figure))))
    # R's `write.table` names the rows, and leaves that column out of the header.
    are_wider = len(body) > 2 and len(names) > 1 and all(len(row) == len(names) + 1 for row in body)
    if row_names and are_wider and any(row[-1] for row in body) and len({row[0] for row in body}) == len(body):
        names.insert(0, "")
    filled = {j for row in body for j, cell in enumerate(row) if cell}
    fields: list[str | None] = [name or (f"Unnamed: {j}" if j in filled else None) for j, name in enumerate(names)]
    fields[0] = names[0] if 0 in filled else fields[0]
    check_names([name for name in fields if name is not None], place)
    # Rows may end in a separator that the header lacks.
    spare = min(map(len, body), default=0) - len(fields)
    return header, (*fields, *[None] * spare)


def _find_header(rows: Sequence[Row]) -> int:
    present = [i for i, row in enumerate(rows) if any(row)]
    body = [rows[i] for i in present[len(present) // 2 :]]
    used = {j for row in body for j, cell in enumerate(row) if cell}
    # A row is wide if it fills over half of the columns in use, counting an index's empty name.
    counts = {i: sum(map(bool, rows[i])) for i in present}
    wide = [i for i, n in counts.items() if 2 * (n + (0 in used and not rows[i][0] and n == len(used) - 1)) > len(used)]
    wide = wide or present
    numeric = {j for j in used if 2 * sum(j < len(row) and is_figure(row[j]) for row in body[-9:]) > len(body[-9:])}
    if not numeric:
        return _header_among_words(rows, wide)
    records = (i for i in wide if 2 * sum(j < len(rows[i]) and is_figure(rows[i][j]) for j in numeric) > len(numeric))
    first_record = next(records, wide[0])
    above = [i for i in wide if i < first_record and not any(j in numeric for j in _figures(rows[i]))]
    if not above:
        # One name above wider rows is a header that they do not fit, not a title.
        return present[0] if _is_data(rows[wide[0]]) and len(rows[present[0]]) == 1 else wide[0]

    def merit(i: int) -> tuple[int, bool, int, int]:
        """A header has a name for each column, is no comment, and stands below any blank line."""
        names = {cell for cell in rows[i] if cell.lower() not in MISSING_WORDS and not is_figure(cell)}
        return min(len(names) + (not rows[i][0]), len(used)), not rows[i][0].startswith("#"), i - present.index(i), -i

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


def _is_data(names: Row) -> bool:
    """Whether a would-be header is all figures, and not years or pandas' 0, 1, 2."""
    filled = [name for name in names if name]
    return len(_figures(filled)) == len(filled) and filled != [str(j) for j in range(len(filled))]


def _is_like_rows(names: Row, body: Sequence[Row]) -> bool:
    """Whether all the words of a would-be header come again in their columns, as labels do."""
    words = [j for j, name in enumerate(names) if name and not is_figure(name)]
    others = [row for row in body if len(row) == len(names) and row != names]
    is_telling = len(words) > 1 or bool(words and _figures(names))
    return is_telling and all(any(row[j] == names[j] for row in others) for j in words)


def data_rows(fields: pl.DataFrame, lines: Ints, names: Names, source: Source) -> Table:
    """Rows below the header under their names, without blank rows, rules of dashes and repeats of the header."""
    for name, cells in zip(names, fields, strict=True):
        if name is None and len(rows := (trimmed(cells) != "").arg_true()):
            place = source.place(int(lines[rows[0]]))
            raise InputError(say("data.outside_columns", place=place, cell=quoted(cells[rows[0]])))
    columns = {name: cells for name, cells in zip(names, fields, strict=True) if name is not None}
    first = next(iter(columns.values()))
    kept = np.ones(len(lines), dtype=bool)
    if len(columns) == 1:
        # A writer puts "" for a missing value that would otherwise leave its line blank.
        kept &= ((trimmed(first) != "") | (first == "")).fill_null(False).to_numpy()
    else:
        suspects = _unruled(first).is_in(["", next(iter(columns))]).arg_true().to_numpy()
        blank = header = np.ones(len(suspects), dtype=bool)
        for name, cells in columns.items():
            if (blank | header).any():
                bare = _unruled(cells[suspects])
                blank, header = blank & (bare == "").to_numpy(), header & (bare == name).to_numpy()
        kept[suspects] = ~(blank | header)
    table = Table(pl.DataFrame(columns), lines, "file", (source,))
    return table if kept.all() else table.take(kept)


def _unruled(cells: pl.Series) -> pl.Series:
    return trimmed(cells).str.replace(_RULE, "").fill_null("")
