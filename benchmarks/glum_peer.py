"""glum's penalised fits, run in adelie's virtual environment.

This file is also the script that runs there, so at its top it imports nothing of ours.
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np


def glum_fits(X, y, weight, exposure, settings) -> np.ndarray:
    """The intercept and the coefficients under each power, alpha and l1_ratio, solved tightly."""
    return _ask(X=X, y=y, weight=weight, exposure=exposure, settings=settings)


def glum_seconds(X, y, alphas, fold, patience: float) -> float:
    """The time of the cross-validated Poisson lasso with a fold on each core. Infinite if past `patience`."""
    return float(_ask(X=X, y=y, alphas=alphas, fold=fold, patience=patience))


def _ask(**question) -> np.ndarray:
    from benchmarks.adelie_peer import interpreter

    with tempfile.TemporaryDirectory() as folder:
        asked, answer = Path(folder) / "question.npz", Path(folder) / "answer.npy"
        np.savez(asked, **question)
        subprocess.run([interpreter(), "-I", __file__, asked, answer], check=True)
        return np.load(answer)


def _fits(asked) -> list[np.ndarray]:
    from glum import GeneralizedLinearRegressor, TweedieDistribution

    found = []
    for power, alpha, l1_ratio in asked["settings"]:
        family = TweedieDistribution(power)
        fit = GeneralizedLinearRegressor(alpha=alpha, l1_ratio=l1_ratio, family=family, link="log", gradient_tol=1e-9)
        fit.fit(asked["X"], asked["y"], sample_weight=asked["weight"], offset=np.log(asked["exposure"]))
        found.append(np.append(fit.intercept_, fit.coef_))
    return found


def _seconds(asked) -> float:
    from glum import GeneralizedLinearRegressorCV
    from joblib import parallel_config
    from sklearn.model_selection import PredefinedSplit

    X, y, times = np.asfortranarray(asked["X"]), asked["y"], []
    folds = PredefinedSplit(asked["fold"])
    path = GeneralizedLinearRegressorCV(family="poisson", l1_ratio=1, alphas=asked["alphas"], cv=folds, n_jobs=-1)

    def fit() -> None:
        start = time.perf_counter()
        with parallel_config(backend="threading"):
            path.fit(X, y)
        times.append(time.perf_counter() - start)

    worker = threading.Thread(target=fit, daemon=True)
    worker.start()
    worker.join(float(asked["patience"]))
    return np.inf if worker.is_alive() else times[0]


if __name__ == "__main__":
    question = np.load(sys.argv[1])
    np.save(sys.argv[2], _fits(question) if "settings" in question else _seconds(question))
    os._exit(0)  # Without waiting for a fit that ran out of patience.
