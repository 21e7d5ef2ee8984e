"""The checks of the table itself, before the test rows are read and after."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from foldwise.core.findings import Finding, guarded
from foldwise.core.words import say
from foldwise.data.splits.folds import Folds
from foldwise.workflows.select.checks.leaks import find_leaks
from foldwise.workflows.select.checks.series import find_ignored_time
from foldwise.workflows.select.checks.values import find_odd_values, find_placeholder_times
from foldwise.workflows.select.partition import Partition

VALUE_CODES = ("missing_code", "extreme_value")


def training_traps(partition: Partition, folds: Folds) -> list[Finding]:
    """Only training rows are read, so the diagnosis may build on these."""
    data, roles = partition.train.data, partition.roles
    # An exposure that varies widely explains most of a count, and is no leak.
    own = data.schema.without_exposure()
    findings = guarded("leak", partial(find_leaks, replace(data, X=data.X[:, : len(own.features)], schema=own)))
    findings += guarded("missing_code", partial(find_odd_values, [data], roles.target))
    if folds.scheme in ("kfold", "holdout", "loo") and not (roles.time or roles.group or roles.fold_column):
        findings += guarded("time_ignored", partial(find_ignored_time, partition.train, roles.by_role().values()))
    return findings


def remaining_traps(partition: Partition, so_far: Sequence[Finding]) -> list[Finding]:
    """One odd value among the test rows is enough to decide the score."""
    found = [each for each in so_far if each.code in VALUE_CODES]
    findings = []
    if partition.test is not None:
        parts, reported = [partition.train.data, partition.test.data], {each.subject for each in found}
        findings = guarded("extreme_value", partial(find_odd_values, parts, partition.roles.target, reported))
    if (time := partition.roles.time) and all(each.subject != time for each in (*found, *findings)):
        findings += guarded("missing_code", partial(_placeholder_times, partition, time))
    passed = [code for code in VALUE_CODES if all(each.code != code for each in (*found, *findings))]
    return [*findings, *(Finding(code, "passed", None, say(f"traps.no_{code}")) for code in passed)]


def _placeholder_times(partition: Partition, name: str) -> list[Finding]:
    column = partition.train.table.column(name)
    if not (column.cells.dtype.is_temporal() or column.cells.dtype == pl.String) or column.is_numeric():
        return []
    sides = [side.data.time for side in (partition.train, partition.test) if side and side.data.time is not None]
    return find_placeholder_times(name, np.concatenate(sides))
