"""The command, what stands around the model's columns, and the refusals."""

import sqlite3
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sqlglot
from polars.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression

import foldwise as fw
from foldwise.core.errors import InputError
from foldwise.data.schema import Feature, Schema
from foldwise.models.exposure import Exposed
from foldwise.models.linear.predictor import Columns, Linear
from foldwise.models.pipeline import Pipeline
from foldwise.models.sql import limits, query
from foldwise.models.sql.statement import statement_of

FORMAT1 = Path(__file__).parents[1] / "store" / "format1"
QUICK = {"models": ["ridge"], "alpha": [0.1], "cv": 2, "test_size": 0, "diagnose": False, "jobs": 1}
AWKWARD = [
    "O'Neil",
    'say "hi"',
    "back\\",
    "two\r\nlines",
    "-- dash",
    "/* open",
    "100% {0} $1 ?",
    "'); DROP TABLE t; --",
]


def summed(*features):
    """The sum of these columns, in which a missing value counts as 0."""
    none, count = np.empty(0, dtype=np.int64), len(features)
    design = Columns(np.arange(count), np.zeros(count), none, none, none)
    return Pipeline(Schema(features), Linear(design, np.ones(count), np.zeros(()), "identity"))


def sql_of(pipeline, *keep):
    return statement_of(pipeline, "data", keep, list).text


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_command_writes_one_select(command, run, study, loans, sqlite):
    written = command("export run --out model.sql --table main.loans --json").document
    sql = Path("model.sql").read_text("utf-8")
    assert [type(each) for each in sqlglot.parse(sql, read="postgres")] == [sqlglot.exp.Select]
    assert sql == study.to_sql(table="main.loans") == command("export run --out - --table main.loans").out
    sqlite.load(loans, "loans")
    found = sqlite.ask(sql)
    assert_frame_equal(found, study.predict(loans).drop(loans.columns), abs_tol=1e-9)
    assert (written["columns"], written["needs"]) == (found.columns, ["debt", "city"])
    assert "--keep KEY" in command("export run --out model.sql").out
    assert "--keep KEY" not in command("export run --out model.sql --keep score").out
    assert '".sql"' in command("export run --out model.txt").refusal
    assert "--table" in command("export run --out model.sql --table ' '").refusal


@pytest.fixture(scope="module")
def awkward():
    rng = np.random.default_rng(0)
    level = rng.integers(len(AWKWARD), size=120)
    columns = {name: rng.normal(size=120) for name in AWKWARD[:-1]}
    rows = pl.DataFrame({"v0": np.arange(120), **columns, AWKWARD[-1]: np.array(AWKWARD)[level]})
    study = fw.select(rows.with_columns(y=np.array(AWKWARD)[level % 4]), "y", id="v0", **QUICK)
    return study, rows, study.predict(rows).drop(AWKWARD)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("table", "spelt"), [("a\"; --'", '"a""; --\'"'), ("step_1", "step_1"), ('"v1.2"', '"v1.2"')])
def test_names_and_levels_stay_text_and_the_key_comes_first(database, awkward, table, spelt):
    study, rows, expected = awkward
    database.load(rows, spelt)
    assert_frame_equal(database.ask(study.to_sql(table)).sort("v0"), expected, abs_tol=1e-9)


def test_kept_columns_replace_the_key_and_no_name_is_given_twice(awkward, study, loans, sqlite):
    sqlite.load(awkward[1])
    assert sqlite.ask(awkward[0].to_sql(keep=[])).columns[0] == "prediction"
    sqlite.load(loans.rename({"score": "prediction"}))
    names = ["prediction", "debt", "prediction_2", "probability_no_2", "probability_yes_2"]
    assert sqlite.ask(study.to_sql(keep="prediction,DEBT")).columns == names


def test_a_derived_key_is_not_asked_of_the_table(loans, sqlite):
    rows = loans.select("debt", "bad", number=pl.int_range(pl.len()))
    study = fw.select(rows, "bad", features=["debt"], id="Key", derive={"key": "'n' || cast(number as text)"}, **QUICK)
    sqlite.load(rows.head(2))
    assert sqlite.ask(study.to_sql()).columns[0] == "prediction"


def test_a_cell_that_cannot_be_read_gives_null_and_never_a_number(database):
    cells = [("2", "1970-01-04"), ("", None), *((x, None) for x in ("abc", "1,5", "12 kg", "1.2.3", "3-4", "inf"))]
    cells += [("1", day) for day in ("4 Jan 1970", "01/04/1970", "1970-13-01", "3", "1970-01-04 10:00 pm")]
    database.load(pl.DataFrame(cells, schema=["x", "day"], orient="row").with_columns(row=pl.int_range(pl.len())))
    found = database.ask(sql_of(summed(Feature("x", "number"), Feature("day", "date")), "row"))
    assert found.sort("row")["prediction"].to_list() == [5, 0] + [None] * 11


