"""The compiled steps of ordering many rows. Where `ordering` has a NumPy twin of one, both give the same."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldwise.core.arrays import Floats, Ints
from foldwise.core.jit import kernel

# Runs up to this long are left to the closing insertion sort.
SHORT_RUN = 24
MOST_BITS = 16


@kernel
def locate(tree: NDArray[Any], most: int, values: NDArray[Any], slots: Ints) -> None:
    """Count the edges at or below each value, up to `most`. In `tree`, node k has its children at 2k and 2k + 1.

    All values of a stretch take each step down together, so the steps neither branch nor wait for each other.
    """
    for start in range(0, len(values), 512):
        stretch, nodes = values[start : start + 512], slots[start : start + 512]
        for i in range(len(stretch)):
            nodes[i] = 1
        width = 1
        while width < len(tree):
            for i in range(len(stretch)):
                node = np.uint32(nodes[i])
                nodes[i] = node + node + np.uint32(tree[node] <= stretch[i])
            width *= 2
        for i in range(len(stretch)):
            nodes[i] = min(nodes[i] - width, most)


@kernel
def count(slots: Ints, sizes: Ints) -> None:
    """Add each slot's rows to `sizes`."""
    for i in range(len(slots)):
        sizes[np.uint64(slots[i])] += 1


@kernel
def accumulate(values: Floats, sums: Floats) -> None:
    """Running sums."""
    running = 0.0
    for i in range(len(values)):
        running += values[i]
        sums[i] = running


@kernel
def gather(values: NDArray[Any], rows: Ints, out: NDArray[Any]) -> None:
    """The values at `rows`, which are known to exist."""
    for i in range(len(rows)):
        out[i] = values[np.uint64(rows[i])]


@kernel
def scatter(slots: Ints, starts: Ints, values: NDArray[Any], out: NDArray[Any]) -> None:
    """Copy each value to the next free place of its slot, advancing `starts`."""
    for i in range(len(values)):
        slot = np.uint64(slots[i])
        out[np.uint64(starts[slot])] = values[i]
        starts[slot] += 1


@kernel
def _spread(keys: Ints, order: Ints, spare: Ints, ends: Ints) -> int:
    """Counting-sort by the leading bits of the keys' own span. Returns the number of buckets, which end at `ends`."""
    size, low, high = len(keys), keys[0], keys[0]
    for i in range(size):
        low, high = min(low, keys[i]), max(high, keys[i])
    span, shift = np.uint64(high - low), np.uint64(0)
    while span >> shift >= np.uint64(min(4 * size, 1 << MOST_BITS)):
        shift += np.uint64(1)
    buckets = int(span >> shift) + 1
    if buckets == 1:
        return 0
    for bucket in range(buckets + 1):
        ends[bucket] = 0
    for i in range(size):
        ends[(np.uint64(keys[i] - low) >> shift) + np.uint64(1)] += 1
        spare[0, i], spare[1, i] = keys[i], order[i]
    running = 0
    for bucket in range(buckets):
        running += ends[bucket]
        ends[bucket] = running
    for i in range(size):
        slot = np.uint64(spare[0, i] - low) >> shift
        place = np.uint64(ends[slot])
        keys[place], order[place] = spare[0, i], spare[1, i]
        ends[slot] += 1
    return buckets if shift else 0


@kernel
def _finish(keys: Ints, order: Ints) -> None:
    for i in range(1, len(keys)):
        key = keys[i]
        if key < keys[i - 1]:
            row, j = order[i], i
            while j > 0 and keys[j - 1] > key:
                keys[j], order[j] = keys[j - 1], order[j - 1]
                j -= 1
            keys[j], order[j] = key, row


@kernel
def sort_keys(keys: Ints, order: Ints, spare: Ints, ends: Ints, pending: Ints) -> None:
    """Sort `keys` stably, and leave the row of each in `order`.

    A crowded bucket is spread again over its own span, which loses at least five bits each time: clusters and outliers
    cost a few more passes, and never quadratic time.
    """
    for i in range(len(keys)):
        order[i] = i
    pending[0, 0], pending[0, 1], waiting = 0, len(keys), 1
    while waiting:
        waiting -= 1
        first, last = pending[waiting, 0], pending[waiting, 1]
        start = 0
        for bucket in range(_spread(keys[first:last], order[first:last], spare, ends)):
            if ends[bucket] - start > SHORT_RUN:
                pending[waiting, 0], pending[waiting, 1] = first + start, first + ends[bucket]
                waiting += 1
            start = ends[bucket]
    _finish(keys, order)


