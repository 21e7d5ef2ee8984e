import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from foldwise.core.results.common import Comparison
from foldwise.core.tasks import Task
from foldwise.metrics.inference import adjusted, compare, estimate
from foldwise.metrics.inference.intervals import newcombe, t_quantile
from foldwise.metrics.inference.precedent import with_precedent
from foldwise.metrics.registry import METRICS
from foldwise.metrics.sample import Sample

Z = stats.norm.ppf(0.975)


def models(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < 0.3) * 1.0
    shared = y + rng.normal(size=rows) - 0.7
    return [Sample(Task.BINARY, y, stats.norm.cdf(shared + s * rng.normal(size=rows)).round(2)) for s in (0.3, 1.0)]


def pairwise(sample):
    """DeLong's kernel for every positive against every negative."""
    return (np.sign(np.subtract.outer(sample.prediction[sample.y == 1], sample.prediction[sample.y == 0])) + 1) / 2


def delong_error(kernel):
    return math.hypot(stats.sem(kernel.mean(axis=0)), stats.sem(kernel.mean(axis=1)))


def test_auc_has_delongs_error_and_a_logit_interval():
    sample = models()[0]
    auc, se = pairwise(sample).mean(), delong_error(pairwise(sample))
    ends = 1 / (1 + (1 - auc) / auc * np.exp(np.array([Z, -Z]) * se / (auc * (1 - auc))))
    found, gini = estimate(METRICS["auc"], sample), estimate(METRICS["gini"], sample)
    assert (found.se, found.low, found.high, found.method) == (pytest.approx(se), *map(pytest.approx, ends), "delong")
    assert (gini.low, gini.high) == pytest.approx(2 * ends - 1)
    assert estimate(METRICS["auc"], replace(sample, weight=np.full(len(sample), 0.3))).se == pytest.approx(se)


def test_delongs_paired_test():
    a, b = models()
    kernel = pairwise(a) - pairwise(b)
    found = compare(METRICS["auc"], "a", a, "b", b)
    assert found.p_value == pytest.approx(2 * stats.norm.sf(abs(kernel.mean()) / delong_error(kernel)))
    assert found.high == pytest.approx(kernel.mean() + Z * delong_error(kernel))


def test_shares_have_wilsons_interval():
    sample = models()[0]
    given = sample.prediction >= 0.5
    expected = stats.binomtest(int(sample.y[given].sum()), int(given.sum())).proportion_ci(method="wilson")
    found = estimate(METRICS["precision"], sample)
    assert (found.low, found.high) == pytest.approx(tuple(expected))


def test_ks_has_newcombes_interval():
    # 56/70 - 48/80, the worked example of Newcombe (1998), Statistics in Medicine 17.
    assert newcombe(56 / 70, 70, 48 / 80, 80, Z) == pytest.approx((0.0524, 0.3339), abs=5e-5)
    y, score = np.repeat([1.0, 1.0, 0.0, 0.0], [56, 14, 48, 32]), np.repeat([0.8, 0.2, 0.8, 0.2], [56, 14, 48, 32])
    for turned in (score, 1 - score):
        found = estimate(METRICS["ks"], Sample(Task.BINARY, y, turned))
        assert (found.low, found.high) == pytest.approx((0.0524, 0.3339), abs=5e-5)


def test_mcnemars_exact_test():
    a, b = models()
    right_a, right_b = ((sample.prediction >= 0.5) == sample.y for sample in (a, b))
    expected = stats.binomtest(int((right_a & ~right_b).sum()), int((right_a != right_b).sum())).pvalue
    found = compare(METRICS["accuracy"], "a", a, "b", b)
    assert (found.p_value, found.method) == (pytest.approx(expected), "mcnemar")


@pytest.mark.parametrize(("rows", "tolerance"), [(500, 1e-9), (50_000, 0.05)])
def test_the_error_of_a_mean_is_the_usual_one_even_for_sorted_rows(rows, tolerance):
    errors = np.sort(np.random.default_rng(0).exponential(size=rows))
    found = estimate(METRICS["mae"], Sample(Task.REGRESSION, errors, np.zeros(rows)))
    assert found.se == pytest.approx(stats.sem(errors), rel=tolerance)


def test_the_paired_bootstrap_is_near_the_paired_t_test():
    a, b = models()
    gaps = (a.prediction - a.y) ** 2 - (b.prediction - b.y) ** 2
    found = compare(METRICS["brier"], "a", a, "b", b)
    assert found.difference == pytest.approx(gaps.mean())
    assert found.high - found.difference == pytest.approx(Z * stats.sem(gaps), rel=0.07)


