"""The samples, the levels and the coefficients of a run, and `evaluate` on one."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.stats import ks_2samp
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score

import foldwise as fw
from foldwise.report.validator_tables import coefficient_blocks
from tests.tables import made_up

LINEAR = {"models": "linear", "diagnose": False, "jobs": 1, "cv": 3}


@pytest.fixture(scope="module")
def rows():
    days = [date(2024, 1, 1) + timedelta(day) for day in range(400)]
    return made_up("binary", 400).with_columns(day=pl.Series(days), y=pl.col("y").replace_strict({0: "ok", 1: "bad"}))


@pytest.fixture(scope="module")
def timed(rows):
    return fw.select(rows, "y", time="day", by="kind", cost="fn=5,fp=1", **LINEAR)


def test_the_samples(timed, rows):
    saved = timed.predictions
    parts = {name: saved.filter(split=name) for name in ("validation", "test")}
    parts = {name: rows[part["row"]].with_columns(part["probability_bad"]) for name, part in parts.items()}
    parts["train"] = rows[:320].with_columns(probability_bad=timed.model.predict_proba(rows[:320])[:, 0])
    assert [each.name for each in timed.samples] == ["train", "validation", "test"]
    for sample in timed.samples:
        part = parts[sample.name]
        bad, score = (part["y"] == "bad").to_numpy(), part["probability_bad"].to_numpy()
        assert (sample.rows, sample.positives) == (len(part), bad.sum())
        assert (sample.first, sample.last) == (str(part["day"].min()), str(part["day"].max()))
        assert sample.metrics["auc"] == pytest.approx(roc_auc_score(bad, score))
        assert sample.metrics["ks"] == pytest.approx(ks_2samp(score[bad], score[~bad]).statistic)
    assert "2024-11-16" in timed.summary()


def test_the_test_scores_by_level_change_no_model(timed, rows):
    tested = timed.predict(rows[320:])
    assert [level.level for level in timed.by] == ["p", "q", "r"]
    for level in timed.by:
        part = tested.filter(kind=level.level)
        auc = level.models[timed.chosen.name].metrics["auc"].value
        assert (level.rows, auc) == (
            len(part),
            pytest.approx(roc_auc_score(part["y"] == "bad", part["probability_bad"])),
        )
    assert '"kind" is also a feature' in timed.summary()
    by_array = fw.select(rows, "y", time="day", by=rows["kind"].to_numpy(), cost="fn=5,fp=1", **LINEAR)
    assert by_array.to_dict()["by"] == timed.to_dict()["by"]
    assert by_array.result.model == timed.result.model
    assert len(fw.select(rows, "y", by="kind", features="a", **LINEAR).by) == 3
    with pytest.raises(fw.InputError, match="no test rows"):
        fw.select(rows, "y", by="kind", test_size=0, **LINEAR)


def test_a_coefficients_rows_and_spread():
    table = made_up().with_columns(flag=(pl.col("noise") > 1).cast(float), fold=pl.int_range(pl.len()) % 3)
    study = fw.select(table, "y", features=["a", "flag"], fold_column="fold", test_size=0, **LINEAR | {"cv": None})
    parts = [table.filter(pl.col("fold") != k) for k in range(3)]
    slopes = np.array([LinearRegression().fit(part["a", "flag"].to_numpy(), part["y"]).coef_ for part in parts])
    assert [(each.name, each.rows) for each in study.coefficient_support] == [("a", 240), ("flag", table["flag"].sum())]
    for each, seen in zip(study.coefficient_support, slopes.T, strict=True):
        assert (each.low, each.high, each.sd) == pytest.approx((seen.min(), seen.max(), seen.std(ddof=1)))


def test_zeros_are_folded_away_and_a_level_counts_its_rows():
    table = made_up()
    study = fw.select(table, "y", test_size=0, **LINEAR | {"models": "lasso", "alpha": 0.15})
    shown, zeros = coefficient_blocks(study.result)
    cells = {row[0]: row[2] for row in shown.rows}
    assert "noise" not in cells
    assert '"noise"' in zeros.blocks[0]
    assert cells["kind=q"] == str((table["kind"] == "q").sum())


def test_evaluate_on_a_run_uses_its_cut_off(timed, rows, command):
    timed.save("timed")
    cut, counts = timed.threshold.value, timed.test.confusion.counts
    assert cut < 0.4
    for line in ("timed", "timed --target y", "timed/predictions.parquet", "timed/result.json"):
        scores = command(f"evaluate {line} --json").document["models"]["probability_bad"]
        assert (scores["threshold"], scores["confusion"]["counts"]) == (cut, counts)
    file = "evaluate timed/predictions.parquet --target actual --json --score"
    by_split = command(f"{file} probability_bad --by split").document["by"]
    assert by_split[0]["models"]["probability_bad"]["confusion"]["counts"] == counts
    assert (
        command(f"{file} probability_ok --by split").document["by"][0]["models"]["probability_ok"]["confusion"][
            "counts"
        ]
        == counts
    )
    assert command(f"{file} probability_bad --threshold 0.5").document["models"]["probability_bad"]["threshold"] == 0.5
    assert fw.evaluate(rows[320:], "y", model=timed).models["model"].confusion.counts == counts


def test_evaluate_on_a_run_keeps_its_groups(rows, folder):
    users = rows.with_columns(user=pl.int_range(pl.len()) // 8)
    study = fw.select(users, "y", positive="bad", group="user", group_weight="positives", metric="gauc", **LINEAR)
    study.save("grouped")
    scores = fw.evaluate("grouped").models["probability_bad"]
    for name in ("gauc", "log_loss"):
        found, own = scores.metrics[name], study.test.metrics[name]
        assert (found.value, found.low) == pytest.approx((own.value, own.low), abs=0.002)


def test_the_samples_of_several_classes_have_only_metrics_that_apply():
    study = fw.select(made_up("multiclass", 200), "y", **LINEAR)
    assert list(study.samples[0].metrics) == ["accuracy", "macro_f1", "log_loss"]
