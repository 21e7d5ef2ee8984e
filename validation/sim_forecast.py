"""The learning curve's forecast from `select`, against a fit to twice the rows, really drawn."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn import metrics
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import foldwise as fw
from benchmarks.harness import Figure
from validation.diagnosis_runs import over_data_sets, share, units

UNSEEN_ROWS = 10_000


@dataclass(frozen=True)
class World:
    """`families` is the name of ours that fits as `peer` does; without one, `select` is given the peer itself."""

    rows: int
    columns: int
    truth: Callable[[Any], Any]
    peer: Any
    family: str | None = None
    metric: str = "mse"

    def draw(self, rows: int, random: np.random.Generator, scale: float) -> tuple[Any, Any]:
        X = random.normal(size=(rows, self.columns))
        if self.metric == "mse":
            return X, scale * (self.truth(X) + random.normal(size=rows))
        return X, (random.random(rows) < expit(self.truth(X))).astype(int)

    def score(self, train: tuple[Any, Any], X: Any, y: Any) -> float:
        """A new fit's score, by scikit-learn alone."""
        fitted = clone(self.peer).fit(*train)
        if self.metric == "mse":
            return float(metrics.mean_squared_error(y, fitted.predict(X)))
        measure = metrics.log_loss if self.metric == "log_loss" else metrics.roc_auc_score
        return float(measure(y, fitted.predict_proba(X)[:, 1]))


def plane(X: Any) -> Any:
    return 2 * X.sum(axis=1) / np.sqrt(X.shape[1])


def waves(X: Any) -> Any:
    return 3 * np.sin(2 * X[:, 0]) + 2 * X[:, 1] * X[:, 2]


WORLDS = {
    "least squares, 3 columns": World(500, 3, plane, LinearRegression(), "linear"),
    "least squares, 40 columns": World(200, 40, plane, LinearRegression(), "linear"),
    "neighbours": World(500, 3, waves, KNeighborsRegressor()),
    "a tree": World(800, 3, waves, DecisionTreeRegressor(min_samples_leaf=5, random_state=0)),
    "logistic, log loss": World(400, 20, plane, LogisticRegression(), metric="log_loss"),
    "logistic, AUC": World(400, 20, plane, LogisticRegression(), metric="auc"),
}


def trial(seed: int, world: World) -> tuple[bool, str, float, float, float]:
    """Whether the range held; `more_data`; the forecast gain, the real one and the range's width, as shares."""
    random, scale = np.random.default_rng(seed), units(seed)
    models = [world.family] if world.family else {"peer": world.peer}
    table = world.draw(world.rows, random, scale)
    study = fw.select(*table, models=models, metric=world.metric, test_size=0, seed=seed, jobs=1)
    curve = study.result.diagnosis.learning_curve
    ahead, unseen = curve.forecast, world.draw(UNSEEN_ROWS, random, scale)
    X, y = world.draw(ahead.rows, random, scale)
    twice, once = (world.score((X[:rows], y[:rows]), *unseen) for rows in (ahead.rows, ahead.rows // 2))
    error = 1 - once if world.metric == "auc" else once
    gain = (twice - once if world.metric == "auc" else once - twice) / error
    return ahead.low <= twice <= ahead.high, curve.more_data, ahead.gain, gain, (ahead.high - ahead.low) / error


def run() -> Iterator[Figure]:
    for name, world in WORLDS.items():
        held, answers, forecast, real, width = zip(*over_data_sets(partial(trial, world=world)), strict=True)
        yield share(f"{name}: the error at twice the rows is in the range", list(held), 0.8)
        counts = ", ".join(f"{answer} {answers.count(answer)}" for answer in ("helps", "unclear", "no"))
        gains = f"gain forecast {np.mean(forecast):.1%}, real {np.mean(real):.1%}"
        yield Figure(f"{name}: more_data", f"{counts}; {gains}; range {np.median(width):.0%} of the error wide")
