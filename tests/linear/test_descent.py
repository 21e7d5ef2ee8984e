import numpy as np
import pytest
from scipy.optimize import approx_fprime

from foldwise.core.errors import InputError, NotConvergedWarning
from foldwise.core.losses import find_loss
from foldwise.linear import LinearClassifier, LinearRegressor
from foldwise.linear.descent import Objective
from foldwise.linear.problem import Problem
from tests.linear.optimality import table

LOSSES = [("squared", 2), ("absolute", 2), ("log", 2), ("log", 3)]
PENALTIES = [(0, 0), (0.05, 0), (0.05, 0.5), (0.05, 1)]


def model_of(loss, **settings):
    return (LinearClassifier if loss == "log" else LinearRegressor)(loss=loss, **settings)


@pytest.mark.parametrize(("alpha", "l1_ratio"), PENALTIES)
@pytest.mark.parametrize(("loss", "classes"), LOSSES)
def test_a_short_step_follows_the_finite_differences_of_the_cost(loss, classes, alpha, l1_ratio):
    X, y, weight = table(loss, classes=classes)
    problem = Problem(X, y, weight, np.array([alpha]), l1_ratio, n_classes=classes if loss == "log" else 0)
    objective = Objective.of(problem, find_loss(loss), np.c_[np.ones(len(y)), X], weight / weight.sum())
    point = np.random.default_rng(0).normal(size=objective.start.shape)
    slope = (point - objective.step(point, objective.cost(point)[1], 1e-4)) / 1e-4
    expected = approx_fprime(point.ravel(), lambda flat: objective.cost(flat.reshape(point.shape))[0])
    np.testing.assert_allclose(slope.ravel(), expected, atol=1e-5)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(("alpha", "l1_ratio"), PENALTIES)
@pytest.mark.parametrize(("loss", "classes"), LOSSES)
def test_it_reaches_the_fast_solvers_optimum(loss, classes, alpha, l1_ratio, standardize):
    X, y, weight = table(loss, classes=classes)
    settings = {"alpha": alpha, "l1_ratio": l1_ratio, "standardize": standardize}
    slow, fast = (model_of(loss, solver=solver, **settings).fit(X, y, weight) for solver in ("gd", "auto"))
    assert slow.converged_
    np.testing.assert_allclose(slow.coef_, fast.coef_, atol=1e-3 if loss == "absolute" else 1e-6)
    np.testing.assert_allclose(slow.intercept_, fast.intercept_, atol=1e-3 if loss == "absolute" else 1e-6)
    assert loss == "absolute" or np.diff(slow.cost_history_).max() < 1e-14


def test_two_steps_by_hand():
    # J = (w - 2)² / 2. The steps give 0.2 - 0.025 = 0.175, then 0.975 * 0.175 + 0.1825 - 0.025 = 0.328125.
    with pytest.warns(NotConvergedWarning, match="after 2 steps"):
        model = LinearRegressor(0.5, solver="gd", learning_rate=0.1, max_iter=2).fit([[-1], [1]], [-2, 2])
    assert model.coef_ == pytest.approx([0.328125])
    assert model.cost_history_ == pytest.approx([(w - 2) ** 2 / 2 + w / 4 + w**2 / 8 for w in (0, 0.175, 0.328125)])


@pytest.mark.parametrize(("loss", "alpha"), [("squared", 0), ("log", 0), ("log", 0.1), ("absolute", 0.1)])
def test_a_rate_that_diverges_gets_a_message(loss, alpha):
    X, y, _ = table(loss)
    with pytest.raises(InputError, match="diverges at learning_rate=500"):
        model_of(loss, alpha=alpha, solver="gd", learning_rate=500, max_iter=2000).fit(X, y)


@pytest.mark.parametrize("loss", ["squared", "absolute", "log"])
def test_tiny_unstandardised_columns_do_not_pass_for_converged(loss):
    X, y, _ = table(loss)
    with pytest.warns(NotConvergedWarning, match="stopped short"):
        model_of(loss, alpha=0, solver="gd", standardize=False, max_iter=300).fit(X * 1e-20, y)


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_large_means(loss):
    X, y, _ = table(loss)
    moved = model_of(loss, alpha=0.05, solver="gd").fit(X + 1e9, y + 1e9)
    assert moved.converged_
    np.testing.assert_allclose(moved.coef_, model_of(loss, alpha=0.05).fit(X, y).coef_, atol=1e-3)
