"""Whether `select`'s headline is true: its bias and coverage against the chosen model's score on fresh rows."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from joblib import Parallel, delayed
from sklearn.metrics import log_loss, mean_squared_error, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

import foldwise as fw
from benchmarks.harness import Figure

NOISE_TABLES = 100
SIGNAL_TABLES = {"test": 300, "bbc": 100, "nested": 100}
CANDIDATES = {"models": "lasso,ridge,polynomial,blend", "degree": 2, "alpha": [0.3, 0.1, 0.03, 0.01, 0.003]}
CANDIDATES |= {"diagnose": False, "jobs": 1}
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


def with_signal(seed, metric, method):
    """The headline minus the truth, whether its interval holds the truth, and the truth."""
    rng = np.random.default_rng(seed)
    table, fresh = draw(rng, ROWS, metric), draw(rng, FRESH_ROWS, metric)
    study = fw.select(*table, metric=metric, seed=seed, **CANDIDATES, **METHODS[method])
    truth = TRUE_SCORES[metric](study.model, *fresh)
    return study.estimate.value - truth, study.estimate.low <= truth <= study.estimate.high, truth


def run() -> Iterator[Figure]:
    own, *headlines, count = np.mean(Parallel(-1)(delayed(on_noise)(seed) for seed in range(NOISE_TABLES)), axis=0)
    name = f"noise, accuracy of the winner's own cv among {count:.0f}"
    yield Figure(name, f"{own:.3f}", "over 0.52", own > 0.52)
    for method, mean in zip(("bbc", "nested"), headlines, strict=True):
        yield Figure(f"noise, {method} headline", f"{mean:.3f}", "0.48 to 0.52", abs(mean - 0.5) <= 0.02)
    for metric, (method, least) in product(TRUE_SCORES, LEAST_COVERAGE.items()):
        outcomes = Parallel(-1)(delayed(with_signal)(seed, metric, method) for seed in range(SIGNAL_TABLES[method]))
        bias, coverage, truth = np.mean(outcomes, axis=0)
        measured = f"covers {coverage:.1%}, bias {bias:+.3f} on {truth:.3f}"
        yield Figure(f"signal, {metric}, {method}", measured, f"{least:.0%}", coverage >= least)
