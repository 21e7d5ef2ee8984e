"""Columns that are computed from a row's own cells, when a model is trained and whenever it predicts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, cast

import numpy as np
import polars as pl

from foldwise.core.errors import InputError
from foldwise.core.words import quoted, say
from foldwise.data.cells.columns import Column
from foldwise.data.cells.labels import missing_labels, spellings_of
from foldwise.data.cells.spelling import label_keys, matching_names, trimmed
from foldwise.data.table import Table

if TYPE_CHECKING:
    from foldwise.data.expressions import Value

Holds = Literal["number", "date", "text", "flag"]


@dataclass(frozen=True)
class Operand:
    """A column that an expression calls `spelt`, and how training read it."""

    spelt: str
    name: str
    kind: Holds
    decimal: str | None = None
    date_order: str | None = None
    zones: str | None = None

    def cells(self, column: Column) -> pl.Series:
        if self.kind == "text":
            _, text, codes = spellings_of(column.cells)
            names = trimmed(text).set(missing_labels(text, text), None)
            return names.gather(pl.Series(codes).replace(-1, None))
        column = column.like(self.decimal, self.date_order, self.zones)
        values = pl.Series(column.days() if self.kind == "date" else column.numbers(), nan_to_null=True)
        return values != 0 if self.kind == "flag" else values


@dataclass(frozen=True)
class Derived:
    """`expression` is the user's own SQL text. `foldwise.data.expressions.parsed` gives its checked tree."""

    name: str
    expression: str
    operands: tuple[Operand, ...]

    def checked_kind(self) -> Holds:
        """What the column holds, found by computing it for no rows. Raises InputError if it may not be computed."""
        from foldwise.data.expressions import TYPES, Value, compute

        empty = {each.spelt: Value(each.kind, pl.Series(dtype=TYPES[each.kind])) for each in self.operands}
        return cast(Holds, compute(self.expression, empty, 0).kind or "number")

    def added_to(self, table: Table) -> Table:
        """The table with this column, in place of any that it has under the name."""
        from foldwise.data.expressions import Value, compute

        operands = {each.spelt: Value(each.kind, each.cells(table.column(each.name))) for each in self.operands}
        value = compute(self.expression, operands, len(table))
        table = table.with_array(self.name, _as_cells(value))
        coded = table.coded | {self.name} if value.kind == "text" else table.coded
        return replace(table, coded=coded, computed=table.computed | {self.name})


def _as_cells(value: "Value") -> pl.Series:
    from foldwise.data.expressions import instants

    if value.kind == "date":
        return value.cells.to_frame("days").select(instants(pl.col("days"))).to_series()
    return value.cells if value.kind == "text" else value.cells.cast(pl.Float64)


def with_derived(table: Table, derived: Iterable[Derived]) -> Table:
    """The table with those of the columns that were not computed for it yet."""
    for each in derived:
        if each.name not in table.computed:
            table = each.added_to(table)
    return table


def names_read(expressions: Mapping[str, str] | None) -> list[str]:
    """The columns that some expressions name. Raises InputError for one that may not run."""
    if not expressions:
        return []
    from foldwise.data.expressions import column_names  # The parser is slow to load.

    return [name for text in expressions.values() for name in column_names(text)]


def derive(
    table: Table, expressions: Mapping[str, str] | None, categorical: Sequence[str] = ()
) -> tuple[Table, tuple[Derived, ...]]:
    """The table with a column for each expression, in turn, and how to make them again."""
    derived: list[Derived] = []
    for name, text in (expressions or {}).items():
        if table.has(name) or matching_names(name, list(table.unread)):
            raise InputError(say("derive.name_taken", name=quoted(name), source=table.title))
        if not (read := names_read({name: text})):
            raise InputError(say("derive.no_column", name=quoted(name)))
        coded = {table.resolve(each) for each in categorical if table.has(each)}
        derived.append(Derived(name, text, tuple(_operand(table, spelt, coded, derived) for spelt in read)))
        table = derived[-1].added_to(table)
        if table.column(name).is_empty():
            raise InputError(say("derive.all_missing", name=quoted(name), expression=quoted(text)))
    return table, tuple(derived)


def _operand(table: Table, spelt: str, coded: set[str], earlier: Sequence[Derived]) -> Operand:
    name = table.resolve(spelt)
    if source := next((each for each in earlier if each.name == name), None):
        return Operand(spelt, name, source.checked_kind())
    column = table.column(name)
    if column.is_empty():
        raise InputError(say("derive.empty_column", column=quoted(name), source=table.title))
    kind = "category" if name in coded else column.kind()
    if kind == "category":
        text = spellings_of(column.cells)[1]
        is_flag = np.all(label_keys(text.filter(~missing_labels(text, text))).is_in(["true", "false"]).to_numpy())
        return Operand(spelt, name, "flag" if is_flag else "text")
    operand = Operand(spelt, name, kind)
    operand.cells(column)  # Reading it settles its style.
    return replace(operand, **vars(column.style))


def needed_by(names: Iterable[str], derived: Sequence[Derived]) -> tuple[Derived, ...]:
    """Those of `derived` that are among `names`, or that such a one is made from."""
    wanted = set(names)
    for each in reversed(derived):
        if each.name in wanted:
            wanted |= {operand.name for operand in each.operands}
    return tuple(each for each in derived if each.name in wanted)


def raw_names(names: Sequence[str], derived: Sequence[Derived]) -> list[str]:
    """The table's own columns that it takes to have `names`."""
    read = [operand.name for each in needed_by(names, derived) for operand in each.operands]
    made = {each.name for each in derived}
    return [name for name in dict.fromkeys([*names, *read]) if name not in made]
