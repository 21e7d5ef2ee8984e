"""Make this release's saved runs, which every later one must open: `python -m scripts.write_saved_runs`.

A run that is there is a promise, and is never made again. Beside each study is what its model predicted for
`new.csv`, with the options in `asked.json`. Together the studies hold every kind of part.
"""

import json
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldwise as fw
from foldwise.core.version import VERSION

FOLDER = Path(__file__).parents[1] / "tests" / "store" / f"release-{VERSION}"
ROWS = 400
SMALL = {"features": ["debt", "opened", "city"], "cv": 2, "effort": 0.25, "diagnose": False, "jobs": 1}
WITH_TEXT = {"features": ["debt", "opened", "city", "note"], "text": "note"}
NUMBERS = {"features": ["debt", "years"]}
REASONS, INTERVAL = {"reasons": 1}, {"interval": 0.8}
# Each study's target, its options, and those of `predict`.
STUDIES = {
    "boosting-text": ("loss", WITH_TEXT | {"models": "boosting", "cv": 3}, INTERVAL),
    "spline-text": ("bad", WITH_TEXT | {"models": "spline", "alpha": [1], "calibrate": True}, REASONS),
    "ridge-text": ("loss", WITH_TEXT | {"models": "ridge", "alpha": [0.1]}, {}),
    "network": ("grade", {"models": "network", "classes": "C,B,A"}, {}),
    "scorecard": ("bad", {"models": "scorecard", "special": "debt=-9", "by": "city", "cost": "fn=5,fp=1"}, REASONS),
    "exposure": ("claims", {"models": "ridge", "alpha": [0.1], "loss": "poisson", "exposure": "years"}, INTERVAL),
    "logarithm": (
        "amount",
        NUMBERS | {"models": "lasso", "transform": "log", "derive": "yearly=debt/years", "diagnose": True},
        INTERVAL | REASONS,
    ),
    "monotone": ("loss", NUMBERS | {"models": "boosting", "monotone": "debt=+"}, REASONS),
    "user": (
        "bad",
        {"features": ["years"], "models": {"mine": make_pipeline(StandardScaler(), LogisticRegression())}},
        {},
    ),
}
NEW_ROWS = """city,opened,debt,years,note
Oslo,2024-03-01,0.5,1,paid late again
北京,2024-11-20,-1.2,2,按时 还款
Lima,,2,0.5,
,2023-01-01,,3,never seen words
Rome,2025-06-30,-9,1.5,paid on time
"""


def table() -> pl.DataFrame:
    """Numbers, dates, categories and free text, with missing values."""
    rng = np.random.default_rng(0)
    debt, days, city = rng.normal(size=ROWS), rng.integers(0, 500, ROWS), rng.integers(0, 3, ROWS)
    years, late = rng.uniform(0.5, 3, ROWS), rng.random(ROWS) < 0.3
    loss = debt + 2 * (abs(debt) > 1) + (days % 7 > 4) + (city == 1) + late
    loss += rng.normal(scale=0.2 + 0.3 * years**2)
    words = ["paid", "on", "time", "again", "called", "按时", "还款"]
    columns = {
        "debt": np.where(rng.random(ROWS) < 0.05, np.nan, debt.round(2)),
        "opened": np.datetime64("2024-01-01") + days,
        "city": np.array(["Oslo", "北京", "Lima"])[city],
        "years": years.round(1),
        "note": [" ".join([*rng.choice(words, 3), *["late"] * int(each)]) for each in late],
        "loss": loss.round(2),
        "amount": np.exp(loss / 3).round(2),
        "claims": rng.poisson(years * np.exp(debt / 2)),
        "bad": np.where(loss > np.median(loss), "yes", "no"),
        "grade": np.array(["A", "B", "C"])[np.searchsorted(np.quantile(loss, [1 / 3, 2 / 3]), loss)],
    }
    return pl.DataFrame(columns).fill_nan(None)


def keep(name: str, outcome: fw.Study | fw.Evaluation | fw.Drift | fw.RunComparison) -> None:
    (outcome.save(name) / "report.html").unlink()
    for file in Path(name).glob("*.json"):  # Indented, their curves would take tens of thousands of lines.
        file.write_text(json.dumps(json.loads(file.read_bytes()), separators=(",", ":")) + "\n")


def main() -> None:
    if not Path("loans.csv").exists():
        table().write_csv("loans.csv")
        Path("new.csv").write_text(NEW_ROWS, encoding="utf-8")
    for name, (target, options, asked) in STUDIES.items():
        if not Path(name).exists():
            keep(name, study := fw.select("loans.csv", target, **SMALL | options))
            study.write_predictions("new.csv", Path(name, "recorded.csv"), **asked)
            Path(name, "asked.json").write_text(json.dumps(asked) + "\n")
    others = {
        "evaluate": lambda: fw.evaluate("loans.csv", "bad", score="debt", group="city", top=3, features=["years"]),
        "drift": lambda: fw.drift("scorecard", "loans.csv", by="city"),
        "compare": lambda: fw.compare("scorecard", "user"),
    }
    for name, make in others.items():
        if not Path(name).exists():
            keep(name, make())


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    with chdir(FOLDER):
        main()
