"""The squared-loss engine against plain refits, scikit-learn and exact arithmetic."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import model_selection as splitters
from sklearn.linear_model import ElasticNet, LinearRegression, Ridge

from foldwise.core.losses import SQUARED
from foldwise.core.threads import limit_cores
from foldwise.data.splits.folds import Fold
from foldwise.linear.leave_one_out import leave_one_out
from foldwise.linear.problem import Problem
from foldwise.linear.solve import solve
from foldwise.linear.squared import squared_path

ALPHAS = np.array([0.5, 0.05, 0.005])


def table(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))) * rng.uniform(0.5, 3, columns)
    return X + 2, X[:, :3].sum(axis=1) + rng.normal(size=rows), rng.uniform(0.2, 3, rows)


def reference(X, y, weight, alpha, l1_ratio, standardize=True):
    """scikit-learn's coefficients and intercept, on the original scale."""
    weight = np.ones(len(y)) if weight is None else weight
    scale = np.sqrt(np.cov(X.T, aweights=weight, ddof=0).diagonal()) if standardize else np.ones(X.shape[1])
    scale = np.where(np.ptp(X, axis=0) > 0, scale, np.inf)
    if alpha == 0:
        model = LinearRegression(tol=1e-11)
    elif l1_ratio == 0:
        model = Ridge(alpha * weight.sum())
    else:
        model = ElasticNet(alpha, l1_ratio=l1_ratio, tol=1e-13, max_iter=100_000)
    model.fit(X / scale, y, sample_weight=weight)
    return model.coef_ / scale, model.intercept_


def worst_breach(problem, fit):
    """Of the optimality conditions, on the standardised scale."""
    share = np.ones(len(problem.y)) if problem.weight is None else problem.weight
    share = share / share.sum()
    centred = problem.X - share @ problem.X
    scale = np.where(np.ptp(problem.X, axis=0) > 0, np.sqrt(share @ centred**2), np.inf)
    residuals = problem.y - fit.scores(0, problem.X)
    w = fit.coefficients[0] * np.where(np.isinf(scale), 0, scale)
    pull, l1 = residuals * share @ centred / scale - problem.l2[:, None] * w, problem.l1[:, None]
    return max(
        np.where(w != 0, np.abs(pull - l1 * np.sign(w)), np.abs(pull) - l1).max(), np.abs(residuals @ share).max()
    )


@given(
    rows=st.integers(2, 60),
    columns=st.sampled_from([4, 9, 70, 450]),
    l1_ratio=st.sampled_from([0.0, 0.01, 0.5, 1.0]),
    weighted=st.booleans(),
    seed=st.integers(0, 99),
)
def test_optimal_with_duplicated_dependent_and_constant_columns(rows, columns, l1_ratio, weighted, seed):
    X, y, weight = table(rows, columns, seed)
    X = np.column_stack([X, X[:, 0], X[:, 1] - 2 * X[:, 2], np.full(rows, 0.1)])
    problem = Problem(X, y, weight if weighted else None, np.array([3, 0.1, 1e-3, 1e-6, 0]), l1_ratio)
    fit = solve(problem, SQUARED)
    assert fit.converged.all()
    assert worst_breach(problem, fit) < 1e-8
    assert not fit.coefficients[..., -1].any()


def bootstrap(X):
    rng = np.random.default_rng(0)
    return [(rows := rng.integers(len(X), size=len(X)), np.setdiff1d(np.arange(len(X)), rows)) for _ in range(2)]


SPLITS = {
    "kfold": splitters.KFold(3, shuffle=True, random_state=0).split,
    "repeated": splitters.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0).split,
    "holdout": splitters.ShuffleSplit(1, train_size=0.6, test_size=0.2, random_state=0).split,
    "time": splitters.TimeSeriesSplit(3, gap=3).split,
    "sliding": splitters.TimeSeriesSplit(2, max_train_size=20).split,
    "loo": splitters.LeaveOneOut().split,
    "bootstrap": bootstrap,
}


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize(
    ("l1_ratio", "weighted", "standardize"), [(1, False, True), (0.4, True, False), (0, True, True)]
)
def test_every_fold_equals_its_plain_refit(split, l1_ratio, weighted, standardize):
    X, y, weight = table(70, 5)
    X[:, 4] = np.arange(70) == 66  # Constant in some folds.
    weight = weight if weighted else np.ones(70)
    folds = [Fold(*sides) for sides in SPLITS[split](X)]
    fits = squared_path(Problem(X, y, weight if weighted else None, ALPHAS, l1_ratio, standardize), folds)
    for number, fold in list(enumerate(folds))[-5:]:
        for place, alpha in enumerate(ALPHAS):
            w, b = reference(X[fold.train], y[fold.train], weight[fold.train], alpha, l1_ratio, standardize)
            np.testing.assert_allclose(fits.solutions.coefficients[number, place], w, atol=1e-7)
            for rows, ours in (fold.train, fits.train), (fold.validation, fits.validation):
                expected = np.average((X[rows] @ w + b - y[rows]) ** 2, weights=weight[rows])
                assert ours[number, place] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
def test_wide_fits_equal_scikit_learns(l1_ratio):
    X, y, weight = table(40, 900)
    fit = solve(Problem(X, y, weight, np.geomspace(8, 0.1, 40), l1_ratio), SQUARED)
    np.testing.assert_allclose(fit.coefficients[0, -1], reference(X, y, weight, 0.1, l1_ratio)[0], atol=1e-7)


def test_wide_lasso_finds_a_column_that_is_useless_alone():
    X, _, _ = table(60, 2000)
    X[:, 1] = X[:, 0] + 0.2 * X[:, 1]
    problem = Problem(X, X[:, 0] - 0.9 * X[:, 1], None, np.array([1e-4]), 1.0)
    assert worst_breach(problem, solve(problem, SQUARED)) < 1e-9


