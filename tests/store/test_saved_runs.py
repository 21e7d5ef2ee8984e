"""Runs saved by earlier releases. If one of these fails, mend the code: the runs are never made again."""

import importlib
import json
import pkgutil
import re
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import foldwise as fw
from foldwise import models
from foldwise.core.words.names import model_label
from foldwise.models.predictor import Part

FOLDER = Path(__file__).parent / "format1"
RUNS = sorted(path.parent.name for path in FOLDER.glob("*/result.json"))
STUDIES = [name for name in RUNS if (FOLDER / name / "recorded.csv").exists()]
FAMILIES = ["linear", "ridge", "lasso", "elastic_net", "polynomial", "spline", "forest", "boosting", "blend"]
# What each run with a user's estimator was to be opened with, when it was saved.
TRUST = {
    "user-linear-regressor": ["foldwise.linear.estimators.LinearRegressor"],
    "user-linear-classifier": ["foldwise.linear.estimators.LinearClassifier"],
    "user-scorer": ["foldwise.metrics.scikit.MetricScorer", "sklearn.model_selection._split.StratifiedKFold"],
}


# The runs of the releases after the first.
LATER = sorted(path.parent for path in FOLDER.parent.glob("release-*/*/result.json"))


def saved(name):
    return json.loads((FOLDER / name / "result.json").read_bytes())


def short(run):
    return f"{run.parent.name}/{run.name}"


def holds(whole, part):
    """Whether `whole` is `part`, with perhaps more keys."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_there_is_a_run_of_every_verb_family_and_task_of_the_first_release():
    assert {saved(name)["kind"] for name in RUNS} == {"select", "evaluate", "drift"}
    made = {(saved(name)["task"], saved(name)["chosen"]["family"]) for name in STUDIES if name not in TRUST}
    assert made == {(task, family) for task in ("binary", "multiclass", "regression") for family in FAMILIES}


def test_every_key_of_a_study_is_filled_in_some_run():
    assert {key for name in STUDIES for key, value in saved(name).items() if value} == set(saved(STUDIES[0]))


def test_every_kind_of_part_is_in_some_run():
    """A new kind needs a study in `scripts/write_saved_runs.py`. A constant has one field, and is seldom chosen."""
    for module in pkgutil.walk_packages(models.__path__, "foldwise.models."):
        importlib.import_module(module.name)
    ours = {kind for kind, part in Part.kinds.items() if part.__module__.startswith("foldwise.")}
    written = "".join(file.read_text("utf-8") for file in FOLDER.parent.glob("*/*/model.json"))
    assert ours - set(re.findall(r'"part":"(\w+)"', written)) == {"constant"}


@pytest.mark.parametrize("run", LATER, ids=short)
def test_a_later_run_opens_renders_and_predicts_the_recorded_values(run, tmp_path):
    outcome = fw.load(run)
    assert holds(outcome.to_dict(), json.loads((run / "result.json").read_bytes()))
    assert 'lang="zh' in outcome.report(tmp_path / "report.html", lang="zh").read_text("utf-8")
    if isinstance(outcome, fw.Study):
        outcome.write_predictions(
            run.parent / "new.csv", tmp_path / "now.csv", **json.loads((run / "asked.json").read_bytes())
        )
        assert_frame_equal(
            pl.read_csv(tmp_path / "now.csv"), pl.read_csv(run / "recorded.csv"), rel_tol=1e-9, abs_tol=1e-12
        )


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
