"""Laws that hold for every metric in the registry."""

import math
import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

import foldwise as fw
from foldwise.core.tasks import Task
from foldwise.metrics.inference import estimate
from foldwise.metrics.registry import METRICS
from foldwise.metrics.sample import Sample

CASES = [pytest.param(m, task, id=f"{m.name}-{task}") for m in METRICS.values() for task in m.tasks]
TASKS = ["binary", "multiclass", "regression"]
seeds = st.integers(0, 2**32 - 1)


def drawn(task, seed, rows=None):
    """A weighted, grouped sample with many ties."""
    rng = np.random.default_rng(seed)
    rows = rows or int(rng.integers(1, 40))
    y = rng.integers(2 if task == "binary" else 3, size=rows).astype(float)
    if task == "multiclass":
        counts = rng.integers(1, 4, size=(rows, 3)) + np.eye(3)[y.astype(int)]
        prediction = counts / counts.sum(axis=1, keepdims=True)
    else:
        prediction = (rng.integers(1, 7, size=rows) + y) / 8
    weight, group = rng.integers(1, 4, size=rows).astype(float), rng.integers(4, size=rows)
    classes = 2 if task == "binary" else 3
    rules = {"grades": np.arange(classes) * 1.0, "costs": 1 - np.eye(classes)}
    return Sample(Task(task), y, prediction, weight, group, beta=2.0, n_features=2, **rules)


def values(sample):
    return {m.name: m.value(sample) for m in METRICS.values() if sample.task in m.tasks}


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-12, nan_ok=True)


@pytest.mark.parametrize("task", TASKS)
@given(seed=seeds)
def test_row_order_never_matters(task, seed):
    sample = drawn(task, seed)
    assert values(sample.take(np.random.default_rng(seed).permutation(len(sample)))) == close(values(sample))


@pytest.mark.parametrize("task", TASKS)
@given(seed=seeds)
def test_a_weight_is_a_number_of_repeats(task, seed):
    sample = drawn(task, seed)
    repeated = replace(sample.take(np.repeat(np.arange(len(sample)), sample.weight.astype(int))), weight=None)
    counts_rows = {"adjusted_r2": 0}
    assert values(repeated) | counts_rows == close(values(sample) | counts_rows)


@pytest.mark.parametrize("task", TASKS)
@given(seed=seeds)
def test_the_mean_of_row_values_is_the_metric(task, seed):
    sample = drawn(task, seed)
    rows = {name: METRICS[name].row_values(sample) for name in values(sample)}
    means = {name: np.average(own, weights=sample.weight) for name, own in rows.items() if own is not None}
    assert len(means) >= 2
    assert means == close({name: METRICS[name].value(sample) for name in means})


@pytest.mark.parametrize(("metric", "task"), CASES)
def test_an_interval_holds_its_value_within_the_bounds_or_says_why_not(metric, task):
    least, most = metric.bounds_in(task)
    for seed, rows in enumerate([1, 2, 3, 6, 12, 60]):
        sample = drawn(task, seed, rows)
        for variant in (sample, replace(sample, group=None), replace(sample, group=None, weight=None)):
            with warnings.catch_warnings(action="error"):
                found = estimate(metric, variant)
            assert found.value == close(metric.value(variant))
            if math.isnan(found.low):
                assert found.reason
                assert rows < 60 or math.isnan(found.value)
            else:
                assert least <= found.low <= found.value <= found.high <= most
                assert found.method


