"""Expressions against SQLite and against arithmetic, and all that may not run."""

import math
import sqlite3
from datetime import datetime

import polars as pl
import pytest

from foldwise import InputError
from foldwise.data.derived import derive, with_derived
from foldwise.data.reader import Reading, read_table

ROWS = {
    "a": [7.0, -7.0, 2.5, None, 0.0],
    "b": [2.0, 2.0, 0.0, 1.0, None],
    "net income": [12.0, 24.0, None, 6.0, 0.0],
    "job": ["fixed", "Free.lance", None, "it's", "fixed"],
}


def column(text, table=ROWS):
    return derive(read_table(table), {"made": text})[0].cells["made"].to_list()


@pytest.mark.parametrize(
    "text",
    [
        "a*b - -a + (a - 1) / b",
        '"net income" / 12',
        "abs(a) + round(a) + round(a / 3, 1)",
        "coalesce(a, b, 9) + ifnull(b, 3) + nullif(a, 7)",
        "(a > b) + (a <= 0) * 2",
        "a > 0 AND b > 0 OR NOT a <> 0",
        "a IS NULL OR b IS NOT NULL AND a BETWEEN -7 AND 2.5",
        "a NOT IN (7, b)",
        "job IN ('fixed', 'it''s')",
        "CASE WHEN a > 5 THEN 1 WHEN b > 0 THEN b END",
        "CASE job WHEN 'fixed' THEN 'F' ELSE upper(substr(job, 2, 3)) || lower(job) END",
        "length(job) + (job LIKE 'Free._an%') + 2 * (job NOT LIKE '%.%')",
        "substr(job, -2)",
        "nullif(a, b)",
    ],
)
def test_values_are_sqlites(text):
    with sqlite3.connect(":memory:") as database:
        database.execute('CREATE TABLE t (a REAL, b REAL, "net income" REAL, job TEXT)')
        database.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", zip(*ROWS.values(), strict=True))
        expected = [value for (value,) in database.execute(f"SELECT {text} FROM t")]
    database.close()
    assert column(text) == pytest.approx(expected)


def test_what_is_undefined_is_missing():
    assert column("ln(a)") == pytest.approx([math.log(7), None, math.log(2.5), None, None])
    assert column("coalesce(sqrt(a) / b, -1)") == pytest.approx([math.sqrt(7) / 2, -1, -1, -1, -1])
    assert column("a % b") == [1, -1, None, None, None]
    assert column("greatest(a, b) + log10(100) + b^2") == pytest.approx([13, 8, 4.5, 4, None])


def test_a_level_is_found_in_any_of_its_spellings():
    table = {"job": ["fixed", "FIXED", " Fixed.", "other", None], "none": [None] * 5}
    for text in ("job = 'fixed'", "job IN ('Fixed', 'x')", "NOT 'fixed' <> job"):
        assert column(text, table) == [1, 1, 1, 0, None]
    assert column("job = upper(job)", table) == [0, 1, 0, 0, None]
    with pytest.raises(InputError, match='"none", which is empty'):
        column("none = 'fixed'", table)


def test_a_files_cells_are_read_as_its_features_are(tmp_path):
    (file := tmp_path / "t.csv").write_text(
        "n;start;end;paid;zip\n7;31.01.2026;02.03.2026;TRUE;02134\n-1,5;01.02.2026;01.02.2026;FALSE;01002\n-1;;;;00501\n"
    )
    texts = {"half": "N/2", "days": '"end" - start', "late": "start >= '2026-02-01'", "due": "start + 1"}
    texts |= {"when": "year(due) * 100 + month(due)", "owed": "n * (NOT paid)", "area": "left(zip, 2)", "less": "n - 8"}
    table, derived = derive(read_table(file, Reading(na=["-1"])), texts)
    assert table.cells.select(list(texts)).rows() == [
        (3.5, 30, 0, datetime(2026, 2, 1), 202602, 0, "02", -1),
        (-0.75, 0, 1, datetime(2026, 2, 2), 202602, -1.5, "01", -9.5),
        (None, None, None, None, None, None, "00", None),
    ]
    assert table.numbers("less")[0] == -1  # Only the file's own -1 means missing.
    # Alone, these cells would read as numbers, or as January 2.
    one = read_table({"n": ["1"], "start": ["01.02.2026"], "end": ["03.02.2026"], "paid": [True], "zip": ["10001"]})
    assert with_derived(one, derived).cells.select("days", "area").rows() == [(2, "10")]


@pytest.mark.parametrize(
    "text",
    [
        "a - avg(a)",
        "max(a, b)",
        "count(*) + a",
        "lag(a) OVER ()",
        "a + row_number() OVER (ORDER BY b)",
        "a + (SELECT 1)",
        "a IN (SELECT b FROM data)",
        "a IN data",
        "EXISTS (SELECT a)",
        "SELECT a",
        "a FROM data",
        "length(read_text('notes.txt')) + a",
        "a + (SELECT count(*) FROM read_csv('notes.csv'))",
        "a + random()",
        "current_date + a",
        "data.a",
        "*",
        "COLUMNS('a')",
        "a; b",
        "a--b",
        "a AS c",
        "log(a)",
        "-a^2",
        "job + 1",
        "year(a)",
        "a LIKE job",
        "CAST(a AS BLOB)",
        "1 + 1",
        "a / 0",
        "a +",
        "(" * 900 + "a" + ")" * 900,
        "a" + "+a" * 1500,
    ],
    ids=lambda text: text[:30],
)
def test_all_else_is_refused(text):
    with pytest.raises(InputError):
        column(text)


def test_a_rows_value_is_the_same_among_any_rows():
    text = "CASE WHEN a > 0 THEN concat(job, CAST(a AS TEXT)) ELSE job END"
    table, derived = derive(read_table(ROWS), {"made": text})
    alone = [with_derived(read_table(pl.DataFrame(ROWS)[at]), derived).cells["made"].item() for at in range(5)]
    assert alone == table.cells["made"].to_list() == ["fixed7", "Free.lance", "2.5", "it's", "fixed"]
