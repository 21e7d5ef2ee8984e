"""Weak segments from `select`: none where the noise is equal, and a planted one first."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy.signal import lfilter

import foldwise as fw
from benchmarks.harness import Figure
from validation.diagnosis_runs import over_data_sets, share, units

ROWS, GROUPS = 800, 80
PLANTED = {
    "a level": (pl.col("job") == "partime", {"job"}),
    "a tail": (pl.col("income") >= 130, {"income"}),
    "two columns": ((pl.col("job") == "partime") & (pl.col("income") < 90), {"job", "income"}),
}
# The rule that is found must pick nearly the planted rows: this share of those that either picks.
LEAST_OVERLAP = 0.7


def features(random: np.random.Generator) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "job": random.choice(["fixed", "freelance", "partime", "others"], ROWS),
            "income": random.normal(100, 30, ROWS),
            "age": random.integers(18, 70, ROWS),
            "debt": random.normal(size=ROWS),
            "assets": random.normal(size=ROWS),
        }
    )


def segments(table: pl.DataFrame, noise: Any, seed: int, **options: Any) -> list[Any]:
    y = units(seed) * (table["income"].to_numpy() / 15 + table["debt"].to_numpy() + noise)
    study = fw.select(table, y, models=["ridge"], test_size=0, seed=seed, jobs=1, **options)
    return list(study.result.diagnosis.slices)


def stays_quiet(seed: int, kind: str) -> bool:
    random = np.random.default_rng(seed)
    table, options = features(random), {}
    noise = random.standard_t(3, ROWS) if kind == "heavy tails" else random.normal(size=ROWS)
    if kind == "weights":
        options["weight"] = random.lognormal(size=ROWS)
    if kind == "weights that follow a column":
        options["weight"] = np.where(table["income"].to_numpy() >= 145, 10.0, 1.0)
    if kind == "groups":
        options["group"] = group = random.integers(GROUPS, size=ROWS)
        table, noise = table.with_columns(table["income", "age"][group]), noise + random.normal(size=GROUPS)[group]
    if kind == "time":
        options["time"] = np.arange(ROWS)
        table, noise = (
            table.with_columns(assets=lfilter([1], [1, -0.9], table["assets"])),
            lfilter([1], [1, -0.8], noise),
        )
    return not segments(table, noise, seed, **options)


def found_first(seed: int, kind: str) -> bool:
    random = np.random.default_rng(seed)
    table, (planted, columns) = features(random), PLANTED[kind]
    inside = table.select(planted).to_series().to_numpy()
    found = segments(table, random.normal(size=ROWS) * np.where(inside, 3, 1), seed)
    if not found or set(found[0].columns) != columns:
        return False
    rule = str(found[0].rule).replace("= partime", "= 'partime'")
    if rule.count("<") == 2 and " and " not in rule:
        low, _, column, _, high = rule.split()
        rule = f"{column} >= {low} and {column} < {high}"
    named = table.select(pl.sql_expr(rule)).to_series().to_numpy()
    return bool((named & inside).sum() >= LEAST_OVERLAP * (named | inside).sum())


def run() -> Iterator[Figure]:
    for kind in ("normal", "heavy tails", "weights", "weights that follow a column", "groups", "time"):
        yield share(f"no segment under equal noise ({kind})", over_data_sets(partial(stays_quiet, kind=kind)), 0.9)
    for kind in PLANTED:
        yield share(f"the planted segment is first ({kind})", over_data_sets(partial(found_first, kind=kind)), 0.9)
