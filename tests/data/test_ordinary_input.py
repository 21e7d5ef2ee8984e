"""Times, codes, archives and parts, as programs and people really write them."""

import bz2
import datetime as dt
import gzip
import io
import lzma
import tarfile
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

from foldwise.core.errors import InputError
from foldwise.data.cells.columns import time_order
from foldwise.data.cells.labels import unite
from foldwise.data.reader import Reading, read_batches, read_table
from foldwise.data.schema import learn_schema
from foldwise.store.tables import write_table

CSV = b"y,s\n1,0.9\n0,0.25\n"


def column(cells):
    return read_table({"c": cells})


def day(text):
    return pd.Timestamp(text).timestamp() / 86_400


def encoded(train, new=None):
    table = read_table(train)
    return learn_schema(table, ["c"]).encode(table if new is None else read_table(new))[:, 0]


@pytest.mark.parametrize(
    ("meant", "spellings"),
    [
        (
            "2024-04-01",
            "2024Q2|2024-Q2|2024 q2|Q2 2024|Q2-24|Q2'24|2Q24|2Q 2024|24Q2|FY2024 Q2|2024年第二季度|2024年2季度",
        ),
        ("2024-07-01", "2024H2|H2 2024|2024M07|2024m7|7/2024|07-2024|2024-7|July, 2024|Jul '24|2024年7月|2024 Jul"),
        ("2024-12-30", "2025-W01|2025W1|2025-W01-1|W01 2025|Week 1, 2025|KW 1/2025|2025年第1周|2024-12-30/2025-01-05"),
        ("2024-09-03", "3 Sept 2024|Sep 3rd, 2024|03SEP2024|03Sep24|2024년 9월 3일|Tuesday, 3 September 2024"),
        (
            "2024-07-01 12:00",
            "2024-07-01T17:30:00+05:30|2024-07-01 08:30-0330|2024-07-01 11:30 -00:30|2024-07-01 14:00:00+02"
            "|2024-07-01 08:00 EDT|2024-07-01 14:00:00 Europe/Paris|2024-07-01T14:00+02:00[Europe/Paris]"
            "|Mon Jul 01 2024 20:00:00 GMT+0800 (China Standard Time)|Mon Jul 1 05:00:00 PDT 2024|2024-07-01 12",
        ),
    ],
)
def test_periods_weeks_and_zones(meant, spellings):
    cells = spellings.split("|")
    assert dict(zip(cells, column(cells).column("c").days(), strict=True)) == dict.fromkeys(cells, day(meant))


@pytest.mark.parametrize("odd", ["2024-01-01 10:00 XYZ", "2024-01-01 10:00 Mars/Base", "2024Q5", "Oct18", "3/-9/2024"])
def test_what_only_looks_like_a_date(odd):
    with pytest.raises(InputError, match="mostly dates, but row 3"):
        column(["2024-01-01", "2024-01-02", odd]).kind("c")


@pytest.mark.parametrize(
    "cells",
    [
        ["12.2020", "01.2021", "02.2021"],
        [12.202, 1.2021, 2.2021],
        [31122020, 1012021, 2012021],
        ["2021.9", "2021.10", "2022.1"],
        ["Week 9", "Week 10", "Week 11"],
        ["2010/11", "2011/12", "2012/13"],
        ["9:30 am", "12:05 pm", "1 pm"],
        ["Q4 2023", "Q1 2024", "Q2 2024"],
        [0.5, 1.25, 12.0],
    ],
)
def test_the_order_of_time_in_any_spelling(cells):
    assert (np.diff(column(cells).times("c")) > 0).all()
    if isinstance(cells[0], str):
        assert time_order(cells[::-1]).tolist() == [2, 1, 0]


def test_the_order_of_months_weekdays_and_other_levels():
    for names in (
        ["April", "Feb", "mar"],
        ["Fri", "Mon", "Tuesday"],
        ["十一月", "二月", "十月"],
        ["周日", "周一", "周三"],
    ):
        assert time_order(names).tolist() == [1, 2, 0]
    assert time_order(["north", "east"]).tolist() == [0, 1]


