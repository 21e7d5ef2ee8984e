"""The metrics of counts, amounts and quantiles, as functions and in `evaluate`."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as theirs

import foldwise as fw
from foldwise.core.tasks import Task
from foldwise.metrics.registry import find_metric
from foldwise.metrics.sample import Sample

RNG = np.random.default_rng(0)
MEAN = RNG.uniform(1, 9, 400)
Y, WEIGHT = RNG.gamma(3, MEAN / 3), RNG.uniform(0.5, 2, 400)
EXPECTED = {
    "bias": np.average(MEAN - Y, weights=WEIGHT),
    "mape": theirs.mean_absolute_percentage_error(Y, MEAN, sample_weight=WEIGHT),
    "rmsle": theirs.root_mean_squared_log_error(Y, MEAN, sample_weight=WEIGHT),
    "poisson_deviance": theirs.mean_poisson_deviance(Y, MEAN, sample_weight=WEIGHT),
    "gamma_deviance": theirs.mean_gamma_deviance(Y, MEAN, sample_weight=WEIGHT),
    "tweedie_deviance": theirs.mean_tweedie_deviance(Y, MEAN, sample_weight=WEIGHT, power=1.2),
    "pinball": theirs.mean_pinball_loss(Y, MEAN, sample_weight=WEIGHT, alpha=0.9),
}


def test_functions_and_evaluate_agree_with_scikit_learn():
    given = {"tweedie_deviance": {"power": 1.2}, "pinball": {"quantile": 0.9}}
    predictions = {"a": MEAN, "b": MEAN + 1}
    result = fw.evaluate(target=Y, pred=predictions, weight=WEIGHT, power=1.2, quantile=0.9, require="pinball<=9")
    found = result.to_dict()
    for name, value in EXPECTED.items():
        assert getattr(fw.metrics, name)(Y, MEAN, weight=WEIGHT, **given.get(name, {})) == pytest.approx(value)
        estimate = found["models"]["a"]["metrics"][name]
        assert estimate["low"] < estimate["value"] == pytest.approx(value)
        assert value < estimate["high"]
    assert EXPECTED.keys() - {each["metric"] for each in found["comparisons"]} == {"bias"}


@pytest.mark.parametrize(
    ("name", "y", "p", "words"),
    [
        ("mape", [0, 1], [1, 1], "target is 0"),
        ("rmsle", [1, 1], [-0.5, 1], "negative"),
        ("poisson_deviance", [1, 1], [0, 1], "0 is predicted"),
        ("gamma_deviance", [0, 1], [1, 1], "0 or negative"),
        ("tweedie_deviance", [-1, 1], [1, 1], "negative"),
    ],
)
def test_undefined_is_nan_with_the_reason(name, y, p, words):
    with pytest.warns(fw.metrics.UndefinedMetricWarning, match=words):
        assert np.isnan(getattr(fw.metrics, name)(y, p))


@pytest.mark.parametrize("name", ["mape", "rmsle", "gamma_deviance", "tweedie_deviance@1.7", "pinball@0.9"])
def test_no_constant_beats_the_best(name):
    metric = find_metric(name)
    (best,) = metric.best_constant(Sample(Task.REGRESSION, Y, Y, WEIGHT))
    values = [metric.value(Sample(Task.REGRESSION, Y, np.full(400, best * f), WEIGHT)) for f in (1, 0.98, 1.02)]
    assert values[0] < min(values[1:])


@pytest.mark.parametrize("row", [0, -1])
def test_one_row_of_many_leaves_a_metric_undefined(row):
    y = np.ones(60_000)
    y[row] = 0
    found = fw.evaluate(target=y, pred=np.full(len(y), 2.0), task="regression").models["pred"].metrics
    assert "target is 0" in found["mape"].reason
    assert found["poisson_deviance"].value == pytest.approx(theirs.mean_poisson_deviance(y, np.full(len(y), 2.0)))


def test_bias_cannot_choose():
    with pytest.raises(fw.InputError, match="cancel"):
        fw.select(MEAN[:, None], Y, metric="bias")
    with pytest.raises(fw.InputError, match="cancel"):
        fw.metrics.scorer("bias")


def test_bands_hold_the_means_and_intervals_of_their_rows():
    bands = fw.evaluate(target=Y, pred=MEAN).to_dict()["models"]["pred"]["curves"]["bands"]
    y, p = (values[np.argsort(MEAN)].reshape(10, 40) for values in (Y, MEAN))
    assert bands["actual"] == pytest.approx(y.mean(axis=1))
    assert bands["expected"] == pytest.approx(p.mean(axis=1))
    assert bands["covered"] == pytest.approx((y <= p).mean(axis=1))
    assert bands["high"] == pytest.approx(y.mean(axis=1) + stats.t.ppf(0.975, 39) * stats.sem(y - p, axis=1))
