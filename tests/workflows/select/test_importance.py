"""Importance and effects, against arithmetic: shuffling a term of variance v adds 2v to the squared error."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import norm
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import foldwise as fw
from foldwise.data.dataset import Dataset
from foldwise.data.schema import Schema
from foldwise.diagnosis.explanation.measuring import explain
from foldwise.diagnosis.explanation.shuffles import Judging
from foldwise.diagnosis.explanation.swapping import HeldOut
from foldwise.models.grid import Grid
from foldwise.models.predictor import Predictor
from foldwise.models.scorer import Scorer

TRUTH = {"a": 8.0, "b": 2.0, "kind": 1.5}


def table(rows=3000, seed=0):
    random = np.random.default_rng(seed)
    a, b, idle, noise = random.normal(size=(4, rows))
    kind = random.choice(list("pqrs"), rows)
    return pl.DataFrame({"idle": idle, "kind": kind, "b": b, "a": a, "y": 2 * a + b + 2 * (kind == "p") + noise})


def values(outcome):
    return dict(outcome.importance.select("column", "value").iter_rows())


@pytest.fixture(scope="module")
def study():
    return fw.select(table(), "y", models=["linear"])


def test_importance_is_twice_each_terms_variance(study):
    assert study.importance["column"].to_list() == ["a", "b", "kind", "idle"]
    assert values(study) == pytest.approx(TRUTH | {"idle": 0}, rel=0.15, abs=0.01)
    for each in study.to_dict()["explanation"]["importance"]:
        assert each["low"] <= TRUTH.get(each["column"], 0) <= each["high"]


def test_effects_are_the_terms_themselves(study):
    a, b, kind = study.explanation.effects
    assert [np.polyfit(e.values, e.predictions["prediction"], 1)[0] for e in (a, b)] == pytest.approx([2, 1], abs=0.06)
    by_level = dict(zip(kind.levels, kind.predictions["prediction"], strict=True))
    assert by_level["p"] - by_level["q"] == pytest.approx(2, abs=0.15)
    assert by_level["q"] == pytest.approx(0, abs=0.12)
    edges = np.concatenate([[-np.inf], (a.values[1:] + a.values[:-1]) / 2, [np.inf]])
    assert a.shares == pytest.approx(np.diff(norm.cdf(edges)), abs=0.02)


def test_it_is_said_drawn_and_saved(study, tmp_path):
    assert 'It leans most on "a", ' in study.summary()
    assert '模型最依赖 "a"' in study.summary(lang="zh")
    loaded = fw.load(study.save(tmp_path / "run"))
    assert loaded.importance.equals(study.importance)
    assert fw.plot.effects(loaded, column="kind").to_dict()["title"] == 'The effect of "kind"'
    assert "What drives it" in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")


def test_the_test_rows_are_not_read():
    train, test = table(300), table(100, seed=1)
    first, second = (fw.select(train, "y", models=["linear"], test=t) for t in (test, test.with_columns(a=pl.col("y"))))
    assert first.to_dict()["explanation"] == second.to_dict()["explanation"]


def test_a_forest_gets_no_credit_for_what_it_learnt_by_heart():
    found = values(fw.select(table(600), "y", models=["forest"], cv=3))
    assert abs(found["idle"]) < 0.1 < found["kind"]


def test_kept_models_are_not_fitted_again(monkeypatch):
    from foldwise.models.boosting.grid import BoostingGrid
    from foldwise.models.linear.grid import LinearGrid
    from foldwise.workflows.select import explaining, running

    def without_fitting(*arguments):
        with monkeypatch.context() as patch:
            for kind in (Grid, BoostingGrid, LinearGrid):
                patch.setattr(kind, "fit", None)
            return explaining.explained(*arguments)

    monkeypatch.setattr(running, "explained", without_fitting)
    frame = table(800).with_columns(pl.col("y") + 2 * (pl.col("idle") > 0) * (pl.col("b") > 0))
    study = fw.select(frame, "y", models=["ridge", "boosting", "blend"], cv=3, effort=0.25)
    assert study.chosen.family != "ridge"
    assert values(study)["a"] == pytest.approx(8, rel=0.25)


def test_a_note_says_when_folds_were_left_out(study, monkeypatch):
    from foldwise.workflows.select import explaining

    monkeypatch.setattr(explaining, "ENOUGH_ROWS", 600)
    (note,) = fw.select(table(), "y", models=["linear"]).explanation.notes
    assert ("2 of the 5 folds" in note, study.explanation.notes) == (True, [])


def test_stand_ins_are_named_and_shuffled_together():
    frame = table(1500).with_columns(
        twin=pl.col("a") + 0.01 * pl.col("idle").shuffle(0), label=pl.col("kind").replace({"p": "x", "q": "y"})
    )
    study = fw.select(frame, "y", models=["ridge"], alpha=[0.01])
    together = {frozenset(each.columns): each.value for each in study.explanation.together}
    assert together == pytest.approx({frozenset(["a", "twin"]): 8, frozenset(["kind", "label"]): 1.5}, rel=0.2)
    # Each of the twins has half the coefficient, and so a quarter of the importance.
    assert values(study)["twin"] == pytest.approx(2, rel=0.25)
    assert study.importance.filter(column="a")["stand_ins"].to_list() == [["twin"]]
    assert "stand in for each other" in study.summary()


@pytest.mark.parametrize("library", [pd, pl])
def test_a_users_estimator_reads_shuffled_text(library):
    frame = table(600)
    notes = [f"parcel {n} was {'late' if kind == 'p' else 'fine'} today" for n, kind in enumerate(frame["kind"])]
    frame = library.DataFrame(frame.drop("kind").to_dict(as_series=False) | {"note": notes})
    words = make_column_transformer((CountVectorizer(vocabulary=["late"]), "note"), remainder="passthrough")
    found = values(fw.select(frame, "y", models={"mine": make_pipeline(words, Ridge())}))
    # Blanked text would give only 1, since just the late rows would change.
    assert found["note"] == pytest.approx(1.5, rel=0.25)


def test_leave_one_out_has_rows_to_shuffle_among():
    assert values(fw.select(table(300), "y", models=["linear"], cv="loo"))["a"] == pytest.approx(8, rel=0.25)


def test_a_leak_that_only_a_model_can_decode_is_flagged(study):
    frame = table(600).with_columns(code=pl.col("a"), y=pl.col("a") ** 2 + 0.01 * pl.col("b"), a=pl.col("b").shuffle(0))
    leaky = fw.select(frame, "y", models=["polynomial"], degree=[2])
    assert [(f.status, f.subject) for f in leaky.findings if f.code == "leak"] == [("flagged", "code")]
    assert [f.status for f in study.findings if f.code == "leak"] == ["passed"]


def test_without_diagnosis_there_is_none():
    with pytest.raises(fw.InputError, match="no importance"):
        _ = fw.select(table(100), "y", models=["linear"], diagnose=False).importance


class Known(Predictor):
    def __init__(self, formula):
        self.formula = formula

    def predict(self, X):
        return self.formula(X)


def explained(X, y, formula, metric="mse", seconds=1.0, classes=(), **columns):
    data = Dataset(X, y, Schema.numeric(X.shape[1]), len(classes), **columns)
    judging = Judging(data, Scorer.named(metric), [HeldOut(Known(formula), np.arange(len(X)))])
    return explain(judging, classes, seconds, 0)


def test_the_interval_counts_each_row_as_a_donor_too():
    x = np.random.default_rng(0).normal(size=(3000, 1))
    (found,) = explained(x, x[:, 0], lambda X: X[:, 0]).importance
    # The estimate is twice a sample variance, whose own variance is 2 / n. Eight shuffles add a little.
    assert (found.high - found.low) / 2 == pytest.approx(1.96 * 2 * np.sqrt(2 / 3000), rel=0.15)


def test_weights_count_for_rows_and_donors():
    x = np.tile([0.0, 1.0], 1000)[:, None]
    (found,) = explained(x, x[:, 0], lambda X: X[:, 0], weight=np.tile([9.0, 1.0], 1000)).importance
    assert found.value == pytest.approx(2 * 0.9 * 0.1, rel=0.1)


def test_a_sample_keeps_a_rare_class_and_a_ranking_falls_to_chance():
    X = np.random.default_rng(0).normal(size=(100_000, 2))
    found = explained(X, (X[:, 0] > 3) * 1.0, lambda X: expit(X[:, 0]), "auc", 0.0, ["no", "yes"])
    first, second = found.importance
    assert found.rows < 2000
    assert 0.3 < first.low < 0.5 < first.high < 0.7
    assert (second.value, second.low, second.high) == (0, 0, 0)


def test_a_very_wide_table_is_searched_in_blocks():
    X = np.random.default_rng(0).normal(size=(200, 900))
    found = explained(X, 2 * X[:, 777] + X[:, 5], lambda X: 2 * X[:, 777] + X[:, 5], seconds=0.0)
    assert [each.column for each in found.importance[:2]] == ["x777", "x5"]
    assert np.isnan(found.importance[-1].value)
    assert "Not measured" in found.importance[-1].reason
