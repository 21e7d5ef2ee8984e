"""The user's columns in their own library, types and order, which is how their own estimators get them.

A frame's columns are handed on untouched. Rows that come another way, from a file or at prediction time, are given
the types that the training rows had.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any, Literal

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats, Ints
from foldwise.core.words import say
from foldwise.data.cells.columns import Column
from foldwise.data.cells.labels import missing_labels, positions, spellings_of
from foldwise.data.cells.spelling import trimmed
from foldwise.data.frames import frame_of, library_of
from foldwise.data.schema import UNSEEN, Feature, Schema
from foldwise.data.table import Table

Library = Literal["pandas", "polars", "numpy"]
Holds = Literal["integer", "float", "boolean", "text", "category", "date", "other"]

MICROSECONDS_A_DAY = 86_400e6
NUMPY_KINDS: dict[str, Holds] = {"i": "integer", "u": "integer", "f": "float", "b": "boolean", "M": "date"}


@dataclass(frozen=True)
class UserColumn:
    """`label` is the user's own key for the column, and `dtype` their library's name for its type, if it has one."""

    name: str
    label: Any
    holds: Holds
    dtype: str | None = None
    zone: str | None = None
    categories: tuple[Any, ...] = ()
    ordered: bool = False
    # Training's text had spaces around it, so a file's are no mere padding.
    spaced: bool = False


@dataclass(frozen=True)
class FrameLayout:
    """What the training rows looked like to the user."""

    library: Library
    columns: tuple[UserColumn, ...]

    @classmethod
    def of(cls, table: Table, names: Sequence[str], schema: Schema) -> "FrameLayout":
        """Files and Arrow tables are read as pandas would read them, with dates parsed."""
        library: Library = "pandas" if table.origin != "polars" and find_spec("pandas") else "polars"
        library = "numpy" if table.origin == "numpy" else library
        kinds, own = {feature.name: feature.kind for feature in schema.features}, _pandas_columns(table)
        columns = (
            _of_pandas(name, own[name], table) if name in own else _of_cells(name, table, kinds.get(name), library)
            for name in names
        )
        return cls(library, tuple(replace(column, spaced=_is_spaced(table, column)) for column in columns))

    def only(self, names: Sequence[str]) -> "FrameLayout":
        wanted = set(names)
        return replace(self, columns=tuple(column for column in self.columns if column.name in wanted))

    def frame(self, table: Table, schema: Schema) -> Any:
        """The rows of `table` in this layout."""
        table, located = schema.locate(table)
        features = {feature.name: (feature, name) for feature, name in zip(schema.features, located, strict=True)}
        found = [features.get(c.name) or (Feature(c.name, "category"), table.resolve(c.name)) for c in self.columns]
        names = [name for _, name in found]
        if self.library == "numpy" and names == list(table.matrix_names) and not table.na:
            return table.matrix
        own = _pandas_columns(table) if self.library == "pandas" else {}
        parts = []
        for column, (feature, name) in zip(self.columns, found, strict=True):
            cells = table.column(name)
            if name in own and _same_type(_of_pandas(name, own[name], table), column):
                values = own[name].iloc[table.lines - 1]
                parts.append(values.mask(cells.cells.is_null().to_numpy()) if table.na else values)
            elif self.library == "polars" and not table.na and _same_type(_of_cells(name, table, None), column):
                parts.append(table.frame.get_column(name))
            else:
                values = _converted(cells, feature, column)
                is_padded = table.sources[0].untyped and values.dtype == pl.String and not column.spaced
                parts.append(_in_library(trimmed(values) if is_padded else values, column, self.library))
        return self._joined(parts, table.given.index[table.lines - 1] if own else None)

    def decoded(self, X: Floats, schema: Schema) -> Any:
        """Encoded rows in this layout. Text that encoding lost comes as empty text, and any other loss as missing."""
        encoded = {feature.name: (feature, values) for feature, values in zip(schema.features, X.T, strict=True)}
        parts, known = [], schema.decode(X)
        for column in self.columns:
            absent = Feature(column.name, "category"), np.full(len(X), UNSEEN)
            feature, values = encoded.get(column.name, absent)
            cells = (
                known.get_column(column.name)
                if column.name in encoded
                else pl.repeat(None, len(X), dtype=pl.String, eager=True)
            )
            cells = _instants(values) if feature.kind == "date" else cells
            cells = _converted(Column(column.name, cells, lambda row: say("data.row", line=row + 1)), feature, column)
            if column.holds == "text" and feature.kind == "category":
                cells = cells.scatter(np.flatnonzero(values == UNSEEN), "")
            parts.append(_in_library(cells, column, self.library))
        return self._joined(parts, None)

    def _joined(self, parts: list[Any], index: Any) -> Any:
        if self.library == "polars":
            return frame_of(part.alias(column.name) for part, column in zip(parts, self.columns, strict=True))
        if self.library == "numpy":
            are_numbers = all(part.dtype.kind in "iufb" for part in parts)
            return np.column_stack(parts if are_numbers else [part.astype(object) for part in parts])
        import pandas as pd

        frame = pd.DataFrame(
            {c.label: part.reset_index(drop=True) for c, part in zip(self.columns, parts, strict=True)}
        )
        return frame if index is None else frame.set_axis(index)


@dataclass(frozen=True, eq=False)
class UserFrame:
    """Some `rows` of a frame or array. Taking rows copies nothing until `native` is called."""

    layout: FrameLayout
    whole: Any
    rows: Ints

    @classmethod
    def of(cls, tables: Sequence[Table], layout: FrameLayout, schema: Schema) -> "UserFrame":
        """The rows of these tables, one after another."""
        parts = [layout.frame(table, schema) for table in tables]
        whole = parts[0] if len(parts) == 1 else _stacked(parts, layout)
        return cls(layout, whole, np.arange(len(whole)))

    def take(self, rows: Ints | slice) -> "UserFrame":
        return replace(self, rows=self.rows[rows])

    def native(self, layout: FrameLayout | None = None) -> Any:
        """A copy of the rows, which the user's code may change. With a `layout`, only its columns."""
        places = {column.name: place for place, column in enumerate(self.layout.columns)}
        columns = [places[column.name] for column in (layout or self.layout).columns]
        if self.layout.library == "pandas":
            return self.whole.iloc[self.rows, columns].copy()
        if self.layout.library == "polars":
            return self.whole[self.rows][:, columns]
        return self.whole[self.rows[:, None], columns]


