"""The CPU time that diagnosis adds, with importance, as a share of a default selection's on the same table."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import foldwise as fw
from benchmarks.harness import Figure

CREDIT = Path(__file__).parents[1] / "examples" / "credit.csv"


def tables() -> Iterator[tuple[str, Any, Any]]:
    random = np.random.default_rng(0)
    yield "credit", CREDIT, "Status"
    X = random.normal(size=(10_000, 20))
    yield (
        "10,000 x 20, skewed",
        X,
        np.exp(0.3 * (X[:, :5].sum(axis=1) + X[:, 0] * X[:, 1] + random.normal(size=len(X)))),
    )


def timed(X: Any, y: Any, **options: Any) -> tuple[float, Any]:
    start = time.process_time()
    study = fw.select(X, y, jobs=1, **options)
    return time.process_time() - start, study


def run() -> Iterator[Figure]:
    for name, X, y in tables():
        timed(X, y, effort=0.25)  # Loads the kernels.
        default = None
        for families, models in (("every family", None), ("ridge", ["ridge"])):
            (without, plain), (whole, diagnosed) = (timed(X, y, models=models, diagnose=on) for on in (False, True))
            if (plain.chosen.name, plain.estimate.value) != (diagnosed.chosen.name, diagnosed.estimate.value):
                raise AssertionError(f"{name}: diagnosis changed the choice")
            added, default = whole - without, default or without
            measured = f"{added / default:.2f} x ({added:.2f} s on {default:.2f} s)"
            yield Figure(f"{name}, {families}", measured, "at most 1 x", added <= default)
