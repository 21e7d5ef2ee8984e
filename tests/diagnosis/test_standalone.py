import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import model_selection
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import foldwise as fw
from foldwise import diagnosis
from foldwise.data.splits.kfold import kfold

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 3))
Y = X.sum(axis=1) + RANDOM.normal(size=300)
SPLITS = [(fold.train, fold.validation) for fold in kfold(300, 5, 0)]


def test_importing_loads_no_scikit_learn():
    code = "import sys, foldwise.diagnosis; print('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


def test_the_validation_curve_is_scikit_learns():
    alphas = [1000.0, 30.0, 10.0, 0.1]
    train, cv = model_selection.validation_curve(
        Ridge(), X, Y, param_name="alpha", param_range=alphas, cv=SPLITS, scoring="neg_mean_squared_error"
    )
    curve = diagnosis.validation_curve(Ridge(), X, Y, "alpha", iter(alphas))
    np.testing.assert_allclose([curve.train, curve.cv], [-train.mean(axis=1), -cv.mean(axis=1)])
    np.testing.assert_allclose(curve.se, cv.std(axis=1) / 2)
    assert (curve.values, curve.best, curve.simplest) == (alphas, cv.mean(axis=1).argmax(), 1)


def test_the_learning_curve_ends_at_the_cross_validated_score():
    curve = diagnosis.learning_curve(LinearRegression(), X, Y, shares=[0.25, 0.75, 0.5], metric="mae")
    scores = model_selection.cross_val_score(LinearRegression(), X, Y, cv=SPLITS, scoring="neg_mean_absolute_error")
    assert (curve.rows.tolist(), curve.forecast.rows, curve.more_data) == ([60, 120, 180, 240], 480, "no")
    assert curve.validation[-1] == pytest.approx(-scores.mean())


def test_sizes_that_cannot_be_fitted_are_left_out_aloud():
    with pytest.warns(UserWarning, match="n_neighbors"):
        assert diagnosis.learning_curve(KNeighborsRegressor(40), X, Y).rows.tolist() == [60, 120, 240]


def test_a_perfect_fit_needs_no_more_rows():
    assert diagnosis.learning_curve(LinearRegression(), X, X.sum(axis=1)).more_data == "no"


