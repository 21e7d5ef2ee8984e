"""adelie's cross-validated lasso, timed in a virtual environment of its own because it needs NumPy 1.

This file is also the script that runs there, so it imports nothing of foldwise.
"""

import os
import subprocess
import sys
import tempfile
import time
import venv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ENVIRONMENT = Path(__file__).resolve().parents[1] / ".venv-adelie"
REQUIREMENTS = ("adelie==1.1.*", "glum==3.4.*", "numpy<2")
SEED = 0


@dataclass(frozen=True)
class PeerPath:
    """adelie's shortest time, with the grid and the folds that it made for itself. It does not standardise."""

    seconds: float
    threads: int
    alphas: np.ndarray
    fold: np.ndarray  # The fold that validates each row.
    cv: np.ndarray  # The mean out-of-fold squared error, log loss or Poisson deviance at each alpha.


def adelie_path(X, y, loss: str, n_alphas: int, min_ratio: float, n_folds: int) -> PeerPath:
    """Run `cv_grpnet` for the "squared", "log" or "poisson" loss at 1, 2, 4... threads, and again at the fastest."""
    with tempfile.TemporaryDirectory() as folder:
        question, answer = Path(folder) / "question.npz", Path(folder) / "answer.npz"
        np.savez(question, X=X, y=y, loss=loss, n_alphas=n_alphas, min_ratio=min_ratio, n_folds=n_folds)
        # Isolated, so that neither PYTHONPATH nor this folder can bring NumPy 2 along.
        subprocess.run([interpreter(), "-I", __file__, question, answer], check=True)
        with np.load(answer) as found:
            return PeerPath(float(found["seconds"]), int(found["threads"]), found["alphas"], found["fold"], found["cv"])


def interpreter(environment: Path = ENVIRONMENT, requirements: tuple[str, ...] = REQUIREMENTS) -> Path:
    """The peers' Python, installed on first use."""
    python = environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    installed = environment / "installed"
    if not installed.exists() or installed.read_text() != " ".join(requirements):
        venv.create(environment, with_pip=True, symlinks=os.name != "nt")
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        installed.write_text(" ".join(requirements))
    return python


def _answer(question: str, answer: str) -> None:
    import adelie

    asked = np.load(question)
    X, y = np.asfortranarray(asked["X"]), asked["y"].astype(float)  # The layout that adelie is fastest on.
    loss, n_folds = str(asked["loss"]), int(asked["n_folds"])
    family = {"squared": adelie.glm.gaussian, "log": adelie.glm.binomial, "poisson": adelie.glm.poisson}[loss](y)
    grid = {"lmda_path_size": int(asked["n_alphas"]), "min_ratio": float(asked["min_ratio"])}
    timings = []
    for count in [*(2**power for power in range((os.cpu_count() or 1).bit_length())), None]:
        threads = count or min(timings)[1]
        start = time.perf_counter()
        path = adelie.cv_grpnet(X, family, n_folds=n_folds, seed=SEED, n_threads=threads, progress_bar=False, **grid)
        timings.append((time.perf_counter() - start, threads))

    # adelie cuts one seeded permutation into consecutive folds.
    fold = np.empty(len(y), dtype=int)
    for number, rows in enumerate(np.array_split(np.random.RandomState(SEED).permutation(len(y)), n_folds)):
        fold[rows] = number
    cv = np.average(path.losses, axis=0, weights=np.bincount(fold))
    if loss == "squared":  # Its Gaussian loss is half the squared error, less the constant y² / 2.
        cv = 2 * cv + np.mean(y**2)
    if loss == "poisson":  # Half the deviance, less the terms of y alone.
        cv = 2 * (cv + np.mean(y * np.log(np.maximum(y, 1)) - y))
    seconds, threads = min(timings)
    np.savez(answer, seconds=seconds, threads=threads, alphas=path.lmdas, fold=fold, cv=cv)


if __name__ == "__main__":
    _answer(*sys.argv[1:])