def test_an_exposure_that_is_missing_or_negative_gives_null(database):
    rate = summed(Feature("x", "number"))
    pipeline = Pipeline(rate.schema.with_exposure(Feature("years", "number")), Exposed(rate.predictor))
    database.load(pl.DataFrame({"x": 3, "years": [2, 0, -1, None], "row": range(4)}))
    assert database.ask(sql_of(pipeline, "row")).sort("row")["prediction"].to_list() == [6, 0, None, None]


@pytest.mark.parametrize("database", ["duck", "postgresql"], indirect=True)
def test_columns_that_the_database_has_typed(database):
    rng = np.random.default_rng(0)
    owns, paid, flag, late = rng.random((4, 200)) < 0.5
    past = pl.DataFrame(
        {
            "owns": np.where(owns, "Yes", "No"),
            "paid": np.where(paid, "T", "F"),
            "flag": flag.astype(int),
            "slot": np.where(late, "17:00", "9:30"),
            "y": owns + 2 * paid + 4 * flag + 8 * late + 16 * (owns & flag) + rng.normal(0, 0.01, 200),
        }
    )
    derive = {"both": "CASE WHEN owns = 'Yes' THEN flag ELSE 0 END"}
    study = fw.select(past, "y", derive=derive, categorical="slot", models="linear", cv=2, diagnose=False, jobs=1)
    typed = {"owns": owns, "paid": paid, "flag": flag, "slot": np.where(late, "17:00:00", "09:30:00")}
    database.load(past.with_columns(**typed))
    found = database.ask(study.to_sql(keep="y"))
    np.testing.assert_allclose(found["prediction"], found["y"], atol=0.05)


def test_sqlite_does_not_take_an_absent_column_for_a_text(sqlite):
    sqlite.load(pl.DataFrame({"y": [1]}))
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        sqlite.ask(sql_of(summed(Feature("x", "number"))))


def test_postgresql_does_not_compile_a_large_model(postgresql):
    """The plan's cost decides that, and compiling thousands of trees takes far longer than running them."""
    postgresql.load(
        pl.DataFrame({"debt": range(50_000)}).with_columns(opened=pl.lit("2024-01-01"), city=pl.lit("Oslo"))
    )
    postgresql.connection.execute('ANALYZE "data"')
    sql = fw.load(FORMAT1 / "binary-forest").to_sql()

    def cost(text):
        return postgresql.connection.execute(f"EXPLAIN (FORMAT JSON) {text}").fetchone()[0][0]["Plan"]["Total Cost"]

    assert cost(sql) < 1000 < 100_000 < cost(sql.replace(query.FENCE, "OFFSET 0"))


def test_a_model_of_words_or_of_ones_own_is_refused(loans):
    notes = loans.select("debt", "bad", note=pl.format("paid {} in {}", "bad", "city"))
    with pytest.raises(InputError, match='--drop "note"'):
        fw.select(notes, "bad", text=["note"], **QUICK).to_sql()
    assert "note" not in fw.select(notes, "bad", drop=["note"], **QUICK).to_sql()
    with pytest.raises(InputError, match="without --estimator"):
        fw.load(FORMAT1 / "user-scorer").to_sql()
    own = QUICK | {"models": {"mine": LogisticRegression()}, "alpha": None}
    with pytest.raises(InputError, match="without --estimator"):
        fw.select(loans.select("debt", "bad"), "bad", **own).to_sql()


def test_what_no_database_could_hold_is_refused(command, run, monkeypatch):
    with pytest.raises(InputError, match='"Age" and "age" apart'):
        sql_of(summed(Feature("Age", "number"), Feature("age", "number")))
    with pytest.raises(InputError, match="NUL"):
        sql_of(summed(Feature("a\0", "number")))
    with pytest.raises(InputError, match="1,801 values at once"):
        sql_of(summed(*(Feature(f"x{j}", "number") for j in range(900))))
    monkeypatch.setattr(limits, "MOST_OPERATIONS", 5)
    assert "--models linear,spline" in command("export run --out model.sql").refusal
    assert not Path("model.sql").exists()
    assert command("export run --out model.sql --anyway").code == 0
    # Trees are counted before any is written.
    forest = fw.load(FORMAT1 / "binary-forest")
    with pytest.raises(InputError, match=f"at least {np.sum(forest.model.pipeline.predictor.feature >= 0):,} branches"):
        forest.to_sql()
