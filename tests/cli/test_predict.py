import gzip
import io
import zipfile

import numpy as np
import polars as pl
import pytest
from sklearn.neighbors import KNeighborsClassifier

import foldwise as fw

ADDED = ["prediction", "probability_no", "probability_yes"]
NEW = 'Note,CITY,debt,key\n=SUM(A1),Oslo,1.50,007\n"a,b",北京,-2,7\nNA,=1+1,,12345678901234567890\n'


def read(path):
    if path.suffix == ".parquet":
        return pl.read_parquet(path)
    if path.suffix == ".xlsx":
        return pl.read_excel(path)
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return pl.read_csv(content, separator="\t" if path.suffix == ".tsv" else ",", infer_schema=False)


@pytest.mark.parametrize("out", ["p.csv", "p.tsv", "p.csv.gz", "deep/er/p.parquet", "p.xlsx"])
def test_the_users_columns_come_back_unchanged_before_the_predictions(command, run, folder, study, out):
    (folder / "new.csv").write_text(NEW, "utf-8")
    answer = command(f"predict run new.csv --out {out} --json").document
    assert (answer["rows"], answer["columns"], answer["out"]) == (3, ADDED, out)
    written = read(folder / out)
    assert written.columns == ["Note", "CITY", "debt", "key", *ADDED]
    assert written["Note"].to_list() == ["=SUM(A1)", "a,b", "NA"]
    assert written["key"].to_list() == ["007", "7", "12345678901234567890"]
    assert written["debt"].to_list() == ([1.5, -2, None] if out == "p.xlsx" else ["1.50", "-2", None])
    assert written["prediction"].to_list()[:2] == ["yes", "no"]
    expected = study.model.predict_proba({"debt": [1.5, -2, np.nan], "city": ["Oslo", "北京", "=1+1"]})
    np.testing.assert_allclose(written.select(ADDED[1:]).cast(pl.Float64).to_numpy(), expected, rtol=1e-14)


def test_a_workbook_holds_no_formula_or_link(command, run, folder):
    (folder / "new.csv").write_text("city,debt,=A1\n=1+1,1,{=A1}\nOslo,2,mailto:x\n")
    command("predict run new.csv --out p.xlsx")
    sheet = zipfile.ZipFile(folder / "p.xlsx").read("xl/worksheets/sheet1.xml").decode()
    assert "=1+1" in sheet
    assert "<f" not in sheet
    assert "hyperlink" not in sheet


@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
def test_batches_give_the_same_rows_and_findings(command, run, folder, loans, ending):
    loans.with_columns(city=pl.Series(["Rome", *loans["city"][1:-1], "Bern"])).write_parquet("new.parquet")
    whole = command(f"predict run new.parquet --out whole.{ending} --json").document
    parts = command(f"predict run new.parquet --out parts.{ending} --memory 5KB --json").document
    assert read(folder / f"parts.{ending}")["prediction"].equals(read(folder / f"whole.{ending}")["prediction"])
    assert (parts["rows"], parts["findings"]) == (200, whole["findings"])
    assert [f["evidence"]["levels"] for f in parts["findings"] if f["code"] == "unseen_level"] == [["Bern", "Rome"]]


def test_an_input_column_named_prediction_is_kept(command, run, folder):
    (folder / "new.csv").write_text("city,debt,prediction\nOslo,3,mine\n")
    assert "prediction_2" in command("predict run new.csv --out p.csv --quiet").out
    written = read(folder / "p.csv")
    assert (written["prediction"][0], written["prediction_2"][0]) == ("mine", "yes")


def test_rows_can_go_to_standard_output_alone(command, run):
    ended = command("predict run loans.csv --out -")
    assert pl.read_csv(io.StringIO(ended.out)).shape == (200, 7)
    assert [line.startswith("The model was fitted on") for line in ended.err.splitlines()] == [True]
    assert "--json" in command("predict run loans.csv --out - --json").refusal


@pytest.mark.parametrize(
    ("out", "words"),
    [
        ("loans.csv", "overwrite"),
        ("link.csv", "overwrite"),
        ("run/predictions.parquet", "part of a saved run"),
        ("p.txt", "which format"),
        ("dir.csv", "is a folder"),
        ("loans.csv/p.csv", "Cannot write"),
        ("''", "empty"),
    ],
)
def test_a_bad_out_changes_nothing(command, run, folder, out, words):
    (folder / "link.csv").symlink_to("loans.csv")
    (folder / "dir.csv").mkdir()
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert words in command(f"predict run loans.csv --out {out}").refusal
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before


def test_the_training_table_is_not_overwritten_either(command, run, study_folder):
    assert "overwrite" in command(f"predict run loans.csv --out {study_folder / 'loans.csv'}").refusal


def test_a_missing_column_is_named_and_an_earlier_output_is_kept(command, run, folder):
    (folder / "new.csv").write_text("city\nOslo\n")
    (folder / "p.csv").write_text("earlier")
    assert '"debt"' in command("predict run new.csv --out p.csv").refusal
    assert (folder / "p.csv").read_text() == "earlier"
    assert '"debt"' in command("predict run new.csv --out deep/er/p.csv").refusal
    assert not [*folder.glob(".*"), *folder.glob("deep")]


def test_a_private_output_stays_private(command, run, folder):
    (folder / "p.csv").touch(0o600)
    assert command("predict run loans.csv --out p.csv").code == 0
    assert (folder / "p.csv").stat().st_mode & 0o777 == 0o600


def test_what_a_format_cannot_hold_is_refused(command, run, monkeypatch):
    pl.DataFrame({"city": ["Oslo"], "debt": [1], "items": [[1, 2]]}).write_parquet("lists.parquet")
    assert '"items"' in command("predict run lists.parquet --out p.csv").refusal
    assert command("predict run lists.parquet --out p.parquet").code == 0
    pl.DataFrame({"city": ["Oslo"], "debt": [1], "essay": ["x" * 40_000]}).write_parquet("long.parquet")
    assert '"essay"' in command("predict run long.parquet --out p.xlsx").refusal
    monkeypatch.setattr("foldwise.store.workbooks.MAX_ROWS", 199)
    assert "at most 199 rows" in command("predict run loans.csv --out p.xlsx").refusal


def test_a_run_without_a_model_is_refused(command):
    command("drift loans.csv loans.csv --out moved")
    assert "run of drift" in command("predict moved loans.csv --out p.csv").refusal


class Neighbours(KNeighborsClassifier):
    pass


def test_a_users_estimator_predicts_only_once_its_types_are_trusted(command, folder, loans):
    mine = {"mine": Neighbours(15, algorithm="brute")}
    study = fw.select(loans, "bad", features=["debt"], models=mine, diagnose=False, jobs=1, out="run")
    own_type = f"{Neighbours.__module__}.Neighbours"
    assert f"--trust {own_type}" in command("predict run loans.csv --out p.parquet").refusal
    assert command("report run").code == 0
    assert command(f"predict run loans.csv --out p.parquet --trust {own_type}").code == 0
    assert read(folder / "p.parquet").select(ADDED).equals(study.predict(loans).select(ADDED))
