"""`select` on two one-thread Dask workers against one, on fits of about a second."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestRegressor

import foldwise as fw
from benchmarks.harness import Figure, best_time, speedup
from benchmarks.loopback import loopback_cluster

ROWS = 3000
TREES = 100
SEEDS = 6
FOLDS = 6
TARGET = 1.7


def run() -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, 10))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(size=ROWS)

    def select(address: str, trees: int) -> dict[str, Any]:
        forests = {f"forest {seed}": RandomForestRegressor(trees, random_state=seed) for seed in range(SEEDS)}
        # Under the one-se rule nothing is raced, so every fit is made.
        return fw.select(X, y, models=forests, cv=FOLDS, rule="one-se", diagnose=False, scheduler=address).to_dict()

    with loopback_cluster(1) as cluster:
        select(cluster.address, 1)  # Each new process loads its libraries before it is timed.
        one, first = best_time(lambda: select(cluster.address, TREES), repeats=1)
        cluster.add_workers(1)
        select(cluster.address, 1)
        two, second = best_time(lambda: select(cluster.address, TREES), repeats=1)
    if first != second:
        raise AssertionError("the result depends on the number of workers")
    fits = SEEDS * FOLDS + 1
    yield speedup(f"two workers, {fits} fits of {one / fits:.1f} s", two, "one worker", one, TARGET)
