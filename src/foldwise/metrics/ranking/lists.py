"""Each group's rows as a list in the order of their scores, reduced to what the top-k metrics read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldwise.core.arrays import Arrays, Floats, Ints
from foldwise.metrics.ranking.ordering import counted_runs, gathered, grade_counts, leading_rows, sort_keys
from foldwise.metrics.sample import Sample

MOST_COUNTED_GRADE = 15


@dataclass(frozen=True)
class Ties:
    """Runs of equal scores that hold a relevant row and begin within the first `k` places, by list and then by place.

    `above` counts the rows before a run in its list, and `gain` is the sum of its relevances.
    """

    k: int
    owner: Ints
    above: Ints
    size: Floats
    relevant: Floats
    gain: Floats

    @cached_property
    def shown(self) -> Ints:
        """How many of each run's places are among the first k."""
        return np.minimum(self.size, self.k - self.above).astype(np.int64)

    @cached_property
    def firsts(self) -> Ints:
        """The first run of each list that has any."""
        return np.flatnonzero(np.diff(self.owner, prepend=-1))

    @cached_property
    def relevant_above(self) -> Floats:
        # Only a list's last run can be huge. It is above none, and must not round the running sum.
        return _before_in_list(np.minimum(self.relevant, self.k), self.firsts)

    def within(self, k: int) -> "Ties":
        if k == self.k:
            return self
        kept = self.above < k
        return Ties(k, self.owner[kept], self.above[kept], self.size[kept], self.relevant[kept], self.gain[kept])

    def over_places(self, worth: Floats) -> Floats:
        """The sum, over each run's shown places, of what the first, second... place is `worth`."""
        running = np.append(0.0, worth.cumsum())
        return np.asarray(running[self.above + self.shown] - running[self.above])

    @property
    def places(self) -> Floats:
        """1, 2... as far as any run is shown."""
        return np.arange(1.0, (self.above + self.shown).max(initial=0) + 1)


def _before_in_list(values: Floats, firsts: Ints) -> Floats:
    before = values.cumsum() - values
    return np.asarray(before - np.repeat(before[firsts], np.diff(firsts, append=len(values))))


class Lists:
    """The lists of rows that hold whole groups, down to place `depth`. A row takes as many places as its weight.

    The columns are `group`, `score`, `gain` and perhaps `weight` and `draw`. `used` numbers the lists that hold a
    relevant row, and the other arrays describe those alone.
    """

    def __init__(self, rows: Arrays, depth: int) -> None:
        if "draw" in rows:
            by_draw = np.argsort(rows["draw"], kind="stable")
            rows = {name: values[by_draw] for name, values in rows.items()}
        rows = rows | {"gain": _grades(rows["gain"])}
        group, order = sort_keys(rows["group"].astype(np.int64))
        self._rows = {name: gathered(values, order) for name, values in rows.items() if name != "group"}
        new = group[1:] != group[:-1]
        if "draw" in rows:
            new |= np.diff(self._rows["draw"]) != 0
        self._depth, self._bounds = depth, np.flatnonzero(np.concatenate([[True], new, [True]]))
        firsts, gain, weight = self._bounds[:-1], self._rows["gain"], self._rows.get("weight")
        if gain.itemsize == 1:
            # A few whole grades need only be counted, from the highest down to 1.
            self._by_grade = grade_counts(gain, self._bounds, weight)[:, :0:-1]
            relevant = self._by_grade.sum(axis=1, dtype=np.float64)
        else:
            relevant = np.add.reduceat((gain > 0) * (1.0 if weight is None else weight), firsts)
        self.count, self.used, self._relevant_in_all = len(firsts), np.flatnonzero(relevant), relevant
        self.group, self.relevant = group[firsts[self.used]], relevant[self.used]
        self.size = (np.diff(self._bounds) if weight is None else np.add.reduceat(weight, firsts))[self.used]

    @cached_property
    def by_score(self) -> Ties:
        score, gain = self._rows["score"], self._rows["gain"]
        if gain.itemsize == 1 and "weight" not in self._rows:
            runs = counted_runs(score, gain, self._bounds, self._relevant_in_all, self._depth)
            if runs is not None:
                return Ties(self._depth, runs[0], runs[1], *runs[2:].astype(np.float64))
        return self._ties(score, -np.inf, True)

    @cached_property
    def by_relevance(self) -> Ties:
        """The best order."""
        if self._rows["gain"].itemsize > 1:
            return self._ties(self._rows["gain"], 0.0, False)
        counts, top = self._by_grade, self._by_grade.shape[1]
        above = counts.cumsum(axis=1) - counts
        owner, step = kept = np.nonzero((counts > 0) & (above < self._depth))
        size = counts[kept].astype(np.float64)
        return Ties(self._depth, owner, above[kept].astype(np.int64), size, size, size * (top - step))

    def summed(self, owner: Ints, values: Floats) -> Floats:
        """For each used list, the sum of the values that it owns."""
        return np.bincount(owner, values, self.count)[self.used].astype(np.float64, copy=False)

    def _ties(self, key: Floats, floor: float, whole_ties: bool) -> Ties:
        rows, owner = leading_rows(key, self._bounds, self._depth, floor, whole_ties)
        key, gain = gathered(key, rows), gathered(self._rows["gain"], rows)
        size = gathered(self._rows["weight"], rows) if "weight" in self._rows else np.ones(len(rows))
        relevant, gain = (gain > 0) * size, np.maximum(gain * size, 0.0)
        new_list = np.diff(owner, prepend=-1) != 0
        new_run = new_list.copy()
        new_run[1:] |= key[1:] != key[:-1]
        if whole_ties and not new_run.all():
            starts = np.flatnonzero(new_run)
            size, relevant, gain = (np.add.reduceat(values, starts) for values in (size, relevant, gain))
            owner, new_list = owner[starts], new_list[starts]
        above = _before_in_list(np.minimum(size, self._depth), np.flatnonzero(new_list))
        kept = np.flatnonzero((above < self._depth) & (relevant > 0))
        return Ties(self._depth, owner[kept], above[kept].astype(np.int64), size[kept], relevant[kept], gain[kept])


def _grades(y: NDArray[Any]) -> NDArray[Any]:
    """Whole grades up to `MOST_COUNTED_GRADE` as bytes, which can be counted and are quick to move; else floats."""
    if y.dtype in (np.bool_, np.uint8) and y.max(initial=0) <= MOST_COUNTED_GRADE:
        return y
    if y.min(initial=0) >= 0 and y.max(initial=0) <= MOST_COUNTED_GRADE:
        grades = y.astype(np.uint8)
        if y.dtype.kind != "f" or (grades == y).all():
            return grades
    return y.astype(np.float64, copy=False)


def listed_rows(sample: Sample) -> Arrays:
    """The columns that `Lists` takes. Of two classes, the positive one is the relevant."""
    assert sample.group is not None
    gain: NDArray[Any] = sample.y.astype(bool, copy=False) if sample.task.has_positive else sample.y
    # A streamed file comes as floats, and its parts must keep one type, whichever of them hold whole grades alone.
    gain = gain if gain.dtype == np.float64 else _grades(gain)
    given = {"group": sample.group.astype(np.int64, copy=False), "weight": sample.weight, "draw": sample.draw}
    rows = {"score": sample.oriented(sample.prediction), "gain": gain}
    return rows | {name: values for name, values in given.items() if values is not None}


def has_whole_weights(weight: Floats | None) -> bool:
    """Whether each row takes a whole number of places."""
    return weight is None or bool((weight == np.floor(weight)).all())
