"""Leads and ties on out-of-fold rows, and verdicts while the noise grows over time."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

import foldwise as fw
from benchmarks.harness import Figure
from foldwise.core.tasks import Task
from foldwise.metrics.registry import find_metric
from foldwise.metrics.sample import Sample
from foldwise.search.leads import Lead, PairedRows
from validation.diagnosis_runs import over_data_sets, share, units

PAIRS, FOLDS, MOST_FALSE_LEADS = 1000, 5, 0.07
NOISE_COLUMN = [
    *(("mse", rows, "normal") for rows in (50, 100, 200, 400, 2000)),
    *(("mse", 200, noise) for noise in ("skewed", "in groups")),
    *((metric, 200, "normal") for metric in ("mae", "log_loss", "auc")),
]


def out_of_fold(X: Any, y: Any, fold: Any, classes: bool) -> Any:
    """Least squares, or logistic regression by Newton's method."""
    design, prediction = np.column_stack([np.ones(len(y)), X]), np.empty(len(y))
    for number in range(FOLDS):
        A, b, weights = design[fold != number], y[fold != number], np.zeros(design.shape[1])
        for _ in range(6 if classes else 1):
            fitted = expit(A @ weights) if classes else A @ weights
            weights += np.linalg.solve(A.T * (fitted * (1 - fitted) if classes else 1) @ A, A.T @ (b - fitted))
        prediction[fold == number] = design[fold == number] @ weights
    return expit(prediction) if classes else prediction


def added_column(seed: int, metric: str, rows: int, noise: str, effect: float = 0.0) -> Lead:
    random, classes = np.random.default_rng(seed), metric in ("log_loss", "auc")
    X, error, group = random.normal(size=(rows, 4)), random.normal(size=rows), None
    if noise == "in groups":
        group = np.arange(rows) % 40
        X, error = X + random.normal(size=(40, 4))[group], error + random.normal(size=40)[group]
    truth = X[:, 0] + X[:, 1] + effect * X[:, 3]
    y = (
        (random.random(rows) < expit(truth)) * 1.0
        if classes
        else truth + (np.exp(error) if noise == "skewed" else error)
    )
    before, after = (out_of_fold(columns, y, np.arange(rows) % FOLDS, classes) for columns in (X[:, :3], X))
    sample = Sample(Task.BINARY if classes else Task.REGRESSION, y, before, group=group)
    return PairedRows(find_metric(metric), sample, np.arange(rows)).lead(after)


def select(X: Any, y: Any, seed: int, **options: Any) -> Any:
    return fw.select(X, units(seed) * y, test_size=0, diagnose=False, seed=seed, jobs=1, **options).result


def twice_the_loss_is_behind(seed: int, timed: bool) -> bool:
    """A line misses a square whose variance is that of the noise."""
    x, noise = np.random.default_rng(seed).normal(size=(2, 300))
    time = np.arange(300) if timed else None
    result = select(x[:, None], x + x**2 / np.sqrt(2) + noise, seed, models=["polynomial"], degree=[1, 2], time=time)
    return result.candidates[0].tied_with_best is False


def verdict_in_time(seed: int, growing: bool, columns: int = 3) -> str:
    """The baseline is the noise of the earlier rows, which later rows cannot reach if it grows."""
    random, rows = np.random.default_rng(seed), 600
    X, noise = random.normal(size=(rows, columns)), random.normal(size=rows)
    y = 3 * X[:, 0] + X[:, 1] + noise * (np.linspace(1, 3, rows) if growing else 1)
    baseline = (2.0 if growing else 1.0) * units(seed) ** 2
    return str(select(X, y, seed, models=["linear"], time=np.arange(rows), baseline=baseline).diagnosis.verdict)


def run() -> Iterator[Figure]:
    for metric, rows, noise in NOISE_COLUMN:
        rate = np.mean([added_column(seed, metric, rows, noise).is_real for seed in range(PAIRS)])
        name = f"false leads from a column of noise ({metric}, {rows} rows, {noise})"
        yield Figure(name, f"{rate:.1%}", f"{MOST_FALSE_LEADS:.0%}", bool(rate <= MOST_FALSE_LEADS))
    found = [added_column(seed, "mse", 1000, "normal", effect=1 / 3).is_gain for seed in range(PAIRS)]
    yield share("a column that removes a tenth of the error is a lead (1,000 rows)", found, None)
    for timed in (False, True):
        behind = over_data_sets(partial(twice_the_loss_is_behind, timed=timed))
        yield share(f"twice the best loss is behind{' (in time)' * timed}", behind, 0.9)
    verdicts = over_data_sets(partial(verdict_in_time, growing=True))
    yield share("growing noise over time is not overfit", [verdict != "overfit" for verdict in verdicts], 0.9)
    verdicts = over_data_sets(partial(verdict_in_time, growing=False, columns=70))
    yield share(
        "70 columns under level noise over time still are", [verdict == "overfit" for verdict in verdicts], None
    )
