import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit, logsumexp, softmax
from sklearn.linear_model import LogisticRegression

from foldwise.core.threads import limit_cores
from foldwise.linear import curvature, newton
from foldwise.linear.active_set import NewtonSteps
from foldwise.linear.likelihood import ClassLikelihood
from foldwise.linear.logistic import log_path
from foldwise.linear.problem import Problem
from tests.linear.optimality import folds, log_violation, table

ALPHAS = np.geomspace(0.5, 1e-3, 8)


def problem_of(l1_ratio=0.5, classes=2, alphas=ALPHAS, standardize=True, **sizes):
    return Problem(*table("log", classes=classes, **sizes), np.array(alphas), l1_ratio, standardize, classes)


def whole(problem):
    return log_path(problem, [np.arange(len(problem.y))])


def assert_optimal(problem, training):
    path = log_path(problem, training)
    assert path.converged.all()
    assert max(log_violation(problem.take(rows), path, fold) for fold, rows in enumerate(training)) < 5e-6
    return path


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("classes", [2, 3, 4])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_each_fold_is_optimal_and_equals_its_plain_refit(l1_ratio, classes, standardize):
    problem = problem_of(l1_ratio, classes, [*ALPHAS, 0], standardize, rows=240)
    training = folds(240, 3)
    path = assert_optimal(problem, training)
    for fold, rows in enumerate(training):
        for step in (2, 7):
            plain = whole(replace(problem.take(rows), alphas=problem.alphas[[step]]))
            ours, theirs = path.scores(fold, problem.X)[step], plain.scores(0, problem.X)[0]
            if classes > 2:
                ours, theirs = softmax(ours, axis=1), softmax(theirs, axis=1)
            np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 4])
def test_ridge_agrees_with_scikit_learn(classes):
    problem = problem_of(0, classes, [0.02], standardize=False)
    theirs = LogisticRegression(C=1 / (0.02 * problem.weight.sum()), solver="newton-cholesky", tol=1e-12)
    theirs.fit(problem.X, problem.y, sample_weight=problem.weight)
    np.testing.assert_allclose(np.atleast_2d(whole(problem).coefficients[0, 0].T), theirs.coef_, atol=1e-8)


def likelihood_of(classes, size):
    rng = np.random.default_rng(1)
    matrix, labels = rng.normal(size=(700, 3)), rng.integers(classes, size=700).astype(np.int32)
    weight, trains = rng.random(700), rng.random((2, 700)) < 0.8
    scores = 1 if classes == 2 else classes
    return ClassLikelihood(matrix, weight, trains, trains @ weight, labels, scores), size * rng.normal(
        size=(2, scores, 3)
    )


@pytest.mark.parametrize("size", [0.01, 1, 1000])
@pytest.mark.parametrize("classes", [2, 5])
def test_the_loss_and_gradient_are_right_to_rounding(classes, size):
    likelihood, points = likelihood_of(classes, size)
    losses, gradients = likelihood.evaluate([1, 0], points)
    scores = likelihood.matrix @ points[0].T
    scores = np.c_[np.zeros(700), scores] if classes == 2 else scores
    truth, share = np.eye(classes)[likelihood.classes], likelihood.weight * likelihood.trains[1] / likelihood.totals[1]
    assert losses[0] == pytest.approx(share @ (logsumexp(scores, axis=1) - (scores * truth).sum(axis=1)), rel=1e-13)
    expected = ((softmax(scores, axis=1) - truth).T * share) @ likelihood.matrix
    np.testing.assert_allclose(gradients[0], expected[-likelihood.n_scores :], atol=1e-14)


@pytest.mark.parametrize("classes", [2, 3, 14])
def test_hessians_are_the_finite_differences_of_gradients(classes):
    likelihood, (point, _) = likelihood_of(classes, 1)
    expected = approx_fprime(
        point.ravel(), lambda flat: likelihood.evaluate([1], flat.reshape(1, *point.shape))[1].ravel()
    )
    np.testing.assert_allclose(likelihood.hessian(1, point, np.arange(3), coupled=True)[0], expected, atol=1e-6)
    np.testing.assert_allclose(likelihood.hessian(1, point, np.arange(3), False)[-1], expected[-3:, -3:], atol=1e-6)


def test_a_kept_factor_follows_coefficients_in_and_out():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(40, 25)) + rng.normal(size=(40, 1))
    hessian, l2, l1 = root.T @ root / 40, np.full(25, 0.01), np.r_[0, np.full(24, 0.5)]
    steps = NewtonSteps(hessian, l2, np.arange(3))
    for _ in range(20):
        point, slope = rng.normal(size=25) * (rng.random(25) < 0.5), rng.normal(size=25)
        target, _ = steps.step(point, slope, l1)
        slope = slope + (hessian + np.diag(l2)) @ (target - point)
        assert np.where(target == 0, np.abs(slope) - l1, np.abs(slope + l1 * np.sign(target))).max() < 1e-8


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_more_columns_than_rows(l1_ratio, classes):
    assert_optimal(problem_of(l1_ratio, classes, rows=45, columns=300), folds(45, 3))


