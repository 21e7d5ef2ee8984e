"""Real results of the three verbs, small enough to make in a second or two."""

import numpy as np
import polars as pl
import pytest

import foldwise as fw
from tests.report.names import HOSTILE


@pytest.fixture(scope="session")
def predictions():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=600)
    return pl.DataFrame(
        {
            "y": np.where(rng.random(600) < 1 / (1 + np.exp(1 - 2 * signal)), "yes", "no"),
            "old": 1 / (1 + np.exp(1 - signal - rng.normal(size=600))),
            "new": 1 / (1 + np.exp(1 - 2 * signal)),
            "user": rng.integers(30, size=600),
            "month": rng.choice(["2026-01", "2026-02"], 600),
        }
    )


@pytest.fixture(scope="session")
def evaluation(predictions):
    options = {"group": "user", "by": "month", "cost": "fn=5,fp=1", "require": "auc>=0.99"}
    return fw.evaluate(predictions, "y", score=["old", "new"], **options).result


@pytest.fixture(scope="session")
def binary(credit_csv):
    return fw.select(credit_csv, "Status", models=["lasso"], cv=3, cost="fn=5,fp=1").result


@pytest.fixture(scope="session")
def regression():
    """One feature, and more noise at its upper end, so that there is a weak segment."""
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 1, 400)
    frame = pl.DataFrame({"a.b[0]": x, "</script>": np.sin(6 * x) + rng.normal(size=400) * np.where(x > 0.8, 0.8, 0.2)})
    return fw.select(frame, "</script>", models=["polynomial"], degree=range(1, 9)).result


@pytest.fixture(scope="session")
def multiclass():
    """Hostile text as the columns' names, and as the classes."""
    rng = np.random.default_rng(2)
    classes = rng.integers(4, size=300)
    columns = {name: rng.normal(size=300) + (classes == at % 4) for at, name in enumerate(HOSTILE)}
    frame = pl.DataFrame(columns | {"kind": np.array(HOSTILE)[classes]})
    return fw.select(frame, "kind", models=["ridge"], cv=3).result


@pytest.fixture(scope="session")
def drift():
    """Hostile text as the columns' names, as a column's levels, and as the periods."""
    rng = np.random.default_rng(3)

    def sample(shift):
        numbers = {name: rng.normal(shift * at, size=900) for at, name in enumerate(HOSTILE)}
        return pl.DataFrame(numbers | {"level": rng.choice(HOSTILE, 900), "period": rng.choice(HOSTILE[:4], 900)})

    return fw.drift(sample(0), sample(0.1), by="period").result
