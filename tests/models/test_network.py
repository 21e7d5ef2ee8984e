"""The neural network: its slopes, its saved form, what it learns, and its contributions."""

import tracemalloc
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

import foldwise as fw
from foldwise.core.losses import LOG, SQUARED, find_loss
from foldwise.data.dataset import Dataset
from foldwise.data.reader import read_table
from foldwise.data.schema import Schema, learn_schema
from foldwise.data.splits.kfold import kfold
from foldwise.models import stopping
from foldwise.models.contributions import network as contributions
from foldwise.models.grid import FamilyOptions
from foldwise.models.network import family, training
from foldwise.models.network.family import NetworkFamily, NetworkGrid
from foldwise.models.network.inputs import learn_inputs
from foldwise.models.network.training import Design, trained
from foldwise.models.packing import as_arrays, from_arrays
from foldwise.models.simple import Blend, Constant
from foldwise.search.execution import local
from tests.models.resuming import both_outcomes
from tests.models.test_boosting import ALONE
from tests.models.test_contributions import assert_shapley, by_definition, explainer_for, loss_for, rows_for
from tests.tables import made_up

SMALL = Design(units=16, layers=2)


def sales(rows, seed):
    """The truth is a product of two numbers, the effect of one of 30 shops, and the weekend's."""
    rng = np.random.default_rng(seed)
    a, b, shop, day = *rng.normal(size=(2, rows)), rng.integers(30, size=rows), rng.integers(140, size=rows)
    columns = {"a": a, "b": b, "shop": [f"s{k}" for k in shop], "day": np.datetime64("2024-01-01") + day}
    return pl.DataFrame(columns), a * b + np.cos(shop) + (day % 7 > 4)


@cache
def shops(rows=1500):
    (frame, truth), (fresh, fresh_truth) = sales(rows, 0), sales(500, 1)
    schema = learn_schema(read_table(frame), frame.columns)
    y = truth + np.random.default_rng(2).normal(size=rows) / 3
    return Dataset(schema.encode(read_table(frame)), y, schema, 0), schema.encode(read_table(fresh)), fresh_truth


def fitted(data, loss=None, steps=48, design=SMALL):
    return next(trained(data, loss or loss_for(data), design, [steps], 0))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_the_slopes_are_those_of_the_saved_networks_weighted_cost(n_classes, monkeypatch):
    """So this also holds the saved form to the one that was trained."""
    monkeypatch.setattr("foldwise.models.network.inputs.MEAN_SIZE", 0.0)  # Training sees those cross-fitted.
    data, rng = shops(450)[0], np.random.default_rng(0)
    y = np.digitize(data.y, [0, 1][: n_classes - 1]) * 1.0 if n_classes else data.y / data.y.std()
    data = replace(data, y=y, n_classes=n_classes, weight=rng.uniform(0.2, 2, len(y)))
    loss = loss_for(data)
    learner = training._Learner(learn_inputs(data, loss, 0, 0), data, loss, SMALL, rng)
    learner.masks = np.ones((training.MASK_ROWS + len(y), SMALL.units), dtype=np.float32)
    learner.now.all += rng.normal(0, 0.1, len(learner.rates))
    learner.find_slopes(np.arange(len(y)))

    def cost(part, change):
        before = part.copy()
        part += change
        learner.mean.all[:] = learner.now.all
        learner.mean.weights[0] *= learner.now.gains
        part[:] = before
        return loss.scale * np.average(loss.rows(y, learner.network().predict(data.X)), weights=data.weight)

    parts = ([*each.weights, *each.biases, each.gains, each.vectors] for each in (learner.now, learner.slopes))
    for part, slopes in zip(*parts, strict=True):
        change = 1e-3 * np.sign(slopes)
        assert cost(part, change) - cost(part, -change) == pytest.approx(2 * np.sum(slopes * change), rel=0.02)


def test_it_learns_an_interaction_levels_and_weekdays_whatever_the_units_and_one_wild_cell():
    data, new, truth = shops()
    X, scale = data.X.copy(), np.array([1e-6, 1e9, 1, 1])
    X[0, 0] = 1e12
    model = fitted(replace(data, X=X * scale, y=1e7 + data.y), steps=400)
    # The product alone has a variance of 1, the shops of 0.5, and the weekend of 0.2.
    assert np.mean((model.predict(new * scale) - 1e7 - truth) ** 2) < 0.15


@pytest.mark.parametrize(("name", "parameters"), [("poisson", {}), ("quantile", {"quantile": 0.9})])
def test_it_fits_what_the_loss_asks_for(name, parameters):
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=2000) * 1.0
    y = rng.exponential(100 + 200 * x)
    y[0] *= 1e9 if parameters else 1  # One wild row does not move a quantile.
    model = fitted(Dataset(x[:, None], y, Schema.numeric(1), 0), find_loss(name).given(**parameters), 200)
    expected = np.array([100, 300]) * (np.log(10) if parameters else 1)
    assert model.predict(np.array([[0.0], [1.0]])) == pytest.approx(expected, rel=0.15)


def test_a_levels_mean_never_holds_the_rows_own_target():
    data, rng = shops()[0], np.random.default_rng(0)
    codes = rng.integers(750, size=len(data))
    feature = replace(data.schema.features[2], levels=tuple(map(str, range(750))))
    noise = Dataset(codes[:, None] * 1.0, rng.normal(size=len(data)), Schema((feature,)), 0)
    _, means = learn_inputs(noise, SQUARED, 0, 0).fixed.T
    assert abs(np.corrcoef(means, noise.y)[0, 1]) < 0.15


