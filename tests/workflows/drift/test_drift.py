import math

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2

from foldwise.core.errors import InputError
from foldwise.metrics.population import psi
from foldwise.workflows.drift import DriftOptions, run_drift


def drift(reference, current, **options):
    return run_drift(DriftOptions(reference, current, **options))


def flagged(result):
    return [(finding.code, finding.subject) for finding in result.findings]


def test_bins_band_and_p_value():
    result = drift({"x": [1, 2, 3, 4]}, {"X ": [2, 5, 6, 9]}, bins=2)
    column = result.columns["x"]
    assert (column.psi, column.band) == (pytest.approx(math.log(3) / 4), "unstable")
    assert column.p_value == pytest.approx(chi2.sf(column.psi / (1 / 4 + 1 / 4), 1))
    assert [(b.label, b.reference_count, b.current_share) for b in column.bins] == [
        ("(-inf, 2.5]", 2, 0.25),
        ("(2.5, inf)", 2, 0.75),
    ]
    assert flagged(result) == [("small_sample", "x")]


def test_every_shared_column_agrees_with_the_function(credit_csv):
    frame = pl.read_csv(credit_csv)
    before, after = frame[:2000], frame[2000:].drop("Price")
    result = drift(before, after, weight="Time", categorical="Seniority")
    assert list(result.columns) == [name for name in after.columns if name != "Time"]
    weights = {"reference_weight": before["Time"], "current_weight": after["Time"]}
    for name, column in result.columns.items():
        assert column.psi == pytest.approx(psi(before[name], after[name], categorical=name == "Seniority", **weights))
    assert result.findings[0].evidence == {"only_in": "reference", "columns": ["Price"]}


def test_each_period_is_held_against_the_whole_reference_and_the_gate():
    reference = {"x": np.arange(100.0), "day": ["1/1/2023"] * 100}
    current = {
        "x": np.r_[np.arange(100.0) + 50, np.arange(100.0), 5],
        "day": ["1/2/2024"] * 100 + ["13/1/2024"] * 100 + [None],
    }
    result = drift(reference, current, by="day", require="psi<=0.2")
    assert [(level.level, level.rows) for level in result.by] == [
        ("13/1/2024", 100),
        ("1/2/2024", 100),
        ("(missing)", 1),
    ]
    assert [level.columns["x"].psi for level in result.by[:2]] == [0, pytest.approx(psi(range(100), range(50, 150)))]
    assert [(each.level, each.holds) for each in result.requirements[1:3]] == [("13/1/2024", True), ("1/2/2024", False)]
    assert (list(result.columns), result.rows) == (["x"], {"reference": 100, "current": 201})


def test_arrays_stand_for_columns():
    result = drift(np.array([1, 2]), np.array([1, 2, 2]), edges="1", weight=([1, 3], [2, 1, 0]), by=["a", "a", "b"])
    assert result.columns["x0"].psi == pytest.approx((2 / 3 - 1 / 4) * math.log(6))
    assert [level.level for level in result.by] == ["a", "b"]
    assert result.run.options["weight"] == "<array>"


def test_the_reference_settles_unclear_dates():
    result = drift({"d": ["01/02/2024", "28/02/2024"]}, {"d": ["02/02/2024", "01/03/2024"]}, bins=2)
    assert [(b.label, b.current_count) for b in result.columns["d"].bins] == [
        ("(-inf, 2024-02-14]", 1),
        ("(2024-02-14, inf)", 1),
    ]


def test_a_column_that_went_missing_has_shifted():
    for pair in ([1, 2] * 50, [None] * 100), ([None] * 100, ["a", "b"] * 50):
        result = drift(*({"x": values} for values in pair))
        assert (result.columns["x"].band, flagged(result)) == ("unstable", [("empty_bin", "x")])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"columns": "xx"}, 'Did you mean "x"'),
        ({"columns": "word", "edges": "1,2"}, "--edges"),
        ({"columns": "x", "categorical": "word"}, "--categorical"),
        ({"require": "auc>0.5"}, "psi and p_value"),
        ({"require": "psi.low>0"}, "psi and p_value"),
        ({"weight": [1, 2]}, "lengths differ"),
        ({"by": "x"}, "limit of 1,000"),
        ({"drop": "wrod"}, 'Did you mean "word"'),
        ({"drop": "x,word"}, "no column to compare"),
        ({"by": ["a"] * 2000, "against": "level"}, "--against whole"),
    ],
)
def test_refusals(options, cause):
    table = {"x": np.arange(2000), "word": ["a"] * 2000}
    with pytest.raises(InputError, match=cause):
        drift(table, table, **options)


def test_tables_that_do_not_match():
    with pytest.raises(InputError, match="share no column"):
        drift({"a": [1]}, {"b": [1]})
    with pytest.raises(InputError, match='must hold numbers, but row 1 has "low"'):
        drift({"a": [1]}, {"a": ["low"]})
