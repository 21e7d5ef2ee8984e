"""Shapley values of trees against background rows, a leaf at a time.

A row fails a column at a leaf if a split on that column, on the way there, would send it elsewhere. A mixture of two
rows can reach the leaf only if no column fails both. If the background row fails `a` columns and the row `b`, each of
the `a` gains (a - 1)! b! / (a + b)! of the leaf's value, and each of the `b` loses a! (b - 1)! / (a + b)! of it.
All inputs that are made from one column count as that column.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import beta

from foldwise.core.arrays import Floats, Ints
from foldwise.core.jit import kernel
from foldwise.models.contributions.formula import Game, Piece, Views
from foldwise.models.trees.binning import Bins
from foldwise.models.trees.predictor import Trees

# Rows that fail the same columns share one answer, at leaves whose way has at most so many columns.
REMEMBERED_COLUMNS = 12
SPARE = 2**REMEMBERED_COLUMNS
ZERO, ONE = np.uint64(0), np.uint64(1)
# A word with one bit set, times this, has top 6 bits that tell the bit's place.
DE_BRUIJN = 0x03F79D71B4CB0A89
BIT_PLACES = np.argsort([(DE_BRUIJN << place) % 2**64 >> 58 for place in range(64)])

Words = NDArray[np.uint64]
Nodes = NDArray[np.int32]
# The bins that go left, the side taken, its level, the last level that split on its column or 0, and the column's bit.
Split = tuple[Bins, int, int, int, np.uint64]
Scratch = tuple[Ints, Words, Bins, Floats, Words, Floats, Ints]


@dataclass(frozen=True, eq=False)
class Leaves(Piece):
    """What the trees alone add. Its view is the bins of the inputs that some tree splits on."""

    trees: Trees

    @property
    def outputs(self) -> int:
        return len(self.trees.base)

    @cached_property
    def columns(self) -> Ints:
        return np.unique(self.trees.binning.columns[self._is_split])

    @property
    def is_linear(self) -> bool:
        return False

    def view(self, X: Floats) -> Bins:
        return np.asarray(self.trees.binning.apply(X) * self._is_split)

    def values(self, views: Views) -> Floats:
        return self.trees.leaf_sums(views.of[self])

    def coalitions(self, game: Game, players: Ints) -> Floats:
        earned = np.zeros((self.outputs, game.rows.size, game.background.size, 2 ** len(players)))
        places = np.searchsorted(players, self.trees.binning.columns)
        for output, roots, leaves in self._by_output():
            self._walk(game, roots, leaves, places, np.empty((0, 0)), earned[output])
            _sum_subsets(earned[output].reshape(-1, earned.shape[-1]))
        return np.moveaxis(earned, 0, -1)

    def shapley(self, game: Game, slopes: Floats | None = None) -> Floats:
        trees, columns = self.trees, self.trees.binning.columns
        found = np.zeros((self.outputs if slopes is None else slopes.shape[-1], game.width, game.rows.size))
        if slopes is None:
            for first in np.unique(trees.output):
                into = found[first : first + trees.leaves.shape[1]]
                self._walk(game, trees.roots[trees.output == first], trees.leaves, columns, game.shares[None], into)
        else:
            for output, roots, leaves in self._by_output():
                for final in range(len(found)):
                    weights = slopes[:, :, output, final] * game.shares
                    self._walk(game, roots, leaves, columns, weights, found[final : final + 1])
        return found.T

    def _by_output(self) -> Iterator[tuple[int, Ints, Floats]]:
        trees = self.trees
        for first in np.unique(trees.output):
            for k in range(trees.leaves.shape[1]):
                yield first + k, trees.roots[trees.output == first], trees.leaves[:, k : k + 1]

    def _walk(self, game: Game, roots: Ints, leaves: Floats, columns: Ints, weights: Floats, into: Floats) -> None:
        own, others = (np.ascontiguousarray(views.of[self].T) for views in (game.rows, game.background))
        nodes, sets = self.trees.walk
        leaves, weights = np.ascontiguousarray(leaves), np.ascontiguousarray(weights)
        # At each level, the rows that some mixture brings so far: each one's mark, its partners' bits, and its number.
        live = np.zeros((len(self._gains), game.rows.size + 1, 5), dtype=np.uint64)
        live[0, :, 2:4] = np.array(divmod(2**game.background.size - 1, 2**64)[::-1], dtype=np.uint64)
        live[0, :, 4] = np.arange(game.rows.size + 1)
        trees, scratch = (roots.astype(np.int64), nodes, sets, leaves), _scratch(len(live), game)
        _walk(own, others, *trees, columns, self._gains, weights, live, scratch, into)

    @cached_property
    def _is_split(self) -> NDArray[np.bool_]:
        return np.bincount(self.trees.feature + 1, minlength=len(self.trees.binning.source) + 1)[1:] > 0

    @cached_property
    def _gains(self) -> Floats:
        """(a - 1)! b! / (a + b)! up to the trees' depth, and 0 where `a` is."""
        counts = np.arange(_depth(self.trees) + 1)
        return np.where(counts[:, None] > 0, beta(counts[:, None].clip(1), counts + 1), 0.0)


