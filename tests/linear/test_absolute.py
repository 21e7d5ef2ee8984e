from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import QuantileRegressor

from foldwise.linear import absolute, interior
from foldwise.linear.absolute import absolute_path
from foldwise.linear.problem import Problem
from tests.linear.optimality import absolute_violation, folds, table

ALPHAS = np.array([2, 0.3, 0.1, 0.01, 1e-4, 0])


def problem_of(l1_ratio=0.5, alphas=ALPHAS, standardize=True, **sizes):
    return Problem(*table("absolute", **sizes), np.array(alphas), l1_ratio, standardize)


def whole(problem):
    return absolute_path(problem, [np.arange(len(problem.y))])


def assert_optimal(problem, training):
    path = absolute_path(problem, training)
    assert path.converged.all()
    assert max(absolute_violation(problem.take(rows), path, fold) for fold, rows in enumerate(training)) < 1e-6
    return path


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_each_fold_is_optimal(l1_ratio, standardize):
    assert_optimal(problem_of(l1_ratio, standardize=standardize), folds(120, 3))


@pytest.mark.parametrize("alpha", [0, 0.02, 0.2])
def test_the_lasso_agrees_with_quantile_regression(alpha):
    problem = problem_of(1, [alpha], standardize=False)
    # The pinball loss at the median is half the absolute loss, and its weights are not normalised.
    theirs = QuantileRegressor(alpha=alpha / 2).fit(problem.X, problem.y, problem.weight / problem.weight.mean())
    ours = whole(problem)
    np.testing.assert_allclose(ours.coefficients[0, 0], theirs.coef_, atol=1e-7)
    np.testing.assert_array_equal(ours.coefficients[0, 0] == 0, np.abs(theirs.coef_) < 1e-12)
    assert ours.intercepts[0, 0] == pytest.approx(theirs.intercept_, abs=1e-7)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_merging_far_rows_equals_the_plain_fit(l1_ratio, monkeypatch):
    problem = problem_of(l1_ratio, rows=6000)
    screened = assert_optimal(problem, [np.arange(6000)])
    monkeypatch.setattr(absolute, "FEWEST_ROWS_TO_SCREEN", np.inf)
    np.testing.assert_allclose(screened.coefficients, whole(problem).coefficients, atol=1e-6)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_more_columns_than_rows(l1_ratio):
    assert_optimal(problem_of(l1_ratio, rows=25, columns=150), [np.arange(25)])


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_ties_with_duplicated_and_constant_columns(l1_ratio):
    problem = problem_of(l1_ratio, rows=1800, columns=3)
    X = np.c_[problem.X.round(), problem.X[:, 0].round(), np.full(1800, 0.1)]
    path = assert_optimal(replace(problem, X=X, y=problem.y.round(), weight=None), [np.arange(1800)])
    assert not path.coefficients[..., -1].any()


@pytest.mark.parametrize(("size", "mean"), [(1e-20, 0), (1, 1e9)])
def test_units_change_nothing(size, mean):
    problem = problem_of(1)
    plain, moved = whole(problem), whole(replace(problem, X=problem.X * size + mean, y=problem.y * size + mean))
    assert moved.converged.all()
    np.testing.assert_allclose(moved.coefficients, plain.coefficients, atol=1e-5)


@pytest.mark.parametrize("rows", [120, 4000])
def test_how_far_an_outlier_lies_changes_nothing(rows):
    problem = problem_of(rows=rows)
    far, wild = (whole(replace(problem, y=np.r_[value, problem.y[1:]])) for value in (1e3, 1e15))
    assert wild.converged.all()
    np.testing.assert_allclose(wild.coefficients, far.coefficients, atol=1e-6)


def test_weights_of_very_different_sizes():
    problem = problem_of(1)
    assert_optimal(replace(problem, weight=np.geomspace(1e-9, 1, 120)), [np.arange(120)])


def test_a_constant_target_is_its_own_fit():
    path = whole(replace(problem_of(), y=np.full(120, 7.0)))
    assert not path.coefficients.any()
    assert (path.intercepts == 7).all()


def test_stopping_early_is_reported(monkeypatch):
    monkeypatch.setattr(interior, "MOST_STEPS", 2)
    assert not whole(problem_of()).converged.any()
