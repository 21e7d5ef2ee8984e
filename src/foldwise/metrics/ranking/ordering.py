"""Putting rows in order: cut them into ranges of a key that fit the cache, then sort each range.

Numba takes half a second to start, so small inputs use NumPy. Both give the same order.
"""

import threading
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldwise.core.arrays import Arrays, Floats, Ints
from foldwise.core.threads import map_threads

# From here on, starting the kernels pays, and rows are cut into ranges.
MANY_ROWS = 400_000
RANGE_ROWS = 80_000
MOST_RANGES = 1000
SAMPLED_PER_RANGE = 32
CHUNK_ROWS = 1 << 18
# Deeper heads are found sooner by sorting than by insertion.
MOST_INSERTED = 100
# Up to this many comparisons for each row, counting the scores above the relevant rows is quicker than sorting.
MOST_COMPARED = 60

_started = threading.Event()


def chunks(rows: int, size: int = CHUNK_ROWS) -> list[slice]:
    """Consecutive stretches of at most `size` rows."""
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def _kernels(rows: int) -> Any:
    """The compiled steps, if they are worth starting for this many rows or have been started already."""
    if rows < MANY_ROWS and not _started.is_set():
        return None
    from foldwise.metrics.ranking import kernels

    _started.set()
    return kernels


def _frozen(values: NDArray[Any]) -> NDArray[Any]:
    """A contiguous read-only view, so that a kernel is compiled for one kind of array only."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view


def _raw(values: NDArray[Any]) -> NDArray[Any]:
    """The values as bits, so that one kernel moves all types of a size."""
    return values.view(f"u{values.itemsize}")


def falling_keys(scores: Floats) -> Ints:
    """Integers that rise as the scores fall, and are equal where they are (also for 0.0 and -0.0)."""
    bits = (0.0 - scores).view(np.int64)
    flips = bits >> 63
    flips &= np.iinfo(np.int64).max
    bits ^= flips
    return bits


def sort_keys(keys: Ints) -> tuple[Ints, Ints]:
    """The keys in rising order, and the row of each. Equal keys keep their order. `keys` may be overwritten."""
    rows = len(keys)
    kernels = _kernels(rows)
    if kernels is None or rows == 0:
        order = np.argsort(keys, kind="stable")
        return keys[order], order
    order = np.empty(rows, np.int64)
    ends = np.empty(min(4 * rows, 1 << kernels.MOST_BITS) + 1, np.int32)
    pending = np.empty((rows // kernels.SHORT_RUN + 1, 2), np.int64)
    kernels.sort_keys(keys, order, np.empty((2, rows), np.int64), ends, pending)
    return keys, order


def leading_rows(key: Floats, bounds: Ints, depth: int, floor: float, whole_ties: bool) -> tuple[Ints, Ints]:
    """In each list between `bounds`, the rows of the `depth` highest keys above `floor`, highest first, and their list.

    With `whole_ties`, the rows that tie with the last of them follow it.
    """
    if depth <= MOST_INSERTED and (kernels := _kernels(len(key))):
        rows, owner = np.empty((2, len(key)), np.int64)
        count = kernels.leading(_frozen(key), bounds, depth, floor, whole_ties, np.empty(len(key)), rows, owner)
        return rows[:count], owner[:count]
    owner, by_key = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds)), sort_keys(falling_keys(key))[1]
    rows = by_key[sort_keys(owner[by_key])[1]]
    key, last = key[rows], (np.minimum(bounds[:-1] + depth, bounds[1:]) - 1)[owner]
    kept = (key > floor) & (key >= key[last] if whole_ties else np.arange(len(key)) <= last)
    return rows[kept], owner[kept]


def counted_runs(score: Floats, grade: NDArray[Any], bounds: Ints, relevant: Floats, depth: int) -> Ints | None:
    """What the kernel of this name finds, for lists with so many `relevant` rows. None where sorting is quicker."""
    sizes = np.diff(bounds)
    if (relevant * sizes).sum() > MOST_COMPARED * len(score) or (kernels := _kernels(len(score))) is None:
        return None
    spare, runs = np.empty((5, sizes.max()), np.int64), np.empty((5, int(np.minimum(relevant, depth).sum())), np.int64)
    return runs[:, : kernels.counted_runs(_frozen(score), _frozen(grade).view(np.uint8), bounds, depth, spare, runs)]


def grade_counts(grade: NDArray[Any], bounds: Ints, weight: Floats | None) -> NDArray[Any]:
    """The weight of each list's rows at each grade from 0 up, for grades that are bytes."""
    lists, grades = len(bounds) - 1, max(int(grade.max()), 1) + 1
    if weight is None and (kernels := _kernels(len(grade))):
        counts = np.zeros((lists, grades), np.int64)
        kernels.count_grades(_frozen(grade).view(np.uint8), bounds, counts)
        return counts
    slot = np.repeat(np.arange(lists) * grades, np.diff(bounds)) + grade
    return np.bincount(slot, weight, lists * grades).reshape(lists, grades)


