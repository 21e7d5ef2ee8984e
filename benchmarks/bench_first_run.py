"""Each command on a small table, in fresh processes: with an empty cache of kernels, again, and with no cache."""

import compileall
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

import foldwise
from benchmarks.harness import Figure

CREDIT = str(Path(__file__).parents[1] / "examples" / "credit.csv")
MOST_ADDED_SECONDS = 5
EVALUATE_SECONDS = 1
EVALUATE = ["evaluate", "scores.csv", "--target", "y", "--score", "score"]
# Each with whether it is also run where nothing can be cached.
COMMANDS = {
    "evaluate, 1,000 rows": (EVALUATE, False),
    "drift, credit.csv": (["drift", CREDIT, CREDIT], False),
    "select, credit.csv": (["select", CREDIT, "--target", "Status", "--out", "credit"], True),
    "predict, credit.csv": (["predict", "credit", CREDIT, "--out", "-"], False),
    "select, regression, 300 rows": (["select", "amounts.csv", "--target", "y", "--out", "amounts"], False),
    "select, 3 classes, 300 rows": (["select", "classes.csv", "--target", "y", "--out", "classes"], False),
}


@dataclass(frozen=True)
class Timed:
    """`cpu` includes the worker processes'."""

    seconds: float
    cpu: float
    printed: bytes


def _write_tables(folder: Path) -> None:
    rng = np.random.default_rng(0)
    score = rng.random(1000)
    pl.DataFrame({"y": rng.random(1000) < score, "score": score}).write_csv(folder / "scores.csv")
    table = pl.DataFrame(rng.normal(size=(300, 4)), list("abcd")).with_columns(kind=rng.choice(list("pqr"), 300))
    y = pl.col("a") + (2 * pl.col("b")).sin() + (pl.col("kind") == "p") + rng.normal(size=300) / 2
    table.with_columns(y=y).write_csv(folder / "amounts.csv")
    classes = pl.when(y < 0).then(pl.lit("low")).when(y < 1).then(pl.lit("middle")).otherwise(pl.lit("high"))
    table.with_columns(y=classes).write_csv(folder / "classes.csv")


def _timed(words: list[str], folder: str, cache: str) -> Timed:
    # Left to itself, Numba would fall back on the package's folder or the home.
    settings = {"NUMBA_CACHE_DIR": cache, "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [sys.executable, "-m", "foldwise", *words]
    done = subprocess.run(command, cwd=folder, env=os.environ | settings, capture_output=True, check=True)
    seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return Timed(seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout)


def _added(name: str, cold: Timed, warm: Timed) -> Figure:
    if cold.printed != warm.printed:
        raise AssertionError(f"{name}: the answer differs from a later run's")
    added = cold.seconds - warm.seconds
    measured = f"{added:+.1f} s ({cold.seconds:.1f} s against {warm.seconds:.1f} s; CPU {cold.cpu - warm.cpu:+.1f} s)"
    return Figure(name, measured, f"+{MOST_ADDED_SECONDS} s", added <= MOST_ADDED_SECONDS)


def run() -> Iterator[Figure]:
    compileall.compile_dir(Path(foldwise.__file__).parent, quiet=1)  # As pip does when it installs.
    with tempfile.TemporaryDirectory() as folder:
        _write_tables(Path(folder))
        best = min((_timed(EVALUATE, folder, folder) for _ in range(3)), key=lambda timed: timed.seconds)
        measured = f"{best.seconds:.2f} s from start to exit (CPU {best.cpu:.2f} s)"
        yield Figure("evaluate, 1,000 rows", measured, f"{EVALUATE_SECONDS} s", best.seconds <= EVALUATE_SECONDS)
        for name, (words, also_uncached) in COMMANDS.items():
            cache = tempfile.mkdtemp(dir=folder)
            first, later = _timed(words, folder, cache), _timed(words, folder, cache)
            yield _added(f"{name}, first run", first, later)
            if also_uncached:
                yield _added(f"{name}, nowhere writable", _timed(words, folder, f"{os.devnull}/cache"), later)
