"""The predictors that hold no model of their own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from foldwise.core.arrays import Floats
from foldwise.data.dataset import Inputs
from foldwise.models.predictor import Predictor
from foldwise.models.trees.joining import can_be_joined, joined
from foldwise.models.trees.predictor import Trees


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
        known: dict[int, Floats] = {}
        if len(inputs.X) == 1 and self._joined is not None:
            places, trees = self._joined
            known = dict(zip(places, expit(trees.scores(inputs.X)).T, strict=True))
        each = [known[at] if at in known else member.predict_inputs(inputs) for at, member in enumerate(self.members)]
        return mix(each, self.weights)

    @cached_property
    def _joined(self) -> tuple[list[int], Trees] | None:
        """The members that one call can serve, by place. A blend of probabilities holds one for each fold."""
        found = {at: member for at, member in enumerate(self.members) if can_be_joined(member)}
        return (list(found), joined(list(found.values()))) if len(found) > 1 else None


def mix(predictions: list[Floats], weights: Floats) -> Floats:
    """The weighted mean, which rounding never takes outside the range of its parts."""
    stacked = np.stack(predictions)
    mean: Floats = np.einsum("m,m...->...", weights, stacked)
    return np.asarray(np.clip(mean, stacked.min(axis=0), stacked.max(axis=0)))
