"""Make the saved runs that every later release must open: `python -m scripts.write_saved_runs`.

A run that is there is a promise, and is never made again. Beside each study is what its model predicted for
`new.csv` before it was saved.
"""

import json
from contextlib import chdir
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldwise as fw
from foldwise.core.version import FORMAT
from foldwise.models.family import families

FOLDER = Path(__file__).parents[1] / "tests" / "store" / f"format{FORMAT}"
TARGETS = {"binary": "bad", "multiclass": "grade", "regression": "loss"}
FEATURES = ["debt", "opened", "city"]
ROWS = 90
SEEDS = 50
SMALL = {
    "ridge": {"alpha": [0.01, 0.1]},
    "lasso": {"alpha": [0.01, 0.1]},
    "elastic_net": {"alpha": [0.01, 0.1]},
    "polynomial": {"degree": [2], "alpha": [0.01]},
    "spline": {"alpha": [0.01]},
    "blend": {"alpha": [0.01], "models": ["ridge", "spline", "boosting", "blend"]},
}
# Studies for the parts of a result that the small ones lack. One number alone is also expanded in another basis.
EXTRAS = {
    "regression-curve": (
        "polynomial",
        "loss",
        {"features": ["debt"], "degree": "1:4", "diagnose": True, "nested": True},
    ),
    "binary-champion": (
        "lasso",
        "bad",
        SMALL["lasso"] | {"diagnose": True, "champion": "loss", "cost": "fp=1,fn=5", "metric": "auc"},
    ),
    "binary-untested": ("ridge", "bad", SMALL["ridge"] | {"test_size": 0}),
}
NEW_ROWS = "city,opened,debt\nOslo,2024-03-01,0.5\n北京,2024-11-20,-1.2\nLima,,2\n,2023-01-01,\nRome,2025-06-30,9\n"


def table() -> pl.DataFrame:
    """Numbers, dates and text, with missing values."""
    rng = np.random.default_rng(0)
    debt, days, city = rng.normal(size=ROWS), rng.integers(0, 365, ROWS), rng.integers(0, 3, ROWS)
    loss = debt + 2 * (abs(debt) > 1) + days / 200 + (city == 1) + rng.normal(scale=0.5, size=ROWS)
    columns = {
        "debt": np.where(rng.random(ROWS) < 0.05, np.nan, debt.round(2)),
        "opened": np.datetime64("2024-01-01") + days,
        "city": np.array(["Oslo", "北京", "Lima"])[city],
        "loss": loss.round(2),
        "bad": np.where(loss > np.median(loss), "yes", "no"),
        "grade": np.array(["A", "B", "C"])[np.searchsorted(np.quantile(loss, [1 / 3, 2 / 3]), loss)],
    }
    return pl.DataFrame(columns).fill_nan(None)


def study_of(family: str, target: str, options: dict) -> fw.Study:
    """A study that chose `family`. A blend must win its place, which it does with some seeds only."""
    small = {"features": FEATURES, "models": [family], "cv": 3, "diagnose": False}
    for seed in range(SEEDS):
        study = fw.select("loans.csv", target, **small | options, seed=seed, jobs=1)
        if study.chosen.family == family:
            return study
    raise RuntimeError(f"{family} was never chosen for {target}")


def users_estimators() -> dict[str, tuple[str, object]]:
    """Each with its target. They hold classes of ours, so their runs name the modules of those."""
    search = GridSearchCV(LogisticRegression(), {"C": [0.1, 1.0]}, scoring=fw.metrics.scorer("ks"), cv=2)
    return {
        "user-linear-regressor": ("loss", make_pipeline(StandardScaler(), fw.linear.LinearRegressor(alpha=0.1))),
        "user-linear-classifier": ("grade", make_pipeline(StandardScaler(), fw.linear.LinearClassifier(alpha=0.1))),
        "user-scorer": ("bad", make_pipeline(StandardScaler(), search)),
    }


def keep(name: str, outcome: fw.Study | fw.Evaluation | fw.Drift) -> None:
    (outcome.save(name) / "report.html").unlink()
    for file in Path(name).glob("*.json"):  # Indented, their curves would take tens of thousands of lines.
        file.write_text(json.dumps(json.loads(file.read_bytes()), separators=(",", ":")) + "\n")
    if isinstance(outcome, fw.Study):
        outcome.write_predictions("new.csv", Path(name, "recorded.csv"))


def main() -> None:
    if not Path("loans.csv").exists():
        table().write_csv("loans.csv")
        Path("new.csv").write_text(NEW_ROWS, encoding="utf-8")
    plans = {f"{task}-{f}": (f, TARGETS[task], SMALL.get(f, {})) for task, f in product(TARGETS, families())}
    for name, plan in (plans | EXTRAS).items():
        if not Path(name).exists():
            keep(name, study_of(*plan))
    for name, (target, estimator) in users_estimators().items():
        if not Path(name).exists():
            keep(name, study_of("mine", target, {"models": {"mine": estimator}}))
    if not Path("evaluate").exists():
        keep("evaluate", fw.evaluate("loans.csv", "bad", score="debt", group="city", require="auc>=0.5"))
    if not Path("drift").exists():
        keep("drift", fw.drift("loans.csv", "new.csv", by="city", bins=3))


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    with chdir(FOLDER):
        main()
