"""Setting the test rows aside, before anything is learnt from the others."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Ints
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.words import listing, say
from foldwise.data.intake.choices import ColumnChoices
from foldwise.data.intake.roles import Roles, assign_roles, assign_test_roles
from foldwise.data.intake.rows import UsableRows, refuse_missing, usable_rows
from foldwise.data.intake.side import Side as Side
from foldwise.data.intake.side import training_side, unseen_side
from foldwise.data.intake.target import Target, is_regression
from foldwise.data.reader import Reading, read_table
from foldwise.data.splits.holdout import quantile_strata, set_aside
from foldwise.data.splits.timed import before_gap, time_holdout
from foldwise.data.table import Table
from foldwise.metrics.sample import GROUP_WEIGHTINGS
from foldwise.workflows.select.options import SelectOptions
from foldwise.workflows.select.rows import refuse_if_too_large

DEFAULT_TEST_SHARE = 0.2


@dataclass(frozen=True)
class Partition:
    """`gap` holds the rows between training and test in time. `given` holds the user's fold for each training row."""

    roles: Roles
    target: Target
    train: Side
    test: Side | None
    gap: Side | None
    given: Ints | None
    test_share: float
    dropped: int
    data_hash: str
    findings: list[Finding]


def partition_rows(options: SelectOptions) -> Partition:
    """Read the table, split it, and learn classes and levels from the training rows alone."""
    by_name = isinstance(options.group_weight, str) and options.group_weight in GROUP_WEIGHTINGS
    choices = ColumnChoices.of(options, group_weight=None if by_name else options.group_weight)
    table, roles, test_table = _read(options, choices)
    regression = is_regression(table, roles.target, choices)
    rows, findings = usable_rows(table, roles, regression)
    share, total = 0.0, len(table)
    if test_table is None:
        share = DEFAULT_TEST_SHARE if options.test_size is None else options.test_size
        train, test = _split(rows, share, options, roles)
    else:
        train, (test, noticed) = rows, usable_rows(test_table, roles, regression)
        findings += noticed + _check_given_test(train, test, roles)
        total += len(test_table)
    gap = None
    if test is not None and train.time is not None and options.gap:
        before = before_gap(train.time[train.numbers], options.gap)
        if not before.any():
            raise InputError(say("select.gap_takes_all", gap=options.gap))
        train, gap = train.only(before), train.only(~before)

    side, target, noticed = training_side(train, roles, choices)
    sides = [None if part is None else unseen_side(part, target, side) for part in (test, gap)]
    _refuse_new_class(test, target)
    reading = table.findings + (test_table.findings if test_table else [])
    return Partition(
        roles,
        target,
        side,
        sides[0],
        sides[1],
        _given_folds(side.table, roles),
        share,
        total - sum(len(part.numbers) for part in (train, test, gap) if part),
        table.digest() + (f"+{test_table.digest()}" if test_table else ""),
        [*reading, *findings, *noticed],
    )


def _read(options: SelectOptions, choices: ColumnChoices) -> tuple[Table, Roles, Table | None]:
    columns = None
    if options.features is not None:
        named = [getattr(options, role) for role in Roles.__dataclass_fields__]
        columns = [*options.features, *(options.drop or ()), *(options.categorical or ()), *named]
    refuse_if_too_large(options, columns)
    test, test_target = options.test if isinstance(options.test, tuple) else (options.test, None)
    readings = Reading(options.encoding, options.sheet, options.na).among(
        options.data, *([] if test is None else [test])
    )
    table = read_table(options.data, readings[0], columns)
    if test is None:
        return *assign_roles(table, choices), None
    # The champion is needed for the test rows alone.
    in_both = isinstance(choices.champion, str) and table.has(choices.champion)
    table, roles = assign_roles(table, choices if in_both else replace(choices, champion=None))
    test_table = read_table(test, readings[1], columns)
    if test_target is not None:
        test_table = test_table.with_array(roles.target, test_target)
    test_table, roles = assign_test_roles(test_table, roles, choices)
    return table, roles, test_table


def _split(
    rows: UsableRows, share: float, options: SelectOptions, roles: Roles
) -> tuple[UsableRows, UsableRows | None]:
    if share == 0:
        return rows, None
    if rows.time is not None:
        is_test = time_holdout(rows.time[rows.numbers], share, options.gap).block[0] == 0
    else:
        truth = rows.truth[rows.numbers]
        strata = quantile_strata(truth) if rows.labels is None else truth.astype(np.int64)
        is_test = set_aside(strata, share, np.random.default_rng([options.seed, 0]), rows.group_codes())
    if not is_test.any():
        key = "select.one_row" if roles.group is None else "select.one_group"
        raise InputError(say(key, column=roles.group))
    return rows.only(~is_test), rows.only(is_test)


def _check_given_test(train: UsableRows, test: UsableRows, roles: Roles) -> list[Finding]:
    if train.time is not None and test.time is not None:
        early = test.numbers[test.time[test.numbers] <= train.time[train.numbers].max()]
        if len(early):
            facts = {"column": roles.time, "rows": len(early), "place": test.table.place(early[0])}
            raise InputError(say("select.test_not_later", **facts))
    elif train.group is not None and test.group is not None:
        used = [
            {g.names[code] for code in np.unique(g.codes[r.numbers])}
            for r, g in ((train, train.group), (test, test.group))
        ]
        if shared := sorted(used[0] & used[1]):
            message = say("select.groups_shared", column=roles.group, count=len(shared), groups=listing(shared, 3))
            return [Finding("group_overlap", "flagged", roles.group, message, {"groups": len(shared)})]
    return []


def _refuse_new_class(test: UsableRows | None, target: Target) -> None:
    """Among several classes a new one is scored as never predicted. A binary model's metrics have no room for it."""
    if test is not None and target.positive is not None:
        labels = test.own_labels()
        if len(new := np.flatnonzero(target.coded(labels) < 0)):
            facts = {"label": labels.names[labels.codes[new[0]]], "place": test.table.place(test.numbers[new[0]])}
            raise InputError(say("select.third_class", classes=listing(target.classes), **facts))


def _given_folds(table: Table, roles: Roles) -> Ints | None:
    if roles.fold_column is None:
        return None
    codes = table.labels(roles.fold_column).codes
    refuse_missing(table, np.flatnonzero(codes < 0), "fold_column", roles.fold_column)
    return codes
