"""A run holds cells only of the columns that it used, and the sheet of errors fetches the others."""

import zipfile

import numpy as np
import polars as pl
import pytest

import foldwise as fw
from foldwise.store.drafts import Draft

CHEAP = "--target bad --models ridge --alpha 1 --jobs 1"
SECRET = "secret"


@pytest.fixture
def people(loans, folder):
    """Each private column would raise a finding that quotes it, if it were read."""
    rows = np.arange(len(loans))
    private = {
        "email": [f"{SECRET}{row}@example.org" for row in rows],
        "illness": np.array([f"{SECRET} gout", f"{SECRET} Gout ", f"{SECRET} flu"])[rows % 3],
        "loss": [f"{SECRET} {row}" if row % 10 == 0 else str(row % 7) for row in rows],
    }
    frame = loans.with_columns(**{name: pl.Series(cells) for name, cells in private.items()}, branch=rows % 40)
    frame.write_csv("people.csv")
    return frame


def text_in(folder):
    def text(file):
        if file.suffix == ".parquet":
            return pl.read_parquet(file).write_csv().encode()
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                return b" ".join(map(archive.read, archive.namelist()))
        return file.read_bytes()

    # The report's script has many words of its own, and NumPy keeps four bytes to a letter.
    return b" ".join(text(file) for file in folder.rglob("*") if file.is_file()).replace(b"\0", b"").decode("latin-1")


@pytest.mark.parametrize("flags", ["--drop illness,loss,score", "--features debt,city --drop illness --no-diagnose"])
def test_no_file_holds_a_cell_of_an_unused_column(command, folder, people, flags, monkeypatch):
    finish, meanwhile = Draft.finish, []
    monkeypatch.setattr(Draft, "finish", lambda *given: (meanwhile.append(text_in(folder / "run")), finish(*given)))
    assert command(f"select people.csv {CHEAP} --group branch {flags} --out run").code == 0
    assert command("errors run").code == 0
    assert meanwhile[0], "there were no checkpoints"
    assert SECRET not in meanwhile[0] + text_in(folder / "run")
    assert pl.read_parquet("run/errors.parquet").columns[-4:] == ["debt", "city", "bad", "branch"]


def test_an_evaluation_holds_none_either(command, folder, people):
    assert command("evaluate people.csv --target bad --score score --out run").code == 0
    assert SECRET not in text_in(folder / "run")


def test_the_sheet_takes_other_columns_from_the_table(command, folder, people):
    command(f"select people.csv {CHEAP} --drop illness,loss,score --no-diagnose --out run")
    assert command("errors run --columns Email,loss,debt --rows 30 --out worst.csv").code == 0
    sheet = pl.read_csv("worst.csv", infer_schema=False)
    rows = people[sheet["line"].cast(int) - 2]
    assert (sheet["email"].to_list(), sheet["data.loss"].to_list()) == (rows["email"].to_list(), rows["loss"].to_list())
    assert "illness" not in sheet.columns
    assert "email" in command("errors run --columns emial").refusal
    assert "--columns" in command("errors run --data people.csv").refusal

    (folder / "people.csv").rename("moved.csv")
    assert "--data" in command("errors run --columns email").refusal
    assert "overwrite" in command("errors run --columns email --data moved.csv --out moved.csv").refusal
    for name, changed in {"sorted": people.sort("debt"), "cut": people.head(20), "bare": people["email"]}.items():
        pl.DataFrame(changed).write_csv(f"{name}.csv")
        assert "wrong rows" in command(f"errors run --columns email --data {name}.csv").refusal
    pl.concat([people, people.head(5)]).with_columns(phone="branch").rename(str.upper).write_csv("grown.csv")
    assert command("errors run --columns phone --data grown.csv").code == 0
    assert SECRET not in text_in(folder / "run")


def test_columns_come_from_a_frame_or_from_a_folder_that_has_moved(folder, people):
    options = {"features": ["debt"], "models": ["ridge"], "alpha": [1], "diagnose": False, "jobs": 1}
    by_debt = people.select("email", "debt").rows()
    study = fw.select(people, "bad", **options)
    with pytest.raises(fw.InputError, match="--data"):
        study.errors(columns=["email"])
    assert set(study.errors(columns=["email"], data=people).select("email", "debt").rows()) <= set(by_debt)

    people.with_columns(half=pl.col("branch") % 2).write_parquet("parts", partition_by="half")
    study = fw.select("parts", "bad", **options)
    sheet = study.errors(columns="email", data=(folder / "parts").rename("elsewhere"))
    assert sheet["file"].n_unique() == 2
    assert set(sheet.select("email", "debt").rows()) <= set(by_debt)


def test_names_and_addresses_are_not_taken_for_free_text():
    cells = [f"{number} Elm Street, Old Town" for number in range(100)]
    columns = dict.fromkeys(["Name", "customer_name", "home_address", "收货地址", "product_name"], cells)
    table = {**columns, "y": [number / 7 % 3 for number in range(100)]}
    quick = {"models": ["ridge"], "alpha": 1.0, "cv": 2, "diagnose": False, "jobs": 1}
    assert list(fw.select(table, "y", text=["Name"], **quick).model.feature_names_in_) == ["Name", "product_name"]
