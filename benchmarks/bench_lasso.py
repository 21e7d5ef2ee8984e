"""The cross-validated lasso on tall and on wide data."""

from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import LassoCV, lars_path
from sklearn.model_selection import KFold, PredefinedSplit

from benchmarks.adelie_peer import adelie_path
from benchmarks.harness import Figure, best_time, speedup
from foldwise.linear import cv_path


def correlated(rows: int, columns: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Columns of variance 1 with correlation 0.5 between any two, of which 20 matter."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    X += rng.normal(size=(rows, 1))
    X *= np.sqrt(0.5)
    signal = X[:, :20] @ rng.normal(size=20)
    return X, signal + rng.normal(size=rows) * signal.std() / 2


def require_same(ours: np.ndarray, theirs: np.ndarray, tolerance: float, peer: str) -> str:
    """Raise unless two curves agree to a relative `tolerance`, and say how well they do."""
    gap = np.abs(ours / theirs - 1).max()
    if not gap <= tolerance:
        raise AssertionError(f"The CV curve differs from that of {peer} by {gap:.2g}.")
    return f"within {gap:.1g} of {peer}"


def tall() -> Iterator[Figure]:
    X, y = correlated(200_000, 100)
    name, folds = "200,000 x 100, 100 alphas, 10 folds", KFold(10, shuffle=True, random_state=0)
    largest = np.abs((y - y.mean()) @ X).max() / len(y)
    alphas = np.geomspace(largest, largest / 1000, 100)  # LassoCV's own grid, which neither is timed for making.
    theirs, peer = best_time(lambda: LassoCV(alphas=alphas, cv=folds, n_jobs=2).fit(X, y))
    ours, path = best_time(lambda: cv_path(X, y, alphas=alphas, cv=folds, standardize=False))
    agreement = require_same(path.cv, peer.mse_path_.mean(axis=1), 1e-3, "LassoCV")
    product, _ = best_time(lambda: X.T @ X)
    yield speedup(name, ours, "LassoCV", theirs, 15)
    yield Figure("its CV curve", agreement)
    yield Figure("its time", f"{ours / product:.1f} x one X.T @ X ({product:.3f} s)")


def wide() -> Iterator[Figure]:
    X, y = correlated(500, 10_000)
    peer = adelie_path(X, y, "squared", 100, 1e-2, 5)
    folds = PredefinedSplit(peer.fold)
    ours, path = best_time(lambda: cv_path(X, y, alphas=peer.alphas, cv=folds, standardize=False))
    exact = np.mean([_lars_errors(X, y, *split, peer.alphas) for split in folds.split()], axis=0)
    agreement = require_same(path.cv, exact, 1e-2, "the exact LARS path")
    yield speedup("500 x 10,000, 100 alphas, 5 folds", ours, f"adelie on {peer.threads} thread(s)", peer.seconds, 1.5)
    yield Figure("its CV curve", agreement)
    yield Figure("adelie's CV curve", f"within {np.abs(peer.cv / exact - 1).max():.1g} of the exact LARS path")


def _lars_errors(X, y, train, validation, alphas) -> np.ndarray:
    mean, level = X[train].mean(axis=0), y[train].mean()
    knots, _, path = lars_path(X[train] - mean, y[train] - level, method="lasso", alpha_min=alphas[-1], max_iter=5000)
    # The path is linear between its knots, and so are its predictions.
    predictions = [np.interp(alphas, knots[::-1], row[::-1]) for row in (X[validation] - mean) @ path + level]
    return np.mean((predictions - y[validation, None]) ** 2, axis=0)


def run() -> Iterator[Figure]:
    yield from tall()
    yield from wide()
