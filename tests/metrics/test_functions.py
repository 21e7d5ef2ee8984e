import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics as sk
from sklearn.datasets import make_classification
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score

from foldwise import metrics
from foldwise.core.errors import InputError, UndefinedMetricWarning
from foldwise.core.tasks import Task
from foldwise.metrics.ranking.cutoffs import best_threshold
from foldwise.metrics.registry import METRICS, find_metric
from foldwise.metrics.sample import Sample

Y, TIED = [1, 1, 0, 1, 0, 0], [0.8, 0.5, 0.5, 0.5, 0.5, 0.2]


def test_tied_scores_are_one_threshold_and_are_cut_pro_rata():
    assert metrics.auc(Y, TIED) == pytest.approx(7 / 9)
    assert metrics.auc(Y, TIED, weight=[1e-300] * 6) == pytest.approx(7 / 9)
    assert metrics.ks(Y, TIED) == pytest.approx(1 / 3)
    assert metrics.average_precision(Y, TIED) == pytest.approx(1 / 3 + 2 / 3 * 3 / 5)
    assert metrics.bep(Y, TIED) == pytest.approx((1 + 2 * 0.5) / 3)
    table = metrics.gains_table(Y, TIED, bins=4)
    assert table["positives"] == pytest.approx([1.25, 0.75, 0.75, 0.25])
    assert table["lift"][0] == pytest.approx(1.25 / 1.5 / 0.5)
    assert table["score_high"].tolist() == [0.8, 0.5, 0.5, 0.5]
    assert table["score_low"].tolist() == [0.5, 0.5, 0.5, 0.2]


def test_close_scores_stay_apart_and_signed_zeros_do_not():
    assert metrics.auc([0, 1], [1.0, np.nextafter(1.0, 2.0)]) == 1
    assert metrics.auc([0, 1], [-0.0, 0.0]) == 0.5


def test_both_macro_f1s():
    assert metrics.macro_f1([0, 0, 0, 1], [0, 1, 1, 1]) == pytest.approx(0.5)
    assert metrics.macro_f1_harmonic([0, 0, 0, 1], [0, 1, 1, 1]) == pytest.approx(2 / 3)


def test_a_class_never_predicted_or_never_true_counts_zero():
    assert metrics.macro_precision(list("aab"), list("aac")) == pytest.approx(1 / 3)
    assert metrics.macro_recall(list("aab"), list("aac")) == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("group_weight", "expected"),
    [("rows", (2 * 0.5 + 4) / 6), ("positives", (0.5 + 3) / 4), ("equal", 0.75), ([3, 0, 1, 0, 0, 0, 9], 2.5 / 4)],
)
def test_gauc_weightings(group_weight, expected):
    y, score, group = [1, 0, 1, 1, 1, 0, 0], [0.5, 0.5, 0.9, 0.8, 0.7, 0.1, 0.3], ["7", "7", *["007"] * 4, "c"]
    assert metrics.gauc(y, score, group, group_weight=group_weight) == pytest.approx(expected)


def test_a_heavy_group_does_not_round_a_light_one_away():
    weight = [1e18, 1e18, 1, 1, 1]
    found = metrics.gauc([1, 0, 1, 0, 1], [2, 1, 3, 2, 1], [0, 0, 1, 1, 1], weight=weight, group_weight="equal")
    assert found == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("name", "truth", "prediction"),
    [
        ("auc", [1, 1], [0.2, 0.4]),
        ("ks", [0, 0], [0.2, 0.4]),
        ("precision", [1, 0], [0.1, 0.2]),
        ("mcc", [1, 0], [1, 1]),
        ("kappa", [1, 1], [1, 1]),
        ("log_loss", [1, 0], [1.5, 0.2]),
        ("accuracy", [1, 0], [700, 500]),
        ("r2", [0.1] * 3, [0.1, 0.1, 0.2]),
        ("adjusted_r2", [1, 2, 4], [1, 2, 3]),
    ],
)
def test_undefined_is_nan_with_one_warning(name, truth, prediction):
    with pytest.warns(UndefinedMetricWarning, match=name) as caught:
        assert math.isnan(getattr(metrics, name)(truth, prediction))
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series])
@pytest.mark.parametrize("labels", [(0, 1), (0.0, 1.0), (-1, 1), (False, True), ("no", "Yes"), ("否", "是")])
def test_evident_labels_in_any_container(container, labels):
    truth = container([labels[y] for y in Y])
    assert metrics.auc(truth, container(TIED)) == pytest.approx(7 / 9)
    assert metrics.precision(truth, np.array(TIED) > 0.3 if labels[1] == 1 and labels[0] == 0 else TIED) == 0.6


