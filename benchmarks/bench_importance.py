"""The CPU time that importance and effects add, as a share of the rest of the same `select`."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import foldwise as fw
from benchmarks.harness import Figure
from foldwise.workflows.select import explaining, running

CREDIT = Path(__file__).parents[1] / "examples" / "credit.csv"
MOST_ADDED = 0.25


def bent(rows: int, columns: int) -> tuple[Any, Any]:
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    return X, X[:, :5].sum(axis=1) + X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) + random.normal(size=rows)


def tables() -> Iterator[tuple[str, Any, Any, dict[str, Any]]]:
    yield "credit", CREDIT, "Status", {}
    yield "300 x 8", *bent(300, 8), {}
    yield "1,000 x 300", *bent(1000, 300), {}
    yield "20,000 x 20", *bent(20_000, 20), {}
    yield "1,000,000 x 20, ridge", *bent(1_000_000, 20), {"models": ["ridge"]}
    yield "1,000,000 x 10", *bent(1_000_000, 10), {}


def measure(name: str, X: Any, y: Any, options: dict[str, Any]) -> Figure:
    """With one job all work is in this process, whose CPU time other programs do not disturb."""
    spent = []

    def timed(*arguments: Any) -> Any:
        start = time.process_time()
        answer = explaining.explained(*arguments)
        spent.append(time.process_time() - start)
        return answer

    with patch.object(running, "explained", timed):
        start = time.process_time()
        study = fw.select(X, y, jobs=1, **options)
        rest = time.process_time() - start - spent[0]
    if study.explanation is None:
        raise AssertionError(f"{name}: no importance")
    facts = f"{spent[0]:.2f} s on {rest:.2f} s; {study.chosen.family}, on {study.explanation.rows:,} rows"
    return Figure(name, f"{spent[0] / rest:.2f} x ({facts})", f"at most {MOST_ADDED} x", spent[0] <= MOST_ADDED * rest)


def run() -> Iterator[Figure]:
    fw.select(*bent(200, 5), jobs=1)  # Imports and compiled kernels would pad the rest.
    return (measure(*table) for table in tables())
