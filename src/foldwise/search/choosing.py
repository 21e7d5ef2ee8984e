"""The whole procedure on one set of training rows: cross-validate, extend, blend, apply the rule, tune the cut-off."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from foldwise.arrays import Floats
from foldwise.data.dataset import Dataset
from foldwise.errors import InputError
from foldwise.families.roster import Roster
from foldwise.families.scorer import Scorer
from foldwise.families.trivial import TrivialGrid
from foldwise.metrics.cutoffs import best_threshold
from foldwise.metrics.sample import DEFAULT_THRESHOLD, Sample
from foldwise.resampling.tasks import Runner
from foldwise.resampling.trials import Arena, Contender, Trial, advance
from foldwise.results.selection import Candidate, Threshold
from foldwise.search.blending import Blended, blend
from foldwise.search.racing import run_trials
from foldwise.search.recipe import Recipe
from foldwise.selection.rules import Simplicity, best_of, one_se
from foldwise.splits.scheme import Splitter
from foldwise.words import say

MOST_EXTENSIONS = 3


@dataclass(frozen=True)
class Procedure:
    """All that decides a choice, other than the rows. `threshold` is the user's."""

    roster: Roster
    splitter: Splitter
    scorer: Scorer
    rule: Literal["best", "one-se"] = "best"
    threshold: float | None = None
    cost: Mapping[str, float] | None = None

    def cut_off(self, out_of_fold: Sample) -> Threshold:
        """The user's; else the best by cost, or by a metric of labels; else one half."""
        if out_of_fold.task != "binary":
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
    arena: Arena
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
        arena = self.arena
        return arena.scorer.sample(arena.data, arena.folds.validation_rows, self.contenders[self.chosen].out_of_fold())

    @cached_property
    def threshold(self) -> Threshold:
        return self.procedure.cut_off(self.out_of_fold)


def choose(procedure: Procedure, data: Dataset, runner: Runner, deadline: float | None = None) -> Choice:
    """Raises InputError if no candidate could be scored."""
    arena = Arena(data, procedure.splitter.folds(data), procedure.scorer)
    trivial = Trial(TrivialGrid.for_metric(arena.scorer.name), arena)
    trials = []
    for grid, left_out in procedure.roster.grids(data, arena.folds):
        trials.append(Trial(grid, arena, ended=None if left_out is None else ("skipped", left_out)))
    advance([trivial], runner, None)
    run_trials(trials, runner, deadline, may_race=procedure.rule == "best" and data.time is None)
    contenders = [contender for trial in trials for contender in trial.contenders()]
    if not any(contender.ok for contender in contenders):
        first = contenders[0].candidate
        raise InputError(say("search.nothing_scored", count=len(contenders), name=first.name, reason=first.reason))
    contenders = _extended(contenders, arena, runner, deadline)

    best = best_of(losses_of(contenders, arena), simplicity_of(contenders))
    blended: Blended | None = None
    if procedure.roster.blends and len(arena.folds) > 1:
        blended = blend(contenders, arena)
        contenders.append(blended.contender if blended else _no_blend())
        best = len(contenders) - 1 if blended and blended.beats_single else best
    losses = losses_of(contenders, arena)
    simplest = one_se(losses, simplicity_of(contenders), best, contenders[best].candidate.se)
    chosen = simplest if procedure.rule == "one-se" else best
    trial = contenders[chosen].trial
    recipe = blended.recipe if blended and trial is None else _single_recipe(contenders[chosen])
    done = {c.trial: None for c in contenders if c.trial and c.ok}
    seconds = sum(trial.grid.cross_validation_seconds(data, arena.folds) for trial in done)
    return Choice(procedure, arena, contenders, trivial.contenders()[0], best, simplest, chosen, recipe, seconds)


def losses_of(contenders: Sequence[Contender], arena: Arena) -> Floats:
    """Each `cv` as a loss; NaN for a candidate that was not scored."""
    return np.asarray(arena.scorer.metric.as_loss(np.array([contender.candidate.cv for contender in contenders])))


def simplicity_of(contenders: Sequence[Contender]) -> list[Simplicity]:
    return [Simplicity(contender.candidate.family, contender.complexity) for contender in contenders]


def family_leaders(contenders: Sequence[Contender], arena: Arena) -> list[Contender]:
    """Each family's best, in the families' order."""
    families: dict[str, list[Contender]] = {}
    for contender in contenders:
        if contender.ok:
            families.setdefault(contender.candidate.family, []).append(contender)
    return [members[best_of(losses_of(members, arena), simplicity_of(members))] for members in families.values()]


def _extended(contenders: list[Contender], arena: Arena, runner: Runner, deadline: float | None) -> list[Contender]:
    """With further settings wherever a family's best stands on an edge of a grid that we chose."""
    for _ in range(MOST_EXTENSIONS):
        names = {contender.candidate.name for contender in contenders}
        grids = [c.trial.grid.beyond(arena.data, c.setting) for c in family_leaders(contenders, arena) if c.trial]
        trials = [Trial(grid, arena) for grid in grids if grid and names.isdisjoint(s.name for s in grid.settings)]
        if not trials:
            break
        advance(trials, runner, deadline)
        contenders = contenders + [contender for trial in trials for contender in trial.contenders()]
    families = list(dict.fromkeys(contender.candidate.family for contender in contenders))
    return sorted(contenders, key=lambda c: (families.index(c.candidate.family), c.complexity))


def _single_recipe(contender: Contender) -> Recipe:
    assert contender.trial is not None
    return Recipe(((contender.trial.grid, contender.setting),))


def _no_blend() -> Contender:
    candidate = Candidate("blend", "blend", {}, status="skipped", reason=say("search.no_blend"))
    return Contender(candidate, (), lambda: np.empty(0), np.empty(0))
