"""How the features of the training rows were read, so that new rows are read in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Literal

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.cells.columns import Column
from foldwise.data.cells.labels import missing_labels, positions, spellings_of
from foldwise.data.cells.spelling import quoted
from foldwise.data.derived import Derived, raw_names, with_derived
from foldwise.data.frames import frame_of
from foldwise.data.table import Table
from foldwise.data.texts import Texts, cells_of, with_texts

FeatureKind = Literal["number", "date", "category", "text"]

MAX_LEVELS = 100_000
UNSEEN = -1.0
# Up to so many cells are looked up one by one, which is quicker than any step on a column.
FEW_CELLS = 200
# Columns are written to the matrix in tiles that stay in the cache.
TILE_ROWS, TILE_COLUMNS = 8192, 8


@dataclass(frozen=True)
class Feature:
    """A category's `levels` are in order of falling frequency, ties by name."""

    name: str
    kind: FeatureKind
    levels: tuple[str, ...] = ()
    # How training wrote it, for new rows that could be read in two ways.
    decimal: str | None = None
    date_order: str | None = None
    zones: str | None = None
    # Training had no value in it, so it has no known kind, and whatever new rows hold there counts as missing.
    was_empty: bool = False
    # 1 if the prediction must never fall as this number or date rises, and -1 if it must never rise.
    direction: int = 0

    def encode(self, column: Column) -> Floats:
        """One column as numbers."""
        if self.was_empty:
            return np.full(len(column.cells), np.nan)
        if self.kind == "category":
            return self.match(column)[0]
        if self.kind == "text":
            return Texts.coded(column.cells)[1]
        column = column.like(self.decimal, self.date_order, self.zones)
        return column.days() if self.kind == "date" else column.numbers()

    def match(self, column: Column) -> tuple[Floats, list[str]]:
        """Each row's position in `levels`, and the spellings that have none."""
        if len(column.cells) <= FEW_CELLS and column.cells.dtype == pl.String:
            exact = [np.nan if cell is None else self.places.get(cell) for cell in column.cells.to_list()]
            if None not in exact:
                return np.array(exact, dtype=np.float64), []
        _, text, codes = spellings_of(column.cells)
        found = self._places_of(text)
        return np.append(found, np.nan)[codes], sorted(text.filter(found == UNSEEN))

    @cached_property
    def places(self) -> dict[str, float]:
        """The position of each level that is read as itself."""
        found = self._places_of(pl.Series(self.levels, dtype=pl.String)).tolist()
        return {level: found[place] for place, level in enumerate(self.levels) if found[place] == place}

    def _places_of(self, text: pl.Series) -> Floats:
        found = positions(text, self.levels).astype(np.float64)
        found[missing_labels(text, pl.Series(self.levels, dtype=pl.String)).to_numpy()] = np.nan
        return found


