"""Estimates of the chosen model's score that allow for its having been chosen, where there are no test rows."""

import math
import time
from dataclasses import replace
from functools import partial

import numpy as np

from foldwise.core.arrays import Arrays, Floats
from foldwise.core.errors import InputError
from foldwise.core.results.common import Estimate
from foldwise.core.results.selection import Candidate, Nested
from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Fold
from foldwise.metrics.inference import estimate
from foldwise.metrics.sample import Sample
from foldwise.search.choosing import Choice, choose, losses_of, simplicity_of
from foldwise.search.correction import corrected_estimate, fold_ranks
from foldwise.search.execution.jobs import Failure, Job, Runner
from foldwise.search.pooling import fold_scores, pool
from foldwise.search.recipe import Recipe
from foldwise.search.rules import best_of, one_se
from foldwise.search.trials import Contender, CrossValidation

REPLAY_CELLS = 20_000_000
LEAST_REPLAYED = 12
LARGE_TABLE_ROWS = 100_000
# Metrics that are no row mean cost an evaluation for each candidate and replicate.
MOST_REPLAYED_SLOWLY = 60


def corrected(choice: Choice, seed: int) -> Estimate:
    """The bootstrap correction, from the stored out-of-fold predictions."""
    validation, metric = choice.validation, choice.validation.scorer.metric
    rows = validation.folds.validation_rows
    rivals = _replayed(choice)
    order = simplicity_of(rivals)

    def rule(losses: Floats) -> int:
        best = best_of(losses, order)
        return one_se(losses, order, best, rivals[best].candidate.se) if choice.procedure.rule == "one-se" else best

    def sample(contender: Contender) -> Sample:
        prediction = contender.out_of_fold()
        if metric.ranks_lists and validation.folds.scheme != "loo":
            # As in `cv`, a group that spans several folds has a list in each.
            fold = np.repeat(np.arange(len(validation.folds)), np.diff(validation.folds.bounds))
            return replace(choice.out_of_fold, prediction=prediction, draw=fold)
        if metric.reads_order_only and validation.folds.scheme != "loo":
            prediction = fold_ranks(prediction, choice.out_of_fold.y.astype(np.int64), validation.folds.bounds)
        return replace(choice.out_of_fold, prediction=prediction)

    def tune(drawn: Sample) -> float:
        return choice.procedure.cut_off(drawn).value

    tuned = metric.needs == "labels" and choice.threshold.source in ("cost", "metric")
    unit = rows if validation.data.group is None else validation.data.group[rows]
    samples = [partial(sample, rival) for rival in rivals]
    return corrected_estimate(metric, samples, unit, rule, seed, tune if tuned else None)


def _replayed(choice: Choice) -> list[Contender]:
    """All scored candidates or, where that is too many to afford, every so-many-th along each grid.

    Picking them by their scores would bring the winner's curse back, so that is left for very large tables, where it
    is negligible.
    """
    scored = [contender for contender in choice.contenders if contender.ok]
    affordable = max(REPLAY_CELLS // choice.out_of_fold.prediction.size, LEAST_REPLAYED)
    if len(scored) > affordable and len(choice.validation.data) >= LARGE_TABLE_ROWS:
        order = np.argsort(losses_of(scored, choice.validation), kind="stable")
        leading = [scored[position] for position in order[: affordable if choice.best == choice.chosen else 0]]
        return leading or [choice.contenders[choice.chosen]]
    most = affordable if choice.validation.scorer.metric.rows else min(affordable, MOST_REPLAYED_SLOWLY)
    stride = math.ceil(len(scored) / most)
    return [c for c in scored if c.trial is None or (len(c.trial.grid.settings) - 1 - c.setting) % stride == 0]


def nested(choice: Choice, runner: Runner, deadline: float | None, seed: int) -> Nested | None:
    """The whole procedure again in each outer fold, scored on the rows that it never saw. None if time runs out."""
    procedure, data = choice.procedure, choice.validation.data
    outer = CrossValidation(data, procedure.splitter.outer().folds(data), procedure.scorer)
    picks: list[Candidate] = []
    jobs = []
    for number, fold in enumerate(outer.folds):
        inner = replace(procedure, splitter=procedure.splitter.within(data, fold.train))
        try:
            picked = choose(inner, data.take(fold.train), runner.within(fold.train, f"outer {number}"), deadline)
        except InputError as error:
            if deadline is not None and time.monotonic() > deadline:
                return None
            # In time, the first windows may be too short to split again. Then they only train, as the first block does.
            if data.time is not None and not picks and number < len(outer.folds) - 1:
                continue
            facts = {"fold": number + 1, "rows": len(fold.train), "reason": error.args[0]}
            raise InputError(say("search.outer_fold_failed", **facts)) from error
        if deadline is not None and time.monotonic() > deadline:
            return None
        picks.append(picked.contenders[picked.chosen].candidate)
        cut = picked.threshold.value if outer.scorer.metric.needs == "labels" else math.nan
        if picked.averaged_folds and any(grid.keeps_models for grid, _ in picked.recipe.members):
            # The inner folds' models are at hand, and are what the procedure would deliver.
            work = partial(_decided, picked.predictor().predict_inputs(data.inputs(fold.validation)), cut)
        else:
            work = partial(_fit_and_predict, picked.recipe, fold, cut)
        jobs.append(Job(f"outer {number} refit {picks[-1].name}", work, picked.recipe.seconds(data)))
    outer = replace(outer, folds=outer.folds.last(len(picks)))
    parts = []
    for answer in runner.run(jobs, say("search.stage_nested"), deadline):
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
    return _decided(recipe(data.take(fold.train)).predict_inputs(data.inputs(fold.validation)), threshold, data)


def _decided(predictions: Floats, threshold: float, data: Dataset) -> Arrays:
    # Each outer fold tunes its own cut-off, so its predictions are made into decisions here.
    return {"predictions": predictions if math.isnan(threshold) else (predictions >= threshold).astype(np.float64)}


def _outer_estimate(predictions: Floats, outer: CrossValidation, seed: int) -> tuple[Floats, Estimate]:
    """The outer folds' `cv`, with an interval from their rows, since a few folds say little about spread."""
    scorer, rows = replace(outer.scorer, threshold=0.5), outer.folds.validation_rows
    scores = fold_scores(scorer, outer.data, outer.folds, predictions)
    value = pool(scorer, outer.data, outer.folds, scores, lambda: predictions).cv
    sample = scorer.sample(outer.data, rows, predictions)
    if sample.group is None and len(np.unique(rows)) < len(rows):  # A row that several folds validate is one unit.
        sample = replace(sample, group=rows)
    over_rows = estimate(scorer.metric, sample, seed)
    widening = _overlap_widening(outer.folds.count)
    ends = value + widening * (np.array([over_rows.low, over_rows.high]) - over_rows.value)
    low, high = np.clip(ends, *scorer.metric.bounds_in(outer.data.task)).tolist()
    return scores, Estimate(value, low, high, widening * over_rows.se, "nested", over_rows.reason)


def _overlap_widening(count: int) -> float:
    # Folds share training rows, so their errors are correlated: this is Nadeau and Bengio's allowance for that.
    return math.sqrt(1 + count / max(count - 1, 1))
