"""What differs by rounding alone is not fitted."""

import numpy as np
import pytest

from foldwise.core.errors import InputError
from foldwise.linear import LinearClassifier, LinearRegressor, cv_path
from tests.linear.optimality import table


def fitted(loss, X, y, **settings):
    return (LinearClassifier if loss == "log" else LinearRegressor)(loss=loss, **settings).fit(X, y)


@pytest.mark.parametrize("loss", ["squared", "absolute", "log"])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_column_that_is_constant_but_for_rounding_changes_nothing(loss, l1_ratio):
    X, y, _ = table(loss)
    more = np.column_stack([X, np.where(y > y.mean(), 0.1 + 0.2, 0.3)])
    plain, path = (cv_path(each, y, loss=loss, l1_ratio=l1_ratio, alphas=3, cv=3) for each in (X, more))
    assert not path.coefficients[:, -1].any()
    np.testing.assert_allclose([path.alphas, path.cv], [plain.alphas, plain.cv], rtol=1e-6)


@pytest.mark.parametrize("loss", ["squared", "absolute", "log"])
@pytest.mark.parametrize("mean", [1e6, 1e9])
def test_a_total_beside_its_parts_adds_nothing_under_a_large_mean(loss, mean):
    X, y, _ = table(loss)
    X = np.column_stack([X, X[:, 0] + X[:, 1]])
    near, far = (fitted(loss, each, y, alpha=0) for each in (X, X + mean))
    np.testing.assert_allclose(far.coef_, near.coef_, atol=1e-5)


@pytest.mark.parametrize("cv", [3, "loo"])
@pytest.mark.parametrize("standardize", [True, False])
def test_least_squares_on_a_start_an_end_and_a_duration(cv, standardize):
    X, y, _ = table("squared")
    start, duration, tiny = 1.7e9 + 100 * X[:, 0], 10 * X[:, 1], 1e-6 * X[:, 2]
    two, three = np.column_stack([start, duration, tiny]), np.column_stack([start, duration, tiny, start + duration])
    plain, path = (cv_path(each, y, alphas=[0.0], cv=cv, standardize=standardize) for each in (two, three))
    np.testing.assert_allclose(path.cv, plain.cv, rtol=1e-6)


def test_a_regressor_refuses_columns_whose_squares_cannot_be_held():
    X, y, _ = table("squared")
    with pytest.raises(InputError, match="other units"):
        LinearRegressor().fit(X * 1e200, y)
