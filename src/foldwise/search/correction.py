"""Tsamardinos's bootstrap bias correction: replay the rule on resampled rows, and score its pick on the rest."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice, pairwise

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.results.common import Estimate
from foldwise.core.words import say
from foldwise.metrics.declaration import Metric, value_or_nan
from foldwise.metrics.sample import Sample

# Row means cost a matrix product; other metrics cost an evaluation for each candidate and replicate.
ROW_MEAN_REPLICATES = 1000
REPLICATE_ROWS_BUDGET = 40_000_000
REPLICATES = (40, 200)
# Tuning a cut-off costs about as much as this many evaluations.
TUNING_COST = 10
# A call of a user's function, which checks its arguments, costs about as much as scoring this many rows.
CALL_ROWS = 6000
KEPT_SAMPLES = 16
# Beyond this many, units are resampled in random bundles, which is as good and far cheaper.
MOST_UNITS = 4000

Rule = Callable[[Floats], int]
Tuner = Callable[[Sample], float]


def corrected_estimate(
    metric: Metric,
    samples: Sequence[Callable[[], Sample]],
    unit: Ints,
    rule: Rule,
    seed: int,
    tune: Tuner | None = None,
) -> Estimate:
    """`samples` make the candidates' out-of-fold predictions; rows with one `unit` are drawn together.

    `rule` picks a candidate from their losses, and `tune` its cut-off, both on the drawn rows alone.
    """
    rng = np.random.default_rng([seed, 7])
    unit = np.unique(unit, return_inverse=True)[1]
    unit = (rng.permutation(unit.max() + 1) % MOST_UNITS)[unit]
    if metric.rows is None:
        with warnings.catch_warnings(action="ignore"):  # A user's function may warn of each made-up sample.
            scores = _replay_any(metric, [make() for make in samples], unit, rule, tune, rng)
    else:
        scores = _replay_row_means(metric, samples, unit, rule, tune, rng)
    scores = scores[np.isfinite(scores)]
    if len(scores) < REPLICATES[0] / 2:
        return Estimate(math.nan, method="bbc", reason=say("search.too_few_to_correct"))
    value, se = float(scores.mean()), float(scores.std(ddof=1))
    if len(scores) >= REPLICATES[1] / 2:
        low, high = np.quantile(scores, [0.025, 0.975])
    else:  # Few replicates mean many rows, where the scores are normal.
        low, high = np.clip([value - 1.96 * se, value + 1.96 * se], *metric.bounds)
    return Estimate(value, min(float(low), value), max(float(high), value), se, "bbc")


def fold_ranks(prediction: Floats, y: Ints, bounds: Ints) -> Floats:
    """Scores that can be pooled, although each fold's model may score at a level of its own.

    They are mid-ranks within each fold, with its classes weighted to their shares of all rows.

    >>> fold_ranks(np.array([0.1, 0.2, 0.8, 0.9]), np.array([0, 1, 0, 1]), np.array([0, 2, 4])).tolist()
    [0.25, 0.75, 0.25, 0.75]
    """
    scores, sizes = prediction.reshape(len(y), -1), np.bincount(y)
    ranks = np.empty_like(scores)
    for start, end in pairwise(bounds):
        own = y[start:end]
        weight = sizes[own] / np.bincount(own)[own]
        for column in range(scores.shape[1]):
            cell = np.unique(scores[start:end, column], return_inverse=True)[1]
            mass = np.bincount(cell, weight)
            # Rounded, so that equal ranks of two folds stay a tie.
            ranks[start:end, column] = np.round((mass.cumsum() - mass / 2) / mass.sum(), 9)[cell]
    return ranks.reshape(prediction.shape)


def _draws(units: int, replicates: int, rng: np.random.Generator) -> Ints:
    return np.stack([np.bincount(rng.integers(units, size=units), minlength=units) for _ in range(replicates)])


def _replay_row_means(
    metric: Metric,
    samples: Sequence[Callable[[], Sample]],
    unit: Ints,
    rule: Rule,
    tune: Tuner | None,
    rng: np.random.Generator,
) -> Floats:
    weight = samples[0]().weight
    weight = np.ones(len(unit)) if weight is None else weight
    sums = np.stack([np.bincount(unit, weight * np.asarray(metric.row_values(make()))) for make in samples], axis=1)
    mass = np.bincount(unit, weight)
    drawn = _draws(len(mass), ROW_MEAN_REPLICATES, rng).astype(np.float64)
    left_out = (drawn == 0).astype(np.float64)
    picks = [rule(losses) for losses in metric.as_loss(drawn @ sums / (drawn @ mass)[:, None])]
    if tune is not None:
        sample = lru_cache(KEPT_SAMPLES)(lambda pick: samples[pick]())
        replays = islice(zip(picks, drawn.astype(np.int64), strict=True), _replicates(TUNING_COST * len(unit)))
        return np.array([_score_left_out(metric, sample(pick), times[unit], tune) for pick, times in replays])
    with np.errstate(invalid="ignore"):
        return np.asarray((left_out * sums.T[picks]).sum(axis=1) / (left_out @ mass))


def _replay_any(
    metric: Metric, samples: list[Sample], unit: Ints, rule: Rule, tune: Tuner | None, rng: np.random.Generator
) -> Floats:
    scores, cost = [], len(unit) + CALL_ROWS * metric.opaque
    for drawn in _draws(int(unit.max()) + 1, _replicates(cost * len(samples)), rng):
        times = drawn[unit]
        rows = np.repeat(np.arange(len(unit)), times)
        chosen = samples[0].take(rows)
        if chosen.group is not None:  # A group that is drawn twice is two groups.
            copy = np.arange(len(rows)) - np.repeat(np.cumsum(times) - times, times)
            chosen = replace(chosen, group=chosen.group * (times.max() + 1) + copy)
        losses = np.array(
            [metric.as_loss(value_or_nan(metric, replace(chosen, prediction=s.prediction[rows]))) for s in samples]
        )
        if not np.isnan(losses).all():
            scores.append(_score_left_out(metric, samples[rule(losses)], times, tune))
    return np.array(scores)


def _replicates(rows_scored: int) -> int:
    return int(np.clip(REPLICATE_ROWS_BUDGET // rows_scored, *REPLICATES))


def _score_left_out(metric: Metric, sample: Sample, times: Ints, tune: Tuner | None) -> float:
    """`times` says how often each row was drawn."""
    if times.all():
        return math.nan
    if tune is not None:
        sample = replace(sample, threshold=tune(sample.take(np.repeat(np.arange(len(times)), times))))
    return value_or_nan(metric, sample.take(np.flatnonzero(times == 0)))
