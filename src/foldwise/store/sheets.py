"""Sheets of errors in a run's folder that are still just as they were written."""

import tempfile
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl

from foldwise.data.reader import read_table
from foldwise.diagnosis.tags import sheet_frame
from foldwise.store import layout
from foldwise.store.files import spare_inputs
from foldwise.store.tables import write_table

ENDINGS = (".xlsx", ".csv", ".tsv")
# A thousand rows are seldom more, and a user's own large table is not worth reading.
MOST_BYTES = 2**25


def untouched_sheets(folder: Path, worst: bytes, inputs: Sequence[Path]) -> list[Path]:
    """Those files that `errors` would write again from `worst`, the bytes of a run's worst rows.

    One with a tag, a note, a colour or a column more is someone's work, and is not among them.
    """
    files = [file for file in folder.iterdir() if file.suffix.lower() in ENDINGS and file.name not in layout.FILES]
    found = []
    for file in files:
        # Whatever goes wrong, the file stays.
        with suppress(Exception, pl.exceptions.PanicException), tempfile.TemporaryDirectory() as scratch:
            spare_inputs(file, inputs)
            if file.is_file() and file.stat().st_size <= MOST_BYTES:
                again = Path(scratch, file.name)
                write_table(again, [sheet_frame(pl.read_parquet(worst), len(read_table(file)))], for_people=True)
                found += [file] if _substance(file) == _substance(again) else []
    return found


def _substance(file: Path) -> object:
    """A file's bytes; of a workbook, all but the time at which it was made."""
    if not zipfile.is_zipfile(file):
        return file.read_bytes()
    with zipfile.ZipFile(file) as book:
        return {part.filename: part.CRC for part in book.infolist() if part.filename != "docProps/core.xml"}
