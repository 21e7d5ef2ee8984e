"""From `cv=`, as the user gave it, to a way of splitting the training rows."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.intake.roles import Roles
from foldwise.data.intake.rows import UsableRows
from foldwise.data.intake.target import Target
from foldwise.data.splits.listed import ListedFolds, RowPairs, UserSplitter
from foldwise.data.splits.scheme import DEFAULT_FOLDS, Splitter


def listed_folds(cv: Any, rows: UsableRows, seed: int) -> RowPairs | UserSplitter | None:
    """None for our own schemes. Pairs are numbered as the whole table's rows are."""
    if cv is None or isinstance(cv, int | str):
        return None
    if hasattr(cv, "test_fold"):
        if len(cv.test_fold) != len(rows.table):
            raise InputError(say("splits.predefined_length", folds=len(cv.test_fold), rows=len(rows.table)))
        cv = cv.split()
    elif hasattr(cv, "split"):
        return UserSplitter(cv, seed, groups=_group_values(rows))
    return RowPairs.of(cv, len(rows.table))


def timed_by_order(rows: UsableRows, listed: RowPairs | UserSplitter | None) -> UsableRows:
    """Folds that only ever validate later rows say that the order of the rows is their time.

    The test rows must then be the last ones, and not a random sample.
    """
    if listed is None or rows.time is not None:
        return rows
    with suppress(InputError):  # Such a splitter is refused later, or needs the features and is no series'.
        if isinstance(listed, RowPairs):
            folds = ListedFolds.of(listed.pairs, listed.n_rows)
        else:
            folds = listed.split(np.zeros((len(rows.numbers), 1)), rows.truth[rows.numbers], rows.group_codes())
        if folds.runs_forward:
            return replace(rows, time=np.arange(len(rows.table), dtype=np.float64))
    return rows


def splitter_for(
    cv: Any, listed: RowPairs | UserSplitter | None, train: UsableRows, roles: Roles, target: Target, seed: int
) -> Splitter:
    """`listed` is what `listed_folds` made of `cv`."""
    if isinstance(listed, UserSplitter):
        listed = replace(listed, labels=target.labels_by_code)
    return Splitter(
        cv if isinstance(cv, int | str) else DEFAULT_FOLDS,  # type: ignore[arg-type]
        seed=seed,
        group_column=roles.group or "",
        time_column=roles.time or "",
        listed=None if listed is None else listed.within(train.numbers),
        series=roles.time is None and train.time is not None,
    )


def _group_values(rows: UsableRows) -> list[Any]:
    """A file's groups are text, but a splitter orders them as the numbers that pandas would have read."""
    if rows.group is None:
        return []
    with suppress(ValueError):
        if [str(int(name)) for name in rows.group.names] == rows.group.names:
            return list(map(int, rows.group.names))
    return rows.group.values
