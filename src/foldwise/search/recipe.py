"""How to fit a chosen candidate again, to any rows."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.threads import map_threads
from foldwise.data.dataset import Dataset
from foldwise.models.grid import Grid
from foldwise.models.predictor import Predictor
from foldwise.models.simple import Blend


@dataclass(frozen=True, repr=False)
class Recipe:
    """One setting of a grid, or several with their weights in a blend. It holds no data, so it travels to workers."""

    members: tuple[tuple[Grid, int], ...]
    weights: tuple[float, ...] = (1.0,)

    def __call__(self, data: Dataset) -> Predictor:
        fitted = map_threads(lambda member: member[0].fit(data, member[1]), self.members)
        return fitted[0] if len(fitted) == 1 else Blend(tuple(fitted), np.array(self.weights))

    def seconds(self, data: Dataset) -> float:
        return sum(grid.only(setting).seconds(len(data), data) for grid, setting in self.members)
