import datetime as dt
import io
import os
import re
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

from foldwise.core.errors import InputError
from foldwise.data.reader import Reading, estimated_bytes, read_batches, read_table
from foldwise.data.schema import learn_schema

FRAME = pl.DataFrame(
    {
        "n": [3, None, 1],
        "x": [0.1234567890123, 1e-12, None],
        "word": ["b", "a", None],
        "flag": [True, None, False],
        "day": [dt.datetime(1970, 1, 2), None, dt.datetime(1970, 1, 3, 12)],
    }
)
ENCODED = [[3, 0.1234567890123, 1, 1, 1], [np.nan, 1e-12, 0, np.nan, np.nan], [1, np.nan, np.nan, 0, 2.5]]


def encoded(source):
    table = read_table(source)
    return learn_schema(table, table.names).encode(table)


@pytest.mark.parametrize(
    "source",
    [
        FRAME,
        FRAME.lazy(),
        FRAME.to_arrow(),
        FRAME.to_pandas(),
        FRAME.to_pandas().convert_dtypes(),
        FRAME.to_pandas().astype(object),
        FRAME.to_pandas().astype({"word": "category"}),
        FRAME.to_pandas(use_pyarrow_extension_array=True),
        FRAME.to_dict(as_series=False),
        FRAME.to_dicts(),
        FRAME.cast({"word": pl.Categorical, "n": pl.Decimal(5, 1)}),
    ],
)
def test_every_kind_of_frame_gives_the_same_matrix(source):
    assert_array_equal(encoded(source), ENCODED)


@pytest.mark.parametrize("write", ["write_csv", "write_parquet", "write_excel"])
def test_every_kind_of_file_gives_the_same_matrix_whatever_its_name(tmp_path, write):
    getattr(FRAME, write)(tmp_path / "t[1].DAT")
    assert_array_equal(encoded(tmp_path / "t[1].DAT"), ENCODED)