def _pandas_columns(table: Table) -> dict[str, Any]:
    if library_of(table.given) != "pandas" or table.given.ndim != 2:
        return {}
    return {str(label): values for label, values in table.given.items() if str(label) not in table.computed}


def _of_pandas(name: str, values: Any, table: Table) -> UserColumn:
    label, dtype = _scalar(values.name), values.dtype
    if dtype.name == "category":
        categories = tuple(map(_scalar, dtype.categories.tolist()))
        return UserColumn(name, label, "category", None, None, categories, bool(dtype.ordered))
    holds = NUMPY_KINDS.get(dtype.kind) or _holds(table.column(name).cells.dtype)
    zone = getattr(dtype, "tz", None)
    return UserColumn(name, label, "other" if dtype.kind == "m" else holds, str(dtype), zone and str(zone))


def _of_cells(name: str, table: Table, kind: str | None, library: Library = "polars") -> UserColumn:
    cells = table.cells.get_column(name) if name not in table.matrix_names else table.column(name).cells
    if table.sources[0].untyped:
        return UserColumn(name, name, _written_as(table.column(name), kind))
    if isinstance(cells.dtype, pl.Enum):
        return UserColumn(name, name, "category", None, None, tuple(cells.dtype.categories), True)
    if cells.dtype == pl.Categorical:
        return UserColumn(name, name, "category", None, None, tuple(sorted(cells.drop_nulls().unique())))
    holds, dtype = _holds(cells.dtype), type(cells.dtype).__name__
    if library != "polars":
        dtype = dtype.lower() if holds in ("integer", "float") else ""
    return UserColumn(name, name, holds, dtype or None, getattr(cells.dtype, "time_zone", None))


def _written_as(column: Column, kind: str | None) -> Holds:
    text = column.cells.cast(pl.String).str.strip_chars()
    if kind == "date":
        return "date"
    if kind != "category" and not text.cast(pl.Int64, strict=False).null_count():
        return "integer"
    if kind == "number":
        return "float"
    return "boolean" if text.str.to_lowercase().is_in(["true", "false"]).all() else "text"


def _holds(dtype: Any) -> Holds:
    if dtype.is_integer() or dtype.is_float():
        return "integer" if dtype.is_integer() else "float"
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    return "boolean" if dtype == pl.Boolean else "text" if dtype == pl.String else "other"


def _is_spaced(table: Table, column: UserColumn) -> bool:
    if column.holds != "text" or table.sources[0].untyped:
        return False
    cells = table.column(column.name).cells
    return bool((trimmed(cells) != cells).any())


def _same_type(given: UserColumn, trained: UserColumn) -> bool:
    return replace(given, name=trained.name, label=trained.label, spaced=trained.spaced) == trained


