"""LightGBM's trees as our own plain arrays, read from the text in which it saves a model."""

import re
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.models.trees.binning import MISSING_BIN, Binning, Bins
from foldwise.models.trees.inputs import as_floats
from foldwise.models.trees.predictor import SET_BYTES, Trees

CHECKED_ROWS = 50
# The bits of a split's `decision_type`.
IS_CATEGORICAL, DEFAULT_LEFT, KNOWS_NAN = 1, 2, 8


def exported(booster: Any, binning: Binning, link: str, n_classes: int, sample: Bins) -> Trees:
    """Raises unless the arrays score the `sample` of training rows as LightGBM does."""
    text = booster.model_to_string()

    def lines(name: str) -> list[str]:
        return re.findall(f"\n{name}=(.*)", text)

    def numbers(name: str, kind: type = np.int64) -> Any:
        return np.array(" ".join(lines(name)).split(), dtype=kind)

    # Each tree's splits come first, and then its leaves. LightGBM numbers the two apart, and a leaf `k` as `~k`.
    leaves = numbers("num_leaves")
    sizes, splits = 2 * leaves - 1, leaves - 1
    roots = np.cumsum(sizes) - sizes
    is_split = np.arange(sizes.sum()) < np.repeat(roots + splits, sizes)
    root, first_leaf = np.repeat(roots, splits), np.repeat(roots + splits, splits)
    left, right = (np.where(c < 0, first_leaf + ~c, root + c) for c in map(numbers, ("left_child", "right_child")))

    def by_node(of_splits: Any, of_leaves: Any, kind: type = np.int32) -> Any:
        nodes: Any = np.empty(len(is_split), dtype=kind)
        nodes[is_split], nodes[~is_split] = of_splits, of_leaves
        return nodes

    cover, decision = by_node(numbers("internal_count"), numbers("leaf_count")), numbers("decision_type")
    on_levels = decision & IS_CATEGORICAL > 0
    # Where training had no gaps, LightGBM would read one as 0. Going with the majority is the better guess.
    missing_left = np.where(decision & KNOWS_NAN, decision & DEFAULT_LEFT > 0, cover[left] >= cover[right])
    outputs = booster.num_model_per_iteration()
    trees = Trees(
        binning=binning,
        roots=roots.astype(np.int32),
        output=np.arange(len(roots), dtype=np.int32) % outputs,
        feature=by_node(numbers("split_feature"), -1),
        # Bins are whole, so a threshold's whole part makes the same cut. It is huge where only NaN goes right.
        threshold=by_node(np.clip(numbers("threshold", np.float64), 0, MISSING_BIN), 0, np.uint8),
        missing_left=by_node(missing_left, False, np.bool_),
        left=by_node(left, np.arange(leaves.sum())),
        right=by_node(right, 0),
        leaves=numbers("leaf_value", np.float64)[:, None],
        base=np.zeros(outputs),
        link=link,
        classes=np.arange(n_classes),
        n_classes=n_classes,
        cover=cover,
        level_set=by_node(np.where(on_levels, np.cumsum(on_levels) - 1, -1), -1) if on_levels.any() else None,
        level_sets=_sets(lines("cat_boundaries"), numbers("cat_threshold", np.uint32)) if on_levels.any() else None,
    )
    # LightGBM looks for gaps in a sample of the rows, so a training row too may have one that it reads as 0.
    checked = sample[:CHECKED_ROWS].copy()
    gapless = np.unique(trees.feature[is_split][~on_levels & (decision & KNOWS_NAN == 0)])
    checked[:, gapless] = np.where(checked[:, gapless] == MISSING_BIN, 0, checked[:, gapless])
    _check(trees, booster, checked)
    return trees


def _sets(boundaries: list[str], words: Ints) -> Bins:
    """Each split's levels are a run of 32-bit words, as long as its highest level needs."""
    lengths = np.concatenate([np.diff(np.array(line.split(), dtype=np.int64)) for line in boundaries])
    sets = np.zeros((len(lengths), SET_BYTES // 4), dtype="<u4")
    sets[np.arange(sets.shape[1]) < lengths[:, None]] = words
    return sets.view(np.uint8)


def _check(trees: Trees, booster: Any, bins: Bins) -> None:
    expected: Floats = booster.predict(as_floats(bins), raw_score=True, num_threads=1).reshape(len(bins), -1)
    if not np.allclose(trees.leaf_sums(bins), expected, rtol=1e-7, atol=1e-9):
        raise RuntimeError("the exported trees do not predict what LightGBM's do")
