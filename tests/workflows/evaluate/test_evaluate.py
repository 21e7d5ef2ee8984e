import json
import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics as sk

import foldwise as fw
from foldwise.core.errors import InputError


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    risk = rng.normal(-1, 1.3, 3000)
    return {
        "y": (rng.random(3000) < expit(risk)).astype(int),
        "new": expit(risk),
        "old": expit(risk + rng.normal(size=3000)),
        "w": rng.integers(1, 5, 3000) / 2,
        "user": rng.integers(300, size=3000),
        "month": rng.choice([9, 10, 11], 3000),
    }


def flagged(result):
    return {finding.code for finding in result.findings if finding.status == "flagged"}


def test_a_real_lead_is_named_and_the_result_is_strict_json(table):
    result = fw.evaluate(table, "Y", score="old,NEW")
    auc = next(pair for pair in result.comparisons if pair.metric == "auc")
    expected = sk.roc_auc_score(table["y"], table["old"]) - sk.roc_auc_score(table["y"], table["new"])
    assert (auc.a, auc.b, auc.leader, auc.difference) == ("old", "NEW", "NEW", pytest.approx(expected))
    assert [pair.metric for pair in result.comparisons] == list(result.models["old"].metrics)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["positive"] == "1"
    assert [(f.subject, f.status) for f in result.findings if f.code == "miscalibrated"] == [
        ("old", "flagged"),
        ("NEW", "passed"),
    ]


@pytest.mark.parametrize("sign", [1, -1])
def test_cutoffs_and_thinned_curves_are_exact(table, sign):
    y, weight, points = table["y"] == 1, table["w"], (sign * 1000 * table["new"]).round()
    result = fw.evaluate(target=y, score=points, weight=weight, cost="fn=5", beta=2, lower_is_positive=sign < 0)
    scores = result.models["score"]

    def counts(thresholds):
        given = sign * points >= sign * np.reshape(thresholds, (-1, 1))
        return [(given & y) @ weight, (given & ~y) @ weight, (~given & ~y) @ weight, (~given & y) @ weight]

    tp, fp, tn, fn = counts(np.unique(points))
    best = {"cost": (5 * fn + fp).min(), "fbeta": (5 * tp / (5 * tp + 4 * fn + fp)).max()}
    best["ks"] = (tp / (tp + fn) - fp / (fp + tn)).max()
    assert {name: cutoff.value for name, cutoff in scores.cutoffs.items()} == pytest.approx(best)
    for cutoff in scores.cutoffs.values():
        tp, fp, tn, fn = np.ravel(counts(cutoff.threshold))
        assert cutoff.confusion.counts == [[tn, fp], [fn, tp]]
    slider, roc, bins = (scores.curves[name] for name in ("thresholds", "roc", "distribution"))
    assert np.array_equal([slider[name] for name in ("tp", "fp", "tn", "fn")], counts(slider["threshold"]))
    assert roc["tpr"] == pytest.approx(counts(roc["threshold"])[0] / weight[y].sum())
    assert len(roc["tpr"]) < 400
    edges = np.sort(sign * np.append(bins["low"], bins["high"][-1]))
    assert np.array_equal(bins["positive"][::sign], np.histogram(sign * points[y], edges, weights=weight[y])[0])
    assert "--threshold" in scores.metrics["accuracy"].reason


def test_the_gains_table_and_calibration_are_those_of_the_sorted_rows(table):
    scores = fw.evaluate(table, "y", score="new", bins=20).models["new"]
    order = np.argsort(-table["new"])
    y, p = table["y"][order], table["new"][order]
    assert [band.positives for band in scores.gains] == pytest.approx(y.reshape(20, -1).sum(axis=1))
    assert [(band.score_high, band.score_low) for band in scores.gains] == [*zip(p[::150], p[149::150], strict=True)]
    assert scores.gains[1].lift == pytest.approx(y[:300].mean() / y.mean())
    assert scores.curves["calibration"]["observed"] == pytest.approx(y.reshape(10, -1).mean(axis=1)[::-1])
    assert scores.curves["calibration"]["predicted"] == pytest.approx(p.reshape(10, -1).mean(axis=1)[::-1])


