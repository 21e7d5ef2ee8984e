"""Shuffled folds, stratified by class, that keep each group whole."""

import numpy as np

from foldwise.core.arrays import Ints
from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.splits.folds import Folds


def kfold(
    n_rows: int, count: int, seed: int, *, repeats: int = 1, strata: Ints | None = None, group: Ints | None = None
) -> Folds:
    """`count` folds whose sizes differ by at most 1, or as little as groups allow. Each repeat redraws them.

    >>> np.diff(kfold(11, 3, seed=0).bounds).tolist()
    [4, 4, 3]
    """
    units = n_rows if group is None else len(np.unique(group))
    if units < count:
        raise InputError(say("splits.few_rows" if group is None else "splits.few_groups", count=count, units=units))
    classes = np.zeros(n_rows, dtype=np.int64) if strata is None else strata.astype(np.int64)
    streams = [np.random.default_rng([seed, repeat + 1]) for repeat in range(repeats)]
    if group is None:
        return Folds("kfold", np.stack([_deal_rows(classes, count, rng) for rng in streams]), count)
    from foldwise.data.splits.grouped import deal_groups  # Numba is slow to load, and only groups need it.

    return Folds("kfold", np.stack([deal_groups(group, classes, count, rng) for rng in streams]), count)


def leave_one_out(n_rows: int) -> Folds:
    """A fold for each row."""
    return Folds("loo", np.arange(n_rows)[None], n_rows)


def _deal_rows(classes: Ints, count: int, rng: np.random.Generator) -> Ints:
    # Dealing the classes one after another, like cards, balances each class and the totals at once.
    shuffled = rng.permutation(len(classes))
    block = np.empty(len(classes), dtype=np.int64)
    block[shuffled[np.argsort(classes[shuffled], kind="stable")]] = np.arange(len(classes)) % count
    return block
