"""Labels that look like numbers, and totals below a frame."""

import numpy as np
import pandas as pd
import pytest

from foldwise.core.errors import InputError
from foldwise.data.reader import Reading, read_batches, read_table


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("cylinders", [*"468" * 20, "rotary"]),
        ("lines", [*map(str, range(60)), "1, 5, 8", "2, 3", "4, 6", "8, 9", "1, 13"]),
        ("boat", [*map(str, range(1, 17)), "C", "D"]),
        ("site_id", [*map(str, range(40)), "15A"]),
    ],
)
def test_labels_that_are_mostly_numbers_are_categories(name, cells):
    assert read_table({name: cells}).kind(name) == "category"


@pytest.mark.parametrize(
    "cells",
    [[*map(str, range(40)), "15A"], [*map(str, range(40)), "C", "D"], [*"468" * 20, "4o"], [*"468" * 20, "unknown"]],
)
def test_a_typo_or_a_word_for_missing_among_numbers_is_refused(cells):
    with pytest.raises(InputError, match="mostly numbers"):
        read_table({"amount": cells}).kind("amount")


def test_totals_below_a_frame_or_a_parquet_file_are_refused(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).poisson(9, (1500, 2)), columns=["sold", "planned"])
    frame.loc[len(frame)] = frame.sum()
    frame.to_parquet(tmp_path / "t.parquet")
    for source, budget in [(frame, None), (tmp_path / "t.parquet", None), (tmp_path / "t.parquet", 20_000)]:
        with pytest.raises(InputError, match=r"row 1501.*totals"):
            list(read_batches(source, Reading(), None, budget))
    frame.loc[1500, "sold"] += 5
    assert len(read_table(frame)) == 1501
