"""pandas, Arrow and NumPy objects as Polars columns, sharing their memory where the types allow."""

import datetime
import importlib
import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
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
    for name, count in Counter(names).items():
        if count > 1:
            first, second, *_ = (position for position, other in enumerate(names, 1) if other == name)
            raise InputError(say("data.duplicate_name", name=quoted(name), place=place, first=first, second=second))


def wanted_names(names: Sequence[str], columns: Iterable[object] | None) -> list[str]:
    """Those of `names` that any of `columns` could mean; all, if none are named."""
    if columns is None:
        return list(names)
    known, asked = set(names), [column for column in columns if isinstance(column, str)]
    wanted = {name for column in asked for name in ([column] if column in known else matching_names(column, names))}
    return [name for name in names if name in wanted]


def frame_of(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """Columns side by side. From a list, Polars would invent a name for the unnamed one."""
    return pl.DataFrame({column.name: column for column in columns})


def is_categorical(values: Any) -> bool:
    """Whether a pandas or Polars column is of a categorical type. Arrow's dictionaries are only a way of storing."""
    kind = getattr(values, "dtype", None)
    return isinstance(kind, pl.Categorical | pl.Enum) or getattr(kind, "name", None) == "category"


def as_series(name: str, values: Any) -> pl.Series:
    """One column from a list, an array or any library's series."""
    library = library_of(values)
    if isinstance(values, pl.DataFrame) and values.width == 1:
        values = values.to_series()
    if isinstance(values, pl.Series):
        return _from_polars(name, values).alias(name)
    if library == "pyarrow":
        # Polars has no such wide decimals. Through text, 0.1 is the float that a CSV file would give.
        is_wide = str(values.type).startswith("decimal256")
        with any_zone():
            return as_series(name, pl.Series(values.cast("string").cast("float64") if is_wide else values))
    if library == "pandas" and values.ndim == 1:
        return _from_pandas(name, values)
    if isinstance(values, np.ma.MaskedArray):
        return as_series(name, values.data).scatter(np.flatnonzero(np.ma.getmaskarray(values)), None)
    # Left to itself, NumPy would turn the NaN in a list of words into the word "nan".
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(say("data.not_a_column", name=name, shape=array.shape))
    return _from_numpy(name, array)


def _from_polars(name: str, cells: pl.Series) -> pl.Series:
    kind = cells.dtype
    if isinstance(kind, pl.Datetime) and (kind.time_zone or "").startswith(("+", "-")):
        return cells.to_physical().cast(pl.Datetime(kind.time_unit, "UTC"))
    if not isinstance(kind, pl.Extension):
        return cells
    if kind.ext_name() != "pandas.period":
        return cells.ext.storage()
    ordinals = cells.ext.storage().fill_null(np.iinfo(np.int64).min).to_numpy()
    return _from_pandas(
        name, needed("pandas", name).PeriodIndex.from_ordinals(ordinals, **json.loads(kind.ext_metadata() or ""))
    )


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
    if kind in "iub":
        return pl.Series(name, np.ascontiguousarray(array, dtype=array.dtype.newbyteorder("=")))
    if kind == "f":
        return pl.Series(name, np.ascontiguousarray(array, dtype=np.float32 if array.itemsize == 4 else np.float64))
    if kind in "Mm":
        return pl.Series(name, array.astype(f"{kind}8[us]"))
    if kind not in "OUST":
        raise InputError(say("data.unusable_type", column=name, type=str(array.dtype)))
    return _from_objects(name, array.tolist())


def _from_objects(name: str, cells: list[Any]) -> pl.Series:
    kinds = set(map(type, cells))
    if kinds - {str, int, bool, type(None)}:
        try:
            cells = list(map(_python_value, cells))
        except UnicodeError:
            raise InputError(say("data.bytes_not_text", column=quoted(name))) from None
        kinds = set(map(type, cells))
    kinds.discard(type(None))
    if kinds == {int} and all(cell is None or abs(cell) < 2**63 for cell in cells):
        return pl.Series(name, cells, dtype=pl.Int64)
    if kinds != {int} and kinds != {bool} and all(issubclass(kind, Real) for kind in kinds):
        return pl.Series(name, [None if cell is None else float(cell) for cell in cells], dtype=pl.Float64)
    if kinds in ({str}, {bool}, {datetime.date}):
        return pl.Series(name, cells)
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _python_value(cell: Any) -> Any:
    if (isinstance(cell, float | np.floating) and cell != cell) or type(cell).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(cell, np.number | np.bool_ | np.str_):
        return cell.item()
    return cell.decode() if isinstance(cell, bytes) else cell
