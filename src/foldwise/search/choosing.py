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
from foldwise.core.threads import map_threads
from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.data.splits.kfold import kfold
from foldwise.data.splits.scheme import Splitter
from foldwise.metrics.ranking.cutoffs import best_threshold
from foldwise.metrics.sample import DEFAULT_THRESHOLD, Sample
from foldwise.models.family import BLEND, Tried
from foldwise.models.grid import KEPT_FOLDS, Grid, kept_arrays
from foldwise.models.predictor import Predictor
from foldwise.models.scorer import Scorer
from foldwise.models.search_space import SearchSpace
from foldwise.models.trivial import TrivialGrid
from foldwise.search.blending import Blended, blend
from foldwise.search.execution.jobs import Runner
from foldwise.search.racing import LARGE_ROWS, Race, run_trials
from foldwise.search.recipe import Recipe
from foldwise.search.rules import Simplicity, best_of, one_se
from foldwise.search.trials import Contender, CrossValidation, Trial, advance

MOST_EXTENSIONS = 3
# Folds' models are averaged if each was fitted to this share of the rows, and a lone one stands if it was to that.
AVERAGED_SHARE, LONE_SHARE = 0.6, 0.85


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
    """`best`, `simplest` and `chosen` are positions in `contenders`. `seconds` is the formulas' cost of the search.

    `trials` are in the order in which they were tried.
    """

    procedure: Procedure
    validation: CrossValidation
    contenders: list[Contender]
    trivial: Contender
    best: int
    simplest: int
    chosen: int
    recipe: Recipe
    seconds: float
    trials: list[Trial]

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

    @property
    def members(self) -> list[tuple[Trial, int]]:
        """The trial and setting of each of the recipe's members."""
        return [(next(t for t in self.trials if t.grid is grid), setting) for grid, setting in self.recipe.members]

    @cached_property
    def averaged_folds(self) -> int:
        """How many folds' models stand in for a refit, where a grid keeps them: all of the first repeat, or none.

        Each must have had most of the rows, and together all of them. In time, the latest rows matter most.
        """
        data, folds = self.validation.data, self.validation.folds
        if data.time is not None or folds.count > KEPT_FOLDS:
            return 0
        least = min(len(folds[number].train) for number in range(folds.count)) / len(data)
        if folds.count == 1:
            return int(least >= LONE_SHARE and len(data) >= LARGE_ROWS)
        each_once = folds.bounds[folds.count] == len(data) and (folds.block[0] >= 0).all()
        return folds.count if least >= AVERAGED_SHARE and each_once else 0

    def predictor(self) -> Predictor:
        """The chosen candidate as a model of the training rows."""

        def fitted(trial: Trial, setting: int) -> Predictor:
            kept = [kept_arrays(trial.in_order, number) for number in range(self.averaged_folds)]
            if kept and all(kept):
                return self.recipe.averaged(trial.grid, setting, kept, self.validation.data)
            return trial.grid.fit(self.validation.data, setting)

        return self.recipe.mixed(map_threads(lambda member: fitted(*member), self.members))

    def refitted(self, data: Dataset) -> Predictor:
        """The same kind of model, of other rows."""
        if self.averaged_folds < 2:
            return self.recipe(data)
        strata = data.task.fold_strata(data.y)
        seed = self.procedure.splitter.seed
        return self.recipe.over_folds(
            data, kfold(len(data), self.averaged_folds, seed, strata=strata, group=data.group)
        )

    def fold_model(self, number: int) -> Predictor:
        """The chosen candidate as fitted in one fold. Boosted trees are kept, and other models fitted again.

        A blend has its final weights, which have seen that fold's validation rows.
        """
        return self.recipe.mixed([trial.fold_model(setting, number) for trial, setting in self.members])


def choose(procedure: Procedure, data: Dataset, runner: Runner, deadline: float | None = None) -> Choice:
    """Raises InputError if no candidate could be scored."""
    validation = CrossValidation(data, procedure.splitter.folds(data), procedure.scorer)
    trivial = Trial(TrivialGrid.under(validation.scorer), validation)
    trials = _trials(procedure.space.grids(data, validation.folds), validation)
    advance([trivial], runner, None)
    if trivial.ended:
        raise InputError(trivial.ended[1])
    space = procedure.space
    allowed, blends = procedure.rule == "best" and data.time is None, space.blends and len(validation.folds) > 1
    race = Race(
        allowed, not (space.options.named or space.estimators), blends, space.options.effort, space.options.seed
    )
    run_trials(trials, [], runner, deadline, race)
    contenders = [contender for trial in trials for contender in trial.contenders()]
    if not any(contender.ok for contender in contenders):
        first = contenders[0].candidate
        raise InputError(say("search.nothing_scored", count=len(contenders), name=first.name, reason=first.reason))
    for _ in range(MOST_EXTENSIONS):
        if not (further := _further(contenders, space, validation)):
            break
        run_trials(further, trials, runner, deadline, race)
        trials += further
        contenders += [contender for trial in further for contender in trial.contenders()]
    families = list(dict.fromkeys(contender.candidate.family for contender in contenders))
    contenders.sort(key=lambda c: (families.index(c.candidate.family), c.complexity))

    best = best_of(losses_of(contenders, validation), simplicity_of(contenders))
    blended: Blended | None = None
    if blends:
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
    return Choice(
        procedure, validation, contenders, trivial.contenders()[0], best, simplest, chosen, recipe, seconds, trials
    )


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


def _trials(grids: Sequence[tuple[Grid, str | None]], validation: CrossValidation) -> list[Trial]:
    return [Trial(grid, validation, ended=None if why is None else ("skipped", why)) for grid, why in grids]


def _further(contenders: Sequence[Contender], space: SearchSpace, validation: CrossValidation) -> list[Trial]:
    """What the families that have a score ask to try next, unless it has been tried."""
    standings: dict[str, list[Tried]] = {}
    losses = np.nan_to_num(losses_of(contenders, validation), nan=np.inf).tolist()
    for loss, contender in sorted(zip(losses, contenders, strict=True), key=lambda pair: (pair[0], pair[1].complexity)):
        if contender.trial and (contender.ok or contender.candidate.family in standings):
            tried = Tried(contender.trial.grid, contender.setting, loss)
            standings.setdefault(contender.candidate.family, []).append(tried)
    names = {contender.candidate.name for contender in contenders}
    grids = [grid for tried in standings.values() for grid in space.further(tried, validation.data, validation.folds)]
    return [Trial(grid, validation) for grid in grids if names.isdisjoint(each.name for each in grid.settings)]


def _single_recipe(contender: Contender) -> Recipe:
    assert contender.trial is not None
    return Recipe(((contender.trial.grid, contender.setting),))


def _no_blend() -> Contender:
    candidate = Candidate(BLEND.name, BLEND.name, {}, status="skipped", reason=say("search.no_blend"))
    return Contender(candidate, (), lambda: np.empty(0), np.empty(0))
