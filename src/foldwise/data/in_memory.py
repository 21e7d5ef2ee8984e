"""Frames, Arrow tables, arrays and dicts of arrays as tables."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.frames import as_series, check_names, frame_of, is_categorical, library_of, wanted_names
from foldwise.data.table import Origin, Table


def table_in_memory(source: Any, columns: Iterable[object] | None = None) -> Table:
    """A table over the caller's own memory, where the types allow. None is a table with no columns yet."""
    library = library_of(source)
    if isinstance(source, Table):
        return source
    if source is None or isinstance(source, Mapping):
        given = source or {}
        return _of_columns([str(name) for name in given], list(given.values()), columns, "polars")
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if isinstance(source, pl.DataFrame):
        return replace(_of_columns(source.columns, source.get_columns(), columns, "polars"), given=source)
    if library == "pandas" and source.ndim == 2:
        table = _of_columns([str(name) for name in source.columns], [c for _, c in source.items()], columns, "pandas")
        return replace(table, given=source)
    if library == "pyarrow" and hasattr(source, "column_names"):
        return replace(_of_columns(source.column_names, source.columns, columns, "arrow"), given=source)
    if library in ("pandas", "polars", "pyarrow") and hasattr(source, "__len__"):
        name = getattr(source, "name", None)
        return _of_columns([str(name) if name else "x0"], [source], columns, "polars" if name else "numpy")
    if hasattr(source, "__arrow_c_stream__"):
        frame = pl.DataFrame(source)
        return _of_columns(frame.columns, frame.get_columns(), columns, "arrow")
    if isinstance(source, list | tuple) and source and all(isinstance(row, Mapping) for row in source):
        names = dict.fromkeys(name for row in source for name in row)
        return table_in_memory({name: [row.get(name) for row in source] for name in names}, columns)
    if isinstance(source, list | tuple) or hasattr(source, "__array__"):
        return _of_array(np.array(source, dtype=object) if isinstance(source, list | tuple) else np.asanyarray(source))
    raise InputError(say("data.sparse" if library == "scipy" else "data.not_a_table", type=type(source).__name__))


def _of_columns(names: list[str], values: list[Any], columns: Iterable[object] | None, origin: Origin) -> Table:
    check_names(names, say("data.the_table"))
    wanted = set(wanted_names(names, columns) or names[:1])
    series = [as_series(name, cells) for name, cells in zip(names, values, strict=True) if name in wanted]
    rows = len(series[0]) if series else 0
    for column in series:
        if len(column) != rows:
            raise InputError(say("data.lengths_differ", name=column.name, length=len(column), rows=rows))
    coded = frozenset(name for name, cells in zip(names, values, strict=True) if is_categorical(cells))
    unread = tuple(name for name in names if name not in wanted)
    return Table(frame_of(series), np.arange(1, rows + 1), origin, unread=unread, coded=coded)


def _of_array(array: Any) -> Table:
    if array.dtype.names:
        return _of_columns(list(array.dtype.names), [array[name] for name in array.dtype.names], None, "polars")
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or not array.shape[1]:
        raise InputError(say("data.array_shape", shape=array.shape))
    names = [f"x{j}" for j in range(array.shape[1])]
    if array.dtype.kind not in "iuf" or not array.dtype.isnative or isinstance(array, np.ma.MaskedArray):
        return _of_columns(names, list(array.T), None, "numpy")
    check_names(names, say("data.the_table"))
    return Table(pl.DataFrame(), np.arange(1, len(array) + 1), "numpy", matrix=np.asarray(array))
