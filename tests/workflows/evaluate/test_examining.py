"""A model made elsewhere: its segments, worst rows and importance, with nothing fitted."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMRegressor
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import accuracy_score, log_loss, mean_pinball_loss, mean_squared_error, roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import foldwise as fw
from foldwise.cli.entry import exit_code
from foldwise.workflows.evaluate import examining


def table(rows=2000, seed=0):
    """`guess` and `odds` know nothing of the region, in whose north the target is 2 higher."""
    random = np.random.default_rng(seed)
    a, b, noise = random.normal(size=(3, rows))
    region = random.choice(["north", "south", "east", "west", "centre"], rows)
    y = 2 * a + b + 2 * (region == "north")
    bad = np.where(random.random(rows) < expit(y), "yes", "no")
    frame = pd.DataFrame({"a": a, "b": b, "region": region, "y": y + noise, "bad": bad, "secret": "hush"})
    return frame.assign(guess=2 * a + b, odds=expit(2 * a + b), size=np.array(["s", "m", "l"])[np.digitize(y, [-1, 1])])


TRAIN, NEW = table(seed=1), table()


def values(outcome):
    return dict(outcome.importance.select("column", "value").iter_rows())


def metric(outcome, name):
    return outcome.models["model"].metrics[name].value


def test_a_file_of_predictions_gives_segments_worst_rows_and_a_sheet(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame = NEW.assign(guess=NEW.guess.mask(NEW.index % 7 == 0))
    frame.to_csv("scored.csv", index=False)
    assert (
        exit_code(
            ["evaluate", "scored.csv", "--target", "y", "--pred", "guess", "--features", "a,Region", "--out", "run"]
        )
        == 0
    )
    assert "north" in capsys.readouterr().out
    first = fw.load("run").diagnosis.slices[0]
    assert (first.columns, first.kind, first.bias) == (["region"], "biased", pytest.approx(-2, abs=0.2))

    assert exit_code(["errors", "run", "--out", "sheet.csv", "--rows", "10"]) == 0
    sheet, loss = pd.read_csv("sheet.csv"), (frame.y - frame.guess) ** 2
    assert sheet.line.tolist() == (loss.nlargest(10).index + 2).tolist()
    assert sheet.error_share.tolist() == pytest.approx((loss.nlargest(10) / loss.sum()).tolist())
    assert {"a", "region"} <= set(sheet.columns)
    assert not {"secret", "b"} & set(pl.read_parquet("run/errors.parquet").columns)
    sheet.assign(tag="odd").to_csv("tagged.csv", index=False)
    assert fw.load("run").rank_tags("tagged.csv").tags[0].error_share == pytest.approx(sheet.error_share.sum())
    assert fw.load("run").errors(1, columns="secret")["secret"].to_list() == ["hush"]

    assert exit_code(["evaluate", "scored.csv", "--target", "y", "--pred", "guess", "--out", "run"]) == 0
    assert exit_code(["errors", "run"]) == 2
    assert "--features" in capsys.readouterr().err


def test_reading_in_parts_changes_nothing_and_the_worst_rows_are_of_all(tmp_path, monkeypatch):
    monkeypatch.setattr(examining, "MOST_ROWS", 5000)
    frame = table(30_000).assign(w=lambda f: 1 + (f.a > 0))
    frame.to_csv(tmp_path / "large.csv", index=False)
    options = {"pred": "guess", "features": ["a", "region"], "weight": "w"}
    whole, parts = (fw.evaluate(tmp_path / "large.csv", "y", memory=size, **options) for size in (None, "1MB"))
    assert whole.to_dict()["diagnosis"] == parts.to_dict()["diagnosis"]
    loss = (frame.y - frame.guess) ** 2
    assert parts.errors(5)["line"].to_list() == (loss.nlargest(5).index + 2).tolist()
    assert parts.errors(1)["error_share"][0] == pytest.approx((loss * frame.w)[loss.idxmax()] / (loss * frame.w).sum())
    assert "sample" in parts.diagnosis.notes[0]


@pytest.mark.parametrize(
    "given",
    [
        {"score": NEW.odds},
        {"score": 600 + 20 * NEW.guess},
        {"score": 600 - 20 * NEW.guess, "lower_is_positive": True},
        {"score": 1 - NEW.odds, "lower_is_positive": True},
    ],
)
def test_scores_on_any_scale_show_the_same_segment(given):
    found = fw.evaluate(NEW, "bad", features=["a", "b", "region"], **given).diagnosis
    assert [(each.columns, each.bias < 0) for each in found.slices[:1]] == [(["region"], True)]
    assert NEW.guess.abs()[found.worst_rows[0].line - 1] > 3
    assert found.worst_rows[0].actual != found.worst_rows[0].predicted


def test_labels_show_where_they_are_wrong_more_often():
    wrong = np.random.default_rng(0).random(len(NEW)) < np.where(NEW.region == "east", 0.4, 0.05)
    found = fw.evaluate(
        NEW, "size", pred=NEW["size"].mask(wrong, np.where(NEW["size"] == "s", "m", "s")), features="region"
    )
    assert "east" in found.diagnosis.slices[0].rule
    assert found.diagnosis.slices[0].loss == pytest.approx(wrong[NEW.region == "east"].mean())
    assert sum(pair.rows for pair in found.diagnosis.confused) == wrong.sum()


class Picky(LinearRegression):
    def predict(self, X):
        assert X.dtypes.astype(str).to_dict() == {"b": "float32", "a": "float64"}
        return super().predict(X)


def test_a_model_gets_its_own_columns_in_their_types_and_is_not_fitted():
    model = Picky().fit(TRAIN[["b", "a"]], TRAIN.y)
    model.fit, new = None, NEW.astype({"b": "float32"}).set_axis(NEW.index[::-1])
    found = fw.evaluate(new, "y", model=model, features=["region"])
    assert metric(found, "mse") == pytest.approx(mean_squared_error(new.y, model.predict(new[["b", "a"]])))
    assert values(found) == pytest.approx({"a": 8, "b": 2}, rel=0.15)
    assert found.diagnosis.slices[0].columns == ["region"]
    assert found.run.options["model"] == "<Picky>"


def test_a_pipeline_needs_no_column_that_it_drops(tmp_path):
    columns = make_column_transformer((OneHotEncoder(), ["region"]), ("passthrough", ["a", "b"]))
    model = make_pipeline(columns, LinearRegression()).fit(TRAIN, TRAIN.y)
    NEW[["y", "b", "a", "region"]].rename(columns=str.upper).to_csv(tmp_path / "new.csv", index=False)
    found = fw.evaluate(tmp_path / "new.csv", "y", model=model)
    assert values(found) == pytest.approx({"A": 8, "B": 2, "REGION": 2 * 4 * 0.2 * 0.8}, rel=0.15)
    assert found.diagnosis.slices == []


def test_models_of_arrays_of_text_and_of_names_with_spaces():
    model = LinearRegression().fit(TRAIN[["b", "a"]].to_numpy(), TRAIN.y)
    by_name = fw.evaluate(NEW, "y", model=model, features=["b", "a"])
    assert list(values(by_name).values()) == list(
        values(fw.evaluate(NEW[["b", "a"]].to_numpy(), NEW.y, model=model)).values()
    )
    notes = pd.DataFrame({"note": [f"sent {n} to the {region}" for n, region in enumerate(NEW.region)], "y": NEW.y})
    reader = make_pipeline(CountVectorizer(vocabulary=["north"]), LinearRegression()).fit(notes.note, notes.y)
    assert values(fw.evaluate(notes, "y", model=reader))["note"] == pytest.approx(1.28, rel=0.3)
    spaced = NEW[["a", "region", "y"]].astype({"region": "category"}).rename(columns={"a": "a b"})
    trees = LGBMRegressor(n_estimators=10, verbose=-1, n_jobs=1).fit(spaced.drop(columns="y"), spaced.y)
    expected = mean_squared_error(spaced.y, trees.predict(spaced.drop(columns="y")))
    assert metric(fw.evaluate(spaced, "y", model=trees), "mse") == pytest.approx(expected)


def test_classifiers_are_judged_by_what_they_give():
    X, new = TRAIN[["a", "b"]], NEW[["a", "b"]]
    tuned = FixedThresholdClassifier(LogisticRegression(), threshold=0.8).fit(X, TRAIN.bad)
    for positive in ("yes", "no"):
        found = fw.evaluate(NEW, "bad", model=tuned, positive=positive)
        assert metric(found, "log_loss") == pytest.approx(log_loss(NEW.bad, tuned.predict_proba(new)))
        assert metric(found, "accuracy") == pytest.approx(accuracy_score(NEW.bad, tuned.predict(new)))
        assert (np.diff(found.explanation.effects[0].predictions[positive]) > 0).all() == (positive == "yes")
    margins = LinearSVC().fit(X, TRAIN.bad)
    found = fw.evaluate(NEW, "bad", model=margins)
    assert metric(found, "auc") == pytest.approx(roc_auc_score(NEW.bad, margins.decision_function(new)))
    assert metric(found, "accuracy") == pytest.approx(margins.score(new, NEW.bad))
    assert (found.explanation.metric, found.explanation.scale) == ("auc", "margin")
    for model in (LogisticRegression(), LinearSVC()):
        found = fw.evaluate(pl.from_pandas(NEW), "size", model=model.fit(X, TRAIN["size"]))
        assert metric(found, "accuracy") == pytest.approx(model.score(new, NEW["size"]))
        assert values(found)["a"] > values(found)["b"] > 0.05


def test_a_study_is_a_model(tmp_path):
    study = fw.select(TRAIN, "bad", features=["a", "b"], models=["linear"], threshold=0.3, diagnose=False)
    for model, positive in ((study, None), (fw.load(study.save(tmp_path / "run")), "no")):
        found = fw.evaluate(NEW, "bad", model=model, features="region", positive=positive)
        assert metric(found, "accuracy") == pytest.approx((study.model.predict(NEW) == NEW.bad).mean())
        assert list(values(found)) == ["a", "b"]
        assert found.diagnosis.slices[0].columns == ["region"]
    with pytest.raises(fw.InputError, match='"b", which the table lacks'):
        fw.evaluate(NEW.drop(columns="b"), "bad", model=study)


def test_a_study_brings_its_own_metric_derived_columns_and_training_rows():
    options = {"features": ["twice", "b"], "derive": "twice=2*a", "models": ["linear"], "diagnose": False}
    study = fw.select(TRAIN.head(400), "y", quantile=0.9, **options)
    found = fw.evaluate(NEW, "y", model=study)
    assert metric(found, "pinball") == pytest.approx(mean_pinball_loss(NEW.y, study.model.predict(NEW), alpha=0.9))
    assert (found.explanation.metric, list(values(found))) == ("pinball", ["twice", "b"])
    seen = [each for each in fw.evaluate(TRAIN, "y", model=study).findings if each.code == "seen_rows"]
    assert [(each.status, each.evidence["rows"]) for each in seen] == [("flagged", 320)]


def test_scores_of_graded_relevance_have_segments_too():
    frame = NEW.assign(grade=np.digitize(NEW.y, [-1, 1, 3]), user=NEW.index % 50)
    found = fw.evaluate(frame, "grade", score="guess", group="user", top=5, features=["a", "region"])
    assert found.diagnosis.slices[0].columns == ["region"]


FITTED = LinearRegression().fit(TRAIN[["a", "b"]], TRAIN.y)


def test_a_table_of_costs_decides_the_mistakes():
    model = LogisticRegression().fit(TRAIN[["a", "b"]], TRAIN["size"])
    cost = {truth: {call: (truth != call) * (9 if truth == "m" else 1) for call in "lms"} for truth in "lms"}
    costs = np.array([list(row.values()) for row in cost.values()])
    decided = model.classes_[(model.predict_proba(NEW[["a", "b"]]) @ costs).argmin(axis=1)]
    found = fw.evaluate(NEW, "size", model=model, cost=cost)
    first = found.diagnosis.confused[0]
    assert first.rows == ((NEW["size"] == first.actual) & (decided == first.predicted)).sum()


def test_one_row_has_no_importance():
    assert values(fw.evaluate(NEW.head(1), "y", model=FITTED)) == {"a": None, "b": None}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": LinearRegression()}, "not fitted"),
        ({"model": make_pipeline(OneHotEncoder(), LogisticRegression()), "target": "bad"}, "not fitted"),
        ({"model": LinearRegression().fit(TRAIN[["a"]], TRAIN[["y", "b"]])}, "2 targets at once.*one of them"),
        ({"model": DecisionTreeClassifier().fit(TRAIN[["a"]], TRAIN[["bad", "size"]]), "target": "bad"}, "2 targets"),
        ({"model": "runs/first"}, "fw.load"),
        ({"model": FITTED, "data": NEW.drop(columns="a")}, '"a", which the table lacks'),
        ({"model": FITTED, "pred": "guess"}, "not both"),
        ({"model": FITTED, "target": "a"}, "reads the target"),
        ({"model": FITTED, "target": "bad"}, "holds labels"),
        ({"model": FITTED, "data": NEW.assign(a=np.nan)}, "NaN"),
        ({"model": LinearRegression().fit(np.eye(2), [0, 1])}, "without names"),
        ({"model": LogisticRegression().fit(TRAIN[["a"]], TRAIN.y > 0), "target": "size"}, "knows only"),
        ({"pred": "guess", "features": ["a", "y"]}, "is the target"),
        ({"pred": "guess", "features": ["regoin"]}, "region"),
        ({"data": None, "target": NEW.y, "pred": NEW.guess, "features": ["a"]}, "needs a table"),
    ],
)
def test_what_cannot_be_done_is_refused(options, message):
    with pytest.raises(fw.InputError, match=message):
        fw.evaluate(**{"data": NEW, "target": "y"} | options)
