"""Sums of squares and products for every fold, from one pass over the rows.

Rows are summed in blocks, each about its own mean, and a training set is put together from whole blocks. Nothing is
subtracted, so neither a large mean nor an outlier in another fold costs precision, and a constant column is exactly so.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.threads import map_threads
from foldwise.data.splits.folds import Fold
from foldwise.linear.problem import Problem, centre

# Rows that are centred and multiplied while they are in cache, and rows that make one thread's task.
CHUNK_ROWS = 1024
TASK_ROWS = 16 * CHUNK_ROWS
# With more folds, as under leave-one-out, a training set is the total less the rows left out.
MOST_BLOCKS = 64
# A difference that keeps less than this share of a variance has lost too many digits, and is summed afresh.
CANCELLED = 1e-4


class FoldList(Protocol):
    """Folds that may be made on demand."""

    def __len__(self) -> int: ...

    def __getitem__(self, number: int, /) -> Fold: ...


@dataclass(frozen=True)
class Scatter:
    """Of the columns and, last, the target. `scatter` is the weighted sum of products about `mean`."""

    weight: float
    mean: Floats
    scatter: Floats

    @classmethod
    def of(cls, problem: Problem, rows: Ints) -> "Scatter":
        """Those of `rows`, of which there is at least one."""
        return cls.of_blocks(problem, [rows])[0]

    @classmethod
    def of_blocks(cls, problem: Problem, blocks: Sequence[Ints]) -> "list[Scatter]":
        """Those of each block, summed side by side."""
        tasks = [(b, piece) for b, rows in enumerate(blocks) for piece in pieces(rows, TASK_ROWS)]
        sums = map_threads(lambda task: _sum_chunks(problem, task[1]), tasks)
        return [
            cls.merged([part for (owner, _), part in zip(tasks, sums, strict=True) if owner == b])
            for b in range(len(blocks))
        ]

    @classmethod
    def merged(cls, parts: "Sequence[Scatter]") -> "Scatter":
        """The scatter within the parts, plus that between their means."""
        if len(parts) == 1:
            return parts[0]
        weights = np.array([part.weight for part in parts])
        between = _about_mean(np.stack([part.mean for part in parts]), weights)
        for part in parts:
            np.add(between.scatter, part.scatter, out=between.scatter)
        return between

    def without(self, part: "Scatter") -> "Scatter | None":
        """Those of the other rows, or None if too much would cancel."""
        weight = self.weight - part.weight
        if weight < CANCELLED * self.weight:
            return None
        gap, ratio = self.mean - part.mean, part.weight / weight
        rest = Scatter(
            weight, self.mean + gap * ratio, self.scatter - part.scatter - np.outer(gap, gap * ratio * self.weight)
        )
        return rest if rest.keeps_digits_of(self) else None

    def keeps_digits_of(self, source: "Scatter") -> bool:
        return bool((self.scatter.diagonal() >= CANCELLED * source.scatter.diagonal()).all())

    @property
    def variance(self) -> Floats:
        return self.scatter.diagonal() / self.weight


def pieces(rows: Ints, size: int) -> list[Ints]:
    """`rows`, so many at a time."""
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _sum_chunks(problem: Problem, rows: Ints) -> Scatter:
    total = None
    for chunk in pieces(rows, CHUNK_ROWS):
        values = np.concatenate([problem.X.take(chunk, axis=0), problem.y[chunk, None]], axis=1)
        part = _about_mean(values, None if problem.weight is None else problem.weight[chunk])
        total = part if total is None else Scatter.merged([total, part])
    assert total is not None
    return total


def _about_mean(values: Floats, weight: Floats | None) -> Scatter:
    """Overwrites `values`."""
    each = np.ones(len(values)) if weight is None else weight
    mean = centre(values, each / each.sum())
    if weight is not None:
        values *= np.sqrt(weight)[:, None]
    return Scatter(float(each.sum()), mean, values.T @ values)


def rounds(folds: FoldList, n_rows: int) -> Iterator[range]:
    """Runs of folds that validate no row twice: the repeats of a repeated split."""
    seen, start = np.zeros(n_rows, dtype=bool), 0
    for number in range(len(folds)):
        rows = folds[number].validation
        if seen[rows].any():
            yield range(start, number)
            seen[:], start = False, number
        seen[rows] = True
    yield range(start, len(folds))


class FoldScatters:
    """The moments of the training and validation rows of folds that validate no row twice."""

    def __init__(self, problem: Problem, folds: FoldList, numbers: range) -> None:
        self._problem = problem
        # A block for each fold's validation rows, and a last one for the rows that are never validated.
        self._block = np.full(len(problem.y), len(numbers), dtype=np.int32)
        self._first = numbers.start
        self._by_difference = len(numbers) > MOST_BLOCKS
        blocks = [] if self._by_difference else [folds[number].validation for number in numbers]
        for position, rows in enumerate(blocks):
            self._block[rows] = position
        blocks.append(np.flatnonzero(self._block == len(numbers)))
        self._sizes = np.array([len(rows) for rows in blocks])
        filled = np.flatnonzero(self._sizes).tolist()
        self._sums = dict(zip(filled, Scatter.of_blocks(problem, [blocks[b] for b in filled]), strict=True))

    def validation(self, number: int) -> Scatter | None:
        """None where they were not summed."""
        return None if self._by_difference else self._sums.get(number - self._first)

    def training(self, rows: Ints) -> Scatter:
        taken = np.zeros(len(self._block), dtype=bool)
        taken[rows] = True
        if np.count_nonzero(taken) < len(rows):  # Drawn with replacement.
            return Scatter.of(self._problem, rows)
        if self._by_difference:
            left_out = np.flatnonzero(~taken)
            rest = self._sums[0].without(Scatter.of(self._problem, left_out)) if 0 < len(left_out) < len(rows) else None
            return rest or Scatter.of(self._problem, rows)
        blocks = self._block[rows]
        whole = np.bincount(blocks, minlength=len(self._sizes)) == self._sizes
        parts = [sums for block, sums in self._sums.items() if whole[block]]
        if self._sizes[whole].sum() < len(rows):
            parts.append(Scatter.of(self._problem, rows[~whole[blocks]]))
        return Scatter.merged(parts)
