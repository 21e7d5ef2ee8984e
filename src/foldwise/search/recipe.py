"""How to fit a chosen candidate again, to any rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Arrays
from foldwise.core.threads import map_threads
from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Folds
from foldwise.models.grid import Grid
from foldwise.models.predictor import Predictor
from foldwise.models.simple import Blend

# With fewer rows than this, each fold's model misses its validation rows, so some fits to all rows join their mean.
FEW_ROWS, WHOLE_FITS = 5000, 2


@dataclass(frozen=True, repr=False)
class Recipe:
    """One setting of a grid, or several with their weights in a blend. It holds no data, so it travels to workers."""

    members: tuple[tuple[Grid, int], ...]
    weights: tuple[float, ...] = (1.0,)

    def __call__(self, data: Dataset) -> Predictor:
        return self.mixed(map_threads(lambda member: member[0].fit(data, member[1]), self.members))

    def over_folds(self, data: Dataset, folds: Folds) -> Predictor:
        """The recipe fitted to `data`. A member that averages its folds' models gets one from each of `folds`."""

        def fitted(grid: Grid, setting: int) -> Predictor:
            if not grid.keeps_models:
                return grid.fit(data, setting)
            alone, one_row = grid.only(setting), data.inputs(slice(1))
            return self.averaged(alone, 0, [alone.fit_fold(data.take(f.train), one_row, None)[1] for f in folds], data)

        return self.mixed(map_threads(lambda member: fitted(*member), self.members))

    def averaged(self, grid: Grid, setting: int, kept: Sequence[Arrays], data: Dataset) -> Predictor:
        """One member, from its folds' models.

        A blend averages probabilities, and so it does here too, which tempers a fold's overconfidence. A model that
        stands alone averages log-odds, and so stays a sum of trees.
        """
        if len(data) < FEW_ROWS:
            # The order of the rows decides a fit's random draws.
            shuffled = (data.take(np.random.default_rng(seed).permutation(len(data))) for seed in range(WHOLE_FITS))
            kept = [*kept, *(grid.only(setting).fit_fold(rows, data.inputs(slice(1)), None)[1] for rows in shuffled)]
        if data.n_classes and len(self.members) > 1 and len(kept) > 1:
            models = tuple(grid.kept_model([arrays], data, setting) for arrays in kept)
            return Blend(models, np.full(len(models), 1 / len(models)))
        return grid.kept_model(kept, data, setting)

    def mixed(self, fitted: list[Predictor]) -> Predictor:
        """One predictor from the members'. A blend holds no other blend."""
        if len(fitted) == 1:
            return fitted[0]
        parts = [each if isinstance(each, Blend) else Blend((each,), np.ones(1)) for each in fitted]
        weights = np.concatenate([weight * part.weights for weight, part in zip(self.weights, parts, strict=True)])
        return Blend(tuple(member for part in parts for member in part.members), weights)

    def seconds(self, data: Dataset) -> float:
        return sum(grid.only(setting).seconds(len(data), data) for grid, setting in self.members)
