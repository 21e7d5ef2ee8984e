"""The laws of every loss, and that a new one needs nothing but its class."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize, minimize_scalar

import foldwise as fw
from foldwise.core.losses import LOSSES, Loss, Shape, declared
from foldwise.core.tasks import Task


class LogCosh(Loss):
    name = "log_cosh"
    metric = "mae"

    def rows(self, y, p):
        return np.logaddexp(p - y, y - p) - np.log(2)

    def gradient(self, y, score):
        return np.tanh(score - y)

    def curvature(self, y, score):
        return 1 - np.tanh(score - y) ** 2

    def best_constant(self, y, weight, n_classes=0):
        return np.array([minimize_scalar(lambda c: np.average(self.rows(y, c), weights=weight), tol=1e-12).x])

    def tree_objective(self, n_classes):
        return {"objective": "huber"}


@pytest.fixture
def log_cosh():
    declared(LogCosh)
    yield
    del LOSSES["log_cosh"]


def targets(loss, rows=51):
    random = np.random.default_rng(0)
    return random.gamma(2, size=rows) if Task.REGRESSION in loss.tasks else random.integers(0, 2, rows) * 1.0


@pytest.mark.parametrize("loss", LOSSES.values(), ids=str)
def test_gradient_and_curvature_are_the_slopes_of_the_cost(loss):
    y, score, step = targets(loss), np.random.default_rng(1).normal(size=51), 1e-6
    (below, slope_below), (above, slope_above) = (loss.cost_and_gradient(y, score + side * step) for side in (-1, 1))
    assert loss.gradient(y, score) == pytest.approx((above - below) / (2 * step), abs=1e-6)
    assert loss.curvature(y, score) == pytest.approx((slope_above - slope_below) / (2 * step), abs=1e-6)
    assert above == pytest.approx(loss.scale * loss.rows(y, loss.link.prediction(score + step)))


@pytest.mark.parametrize("loss", LOSSES.values(), ids=str)
def test_no_constant_beats_the_best(loss):
    y, weight = targets(loss), np.arange(1.0, 52)
    (best,) = loss.best_constant(y, weight)
    risks = [weight @ loss.rows(y, np.full(len(y), best * factor)) for factor in (1, 0.99, 1.01)]
    assert risks[0] <= min(risks[1:])


def test_an_unknown_loss_is_refused():
    with pytest.raises(fw.InputError, match=r"huber.*absolute"):
        fw.linear.cv_path(np.eye(4), np.arange(4.0), loss="huber", cv=2)


def outlying(rows=120):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 2))
    return X, X @ [2.0, -1.0] + random.standard_t(1.5, rows)


@pytest.mark.usefixtures("log_cosh")
@pytest.mark.parametrize("alpha", [0.0, 0.1])
def test_a_new_loss_is_solved_to_its_optimum(alpha):
    X, y = outlying()
    assert LogCosh.shape is Shape.SMOOTH
    fit = fw.linear.LinearRegressor(alpha, l1_ratio=0, loss="log_cosh", standardize=False).fit(X, y)
    optimum = minimize(lambda w: np.log(np.cosh(X @ w[1:] + w[0] - y)).mean() + alpha / 2 * w[1:] @ w[1:], np.zeros(3))
    assert [fit.intercept_, *fit.coef_] == pytest.approx(optimum.x, abs=1e-4)


@pytest.mark.usefixtures("log_cosh")
def test_a_new_loss_has_a_path_whose_folds_are_their_own_fits():
    X, y = outlying()
    splits = [(np.arange(40, 120), np.arange(40)), (np.arange(80), np.arange(80, 120))]
    path = fw.linear.cv_path(X, y, loss="log_cosh", alphas=5, cv=splits)
    assert not path.coefficients[0].any()
    alone = fw.linear.LinearRegressor(path.alphas[2], l1_ratio=1, loss="log_cosh").fit(X[40:], y[40:])
    assert path.folds[0, 2] == pytest.approx(np.log(np.cosh(alone.predict(X[:40]) - y[:40])).mean(), rel=1e-5)


def test_a_new_loss_drives_a_study_whose_run_opens_without_it(tmp_path):
    X, y = outlying()
    declared(LogCosh)
    try:
        study = fw.select(X, y, models=["linear"], loss="log_cosh", test_size=0, diagnose=False)
        study.save(tmp_path / "run")
    finally:
        del LOSSES["log_cosh"]
    optimum = minimize(lambda w: np.log(np.cosh(X @ w[1:] + w[0] - y)).mean(), np.zeros(3)).x
    opened = fw.load(tmp_path / "run")
    assert opened.to_dict()["metric"] == "mae"
    assert opened.model.predict(X) == pytest.approx(optimum[0] + X @ optimum[1:], abs=1e-3)
    opened.report(tmp_path / "again.html")


def test_no_layer_switches_on_a_name():
    name = "|".join(LOSSES)
    switch = re.compile(rf'loss[\w.]* (==|!=|in|not in) [(\[{{]?"({name})"|match [\w.]*loss(\.name)?:')
    assert switch.search('if self.loss.name == "squared":')
    assert not [file.name for file in Path(fw.__file__).parent.rglob("*.py") if switch.search(file.read_text("utf-8"))]