@pytest.mark.parametrize("name", ["auc", "ks", "accuracy", "f1", "log_loss", "average_precision", "bep"])
def test_copies_within_a_group_add_no_certainty(name):
    sample = models()[0]
    copies = replace(sample, group=np.arange(len(sample))).take(np.repeat(np.arange(len(sample)), 9))
    once, copied = estimate(METRICS[name], sample), estimate(METRICS[name], copies)
    assert copied.high - copied.low == pytest.approx(once.high - once.low, rel=0.1)


def test_a_perfect_score_on_few_rows_is_not_certain():
    sample = Sample(Task.BINARY, np.repeat([0.0, 1.0], 5), np.linspace(0.05, 0.95, 10))
    for name in ("auc", "f1", "mcc", "average_precision", "ks"):
        found = estimate(METRICS[name], sample)
        assert found.value == found.high == 1
        assert found.low < 0.7


def test_one_group_gives_no_interval():
    found = estimate(METRICS["auc"], replace(models()[0], group=np.zeros(300, int)))
    assert math.isnan(found.low)
    assert "too few" in found.reason


@pytest.mark.parametrize("name", ["auc", "accuracy", "ks", "log_loss"])
def test_a_model_does_not_differ_from_itself(name):
    sample = models()[0]
    (found,) = adjusted([compare(METRICS[name], "a", sample, "b", sample)])
    assert (found.difference, found.p_adjusted, found.leader) == (0, 1, None)


def test_holm_within_each_metric_and_the_leader():
    def pair(metric, p_value):
        return Comparison("a", "b", metric, "models", 0.1, 0.0, 0.2, p_value, p_value, "")

    found = adjusted(
        [pair("auc", 0.04), pair("mse", 0.04), pair("auc", 0.01), pair("auc", 0.03), pair("auc", math.nan)]
    )
    assert [each.p_adjusted for each in found] == pytest.approx([0.06, 0.04, 0.03, 0.06, math.nan], nan_ok=True)
    assert [each.leader for each in found] == [None, "b", "a", None, None]


@pytest.mark.parametrize("freedom", [1, 30, 200, 2047])
def test_t_quantiles(freedom):
    assert t_quantile(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-5)


def test_the_error_of_multiclass_auc_is_that_of_leaving_out_each_row():
    rng, auc = np.random.default_rng(0), METRICS["auc"]
    y = rng.integers(3, size=150)
    odds = np.exp(np.eye(3)[y] + rng.normal(size=(150, 3)))
    sample = Sample(Task.MULTICLASS, y * 1.0, odds / odds.sum(axis=1, keepdims=True))
    left_out = [auc.value(sample.take(np.delete(np.arange(150), row))) for row in range(150)]
    assert estimate(auc, sample).se == pytest.approx(math.sqrt(149 * np.var(left_out)), rel=0.03)


@pytest.mark.parametrize("name", ["recall", "auc", "balanced_accuracy"])
@pytest.mark.parametrize(("positives", "p_value"), [(2, 0.5), (8, 1 / 128)])
def test_a_lead_without_spread_is_as_sure_as_a_sign_test_of_the_rows_it_rests_on(name, positives, p_value):
    y = (np.arange(200) < positives) * 1.0
    found = compare(METRICS[name], "a", Sample(Task.BINARY, y, y), "b", Sample(Task.BINARY, y, np.zeros(200)))
    assert found.p_value == pytest.approx(p_value)
    assert (found.low > 0) == (p_value < 0.05)


def test_a_lead_in_precision_rests_on_the_rows_predicted_positive():
    rows = np.arange(200)
    a, b = (Sample(Task.BINARY, rows % 2 * 1.0, np.isin(rows, chosen) * 1.0) for chosen in ([1, 3, 5], [0, 2, 4]))
    assert compare(METRICS["precision"], "a", a, "b", b).p_value == pytest.approx(0.25)


@pytest.mark.parametrize("name", ["recall", "auc", "ks", "average_precision"])
def test_one_positive_row_gives_no_test(name):
    y, weight, score = (np.arange(200) == 0) * 1.0, np.linspace(1, 2, 200), np.linspace(0.9, 0.1, 200)
    worse = Sample(Task.BINARY, y, np.where(y, 0.4, score), weight)
    (found,) = adjusted([compare(METRICS[name], "a", Sample(Task.BINARY, y, score, weight), "b", worse)])
    assert found.difference > 0
    assert (math.isnan(found.p_value), found.leader) == (True, None)
    assert "too few" in found.reason