@pytest.mark.parametrize(
    "cells",
    [
        ["01:30", "13:00:05", None],
        ["1:30 AM", "1:00:05 pm", "NA"],
        ["PT1H30M", "PT46805S", ""],
        ["1h 30m", "13h0m5s", ""],
        ["0 days 01:30:00", "1 day, -10:59:55", "NaT"],
        [dt.time(1, 30), dt.time(13, 0, 5), None],
        [dt.timedelta(minutes=90), dt.timedelta(seconds=46805), None],
        pd.to_timedelta([5400, 46805, None], unit="s"),
        pl.Series([dt.time(1, 30), dt.time(13, 0, 5), None]),
        pa.array([5400, 46805, None], pa.duration("s")),
    ],
)
def test_clock_times_and_durations_are_seconds(cells):
    assert_array_equal(encoded({"c": cells}), [5400, 46805, np.nan])


def test_race_times_keep_their_reading_in_new_rows():
    assert encoded({"c": ["59:30", "1:02:03"]}, {"c": ["58:00"]}).tolist() == [3480]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (pd.period_range("2010Q4", periods=2, freq="Q"), [day("2010-10-01"), day("2011-01-01")]),
        (pd.PeriodIndex(["2010-03", None], freq="M"), [day("2010-03-01"), np.nan]),
        (pd.period_range("2010-01-05", periods=1, freq="W"), [day("2010-01-04")]),
        (pd.date_range("2024-01-01 05:30", periods=1, tz="+05:30"), [day("2024-01-01")]),
        (pd.array([Decimal("0.1"), None], pd.ArrowDtype(pa.decimal256(50, 30))), [0.1, np.nan]),
    ],
)
def test_types_that_polars_lacks_in_frames_and_files(tmp_path, cells, values):
    frame = pd.DataFrame({"c": cells})
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_csv(tmp_path / "t.csv")
    for source in (frame, pa.table(frame), tmp_path / "t.parquet", tmp_path / "t.csv"):
        assert_array_equal(encoded(source), values)


@pytest.mark.parametrize("kind", [pa.decimal128(30, 0), pa.decimal256(50, 0)])
def test_long_decimal_keys_stay_apart(read, kind):
    frame = pa.table({"c": pa.array([10**25, 10**25 + 1], kind)})
    pq.write_table(frame, content := io.BytesIO())
    for table in (read_table(frame), read(gzip.compress(content.getvalue()))):
        assert (table.groups("c").codes.tolist(), table.numbers("c").tolist()) == ([0, 1], [1e25, 1e25])


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["01001", "02134", "90210", "NA"], "category"),
        (["0", "10", "0.5", "007.5"], "number"),
        ([*map(str, range(10, 40)), "05"], "number"),
        ([*map(str, range(100, 140)), "PC 17", "A/5 21", "V57", "136A", "207a"], "category"),
        ([*"23456", "J", "Q"] * 4, "category"),
        (["1:5", "6:10", "11:15"] * 4, "category"),
        (["01.2021", "12.2020"], "date"),
    ],
)
def test_codes_are_categories(cells, kind):
    assert column(cells).kind("c") == kind


@pytest.mark.parametrize("odd", ["3O", "12KG", "10K", "about 3", "T"])
def test_repeated_stray_text_among_measurements_is_still_refused(odd):
    with pytest.raises(InputError, match="mostly numbers"):
        column([*map(str, range(40)), *[odd] * 6]).kind("c")


@pytest.mark.parametrize(
    "ways",
    [
        [[False, True], [0, 1], [0.0, 1.0], ["0", "1"], ["FALSE", "True"], ["0.0", "true"]],
        [["01001", "02134"], [1001, 2134], [1001.0, 2134.0], ["1001", "2134"]],
        [["2024-01-31", "2024-02-29"], ["31/01/2024", "29 Feb 2024"], pd.to_datetime(["2024-01-31", "2024-02-29"])],
        [np.float32([0.1, 2.5]), [0.1, 2.5], ["0.10", "2.50"], [Decimal("0.1"), Decimal("2.5")]],
    ],
)
def test_the_same_value_in_another_type_is_the_same_level(ways):
    for train in map(column, ways):
        schema = learn_schema(train, ["c"], categorical=["c"])
        for new in map(column, ways):
            assert_array_equal(schema.encode(new), schema.encode(train))
            first, second = unite(train.labels("c"), new.labels("c"))
            assert_array_equal(first.codes, second.codes)


