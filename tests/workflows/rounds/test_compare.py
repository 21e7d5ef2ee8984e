"""Two runs against each other."""

import html
import json

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import foldwise as fw
from foldwise.cli.entry import exit_code


def shared(first, second):
    before, after = (each.predictions.filter(split="validation") for each in (first, second))
    return before.join(after, on="key")


def codes(outcome):
    return {each.code for each in outcome.findings}


@pytest.mark.parametrize("keyed", [True, False])
def test_a_planted_gain_is_found_on_the_shared_rows(houses, select, keyed):
    old, new = houses(), pl.concat([houses(60, 1, 1000), houses()[20:].reverse()])
    first = select(old, id="key" if keyed else None)
    second = select(new, split_from=first, derive="area=width*depth")
    compared = fw.compare(first, second)
    before, after = (
        study.predictions.filter(split="validation").with_columns(key=pl.lit(table["key"]).gather(pl.col("row")))
        for study, table in ((first, old), (second, new))
    )
    both = before.join(after, on="key")
    losses = [metrics.mean_squared_error(both["actual"], both[name]) for name in ("prediction", "prediction_right")]
    deciding = compared.comparisons[0]
    assert (compared.verdict, compared.leader, compared.rows, compared.same_folds) == (
        "better",
        "second",
        len(both),
        True,
    )
    assert deciding.difference == pytest.approx(losses[0] - losses[1])
    assert 0 < deciding.low < deciding.difference < deciding.high
    assert compared.gain.value == pytest.approx(1 - losses[1] / losses[0])
    changes = {each.kind: (each.before, each.after) for each in compared.changes}
    assert changes == {
        "features_added": (None, ["area"]),
        "rows_added": (None, 60),
        "rows_removed": (20, None),
        "option": (None, ["area=width*depth"]),
    }
    assert (fw.compare(second, first).verdict, compared.test_reads) == ("worse", 2)


def test_a_run_ties_with_itself_and_test_rows_play_no_part(houses, select):
    first = select(houses(), id="key")
    same = fw.compare(first, first)
    assert (same.verdict, same.changes, same.comparisons[0].p_value) == ("tied", [], 1)
    tested = pl.col("key").is_in(first.predictions.filter(split="test")["key"].to_list())
    spoilt = select(houses().with_columns(width=pl.when(tested).then(99).otherwise("width")), split_from=first)
    assert spoilt.estimate.value > 100 * first.estimate.value
    assert fw.compare(first, spoilt).comparisons[0].difference == 0


def test_other_metrics_folds_and_positive_classes(houses, select):
    table = houses(400).with_columns(price=pl.when(pl.col("price") > 0).then(pl.lit("dear")).otherwise(pl.lit("cheap")))
    first = select(table, id="key", metric="auc", positive="dear")
    second = select(table, id="key", metric="brier", positive="cheap", cv=3, seed=1, derive="area=width*depth")
    compared, both = fw.compare(first, second), shared(first, second)
    assert (compared.metric, compared.verdict, codes(compared)) == ("auc", "better", {"folds_differ", "metrics_differ"})
    truth = both["actual"] == "dear"
    assert compared.second.scores["auc"] == pytest.approx(metrics.roc_auc_score(truth, both["probability_dear_right"]))
    assert compared.first.scores["brier"] == pytest.approx(metrics.brier_score_loss(truth, both["probability_dear"]))
    assert compared.comparisons[0].low < compared.comparisons[0].difference < compared.comparisons[0].high < 0
    accuracy = fw.compare(first, second, metric="accuracy").second.scores["accuracy"]
    assert accuracy == pytest.approx((both["actual"] == both["prediction_right"]).mean())


def test_several_classes_weights_repeats_and_a_metric_of_ones_own(houses, select):
    table = houses().with_columns(price=pl.col("price").clip(-1, 1).round(), w=pl.col("idle").abs() + 0.1)
    options = {"id": "key", "task": "multiclass", "weight": "w"}
    first, second = select(table, repeats=2, **options), select(table, derive="area=width*depth", **options)
    both = shared(first, second).filter(repeat=0)
    expected = metrics.log_loss(
        both["actual"], both.select(pl.col("^probability.*right$")), sample_weight=both["weight"]
    )
    assert fw.compare(first, second).second.scores["log_loss"] == pytest.approx(expected)

    worst = fw.Metric(lambda y, p: np.quantile(np.abs(y - p), 0.9), better="lower", needs="values", name="tail")
    first, second = select(houses(), metric=worst), select(houses(), metric=worst, derive="area=width*depth")
    assert (fw.compare(first, second).metric, fw.compare(first, second, metric=worst).metric) == ("mse", "tail")


def test_groups_with_their_weights_and_a_scorer_of_whole_labels(houses, select):
    table = houses().with_columns((pl.col("price") > 0).cast(int), user=pl.int_range(240) % 12, w=pl.col("idle").exp())
    options = {"id": "key", "group": "user", "group_weight": "w", "metric": "gauc"}
    first, second = select(table, **options), select(table, derive="area=width*depth", **options)
    both = shared(first, second).join(table, on="key")
    users = [(metrics.roc_auc_score(u["price"], u["probability_1"]), u["w"].sum()) for u in both.partition_by("user")]
    aucs, weights = zip(*users, strict=True)
    assert fw.compare(first, second).first.scores["gauc"] == pytest.approx(np.average(aucs, weights=weights))
    by_scorer = fw.compare(first, second, metric=metrics.make_scorer(metrics.jaccard_score))
    expected = metrics.jaccard_score(both["price"], both["prediction"].cast(int))
    assert by_scorer.first.scores[by_scorer.metric] == pytest.approx(expected)


