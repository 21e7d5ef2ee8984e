"""A default `select`, with its diagnosis, on a million rows, beside one LightGBM fit that stops early."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1

import foldwise as fw
from benchmarks import boosting_peers
from benchmarks.bench_ladder import at_most, timed
from benchmarks.harness import Figure, fresh_processes, peak_bytes

ROWS, COLUMNS, FRESH_ROWS = 1_000_000, 30, 100_000


def table(rows, seed):
    """Friedman's first function of five columns, with weaker effects and products of ten more."""
    X, y = make_friedman1(rows, COLUMNS, noise=1.0, random_state=seed)
    return X, y + np.sin(6 * X[:, 5:10]).sum(axis=1) + 4 * (X[:, 10:14] * (X[:, 11:15] > 0.5)).sum(axis=1)


def ours():
    study, seconds = timed(lambda: fw.select(*table(ROWS, 0), jobs=1))
    peak, (X, y) = peak_bytes(), table(FRESH_ROWS, 1)
    return np.mean((study.model.predict(X) - y) ** 2), seconds, peak


def theirs():
    """On as many rows as `select` keeps outside its test set."""
    train, test = (
        pd.DataFrame(X).add_prefix("x").assign(y=y) for X, y in (table(ROWS * 4 // 5, 0), table(FRESH_ROWS, 1))
    )
    predictions, seconds = timed(boosting_peers.lightgbm, train, test, "y")
    return np.mean((predictions - test["y"]) ** 2), seconds


def run() -> Iterator[Figure]:
    with fresh_processes(1) as fresh:
        (loss, seconds, peak), (their_loss, their_seconds) = (fresh.submit(work).result() for work in (ours, theirs))
    yield at_most(f"time over LightGBM's ({seconds:.0f} s against {their_seconds:.0f} s)", seconds / their_seconds, 5)
    yield at_most(f"loss over LightGBM's ({loss:.4f} against {their_loss:.4f})", loss / their_loss, 1)
    yield at_most(f"peak memory over the table's ({peak / 1e9:.2f} GB)", peak / (ROWS * (COLUMNS + 1) * 8), 6)
