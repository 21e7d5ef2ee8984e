"""Dealing whole groups to folds, so that sizes and classes come out as even as the groups allow."""

import numpy as np

from foldwise.core.arrays import Bools, Ints
from foldwise.core.jit import kernel

# A class held by fewer groups than this many per fold is spread first, before any thought of the folds' sizes.
SCARCE_GROUPS_PER_FOLD = 4
# Largest-first dealing balances best but never varies, so sizes are blurred, and the evenest of several draws kept.
SIZE_BLUR = 0.3
DRAWS = 8


def rarest_class(member: Ints, classes: Ints) -> Ints:
    """For each group, the place among the classes, rarest first, of the rarest class that it holds."""
    rarity = np.argsort(np.argsort(np.bincount(classes), kind="stable"))
    rarest = np.full(member.max() + 1, len(rarity), dtype=np.int64)
    np.minimum.at(rarest, member, rarity[classes])
    return rarest


def deal_groups(group: Ints, classes: Ints, count: int, rng: np.random.Generator) -> Ints:
    """The fold of each row."""
    member = np.unique(group, return_inverse=True)[1]
    size = np.bincount(member)
    stratum = rarest_class(member, classes)
    scarce = np.bincount(stratum)[stratum] < SCARCE_GROUPS_PER_FOLD * count
    scarce &= stratum < stratum.max()
    draws = []
    for _ in range(DRAWS):
        blurred = size * rng.uniform(1 - SIZE_BLUR, 1 + SIZE_BLUR, len(size))
        fold = _deal(np.lexsort((-blurred, np.where(scarce, stratum, stratum.max()))), size, stratum, scarce, count)
        draws.append((np.bincount(fold, size, count).var(), fold))
    return min(draws, key=lambda draw: draw[0])[1][member]


@kernel
def _deal(order: Ints, size: Ints, stratum: Ints, scarce: Bools, count: int) -> Ints:
    fold = np.zeros(len(size), dtype=np.int64)
    rows = np.zeros(count, dtype=np.int64)
    held = np.zeros((stratum.max() + 1, count), dtype=np.int64)
    for group in order:
        # Among the folds that are about the smallest, take the one with least of this group's stratum.
        smallest, kind, pick = rows.min(), stratum[group], -1
        for k in range(count):
            open_to_it = scarce[group] or (rows[k] == 0 if smallest == 0 else 2 * (rows[k] - smallest) < size[group])
            if open_to_it and (pick < 0 or (held[kind, k], rows[k]) < (held[kind, pick], rows[pick])):
                pick = k
        fold[group] = pick
        rows[pick] += size[group]
        held[kind, pick] += size[group]
    return fold
