import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import ElasticNet
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from foldwise.core.errors import InputError, NotConvergedWarning
from foldwise.linear import LinearClassifier, LinearRegressor, cv_path
from tests.linear.optimality import table


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "model",
    [
        LinearRegressor(),
        LinearRegressor(0.1, loss="absolute"),
        LinearRegressor(0.1, solver="gd"),
        LinearClassifier(),
        LinearClassifier(0.1, solver="gd"),
    ],
    ids=repr,
)
def test_scikit_learns_checks(model):
    outcomes = check_estimator(model, on_fail=None)
    assert len(outcomes) > 50
    assert [outcome["check_name"] for outcome in outcomes if outcome["status"] == "failed"] == []


def test_alpha_is_on_the_scale_of_elastic_net():
    X, y, weight = table("squared")
    ours, theirs = (
        LinearRegressor(0.1, standardize=False).fit(X, y, weight),
        ElasticNet(0.1, tol=1e-13).fit(X, y, weight),
    )
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-8)


@pytest.mark.parametrize("loss", ["squared", "absolute", "log"])
def test_a_search_over_a_pipeline_gives_the_cross_validated_path(loss):
    X, y, _ = table(loss, classes=3)
    model = (LinearClassifier if loss == "log" else LinearRegressor)(loss=loss, standardize=False)
    alphas, pipeline = [0.1, 0.01], make_pipeline(StandardScaler(), model)
    scoring = "neg_log_loss" if loss == "log" else f"neg_mean_{loss}_error"
    search = GridSearchCV(pipeline, {f"{pipeline.steps[1][0]}__alpha": alphas}, scoring=scoring, cv=KFold(4)).fit(X, y)
    path = cv_path(X, y, loss=loss, l1_ratio=0.5, alphas=alphas, cv=KFold(4))
    np.testing.assert_allclose(path.cv, -search.cv_results_["mean_test_score"], rtol=1e-6)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
def test_coefficients_by_column_name(frame):
    columns = {"age": [0.0, 1, 2, 3], "debt": [1.0, 0, 0, 2]}
    X = np.array([*columns.values()]).T if frame is dict else frame(columns)
    names = ["x0", "x1"] if frame is dict else ["age", "debt"]
    assert LinearRegressor().fit(X, [-3, 2, 4, 0]).coefficients_ == pytest.approx(
        dict(zip(names, [2, -3], strict=True))
    )
    classifier = LinearClassifier(0.1).fit(X, ["b", "a", "c", "c"])
    assert list(classifier.coefficients_) == ["a", "b", "c"]
    assert classifier.coefficients_["c"][names[0]] == classifier.coef_[2, 0] > 0


@pytest.mark.parametrize("model", [LinearRegressor(0.05), LinearRegressor(0.05, loss="absolute"), LinearClassifier()])
def test_scaling_the_weights_changes_nothing(model):
    X, y, weight = table(model.loss)
    plain = model.fit(X, y, weight).coef_
    for factor in (1e-300, 1e307):
        np.testing.assert_allclose(model.fit(X, y, weight * factor).coef_, plain, atol=1e-7)


@pytest.mark.parametrize("settings", [{}, {"solver": "gd", "max_iter": 200}])
def test_separable_classes_are_named(settings):
    X, y = [[0], [1], [2], [3]], ["no", "no", "yes", "yes"]
    with pytest.warns(NotConvergedWarning, match="separable"):
        model = LinearClassifier(0, **settings).fit(X, y)
    assert not model.converged_
    assert model.predict(X).tolist() == y


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": -1}, "alpha cannot be -1"),
        ({"alpha": np.nan}, "alpha cannot be nan"),
        ({"alpha": [1, 2]}, "one finite number"),
        ({"l1_ratio": 2}, "l1_ratio is 2"),
        ({"loss": "log"}, "'squared', 'absolute'"),
        ({"solver": "sgd"}, "'auto', 'gd'"),
        ({"standardize": "no"}, "True or False"),
        ({"learning_rate": 0.1}, "belongs to gradient descent"),
        ({"solver": "gd", "learning_rate": 0}, "above 0"),
        ({"solver": "gd", "max_iter": 2.5}, "whole number"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        LinearRegressor(**settings).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        ([1, -1], "negative at position 1"),
        ([np.inf, 1], r"infinite value at position \[0\]"),
        ([1], "2 rows"),
        ([0, 0], "zero"),
        ([1, 0], "one class"),
    ],
)
def test_bad_weights_are_refused(weight, message):
    with pytest.raises(InputError, match=message):
        LinearClassifier().fit([[0], [1]], [0, 1], weight)
