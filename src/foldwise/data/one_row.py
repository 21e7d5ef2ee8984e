"""One row, given as a dict, encoded without the cost of a table.

Only a cell that reads in one way in any column is taken directly: a blank, a plain number, an ISO date, a level as
training spelt it. Any other is read as a table of that one cell is, and the answer is remembered.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats
from foldwise.data.cells.dates import MICROSECONDS_A_DAY, parse_dates
from foldwise.data.cells.spelling import label_keys, matching_names
from foldwise.data.derived import raw_names, with_derived
from foldwise.data.reader import read_table
from foldwise.data.schema import Feature, Schema
from foldwise.data.table import Table
from foldwise.data.texts import Texts, with_texts

MOST_REMEMBERED, LONGEST_REMEMBERED = 10_000, 200
LARGEST_EXACT = 2**53

_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]{1,20})?")
_MOMENT = re.compile(
    r"(19|20)\d\d-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,6})?(Z|[+-][01]\d:[0-5]\d)?)?", re.ASCII
)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# A cell's value, and its spelling if that is no level.
Read = tuple[float, list[str]]


@dataclass(frozen=True)
class EncodedRow:
    """`X` and `unseen` are what `Schema.encode` and `Schema.unseen` give for a table of the row."""

    X: Floats
    unseen: dict[str, list[str]]


class RowReader:
    """Threads may share one: at worst, two of them read the same new cell."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._names = raw_names([feature.name for feature in schema.features], schema.derived)
        self._operands = raw_names([each.name for each in schema.derived], schema.derived)
        self._remembered: dict[tuple[str, type, Any], Read] = {}
        # A number or a day that is near a code for missing, of whichever column, is not taken directly.
        codes = pl.Series([code.rpartition("=")[2] for code in schema.na], dtype=pl.String)
        numbers = label_keys(codes).cast(pl.Float64, strict=False).to_numpy()
        self._coded = set(np.floor([*numbers, *parse_dates(codes).values]).tolist()) if schema.na else set()

    def encode(self, row: Mapping[Any, Any]) -> EncodedRow | None:
        """None if the row lacks a column. A table of it will then say which, and what was perhaps meant."""
        if lacking := [name for name in self._schema.optional if not _keys_for(name, row)]:
            row = dict.fromkeys(lacking) | dict(row)
        if (keys := self._keys(row)) is None:
            return None
        schema, texts, unseen = self._schema, {}, {}
        X = np.empty((1, len(schema.features)))
        derived = (
            with_derived(self._table(row, [keys[n] for n in self._operands]), schema.derived)
            if schema.derived
            else None
        )
        for j, feature in enumerate(schema.features):
            if derived is not None and feature.name in derived.computed:
                if feature.kind == "text":
                    texts[j] = Texts.coded(derived.column(feature.name).cells)[0]
                X[0, j], spellings = _read(feature, derived, feature.name)
            elif feature.kind == "text":
                texts[j], X[:, j], spellings = *Texts.coded(self._text(row, keys[feature.name])), []
            else:
                X[0, j], spellings = self._cell(feature, row, keys[feature.name])
            if spellings:
                unseen[feature.name] = spellings
        return EncodedRow(with_texts(X, texts), unseen)

    def _keys(self, row: Mapping[Any, Any]) -> dict[str, str] | None:
        """The row's own key for each column that is needed."""
        keys = {}
        for name in self._names:
            if len(found := _keys_for(name, row)) != 1:
                return None
            keys[name] = found[0]
        return keys

    def _table(self, row: Mapping[Any, Any], keys: list[str]) -> Table:
        return replace(read_table([{key: row[key] for key in keys}]), na=self._schema.na)

    def _text(self, row: Mapping[Any, Any], key: str) -> pl.Series:
        if type(row[key]) is str and not self._schema.na:
            return pl.Series([row[key]], dtype=pl.String)
        return self._table(row, [key]).column(key).cells

    def _cell(self, feature: Feature, row: Mapping[Any, Any], key: str) -> Read:
        cell = row[key]
        if cell is None or (isinstance(cell, float) and cell != cell):
            return np.nan, []
        if (value := self._plain(feature, cell)) is not None:
            return value, []
        if type(cell) not in (str, int, float, bool) or (type(cell) is str and len(cell) > LONGEST_REMEMBERED):
            return _read(feature, self._table(row, [key]), key)
        if (found := self._remembered.get(asked := (feature.name, type(cell), cell))) is None:
            if len(self._remembered) >= MOST_REMEMBERED:
                self._remembered.clear()
            found = self._remembered[asked] = _read(feature, self._table(row, [key]), key)
        return found

    def _plain(self, feature: Feature, cell: Any) -> float | None:
        if feature.kind == "category":
            # Training made no level of a code for missing.
            return feature.places.get(str(cell)) if type(cell) in (str, int) else None
        value = _days(cell) if feature.kind == "date" else _number(cell)
        return None if value is None or feature.was_empty or value // 1 in self._coded else value


def _keys_for(name: str, row: Mapping[Any, Any]) -> list[str]:
    return [name] if name in row else matching_names(name, [key for key in row if isinstance(key, str)])


def _read(feature: Feature, table: Table, name: str) -> Read:
    column = table.column(name)
    values, spellings = feature.match(column) if feature.kind == "category" else (feature.encode(column), [])
    return float(values[0]), spellings


def _number(cell: Any) -> float | None:
    if type(cell) in (int, float, np.float64, np.int64):
        return float(cell) if abs(cell) < LARGEST_EXACT else None
    return float(cell) if type(cell) is str and _NUMBER.fullmatch(cell) else None


def _days(cell: Any) -> float | None:
    if isinstance(cell, str | date) and _MOMENT.fullmatch(text := str(cell)):
        with suppress(ValueError):  # Such as 30 February.
            moment = datetime.fromisoformat(text)
            since = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
            return since // timedelta(microseconds=1) / MICROSECONDS_A_DAY
    return None
