"""Files of different runs in one folder, and models that have been changed."""

import hashlib
import json
import shutil
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest

import foldwise as fw
from foldwise.store.checksums import result_checksum, sealed_model

FORMAT_1 = Path(__file__).parent / "format1"
PREDICT = "predict run loans.csv --out p.csv"


@pytest.fixture(scope="module")
def twin(study_folder, study, tmp_path_factory):
    """A run whose arrays have the very shapes of the study's."""
    options = {"drop": ["score"], "models": ["ridge"], "alpha": [0.01, 0.1, 10], "diagnose": False, "seed": 1}
    return fw.select(study_folder / "loans.csv", "bad", **options, out=tmp_path_factory.mktemp("twin")).path


@pytest.mark.parametrize("names", [["model.npz"], ["model.json"], ["model.json", "model.npz"], ["result.json"]])
def test_another_runs_file_is_refused(command, run, twin, names):
    for name in names:
        shutil.copy(twin / name, run)
    refusal = command(PREDICT).refusal
    assert "another run" in refusal
    assert ("model.npz" if names == ["model.npz"] else "model.json") in refusal
    assert command("report run").code == 0


def test_another_runs_rows_are_refused(command, run, twin):
    for name in ("errors.parquet", "predictions.parquet"):
        shutil.copy(twin / name, run)
    assert "errors.parquet is of another run" in command("errors run").refusal
    with pytest.raises(fw.InputError, match=r"predictions\.parquet is of another run"):
        len(fw.load(run).predictions)


def test_a_changed_value_is_refused_but_not_a_changed_layout(command, run):
    text = (run / "model.json").read_text("utf-8")
    (run / "model.json").write_text(json.dumps(json.loads(text), indent=4, sort_keys=True), newline="\r\n")
    assert command(PREDICT).code == 0
    (run / "model.json").write_text(text.replace("Oslo", "Olso"), "utf-8")
    assert "model.json" in command(PREDICT).refusal


def test_a_run_saved_again_in_another_language_is_still_whole(run, study, loans):
    copy = fw.load(fw.load(run, lang="zh").save("copy"))
    assert copy.predict(loans).equals(study.predict(loans))
    assert copy.errors().equals(study.errors())


def test_the_results_checksum_is_made_as_saved_runs_expect():
    saved = json.loads((FORMAT_1 / "regression-ridge/result.json").read_bytes())
    facts = [saved["run"]["data_hash"], 0, saved["target"], saved["chosen"]["name"], saved["model"]["fitted_on"]]
    text = json.dumps([*facts, saved["chosen"]["cv"], saved["estimate"]["value"], None], separators=(",", ":"))
    assert result_checksum(fw.load(FORMAT_1 / "regression-ridge").result) == hashlib.sha256(text.encode()).hexdigest()


def test_a_later_releases_model_is_not_called_damaged(command, run, study):
    spec = {"part": "not yet invented", "fields": {}}
    (run / "model.json").write_text(json.dumps(sealed_model(spec, (run / "model.npz").read_bytes(), study.result)))
    result = json.loads((run / "result.json").read_bytes())
    (run / "result.json").write_text(json.dumps(result | {"run": result["run"] | {"version": "99.0"}}))
    assert "saved by foldwise 99.0" in command(PREDICT).refusal


def assert_refused(run):
    with pytest.raises(fw.InputError, match=r"damaged: model"):
        fw.load(run).model.predict(FORMAT_1 / "new.csv")


def test_format_1_is_refused_with_the_arrays_of_another_run(tmp_path):
    names = ["binary-ridge", "binary-linear", "regression-ridge", "binary-forest", "binary-blend"]
    for own, other in permutations(names, 2):
        shutil.copytree(FORMAT_1 / own, tmp_path, dirs_exist_ok=True)
        shutil.copy(FORMAT_1 / other / "model.npz", tmp_path)
        assert_refused(tmp_path)
        if own.split("-")[0] != other.split("-")[0]:
            shutil.copy(FORMAT_1 / other / "model.json", tmp_path)
            assert_refused(tmp_path)


@pytest.mark.parametrize(
    ("name", "array", "change"),
    [
        ("binary-ridge", "weights", lambda values: 2 * values),
        ("binary-ridge", "intercept", lambda values: np.nan * values),
        ("binary-ridge", "design.numbers", lambda values: values - 3),
        ("binary-ridge", "design.numbers", lambda values: values + 1),
        ("binary-ridge", "design.levels", lambda values: values + 3),
        ("binary-ridge", "design.fills", lambda values: np.inf + values),
        ("regression-curve", "design.factors", lambda values: values - 1),
        ("regression-curve", "design.units", np.zeros_like),
        ("regression-spline", "design.knots", np.flip),
        ("regression-forest", "binning.table", np.flip),
        ("regression-forest", "binning.source", np.flip),
        ("regression-forest", "leaves", lambda values: np.nan * values),
        ("multiclass-boosting", "classes", lambda values: values - 1),
        ("binary-blend", "weights", lambda values: 2 * values),
    ],
)
def test_format_1_is_refused_with_a_value_out_of_range(tmp_path, name, array, change):
    shutil.copytree(FORMAT_1 / name, tmp_path, dirs_exist_ok=True)
    with np.load(tmp_path / "model.npz") as saved:
        arrays, key = dict(saved), f"model.predictor.{array}"
    np.savez(tmp_path / "model.npz", **arrays | {key: change(arrays[key])})
    assert_refused(tmp_path)
