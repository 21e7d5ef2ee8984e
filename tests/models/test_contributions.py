"""Contributions against the definition: every coalition of columns, through the model's own `predict`."""

from dataclasses import replace
from math import factorial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit, softmax

import foldwise as fw
from foldwise.core.losses import find_loss
from foldwise.data.dataset import Dataset
from foldwise.data.reader import read_table
from foldwise.data.schema import Schema, learn_schema
from foldwise.data.texts import stacked_rows
from foldwise.models.additive.crossfit import cross_fitted
from foldwise.models.boosting.fitting import Style, boosted
from foldwise.models.calibration import Calibrated, CalibrationCurve
from foldwise.models.contributions import formula
from foldwise.models.contributions.background import Background, representative_rows
from foldwise.models.contributions.explainer import Explainer, learn_background
from foldwise.models.exposure import Exposed
from foldwise.models.forest.family import ForestGrid
from foldwise.models.linear.columns import learn_columns
from foldwise.models.linear.predictor import Linear
from foldwise.models.log_target import Exponential
from foldwise.models.pipeline import Pipeline
from foldwise.models.polynomial.family import _monomials, _orthogonal
from foldwise.models.simple import Blend, Constant
from foldwise.models.trees.predictor import Averaged
from tests.cli.fixtures import *  # noqa: F403

pytestmark = [pytest.mark.usefixtures("small_forests"), pytest.mark.filterwarnings("ignore::foldwise.SeenRowsWarning")]

ROWS, NEW = 90, 4
CHEAP = {"diagnose": False, "jobs": 1, "cv": 2}
ON_SCALE = {"log": np.log, "log_odds": logit}


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    a, b, kind, day = (
        rng.normal(size=rows),
        rng.gamma(2, size=rows),
        rng.integers(4, size=rows),
        rng.integers(900, size=rows),
    )
    words = rng.choice(["late", "broken", "fine", "quick", "rude", "cheap"], (rows, 4))
    score = a * b / 2 + (kind == 1) * a + (day % 7 < 2) + (words == "late").any(axis=1) + rng.normal(size=rows) / 3
    return pl.DataFrame(
        {
            "a": np.where(rng.random(rows) < 0.1, np.nan, a),
            "kind": np.array(list("pqrs"))[kind],
            "b": b,
            "day": np.datetime64("2020-01-01") + day,
            "note": [" ".join(row) for row in words],
            "y": score,
        }
    )


def rows_for(n_classes):
    """Weighted training rows, few enough to be the background themselves, and new ones with an unseen level."""
    train, new = read_table(table(ROWS)), table(NEW, seed=1).with_columns(kind=pl.Series(["q", "new", None, "p"]))
    schema, y = learn_schema(train, ["a", "kind", "b", "day", "note"], text=["note"]), train.numbers("y")
    y = np.argsort(np.argsort(y)) * n_classes // ROWS if n_classes else y
    weight = np.random.default_rng(2).uniform(0.5, 2, ROWS)
    return Dataset(schema.encode(train), y.astype(float), schema, n_classes, weight), schema.encode(read_table(new))


def loss_for(data):
    return find_loss("log" if data.n_classes else "squared")


def linear(data, design, link=None):
    shape = (data.n_classes,) if data.n_classes > 2 else ()
    spread = design.expand(data.X).std(axis=0) + 1
    weights = (np.random.default_rng(0).normal(size=(*shape, design.width)) / spread).T / 10
    intercept = np.array(0.2 - design.expand(data.X).mean(axis=0) @ weights)
    return Linear(design, weights, intercept, link or loss_for(data).link.name)


def trees(data, **style):
    return boosted(data, loss_for(data), Style(12, 0.3, min_leaf=2, **style), 6, 0)[0]


def forest(data):
    return ForestGrid.of(1, loss_for(data), 0).fit(data, 0)