def test_the_spread_of_auc_over_groups(table):
    result = fw.evaluate(table, "y", score="new", group="user", group_weight="w")
    users = [rows for _, rows in pd.DataFrame(table).groupby("user") if rows.y.nunique() == 2]
    aucs = [np.mean(np.subtract.outer(*(rows.new[rows.y == k].to_numpy() for k in (1, 0))) > 0) for rows in users]
    scores = result.models["new"]
    assert scores.metrics["gauc"].value == pytest.approx(np.average(aucs, weights=[rows.w.sum() for rows in users]))
    assert (scores.groups.used, scores.groups.skipped) == (len(users), 300 - len(users))
    assert list(scores.groups.quantiles.values()) == pytest.approx(
        np.quantile(aucs, [0, 0.1, 0.25, 0.5, 0.75, 0.9, 1]), abs=1e-4
    )
    assert "groups_skipped" in flagged(result)


def test_each_level_is_judged_as_its_own_table_and_held_to_the_requirements(table):
    result = fw.evaluate(table, "y", score="new", by="month", require=["auc.low>=0.5", "ks>0.99"])
    assert [level.level for level in result.by] == ["9", "10", "11"]
    alone = fw.evaluate({name: column[table["month"] == 10] for name, column in table.items()}, "y", score="new")
    assert result.by[1].models["new"].metrics == alone.models["new"].metrics
    assert [each.holds for each in result.requirements] == [True] * 4 + [False] * 4
    assert result.requirements[2].value == alone.models["new"].metrics["auc"].low


def test_a_level_with_one_class_fails_a_requirement():
    result = fw.evaluate(target=[0, 1, 1], score=[0.1, 0.9, 0.8], by=["a", "a", None], require="auc>0")
    assert [(each.level, each.holds) for each in result.requirements] == [
        (None, True),
        ("a", True),
        ("(missing)", False),
    ]
    assert "one_class" in flagged(result)


def test_incomplete_rows_are_dropped_for_all_models():
    data = {
        "y": ["1", "0", "1", "0", "NA", "1"],
        "a": [0.9, 0.1, 0.2, 0.3, 0.5, 0.5],
        "b": [0.9, 0.1, None, 0.3, 0.5, 0.5],
    }
    result = fw.evaluate(data, "y", score=["a", "b"], weight=[1, 1, 1, 1, 1, 0])
    (dropped,) = (finding for finding in result.findings if finding.code == "rows_dropped")
    assert (result.rows, result.models["a"].metrics["auc"].value) == (3, 1)
    assert dropped.evidence == {"count": 2, "rows": 6, "columns": {"y": 1, "b": 1}}


@pytest.mark.parametrize(("weight", "memory"), [("1", None), ("NA", None), ("1", 1)])
def test_a_row_whose_target_is_a_word_for_missing_changes_nothing(tmp_path, weight, memory):
    (tmp_path / "t.csv").write_text(f"y,s,w\n1,0.9,1\nNA,-1,{weight}\n0,0.3,1\n")
    result = fw.evaluate(tmp_path / "t.csv", "y", score="s", weight="w", memory=memory)
    assert result.models["s"].metrics["brier"].value == pytest.approx((0.1**2 + 0.3**2) / 2)
    assert "rows_dropped" in flagged(result)


def test_the_probabilities_of_a_dropped_row_are_not_checked():
    data = {"y": ["a", None, "b"], "a": [0.8, 0, 0.4], "b": [0.2, 0, 0.6]}
    assert fw.evaluate(data, "y", proba="a,b", positive="a").rows == 2
    with pytest.raises(InputError, match="row 3"):
        fw.evaluate(data | {"b": [0.2, 0, 0.9]}, "y", proba="a,b", positive="a")


@pytest.mark.parametrize("given", [{"pred": [0, 1, 1, 0], "weight": [1, 1, 1, 0]}, {"pred": [0, 1, 1, math.nan]}])
def test_a_row_left_out_does_not_make_classes_a_regression(given):
    result = fw.evaluate(target=[0, 1, 0, -1], **given)
    assert (result.task, result.rows) == ("binary", 3)


def test_the_confusion_matrix_has_sorted_labels_whichever_is_positive():
    scores = fw.evaluate(target=["bad", "bad", "bad", "good"], score=[0.9, 0.2, 0.1, 0.1], positive="BAD").models[
        "score"
    ]
    assert (scores.confusion.labels, scores.confusion.counts) == (["bad", "good"], [[1, 2], [0, 1]])
    assert scores.per_class["good"].precision.value == pytest.approx(1 / 3)


