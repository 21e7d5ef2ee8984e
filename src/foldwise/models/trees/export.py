"""scikit-learn's fitted trees as our own plain arrays, since its objects do not load across its versions."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldwise.core.arrays import Floats
from foldwise.data.dataset import Dataset
from foldwise.models.predictor import among_all_classes
from foldwise.models.trees.binning import MISSING_BIN, Binning
from foldwise.models.trees.predictor import Trees

CHECKED_ROWS = 200


def as_input(binning: Binning, X: Floats) -> NDArray[np.float32]:
    """The bins as scikit-learn takes them."""
    bins = binning.apply(X)
    return np.where(bins == MISSING_BIN, np.float32(np.nan), bins)


def export_boosting(estimator: Any, binning: Binning, data: Dataset) -> Trees:
    """A fitted `HistGradientBoosting*`."""
    trees = [tree.nodes for stage in estimator._predictors for tree in stage]
    nodes, outputs = np.concatenate(trees), estimator.n_trees_per_iteration_
    columns = (nodes["feature_idx"], nodes["num_threshold"], nodes["missing_go_to_left"], nodes["left"], nodes["right"])
    exported = _assemble(estimator, binning, data, trees, nodes["is_leaf"] == 1, columns, nodes["value"][:, None])
    return replace(
        exported,
        output=np.arange(len(trees), dtype=np.int32) % outputs,
        base=np.array(estimator._baseline_prediction, dtype=np.float64).ravel(),
        link="identity" if data.n_classes == 0 else "logit" if outputs == 1 else "softmax",
    )


def export_forest(estimator: Any, binning: Binning, data: Dataset) -> Trees:
    """A fitted `ExtraTrees*`."""
    trees = [tree.tree_ for tree in estimator.estimators_]
    names = ("feature", "threshold", "missing_go_to_left", "children_left", "children_right")
    columns = tuple(np.concatenate([getattr(tree, name) for tree in trees]) for name in names)
    values = np.concatenate([tree.value[:, 0] for tree in trees]) / len(trees)
    return _assemble(estimator, binning, data, [tree.feature for tree in trees], columns[3] < 0, columns, values)


def check_export(exported: Trees, estimator: Any, data: Dataset) -> None:
    """Raise unless the arrays predict what the estimator does. Another scikit-learn may lay its trees out otherwise."""
    X = data.X[:CHECKED_ROWS]
    numbers = as_input(exported.binning, X)
    if data.n_classes:
        expected = among_all_classes(estimator.predict_proba(numbers), exported.classes, data.n_classes)
    else:
        expected = estimator.predict(numbers)
    if not np.allclose(exported.predict(X), expected, rtol=1e-7, atol=1e-9):
        raise RuntimeError("the exported trees do not predict what scikit-learn's do")


def _assemble(
    estimator: Any,
    binning: Binning,
    data: Dataset,
    trees: list[Any],
    is_leaf: NDArray[np.bool_],
    columns: tuple[NDArray[Any], ...],
    values: Floats,
) -> Trees:
    feature, threshold, missing_left, left, right = columns
    sizes = np.array([len(tree) for tree in trees])
    roots = np.cumsum(sizes) - sizes
    offset = np.repeat(roots, sizes)
    return Trees(
        binning=binning,
        roots=roots.astype(np.int32),
        output=np.zeros(len(roots), dtype=np.int32),
        feature=np.where(is_leaf, -1, feature).astype(np.int32),
        # Bins are whole, so a threshold's whole part makes the same cut. It is infinite where only NaN goes right.
        threshold=np.clip(threshold, 0, MISSING_BIN).astype(np.uint8),
        missing_left=missing_left.astype(np.bool_),
        left=np.where(is_leaf, np.cumsum(is_leaf) - 1, left + offset).astype(np.int32),
        right=np.where(is_leaf, 0, right + offset).astype(np.int32),
        leaves=np.ascontiguousarray(values[is_leaf]),
        base=np.zeros(values.shape[1]),
        link="identity",
        classes=np.asarray(getattr(estimator, "classes_", []), dtype=np.int64),
        n_classes=data.n_classes,
    )
