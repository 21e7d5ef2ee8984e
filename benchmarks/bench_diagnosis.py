"""The time that diagnosis adds, as a share of the time that the rest of `select` takes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import foldwise as fw
from benchmarks.harness import Figure, best_time

CREDIT = Path(__file__).parents[1] / "examples" / "credit.csv"


def tables() -> Iterator[tuple[str, Any, Any, dict[str, Any]]]:
    random = np.random.default_rng(0)
    yield "credit, every family", CREDIT, "Status", {}
    X = random.normal(size=(500_000, 50))
    y = X[:, :10].sum(axis=1) + random.normal(size=len(X)) * np.where(X[:, 0] > 1, 2, 1)
    yield "500,000 x 50, ridge", X, y, {"models": ["ridge"]}
    yield "50,000 x 50, logistic lasso", X[:50_000], y[:50_000] > 0, {"models": ["lasso"]}
    yield "5,000 x 50, forest", X[:5_000], y[:5_000], {"models": ["forest"]}


def run() -> Iterator[Figure]:
    for name, X, y, options in tables():
        select = partial(fw.select, X, y, **options)
        without, plain = best_time(partial(select, diagnose=False), repeats=2)
        whole, diagnosed = best_time(select, repeats=1)
        if (plain.chosen, plain.estimate.value) != (diagnosed.chosen, diagnosed.estimate.value):
            raise AssertionError(f"{name}: diagnosis changed the choice")
        added = whole - without
        yield Figure(
            name, f"{added / without:.2f} x ({added:.2f} s on {without:.2f} s)", "at most 1 x", added <= without
        )