def test_a_pipeline_gets_the_users_own_columns():
    frame = pd.DataFrame({"job": np.where(X[:, 0] > 0.5, "partime", "fixed"), "x": X[:, 1]})
    frame["y"] = X[:, 1] + X[:, 2] * np.where(X[:, 0] > 0.5, 5, 1)
    model = make_pipeline(make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough"), Ridge())
    assert diagnosis.weak_segments(model, frame, "y")[0].rule == "job = partime"


def test_verdicts_of_a_search():
    y = 3 * (X[:, 0] > 0) + 3 * (X[:, 1] > 0) + X[:, 2][::-1] * 1.5
    judged = diagnosis.verdicts(fw.Search(DecisionTreeRegressor(), {"max_depth": [1, 2, 20]}), X, y)
    assert [c.verdict for c in judged.candidates] == ["underfit", "just_right", "overfit"]


def test_the_order_of_a_users_values_does_not_turn_the_answers_round():
    assert diagnosis.validation_curve(Ridge(), X, Y, "alpha", [0.1, 10.0, 30.0, 1000.0]).simplest == 2
    y = 3 * (X[:, 0] > 0) + 3 * (X[:, 1] > 0) + X[:, 2][::-1] * 1.5
    judged = diagnosis.verdicts(fw.Search(DecisionTreeRegressor(), {"max_depth": [20, 2, 1]}), X, y)
    assert [c.verdict for c in judged.candidates] == ["overfit", "just_right", "underfit"]


def test_a_users_forest_is_not_called_overfit_for_its_training_score():
    judged = diagnosis.verdicts(make_pipeline(RandomForestRegressor(5)), X, Y, baseline=0.9)
    assert judged.candidates[0].verdict == "unclear"


def test_none_leaves_an_option_at_its_default():
    assert diagnosis.learning_curve(Ridge(), X, Y, shares=[0.5], positive=None, metric=None, cv=None).metric == "mse"


def test_margins_do_not_pass_for_probabilities():
    with pytest.warns(UserWarning, match="no probabilities"):
        diagnosis.bias_variance(RidgeClassifier(), X, Y > 0)


def test_a_known_function_gives_the_closed_form():
    truth = X.sum(axis=1) + X[:, 0] ** 2
    noise = np.resize([2.0, -2.0], 300)
    terms = diagnosis.bias_variance(LinearRegression(), X, truth + noise, truth=lambda _: truth, rounds=100)
    bias2 = np.mean((truth - LinearRegression().fit(X, truth).predict(X)) ** 2)
    assert (terms.noise, terms.noise_source) == (pytest.approx(4), "truth")
    assert terms.bias2 == pytest.approx(bias2, rel=0.01)
    assert terms.variance == pytest.approx(4 * 4 / 300, rel=0.2)
    assert terms.bias2 + terms.variance + terms.noise == pytest.approx(terms.error, rel=0.02)


@pytest.mark.parametrize(("shares", "noise"), [([0.2, 0.8], 0.16), ([0.5, 0.3, 0.2], 0.62)])
def test_class_shares_have_the_multinomial_variance(shares, noise):
    def simulator(rows, random):
        labels = random.choice(list("abc"[: len(shares)]), rows, p=shares)
        return random.normal(size=(rows, 1)), labels, np.tile(shares, (rows, 1))

    terms = diagnosis.bias_variance(DummyClassifier(), simulator=simulator, rows=50, rounds=60)
    assert (terms.loss, terms.bias2) == ("brier", pytest.approx(0, abs=0.001))
    assert terms.noise == pytest.approx(noise, rel=0.05)
    assert terms.variance == pytest.approx(noise / 50, rel=0.45)


def test_real_rows_give_the_variance_of_least_squares():
    random = np.random.default_rng(0)
    terms = diagnosis.bias_variance(LinearRegression(), random.normal(size=(1000, 40)), random.normal(size=1000))
    assert terms.variance == pytest.approx(41 / (400 - 42), rel=0.25)


def test_real_rows_keep_bias_and_noise_merged_until_a_baseline_splits_them():
    merged = diagnosis.bias_variance(DummyRegressor(), X, Y)
    assert np.isnan([merged.bias2, merged.noise]).all()
    assert (merged.rows, merged.bias2_plus_noise) == (120, pytest.approx(Y.var(), rel=0.05))
    split = diagnosis.bias_variance(DummyRegressor(), X, Y, baseline=1.5, metric="rmse")
    assert (split.noise, split.noise_source, split.bias2) == (2.25, "baseline", merged.bias2_plus_noise - 2.25)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: diagnosis.learning_curve(Ridge(), X, Y, folds=3), 'no option "folds"'),
        (lambda: diagnosis.learning_curve(Ridge(), X, Y, cv=1), "2 or more"),
        (lambda: diagnosis.learning_curve(Ridge(), X, Y, shares=[50]), "shares"),
        (lambda: diagnosis.learning_curve(Ridge(), X, Y, shares=5), "shares"),
        (lambda: diagnosis.learning_curve(Ridge, X, Y), "Ridge"),
        (lambda: diagnosis.learning_curve(Ridge(), X[:8], Y[:8]), "too few rows"),
        (lambda: diagnosis.learning_curve(Ridge(), X, Y, positive=1), "two classes"),
        (lambda: diagnosis.learning_curve(Ridge(alpha=-1), X, Y), "alpha"),
        (lambda: diagnosis.weak_segments(LogisticRegression(), X, Y > 0, metric="gauc"), "needs groups"),
        (lambda: diagnosis.validation_curve(Ridge(), X, Y, "alpah", [1, 2]), "alpah"),
        (lambda: diagnosis.verdicts(Ridge(), X, Y, baseline=-1), "not a value of mse"),
        (lambda: diagnosis.bias_variance(Ridge()), "either a table"),
        (lambda: diagnosis.bias_variance(Ridge(), X, Y, rounds=5), "rounds"),
        (lambda: diagnosis.bias_variance(Ridge(), X, Y, baseline=1, metric="mae"), "cannot stand for the noise"),
        (lambda: diagnosis.bias_variance(Ridge(), X, Y, truth=lambda X: X), "each of the 300 rows"),
        (lambda: diagnosis.bias_variance(Ridge(), X, Y, truth=np.sum, group=Y), "group"),
        (lambda: diagnosis.bias_variance(Ridge(), simulator=lambda *_: (X, Y), rows=9), "must return"),
    ],
)
def test_bad_input_is_refused_by_name(call, words):
    with pytest.raises(fw.InputError, match=words):
        call()


@pytest.mark.parametrize("convert", [pl.DataFrame.to_pandas, pl.DataFrame.clone])
def test_rows_come_in_as_they_do_for_select(convert):
    y, cv = np.append(Y[1:], np.nan), KFold(3)
    frame = convert(pl.DataFrame({"a": X[:, 0], "kind": ["u", "v", "w"] * 100}).cast({"kind": pl.Categorical}))
    model = make_pipeline(make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough"), Ridge())
    with pytest.warns(UserWarning, match="row 300"):
        (alone,) = diagnosis.verdicts(model, frame, y, cv=cv).candidates
    assert alone.folds == pytest.approx(
        -cross_val_score(model, frame[:-1], y[:-1], cv=cv, scoring="neg_mean_squared_error")
    )
    assert alone.cv == fw.select(frame, y, models=[model], cv=cv, test_size=0, diagnose=False).chosen.cv
