"""The test rows influence nothing but the final score."""

import numpy as np
import polars as pl
import pytest

import foldwise as fw
from foldwise.models.packing import pack
from tests.tables import made_up

pytestmark = pytest.mark.usefixtures("small_forests")
OPTIONS = {"models": "ridge,spline,forest,blend", "cv": 3}


def assert_only_the_test_differs(first, second):
    one, two = first.to_dict(), second.to_dict()
    assert one["test"] != two["test"]
    for key in ("candidates", "chosen", "trivial", "threshold", "model", "diagnosis", "positive"):
        assert one[key] == two[key]
    (spec, arrays), (other_spec, other_arrays) = pack(first.model), pack(second.model)
    assert spec == other_spec
    np.testing.assert_equal(arrays, other_arrays)


def spoiled(table):
    return table.with_columns(a=pl.col("a") * 1e6, b=None, kind=pl.lit("new")).cast({"b": pl.Float64})


@pytest.mark.parametrize(("task", "extra"), [("binary", {"cost": "fn=5"}), ("regression", {}), ("multiclass", {})])
def test_another_test_file_changes_nothing_else(task, extra):
    train, tests = made_up(task), [made_up(task, 50, 1), spoiled(made_up(task, 70, 2))]
    assert_only_the_test_differs(*(fw.select(train, "y", test=test, **OPTIONS, **extra) for test in tests))


def test_spoiling_the_rows_set_aside_changes_nothing_else():
    table = made_up("binary")
    first = fw.select(table, "y", metric="f1", **OPTIONS)
    is_test = pl.Series(np.isin(np.arange(len(table)), first.predictions.filter(split="test")["row"]))
    changed = pl.DataFrame([bad.zip_with(is_test, good) for bad, good in zip(spoiled(table), table, strict=True)])
    assert_only_the_test_differs(first, fw.select(changed, "y", metric="f1", **OPTIONS))
