import csv
import gzip
import io
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldwise.core.errors import InputError
from foldwise.data.digest import Digest
from foldwise.data.files import delimited
from foldwise.data.reader import Reading, read_batches, read_table
from foldwise.data.schema import learn_schema

# Each holds the rows (1, 0.9), (0, 0.25) and (1, 1234.5), on these lines.
SAVED_AS = {
    "semicolons and decimal commas": ("y;s\n1;0,9\n0;0,25\n1;1.234,5\n", [2, 3, 4]),
    "tabs": ("y\ts\n1\t0.9\n0\t0.25\n1\t1,234.5\n", [2, 3, 4]),
    "bars": ("y|s\n1|0.9\n0|0.25\n1|1234.5", [2, 3, 4]),
    "aligned with spaces": ("y       s\n1     0.9\n0    0.25\n1  1234.5\n", [2, 3, 4]),
    "quoted commas": ('"y","s"\n"1","0,9"\n"0","0,25"\n"1","1234,5"\n', [2, 3, 4]),
    "spaces before quotes": ('Y , S\n1, "0.9"\n0, 0.25\n1, "1,234.5"\n', [2, 3, 4]),
    "a mark and mixed line ends": ("\ufeffy,s\r\n1,0.9\r0,0.25\n1,1234.5\r\n", [2, 3, 4]),
    "blank rows": ("y,s\n\n1,0.9\n  \n0,0.25\n,\n1,1234.5\n,\n\n", [3, 5, 7]),
    "a title": ("Scores, March, by team\nSecond line\n\ny,s\n1,0.9\n0,0.25\n1,1234.5\n", [5, 6, 7]),
    "a padded title": ("Scores;\n;\ny;s\n1;0,9\n0;0,25\n1;1234,5\n", [4, 5, 6]),
    "export details": ("Exported,2024-03-01\nBy,Finance\n\ny,s\n1,0.9\n0,0.25\n1,1234.5\n", [5, 6, 7]),
    "a sep line": ("sep=;\ny;s\n1;0.9\n0;0.25\n1;1234.5\n", [3, 4, 5]),
    "comments": ("# made by a script\ny,s\n1,0.9\n# more\n0,0.25\n1,1234.5\n", [3, 5, 6]),
    "a trailing separator": ("y,s,\n1,0.9,\n0,0.25,\n1,1234.5,\n", [2, 3, 4]),
    "a trailing separator below the header": ("y,s\n1,0.9,\n0,0.25,\n1,1234.5,\n", [2, 3, 4]),
    "an index": (",y,s\n0,1,0.9\n1,0,0.25\n2,1,1234.5\n", [2, 3, 4]),
    "an index saved twice": (",Unnamed: 0,y,s\n0,0,1,0.9\n1,1,0,0.25\n2,2,1,1234.5\n", [2, 3, 4]),
    "R's row names": ('"y" "s"\n"1" 1 0.9\n"2" 0 0.25\n"3" 1 1234.5\n', [2, 3, 4]),
    "R's row names, as words": ('"y","s"\n"Mazda",1,0.9\n"Fiat",0,0.25\n"Ford",1,1234.5\n', [2, 3, 4]),
    "psql": (" y | s\n---+-----\n 1 | 0.9\n 0 | 0.25\n 1 | 1234.5\n(3 rows)\n", [3, 4, 5]),
    "sqlcmd": ("y,s\n----,----\n1,0.9\n0,0.25\n1,1234.5\n\n(3 rows affected)\n", [3, 4, 5]),
    "files joined end to end": ("y,s\n1,0.9\ny,s\n0,0.25\n1,1234.5\n", [2, 4, 5]),
    "labels as floats": ("y,s\n1.0,90%\n0.0,25%\n1,123450%\n", [2, 3, 4]),
}


