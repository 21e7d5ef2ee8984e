"""The whole procedure on one set of training rows: cross-validate, extend, blend, apply the rule, tune the cut-off."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.results.selection import Candidate, Threshold
from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.data.splits.scheme import Splitter
from foldwise.metrics.ranking.cutoffs import best_threshold
from foldwise.metrics.sample import DEFAULT_THRESHOLD, Sample
from foldwise.models.family import BLEND, Tried, family_of
from foldwise.models.grid import FamilyOptions
from foldwise.models.scorer import Scorer
from foldwise.models.search_space import SearchSpace
from foldwise.models.trivial import TrivialGrid
from foldwise.search.blending import Blended, blend
from foldwise.search.execution.jobs import Runner
from foldwise.search.racing import run_trials
from foldwise.search.recipe import Recipe
from foldwise.search.rules import Simplicity, best_of, one_se
from foldwise.search.trials import Contender, CrossValidation, Trial, advance

MOST_EXTENSIONS = 3


@dataclass(frozen=True)
class Procedure:
    """All that decides a choice, other than the rows. `threshold` is the user's."""

    space: SearchSpace
    splitter: Splitter
    scorer: Scorer
    rule: Literal["best", "one-se"] = "best"
    threshold: float | None = None
    cost: Mapping[str, float] | None = None

    def cut_off(self, out_of_fold: Sample) -> Threshold:
        """The user's; else the best by cost, or by a metric of labels; else one half."""
        if not out_of_fold.task.has_positive:
            return Threshold(math.nan, None)
        if self.threshold is not None:
            return Threshold(self.threshold, "user")
        if self.cost is not None:
            return Threshold(best_threshold(out_of_fold, cost=self.cost), "cost")
        if self.scorer.metric.needs == "labels":
            return Threshold(best_threshold(out_of_fold, self.scorer.metric), "metric")
        return Threshold(DEFAULT_THRESHOLD, "default")


@dataclass(frozen=True)
class Choice:
    """`best`, `simplest` and `chosen` are positions in `contenders`. `seconds` is the formulas' cost of the search."""

    procedure: Procedure
    validation: CrossValidation
    contenders: list[Contender]
    trivial: Contender
    best: int
    simplest: int
    chosen: int
    recipe: Recipe
    seconds: float

    @cached_property
    def out_of_fold(self) -> Sample:
        """The chosen candidate's predictions, beside their truth."""
        validation = self.validation
        return validation.scorer.sample(
            validation.data, validation.folds.validation_rows, self.contenders[self.chosen].out_of_fold()
        )

    @cached_property
    def threshold(self) -> Threshold:
        return self.procedure.cut_off(self.out_of_fold)


def choose(procedure: Procedure, data: Dataset, runner: Runner, deadline: float | None = None) -> Choice:
    """Raises InputError if no candidate could be scored."""
    validation = CrossValidation(data, procedure.splitter.folds(data), procedure.scorer)
    trivial = Trial(TrivialGrid.under(validation.scorer), validation)
    trials = []
    for grid, left_out in procedure.space.grids(data, validation.folds):
        trials.append(Trial(grid, validation, ended=None if left_out is None else ("skipped", left_out)))
    advance([trivial], runner, None)
    if trivial.ended:
        raise InputError(trivial.ended[1])
    run_trials(trials, runner, deadline, may_race=procedure.rule == "best" and data.time is None)
    contenders = [contender for trial in trials for contender in trial.contenders()]
    if not any(contender.ok for contender in contenders):
        first = contenders[0].candidate
        raise InputError(say("search.nothing_scored", count=len(contenders), name=first.name, reason=first.reason))
    contenders = _extended(contenders, validation, procedure.space.options, runner, deadline)

    best = best_of(losses_of(contenders, validation), simplicity_of(contenders))
    blended: Blended | None = None
    if procedure.space.blends and len(validation.folds) > 1:
        blended = blend(contenders, validation)
        contenders.append(blended.contender if blended else _no_blend())
        best = len(contenders) - 1 if blended and blended.beats_single else best
    losses = losses_of(contenders, validation)
    simplest = one_se(losses, simplicity_of(contenders), best, contenders[best].candidate.se)
    chosen = simplest if procedure.rule == "one-se" else best
    trial = contenders[chosen].trial
    recipe = blended.recipe if blended and trial is None else _single_recipe(contenders[chosen])
    done = {c.trial: None for c in contenders if c.trial and c.ok}
    seconds = sum(trial.grid.cross_validation_seconds(data, validation.folds) for trial in done)
    return Choice(procedure, validation, contenders, trivial.contenders()[0], best, simplest, chosen, recipe, seconds)


def losses_of(contenders: Sequence[Contender], validation: CrossValidation) -> Floats:
    """Each `cv` as a loss; NaN for a candidate that was not scored."""
    return np.asarray(validation.scorer.metric.as_loss(np.array([contender.candidate.cv for contender in contenders])))


def simplicity_of(contenders: Sequence[Contender]) -> list[Simplicity]:
    return [Simplicity(contender.candidate.family, contender.complexity) for contender in contenders]


def family_leaders(contenders: Sequence[Contender], validation: CrossValidation) -> list[Contender]:
    """Each family's best, in the families' order."""
    families: dict[str, list[Contender]] = {}
    for contender in contenders:
        if contender.ok:
            families.setdefault(contender.candidate.family, []).append(contender)
    return [members[best_of(losses_of(members, validation), simplicity_of(members))] for members in families.values()]


def _extended(
    contenders: list[Contender],
    validation: CrossValidation,
    options: FamilyOptions,
    runner: Runner,
    deadline: float | None,
) -> list[Contender]:
    """With further settings wherever a family asks for them."""
    for _ in range(MOST_EXTENSIONS):
        names = {contender.candidate.name for contender in contenders}
        standings = _standings(contenders, validation).items()
        grids = [grid for name, tried in standings for grid in family_of(name).further(tried, validation.data, options)]
        trials = [Trial(grid, validation) for grid in grids if names.isdisjoint(s.name for s in grid.settings)]
        if not trials:
            break
        advance(trials, runner, deadline)
        contenders = contenders + [contender for trial in trials for contender in trial.contenders()]
    families = list(dict.fromkeys(contender.candidate.family for contender in contenders))
    return sorted(contenders, key=lambda c: (families.index(c.candidate.family), c.complexity))


def _standings(contenders: Sequence[Contender], validation: CrossValidation) -> dict[str, list[Tried]]:
    """Each family's scored settings, best first, and the simpler of equals."""
    standings: dict[str, list[Tried]] = {}
    scored = [(loss, c) for loss, c in zip(losses_of(contenders, validation), contenders, strict=True) if c.ok]
    for loss, contender in sorted(scored, key=lambda pair: (pair[0], pair[1].complexity)):
        if contender.trial:
            tried = Tried(contender.trial.grid, contender.setting, float(loss))
            standings.setdefault(contender.candidate.family, []).append(tried)
    return standings


def _single_recipe(contender: Contender) -> Recipe:
    assert contender.trial is not None
    return Recipe(((contender.trial.grid, contender.setting),))


def _no_blend() -> Contender:
    candidate = Candidate(BLEND.name, BLEND.name, {}, status="skipped", reason=say("search.no_blend"))
    return Contender(candidate, (), lambda: np.empty(0), np.empty(0))
