"""Writing rows, batch by batch, in the format that a file's name asks for."""

import gzip
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import polars as pl

from foldwise.core.errors import InputError
from foldwise.core.words import listing, say
from foldwise.store.files import STANDARD_OUTPUT, replacing
from foldwise.store.tagged import holds_tags
from foldwise.store.workbooks import write_workbook

ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx")
BYTE_ORDER_MARK = "\ufeff"
# What makes a spreadsheet take a cell of a text file for a formula; a signed number is no formula.
# Chinese and Japanese editions take the full-width signs too.
FORMULA = r"^\s*[=+\-@\uff1d\uff0b\uff0d\uff20]"
NUMBER = r"^\s*[+-]?([.,]?[0-9][0-9.,]*([eE][+-]?[0-9]+)?%?)?\s*$"
# A spreadsheet that expects semicolons or tabs ignores our quotes, and begins a cell or a row within the text.
INNER_FORMULA = r'([;\t\r\n])([ "]*=)'


def write_table(
    path: Path,
    batches: Iterable[pl.DataFrame],
    *,
    for_people: bool = False,
    metadata: Callable[[], dict[str, str]] = dict,
    further: Mapping[str, pl.DataFrame] | None = None,
) -> None:
    """Write whole or not at all. The name is checked before the first batch is asked for. Tags are spared.

    Text is UTF-8, with the cells unchanged. `for_people` adds what Excel needs: a byte-order mark, without which
    it garbles Chinese, and an apostrophe before each cell that it would run as a formula. Parquet alone has
    `metadata`, which is asked for after the last batch. A workbook alone has `further` sheets, by name.
    """
    if path == STANDARD_OUTPUT:
        # Through the descriptor's buffer, so that the locale cannot change the encoding.
        _write_text(sys.stdout.buffer.write, batches, ",", for_people=for_people)
        return
    ending = next((ending for ending in ENDINGS if path.name.lower().endswith(ending)), None)
    if ending is None:
        raise InputError(say("store.no_format", path=path, endings=listing(ENDINGS)))
    with replacing(path) as scratch:
        if holds_tags(path):
            raise InputError(say("store.holds_tags", path=path))
        if ending == ".xlsx":
            write_workbook(scratch, map(_flat, batches), further)
        elif ending == ".parquet":
            _write_parquet(scratch, batches, metadata)
        else:
            with gzip.open(scratch, "wb") if ending.endswith(".gz") else scratch.open("wb") as file:
                _write_text(file.write, batches, "\t" if ".tsv" in ending else ",", for_people=for_people)


def _write_text(
    write: Callable[[bytes], object], batches: Iterable[pl.DataFrame], separator: str, *, for_people: bool
) -> None:
    for number, batch in enumerate(map(_flat, batches)):
        frame = _defused(batch) if for_people else batch
        mark = BYTE_ORDER_MARK if for_people and number == 0 else ""
        write((mark + frame.write_csv(separator=separator, include_header=number == 0)).encode())


def _write_parquet(path: Path, batches: Iterable[pl.DataFrame], metadata: Callable[[], dict[str, str]]) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        parts: list[Path] = []
        try:
            for batch in batches:
                parts.append(Path(folder, str(len(parts))))
                batch.write_parquet(parts[-1])
            if not (noted := metadata()) and len(parts) == 1:
                parts[0].replace(path)
            else:
                whole = pl.concat([pl.scan_parquet(part, glob=False) for part in parts], how="vertical_relaxed")
                whole.sink_parquet(path, metadata=noted or None)
        except pl.exceptions.ComputeError as error:  # How Polars reports a full disk.
            raise OSError(str(error)) from error


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    for name, dtype in frame.schema.items():
        if dtype.is_nested() or dtype in (pl.Binary, pl.Object, pl.Duration):
            raise InputError(say("store.needs_parquet", column=name, kind=dtype.base_type()))
    return frame


def _defused(frame: pl.DataFrame) -> pl.DataFrame:
    columns = []
    taken = set(frame.columns)
    for column, name in zip(frame, _as_text(pl.Series(frame.columns, dtype=pl.String)), strict=True):
        free = name
        while free != column.name and free in taken:
            free = f"'{free}"
        taken.add(free)
        is_text = column.dtype in (pl.String, pl.Categorical, pl.Enum)
        columns.append((_as_text(column.cast(pl.String)) if is_text else column).alias(free))
    return pl.DataFrame(columns)


def _as_text(cells: pl.Series) -> pl.Series:
    is_formula = (cells.str.contains(FORMULA) & ~cells.str.contains(NUMBER)).fill_null(False)
    return ("'" + cells).zip_with(is_formula, cells).str.replace_all(INNER_FORMULA, "${1}'${2}")
