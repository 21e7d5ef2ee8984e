"""The tree families: histogram boosting and extremely randomised trees."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from foldwise.arrays import Floats
from foldwise.data.dataset import Dataset
from foldwise.families.grid import Grid, Setting, Wishes
from foldwise.families.tree_export import as_input, check_export, export_boosting, export_forest
from foldwise.families.tree_inputs import learn_binning
from foldwise.families.trivial import constant_for
from foldwise.model.binning import Binning
from foldwise.model.predictor import Predictor
from foldwise.model.trees import Trees

ITERATIONS = (10, 20, 35, 50, 75, 100, 150, 200, 300)
FIRST_LEAVES = (4, 16)
MOST_LEAVES = 256
FOREST_TREES = 100
# Fully grown forests take tens of megabytes, so a tree's leaves are capped through their least size.
FOREST_LEAVES = 2000


@dataclass(frozen=True)
class TreeGrid(Grid):
    """Fits a scikit-learn ensemble to binned columns and a standardised target, and exports it."""

    loss: str
    seed: int

    @abstractmethod
    def _estimator(self, data: Dataset, setting: int) -> Any: ...

    @abstractmethod
    def _export(self, estimator: Any, binning: Binning, data: Dataset) -> Trees: ...

    def fit(self, data: Dataset, setting: int) -> Predictor:
        if np.ptp(data.y) == 0 or np.isnan(data.X).all():
            return constant_for(data, median=self.loss == "absolute")
        centre, spread = (0.0, 1.0) if data.n_classes else (data.y.mean(), data.y.std())
        y = data.y.astype(np.int64) if data.n_classes else (data.y - centre) / spread
        binning, estimator = learn_binning(data), self._estimator(data, setting)
        # The limit reaches only this thread, and only libraries that are loaded by now.
        with threadpool_limits(1, user_api="openmp"):
            weight = None if data.weight is None else data.weight / data.weight.mean()
            estimator.fit(as_input(binning, data.X), y, sample_weight=weight)
            trees = self._export(estimator, binning, data)
            check_export(trees, estimator, data)
        return replace(trees, leaves=trees.leaves * spread, base=trees.base * spread + centre)


@dataclass(frozen=True)
class BoostingGrid(TreeGrid):
    """Trees of one size. The longest fit scores every number of iterations."""

    @classmethod
    def of(cls, leaves: int, rate: float, loss: str, seed: int) -> "BoostingGrid":
        settings = tuple(
            Setting(
                f"boosting(leaves={leaves}, iterations={count}, rate={rate:g})",
                {"leaves": leaves, "iterations": count, "learning_rate": rate},
                (leaves, count * rate),
            )
            for count in ITERATIONS
        )
        return cls("boosting", "iterations", settings, loss, seed)

    def _estimator(self, data: Dataset, setting: int) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        params = self.settings[setting].params
        shared = {
            "max_iter": params["iterations"],
            "max_leaf_nodes": params["leaves"],
            "learning_rate": params["learning_rate"],
            "min_samples_leaf": int(np.clip(len(data) // 50, 2, 10)),
            "l2_regularization": 1.0,
            "max_features": 0.4,
            "early_stopping": False,
            "categorical_features": None,
            "random_state": self.seed,
        }
        if data.n_classes:
            return HistGradientBoostingClassifier(**shared)
        return HistGradientBoostingRegressor(loss=f"{self.loss}_error", **shared)

    def _export(self, estimator: Any, binning: Binning, data: Dataset) -> Trees:
        return export_boosting(estimator, binning, data)

    def predict_settings(self, train: Dataset, X: Floats) -> Iterator[Floats]:
        longest = self.fit(train, len(self.settings) - 1)
        if not isinstance(longest, Trees):
            return iter([longest.predict(X)] * len(self.settings))
        return longest.staged(X, [setting.params["iterations"] * len(longest.base) for setting in self.settings])

    def seconds(self, rows: int, data: Dataset) -> float:
        params = self.settings[-1].params
        trees = params["iterations"] * (data.n_classes if data.n_classes > 2 else 1)
        columns, leaves = data.X.shape[1], params["leaves"]
        return float(
            trees * (2e-4 + leaves * (4e-5 + 1e-6 * columns) + rows * (3e-8 + 1e-9 * columns * np.log2(leaves)))
        )


@dataclass(frozen=True)
class ForestGrid(TreeGrid):
    """Extremely randomised trees with one least size of leaf."""

    @classmethod
    def of(cls, min_leaf: int, loss: str, seed: int) -> "ForestGrid":
        setting = Setting(f"forest(min_leaf={min_leaf})", {"min_leaf": min_leaf, "trees": FOREST_TREES}, (-min_leaf,))
        return cls("forest", "min_leaf", (setting,), loss, seed)

    def _estimator(self, data: Dataset, setting: int) -> Any:
        from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

        params = self.settings[setting].params
        shared = {"n_estimators": params["trees"], "min_samples_leaf": params["min_leaf"], "random_state": self.seed}
        if data.n_classes:
            return ExtraTreesClassifier(max_features=0.5, **shared)
        return ExtraTreesRegressor(criterion=f"{self.loss}_error", max_features=0.6, **shared)

    def _export(self, estimator: Any, binning: Binning, data: Dataset) -> Trees:
        return export_forest(estimator, binning, data)

    def seconds(self, rows: int, data: Dataset) -> float:
        return float(FOREST_TREES * (4e-4 + rows * np.log2(rows + 1) * (1.5e-8 + 2e-9 * data.X.shape[1])))


def boosting_grids(data: Dataset, wishes: Wishes) -> list[Grid]:
    return [BoostingGrid.of(leaves, 0.1, wishes.loss, wishes.seed) for leaves in FIRST_LEAVES]


def forest_grids(data: Dataset, wishes: Wishes) -> list[Grid]:
    return [ForestGrid.of(max(2, len(data) // FOREST_LEAVES), wishes.loss, wishes.seed)]
