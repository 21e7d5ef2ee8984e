"""`--transform log`."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

import foldwise as fw

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.uniform(-1, 1, size=(2, 1500, 2))
Y = np.exp(3 + X[:, 0] + RANDOM.normal(0, 0.8, len(X)))
TRUE_MEAN = np.exp(3 + NEW[:, 0] + 0.8**2 / 2)


def select(y=Y, **options):
    usual = {"models": ["linear"], "transform": "log", "test_size": 0, "diagnose": False, "jobs": 1}
    return fw.select(X, y, **usual | options)


def test_it_is_least_squares_on_the_logarithm_scaled_to_the_total(tmp_path):
    plain = LinearRegression().fit(X, np.log(Y))
    expected = np.exp(plain.predict(NEW)) * Y.sum() / np.exp(plain.predict(X)).sum()
    select().save(tmp_path / "run")
    np.testing.assert_allclose(fw.load(tmp_path / "run").model.predict(NEW), expected)


@pytest.mark.parametrize(
    "models", [["ridge"], ["boosting"], ["forest"], {"mine": KNeighborsRegressor(8, weights="distance")}]
)
def test_the_mean_is_right_on_new_rows_also_for_a_model_that_knows_its_rows_by_heart(models):
    # Uncorrected, the ratio would be exp(-0.32), or 0.73.
    assert select(models=models, cv=2).model.predict(NEW).mean() / TRUE_MEAN.mean() == pytest.approx(1, abs=0.07)


def test_a_median_is_not_corrected():
    prediction = select(loss="absolute").model.predict(X)
    assert np.mean(prediction > Y) == pytest.approx(0.5, abs=0.005)


def test_scores_are_in_the_targets_own_units():
    study = select(metric="mae")
    assert study.chosen.cv == pytest.approx(np.abs(Y - study.model.predict(X)).mean(), rel=0.01)


@pytest.mark.parametrize(
    ("y", "words"), [(np.append(Y[:-1], 0), "0 or less in 1 row"), (Y > 20, "only to a regression")]
)
def test_a_target_without_a_logarithm_is_refused(y, words):
    with pytest.raises(fw.InputError, match=words):
        select(y)