def test_pandas_needs_no_pyarrow_and_reading_loads_nothing_heavy():
    script = """
import sys
sys.modules["pyarrow"] = None
import pandas as pd
from foldwise.data.reader import read_table
from foldwise.data.schema import learn_schema
frame = pd.DataFrame({"s": ["a", None], "c": pd.Categorical([None, "b"]), "i": pd.array([None, 2], "Int64"),
    "t": pd.to_datetime(["1970-01-02 01:00", None]).tz_localize("Europe/Paris")})
table = read_table(frame)
print(learn_schema(table, table.names).encode(table).tolist(), {"numba", "scipy", "sklearn"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "[[0.0, nan, nan, 1.0], [nan, 0.0, 2.0, nan]] set()"


def test_arrays_are_not_copied():
    X, y = np.arange(12.0).reshape(4, 3), np.arange(4.0)
    table = read_table(X).with_array("y", y)
    assert learn_schema(table, ["x0", "x1", "x2"]).encode(table) is X
    for source in (table, pd.DataFrame({"y": y}, copy=False), pa.table({"y": y})):
        assert np.shares_memory(read_table(source).numbers("y"), y)


@pytest.mark.parametrize("frame", [FRAME, FRAME.to_pandas(), FRAME.to_arrow()])
def test_the_callers_frame_stays_within_reach(frame):
    table = read_table(frame).with_array("y", [1, 2, 3]).take([2, 0]).take([0])
    assert table.given is frame
    assert (table.lines - 1).tolist() == [2]


def test_a_categorical_type_is_kept_even_for_numbers():
    table = read_table(pd.DataFrame({"code": pd.Categorical([3, 1]), "n": [3, 1]}))
    table = table.with_array("doors", pl.Series(["2", "4"], dtype=pl.Categorical))
    assert [table.kind(name) for name in table.names] == ["category", "number", "category"]
    assert table.labels("code").values == [1, 3]


def test_a_masked_value_is_missing():
    assert_array_equal(encoded(np.ma.masked_equal([[1, -9]], -9)), [[1, np.nan]])


def test_a_folder_or_a_glob_of_parquet_files(tmp_path, saved):
    saved("notes", "README.md")
    saved("", "_SUCCESS")
    for month, frame in ((1, pl.DataFrame({"a": [1, 2], "b": [5, 6]})), (2, pl.DataFrame({"b": [7], "a": [np.inf]}))):
        (tmp_path / f"month={month}").mkdir()
        frame.write_parquet(tmp_path / f"month={month}" / "part.parquet")
    for source in (tmp_path, f"{tmp_path}/*/*.parquet"):
        table = read_table(source)
        assert (table.numbers("b").tolist(), table.numbers("month").tolist()) == ([5, 6, 7], [1, 1, 2])
        with pytest.raises(InputError, match=r"row 1 of .*month=2"):
            table.numbers("a")
    assert read_table(tmp_path, columns=["Month"]).frame.to_dict(as_series=False) == {"month": ["1", "1", "2"]}
    pl.DataFrame({"a": [1], "c": [2]}).write_parquet(tmp_path / "month=2" / "rest.parquet")
    with pytest.raises(InputError, match='same columns: "b", "c"'):
        read_table(tmp_path)


def test_parquet_batches_keep_to_the_budget(tmp_path):
    path = tmp_path / "t.parquet"
    pl.DataFrame({"x": np.arange(5000.0), "unused": ["text"] * 5000}).write_parquet(path, row_group_size=700)
    batches = list(read_batches(path, Reading(), ["X"], 64_000))
    assert max(batch.frame.estimated_size() for batch in batches) <= 16_000
    assert_array_equal(np.concatenate([batch.numbers("x") for batch in batches]), np.arange(5000))
    assert_array_equal(np.concatenate([batch.lines for batch in batches]), np.arange(1, 5001))
    assert 40_000 <= estimated_bytes(path, ["x"]) <= 100_000
    with pytest.raises(InputError, match='Did you mean "unused"'):
        batches[0].resolve("unsued")


def test_sheets(tmp_path):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Cover").write(0, 0, "Read me")
        chart = book.add_chart({"type": "line"})
        chart.add_series({"values": "=Data!$C$5:$C$7"})
        book.add_chartsheet("Chart").set_chart(chart)
        sheet = book.add_worksheet("Data")
        sheet.write(1, 1, "A title")
        for row, cells in {3: ["id", "x"], 4: ["007", 1.5], 6: ["7", 2], 1500: ["8", "two"]}.items():
            sheet.write_row(row, 1, cells)
        book.add_worksheet("Old").write_column(0, 0, ["x", 9])
    table = read_table(path)
    assert (table.groups("id").names, table.lines.tolist()) == (["007", "7", "8"], [5, 7, 1501])
    with pytest.raises(InputError, match=r'row 1501 of .*\[Data\] has "two"'):
        table.numbers("x")
    assert read_table(path, Reading(sheet="old")).numbers("x").tolist() == [9]
    with pytest.raises(InputError, match='"Cover", "Chart", "Data", "Old"'):
        read_table(path, Reading(sheet="New"))


def test_a_choice_between_sheets_is_reported(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        FRAME.write_excel(book, "2024")
        FRAME.write_excel(book, "2025")
    (finding,) = read_table(tmp_path / "book.xlsx").findings
    assert (finding.code, finding.subject, finding.evidence) == ("sheet_chosen", "2024", {"others": ["2025"]})


def test_a_workbook_with_no_sheets_is_refused(tmp_path):
    FRAME.write_excel(tmp_path / "whole.xlsx")
    with zipfile.ZipFile(tmp_path / "whole.xlsx") as whole, zipfile.ZipFile(tmp_path / "bare.xlsx", "w") as bare:
        for part in whole.namelist():
            bare.writestr(part, re.sub(rb"<sheet [^>]*/>", b"", whole.read(part)))
    with pytest.raises(InputError, match="is empty"):
        read_table(tmp_path / "bare.xlsx")


def test_a_workbook_past_the_limits_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", 1])
        sheet.write("AB100", "stray")
    monkeypatch.setattr("foldwise.data.files.workbook.MAX_SHEET_CELLS", 2799)
    with pytest.raises(InputError, match="2,800 cells, up to AB100"):
        read_table(path)
    monkeypatch.setattr("foldwise.data.files.workbook.MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to"):
        read_table(path)


def test_standard_input_and_pipes_can_be_read_twice(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a,b\n1,2\n")))
    out, into = os.pipe()
    os.write(into, b"a,b\n1,2\n")
    os.close(into)
    for source in ("-", f"/dev/fd/{out}") * 2:
        assert read_table(source).frame.rows() == [("1", "2")]
    os.close(out)


def test_options_that_do_not_apply_are_refused(saved, tmp_path):
    text, book = saved("a,b\n1,2\n"), tmp_path / "book.xlsx"
    FRAME.write_excel(book)
    with pytest.raises(InputError, match="--sheet"):
        read_table(text, Reading(sheet="Sheet1"))
    with pytest.raises(InputError, match="--encoding"):
        read_table(FRAME, Reading(encoding="gbk"))
    with pytest.raises(InputError, match="no text encoding"):
        Reading(encoding="base64")
    assert Reading("gbk", "Sheet1").among(text, book) == [Reading("gbk"), Reading(sheet="Sheet1")]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("nowhere.csv", "no file"),
        ("", "no file"),
        (5, "not a table"),
        (np.zeros((2, 2, 2)), "shape"),
        ({"a": [1, 2], "b": [1]}, "lengths differ"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "same name"),
        (FRAME.clear(), "no rows"),
        (pl.DataFrame({"a": [[1]]}), "of type List"),
    ],
)
def test_what_is_no_table(source, cause):
    with pytest.raises(InputError, match=cause):
        encoded(source)


def test_the_digest_sees_every_change():
    tables = [
        {"a": [1, 2, None]},
        {"a": [1, None, 2]},
        {"b": [1, 2, None]},
        {"a": [1, 3, None]},
        {"a": ["x", "yz"]},
        {"a": ["xy", "z"]},
        np.eye(2),
        np.eye(2).reshape(1, 4),
    ]
    assert len({read_table(table).digest() for table in tables}) == len(tables)
    X = np.arange(6.0).reshape(3, 2)
    assert read_table(X).digest() == read_table(np.asfortranarray(X)).digest()
