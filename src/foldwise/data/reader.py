"""One reader for every command: files, folders, standard input, frames and arrays."""

import codecs
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.options.values import names as listed
from foldwise.core.words import listing, say
from foldwise.data.cells.columns import usable_cells
from foldwise.data.cells.labels import spellings_of
from foldwise.data.cells.spelling import is_unnamed, matching_names, quoted
from foldwise.data.files.delimited import BLOCK_CHARACTERS, read_delimited
from foldwise.data.files.footers import refusing_footers
from foldwise.data.files.parquet import Columnar
from foldwise.data.files.paths import File, explaining, find_files
from foldwise.data.files.workbook import read_sheet
from foldwise.data.frames import frame_of, wanted_names
from foldwise.data.in_memory import table_in_memory
from foldwise.data.table import Table

# Reading a batch and making arrays of it takes a few times what its cells do.
WORKING_COPIES = 4
# Memory for a character of text: its copies while it is parsed, and a view for each short cell.
BYTES_A_CHARACTER = 24
# Rough ratios of size in memory to size on disk.
EXPANSION = {"text": 4, "workbook": 12}


@dataclass(frozen=True)
class Reading:
    """How to read: a text file's `encoding`, a workbook's `sheet`, and codes such as -999 that mean missing."""

    encoding: str | None = None
    sheet: str | None = None
    na: Sequence[str] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "na", tuple(listed(self.na)))
        if self.encoding is not None:
            try:
                "a".encode(codecs.lookup(self.encoding).name)
            except (LookupError, TypeError, ValueError):
                raise InputError(say("data.no_encoding", encoding=quoted(self.encoding))) from None

    def among(self, *sources: Any) -> list["Reading"]:
        """A reading for each source, so that `sheet` and `encoding` need only apply to one of them."""
        kinds = [{file.kind for file in find_files(source)} for source in sources]
        unused = [set().union(*kinds) - own for own in kinds]
        return [
            Reading(None if "text" in u else self.encoding, None if "workbook" in u else self.sheet, self.na)
            for u in unused
        ]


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
    if all(table.cells.schema == tables[0].cells.schema for table in tables):
        cells = pl.concat([table.cells for table in tables], rechunk=False)
    else:
        cells = frame_of(_joined(column) for column in zip(*(table.cells for table in tables), strict=True))
    lines = np.concatenate([table.lines for table in tables])
    return replace(tables[0], cells=cells, lines=lines, sources=tuple(sources), parts=parts)


def _joined(parts: Sequence[pl.Series]) -> pl.Series:
    """One column from parts of different types, in a type that loses nothing. Text holds what no other can."""
    if len({part.dtype for part in parts}) == 1:
        return pl.concat(parts)
    usable = [usable_cells(part, ()) for part in parts]
    usable = [part.fill_nan(None) if part.dtype.is_float() else part for part in usable]
    kinds = [part.dtype for part in usable if part.count()]
    if all(kind.is_temporal() for kind in kinds) and kinds:
        return pl.concat([part.cast(pl.Datetime("us")) for part in usable]).alias(parts[0].name)
    are_numbers = all(kind.is_numeric() or kind == pl.Boolean for kind in kinds) and pl.Float32 not in kinds
    if are_numbers and not any((part.cast(pl.Float64).abs() >= 2**53).any() for part in usable):
        common = kinds[0] if len(set(kinds)) == 1 else pl.Float64
        return pl.concat([part.cast(common) for part in usable]).alias(parts[0].name)
    spelt = (text.gather(pl.Series(codes).replace(-1, None)) for _, text, codes in map(spellings_of, usable))
    return pl.concat(spelt).alias(parts[0].name)


def read_batches(source: Any, reading: Reading, columns: Iterable[object] | None, budget_bytes: int) -> Iterator[Table]:
    """The same rows as `read_table`, in batches that can each be read and made into arrays within `budget_bytes`.

    The batches share their `findings` and what they have shown of each column's style. A source can be read again.
    """
    return _tables(source, reading, columns, budget_bytes)