def test_corrected_targets_are_left_out_and_other_runs_refused(houses, select):
    first = select(houses(), id="key", test_size=0)
    mended = houses().with_columns(price=pl.col("price") + (pl.int_range(240) < 7))
    assert fw.compare(first, select(mended, split_from=first)).rows == 233
    others = {
        "for the target": select(houses(), "idle", id="key"),
        "classes": select(houses().with_columns(pl.col("price") > 0), id="key"),
        "No row has a key": select(houses(first_key=1000), id="key"),
        "No row can be recognised": select(houses(seed=1)),
    }
    for message, other in others.items():
        with pytest.raises(fw.InputError, match=message):
            fw.compare(first, other)


def test_the_command_prints_saves_and_reports(houses, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    houses().write_csv("t.csv")
    select = ["select", "t.csv", "--target", "price", "--models", "linear", "--no-diagnose"]
    assert exit_code([*select, "--id", "key", "--out", "a"]) == 0
    assert exit_code([*select, "--split-from", "a", "--derive", "<b>=greatest(width*depth,-9)", "--out", "b"]) == 2
    assert exit_code([*select, "--split-from", "a", "--derive", "<i>x=greatest(width*depth,-9)", "--out", "b"]) == 0
    capfd.readouterr()
    assert exit_code(["compare", "a", "b", "--json", "--out", "c"]) == 0
    document = json.loads(capfd.readouterr().out)
    assert (document["rows"], document["comparisons"][0]["leader"]) == (192, "b")
    assert fw.load("c").to_dict() == document
    page = (tmp_path / "c" / "report.html").read_text(encoding="utf-8")
    assert '"b" is better than "a"' in html.unescape(page)
    assert "&lt;i&gt;x" in page
    assert "foldwise compare a b" in page
    assert exit_code(["report", "c", "--lang", "zh"]) == 0
    assert "新增特征" in capfd.readouterr().out


@pytest.mark.parametrize("rates", [(None, 0.02), (0.02, None), (0.02, 0.3)])
def test_runs_are_compared_at_one_base_rate(houses, select, rates):
    table = houses().with_columns(price=pl.col("price") > 0)
    first = select(table, id="key", base_rate=rates[0])
    second = select(table, split_from=first, base_rate=rates[1])
    compared = fw.compare(first, second)
    assert (compared.verdict, compared.gain.value) == ("tied", pytest.approx(0, abs=1e-6))
    rows = (first if rates[0] else second).predictions.filter(split="validation")
    truth = (rows["actual"] == "true").to_numpy()
    weight = np.where(truth, 0.02 / truth.mean(), 0.98 / (1 - truth.mean()))
    due = metrics.log_loss(truth, rows["probability_true"], sample_weight=weight)
    assert compared.second.scores["log_loss"] == pytest.approx(due)
    better = select(table, split_from=first, base_rate=rates[1], derive="area=width*depth")
    assert fw.compare(first, better).verdict == "better"


def test_a_base_rate_is_that_of_each_runs_own_positive_class(houses, select):
    table = houses().with_columns(price=pl.col("price") > 0)
    first = select(table, positive="false")
    second = select(table, split_from=first, base_rate=0.1)
    compared, turned = fw.compare(first, second), fw.compare(second, first)
    assert compared.first.scores["log_loss"] == pytest.approx(turned.first.scores["log_loss"])


SIZES = ["small", "medium", "large"]
COSTS = np.array([[0, 1, 9], [2, 0, 1], [5, 3, 0]])


@pytest.mark.parametrize(
    ("metric", "options", "formula"),
    [
        ("mean_cost", {"cost": COSTS}, lambda truth, made: COSTS[truth, made].mean()),
        ("weighted_kappa", {}, lambda truth, made: metrics.cohen_kappa_score(truth, made, weights="quadratic")),
        ("recall[large]", {}, lambda truth, made: (made[truth == 2] == 2).mean()),
    ],
)
def test_a_metric_of_costs_order_or_one_class_decides(houses, select, metric, options, formula):
    table = houses().with_columns(price=np.array(SIZES)[np.digitize(houses()["price"], [-1, 1])])
    first = select(table, metric=metric, classes=SIZES, **options)
    second = select(table, metric=metric, classes=SIZES, split_from=first, derive="area=width*depth", **options)
    compared = fw.compare(first, second)
    assert (compared.metric, codes(compared)) == (metric, set())
    rows = second.predictions.filter(split="validation")
    places = [rows[name].cast(pl.Enum(SIZES)).to_physical().to_numpy() for name in ("actual", "prediction")]
    assert compared.second.scores[metric] == pytest.approx(formula(*places))


def test_a_metric_that_is_not_saved_is_named_as_such(houses, select):
    own = fw.Metric(lambda truth, made: np.abs(truth - made).mean(), name="mine")
    study = select(houses(), metric=own)
    (finding,) = fw.compare(study, study).findings
    assert (finding.code, "not saved" in finding.message) == ("metrics_differ", True)
