"""A sheet of an Excel workbook, as the text that a CSV file of it would hold."""

import re
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Ints
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.words import listing, say
from foldwise.data.cells.numerals import decimal_hint
from foldwise.data.cells.spelling import matching_names, quoted
from foldwise.data.files.footers import refuse_footer
from foldwise.data.files.layout import HEAD_ROWS, data_rows, find_layout
from foldwise.data.table import Source

# A sheet is held whole, with a slot for every cell up to its last row and column.
MAX_SHEET_CELLS = 100_000_000
MAX_UNPACKED_BYTES = 4_000_000_000
# A sheet states its extent within this many first bytes.
SHEET_HEAD_BYTES = 4096

_EXTENT = re.compile(rb'dimension ref="[A-Z]+[0-9]+:([A-Z]{1,3})([0-9]{1,9})"')


def read_sheet(path: Path, name: str, sheet: str | None) -> tuple[pl.DataFrame, Ints, Source, list[Finding]]:
    """The sheet asked for, or the first visible one that holds a table. Lines are the sheet's row numbers."""
    import fastexcel

    try:
        if zipfile.is_zipfile(path):
            _refuse_oversized(path, name)
        book = fastexcel.read_excel(path.read_bytes())
        if not book.sheet_names:
            raise InputError(say("data.empty", source=name))
        sheet, others = (_named_sheet(book, sheet, name), []) if sheet is not None else _first_sheet(book)
        fields = _cells(book, sheet)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InputError(say("data.damaged", source=name, error=str(error).partition("\n")[0])) from None
    source = Source(name if len(book.sheet_names) == 1 else f"{name} [{quoted(sheet)}]", untyped=True)
    head = [[cell or "" for cell in row] for row in fields.head(HEAD_ROWS).rows()]
    lines = np.arange(1, len(fields) + 1)
    layout = find_layout(head, lines[:HEAD_ROWS].tolist(), source)
    # Cells that are true numbers come with a point, even where numbers typed as text have a comma.
    if decimal_hint({cell for row in head[layout.header + 1 :] for cell in row}, ",") == ",":
        source = replace(source, decimal_hint=None)
    frame, lines = data_rows(fields[layout.header + 1 :], lines[layout.header + 1 :], layout, source)
    refuse_footer(frame, lines, source)
    message = say("data.sheet_chosen", source=name, sheet=quoted(sheet), others=listing(map(quoted, others)))
    findings = [Finding("sheet_chosen", "flagged", sheet, message, {"others": others})] if others else []
    return frame, lines, source, findings


def _refuse_oversized(path: Path, name: str) -> None:
    with zipfile.ZipFile(path) as archive:
        if (size := sum(part.file_size for part in archive.infolist())) > MAX_UNPACKED_BYTES:
            raise InputError(say("data.workbook_too_large", source=name, size=size, limit=MAX_UNPACKED_BYTES))
        for part in archive.namelist():
            with archive.open(part) as stream:
                extent = _EXTENT.search(stream.read(SHEET_HEAD_BYTES))
            if extent is None:
                continue
            letters, rows = extent[1], int(extent[2])
            cells = rows * sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))
            if cells > MAX_SHEET_CELLS:
                facts = {"cells": cells, "corner": f"{letters.decode()}{rows}", "limit": MAX_SHEET_CELLS}
                raise InputError(say("data.sheet_too_large", source=name, **facts))


def _named_sheet(book: Any, sheet: str, name: str) -> str:
    found = matching_names(sheet, book.sheet_names)
    if len(found) != 1:
        raise InputError(say("data.no_sheet", source=name, sheet=quoted(sheet), sheets=listing(book.sheet_names)))
    return found[0]


def _first_sheet(book: Any) -> tuple[str, list[str]]:
    """The sheet to read, and the others that hold a table too."""
    if len(book.sheet_names) == 1:
        return book.sheet_names[0], []
    sheets = [book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names]
    filled = [sheet for sheet in sheets if sheet.visible == "visible" and sheet.height > 1] or sheets[:1]
    first, *others = [sheet.name for sheet in filled if sheet.width > 1] or [sheet.name for sheet in filled]
    return first, others


def _cells(book: Any, sheet: str) -> pl.DataFrame:
    def load(kind: str) -> pl.DataFrame:
        frame: pl.DataFrame = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_polars()
        return frame

    columns = []
    for text, numbers in zip(load("string").iter_columns(), load("float").iter_columns(), strict=True):
        # fastexcel's text of a number stops at nine decimals.
        rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
        exact = numbers.cast(pl.String).zip_with(rounded, text)
        columns.append(exact.str.replace(r"^([0-9]{4}-[0-9]{2}-[0-9]{2}) 00:00:00$", "${1}").alias(text.name))
    return pl.DataFrame(columns)
