"""`select` with ridge and the lasso on a million rows: its peak memory, and how its time grows with the rows."""

from collections.abc import Iterator

import numpy as np

import foldwise as fw
from benchmarks.harness import Figure, best_time, fresh_processes, peak_bytes

ROWS, COLUMNS = 1_000_000, 50


def measure(rows: int) -> tuple[float, int]:
    """The seconds of one selection, and the peak bytes of this process, the data and the libraries included."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, COLUMNS))
    y = X[:, :10].sum(axis=1) + rng.normal(size=rows)
    fw.select(X[:2000], y[:2000], models=["ridge", "lasso"])  # Loads the kernels.
    seconds, study = best_time(lambda: fw.select(X, y, models=["ridge", "lasso"]))
    if abs(study.estimate.value - 1) > 0.05:
        raise AssertionError(f"The test MSE is {study.estimate.value}, and the noise's variance 1.")
    return seconds, peak_bytes()


def run() -> Iterator[Figure]:
    with fresh_processes(1) as fresh:
        (small, _), (large, peak) = fresh.map(measure, [ROWS // 10, ROWS])
    times = peak / (ROWS * COLUMNS * 8)
    yield Figure("peak memory, 1,000,000 x 50", f"{times:.1f} x the data ({peak / 1e9:.2f} GB)", "under 4 x", times < 4)
    measured = f"{large / small:.1f} x that of 100,000 rows ({large:.1f} s against {small:.2f} s)"
    yield Figure("its time", measured, "about 10 x", large / small <= 12)