def _depth(trees: Trees) -> int:
    nodes, depth = trees.roots, 0
    while len(nodes := nodes[trees.feature[nodes] >= 0]):
        nodes, depth = np.unique([trees.left[nodes], trees.right[nodes]]), depth + 1
    return depth


def _scratch(levels: int, game: Game) -> Scratch:
    size, background = game.rows.size, game.background.size
    # For each level of the way down: its split's column, that column's slot among the way's, and how many those are;
    # its node, how many of that one's two sides are still to be taken, and how many rows are live.
    way = np.repeat(np.array([[-1], [0], [0], [0], [0], [size]], dtype=np.int64), levels, axis=1)
    # Whether a row has failed the level's column by now. Its mark is how many columns it has failed, and a bit each.
    fails, other_fails = np.zeros((levels, size), np.uint8), np.zeros((levels, background))
    marks, last_of_slot = np.zeros((levels, background, 2), np.uint64), np.zeros(levels, np.uint64)
    answers, answered_at = np.zeros((SPARE + 1, levels)), np.full(SPARE + 1, -1, dtype=np.int64)
    return way, last_of_slot, fails, other_fails, marks, answers, answered_at


@kernel
def _sum_subsets(terms: Floats) -> None:
    """In each row, turn every coalition's own term into the sum of its subsets' terms."""
    for row in terms:
        bit = 1
        while bit < len(row):
            for start in range(0, len(row), 2 * bit):
                for without in range(start, start + bit):
                    row[np.uint64(without + bit)] += row[np.uint64(without)]
            bit *= 2


@kernel
def _walk(
    own: Bins,
    others: Bins,
    roots: Ints,
    nodes: Nodes,
    sets: Bins,
    leaves: Floats,
    columns: Ints,
    gains: Floats,
    weights: Floats,
    live: Words,
    scratch: Scratch,
    into: Floats,
) -> None:
    # `own` and `others` are inputs by rows, and there are at most 128 others. With `weights` for them, the same for all
    # rows or for each its own, `into` takes Shapley values: outputs by columns by rows. Without, it takes the terms of
    # `_sum_subsets`: rows by others by coalitions.
    size, enumerates = own.shape[1], len(weights) == 0
    state, last, fails, other_fails, marks, answers, answered_at = scratch
    column, slot, slots, path, sides, n_live = state[0], state[1], state[2], state[3], state[4], state[5]
    for root in roots:
        if nodes[root, 0] < 0 and enumerates:
            _add_terms(live[0, :size], marks[0], leaves[nodes[root, 3], 0], into)
        path[0], sides[0], top = root, 2 * (nodes[root, 0] >= 0), 0
        while top >= 0:
            if sides[top] == 0:
                top -= 1
                continue
            sides[top] -= 1
            parent, side, level = path[top], sides[top], top + 1
            node, source, lefts = nodes[parent, 2 + side], nodes[parent, 0], sets[nodes[parent, 1]]
            column[level], before = columns[source], level - 1
            while before and column[before] != column[level]:
                before -= 1
            slot[level] = slot[before] if before else slots[level - 1]
            slots[level] = slots[level - 1] + (before == 0)
            split = lefts, side, level, before, np.uint64(column[level] if enumerates else slot[level] & 63)
            passing = _step_others(others[source], split, other_fails, marks)
            n_live[level] = _step_rows(
                own[source], split, fails, passing, live[level - 1, : n_live[level - 1]], live[level]
            )
            here = live[level, : n_live[level]]
            if nodes[node, 0] >= 0:
                path[level], sides[level], top = node, 2 * (len(here) > 0), level
            elif enumerates:
                _add_terms(here, marks[level], leaves[nodes[node, 3], 0], into)
            else:
                for each in range(1, level + 1):
                    last[slot[each]] = each
                way, memory = (last[: slots[level]], column, fails, other_fails), (answers, answered_at, node)
                _add_values(here, marks[level], way, memory, gains, weights, leaves[nodes[node, 3]], into)


