"""Forests and boosted trees as plain arrays, with the kernel that walks them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.jit import kernel
from foldwise.models.predictor import Predictor, among_all_classes
from foldwise.models.trees.binning import MISSING_BIN, Binning, Bins

LINKS = ("identity", "logit", "softmax")


@dataclass(frozen=True)
class Trees(Predictor, kind="trees"):
    """The link function of `base` plus the trees' leaves.

    Nodes of all trees stand end to end. A row goes to `left` if its bin is at most `threshold`; a leaf has a `feature`
    of -1, and its `left` is its row of `leaves`, which tree `t` adds to the outputs from `output[t]` on.
    `classes` are those that the fitted rows held, of `n_classes`.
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

    def __post_init__(self) -> None:
        # The kernel checks no bounds, so a damaged file must be stopped here.
        nodes, is_leaf = len(self.feature), self.feature < 0
        arrays = (self.feature, self.threshold, self.missing_left, self.left, self.right)
        if any(array.shape != (nodes,) for array in arrays) or self.output.shape != self.roots.shape:
            raise ValueError("the trees' arrays differ in length")
        if self.leaves.ndim != 2 or self.base.ndim != 1 or self.roots.ndim != 1 or self.link not in LINKS:
            raise ValueError("the trees' leaves or link are not of a known kind")
        after = np.flatnonzero(~is_leaf) + 1  # Children follow their parent, so that every walk ends.
        ranges: list[tuple[Ints, Any, int]] = [
            (self.roots, 0, nodes),
            (self.output, 0, len(self.base) - self.leaves.shape[1] + 1),
            (self.feature, -1, len(self.binning.source)),
            (self.left[is_leaf], 0, len(self.leaves)),
            (self.left[~is_leaf], after, nodes),
            (self.right[~is_leaf], after, nodes),
        ]
        if any(index.dtype.kind != "i" or ((index < low) | (index >= end)).any() for index, low, end in ranges):
            raise ValueError("a tree's index is out of range")

    def predict(self, X: Floats) -> Floats:
        return next(self.staged(X, [len(self.roots)]))

    def staged(self, X: Floats, counts: Sequence[int]) -> Iterator[Floats]:
        """The predictions of the first so many trees, for each of the rising `counts`."""
        bins = self.binning.apply(X)
        total = np.tile(self.base, (len(X), 1))
        nodes = (self.feature, self.threshold, self.missing_left, self.left, self.right)
        for start, end in zip([0, *counts], counts, strict=False):
            _add_leaves(bins, self.roots[start:end], self.output[start:end], *nodes, self.leaves, total)
            yield self._linked(total)

    def _linked(self, total: Floats) -> Floats:
        if self.n_classes == 0:
            return total[:, 0].copy()
        if self.link == "logit":
            return among_all_classes(expit(np.hstack([-total, total])), self.classes, self.n_classes)
        shares = softmax(total, axis=1) if self.link == "softmax" else np.clip(total, 0, 1)
        return among_all_classes(shares, self.classes, self.n_classes)


@kernel
def _add_leaves(
    bins: Bins,
    roots: Ints,
    output: Ints,
    feature: Ints,
    threshold: NDArray[np.uint8],
    missing_left: Bools,
    left: Ints,
    right: Ints,
    leaves: Floats,
    total: Floats,
) -> None:
    # A block of rows meets every tree while both are in cache.
    for first in range(0, len(bins), 1024):
        for tree in range(len(roots)):
            for row in range(first, min(first + 1024, len(bins))):
                node = roots[tree]
                while feature[node] >= 0:
                    value = bins[row, feature[node]]
                    goes_left = missing_left[node] if value == MISSING_BIN else value <= threshold[node]
                    node = left[node] if goes_left else right[node]
                for k in range(leaves.shape[1]):
                    total[row, output[tree] + k] += leaves[left[node], k]
