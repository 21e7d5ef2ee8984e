"""Forests and boosted trees as plain arrays, with the kernel that walks them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.jit import kernel
from foldwise.models.additive.predictor import Additive
from foldwise.models.predictor import Predictor, among_all_classes
from foldwise.models.trees.binning import MISSING_BIN, Binning, Bins

LINKS = ("identity", "logit", "softmax", "log")
SET_BYTES = 32
BLOCK_ROWS = 512


@dataclass(frozen=True)
class Trees(Predictor, kind="trees"):
    """The link function of `base` plus the trees' leaves.

    Nodes of all trees stand end to end. A row goes to `left` if its bin is at most `threshold`; a leaf has a `feature`
    of -1, and its `left` is its row of `leaves`, which tree `t` adds to the outputs from `output[t]` on.
    `classes` are those that the fitted rows held, of `n_classes`.

    A node whose `level_set` is not -1 ignores its threshold, and sends left the bins in that row of `level_sets`, a bit
    each from the lowest. `cover` is the training rows that reached each node; format 1 did not keep it. The trees may
    correct an additive model, whose scores are then the `start` to which they add.
    """

    binning: Binning
    roots: Ints
    output: Ints
    feature: Ints
    threshold: NDArray[np.uint8]
    missing_left: Bools
    left: Ints
    right: Ints
    leaves: Floats
    base: Floats
    link: str
    classes: Ints
    n_classes: int
    cover: Ints | None = None
    level_set: Ints | None = None
    level_sets: Bins | None = None
    start: Additive | None = None

    def __post_init__(self) -> None:
        # The kernel checks no bounds, so a damaged file must be stopped here.
        nodes, is_leaf = len(self.feature), self.feature < 0
        arrays = (self.feature, self.threshold, self.missing_left, self.left, self.right)
        if any(array.shape != (nodes,) for array in arrays) or self.output.shape != self.roots.shape:
            raise ValueError("the trees' arrays differ in length")
        if self.leaves.ndim != 2 or self.base.ndim != 1 or self.roots.ndim != 1 or self.link not in LINKS:
            raise ValueError("the trees' leaves or link are not of a known kind")
        if self.threshold.dtype != np.uint8:
            raise ValueError("the trees' thresholds are not bins")
        after = np.flatnonzero(~is_leaf) + 1  # Children follow their parent, so that every walk ends.
        ranges: list[tuple[Ints, Any, int]] = [
            (self.roots, 0, nodes),
            (self.output, 0, len(self.base) - self.leaves.shape[1] + 1),
            (self.feature, -1, len(self.binning.source)),
            (self.left[is_leaf], 0, len(self.leaves)),
            (self.left[~is_leaf], after, nodes),
            (self.right[~is_leaf], after, nodes),
        ]
        if self.level_set is not None:
            sets = np.empty(0) if self.level_sets is None else self.level_sets
            if self.level_set.shape != (nodes,) or sets.shape[1:] != (SET_BYTES,) or sets.dtype != np.uint8:
                raise ValueError("the trees' sets of levels are not of a known kind")
            ranges.append((self.level_set, -1, len(sets)))
        if any(index.dtype.kind != "i" or ((index < low) | (index >= end)).any() for index, low, end in ranges):
            raise ValueError("a tree's index is out of range")

    def predict(self, X: Floats) -> Floats:
        return self.linked(self.scores(X))

    def scores(self, X: Floats) -> Floats:
        """Rows by outputs, before the link."""
        total = self._starting_scores(X)
        self._add(self.binning.apply(X), slice(None), total)
        return total

    def staged_scores(self, X: Floats, counts: Sequence[int]) -> Iterator[Floats]:
        """The scores of the first so many trees, for each of the rising `counts`."""
        bins, total = self.binning.apply(X), self._starting_scores(X)
        for start, end in zip([0, *counts], counts, strict=False):
            self._add(bins, slice(start, end), total)
            yield total.copy()

    def _starting_scores(self, X: Floats) -> Floats:
        total = self.base + (np.zeros((len(X), 1)) if self.start is None else self.start.scores(X))
        if total.shape[1] != len(self.base):
            raise ValueError("the trees do not match the model that they start from")
        return total

    def leaf_sums(self, bins: Bins) -> Floats:
        """What the trees alone add for rows that are binned already."""
        total = np.zeros((len(bins), len(self.base)))
        self._add(bins, slice(None), total)
        return total

    def _add(self, bins: Bins, trees: slice, total: Floats) -> None:
        at, walking = np.empty(BLOCK_ROWS, dtype=np.uint32), np.empty(BLOCK_ROWS, dtype=np.uint32)
        _add_leaves(bins, self.roots[trees], self.output[trees], *self.walk, self.leaves, at, walking, total)

    def linked(self, scores: Floats) -> Floats:
        """Scores as predictions."""
        if self.n_classes == 0:
            return np.exp(scores[:, 0]) if self.link == "log" else scores[:, 0].copy()
        if self.link == "logit" and self.classes.tolist() == [0, 1] and self.n_classes == 2:
            return np.asarray(expit(scores[:, 0]))
        if self.link == "logit":
            return among_all_classes(expit(np.hstack([-scores, scores])), self.classes, self.n_classes)
        shares = softmax(scores, axis=1) if self.link == "softmax" else np.clip(scores, 0, 1)
        return among_all_classes(shares, self.classes, self.n_classes)

    def first(self, count: int) -> "Trees":
        """The first so many trees, without the others' nodes."""
        if count >= len(self.roots):
            return self
        end = self.roots[count]
        names = ("feature", "threshold", "missing_left", "left", "right", "cover", "level_set")
        arrays = {name: getattr(self, name)[:end].copy() for name in names if getattr(self, name) is not None}
        arrays |= {"roots": self.roots[:count].copy(), "output": self.output[:count].copy()}
        arrays["leaves"] = self.leaves[: np.count_nonzero(self.feature[:end] < 0)].copy()
        if self.level_sets is not None:
            arrays["level_sets"] = self.level_sets[: arrays["level_set"].max(initial=-1) + 1].copy()
        return replace(self, **arrays)

    @cached_property
    def walk(self) -> tuple[NDArray[np.int32], Bins]:
        """Each node's feature, set, right and left side by side, and the sets. A threshold, too, is a set of bins."""
        own = 2 * self.threshold.astype(np.int32) + (self.missing_left != 0)
        sets = _threshold_sets()
        if self.level_set is not None and self.level_sets is not None:
            own, sets = (
                np.where(self.level_set < 0, own, len(sets) + self.level_set),
                np.vstack([sets, self.level_sets]),
            )
        return np.column_stack([self.feature, own, self.right, self.left]).astype(np.int32), sets


