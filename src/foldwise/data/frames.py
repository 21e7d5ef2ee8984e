"""pandas, Arrow and NumPy objects as Polars columns, sharing their memory where the types allow."""

import datetime
import importlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.cells.spelling import matching_names, quoted

MAX_COLUMNS = 100_000
_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"


@contextmanager
def any_zone() -> Iterator[None]:
    """Let Polars take a zone that is an offset, such as +05:30. It otherwise fails on the whole table."""
    before, os.environ[_ANY_ZONE] = os.environ.get(_ANY_ZONE, "0"), "1"
    try:
        yield
    finally:
        os.environ[_ANY_ZONE] = before


def needed(module: str, subject: str) -> Any:
    """A library that only some types of column call for."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(say("data.needs_library", subject=subject, library=module.partition(".")[0])) from None


def library_of(value: object) -> str:
    """`pandas` for a pandas object or one of its subclasses, and so on, without importing any."""
    packages = [kind.__module__.partition(".")[0] for kind in type(value).__mro__]
    return next((name for name in packages if name in ("pandas", "polars", "pyarrow", "numpy", "scipy")), packages[0])


def check_names(names: Sequence[str], place: str) -> None:
    """Refuse too many columns, and two of one name."""
    if len(names) > MAX_COLUMNS:
        raise InputError(say("data.too_many_columns", place=place, count=len(names), limit=MAX_COLUMNS))
    seen: dict[str, int] = {}
    for second, name in enumerate(names, 1):
        if (first := seen.setdefault(name, second)) != second:
            raise InputError(say("data.duplicate_name", name=quoted(name), place=place, first=first, second=second))


def wanted_names(names: Sequence[str], columns: Iterable[object] | None) -> list[str]:
    """Those of `names` that any of `columns` could mean; all, if none are named."""
    known, asked = set(names), names if columns is None else [str(c) for c in columns if isinstance(c, str | int)]
    wanted = {name for column in asked for name in ([column] if column in known else matching_names(column, names))}
    return [name for name in names if name in wanted]


def frame_of(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """Columns side by side. From a list, Polars would invent a name for the unnamed one."""
    return pl.DataFrame({column.name: column for column in columns})


def rows_of(source: Any) -> Sequence[Mapping[Any, Any]]:
    """The rows, if they are given as dicts. A dict is one row if any of its values is a single cell.

    >>> rows_of({"age": 30, "tags": ["new"]}), rows_of({"age": [30]})
    ([{'age': 30, 'tags': ['new']}], [])
    """
    if isinstance(source, Mapping):
        return [source] if any(map(_is_cell, source.values())) else []
    return source if isinstance(source, list | tuple) and all(isinstance(row, Mapping) for row in source) else []


def columns_of(rows: Sequence[Mapping[Any, Any]]) -> dict[Any, Any]:
    """A key that a row lacks is missing there. A column that holds lists or dicts is refused only if it is used."""
    columns: dict[Any, Any] = {}
    for name in {name: None for row in rows for name in row}:
        cells = [row.get(name) for row in rows]
        is_flat = all(map(_is_cell, {type(cell): cell for cell in cells}.values()))
        columns[name] = cells if is_flat else pl.Series(cells, dtype=pl.Object)
    return columns


def _is_cell(value: Any) -> bool:
    return isinstance(value, str | bytes | np.generic) or not (isinstance(value, Iterable) or hasattr(value, "shape"))


def is_categorical(values: Any) -> bool:
    """Whether a pandas or Polars column is of a categorical type. Arrow's dictionaries are only a way of storing."""
    kind = getattr(values, "dtype", None)
    return isinstance(kind, pl.Categorical | pl.Enum) or getattr(kind, "name", None) == "category"


