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
# A word with one bit set, times this, has top 6 bits that tell the bit's place.
DE_BRUIJN = 0x03F79D71B4CB0A89
BIT_PLACES = np.argsort([(DE_BRUIJN << place) % 2**64 >> 58 for place in range(64)])

Words = NDArray[np.uint64]
Nodes = NDArray[np.int32]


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
        _walk(own, others, roots.astype(np.int64), nodes, sets, leaves, columns, self._gains, weights, into)

    @cached_property
    def _is_split(self) -> NDArray[np.bool_]:
        return np.bincount(self.trees.feature + 1, minlength=len(self.trees.binning.source) + 1)[1:] > 0

    @cached_property
    def _gains(self) -> Floats:
        """(a - 1)! b! / (a + b)! up to the trees' depth, and 0 where `a` is."""
        counts = np.arange(_depth(self.trees.walk[0]) + 1)
        return np.where(counts[:, None] > 0, beta(counts[:, None].clip(1), counts + 1), 0.0)


@kernel
def _depth(nodes: Nodes) -> int:
    depths = np.zeros(len(nodes) + 1, dtype=np.int64)
    for node in range(len(nodes)):
        if nodes[node, 0] >= 0:
            for child in nodes[node, 2:]:
                depths[child] = max(depths[child], depths[node] + 1)
    return int(depths.max())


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
    into: Floats,
) -> None:
    # `own` and `others` are inputs by rows, and there are at most 128 others. With `weights` for them, the same for all
    # rows or for each its own, `into` takes Shapley values: outputs by columns by rows. Without, it takes the terms of
    # `_sum_subsets`: rows by others by coalitions.
    levels, size, background, enumerates = len(gains), own.shape[1], others.shape[1], len(weights) == 0
    # For each level of the way down: its split's column, that column's slot among the way's, and how many those are.
    column, slot, slots = np.full(levels, -1), np.zeros(levels, np.int64), np.zeros(levels, np.int64)
    # Whether a row has failed the level's column by now, how many columns it has failed, and which, a bit each.
    fails, other_fails = np.zeros((levels, size), np.uint8), np.zeros((levels, background))
    other_counts, other_keys = np.zeros((levels, background), np.uint64), np.zeros((levels, background), np.uint64)
    # The rows that some mixture brings this far: each one's number, count, key, and two words of partners.
    live, n_live = np.zeros((levels, size + 1, 5), np.uint64), np.full(levels, size)
    live[0, :size, 0] = np.arange(size)
    zero, one = np.uint64(0), np.uint64(1)
    for other in range(background):
        live[0, :, 3 + other // 64] |= one << np.uint64(other % 64)
    spare = 1 << REMEMBERED_COLUMNS
    answers, answered_at = np.zeros((spare + 1, levels)), np.full(spare + 1, -1)
    level_of, stack, passing = np.zeros(levels, np.uint64), np.zeros((levels + 2, 3), np.int64), np.zeros(2, np.uint64)
    for root in roots:
        if nodes[root, 0] < 0 and enumerates:
            into[:, :, 0] += leaves[nodes[root, 3], 0]
        top = 2 if nodes[root, 0] >= 0 else 0
        for side in range(top):
            stack[side, 0], stack[side, 1], stack[side, 2] = root, side, 1
        while top:
            top -= 1
            parent, side, level = stack[top, 0], stack[top, 1], stack[top, 2]
            node, source, lefts = nodes[parent, 2 + side], nodes[parent, 0], sets[nodes[parent, 1]]
            column[level], before = columns[source], level - 1
            while before and column[before] != column[level]:
                before -= 1
            slot[level] = slot[before] if before else slots[level - 1]
            slots[level] = slots[level - 1] + (before == 0)
            bit = np.uint64(column[level] if enumerates else min(slot[level], 63))

            passing[:] = 0
            for other in range(background):
                value, had = others[source, other], np.uint64(other_fails[before, other] > 0)
                has = had | np.uint64((lefts[value >> 3] >> (value & 7)) & 1 != side)
                other_fails[level, other] = np.int64(has)
                other_counts[level, other] = other_counts[level - 1, other] + has - had
                other_keys[level, other] = other_keys[level - 1, other] | has << bit
                passing[other >> 6] |= (one - has) << np.uint64(other & 63)
            kept, low, high = zero, passing[0], passing[1]
            above, here = live[level - 1], live[level]
            for entry in range(n_live[level - 1]):
                row = above[entry, 0]
                value, had = own[source, row], np.uint64(fails[before, row])
                has = had | np.uint64((lefts[value >> 3] >> (value & 7)) & 1 != side)
                fails[level, row] = has
                first, second = above[entry, 3] & (low | (has - one)), above[entry, 4] & (high | (has - one))
                here[kept, 0], here[kept, 3], here[kept, 4] = row, first, second
                here[kept, 1], here[kept, 2] = above[entry, 1] + has - had, above[entry, 2] | has << bit
                kept += np.uint64(first | second != zero)
            n_live[level] = kept
            if kept == zero:
                continue
            if nodes[node, 0] >= 0:
                for side in range(2):
                    stack[top + side, 0], stack[top + side, 1], stack[top + side, 2] = node, side, level + 1
                top += 2
                continue

            leaf, width = leaves[nodes[node, 3]], slots[level]
            if enumerates:
                _add_terms(here[: n_live[level]], other_keys[level], leaf[0], into)
                continue
            for each in range(1, level + 1):
                level_of[slot[each]] = each
            remembers = len(weights) == 1 and width <= REMEMBERED_COLUMNS
            for entry in range(n_live[level]):
                row, count = here[entry, 0], here[entry, 1]
                key = here[entry, 2] if remembers else np.uint64(spare)
                if not remembers or answered_at[key] != node:
                    answered_at[key], lost, weighted = node, 0.0, row if len(weights) > 1 else zero
                    for s in range(width):
                        answers[key, s] = 0.0
                    for word in range(2):
                        partners = here[entry, 3 + word]
                        while partners:
                            partner = _lowest(partners) + np.uint64(64 * word)
                            partners &= partners - one
                            failed, weight = other_counts[level, partner], weights[weighted, partner]
                            gain = weight * gains[failed, count]
                            lost += weight * gains[count, failed]
                            for s in range(width):
                                answers[key, s] += gain * other_fails[level_of[s], partner]
                    for s in range(width):
                        answers[key, s] -= lost * fails[level_of[s], row]
                for k in range(len(leaf)):
                    for s in range(width):
                        into[k, np.uint64(column[level_of[s]]), row] += leaf[k] * answers[key, s]


@kernel
def _add_terms(live: Words, other_keys: Words, value: float, into: Floats) -> None:
    # A coalition earns the leaf if it has all that the other fails and none that the row fails. Multiplied out, that
    # is a term for each subset of the row's, with the sign of its size.
    one = np.uint64(1)
    for entry in range(len(live)):
        row, key = live[entry, 0], live[entry, 2]
        subset = key
        while True:
            term, rest = value, subset
            while rest:
                term, rest = -term, rest & (rest - one)
            for word in range(2):
                partners = live[entry, 3 + word]
                while partners:
                    partner = _lowest(partners) + np.uint64(64 * word)
                    partners &= partners - one
                    into[row, partner, other_keys[partner] | subset] += term
            if not subset:
                break
            subset = (subset - one) & key


@kernel
def _lowest(word: np.uint64) -> np.uint64:
    return np.uint64(BIT_PLACES[(word & (~word + np.uint64(1))) * np.uint64(DE_BRUIJN) >> np.uint64(58)])
