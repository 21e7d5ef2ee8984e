"""Any family fitted to the target's logarithm, with predictions in the target's own units.

The exponential of a mean logarithm is a geometric mean, which is too low. So a model of the mean is multiplied by the
factor that makes its predictions add up to the targets. Medians and other quantiles need none.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Arrays, Floats, Ints
from foldwise.data.dataset import Dataset, Inputs
from foldwise.data.schema import Schema
from foldwise.data.texts import stacked_rows
from foldwise.models.grid import Grid, WrappingGrid
from foldwise.models.predictor import Coefficients, Predictor

# Flexible models fit their own rows too well, so one in so many is held out to see how they predict new ones.
HELD_OUT = 5
LEAST_HELD_OUT = 10
# What a fit learnt of one row counts for at most so many times the median, so that a wild row cannot move all others.
MOST_LEARNT = 6.0
# Squares of predictions must not overflow, however far a model extrapolates.
MOST_LOGARITHM = 300.0


@dataclass(frozen=True)
class Exponential(Predictor, kind="exponential"):
    """`factor` times the exponential of a model of the logarithm."""

    logarithm: Predictor
    factor: float

    def __post_init__(self) -> None:
        if not 0 < self.factor < np.inf:
            raise ValueError("the factor is not a positive number")

    def predict(self, X: Floats) -> Floats:
        return self.predict_inputs(Inputs(X))

    def predict_inputs(self, inputs: Inputs) -> Floats:
        return self.factor * _exp(self.logarithm.predict_inputs(inputs))

    def coefficients(self, schema: Schema) -> Coefficients | None:
        """Those of the prediction's logarithm."""
        found = self.logarithm.coefficients(schema)
        return found and replace(found, intercept=found.intercept + np.log(self.factor))


@dataclass(frozen=True)
class LogTargetGrid(WrappingGrid):
    """`inner` was made for the `logged` rows. `for_mean` says whether its loss is one that fits the mean."""

    for_mean: bool

    @staticmethod
    def around(inner: Grid, for_mean: bool) -> "LogTargetGrid":
        kind = ThreadedLogTargetGrid if inner.all_folds_at_once else LogTargetGrid
        return kind(inner.family, inner.parameter, inner.settings, inner, for_mean)

    def fit(self, data: Dataset, setting: int) -> Exponential:
        model = self.inner.fit(logged(data), setting)
        (unseen,) = self.only(setting)._unseen(data)
        return Exponential(model, self._factor(data, model.predict_inputs(data.inputs()), unseen))

    def predict_inputs(self, train: Dataset, inputs: Inputs) -> Iterator[Floats]:
        if len(self.settings) == 1:  # As a user's estimator is, which must read its own frame.
            yield self.fit(train, 0).predict_inputs(inputs)
            return
        both = self.inner.predict_settings(logged(train), stacked_rows([train.X, inputs.X]))
        for prediction, unseen in zip(both, self._unseen(train), strict=True):
            yield self._factor(train, prediction[: len(train)], unseen) * _exp(prediction[len(train) :])

    def fit_fold(self, train: Dataset, inputs: Inputs, watched: Dataset | None) -> tuple[Iterable[Floats], Arrays]:
        """No model is kept, since the factor for a mean of the folds' models could not be measured."""
        if watched is None:
            return self.predict_inputs(train, inputs), {}
        stages = self.inner.fit_fold(logged(train), train.inputs(slice(1)), logged(watched))[0]
        return self.first(len(list(stages))).predict_inputs(train, inputs), {}

    def seconds(self, rows: int, data: Dataset) -> float:
        return self.inner.seconds(rows, data) * (1 + self._holds_out + self.stops_early)

    def beyond(self, data: Dataset, setting: int) -> Grid | None:
        further = self.inner.beyond(logged(data), setting)
        return further and self.around(further, self.for_mean)

    @property
    def _holds_out(self) -> bool:
        return self.for_mean and not self.inner.all_folds_at_once

    def _unseen(self, data: Dataset) -> list[Floats | None]:
        """Each setting's predictions for the held-out rows, from a fit without them, where it needs those."""
        held, kept = _split(data)
        if not self._holds_out or min(len(held), len(kept)) < LEAST_HELD_OUT:
            return [None] * len(self.settings)
        return [*self.inner.predict_inputs(logged(data.take(kept)), data.inputs(held))]

    def _factor(self, data: Dataset, fitted: Floats, unseen: Floats | None) -> float:
        if not self.for_mean:
            return 1.0
        factor = np.average(data.y, weights=data.weight) / np.average(_exp(fitted), weights=data.weight)
        if unseen is None:
            return float(factor)
        # Predictions spread further on the rows that were fitted, and a variance v raises their mean by exp(v / 2).
        learnt = fitted[_split(data)[0]] - unseen
        most = MOST_LEARNT * np.median(np.abs(learnt))
        return float(factor * np.exp(max((unseen + learnt.clip(-most, most)).var() - unseen.var(), 0.0) / 2))


@dataclass(frozen=True)
class ThreadedLogTargetGrid(LogTargetGrid):
    """Around a grid that runs on our own threads."""

    all_folds_at_once = True


def logged(data: Dataset) -> Dataset:
    return replace(data, y=np.log(data.y))


def _exp(logarithm: Floats) -> Floats:
    return np.asarray(np.exp(np.minimum(logarithm, MOST_LOGARITHM)))


def _split(data: Dataset) -> tuple[Ints, Ints]:
    """The rows that are held out, in whole groups, and the others."""
    unit = np.arange(len(data)) if data.group is None else np.unique(data.group, return_inverse=True)[1]
    held = (np.random.default_rng(0).permutation(unit.max() + 1) % HELD_OUT == 0)[unit]
    return np.flatnonzero(held), np.flatnonzero(~held)
