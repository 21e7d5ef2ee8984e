"""pandas, Arrow and NumPy objects as Polars columns, sharing their memory where the types allow."""

import datetime
from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.cells.spelling import matching_names, quoted

MAX_COLUMNS = 100_000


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
    known = set(names)
    asked = [column for column in columns if isinstance(column, str)]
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
        return values.alias(name)
    if library == "pyarrow":
        return pl.Series(values).alias(name)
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


def _from_pandas(name: str, values: Any) -> pl.Series:
    kind = values.dtype
    if isinstance(kind, np.dtype):
        return _from_numpy(name, np.asarray(values))
    values = getattr(values, "array", values)
    if kind.name == "category":
        codes = pl.Series(values.codes).cast(pl.Int64).replace(-1, None)
        return _from_pandas(name, values.categories).gather(codes)
    if getattr(kind, "tz", None) is not None:
        return pl.Series(values.tz_convert(None).to_numpy()).dt.replace_time_zone("UTC").alias(name)
    if getattr(kind, "storage", None) == "pyarrow":
        return pl.Series(values.__arrow_array__()).alias(name)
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
            cells = [None if _is_absent(cell) else _python_value(cell) for cell in cells]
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
    if isinstance(cell, bytes):
        return cell.decode()
    return cell.item() if isinstance(cell, np.number | np.bool_ | np.str_) else cell


def _is_absent(cell: Any) -> bool:
    return (isinstance(cell, float | np.floating) and cell != cell) or type(cell).__name__ in ("NAType", "NaTType")