@kernel
def _step_others(bins: Bins, split: Split, fails: Floats, marks: Words) -> tuple[np.uint64, np.uint64]:
    """The background rows that have not failed the split's column."""
    lefts, side, level, before, bit = split
    low = high = ZERO
    for other in range(len(bins)):
        value, had = bins[other], np.uint64(fails[before, other] > 0)
        has = had | np.uint64((lefts[value >> 3] >> (value & 7)) & 1 != side)
        fails[level, other] = np.int64(has)
        marks[level, other, 0] = marks[level - 1, other, 0] + has - had
        marks[level, other, 1] = marks[level - 1, other, 1] | has << bit
        if other < 64:
            low |= (ONE - has) << np.uint64(other)
        else:
            high |= (ONE - has) << np.uint64(other - 64)
    return low, high


@kernel
def _step_rows(
    bins: Bins, split: Split, fails: Bins, passing: tuple[np.uint64, np.uint64], above: Words, here: Words
) -> int:
    """How many rows still have a partner. One that fails the column keeps only those that are `passing`."""
    lefts, side, level, before, bit = split
    kept, earlier, now = ZERO, fails[before], fails[level]
    for entry in range(len(above)):
        row = above[entry, 4]
        value, had = bins[row], np.uint64(earlier[row])
        has = had | np.uint64((lefts[value >> 3] >> (value & 7)) & 1 != side)
        now[row] = has
        low, high = above[entry, 2] & (passing[0] | (has - ONE)), above[entry, 3] & (passing[1] | (has - ONE))
        here[kept, 0], here[kept, 1] = above[entry, 0] + has - had, above[entry, 1] | has << bit
        here[kept, 2], here[kept, 3], here[kept, 4] = low, high, row
        kept += np.uint64(low | high != ZERO)
    return int(kept)


@kernel
def _add_values(
    live: Words,
    marks: Words,
    way: tuple[Words, Ints, Bins, Floats],
    memory: tuple[Floats, Ints, int],
    gains: Floats,
    weights: Floats,
    leaf: Floats,
    into: Floats,
) -> None:
    (last, column, fails, other_fails), (answers, answered_at, node) = way, memory
    remembers = len(weights) == 1 and len(last) <= REMEMBERED_COLUMNS
    for entry in range(len(live)):
        count, key, row = live[entry, 0], live[entry, 1] if remembers else np.uint64(SPARE), live[entry, 4]
        if not remembers or answered_at[key] != node:
            answered_at[key], lost, weighted = node, 0.0, row if len(weights) > 1 else ZERO
            for s in range(len(last)):
                answers[key, s] = 0.0
            for word in range(2):
                partners = live[entry, 2 + word]
                while partners:
                    partner = _lowest(partners) + np.uint64(64 * word)
                    partners &= partners - ONE
                    failed, weight = marks[partner, 0], weights[weighted, partner]
                    gain = weight * gains[failed, count]
                    lost += weight * gains[count, failed]
                    for s in range(len(last)):
                        answers[key, s] += gain * other_fails[last[s], partner]
            for s in range(len(last)):
                answers[key, s] -= lost * fails[last[s], row]
        for k in range(len(leaf)):
            for s in range(len(last)):
                into[k, np.uint64(column[last[s]]), row] += leaf[k] * answers[key, s]


@kernel
def _add_terms(live: Words, marks: Words, value: float, into: Floats) -> None:
    # A coalition earns the leaf if it has all that the other fails and none that the row fails. Multiplied out, that
    # is a term for each subset of the row's, with the sign of its size.
    for entry in range(len(live)):
        key, row = live[entry, 1], live[entry, 4]
        subset = key
        while True:
            term, rest = value, subset
            while rest:
                term, rest = -term, rest & (rest - ONE)
            for word in range(2):
                partners = live[entry, 2 + word]
                while partners:
                    partner = _lowest(partners) + np.uint64(64 * word)
                    partners &= partners - ONE
                    into[row, partner, marks[partner, 1] | subset] += term
            if not subset:
                break
            subset = (subset - ONE) & key


@kernel
def _lowest(word: np.uint64) -> np.uint64:
    return np.uint64(BIT_PLACES[(word & (~word + ONE)) * np.uint64(DE_BRUIJN) >> np.uint64(58)])
