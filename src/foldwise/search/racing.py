"""Cross-validating grids in a fixed order, and dropping the losers among the slow ones early."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.words import say
from foldwise.data.splits.holdout import holdout
from foldwise.models.family import Tier, family_of
from foldwise.search.blend_weights import greedy_weights
from foldwise.search.execution.jobs import Runner
from foldwise.search.fold_tests import paired_z
from foldwise.search.trials import CrossValidation, Trial, advance

# Grids race over two folds, or over one that validates so many rows.
RACE_FOLDS = 2
ONE_FOLD_ROWS = 1000
# Racing waits for stragglers twice as often, so it pays only when there is this much to save.
WORTH_RACING_SECONDS = 3.0
# A clear loser trails the leader by this share of its loss, and by this z. That is one-sided, about 1 in 30,000: a
# search may hold hundreds of settings, and rows of one fold share a fitted model.
DROP_MARGIN = 0.1
DROP_Z = 4.0
# Of the grids that we chose ourselves, a near loser leaves too, unless it takes this share off the blend's loss.
NEAR_Z = 2.0
BLEND_GAIN = 0.002
BLEND_ROWS = 10_000
FIRST_HEAT = 6
# A linear family on a sparse design is slow enough to race, but only from so many rows.
LINEAR_RACE_ROWS = 10_000
# A table of so many rows races on a sample first. More rows help trees most, so a linear model has less leeway there.
LARGE_ROWS = 150_000
SAMPLE_ROWS = 40_000
LINEAR_SAMPLE_MARGIN = 0.02


@dataclass(frozen=True)
class Race:
    """Whether grids may be dropped at all, whether they are `ours` to choose, and whether they will be blended."""

    allowed: bool
    ours: bool
    blends: bool
    effort: float
    seed: int


def run_trials(
    trials: Sequence[Trial], earlier: Sequence[Trial], runner: Runner, deadline: float | None, race: Race
) -> None:
    """Complete or end every trial. The very first runs whatever the deadline, so that there is something to choose."""
    validation = trials[0].validation
    if deadline is not None and not earlier:
        advance(trials[:1], runner, None)
    slow = [trial for trial in trials if not trial.grid.all_folds_at_once and trial.ended is None]
    if race.allowed and slow and not earlier and len(validation.data) >= LARGE_ROWS:
        _race_on_sample([trial for trial in trials if trial.jobs()], runner, deadline, race)
    folds = 1 if validation.folds.bounds[1] >= ONE_FOLD_ROWS else RACE_FOLDS
    raced = slow if earlier else slow[1:]
    at_stake = sum(trial.grid.cross_validation_seconds(validation.data, validation.folds) for trial in raced)
    too_few = len(validation.folds) < 2 * folds or validation.folds.scheme == "loo"
    if not race.allowed or at_stake < WORTH_RACING_SECONDS or too_few:
        advance(trials, runner, deadline)
        return
    advance([trial for trial in trials if trial not in slow], runner, deadline)
    # Heats grow, so that a budget leaves some grids complete, and a cluster is soon kept busy.
    waiting, size = slow, FIRST_HEAT
    while waiting:
        heat, waiting, size = waiting[:size], waiting[size:], 2 * size
        advance(heat, runner, deadline, upto=folds)
        _drop_losers(heat, Standings.of([*earlier, *trials], folds), race)
        advance(heat, runner, deadline)


@dataclass(frozen=True)
class Standings:
    """Each running trial's best setting over the first `folds` folds, and its predictions for their `rows`."""

    validation: CrossValidation
    folds: int
    rows: Ints
    settings: dict[Trial, int]
    losses: dict[Trial, Floats]
    predictions: dict[Trial, Floats]

    @classmethod
    def of(cls, trials: Sequence[Trial], folds: int) -> "Standings":
        validation = trials[0].validation
        rows = validation.folds.validation_rows[: validation.folds.bounds[folds]]
        standings = cls(validation, folds, rows, {}, {}, {})
        for trial in (trial for trial in trials if trial.answers and trial.ended is None):
            losses = validation.scorer.metric.as_loss(trial.stacked("validation")[:folds])
            if not np.isnan(losses).any():
                standings.settings[trial] = setting = int(losses.mean(axis=0).argmin())
                standings.losses[trial] = losses[:, setting]
                standings.predictions[trial] = trial.out_of_fold(setting)[: len(rows)]
        return standings

    @property
    def leader(self) -> Trial:
        return min(self.losses, key=lambda trial: self.losses[trial].mean())

    @property
    def leading_name(self) -> str:
        return self.leader.grid.settings[self.settings[self.leader]].name

    def trails(self, trial: Trial, margin: float, z: float) -> bool:
        """Whether it is behind the leader in every fold, by `margin` of its loss, and by a paired test of the rows."""
        if trial not in self.losses or not (self.losses[trial] > self.losses[self.leader]).all():
            return False
        scorer, data = self.validation.scorer, self.validation.data
        own, lead = (scorer.sample(data, self.rows, self.predictions[each]) for each in (trial, self.leader))
        least = scorer.metric.row_losses(lead)
        behind = scorer.metric.row_losses(own) - least
        return bool(behind.mean() > margin * least.mean()) and paired_z(behind, lead.weight, lead.group) > z

    def blend_loss(self, members: Sequence[Trial]) -> float:
        data, some = self.validation.data, slice(None, None, 1 + len(self.rows) // BLEND_ROWS)
        loss, rows = self.validation.scorer.metric.loss_in(data.task), self.rows[some]
        weight = None if data.weight is None else data.weight[rows]
        stacked = np.stack([self.predictions[member][some] for member in members])
        mixed = np.tensordot(greedy_weights(loss, data.y[rows], stacked, weight), stacked, 1)
        return float(np.average(loss.rows(data.y[rows], mixed), weights=weight))


def _drop_losers(heat: Sequence[Trial], standings: Standings, race: Race) -> None:
    """The worst is judged first, so that of two grids that add the same to the blend the better stays."""
    for trial in sorted((t for t in heat if t in standings.losses), key=lambda t: -standings.losses[t].mean()):
        if trial.grid.always_finishes or (_is_linear(trial) and len(standings.validation.data) < LINEAR_RACE_ROWS):
            continue
        if race.ours and race.blends:
            running = [each for each in standings.losses if each.ended is None]
            loses = standings.trails(trial, 0.0, NEAR_Z) and standings.blend_loss(running) > (
                1 - BLEND_GAIN / race.effort
            ) * standings.blend_loss([each for each in running if each is not trial])
        else:
            loses = standings.trails(trial, DROP_MARGIN, DROP_Z)
        if loses:
            key = "search.dropped" if standings.folds > 1 else "search.dropped_after_one"
            trial.ended = ("dropped", say(key, folds=standings.folds, leader=standings.leading_name))


def _is_linear(trial: Trial) -> bool:
    return family_of(trial.grid.family).tier < Tier.TREES


def _race_on_sample(trials: Sequence[Trial], runner: Runner, deadline: float | None, race: Race) -> None:
    if len(trials) < 2:
        return
    whole = trials[0].validation
    rows = np.sort(np.random.default_rng([race.seed, 11]).choice(len(whole.data), SAMPLE_ROWS, replace=False))
    data = whole.data.take(rows)
    if data.group is not None and len(np.unique(data.group)) < 2:
        return
    sample = CrossValidation(data, holdout(data.task.fold_strata(data.y), 0.25, race.seed, data.group), whole.scorer)
    twins = [Trial(trial.grid, sample) for trial in trials]
    advance(twins, runner.within(rows, "sample"), deadline)
    standings = Standings.of(twins, 1)
    # Trees that trail a linear model on a sample may well pass it on all the rows, so the first ones always run.
    spared = [trial for trial in trials if not _is_linear(trial)][:1]
    spared += [trial for trial in trials if trial.grid.always_finishes]
    for trial, twin in zip(trials, twins, strict=True):
        margin = LINEAR_SAMPLE_MARGIN if _is_linear(trial) else DROP_MARGIN
        if trial not in spared and standings.trails(twin, margin, DROP_Z):
            trial.ended = ("dropped", say("search.dropped_on_sample", rows=len(rows), leader=standings.leading_name))
