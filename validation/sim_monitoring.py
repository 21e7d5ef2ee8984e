"""Drift from a run is quiet on rows like the training rows, whatever the model, and finds a model that got worse."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

import foldwise as fw
from benchmarks.harness import Figure
from foldwise.data.reader import read_table
from validation.diagnosis_runs import share

QUICK: dict[str, Any] = {"diagnose": False, "jobs": 1, "effort": 0.5}
MODELS = {"forest": "forest", "boosting": "boosting", "blend": "ridge,spline,boosting,forest,blend", "ridge": "ridge"}
# Each case's rows, the strength of its signal, its kind of target, and what else `select` is given.
CASES: list[tuple[int, float, str, dict[str, Any]]] = [
    (500, 0.4, "classes", {}),
    (1500, 1.5, "classes", {}),
    (2000, 1.0, "rare", {}),
    (800, 1.0, "skewed", {"test_size": 0}),
    (1000, 1.0, "classes", {"time": "t"}),
    (600, 1.0, "levels", {"refit": True}),
    (1000, 1.5, "idle", {}),
]
NEW_ROWS = 4000
RUNS, MONTHS = 100, 6


def table(rng: np.random.Generator, rows: int, strength: float, kind: str) -> pl.DataFrame:
    """Correlated numbers and two categories. With `levels` there are only the categories, so most scores are tied."""
    x = 0.8 * rng.normal(size=(5, rows)) + 0.6 * rng.normal(size=rows)
    shop, job = rng.integers(6, size=rows), rng.integers(3, size=rows)
    if kind == "idle":  # Dormant accounts, which are all alike.
        x, shop, job = (each * active for active in [rng.random(rows) < 0.6] for each in (x, shop, job))
    signal = shop / 3 - 0.8 + (job == 1) * (shop > 2)
    signal = strength * (signal if kind == "levels" else signal + x[0] + x[1] * x[2] / 2 + np.sin(2 * x[3]))
    y = rng.random(rows) < expit(signal - (4.5 if kind == "rare" else 1))
    columns = {} if kind == "levels" else {f"x{j}": values for j, values in enumerate(x)}
    target = np.exp((signal + rng.normal(size=rows)) / 2) if kind == "skewed" else y.astype(int)
    return pl.DataFrame(
        columns | {"shop": np.array(list("abcdef"))[shop], "job": np.array(list("uvw"))[job], "y": target}
    )


def references(seed: int, models: str) -> list[float]:
    """The score's PSI on unshifted rows: ours, then against the fitted, the out-of-fold and the test scores."""
    (rows, strength, kind, options), rng = CASES[seed % len(CASES)], np.random.default_rng(seed)
    train, new = table(rng, rows, strength, kind), table(rng, NEW_ROWS, strength, kind).drop("y")
    train = train.with_row_index("t") if "time" in options else train
    study = fw.select(train, "y", models=models, **QUICK, **options)
    name, ours = next(iter(fw.drift(study, new).columns.items()))
    saved, pipeline = study.predictions, study.model.pipeline
    fitted, now = (pipeline.predictor.predict(pipeline.schema.encode(read_table(t))) for t in (train, new))
    others = [
        fitted[saved.filter(split="validation")["row"]],
        *(saved.filter(split=s)[name] for s in ("validation", "test")),
    ]
    return [ours.psi, *(fw.metrics.psi(each, now) if len(each) else np.nan for each in others)]


def alarms(seed: int, kind: str) -> list[bool]:
    """Whether the metric is called worse: with 40 rows a month, with 1,000, and then if the last month's is noise."""
    rng = np.random.default_rng(seed)
    study = fw.select(table(rng, 1000, 1.0, kind), "y", models="linear", cv=2, diagnose=False, jobs=1)
    found = []
    for rows, spoilt in ((40, False), (1000, False), (300, True)):
        new = table(rng, MONTHS * rows, 1.0, kind).with_columns(month=np.arange(MONTHS * rows) // rows)
        shuffled = pl.when(pl.col("month") == MONTHS - 1).then(pl.col("y").shuffle(seed)).otherwise("y")
        result = fw.drift(study, new.with_columns(y=shuffled) if spoilt else new, by="month", columns="job")
        found.append(any(each.code == "worse_than_test" and each.status == "flagged" for each in result.findings))
    return found


def scores() -> Iterator[Figure]:
    for number, (name, models) in enumerate(MODELS.items()):
        psi = np.array([references(number * len(CASES) + at, models) for at in range(len(CASES))])
        ours, fitted, out_of_fold, test = np.nanmax(psi, axis=0)
        measured = f"{ours:.3f} (fitted rows {fitted:.3f}, out of fold {out_of_fold:.3f}, test rows {test:.3f})"
        yield Figure(
            f"the score's largest PSI on {len(CASES)} unshifted tables ({name})", measured, "under 0.1", ours < 0.1
        )


def scorecards() -> Iterator[Figure]:
    psi = [
        references(seed, "scorecard")[0] for seed in range(2 * len(CASES)) if CASES[seed % len(CASES)][2] != "skewed"
    ]
    name = f"the score's largest PSI on {len(psi)} unshifted tables (scorecard)"
    yield Figure(name, f"{max(psi):.3f}", "under 0.1", max(psi) < 0.1)


def metrics() -> Iterator[Figure]:
    for kind in ("classes", "skewed"):
        small, large, spoilt = np.array([alarms(seed, kind) for seed in range(RUNS)]).T
        yield share(f"no false alarm with 40 rows a month ({kind})", list(~small), 0.95)
        yield share(f"no false alarm with 1,000 rows a month ({kind})", list(~large), 0.95)
        yield Figure(f"a month of 300 rows whose target is noise is found ({kind})", f"{spoilt.mean():.0%} of {RUNS}")


def tripled(seed: int) -> bool:
    """Whether 1,000 rows are called worse once their skewed target is three times as large."""
    rng = np.random.default_rng(seed)
    study = fw.select(table(rng, 1000, 1.0, "skewed"), "y", models="linear", cv=2, diagnose=False, jobs=1)
    result = fw.drift(study, table(rng, 1000, 1.0, "skewed").with_columns(pl.col("y") * 3), columns="job")
    return any(each.code == "worse_than_test" and each.status == "flagged" for each in result.findings)


def run() -> Iterator[Figure]:
    yield from scores()
    yield from scorecards()
    yield from metrics()
    yield share("a tripled target is found (skewed)", [tripled(seed) for seed in range(RUNS // 2)], None)