@pytest.mark.parametrize("group", [None, np.arange(300) // 3])
def test_an_estimate_holds_plain_floats(group):
    found = estimate(METRICS["ks"], replace(models()[0], group=group))
    assert {type(number) for number in (found.value, found.low, found.high, found.se)} == {float}


def test_unequal_weights_give_a_share_the_sandwich_error():
    weight = np.random.default_rng(1).exponential(size=300)
    sample = replace(models()[0], weight=weight)
    right = (sample.prediction >= 0.5) == sample.y
    sandwich = np.linalg.norm(weight * (right - np.average(right, weights=weight))) / weight.sum()
    found = estimate(METRICS["accuracy"], sample)
    assert (found.se, found.method) == (pytest.approx(sandwich, rel=0.03), "jackknife")


def test_the_interval_of_a_loss_is_near_the_t_interval_of_its_logarithm():
    errors = np.random.default_rng(0).exponential(size=1000)
    found = estimate(METRICS["mae"], Sample(Task.REGRESSION, errors, np.zeros(1000)))
    reach = Z * stats.sem(errors) / errors.mean()
    assert np.log([found.low, found.high] / errors.mean()) == pytest.approx([-reach, reach], rel=0.02)


def test_one_huge_loss_widens_the_worse_side_of_the_interval_most():
    errors = np.r_[np.ones(999), 1000.0]
    found = estimate(METRICS["mae"], Sample(Task.REGRESSION, errors, np.zeros(1000)))
    se = np.sqrt(999 * np.log((errors.sum() - errors) / 999).var())
    # One row holds all the variance, which leaves three degrees of freedom.
    reaches = se * np.array([-stats.t.ppf(0.975, 999), stats.t.ppf(0.975, 3)])
    # It is also half of the sum, and four more like it are allowed for.
    assert [found.low, found.high] / errors.mean() == pytest.approx(np.exp(reaches) + np.array([0, 2]), rel=0.01)


def test_the_interval_of_rmse_is_the_root_of_that_of_mse():
    sample = Sample(Task.REGRESSION, np.random.default_rng(0).standard_t(3, 400), np.zeros(400))
    mse, rmse = (estimate(METRICS[name], sample) for name in ("mse", "rmse"))
    assert (rmse.low**2, rmse.high**2) == pytest.approx((mse.low, mse.high))


@pytest.mark.parametrize("weight", [None, np.tile([0.01, 0.02], 200)])
def test_a_class_that_is_never_predicted_might_have_been(weight):
    sample = Sample(Task.BINARY, (np.arange(400) < 8) * 1.0, np.zeros(400), weight)
    # At a recall of 20%, none of 8 is found one time in six. With no false alarm, that is an F1 of a third.
    assert estimate(METRICS["macro_f1"], sample).high > (0.99 + 1 / 3) / 2
    assert estimate(METRICS["macro_precision"], sample).high > 0.9


def test_huge_errors_among_earlier_rows_widen_the_worse_side():
    errors = np.random.default_rng(0).normal(size=1000)
    test, earlier = (Sample(Task.REGRESSION, e, 0 * e) for e in (errors[:200], np.r_[errors[200:], 30, 30]))
    plain = {name: estimate(METRICS[name], test) for name in ("mse", "r2")}
    found = with_precedent(plain, [METRICS[name] for name in plain], earlier, len(test), 0)
    assert plain["mse"].high < np.mean(np.r_[errors, 30, 30] ** 2) < found["mse"].high
    assert (found["mse"].value, found["mse"].low) == (plain["mse"].value, plain["mse"].low)


@pytest.mark.parametrize("name", ["auc", "ks", "average_precision"])
def test_three_positives_cannot_show_a_real_lead(name):
    y, score = (np.arange(200) < 3) * 1.0, np.linspace(0.9, 0.1, 200)
    better, worse = (Sample(Task.BINARY, y, np.r_[own, score[3:]]) for own in ([0.95, 0.89, 0.88], [0.5, 0.51, 0.52]))
    (found,) = adjusted([compare(METRICS[name], "a", better, "b", worse)])
    assert found.p_value >= 2 / 2**3
    assert not found.low > 0


def test_gini_is_compared_as_auc_is_on_twice_the_scale():
    a, b = models()
    auc, gini = (compare(METRICS[name], "a", a, "b", b) for name in ("auc", "gini"))
    assert (gini.low, gini.high, gini.p_value) == pytest.approx((2 * auc.low, 2 * auc.high, auc.p_value))
