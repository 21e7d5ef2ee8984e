"""The predictors that hold no model of their own."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.data.dataset import Inputs
from foldwise.models.predictor import Predictor


@dataclass(frozen=True)
class Constant(Predictor, kind="constant"):
    """The same prediction for every row: one number, or one for each class."""

    value: Floats

    def predict(self, X: Floats) -> Floats:
        return np.full(len(X), self.value[0]) if len(self.value) == 1 else np.tile(self.value, (len(X), 1))


@dataclass(frozen=True)
class Blend(Predictor, kind="blend"):
    """The weighted mean of its members' predictions."""

    members: tuple[Predictor, ...]
    weights: Floats

    def __post_init__(self) -> None:
        if self.weights.shape != (len(self.members),):
            raise ValueError("the blend's weights do not match its members")

    def predict(self, X: Floats) -> Floats:
        return self.predict_inputs(Inputs(X))

    def predict_inputs(self, inputs: Inputs) -> Floats:
        return mix([member.predict_inputs(inputs) for member in self.members], self.weights)


def mix(predictions: list[Floats], weights: Floats) -> Floats:
    """The weighted mean, which rounding never takes outside the range of its parts."""
    stacked = np.stack(predictions)
    mean: Floats = np.einsum("m,m...->...", weights, stacked)
    return np.asarray(np.clip(mean, stacked.min(axis=0), stacked.max(axis=0)))
