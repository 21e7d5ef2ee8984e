"""--monotone holds for the final prediction, on rows whose true effects go the other way or turn."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy.optimize import linprog, lsq_linear, minimize
from scipy.sparse import csr_array
from sklearn.linear_model import Ridge

import foldwise as fw
from foldwise.core.losses import ABSOLUTE, LOG, SQUARED, find_loss
from foldwise.data.dataset import Dataset
from foldwise.data.reader import read_table
from foldwise.data.schema import Feature, Schema
from foldwise.data.splits.kfold import kfold
from foldwise.linear.problem import Problem
from foldwise.linear.solve import solve
from foldwise.linear.sparse import SparseProblem
from foldwise.models.boosting.fitting import Style, boosted
from foldwise.models.family import families
from foldwise.models.grid import FamilyOptions

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.core.errors.UnlikeTrainingWarning")

ROWS, SWEPT_ROWS, POINTS = 400, 40, 60
# The truth is U-shaped in `u`, falls in `against`, rises in `along` and has a weekly wave in `day`.
ASKED = {"u": "-", "against": "+", "along": "+", "day": "+"}
QUICK = {"diagnose": False, "jobs": 1, "cv": 2, "test_size": 0}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    u, against, along, free = rng.uniform(1, 5, (4, ROWS))
    day, shop = rng.integers(0, 90, ROWS), rng.integers(0, 4, ROWS)
    score = (u - 3) ** 2 - against + along * (shop > 0) + np.sin(3 * free) + (day % 7 > 4) + rng.normal(0, 0.5, ROWS)
    columns = {"u": np.where(rng.random(ROWS) < 0.1, np.nan, u), "against": against, "along": along, "free": free}
    columns |= {"day": np.datetime64("2024-01-01") + day, "shop": np.array(list("abcd"))[shop]}
    return pl.DataFrame(columns | {"y": np.exp(score / 3)})


def worst_step(predict, rows, column, sign, values=None):
    """The largest move against the sign, as each row's cell sweeps over and beyond its column's range."""
    if values is None and column == "day":
        values = np.datetime64("2023-12-20") + 2 * np.arange(POINTS)
    values = np.linspace(-1, 7, POINTS) if values is None else values
    swept = rows.head(SWEPT_ROWS).drop(column).join(pl.DataFrame({column: values}), how="cross", maintain_order="left")
    return (np.diff(predict(swept).reshape(SWEPT_ROWS, -1)) * (-1 if sign == "+" else 1)).max()


def dataset(table, loss, directed=True, dates=True):
    signs = {name: int(sign + "1") * directed for name, sign in ASKED.items()}
    features = [Feature(name, "number", direction=signs.get(name, 0)) for name in ("u", "against", "along", "free")]
    features += [Feature("shop", "category", tuple("abcd")), *[Feature("day", "date", direction=signs["day"])] * dates]
    schema, y = Schema(tuple(features)), table["y"].to_numpy()
    y = (y > np.median(y)).astype(float) if loss == LOG else y
    return Dataset(schema.encode(read_table(table)), y, schema, 2 * (loss == LOG))


def worst_of(predictor, data, table):
    def predict(rows):
        return predictor.predict(data.schema.encode(read_table(rows)))

    used = [feature.name for feature in data.schema.features]
    return max(worst_step(predict, table, name, sign) for name, sign in ASKED.items() if name in used)


@pytest.mark.parametrize(
    ("name", "loss"),
    [
        *product([name for name, family in families().items() if family.monotone], ["log", "squared"]),
        *product(["linear", "spline", "boosting", "forest"], ["poisson", "absolute"]),
    ],
)
def test_every_family_that_says_so_obeys(table, name, loss):
    family, loss = families()[name], find_loss(loss)
    # Dates with parts give the spline its sparse design.
    for dates in (True, False)[: 1 + (name == "spline")]:
        data = dataset(table, loss, dates=dates)
        if data.task in family.tasks:
            grid = family.grids(data, kfold(ROWS, 2, 0), FamilyOptions(loss, named=True))[-1]
            fitted = grid.fit(data, min(len(grid.settings) - 1, 4 if family.boosted else 20))
            assert worst_of(fitted, data, table) < 1e-12
            assert np.corrcoef(fitted.predict(data.X), data.y)[0, 1] > 0.25


@pytest.mark.parametrize("loss", [LOG, ABSOLUTE])
@pytest.mark.parametrize(
    "style",
    [Style(8, 0.2, from_additive=True), Style(16, 0.2, "sets", by_split=True), Style(12, 0.2, random_cuts=True)],
)
def test_every_style_of_boosting_obeys_and_would_not_unasked(table, style, loss):
    held, free = dataset(table, loss), dataset(table, loss, directed=False)
    assert worst_of(boosted(held, loss, style, 30, 0)[0], held, table) < 1e-12
    assert worst_of(boosted(free, loss, style, 30, 0)[0], free, table) > 0.02


def test_boosting_finds_the_quantile_under_constraints():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, (3000, 1))
    data = Dataset(x, 10 * x[:, 0] ** 2 + rng.normal(size=3000), Schema((Feature("x", "number", direction=1),)))
    fitted = boosted(data, find_loss("quantile").given(quantile=0.9), Style(8, 0.1), 150, 0)[0].predict(x)
    assert np.abs(fitted - (10 * x[:, 0] ** 2 + 1.2816)).mean() < 0.2


@pytest.mark.parametrize("seed", range(2))
def test_signed_fits_reach_the_optimum_that_scipy_finds(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(80, 3)) @ rng.normal(size=(3, 7)) + 0.3 * rng.normal(size=(80, 7))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    y, signs = X @ rng.normal(size=7) + rng.normal(size=80), np.array([1, 1, 1, -1, -1, -1, 0])
    Z = np.column_stack([X, np.ones(80)])
    low, high = np.append(np.where(signs > 0, 0, -np.inf), -np.inf), np.append(np.where(signs < 0, 0, np.inf), np.inf)
    bounds = list(zip(low, high, strict=True))

    def ours(y, loss, alpha, classes=0):
        problem = Problem(X, y, None, np.array([1.0, alpha]), 0.0, n_classes=classes, signs=signs)
        return solve(problem, loss).coefficients[0, 1]

    ridge = lsq_linear(np.vstack([Z, np.sqrt(0.8) * np.eye(7, 8)]), np.append(y, np.zeros(7)), (low, high), "bvls").x
    assert (ridge[:7] == 0).any()
    assert ours(y, SQUARED, 0.01) == pytest.approx(ridge[:7], abs=1e-7)
    sparse = SparseProblem(csr_array(X), y, None, SQUARED, 0, signs).solve(np.full(7, 0.01))
    assert sparse.weights[:, 0] == pytest.approx(ridge[:7], abs=1e-4)

    equalities = {"A_eq": np.hstack([Z, np.eye(80), -np.eye(80)]), "b_eq": y}
    median = linprog(np.repeat([0, 1], [8, 160]), **equalities, bounds=bounds + [(0, None)] * 160).x
    assert ours(y, ABSOLUTE, 0.0) == pytest.approx(median[:7], abs=1e-5)

    def objective(w):
        return np.mean(np.logaddexp(0, Z @ w) - (y > 0) * (Z @ w)) + 0.005 * w[:7] @ w[:7]

    logistic = minimize(objective, np.zeros(8), bounds=bounds, options={"ftol": 1e-14, "gtol": 1e-9}).x
    assert ours(1.0 * (y > 0), LOG, 0.01, 2) == pytest.approx(logistic[:7], abs=1e-3)


def test_a_calibrated_refitted_saved_blend_obeys_for_the_positive_class(table, tmp_path):
    rows = table.with_columns(y=pl.when(pl.col("y") > 1.3).then(pl.lit("bad")).otherwise(pl.lit("good")))
    options = QUICK | {"test_size": 0.2, "refit": True, "calibrate": True, "effort": 0.25, "positive": "bad"}
    study = fw.select(rows, "y", models="ridge,polynomial,spline,boosting,blend", monotone=ASKED, **options)
    study.save(tmp_path / "run")
    model = fw.load(tmp_path / "run").model
    for name, sign in ASKED.items():
        assert worst_step(lambda rows: model.predict_proba(rows)[:, 0], table, name, sign) < 1e-12
    (finding,) = (each for each in study.findings if each.code == "not_monotone")
    assert (finding.status, finding.evidence) == ("flagged", {"families": ["polynomial"]})
    assert {c["status"] for c in study.to_dict()["candidates"] if c["family"] == "polynomial"} == {"skipped"}


@pytest.mark.parametrize(
    "options",
    [
        {"transform": "log"},
        {"exposure": "free", "loss": "poisson"},
        {"text": "shop"},
        {"models": {"ridge": "ridge", "mine": Ridge()}},
        {"cv": "loo", "models": "linear"},
        {"features": ["against", "along", "u", "day"], "derive": ["a=ln(against)/free", "b=free-2*a", "c=abs(free)"]},
    ],
)
def test_it_holds_through_whatever_else_the_column_feeds(table, options):
    options = QUICK | {"models": "ridge,boosting,blend", "effort": 0.25} | options
    model = fw.select(table.head(60 if options["cv"] == "loo" else ROWS), "y", monotone=ASKED, **options).model
    assert worst_step(model.predict, table, "against", "+", np.linspace(0.1, 7, POINTS)) < 1e-12


def test_the_probe_and_the_steps_gain_nothing_by_breaking_it():
    rng = np.random.default_rng(0)
    x, z = rng.integers(0, 9, 400), rng.normal(size=400)
    rows = pl.DataFrame({"x": x, "z": z, "y": z - 2.0 * x + rng.normal(size=400)})
    diagnosis = fw.select(rows, "y", models="linear", monotone="x=+", cv=3, jobs=1).to_dict()["diagnosis"]
    # Unconstrained, boosting would come near the noise's variance of 1, from that of 2 x, which is 26.
    assert diagnosis["reference"]["value"] > 20
    assert all(step["gain"] is None or step["gain"]["value"] < 0.1 for step in diagnosis["next_steps"])


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"monotone": "u"}, "cannot be read"),
        ({"monotone": {"u": 2}}, "cannot be read"),
        ({"monotone": "u=+,U=-"}, "both \\+ and -"),
        ({"monotone": "shop=+"}, "read as a category"),
        ({"monotone": "shop=+", "text": "shop"}, "free text"),
        ({"monotone": "y=+"}, "not a feature"),
        ({"monotone": "u=+", "drop": "u"}, "not a feature"),
        ({"monotone": "u=+", "target": "shop"}, "4 classes"),
        ({"monotone": "u=+", "derive": "far=abs(u-3)"}, '"far" reads "u"'),
        ({"monotone": "u=+", "derive": "r=u*(free-3)"}, '"r" reads "u"'),
        ({"monotone": "u=+,along=+", "derive": "r=u/along"}, "opposite way"),
        ({"monotone": "u=+", "models": {"mine": Ridge()}}, 'None of the models .*"mine"'),
        ({"monotone": "u=+", "models": "forest", "loss": "quantile"}, 'None of the models .*"forest"'),
    ],
)
def test_what_cannot_hold_is_refused(table, options, said):
    with pytest.raises(fw.InputError, match=said):
        fw.select(table, **{"target": "y"} | QUICK | options)
