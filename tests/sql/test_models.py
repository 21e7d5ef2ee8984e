"""Each database gives what `predict` gives."""

from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import foldwise as fw
from foldwise.core.losses import LINKS, find_loss
from foldwise.data.dataset import Dataset
from foldwise.data.reader import read_table
from foldwise.data.schema import Feature, Schema, learn_schema
from foldwise.models.boosting.fitting import Style
from foldwise.models.boosting.grid import BoostingGrid
from foldwise.models.calibration import Calibrated, CalibrationCurve
from foldwise.models.estimator import model_from
from foldwise.models.inspection import Inspection
from foldwise.models.linear.predictor import Columns, Linear
from foldwise.models.log_target import Exponential
from foldwise.models.pipeline import Pipeline
from foldwise.models.simple import Blend, Constant
from foldwise.models.sql.statement import statement_of
from foldwise.models.trees.binning import Binning
from foldwise.models.trees.predictor import Averaged, Trees

FORMAT1 = Path(__file__).parents[1] / "store" / "format1"
OLD_RUNS = ["binary-blend", "binary-polynomial", "multiclass-forest", "multiclass-spline", "regression-curve"]


def assert_gives(database, sql, rows, expected):
    database.load(rows.with_columns(row=pl.int_range(pl.len())))
    found = database.ask(sql).sort("row").drop("row")
    assert_frame_equal(found, expected, rel_tol=1e-9, abs_tol=1e-9)


def exported(pipeline, rows):
    predicted = model_from(pipeline).score_table(read_table(rows), Inspection(pipeline))
    return statement_of(pipeline, "data", ["row"], list).text, rows, pl.DataFrame(predicted)


@cache
def old_run(name):
    recorded, rows = pl.read_csv(FORMAT1 / name / "recorded.csv"), pl.read_csv(FORMAT1 / "new.csv")
    return fw.load(FORMAT1 / name).to_sql(keep="row"), rows, recorded.drop(rows.columns)


@pytest.mark.parametrize("name", OLD_RUNS)
def test_a_run_of_format_1_gives_its_recorded_values(database, name):
    assert_gives(database, *old_run(name))


def shop(rows, seed, days):
    """Every column matters, and has gaps."""
    rng = np.random.default_rng(seed)
    day, hour, branch = rng.choice(days, rows), rng.integers(24, size=rows), rng.integers(45 + seed, size=rows)
    size, kind = rng.integers(-20, 21, rows) / (10 + 10 * seed), rng.integers(5 + seed, size=rows)
    signal = np.sin(2 * size) + np.cos(branch) + kind % 2 + (day % 7 > 4) + np.sin(day * day) + hour / 12 - 1.5
    columns = {
        "size": size,
        "kind": [f"k{each}" for each in kind],
        "branch": [f"b{each}" for each in branch],
        "when": [datetime(2023, 1, 1) + timedelta(int(d), hours=int(h)) for d, h in zip(day, hour, strict=True)],
    }
    gaps = (pl.when(pl.Series(rng.random(rows) > 0.08)).then(pl.col(name)) for name in columns)
    return pl.DataFrame(columns).select(gaps), signal + rng.normal(size=rows) / 4


TRAINING, SIGNAL = shop(500, 0, np.arange(0, 400, 9))
# With unseen levels, numbers that lie on the bins' edges, and days from long before training to long after.
NEW = pl.concat([TRAINING.head(40), shop(160, 1, np.arange(-100, 1200))[0]])
GRADES = np.array(["low", "mid", "high"])[np.digitize(SIGNAL, [-0.6, 0.6])]
PLAIN = {"drop": ["when", "branch"], "alpha": [0.01]}
CHOICES = {
    "scorecard": (
        SIGNAL > 0,
        {"models": ["scorecard"], "special": {"size": [0.5]}, "base_rate": 0.1, "drop": ["when"]},
    ),
    "first class is positive": (SIGNAL > 0, {"models": ["lasso"], "positive": False, "threshold": 0.3, **PLAIN}),
    "costs": (
        GRADES,
        {"models": ["ridge"], "classes": ["low", "mid", "high"], "cost": [[0, 1, 2], [3, 0, 1], [9, 6, 0]], **PLAIN},
    ),
    "polynomial": (SIGNAL, {"models": ["polynomial"], "degree": [3], "drop": ["branch"], "alpha": [0.01]}),
    "derived exposure": (
        np.exp(SIGNAL).round(),
        {
            "models": ["ridge"],
            "loss": "poisson",
            "exposure": "years",
            "derive": {"years": "coalesce(abs(size), 0) + 1"},
            **PLAIN,
        },
    ),
}


@cache
def selected(name):
    y, options = CHOICES[name]
    study = fw.select(TRAINING.with_columns(y=y), "y", **options, cv=2, test_size=0, diagnose=False, jobs=1)
    assert study.chosen.family == options["models"][0]
    return study.to_sql(keep=["row"]), NEW, study.predict(NEW, anyway=True).drop(NEW.columns)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", CHOICES)
