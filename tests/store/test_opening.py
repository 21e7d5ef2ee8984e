"""Runs that are damaged, newer, or hold no model."""

import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import foldwise as fw
from foldwise.core.findings import Finding
from foldwise.core.results.common import Result, Run
from foldwise.core.words import say, translated
from foldwise.store.documents import restore_sentences, result_files

PREDICT = "predict run loans.csv --out p.csv"
READERS = {"model.json": PREDICT, "model.npz": PREDICT, "errors.parquet": "errors run"}


def edit(path, change):
    document = json.loads(path.read_bytes())
    change(document)
    path.write_text(json.dumps(document))


def test_a_run_is_these_files_and_holds_no_pickle(run):
    names = ["errors.parquet", "model.json", "model.npz", "predictions.parquet", "report.html", "result.json"]
    assert sorted(path.name for path in run.iterdir()) == [*names, "rows.parquet", "sentences.json"]
    with np.load(run / "model.npz", allow_pickle=False) as arrays:
        assert {array.dtype.kind for array in arrays.values()} <= set("biuf")


@pytest.mark.parametrize("damage", ["missing", "empty", "cut", "other"])
@pytest.mark.parametrize("name", READERS)
def test_a_damaged_part_is_named_and_the_report_still_opens(command, run, name, damage):
    content = (run / name).read_bytes()
    (run / name).unlink()
    if damage != "missing":
        (run / name).write_bytes({"empty": b"", "cut": content[: len(content) // 2], "other": b"[1]"}[damage])
    refusal = command(READERS[name]).refusal
    assert "damaged" in refusal
    assert name in refusal
    assert command("report run --json").document["kind"] == "select"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda result: result.update(format=2, run=None), "format 2, newer"),
        (lambda result: result.update(format="1"), "not a foldwise run"),
        (lambda result: result.pop("candidates"), "damaged"),
        (lambda result: result.update(estimate={"value": "high"}), "damaged"),
        (lambda result: result.update(kind="other"), "damaged"),
    ],
)
def test_a_result_that_cannot_be_read_is_explained(command, run, change, words):
    edit(run / "result.json", change)
    for line in (PREDICT, "report run", "errors run"):
        assert words in command(line).refusal


def test_keys_of_a_later_release_are_passed_over(run, study):
    edit(run / "result.json", lambda result: result.update(novelty=1))
    assert fw.load(run).to_dict() == study.to_dict()


def test_what_is_no_run_is_explained(command):
    assert "no run at" in command("report nowhere").refusal
    assert "not a foldwise run" in command("report .").refusal
    assert "not a foldwise run" in command("report loans.csv").refusal


def test_an_array_that_needs_pickle_is_not_opened(command, run, folder):
    class MakesAFolder:
        def __reduce__(self):
            return (folder / "made").mkdir, ()

    with zipfile.ZipFile(run / "model.npz", "a") as archive, archive.open("extra.npy", "w") as entry:
        np.save(entry, np.array([MakesAFolder()]))
    assert "damaged" in command(PREDICT).refusal
    assert not (folder / "made").exists()


@given(st.data())
def test_a_changed_byte_in_the_model_gives_a_model_or_our_own_error(run, loans, data):
    file = run / data.draw(st.sampled_from(["model.json", "model.npz"]))
    content = file.read_bytes()
    place = data.draw(st.integers(0, len(content) - 1))
    file.write_bytes(content[:place] + data.draw(st.sampled_from([b"9", b"-", b"x", b""])) + content[place + 1 :])
    try:
        assert len(fw.load(run).model.predict(loans)) == len(loans)
    except fw.InputError:
        pass
    finally:
        file.write_bytes(content)


def test_an_estimator_that_cannot_be_stored_is_a_finding_and_the_rest_is_saved(command, loans):
    mine = make_pipeline(FunctionTransformer(lambda X: X), LogisticRegression())
    study = fw.select(loans, "bad", features=["debt"], models={"mine": mine}, diagnose=False, jobs=1, out="run")
    study.save("run")
    loaded = fw.load("run")
    assert [finding.status for finding in loaded.findings if finding.code == "model_not_saved"] == ["flagged"]
    assert loaded.to_dict() == study.to_dict()
    assert loaded.predictions.equals(study.predictions)
    assert "holds no model" in command(PREDICT).refusal


def test_a_users_text_with_the_words_of_a_sentence_is_not_translated():
    sentence = say("cli.interrupted")
    finding = Finding("code", "flagged", str(sentence), sentence, {"why": [sentence]})
    files = result_files(Result(run=Run(0, {}, ""), findings=[finding]), "en")
    document = json.loads(files["result.json"])
    restore_sentences(document, json.loads(files["sentences.json"]))
    (restored,) = document["findings"]
    texts = [restored["subject"], restored["message"], restored["evidence"]["why"][0]]
    assert [translated(text, "zh") for text in texts] == ["Interrupted.", "已中断。", "已中断。"]