@kernel
def count_around(pivots: Ints, keys: Ints, firsts: Ints, counts: Ints) -> None:
    """Count the keys into 2k where they lie just before pivot k, and into 2k + 1 where they equal it.

    The pivots rise strictly, and two more of the largest integer follow them. A table of their leading bits leaves most
    keys one comparison from their place; a crowded entry is searched by halves.
    """
    size = len(pivots) - 2
    low, high, shift = pivots[0], pivots[size - 1], np.uint64(0)
    while np.uint64(high - low) >> shift >= np.uint64(len(firsts) - 1):
        shift += np.uint64(1)
    for k in range(size):
        firsts[(np.uint64(pivots[k] - low) >> shift) + np.uint64(1)] += 1
    running = 0
    for entry in range(len(firsts)):
        running += firsts[entry]
        firsts[entry] = running
    one = np.uint64(1)
    for i in range(len(keys)):
        key = keys[i]
        slot = np.uint64(min(max(key, low), high) - low) >> shift
        first, last = np.uint64(firsts[slot]), np.uint64(firsts[slot + one])
        while last - first > np.uint64(2):
            middle = (first + last) >> one
            if pivots[middle] < key:
                first = middle + one
            else:
                last = middle
        place = first + np.uint64(pivots[first] < key) + np.uint64(pivots[first + one] < key)
        counts[place + place + np.uint64(pivots[place] == key)] += 1


@kernel
def leading(
    key: Floats, bounds: Ints, depth: int, floor: float, whole_ties: bool, heads: Floats, rows: Ints, owner: Ints
) -> int:
    """Write each list's `depth` highest keys above `floor` to `heads`, by insertion. Returns how many there are in all.

    With `whole_ties`, the rows that tie with the last of them follow it.
    """
    one, first, most = np.uint64(1), np.uint64(0), np.uint64(depth)
    for which in range(len(bounds) - 1):
        end, bar = first, floor
        for i in range(np.uint64(bounds[which]), np.uint64(bounds[which + 1])):
            value = key[i]
            if value > bar or (whole_ties and value == bar):
                j = end
                while j > first and heads[j - one] < value:
                    heads[j], rows[j] = heads[j - one], rows[j - one]
                    j -= one
                heads[j], rows[j] = value, i
                end += one
                if end >= first + most:
                    bar = heads[first + most - one]
                    if not whole_ties or heads[end - one] < bar:
                        end = first + most
        for place in range(first, end):
            owner[place] = which
        first = end
    return int(first)


@kernel
def counted_runs(score: Floats, grade: NDArray[np.uint8], bounds: Ints, depth: int, spare: Ints, runs: Ints) -> int:
    """Write to `runs` the runs of equal scores that hold a grade above 0 and begin within `depth` places of their list.

    A run is its list, the rows above it, its rows, its relevant rows and their grades' sum. Returns how many there are.
    A relevant row's place is found by counting the higher scores, which vectorises where sorting would branch.
    """
    found = 0
    for which in range(len(bounds) - 1):
        scores, grades = score[bounds[which] : bounds[which + 1]], grade[bounds[which] : bounds[which + 1]]
        relevant, leading, places = 0, 0, min(depth, len(scores))
        for i in range(len(scores)):
            spare[0, relevant] = i
            relevant += grades[i] > 0
        for at in range(relevant):
            row, above = spare[0, at], 0
            value = scores[row]
            for i in range(len(scores)):
                above += scores[i] > value
            spare[0, leading], spare[1, leading] = row, above
            leading += above < depth
        for place in range(places):
            spare[2, place], spare[3, place] = 0, 0
        for at in range(leading):
            row, place = spare[0, at], spare[1, at]
            spare[2, place] += 1
            spare[3, place] += grades[row]
            spare[4, place] = row
        for place in range(places):
            if spare[2, place]:
                value, size = scores[spare[4, place]], 0
                for i in range(len(scores)):
                    size += scores[i] == value
                runs[0, found], runs[1, found], runs[2, found] = which, place, size
                runs[3, found], runs[4, found] = spare[2, place], spare[3, place]
                found += 1
    return found


@kernel
def count_grades(grade: NDArray[np.uint8], bounds: Ints, counts: Ints) -> None:
    """Add each list's rows of each grade to `counts`."""
    for which in range(len(bounds) - 1):
        for i in range(np.uint64(bounds[which]), np.uint64(bounds[which + 1])):
            counts[which, grade[i]] += 1