def estimated_bytes(source: Any, columns: Iterable[object] | None = None) -> int:
    """About what `read_table` would take in memory, without reading it all."""
    if not (files := find_files(source)):
        table = table_in_memory(source, columns)
        return int(table.cells.estimated_size()) + (0 if table.matrix is None else table.matrix.nbytes)
    with explaining(str(source)):
        columnar = [Columnar(file, columns) for file in files if file.kind not in EXPANSION]
        row_bytes = max(columnar, key=lambda part: part.rows).row_bytes() if columnar else 0
    return int(sum(EXPANSION.get(f.kind, 0) * f.size for f in files) + row_bytes * sum(part.rows for part in columnar))


def _tables(source: Any, reading: Reading, columns: Iterable[object] | None, budget: int | None) -> Iterator[Table]:
    hint = None if columns is None else [name for name in columns if isinstance(name, str)]
    files = find_files(source)
    kinds = {file.kind for file in files}
    if reading.sheet is not None and "workbook" not in kinds:
        raise InputError(say("data.sheet_unused"))
    if reading.encoding is not None and "text" not in kinds:
        raise InputError(say("data.encoding_unused"))
    if files:
        yield from _file_tables(files, str(source), reading, hint, budget)
        return
    table = table_in_memory(source, hint).with_na(reading.na)
    if not len(table) and not (source is None or (isinstance(source, Mapping) and not source)):
        raise InputError(say("data.no_rows", source=table.title))
    step = len(table) if budget is None else _batch_rows(budget, table.row_bytes)
    if step >= len(table):
        yield table
    else:
        yield from (table.take(np.arange(row, min(row + step, len(table)))) for row in range(0, len(table), step))


def _batch_rows(budget: int, bytes_a_row: float) -> int:
    return max(1, int(budget / (WORKING_COPIES * bytes_a_row)))


def _file_tables(
    files: list[File], name: str, reading: Reading, hint: list[str] | None, budget: int | None
) -> Iterator[Table]:
    shared, first = Table(pl.DataFrame(), np.empty(0, np.int64), "file", na=tuple(reading.na)), list[str]()
    for file in files:
        for piece in _pieces(file, reading, hint, budget):
            columns = {key: pl.repeat(cell, len(piece), dtype=pl.String, eager=True) for key, cell in file.partition}
            names = list(dict.fromkeys([*piece.cells.columns, *piece.unread, *columns]))
            columns |= piece.cells.to_dict()
            shared.findings.extend([*piece.findings, *([] if first else _unnamed_columns(piece))])
            first = first or names
            own = _align(names, first, file.name, files[0].name)
            cells = {key: columns[own[key]].alias(key) for key in wanted_names(first, hint)}
            unread = tuple(key for key in first if key not in cells)
            yield replace(shared, cells=pl.DataFrame(cells), lines=piece.lines, sources=piece.sources, unread=unread)
    if not first:
        raise InputError(say("data.no_rows", source=files[0].name if len(files) == 1 else name))


def _pieces(file: File, reading: Reading, hint: list[str] | None, budget: int | None) -> Iterator[Table]:
    with explaining(file.name):
        if file.kind == "text":
            size = BLOCK_CHARACTERS if budget is None else min(BLOCK_CHARACTERS, budget // BYTES_A_CHARACTER + 1)
            yield from refusing_footers(lambda: read_delimited(file, reading.encoding, size))
        elif file.kind == "workbook":
            yield from refusing_footers(lambda: filter(len, [read_sheet(file, reading.sheet)]))
        else:
            columnar = Columnar(file, hint)
            yield from columnar.slices(
                columnar.rows + 1 if budget is None else _batch_rows(budget, columnar.row_bytes())
            )


def _align(names: list[str], first: list[str], file: str, first_file: str) -> dict[str, str]:
    """A later file's own name for each column of the first."""
    if names == first:
        return dict(zip(first, names, strict=True))
    own = {name: found[0] for name in first if len(found := matching_names(name, names)) == 1}
    if odd := [name for name in first if name not in own] + [name for name in names if name not in own.values()]:
        raise InputError(say("data.columns_differ", source=file, first=first_file, names=listing(map(quoted, odd))))
    return own


def _unnamed_columns(table: Table) -> list[Finding]:
    """An unnamed column after a named one is no index, so the user may have expected it to be used."""
    return [
        Finding("unnamed_column", "flagged", name, say("data.unnamed_column", source=table.title, name=name))
        for name in dropwhile(is_unnamed, table.cells.columns)
        if name.startswith("Unnamed") and is_unnamed(name)
    ]