@dataclass(frozen=True)
class Averaged(Predictor, kind="averaged_trees"):
    """The link function of the mean of its members' scores. They are one setting, fitted in each fold."""

    members: tuple[Trees, ...]

    def __post_init__(self) -> None:
        if len({(member.link, member.n_classes, len(member.base)) for member in self.members}) != 1:
            raise ValueError("the averaged models differ in kind")

    def predict(self, X: Floats) -> Floats:
        return self.members[0].linked(self.scores(X))

    def scores(self, X: Floats) -> Floats:
        return np.asarray(sum(member.scores(X) for member in self.members) / len(self.members))


def _threshold_sets() -> Bins:
    """Row `2 t + m` holds the bins up to `t`, and the missing value's if `m`."""
    threshold, missing_left = np.divmod(np.arange(2 * (MISSING_BIN + 1)), 2)
    held = np.arange(MISSING_BIN + 1) <= threshold[:, None]
    held[:, MISSING_BIN] = missing_left
    return np.packbits(held, axis=1, bitorder="little")


@kernel
def _add_leaves(
    bins: Bins,
    roots: Ints,
    output: Ints,
    nodes: NDArray[np.int32],
    sets: Bins,
    leaves: Floats,
    at: NDArray[np.uint32],
    walking: NDArray[np.uint32],
    total: Floats,
) -> None:
    # A block of rows goes down each tree a level at a time. No step waits for another or branches, and the rows that
    # have reached a leaf drop out of the list. Unsigned indices spare the test for negative ones.
    for first in range(0, len(bins), BLOCK_ROWS):
        block = bins[first : first + BLOCK_ROWS]
        for tree in range(len(roots)):
            for row in range(len(block)):
                at[row], walking[row] = roots[tree], row
            left = len(block) if nodes[roots[tree], 0] >= 0 else 0
            while left:
                count, left = left, 0
                for place in range(count):
                    own = walking[np.uint32(place)]
                    node = at[own]
                    value = block[own, np.uint32(nodes[node, 0])]
                    side = (sets[np.uint32(nodes[node, 1]), np.uint32(value >> 3)] >> (value & 7)) & 1
                    child = np.uint32(nodes[node, np.uint32(2 + side)])
                    at[own], walking[np.uint32(left)] = child, own
                    left += nodes[child, 0] >= 0
            for k in range(leaves.shape[1]):
                column = np.uint32(output[tree] + k)
                for row in range(len(block)):
                    total[np.uint32(first + row), column] += leaves[np.uint32(nodes[at[row], 3]), k]