@pytest.mark.parametrize("cells", [["1900-01-01", "1970-01-02"], ["01/01/1900 00:00", "2 Jan 1970"]])
def test_a_date_that_means_missing(cells):
    for source in (cells, pd.to_datetime(cells, format="mixed")):
        assert_array_equal(read_table({"c": source}, Reading(na=["1900-01-01"])).times("c"), [np.nan, 1])


def test_columns_may_be_named_by_integers():
    assert read_table(pd.DataFrame([[5, 6, 7]]), columns=[2]).numbers("2").tolist() == [7]


def test_spellings_of_a_date_are_one_level_but_not_one_group():
    table = column(["2024-01-01", "1 Jan 2024", "2024-01-01", "2024Q1"])
    assert (table.labels("c").names, len(table.groups("c").names)) == (["2024-01-01", "2024Q1"], 3)


def zipped(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def test_packed_files(read):
    frame = pd.read_csv(io.BytesIO(CSV))
    frame.to_feather(feather := io.BytesIO())
    beside = {"data/t.csv": CSV, "README.txt": b"Read me", "__MACOSX/data/._t.csv": b"\0\5"}
    packed = [bz2.compress(CSV), lzma.compress(CSV), zipped(table=CSV), zipped(**beside), zipped(t=frame.to_parquet())]
    for content in (*packed, gzip.compress(frame.to_parquet()), feather.getvalue()):
        assert read(content).numbers("s").tolist() == [0.9, 0.25]
    assert len(read(zipped(**{"1.csv": CSV, "2.csv": CSV}))) == 4


def test_a_valid_file_that_is_not_read_is_not_called_damaged(read):
    with tarfile.open(fileobj=(tar := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("t.csv"))
    causes = {tar.getvalue(): "with tar", b"(\xb5/\xfd..": "with zstd", zipped(a=b"1", b=b"2"): "holds no Parquet"}
    for content, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read(content)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r'"say \"hi\", then go"', 'say "hi", then go'),
        ('"5\\"\nwide"', '5"\nwide'),
        ('"C:\\data\\"', "C:\\data\\"),
        ('"padded"  ', "padded  "),
        ('5" ' + "x" * 200_000, '5" ' + "x" * 200_000),
    ],
    ids=lambda text: text[:9],
)
def test_quotes_as_other_programs_write_them(saved, written, meant):
    path = saved(f'n,note,m\n1,"a",2\n2,{written},3\n3,"b",4\n')
    for budget in (100, 10**8):
        assert [c for b in read_batches(path, Reading(), None, budget) for c in b.cells["note"]] == ["a", meant, "b"]


def test_escaped_quotes_beside_an_inch_mark(read):
    assert read('a,b\n1,"say \\"hi\\" now"\n2,5" pipe\n').cells["b"].to_list() == ['say "hi" now', '5" pipe']


def test_a_file_of_words_needs_a_header(read):
    with pytest.raises(InputError, match="header seems to be missing"):
        read("low,stay\nhigh,stay\nlow,leave\n")


@pytest.mark.parametrize(("at", "label"), [(1500, "All"), (1500, ""), (1500, "Total"), (700, "Subtotal"), (0, "Total")])
def test_totals_are_found_in_a_streamed_file(saved, at, label):
    rows, summed = [f"{'ab'[n % 2]},1,{n % 2}" for n in range(1500)], at or 1500
    assert sum(map(len, read_batches(saved("\n".join(["k,n,y", *rows])), Reading(), ["y"], 60_000))) == 1500
    rows.insert(at, f"{label},{summed},{summed // 2}")
    with pytest.raises(InputError, match=f"line {at + 2} .* totals"):
        list(read_batches(saved("\n".join(["k,n,y", *rows])), Reading(), ["y"], 60_000))


