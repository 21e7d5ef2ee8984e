"""Bias, variance and noise, against their own sum and against the closed forms for least squares."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

import foldwise as fw
from benchmarks.harness import Figure
from validation.diagnosis_runs import over_data_sets, units

ROWS, COLUMNS, ROUNDS = 60, 4, 20
STANDARD_ERRORS = 3


def curved(X: Any) -> Any:
    """A plane, plus a square of variance 1 that no plane can follow."""
    return X.sum(axis=1) + (X[:, 0] ** 2 - 1) / np.sqrt(2)


def fixed_design(seed: int) -> dict[str, float]:
    """With hat matrix H: squared bias is the mean of (f - Hf)², and variance is σ² trace(H) / n."""
    random, scale = np.random.default_rng(seed), units(seed)
    X = random.normal(size=(ROWS, COLUMNS))
    y = scale * (curved(X) + random.normal(size=ROWS))
    terms = fw.diagnosis.bias_variance(
        LinearRegression(), X, y, truth=lambda X: scale * curved(X), rounds=ROUNDS, seed=seed
    )
    design = np.column_stack([np.ones(ROWS), X])
    bias2 = np.mean((curved(X) - design @ np.linalg.lstsq(design, curved(X))[0]) ** 2)
    return _ratios(terms, scale, bias2=bias2, variance=(COLUMNS + 1) / ROWS, noise=1.0)


def normal_variance(rows: int) -> float:
    """The variance of least squares with an intercept on normal columns, for noise of variance 1."""
    return 1 / rows + (1 + 1 / rows) * COLUMNS / (rows - COLUMNS - 2)


def random_design(seed: int) -> dict[str, float]:
    """The model sees all but one column, whose effect is its bias, and adds to the noise of its fits."""
    scale = units(seed)

    def simulator(rows: int, random: np.random.Generator) -> tuple[Any, Any, Any]:
        X = random.normal(size=(rows, COLUMNS + 1))
        return X[:, 1:], scale * (X.sum(axis=1) + random.normal(size=rows)), scale * X.sum(axis=1)

    terms = fw.diagnosis.bias_variance(LinearRegression(), simulator=simulator, rows=ROWS, rounds=ROUNDS, seed=seed)
    return _ratios(terms, scale, bias2=1.0, variance=2 * normal_variance(ROWS), noise=1.0)


def brier(seed: int) -> dict[str, float]:
    def simulator(rows: int, random: np.random.Generator) -> tuple[Any, Any, Any]:
        X = random.normal(size=(rows, 2))
        return X, random.random(rows) < expit(X.sum(axis=1)), expit(X.sum(axis=1))

    model = DecisionTreeClassifier(max_depth=2)
    return _ratios(fw.diagnosis.bias_variance(model, simulator=simulator, rows=ROWS, rounds=ROUNDS, seed=seed), 1.0)


def real_rows(seed: int) -> dict[str, float]:
    """`select` knows no truth, and must still get the variance and the merged term right."""
    random, scale = np.random.default_rng(seed), units(seed)
    X = random.normal(size=(200, COLUMNS))
    y = scale * (X.sum(axis=1) + random.normal(size=200))
    terms = fw.select(X, y, models=["linear"], test_size=0, seed=seed, jobs=1).result.diagnosis.bias_variance
    return _ratios(terms, scale, variance=normal_variance(terms.rows), bias2_plus_noise=1.0)


def _ratios(terms: Any, scale: float, **expected: float) -> dict[str, float]:
    ratios = {f"{name} / closed form": getattr(terms, name) / scale**2 / value for name, value in expected.items()}
    if terms.noise_source == "truth":
        ratios["sum of the terms / measured error"] = (terms.bias2 + terms.variance + terms.noise) / terms.error
    return ratios


def run() -> Iterator[Figure]:
    trials = {"true function": fixed_design, "simulator": random_design, "Brier": brier, "no truth": real_rows}
    for name, trial in trials.items():
        answers = over_data_sets(trial)
        for ratio in answers[0]:
            values = np.array([answer[ratio] for answer in answers])
            mean, se = values.mean(), values.std(ddof=1) / np.sqrt(len(values))
            met = bool(abs(mean - 1) <= STANDARD_ERRORS * se)
            yield Figure(f"{name}: {ratio}", f"{mean:.4f} (se {se:.4f})", f"1 within {STANDARD_ERRORS} se", met)
