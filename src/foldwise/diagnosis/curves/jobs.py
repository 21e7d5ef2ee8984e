"""Fits to subsets of a fold's training rows, as jobs that can run anywhere."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from foldwise.core.arrays import Arrays, Floats, Ints
from foldwise.data.dataset import Dataset, Inputs
from foldwise.data.splits.folds import Folds
from foldwise.data.splits.scheme import Splitter
from foldwise.diagnosis.curves.budget import MOST_FOLDS
from foldwise.diagnosis.curves.subsets import at_most
from foldwise.models.grid import Grid
from foldwise.models.scorer import Scorer

# A score on so many rows is precise enough for a curve, and bounds the size of a job's answer.
MOST_SCORED_ROWS = 20_000

# Given training rows and other rows, the predictions of each of some models.
Predict = Callable[[Dataset, Inputs], Iterable[Floats]]


class Fitted(Protocol):
    def predict_inputs(self, inputs: Inputs) -> Floats: ...


@dataclass(frozen=True)
class OneModel:
    """The `Predict` of one recipe."""

    fit: Callable[[Dataset], Fitted]

    def __call__(self, train: Dataset, inputs: Inputs) -> list[Floats]:
        return [self.fit(train).predict_inputs(inputs)]


@dataclass(frozen=True)
class SomeSettings:
    """The `Predict` of some settings of some grids. A grid's settings come together, and in its own order."""

    members: tuple[tuple[Grid, tuple[int, ...]], ...]

    def __call__(self, train: Dataset, inputs: Inputs) -> list[Floats]:
        return [p for grid, some in self.members for i, p in enumerate(grid.predict_inputs(train, inputs)) if i in some]

    def seconds(self, rows: int, data: Dataset) -> float:
        return sum(grid.seconds(rows, data) for grid, _ in self.members)


@dataclass(frozen=True)
class RefitFold:
    """One fold. `places` are those of `validation`, which may be a sample, among the out-of-fold predictions."""

    number: int
    train: Ints
    validation: Ints
    places: Ints


def wide_folds(data: Dataset, folds: Folds, seed: int) -> Folds:
    """The same folds, whose scores on all rows are known already, unless they are too small to score one by one."""
    if folds.scheme == "time" or (folds.scheme != "loo" and folds.count <= MOST_FOLDS):
        return folds
    return Splitter(seed=seed).within(data, np.arange(len(data))).folds(data)


def refit_folds(data: Dataset, folds: Folds, count: int, seed: int) -> list[RefitFold]:
    """`count` of the folds, evenly spaced, since in time they differ in size."""
    trials = []
    for number in ((np.arange(count) + 0.5) * folds.count / count).astype(int).tolist():
        fold = folds[number]
        kept = at_most(data, fold.validation, MOST_SCORED_ROWS, np.random.default_rng([seed, number]))
        trials.append(RefitFold(number, fold.train, fold.validation[kept], folds.bounds[number] + kept))
    return trials


@dataclass(frozen=True)
class Refit:
    """Answers `predictions` for the validation rows and, given a scorer, `train`; both by subset, then by model."""

    predict: Predict
    subsets: Sequence[Ints]
    validation: Ints
    scorer: Scorer | None = None

    def __call__(self, data: Dataset) -> Arrays:
        train, predictions, cut = [], [], len(self.validation)
        for subset in self.subsets:
            scored = subset[at_most(data, subset, MOST_SCORED_ROWS, np.random.default_rng(len(subset)))]
            rows = np.concatenate([self.validation, scored]) if self.scorer else self.validation
            by_model = list(self.predict(data.take(subset), data.inputs(rows)))
            predictions.append([p[:cut] for p in by_model])
            if self.scorer:
                train.append([self.scorer(data, scored, p[cut:]) for p in by_model])
        return {"train": np.array(train), "predictions": np.array(predictions)}