def test_unsigned_and_float32_give_the_float64_answer():
    assert metrics.mae(np.array([1, 200], np.uint8), np.array([3, 0], np.uint8)) == 101
    assert metrics.auc(np.array([1, 0], np.uint8), np.array([0, 9], np.uint8), lower_is_positive=True) == 1
    small = np.full(1000, 0.1, np.float32)
    assert metrics.mse(np.zeros(1000, np.float32), small) == pytest.approx(float(small[0]) ** 2, rel=1e-14)


def test_a_target_far_from_zero_keeps_its_variance():
    assert metrics.r2(1e12 + np.array([0, 1, 2, 3]), 1e12 + np.array([0, 1, 2, 4])) == pytest.approx(0.8)


def test_lower_is_positive_reads_a_probability_as_the_other_class():
    assert metrics.log_loss([1, 0], [0.2, 0.6], lower_is_positive=True) == pytest.approx(-np.log(0.8 * 0.6) / 2)
    assert metrics.recall([1, 1, 0], [500, 600, 700], threshold=500, lower_is_positive=True) == 0.5


def test_missing_rows_are_dropped_with_a_warning():
    with pytest.warns(metrics.RowsDroppedWarning, match="2 of 4") as caught:
        assert metrics.auc([1, 0, None, 1], [0.9, 0.1, 0.5, math.nan]) == 1
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: metrics.auc(np.array([0, 1]), np.array([0.1, 0.2, 0.3])), "lengths differ"),
        (lambda: metrics.auc([0, 1], ["low", "high"]), "low"),
        (lambda: metrics.auc(np.array([0, 1]), np.array([0.1, np.inf])), "row 2"),
        (lambda: metrics.auc(np.array([0, 1]), np.array([0.1, 0.2]), weight=np.array([1, -1])), "negative"),
        (lambda: metrics.auc([0, 1], [0.1, 0.2], weight=[0, 0]), "no rows"),
        (lambda: metrics.auc(np.array([1, 2]), np.array([0.1, 0.2])), "positive"),
        (lambda: metrics.f1([0, 1, 2], [0, 1, 2]), "macro"),
        (lambda: metrics.accuracy(["yes", "no"], ["1st", "2nd"]), "spelt"),
        (lambda: metrics.log_loss([0, 1, 2], [[0.5, 0.5, 0.5]] * 3), "sum to 1"),
        (lambda: metrics.log_loss([0, 1, 1], [[0.5, 0.25, 0.25]] * 3), "3 columns"),
        (lambda: metrics.fbeta([0, 1], [0, 1], beta=0), "beta"),
        (lambda: metrics.mse([0, 1], [[0, 1], [1, 0]]), "shape"),
        (lambda: metrics.gauc([0, 1], [0, 1], [1, 1], group_weight="clicks"), "clicks"),
        (lambda: metrics.scorer("gauc"), "groups"),
        (lambda: metrics.scorer("auc", beta=2), "beta"),
        (lambda: find_metric("acuracy"), 'mean "accuracy"'),
        (lambda: find_metric("auc", Task.REGRESSION), "mse"),
    ],
)
def test_bad_input_is_refused(call, words):
    with pytest.raises(InputError, match=words):
        call()