def locate(edges: NDArray[Any], values: NDArray[Any]) -> Ints:
    """How many of the rising `edges` are at or below each value."""
    kernels = _kernels(len(values))
    if values.dtype == edges.dtype == np.int64 and len(edges) and 0 < edges[0] <= edges[-1] < len(values):
        # Small whole numbers, as the codes of groups are, are looked up.
        spans = np.diff(edges, prepend=0, append=edges[-1] + 1)
        return np.repeat(np.arange(len(spans), dtype=np.int32), spans).take(values, mode="clip")
    if kernels is None or len(edges) == 0:
        return np.searchsorted(edges, values, side="right").astype(np.int32)
    depth = len(edges).bit_length()
    padded = np.concatenate([edges[:1], edges, np.repeat(edges[-1], (1 << depth) - len(edges) - 1)])
    levels = [padded[step :: 2 * step] for step in 1 << np.arange(depth)[::-1]]
    slots = np.empty(len(values), np.int32)
    kernels.locate(np.concatenate([edges[:1], *levels]), len(edges), _frozen(values), slots)
    return slots


def counts_around(pivots: Ints, keys: Ints) -> Ints:
    """How many keys lie before the first of the rising pivots, at it, between it and the next, and so on."""
    kernels = _kernels(MANY_ROWS)
    counts, beyond = np.zeros(2 * len(pivots) + 1, np.int64), np.full(2, np.iinfo(np.int64).max)
    kernels.count_around(np.concatenate([pivots, beyond]), keys, np.zeros(4 * len(pivots) + 1, np.int32), counts)
    return counts


def gathered(values: NDArray[Any], rows: Ints) -> NDArray[Any]:
    """`values[rows]`."""
    if (kernels := _kernels(len(rows))) is None:
        return values.take(rows)
    out = np.empty(len(rows), values.dtype)
    kernels.gather(_raw(_frozen(values)), rows, _raw(out))
    return out


def running_sums(values: Floats) -> Floats:
    """The cumulative sums along the last axis."""
    if values.ndim > 1 or (kernels := _kernels(len(values))) is None:
        return values.cumsum(axis=-1)
    sums = np.empty(len(values))
    kernels.accumulate(_frozen(values), sums)
    return sums


def sampled_rows(rows: int, ranges: int) -> Ints:
    """Enough rows, scattered without a pattern, to place the edges of this many ranges."""
    return np.sort(np.random.default_rng(0).integers(rows, size=SAMPLED_PER_RANGE * ranges))


def range_edges(sampled: NDArray[Any], ranges: int) -> NDArray[Any]:
    """Edges that cut the keys into about equal ranges. A key that would fill a range gets one to itself."""
    marks = np.sort(sampled)[np.arange(ranges + 1) * (len(sampled) - 1) // ranges]
    tied = marks[1:][marks[1:] == marks[:-1]]
    after = np.nextafter(tied, np.inf) if tied.dtype.kind == "f" else tied[tied < np.iinfo(tied.dtype).max] + 1
    return np.unique(np.concatenate([marks[1:-1], tied, after]))


def deal(columns: Arrays, slots: list[Ints], count: int) -> list[Arrays]:
    """The rows of each of `count` slots, in their order. `slots` holds the rows' slots, a chunk at a time."""
    rows = sum(map(len, slots))
    if kernels := _kernels(rows):
        sizes = np.zeros((len(slots), count), np.int64)
        map_threads(lambda at: kernels.count(slots[at], sizes[at]), range(len(slots)))
        bounds = np.append(0, sizes.sum(axis=0).cumsum())
        starts, stretches = bounds[:-1] + sizes.cumsum(axis=0) - sizes, chunks(rows)
        dealt = {name: np.empty(rows, values.dtype) for name, values in columns.items()}

        def scatter(at: int) -> None:
            for name, values in columns.items():
                kernels.scatter(slots[at], starts[at].copy(), _raw(_frozen(values[stretches[at]])), _raw(dealt[name]))

        map_threads(scatter, range(len(slots)))
    else:
        of_row = np.concatenate(slots)
        order, bounds = np.argsort(of_row, kind="stable"), np.append(0, np.bincount(of_row, minlength=count).cumsum())
        dealt = {name: values[order] for name, values in columns.items()}
    return [{name: values[start:end] for name, values in dealt.items()} for start, end in pairwise(bounds)]


def deal_by_edges(columns: Arrays, key: str, edges: NDArray[Any]) -> list[Arrays]:
    """The rows of each range of `key`, in rising order of range."""
    keys = columns[key]
    _kernels(len(keys))  # Each chunk alone would think itself too small for them.
    return deal(columns, map_threads(lambda chunk: locate(edges, keys[chunk]), chunks(len(keys))), len(edges) + 1)


def cut(columns: Arrays, key: str) -> list[Arrays]:
    """The rows in rising ranges of `key`, none empty. Equal keys stay together."""
    rows = len(columns[key])
    if rows < MANY_ROWS:
        return [columns]
    ranges = min(rows // RANGE_ROWS, MOST_RANGES)
    edges = range_edges(columns[key][sampled_rows(rows, ranges)], ranges)
    return [piece for piece in deal_by_edges(columns, key, edges) if len(piece[key])]
