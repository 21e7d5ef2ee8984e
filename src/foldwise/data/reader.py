"""One reader for every command: files, folders, standard input, frames and arrays."""

import codecs
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import filterfalse
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Ints
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.words import listing, say
from foldwise.data import options
from foldwise.data.cells.spelling import is_unnamed, matching_names, quoted
from foldwise.data.files.delimited import BLOCK_CHARACTERS, read_delimited
from foldwise.data.files.parquet import SAMPLE_ROWS, parquet_shape, read_parquet, row_bytes
from foldwise.data.files.paths import File, find_files, is_path
from foldwise.data.files.workbook import read_sheet
from foldwise.data.frames import frame_of, wanted_names
from foldwise.data.in_memory import table_in_memory
from foldwise.data.table import Source, Table

# Reading a batch and making arrays of it takes a few times what its cells do.
WORKING_COPIES = 4
# Memory for a character of text: its copies while it is parsed, and a view for each short cell.
BYTES_A_CHARACTER = 24
# Rough ratios of size in memory to size on disk.
EXPANSION = {"text": 4, "gzip": 16, "workbook": 12}


@dataclass(frozen=True)
class Reading:
    """How to read: a text file's `encoding`, a workbook's `sheet`, and codes such as -999 that mean missing."""

    encoding: str | None = None
    sheet: str | None = None
    na: Sequence[str] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "na", tuple(options.names(self.na)))
        if self.encoding is not None:
            try:
                "a".encode(codecs.lookup(self.encoding).name)
            except (LookupError, TypeError, ValueError):
                raise InputError(say("data.no_encoding", encoding=quoted(self.encoding))) from None

    def among(self, *sources: Any) -> list["Reading"]:
        """A reading for each source, so that `sheet` and `encoding` need only apply to one of them."""
        kinds = [_kinds(source) for source in sources]
        sheets, texts = ["workbook" in found for found in kinds], [bool(found & {"text", "gzip"}) for found in kinds]
        return [
            Reading(
                self.encoding if is_text or not any(texts) else None,
                self.sheet if is_book or not any(sheets) else None,
                self.na,
            )
            for is_text, is_book in zip(texts, sheets, strict=True)
        ]


def _kinds(source: Any) -> set[str]:
    return {file.kind for file in find_files(source)} if is_path(source) else set()


