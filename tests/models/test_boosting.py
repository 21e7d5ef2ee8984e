"""Boosting on LightGBM: the export, early stopping, the mean of the folds' models, and a system without OpenMP."""

import sys
from dataclasses import replace

import lightgbm
import numpy as np
import polars as pl
import pytest

import foldwise as fw
from foldwise.core.losses import ABSOLUTE, LOG, SQUARED
from foldwise.data.dataset import Dataset
from foldwise.data.reader import read_table
from foldwise.data.schema import Feature, Schema
from foldwise.data.splits.kfold import kfold
from foldwise.models import stopping
from foldwise.models.boosting import fitting
from foldwise.models.boosting.export import exported
from foldwise.models.boosting.fitting import FIXED_PARAMETERS, Style
from foldwise.models.boosting.grid import BoostingGrid
from foldwise.models.trees.inputs import as_floats, learn_inputs
from foldwise.models.trees.predictor import Averaged
from foldwise.search import fold_count, racing
from foldwise.search.execution import local
from tests.models.resuming import both_outcomes
from tests.tables import flagged, made_up

ALONE = {"test_size": 0, "diagnose": False, "jobs": 1}
SCHEMA = Schema((Feature("a", "number"), Feature("b", "number"), Feature("c", "category", tuple(map(str, range(70))))))


def rows(n_classes=0, seed=0, count=900):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(count, 2)), rng.integers(70, size=count)])
    y = X[:, 0] * X[:, 1] + (X[:, 2] % 3 == 0) * 2
    X[rng.random(X.shape) < 0.1] = np.nan
    y = np.digitize(y, [0.3, 1.5][: n_classes - 1]).astype(float) if n_classes else y
    return Dataset(X, y, SCHEMA, n_classes)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("coding", ["means", "sets"])
def test_the_arrays_score_new_rows_as_lightgbm_does(n_classes, coding):
    data, new = rows(n_classes), rows(n_classes, 1).X
    new[:20, 2] = -1
    loss = LOG if n_classes else SQUARED
    inputs = learn_inputs(data, loss, coding, 0)
    parameters = FIXED_PARAMETERS | loss.tree_objective(n_classes)
    train = lightgbm.Dataset(inputs.as_floats(), data.y, categorical_feature=inputs.unordered)
    booster = lightgbm.train(parameters, train, 15)
    trees = exported(booster, inputs.binning, "identity", n_classes, inputs.bins)
    # LightGBM reads a gap as 0 in an input that had none in training.
    numbers = as_floats(inputs.binning.apply(new))
    known = ~np.isnan(numbers[:, ~np.isnan(inputs.as_floats()).any(axis=0)]).any(axis=1)
    assert trees.scores(new)[known].ravel() == pytest.approx(booster.predict(numbers, raw_score=True)[known].ravel())
    assert (trees.level_sets is not None) == (coding == "sets")
    splits = trees.feature >= 0
    assert (trees.cover[trees.roots] == len(data)).all()
    assert (trees.cover[splits] == trees.cover[trees.left[splits]] + trees.cover[trees.right[splits]]).all()


@pytest.mark.parametrize("style", [Style(8, 0.2), Style(8, 0.2, "sets"), Style(4, 0.2, "counts", from_additive=True)])
@pytest.mark.parametrize(("loss", "n_classes"), [(ABSOLUTE, 0), (LOG, 3)])
def test_stages_and_kept_models_equal_shorter_fits(style, loss, n_classes):
    data, grid = rows(n_classes, count=300), BoostingGrid.of(style, (0, 20), loss, 0)
    stages, kept = grid.fit_fold(data, data.inputs(), None)
    shorter = grid.fit(data, 1).predict(data.X)
    assert list(stages)[1] == pytest.approx(shorter)
    assert grid.kept_model([kept], data, 1).predict(data.X) == pytest.approx(shorter)


