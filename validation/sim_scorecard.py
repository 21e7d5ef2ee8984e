"""What a scorecard keeps, drops and bends on tables whose truth is known, and whether its stated cost holds."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import expit

import foldwise as fw
from benchmarks.harness import Figure
from foldwise.data.dataset import Dataset
from foldwise.data.schema import Feature, Schema
from foldwise.models.scorecard.fitting import CardRules, fit_card
from validation.diagnosis_runs import over_data_sets, share

LEVELS, FRESH_ROWS = 60, 20_000
NAMES = ("rising", "valley", "noise")
SCHEMA = Schema(
    (*(Feature(name, "number") for name in NAMES), Feature("zip", "category", tuple(map(str, range(LEVELS)))))
)


def shapes(seed: int, rows: int) -> dict[str, bool]:
    random = np.random.default_rng(seed)
    X = np.column_stack([random.normal(size=(rows, 3)), random.integers(LEVELS, size=rows)])
    y = random.random(rows) < expit(-2 + 0.6 * X[:, 0] + 0.4 * X[:, 1] ** 2)
    fitted = fit_card(Dataset(X, y.astype(float), SCHEMA, 2), CardRules())
    rising, valley = (-np.diff(fitted.binned[j].bins.woe[:-2]) for j in (0, 1))
    return {
        "a rising column is kept, and rises": 0 not in fitted.dropped and bool((rising > 0).all()),
        "a valley is kept, and turns": 1 not in fitted.dropped and valley[0] < 0 < valley[-1],
        "a number of noise is dropped": 2 in fitted.dropped,
        f"{LEVELS} levels of noise are dropped": 3 in fitted.dropped,
    }


def cost_covers(seed: int) -> bool:
    """The truth is the two models' difference on fresh rows, once fitted to as many rows as a fold has."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(1500 + FRESH_ROWS, 4))
    chance = expit(-1 + X @ [1, 0.7, 0.4, 0])
    y = (random.random(len(X)) < chance).astype(int)
    select = partial(fw.select, test_size=0, cv=5, diagnose=False, jobs=1)
    stated = select(X[:1500], y[:1500], models=["scorecard", "linear"]).result.scorecard.cost[0]
    fitted = (select(X[:1200], y[:1200], models=name).model.pipeline.predictor for name in ("scorecard", "linear"))
    card, line = (fw.metrics.log_loss(y[1500:], each.predict(X[1500:])) for each in fitted)
    return stated.low <= card - line <= stated.high


def run() -> Iterator[Figure]:
    for rows in (1000, 5000):
        found = over_data_sets(partial(shapes, rows=rows), 200)
        for name in found[0]:
            yield share(f"{rows:,} rows: {name}", [each[name] for each in found], 0.85)
    yield share("the interval of the card's cost covers", over_data_sets(cost_covers), 0.9)
