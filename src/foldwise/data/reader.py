"""One reader for every command: files, folders, standard input, frames and arrays."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import dropwhile
from typing import Any, cast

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
from foldwise.data.files.layout import refusing_footers
from foldwise.data.files.parquet import Columnar
from foldwise.data.files.paths import File, explaining, find_files
from foldwise.data.files.workbook import read_sheet
from foldwise.data.frames import (
    as_series,
    check_names,
    columns_of,
    frame_of,
    is_categorical,
    library_of,
    rows_of,
    wanted_names,
)
from foldwise.data.table import Origin, Table
from foldwise.data.totals import TAIL_ROWS, refuse_totals

# Reading a batch and making arrays of it takes a few times what its cells do.
WORKING_COPIES = 4
# Memory for a character of text: its copies while it is parsed, and a view for each short cell.
BYTES_A_CHARACTER = 24
# Rough ratios of size in memory to size on disk.
EXPANSION = {"text": 4, "workbook": 12}
# The option that only one kind of file takes.
_OPTIONS = {"text": "encoding", "workbook": "sheet"}
# The columns that are needed; None for all.
Hint = Iterable[object] | None


@dataclass(frozen=True)
class Reading:
    """How to read: a text file's `encoding`, a workbook's `sheet`, and codes such as -999 that mean missing."""

    encoding: str | None = None
    sheet: str | None = None
    na: Sequence[str] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "na", tuple(listed(self.na)))
        try:
            "a".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, TypeError, ValueError):
            raise InputError(say("data.no_encoding", encoding=quoted(self.encoding))) from None

    def among(self, *sources: Any) -> list["Reading"]:
        """A reading for each source, so that `sheet` and `encoding` need only apply to one of them."""
        usable = [{_OPTIONS.get(file.kind, "") for file in find_files(source)} - {""} for source in sources]
        return [replace(self, **dict.fromkeys(set().union(*usable) - own, cast(Any, None))) for own in usable]


def read_table(source: Any, reading: Reading = Reading(), columns: Hint = None) -> Table:
    """All rows of a path, `-`, a frame, an Arrow table, an array or dicts, with at least `columns`.

    >>> read_table({"Score": ["0,5", "n/a"]}).numbers("score").tolist()
    [0.5, nan]
    """
    return joined_batches(list(read_batches(source, reading, columns, None)))


def joined_batches(tables: Sequence[Table]) -> Table:
    """Batches of one source, or some rows of each, end to end."""
    if len(tables) == 1:
        return tables[0]
    sources = {source: j for j, source in enumerate(dict.fromkeys(table.sources[0] for table in tables))}
    parts = np.repeat([sources[t.sources[0]] for t in tables], list(map(len, tables))) if len(sources) > 1 else None
    cells = frame_of(_joined(column).alias(column[0].name) for column in zip(*(t.cells for t in tables), strict=True))
    lines = np.concatenate([table.lines for table in tables])
    matrix = None if tables[0].matrix is None else np.concatenate([t.matrix for t in tables if t.matrix is not None])
    return replace(tables[0], cells=cells, lines=lines, sources=tuple(sources), parts=parts, matrix=matrix)


def _joined(parts: Sequence[pl.Series]) -> pl.Series:
    """One column from parts of different types, in a type that loses nothing. Text holds what no other can."""
    if len({part.dtype for part in parts}) == 1:
        return pl.concat(parts)
    usable = [usable_cells(part, ()) for part in parts]
    usable = [part.fill_nan(None) if part.dtype.is_float() else part for part in usable]
    kinds = [part.dtype for part in usable if part.count()]
    if all(kind.is_temporal() for kind in kinds) and kinds:
        return pl.concat([part.cast(pl.Datetime("us")) for part in usable])
    are_numbers = all(kind.is_numeric() or kind == pl.Boolean for kind in kinds) and pl.Float32 not in kinds
    if are_numbers and not any((part.cast(pl.Float64).abs() >= 2**53).any() for part in usable):
        return pl.concat([part.cast(kinds[0] if len(set(kinds)) == 1 else pl.Float64) for part in usable])
    return pl.concat(text.gather(pl.Series(codes).replace(-1, None)) for _, text, codes in map(spellings_of, usable))


def estimated_bytes(source: Any, columns: Hint = None) -> int:
    """About what `read_table` would take in memory, without reading it all."""
    if not (files := find_files(source)):
        table = _in_memory(source, columns)
        return int(table.cells.estimated_size()) + (0 if table.matrix is None else table.matrix.nbytes)
    with explaining(str(source)):
        columnar = [Columnar(file, columns) for file in files if file.kind not in EXPANSION]
        row_bytes = max(columnar, key=lambda part: part.rows).row_bytes() if columnar else 0
    return int(sum(EXPANSION.get(f.kind, 0) * f.size for f in files) + row_bytes * sum(part.rows for part in columnar))


def read_batches(source: Any, reading: Reading, columns: Hint, budget: int | None) -> Iterator[Table]:
    """The rows in batches that can each be read and made into arrays within `budget` bytes.

    The batches share their `findings` and what they have shown of each column's style. A source can be read again.
    """
    hint, files = None if columns is None else list(columns), find_files(source)
    for kind, option in _OPTIONS.items():
        if getattr(reading, option) is not None and all(file.kind != kind for file in files):
            raise InputError(say("data.sheet_unused" if option == "sheet" else "data.encoding_unused"))
    if not files:
        table = _in_memory(source, hint).with_na(reading.na)
        if not len(table) and not (source is None or (isinstance(source, Mapping) and not source)):
            raise InputError(say("data.no_rows", source=table.title))
        if table.origin != "numpy" and not isinstance(source, Table):
            refuse_totals(table, lambda: [table])
        rows, step = len(table), _batch_rows(budget, table.row_bytes) if budget else len(table)
        yield from [table] if step >= rows else (table.take(range(rows)[j : j + step]) for j in range(0, rows, step))
        return
    shared, first = Table(pl.DataFrame(), np.empty(0, np.int64), "file", na=tuple(reading.na)), list[str]()
    for file, piece in ((each, piece) for each in files for piece in _pieces(each, reading, hint, budget)):
        found = {key: pl.repeat(cell, len(piece), dtype=pl.String, eager=True) for key, cell in file.partition.items()}
        names = list(dict.fromkeys([*piece.cells.columns, *piece.unread, *found]))
        found |= piece.cells.to_dict()
        shared.findings.extend([*piece.findings, *([] if first else _unnamed_columns(piece))])
        first = first or names
        own = _align(names, first, file.name, files[0].name)
        cells = {key: found[own[key]] for key in wanted_names(first, hint)}
        unread = tuple(key for key in first if key not in cells)
        yield replace(shared, cells=pl.DataFrame(cells), lines=piece.lines, sources=piece.sources, unread=unread)
    if not first:
        raise InputError(say("data.no_rows", source=files[0].name if len(files) == 1 else str(source)))


def _batch_rows(budget: int, bytes_a_row: float) -> int:
    return max(1, int(budget / (WORKING_COPIES * bytes_a_row)))


def _pieces(file: File, reading: Reading, hint: Hint, budget: int | None) -> Iterator[Table]:
    with explaining(file.name):
        if file.kind == "text":
            size = min(BLOCK_CHARACTERS, budget // BYTES_A_CHARACTER + 1) if budget else BLOCK_CHARACTERS
            yield from refusing_footers(lambda: read_delimited(file, reading.encoding, size))
        elif file.kind == "workbook":
            yield from refusing_footers(lambda: [read_sheet(file, reading.sheet)])
        else:
            columnar = Columnar(file, hint)
            yield from _slices(columnar, _batch_rows(budget, columnar.row_bytes()) if budget else columnar.rows + 1)


def _slices(columnar: Columnar, step: int) -> Iterator[Table]:
    for part in columnar.slices(step):
        if len(part) == columnar.rows:
            refuse_totals(part, partial(list, [part]))
        elif part.lines[-1] == columnar.rows:
            refuse_totals(next(columnar.slices(TAIL_ROWS, columnar.rows - TAIL_ROWS)), partial(columnar.slices, step))
        yield part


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


def _in_memory(source: Any, columns: Hint) -> Table:
    """A table over the caller's own memory, where the types allow. None is a table with no columns yet."""
    library, source = library_of(source), source.collect() if isinstance(source, pl.LazyFrame) else source
    if isinstance(source, Table):
        return source
    if rows := rows_of(source):
        source = columns_of(rows)
    if source is None or isinstance(source, Mapping):
        return _of_columns((source or {}).items(), columns, "polars")
    if isinstance(source, pl.DataFrame):
        return replace(_of_columns(source.to_dict().items(), columns, "polars"), given=source)
    if library == "pandas" and source.ndim == 2:
        return replace(_of_columns(source.items(), columns, "pandas"), given=source)
    if library == "pyarrow" and hasattr(source, "column_names"):
        pairs = zip(source.column_names, source.columns, strict=True)
        return replace(_of_columns(pairs, columns, "arrow"), given=source)
    if library in ("pandas", "polars", "pyarrow") and hasattr(source, "__len__"):
        name = getattr(source, "name", None)
        return _of_columns([(name or "x0", source)], columns, "polars" if name else "numpy")
    if hasattr(source, "__arrow_c_stream__"):
        return _of_columns(pl.DataFrame(source).to_dict().items(), columns, "arrow")
    if isinstance(source, list | tuple) or hasattr(source, "__array__"):
        return _of_array(np.asanyarray(source, dtype=object if isinstance(source, list | tuple) else None))
    raise InputError(say("data.sparse" if library == "scipy" else "data.not_a_table", type=type(source).__name__))