@pytest.mark.parametrize("shape", [(200, 4), (30, 500)])
@pytest.mark.parametrize("l1_ratio", [1, 0])
@pytest.mark.parametrize(("shift", "size"), [(1e9, 1), (0, 1e-20), (0, 1e20)])
def test_a_columns_origin_and_units_change_nothing(shape, l1_ratio, shift, size):
    X, y, _ = table(*shape)
    problem = Problem(X, y, None, np.append(ALPHAS, 0), l1_ratio)
    folds = [Fold(*sides) for sides in splitters.KFold(3).split(X)]
    moved = X.copy()
    moved[:, :2] = X[:, :2] * size + shift
    fits = squared_path(replace(problem, X=moved, y=y + shift), folds)
    np.testing.assert_allclose(fits.validation, squared_path(problem, folds).validation, rtol=1e-5)


@pytest.mark.parametrize("shape", [(50, 4), (10, 500)])
@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_columns_whose_squares_cannot_be_held_are_not_converged(shape, size):
    X, y, _ = table(*shape)
    X[:, 0] *= size
    assert not solve(Problem(X, y, None, ALPHAS, 0.0), SQUARED).converged.any()


@pytest.mark.parametrize("count", [4, 80])
def test_an_outlier_in_the_validation_rows_does_not_reach_the_fit(count):
    X, y, _ = table(80, 3)
    X[0, 0], y[0] = 1e13, -1e13
    folds = [Fold(*sides) for sides in splitters.KFold(count).split(X)]
    fit, rows = squared_path(Problem(X, y, None, np.zeros(1), 0.0), folds).solutions, folds[0].train
    np.testing.assert_allclose(fit.coefficients[0, 0], reference(X[rows], y[rows], None, 0, 0)[0], rtol=1e-9)


def test_nearly_dependent_columns_keep_the_digits_that_a_gram_matrix_loses():
    X = np.linspace(1, 2, 100)[:, None] ** np.arange(1, 9)
    fit = solve(Problem(X, X.sum(axis=1), None, np.zeros(1), 0.0), SQUARED)
    np.testing.assert_allclose(fit.coefficients, 1, rtol=1e-4)


def exact_ridge(X, y, alpha):
    """Its fitted values, by Gauss-Jordan elimination in rational numbers."""
    X, y = (np.vectorize(Fraction)(values) for values in (X, y))
    centred = X - X.sum(axis=0) / len(y)
    kernel = centred @ centred.T
    system = np.column_stack([kernel + np.eye(len(y), dtype=int) * Fraction(alpha) * len(y), y - y.sum() / len(y)])
    for row in range(len(y)):
        pivot = system[row] / system[row, row]
        system -= np.outer(system[:, row], pivot)
        system[row] = pivot
    return (kernel @ system[:, -1] + y.sum() / len(y)).astype(float)


@pytest.mark.parametrize("shape", [(12, 4), (6, 410)])
def test_unstandardised_ridge_on_columns_of_very_different_sizes(shape):
    X, y, _ = table(*shape)
    X[:, 1:3] *= 1e14, 1e-9
    fit = solve(Problem(X, y, None, np.array([2.0]), 0.0, standardize=False), SQUARED)
    np.testing.assert_allclose(fit.scores(0, X)[0], exact_ridge(X, y, 2.0), atol=1e-7)


def test_the_error_of_a_nearly_exact_fit_is_not_rounding_noise():
    X, noise, _ = table(90, 3)
    noise = np.sin(1000 * noise)
    folds = [Fold(*sides) for sides in splitters.KFold(3).split(X)]
    plain = squared_path(Problem(X, noise, None, np.zeros(1), 0.0), folds)
    faint = squared_path(Problem(X, X.sum(axis=1) + 1e-9 * noise, None, np.zeros(1), 0.0), folds)
    np.testing.assert_allclose(faint.validation, 1e-18 * plain.validation, rtol=1e-4)


@pytest.mark.parametrize("shape", [(30, 4), (12, 30), (12, 500)])
@pytest.mark.parametrize("weighted", [False, True])
def test_closed_form_leave_one_out_equals_the_refits(shape, weighted):
    X, y, weight = table(*shape)
    X[:, 3] = np.arange(len(y)) == 5  # The only row of its level has leverage 1.
    weight, alphas = weight if weighted else np.ones(len(y)), np.array([1, 1e-3, 1e-7, 0])
    left_out = leave_one_out(Problem(X, y, weight if weighted else None, alphas, 0.0, standardize=False))
    for place, alpha in enumerate(alphas):
        for row in range(8):
            others = np.arange(len(y)) != row
            w, b = reference(X[others], y[others], weight[others], alpha, 0, standardize=False)
            assert left_out.residuals[row, place] == pytest.approx(y[row] - X[row] @ w - b, abs=1e-6)
        w, b = reference(X, y, weight, alpha, 0, standardize=False)
        assert left_out.train[place] == pytest.approx(np.average((y - X @ w - b) ** 2, weights=weight), abs=1e-9)


def test_the_number_of_cores_changes_no_bit():
    X, y, weight = table(60_000, 6)
    problem, folds = Problem(X, y, weight, ALPHAS, 0.5), [Fold(*sides) for sides in splitters.KFold(3).split(X)]
    with limit_cores(1):
        alone = squared_path(problem, folds)
    np.testing.assert_array_equal(squared_path(problem, folds).validation, alone.validation)
    rows = folds[0].train
    np.testing.assert_allclose(
        alone.solutions.coefficients[0, 1], reference(X[rows], y[rows], weight[rows], 0.05, 0.5)[0], atol=1e-8
    )