MODELS = {
    "constant": lambda data: Constant(loss_for(data).best_constant(data.y, data.weight, data.n_classes)),
    "linear": lambda data: linear(data, learn_columns(data)),
    "first degree": lambda data: linear(data, _orthogonal(data, 1)),
    "monomials": lambda data: linear(data, _monomials(data, 3)),
    "orthogonal": lambda data: linear(data, _orthogonal(data, 4)),
    "additive": lambda data: cross_fitted(data, loss_for(data), 0).model,
    "averaged": lambda data: Averaged((trees(data, levels="sets"), trees(data, from_additive=True))),
    "forest": forest,
    "blend": lambda data: Blend(
        (trees(data, from_additive=True), forest(data), linear(data, _orthogonal(data, 2))), np.array([0.5, 0.3, 0.2])
    ),
}


def explainer_for(predictor, data):
    classes = tuple(map(str, range(data.n_classes)))
    return Explainer.of(Pipeline(data.schema, predictor, classes, background=learn_background(predictor, data)))


def by_definition(value, new, background, weight=None):
    """The base, and rows by columns by outputs."""
    both, (count, width) = stacked_rows([new, background]), new.shape
    earned = []
    for coalition in range(2**width):
        held = [bool(coalition >> j & 1) for j in range(width)]
        mixed = both[np.tile(np.arange(count, len(both)), count)]
        mixed[:, held] = np.repeat(np.asarray(both)[:count], len(background), axis=0)[:, held]
        earned.append(np.average(value(mixed).reshape(count, len(background), -1), axis=1, weights=weight))
    values = np.zeros((count, width, earned[0].shape[1]))
    for coalition in range(2**width):
        for j in (j for j in range(width) if not coalition >> j & 1):
            orders = factorial(coalition.bit_count()) * factorial(width - coalition.bit_count() - 1)
            values[:, j] += orders / factorial(width) * (earned[coalition | 1 << j] - earned[coalition])
    return earned[0][0], values


def assert_shapley(predictor, data, new, scale):
    explainer = explainer_for(predictor, data)
    assert (explainer.scale, explainer.formula.is_exact) == (scale, True)
    base, values = explainer.base, explainer.contributions(new)
    link = np.log if scale == "softmax" else ON_SCALE.get(scale, np.asarray)
    expected = by_definition(lambda X: link(predictor.predict(X)), new, data.X, data.weight)
    for ours, theirs in zip((base, values), expected, strict=True):
        if scale == "softmax":  # Probabilities tell the scores only up to a shift.
            ours, theirs = (each - each.mean(axis=-1, keepdims=True) for each in (ours, theirs))
        np.testing.assert_allclose(ours, theirs, atol=1e-8)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("name", MODELS)
def test_they_are_shapley_values(name, n_classes):
    data, new = rows_for(n_classes)
    scale = "probability" if name in ("forest", "blend") else "log_odds" if n_classes == 2 else "softmax"
    assert_shapley(MODELS[name](data), data, new, scale if n_classes else "prediction")


def exposed(data, new):
    rng, feature = np.random.default_rng(0), replace(data.schema.features[0], name="years")
    X, new = (np.column_stack([each, rng.uniform(0.1, 3, len(each))]) for each in (data.X, new))
    return replace(data, X=X, schema=data.schema.with_exposure(feature)), new


def test_a_log_target_and_an_exposure():
    data, new = rows_for(0)
    logged, rate = Exponential(trees(data), 1.3), linear(data, learn_columns(data), "log")
    assert_shapley(logged, data, new, "log")
    assert_shapley(Exposed(rate), *exposed(data, new), "log")
    assert_shapley(Exposed(forest(data)), *exposed(data, new), "prediction")
    data, new = exposed(data, new)
    new[0, -1] = 0
    assert_shapley(Blend((Exposed(logged), Exposed(rate)), np.array([0.4, 0.6])), data, new, "prediction")


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_wide_blend_behind_links_adds_up_and_is_close(n_classes, monkeypatch):
    data, new = rows_for(n_classes)
    blend = MODELS["blend"](data)
    if not n_classes:
        logged = replace(data, y=data.y / 3)
        rate = forest(replace(data, y=np.exp(logged.y)))
        blend = Exposed(Blend((Exponential(trees(logged), 1.0), rate), np.array([0.5, 0.5])))
        data, new = exposed(data, new)
    exact = explainer_for(blend, data).contributions(new)
    monkeypatch.setattr(formula, "MOST_ENUMERATED", 1)
    explainer = explainer_for(blend, data)
    values = explainer.contributions(new)
    assert not explainer.formula.is_exact
    np.testing.assert_allclose(explainer.base + values.sum(axis=1), blend.predict(new).reshape(NEW, -1), atol=1e-9)
    assert 0 < np.abs(values - exact).sum() < 0.1 * np.abs(exact).sum()