def test_curves_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    y, score, weight = rng.integers(2, size=200), rng.random(200).round(2), rng.random(200)
    fpr, tpr, thresholds = sk.roc_curve(y, score, sample_weight=weight, drop_intermediate=False)
    roc = metrics.roc_curve(y, score, weight=weight)
    assert np.array([roc["fpr"], roc["tpr"]]) == pytest.approx(np.array([fpr, tpr]))
    assert roc["threshold"][1:].tolist() == thresholds[1:].tolist()
    precision, recall, _ = sk.precision_recall_curve(y, score, sample_weight=weight)
    pr = metrics.pr_curve(y, score, weight=weight)
    assert np.array([pr["precision"], pr["recall"]]) == pytest.approx(np.array([precision[-2::-1], recall[-2::-1]]))
    counts = metrics.confusion_matrix(y, score, weight=weight).counts
    assert counts == pytest.approx(sk.confusion_matrix(y, score >= 0.5, sample_weight=weight))


@pytest.mark.parametrize("name", ["f1", "mcc", "error_rate", "balanced_accuracy"])
def test_the_best_threshold_beats_every_other(name):
    rng, metric = np.random.default_rng(1), METRICS[name]
    y = rng.integers(2, size=80) * 1.0
    score, weight = (y + rng.normal(size=80)).round(1), rng.random(80)

    def loss(threshold):
        return metric.as_loss(metric.value(Sample(Task.BINARY, y, score, weight, threshold=threshold)))

    best = best_threshold(Sample(Task.BINARY, y, score, weight), metric)
    assert loss(best) == pytest.approx(np.nanmin([loss(threshold) for threshold in score]))


def test_the_cheapest_threshold_may_predict_nobody():
    assert (
        best_threshold(Sample(Task.BINARY, np.array([0.0, 1.0]), np.array([0.9, 0.1])), cost={"fn": 1, "fp": 5}) > 0.9
    )


@pytest.mark.parametrize(
    ("name", "theirs", "model", "classes"),
    [
        ("auc", "roc_auc", LogisticRegression(), 2),
        ("auc", "roc_auc", RidgeClassifier(), 2),
        ("auc", "roc_auc_ovr", LogisticRegression(), 3),
        ("log_loss", "neg_log_loss", LogisticRegression(), 3),
        ("macro_f1", "f1_macro", LogisticRegression(), 3),
        ("rmse", "neg_root_mean_squared_error", LinearRegression(), 3),
    ],
)
def test_scorers_agree_with_scikit_learn(name, theirs, model, classes):
    X, y = make_classification(90, 6, n_informative=3, n_classes=classes, random_state=0)
    y = y if name == "rmse" else np.array(["10", "9", "b"])[y]
    ours = pickle.loads(pickle.dumps(metrics.scorer(name)))
    assert cross_val_score(model, X, y, scoring=ours, cv=2) == pytest.approx(
        cross_val_score(model, X, y, scoring=theirs, cv=2)
    )


@pytest.mark.parametrize("model", [LogisticRegression(), RidgeClassifier()])
def test_a_scorer_follows_the_positive_class_and_the_weights(model):
    X, y = make_classification(90, 6, flip_y=0.3, random_state=0)
    labels, weight = np.array(["bad", "good"])[y], np.linspace(0.1, 3, 90)
    methods = ("predict_proba", "decision_function")
    scoring = {
        "ours": metrics.scorer("average_precision", positive="bad"),
        "theirs": sk.make_scorer(sk.average_precision_score, response_method=methods, pos_label="bad"),
    }
    found = GridSearchCV(model, {}, scoring=scoring, refit=False, cv=2).fit(X, labels, sample_weight=weight).cv_results_
    assert found["mean_test_ours"] == pytest.approx(found["mean_test_theirs"])


@pytest.mark.parametrize("table", [metrics.gains_table, metrics.calibration_curve])
@pytest.mark.parametrize("bins", [None, 0])
def test_a_table_needs_a_number_of_bins(table, bins):
    with pytest.raises(InputError, match="whole number from 1"):
        table([0, 1], [0.2, 0.9], bins=bins)
