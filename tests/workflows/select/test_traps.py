"""Traps in the table are found, and their look-alikes are let be."""

import numpy as np
import pandas as pd
import pytest

import foldwise as fw
from foldwise.data.dataset import Dataset
from foldwise.data.schema import Feature, Schema
from foldwise.workflows.select.checks.sums import find_sums
from foldwise.workflows.select.checks.values import find_odd_values
from tests.tables import QUICK, flagged, flagged_codes

ROWS = 500
ONE_FIT = {**QUICK, "alpha": 0.1}
rng = np.random.default_rng(0)
a, b, c, noise = rng.normal(size=(4, ROWS))
DAYS = pd.date_range("2021-01-01", periods=ROWS)
WALK = noise.cumsum()


def dataset(y, kind="number", **columns):
    schema = Schema(tuple(Feature(name, kind) for name in columns))
    return Dataset(np.column_stack(list(columns.values())).astype(float), np.asarray(y, float), schema)


def planted(values, *codes, rows=20):
    return np.concatenate([np.repeat(codes, rows), values[rows * len(codes) :]])


def odd(values, kind="number"):
    return [
        (f.code, f.evidence.get("codes"), f.evidence["rows"])
        for f in find_odd_values([dataset(a, kind, x=values)], "y")
    ]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (a, [-999]),
        (a.round(1), [-200]),
        (rng.integers(18, 80, ROWS), [-999, 999]),
        (rng.integers(18, 80, ROWS), [-1]),
        (rng.integers(1, 6, ROWS), [98, 99]),
        (rng.integers(1, 5, ROWS), [9]),
        (rng.integers(0, 400, ROWS), [-9, -8, -7]),
        (rng.lognormal(10, 1, ROWS).round(), [99_999_999]),
        (rng.normal(20, 5, ROWS), [np.float32(999.9)]),
        (-rng.integers(0, 15_000, ROWS), [365_243]),
    ],
)
def test_codes_for_missing(values, codes):
    assert odd(planted(values, *codes)) == [("missing_code", pytest.approx(codes), 20 * len(codes))]


def test_a_zero_is_a_code_only_in_a_measurement_that_cannot_be_zero():
    values = planted((120 + 20 * b).round(), 0)
    columns = dict.fromkeys(["BloodPressure", "body_weight", "身高", "hours", "spend", "page", "weight_loss"], values)
    found = find_odd_values([dataset(a, **columns)], "y")
    assert [each.subject for each in found] == ["BloodPressure", "body_weight", "身高"]


def test_prices_that_end_in_nines_are_no_codes():
    assert odd(np.resize([9.99, 19.99, 99.99], ROWS)) == odd(np.resize([29, 49, 99, 199, 999], ROWS)) == []
    assert odd(planted(np.resize([9.99, 19.99, 29.99], ROWS), -999)) == [("missing_code", [-999], 20)]


def test_placeholder_dates():
    days = rng.integers(-9000, 9000, ROWS)
    assert odd(planted(days, -25567, rows=1), "date") == [("missing_code", ["1900-01-01"], 1)]
    assert odd(planted(days, 0), "date") == [("missing_code", ["1970-01-01"], 20)]
    assert odd(planted(days, 0, rows=1), "date") == []


@pytest.mark.parametrize(
    "values",
    [
        np.where(a > 0.5, rng.lognormal(7, 1, ROWS), 0),
        rng.integers(-1, 15, ROWS),
        rng.integers(0, 100, ROWS),
        rng.choice([9, 19, 49, 99], ROWS),
        rng.choice([1, 10, 100, 1000], ROWS),
        np.minimum(rng.lognormal(3, 1, ROWS), 99),
        rng.lognormal(0, 2, ROWS),
        rng.standard_t(3, ROWS),
        rng.poisson(1, ROWS),
        a * 1e300,
    ],
)
def test_their_look_alikes(values):
    assert odd(values) == []


def test_a_code_is_flagged_and_not_recoded():
    table = pd.DataFrame({"x": a, "y": planted((a + noise).round(1), -200, rows=100)})
    study = fw.select(table, "y", **ONE_FIT)
    (found,) = (f for f in study.findings if f.code == "missing_code")
    assert (found.status, found.evidence["column"], found.evidence["code"]) == ("flagged", "y", -200)
    assert study.rows.dropped == 0
    assert "missing_code" not in flagged_codes(fw.select(table, "y", na="y=-200", **ONE_FIT))