def test_wide_ridge_beside_a_huge_unstandardised_column():
    problem = problem_of(0, alphas=[0.1], standardize=False, rows=30, columns=60)
    large, huge = (whole(replace(problem, X=problem.X * np.r_[size, np.ones(59)])) for size in (1e4, 1e13))
    np.testing.assert_allclose(huge.coefficients[..., 1:], large.coefficients[..., 1:], atol=1e-6)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_many_classes(l1_ratio):
    problem = problem_of(l1_ratio, 30, [0.03, 0.01, 0.003], rows=1500, columns=15)
    assert_optimal(problem, [np.arange(1500)])


def test_a_hessian_cut_into_squares_reaches_the_same_optimum(monkeypatch):
    monkeypatch.setattr(curvature, "LARGEST_SQUARE", 4)
    assert_optimal(problem_of(columns=11), folds(120, 2))


def test_leave_one_out():
    assert_optimal(problem_of(1, alphas=ALPHAS[:5], rows=40), folds(40, 40))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_duplicated_and_constant_columns(l1_ratio, classes):
    problem = problem_of(l1_ratio, classes, [*ALPHAS, 0], rows=240)
    only_in_fold_0 = np.isin(np.arange(240), np.arange(0, 120, 3))
    X = np.c_[problem.X, problem.X[:, :2], np.full(240, 0.1), only_in_fold_0]
    path = assert_optimal(replace(problem, X=X), folds(240, 3))
    assert not path.coefficients[:, :, -2].any()
    assert not path.coefficients[0, :, -1].any()
    np.testing.assert_allclose(path.coefficients[:, -1, :2], path.coefficients[:, -1, 5:7], atol=1e-7)


@pytest.mark.parametrize(("size", "mean"), [(1e-20, 0), (1e-200, 0), (1e200, 0), (1, 1e9)])
def test_units_change_nothing(size, mean):
    problem = problem_of(alphas=[*ALPHAS, 0])
    plain, moved = (
        log_path(problem, folds(120, 3)),
        log_path(replace(problem, X=problem.X * size + mean), folds(120, 3)),
    )
    assert moved.converged.all()
    np.testing.assert_allclose(moved.coefficients * size, plain.coefficients, atol=1e-5)


def test_a_wild_validation_row_does_not_reach_its_fold():
    problem = problem_of()
    X = problem.X.copy()
    X[0] = 1e14
    wild, plain = log_path(replace(problem, X=X), folds(120, 3)), log_path(problem, folds(120, 3))
    np.testing.assert_allclose(wild.coefficients[0], plain.coefficients[0], atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3, 4])
def test_a_class_missing_from_a_fold_gets_no_probability(classes):
    problem = problem_of(classes=classes)
    path = log_path(problem, [np.flatnonzero(problem.y != 1), np.arange(120)])
    scores = path.scores(0, problem.X)
    assert path.converged.all()
    assert (expit(scores) if classes == 2 else softmax(scores, axis=2)[..., 1]).max() < 1e-12
    assert log_violation(problem.take(np.flatnonzero(problem.y != 1)), path) < 5e-6


@pytest.mark.parametrize("classes", [2, 3, 14])
@pytest.mark.parametrize("wholly", [True, False])
def test_separable_classes_have_an_optimum_only_under_a_penalty(wholly, classes):
    problem = problem_of(0.5, classes, [1e-2, 1e-6, 0], rows=600, columns=3)
    telltale = problem.y if wholly else (problem.y == 1) & (np.arange(600) % 3 == 0)
    problem = replace(problem, X=np.c_[problem.X, telltale])
    path = whole(problem)
    assert path.converged.tolist() == [[True, True, False]]
    assert path.separable.all()
    assert np.isfinite(path.coefficients).all()
    penalised = replace(problem, alphas=problem.alphas[:2])
    assert log_violation(penalised, whole(penalised)) < 1e-6


def test_a_borrowed_hessian_that_is_flat_is_replaced():
    X = np.exp(2 * np.clip(np.random.default_rng(3).normal(size=(40, 30)), -4, 4))
    problem = Problem(X, np.arange(40.0) // 3 % 3, None, np.geomspace(1, 1e-5, 15), 1.0, n_classes=3)
    assert_optimal(problem, folds(40, 3))


def test_stopping_early_is_reported(monkeypatch):
    monkeypatch.setattr(newton, "MOST_STEPS", 1)
    assert not whole(problem_of(alphas=[1e-3])).converged.any()


def test_cores_change_no_bit_and_memory_stays_near_one_copy():
    problem, training = problem_of(1, alphas=[0.05, 0.03], rows=120_000, columns=40), folds(120_000, 3)
    threaded = log_path(problem, training)
    tracemalloc.start()
    with limit_cores(1):
        single = log_path(problem, training)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(single.coefficients, threaded.coefficients)
    assert peak < 1.5 * problem.X.nbytes
