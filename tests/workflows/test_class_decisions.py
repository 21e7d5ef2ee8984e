"""Classes in the user's order, and decisions by a table of costs."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression

import foldwise as fw
from foldwise.cli.entry import exit_code
from foldwise.core.errors import InputError, UndefinedMetricWarning
from foldwise.data.costs import read_costs

ORDER = ["low", "mid", "high"]
COSTS = np.array([[0, 1, 2], [3, 0, 1], [20, 6, 0]])
CLEAN = "truth,low,mid,high\nlow,0,1,2\nmid,3,0,1\nhigh,20,6,0\n"


def risks(rows=400):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    return pl.DataFrame({"x": x, "risk": np.array(ORDER)[np.digitize(x + rng.logistic(size=rows) / 2, [0, 1.2])]})


def cheapest(shares):
    return np.array(ORDER)[(np.asarray(shares) @ COSTS).argmin(axis=1)]


def check_scores(scores, truth, decided):
    counts = sk.confusion_matrix(truth, decided, labels=ORDER)
    assert scores.confusion.labels == list(scores.per_class) == ORDER
    assert (scores.confusion.counts, scores.costs) == (counts.tolist(), COSTS.tolist())
    kappa = sk.cohen_kappa_score(truth, decided, labels=ORDER, weights="quadratic")
    for name, expected in {"weighted_kappa": kappa, "mean_cost": (counts * COSTS).sum() / counts.sum()}.items():
        found = scores.metrics[name]
        assert found.low < found.value == pytest.approx(expected)
        assert found.value < found.high


@pytest.fixture
def costs(tmp_path):
    (tmp_path / "costs.csv").write_text(CLEAN)
    return tmp_path / "costs.csv"


@pytest.mark.parametrize("models", ["ridge", {"own": LogisticRegression()}], ids=["ours", "theirs"])
def test_every_door_of_a_study_gives_the_class_of_least_expected_cost(models, costs, tmp_path):
    frame, run = risks(), tmp_path / "run"
    study = fw.select(frame, "risk", classes=ORDER, cost=costs, models=models, cv=3, out=run)
    columns = [f"probability_{label}" for label in ORDER]
    tested = study.predictions.filter(split="test")
    assert [name for name in tested.columns if name in columns] == columns
    assert tested["prediction"].to_list() == cheapest(tested[columns]).tolist()
    check_scores(study.test, tested["actual"], tested["prediction"])
    assert study.test.metrics["auc"].value > 0.7
    assert study.result.classes == ORDER
    assert study.result.run.options["cost"]["high"]["low"] == 20
    assert not [finding for finding in study.findings if finding.status == "error"]
    validated = dict(study.predictions.filter(split="validation")["line", "prediction"].iter_rows())
    assert all(row.predicted == validated[row.line] for row in study.diagnosis.worst_rows)
    costs.unlink()
    for model in (study.model, fw.load(run).model):
        assert model.classes_.tolist() == sorted(ORDER)
        shares = model.predict_proba(frame)[:, [1, 2, 0]]
        assert model.predict(frame).tolist() == cheapest(shares).tolist() != np.array(ORDER)[shares.argmax(1)].tolist()
    check_scores(*fw.evaluate(frame, "risk", model=study).models.values(), frame["risk"], study.model.predict(frame))
    assert "Cost of each decision" in (run / "report.html").read_text(encoding="utf-8")


def test_a_class_that_only_the_test_rows_have_keeps_its_place_and_is_never_predicted():
    order, frame = ["none", *ORDER], risks()
    table = np.ones((4, 4)) / 100 - np.eye(4) / 100
    table[1:, 1:] = COSTS
    test = frame.head(60).with_columns(risk=pl.when(pl.col("x") < -1).then(pl.lit("none")).otherwise("risk"))
    study = fw.select(frame.tail(-60), "risk", test=test, classes=order, cost=table, models="ridge", diagnose=False)
    assert study.test.confusion.labels == order
    assert (
        study.test.confusion.counts
        == sk.confusion_matrix(test["risk"], study.model.predict(test), labels=order).tolist()
    )
    assert study.test.costs == table.tolist()


def test_evaluate_decides_by_cost_and_gates_one_class(costs, tmp_path, capsys):
    frame = risks()
    fitted = LogisticRegression().fit(frame[["x"]].to_numpy(), frame["risk"])
    frame = frame.hstack(pl.DataFrame(fitted.predict_proba(frame[["x"]].to_numpy()), schema=list(fitted.classes_)))
    decided = cheapest(frame[ORDER])
    frame.with_columns(decided=decided).write_csv(path := tmp_path / "scored.csv")
    for given in ({"proba": "high,low,mid"}, {"pred": "decided"}):
        result = fw.evaluate(path, "risk", **given, classes=ORDER, cost=costs)
        check_scores(*result.models.values(), frame["risk"], decided)
        assert "miscalibrated" not in [finding.code for finding in result.findings if finding.status == "flagged"]
    recall = sk.recall_score(frame["risk"], decided, labels=["high"], average="macro")
    precision = sk.precision_score(frame["risk"], decided, labels=["low"], average="macro")
    command = ["evaluate", str(path), "--target", "risk", "--proba", "low,mid,high", "--cost", str(costs), "--require"]
    assert exit_code([*command, f"recall[High]>={recall - 1e-6}, precision[low]<={precision + 1e-6}"]) == 0
    assert exit_code([*command, f"recall[high].low>={recall - 1e-6}", "--lang", "zh"]) == 3
    assert "平均代价" in capsys.readouterr().out
    assert exit_code([*command, "recall[huge]>=0.5"]) == 2
    assert 'no label "huge"' in capsys.readouterr().err.lower()


def test_a_table_for_two_classes_is_the_two_costs_of_a_cut_off():
    given = {"target": ["bad", "good", "bad", "good"], "score": [0.9, 0.6, 0.4, 0.1], "positive": "bad"}
    result = fw.evaluate(**given, cost={"bad": {"good": 5}, "good": {"bad": 1}}, classes=["good", "bad"])
    assert result.result.cost == {"fn": 5, "fp": 1}
    assert result.models["score"].cutoffs["cost"].threshold == 0.4
    assert result.models["score"].confusion.labels == ["good", "bad"]


def test_the_weighted_kappa_counts_steps_in_the_order_given():
    truth, given, weight = [1, 2, 5, 5, 1, 2], [1, 5, 5, 2, 2, 2], [1, 2, 3, 1, 1, 2]
    for order in (None, [1, 2, 3, 4, 5], [5, 1, 2]):
        expected = sk.cohen_kappa_score(truth, given, labels=order, weights="quadratic", sample_weight=weight)
        assert fw.metrics.weighted_kappa(truth, given, classes=order, weight=weight) == pytest.approx(expected)
        if order:
            result = fw.evaluate(target=truth, pred=given, classes=order, weight=weight)
            assert result.models["pred"].metrics["weighted_kappa"].value == pytest.approx(expected)
    with pytest.warns(UndefinedMetricWarning, match="no order"):
        fw.metrics.weighted_kappa(ORDER, ORDER)


@pytest.mark.parametrize(
    "text",
    [
        ",High,Low,Mid\nmid,1,3,\nlow,2,,1\nhigh,-,20,6\n",
        "Costs in euros\n\nactual \\ predicted;low;mid;high\nlow;0,0;1,0;2,0\nmid;3,0;0,0;1,0\nhigh;20,0;6,0;0,0\n",
        "high,mid,low,,truth,note\n2,1,0,,low,cheap\n1,0,3,,mid,\n0,6,20,,high,dear\n",
        "low,mid,high\n0,1,2\n3,0,1\n20,6,0\n",
    ],
)
def test_a_table_is_read_as_it_is_saved(text, costs):
    costs.write_text(text)
    assert read_costs(costs).among(ORDER).tolist() == COSTS.tolist()


def test_classes_that_are_numbers_are_not_taken_for_costs(costs):
    costs.write_text(",0,1,2\n2,2,1,0\n0,0,1,2\n1,1,0,1\n")
    assert read_costs(costs).among(["0", "1", "2"]).tolist() == [[0, 1, 2], [1, 0, 1], [2, 1, 0]]


def test_a_frames_index_names_its_rows():
    assert read_costs(pd.DataFrame(COSTS, ORDER, ORDER).iloc[::-1]).among(ORDER).tolist() == COSTS.tolist()


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (CLEAN.replace("truth", "Predicted"), {}, "Put the truth in rows"),
        (CLEAN.replace("20", ""), {}, "line 4"),
        (CLEAN.replace("20", "-20"), {}, "negative"),
        (CLEAN.replace("low,0", "low,5"), {}, "not gains"),
        (CLEAN.replace("high", "top"), {}, 'no row and column for "high"'),
        (CLEAN.replace("\nmid", "\nlow"), {}, "each once"),
        ("truth,predicted,cost\nlow,mid,1\nmid,low,3\nhigh,low,9\n", {}, "a row for each true class"),
        (CLEAN, {"classes": "low,high"}, 'also have "mid"'),
        (CLEAN, {"classes": "low,Low,mid,high"}, "twice"),
        (CLEAN, {"metric": "weighted_kappa"}, "--classes"),
    ],
)
def test_what_would_decide_wrongly_is_refused(text, options, words, costs):
    costs.write_text(text)
    with pytest.raises(InputError, match=words):
        fw.select(risks(), "risk", cost=costs, models="ridge", **options)
