"""What a new run, sheet or table may take the place of."""

import zipfile
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

import foldwise as fw
from foldwise.core.aims import Aim
from foldwise.store.tables import write_table

CHEAP = "--models ridge --alpha 1 --no-diagnose --jobs 1"


def files(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_run_for_another_target_stays_unless_told(command, run, monkeypatch):
    before = files(run)
    with monkeypatch.context() as patch:
        patch.setattr("foldwise.workflows.select.running.choose", lambda *_: pytest.fail("the work began"))
        refusal = command(f"select loans.csv --target debt {CHEAP} --out run").refusal
    assert 'it is for "bad", not "debt"' in refusal
    assert "--overwrite" in refusal
    assert files(run) == before
    document = command(f"select loans.csv --target debt {CHEAP} --out run --overwrite --json").document
    assert fw.load(run).target == "debt"
    assert "overwrite" not in document["run"]["options"]


def test_save_and_evaluate_keep_to_the_same_rule(command, run, loans):
    other = fw.select(loans, "debt", models=["linear"], diagnose=False, jobs=1)
    with pytest.raises(fw.InputError, match="another target"):
        other.save(run)
    with pytest.raises(fw.InputError, match="True or False"):
        other.save(run, overwrite="False")
    assert fw.load(run).target == "bad"
    assert fw.load(other.save(run, overwrite=True)).target == "debt"

    for target in ("bad", "BAD"):
        assert command(f"evaluate loans.csv --target {target} --score score --out judged").code == 0
    line = "evaluate loans.csv --target debt --pred score --out judged"
    assert "another target" in command(line).refusal
    assert command(f"{line} --overwrite").code == 0


def aim(target="y", classes=(), features=("a", "b"), **options):
    return Aim.given(options, target, classes, features)


@pytest.mark.parametrize(
    ("earlier", "later", "difference"),
    [
        (aim(), aim("Y", features=["b", "c"]), None),
        (aim(classes=["no", "yes"]), aim(classes=["No", "Yes", "maybe"]), None),
        (aim(), aim(classes=["1", "2", "3"], task="multiclass"), None),
        (aim(), aim(features=["c"], drop=["a", "b"]), None),
        (aim(), aim("z"), "name"),
        (aim(), aim(classes=["0", "1"]), "numbers"),
        (aim(classes=["0", "1"]), aim(), "classes"),
        (aim(classes=["0", "1"]), aim(classes=["cat", "dog"]), "classes"),
        (aim(), aim(features=["c"]), "features"),
    ],
)
def test_retraining_is_told_from_another_target_of_the_same_name(earlier, later, difference):
    assert earlier.difference(later) == difference


def test_a_rerun_removes_the_sheets_that_nobody_has_worked_on(command, run, loans):
    for out in ("errors.xlsx", "errors-2.xlsx --rows 7", "worst.csv", "tagged.csv", "noted.csv", "coloured.xlsx"):
        assert command(f"errors run --out run/{out}").code == 0
    pl.read_csv(run / "tagged.csv").with_columns(tag=pl.lit("typo")).write_csv(run / "tagged.csv", include_bom=True)
    pl.read_csv(run / "noted.csv").with_columns(note=pl.lit("ask")).write_csv(run / "noted.csv", include_bom=True)
    pl.read_excel(run / "coloured.xlsx", drop_empty_cols=False).write_excel(run / "coloured.xlsx")
    loans.write_csv(run / "mine.csv")
    before = files(run)
    fw.load(run).save(run)
    assert files(run).keys() == before.keys()

    assert command(f"select loans.csv --target bad --drop city {CHEAP} --out run").code == 0
    assert before.keys() - files(run).keys() == {"errors.xlsx", "errors-2.xlsx", "worst.csv"}
    assert files(run)["tagged.csv"] == before["tagged.csv"]


def behind_a_summary(sheet, path):
    with xlsxwriter.Workbook(path) as book:
        pl.DataFrame({"tag": [None], "rows": [1]}).write_excel(book, "summary")
        sheet.write_excel(book, "rows")


SAVINGS = {
    "plain.csv": lambda sheet, path: sheet.write_csv(path),
    "cut.csv": lambda sheet, path: sheet.select("line", Tag="tag").write_csv(path, separator=";"),
    "gbk.csv": lambda sheet, path: path.write_text(sheet.write_csv(), "gbk"),
    "wide.tsv": lambda sheet, path: path.write_text(sheet.write_csv(separator="\t"), "utf-16"),
    "ragged.csv": lambda sheet, path: path.write_text(sheet.write_csv() + '"' + "," * 30, "utf-8"),
    "plain.xlsx": lambda sheet, path: sheet.write_excel(path),
    "second.xlsx": behind_a_summary,
    "plain.parquet": lambda sheet, path: sheet.write_parquet(path),
}


@pytest.mark.parametrize("name", SAVINGS)
def test_no_command_replaces_a_tagged_sheet(command, run, folder, study, name):
    SAVINGS[name](study.errors(20).with_columns(tag=pl.Series([*[None] * 19, "NA"])), folder / name)
    before = (folder / name).read_bytes()
    for line in ("errors run", "predict run loans.csv"):
        assert "has tags in it" in command(f"{line} --out {name}").refusal
    for line in ("report run", "drift loans.csv loans.csv", "select loans.csv --target bad --overwrite"):
        assert name in command(f"{line} --out {name}").refusal
    assert (folder / name).read_bytes() == before


@pytest.mark.parametrize("out", ["out.csv", "out.xlsx"])
def test_an_untagged_sheet_and_predictions_with_a_tag_column_are_replaced(command, run, loans, out):
    loans.with_columns(tag=pl.lit("sale"), line=1).write_csv("tagged.csv")
    write_table(Path(out), [fw.load(run).errors().clear()], for_people=True)  # As of a model that makes no error.
    for line in ("errors run", "errors run", "predict run tagged.csv", "predict run tagged.csv"):
        assert command(f"{line} --out {out}").code == 0


FORMULAS = ["=1+1", " =A1", "\t=A1", "+A1", "-e5", "@SUM(A1)", "\uff1d1+1", "-2+3", "{=A1}", "<r><t>x</t></r>"]


def test_text_stays_text_in_a_workbook(tmp_path):
    frame = pl.DataFrame({"=name": FORMULAS, "level": pl.Series(FORMULAS, dtype=pl.Categorical)})
    write_table(tmp_path / "t.xlsx", [frame])
    assert pl.read_excel(tmp_path / "t.xlsx").to_dict(as_series=False) == {"=name": FORMULAS, "level": FORMULAS}
    with zipfile.ZipFile(tmp_path / "t.xlsx") as book:
        assert b"<f" not in book.read("xl/worksheets/sheet1.xml")
        assert b"quotePrefix" in book.read("xl/styles.xml")


def test_text_stays_text_in_a_csv_sheet_whatever_separator_is_expected(tmp_path):
    kept, inner = ["-1.5", "+3", "-.5e3", "-2%", "-", "a=b"], ["a;=1+1", "a\n=1+1"]
    cells = [*FORMULAS[:8], *kept, *inner]
    write_table(tmp_path / "t.csv", [pl.DataFrame({"=a": cells, "'=a": cells})], for_people=True)
    sheet = pl.read_csv(tmp_path / "t.csv", infer_schema=False)
    assert sheet.columns == ["''=a", "'=a"]
    written = sheet["'=a"].to_list()
    assert [cell[0] for cell in written[:8]] == ["'"] * 8
    assert written[8:] == [*kept, "a;'=1+1", "a\n'=1+1"]
