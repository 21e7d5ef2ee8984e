"""Next steps from `select`: the first one, once followed, keeps its promise on fresh rows; a sound model gets none."""

from collections.abc import Iterator
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl
from scipy.special import expit

import foldwise as fw
from benchmarks.harness import Figure
from foldwise.core.results.common import Estimate
from foldwise.diagnosis import overall
from foldwise.workflows.select import running
from validation.diagnosis_runs import over_data_sets, share, units

ROWS, FRESH_ROWS = 600, 5000
FAULTS = ("interaction", "bend", "skewed target", "very skewed target", "-999 code")
SOUND = ("plane", "plane with skewed errors", "logistic")
LEAST_GAIN, MOST_MISS = 0.1, 0.1


def table(random: np.random.Generator, rows: int, case: str) -> tuple[pl.DataFrame, Any]:
    a, b, c, noise = random.normal(size=(4, rows))
    grade = random.integers(1, 6, rows)
    y = 2 * a + b + 0.5 * grade + noise
    if case == "interaction":
        y += a * b
    if case == "bend":
        y += 1.5 * np.abs(c)
    if case == "skewed target":
        y = np.exp(0.3 * y)
    if case == "very skewed target":
        y = np.exp(0.5 * (y - noise) + 0.3 * noise)
    if case == "-999 code":
        b = np.where(random.random(rows) < 0.05, -999, b)
    if case == "plane with skewed errors":
        y += np.exp(noise) - noise
    if case == "logistic":
        y = random.random(rows) < expit(y - noise - 2)
    return pl.DataFrame({"a": a, "b": b, "c": c, "grade": grade}), y


def study(seed: int, case: str, **options: Any) -> Any:
    X, y = table(np.random.default_rng(seed), ROWS, case)
    options = {"models": ["ridge"], "test_size": 0, "seed": seed, "jobs": 1} | options
    # These have no part in the choice, the trials or the verdict, and would take most of the time here.
    with (
        patch.multiple(overall, _with_curves=unchanged, _with_segments=unchanged),
        patch.multiple(
            running,
            explained=unexplained,
            corrected=lambda *_: Estimate(np.nan),
            score_sample=lambda *_, **__: (None, []),
        ),
    ):
        return fw.select(X, y if case == "logistic" else units(seed) * y, **options)


def unexplained(choice: Any, evidence: Any, findings: Any, *_: Any) -> tuple[None, Any]:
    return None, findings


def unchanged(diagnosis: Any, *_: Any) -> Any:
    return diagnosis


def followed(seed: int, case: str) -> tuple[float, float, bool]:
    """The share of error that the first step removes on fresh rows, its promise, and whether it was underfit."""
    before = study(seed, case)
    step, underfit = before.diagnosis.next_steps[0], before.diagnosis.verdict == "underfit"
    if step.options is None:
        return 0.0, np.inf, underfit
    after = study(seed, case, diagnose=False, **step.options)
    X, y = table(np.random.default_rng([seed, 1]), FRESH_ROWS, case)
    old, new = (np.mean((each.model.predict(X) - units(seed) * y) ** 2) for each in (before, after))
    return 1 - new / old, step.gain.value, underfit


def left_alone(seed: int, case: str) -> tuple[bool, bool]:
    """Whether no step has options, and whether the verdict is just right."""
    diagnosis = study(seed, case).diagnosis
    return not any(step.options for step in diagnosis.next_steps), diagnosis.verdict == "just_right"


def run() -> Iterator[Figure]:
    for case in FAULTS:
        gains, promises, underfit = np.array(over_data_sets(partial(followed, case=case))).T
        yield share(f"the first step removes over 10% on fresh rows ({case})", list(gains > LEAST_GAIN), 0.9)
        miss = float(np.median(np.abs(gains - promises)))
        yield Figure(f"its median distance from the promise ({case})", f"{miss:.3f}", f"{MOST_MISS}", miss <= MOST_MISS)
        if case == "interaction":
            yield share("ridge on an interaction is underfit", list(underfit), 0.9)
    for case in SOUND:
        quiet, right = np.array(over_data_sets(partial(left_alone, case=case))).T
        yield share(f"a sound model is offered no step with options ({case})", list(quiet), 0.9)
        yield share(f"ridge is just_right ({case})", list(right), 0.9)
