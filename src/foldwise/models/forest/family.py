"""Extremely randomised trees, exported as our own plain arrays, since scikit-learn's do not load across versions."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.losses import IDENTITY, Loss, Quantile
from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Folds
from foldwise.models.family import Family, Tier, declared, families
from foldwise.models.grid import FamilyOptions, Grid, Setting
from foldwise.models.predictor import Predictor, among_all_classes
from foldwise.models.simple import Constant
from foldwise.models.trees.binning import MISSING_BIN, Binning
from foldwise.models.trees.inputs import as_floats, learn_inputs, rough_width
from foldwise.models.trees.predictor import Trees

FOREST_TREES = 80
# Fully grown forests take tens of megabytes and minutes, so a tree's rows, columns and leaf values are capped.
FOREST_ROWS = 40_000
FOREST_COLUMNS = 30
FOREST_LEAF_VALUES = 8000
# From so many rows a forest adds less than one more style of boosting does in the same time, so it waits for effort.
USUAL_ROWS, USUAL_EFFORT = 5000, 2
CHECKED_ROWS = 200
# A leaf that is to give a quantile holds at least so many rows on its thinner side.
ROWS_BEYOND = 1.5


@declared
class ForestFamily(Family):
    """Extremely randomised trees, on the same inputs as `boosting`.

    A default run tries it under 5,000 rows, or from `--effort 2`. Named, it tries three sizes of leaf.
    """

    name = "forest"
    tier = Tier.TREES
    turn = 60
    interpolates = True
    monotone = True

    def is_monotone_under(self, loss: Loss) -> bool:
        """A leaf's quantile is set after the tree is grown, and so escapes the constraints."""
        return not isinstance(loss, Quantile)

    def grids(self, data: Dataset, folds: Folds, options: FamilyOptions) -> list[Grid]:
        """By default only the deepest forest, which adds most to a blend; larger leaves too when it is named."""
        has_boosting = any(each.boosted and each.missing() is None for each in families().values())
        if not options.named and len(data) >= USUAL_ROWS and options.effort < USUAL_EFFORT and has_boosting:
            return []
        least = 1 + min(len(data), FOREST_ROWS) * max(data.n_classes, 2) // FOREST_LEAF_VALUES
        if isinstance(loss := options.loss, Quantile):
            least = max(least, round(ROWS_BEYOND / min(loss.quantile, 1 - loss.quantile)))
        steps = (9, 3, 1) if options.named else (1,)
        return [ForestGrid.of(least * step, options.loss, options.seed) for step in steps]


@dataclass(frozen=True)
class ForestGrid(Grid):
    """One least size of leaf."""

    loss: Loss
    seed: int

    @classmethod
    def of(cls, min_leaf: int, loss: Loss, seed: int) -> "ForestGrid":
        setting = Setting(f"forest(min_leaf={min_leaf})", {"min_leaf": min_leaf, "trees": FOREST_TREES}, (-min_leaf,))
        return cls("forest", "min_leaf", (setting,), loss, seed)

    def fit(self, data: Dataset, setting: int) -> Predictor:
        inputs = learn_inputs(data, self.loss, "means", self.seed) if np.ptp(data.y) else None
        if inputs is None or not inputs.bins.size:
            return Constant(self.loss.best_constant(data.y, data.weight, data.n_classes))
        # A loss with a logarithmic link needs a target that stays positive.
        centre = data.y.mean() if not data.n_classes and self.loss.link == IDENTITY else 0.0
        spread = 1.0 if data.n_classes else data.y.std()
        y = data.y.astype(np.int64) if data.n_classes else (data.y - centre) / spread
        estimator = self.estimator(data, setting)
        if data.schema.is_directed:
            estimator.set_params(monotonic_cst=inputs.directions(data.schema))
        estimator.fit(inputs.as_floats(), y, None if data.weight is None else data.weight / data.weight.mean())
        if isinstance(self.loss, Quantile):
            _fill_with_quantiles(estimator, inputs.as_floats(), y, data.weight, self.loss.quantile)
        trees = _exported(estimator, inputs.binning, data)
        return replace(trees, leaves=trees.leaves * spread, base=trees.base + centre)

    def estimator(self, data: Dataset, setting: int) -> Any:
        from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

        params = self.settings[setting].params
        shared = {"n_estimators": params["trees"], "min_samples_leaf": params["min_leaf"], "random_state": self.seed}
        shared["max_features"] = min(FOREST_COLUMNS, (rough_width(data) + 1) // 2)
        if len(data) > FOREST_ROWS:
            shared |= {"bootstrap": True, "max_samples": FOREST_ROWS}
        kind = ExtraTreesClassifier if data.n_classes else ExtraTreesRegressor
        return kind(criterion=self.loss.forest_criterion, **shared)

    def seconds(self, rows: int, data: Dataset) -> float:
        used, columns = min(rows, FOREST_ROWS), min(rough_width(data), 2 * FOREST_COLUMNS)
        return float(FOREST_TREES * (6e-4 + rows * 1e-7 + used * np.log2(used + 1) * (5e-8 + 4e-9 * columns)))


def _fill_with_quantiles(estimator: Any, X: Any, y: Floats | Ints, weight: Floats | None, quantile: float) -> None:
    """Give each leaf the weighted quantile of its rows, each of which stands at the middle of its own weight."""
    rising, weight = np.argsort(y, kind="stable"), np.ones(len(y)) if weight is None else weight
    for tree in estimator.estimators_:
        leaf = tree.apply(X)
        order = rising[np.argsort(leaf[rising], kind="stable")]
        leaves, first, sizes = np.unique(leaf[order], return_index=True, return_counts=True)
        ends, last = np.append(0.0, np.cumsum(weight[order])), first + sizes - 1
        middles, total = (ends[:-1] + ends[1:]) / 2, ends[last + 1] - ends[first]
        # Of n rows, the one at rank (n + 1) q is above a new row with chance q.
        wanted = ends[first] + total * (quantile + (quantile - 0.5) / sizes)
        tree.tree_.value[leaves, 0, 0] = np.interp(wanted.clip(middles[first], middles[last]), middles, y[order])


def _exported(estimator: Any, binning: Binning, data: Dataset) -> Trees:
    """Raises unless the arrays predict what the estimator does. Another scikit-learn may lay trees out otherwise."""
    trees = [tree.tree_ for tree in estimator.estimators_]
    names = ("feature", "threshold", "missing_go_to_left", "children_left", "children_right", "n_node_samples")
    feature, threshold, missing_left, left, right, cover = (
        np.concatenate([getattr(tree, name) for tree in trees]) for name in names
    )
    values = np.concatenate([tree.value[:, 0] for tree in trees]) / len(trees)
    sizes, is_leaf = np.array([tree.node_count for tree in trees]), left < 0
    roots = np.cumsum(sizes) - sizes
    offset = np.repeat(roots, sizes)
    exported = Trees(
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
        cover=cover.astype(np.int32),
    )
    X = data.X[:CHECKED_ROWS]
    numbers = as_floats(binning.apply(X))
    if data.n_classes:
        expected = among_all_classes(estimator.predict_proba(numbers), exported.classes, data.n_classes)
    else:
        expected = estimator.predict(numbers)
    if not np.allclose(exported.predict(X), expected, rtol=1e-7, atol=1e-9):
        raise RuntimeError("the exported trees do not predict what scikit-learn's do")
    return exported