def workbook(cells, form=None, old=b"", new=b""):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["n", 1, 2])
        sheet.write(0, 1, "c")
        for row, cell in enumerate(cells, 1):
            formula = cell if isinstance(cell, tuple) else (cell,)
            sheet.write(row, 1, formula[0], book.add_format({"num_format": form or "General"}), *formula[1:])
    with zipfile.ZipFile(content) as book:
        return zipped(**{name: book.read(name).replace(old, new) for name in book.namelist()})


@pytest.mark.parametrize("error", [b"#SPILL!", b"#CALC!", b"#GETTING_DATA", b"#BLOCKED!"])
def test_newer_error_cells_are_missing(read, error):
    assert_array_equal(read(workbook([("=A2", "#N/A"), ("=A3", 2)], old=b"#N/A", new=error)).numbers("c"), [np.nan, 2])


@pytest.mark.parametrize("value", [b"<v>0</v>", b"<v/>", b""])
def test_a_formula_with_no_saved_value_is_refused_where_it_is_used(read, value):
    table = read(workbook([5, "=A3*2"], old=b"</f><v>0</v>", new=b"</f>" + value))
    assert table.numbers("n").tolist() == [1, 2]
    with pytest.raises(InputError, match="formula with no saved value on row 3"):
        table.numbers("c")
    assert read(workbook([("=A2-1", 0), ("=A3-1", 1)])).numbers("c").tolist() == [0, 1]


def test_a_sheets_times_and_durations_are_seconds(read):
    assert read(workbook([0.25, 0.5], "hh:mm")).numbers("c").tolist() == [21_600, 43_200]
    assert read(workbook([0.25, 1.5], "[h]:mm:ss")).numbers("c").tolist() == [21_600, 129_600]


def test_unfinished_parts_are_skipped(saved, tmp_path):
    for name in ("_day=1/a.csv", "_temporary/0/b.csv", ".c.csv", "d.csv.tmp", "e.csv._COPYING_", "~$f.csv"):
        saved(CSV, name)
    saved("", "_day=1/empty.csv")
    for source in (tmp_path, f"{tmp_path}/**/*"):
        assert read_table(source).frame.rows() == [("1", "0.9", "1"), ("0", "0.25", "1")]


def test_a_table_with_a_log_is_not_its_files(saved, tmp_path):
    saved("{}", "t/_delta_log/0.json")
    saved(pd.DataFrame({"a": [1]}).to_parquet(), "t/day=1/0.parquet")
    for source in (tmp_path, tmp_path / "t/day=1", f"{tmp_path}/t/*/*.parquet"):
        with pytest.raises(InputError, match="Delta"):
            read_table(source)


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        (pa.array([np.nan]), pa.array([dt.date(2024, 1, 2)]), ["2024-01-02"]),
        (pa.array([2**60 + 1, 2**60]), pa.array([1.0]), ["1", str(2**60), str(2**60 + 1)]),
        (pa.array([0.1], pa.float32()), pa.array([0.1]), ["0.1"]),
        (pa.array([True]), pa.array([1, 2]), ["1", "2"]),
        (pa.array([7.0]), pa.array(["7", "x"]), ["7", "x"]),
        (pa.array([dt.date(1970, 1, 1)]), pa.array([0], pa.timestamp("ms", "Asia/Tokyo")), ["1970-01-01"]),
    ],
)
def test_parts_of_different_types_lose_nothing(tmp_path, first, second, names):
    for number, cells in enumerate((first, second)):
        pq.write_table(pa.table({"c": cells}), tmp_path / f"{number}.parquet")
    assert read_table(tmp_path).groups("c").names == names


def test_a_name_like_a_pattern_survives_a_workbook(tmp_path):
    write_table(tmp_path / "t.xlsx", [pl.DataFrame({"^z.*$": ["a"], "n": [1]})])
    assert read_table(tmp_path / "t.xlsx").frame.to_dicts() == [{"^z.*$": "a", "n": "1"}]
