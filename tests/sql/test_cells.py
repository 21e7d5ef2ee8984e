"""Each database reads a table's cells, and derives columns from them, as the schema does."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cache

import numpy as np
import polars as pl
import pytest

from foldwise.core.errors import InputError
from foldwise.data.derived import derive
from foldwise.data.expressions import RULES, parsed
from foldwise.data.reader import read_table
from foldwise.data.schema import Feature, Schema, learn_schema
from foldwise.models.encoding.dates import READINGS
from foldwise.models.sql.features import Features
from foldwise.models.sql.trees import day_slots
from foldwise.models.trees.derivations import DateParts

NAN = float("nan")


@cache
def reading_of(schema, reading):
    features = Features(schema)
    outputs = {str(j): features.value(j, reading) for j in range(len(schema.features))}
    return features.query.statement("data", {"row": features.query.cell("row"), **outputs})


def read_in(database, frame, schema, reading="value"):
    """The features in the codes of `Schema.encode`."""
    database.load(frame.with_columns(row=pl.int_range(pl.len())))
    found = database.ask(reading_of(schema, reading))
    X = found.sort("row").drop("row").cast(pl.Float64).to_numpy(writable=True)
    for j, feature in enumerate(schema.features):
        if feature.kind == "category":
            X[:, j] = np.r_[: len(feature.levels), NAN, -1][X[:, j].astype(int)]
    return X


def assert_read_alike(database, cells, feature, na=()):
    frame, schema = pl.DataFrame({"x": cells}), Schema((feature,), na)
    np.testing.assert_array_equal(read_in(database, frame, schema), schema.encode(read_table(frame)))


def test_numbers_of_any_type(database):
    for cells in (
        [0.1 + 0.2, -1e-300, 1e300, NAN, None, -999.0, 123456789.12345679],
        [7, -999, None, 2**40],
        pl.Series([0.1, None, NAN], dtype=pl.Float32),
        [Decimal("0.1"), Decimal("-999"), None],
        ["1.5", " 2 ", "", "NA", "#N/A", "-999.0", "1E-3", "+4", ".5", "unknown", "-", None],
        ["true", "FALSE", None],
    ):
        assert_read_alike(database, cells, Feature("x", "number"), ("-999", "unknown", "other=7"))
    assert_read_alike(database, [7, 8], Feature("x", "number"), ("x=7",))


@pytest.mark.parametrize(
    ("levels", "columns"),
    [
        (
            ("rent", "Own home", "NA", "Ölig", "北京", "a|b"),
            [["rent", " RENT\u00a0", "rent.", "rent\r", "own  home", "own\nhome", "NA", "", " ", "#N/A", "None"],
             ["new", None, "ölig", "ÖLIG", "Ölig", "北京\u3000", "a|b", "a", "void", "|", "#n/a|#div/0!"]],
        ),
        (
            ("1", "2", "02134", "2.5"),
            [[1, 2, 2134, 9, -9, None], [1.0, 2.5, 2134.0, NAN, -9.0, 3.0], [True, False, None],
             [Decimal(2), Decimal("2.5")], ["01", "2.50", "NA", "02134", "1-2", "x", "."]],
        ),
        (("true", "false"), [[True, False, None], [1, 0, 2], ["True", "FALSE", "n/a"], [1.0, 0.0, NAN]]),
        (("7", "007"), [["7", "007", "07"], [7, 8]]),
        (("31 Jan 2024", "29 Feb 2024"), [[date(2024, 1, 31), date(2024, 3, 1)], [datetime(2024, 2, 29)]]),
    ],
)  # fmt: skip
def test_levels_of_any_type(database, levels, columns):
    for cells in columns:
        assert_read_alike(database, cells, Feature("x", "category", levels), ("void", "-9"))


def test_booleans_match_the_letters_that_postgresql_writes_to_a_file(database):
    found = read_in(database, pl.DataFrame({"x": [False, True]}), Schema((Feature("x", "category", ("t", "f")),)))
    assert found.tolist() == [[1], [0]]


def test_dates_of_any_type(database):
    for cells in (
        [date(2024, 2, 29), date(1969, 12, 31), date(1900, 1, 1), date(9999, 12, 31), None],
        [datetime(2024, 2, 29, 23, 59, 59, 250001), datetime(1900, 1, 1, 8), datetime(1960, 3, 1), None],
        [datetime(2024, 6, 1, 1, 30, tzinfo=UTC)],
        ["2024-06-01T01:30:00+05:30", "2024-06-01 01:30:00-08", "2024-06-01T01:30:00.5Z"],
        ["2024-06-01", "2024/06/02", "2024-06", "2024-06-01 07:05", "", "NaT", "0000-00-00"],
        ["31/01/2024", "01.02.2024"],
    ):
        assert_read_alike(database, cells, Feature("x", "date", date_order="day_first"), ("1900-01-01",))


def test_every_part_of_a_date(database):
    days = [
        datetime(year, month, 1) for year in (1, 1900, 1969, 2000, 2023, 2024, 2100, 9999) for month in (1, 2, 3, 12)
    ]
    moments = [day + timedelta(seconds=s) for day in days[1:] for s in (-86_400, -10, 0, 1350, 4050, 50_000)]
    frame, schema = pl.DataFrame({"x": [*moments, None]}), Schema((Feature("x", "date"),))
    X = schema.encode(read_table(frame))
    for name, reading in READINGS.items():
        np.testing.assert_array_equal(read_in(database, frame, schema, name), reading(X), err_msg=name)


ROWS = pl.DataFrame(
    {
        "a": [7, -7, 0, 1, 800, -800, None, 2, 25],
        "b": [2, 2, 0, -3, 800, 1, 1, None, 10],
        "s": ["Abc d", "abc", "it's", " ABC ", "5%!x", "", None, "12.5", "a\\c"],
        "d": [datetime(2024, 2, 29, 7), datetime(2023, 12, 31, 23, 59), *[datetime(1969, 4, 6)] * 6, None],
        "f": [True, False, None] * 3,
    }
)
EXPRESSIONS = [
    *("a / b", "a % b", "(a - -b) * 2 + 1 / 2", "a ^ b", "pow(a, 0.5)", "abs(a) / sign(b)", "sqrt(a)", "exp(a)"),
    *("ln(a)", "log(b, a)", "sin(a) + cos(b)", "floor(a / 2) + ceil(b / 4)", "round(a / 2)", "round(a, -1)"),
    *("greatest(a, b, 1)", "least(a, b)", "coalesce(a, b)", "nullif(a, b)", "a = b", "a <> b", "a < b or f"),
    *("a <= b and f", "not a > b", "a >= b", "a is null", "f is true", "a between b and 7", "a in (7, null)", "f + a"),
    *("case when a > 1 then 1 when f then 2 end / 4", "case s when 'abc' then a else b end", "if(f, 'x', s)"),
    *("s = 'ABC'", "s <> 'abc'", "s in ('it''s', 'a\\c')", "lower(s) = 'abc'", "upper(s)", "trim(s || ' ')"),
    *("length(s) / 2", "substring(s, 2)", "substring(s, b, 2)", "substring(s, -7, 4)", "left(s, b)", "right(s, b)"),
    *("concat(s, '-', cast(a / 2 as text))", "cast(s as double)", "cast(a / 2 as int)", "s like 'A%'", "s like 'a_c'"),
    *(
        "s like '%c'",
        "s not like 'A%c%d'",
        "s ilike 'a%C'",
        "s like '_%!%'",
        "s like 'a\\%'",
        "year(d) + quarter(d) / 8",
    ),
    *(
        "month(d) + day(d) / 32",
        "dayofweek(d) + hour(d) / 24",
        "extract(hour from d)",
        "d - '2024-01-01'",
        "cast(d as date) + a",
    ),
    *("d > '2024-01-01'", "e0 * 2"),
]


def schema_deriving(expressions):
    table, derived = derive(read_table(ROWS), {f"e{at}": text for at, text in enumerate(expressions)})
    return Schema(learn_schema(table, [each.name for each in derived]).features, derived=derived)


@pytest.fixture(scope="module")
def derived():
    schema = schema_deriving(EXPRESSIONS)
    return schema, schema.encode(read_table(ROWS))


def test_derived_columns(database, derived):
    assert {type(node) for text in EXPRESSIONS for node in parsed(text).walk()} >= set(RULES)
    schema, expected = derived
    for text, found, wanted in zip(EXPRESSIONS, read_in(database, ROWS, schema).T, expected.T, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-12, err_msg=text)


@pytest.mark.parametrize("part", ["s < 'b'", "s LIKE '%a%b%'", "s ILIKE 'é%'"])
def test_what_the_databases_disagree_on_is_refused(part):
    with pytest.raises(InputError, match=f'"e0" uses {part}, on which'):
        Features(schema_deriving([f"{part} or f"])).value(0)


@pytest.mark.parametrize("known", [np.arange(19_000.0, 19_800, 9), np.array([-3.0, 4, 5, 40])])
def test_any_day_has_the_level_that_trees_give_it(database, known):
    days = np.r_[known[0] - 30 : known[-1] + 1200, NAN]
    features, part = Features(Schema((Feature("x", "number"),))), DateParts(0, ("day",), known)
    slot, levels = day_slots(features.value(0), part, features)
    database.load(pl.DataFrame({"x": days, "row": range(len(days))}))
    found = database.ask(features.query.statement("data", {"row": features.query.cell("row"), "slot": slot}))
    np.testing.assert_array_equal(levels[found.sort("row")["slot"].to_numpy()], part.values(days[:, None])[:, 0])