def test_a_target_far_from_zero_keeps_its_digits():
    data, grid = rows(), BoostingGrid.of(Style(8, 0.2), (0, 20), SQUARED, 0)
    far = grid.fit(replace(data, y=data.y + 1e9), 2).predict(data.X) - 1e9
    assert np.mean((far - data.y) ** 2) == pytest.approx(
        np.mean((grid.fit(data, 2).predict(data.X) - data.y) ** 2), 0.1
    )


def test_one_wild_target_does_not_blur_the_others_under_the_absolute_loss():
    data, grid = rows(), BoostingGrid.of(Style(8, 0.2), (0, 20), ABSOLUTE, 0)
    wild = grid.fit(replace(data, y=np.append(1e12, data.y[1:])), 2)
    assert (
        np.abs(wild.predict(data.X) - data.y).mean() < 1.2 * np.abs(grid.fit(data, 2).predict(data.X) - data.y).mean()
    )


def test_a_gap_that_lightgbms_sample_of_rows_missed_does_not_fail_the_export():
    X = np.random.default_rng(0).normal(size=(2000, 1))
    data = Dataset(np.vstack([[np.nan], X[1:]]), (X[:, 0] > -1) * 1.0, Schema.numeric(1))
    inputs, parameters = learn_inputs(data, SQUARED, "means", 0), FIXED_PARAMETERS | {"bin_construct_sample_cnt": 100}
    booster = lightgbm.train(parameters, lightgbm.Dataset(inputs.as_floats(), data.y), 1)
    assert booster.dump_model()["tree_info"][0]["tree_structure"]["missing_type"] == "None"
    gap, usual = exported(booster, inputs.binning, "identity", 0, inputs.bins).predict(np.array([[np.nan], [0.0]]))
    assert gap == pytest.approx(usual)


def test_a_stage_is_the_shorter_fit_although_most_draws_of_columns_cannot_be_split():
    X = np.column_stack([np.random.default_rng(0).normal(size=300), np.eye(300, 5)])
    data, grid = (
        Dataset(X, X[:, 0], Schema.numeric(6)),
        BoostingGrid.of(Style(4, 0.1, columns=0.35), (0, 50), SQUARED, 0),
    )
    assert list(grid.predict_settings(data, X))[2] == pytest.approx(grid.fit(data, 2).predict(X))


@pytest.mark.parametrize("unit", ["time", "group"])
def test_trees_correct_an_additive_model_of_a_single_period_or_group(unit):
    X = np.random.default_rng(0).normal(size=(300, 2))
    data = Dataset(X, X[:, 0], Schema.numeric(2), **{unit: np.zeros(300, dtype=int)})
    model = BoostingGrid.of(Style(4, 0.2, from_additive=True), (0, 20), SQUARED, 0).fit(data, 2)
    assert np.mean((model.predict(X) - data.y) ** 2) < 0.05


def test_a_column_that_alternates_keeps_its_bins_on_a_large_table():
    X = np.arange(120_000.0)[:, None] % 6
    assert learn_inputs(Dataset(X, X[:, 0], Schema.numeric(1)), SQUARED, "means", 0).bins.max() == 5


def test_rows_that_no_tree_can_split_give_the_mean():
    data = Dataset(np.ones((30, 1)), np.arange(30.0), Schema.numeric(1))
    assert BoostingGrid.of(Style(4, 0.2), (0, 10), SQUARED, 0).fit(data, 1).predict(data.X) == pytest.approx(14.5)


def test_early_stopping_shortens_the_list_and_changes_no_fit():
    signal = rows(count=1500)
    noise = replace(signal, y=np.random.default_rng(1).normal(size=1500))
    grid, (fold, *_) = BoostingGrid.of(Style(8, 0.1), (0, 300), SQUARED, 0, 0.002), kfold(1500, 3, 0)
    train, new = signal.take(fold.train), signal.inputs(fold.validation)
    told, misled = (list(grid.fit_fold(train, new, data.take(fold.validation))[0]) for data in (signal, noise))
    assert len(misled) == 3 < len(told)
    assert np.array_equal(misled, told[:3])


