"""Splits made by time alone: later rows judge models fitted to earlier ones, and equal times stay together."""

from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.splits.folds import Folds


def time_folds(time: Floats, count: int, gap: int = 0) -> Folds:
    """An expanding window over `count + 1` blocks, with `gap` distinct times left out before each validation block.

    >>> [(f.train.tolist(), f.validation.tolist()) for f in time_folds(np.arange(6.0), 2, gap=1)]
    [([0], [2, 3]), ([0, 1, 2], [4, 5])]
    """
    return _window(time, np.arange(1, count + 1) / (count + 1), gap)


def time_holdout(time: Floats, share: float, gap: int = 0) -> Folds:
    """One fold, which validates on the latest `share` of the rows."""
    return replace(_window(time, np.array([1 - share]), gap), scheme="holdout")


def before_gap(time: Floats, gap: int) -> Bools:
    """The rows that are left once the last `gap` distinct times are left out."""
    moments, moment = np.unique(time, return_inverse=True)
    return moment < len(moments) - gap


def _window(time: Floats, shares: Floats, gap: int) -> Folds:
    _, moment, sizes = np.unique(time, return_inverse=True, return_counts=True)
    count = len(shares)
    if len(sizes) < count + gap + 1:
        raise InputError(say("splits.few_times", count=count, gap=gap, times=len(sizes), needed=count + gap + 1))
    starts = _starts(sizes, shares, gap)
    block = np.searchsorted(starts, moment, side="right") - 1
    return Folds("time", block[None], count, np.searchsorted(starts - gap, moment, side="right"))


def _starts(sizes: Ints, shares: Floats, gap: int) -> Ints:
    """The distinct time at which each block starts: nearest its share of the rows, with room for all the others."""
    rows_before = np.cumsum(sizes) - sizes
    starts = [gap]
    for position, share in enumerate(shares):
        nearest = int(np.abs(rows_before - share * sizes.sum()).argmin())
        starts.append(min(max(nearest, starts[-1] + 1), len(sizes) - len(shares) + position))
    return np.array(starts[1:])
