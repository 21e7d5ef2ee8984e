"""`cv_path` as users call it."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import model_selection as splitters
from sklearn.linear_model import Lasso, LassoCV, LogisticRegression, QuantileRegressor, RidgeCV
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from foldwise.core.errors import InputError, NotConvergedWarning
from foldwise.linear import cv_path

rng = np.random.default_rng(0)
X = rng.normal(size=(90, 4)) * [1, 10, 0.1, 1] + rng.normal(size=(90, 1))
Y = X[:, 0] - 0.1 * X[:, 1] + rng.normal(size=90)
WEIGHT = rng.integers(1, 4, 90)
FOLDS = splitters.KFold(3, shuffle=True, random_state=0)
TARGETS = [("squared", Y), ("absolute", Y), ("log", Y > 0), ("log", np.array(list("abc"))[np.digitize(Y, [-1, 0.5])])]


def test_the_curve_and_coefficients_are_those_of_lasso_cv():
    theirs = LassoCV(alphas=20, eps=1e-4, cv=FOLDS, tol=1e-12, max_iter=10**5).fit(X, Y)
    path = cv_path(X, Y, alphas=20, cv=FOLDS, standardize=False)
    np.testing.assert_allclose(path.alphas, theirs.alphas_, rtol=1e-7)
    np.testing.assert_allclose(path.cv, theirs.mse_path_.mean(axis=1), rtol=1e-7)
    np.testing.assert_allclose(path.se, theirs.mse_path_.std(axis=1, ddof=1) / np.sqrt(3), rtol=1e-6)
    np.testing.assert_allclose(path.coefficients[path.best], theirs.coef_, atol=1e-7)
    assert path.best_alpha == pytest.approx(theirs.alpha_)
    assert path.one_se_alpha == path.alphas[path.cv <= path.cv.min() + path.se[path.best]].max() > path.best_alpha


def test_leave_one_out_is_that_of_ridge_cv():
    alphas = np.array([0.01, 1, 0.1])
    theirs = RidgeCV(alphas * 89, store_cv_results=True).fit(StandardScaler().fit_transform(X), Y).cv_results_
    path = cv_path(X, Y, l1_ratio=0, alphas=alphas, cv="loo")
    np.testing.assert_allclose(path.cv, theirs.mean(axis=0))
    np.testing.assert_allclose(path.se, theirs.std(axis=0, ddof=1) / np.sqrt(90))


@pytest.mark.parametrize(("cv", "splitter"), [("loo", splitters.LeaveOneOut()), (list(FOLDS.split(X)), FOLDS)])
def test_the_lasso_standardises_inside_each_fold(cv, splitter):
    predicted = splitters.cross_val_predict(make_pipeline(StandardScaler(), Lasso(0.1, tol=1e-12)), X, Y, cv=splitter)
    assert cv_path(X, Y, alphas=[0.1], cv=cv).cv[0] == pytest.approx(np.mean((predicted - Y) ** 2))


def test_absolute_loss_gives_the_mae_of_median_regression():
    model = make_pipeline(StandardScaler(), QuantileRegressor(alpha=0.03 / 2))
    expected = np.abs(splitters.cross_val_predict(model, X, Y, cv=FOLDS) - Y).mean()
    assert cv_path(X, Y, loss="absolute", alphas=[0.03], cv=FOLDS).cv[0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("y", [y for loss, y in TARGETS if loss == "log"])
def test_log_loss_gives_that_of_logistic_regression(y):
    model = make_pipeline(StandardScaler(), LogisticRegression(C=1 / (60 * 0.05), tol=1e-10))
    expected = log_loss(y, splitters.cross_val_predict(model, X, y, cv=FOLDS, method="predict_proba"))
    path = cv_path(X, y, loss="log", l1_ratio=0, alphas=[0.05], cv=FOLDS)
    assert path.cv[0] == pytest.approx(expected, rel=1e-6)
    assert path.classes == sorted(set(y))


@pytest.mark.parametrize(("loss", "y"), TARGETS)
@pytest.mark.parametrize(("l1_ratio", "standardize"), [(1, True), (0.5, False)])
def test_the_grid_starts_where_the_first_coefficient_enters(loss, y, l1_ratio, standardize):
    options = {"loss": loss, "l1_ratio": l1_ratio, "standardize": standardize, "weight": WEIGHT, "cv": 2}
    path = cv_path(X, y, alphas=2, **options)
    assert not path.coefficients[0].any()
    assert cv_path(X, y, alphas=[path.alphas[0] * 0.99], **options).coefficients.any()


@pytest.mark.parametrize(("loss", "y"), TARGETS)
def test_the_ridge_grid_runs_from_almost_nothing_to_almost_no_penalty(loss, y):
    path = cv_path(X, y, loss=loss, l1_ratio=0, alphas=5, cv=2)
    free = np.linalg.norm(cv_path(X, y, loss=loss, alphas=[0.0], cv=2).coefficients)
    assert np.linalg.norm(path.coefficients[0]) < 0.05 * free
    assert np.linalg.norm(path.coefficients[-1]) > 0.95 * free


def test_the_elastic_nets_grid_reaches_a_slight_penalty_for_a_target_in_millions():
    assert cv_path(X, 1e6 * Y, l1_ratio=0.5, cv=FOLDS).cv.min() < 1.02e12 * cv_path(X, Y, cv=FOLDS).cv.min()


def test_weights_count_as_repeated_rows_and_zero_as_none():
    weight, fold = WEIGHT - 1, np.arange(90) % 3
    rows = np.repeat(np.arange(90), weight)
    weighted = cv_path(X, Y, weight=weight * 1e-9, alphas=5, cv=splitters.PredefinedSplit(fold))
    repeated = cv_path(X[rows], Y[rows], alphas=5, cv=splitters.PredefinedSplit(fold[rows]))
    for name in "alphas", "cv", "se", "coefficients":
        np.testing.assert_allclose(getattr(weighted, name), getattr(repeated, name), atol=1e-9)


def test_the_variance_of_repeats_is_the_mean_of_theirs():
    path = cv_path(X, Y, alphas=[0.1], cv=splitters.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0))
    assert path.se[0] ** 2 == pytest.approx(path.folds.reshape(2, 3).var(axis=1, ddof=1).mean() / 3)


def test_a_single_split_has_the_standard_error_of_its_rows():
    errors = (Y[60:] - Y[:60].mean()) ** 2
    path = cv_path(X, Y, alphas=[100.0], cv=[(np.arange(60), np.arange(60, 90))])
    assert (path.cv[0], path.se[0]) == pytest.approx((errors.mean(), errors.std(ddof=1) / np.sqrt(30)))


@pytest.mark.parametrize("cv", [3, splitters.GroupKFold(3)])
def test_a_group_is_never_predicted_from_itself(cv):
    group = np.arange(90) % 9
    path = cv_path(np.eye(9)[group], group, alphas=[0.0], cv=cv, group=group)
    assert path.cv[0] > group.var() * 0.99


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_coefficients_are_named_after_a_frames_columns(frame):
    path = cv_path(frame({"a": X[:, 0], "b": X[:, 1]}), 3 * X[:, 1] + 1, alphas=[0.0, 1e3])
    assert path.named_coefficients() == pytest.approx({"a": 0, "b": 3})
    assert path.named_coefficients(1e3) == {"a": 0, "b": 0}


def test_separable_classes_are_warned_of():
    with pytest.warns(NotConvergedWarning):
        path = cv_path(X, X[:, 0] > 0, loss="log", alphas=[0.1, 0], cv=3)
    assert path.converged.tolist() == [True, False]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"loss": "hinge"}, "hinge"),
        ({"l1_ratio": 1.5}, "l1_ratio"),
        ({"alphas": [0.1, -1]}, "alphas"),
        ({"alphas": []}, "alphas"),
        ({"cv": 1}, "cv is 1"),
        ({"cv": "all"}, "cv is 'all'"),
        ({"cv": 91}, "91"),
        ({"cv": [([0, 1], [90])]}, "row numbers"),
        ({"cv": [([], [1])]}, "no training row"),
        ({"cv": "loo", "group": WEIGHT}, "group"),
        ({"X": X[:, 0]}, "reshape"),
        ({"X": np.where(X[7, 2] == X, np.nan, X)}, r"\[7, 2\]"),
        ({"X": [["a"]] * 90}, "must hold numbers"),
        ({"y": Y[:-1]}, "90 rows"),
        ({"y": np.ones(90), "loss": "log"}, "single class"),
        ({"y": ["a", "b", None] * 30, "loss": "log"}, "missing labels"),
        ({"weight": -WEIGHT}, "negative"),
        ({"weight": np.arange(90) == 3}, "at least 2"),
        ({"standardize": "no"}, "standardize"),
        ({"seed": -1}, "seed"),
        ({"cv": [0, 1, 2] * 30}, r"\(training, validation\)"),
        ({"loss": "log"}, "needs classes"),
        ({"X": pd.DataFrame(X, columns=list("abac"))}, 'named "a"'),
    ],
)
def test_bad_arguments_are_refused(change, words):
    with pytest.raises(InputError, match=words):
        cv_path(**{"X": X, "y": Y} | change)


def test_scikit_learn_is_not_loaded_for_a_path():
    code = "import sys; from foldwise.linear import cv_path; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_tie_goes_to_the_larger_alpha_and_one_se_is_the_best_ones():
    curve = {"alphas": np.array([1.0, 2, 3, 4]), "cv": np.array([5.0, 5, 6, 7]), "se": np.array([0.1, 1, 0.1, 9])}
    path = replace(cv_path(X, Y, alphas=4, cv=3), **curve)
    assert (path.best_alpha, path.one_se_alpha) == (2, 3)


def test_a_masked_value_is_missing():
    X = np.ma.masked_equal([[1.0], [2.0], [-999.0], [4.0]], -999)
    with pytest.raises(InputError, match=r"\[2, 0\]"):
        cv_path(X, [1.0, 2.0, 3.0, 4.0], cv=2)
