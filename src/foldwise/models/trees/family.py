"""The tree families: histogram boosting and extremely randomised trees."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.losses import Loss
from foldwise.core.threads import one_openmp_thread
from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Folds
from foldwise.models.family import Family, Tier, declared
from foldwise.models.grid import FamilyOptions, Grid, Setting
from foldwise.models.predictor import Predictor
from foldwise.models.simple import Constant
from foldwise.models.trees.binning import Binning
from foldwise.models.trees.export import as_input, check_export, export_boosting, export_forest
from foldwise.models.trees.inputs import learn_binning
from foldwise.models.trees.predictor import Trees

ITERATIONS = (5, 10, 20, 35, 50, 75, 100, 150, 200, 300, 400, 600)
# From so many rows: each boosting grid's leaves, learning rate and most iterations. Small trees find additive effects
# and large ones interactions, so they blend well.
BOOSTING_BY_ROWS = {
    20_000: ((8, 0.2, 200), (32, 0.1, 200), (128, 0.1, 150)),
    400: ((4, 0.2, 200), (32, 0.1, 100)),
    0: ((2, 0.2, 150), (4, 0.1, 100), (8, 0.1, 100)),
}
FOREST_TREES = 80
# Fully grown forests take tens of megabytes and minutes, so a tree's rows, columns and leaf values are capped.
FOREST_ROWS = 40_000
FOREST_COLUMNS = 30
FOREST_LEAF_VALUES = 8000


@dataclass(frozen=True)
class TreeGrid(Grid):
    """Fits a scikit-learn ensemble to binned columns and a standardised target, and exports it."""

    loss: Loss
    seed: int

    @abstractmethod
    def _estimator(self, data: Dataset, setting: int) -> Any: ...

    @abstractmethod
    def _export(self, estimator: Any, binning: Binning, data: Dataset) -> Trees: ...

    def fit(self, data: Dataset, setting: int) -> Predictor:
        if np.ptp(data.y) == 0 or np.isnan(data.X).all():
            return Constant(self.loss.best_constant(data.y, data.weight, data.n_classes))
        centre, spread = (0.0, 1.0) if data.n_classes else (data.y.mean(), data.y.std())
        y = data.y.astype(np.int64) if data.n_classes else (data.y - centre) / spread
        binning, estimator = learn_binning(data), self._estimator(data, setting)
        with one_openmp_thread():
            weight = None if data.weight is None else data.weight / data.weight.mean()
            estimator.fit(as_input(binning, data.X), y, sample_weight=weight)
            trees = self._export(estimator, binning, data)
            check_export(trees, estimator, data)
        return replace(trees, leaves=trees.leaves * spread, base=trees.base * spread + centre)


@dataclass(frozen=True)
class BoostingGrid(TreeGrid):
    """Trees of one size. The longest fit scores every number of iterations."""

    @classmethod
    def of(cls, leaves: int, rate: float, span: tuple[int, int], loss: Loss, seed: int) -> "BoostingGrid":
        """With the iterations above the first of `span`, up to the second."""
        settings = tuple(
            Setting(
                f"boosting(leaves={leaves}, iterations={count}, rate={rate:g})",
                {"leaves": leaves, "iterations": count, "learning_rate": rate},
                (leaves, count * rate),
            )
            for count in ITERATIONS
            if span[0] < count <= span[1]
        )
        return cls("boosting", "iterations", settings, loss, seed)

    def _estimator(self, data: Dataset, setting: int) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        params = self.settings[setting].params
        shared = {
            "max_iter": params["iterations"],
            "max_leaf_nodes": params["leaves"],
            "learning_rate": params["learning_rate"],
            "min_samples_leaf": int(np.clip(len(data) // 50, 2, 10 if params["leaves"] < 32 else 5)),
            "l2_regularization": 1.0,
            "max_features": 1.0 if np.count_nonzero(~np.isnan(data.X).all(axis=0)) < 4 else 0.35,
            "early_stopping": False,
            "categorical_features": None,
            "random_state": self.seed,
        }
        if data.n_classes:
            return HistGradientBoostingClassifier(**shared)
        return HistGradientBoostingRegressor(loss=self.loss.forest_criterion, **shared)

    def _export(self, estimator: Any, binning: Binning, data: Dataset) -> Trees:
        return export_boosting(estimator, binning, data)

    def predict_settings(self, train: Dataset, X: Floats) -> Iterator[Floats]:
        longest = self.fit(train, len(self.settings) - 1)
        if not isinstance(longest, Trees):
            return iter([longest.predict(X)] * len(self.settings))
        return longest.staged(X, [setting.params["iterations"] * len(longest.base) for setting in self.settings])

    def on_edge(self, setting: int) -> bool:
        return setting == len(self.settings) - 1

    def beyond(self, data: Dataset, setting: int) -> Grid | None:
        """Twice the iterations, once."""
        params, extended = self.settings[setting].params, self.settings[0].params["iterations"] > ITERATIONS[0]
        if extended or not self.on_edge(setting):
            return None
        span = (params["iterations"], 2 * params["iterations"])
        return self.of(params["leaves"], params["learning_rate"], span, self.loss, self.seed)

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
    def of(cls, min_leaf: int, loss: Loss, seed: int) -> "ForestGrid":
        setting = Setting(f"forest(min_leaf={min_leaf})", {"min_leaf": min_leaf, "trees": FOREST_TREES}, (-min_leaf,))
        return cls("forest", "min_leaf", (setting,), loss, seed)

    def _estimator(self, data: Dataset, setting: int) -> Any:
        from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

        params = self.settings[setting].params
        shared = {"n_estimators": params["trees"], "min_samples_leaf": params["min_leaf"], "random_state": self.seed}
        shared["max_features"] = min(FOREST_COLUMNS, (data.X.shape[1] + 1) // 2)
        if len(data) > FOREST_ROWS:
            shared |= {"bootstrap": True, "max_samples": FOREST_ROWS}
        if data.n_classes:
            return ExtraTreesClassifier(criterion=self.loss.forest_criterion, **shared)
        return ExtraTreesRegressor(criterion=self.loss.forest_criterion, **shared)

    def _export(self, estimator: Any, binning: Binning, data: Dataset) -> Trees:
        return export_forest(estimator, binning, data)

    def seconds(self, rows: int, data: Dataset) -> float:
        used, columns = min(rows, FOREST_ROWS), min(data.X.shape[1], 2 * FOREST_COLUMNS)
        return float(FOREST_TREES * (6e-4 + rows * 1e-7 + used * np.log2(used + 1) * (5e-8 + 4e-9 * columns)))


@declared
class BoostingFamily(Family):
    name = "boosting"
    tier = Tier.TREES
    turn = 50
    boosted = True

    def grids(self, data: Dataset, folds: Folds, options: FamilyOptions) -> list[Grid]:
        plans = next(plans for rows, plans in BOOSTING_BY_ROWS.items() if len(data) >= rows)
        return [BoostingGrid.of(leaves, rate, (0, most), options.loss, options.seed) for leaves, rate, most in plans]


@declared
class ForestFamily(Family):
    name = "forest"
    tier = Tier.TREES
    turn = 60
    interpolates = True

    def grids(self, data: Dataset, folds: Folds, options: FamilyOptions) -> list[Grid]:
        """By default only the deepest forest, which adds most to a blend; larger leaves too when it is named."""
        least = 1 + min(len(data), FOREST_ROWS) * max(data.n_classes, 2) // FOREST_LEAF_VALUES
        steps = (9, 3, 1) if options.named else (1,)
        return [ForestGrid.of(least * step, options.loss, options.seed) for step in steps]
