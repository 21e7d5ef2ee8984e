"""A sheet of an Excel workbook, as the text that a CSV file of it would hold."""

import io
import re
import zipfile
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.words import listing, say
from foldwise.data.cells.numerals import decimal_hint
from foldwise.data.cells.spelling import NEWER_SHEET_ERRORS, matching_names, quoted
from foldwise.data.files.layout import HEAD_ROWS, data_rows, find_layout
from foldwise.data.files.paths import File
from foldwise.data.table import UNSAVED, Source, Table

# A sheet is held whole, with a slot for every cell up to its last row and column.
MAX_SHEET_CELLS = 100_000_000
MAX_UNPACKED_BYTES = 4_000_000_000

_EXTENT = re.compile(rb'dimension ref="[A-Z]+[0-9]+:([A-Z]{1,3})([0-9]{1,9})"')
_NEWER_ERROR = re.compile(f"<v>#({NEWER_SHEET_ERRORS.upper().replace(' ', '|')})</v>".encode())
_FORMULA = rb'<c (r="\w+")(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v>%s</v>)?</c>'


def read_sheet(file: File, sheet: str | None) -> Table:
    """The sheet asked for, or the first visible one that holds a table. Lines are the sheet's row numbers."""
    import fastexcel

    with file.open() as stream:
        content = stream.read()
    if "EncryptedPackage".encode("utf-16-le") in content:
        raise InputError(say("data.password", source=file.name))
    try:
        book = fastexcel.read_excel(_mended(content, file.name) if content.startswith(b"PK") else content)
        if not book.sheet_names:
            raise InputError(say("data.empty", source=file.name))
        if not (found := _first_sheets(book) if sheet is None else matching_names(sheet, book.sheet_names)):
            sheets = listing(book.sheet_names)
            raise InputError(say("data.no_sheet", source=file.name, sheet=quoted(sheet), sheets=sheets))
        sheet, *others = found
        text, numbers = (book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=k) for k in ("string", "float"))
        fields = pl.DataFrame(list(map(_cells, text.to_polars(), numbers.to_polars())))
    except fastexcel.FastExcelError as error:
        raise InputError(say("data.damaged", source=file.name, error=str(error).partition("\n")[0])) from None
    name = file.name if len(book.sheet_names) == 1 else f"{file.name} [{quoted(sheet)}]"
    head, lines = fields.head(HEAD_ROWS).fill_null("").rows(), np.arange(1, len(fields) + 1)
    header, names = find_layout(head, range(1, HEAD_ROWS + 1), Source(name), row_names=False)
    # Cells that are true numbers come with a point, even where numbers typed as text have a comma.
    hint = None if decimal_hint({cell for row in head[header + 1 :] for cell in row}, ",") == "," else "."
    table = data_rows(fields[header + 1 :], lines[header + 1 :], names, Source(name, "row", True, hint))
    if others:
        message = say("data.sheet_chosen", source=file.name, sheet=quoted(sheet), others=listing(map(quoted, others)))
        table.findings.append(Finding("sheet_chosen", "flagged", sheet, message, {"others": others}))
    return table


def _mended(content: bytes, name: str) -> bytes:
    """The workbook without what fastexcel fails on (the newer errors) or misreads (formulas that have no value)."""
    with zipfile.ZipFile(io.BytesIO(content)) as book, zipfile.ZipFile(copy := io.BytesIO(), "w") as mended:
        if (size := sum(part.file_size for part in book.infolist())) > MAX_UNPACKED_BYTES:
            raise InputError(say("data.workbook_too_large", source=name, size=size, limit=MAX_UNPACKED_BYTES))
        is_stale = "xl/workbook.xml" in book.namelist() and b'fullCalcOnLoad="1"' in book.read("xl/workbook.xml")
        for part in book.namelist():
            xml = book.read(part)
            if extent := _EXTENT.search(xml[:4096]):
                width = sum((letter - ord("@")) * 26**place for place, letter in enumerate(extent[1][::-1]))
                if (cells := width * int(extent[2])) > MAX_SHEET_CELLS:
                    facts = {"cells": cells, "corner": (extent[1] + extent[2]).decode(), "limit": MAX_SHEET_CELLS}
                    raise InputError(say("data.sheet_too_large", source=name, **facts))
            if b"</f>" in xml:
                # Some writers save 0 for every formula, and ask Excel to work them out.
                zero = b"0?" if is_stale and not re.search(rb"</f><v>(?!0?<)", xml) else b""
                xml = re.sub(_FORMULA % zero, rb'<c \1 t="str"><v>%s</v></c>' % UNSAVED.encode(), xml)
            mended.writestr(part, _NEWER_ERROR.sub(b"<v>#N/A</v>", xml))
    return copy.getvalue()


def _first_sheets(book: Any) -> list[str]:
    """The sheets that hold a table or, failing those, the likeliest."""
    if len(book.sheet_names) == 1:
        return list(book.sheet_names)
    sheets = [book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names]
    filled = [sheet for sheet in sheets if sheet.visible == "visible" and sheet.height > 1] or sheets[:1]
    return [sheet.name for sheet in filled if sheet.width > 1] or [sheet.name for sheet in filled]


def _cells(text: pl.Series, numbers: pl.Series) -> pl.Series:
    # fastexcel's text of a number stops at nine decimals.
    text = numbers.cast(pl.String).zip_with((text.cast(pl.Float64, strict=False) != numbers).fill_null(False), text)
    moments = text.filter(text.str.contains(r"^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9:.]+$"))
    # Excel holds a time of day or a duration as a moment in its calendar's first days. 1900-01-01 alone is a date.
    if moments.str.contains("^(1899-12-31|1900)").all() and (moments != "1900-01-01 00:00:00").any():
        days = text.str.extract(r"^(1900\S{6}) ").str.to_date("%Y-%m-%d", strict=False).dt.ordinal_day().cast(pl.String)
        return (days + " days" + text.str.slice(10)).fill_null(text.str.strip_prefix("1899-12-31 "))
    return text.str.replace(r"^([0-9]{4}-[0-9]{2}-[0-9]{2}) 00:00:00$", "$1")
