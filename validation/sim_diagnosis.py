"""Verdicts from `select`, on tables whose truth is known."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

import foldwise as fw
from benchmarks.harness import Figure
from validation.diagnosis_runs import over_data_sets, share, units

LINEAR_FAMILIES = ["linear", "ridge", "lasso", "spline"]


def select(X: Any, y: Any, seed: int, **options: Any) -> Any:
    return fw.select(X, y, test_size=0, diagnose=False, seed=seed, jobs=1, **options).result


def cubic_verdicts(seed: int, with_baseline: bool) -> list[str]:
    """Degrees 1, 3 and 25 on 60 noisy rows of a cubic."""
    random, scale = np.random.default_rng(seed), units(seed)
    x = random.uniform(-1, 1, 60)
    y = scale * (4 * x**3 - 2 * x + random.normal(0, 0.25, 60))
    baseline = (0.25 * scale) ** 2 if with_baseline else None
    result = select(x[:, None], y, seed, models=["polynomial"], degree=[1, 3, 25], baseline=baseline)
    return [candidate.verdict for candidate in result.candidates]


def called_noise(seed: int, kind: str, signal: float = 0.0) -> bool:
    random, rows = np.random.default_rng(seed), 150
    X, noise = random.normal(size=(rows, 5)), random.normal(size=rows)
    options: dict[str, Any] = {"models": LINEAR_FAMILIES}
    if kind == "groups":
        options["group"] = group = random.integers(30, size=rows)
        X, noise = X + 2 * random.normal(size=(30, 5))[group], noise + 2 * random.normal(size=30)[group]
    y = units(seed) * (signal * X[:, 0] + noise)
    if kind == "skewed":
        y = units(seed) * np.exp(signal * X[:, 0] + noise / (1 + 2 * signal))
    if kind in ("log_loss", "auc"):
        y, options = random.random(rows) < expit(signal * X[:, 0] - 0.5), {"models": ["ridge"], "metric": kind}
    return bool(select(X, y, seed, **options).diagnosis.verdict == "no_signal")


def run() -> Iterator[Figure]:
    for with_baseline, reference in ((False, "the best"), (True, "the true noise")):
        verdicts = np.array(over_data_sets(partial(cubic_verdicts, with_baseline=with_baseline)))
        for column, (degree, wanted) in enumerate({1: "underfit", 3: "just_right", 25: "overfit"}.items()):
            name = f"degree {degree} on a cubic is {wanted}, against {reference}"
            yield share(name, list(verdicts[:, column] == wanted), 0.9)
    for kind in ("normal", "skewed", "groups", "log_loss", "auc"):
        yield share(f"noise is no_signal ({kind})", over_data_sets(partial(called_noise, kind=kind)), 0.9)
    for kind, signal in (("normal", 0.7), ("skewed", 1.0), ("auc", 1.5)):
        missed = over_data_sets(partial(called_noise, kind=kind, signal=signal))
        yield share(f"signal is not called noise ({kind})", [not miss for miss in missed], None)
