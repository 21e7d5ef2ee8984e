"""Nested subsets of a fold's training rows, which respect classes, groups and time."""

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.data.dataset import Dataset
from foldwise.diagnosis.row_losses import units_of


class Chains:
    """Training rows in an order whose every head and tail is a shuffled, stratified sample of whole groups.

    The heads are nested, so are the tails, and a head and a tail of up to half the rows have no row in common.
    """

    def __init__(self, data: Dataset, rows: Ints, random: np.random.Generator) -> None:
        unit = units_of(data, rows)
        sizes = np.bincount(unit)
        strata = np.zeros(len(sizes), np.int64)
        if data.n_classes:
            # A group stands for the rarest class that it holds, which is the one a subset could miss.
            classes = data.y[rows].astype(np.int64)
            commonness = np.argsort(np.argsort(np.bincount(classes), kind="stable"))
            strata += data.n_classes
            np.minimum.at(strata, unit, commonness[classes])
        order = np.argsort(_spread(strata, random), kind="stable")
        self._rows = rows[order if data.group is None else np.argsort(np.argsort(order)[unit], kind="stable")]
        self._ends = np.cumsum(sizes[order])[:-1]

    def pair(self, share: float) -> tuple[Ints, ...]:
        """A head and a tail, each about `share` of the rows. Only a head over a half; nothing of one group."""
        if len(self._ends) == 0:
            return ()
        count = len(self._rows)
        head = self._ends[np.abs(self._ends - share * count).argmin()]
        if share > 0.5:
            return (np.sort(self._rows[:head]),)
        tail = max(head, self._ends[np.abs(self._ends - (1 - share) * count).argmin()])
        return np.sort(self._rows[:head]), np.sort(self._rows[tail:])


def latest(time: Floats, rows: Ints, share: float) -> Ints:
    """About the latest `share` of `rows`, with equal times together."""
    moments, counts = np.unique(time[rows], return_counts=True)
    from_each = np.cumsum(counts[::-1])[::-1]
    return np.asarray(rows[time[rows] >= moments[np.abs(from_each - share * len(rows)).argmin()]])


def at_most(data: Dataset, rows: Ints, count: int, random: np.random.Generator) -> Ints:
    """Positions of a sample of `rows`, of about `count` if there are more, in whole groups where those are small."""
    if len(rows) <= count:
        return np.arange(len(rows))
    unit = units_of(data, rows)
    if data.group is None or unit.max() < 10 * len(rows) / count:
        return np.flatnonzero(random.permutation(len(rows)) < count)
    return np.sort(np.argsort(random.permutation(unit.max() + 1)[unit], kind="stable")[:count])


def _spread(strata: Ints, random: np.random.Generator) -> Floats:
    """A place in [0, 1] for each unit, with each stratum spread evenly and present at both ends."""
    order = np.lexsort((random.random(len(strata)), strata))
    counts = np.bincount(strata)
    rank, count = np.empty(len(strata)), counts[strata]
    rank[order] = np.arange(len(strata)) - (np.cumsum(counts) - counts)[strata[order]]
    return np.asarray(np.where(count > 1, rank / np.maximum(count - 1, 1), random.random(len(strata))))
