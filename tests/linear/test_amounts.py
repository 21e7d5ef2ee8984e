"""The deviances and the quantile loss, against statsmodels, scikit-learn and their optimality conditions."""

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import QuantileRegressor, TweedieRegressor
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance

import foldwise as fw
from foldwise.core.errors import NotConvergedWarning
from foldwise.core.losses import deviance
from foldwise.linear import LinearRegressor, cv_path

DEVIANCES = [({"loss": "poisson"}, 1), ({"loss": "gamma"}, 2), ({"loss": "tweedie", "power": 1.3}, 1.3)]


def claims(power, rows=300, columns=4):
    """Columns, a target that the power admits, weights and exposures."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(rows, 1))
    exposure = rng.uniform(0.1, 3, rows)
    mean = exposure * np.exp(0.3 + 0.5 * X[:, 0] - 0.3 * X[:, 1])
    y = rng.gamma(2, mean / 2) if power == 2 else rng.poisson(mean) * (1.0 if power == 1 else rng.gamma(5, 40, rows))
    return X * rng.uniform(0.5, 3, columns) + 5, y, rng.uniform(0.2, 2, rows), exposure


@pytest.mark.parametrize("power", [1, 1.001, 1.5, 2, 3])
def test_deviances_are_scikit_learns(power):
    y, p = claims(min(int(power), 2))[1::2]
    assert deviance(y, p, power).mean() == pytest.approx(mean_tweedie_deviance(y, p, power=power), rel=1e-10)


@pytest.mark.filterwarnings("ignore::RuntimeWarning:statsmodels")
@pytest.mark.parametrize(("loss", "power"), DEVIANCES)
def test_an_unpenalised_fit_is_statsmodels_with_an_offset(loss, power):
    X, y, weight, exposure = claims(power)
    family = sm.families.Tweedie(var_power=power)
    theirs = sm.GLM(y, sm.add_constant(X), family, exposure=exposure, var_weights=weight).fit(tol=1e-13)
    ours = LinearRegressor(**loss).fit(X, y, weight, exposure)
    assert [ours.intercept_, *ours.coef_] == pytest.approx(theirs.params, abs=1e-7)
    assert ours.predict(X, exposure) == pytest.approx(theirs.fittedvalues, rel=1e-6)


@pytest.mark.parametrize(("loss", "power"), DEVIANCES)
def test_ridge_is_on_scikit_learns_scale(loss, power):
    X, y, weight, _ = claims(power)
    theirs = TweedieRegressor(power=power, alpha=0.3, solver="newton-cholesky", tol=1e-12).fit(X, y, weight)
    ours = LinearRegressor(0.3, l1_ratio=0, standardize=False, **loss).fit(X, y, weight)
    assert ours.coef_ == pytest.approx(theirs.coef_, abs=1e-7)


@pytest.mark.parametrize("folds", [3, 13])
@pytest.mark.parametrize(("loss", "power"), DEVIANCES)
def test_a_path_is_optimal_and_its_folds_are_their_own_fits(loss, power, folds):
    X, y, weight, exposure = claims(power, columns=9)
    splits = [(np.flatnonzero(own), np.flatnonzero(~own)) for own in np.arange(300) % folds != np.c_[:folds]]
    path = cv_path(X, y, l1_ratio=0.8, alphas=12, cv=splits, weight=weight, exposure=exposure, **loss)
    share = weight / weight.sum()
    spread = np.sqrt(share @ (X - share @ X) ** 2)
    for alpha, w, b in zip(path.alphas, path.coefficients, path.intercepts, strict=True):
        mean = exposure * np.exp(X @ w + b)
        slope = (share * (mean - y) * mean ** (1 - power)) @ (X - share @ X) / spread + 0.2 * alpha * w * spread
        missed = np.abs(slope + 0.8 * alpha * np.sign(w)) - 0.8 * alpha * (w == 0)
        assert missed.max() < 1e-5 * path.alphas[0]
    assert not path.coefficients[0].any()
    assert path.coefficients[1].any()
    train, held = splits[-1]
    alone = LinearRegressor(path.alphas[3], l1_ratio=0.8, **loss).fit(
        X[train], y[train], weight[train], exposure[train]
    )
    error = mean_tweedie_deviance(
        y[held], alone.predict(X[held], exposure[held]), sample_weight=weight[held], power=power
    )
    assert path.folds[-1, 3] == pytest.approx(error, rel=1e-5)


@pytest.mark.parametrize("unit", [1e-30, 1e9, 1e60])
@pytest.mark.parametrize(("loss", "power"), DEVIANCES)
def test_the_targets_units_change_only_the_intercept(loss, power, unit):
    X, y, *_ = claims(power)
    plain, scaled = (cv_path(X, y * each, alphas=6, cv=3, **loss) for each in (1, unit))
    assert scaled.coefficients == pytest.approx(plain.coefficients, abs=1e-4)
    assert scaled.intercepts - np.log(unit) == pytest.approx(plain.intercepts, abs=1e-3)


@pytest.mark.parametrize(("loss", "power"), DEVIANCES)
def test_a_perfect_fit_converges(loss, power):
    X = claims(power)[0]
    assert LinearRegressor(**loss).fit(X, np.exp(X @ [1, -1, 0, 0.5])).coef_ == pytest.approx([1, -1, 0, 0.5], abs=1e-7)


def test_a_level_of_zeros_has_no_unpenalised_optimum():
    X, y, *_ = claims(1)
    with pytest.warns(NotConvergedWarning, match="only zeros"):
        LinearRegressor(loss="poisson").fit(np.c_[X, (y == 0) & (np.arange(300) < 40)], y)


@pytest.mark.parametrize(("quantile", "alpha", "rows"), [(0.9, 0, 300), (0.05, 0.01, 300), (0.8, 0.03, 1600)])
def test_a_quantile_fit_is_scikit_learns(quantile, alpha, rows):
    X, y, weight, exposure = claims(2, rows)
    # An exposure is a weight on the rate's loss, which scikit-learn also divides the mean by.
    theirs = QuantileRegressor(quantile=quantile, alpha=alpha * weight.sum() / (weight @ exposure))
    theirs.fit(X, y / exposure, weight * exposure)
    ours = LinearRegressor(alpha, l1_ratio=1, loss="quantile", quantile=quantile, standardize=False)
    assert ours.fit(X, y, weight, exposure).coef_ == pytest.approx(theirs.coef_, abs=1e-6)
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1e-5)


def test_a_quantile_path_starts_where_the_first_column_enters():
    X, y, *_ = claims(2, 301)
    path = cv_path(X, y, loss="quantile", quantile=0.9, alphas=30, cv=[(np.arange(201), np.arange(201, 301))])
    assert [bool(w.any()) for w in path.coefficients[:2]] == [False, True]
    alone = LinearRegressor(path.alphas[9], l1_ratio=1, loss="quantile", quantile=0.9).fit(X[:201], y[:201])
    assert path.cv[9] == pytest.approx(mean_pinball_loss(y[201:], alone.predict(X[201:]), alpha=0.9), rel=1e-6)


@pytest.mark.parametrize("loss", [{"loss": "poisson"}, {"loss": "gamma"}, {"loss": "quantile", "quantile": 0.8}])
def test_gradient_descent_reaches_the_same_fit(loss):
    X, y, weight, exposure = claims(2, 80, 2)
    exact, walked = (LinearRegressor(0.02, solver=s, **loss).fit(X, y, weight, exposure) for s in ("auto", "gd"))
    assert walked.coef_ == pytest.approx(exact.coef_, abs=2e-3)


@pytest.mark.parametrize(
    ("y", "options", "words"),
    [
        ([1, 2, -1, 3], {"loss": "poisson"}, "-1 at position 2.*0 or more"),
        ([1, 0, 1, 3], {"loss": "gamma"}, "0 at position 1.*above 0"),
        ([0, 0, 0, 0], {"loss": "tweedie"}, "Every target is 0"),
        ([1, 2, 1, 3], {"loss": "tweedie", "power": 0.5}, "from 1 .* to 2"),
        ([1, 2, 1, 3], {"loss": "quantile", "quantile": 90}, "between 0 and 1"),
        ([1, 2, 1, 3], {"quantile": 0.9}, "squared loss has no quantile"),
        ([1, 2, 1, 3], {"exposure": [1, 1, 1, 1]}, "takes no exposure"),
        ([1, 2, 1, 3], {"loss": "poisson", "exposure": [1, 1, 1, 0]}, "position 3"),
    ],
)
def test_what_a_loss_cannot_fit_is_refused(y, options, words):
    with pytest.raises(fw.InputError, match=words):
        cv_path(np.eye(4), y, cv=2, **options)