@pytest.mark.parametrize(("metric", "task"), CASES)
def test_an_interval_ignores_row_order_group_names_and_the_scale_of_weights(metric, task):
    sample = drawn(task, 5, 80)
    sample = replace(sample, group=np.arange(80) // 3)
    changed = sample.take(np.random.default_rng(0).permutation(80))
    changed = replace(changed, weight=changed.weight * 1e-7, group=1000 - 7 * changed.group)
    first, second = estimate(metric, sample), estimate(metric, changed)
    assert (second.low, second.high, second.se) == close((first.low, first.high, first.se))


@pytest.mark.parametrize(("metric", "task"), CASES)
def test_the_public_function_takes_any_labels_and_drops_weightless_rows(metric, task):
    sample = drawn(task, 1, 60)
    task = "regression" if metric.needs == "values" else task  # Its function takes the classes as the numbers 0 and 1.
    # Equal probabilities go to the first class in sorted order, so label metrics keep that order.
    three = list("xyz" if metric.needs == "labels" else "zxy")
    names = {"binary": ["good", "bad"], "multiclass": three, "regression": [0, 1, 2]}[task]
    options = {"fbeta": {"beta": 2}, "adjusted_r2": {"n_features": 2}, "gauc": {"group": [*sample.group, 0]}}
    options["mean_cost"] = {"cost": {truth: {given: int(truth != given) for given in names} for truth in names}}
    options = options.get(metric.name, {}) | {"binary": {"positive": "bad"}, "multiclass": {"classes": names}}.get(
        task, {}
    )
    truth = [names[int(code)] for code in (*sample.y, 1)]
    prediction = np.concatenate([sample.prediction, sample.prediction[:1]])
    value = getattr(fw.metrics, metric.name)(truth, prediction, weight=[*sample.weight, 0], **options)
    assert type(value) is float
    assert value == close(metric.value(sample))


def scikit_learn(sample):
    y, p, w = sample.y, sample.prediction, {"sample_weight": sample.weight}
    if sample.task == "regression":
        return {
            "mse": sk.mean_squared_error(y, p, **w),
            "rmse": sk.root_mean_squared_error(y, p, **w),
            "mae": sk.mean_absolute_error(y, p, **w),
            "explained_variance": sk.explained_variance_score(y, p, **w),
            "r2": sk.r2_score(y, p, **w),
        }
    given = (p >= 0.5) * 1.0 if p.ndim == 1 else p.argmax(axis=1)
    expected = {
        "accuracy": sk.accuracy_score(y, given, **w),
        "error_rate": sk.zero_one_loss(y, given, **w),
        "balanced_accuracy": sk.balanced_accuracy_score(y, given, **w),
        "kappa": sk.cohen_kappa_score(y, given, **w),
        "mcc": sk.matthews_corrcoef(y, given, **w),
        "weighted_f1": sk.f1_score(y, given, average="weighted", **w),
        "log_loss": sk.log_loss(y, p, **w),
        "brier": sk.brier_score_loss(y, p, **w),
        "auc": sk.roc_auc_score(y, p, multi_class="ovr", **w),
    }
    for prefix in ["macro_", "micro_", *[""] * (p.ndim == 1)]:
        found = sk.precision_recall_fscore_support(y, given, average=prefix[:-1] or "binary", **w)
        expected |= dict(zip([prefix + name for name in ("precision", "recall", "f1")], found, strict=False))
    if p.ndim == 1:
        fpr, tpr, _ = sk.roc_curve(y, p, **w)
        specificity = sk.recall_score(y, given, pos_label=0, **w)
        expected |= {"specificity": specificity, "fpr": 1 - specificity, "gini": 2 * expected["auc"] - 1}
        expected |= {"ks": np.abs(tpr - fpr).max(), "average_precision": sk.average_precision_score(y, p, **w)}
        expected |= {"fbeta": sk.fbeta_score(y, given, beta=2, **w), "mae": sk.mean_absolute_error(y, p, **w)}
    return expected


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("seed", range(4))
def test_agreement_with_scikit_learn(task, seed):
    sample = drawn(task, seed, 70)
    sample = replace(sample, weight=None if seed % 2 else sample.weight / 3)
    expected, found = scikit_learn(sample), values(sample)
    assert {name: found[name] for name in expected} == close(expected)


def test_every_declared_metric_is_public_and_documented():
    for name in METRICS:
        assert name in fw.metrics.__all__
        assert getattr(fw.metrics, name).__name__ == name
        assert getattr(fw.metrics, name).__doc__
