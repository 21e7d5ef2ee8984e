"""An earlier round's split, carried over: known rows stay where they were, and new ones join them.

Here `known` marks the rows that the earlier round had. What is given for the other rows is ignored.
"""

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.splits.folds import Folds
from foldwise.data.splits.holdout import set_aside
from foldwise.data.splits.kfold import kfold


def kept_test_rows(
    known: Bools, was_test: Bools, share: float, strata: Ints, group: Ints | None, time: Floats | None, seed: int
) -> Bools:
    """A new row goes by its time, else with its group, and else by lot, so that `share` of such rows are tested."""
    if not (was_test & known).any():
        return np.zeros(len(known), bool)
    if time is not None:
        is_test = time >= time[was_test & known].min()
        _refuse_if_moved(is_test, was_test, known)
        return np.asarray(is_test)
    side, free = _following_groups(known, was_test.astype(np.int64), group)
    if free.any():
        side[free] = set_aside(strata[free], share, np.random.default_rng([seed, 0]), _of(group, free))
    return np.asarray(side == 1)


def kept_blocks(known: Bools, blocks: Ints, strata: Ints, group: Ints | None, seed: int) -> Ints:
    """Each repeat's folds, numbered from 0 again. New rows only train in the share that the known ones do."""
    kept = []
    for repeat, before in enumerate(blocks):
        block, free = _following_groups(known, before, group)
        if free.any() and (only_train := float(np.mean(before[known] < 0))):
            rng, rows = np.random.default_rng([seed, repeat + 1]), np.flatnonzero(free)
            rows = rows[~set_aside(strata[free], 1 - only_train, rng, _of(group, free))]
            block[rows], free[rows] = -1, False
        if free.any():
            sizes = np.bincount(block[~free & (block >= 0)], minlength=blocks.max() + 1)
            count = min(len(sizes), int(free.sum()) if group is None else len(np.unique(group[free])))
            dealt = kfold(int(free.sum()), count, seed + repeat, strata=strata[free], group=_of(group, free))
            block[free] = np.argsort(sizes, kind="stable")[dealt.block[0]]
        kept.append(np.where(block < 0, -1, np.searchsorted(np.unique(block[block >= 0]), block)))
    counts = {int(block.max()) + 1 for block in kept}
    if len(counts) > 1 or min(counts) < 1 or any(len(np.unique(block)) < 2 for block in kept):
        raise InputError(say("rounds.folds_gone"))
    return np.stack(kept)


def kept_time_folds(known: Bools, before: Ints, time: Floats, gap: int) -> Folds:
    """Each block starts at its earliest known row. One with nothing left before it to train on is not validated."""
    moment = np.unique(time, return_inverse=True)[1]
    numbers = np.unique(before[known & (before >= 0)])
    starts = np.array([moment[known & (before == number)].min() for number in numbers], dtype=np.int64)
    _refuse_if_moved(np.append(-1, numbers)[np.searchsorted(starts, moment, side="right")], before, known)
    if not len(starts := starts[starts > gap]):
        raise InputError(say("rounds.folds_gone"))
    block = np.searchsorted(starts, moment, side="right") - 1
    return Folds("time", block[None], len(starts), np.searchsorted(starts - gap, moment, side="right"))


def _refuse_if_moved(now: Ints | Bools, before: Ints | Bools, known: Bools) -> None:
    if moved := np.count_nonzero((now != before) & known):
        raise InputError(say("rounds.times_disagree", rows=moved))


def _following_groups(known: Bools, before: Ints, group: Ints | None) -> tuple[Ints, Bools]:
    """Each row's place, where it or its group has one, and the rows that are still free."""
    if group is None:
        return before.copy(), ~known
    place, is_placed = np.zeros(group.max() + 1, np.int64), np.zeros(group.max() + 1, bool)
    place[group[known]], is_placed[group[known]] = before[known], True
    if split := len(np.unique(group[known & (place[group] != before)])):
        raise InputError(say("rounds.groups_disagree", groups=split))
    return place[group], ~is_placed[group]


def _of(group: Ints | None, rows: Bools) -> Ints | None:
    return None if group is None else group[rows]
