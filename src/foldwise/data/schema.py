"""How the features of the training rows were read, so that new rows are read in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from foldwise.arrays import Floats
from foldwise.data.columns import Column, Kind
from foldwise.data.frames import frame_of
from foldwise.data.labels import positions, spellings_of
from foldwise.data.spelling import SHEET_ERRORS, is_missing_word, label_keys, quoted
from foldwise.data.table import Table
from foldwise.errors import InputError
from foldwise.words import say

MAX_LEVELS = 100_000
UNSEEN = -1.0
# Columns are written to the matrix in tiles that stay in the cache.
TILE_ROWS, TILE_COLUMNS = 8192, 8


@dataclass(frozen=True)
class Feature:
    """A category's `levels` are in order of falling frequency, ties by name."""

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    # How training wrote it, for new rows that could be read in two ways.
    decimal: str | None = None
    date_order: str | None = None

    def encode(self, column: Column) -> Floats:
        """One column as numbers."""
        if self.kind == "category":
            return self.match(column)[0]
        column = column.like(self.decimal, self.date_order)
        return column.days() if self.kind == "date" else column.numbers()

    def match(self, column: Column) -> tuple[Floats, list[str]]:
        """Each row's position in `levels`, and the spellings that have none."""
        _, text, codes = spellings_of(column.cells)
        found = positions(text, self.levels).astype(np.float64)
        found[label_keys(text).is_in(SHEET_ERRORS).to_numpy()] = np.nan
        found[(found == UNSEEN) & is_missing_word(text).to_numpy()] = np.nan
        return np.append(found, np.nan)[codes], sorted(text.filter(found == UNSEEN))


@dataclass(frozen=True)
class Schema:
    """The features of a model, in the order of its matrix's columns."""

    features: tuple[Feature, ...]
    # The codes for a missing value that training was given.
    na: tuple[str, ...] = ()

    @classmethod
    def numeric(cls, n_columns: int) -> "Schema":
        """The schema of a plain array of numbers."""
        return cls(tuple(Feature(f"x{j}", "number") for j in range(n_columns)))

    def encode(self, table: Table) -> Floats:
        """A C-ordered matrix with a column for each feature. A float64 C array is returned as it is.

        A category is its position in `levels` (-1 if unseen), a date is days since 1970, and NaN is missing.
        """
        table, names = self._locate(table)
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
        return X

    def unseen(self, table: Table) -> dict[str, list[str]]:
        """For each category that has any, the levels that training did not see."""
        table, names = self._locate(table)
        pairs = zip(self.features, names, strict=True)
        found = {f.name: f.match(table.column(name))[1] for f, name in pairs if f.kind == "category"}
        return {name: levels for name, levels in found.items() if levels}

    def decode(self, X: Floats) -> pl.DataFrame:
        """Encoded rows as a frame: categories as text (null if missing or unseen), all else as floats."""
        columns = []
        for feature, values in zip(self.features, X.T, strict=True):
            column = pl.Series(feature.name, np.ascontiguousarray(values), nan_to_null=True)
            if feature.kind == "category":
                codes = column.cast(pl.Int64).replace(int(UNSEEN), None)
                column = pl.Series(feature.name, feature.levels, dtype=pl.String).gather(codes)
            columns.append(column)
        return frame_of(columns)

    def _locate(self, table: Table) -> tuple[Table, list[str]]:
        """The table with training's codes for missing, and its own name for each feature."""
        table = table.with_na(self.na)
        names = [feature.name for feature in self.features]
        from_array = all(name[:1] == "x" and name[1:].isdigit() for name in names)
        if table.origin == "numpy" and not all(map(table.has, names)):
            if len(table.names) != len(names):
                raise InputError(say("data.array_width", width=len(table.names), features=len(names)))
            return table, table.names
        if table.origin == "numpy" and names == [f"x{j}" for j in range(len(names))] and table.has(f"x{len(names)}"):
            raise InputError(say("data.array_width", width=len(table.names), features=len(names)))
        if from_array and table.origin != "file" and len(table.names) == len(names) and not any(map(table.has, names)):
            return table, table.names
        return table, [table.resolve(name) for name in names]


def learn_schema(table: Table, names: Sequence[str], categorical: Sequence[str] = ()) -> Schema:
    """The kinds and levels of these columns. Those in `categorical` are categories whatever they hold."""
    coded = {table.resolve(name) for name in categorical}
    return Schema(tuple(_learn(table, name, name in coded) for name in map(table.resolve, names)), table.na)


def _learn(table: Table, name: str, coded: bool) -> Feature:
    if name in table.matrix_names and not coded:
        return Feature(name, "number")
    column = table.column(name)
    kind = "category" if coded else column.kind()
    if kind != "category":
        if column.cells.dtype == pl.String:
            Feature(name, kind).encode(column)
        return Feature(name, kind, decimal=column.style.decimal, date_order=column.style.date_order)
    labels = table.labels(name)
    if len(labels.names) > MAX_LEVELS:
        raise InputError(say("data.too_many_levels", column=quoted(name), count=len(labels.names), limit=MAX_LEVELS))
    counts = np.bincount(labels.codes + 1, minlength=len(labels.names) + 1)[1:]
    return Feature(name, kind, tuple(labels.names[i] for i in np.argsort(-counts, kind="stable")))
