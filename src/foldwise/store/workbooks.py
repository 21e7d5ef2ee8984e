"""Writing an Excel sheet in which text stays text."""

import datetime
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.cells.distinct import anonymous

MAX_ROWS = 1_048_575
MAX_COLUMNS = 16_384
MAX_CHARACTERS = 32_767
MAX_DIGITS = 15
COLUMN_WIDTH = 14
FORMULA_SIGNS = ("=", "+", "-", "@")
NUMERAL = r"^-?[0-9]+(\.[0-9]+)?$"
PADDED_WITH_ZEROS = r"^-?0[0-9]"


def write_workbook(
    path: Path, batches: Iterable[pl.DataFrame], further: Mapping[str, pl.DataFrame] | None = None
) -> None:
    """One sheet and any `further` ones, each with a frozen header and filters. Nothing is a formula or a link."""
    import xlsxwriter

    try:
        with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
            _write_sheet(book, None, batches)
            for name, frame in (further or {}).items():
                _write_sheet(book, name, [frame])
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None


def _write_sheet(book: Any, name: str | None, batches: Iterable[pl.DataFrame]) -> None:
    sheet, rows = book.add_worksheet(name), 0
    # Without this mark, such text becomes a formula once someone has put the cursor in it.
    literal = book.add_format({"quote_prefix": True})
    for batch in batches:
        if rows + batch.height > MAX_ROWS or batch.width > MAX_COLUMNS:
            raise InputError(say("store.too_big_for_excel", rows=MAX_ROWS, columns=MAX_COLUMNS))
        if not rows:
            _write_header(sheet, batch.columns, book.add_format({"bold": True, "quote_prefix": True}))
        for cells in zip(*map(_cells, batch), strict=True):
            rows += 1
            for place, cell in enumerate(cells):
                if isinstance(cell, str):
                    sheet.write_string(rows, place, cell, literal if cell.startswith(FORMULA_SIGNS) else None)
                elif cell is not None:
                    sheet.write(rows, place, cell)
        sheet.autofilter(0, 0, rows, batch.width - 1)


def _write_header(sheet: Any, names: list[str], bold: Any) -> None:
    for place, name in enumerate(names):
        sheet.write_string(0, place, name, bold)
        sheet.set_column(place, place, max(COLUMN_WIDTH, min(len(name) + 4, 3 * COLUMN_WIDTH)))
    sheet.freeze_panes(1, 0)


def _cells(column: pl.Series) -> list[Any]:
    """Numbers where Excel can hold them unchanged, so that they sort; all else as text."""
    if column.dtype.is_float():
        return [None if x is None or math.isnan(x) else x if math.isfinite(x) else str(x) for x in column]
    if column.dtype == pl.Boolean:
        return column.to_list()
    if column.dtype.is_temporal():
        return [x.isoformat(" ") if isinstance(x, datetime.datetime) else x and str(x) for x in column]
    text = anonymous(column).cast(pl.String)
    if (text.str.len_chars() > MAX_CHARACTERS).any():
        raise InputError(say("store.too_long_for_excel", column=column.name, limit=MAX_CHARACTERS))
    is_numeral = text.str.contains(NUMERAL).fill_null(False)
    if _are_codes(text.filter(is_numeral)):
        return text.to_list()
    return [float(cell) if numeral else cell for cell, numeral in zip(text, is_numeral, strict=True)]


def _are_codes(numerals: pl.Series) -> bool:
    """Whether making numbers of them would lose something: the zeros of 007, a long key's end, 1.10 against 1.1."""
    too_long = numerals.str.count_matches("[0-9]") > MAX_DIGITS
    merged = numerals.n_unique() != numerals.cast(pl.Float64).n_unique()
    return merged or bool((numerals.str.contains(PADDED_WITH_ZEROS) | too_long).any())
