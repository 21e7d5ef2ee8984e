"""`foldwise evaluate` on more Parquet rows than fit in `--memory`: its peak memory, and how its time grows.

The files and the spilled rows take about 7 GB of the temporary folder.
"""

import json
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from benchmarks.harness import Figure

FILE_ROWS = 10_000_000
FILES = (2, 20)
MOST_BYTES = 1.5e9
MOST_GROWTH = 1.3
# Scores are multiples of 1 / GRID, so that counting them gives the exact AUC without a sort.
GRID = 1 << 25

# A child's peak starts at its parent's size, so the command is started from a small process, which reports on it.
WATCHER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(sum(used[:2]), used.ru_maxrss, file=sys.stderr)"
)


def _write(path: Path, seed: int, counts: np.ndarray) -> None:
    """10% positives. A fifth of the rows share one score, as users with no history do."""
    rng = np.random.default_rng(seed)
    y = (rng.random(FILE_ROWS) < 0.1).astype(np.int8)
    step = (GRID * expit(1.2 * (1.2 * y + rng.standard_normal(FILE_ROWS)) - 2.9)).astype(np.int64)
    step[rng.random(FILE_ROWS) < 0.2] = GRID // 10
    np.add.at(counts.reshape(-1), y.astype(np.int64) * GRID + step, 1.0)
    pl.DataFrame({"y": y, "score": step / GRID}).write_parquet(path)


def _evaluate(folder: str, counts: np.ndarray) -> tuple[float, float, float]:
    """The seconds, the processor's seconds and the peak bytes of one run."""
    command = ["-m", "foldwise", "evaluate", folder, "--target", "y", "--score", "score", "--memory", "1GB", "--json"]
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", WATCHER, sys.executable, *command], capture_output=True, check=True)
    seconds = time.perf_counter() - start
    negatives, positives = counts
    expected = (positives * (negatives.cumsum() - negatives / 2)).sum() / (positives.sum() * negatives.sum())
    auc = json.loads(done.stdout)["models"]["score"]["metrics"]["auc"]["value"]
    if not math.isclose(auc, expected, rel_tol=1e-10):
        raise AssertionError(f"AUC is {auc} streamed, and {expected} by counting")
    busy, peak = map(float, done.stderr.split()[-2:])
    return seconds, busy, peak * (1 if sys.platform == "darwin" else 1024)


def run() -> Iterator[Figure]:
    counts, seconds_a_file = np.zeros((2, GRID)), []
    with tempfile.TemporaryDirectory() as folder:
        for files in range(1, max(FILES) + 1):
            _write(Path(folder, f"{files:02}.parquet"), files, counts)
            if files in FILES:
                seconds, busy, peak = _evaluate(folder, counts)
                seconds_a_file.append(seconds / files)
                name = f"evaluate, {files * FILE_ROWS // 10**6} million rows, --memory 1GB"
                measured = f"{seconds:.1f} s ({busy:.1f} s of processor), peak {peak / 1e9:.2f} GB"
                yield Figure(name, measured, "under 1.5 GB", peak < MOST_BYTES)
    growth = seconds_a_file[1] / seconds_a_file[0]
    yield Figure(
        "time a row, at ten times the rows", f"{growth:.2f} x", f"at most {MOST_GROWTH} x", growth <= MOST_GROWTH
    )
