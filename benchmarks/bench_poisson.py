"""A cross-validated Poisson lasso path against adelie and glum, and the agreement of penalised fits with glum."""

from collections.abc import Iterator

import numpy as np
from sklearn.model_selection import PredefinedSplit

from benchmarks.adelie_peer import adelie_path
from benchmarks.glum_peer import glum_fits, glum_seconds
from benchmarks.harness import Figure, best_time, speedup
from foldwise.linear import LinearRegressor, cv_path

ROWS, COLUMNS, ALPHAS, MIN_RATIO, FOLDS = 50_000, 100, 50, 1e-3, 10
AGREEMENT = 1e-4
PATIENCE = 2  # glum is stopped after this many times adelie's time, since only the faster peer counts.
POWERS = (1.0, 1.5, 2.0)
PENALTIES = ((0.1, 1.0), (0.003, 1.0), (0.03, 0.5), (0.3, 0.0))


def table() -> tuple[np.ndarray, np.ndarray]:
    """Columns that correlate by 0.3, of which a fifth matter."""
    rng = np.random.default_rng(0)
    X = np.sqrt(0.7) * rng.normal(size=(ROWS, COLUMNS)) + np.sqrt(0.3) * rng.normal(size=(ROWS, 1))
    truth = rng.normal(scale=0.15, size=COLUMNS) * (np.arange(COLUMNS) < COLUMNS // 5)
    return X, rng.poisson(np.exp(X @ truth)).astype(float)


def agreement() -> Figure:
    """The three deviances under each kind of penalty, with weights and an exposure."""
    rng, X = np.random.default_rng(1), table()[0][:2000, :30]
    weight, exposure = rng.uniform(0.2, 2, (2, len(X)))
    y = rng.gamma(2, exposure * np.exp(X[:, :5] @ rng.normal(scale=0.3, size=5)))
    settings = [(power, *penalty) for power in POWERS for penalty in PENALTIES]
    ours = []
    for power, alpha, l1_ratio in settings:
        fit = LinearRegressor(alpha, l1_ratio=l1_ratio, loss="tweedie", power=power, standardize=False)
        ours.append(np.append(fit.fit(X, y, weight, exposure).intercept_, fit.coef_))
    gap = float(np.abs(ours - glum_fits(X, y, weight, exposure, settings)).max())
    name = f"largest difference from glum's coefficients in {len(settings)} penalised fits"
    return Figure(name, f"{gap:.1e}", f"{AGREEMENT:g}", gap <= AGREEMENT)


def run() -> Iterator[Figure]:
    yield agreement()
    X, y = table()
    peer = adelie_path(X, y, "poisson", ALPHAS, MIN_RATIO, FOLDS)
    folds = PredefinedSplit(peer.fold)
    seconds, path = best_time(lambda: cv_path(X, y, loss="poisson", alphas=peer.alphas, cv=folds, standardize=False))
    np.testing.assert_allclose(path.cv, peer.cv, rtol=AGREEMENT)
    glum = glum_seconds(X, y, peer.alphas, peer.fold, PATIENCE * peer.seconds)
    theirs, fastest = min((peer.seconds, f"adelie on {peer.threads} thread(s)"), (glum, "glum"))
    name = f"Poisson lasso, {ROWS:,} x {COLUMNS}, {ALPHAS} alphas, {FOLDS} folds"
    yield speedup(name, seconds, fastest, theirs, 4)
    yield Figure("glum", f"{glum:.1f} s" if np.isfinite(glum) else f"stopped after {PATIENCE * peer.seconds:.0f} s")
    yield Figure("largest relative difference from adelie's curve", f"{np.abs(path.cv / peer.cv - 1).max():.1e}")