def test_an_extreme_value_among_the_training_or_the_test_rows():
    assert odd(planted(a + 5, 5123.4, rows=2)) == [("extreme_value", None, 2)]
    table = pd.DataFrame({"x": a, "y": a + noise})
    study = fw.select(table, "y", test=table.assign(x=planted(b, -812.5, rows=1)), **ONE_FIT)
    assert ("extreme_value", "x") in flagged(study)


PARTS = {"p": rng.poisson(50, ROWS), "q": rng.poisson(60, ROWS), "r": rng.poisson(9, ROWS), "idle": a}
p, q, r, _ = PARTS.values()


@pytest.mark.parametrize(
    ("y", "through", "weights"),
    [
        (p + q + r, "sum", {"p": 1, "q": 1, "r": 1}),
        (p - q, "sum", {"p": 1, "q": -1}),
        (0.3 * p + 0.7 * r, "sum", {"p": 0.3, "r": 0.7}),
        (p + q + np.where(c > 2, 30, 0), "sum", {"p": 1, "q": 1}),
        (p * q, "product", {"p": 1, "q": 1}),
        (p / q**2, "product", {"p": 1, "q": -2}),
    ],
)
def test_a_target_that_follows_from_a_few_columns(y, through, weights):
    (found,) = find_sums(dataset(y, **PARTS, **{f"n{j}": rng.normal(size=ROWS) for j in range(40)}))
    assert found.evidence["through"] == through
    assert dict(zip(found.evidence["columns"], found.evidence["weights"], strict=True)) == pytest.approx(weights)


def test_a_blank_part_adds_nothing_and_a_good_fit_is_no_leak():
    table = pd.DataFrame({"p": p, "q": np.where(c > 0, q, np.nan), "y": p + q * (c > 0)})
    assert "leak" in flagged_codes(fw.select(table, "y", **ONE_FIT))
    assert find_sums(dataset(p + q + noise, **PARTS)) == []


SHOPS = {"shop": np.repeat([f"s{n}" for n in range(20)], 25), "day": np.tile(DAYS[:25], 20)}


@pytest.mark.parametrize(
    ("columns", "options", "column"),
    [
        ({"day": DAYS, "y": WALK}, {}, "day"),
        ({"day": DAYS, "y": np.median(WALK) < WALK}, {}, "day"),
        ({"day": DAYS.astype(str), "y": WALK}, {"drop": "day"}, "day"),
        ({"week": np.arange(ROWS) // 5, "y": WALK}, {}, "week"),
        ({**SHOPS, "y": WALK}, {}, "day"),
        ({"day": DAYS, "y": WALK}, {"time": "day"}, None),
        ({"day": DAYS, "y": a + noise}, {}, None),
        ({"day": DAYS, "driver": WALK, "y": WALK + b}, {}, None),
        ({"birth_date": DAYS, "y": np.arange(ROWS) / 100 + b}, {}, None),
    ],
)
def test_a_series_split_at_random(columns, options, column):
    study = fw.select(pd.DataFrame({"x": a, **columns}).sample(frac=1, random_state=0), "y", **ONE_FIT, **options)
    assert [subject for code, subject in flagged(study) if code == "time_ignored"] == ([column] if column else [])


def test_a_long_column_is_judged_as_a_short_one():
    values = planted(planted(np.random.default_rng(1).normal(size=50_000), -999, rows=900)[::-1], 812.5, rows=2)
    found = find_odd_values([dataset(values, x=np.zeros(len(values)))], "y")
    assert [(f.code, f.evidence["rows"]) for f in found] == [("missing_code", 900), ("extreme_value", 2)]


def test_a_placeholder_among_the_times_that_order_the_rows():
    table = pd.DataFrame({"x": a, "y": a + noise, "day": [*DAYS.astype(str)[:-9], *["9999-12-31"] * 9]})
    (found,) = (f for f in fw.select(table, "y", time="day", **ONE_FIT).findings if f.code == "missing_code")
    assert (found.subject, found.evidence["code"], found.evidence["rows"]) == ("day", "9999-12-31", 9)