def _of_columns(pairs: Iterable[tuple[object, Any]], columns: Hint, origin: Origin) -> Table:
    named = [(str(name), cells) for name, cells in pairs]
    check_names(names := [name for name, _ in named], say("data.the_table"))
    wanted = set(wanted_names(names, columns) or names[:1])
    series = [as_series(name, cells) for name, cells in named if name in wanted]
    rows = len(series[0]) if series else 0
    if odd := [column for column in series if len(column) != rows]:
        raise InputError(say("data.lengths_differ", name=odd[0].name, length=len(odd[0]), rows=rows))
    coded = frozenset(name for name, cells in named if is_categorical(cells))
    unread = tuple(name for name in names if name not in wanted)
    return Table(frame_of(series), np.arange(1, rows + 1), origin, unread=unread, coded=coded)


def _of_array(array: Any) -> Table:
    if array.dtype.names:
        return _of_columns([(name, array[name]) for name in array.dtype.names], None, "polars")
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2 or not array.shape[1]:
        raise InputError(say("data.array_shape", shape=array.shape))
    check_names(names := [f"x{j}" for j in range(array.shape[1])], say("data.the_table"))
    if array.dtype.kind not in "iuf" or not array.dtype.isnative or isinstance(array, np.ma.MaskedArray):
        return _of_columns(zip(names, array.T, strict=True), None, "numpy")
    return Table(pl.DataFrame(), np.arange(1, len(array) + 1), "numpy", matrix=np.asarray(array))
