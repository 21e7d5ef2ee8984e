"""Rows' departures as they might have fallen if, given the prediction, the features had no bearing on them."""

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.diagnosis.segments.expectation import Departures

TIME_BLOCKS = 20
# Groups swap means only with groups of a like size, as small groups have the noisier means.
GROUPS_IN_A_STRATUM = 25


def shuffled(
    departures: Departures, group: Ints | None, time: Floats | None, count: int, random: np.random.Generator
) -> Floats:
    """`count` shuffles, one a row, in which every band keeps its own mean and spread.

    Rows of one group, or of one period, share both features and errors. Shuffling them singly would make every
    unlucky group look like a weak segment, so they move together, and take on the spread of the band they land in.
    """
    values, band = departures.values, departures.band
    by_band = np.split(np.argsort(band, kind="stable"), departures.band_rows.cumsum()[:-1])
    if group is None and time is None:
        shuffles = np.empty((count, len(values)))
        for rows in by_band:
            shuffles[:, rows] = random.permuted(np.tile(values[rows], (count, 1)), axis=1)
        return shuffles
    spread = np.sqrt(departures.worth)
    level = np.divide(values, spread, out=np.zeros(len(values)), where=spread > 0)
    if group is not None:
        shuffles = _by_group(level, np.unique(group, return_inverse=True)[1], count, random)
    elif time is not None:
        shuffles = _by_period(level, np.argsort(time, kind="stable"), count, random)
    # A rare class's residual is many times its band's spread. In a band of common ones it would be beyond all reason.
    largest = np.abs(values).max()
    shuffles = np.clip(shuffles * spread, -largest, largest)
    for rows in by_band:
        shuffles[:, rows] -= shuffles[:, rows].mean(axis=1, keepdims=True)
    return np.asarray(shuffles / np.maximum(shuffles.std(axis=1, keepdims=True), np.finfo(float).tiny))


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
