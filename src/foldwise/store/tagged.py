"""Telling whether a file holds someone's tags, however their spreadsheet saved it."""

import zipfile
from contextlib import suppress
from pathlib import Path

import polars as pl

from foldwise.core.errors import InputError
from foldwise.data.reader import Reading, read_batches

BATCH_BYTES = 2**24
GLANCE_BYTES = 2**20
# No table but a sheet of errors is likely to have this column.
MARK = "error_share"


def holds_tags(file: Path) -> bool:
    """A sheet of errors that has rows but cannot be read is taken to hold some."""
    if not file.is_file():
        return False
    if zipfile.is_zipfile(file):
        return _in_workbook(file)
    # Latin-1 reads any encoding of single bytes, and GBK, well enough to tell an empty cell.
    for encoding in (None, "utf-16", "latin-1"):
        with suppress(InputError):
            if (found := _tags_in(file, Reading(encoding))) is not None:
                return found
    with file.open("rb") as stream:
        start = stream.read(GLANCE_BYTES).replace(b"\x00", b"")
    return MARK.encode() in start and len(start.strip().splitlines()) > 1


def _in_workbook(file: Path) -> bool:
    import fastexcel

    try:
        reader = fastexcel.read_excel(file)
        sheets = reader.sheet_names
    except fastexcel.FastExcelError:
        return False
    answers = []
    for sheet in sheets:
        with suppress(InputError):
            answers.append(_tags_in(file, Reading(sheet=sheet)))
    if any(answer is not None for answer in answers):
        return any(answers)
    with zipfile.ZipFile(file) as book:
        is_sheet = any(MARK.encode() in book.open(name).read(GLANCE_BYTES) for name in book.namelist())
    with suppress(fastexcel.FastExcelError):
        return is_sheet and any(reader.load_sheet(sheet).height for sheet in sheets)
    return is_sheet


def _tags_in(file: Path, reading: Reading) -> bool | None:
    """None if, read in this way, the file has no column of tags."""
    for table in read_batches(file, reading, None, BATCH_BYTES):
        if not table.has("tag"):
            return None
        # Predictions for a table with a `tag` of its own can be made again.
        if table.has("prediction") and not table.has(MARK):
            return False
        tags = table.frame.get_column(table.resolve("tag"))
        if not tags.dtype.is_nested() and (tags.cast(pl.String).str.strip_chars() != "").any():
            return True
    return False