def test_the_model_is_the_mean_of_the_folds_models_except_in_time():
    table = made_up(rows=200)
    study = fw.select(table, "y", models="boosting", effort=0.25, cv=4, **ALONE)
    model, X = study.model.pipeline.predictor, study.model.schema.encode(read_table(table))
    for number, member in enumerate(model.members[:4]):
        validated = study.predictions.filter(fold=number)
        assert member.predict(X)[validated["row"]] == pytest.approx(validated["prediction"].to_numpy())
    assert [member.cover[0] for member in model.members] == [150] * 4 + [200] * 2
    assert study.model.predict(table) == pytest.approx(np.mean([member.predict(X) for member in model.members], axis=0))
    timed = fw.select(table, "y", models="boosting", effort=0.25, time=np.arange(200), **ALONE)
    assert not isinstance(timed.model.pipeline.predictor, Averaged)


def test_more_effort_tries_more_styles():
    def styles(effort):
        study = fw.select(made_up(rows=100), "y", models="boosting", effort=effort, cv=2, **ALONE)
        return {repr(c.params | {"iterations": 0}) for c in study.candidates}

    # Two styles, times the fourth root of a high effort: other families and lower rates take the rest.
    assert [len(styles(effort)) for effort in (0.25, 1, 4)] == [1, 2, 3]


def test_a_high_effort_takes_ten_folds_unless_they_are_given(monkeypatch):
    monkeypatch.setattr(fold_count, "TEN_FOLD_UNITS", 50)
    options = {"models": "boosting", "effort": 4, **ALONE}
    assert [len(fw.select(made_up(rows=60), "y", cv=cv, **options).chosen.folds) for cv in (None, 2)] == [10, 2]


def test_a_search_that_stops_early_is_the_same_when_resumed_and_in_processes(monkeypatch):
    monkeypatch.setattr(stopping, "LEAST_WATCHED_ROWS", 10)
    monkeypatch.setattr(local, "WORTH_PROCESSES_SECONDS", 0)
    table = made_up(rows=150).with_columns(note=pl.format("seen at {} number {}", "kind", pl.int_range(150)))
    resumed, in_processes = both_outcomes(table, room=3, models="boosting,blend", cv=3, **ALONE)
    assert resumed == in_processes


def test_a_large_table_races_on_a_sample_and_is_split_once(monkeypatch):
    for module, name, value in [
        (racing, "LARGE_ROWS", 1000),
        (racing, "SAMPLE_ROWS", 1200),
        (fold_count, "ONE_SPLIT_ROWS", 1000),
    ]:
        monkeypatch.setattr(module, name, value)
    X = np.random.default_rng(0).normal(size=(2000, 2))
    options = {"models": "linear,boosting", "effort": 0.25, **ALONE}
    study = fw.select(X, X[:, 0] * X[:, 1], **options)
    assert (study.result.split.scheme, study.result.split.validation_rows) == ("holdout", [200])
    assert (study.candidates[0].status, "sample of 1,200" in study.candidates[0].reason) == ("dropped", True)
    assert fw.select(X, X[:, 0], cv=2, **options).result.split.scheme == "kfold"


def test_without_openmp_the_other_families_run_and_a_finding_says_what_to_install(monkeypatch, tmp_path):
    (tmp_path / "lightgbm.py").write_text("raise OSError('libgomp.so.1: cannot open shared object file')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "lightgbm")
    fitting.loading_error.cache_clear()
    try:
        study = fw.select(made_up(), "y", models="ridge,boosting", test_size=0, jobs=1)
        unprobed = fw.select(made_up(), "y", models="ridge", alpha=1, test_size=0, jobs=1)
        with pytest.raises(fw.InputError, match="libgomp1"):
            fw.select(made_up(), "y", models="boosting", **ALONE)
    finally:
        fitting.loading_error.cache_clear()
    assert study.chosen.family == "ridge"
    assert {code for code, subject in flagged(study) if subject == "boosting"} == {"family_unavailable"}
    assert ("family_unavailable", "boosting") in flagged(unprobed)
    assert "lightgbm" in study.result.run.libraries