def test_a_polynomial_whose_monomials_cancel():
    X = np.random.default_rng(0).lognormal(size=(ROWS, 2)) ** [1.5, 1]
    data = Dataset(X, X[:, 0], Schema.numeric(2), 0)
    model = linear(data, _orthogonal(data, 10))
    explainer = explainer_for(model, data)
    found = explainer.contributions(X[:NEW])
    np.testing.assert_allclose(found, by_definition(model.predict, X[:NEW], X)[1], rtol=1e-8, atol=1e-8)


def test_ways_down_of_very_many_columns():
    X = np.eye(ROWS)
    data = Dataset(X, np.arange(ROWS) ** 2.0, Schema.numeric(ROWS), 0)
    model = forest(data)
    explainer, values = explainer_for(model, data), model.predict(X)
    # Two rows differ in two columns, so each pair's game has four coalitions.
    both, neither = model.predict(np.maximum(X, X[5])), model.predict(0 * X[:1])
    expected = (values[5] - both + neither - values) / 2 / ROWS
    expected[5] = np.delete(both - values + values[5] - neither, 5).sum() / 2 / ROWS
    np.testing.assert_allclose(explainer.contributions(X)[5, :, 0], expected, atol=1e-8)


def test_the_background_stands_for_the_weighted_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 6))
    shares = np.exp(X[:, 0]) / np.exp(X[:, 0]).sum()
    data = Dataset(X, X[:, 0], Schema.numeric(6), 0)
    rows, own = representative_rows(linear(data, learn_columns(data)), X, shares)
    # A plain sample of 100 would miss each mean by 0.08 on average.
    assert len(rows) <= 100
    assert np.abs(own @ X[rows] - shares @ X).mean() < 0.05


def test_the_background_keeps_nothing_of_a_column_that_no_tree_splits_on():
    X = np.random.default_rng(0).normal(size=(400, 4))
    data = Dataset(X, np.sign(X[:, 2]), Schema.numeric(4), 0)
    model = boosted(data, loss_for(data), Style(2, 0.3, columns=1.0), 3, 0)[0]
    (bins,) = learn_background(model, data).views
    assert (len(bins), bins.any(axis=0).tolist()) == (100, [False, False, True, False])


@pytest.mark.parametrize("family", ["ridge", "spline", "polynomial", "boosting"])
def test_a_loaded_run_adds_up(family, tmp_path):
    train, new = table(300).drop("note"), table(30, seed=1)
    options = {"models": [family], "derive": {"base": "a * b"}, "drop": ["day"], "effort": 0.25}
    study = fw.select(train.with_columns(pl.col("y") > 1), "y", **options, **CHEAP, out=tmp_path / "run")
    found = fw.load(tmp_path / "run").contributions(new)
    assert (found.columns, found.scale, found.exact) == (["base_2", "a", "kind", "b", "base"], "log_odds", True)
    assert "log_odds" in repr(found)
    assert found.equals(study.contributions(new))
    np.testing.assert_allclose(expit(found.to_numpy().sum(axis=1)), study.model.predict_proba(new)[:, 1], atol=1e-9)


def test_a_linear_model_is_measured_against_all_its_rows_and_keeps_none():
    train = table(400).select("b", c=pl.col("y") ** 2, y=pl.col("y") + pl.col("b"))
    study = fw.select(train, "y", models=["linear"], test_size=0, **CHEAP)
    X = train.drop("y").to_numpy()
    slopes = np.linalg.lstsq(X - X.mean(axis=0), train["y"])[0]
    found = study.contributions(train)
    np.testing.assert_allclose(found.drop("base").to_numpy(), (X - X.mean(axis=0)) * slopes, atol=1e-8)
    np.testing.assert_allclose(found["base"], train["y"].mean())
    assert [len(view) for view in study.model.pipeline.background.views] == [1]
    furthest = np.array(["b", "c"])[np.abs(found.drop("base").to_numpy()).argmax(axis=1)]
    reasons = study.predict(train, reasons=3)
    assert reasons["reason_1"].to_list() == furthest.tolist()
    assert reasons["reason_3"].null_count() == len(train)
    study.model.fit(train[:50], train["y"][:50])
    np.testing.assert_allclose(study.contributions(train)["base"], train["y"][:50].mean())


