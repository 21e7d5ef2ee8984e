"""What every family gives the layers above: grids of settings that know how to be fitted and cross-validated."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from foldwise.core.arrays import Arrays, Floats
from foldwise.core.losses import Loss
from foldwise.core.results.selection import CoefficientPath
from foldwise.data.dataset import Dataset, Inputs
from foldwise.data.splits.folds import Folds
from foldwise.models.predictor import Predictor
from foldwise.models.scorer import Scorer

# A blend's training score needs its members' predictions for training rows, kept for this many folds and rows.
BLEND_TRAIN_FOLDS = 10
BLEND_TRAIN_ROWS = 5000


def train_sample(rows: int) -> slice:
    """An even sample of a fold's training rows: all of them, up to `BLEND_TRAIN_ROWS`."""
    return slice(None, None, 1 + (rows - 1) // BLEND_TRAIN_ROWS)


@dataclass(frozen=True)
class FamilyOptions:
    """What the user asked of the families. None leaves a choice to them."""

    loss: Loss
    degree: tuple[int, ...] | None = None
    alpha: tuple[float, ...] | None = None
    l1_ratio: float | None = None
    seed: int = 0
    # Whether the user named the families. One that was named and cannot run is refused; otherwise it is left out.
    named: bool = False


@dataclass(frozen=True)
class Setting:
    """One candidate. Within its family, a smaller `complexity` is simpler."""

    name: str
    params: dict[str, Any]
    complexity: tuple[float, ...] = field(default=())


@dataclass(frozen=True)
class Grid(ABC):
    """Settings that one pass over a fold fits together, simplest first. `parameter` is the one that varies.

    Predictions have a value for each row: a regression's, or the positive class's probability. With more than two
    classes they have a column for each class of the data set, also for one that the fitted rows lack.
    """

    family: str
    parameter: str
    settings: tuple[Setting, ...]

    # True where one call serves all folds, on our own threads. Other grids run a fold a task, and can be raced.
    all_folds_at_once: ClassVar[bool] = False

    @abstractmethod
    def fit(self, data: Dataset, setting: int) -> Predictor:
        """One setting, fitted to all of `data`."""

    @abstractmethod
    def seconds(self, rows: int, data: Dataset) -> float:
        """A rough cost of fitting every setting to so many rows. It is a formula, so that plans never vary."""

    def only(self, setting: int) -> Self:
        """The grid of one setting."""
        return replace(self, settings=(self.settings[setting],))

    def cross_validation_seconds(self, data: Dataset, folds: Folds) -> float:
        """The same rough cost, of all the folds."""
        return len(folds) * self.seconds(len(folds[len(folds) - 1].train), data)

    def predict_settings(self, train: Dataset, X: Floats) -> Iterator[Floats]:
        """Each setting's predictions for `X`, once fitted to `train`."""
        return (self.fit(train, setting).predict(X) for setting in range(len(self.settings)))

    def predict_inputs(self, train: Dataset, inputs: Inputs) -> Iterator[Floats]:
        """The same, for rows that are at hand as the user gave them too."""
        return self.predict_settings(train, inputs.X)

    @property
    def gives_estimates(self) -> bool:
        """False for a classifier whose predictions are no probabilities, and so cannot be averaged with any."""
        return True

    def cross_validate(self, data: Dataset, folds: Folds, numbers: Sequence[int], scorer: Scorer) -> Arrays:
        """Score every setting on the folds `numbers`.

        The answer holds `train` and `validation` (folds by settings), whatever `out_of_fold` needs, and may hold
        `converged` (one for each setting). Under leave-one-out `validation` may be NaN, as the rows are pooled, and
        `train` may have a single row.
        """
        train, validation, kept, fitted = [], [], [], {}
        for number in numbers:
            fold = folds[number]
            cut = len(fold.train)
            X = data.X[np.concatenate([fold.train, fold.validation])]
            predictions = list(self.predict_settings(data.take(fold.train), X))
            train.append([scorer(data, fold.train, p[:cut]) for p in predictions])
            validation.append([scorer(data, fold.validation, p[cut:]) for p in predictions])
            kept.append(np.stack([p[cut:] for p in predictions]))
            if number < BLEND_TRAIN_FOLDS:
                fitted[f"fitted {number}"] = np.stack([p[:cut][train_sample(cut)] for p in predictions])
        scores = {"train": np.array(train), "validation": np.array(validation)}
        return {**scores, "predictions": np.concatenate(kept, axis=1), **fitted}

    def out_of_fold(self, data: Dataset, folds: Folds, answers: Sequence[Arrays], setting: int) -> Floats:
        """One setting's predictions for `folds.validation_rows`, from the answers of `cross_validate` in order."""
        return np.concatenate([answer["predictions"][setting] for answer in answers])

    def in_fold(self, data: Dataset, folds: Folds, answers: Sequence[Arrays], setting: int, number: int) -> Floats:
        """One setting's predictions for the `train_sample` of a fold's own training rows."""
        for answer in answers:
            if (kept := answer.get(f"fitted {number}")) is not None:
                return np.asarray(kept[setting])
        train = data.take(folds[number].train)
        return self.fit(train, setting).predict_inputs(train.inputs(train_sample(len(train))))

    def beyond(self, data: Dataset, setting: int) -> "Grid | None":
        """Further settings to try when `setting` is the family's best and stands on an edge that we chose."""
        return None

    def on_edge(self, setting: int) -> bool:
        """Whether a better setting may lie just outside the grid, beyond `setting`."""
        return False

    def coefficient_path(self, data: Dataset, folds: Folds, answers: Sequence[Arrays]) -> CoefficientPath | None:
        """The coefficients against the penalty, where there is one."""
        return None