@pytest.mark.parametrize("variant", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_rows(read, variant):
    text, lines = SAVED_AS[variant]
    table = read(text)
    assert [name.lower() for name in table.names] == ["y", "s"]
    assert table.numbers("s").tolist() == [0.9, 0.25, 1234.5]
    assert (table.labels("y").values, table.labels("y").codes.tolist()) == ([0, 1], [1, 0, 1])
    assert table.lines.tolist() == lines
    assert table.findings == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("\n ,\n", "empty"),
        ("y,s\n", "no rows"),
        ("1,0.9\n0,0.2\n", "header seems to be missing: line 1"),
        ("yes,0.9\nno,0.2\nyes,0.3\n", "header seems to be missing: line 1"),
        ("id,s\n1,0,9\n2,0,25\n3,0,5\n", "line 2"),
        ("n,a\nTotal,6\nu,1\nv,2\nw,3\n", "line 2 .* totals"),
        ("n,a\nu,1\nv,2\n小 计,3\nw,3\nx,1\n小 计,4\nz,1\n", "line 4 .* totals"),
        ("n,a\nu,1\nv,2\nTotal,3\nSource: a bank,\n", "line 4 .* totals"),
        ("n,a\nu,1\nv,2\nw,3\nx,4\ny,5\nAverage,3\n", "line 7 .* totals"),
        ("y,s,y\n1,2,3\n", 'same name "y" in line 1'),
        ("y,s\n1,0.9\n\n0,0,25\n1,0.5\n", "line 4 .* has 3"),
        ("y,s\n1,0,9\n0,0,25\n", "line 2"),
        ("y,s\n1,0.9\n0,0.2\n1", "line 4 .* has only 1"),
        ('y,s\n1,0.9\n0,"0.2\n1,0.3\n', "quoted cell that starts on line 3"),
        ("y,s\n1,0.9\n0,0.2\nTotal,1.1\n\n", "line 4 .* totals"),
        ("城市,n\n北京,2\n上海,3\n合计,5\n", "line 4 .* totals"),
        ("id,a,b\n" + "k,1,2\n" * 6 + "All,6,12\n", "line 8 .* totals"),
        ("y,s\nyes,1\nno,2\n,\nSource: a survey,\nunaudited,\n", "note below the table: line 5"),
        ("id,a,b\n" + "k,1,2\n" * 6 + ",6,12\n", "line 8 .* totals"),
        ("违约,评分\n1,2\n".encode("gbk"), "--encoding gbk"),
        ("y,s\n1,2\n".encode("utf-16"), "--encoding utf-16"),
        ("y,s\n1,2\n".encode("utf-16-le"), "--encoding utf-16"),
        (gzip.compress(b"y,s\n" + b"1,2\n" * 99, mtime=0)[:-12], "damaged"),
        (b"PAR1\x15 cut short", "damaged"),
        (b"PK\x03\x04 cut short", "damaged"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_total_can_be_a_level(read):
    assert len(read("damage,cost\nNone,0\nPartial,40\nTotal,900\n")) == 3
    assert len(read("sex,n\nF,1\nM,2\nTotal,3\nF,4\nM,5\nTotal,9\n")) == 6


def test_a_minus_can_be_a_label(read):
    assert len(read("y,p\n+,+\n-,-\n-,+\n")) == 3


@pytest.mark.parametrize("top", ["y,p\n", "y,p\n\n", "Report, March\n\ny,p\n", "Report\ny,p\n"])
def test_the_header_of_a_table_of_words(read, top):
    table = read(top + "cat,dog\ndog,dog\n" * 2)
    assert (table.names, len(table)) == (["y", "p"], 4)


def test_years_can_be_names(read):
    assert read("country,2019,2020\nPeru,1.5,2\nChad,3,4\n").names == ["country", "2019", "2020"]


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-8-sig"])
def test_a_named_encoding_is_used_through_gzip_too(read, encoding):
    table = read(gzip.compress("违约\t评分\n是\t0.9\n".encode(encoding)), encoding=encoding)
    assert table.frame.to_dicts() == [{"违约": "是", "评分": "0.9"}]


def test_one_column(read):
    assert read("s\n0,9\n0,25\n").numbers("s").tolist() == [0.9, 0.25]
    assert np.isnan(read('credit score\n1\n""\n\n2\n').numbers("credit_score")).tolist() == [False, True, False]
    assert read("full name\nAnn Lee\nBo Chen\n").names == ["full name"]
    assert read("signed on day\n3 Jan 2024\n4 Jan 2024\n").kind("signed on day") == "date"


def test_the_users_cells_stay_as_they_are(read):
    table = read(',id,^a.*$,*\n0,007,5" pipe,1.50\n1,=A1,NA,\n')
    assert table.frame.columns == ["", "id", "^a.*$", "*"]
    assert table.take([1, 0]).frame.rows() == [("1", "=A1", "NA", None), ("0", "007", '5" pipe', "1.50")]
    assert table.labels("^a.*$").names == ['5" pipe', "NA"]
    schema = learn_schema(table, table.names, categorical=["id"])
    assert schema.decode(schema.encode(table)).row(0) == ("007", '5" pipe', 1.5)
    assert table.digest() != table.take([1, 0]).digest()


def test_values_under_no_name_are_reported(read):
    table = read("a,,b\n1,x,2\n3,y,4\n")
    assert (table.names, [finding.code for finding in table.findings]) == (["a", "b"], ["unnamed_column"])


def test_a_long_row_is_noticed_when_its_columns_are_not_needed(saved):
    with pytest.raises(InputError, match="line 3"):
        read_table(saved("a,b\n1,2\n3,4,5\n6,7\n"), columns=["a"])


def test_limits_are_refused(read, monkeypatch):
    monkeypatch.setattr("foldwise.data.frames.MAX_COLUMNS", 2)
    with pytest.raises(InputError, match="3 columns"):
        read("a,b,c\n1,2,3\n")
    monkeypatch.setattr(delimited, "MAX_LINE_CHARACTERS", 100)
    with pytest.raises(InputError, match="longer than the limit"):
        read("x" * 300_000)


def test_a_number_style_carries_on_between_batches(saved):
    path = saved("k;x\n" + "a;0,5\n" * 30 + "b;1.234\n" * 30)
    values = np.concatenate([batch.numbers("x") for batch in read_batches(path, Reading(), ["x"], 1000)])
    assert values.tolist() == [0.5] * 30 + [1234] * 30


CELLS = st.text(alphabet='ab1é,;"\n', max_size=5)


@settings(max_examples=60)
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=12), st.sampled_from(",;\t"), st.integers(1, 2000))
def test_what_the_csv_module_writes_is_read_back_with_its_lines(tmp_path_factory, rows, separator, budget):
    text, lines = io.StringIO(), []
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerow(["number", "first", "second"])
    for number, row in enumerate(rows):
        lines.append(text.getvalue().count("\n") + 1)
        writer.writerow([number, *row])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_text(text.getvalue(), encoding="utf-8")
    batches = list(read_batches(path, Reading(), None, budget))
    assert [row[1:] for batch in batches for row in batch.frame.fill_null("").rows()] == rows
    assert [line for batch in batches for line in batch.lines] == lines
    digest = Digest()
    for batch in batches:
        digest.add(batch.cells.iter_columns())
    assert digest.text() == read_table(path).digest()


PIECES = [
    *',,,;\t|""\n\n\n\r .-%#\x00\ufeff(e',
    "y",
    "s",
    "1",
    "0.5",
    "NA",
    "sep=",
    "Total",
    "1/2/24",
    "٣",
    "²",
    "1e999",
]


@settings(max_examples=150)
@given(st.sampled_from(["", "y,s\n", "y;s\n1;2\n"]), st.lists(st.sampled_from(PIECES), max_size=25))
def test_any_text_ends_in_a_matrix_or_in_our_own_error(tmp_path_factory, start, pieces):
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_bytes((start + "".join(pieces)).encode())
    with suppress(InputError):
        table = read_table(path)
        X = learn_schema(table, table.names).encode(table)
        assert X.shape == (len(table), len(table.names))
        assert not np.isinf(X).any()
        assert (np.diff(table.lines) > 0).all()
