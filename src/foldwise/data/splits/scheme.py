"""The user's way of splitting, as a value that can be applied to any set of training rows."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from foldwise.core.arrays import Ints
from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Folds
from foldwise.data.splits.holdout import holdout
from foldwise.data.splits.kfold import kfold, leave_one_out
from foldwise.data.splits.timed import time_folds, time_holdout

DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class Splitter:
    """`given` holds each row's fold when the user supplies them. The column names serve the messages."""

    cv: int | Literal["loo", "holdout"] = DEFAULT_FOLDS
    repeats: int = 1
    gap: int = 0
    seed: int = 0
    validation_share: float = 0.25
    given: Ints | None = None
    group_column: str = "group"

    def folds(self, data: Dataset) -> Folds:
        """The folds that all candidates share."""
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
        """The splitter of a nested run's outer folds: one repeat, and K-fold in place of hold-out or leave-one-out."""
        return replace(self, cv=self.cv if isinstance(self.cv, int) else DEFAULT_FOLDS, repeats=1)

    def within(self, data: Dataset, rows: Ints) -> "Splitter":
        """The same way of splitting for some of the rows, with fewer folds where these do not allow as many."""
        if self.given is not None and len(np.unique(self.given[rows])) > 1:
            return replace(self, given=self.given[rows])
        if not isinstance(self.cv, int):
            return self
        if data.time is not None:
            return replace(self, cv=max(1, min(self.cv, len(np.unique(data.time[rows])) - self.gap - 1)))
        units = len(rows) if data.group is None else len(np.unique(data.group[rows]))
        return replace(self, cv=max(2, min(self.cv, units)), given=None)

    def _given_folds(self, given: Ints, data: Dataset) -> Folds:
        names, block = np.unique(given, return_inverse=True)
        if len(names) < 2:
            raise InputError(say("splits.one_given_fold"))
        if data.group is not None:
            pairs = np.unique(np.column_stack([data.group, block]), axis=0)
            if split := int(np.count_nonzero(np.unique(pairs[:, 0], return_counts=True)[1] > 1)):
                raise InputError(say("splits.group_across_folds", column=self.group_column, groups=split))
        return Folds("given", block[None], len(names))