def as_series(name: str, values: Any) -> pl.Series:
    """One column from a list, an array or any library's series."""
    library = library_of(values)
    if isinstance(values, pl.Series) or (isinstance(values, pl.DataFrame) and values.width == 1):
        return _from_polars(name, values if isinstance(values, pl.Series) else values.to_series()).alias(name)
    if library == "pyarrow":
        with any_zone():  # Text keeps every digit of a decimal that is too wide for Polars.
            is_wide = str(values.type).startswith("decimal256")
            return as_series(name, pl.Series(values.cast("string") if is_wide else values))
    if library == "pandas" and values.ndim == 1:
        return _from_pandas(name, values)
    if isinstance(values, np.ma.MaskedArray):
        return as_series(name, values.data).scatter(np.flatnonzero(np.ma.getmaskarray(values)), None)
    # Left to itself, NumPy would turn the NaN in a list of words into the word "nan".
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if not array.ndim or array.shape[1:] not in ((), (1,)):
        raise InputError(say("data.not_a_column", name=name, shape=array.shape))
    return _from_numpy(name, array.reshape(-1))


def _from_polars(name: str, cells: pl.Series) -> pl.Series:
    kind = cells.dtype
    if isinstance(kind, pl.Datetime) and (kind.time_zone or "").startswith(("+", "-")):
        return cells.to_physical().cast(pl.Datetime(kind.time_unit, "UTC"))
    if isinstance(kind, pl.Extension) and kind.ext_name() == "pandas.period":
        ordinals, details = cells.ext.storage().fill_null(-(2**63)).to_numpy(), json.loads(kind.ext_metadata() or "")
        return _from_pandas(name, needed("pandas", name).PeriodIndex.from_ordinals(ordinals, **details))
    return cells.ext.storage() if isinstance(kind, pl.Extension) else cells


def _from_pandas(name: str, values: Any) -> pl.Series:
    kind = values.dtype
    if isinstance(kind, np.dtype):
        return _from_numpy(name, np.asarray(values))
    values = getattr(values, "array", values)
    if kind.name == "category" or kind.name.startswith("period"):
        codes, distinct = (values.codes, values.categories) if kind.name == "category" else values.factorize()
        distinct = distinct if kind.name == "category" else distinct.astype(str)
        return as_series(name, distinct).gather(pl.Series(codes).cast(pl.Int64).replace(-1, None))
    if getattr(kind, "tz", None) is not None:
        return pl.Series(values.tz_convert(None).to_numpy()).dt.replace_time_zone("UTC").alias(name)
    if getattr(kind, "storage", None) == "pyarrow":
        return as_series(name, values.__arrow_array__())
    if kind.kind in "iufb" and hasattr(kind, "numpy_dtype"):
        filled = values.to_numpy(dtype=kind.numpy_dtype, na_value=kind.numpy_dtype.type(0))
        return pl.Series(name, filled).scatter(np.flatnonzero(values.isna()), None)
    return _from_numpy(name, np.asarray(values, dtype=object))


def _from_numpy(name: str, array: Any) -> pl.Series:
    kind = array.dtype.kind
    if kind in "iubf":
        usual = array.dtype.newbyteorder("=") if kind != "f" or array.itemsize == 4 else np.float64
        return pl.Series(name, np.ascontiguousarray(array, dtype=usual))
    if kind in "Mm":
        return pl.Series(name, array.astype(f"{kind}8[us]"))
    if kind not in "OUST":
        raise InputError(say("data.unusable_type", column=name, type=str(array.dtype)))
    cells = array.tolist()
    kinds = set(map(type, cells)) - {type(None)}
    if kinds - {str, int, bool}:
        try:
            cells = list(map(_python_value, cells))
        except UnicodeError:
            raise InputError(say("data.bytes_not_text", column=quoted(name))) from None
        kinds = set(map(type, cells)) - {type(None)}
    if kinds in ({str}, {bool}, {datetime.date}) or (kinds == {int} and all(abs(n or 0) < 2**63 for n in cells)):
        return pl.Series(name, cells)
    if kinds != {int} and all(issubclass(kind, Real) for kind in kinds):
        return pl.Series(name, [None if cell is None else float(cell) for cell in cells], dtype=pl.Float64)
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _python_value(cell: Any) -> Any:
    if (isinstance(cell, float | np.floating) and cell != cell) or type(cell).__name__ in ("NAType", "NaTType"):
        return None
    cell = cell.item() if isinstance(cell, np.number | np.bool_ | np.str_) else cell
    return cell.decode() if isinstance(cell, bytes) else cell
