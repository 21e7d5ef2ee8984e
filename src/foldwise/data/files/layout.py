"""Where the table is in a text file or a sheet: its header, and the titles, totals and notes that are not data."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from foldwise.core.arrays import Bools, Ints
from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.cells.spelling import MISSING_WORDS, quoted, trim, trimmed
from foldwise.data.frames import check_names
from foldwise.data.table import Source, Table

# The header is looked for among this many first rows.
HEAD_ROWS = 100
# Without a word such as "Total", a row is taken for totals only below at least this many.
LEAST_ROWS_SUMMED = 5
MOST_NOTES, MOST_COLUMNS_SUMMED, TAIL_ROWS = 10, 8, 1000

_FIGURE = re.compile(r"(?!.{65})[-+−($€£¥ ]*[.,]?\d[\d.,:/'\s TZ+-]*([eE][+-]?\d+)?[%)€ ]*")
# What a database's client, or Markdown, draws below the header.
_RULE = r"^:?---+:?$"
_SUBTOTAL = r"sub-?total|zwischensumme|小\s*计"
_SUM = rf"(grand )?total[se]?|sum|summe|gesamt(summe|ergebnis)?|totaal|[合总]\s*计|总和|汇总|{_SUBTOTAL}"
_SUMMARY = re.compile(rf"({_SUM}|(grand )?total[se]?\b.*|average|mean|mittelwert|moyenne|平均值?) ?[:：]?")

Row = Sequence[str]
# An entry for each field of a row: None for one that must stay empty.
Names = Sequence[str | None]
Blocks = Callable[[], Iterable[Table]]


def is_figure(cell: str) -> bool:
    """Whether a cell looks like a number or a date, and so not like a name."""
    return _FIGURE.fullmatch(cell) is not None


def find_layout(rows: Sequence[Row], lines: Sequence[int], source: Source, row_names: bool) -> tuple[int, Names]:
    """The header among a file's first rows, below any title, and what each field is called."""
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
    return header, fields + [None] * (min(map(len, body), default=0) - len(fields))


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
    if len(wide) < 3 or any(rows[wide[1] - 1]):
        return wide[0]
    second, below = rows[wide[1]], [rows[i] for i in wide[2:]]
    columns = [[row[j] for row in below if j < len(row)] for j in range(len(second))]
    # Below a header the labels repeat, but never its names.
    has_labels = any(2 * len(set(column)) <= len(column) for column in columns)
    are_names = has_labels and not any(name in column for name, column in zip(second, columns, strict=True))
    return wide[1] if are_names or len(rows[wide[0]]) < len(second) else wide[0]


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
            raise InputError(
                say("data.outside_columns", place=source.place(lines[rows[0]]), cell=quoted(cells[rows[0]]))
            )
    columns = {name: cells for name, cells in zip(names, fields, strict=True) if name is not None}
    name, first = next(iter(columns.items()))
    table, kept = Table(pl.DataFrame(columns), lines, "file", (source,)), np.ones(len(lines), dtype=bool)
    if len(columns) == 1:
        # A writer puts "" for a missing value that would otherwise leave its line blank.
        kept &= ((trimmed(first) != "") | (first == "")).fill_null(False).to_numpy()
    else:
        bare_or_name = f"^[^0-9A-Za-z]*({pl.escape_regex(name or '')})?[^0-9A-Za-z]*$"
        suspects = np.flatnonzero(first.str.contains(bare_or_name).fill_null(True))
        blank = header = np.ones(len(suspects), dtype=bool)
        for name, cells in columns.items():
            if (blank | header).any():
                bare = trimmed(cells[suspects]).str.replace(_RULE, "").fill_null("")
                blank, header = blank & (bare == "").to_numpy(), header & (bare == name).to_numpy()
        kept[suspects] = ~(blank | header)
    return table if kept.all() else table.take(kept)


