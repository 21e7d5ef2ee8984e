"""Whether early stopping, learnt encodings and the adaptive search flatter `cv` or the headline.

Each table has a column of 300 levels that is pure noise, and enough rows for boosting and the network to stop early.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
from joblib import Parallel, delayed

import foldwise as fw
from benchmarks.harness import Figure

ROWS, FRESH_ROWS, LEVELS = 1200, 10_000, 300
TABLES = {"bbc": 60, "nested": 20}
# An effort of 2 adds a style that follows the leader.
SEARCH = {"models": "boosting,network,blend", "effort": 2, "cv": 3, "test_size": 0, "diagnose": False, "jobs": 1}


def draw(rng, rows, signal):
    a, b, c = rng.normal(size=(3, rows))
    y = signal * (a + np.sin(2 * b) + 0.5 * a * c) + rng.normal(size=rows)
    return pl.DataFrame({"a": a, "b": b, "c": c, "shop": [f"s{k}" for k in rng.integers(LEVELS, size=rows)], "y": y})


def outcome(seed, signal, method):
    """The winner's own cv and the headline, each less the truth, and whether the interval holds the truth.

    The noise of the table's own rows is known, so it is taken out of the first two. That makes them far more exact.
    """
    rng = np.random.default_rng([seed, int(signal)])
    table, fresh = draw(rng, ROWS, signal), draw(rng, FRESH_ROWS, signal)
    study = fw.select(table, "y", seed=seed, nested=method == "nested", **SEARCH)

    def noise(rows):
        a, b, c, y = (rows[name].to_numpy() for name in "abcy")
        return np.mean((y - signal * (a + np.sin(2 * b) + 0.5 * a * c)) ** 2)

    truth = 1 + np.mean((study.model.predict(fresh) - fresh["y"].to_numpy()) ** 2) - noise(fresh)
    expected = truth + noise(table) - 1
    return (
        study.chosen.cv - expected,
        study.estimate.value - expected,
        study.estimate.low <= truth <= study.estimate.high,
    )


def run() -> Iterator[Figure]:
    for signal, name in (0.0, "noise"), (1.0, "signal"):
        for method, count in TABLES.items():
            own, bias, covers = np.mean(Parallel(-1)(delayed(outcome)(s, signal, method) for s in range(count)), axis=0)
            measured = f"{bias:+.4f} (the winner's own cv: {own:+.4f})"
            yield Figure(f"{name}, {method}: MSE less the truth", measured, "over -0.005", bias > -0.005)
            yield Figure(f"{name}, {method}: coverage of {count}", f"{covers:.0%}", "88%", covers >= 0.88)
