"""Folds as values: a block number for each row, from which index arrays are made on demand."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from foldwise.core.arrays import Bools, Ints

Scheme = Literal["kfold", "holdout", "loo", "given", "time"]


@dataclass(frozen=True)
class Fold:
    """Row numbers. They are sorted, but for training rows that the user listed in another order."""

    train: Ints
    validation: Ints


@dataclass(frozen=True)
class Folds:
    """`count` folds in each repeat, numbered through the repeats.

    `block[repeat, row]` is the fold that validates the row, or -1 if none does. A fold trains on all other rows, unless
    `first_trained` is given, as it is in time: then a row trains fold `first_trained[row]` and every later one.
    """

    scheme: Scheme
    block: Ints
    count: int
    first_trained: Ints | None = None

    @property
    def repeats(self) -> int:
        return len(self.block)

    def __len__(self) -> int:
        return self.repeats * self.count

    def __getitem__(self, number: int) -> Fold:
        repeat, fold = divmod(number, self.count)
        trains = self.block[repeat] != fold if self.first_trained is None else self.first_trained <= fold
        return Fold(np.flatnonzero(trains), self.validation_rows[self.bounds[number] : self.bounds[number + 1]])

    def __iter__(self) -> Iterator[Fold]:
        return (self[number] for number in range(len(self)))

    def last(self, count: int) -> "Folds":
        """The last `count` folds of each repeat."""
        skipped = self.count - count
        first_trained = None if self.first_trained is None else np.maximum(self.first_trained - skipped, 0)
        return Folds(self.scheme, np.maximum(self.block - skipped, -1), count, first_trained)

    @cached_property
    def validation_per_train(self) -> float:
        """The validation rows of all folds over their training rows."""
        return len(self.validation_rows) / self._trained_rows()

    def _trained_rows(self) -> int:
        if self.first_trained is None:
            return len(self) * len(self.block[0]) - len(self.validation_rows)
        return int(np.maximum(self.count - self.first_trained, 0).sum())

    def untrained(self, codes: Ints, count: int) -> Bools:
        """For each of `count` codes, whether it is validated in a fold whose training rows lack it."""

        def least(values: Ints) -> Ints:
            found = np.full(count, np.iinfo(np.int64).max)
            np.minimum.at(found, codes, values.astype(np.int64))
            return found

        if self.first_trained is not None:
            first_validated = least(np.where(self.block[0] < 0, self.count, self.block[0]))
            return first_validated < least(self.first_trained).clip(max=self.count)
        in_one_fold = [(least(block) == -least(-block)) & (least(block) >= 0) for block in self.block]
        return np.asarray(np.any(in_one_fold, axis=0))

    @cached_property
    def validation_rows(self) -> Ints:
        """Every fold's validation rows, end to end: the order of out-of-fold predictions."""
        return np.concatenate([np.argsort(block, kind="stable")[np.count_nonzero(block < 0) :] for block in self.block])

    @cached_property
    def bounds(self) -> Ints:
        """Where each fold starts in `validation_rows`, and where the last ends."""
        sizes = [np.bincount(block[block >= 0], minlength=self.count) for block in self.block]
        return np.concatenate([[0], np.cumsum(sizes)])
