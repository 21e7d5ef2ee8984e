"""A table of what each decision costs: the truth in rows, the predicted class in columns."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.words import listing, quoted, say
from foldwise.data.cells.labels import positions, read_labels
from foldwise.data.reader import Reading, read_table
from foldwise.data.table import Table

# A first column with such a name says that the table was written the other way round.
_NAMES_PREDICTIONS = re.compile(r"\W*(pred|decision|decided|预测)", re.IGNORECASE)


@dataclass(frozen=True)
class CostTable:
    """`costs` has a row and a column for each of the `labels`."""

    labels: list[str]
    costs: Floats

    def among(self, classes: Sequence[str]) -> Floats:
        """The costs in the order of `classes`, all of which the table must have."""
        places = positions(classes, self.labels)
        if lacking := [quoted(name) for name, place in zip(classes, places, strict=True) if place < 0]:
            raise InputError(
                say("classes.no_costs", lacking=listing(lacking), labels=listing(map(quoted, self.labels)))
            )
        return np.asarray(self.costs[np.ix_(places, places)])

    def by_label(self) -> dict[str, dict[str, float]]:
        """The form that a run records, and that `read_costs` takes again."""
        rows = zip(self.labels, self.costs.tolist(), strict=True)
        return {truth: dict(zip(self.labels, row, strict=True)) for truth, row in rows}


def read_costs(given: Any, order: Sequence[str] | None = None, encoding: str | None = None) -> CostTable:
    """From a file, a frame, a dict of dicts with the truth outside, or a matrix in the classes' `order`.

    >>> read_costs({"a": {"b": 2}, "b": {"a": 5}}).among(["b", "a"]).tolist()
    [[0.0, 5.0], [2.0, 0.0]]
    """
    table = read_table(_as_source(given, order), Reading(encoding))
    corner, truth = _true_classes(table)
    # Other text, such as remarks, is passed over. Another column of numbers would be a decision that is no class.
    others = [name for name in table.names if name != corner]
    is_class = positions(others, truth) >= 0
    predicted = [name for name, named in zip(others, is_class, strict=True) if named or _holds_numbers(table, name)]
    if len(predicted) != len(table) or len(table) < 2:
        raise InputError(say("classes.not_square", source=table.title, rows=len(table), columns=len(predicted)))
    if corner and _NAMES_PREDICTIONS.match(corner):
        raise InputError(say("classes.transposed", source=table.title, name=quoted(corner)))
    places = positions(truth, predicted)
    if sorted(places) != list(range(len(predicted))):
        facts = {"rows": listing(map(quoted, truth)), "columns": listing(map(quoted, predicted))}
        raise InputError(say("classes.rows_unlike_columns", source=table.title, **facts))
    return CostTable(truth, _costs(table, [predicted[place] for place in places]))


def _holds_numbers(table: Table, name: str) -> bool:
    return not table.column(name).is_empty() and table.is_numeric(name)


def _true_classes(table: Table) -> tuple[str | None, list[str]]:
    """The column that names the rows, whose own name is often empty, and their names. With none, the header does."""
    if table.frame.width == len(table) and all(map(table.is_numeric, table.names)):
        return None, table.names
    found = {}
    for column in table.frame:
        labels = read_labels(column)
        if labels.names:
            found[column.name] = [labels.names[code] if code >= 0 else "" for code in labels.codes]
    # The first of the columns in which most cells name another column.
    matches = {
        name: (positions(cells, [n for n in table.names if n != name]) >= 0).sum() for name, cells in found.items()
    }
    corner = max(matches, key=matches.__getitem__, default=None)
    return corner, table.names if corner is None else found[corner]


def _as_source(given: Any, order: Sequence[str] | None) -> Any:
    if isinstance(given, Mapping):
        predicted = dict.fromkeys([*given, *(label for row in given.values() for label in row)])
        columns = {str(label): [row.get(label) for row in given.values()] for label in predicted}
        return {"truth \\ predicted": list(map(str, given))} | columns
    if isinstance(given, list | tuple | np.ndarray):
        if not order or len(given) != len(order) or any(np.shape(row) != (len(order),) for row in given):
            raise InputError(say("classes.bare_matrix"))
        return {label: [row[place] for row in given] for place, label in enumerate(order)}
    if hasattr(given, "reset_index") and type(given.index).__name__ != "RangeIndex":
        return given.reset_index()
    return os.fspath(given) if isinstance(given, os.PathLike) else given


def _costs(table: Table, predicted: list[str]) -> Floats:
    """`predicted` names the columns in the order of the rows. An empty cell is 0 where the class is right."""
    costs = np.column_stack([table.numbers(name) for name in predicted])
    np.fill_diagonal(costs, np.nan_to_num(costs.diagonal()))
    for key, wrong in (("no_cost", ~(costs >= 0)), ("right_costs_more", costs < costs.diagonal()[:, None])):
        if wrong.any():
            row, column = np.argwhere(wrong)[0]
            raise InputError(say(f"classes.{key}", place=table.place(row), column=quoted(predicted[column])))
    if (costs == costs.diagonal()[:, None]).all():
        raise InputError(say("classes.costs_alike", source=table.title))
    return costs + 0.0
