"""Telling how many of some rows a model was fitted on, from short hashes of those it was."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.words import say
from foldwise.data.hashing import cell_hashes, matrix_hashes, mixed
from foldwise.data.schema import Schema
from foldwise.data.table import Table
from foldwise.models.predictor import Part

# Of more rows, those with the smallest hashes are kept. That is the same sample in any table, and half a megabyte.
MOST_HASHES = 2**17
HASH_VALUES = 2**32
# Where fewer new rows than this equal a fitted one by chance, equal rows are simply counted.
RARE_CHANCE = 0.01
# And where more than this do, equal rows say nothing.
HOPELESS_CHANCE = 0.9
LEVEL = 0.01


@dataclass(frozen=True)
class SeenRows(Part, kind="seen_rows"):
    """The sorted hashes, under `limit`, of the fitted `rows`: of their features, and perhaps one more `column`.

    `twins` of those rows equal another, and in the same share a new row will equal one of them by chance.
    """

    hashes: NDArray[np.uint32]
    limit: int
    rows: int
    twins: int
    column: str | None = None
    read_as: str = "category"

    def __post_init__(self) -> None:
        if self.hashes.ndim != 1 or not 0 < self.limit <= HASH_VALUES or not 0 <= self.twins <= self.rows > 0:
            raise ValueError("the hashes of the fitted rows do not match their counts")

    @property
    def chance(self) -> float:
        return min(1.0, self.twins / self.rows + self.rows / HASH_VALUES)

    def surprises(self, equal: int, tried: int) -> bool:
        """Whether chance does not explain so many equal rows. The share of twins is itself uncertain."""
        doubt = (1 + 3 * math.sqrt(2 * self.twins * (1 - self.chance))) / self.rows
        return equal > 0 and float(bdtrc(equal - 1, tried, min(1.0, self.chance + doubt))) < LEVEL


def _hashes(schema: Schema, table: Table, X: Floats, column: str | None, read_as: str) -> NDArray[np.uint32]:
    # Free text is coded by its place in one table.
    hashes = matrix_hashes(X, np.array([str(feature.kind) != "text" for feature in schema.features]))
    if column is not None:
        hashes = mixed(hashes ^ cell_hashes(table.with_na(schema.na).column(column), read_as))
    return (hashes >> np.uint64(32)).astype(np.uint32)


def remember(schema: Schema, parts: Sequence[tuple[Table, Floats]], helpers: Mapping[str, str]) -> tuple[SeenRows, ...]:
    """The surest record first. Where features repeat, each of the `helpers`, columns by kind, gives a surer one."""

    def record(column: str | None, read_as: str) -> SeenRows:
        hashes = np.concatenate([_hashes(schema, table, X, column, read_as) for table, X in parts])
        distinct, counts = np.unique(hashes, return_counts=True)
        limit = HASH_VALUES if len(distinct) <= MOST_HASHES else int(distinct[MOST_HASHES])
        return SeenRows(distinct[:MOST_HASHES], limit, len(hashes), int(counts[counts > 1].sum()), column, read_as)

    plain = record(None, "category")
    surer = [record(*helper) for helper in helpers.items()] if plain.twins else []
    return (*sorted((each for each in surer if each.chance < plain.chance), key=lambda each: each.chance), plain)


class SeenCount:
    """Takes rows in batches. A model of format 1 has no `records`, and then nothing is said."""

    def __init__(self, schema: Schema, records: Sequence[SeenRows]) -> None:
        self._schema, self._records = schema, list(records)
        self._rows = 0
        # For each record: the rows whose hashes are under its limit, and those of them that it holds.
        self._counts = {id(record): np.zeros(2, np.int64) for record in records}

    def add(self, table: Table, X: Floats) -> None:
        self._rows += len(X)
        # The hashes are of all the features.
        self._records = [] if self._schema.lacking(table) else list(self._counted(table, X))

    def _counted(self, table: Table, X: Floats) -> Iterator[SeenRows]:
        for record in self._records:
            with suppress(InputError):  # The model does not need the further column, so it may be absent or unreadable.
                hashes = _hashes(self._schema, table, X, record.column, record.read_as)
                tried = np.sort(hashes[hashes < record.limit])
                held = np.searchsorted(record.hashes, tried, "right") - np.searchsorted(record.hashes, tried)
                self._counts[id(record)] += len(tried), held.sum()
                yield record

    @property
    def count(self) -> int | None:
        """How many of the rows were fitted on. None if they cannot be told from others."""
        return self._best()[0]

    def findings(self) -> list[Finding]:
        """One, if there are such rows. Its evidence says whether their number is `exact`."""
        rows, exact = self._best()
        if not rows:
            return []
        message = say("rounds.seen.exactly" if exact else "rounds.seen.about", rows=rows, total=self._rows)
        return [Finding("seen_rows", "flagged", None, message, {"rows": rows, "total": self._rows, "exact": exact})]

    def _best(self) -> tuple[int | None, bool]:
        answers = list(map(self._by, self._records))
        # Fitted rows that come under new keys are known by their features alone.
        return next((each for each in answers if each[0]), answers[0] if answers else (None, False))

    def _by(self, record: SeenRows) -> tuple[int | None, bool]:
        tried, equal = self._counts[id(record)].tolist()
        if record.chance > HOPELESS_CHANCE or not tried:
            return None, False
        if not record.surprises(equal, tried):
            return 0, not equal
        if record.chance < RARE_CHANCE and tried == self._rows:
            return equal, not record.twins
        return round(self._rows * (equal / tried - record.chance) / (1 - record.chance)), False
