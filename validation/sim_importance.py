"""Importance against its known truth: y = 2a + b + 2[kind = p] + noise, where a quarter of the rows have p.

Shuffling a term of variance v adds 2v to the squared error, which gives 8, 2, 1.5 and, for an idle column, 0.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl
from sklearn.linear_model import LinearRegression

import foldwise as fw
from benchmarks.harness import Figure
from foldwise.diagnosis.overall import diagnose
from foldwise.workflows.select import running
from validation.diagnosis_runs import over_data_sets, share, units

TRUTH = {"a": 8.0, "b": 2.0, "kind": 1.5}
IDLE = ("idle", "idle_kind")
GROUPS = 100
# Rows, data sets, and options. The first is a default selection.
CASES: dict[str, tuple[int, int, dict[str, Any]]] = {
    "default": (3000, 10, {}),
    "linear": (3000, 100, {"models": ["linear"]}),
    "linear, 300 rows": (300, 50, {"models": ["linear"]}),
    "linear, by r2": (1000, 30, {"models": ["linear"], "metric": "r2"}),
    "linear, in groups": (1000, 30, {"models": ["linear"], "group": "user"}),
}


def table(seed: int, rows: int, grouped: bool = False) -> pl.DataFrame:
    """In groups, `b`, `idle` and half of the noise are the same for all of a user's rows."""
    random = np.random.default_rng(seed)
    user = random.integers(GROUPS, size=rows) if grouped else np.arange(rows)
    a, noise = random.normal(size=(2, rows))
    b, idle, shared = random.normal(size=(3, rows))[:, user]
    kind, idle_kind = random.choice(list("pqrs"), (2, rows))
    y = units(seed) * (2 * a + b + 2 * (kind == "p") + (noise + shared) / 2**0.5)
    columns = {"a": a, "b": b, "kind": kind, "idle": idle, "idle_kind": idle_kind, "y": y}
    return pl.DataFrame(columns | ({"user": user} if grouped else {}))


def estimates(outcome: Any, scale: float) -> dict[str, list[float]]:
    return {
        each.column: [v / scale for v in (each.value, each.low, each.high)] for each in outcome.explanation.importance
    }


def verdicts_alone(evidence: Any, procedure: Any, options: Any, *more: Any, **named: Any) -> Any:
    """The rest of the diagnosis has no bearing on importance, and would take most of the time."""
    return diagnose(evidence, procedure, replace(options, diagnose=False), *more, **named)


def selected(case: str, seed: int) -> dict[str, list[float]]:
    rows, _, options = CASES[case]
    with patch.object(running, "diagnose", verdicts_alone):
        study = fw.select(table(seed, rows, "group" in options), "y", seed=seed, jobs=1, **options)
    # R2 divides by the target's variance, which is 4 + 1 + 0.75 + 1.
    return estimates(study, 1 / 6.75 if "metric" in options else units(seed) ** 2)


def evaluated(seed: int) -> dict[str, list[float]]:
    train, new = (table(seed + 1300 * at, 3000).with_columns(pl.col("kind", "idle_kind") == "p") for at in (0, 1))
    model = LinearRegression().fit(train.drop("y"), train["y"])
    return estimates(fw.evaluate(new, "y", model=model, seed=seed), units(seed) ** 2)


def figures(case: str, found: list[dict[str, list[float]]], is_large: bool) -> Iterator[Figure]:
    for name, truth in TRUTH.items():
        values, low, high = np.array([each[name] for each in found]).T
        close, covered = np.abs(values / truth - 1) <= 0.15, (low <= truth) & (truth <= high)
        measured = (
            f"mean {values.mean():.2f}; within 15% in {close.sum()} and covered in {covered.sum()} of {len(found)}"
        )
        met = bool(close.mean() >= 0.9) if is_large else None
        yield Figure(f"{case}: {name}, truly {truth}", measured, "within 15% in 90%" if is_large else "", met)
    for name in IDLE:
        yield share(f"{case}: {name} covers 0", [each[name][1] <= 0 <= each[name][2] for each in found], 0.9)


def run() -> Iterator[Figure]:
    for case, (rows, count, _) in CASES.items():
        yield from figures(case, over_data_sets(partial(selected, case), count), rows >= 3000)
    yield from figures("a model made elsewhere", over_data_sets(evaluated, 30), True)