def read_table(source: Any, reading: Reading = Reading(), columns: Iterable[object] | None = None) -> Table:
    """All rows of a path, `-`, a frame, an Arrow table, an array or a dict of arrays.

    `columns` is a hint that only these are needed.

    >>> read_table({"Score": ["0,5", "n/a"]}).numbers("score").tolist()
    [0.5, nan]
    """
    tables = list(_tables(source, reading, columns, None))
    if len(tables) == 1:
        return tables[0]
    sources = {source: j for j, source in enumerate(dict.fromkeys(table.sources[0] for table in tables))}
    parts = np.repeat([sources[t.sources[0]] for t in tables], list(map(len, tables))) if len(sources) > 1 else None
    try:
        cells = pl.concat([table.cells for table in tables], how="vertical_relaxed", rechunk=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(say("data.types_differ", source=str(source), error=str(error).partition("\n")[0])) from None
    lines = np.concatenate([table.lines for table in tables])
    return replace(tables[0], cells=cells, lines=lines, sources=tuple(sources), parts=parts)


def read_batches(source: Any, reading: Reading, columns: Iterable[object] | None, budget_bytes: int) -> Iterator[Table]:
    """The same rows as `read_table`, in batches that can each be read and made into arrays within `budget_bytes`.

    The batches share their `findings` and what they have shown of each column's style. A source can be read again.
    """
    return _tables(source, reading, columns, budget_bytes)


def estimated_bytes(source: Any, columns: Iterable[object] | None = None) -> int:
    """About what `read_table` would take in memory, without reading it all."""
    if not is_path(source):
        table = table_in_memory(source, columns)
        return int(table.cells.estimated_size()) + (0 if table.matrix is None else table.matrix.nbytes)
    files = find_files(source)
    size = float(sum(EXPANSION[file.kind] * file.path.stat().st_size for file in files if file.kind != "parquet"))
    if parquet := [file for file in files if file.kind == "parquet"]:
        rows = [parquet_shape(file)[1] for file in parquet]
        size += sum(rows) * row_bytes(read_parquet(parquet[int(np.argmax(rows))], columns, 0, SAMPLE_ROWS))
    return int(size)


def _tables(source: Any, reading: Reading, columns: Iterable[object] | None, budget: int | None) -> Iterator[Table]:
    hint = None if columns is None else [name for name in columns if isinstance(name, str)]
    files = find_files(source) if is_path(source) else []
    kinds = {file.kind for file in files}
    if reading.sheet is not None and "workbook" not in kinds:
        raise InputError(say("data.sheet_unused"))
    if reading.encoding is not None and not kinds & {"text", "gzip"}:
        raise InputError(say("data.encoding_unused"))
    if files:
        yield from _file_tables(files, str(source), reading, hint, budget)
        return
    table = table_in_memory(source, hint).with_na(reading.na)
    if not len(table) and not (source is None or (isinstance(source, Mapping) and not source)):
        raise InputError(say("data.no_rows", source=table.title))
    step = len(table) if budget is None else _batch_rows(budget, row_bytes(table.cells) + 8 * len(table.matrix_names))
    if step >= len(table):
        yield table
    else:
        yield from (table.take(np.arange(row, min(row + step, len(table)))) for row in range(0, len(table), step))


def _batch_rows(budget: int, bytes_a_row: float) -> int:
    return max(1, int(budget / (WORKING_COPIES * bytes_a_row)))


def _file_tables(
    files: list[File], name: str, reading: Reading, hint: list[str] | None, budget: int | None
) -> Iterator[Table]:
    shared = Table(pl.DataFrame(), np.empty(0, np.int64), "file", na=tuple(reading.na))
    first: list[str] | None = None
    rows = 0
    for file in files:
        with closing(_pieces(file, reading, hint, budget, shared.findings)) as pieces:
            for cells, lines, source, names in pieces:
                given = {key: value for key, value in file.partition.items() if key not in names}
                names = [*names, *given]
                if first is None:
                    first = names
                    shared.findings.extend(_unnamed_columns(names, source))
                own = _align(names, first, file.name, files[0].name)
                wanted = wanted_names(first, hint)
                columns = [
                    pl.repeat(given[own[key]], len(lines), dtype=pl.String, eager=True).alias(key)
                    if own[key] in given
                    else cells.get_column(own[key]).alias(key)
                    for key in wanted
                ]
                unread = tuple(filterfalse(set(wanted).__contains__, first))
                rows += len(lines)
                if len(lines):
                    yield replace(shared, cells=frame_of(columns), lines=lines, sources=(source,), unread=unread)
    if not rows:
        raise InputError(say("data.no_rows", source=files[0].name if len(files) == 1 else name))


def _pieces(
    file: File, reading: Reading, hint: list[str] | None, budget: int | None, findings: list[Finding]
) -> Generator[tuple[pl.DataFrame, Ints, Source, list[str]], None, None]:
    """One file's cells, lines, source and names of all columns, piece by piece."""
    try:
        if file.kind == "parquet":
            names, rows = parquet_shape(file)
            sample = None if budget is None else read_parquet(file, hint, 0, SAMPLE_ROWS)
            step = max(1, rows) if budget is None or sample is None else _batch_rows(budget, row_bytes(sample))
            for start in range(0, rows, step):
                lines = np.arange(start + 1, min(start + step, rows) + 1)
                yield read_parquet(file, hint, start, step), lines, Source(file.name), names
        elif file.kind == "workbook":
            cells, lines, source, noticed = read_sheet(file.path, file.name, reading.sheet)
            findings.extend(noticed)
            yield cells, lines, source, cells.columns
        else:
            size = BLOCK_CHARACTERS if budget is None else min(BLOCK_CHARACTERS, budget // BYTES_A_CHARACTER + 1)
            zipped = file.kind == "gzip"
            for cells, lines, source in read_delimited(file.path, file.name, reading.encoding, zipped, size):
                yield cells, lines, source, cells.columns
    except OSError as error:
        raise InputError(say("data.unreadable", source=file.name, error=error.strerror or str(error))) from None


def _align(names: list[str], first: list[str], file: str, first_file: str) -> dict[str, str]:
    """A later file's own name for each column of the first."""
    if names == first:
        return dict(zip(first, names, strict=True))
    own = {name: found[0] for name in first if len(found := matching_names(name, names)) == 1}
    if odd := [name for name in first if name not in own] + [name for name in names if name not in own.values()]:
        raise InputError(say("data.columns_differ", source=file, first=first_file, names=listing(map(quoted, odd))))
    return own


def _unnamed_columns(names: list[str], source: Source) -> list[Finding]:
    """An unnamed column after a named one is no index, so the user may have expected it to be used."""
    start = next((j for j, name in enumerate(names) if not is_unnamed(name)), len(names))
    return [
        Finding("unnamed_column", "flagged", name, say("data.unnamed_column", source=source.name, name=name))
        for name in names[start:]
        if name.startswith("Unnamed") and is_unnamed(name)
    ]
