"""Whether `select`'s headline is true: its bias and coverage against the chosen model's score on fresh rows."""

from collections.abc import Iterator

import numpy as np
from joblib import Parallel, delayed
from sklearn.metrics import log_loss, mean_squared_error, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

import foldwise as fw
from benchmarks.harness import Figure

NOISE_TABLES, SIGNAL_TABLES = 150, 150
ROWS, COLUMNS, FRESH_ROWS = 300, 8, 20_000
METHODS = {"test": {}, "bbc": {"test_size": 0}, "nested": {"test_size": 0, "nested": True}}
LEAST_COVERAGE = {"test": 0.92, "bbc": 0.88, "nested": 0.88}
TRUE_SCORES = {
    "mse": lambda model, X, y: mean_squared_error(y, model.predict(X)),
    "log_loss": lambda model, X, y: log_loss(y, model.predict_proba(X)),
    "auc": lambda model, X, y: roc_auc_score(y, model.predict_proba(X)[:, 1]),
}


def on_noise(seed):
    """The winner's own accuracy, and the corrected and nested headlines."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(100, 10)), rng.integers(2, size=100)
    neighbours = fw.Search(KNeighborsClassifier(), {"n_neighbors": [15, 5, 1]})
    options = {"models": ["ridge", "lasso", neighbours], "metric": "accuracy", "diagnose": False, "jobs": 1}
    corrected, nested = (fw.select(X, y, seed=seed, **options, **METHODS[method]) for method in ("bbc", "nested"))
    return corrected.chosen.cv, corrected.estimate.value, nested.estimate.value, len(corrected.candidates)


def draw(rng, rows, metric):
    X = rng.normal(size=(rows, COLUMNS))
    signal = X[:, 0] + 0.5 * X[:, 1] + np.sin(1.5 * X[:, 2]) + 0.3 * X[:, 3] * X[:, 4]
    return X, signal + rng.normal(size=rows) if metric == "mse" else (signal + rng.logistic(size=rows) > 0).astype(int)


def with_signal(seed, metric):
    """For each method: the headline minus the truth, and whether its interval holds the truth."""
    rng = np.random.default_rng(seed)
    table, fresh = draw(rng, ROWS, metric), draw(rng, FRESH_ROWS, metric)
    outcomes = []
    for options in METHODS.values():
        study = fw.select(
            *table, models="lasso,spline,blend", metric=metric, seed=seed, diagnose=False, jobs=1, **options
        )
        truth = TRUE_SCORES[metric](study.model, *fresh)
        outcomes.append((study.estimate.value - truth, study.estimate.low <= truth <= study.estimate.high, truth))
    return outcomes


def run() -> Iterator[Figure]:
    own, *headlines, count = np.mean(Parallel(-1)(delayed(on_noise)(seed) for seed in range(NOISE_TABLES)), axis=0)
    name = f"noise, accuracy of the winner's own cv among {count:.0f}"
    yield Figure(name, f"{own:.3f}", "over 0.52", own > 0.52)
    for method, mean in zip(("bbc", "nested"), headlines, strict=True):
        yield Figure(f"noise, {method} headline", f"{mean:.3f}", "0.48 to 0.52", abs(mean - 0.5) <= 0.02)
    for metric in TRUE_SCORES:
        means = np.mean(Parallel(-1)(delayed(with_signal)(seed, metric) for seed in range(SIGNAL_TABLES)), axis=0)
        for (method, least), (bias, coverage, truth) in zip(LEAST_COVERAGE.items(), means, strict=True):
            measured = f"covers {coverage:.0%}, bias {bias:+.3f} on {truth:.3f}"
            yield Figure(f"signal, {metric}, {method}", measured, f"{least:.0%}", coverage >= least)