def test_many_classes_have_a_row_each_and_reasons_for_the_predicted_one():
    X = np.random.default_rng(0).normal(size=(300, 3))
    train = pl.DataFrame(X, schema=["p", "q", "r"]).with_columns(y=np.array(["p", "q", "r"])[X.argmax(axis=1)])
    study = fw.select(train, "y", models=["ridge"], alpha=[0.01], **CHEAP)
    new = pl.DataFrame(2 * np.eye(3)[[2, 0]], schema=["p", "q", "r"])
    found = study.contributions(new)
    assert found.select("row", "class").rows() == [(row, label) for row in range(2) for label in "pqr"]
    scores = found.drop("row", "class").to_numpy().sum(axis=1).reshape(2, 3)
    np.testing.assert_allclose(softmax(scores, axis=1), study.model.predict_proba(new))
    assert study.predict(new, reasons=1)["reason_1"].to_list() == ["r", "p"]


def test_the_command_writes_reasons_whole_or_streamed(command, run, study, loans):
    pl.concat([loans] * 40).write_csv("many.csv")
    assert command("predict run many.csv --reasons 2 --out whole.csv").code == 0
    assert command("predict run many.csv --reasons 2 --memory 1MB --out streamed.csv").code == 0
    assert Path("whole.csv").read_bytes() == Path("streamed.csv").read_bytes()
    pushes = study.contributions(loans).drop("base").rows(named=True)
    toward = [
        [*sorted((name for name in row if row[name] > 0), key=row.get, reverse=True), None, None] for row in pushes
    ]
    assert pl.read_csv("whole.csv").select("reason_1", "reason_2").rows()[:200] == [tuple(each[:2]) for each in toward]
    assert "--reasons" in command("predict run many.csv --reasons 0 --out none.csv").refusal


def test_what_has_no_contributions_says_why(command, study, loans):
    from sklearn.linear_model import LogisticRegression

    old = Path(__file__).parents[1] / "store" / "format1"
    assert "select again" in command(f"predict {old}/binary-ridge {old}/new.csv --reasons 1 --out old.csv").refusal
    assert not Path("old.csv").exists()
    own = fw.select(loans.select("debt", "bad"), "bad", models={"mine": LogisticRegression()}, **CHEAP)
    with pytest.raises(fw.InputError, match="own families"):
        own.contributions(loans)
    with pytest.raises(fw.InputError, match="does not match"):
        Explainer.of(replace(study.model.pipeline, background=Background((np.zeros((1, 9, 1)),), np.ones(1))))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", ["linear", "forest"])
@pytest.mark.parametrize("straight", [True, False])
def test_a_calibrated_model_is_explained_as_calibrated(name, n_classes, straight, monkeypatch):
    data, new = rows_for(n_classes)
    curve = CalibrationCurve(np.array([0.7]), 0.4 * (n_classes == 2), cushion=0.01 * (n_classes > 2 and not straight))
    if n_classes == 2 and not straight:
        curve = CalibrationCurve(np.array([0.5, 1.2]), 0.4, np.array([0.1]))
    model = Calibrated(MODELS[name](data), curve)
    on_link = name == "linear" and not curve.cushion
    assert_shapley(model, data, new, "probability" if not on_link else "log_odds" if n_classes == 2 else "softmax")
    if not on_link:
        monkeypatch.setattr(formula, "MOST_ENUMERATED", 1)
        explainer = explainer_for(model, data)
        total = explainer.base + explainer.contributions(new).sum(axis=1)
        np.testing.assert_allclose(total, model.predict(new).reshape(NEW, -1), atol=1e-6)
