"""The usable rows of one table, with the columns that are not features."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.options.declaration import flag
from foldwise.core.words import say
from foldwise.data.cells.labels import Labels
from foldwise.data.intake.amounts import unexposed_rows
from foldwise.data.intake.roles import Roles
from foldwise.data.table import Table


@dataclass(frozen=True)
class UsableRows:
    """Some rows of `table`, by their `numbers` in it. `truth` holds a regression's values, or codes of `labels`."""

    table: Table
    numbers: Ints
    truth: Floats
    labels: Labels | None
    weight: Floats | None
    group: Labels | None
    time: Floats | None
    group_weight: Floats | None

    def only(self, chosen: Any) -> "UsableRows":
        return replace(self, numbers=self.numbers[chosen])

    def taken(self) -> Table:
        """The table of these rows alone."""
        return self.table if len(self.numbers) == len(self.table) else self.table.take(self.numbers)

    def of(self, column: Floats | None) -> Floats | None:
        """A whole column's values for these rows."""
        return None if column is None else column[self.numbers]

    def group_codes(self) -> Ints | None:
        return None if self.group is None else self.group.codes[self.numbers].astype(np.int64)

    def own_labels(self) -> Labels:
        assert self.labels is not None
        return replace(self.labels, codes=self.labels.codes[self.numbers])


def usable_rows(table: Table, roles: Roles, regression: bool) -> tuple[UsableRows, list[Finding]]:
    """Rows with no target, or a weight or an exposure of 0, are left out and counted."""
    labels = None if regression else table.labels(roles.target)
    truth = table.numbers(roles.target) if labels is None else np.where(labels.codes < 0, np.nan, labels.codes)
    weight = None if roles.weight is None else table.weights(roles.weight)
    no_target = np.isnan(truth)
    weightless = np.zeros_like(no_target) if weight is None else (weight == 0) & ~no_target
    unexposed = np.zeros_like(no_target)
    if roles.exposure is not None and regression:
        unexposed = unexposed_rows(table, roles.exposure, truth, ~no_target & ~weightless)
    numbers = np.flatnonzero(~no_target & ~weightless & ~unexposed)
    if not len(numbers):
        raise InputError(say("select.no_usable_rows", column=roles.target, source=table.title))
    group = None if roles.group is None else table.groups(roles.group)
    time = None if roles.time is None else table.times(roles.time)
    if group is not None:
        refuse_missing(table, numbers[group.codes[numbers] < 0], "group", roles.group)
    if time is not None:
        refuse_missing(table, numbers[np.isnan(time[numbers])], "time", roles.time)
    group_weight = None if roles.group_weight is None else table.weights(roles.group_weight)
    findings = [
        Finding(
            "rows_dropped",
            "flagged",
            column,
            say(f"select.dropped.{cause}", rows=len(left), column=column, place=table.place(left[0])),
            {"rows": len(left), "cause": cause, "lines": table.lines[left[:20]].tolist()},
        )
        for cause, column, mask in (
            ("no_target", roles.target, no_target),
            ("no_weight", roles.weight, weightless),
            ("no_exposure", roles.exposure, unexposed),
        )
        if len(left := np.flatnonzero(mask))
    ]
    return UsableRows(table, numbers, truth, labels, weight, group, time, group_weight), findings


def refuse_missing(table: Table, rows: Ints, role: str, column: str | None) -> None:
    """A row with no group, time or fold could stand on either side of a split."""
    if len(rows):
        facts = {"column": column, "flag": flag(role), "rows": len(rows), "place": table.place(rows[0])}
        raise InputError(say("select.missing_in_role", **facts))
