"""The two samples, as batches that can be read again, and their columns, read alike in both."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.options.values import byte_size
from foldwise.core.words import say
from foldwise.data.cells.columns import Census, Column, Kind, Notation, UnclearError
from foldwise.data.cells.labels import Labels, read_labels, spellings_of
from foldwise.data.digest import Digest
from foldwise.data.files.paths import is_path
from foldwise.data.frames import as_series
from foldwise.data.reader import Reading, estimated_bytes, read_batches, read_table
from foldwise.data.table import Table
from foldwise.metrics.population import coarsest_floats, rounded_to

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
    """One table. It is a single batch if it fits in memory, and only `columns` are read, if any are named.

    `weight` and `by` are each a name, an array or None. A reference need not have the column `by`.
    """

    def __init__(
        self,
        source: Any,
        reading: Reading,
        columns: Sequence[str] | None,
        weight: Any,
        by: Any,
        memory: int,
        *,
        is_reference: bool = False,
    ) -> None:
        roles = {role: given for role, given in (("weight", weight), ("by", by)) if given is not None}
        self._arrays = {
            _ARRAY_NAMES[r]: as_series(r, given) for r, given in roles.items() if not isinstance(given, str)
        }
        self._roles = {role: given if isinstance(given, str) else _ARRAY_NAMES[role] for role, given in roles.items()}
        self._source, self._reading, self.is_reference = source, reading, is_reference
        self._hint = None if columns is None else [*columns, *self._roles.values()]
        self._budget = int(min(memory * MEMORY_SHARE, MOST_BATCH_BYTES))
        self._styles: dict[str, Notation] = {}
        self.streamed = is_path(source) and estimated_bytes(source, self._hint) > memory * MEMORY_SHARE
        self.first: Table = next(self._read(self._hint)) if self.streamed else read_table(source, reading, self._hint)
        self.first = replace(self.first, styles=self._styles)
        if is_reference and "by" in self._roles and not self.first.has(self._roles["by"]):
            del self._roles["by"]
        self.has_levels = "by" in self._roles
        self.reserved = {self.first.resolve(name) for name in self._roles.values() if name not in self._arrays}

    def weigh_by(self, name: str) -> None:
        """Take the rows' weights from this column."""
        self._roles["weight"] = name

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

    def is_same_table(self, other: "DriftSample") -> bool:
        """Whether both hold the same cells in the same order, in the columns that are not compared too."""
        return self._source is other._source or self._fingerprint() == other._fingerprint()

    def _fingerprint(self) -> str:
        digest = Digest()
        for table in self._tables(None) if self._hint is None else self._read(None):
            digest.add(table.cells.iter_columns(), table.matrix)
        return digest.text()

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

    def find_style(self, name: str, kind: Kind) -> Notation | None:
        """Read on until some rows show a column's decimal mark or its order of day and month."""
        for table in self._tables([name]):
            column = table.column(name)
            with suppress(UnclearError):
                _read(column, kind)
            if column.style.decimal or column.style.date_order:
                return column.style
        return None


@dataclass(frozen=True)
class Paired:
    """A column of both samples: `name` as the result spells it, and `spelt` as each side does."""

    name: str
    kind: Kind
    spelt: dict[DriftSample, str]

    @cached_property
    def precision(self) -> type[np.floating[Any]]:
        """The type of float that the two samples are compared in."""
        if self.kind != "number":
            return np.float64
        return coarsest_floats((side.first, name, self._exact(side, side.first)) for side, name in self.spelt.items())

    def values(self, side: DriftSample, batch: Batch) -> Floats:
        """A batch's numbers or dates."""
        return rounded_to(self.precision, self._exact(side, batch.table))

    def _exact(self, side: DriftSample, table: Table) -> Floats:
        """A cell that reads in two ways, such as 01/02/2024, is settled by later rows or else by the other sample."""
        column = table.column(self.spelt[side])
        try:
            return _read(column, self.kind)
        except UnclearError:
            for each in sorted(self.spelt, key=lambda each: each is not side):
                if style := each.find_style(self.spelt[each], self.kind):
                    return _read(column.like(style.decimal, style.date_order), self.kind)
            raise


def _read(column: Column, kind: Kind) -> Floats:
    return column.days() if kind == "date" else column.numbers()


class Spellings:
    """A number for each distinct cell of a column, across batches and samples. 0 is null."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._rows = np.zeros(1, np.int64)

    def __len__(self) -> int:
        return len(self._numbers)

    def codes(self, cells: pl.Series, limit: int, rows: Ints | None = None) -> Ints | None:
        """Each cell's number, or None once there are more than `limit` spellings. A cell stands for its `rows`."""
        _, text, codes = spellings_of(cells)
        if len(text) > limit:
            return None
        numbers = [self._numbers.setdefault(spelling, len(self._numbers) + 1) for spelling in text.to_list()]
        found = np.array([*numbers, 0])[codes]
        self._rows = padded(self._rows, len(self) + 1) + np.bincount(found, rows, len(self) + 1).astype(np.int64)
        return found if len(self) <= limit else None

    def text(self) -> pl.Series:
        """The spellings, from number 1 on."""
        return pl.Series(list(self._numbers), dtype=pl.String)

    def labels(self, as_typed: bool = False) -> Labels:
        """The label of each number."""
        return read_labels(pl.Series([None, *self._numbers], dtype=pl.String), as_typed=as_typed, counts=self._rows)


def padded(sums: np.ndarray, *shape: int) -> np.ndarray:
    """`sums`, grown to `shape` with zeros."""
    return sums if sums.shape == shape else np.pad(sums, [(0, n - m) for n, m in zip(shape, sums.shape, strict=True)])


def allowed_memory(asked: str | int | None) -> int:
    """The bytes of `--memory`, or half of those that are free."""
    import psutil

    return int(psutil.virtual_memory().available) // 2 if asked is None else byte_size(asked)
