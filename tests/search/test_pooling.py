"""`cv`, `se` and `train`, against scikit-learn's fits and the formulas."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import f1_score, r2_score, roc_auc_score
from sklearn.model_selection import LeaveOneOut, PredefinedSplit, cross_val_predict, cross_validate

import foldwise as fw
from tests.tables import flagged_codes, made_up

FOLD = np.repeat([0, 1, 2], [120, 80, 40])
ALONE = {"test_size": 0, "diagnose": False}


def xy(task, rows=240):
    table = made_up(task, rows)
    return table.select("a", "b").to_numpy(), table["y"].to_numpy()


def test_a_row_mean_pools_unequal_folds_by_weight():
    X, y = xy("regression")
    weight = np.random.default_rng(0).uniform(0.5, 3, len(y))
    split, params = PredefinedSplit(FOLD), {"sample_weight": weight}
    errors = (cross_val_predict(LinearRegression(), X, y, cv=split, params=params) - y) ** 2
    cv, mass = np.average(errors, weights=weight), np.bincount(FOLD, weight)
    values = np.bincount(FOLD, weight * errors) / mass
    chosen = fw.select(X, y, models=[LinearRegression()], fold_column=FOLD, weight=weight, **ALONE).chosen
    assert chosen.cv == pytest.approx(cv)
    assert chosen.folds == pytest.approx(values)
    assert chosen.se == pytest.approx(np.sqrt(np.average((values - cv) ** 2, weights=mass) / 2))


@pytest.mark.parametrize("metric", ["r2", "rmse"])
def test_r2_and_rmse_follow_from_the_pooled_error(metric):
    X, y = xy("regression")
    predicted = cross_val_predict(LinearRegression(), X, y, cv=PredefinedSplit(FOLD))
    expected = r2_score(y, predicted) if metric == "r2" else np.sqrt(np.mean((y - predicted) ** 2))
    assert fw.select(X, y, models="linear", fold_column=FOLD, metric=metric, **ALONE).chosen.cv == pytest.approx(
        expected
    )


@pytest.mark.parametrize(("metric", "scoring"), [("auc", "roc_auc"), ("f1", "f1")])
def test_other_metrics_are_plain_means_over_folds(metric, scoring):
    X, y = xy("binary")
    scores = cross_validate(
        LogisticRegression(), X, y, cv=PredefinedSplit(FOLD), scoring=scoring, return_train_score=True
    )
    chosen = fw.select(X, y, models=[LogisticRegression()], fold_column=FOLD, metric=metric, **ALONE).chosen
    assert chosen.cv == pytest.approx(scores["test_score"].mean())
    assert chosen.train == pytest.approx(scores["train_score"].mean())


def test_a_fold_of_one_class_is_left_out_of_the_mean():
    X, y = xy("binary")
    fold = np.where((y == 0) & (np.arange(240) < 30), 2, np.arange(240) % 2)
    chosen = fw.select(X, y, models=[LogisticRegression()], fold_column=fold, metric="auc", **ALONE).chosen
    assert np.isnan(chosen.folds[2])
    assert chosen.cv == pytest.approx(np.mean(chosen.folds[:2]))


def test_repeats_average_the_squared_errors():
    chosen = fw.select(*xy("regression"), models="linear", cv=4, repeats=3, **ALONE).chosen
    values = np.reshape(chosen.folds, (3, 4))
    assert chosen.se == pytest.approx(np.sqrt((values.var(axis=1, ddof=1) / 4).mean()))


@pytest.mark.parametrize(("metric", "score"), [("auc", roc_auc_score), ("f1", lambda y, p: f1_score(y, p >= 0.5))])
def test_leave_one_out_pools_the_rows_and_flags_a_ranking(metric, score):
    X, y = xy("binary", 40)
    predicted = cross_val_predict(LogisticRegression(), X, y, cv=LeaveOneOut(), method="predict_proba")[:, 1]
    study = fw.select(X, y, models=[LogisticRegression()], cv="loo", metric=metric, **ALONE)
    assert study.chosen.cv == pytest.approx(score(y, predicted))
    assert ("pooled_ranking" in flagged_codes(study)) == (metric == "auc")


@pytest.mark.parametrize("rows", [20, 21])
@pytest.mark.parametrize(("metric", "centre", "power"), [("mse", np.mean, 2), ("mae", np.median, 1)])
def test_the_trivial_predictor_never_sees_the_row_left_out(rows, metric, centre, power):
    X, y = xy("regression", rows)
    expected = np.mean([abs(centre(np.delete(y, i)) - y[i]) ** power for i in range(rows)])
    assert fw.select(X, y, models="linear", cv="loo", metric=metric, **ALONE).trivial.cv == pytest.approx(expected)


def test_hold_out_is_60_20_20_with_a_standard_error_over_rows():
    study = fw.select(*xy("regression"), models="linear", cv="holdout", diagnose=False)
    rows = study.predictions.filter(split="validation")
    errors = ((rows["actual"] - rows["prediction"]) ** 2).to_numpy()
    assert (study.split.train_rows, len(errors), study.rows.test) == ([144], 48, 48)
    assert study.chosen.se == pytest.approx(errors.std(ddof=1) / np.sqrt(48))
