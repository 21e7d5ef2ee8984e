"""Row scores as they might have fallen if the features had no bearing on the loss."""

import numpy as np

from foldwise.core.arrays import Floats, Ints

TIME_BLOCKS = 20
# Groups swap means only with groups of a like size, as small groups have the noisier means.
GROUPS_IN_A_STRATUM = 25


def shuffled(score: Floats, group: Ints | None, time: Floats | None, count: int, random: np.random.Generator) -> Floats:
    """`count` shuffles of `score`, one a row, which keep whatever ties rows together.

    Rows of one group, or of one period, share both features and errors. Shuffling them singly would make every
    unlucky group look like a weak segment.
    """
    if group is not None:
        return _by_group(score, np.unique(group, return_inverse=True)[1], count, random)
    if time is not None:
        return _by_period(score, np.argsort(time, kind="stable"), count, random)
    return random.permuted(np.tile(score, (count, 1)), axis=1)


def _by_group(score: Floats, group: Ints, count: int, random: np.random.Generator) -> Floats:
    """Groups swap their means, and each group's rows swap their distances from it."""
    sizes = np.bincount(group)
    means = np.bincount(group, score) / sizes
    by_size = np.lexsort((random.random(len(sizes)), sizes))
    swapped = np.empty((count, len(sizes)))
    for stratum in np.array_split(by_size, max(1, len(sizes) // GROUPS_IN_A_STRATUM)):
        swapped[:, stratum] = random.permuted(np.tile(means[stratum], (count, 1)), axis=1)
    shuffles = swapped[:, group]
    within = np.argsort(group + random.random((count, len(group))), axis=1)
    shuffles[:, np.argsort(group, kind="stable")] += (score - means[group])[within]
    return shuffles


def _by_period(score: Floats, order: Ints, count: int, random: np.random.Generator) -> Floats:
    """Long stretches of time swap places, starting from a random row."""
    shuffles = np.empty((count, len(score)))
    for shuffle in shuffles:
        blocks = np.array_split(np.roll(score[order], random.integers(len(score))), TIME_BLOCKS)
        shuffle[order] = np.concatenate([blocks[i] for i in random.permutation(TIME_BLOCKS)])
    return shuffles
