"""A category's mean target for each level, and the inner folds that keep a row's own target out of its encoding."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.losses import Loss, Shape
from foldwise.data.dataset import Dataset

INNER_FOLDS = 5
# A level's mean is pulled towards the overall mean as if by so many rows, at least and at most.
PULL_ROWS = (1.0, 1000.0)


def slots_of(codes: Floats, levels: int) -> Ints:
    """Each row's level; after the levels comes the slot of a missing value, and then that of an unseen level."""
    return np.nan_to_num(codes, nan=-2).astype(np.int64) % (levels + 2)


def inner_folds(data: Dataset, seed: int) -> Ints:
    """Each row's inner fold. Periods, or else groups, stay whole as in the outer folds, unless there is only one."""
    if data.time is not None:
        periods = np.searchsorted(np.sort(data.time), data.time) * INNER_FOLDS // len(data)
        if periods.any():
            return periods
    unit = np.arange(len(data))
    if data.group is not None and np.ptp(data.group):
        unit = np.unique(data.group, return_inverse=True)[1]
    return np.asarray(np.random.default_rng(seed).permutation(unit.max() + 1)[unit] % INNER_FOLDS)


def tamed(y: Floats, loss: Loss) -> Floats:
    """Wild targets do not move a quantile. Under a loss that fits one they are drawn in, so as to decide no mean."""
    if loss.shape is not Shape.KINKED:
        return y
    low, high = np.quantile(y, [0.01, 0.99])
    return y.clip(2 * low - high, 2 * high - low) if high > low else y


@dataclass(frozen=True)
class LevelMeans:
    """Differences from the overall mean: `of_slot` from all rows, and `of_row` from the other inner folds alone.

    `evidence` is the z score of the levels' differing at all.
    """

    of_slot: Floats
    of_row: Floats
    evidence: float


def level_means(slot: Ints, slots: int, target: Floats, weight: Floats, inner: Ints) -> LevelMeans:
    """The pull is the noise's variance over that of the levels, by a one-way analysis of variance.

    `weight` has mean 1.
    """
    centred = target - np.average(target, weights=weight)
    cell = slot * INNER_FOLDS + inner
    sums, mass = (np.bincount(cell, w, slots * INNER_FOLDS).reshape(slots, -1) for w in (weight * centred, weight))
    total, size = sums.sum(axis=1), mass.sum(axis=1)
    seen = size > 0
    free = max(int(seen.sum()) - 1, 1)
    between = float((total[seen] ** 2 / size[seen]).sum())
    noise = max(float(weight @ centred**2) - between, 0.0) / max(len(slot) - free - 1, 1)
    spread = (between - free * noise) / max(len(slot) - size @ size / len(slot), 1.0)
    pull = float(np.clip(noise / spread, *PULL_ROWS)) if spread > 0 else PULL_ROWS[1]
    evidence = (between / noise - free) / np.sqrt(2 * free) if noise > 0 else np.inf
    others = (total[:, None] - sums) / (size[:, None] - mass + pull)
    return LevelMeans(total / (size + pull), others.ravel()[cell], float(evidence))
