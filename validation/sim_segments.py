"""Segments: none for a correct model, and a planted one among the first two, with its kind."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression

import foldwise as fw
from benchmarks.harness import Figure
from validation.diagnosis_runs import over_data_sets, share, units

ROWS, CLASS_ROWS, GROUPS = 800, 3000, 80
CORRECT = (
    "normal errors",
    "heavy tails",
    "skewed errors",
    "skewed errors that grow with the value",
    "weights",
    "weights that follow a column",
    "groups",
    "time",
    "logistic",
    "logistic, 4% positives",
    "logistic, in groups",
    "three classes",
)
PARTIME = pl.col("job") == "partime"
# The kind, whether the target is a class, the rows, and their columns.
PLANTED = {
    "thrice the noise in a level": ("noisy", False, PARTIME, {"job"}),
    "thrice the noise in a tail": ("noisy", False, pl.col("debt") >= 1, {"debt"}),
    "thrice the noise in two columns": ("noisy", False, PARTIME & (pl.col("age") < 40), {"job", "age"}),
    "a shift in a range": ("biased", False, pl.col("age").is_between(35, 46), {"age"}),
    "a shift in a level and a cut": ("biased", False, PARTIME & (pl.col("age") < 40), {"job", "age"}),
    "a shift in two cuts": ("biased", False, (pl.col("assets") >= 0.3) & (pl.col("age") < 40), {"assets", "age"}),
    "random labels in a level": ("noisy", True, PARTIME, {"job"}),
    "shifted odds in a level and a cut": ("biased", True, PARTIME & (pl.col("age") < 40), {"job", "age"}),
}
SHIFT = 2.5
# Of the rows that the rule picks, and of the planted rows, at least these shares must be in both.
LEAST_PURITY, LEAST_REACH = 0.7, 0.5


def features(random: np.random.Generator, rows: int) -> tuple[pl.DataFrame, Any]:
    """A table, and the plane that its target follows."""
    table = pl.DataFrame(
        {
            "job": random.choice(["fixed", "freelance", "partime", "others"], rows),
            "income": random.normal(100, 30, rows),
            "age": random.integers(18, 70, rows),
            "debt": random.normal(size=rows),
            "assets": random.normal(size=rows),
        }
    )
    return table, plane(table)


def plane(table: pl.DataFrame) -> Any:
    return (table["income"].to_numpy() - 100) / 15 + table["debt"].to_numpy()


def segments(table: pl.DataFrame, y: Any, seed: int, **options: Any) -> list[Any]:
    """The search that `select` runs, without its curves and trials, which would only take time here."""
    model = LinearRegression() if y.dtype.kind == "f" else LogisticRegression(solver="newton-cholesky")
    with warnings.catch_warnings(action="ignore"):  # That "job" is given to the model as indicators.
        return list(fw.diagnosis.weak_segments(model, table, y, seed=seed, jobs=1, **options))


def stays_quiet(seed: int, case: str) -> bool:
    random = np.random.default_rng(seed)
    rows = CLASS_ROWS if "4%" in case else ROWS
    (table, truth), noise = features(random, rows), random.normal(size=rows)
    options: dict[str, Any] = {}
    if "groups" in case:
        options["group"] = group = random.integers(GROUPS, size=rows)
        table, shared = table.with_columns(table["income", "age"][group]), random.normal(size=GROUPS)[group]
        truth = plane(table) + shared
    if case.startswith("logistic"):
        return not segments(table, random.random(rows) < expit(truth - 5 * ("4%" in case)), seed, **options)
    if case == "three classes":
        odds = np.column_stack([truth, table["assets"], np.zeros(rows)])
        return not segments(table, np.array(list("abc"))[(odds + random.gumbel(size=odds.shape)).argmax(axis=1)], seed)
    if case == "heavy tails":
        noise = random.standard_t(3, rows)
    if case.startswith("skewed"):
        noise = (np.exp(noise) - np.exp(0.5)) * (np.exp(truth / 4) if "grow" in case else 1)
    if case == "weights":
        options["weight"] = random.lognormal(size=rows)
    if case == "weights that follow a column":
        options["weight"] = np.where(table["income"].to_numpy() >= 145, 10.0, 1.0)
    if case == "time":
        options["time"] = np.arange(rows)
        table = table.with_columns(assets=lfilter([1], [1, -0.9], table["assets"]))
        noise = lfilter([1], [1, -0.8], noise)
    return not segments(table, units(seed) * (truth + noise), seed, **options)


def is_found(seed: int, case: str) -> bool:
    random, (kind, classes, planted, columns) = np.random.default_rng(seed), PLANTED[case]
    table, truth = features(random, CLASS_ROWS if classes else ROWS)
    inside = table.select(planted).to_series().to_numpy()
    truth = truth + SHIFT * inside * (kind == "biased")
    noisy = inside & (kind == "noisy")
    if classes:
        y = random.random(len(table)) < np.where(noisy, 0.5, expit(truth))
    else:
        y = units(seed) * (truth + random.normal(size=len(table)) * np.where(noisy, 3, 1))
    named = [
        rows_of(s.rule, table) for s in segments(table, y, seed)[:2] if (s.kind, set(s.columns)) == (kind, columns)
    ]
    return any(inside[rows].mean() >= LEAST_PURITY and rows[inside].mean() >= LEAST_REACH for rows in named)


def rows_of(rule: str, table: pl.DataFrame) -> Any:
    """The rows that a rule picks, read as a person would read it."""
    for level in table["job"].unique():
        rule = rule.replace(f"= {level}", f"= '{level}'")
    if rule.count("<") == 2 and " and " not in rule:
        low, _, column, _, high = rule.split()
        rule = f"{column} >= {low} and {column} < {high}"
    return table.select(pl.sql_expr(rule)).to_series().to_numpy()


def run() -> Iterator[Figure]:
    for case in CORRECT:
        yield share(f"a correct model gets no segment ({case})", over_data_sets(partial(stays_quiet, case=case)), 0.9)
    for case, (kind, *_) in PLANTED.items():
        yield share(f"{case} is among the first two, as {kind}", over_data_sets(partial(is_found, case=case)), 0.9)
