"""Runs saved by earlier releases. If one of these fails, mend the code: the runs are never made again."""

import json
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import foldwise as fw
from foldwise.core.words.names import model_label

FOLDER = Path(__file__).parent / "format1"
RUNS = sorted(path.parent.name for path in FOLDER.glob("*/result.json"))
STUDIES = [name for name in RUNS if (FOLDER / name / "recorded.csv").exists()]
FAMILIES = ["linear", "ridge", "lasso", "elastic_net", "polynomial", "spline", "forest", "boosting", "blend"]
PARTS = ["linear", "columns", "monomials", "orthogonal", "splines", "trees", "binning", "blend", "user", "feed"]
# What each run with a user's estimator was to be opened with, when it was saved.
TRUST = {
    "user-linear-regressor": ["foldwise.linear.estimators.LinearRegressor"],
    "user-linear-classifier": ["foldwise.linear.estimators.LinearClassifier"],
    "user-scorer": ["foldwise.metrics.scikit.MetricScorer", "sklearn.model_selection._split.StratifiedKFold"],
}


def saved(name):
    return json.loads((FOLDER / name / "result.json").read_bytes())


def holds(whole, part):
    """Whether `whole` is `part`, with perhaps more keys."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_there_is_a_run_of_every_verb_family_task_and_part_of_the_first_release():
    assert {saved(name)["kind"] for name in RUNS} == {"select", "evaluate", "drift"}
    made = {(saved(name)["task"], saved(name)["chosen"]["family"]) for name in STUDIES if name not in TRUST}
    assert made == {(task, family) for task in ("binary", "multiclass", "regression") for family in FAMILIES}
    models = "".join((FOLDER / name / "model.json").read_text("utf-8") for name in STUDIES)
    assert [kind for kind in PARTS if f'"part":"{kind}"' not in models] == []


def test_every_key_of_a_study_is_filled_in_some_run():
    assert {key for name in STUDIES for key, value in saved(name).items() if value} == set(saved(STUDIES[0]))


@pytest.mark.parametrize("name", RUNS)
def test_it_opens_and_renders(name, tmp_path):
    outcome = fw.load(FOLDER / name)
    assert holds(outcome.to_dict(), saved(name))
    subject = outcome.chosen.name if name in STUDIES else "debt"
    assert subject in outcome.summary()
    assert model_label(subject).versions["zh"] in outcome.report(tmp_path / "report.html", lang="zh").read_text("utf-8")


@pytest.mark.parametrize("name", STUDIES)
def test_it_predicts_the_recorded_values(name, tmp_path):
    study = fw.load(FOLDER / name, trust=TRUST.get(name, ()))
    study.write_predictions(FOLDER / "new.csv", tmp_path / "now.csv")
    then, now = pl.read_csv(FOLDER / name / "recorded.csv"), pl.read_csv(tmp_path / "now.csv")
    assert_frame_equal(now, then, rel_tol=1e-9, abs_tol=1e-12)
    assert len(study.errors(3)) == 3
    assert len(study.predictions) == study.rows.train + study.rows.test
