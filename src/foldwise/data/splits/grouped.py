"""Dealing whole groups to folds, so that sizes and classes come out as even as the groups allow."""

import numpy as np

from foldwise.core.arrays import Bools, Ints
from foldwise.core.jit import kernel

# A class held by fewer groups than this many per fold is spread first, before any thought of the folds' sizes.
SCARCE_GROUPS_PER_FOLD = 4
# Largest-first dealing balances best but never varies, so sizes are blurred, and the evenest of several draws kept.
SIZE_BLUR = 0.3
DRAWS = 8
# Up to so many groups times folds, plain Python has dealt them sooner than Numba has started.
MOST_INTERPRETED = 10_000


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
    deal = _deal if len(size) * count <= MOST_INTERPRETED else _compiled_deal
    draws = []
    for _ in range(DRAWS):
        blurred = size * rng.uniform(1 - SIZE_BLUR, 1 + SIZE_BLUR, len(size))
        order = np.lexsort((-blurred, np.where(scarce, stratum, stratum.max())))
        fold, rows = np.empty(len(size), dtype=np.int64), np.zeros(count, dtype=np.int64)
        deal(order, size, stratum, scarce, np.zeros((stratum.max() + 1, count), dtype=np.int64), rows, fold)
        draws.append((rows.var(), fold))
    return min(draws, key=lambda draw: draw[0])[1][member]


def _deal(order: Ints, size: Ints, stratum: Ints, scarce: Bools, held: Ints, rows: Ints, fold: Ints) -> None:
    """Write each group's `fold`, and count each fold's `rows`, and those `held` of each stratum."""
    for group in order:
        smallest, kind, pick = rows[0], stratum[group], -1
        for total in rows:
            smallest = total if total < smallest else smallest
        # Among the folds that are about the smallest, take the one with least of this group's stratum.
        for k in range(len(rows)):
            open_to_it = scarce[group] or (rows[k] == 0 if smallest == 0 else 2 * (rows[k] - smallest) < size[group])
            if open_to_it and (pick < 0 or (held[kind, k], rows[k]) < (held[kind, pick], rows[pick])):
                pick = k
        fold[group] = pick
        rows[pick] += size[group]
        held[kind, pick] += size[group]


_compiled_deal = kernel(_deal)
