"""Estimates of the chosen model's score that allow for its having been chosen, where there are no test rows."""

import math
import time
from dataclasses import replace
from functools import partial

import numpy as np

from foldwise.arrays import Arrays, Floats
from foldwise.data.dataset import Dataset
from foldwise.errors import InputError
from foldwise.inference import estimate
from foldwise.metrics.sample import Sample
from foldwise.resampling.pooling import fold_scores, pool
from foldwise.resampling.tasks import Failure, Runner, Task
from foldwise.resampling.trials import Arena, Contender
from foldwise.results.common import Estimate
from foldwise.results.selection import Nested
from foldwise.search.choosing import Choice, choose, losses_of, simplicity_of
from foldwise.search.recipe import Recipe
from foldwise.selection.correction import corrected_estimate
from foldwise.selection.rules import best_of, one_se
from foldwise.splits.folds import Fold
from foldwise.words import say

# A candidate this many standard errors behind the best would not be picked in any replay.
REPLAY_REACH = 6.0
REPLAY_CELLS = 20_000_000
REPLAYED = (12, 500)
# Metrics that are no row mean cost an evaluation for each candidate and replicate.
MOST_REPLAYED_SLOWLY = 40


def corrected(choice: Choice, seed: int) -> Estimate:
    """The bootstrap correction, from the stored out-of-fold predictions."""
    arena = choice.arena
    rows = arena.folds.validation_rows
    rivals = _within_reach(choice)
    order = simplicity_of(rivals)

    def rule(losses: Floats) -> int:
        best = best_of(losses, order)
        return one_se(losses, order, best, rivals[best].candidate.se) if choice.procedure.rule == "one-se" else best

    def sample(contender: Contender) -> Sample:
        return replace(choice.out_of_fold, prediction=contender.out_of_fold())

    unit = rows if arena.data.group is None else arena.data.group[rows]
    return corrected_estimate(arena.scorer.metric, [partial(sample, rival) for rival in rivals], unit, rule, seed)


def _within_reach(choice: Choice) -> list[Contender]:
    """The candidates that a replay could pick, thinned evenly along the grids where there are too many to afford."""
    arena, contenders = choice.arena, choice.contenders
    losses = losses_of(contenders, arena)
    reach = REPLAY_REACH * np.nan_to_num(contenders[choice.best].candidate.se, nan=np.inf)
    near = np.flatnonzero(losses <= losses[choice.best] + reach)
    most = int(np.clip(REPLAY_CELLS // choice.out_of_fold.prediction.size, *REPLAYED))
    if arena.scorer.metric.rows is None:
        most = min(most, MOST_REPLAYED_SLOWLY)
    kept = np.union1d(near[:: math.ceil(len(near) / most)], [choice.best, choice.chosen])
    return [contenders[position] for position in kept]


def nested(choice: Choice, runner: Runner, deadline: float | None, seed: int) -> Nested | None:
    """The whole procedure again in each outer fold, scored on the rows that it never saw. None if time runs out."""
    procedure, data = choice.procedure, choice.arena.data
    outer = Arena(data, procedure.splitter.outer().folds(data), procedure.scorer)
    picks, tasks = [], []
    for number, fold in enumerate(outer.folds):
        inner = replace(procedure, splitter=procedure.splitter.within(data, fold.train))
        picked = choose(inner, data.take(fold.train), runner.within(fold.train, f"outer {number}"), deadline)
        if deadline is not None and time.monotonic() > deadline:
            return None
        picks.append(picked.contenders[picked.chosen].candidate)
        cut = picked.threshold.value if outer.scorer.metric.needs == "labels" else math.nan
        work = partial(_fit_and_predict, picked.recipe, fold, cut)
        tasks.append(Task(f"outer {number} refit {picks[-1].name}", work, picked.recipe.seconds(data)))
    parts = []
    for answer in runner.run(tasks, say("search.stage_nested"), deadline):
        if answer is None:
            return None
        if isinstance(answer, Failure):
            raise InputError(say("search.refit_failed", error=answer.error))
        parts.append(answer["predictions"])
    scores, headline = _outer_estimate(np.concatenate(parts), outer, seed)
    final = choice.contenders[choice.chosen].candidate
    names, families = [pick.name for pick in picks], [pick.family for pick in picks]
    shares = names.count(final.name) / len(picks), families.count(final.family) / len(picks)
    return Nested(names, families, scores.tolist(), *shares, headline)


def _fit_and_predict(recipe: Recipe, fold: Fold, threshold: float, data: Dataset) -> Arrays:
    predictions = recipe(data.take(fold.train)).predict(data.X[fold.validation])
    # Each outer fold tunes its own cut-off, so its predictions are made into decisions here.
    return {"predictions": predictions if math.isnan(threshold) else (predictions >= threshold).astype(np.float64)}


def _outer_estimate(predictions: Floats, outer: Arena, seed: int) -> tuple[Floats, Estimate]:
    """The outer folds' `cv`, inside an interval as wide as that of their rows, since a few folds say little of spread."""
    scorer, rows = replace(outer.scorer, threshold=0.5), outer.folds.validation_rows
    scores = fold_scores(scorer, outer.data, outer.folds, predictions)
    value = pool(scorer, outer.data, outer.folds, scores, lambda: predictions).cv
    over_rows = estimate(scorer.metric, scorer.sample(outer.data, rows, predictions), seed)
    widening = _overlap_widening(outer.folds.count)
    ends = value + widening * (np.array([over_rows.low, over_rows.high]) - over_rows.value)
    low, high = np.clip(ends, *scorer.metric.bounds_in(outer.data.task)).tolist()
    return scores, Estimate(value, low, high, widening * over_rows.se, "nested", over_rows.reason)


def _overlap_widening(count: int) -> float:
    # Folds share training rows, so their errors are correlated: this is Nadeau and Bengio's allowance for that.
    return math.sqrt(1 + count / max(count - 1, 1))
