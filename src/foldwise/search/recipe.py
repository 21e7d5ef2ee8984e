"""How to fit a chosen candidate again, to any rows."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.threads import map_threads
from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Folds
from foldwise.models.grid import Grid
from foldwise.models.predictor import Predictor
from foldwise.models.simple import Blend


@dataclass(frozen=True, repr=False)
class Recipe:
    """One setting of a grid, or several with their weights in a blend. It holds no data, so it travels to workers."""

    members: tuple[tuple[Grid, int], ...]
    weights: tuple[float, ...] = (1.0,)

    def __call__(self, data: Dataset) -> Predictor:
        return self.mixed(map_threads(lambda member: member[0].fit(data, member[1]), self.members))

    def over_folds(self, data: Dataset, folds: Folds) -> Predictor:
        """The same, but that a member whose folds' models are averaged is fitted in each of these `folds`."""

        def fitted(grid: Grid, setting: int) -> Predictor:
            if not grid.keeps_models:
                return grid.fit(data, setting)
            alone, one_row = grid.only(setting), data.inputs(slice(1))
            return alone.kept_model([alone.fit_fold(data.take(f.train), one_row, None)[1] for f in folds], data, 0)

        return self.mixed(map_threads(lambda member: fitted(*member), self.members))

    def mixed(self, fitted: list[Predictor]) -> Predictor:
        """One predictor from the members'."""
        return fitted[0] if len(fitted) == 1 else Blend(tuple(fitted), np.array(self.weights))

    def seconds(self, data: Dataset) -> float:
        return sum(grid.only(setting).seconds(len(data), data) for grid, setting in self.members)
