"""A cross-validated logistic lasso path, against adelie on its own grid and folds."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit
from sklearn.model_selection import PredefinedSplit

from benchmarks.adelie_peer import adelie_path
from benchmarks.harness import Figure, best_time, speedup
from foldwise.linear import cv_path

ROWS, COLUMNS, ALPHAS, MIN_RATIO, FOLDS = 50_000, 100, 50, 1e-3, 10
AGREEMENT = 1e-4  # adelie's default tolerance leaves it this far from the optimum at most.


def table() -> tuple[np.ndarray, np.ndarray]:
    """Columns that correlate by 0.3, of which a fifth matter."""
    rng = np.random.default_rng(0)
    X = np.sqrt(0.7) * rng.normal(size=(ROWS, COLUMNS)) + np.sqrt(0.3) * rng.normal(size=(ROWS, 1))
    truth = rng.normal(scale=0.5, size=COLUMNS) * (np.arange(COLUMNS) < COLUMNS // 5)
    return X, (rng.random(ROWS) < expit(X @ truth)).astype(int)


def run() -> Iterator[Figure]:
    X, y = table()
    peer = adelie_path(X, y, "log", ALPHAS, MIN_RATIO, FOLDS)
    folds = PredefinedSplit(peer.fold)
    seconds, path = best_time(
        lambda: cv_path(X, y, loss="log", l1_ratio=1.0, alphas=peer.alphas, cv=folds, standardize=False)
    )
    np.testing.assert_allclose(path.cv, peer.cv, rtol=AGREEMENT)
    name = f"logistic lasso, {ROWS:,} x {COLUMNS}, {ALPHAS} alphas, {FOLDS} folds"
    yield speedup(name, seconds, f"adelie on {peer.threads} thread(s)", peer.seconds, 4)
    yield Figure("largest relative difference of the two curves", f"{np.abs(path.cv / peer.cv - 1).max():.1e}")
