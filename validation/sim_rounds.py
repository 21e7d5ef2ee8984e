"""`compare` finds a planted gain, and seldom takes a column of noise for a lead on either side."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

import foldwise as fw
from benchmarks.harness import Figure
from validation.diagnosis_runs import over_data_sets, share, units

MOST_FALSE_LEADS = 0.07
PLANTED_TABLES = 20
# Each case's rows, and what both runs are given.
CASES: dict[str, tuple[int, dict[str, Any]]] = {
    "least squares": (100, {"models": "linear"}),
    "ridge and lasso, other folds": (300, {"models": "ridge,lasso"}),
    "classes, log loss": (400, {"models": "linear"}),
    "classes, AUC": (400, {"models": "linear", "metric": "auc"}),
    "groups": (400, {"models": "linear", "group": "shop"}),
    "boosting": (300, {"models": "boosting", "effort": 0.25}),
}


def verdict(seed: int, case: str, effect: float) -> str:
    """Of a second run that has one more column, with this `effect` on the target."""
    (rows, options), random = CASES[case], np.random.default_rng(seed)
    a, b, extra, noise = random.normal(size=(4, rows))
    table: dict[str, Any] = {"key": np.arange(rows), "a": a, "b": b}
    if case == "groups":  # Both the new column and the errors are partly the shop's.
        table["shop"] = np.arange(rows) // 10
        extra, noise = ((own + random.normal(size=rows)[table["shop"]]) / np.sqrt(2) for own in (extra, noise))
    signal = a + 0.5 * b + effect * extra
    table["y"] = random.random(rows) < expit(1.5 * signal - 1) if "classes" in case else units(seed) * (signal + noise)
    options = options | {"id": "key", "diagnose": False, "jobs": 1}
    first = fw.select(table, "y", seed=seed, **options)
    split: dict[str, Any] = {"seed": seed + 1} if "other folds" in case else {"seed": seed, "split_from": first}
    return fw.compare(first, fw.select(table | {"extra": extra}, "y", **split, **options)).verdict


def run() -> Iterator[Figure]:
    for case in CASES:
        idle = over_data_sets(partial(verdict, case=case, effect=0.0))
        quiet = [each not in ("better", "worse") for each in idle]
        yield share(f"a column of noise gives no lead ({case})", quiet, 1 - MOST_FALSE_LEADS)
        planted = over_data_sets(partial(verdict, case=case, effect=1.5), PLANTED_TABLES)
        yield share(f"a planted gain is found ({case})", [each == "better" for each in planted], 0.9)
