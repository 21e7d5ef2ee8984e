"""A target without units, for the fits that hold their numbers in 32 bits."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.losses import IDENTITY, LOGIT, Loss
from foldwise.data.dataset import Dataset


@dataclass(frozen=True)
class Units:
    """The fit gets a target near 1. Our score is `shift` plus `stretch` times its."""

    centre: float = 0.0
    spread: float = 1.0
    shift: float = 0.0
    stretch: float = 1.0

    @classmethod
    def of(cls, data: Dataset, loss: Loss) -> "Units":
        if loss.link == LOGIT:
            return cls()
        # A median or quantile where the loss fits one: far from a mean that one wild row has moved, digits are lost.
        usual = float(loss.best_constant(data.y, data.weight)[0])
        if loss.link == IDENTITY:
            return cls(usual, float(data.y.std()), usual, float(data.y.std()))
        return cls(spread=usual, shift=float(np.log(usual)))

    def target(self, y: Floats) -> Floats:
        return (y - self.centre) / self.spread

    def score(self, ours: Floats) -> Floats:
        return (ours - self.shift) / self.stretch
