"""One of the two samples, as batches that can be gone through again: one batch if it fits in memory."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.cells.columns import Census, Column, Kind, Style, UnclearError
from foldwise.data.files.paths import is_path
from foldwise.data.frames import as_series
from foldwise.data.reader import Reading, estimated_bytes, read_batches, read_table
from foldwise.data.table import Table

# A sample is held whole if it takes at most this share of the memory; each batch of a larger one may take as much.
MEMORY_SHARE = 0.25
# Larger batches are no faster.
MOST_BATCH_BYTES = 128_000_000

_ARRAY_NAMES = {"weight": "<weight>", "by": "<by>"}


@dataclass(frozen=True)
class Batch:
    """Some rows, with their weights and their cells of `--by`."""

    table: Table
    weight: Floats | None
    by: Column | None


class DriftSample:
    """`weight` and `by` are each a name, an array or None. Only `columns` are read, if any are named."""

    def __init__(
        self, source: Any, reading: Reading, columns: Sequence[str] | None, weight: Any, by: Any, memory: int
    ) -> None:
        roles = {role: given for role, given in (("weight", weight), ("by", by)) if given is not None}
        self._arrays = {
            _ARRAY_NAMES[r]: as_series(r, given) for r, given in roles.items() if not isinstance(given, str)
        }
        self._roles = {role: given if isinstance(given, str) else _ARRAY_NAMES[role] for role, given in roles.items()}
        self._source, self._reading = source, reading
        self._hint = None if columns is None else [*columns, *self._roles.values()]
        self._budget = int(min(memory * MEMORY_SHARE, MOST_BATCH_BYTES))
        self._styles: dict[str, Style] = {}
        self.streamed = is_path(source) and estimated_bytes(source, self._hint) > memory * MEMORY_SHARE
        self.first: Table = next(self._read(self._hint)) if self.streamed else read_table(source, reading, self._hint)
        self.first = replace(self.first, styles=self._styles)
        self.reserved = {self.first.resolve(name) for name in self._roles.values() if name not in self._arrays}

    def _read(self, columns: Sequence[str] | None) -> Iterator[Table]:
        batches = read_batches(self._source, self._reading, columns, self._budget)
        return (replace(table, styles=self._styles) for table in batches)

    def _tables(self, columns: Sequence[str] | None) -> Iterator[Table]:
        return self._read(columns) if self.streamed else iter([self.first])

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        """All rows, with at least these columns."""
        rows = 0
        for table in self._tables([*columns, *self._roles.values()]):
            whole = table
            for name, array in self._arrays.items():
                whole = whole.with_array(name, array.slice(rows, len(table)) if self.streamed else array)
            rows += len(table)
            weight = whole.weights(self._roles["weight"]) if "weight" in self._roles else None
            yield Batch(table, weight, whole.column(self._roles["by"]) if "by" in self._roles else None)
        for array in self._arrays.values():
            if len(array) != rows:
                raise InputError(say("data.lengths_differ", name=array.name, length=len(array), rows=rows))

    def kinds(self, names: Sequence[str]) -> dict[str, Kind]:
        """What all their rows show these columns to be. One that is all missing is left out."""
        typed: dict[str, Kind] = {}
        texts: dict[str, Census] = {}
        for table in self._tables(names) if names else ():
            for name in names:
                if name in typed or (column := table.column(name)).is_empty():
                    continue
                if column.coded or column.cells.dtype != pl.String:
                    typed[name] = column.kind()
                else:
                    texts.setdefault(name, Census()).add(column)
            if len(typed) == len(names):
                break
        return {name: census.kind() for name, census in texts.items()} | typed

    def find_style(self, name: str, kind: Kind) -> Style | None:
        """Read on until some rows show a column's decimal mark or its order of day and month."""
        for table in self._tables([name]):
            column = table.column(name)
            with suppress(UnclearError):
                _read(column, kind)
            if column.style != Style():
                return column.style
        return None


@dataclass(frozen=True)
class Paired:
    """A column of both samples: `name` as the result spells it, and `spelt` as each side does."""

    name: str
    kind: Kind
    spelt: dict[DriftSample, str]

    def values(self, side: DriftSample, batch: Batch) -> Floats:
        """A batch's numbers or dates. What reads in two ways is settled by later rows, or else by the other sample."""
        column = batch.table.column(self.spelt[side])
        try:
            return _read(column, self.kind)
        except UnclearError:
            for each in sorted(self.spelt, key=lambda each: each is not side):
                if style := each.find_style(self.spelt[each], self.kind):
                    return _read(column.like(style.decimal, style.date_order), self.kind)
            raise


def _read(column: Column, kind: Kind) -> Floats:
    return column.days() if kind == "date" else column.numbers()
