"""Trees as plain arrays, and the chosen model as an estimator."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone, is_classifier
from sklearn.model_selection import cross_val_score

import foldwise as fw
from foldwise.core.losses import find_loss
from foldwise.data.dataset import Dataset
from foldwise.data.schema import Schema
from foldwise.data.splits.kfold import kfold
from foldwise.models.family import find_family
from foldwise.models.grid import FamilyOptions
from foldwise.models.packing import pack, unpack
from foldwise.models.trees.inputs import as_floats
from tests.tables import QUICK, made_up


def boosting_grids(data, options):
    return find_family("boosting").grids(data, kfold(len(data), 5, 0), options)


def forest_grids(data, options):
    return find_family("forest").grids(data, None, options)


def numbers(n_classes, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 3))
    y = X[:, 0] * X[:, 1] + X[:, 2]
    y = np.digitize(y, [0, 1][: n_classes - 1]).astype(float) if n_classes else (y - y.mean()) / y.std()
    X[rng.random(X.shape) < 0.1] = np.nan
    return Dataset(X, y, Schema.numeric(3), n_classes)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_forests_arrays_predict_new_rows_as_scikit_learn_does(n_classes):
    data, new = numbers(n_classes), 2 * numbers(n_classes, 1).X
    grid = forest_grids(data, FamilyOptions(find_loss("log" if n_classes else "squared")))[0]
    trees = grid.fit(data, 0)
    y = data.y.astype(int) if n_classes else (data.y - data.y.mean()) / data.y.std()
    estimator = grid.estimator(data, 0).fit(as_floats(trees.binning.apply(data.X)), y)
    expected = getattr(estimator, "predict_proba" if n_classes else "predict")(as_floats(trees.binning.apply(new)))
    assert trees.predict(new) == pytest.approx(expected[:, 1] if n_classes == 2 else expected)


@pytest.mark.parametrize("grids", [boosting_grids, forest_grids])
def test_trees_are_blind_to_units_empty_columns_and_the_scale_of_weights(grids):
    data = numbers(0)
    grid, weight = grids(data, FamilyOptions(find_loss("squared")))[0], np.arange(200) % 2 * 2 + 1.0
    plain = grid.fit(Dataset(data.X, data.y, data.schema, weight=weight), 0).predict(data.X)
    X = np.column_stack([data.X * [1e-20, 1, 1e12] + [0, 1e9, 0], np.full(200, np.nan)])
    odd = grid.fit(Dataset(X, data.y * 2.0**-60, Schema.numeric(4), weight=weight * 2.0**-40), 0).predict(X)
    assert odd * 2.0**60 == pytest.approx(plain)


@pytest.fixture(scope="module")
def forest():
    return fw.select(made_up("multiclass", 90), "y", models="forest", cv=2, diagnose=False).model


def test_a_model_survives_strict_json_and_plain_arrays(forest):
    spec, arrays = pack(forest)
    new = made_up("multiclass", 20, 1)
    loaded = unpack(json.loads(json.dumps(spec, allow_nan=False)), arrays)
    assert loaded.predict_proba(new).tolist() == forest.predict_proba(new).tolist()
    assert not any(array.dtype.hasobject for array in arrays.values())


@pytest.mark.parametrize("name", ["left", "right", "feature", "roots", "output"])
@pytest.mark.parametrize("value", [-2, 10**6])
def test_a_tree_index_out_of_range_is_refused_on_loading(forest, name, value):
    spec, arrays = pack(forest)
    damaged = arrays[f"model.predictor.{name}"].copy()
    damaged[0] = value
    with pytest.raises(ValueError, match="out of range"):
        unpack(spec, arrays | {f"model.predictor.{name}": damaged})


def test_the_model_is_an_estimator_that_scikit_learn_can_refit():
    table = made_up("binary").with_columns(y=pl.col("y").replace_strict({1: "bad", 0: "good"}))
    model = fw.select(table, "y", test_size=0, **QUICK).model
    X, y = table.drop("y").to_pandas(), table["y"].to_numpy()
    assert is_classifier(model)
    assert clone(model).fit(X, y).predict_proba(X[X.columns[::-1]]) == pytest.approx(model.predict_proba(X))
    assert cross_val_score(model, X, y, cv=3, scoring="roc_auc").min() > 0.75
