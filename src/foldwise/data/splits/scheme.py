"""The user's way of splitting, as a value that can be applied to any set of training rows."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Fold, Folds
from foldwise.data.splits.holdout import holdout
from foldwise.data.splits.kfold import kfold, leave_one_out
from foldwise.data.splits.listed import RowPairs, UserSplitter
from foldwise.data.splits.timed import time_folds, time_holdout

DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class Splitter:
    """`given` holds each row's fold, where a column gives them; -1 is a row that only trains. `listed` makes the folds,
    where `cv=` does. `series` says that the rows' times are merely their order. The column names serve the messages.
    """

    cv: int | Literal["loo", "holdout"] = DEFAULT_FOLDS
    repeats: int = 1
    gap: int = 0
    seed: int = 0
    validation_share: float = 0.25
    given: Ints | None = None
    group_column: str = "group"
    time_column: str = "time"
    listed: RowPairs | UserSplitter | None = None
    series: bool = False
    # An earlier round's folds, carried over to all the training rows. Parts of these rows are split anew.
    kept: Folds | None = None

    def folds(self, data: Dataset) -> Folds:
        """The folds that all candidates share."""
        if self.kept is not None and self.kept.block.shape[1] == len(data):
            return self.kept
        if self.listed is not None:
            return self._listed_folds(self.listed, data)
        if self.given is not None:
            return self._given_folds(self.given, data)
        if data.time is not None:
            if isinstance(self.cv, int):
                return time_folds(data.time, self.cv, self.gap)
            return time_holdout(data.time, self.validation_share, self.gap)
        count = self.cv if isinstance(self.cv, int) else len(data) if self.cv == "loo" else 2
        if data.group is not None and (groups := len(np.unique(data.group))) < count:
            key = "splits.few_groups_in" if groups > 1 else "splits.one_group_in"
            raise InputError(say(key, count=count, column=self.group_column, groups=groups))
        strata = data.task.fold_strata(data.y)
        if self.cv == "loo":
            return leave_one_out(len(data))
        if self.cv == "holdout":
            return holdout(strata, self.validation_share, self.seed, data.group)
        return kfold(len(data), count, self.seed, repeats=self.repeats, strata=strata, group=data.group)

    def outer(self) -> "Splitter":
        """The splitter of a nested run's outer folds: one repeat, and K-fold in place of hold-out or leave-one-out.

        The user's own folds stay as they are.
        """
        return replace(self, cv=self.cv if isinstance(self.cv, int) else DEFAULT_FOLDS, kept=None, repeats=1)

    def within(self, data: Dataset, rows: Ints) -> "Splitter":
        """The same way of splitting for some of the rows, with fewer folds where these do not allow as many."""
        if self.kept is not None:
            return replace(self, kept=None).within(data, rows)
        if self.listed is not None:
            inner = replace(self, listed=self.listed.within(rows))
            with suppress(InputError):  # These rows may hold too few of the user's groups or folds.
                inner.folds(data.take(rows))
                return inner
            return replace(self, listed=None).within(data, rows)
        if self.given is not None and len(np.unique(self.given[rows])) > 1:
            return replace(self, given=self.given[rows])
        if not isinstance(self.cv, int):
            return self
        if data.time is not None:
            times = len(np.unique(data.time[rows]))
            return replace(self, cv=max(1, min(self.cv, times - self.gap - 1)), given=None)
        units = len(rows) if data.group is None else len(np.unique(data.group[rows]))
        return replace(self, cv=max(2, min(self.cv, units)), given=None)

    def _given_folds(self, given: Ints, data: Dataset) -> Folds:
        names, block = np.unique(given, return_inverse=True)
        if len(names) < 2:
            raise InputError(say("splits.one_given_fold"))
        if data.group is not None and data.time is None:
            pairs = np.unique(np.column_stack([data.group, block]), axis=0)
            if split := int(np.count_nonzero(np.unique(pairs[:, 0], return_counts=True)[1] > 1)):
                raise InputError(say("splits.group_across_folds", column=self.group_column, groups=split))
        only_train = int(names[0] < 0)
        folds = Folds("given", block[None] - only_train, len(names) - only_train)
        if data.time is not None:
            self._refuse_early_rows(data.time, folds[0], 1)
        return folds

    def _listed_folds(self, listed: RowPairs | UserSplitter, data: Dataset) -> Folds:
        folds = listed.folds(data)
        for number, fold in enumerate(folds, 1):
            if data.time is not None and not self.series:
                self._refuse_early_rows(data.time, fold, number)
            elif data.time is None and data.group is not None:
                self._refuse_shared_groups(data.group, fold, number)
        return folds if data.time is None else replace(folds, scheme="time")

    def _refuse_early_rows(self, time: Floats, fold: Fold, number: int) -> None:
        latest, earliest = time[fold.train].max(), time[fold.validation].min()
        if earliest < latest:
            rows = np.count_nonzero(time[fold.validation] < latest)
            raise InputError(say("splits.not_later", fold=number, rows=rows, column=self.time_column))
        if (between := len(np.unique(time[(time > latest) & (time < earliest)]))) < self.gap:
            raise InputError(say("splits.short_gap", fold=number, between=between, gap=self.gap))

    def _refuse_shared_groups(self, group: Ints, fold: Fold, number: int) -> None:
        if shared := len(np.intersect1d(group[fold.train], group[fold.validation])):
            raise InputError(say("splits.group_on_both", fold=number, groups=shared, column=self.group_column))
