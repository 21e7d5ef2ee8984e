"""The top-k metrics through `evaluate` and `select`."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import ndcg_score

import foldwise as fw
from foldwise.cli.entry import exit_code
from foldwise.core.errors import InputError

USERS, ITEMS = 120, 12
NAMES = ("ndcg", "map", "recall", "precision", "hit", "mrr")


def log(users=USERS, items=ITEMS):
    rng = np.random.default_rng(0)
    taste = rng.normal(size=users * items)
    grade = np.digitize(taste + rng.normal(size=len(taste)), [1.5, 2, 2.5])
    scores = {"old": (taste + 2 * rng.normal(size=len(taste))).round(), "new": taste}
    return pl.DataFrame({"user": np.arange(len(taste)) // items, "grade": grade, "clicked": grade > 0} | scores)


def by_user(frame, target, score, k):
    y, s = (frame[name].to_numpy().reshape(-1, ITEMS) * 1.0 for name in (target, score))
    return np.array([ndcg_score([own], [scored], k=k) for own, scored in zip(y, s, strict=True) if own.any()])


def flagged(result):
    return {finding.code: finding for finding in reversed(result.findings) if finding.status == "flagged"}


@pytest.mark.parametrize("target", ["clicked", "grade"])
def test_intervals_and_the_paired_test_are_over_users(target):
    frame = log()
    result = fw.evaluate(
        frame.sample(fraction=1, shuffle=True, seed=0), target, score="old,new", group="user", top="5,3"
    )
    old, new = (by_user(frame, target, score, 5) for score in ("old", "new"))
    found = result.models["new"].metrics["ndcg@5"]
    assert (found.value, found.se) == pytest.approx((new.mean(), stats.sem(new)), rel=0.01)
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(new, 0).confidence_interval(), abs=0.01)
    pair = next(each for each in result.comparisons if each.metric == "ndcg@5")
    assert (pair.difference, pair.leader) == (pytest.approx(old.mean() - new.mean()), "new")
    assert (pair.low, pair.high) == pytest.approx(stats.ttest_rel(old, new).confidence_interval(), abs=0.01)
    document = result.to_dict()["models"]["old"]
    assert document["lists"] == {"used": len(old), "skipped": USERS - len(old)}
    assert flagged(result)["groups_skipped"].evidence["skipped"] == USERS - len(old)
    top = {f"{name}@{k}" for name in NAMES for k in (3, 5)}
    assert set(document["metrics"]) == top if target == "grade" else set(document["metrics"]) > top | {"gauc"}
    assert "NDCG@5" in result.summary().splitlines()[2]


@pytest.mark.parametrize("target", ["clicked", "grade"])
def test_a_streamed_file_gives_the_same_even_with_a_group_larger_than_a_part(target, tmp_path):
    frame = log(3000).with_columns(user=pl.when(pl.col("user") < 1500).then(-1).otherwise("user"))
    frame = frame.with_columns(w=1 + pl.int_range(pl.len()) % 2).sample(fraction=1, shuffle=True, seed=0)
    frame.write_csv(tmp_path / "log.csv")
    options = {"score": "old,new", "group": "user", "top": [3, 150], "weight": "w"}
    whole, streamed = (fw.evaluate(tmp_path / "log.csv", target, **options, memory=size) for size in (None, "1MB"))
    for name, scores in whole.models.items():
        for code in (code for code in scores.metrics if "@" in code):
            first, second = scores.metrics[code], streamed.models[name].metrics[code]
            assert (second.value, second.low) == pytest.approx((first.value, first.low), rel=1e-10)
    assert flagged(whole)["short_lists"].evidence["k"] == 150


def test_the_command_gates_and_reports_in_both_languages(tmp_path, capsys):
    log().write_csv(tmp_path / "log.csv")
    value = by_user(log(), "grade", "new", 4).mean()
    command = ["evaluate", str(tmp_path / "log.csv"), "--target", "grade", "--score", "new", "--group", "user"]
    assert exit_code([*command, "--require", f"NDCG@4>={value - 0.001}"]) == 0
    assert exit_code([*command, "--require", f"ndcg@4.low>={value - 0.001}"]) == 3
    capsys.readouterr()
    assert exit_code([*command, "--top", "4", "--lang", "zh", "--out", str(tmp_path / "run")]) == 0
    assert "命中率@4" in capsys.readouterr().out
    assert "命中率@4" in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    saved = json.loads((tmp_path / "run" / "result.json").read_text(encoding="utf-8"))
    assert saved["models"]["new"]["metrics"]["ndcg@4"]["value"] == pytest.approx(value)


def test_a_row_with_no_group_is_not_a_perfect_list():
    columns = {"target": [0, 5, 5], "score": [2, 1, 1], "group": ["a", "a", None]}
    result = fw.evaluate(**columns, top=1)
    assert result.models["score"].metrics["hit@1"].value == 0
    assert flagged(result)["rows_dropped"].evidence["columns"] == {"group": 1}


def test_weights_that_are_no_places_leave_a_reason():
    result = fw.evaluate(log(), "clicked", score="new", group="user", top=3, weight=np.full(USERS * ITEMS, 0.5))
    assert "whole numbers" in result.models["new"].metrics["ndcg@3"].reason


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"top": 5}, "--group"),
        ({"require": "ndcg@5>0"}, "--group"),
        ({"group": "user", "top": "0"}, "whole number"),
        ({"group": "user"}, "--top 10"),
        ({"group": "user", "top": 5, "require": "rmse<1"}, "--pred"),
    ],
)
def test_what_cannot_be_judged_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        fw.evaluate(log(), "grade", score="new", **options)


@pytest.mark.parametrize(("target", "other"), [("clicked", "grade"), ("grade", "clicked")])
def test_it_drives_a_selection(target, other):
    frame = log().drop(other, "old")
    study = fw.select(frame, target, group="user", metric="ndcg@5", models="ridge", alpha=0.1)
    rows = study.predictions.filter(split="test")["row"].sort()
    # One feature with a positive slope ranks as the feature does.
    assert study.estimate.value == pytest.approx(by_user(frame[rows], target, "new", 5).mean())
    assert {f"{name}@5" for name in NAMES} <= set(study.test.metrics)
    assert study.chosen.cv > study.trivial.cv + 0.2
    assert study.diagnosis.verdict != "no_signal"
    assert not [finding for finding in study.findings if finding.status == "error"]


def test_repeats_do_not_lengthen_the_lists():
    frame = log().drop("clicked", "old")
    options = {"models": "ridge", "alpha": 0.1, "repeats": 3, "test_size": 0, "diagnose": False}
    study = fw.select(frame, "grade", group="user", metric="ndcg@2", **options)
    expected = by_user(frame, "grade", "new", 2).mean()
    assert study.result.validation.metrics["ndcg@2"].value == pytest.approx(expected)
    assert study.estimate.value == pytest.approx(expected, abs=0.02)
    assert study.result.validation.metrics["recall@2"].value == pytest.approx(
        fw.metrics.recall(frame["grade"], frame["new"], frame["user"], k=2)
    )


def test_a_graded_target_is_called_a_ranking():
    rng = np.random.default_rng(0)
    grades, user = rng.integers(4, size=200), np.arange(200) // 10
    summary = fw.evaluate(target=grades, score=rng.random(200), group=user, top=3).summary()
    assert "A ranking by graded relevance on 200 rows" in summary


@pytest.mark.parametrize("options", [{"time": "day"}, {"nested": True, "test_size": 0, "cv": 3}])
def test_a_ranker_is_scored_on_whole_lists_in_time_and_when_nested(options):
    frame = log().drop("clicked", "old").with_columns(day=pl.col("user").rank("dense"))
    quick = {"features": "new", "models": "ridge", "alpha": 0.1, "diagnose": False, "jobs": 1}
    study = fw.select(frame, "grade", group="user", metric="ndcg@5", **quick, **options)
    scored = frame[study.predictions.filter(split="test")["row"].sort()] if "time" in options else frame
    assert study.estimate.value == pytest.approx(by_user(scored, "grade", "new", 5).mean(), abs=0.005)
    assert study.summary().startswith("A ranking by graded relevance")
    assert "few_values" not in {finding.code for finding in study.findings}


def test_a_base_rate_is_refused_before_it_leaves_the_test_rows_without_a_score():
    with pytest.raises(InputError, match="--base-rate"):
        fw.select(log(), "clicked", features="new", group="user", metric="ndcg@5", models="linear", base_rate=0.01)


def test_a_blend_says_why_it_has_no_training_score(monkeypatch):
    monkeypatch.setattr("foldwise.search.blending._train_scores", lambda *_: np.array([np.nan]))
    frame = log().drop("clicked").with_columns(pl.col("grade") + (pl.col("old").abs() > 1))
    models = ["linear", "polynomial", "blend"]
    study = fw.select(frame, "grade", group="user", metric="ndcg@5", models=models, cv=3, diagnose=False, jobs=1)
    assert "training score" in study.candidates[-1].reason
