"""What every family gives the layers above: grids of settings that know how to be fitted and cross-validated."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from foldwise.core.arrays import Arrays, Floats
from foldwise.core.findings import Finding
from foldwise.core.losses import Loss
from foldwise.core.results.selection import CoefficientPath
from foldwise.data.dataset import Dataset, Inputs
from foldwise.data.splits.folds import Folds
from foldwise.data.splits.scheme import DEFAULT_FOLDS
from foldwise.models.predictor import Predictor
from foldwise.models.scorer import Scorer

# A blend's training score needs its members' predictions for training rows, kept for this many folds and rows.
BLEND_TRAIN_FOLDS = 10
BLEND_TRAIN_ROWS = 5000
# The models of so many folds are kept, by grids that keep any.
KEPT_FOLDS = 10
# At this effort or less, a family that adapts tries one quick grid and no more.
PROBE_EFFORT = 0.25


def train_sample(rows: int) -> slice:
    """An even sample of a fold's training rows: all of them, up to `BLEND_TRAIN_ROWS`."""
    return slice(None, None, 1 + (rows - 1) // BLEND_TRAIN_ROWS)


def scouting_fold(folds: Folds) -> int:
    """The fold that runs first for a grid that stops early. In time it is the last, which has the most to train on."""
    return folds.count - 1 if folds.scheme == "time" else 0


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
    # How much to search, as a multiple of the default.
    effort: float = 1.0
    # A scorecard's scale, and the edges and special codes of its features by name.
    points: tuple[float, ...] | None = None
    edges: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    special: Mapping[str, tuple[float, ...]] = field(default_factory=dict)


def effort_in_a_fold(folds: Folds, options: FamilyOptions) -> float:
    """More folds than usual use up part of a high effort."""
    return min(options.effort, max(options.effort * DEFAULT_FOLDS / folds.count, 1))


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
    # True where the user is given its model even if another is chosen, so that no race may drop it.
    always_finishes: ClassVar[bool] = False
    # True where its log-odds must stay a sum over the columns, so that calibration may only scale and shift them.
    stays_additive: ClassVar[bool] = False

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

    @property
    def unwrapped(self) -> "Grid":
        """The family's own grid, inside any that fit it to a changed target."""
        return self

    @property
    def stops_early(self) -> bool:
        """Whether the scouting fold says how many of the settings are worth trying. `first` then gives those.

        That fold's rows thus bound the candidates, but no candidate's fit depends on the rows that score it.
        """
        return False

    def first(self, count: int) -> Self:
        """The grid of the first so many settings, which does not stop early."""
        return replace(self, settings=self.settings[:count])

    @property
    def keeps_models(self) -> bool:
        """Whether its folds' models are kept. Their mean then predicts better than one refit does, at no cost."""
        return False

    def fit_fold(self, train: Dataset, inputs: Inputs, watched: Dataset | None) -> tuple[Iterable[Floats], Arrays]:
        """The settings' predictions, and whatever is kept of their models. It may stop early by the `watched` rows."""
        return self.predict_inputs(train, inputs), {}

    def kept_model(self, kept: Sequence[Arrays], train: Dataset, setting: int) -> Predictor:
        """The mean of the models that `fit_fold` kept. `train` holds all the rows that they were fitted to."""
        return self.fit(train, setting)

    def fold_model(
        self, data: Dataset, folds: Folds, answers: Sequence[Arrays], setting: int, number: int
    ) -> Predictor:
        """One setting as it was fitted in one fold. Without a kept model, it is fitted again."""
        train, kept = data.take(folds[number].train), kept_arrays(answers, number)
        return self.kept_model([kept], train, setting) if kept else self.fit(train, setting)

    def cross_validate(self, data: Dataset, folds: Folds, numbers: Sequence[int], scorer: Scorer) -> Arrays:
        """Score every setting on the folds `numbers`.

        The answer holds `train` and `validation` (folds by settings), whatever `out_of_fold` needs, and may hold
        `converged` (one for each setting). Under leave-one-out `validation` may be NaN, as the rows are pooled, and
        `train` may have a single row.
        """
        train, validation, kept, fitted = [], [], [], {}
        for number in numbers:
            fold = folds[number]
            # Trees take as long to score their training rows as to be fitted, so a sample stands for those.
            sampled = self.keeps_models and not scorer.metric.ranks_lists
            shown = fold.train[train_sample(len(fold.train))] if sampled else fold.train
            cut, watched = len(shown), data.take(fold.validation) if self.stops_early else None
            inputs = data.inputs(np.concatenate([shown, fold.validation]))
            made, model = self.fit_fold(data.take(fold.train), inputs, watched)
            predictions = list(made)
            train.append([scorer(data, shown, p[:cut]) for p in predictions])
            validation.append([scorer(data, fold.validation, p[cut:]) for p in predictions])
            kept.append(np.stack([p[cut:] for p in predictions]))
            if number < BLEND_TRAIN_FOLDS:
                fitted[f"fitted {number}"] = np.stack([p[:cut][train_sample(cut)] for p in predictions])
            if number < KEPT_FOLDS:
                fitted |= {f"kept {number} {name}": array for name, array in model.items()}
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

    def omissions(self, data: Dataset) -> Iterator[Finding]:
        """What it cannot see of these rows, such as a category's rarer levels."""
        return iter(())

    def on_edge(self, setting: int) -> bool:
        """Whether a better setting may lie just outside the grid, beyond `setting`."""
        return False

    def coefficient_path(self, data: Dataset, folds: Folds, answers: Sequence[Arrays]) -> CoefficientPath | None:
        """The coefficients against the penalty, where there is one."""
        return None


def kept_arrays(answers: Sequence[Arrays], number: int) -> Arrays:
    """What `fit_fold` kept of one fold."""
    prefix = f"kept {number} "
    return {name.removeprefix(prefix): each[name] for each in answers for name in each if name.startswith(prefix)}


@dataclass(frozen=True)
class WrappingGrid(Grid):
    """The settings of `inner`, fitted to rows that a subclass changes first. It overrides `predict_inputs`."""

    inner: Grid

    @property
    def unwrapped(self) -> Grid:
        return self.inner.unwrapped

    @property
    def stops_early(self) -> bool:
        return self.inner.stops_early

    def only(self, setting: int) -> Self:
        return replace(super().only(setting), inner=self.inner.only(setting))

    def first(self, count: int) -> Self:
        return replace(super().first(count), inner=self.inner.first(count))

    def on_edge(self, setting: int) -> bool:
        return self.inner.on_edge(setting)

    def predict_settings(self, train: Dataset, X: Floats) -> Iterator[Floats]:
        return self.predict_inputs(train, Inputs(X))