def test_strange_rows_get_bounded_predictions_that_do_not_depend_on_their_company():
    data, new, _ = shops(450)
    model = from_arrays(as_arrays(fitted(data)))
    strange = np.array([[np.nan] * 4, [1e300, -1e300, -1, 90_000], [0, 0, -1, -5000], *new[:5]])
    together = model.predict(strange)
    assert np.abs(together).max() < 2 * np.abs(data.y).max()
    assert [model.predict(row[None])[0] for row in strange] == pytest.approx(together, rel=1e-12)
    assert model.predict(new[:0]).shape == (0,)


def test_a_damaged_network_is_refused():
    model = fitted(shops(450)[0])
    with pytest.raises(ValueError, match="layers"):
        replace(model, weights=(model.weights[0][1:], *model.weights[1:]))
    with pytest.raises(ValueError, match="lookups"):
        replace(model.encoding, table=model.encoding.table[1:])


def test_a_refit_is_the_model_that_the_fold_scored_and_kept():
    data, new, _ = shops(450)
    grid = NetworkGrid.of(SMALL, 200, SQUARED, 0)
    predictions, kept = grid.fit_fold(data, replace(data.inputs(), X=new), None)
    assert grid.fit(data, 1).predict(new).tolist() == predictions[1].tolist() != predictions[2].tolist()
    assert grid.kept_model([kept], data, 1).predict(new).tolist() == predictions[1].tolist()


def test_with_nothing_to_learn_from_it_is_a_constant():
    grid, y = NetworkGrid.of(SMALL, 48, LOG, 0), np.array([0.0, 1, 1, 1])
    model = grid.fit(Dataset(np.full((4, 2), [3.0, np.nan]), y, Schema.numeric(2), 2), 0)
    assert isinstance(model, Constant)
    assert model.value.tolist() == [0.75]


@pytest.mark.parametrize(
    ("rows", "effort", "count"), [(4999, 1, 0), (5000, 1, 1), (5000, 0.5, 0), (100_000, 1, 0), (600, 4, 2), (499, 4, 0)]
)
def test_when_a_default_search_tries_it(rows, effort, count):
    data = Dataset(np.zeros((rows, 1)), np.zeros(rows), Schema.numeric(1), 0)
    assert len(NetworkFamily().grids(data, kfold(rows, 5, 0), FamilyOptions(SQUARED, effort=effort))) == count


@pytest.mark.parametrize(("rows", "columns"), [(600, 1100), (150_000, 400)])
def test_a_table_too_wide_is_passed_over_or_if_it_is_named_refused(rows, columns):
    data = Dataset(np.broadcast_to(0.0, (rows, columns)), np.zeros(rows), Schema.numeric(columns), 0)
    folds, options = kfold(rows, 5, 0), FamilyOptions(SQUARED, effort=2)
    assert NetworkFamily().grids(data, folds, options) == []
    with pytest.raises(fw.InputError, match=r"Cannot fit a network.*--features"):
        NetworkFamily().grids(data, folds, replace(options, named=True))


def test_its_inputs_are_held_once(monkeypatch):
    monkeypatch.setattr("foldwise.models.network.inputs.CHUNK_ROWS", 100)
    X = np.random.default_rng(0).normal(size=(20_000, 4))
    tracemalloc.start()
    inputs = learn_inputs(Dataset(X, X[:, 0], Schema.numeric(4), 0), SQUARED, 0, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.6 * inputs.fixed.nbytes


@pytest.mark.parametrize("n_classes", [0, 3])
def test_contributions_are_shapley_values_with_few_columns_and_add_up_with_more(n_classes, monkeypatch):
    data, new = rows_for(n_classes)
    model, scale = fitted(data), "softmax" if n_classes else "prediction"
    blend = Blend((model, fitted(data, design=Design(8, 3))), np.array([0.6, 0.4]))
    explainer = explainer_for(blend, data)
    values, exact = explainer.contributions(new), by_definition(blend.predict, new, data.X, data.weight)[1]
    assert not explainer.formula.is_exact
    assert explainer.base + values.sum(axis=1) == pytest.approx(blend.predict(new).reshape(len(new), -1))
    assert np.abs(values - exact).sum() < 0.3 * np.abs(exact).sum()
    monkeypatch.setattr(contributions, "MOST_ENUMERATED", 5)
    assert_shapley(model, data, new, scale)


def test_a_search_is_the_same_when_resumed_and_in_processes(monkeypatch, tmp_path):
    monkeypatch.setattr(stopping, "LEAST_WATCHED_ROWS", 10)
    monkeypatch.setattr(family, "USUAL_STEPS", 100)
    monkeypatch.setattr(local, "WORTH_PROCESSES_SECONDS", 0)
    table = made_up(rows=150)
    resumed, in_processes = both_outcomes(table, room=2, models="network", cv=3, **ALONE)
    assert resumed == in_processes
    fw.select(table, "y", models="network", cv=3, **ALONE).save(tmp_path / "run")
    assert fw.load(tmp_path / "run").model.predict(table).tolist() == resumed[1]
