"""Totals, and notes below a table, which would otherwise be counted as rows."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from foldwise.core.arrays import Bools
from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.cells.spelling import quoted, trim, trimmed
from foldwise.data.files.layout import is_figure
from foldwise.data.table import Table

# Without a word such as "Total", a row is taken for totals only below at least this many.
LEAST_ROWS_SUMMED = 5
MOST_NOTES, MOST_COLUMNS_SUMMED, TAIL_ROWS = 10, 8, 1000

_SUBTOTAL = r"sub-?total|zwischensumme|小\s*计"
_SUM = rf"(grand )?total[se]?|sum|summe|gesamt(summe|ergebnis)?|totaal|[合总]\s*计|总和|汇总|{_SUBTOTAL}"
_SUMMARY = re.compile(rf"({_SUM}|(grand )?total[se]?\b.*|average|mean|mittelwert|moyenne|平均值?) ?[:：]?")

Blocks = Callable[[], Iterable[Table]]


def refusing_footers(read: Blocks) -> Iterator[Table]:
    """A file's blocks, the last only if no row is totals or a note. A suspect row has the file read again."""
    held, labelled = list[Table](), list[Table]()
    for block in read():
        rows = block.cells[:, 0].alias("").str.contains(rf"(?i)^\s*({_SUM}) ?[:：]?\s*$").arg_true()
        labelled += [block.take([row]) for row in rows[: 2 - len(labelled)]]
        yield from held[-1:]
        # The rows before the last block are kept too, since it may be a single row.
        held = [_tail(held), block] if held else [block]
    if held and held[0].cells.width > 1:
        again = read if len(held) > 1 else lambda: held
        totals = _last_totals(_tail(held), again) if len(labelled) < 2 else None
        # A repeated "Total" is a level.
        if labelled and (len(labelled) == 1 or re.search(_SUBTOTAL, labelled[0].cells[0, 0].lower())):
            totals = totals or (labelled[0] if _sums_up(labelled[0], again).any() else None)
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
    figures, word = _figures(last), next((cell for cell in cells if cell and not is_figure(cell)), "")
    if len(tail) > 1 and _SUMMARY.fullmatch(word.lower()):
        above = trimmed(tail.cells[:-1, cells.index(word)].alias(""))
        stands_apart = not all(cells) or all(map(is_figure, above.drop_nulls().tail(3)))
        below_names = " " not in word and above.n_unique() == len(above) >= LEAST_ROWS_SUMMED
        return last if word not in above and (stands_apart or below_names or _sums_up(last, read).any()) else None
    if len(tail) <= LEAST_ROWS_SUMMED or len(figures) < (2 if word or cells[0] else 1):
        return None
    # A long file is summed only if its last row stands out.
    sizes = (np.nan_to_num(np.abs(tail.column(name).as_numbers.values)) for name in figures)
    stands_out = len(tail) < TAIL_ROWS or any(size[-1] / 2 > size[:-1].max() for size in sizes)
    return last if stands_out and _sums_up(last, read).all() else None


def _figures(row: Table) -> list[str]:
    return [name for name, cell in row.cells.row(0, named=True).items() if is_figure(cell or "")][:MOST_COLUMNS_SUMMED]


def _sums_up(row: Table, read: Blocks) -> Bools:
    """Which figures of a row are the sum of the rows above it or, if it is the first, of those below."""
    names = _figures(row)
    sums, counts = np.zeros((2, len(names), 3))
    with np.errstate(all="ignore"):
        for block in read() if names else ():
            values = np.nan_to_num([block.column(name).as_numbers.values for name in names], posinf=0, neginf=0)
            above_at_below = 1.0 * (np.sign(block.lines - row.lines[0])[:, None] == [-1, 0, 1])
            sums, counts = sums + values @ above_at_below, counts + (values != 0) @ above_at_below
        side = 0 if counts[:, 0].any() else 2
        return np.asarray((counts[:, side] > 1) & np.isclose(sums[:, side] / sums[:, 1], 1, rtol=1e-4))