def refusing_footers(read: Blocks) -> Iterator[Table]:
    """A file's blocks, the last only if no row is totals or a note. A suspect row has the file read again."""
    held, labelled = list[Table](), list[Table]()
    for block in filter(len, read()):
        rows = block.cells[:, 0].alias("").str.contains(rf"(?i)^\s*({_SUM}) ?[:：]?\s*$").arg_true()
        labelled += [block.take([row]) for row in rows[: 2 - len(labelled)]]
        yield from held[-1:]
        held = [_tail(held), block] if held else [block]  # The last block may be a single row.
    if held and held[0].cells.width > 1:
        again = read if len(held) > 1 else lambda: held
        totals = _last_totals(_tail(held), again)
        # A repeated "Total" is a level.
        if labelled and (len(labelled) == 1 or re.search(_SUBTOTAL, labelled[0].cells[0, 0].lower())):
            totals = totals or (labelled[0] if _sums_up(labelled[0], again, _summable(labelled[0])).any() else None)
        if totals:
            cell = next(cell for cell in totals.cells.row(0) if trim(cell or ""))
            raise InputError(say("data.totals", place=totals.place(0), cell=quoted(cell)))
    yield from held[-1:]


def _tail(blocks: list[Table]) -> Table:
    cells = pl.concat([block.cells.tail(TAIL_ROWS) for block in blocks]).tail(TAIL_ROWS)
    return replace(blocks[0], cells=cells, lines=np.concatenate([b.lines[-TAIL_ROWS:] for b in blocks])[-TAIL_ROWS:])


def _last_totals(tail: Table, read: Blocks) -> Table | None:
    """The last row, if it sums up the others. Notes below a blank line are refused."""
    for row in range(len(tail) - 1, max(0, len(tail) - 1 - MOST_NOTES), -1):
        first, *rest = (trim(cell or "") for cell in tail.cells.row(row))
        if any(rest) or is_figure(first):
            break
        if tail.lines[row] > tail.lines[row - 1] + 1 and re.search("[ :：]", first):
            raise InputError(say("data.note", place=tail.place(row), cell=quoted(first)))
    last, cells = tail.take([len(tail) - 1]), [trim(cell or "") for cell in tail.cells.row(-1)]
    figures, word = _summable(last), next((cell for cell in cells if cell and not is_figure(cell)), "")
    if len(tail) > 1 and _SUMMARY.fullmatch(word.lower()):
        above = trimmed(tail.cells[:-1, cells.index(word)].alias(""))
        stands_apart = not all(cells) or all(map(is_figure, above.drop_nulls().tail(3)))
        below_names = " " not in word and above.n_unique() == len(above) >= LEAST_ROWS_SUMMED
        is_totals = word not in above and (stands_apart or below_names or _sums_up(last, read, figures).any())
        return last if is_totals else None
    is_dated = any(is_figure(cell) and re.search(r"\d[-/:]\d", cell) for cell in cells)
    if is_dated or len(tail) <= LEAST_ROWS_SUMMED or len(figures) < (2 if word or cells[0] else 1):
        return None
    # A long file is summed only if its last row stands out, and at first only in one column.
    sizes = (np.nan_to_num(np.abs(tail.column(name).as_numbers.values)) for name in figures[-2:])
    stands_out = len(tail) < TAIL_ROWS or any(size[-1] / 2 > size[:-1].max() for size in sizes)
    return last if stands_out and all(_sums_up(last, read, names).all() for names in (figures[:1], figures)) else None


def _summable(row: Table) -> list[str]:
    return [name for name, cell in row.cells.row(0, named=True).items() if is_figure(cell or "")][:MOST_COLUMNS_SUMMED]


def _sums_up(row: Table, read: Blocks, names: list[str]) -> Bools:
    """Which figures of a row are the sum of the rows above it or, if it is the first, of those below."""
    sums, counts = np.zeros((2, len(names), 3))
    with np.errstate(all="ignore"):
        for block in read() if names else ():
            values = np.nan_to_num([block.column(name).as_numbers.values for name in names], posinf=0, neginf=0)
            above_at_below = 1.0 * (np.sign(block.lines - row.lines[0])[:, None] == [-1, 0, 1])
            sums, counts = sums + values @ above_at_below, counts + (values != 0) @ above_at_below
        side = 0 if counts[:, 0].any() else 2
        return np.asarray((counts[:, side] > 1) & np.isclose(sums[:, side] / sums[:, 1], 1, rtol=1e-4))
