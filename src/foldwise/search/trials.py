"""One grid's cross-validation: its jobs, the answers so far, and the candidates that they make."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import numpy as np

from foldwise.core.arrays import Arrays, Floats, Ints
from foldwise.core.results.selection import Candidate
from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Folds
from foldwise.models.grid import Grid, scouting_fold
from foldwise.models.predictor import Predictor
from foldwise.models.scorer import Scorer
from foldwise.search.execution.jobs import Failure, Job, Runner
from foldwise.search.pooling import Pooled, pool

# With very many folds, as under leave-one-out, a job takes several.
MOST_JOBS_PER_GRID = 100
MOST_LISTED_FOLDS = 1000


@dataclass(frozen=True)
class CrossValidation:
    """What all candidates share."""

    data: Dataset
    folds: Folds
    scorer: Scorer


@dataclass(frozen=True)
class Contender:
    """A candidate, with the means to get its row predictions on demand. The blend has no grid."""

    candidate: Candidate
    complexity: tuple[float, ...]
    out_of_fold: Callable[[], Floats]
    fold_values: Floats
    trial: "Trial | None" = None
    setting: int = 0
    converged: bool = True

    @property
    def ok(self) -> bool:
        return self.candidate.status == "ok"


@dataclass(eq=False)
class Trial:
    """`answers` are kept under their first fold's number. `ended` says why the trial will not be completed."""

    grid: Grid
    validation: CrossValidation
    answers: dict[int, Arrays] = field(default_factory=dict)
    ended: tuple[Literal["failed", "dropped", "skipped"], str] | None = None
    out_of_time: bool = False

    @property
    def in_order(self) -> list[Arrays]:
        return [self.answers[first] for first in sorted(self.answers)]

    def jobs(self, upto: int | None = None) -> dict[int, Job]:
        """What can be done now of the first `upto` folds. A grid that stops early has one fold go ahead."""
        grid, folds = self.grid, self.validation.folds
        size = len(folds) if grid.all_folds_at_once else math.ceil(len(folds) / MOST_JOBS_PER_GRID)
        seconds = grid.cross_validation_seconds(self.validation.data, folds) * size / len(folds)
        return {
            first: Job(
                f"{grid.settings[0].name} fold {first}",
                partial(
                    _cross_validate, grid, folds, range(first, min(first + size, len(folds))), self.validation.scorer
                ),
                seconds,
                grid.all_folds_at_once,
            )
            for first in ([scouting_fold(folds)] if grid.stops_early else range(0, upto or len(folds), size))
            if first not in self.answers and self.ended is None
        }

    def record(self, first: int, answer: Arrays) -> None:
        self.answers[first] = answer
        if self.grid.stops_early:
            self.grid = self.grid.first(answer["validation"].shape[1])

    def fold_model(self, setting: int, number: int) -> Predictor:
        """The model that made one fold's predictions. It is fitted again only if it was not kept."""
        return self.grid.fold_model(self.validation.data, self.validation.folds, self.in_order, setting, number)

    def stacked(self, name: str) -> Floats:
        return np.concatenate([answer[name] for answer in self.in_order])

    def out_of_fold(self, setting: int) -> Floats:
        return self.grid.out_of_fold(self.validation.data, self.validation.folds, self.in_order, setting)

    def decided(self) -> Ints | None:
        """The out-of-fold rows' classes, from a grid that decides in its own way."""
        return self.stacked("decided").astype(np.int64) if "decided" in self.in_order[0] else None

    def contenders(self) -> list[Contender]:
        """One for each setting."""
        if self.ended is not None:
            return [self._unscored(setting, *self.ended) for setting in range(len(self.grid.settings))]
        train, validated = self.stacked("train"), self.stacked("validation")
        return [self._scored(s, train[:, s], validated[:, s]) for s in range(len(self.grid.settings))]

    def _scored(self, position: int, train: Floats, validated: Floats) -> Contender:
        validation, setting = self.validation, self.grid.settings[position]
        predictions = partial(self.out_of_fold, position)
        pooled = pool(validation.scorer, validation.data, validation.folds, validated, predictions, self.decided())
        if not math.isfinite(pooled.cv):
            return self._unscored(position, "failed", say("search.undefined", metric=validation.scorer.name))
        converged = all(answer["converged"][position] for answer in self.in_order if "converged" in answer)
        candidate = scored_candidate(setting.name, self.grid.family, setting.params, train, pooled)
        if not converged:
            candidate = replace(candidate, reason=say("search.not_converged"))
        return Contender(candidate, setting.complexity, predictions, pooled.folds, self, position, converged)

    def _unscored(self, position: int, status: Literal["failed", "dropped", "skipped"], reason: str) -> Contender:
        setting = self.grid.settings[position]
        seen = self.stacked("validation")[:, position].tolist() if status == "dropped" and self.answers else []
        candidate = Candidate(setting.name, self.grid.family, setting.params, folds=seen, status=status, reason=reason)
        return Contender(
            candidate, setting.complexity, partial(self.out_of_fold, position), np.empty(0), self, position
        )


def scored_candidate(name: str, family: str, params: dict[str, object], train: Floats, pooled: Pooled) -> Candidate:
    """`train` holds each fold's score on its own training rows."""
    listed = pooled.folds.tolist() if len(pooled.folds) <= MOST_LISTED_FOLDS else []
    mean_train = math.nan if np.isnan(train).all() else float(np.nanmean(train))
    return Candidate(name, family, params, mean_train, pooled.cv, pooled.se, listed)


def advance(trials: Sequence[Trial], runner: Runner, deadline: float | None, upto: int | None = None) -> None:
    """Run the trials' first `upto` folds, or all. One that fails or runs out of time is ended."""
    if any(trial.grid.stops_early for trial in trials):
        _run([t for t in trials if t.grid.stops_early or t.grid.all_folds_at_once], runner, deadline, upto)
    _run(trials, runner, deadline, upto)


def _run(trials: Sequence[Trial], runner: Runner, deadline: float | None, upto: int | None) -> None:
    planned = [(trial, first, job) for trial in trials for first, job in trial.jobs(upto).items()]
    families = ", ".join(dict.fromkeys(trial.grid.family for trial, _, _ in planned))
    answers = runner.run([job for _, _, job in planned], say("search.stage", families=families), deadline)
    for (trial, first, _), answer in zip(planned, answers, strict=True):
        if answer is None and trial.ended is None:
            trial.ended, trial.out_of_time = ("skipped", say("search.out_of_time")), True
        elif isinstance(answer, Failure):
            trial.ended = trial.ended or ("failed", answer.error)
        elif answer is not None:
            trial.record(first, answer)


def _cross_validate(grid: Grid, folds: Folds, numbers: range, scorer: Scorer, data: Dataset) -> Arrays:
    return grid.cross_validate(data, folds, numbers, scorer)