@dataclass(frozen=True)
class Schema:
    """The features of a model, in the order of its matrix's columns."""

    features: tuple[Feature, ...]
    # The codes for a missing value that training was given.
    na: tuple[str, ...] = ()
    # If training was given an array, its number of columns, which need not all have become features.
    array_width: int | None = None
    # If a prediction is an exposure times a rate, the exposure's name. It is then the last of the `features`.
    exposure: str | None = None
    # The columns that are computed first, each from the table's own and from those before it.
    derived: tuple[Derived, ...] = ()
    # The features that the model never looks at. New rows may lack them, and they are then missing.
    spare: tuple[str, ...] = ()

    @classmethod
    def numeric(cls, n_columns: int) -> "Schema":
        """The schema of a plain array of numbers."""
        return cls(tuple(Feature(f"x{j}", "number") for j in range(n_columns)), array_width=n_columns)

    @property
    def is_directed(self) -> bool:
        """Whether the prediction must be monotone in any feature."""
        return any(feature.direction for feature in self.features)

    @cached_property
    def needed(self) -> list[str]:
        """The table's own columns that the model looks at."""
        return raw_names([each.name for each in self.features if each.name not in self.spare], self.derived)

    @cached_property
    def optional(self) -> list[str]:
        """Those that only `spare` features are made from. An array is read by position, and has none."""
        if not self.spare or self.array_width is not None:
            return []
        return [name for name in raw_names(self.spare, self.derived) if name not in self.needed]

    def lacking(self, table: Table) -> list[str]:
        """The `optional` columns that the table does without."""
        return [] if table.origin == "numpy" else [name for name in self.optional if not table.has(name)]

    def with_exposure(self, column: Feature) -> "Schema":
        exposure = Feature(column.name, "number", decimal=column.decimal)
        return replace(self, features=(*self.features, exposure), exposure=column.name)

    def without_exposure(self) -> "Schema":
        """The schema of the rate's own features."""
        return self if self.exposure is None else replace(self, features=self.features[:-1], exposure=None)

    def encode(self, table: Table) -> Floats:
        """A C-ordered matrix with a column for each feature. A float64 C array is returned as it is.

        A category is its position in `levels` (-1 if unseen), a date is days since 1970, and NaN is missing. Free
        text is a position among the texts that the matrix carries.
        """
        table, names = self.locate(table)
        plain = all(feature.kind == "number" for feature in self.features) and not table.na
        if table.matrix is not None and plain and names == list(table.matrix_names):
            X = np.ascontiguousarray(table.matrix, dtype=np.float64)
            if not any(np.isinf(X[start : start + TILE_ROWS]).any() for start in range(0, len(X), TILE_ROWS)):
                return X
        X = np.empty((len(table), len(names)))
        for first in range(0, len(names), TILE_COLUMNS):
            tile = range(first, min(first + TILE_COLUMNS, len(names)))
            columns = {j: self.features[j].encode(table.column(names[j])) for j in tile}
            for start in range(0, len(X), TILE_ROWS):
                for j, values in columns.items():
                    X[start : start + TILE_ROWS, j] = values[start : start + TILE_ROWS]
        free = [j for j, feature in enumerate(self.features) if feature.kind == "text"]
        return with_texts(X, {j: Texts.coded(table.column(names[j]).cells)[0] for j in free})

    def unseen(self, table: Table) -> dict[str, list[str]]:
        """For each category that has any, the levels that training did not see."""
        table, names = self.locate(table)
        pairs = zip(self.features, names, strict=True)
        found = {f.name: f.match(table.column(name))[1] for f, name in pairs if f.kind == "category"}
        return {name: levels for name, levels in found.items() if levels}

    def decode(self, X: Floats) -> pl.DataFrame:
        """Encoded rows as a frame: categories as text (null if missing or unseen), all else as floats."""
        columns = []
        for j, (feature, values) in enumerate(zip(self.features, X.T, strict=True)):
            column = pl.Series(np.ascontiguousarray(values), nan_to_null=True)
            if feature.kind == "category":
                codes = column.cast(pl.Int64).replace(int(UNSEEN), None)
                column = pl.Series(feature.levels, dtype=pl.String).gather(codes)
            elif feature.kind == "text":
                column = cells_of(X, j)
            columns.append(column.alias(feature.name))
        return frame_of(columns)

    def locate(self, table: Table) -> tuple[Table, list[str]]:
        """The table with training's codes for missing and derived columns, and its own name for each feature."""
        table = with_derived(self._completed(table).with_na(self.na), self.derived)
        names = [feature.name for feature in self.features]
        width = None if self.derived else _array_width(table)
        if width is not None and width != self.array_width:
            if width != len(names):
                raise InputError(say("data.array_width", width=width, features=self.array_width or len(names)))
            return table, [f"x{j}" for j in range(width)]
        if table.origin != "file" and len(table.names) == self.array_width and not any(map(table.has, names)):
            # Training had no names to match.
            return table, [
                table.names[int(name[1:])] if name[1:].isdecimal() else table.resolve(name) for name in names
            ]
        return table, [table.resolve(name) for name in names]

    def _completed(self, table: Table) -> Table:
        lacking = self.lacking(table)
        for name in self.needed if lacking else ():
            table.resolve(name)  # A refusal must list only the user's own columns.
        for name in lacking:
            table = table.with_array(name, pl.repeat(None, len(table), dtype=pl.String, eager=True))
        return table


def learn_schema(
    table: Table, names: Sequence[str], categorical: Sequence[str] = (), text: Sequence[str] = ()
) -> Schema:
    """The kinds and levels of these columns. Those in `categorical` or `text` are that, whatever they hold."""
    coded = {table.resolve(name) for name in categorical}
    features = tuple(
        Feature(name, "text") if name in text else _learn(table, name, name in coded)
        for name in map(table.resolve, names)
    )
    return Schema(features, table.na, _array_width(table))


def _array_width(table: Table) -> int | None:
    """Columns added to an array's own, such as a target, do not count."""
    return next(j for j in count() if not table.has(f"x{j}")) if table.origin == "numpy" else None


def _learn(table: Table, name: str, coded: bool) -> Feature:
    if name in table.matrix_names and not coded:
        return Feature(name, "number")
    column = table.column(name)
    if not coded and column.is_empty():
        return Feature(name, "number", was_empty=True)
    kind = "category" if coded else column.kind()
    if kind != "category":
        if column.cells.dtype == pl.String:
            Feature(name, kind).encode(column)
        return Feature(name, kind, **vars(column.style))
    labels = table.labels(name)
    if len(labels.names) > MAX_LEVELS:
        raise InputError(say("data.too_many_levels", column=quoted(name), count=len(labels.names), limit=MAX_LEVELS))
    counts = np.bincount(labels.codes + 1, minlength=len(labels.names) + 1)[1:]
    return Feature(name, kind, tuple(labels.names[i] for i in np.argsort(-counts, kind="stable")))
