"""Setting a share of the rows aside, once."""

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.data.splits.folds import Folds

QUANTILE_STRATA = 10
ROWS_PER_STRATUM = 10


def quantile_strata(y: Floats) -> Ints:
    """A numeric target's quantile bins."""
    bins = int(np.clip(len(y) // ROWS_PER_STRATUM, 1, QUANTILE_STRATA))
    return np.searchsorted(np.quantile(y, np.arange(1, bins) / bins), y)


def set_aside(strata: Ints, share: float, rng: np.random.Generator, group: Ints | None = None) -> Bools:
    """Mark about `share` of each stratum's rows, in whole groups. Every stratum keeps at least one unmarked."""
    if group is None:
        member = np.arange(len(strata))
        stratum = strata
    else:
        from foldwise.data.splits.grouped import rarest_class

        member = np.unique(group, return_inverse=True)[1]
        stratum = rarest_class(member, strata)
    size = np.bincount(member)
    taken = np.zeros(len(size), dtype=np.bool_)
    shuffled = rng.permutation(len(size))
    by_stratum = np.split(shuffled[np.argsort(stratum[shuffled], kind="stable")], np.cumsum(np.bincount(stratum))[:-1])
    owed = 0.0
    # What rounding costs a small stratum is carried on to the larger ones, so that the total comes out right.
    for units in sorted(by_stratum, key=len):
        if len(units):
            owed += share * size[units].sum()
            rows_before = np.cumsum(size[units]) - size[units]
            many = int(np.abs(rows_before - owed).argmin())
            taken[units[:many]] = True
            owed -= rows_before[many]
    if not taken.any() and len(size) > 1:
        taken[max(by_stratum, key=len)[0]] = True
    return taken[member]


def holdout(strata: Ints, share: float, seed: int, group: Ints | None = None) -> Folds:
    """One fold, which validates on `share` of the rows."""
    validates = set_aside(strata, share, np.random.default_rng([seed, 1]), group)
    return Folds("holdout", np.where(validates, 0, -1)[None], 1)
