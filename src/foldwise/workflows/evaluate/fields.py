"""The columns that the options name, and the arrays that stand for columns, a batch of rows at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.core.arrays import Ints
from foldwise.core.errors import InputError
from foldwise.core.options.evaluate import EvaluateOptions
from foldwise.core.options.values import names
from foldwise.core.words import say
from foldwise.data.frames import as_series
from foldwise.data.reader import Reading, estimated_bytes, joined_batches, read_batches, read_table
from foldwise.data.table import Table
from foldwise.metrics.classes import PROBABILITY_PREFIX
from foldwise.metrics.sample import GROUP_WEIGHTINGS
from foldwise.metrics.settings import MOST_CLASSES

MOST_MODELS = 50


@dataclass(frozen=True, eq=False)
class Field:
    """A `column` of the table, or of an `array` that is held as a table of its own. Results call it `name`."""

    name: str
    column: str
    array: Table | None = None


# Each field's rows in one batch: the table that holds them, and their column in it.
Batch = dict[Field, tuple[Table, str]]


def _own_name(values: Any, otherwise: str) -> str:
    name = getattr(values, "name", None)
    return name if isinstance(name, str) and name else otherwise


class Fields:
    """`shared` holds the fields that all models use, by the name of their array; `predictions` holds the others."""

    def __init__(self, options: EvaluateOptions) -> None:
        self._options = options
        self._reading = Reading(options.encoding, options.sheet, names(options.na))
        named_weighting = isinstance(options.group_weight, str) and options.group_weight in GROUP_WEIGHTINGS
        share = None if named_weighting else options.group_weight
        given = {"target": options.target, "weight": options.weight, "group": options.group, "by": options.by}
        self.shared = {
            role: self._field(_own_name(value, role), value)
            for role, value in (given | {"group_weight": share}).items()
            if value is not None
        }
        # Whether columns of probabilities have no names to tell their classes by.
        self.by_position = False
        self.predictions = self._predictions(options.role, getattr(options, options.role))
        limit = MOST_CLASSES if options.role == "proba" else MOST_MODELS
        if not 0 < len(self.predictions) <= limit:
            raise InputError(say("evaluate.column_count", role=options.role, count=len(self.predictions), limit=limit))
        if options.role == "proba" and len(self.predictions) == 1:
            raise InputError(say("evaluate.one_proba"))
        self.all = [*self.shared.values(), *self.predictions]
        self._whole: Table | None = None

    def _field(self, name: str, given: Any, renamed: bool = False) -> Field:
        if isinstance(given, int | np.integer) and self._options.data is not None:
            given = str(given)
        if not isinstance(given, str):
            return Field(name, name, read_table({name: as_series(name, given)}).with_na(self._reading.na))
        if self._options.data is None:
            raise InputError(say("evaluate.no_data", name=given))
        return Field(name if renamed else given, given)

    def _predictions(self, role: str, given: Any) -> list[Field]:
        listed = isinstance(given, list | tuple)
        # Without a table, or with repeats, a list of words is the predicted labels themselves.
        words = listed and all(isinstance(item, str | int if role == "proba" else str) for item in given)
        if isinstance(given, str) or (words and self._options.data is not None and len(set(given)) == len(given)):
            return [self._field(name, name) for name in names(given)]
        if isinstance(given, Mapping):
            return [self._field(str(name), values, renamed=True) for name, values in given.items()]
        if hasattr(given, "columns"):
            self.by_position = type(given.columns).__name__ == "RangeIndex"
            return [self._field(column.name, column) for column in read_table(given).frame]
        if role == "proba":
            self.by_position = True
            return [self._field(f"proba[{at}]", column) for at, column in enumerate(read_table(given).frame)]
        if listed and given and all(np.ndim(item) == 1 and len(item) > 1 for item in given[:MOST_MODELS]):
            own = [_own_name(values, f"{role}{at}") for at, values in enumerate(given, 1)]
            own = own if len(set(own)) == len(own) else [f"{role}{at}" for at in range(1, len(own) + 1)]
            return [self._field(name, values) for name, values in zip(own, given, strict=True)]
        return [self._field(_own_name(given, role), given)]

    def _hint(self, fields: Sequence[Field]) -> list[str]:
        wanted = [field.column for field in fields if field.array is None]
        wanted += [PROBABILITY_PREFIX + name for name in wanted if self._options.role == "proba"]
        return [*wanted, *(self._options.features or ())]

    def estimated_bytes(self) -> int:
        """About what the fields take in memory as they were given."""
        arrays = sum(estimated_bytes(field.array) for field in self.all if field.array is not None)
        return arrays + (0 if self._options.data is None else estimated_bytes(self._options.data, self._hint(self.all)))

    def _column(self, table: Table, field: Field) -> str:
        prefixed = PROBABILITY_PREFIX + field.column
        of_class = self._options.role == "proba" and field in self.predictions
        return table.resolve(prefixed if of_class and table.has(prefixed) else field.column)

    def _tables(self, budget: int | None) -> Iterator[Table]:
        source = self.shared["target"].array if self._options.data is None else self._options.data
        if budget is not None:
            return read_batches(source, self._reading, self._hint(self.all), budget)
        if self._whole is None:
            self._whole = read_table(source, self._reading, self._hint(self.all))
        return iter([self._whole])

    def batches(self, budget: int | None) -> Iterator[tuple[Table, Batch]]:
        """Each batch of the table, and every field's rows in it. Without a budget in bytes there is one batch."""
        arrays, start = {field: field.array for field in self.all if field.array is not None}, 0
        for table in self._tables(budget):
            self._check_features(table)
            start, rows = start + len(table), np.arange(start, start + len(table)) if budget else None
            if any(len(array) < start or (rows is None and len(array) > start) for array in arrays.values()):
                continue
            held = {field: (array if rows is None else array.take(rows), field.name) for field, array in arrays.items()}
            yield table, {field: held.get(field) or (table, self._column(table, field)) for field in self.all}
        for field, array in arrays.items():
            if len(array) != start:
                raise InputError(say("data.lengths_differ", name=field.name, length=len(array), rows=start))

    def _check_features(self, table: Table) -> None:
        target, features = self.shared["target"], list(map(table.resolve, self._options.features or ()))
        if target.array is None and features and (name := table.resolve(target.column)) in features:
            raise InputError(say("outside.target_as_feature", column=name))

    def columns_used(self, table: Table) -> tuple[str, ...]:
        """The table's names for the columns that an option names."""
        fields = [self._column(table, field) for field in self.all if field.array is None]
        return (*fields, *map(table.resolve, self._options.features or ()))

    def tables_of(self, wanted: Sequence[Ints], budget: int | None) -> list[Table]:
        """For each rising array of places in the table, those rows. One pass serves all."""
        pieces, start = [list[Table]() for _ in wanted], 0
        for table in self._tables(budget):
            for found, rows in zip(pieces, wanted, strict=True):
                first, last = np.searchsorted(rows, [start, start + len(table)])
                found.append(table.take(rows[first:last] - start))
            start += len(table)
        return list(map(joined_batches, pieces))