@pytest.mark.parametrize("prefix", ["", "probability_"])
def test_probabilities_are_matched_to_classes_by_name(prefix):
    columns = {"c": [0.1, 0.2, 0.7], "a": [0.6, 0.3, 0.2], "b": [0.3, 0.5, 0.1]}
    data = {"y": list("abc")} | {prefix + name: column for name, column in columns.items()}
    for proba in ("c,a,b", list(data)[1:], pd.DataFrame(columns), np.array([columns[k] for k in "abc"]).T):
        found = fw.evaluate(data, "y", proba=proba).models["proba"].metrics
        assert found["log_loss"].value == pytest.approx(-np.log(0.6 * 0.5 * 0.7) / 3)


def test_two_columns_of_probabilities_are_a_binary_score():
    result = fw.evaluate({"y": ["x", "z"], "z": [0.3, 0.6], "x": [0.7, 0.4]}, "y", proba="z,x", positive="x")
    assert (result.task, result.models["proba"].ks_threshold) == ("binary", 0.7)


def test_a_regression_keeps_its_worst_rows_among_its_points():
    y = np.random.default_rng(0).normal(size=5000)
    predicted = np.where(np.arange(5000) == 17, y + 0.5, y + 0.01 * np.sin(np.arange(5000)))
    curves = fw.evaluate(target=y, pred=predicted).models["pred"].curves
    assert y[17] in curves["points"]["actual"]
    assert len(curves["points"]["actual"]) < 500
    assert curves["residuals"]["rows"][0] == 1
    assert curves["residuals"]["rows"].sum() == 5000


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"target": [1] * 30 + [0] * 30, "score": [*range(60)]}, "reversed_score"),
        ({"target": [0, 1, 1, 0], "score": [0, 1, 0, 0]}, "labels_as_scores"),
        ({"target": [0, 0], "score": [0.1, 0.2]}, "one_class"),
        ({"target": [1, 1, 1, 0, 0, 0, 0, 1], "score": [*range(8, 0, -1)]}, "ks_too_good"),
        ({"target": [1] * 5 + [0] * 95, "score": [0.1] * 100}, "small_sample"),
        ({"target": list("abc"), "pred": list("abb")}, "class_never_predicted"),
        ({"target": list("abb"), "pred": list("abc")}, "class_never_true"),
        ({"target": [1, 2, 3], "pred": [1, 2, 2]}, "few_values"),
        ({"target": [1, 0], "score": [1, 0.5], "group": ["a", None]}, "no_group"),
    ],
)
def test_findings(options, code):
    assert code in flagged(fw.evaluate(**options))


def test_a_sound_model_raises_no_flag(table):
    assert flagged(fw.evaluate(table, "y", score="new", weight="w")) == set()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "exactly one"),
        ({"score": "new", "pred": "old"}, "exactly one"),
        ({"score": "new", "task": "regression"}, "--pred"),
        ({"score": "new", "target": "month"}, "two classes"),
        ({"score": "new", "positive": "2"}, 'no label "2"'),
        ({"score": "new", "n_features": 3}, "--n-features"),
        ({"score": "new", "group_weight": "equal"}, "--group"),
        ({"score": "new", "bins": 10**6}, "1,000"),
        ({"score": "new", "threshold": math.nan}, "finite"),
        ({"score": "new", "by": "old"}, "limit"),
        ({"score": "new", "require": "gauc>0.5"}, "--group"),
        ({"score": "new", "require": "r2>0.5"}, "does not apply"),
        ({"score": "new", "weight": np.zeros(3000)}, "weight 0"),
        ({"score": "new", "weight": np.full(3000, 1e200)}, "largest weight"),
        ({"score": np.zeros(5)}, "lengths differ"),
        ({"pred": "new"}, "--score"),
        ({"pred": "y", "threshold": 0.3}, "--threshold"),
        ({"pred": "new", "target": "old", "positive": 1}, "--positive"),
        ({"proba": "new"}, "--score"),
        ({"target": "month", "proba": {"9": "new", "10": "old"}}, 'named after "11"'),
        ({"proba": {"0": "new", "1": "old"}}, "sum to 1"),
    ],
)
def test_what_makes_no_sense_is_refused(table, options, words):
    with pytest.raises(InputError, match=words):
        fw.evaluate(table, **{"target": "y"} | options)


def test_a_small_evaluation_starts_no_heavy_library():
    code = (
        "import sys, foldwise as fw; fw.evaluate(target=[0, 1] * 500, score=[i / 1000 for i in range(1000)]);"
        "print({'numba', 'sklearn', 'scipy.stats', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