def test_a_selected_model(database, name):
    assert_gives(database, *selected(name))


@cache
def boosted(classes):
    """A blend of every way to code levels, one of them averaged and started from an additive model."""
    table = read_table(TRAINING)
    schema = learn_schema(table, TRAINING.columns)
    y = np.digitize(SIGNAL, [-0.6, 0.6][: classes - 1]) * 1.0 if classes else np.exp(SIGNAL)
    data, loss = Dataset(schema.encode(table), y, schema, classes), find_loss("log" if classes else "gamma")

    def fit(rows, **style):
        return BoostingGrid.of(Style(8, 0.3, columns=1.0, **style), (0, 5), loss, 0).fit(data.take(rows), 0)

    halves = Averaged(tuple(fit(np.arange(at, at + 400), from_additive=classes < 3) for at in (0, 100)))
    others = (fit(np.arange(500), levels=coding) for coding in ("sets", "counts"))
    names = ("a", "b", "c")[:classes]
    blend = Blend((halves, *others), np.array([0.5, 0.3, 0.2]))
    return exported(Pipeline(schema, blend, names, names, *([1, 0.6] if classes == 2 else [])), NEW)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_blend_of_boosted_models(database, classes):
    assert_gives(database, *boosted(classes))


def line(slopes, link):
    none = np.empty(0, dtype=np.int64)
    design = Columns(np.array([0]), np.zeros(1), none, none, none)
    return Linear(design, np.array([slopes]), np.zeros(np.shape(slopes)), link)


def on_x(predictor, classes=0, **parts):
    names = tuple(f"c{at}" for at in range(classes))
    parts |= {"positive": 1, "threshold": 0.5} if classes == 2 else {}
    return Pipeline(Schema((Feature("x", "number"),)), predictor, names, names, **parts)


BENT = CalibrationCurve(np.array([0.01, 2.0, 0.5, 0.02]), 0.3, np.array([-15.0, 1.0, 3.0]))
EXTREMES = {
    **{link: on_x(line(1.0, link), 2 * (link == "logit")) for link in LINKS},
    "logarithm of the target": on_x(Exponential(line(1.0, "identity"), 1.1)),
    "bent calibration": on_x(Calibrated(Blend((line(1.0, "logit"),) * 3, np.array([0.7, 0.2, 0.1])), BENT), 2),
    "tempered classes": on_x(
        Calibrated(line([0, 1.0, -2], "logit"), CalibrationCurve(np.array([0.4]), cushion=1e-3)), 3
    ),
    "many tied classes": on_x(line(np.arange(23) % 12 - 5.0, "logit"), 23),
    "tied costs": on_x(line([0, 1.0, -1], "logit"), 3, costs=1 - np.eye(3)),
    "trivial": on_x(Constant(np.array([0.5])), 2),
}


@pytest.mark.parametrize("name", EXTREMES)
def test_extreme_scores_and_ties(database, name):
    rows = pl.DataFrame({"x": [-1e9, -800, -40, -12, -1, 0, 0.5, 2, 12, 40, 800, 1e9, None]})
    assert_gives(database, *exported(EXTREMES[name], rows))


def tree_on_x(threshold, left, right):
    """Splits on the bins of x, which are its whole part. Children beyond the splits are leaves, of unlike values."""
    splits, leaves, first = np.arange(len(left)), np.arange(len(left) + 1), np.zeros(1, dtype=np.int32)
    return Trees(
        Binning(np.array([0]), np.array([False]), np.array([0, 254]), np.arange(254) + 0.5),
        roots=first,
        output=first,
        feature=np.r_[0 * splits, 0 * leaves - 1],
        threshold=np.r_[threshold, 0 * leaves].astype(np.uint8),
        missing_left=np.r_[splits % 2 == 1, leaves < 0],
        left=np.r_[left, leaves],
        right=np.r_[right, 0 * leaves],
        leaves=leaves[:, None] * 1.0,
        base=np.zeros(1),
        link="identity",
        classes=splits[:0],
        n_classes=0,
    )


EVERY_BIN = pl.DataFrame({"x": [*range(256), None]})


def test_a_tree_far_deeper_than_the_parsers_allow(database):
    """Each split sheds the lowest or the highest bin into a leaf, by turns."""
    turn = np.arange(250)
    onward, shed, odd = np.append(turn[1:], 500), 250 + turn, turn % 2 == 1
    tree = tree_on_x(
        np.where(odd, 249 - turn // 2, turn // 2), np.where(odd, onward, shed), np.where(odd, shed, onward)
    )
    assert_gives(database, *exported(on_x(tree), EVERY_BIN))


def test_a_tree_that_is_deep_on_every_side(sqlite):
    split = np.arange(2**13 - 1)
    tree = tree_on_x(np.random.default_rng(0).integers(254, size=len(split)), 2 * split + 1, 2 * split + 2)
    sql, rows, expected = exported(on_x(tree), EVERY_BIN)
    assert_gives(sqlite, f"SELECT * FROM (SELECT * FROM ({sql}) AS inner_query) AS outer_query", rows, expected)
