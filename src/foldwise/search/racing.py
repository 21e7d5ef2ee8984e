"""Cross-validating grids in a fixed order, and dropping the clear losers among the slow ones early."""

from collections.abc import Sequence

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.words import say
from foldwise.search.execution.jobs import Runner
from foldwise.search.fold_tests import paired_z
from foldwise.search.trials import CrossValidation, Trial, advance

RACE_FOLDS = 2
# Racing waits for stragglers twice as often, so it pays only when there is this much to save.
WORTH_RACING_SECONDS = 8.0
# One-sided, about 1 in 30,000: a search may hold hundreds of settings, and rows of one fold share a fitted model.
DROP_Z = 4.0
# A near loser may still improve the blend, so it must also trail the leader by this share of its loss.
DROP_MARGIN = 0.1
FIRST_HEAT = 4


def run_trials(trials: Sequence[Trial], runner: Runner, deadline: float | None, may_race: bool) -> None:
    """Complete or end every trial. The first runs whatever the deadline, so that there is something to choose."""
    validation = trials[0].validation
    if deadline is not None:
        advance(trials[:1], runner, None)
    slow = [trial for trial in trials if not trial.grid.all_folds_at_once]
    at_stake = sum(trial.grid.cross_validation_seconds(validation.data, validation.folds) for trial in slow[1:])
    if (
        not may_race
        or at_stake < WORTH_RACING_SECONDS
        or len(validation.folds) < 2 * RACE_FOLDS
        or validation.folds.scheme == "loo"
    ):
        advance(trials, runner, deadline)
        return
    waiting, size = slow[1:], FIRST_HEAT
    advance([trial for trial in trials if trial not in waiting], runner, deadline)
    # Heats grow, so that a budget leaves some grids complete, and a cluster is soon kept busy.
    while waiting:
        heat, waiting, size = waiting[:size], waiting[size:], 2 * size
        advance(heat, runner, deadline, upto=RACE_FOLDS)
        _drop_losers(heat, [trial for trial in trials if trial.answers and trial.ended is None], validation)
        advance(heat, runner, deadline)


def _drop_losers(heat: Sequence[Trial], rivals: Sequence[Trial], validation: CrossValidation) -> None:
    metric = validation.scorer.metric
    standings = {trial: metric.as_loss(trial.stacked("validation")[:RACE_FOLDS].mean(axis=0)) for trial in rivals}
    standings = {trial: losses for trial, losses in standings.items() if not np.isnan(losses).any()}
    if not standings:
        return
    rows = validation.folds.validation_rows[: validation.folds.bounds[RACE_FOLDS]]

    def row_losses(trial: Trial) -> Floats:
        prediction = trial.out_of_fold(int(standings[trial].argmin()))[: len(rows)]
        return metric.row_losses(validation.scorer.sample(validation.data, rows, prediction))

    leader = min(standings, key=lambda trial: standings[trial].min())
    lead = row_losses(leader)
    raced = validation.scorer.sample(validation.data, rows, lead)
    for trial in heat:
        if trial in standings and _trails_in_every_fold(trial, leader, int(standings[leader].argmin()), validation):
            behind = row_losses(trial) - (1 + DROP_MARGIN) * lead
            if behind.mean() > 0 and paired_z(behind + DROP_MARGIN * lead, raced.weight, raced.group) > DROP_Z:
                name = leader.grid.settings[int(standings[leader].argmin())].name
                trial.ended = ("dropped", say("search.dropped", folds=RACE_FOLDS, leader=name))


def _trails_in_every_fold(trial: Trial, leader: Trial, setting: int, validation: CrossValidation) -> bool:
    own, lead = (validation.scorer.metric.as_loss(t.stacked("validation")[:RACE_FOLDS]) for t in (trial, leader))
    return bool((own > lead[:, [setting]]).all())
