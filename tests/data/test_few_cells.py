"""The short cuts for a few cells give what Polars gives for many."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_series_equal

from foldwise.data.cells import distinct
from foldwise.data.cells.spelling import label_keys


@pytest.mark.parametrize(
    "cells",
    [
        pl.Series("c", ["b", None, "", "a", "b", "很", "B", ""]),
        pl.Series("c", [2.5, None, np.nan, -np.inf, 0.0, -0.0, 2.5, np.inf, -1.0]),
        *(pl.Series("c", cells, kind) for cells in ([], [None]) for kind in (pl.String, pl.Float64)),
    ],
)
def test_distinct_cells(cells, monkeypatch):
    values, codes = distinct.distinct_cells(cells)
    monkeypatch.setattr(distinct, "FEW_CELLS", -1)
    expected, expected_codes = distinct.distinct_cells(cells)
    assert_series_equal(values, expected, check_exact=True)
    np.testing.assert_array_equal(codes, expected_codes, strict=True)


def test_changing_an_answer_does_not_change_the_next():
    cells = pl.Series(["Yes ", None, "1.0"])
    label_keys(cells).scatter(0, "no")
    assert label_keys(cells).to_list() == ["yes", None, "1"]
