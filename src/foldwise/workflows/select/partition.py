"""Setting the test rows aside, before anything is learnt from the others."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Ints
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.options.declaration import flag
from foldwise.core.options.scorecard import numbers_by_column
from foldwise.core.options.select import SelectOptions
from foldwise.core.options.values import finite_number, names
from foldwise.core.tasks import Task
from foldwise.core.words import listing, say
from foldwise.data.derived import derive, names_read, with_derived
from foldwise.data.intake.amounts import suggested_loss
from foldwise.data.intake.choices import ColumnChoices
from foldwise.data.intake.indexes import index_mismatches
from foldwise.data.intake.roles import Roles, assign_roles, assign_test_roles, divide_arrays
from foldwise.data.intake.rows import UsableRows, refuse_missing, usable_rows
from foldwise.data.intake.side import Side as Side
from foldwise.data.intake.side import training_side, unseen_side
from foldwise.data.intake.target import Target, is_regression
from foldwise.data.ledger import Ledger
from foldwise.data.reader import Reading, read_table
from foldwise.data.splits.asked import listed_folds, splitter_for, timed_by_order
from foldwise.data.splits.holdout import quantile_strata, set_aside
from foldwise.data.splits.kept import kept_test_rows
from foldwise.data.splits.listed import RowPairs
from foldwise.data.splits.marked import MarkedRows, read_marks
from foldwise.data.splits.scheme import Splitter
from foldwise.data.splits.timed import before_gap, time_holdout
from foldwise.data.table import Table
from foldwise.metrics.sample import GROUP_WEIGHTINGS
from foldwise.workflows.select.memory import refuse_if_too_large
from foldwise.workflows.select.objective import requested_loss
from foldwise.workflows.select.rounds import Carried, Round, ledger_of, places_of

DEFAULT_TEST_SHARE = 0.2
VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class Partition:
    """`gap` holds the rows between training and test in time. `splitter` makes the folds of the training rows."""

    roles: Roles
    target: Target
    train: Side
    test: Side | None
    gap: Side | None
    splitter: Splitter
    dropped: int
    data_hash: str
    findings: list[Finding]
    ledger: Ledger
    carried: Carried | None


def partition_rows(options: SelectOptions, *, with_frame: bool = False, earlier: Round | None = None) -> Partition:
    """Read the table, split it, and learn classes and levels from the training rows alone.

    `with_frame` keeps the rows in the user's own types too. An `earlier` round's rows stay where it had them.
    """
    by_name = isinstance(options.group_weight, str) and options.group_weight in GROUP_WEIGHTINGS
    choices = ColumnChoices.of(options, group_weight=None if by_name else options.group_weight)
    loss = requested_loss(options)
    if choices.task is None and loss is not None and loss.degree is not None:
        choices = replace(choices, task=Task.REGRESSION)  # Claims that never exceed 1 are still counts.
    table, roles, test_table, test_roles, choices = _read(options, choices, earlier)
    regression = is_regression(table, roles.target, choices)
    rows, findings = usable_rows(table, roles, regression)
    marks = _marks(rows, roles, options)
    listed = listed_folds(options.cv, rows, options.seed)
    rows = timed_by_order(rows, listed)
    share, total = 0.0, len(table)
    test: UsableRows | None
    test, noticed = (None, []) if test_table is None else usable_rows(test_table, test_roles, regression)
    tables = [rows] if test is None else [rows, test]
    ledger, data_hash = ledger_of(tables, roles), "+".join(each.table.digest() for each in tables)
    carried = None if earlier is None else Carried.of(earlier, ledger, tables, roles, data_hash)
    if test is not None:
        train = rows
        findings += noticed + _check_given_test(train, test, roles) + _roles_left_out(roles, test_roles)
        total += len(test.table)
    elif marks is not None and marks.is_test.any():
        train, test = rows.only(~marks.is_test[rows.numbers]), rows.only(marks.is_test[rows.numbers])
        findings += _check_given_test(train, test, roles)
    elif carried is not None:
        share, time = carried.test_share, rows.of(rows.time)
        places = carried.found.known, carried.was_test
        is_test = kept_test_rows(*places, share, _strata(rows), rows.group_codes(), time, options.seed)
        train, test = rows.only(~is_test), rows.only(is_test) if is_test.any() else None
    else:
        # Rows that the user has placed one by one stay where they are, unless a test share is asked for.
        placed = isinstance(listed, RowPairs) or (marks is not None and marks.validates_once)
        share = options.test_size if options.test_size is not None else 0.0 if placed else DEFAULT_TEST_SHARE
        train, test = _split(rows, share, options, roles)
    if carried is not None:
        carried.refuse_if_moved((ledger["file"] > 0) | ~np.isin(ledger["row"], train.numbers))
    if test is None and options.champion is not None:
        raise InputError(say("splits.no_rows_for_champion"))
    gap = None
    if test is not None and train.time is not None and options.gap:
        before = before_gap(train.time[train.numbers], options.gap)
        if not before.any():
            raise InputError(say("select.gap_takes_all", gap=options.gap))
        train, gap = train.only(before), train.only(~before)

    side, target, noticed = training_side(train, roles, choices, with_frame=with_frame or options.lists_folds)
    sides = [None if part is None else unseen_side(part, target, side) for part in (test, gap)]
    _refuse_new_class(test, target)
    if regression and loss is None and options.metric is None and options.transform is None:
        noticed += suggested_loss(target.column, side.data.y)
    # Hold-out validates on a fifth of all rows. Beside given test rows, it keeps the 60:20 of the usual split.
    validation_share = 0.25 if test is not None and not share else min(VALIDATION_SHARE / (1 - share), 0.5)
    splitter = replace(
        splitter_for(options.cv, listed, train, roles, target, options.seed),
        repeats=options.repeats,
        gap=options.gap,
        validation_share=validation_share,
    )
    splitter = splitter if marks is None else marks.applied_to(splitter, train.numbers)
    if carried is not None and splitter.given is not None:
        carried.refuse_other_folds(places_of(ledger, side), splitter.folds(side.data))
    elif carried is not None:
        splitter = replace(splitter, kept=carried.folds(places_of(ledger, side), side, options))
    reading = table.findings + (test_table.findings if test_table else []) + _index_findings(options)
    return Partition(
        replace(roles, champion=test_roles.champion),
        target,
        side,
        sides[0],
        sides[1],
        splitter,
        total - sum(len(part.numbers) for part in (train, test, gap) if part),
        data_hash,
        [*reading, *findings, *noticed],
        ledger,
        carried,
    )


def _read(
    options: SelectOptions, choices: ColumnChoices, earlier: Round | None
) -> tuple[Table, Roles, Table | None, Roles, ColumnChoices]:
    """The table and the test table, each with its derived columns and its roles, and the choices that know these."""
    operands = names_read(options.expressions)
    # In --na Income=-999 a misspelt column would otherwise be one more code, which no cell holds.
    pairs = (code.rpartition("=") for code in names(options.na))
    columns, coded = None, [column for column, _, code in pairs if column and finite_number(code) is not None]
    if options.features is not None:
        named = [getattr(options, role) for role in Roles.__dataclass_fields__]
        columns = [*options.features, *(options.drop or ()), *(options.categorical or ()), *named, options.by, *coded]
        columns += [*operands, *(options.monotone or ()), *(earlier.rounds.hashed if earlier else ())]
        columns += [*numbers_by_column("edges", options.edges), *numbers_by_column("special", options.special)]
    refuse_if_too_large(options, columns)
    test, test_target = options.test if isinstance(options.test, tuple) else (options.test, None)
    readings = Reading(options.encoding, options.sheet, names(options.na)).among(
        options.data, *([] if test is None else [test])
    )
    table = read_table(options.data, readings[0], columns)
    table, derived = derive(table, options.expressions, options.categorical or ())
    choices = replace(choices, derived=derived)
    for column in coded:
        table.resolve(column)
    if test is None:
        table, roles = assign_roles(table, choices)
        return table, roles, None, roles, choices
    test_table = with_derived(read_table(test, readings[1], columns), derived)
    choices, test_arrays = divide_arrays(choices, len(table), len(test_table))
    # The champion is needed for the test rows alone.
    in_both = isinstance(choices.champion, str) and table.has(choices.champion)
    table, roles = assign_roles(table, choices if in_both else replace(choices, champion=None))
    for role, values in (test_arrays if test_target is None else test_arrays | {"target": test_target}).items():
        test_table = test_table.with_array(getattr(roles, role), values)
    return table, roles, *assign_test_roles(test_table, roles, choices), choices


def _split(
    rows: UsableRows, share: float, options: SelectOptions, roles: Roles
) -> tuple[UsableRows, UsableRows | None]:
    if share == 0:
        return rows, None
    if rows.time is not None:
        is_test = time_holdout(rows.time[rows.numbers], share, options.gap).block[0] == 0
    else:
        is_test = set_aside(_strata(rows), share, np.random.default_rng([options.seed, 0]), rows.group_codes())
    if not is_test.any():
        key = "select.one_row" if roles.group is None else "select.one_group"
        raise InputError(say(key, column=roles.group))
    return rows.only(~is_test), rows.only(is_test)


def _strata(rows: UsableRows) -> Ints:
    truth = rows.truth[rows.numbers]
    return quantile_strata(truth) if rows.labels is None else truth.astype(np.int64)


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


def _marks(rows: UsableRows, roles: Roles, options: SelectOptions) -> MarkedRows | None:
    """The fold column's. Refuses the options that would decide the same thing again."""
    if (column := roles.fold_column) is None:
        return None
    refuse_missing(rows.table, rows.numbers[rows.table.labels(column).codes[rows.numbers] < 0], "fold_column", column)
    marks = read_marks(rows.table, column, rows.numbers)
    clashes = [
        (marks.validates and options.cv is not None, "--cv", "given"),
        (marks.validates and options.repeats > 1, "--repeats", "given"),
        (marks.validates and not marks.validates_once and options.time is not None, "--time", "time"),
    ]
    for clash, other, why in clashes:
        if clash:
            raise InputError(say("options.clash", first="--fold-column", second=other, why=say(f"options.why.{why}")))
    if marks.is_test.any() and (options.test is not None or options.test_size):
        raise InputError(
            say("splits.test_rows_twice", column=column, flag="--test-size" if options.test_size else "--test")
        )
    return marks


def _roles_left_out(roles: Roles, test_roles: Roles) -> list[Finding]:
    """Test rows without weights answer another question than the folds did. Without groups or times, they do not."""
    return [
        Finding(
            "test_role_missing",
            "flagged" if "weight" in role else "passed",
            name,
            say("splits.test_without", flag=flag(role)),
        )
        for role, name in roles.by_role().items()
        if role not in test_roles.by_role()
    ]


def _index_findings(options: SelectOptions) -> list[Finding]:
    columns = {role: getattr(options, role, None) for role in Roles.__dataclass_fields__}
    pair = options.test if isinstance(options.test, tuple) else ()
    test = dict(zip(("test[0]", "test[1]"), pair, strict=False))
    if options.test is not None:
        test["champion"] = columns.pop("champion")
    return index_mismatches({"data": options.data, **columns}) + index_mismatches(test)
