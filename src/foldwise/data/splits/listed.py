"""Folds that the user lists: by a scikit-learn splitter, or as pairs of training and validation rows."""

import copy
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from foldwise.core.arrays import Bools, Ints
from foldwise.core.errors import InputError
from foldwise.core.options.select import MOST_LISTED_FOLDS
from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Fold, Folds


@dataclass(frozen=True, kw_only=True)
class ListedFolds(Folds):
    """Folds may overlap, and need not train on all other rows. `block` holds the first fold that validates a row.

    A fold's entry in `trains` is None where it trains on all other rows in order, so that many folds take little room.
    """

    trains: tuple[Ints | None, ...]
    validations: tuple[Ints, ...]

    @classmethod
    def of(cls, pairs: Iterable[Fold], n_rows: int) -> "ListedFolds":
        """Runs of folds that each validate every row once are taken as repeats.

        >>> halves = [Fold(np.array([0, 1]), np.array([2, 3])), Fold(np.array([2, 3]), np.array([0, 1]))]
        >>> ListedFolds.of(halves * 3, 4).repeats, ListedFolds.of(halves[:1] * 2, 4).repeats
        (3, 1)
        """
        trains: list[Ints | None] = []
        validations = []
        for fold in pairs:
            is_rest = len(fold.train) + len(fold.validation) == n_rows and (np.diff(fold.train) > 0).all()
            trains.append(None if is_rest else fold.train)
            validations.append(fold.validation)
        if not validations:
            raise InputError(say("splits.no_pairs"))
        count = _folds_in_a_repeat(validations, n_rows)
        block = np.full((len(validations) // count, n_rows), -1)
        for number in reversed(range(len(validations))):
            block[number // count, validations[number]] = number % count
        return cls("given", block, count, trains=tuple(trains), validations=tuple(validations))

    @classmethod
    def thinned(cls, folds: Folds, most: int, seed: int) -> "ListedFolds":
        """The same validation rows, with at most `most` of each fold's training rows, drawn at random."""
        random, trains, validations = np.random.default_rng(seed), [], []
        for fold in folds:
            trains.append(np.sort(random.choice(fold.train, min(most, len(fold.train)), replace=False)))
            validations.append(fold.validation)
        return cls(folds.scheme, folds.block, folds.count, trains=tuple(trains), validations=tuple(validations))

    def __getitem__(self, number: int) -> Fold:
        train, validation = self.trains[number], self.validations[number]
        return Fold(np.delete(np.arange(self.block.shape[1]), validation) if train is None else train, validation)

    def last(self, count: int) -> Folds:
        if count >= self.count:
            return self
        kept = (self[number] for number in range(len(self)) if number % self.count >= self.count - count)
        return replace(ListedFolds.of(kept, self.block.shape[1]), scheme=self.scheme)

    @cached_property
    def validation_rows(self) -> Ints:
        return np.concatenate(self.validations)

    @cached_property
    def bounds(self) -> Ints:
        return np.cumsum([0, *map(len, self.validations)])

    def _trained_rows(self) -> int:
        return sum(len(fold.train) for fold in self)

    def untrained(self, codes: Ints, count: int) -> Bools:
        found = np.zeros(count, dtype=np.bool_)
        for fold in self:
            trained, validated = (np.bincount(codes[rows], minlength=count) for rows in (fold.train, fold.validation))
            found |= (validated > 0) & (trained == 0)
        return found

    @property
    def runs_forward(self) -> bool:
        """Whether these are a series' folds: several, each validating only rows that follow its training rows."""
        return len(self) > 1 and all(fold.train.max() < fold.validation[0] for fold in self)


def _folds_in_a_repeat(validations: Sequence[Ints], n_rows: int) -> int:
    count = int(np.searchsorted(np.cumsum(list(map(len, validations))), n_rows)) + 1
    runs = (np.concatenate(validations[start : start + count]) for start in range(0, len(validations), count))
    are_repeats = len(validations) % count == 0 and all(np.array_equal(np.sort(run), np.arange(n_rows)) for run in runs)
    return count if are_repeats else len(validations)


@dataclass(frozen=True)
class RowPairs:
    """Pairs of training and validation rows among `n_rows`."""

    pairs: tuple[Fold, ...]
    n_rows: int

    @classmethod
    def of(cls, given: Iterable[Any], n_rows: int) -> "RowPairs":
        """From the user's pairs of positions or masks."""
        return cls(tuple(_checked(given, n_rows)), n_rows)

    def within(self, rows: Ints) -> "RowPairs":
        """The pairs among `rows`, numbered as those are. A pair that is left with an empty side is dropped."""
        place = np.full(self.n_rows, -1)
        place[rows] = np.arange(len(rows))
        moved = ((place[pair.train], place[pair.validation]) for pair in self.pairs)
        kept = (Fold(train[train >= 0], np.sort(validation[validation >= 0])) for train, validation in moved)
        return RowPairs(tuple(pair for pair in kept if len(pair.train) and len(pair.validation)), len(rows))

    def folds(self, data: Dataset) -> ListedFolds:
        return ListedFolds.of(self.pairs, self.n_rows)


@dataclass(frozen=True)
class UserSplitter:
    """A scikit-learn splitter. It is given the user's own `labels` and `groups`, since its draws follow their order."""

    splitter: Any
    seed: int
    labels: Sequence[Any] = ()
    groups: Sequence[Any] = ()

    def within(self, rows: Ints) -> "UserSplitter":
        return self

    def folds(self, data: Dataset) -> ListedFolds:
        """The splitter sees the rows in order of time, where they have one."""
        order = np.arange(len(data)) if data.time is None else np.argsort(data.time, kind="stable")
        data = data if data.time is None else data.take(order)
        X = data.X if data.frame is None else data.frame.native()
        y = np.array(self.labels)[data.y.astype(np.int64)] if data.n_classes else data.y
        folds = self.split(X, y, data.group)
        if data.time is None:
            return folds
        return ListedFolds.of((Fold(order[fold.train], np.sort(order[fold.validation])) for fold in folds), len(y))

    def split(self, X: Any, y: Any, group: Ints | None) -> ListedFolds:
        groups = None if group is None else np.array(self.groups)[group]
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The groups parameter is ignored")  # The folds are checked for that.
                return ListedFolds.of(_checked(seeded(self.splitter, self.seed).split(X, y, groups), len(y)), len(y))
        except InputError:
            raise
        except Exception as error:
            key = "splits.needs_groups" if groups is None and "groups" in str(error) else "splits.splitter_failed"
            facts = {"name": type(self.splitter).__name__, "rows": len(y), "error": f"{type(error).__name__}: {error}"}
            raise InputError(say(key, **facts)) from error


def seeded(splitter: Any, seed: int) -> Any:
    """A copy that draws the same folds each time. The user's own, and any generator in it, is left untouched."""
    own = copy.deepcopy(splitter)
    if getattr(own, "random_state", 0) is None and getattr(own, "shuffle", True):
        own.random_state = seed
    return own


def _checked(pairs: Iterable[Any], n_rows: int) -> Iterator[Fold]:
    for number, pair in enumerate(islice(pairs, MOST_LISTED_FOLDS + 1), 1):
        if number > MOST_LISTED_FOLDS:
            raise InputError(say("splits.too_many_pairs", most=MOST_LISTED_FOLDS))
        try:
            train, validation = (_positions(side, n_rows) for side in pair)
        except (TypeError, ValueError, IndexError) as error:
            raise InputError(say("splits.bad_pair", fold=number, rows=n_rows, error=str(error))) from error
        if not len(train) or not len(validation):
            raise InputError(say("splits.empty_side", fold=number))
        validated = np.bincount(validation, minlength=n_rows)
        if twice := np.count_nonzero(validated[train]) + np.count_nonzero(validated > 1):
            raise InputError(say("splits.row_twice", fold=number, rows=twice))
        yield Fold(train, np.sort(validation))


def _positions(side: Any, n_rows: int) -> Ints:
    given = side if isinstance(side, slice) else np.asarray(side, dtype=None if len(side) else np.int64)
    return np.arange(n_rows)[given].reshape(-1)