def _scalar(value: Any) -> Any:
    """As a saved run can hold it."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, bool | int | float | str) else str(value)


def _converted(cells: Column, feature: Feature, column: UserColumn) -> pl.Series:
    """The cells as the kind of value that training had. A category's are still text."""
    cells = cells.like(feature.decimal, feature.date_order, feature.zones)
    if feature.was_empty and column.holds in ("integer", "float", "boolean", "date"):
        cells = replace(cells, cells=pl.repeat(None, len(cells.cells), dtype=pl.Float64, eager=True))
    if column.holds == "date":
        return _instants(feature.encode(cells) if feature.was_empty else cells.days())
    if column.holds in ("text", "category"):
        _, text, codes = spellings_of(cells.cells)
        missing = missing_labels(text, pl.Series(feature.levels, dtype=pl.String))
        return text.set(missing, None).gather(pl.Series(codes).replace(-1, None))
    if column.holds == "other" or (column.holds == "integer" and cells.cells.dtype.is_integer()):
        return cells.cells
    numbers = pl.Series(cells.numbers(), nan_to_null=True)
    if column.holds == "boolean" and numbers.is_in([0.0, 1.0]).all():
        return numbers.cast(pl.Boolean)
    is_whole = column.holds == "integer" and ((numbers == numbers.round()) & (numbers.abs() < 2.0**63)).all()
    return numbers.cast(pl.Int64) if is_whole else numbers


def _instants(days: Floats) -> pl.Series:
    return pl.Series(np.round(days * MICROSECONDS_A_DAY), nan_to_null=True).cast(pl.Int64).cast(pl.Datetime("us"))


def _in_library(values: pl.Series, column: UserColumn, library: Library) -> Any:
    """In the training rows' very type, unless that would lose something, as an integer type loses a missing value."""
    if column.holds == "category":
        return _categories(values, column, library)
    is_narrowed = column.holds in ("integer", "boolean") and values.dtype.is_float()
    if library == "polars":
        if column.zone is not None:
            return values.dt.replace_time_zone("UTC").dt.convert_time_zone(column.zone)
        if column.dtype is None or is_narrowed or column.holds == "other":
            return values
        cast = values.cast(getattr(pl, column.dtype), strict=False)
        return cast if cast.null_count() == values.null_count() else values
    if library == "numpy":
        return values.to_numpy()
    import pandas as pd

    plain = pd.Series(values.to_numpy(writable=True))
    if column.holds == "date" and column.zone is not None:
        return plain.dt.tz_localize("UTC").astype(column.dtype)
    with suppress(TypeError, ValueError):
        cast = plain if column.dtype is None or is_narrowed or column.holds == "other" else plain.astype(column.dtype)
        kept = column.holds not in ("integer", "boolean") or (cast == plain)[plain.notna()].all()
        return cast if kept and cast.isna().equals(plain.isna()) else plain
    return plain


def _categories(text: pl.Series, column: UserColumn, library: Library) -> Any:
    """New categories follow the training rows' own, which so keep their codes."""
    distinct = text.drop_nulls().unique().sort().to_list()
    spelt = list(map(str, column.categories))
    place = dict(zip(distinct, positions(distinct, spelt).tolist(), strict=True))
    place |= {name: code for code, name in enumerate(spelt)}
    new = [name for name in distinct if place[name] < 0]
    place |= {name: len(spelt) + code for code, name in enumerate(new)}
    codes = text.replace_strict(place, default=None, return_dtype=pl.Int64)
    if library == "pandas":
        import pandas as pd

        if all(isinstance(category, int | float) for category in column.categories):
            with suppress(ValueError):
                new = pd.to_numeric(new).tolist()
        categories = [*column.categories, *new]
        return pd.Series(pd.Categorical.from_codes(codes.fill_null(-1).to_numpy(), categories, column.ordered))
    names = [*spelt, *new]
    return pl.Series(names, dtype=pl.Enum(names) if column.ordered else pl.Categorical).gather(codes)


def _stacked(parts: list[Any], layout: FrameLayout) -> Any:
    if layout.library == "numpy":
        return np.concatenate(parts)
    if layout.library == "polars":
        enums = [column for column in layout.columns if column.ordered]
        whole = pl.concat([p.cast({c.name: pl.String for c in enums}) for p in parts], how="vertical_relaxed")
        return whole.with_columns(_categories(whole.get_column(c.name), c, "polars").alias(c.name) for c in enums)
    import pandas as pd

    frame = pd.concat(parts)
    for column in (column for column in layout.columns if column.holds == "category"):
        categories = dict.fromkeys(category for part in parts for category in part[column.label].cat.categories)
        frame[column.label] = frame[column.label].astype(pd.CategoricalDtype(list(categories), column.ordered))
    return frame
