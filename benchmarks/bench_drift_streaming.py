"""`foldwise drift` on Parquet larger than its `--memory`: peak memory, and time against the number of rows."""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Figure

FILE_ROWS = 5_000_000
SMALL, LARGE = 20_000_000, 200_000_000
MEMORY, MOST_BYTES = "1GB", 1.5e9
# Ten times the rows may take this many times as long.
MOST_GROWTH = 13


def _scores(part: int, shift: float) -> np.ndarray:
    """Skewed scores, a fifth of them tied at 0."""
    rng = np.random.default_rng([part, int(shift > 0)])
    return np.exp(2 * rng.standard_normal(FILE_ROWS) + shift) * (rng.random(FILE_ROWS) > 0.2)


def _write(folder: Path, shift: float, parts: range) -> None:
    folder.mkdir(exist_ok=True)
    for part in parts:
        pl.DataFrame({"score": _scores(part, shift)}).write_parquet(folder / f"{part:03}.parquet", compression="lz4")


def _drift(folder: Path) -> tuple[float, int, dict]:
    """The seconds, the peak resident bytes and the answer of one run of the command."""
    command = [sys.executable, "-m", "foldwise", "drift", "reference", "current", "--memory", MEMORY, "--json"]
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        peak = os.wait4(process.pid, 0)[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, peak, json.loads(output)["columns"]["score"]


def _check(folder: Path, answer: dict, rows: int) -> None:
    """Count the rows under each edge again with NumPy: they must be the deciles, and give the same index."""
    edges = np.array([piece["high"] for piece in answer["bins"][:-1]])
    shares = []
    for side in ("reference", "current"):
        parts = (pl.read_parquet(path)["score"].to_numpy() for path in (folder / side).iterdir())
        under = sum(np.searchsorted(np.sort(part), edges, side="right") for part in parts)
        shares.append(np.diff(under, prepend=0, append=rows) / rows)
    # The deciles that fall among the zeros merge.
    deciles = np.abs(np.cumsum(shares[0])[-8:] - np.arange(3, 11) / 10).max() * rows < 1
    if not (deciles and math.isclose(answer["psi"], np.sum((shares[0] - shares[1]) * np.log(shares[0] / shares[1])))):
        raise AssertionError("The streamed answer differs from NumPy's.")


def run() -> Iterator[Figure]:
    seconds = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for done, rows in ((0, SMALL), (SMALL, LARGE)):
            for side, shift in (("reference", 0.0), ("current", 0.3)):
                _write(folder / side, shift, range(done // FILE_ROWS, rows // FILE_ROWS))
            seconds[rows], peak, answer = _drift(folder)
            _check(folder, answer, rows)
    name = f"{LARGE:,} rows on each side, --memory {MEMORY}"
    yield Figure(name, f"peak {peak / 1e9:.2f} GB in {seconds[LARGE]:.0f} s", "1.5 GB", peak < MOST_BYTES)
    growth = seconds[LARGE] / seconds[SMALL]
    measured = f"{growth:.1f} x the time ({seconds[SMALL]:.1f} s for {SMALL:,} rows)"
    yield Figure("ten times the rows", measured, f"at most {MOST_GROWTH} x", growth <= MOST_GROWTH)
