from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldwise.core.errors import InputError
from foldwise.metrics.population import quantile_edges
from foldwise.workflows.drift import DriftOptions, run_drift, samples
from foldwise.workflows.drift.quantiles import EdgeSearch

SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "sorted": lambda rng, n: np.sort(rng.normal(size=n)),
    "ties": lambda rng, n: np.where(rng.random(n) < 0.7, 0, rng.poisson(3, n) * 1.0),
    "constant": lambda rng, n: np.ones(n),
    "packed": lambda rng, n: np.append(1 + rng.integers(0, 50, n - 1) * 2.0**-52, 1e308),
    "skewed": lambda rng, n: rng.normal(size=n) * 10.0 ** rng.integers(-300, 300, n),
    "periodic": lambda rng, n: np.where(np.arange(n) % 8, rng.normal(size=n), np.nan),
}


@settings(max_examples=80)
@given(st.sampled_from(list(SHAPES)), st.integers(1, 3000), st.integers(2, 40), st.integers(1, 400), st.booleans())
def test_edges_found_in_passes_are_exact(shape, rows, bins, capacity, weighted):
    rng = np.random.default_rng(rows)
    values = SHAPES[shape](rng, rows)
    weight = rng.integers(0, 4, rows) / 4 if weighted else None
    search = EdgeSearch(bins, capacity)
    while search.edges is None:
        for start in range(0, rows, 700):
            search.add(values[start : start + 700], None if weight is None else weight[start : start + 700])
            assert search._held <= max(capacity, 16)
        search.end_pass()
    assert search.edges.tolist() == quantile_edges(values, weight, bins).tolist()


def sample(seed, rows=900):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "x": pl.Series(np.where(rng.random(rows) < 0.1, np.nan, rng.normal(seed, size=rows)), nan_to_null=True),
            "late": [None] * (rows - 50) + ["u", "v"] * 25,
            "word": np.sort(rng.choice(["NA", "a", "A ", f"new {seed}"], rows)),
            "w": rng.integers(0, 3, rows),
            "month": np.arange(rows) // 300,
        }
    )


@pytest.mark.parametrize(("kind", "memory"), [("parquet", "60KB"), ("csv", "200KB")])
def test_tiny_parts_give_the_result_in_memory(tmp_path, monkeypatch, kind, memory):
    paths = [tmp_path / f"{seed}.{kind}" for seed in range(2)]
    for seed, path in enumerate(paths):
        getattr(sample(seed), f"write_{kind}")(path)
    whole = run_drift(DriftOptions(*paths, weight="w", by="month"))
    monkeypatch.delattr(samples, "read_table")
    assert run_drift(DriftOptions(*paths, weight="w", by="month", memory=memory)).to_dict() == whole.to_dict()


def test_later_rows_settle_the_order_of_day_and_month(tmp_path):
    path = tmp_path / "days.csv"
    path.write_text("day,k\n" + "".join(f"{day:02}/03/2024,a\n" for day in range(1, 21) for _ in range(10)))
    result = run_drift(DriftOptions(path, path, columns="day", bins=2, memory="30KB"))
    assert result.columns["day"].bins[0].label == "(-inf, 2024-03-10]"


@pytest.mark.parametrize("cells", [["7"] * 200 + ["a", "b"] * 150, ["0", "1"] * 200 + ["2+"] * 9])
def test_all_rows_decide_a_columns_kind(tmp_path, cells):
    path = tmp_path / "t.csv"
    path.write_text("x,k\n" + "".join(f"{cell},a\n" for cell in cells))
    bins = run_drift(DriftOptions(path, path, memory="10KB")).columns["x"].bins
    assert {piece.label: piece.reference_count for piece in bins} == Counter(cells)


def test_words_in_the_first_rows_do_not_make_levels_of_numbers(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("x,k\n" + "pending,a\n" * 100 + "1.5,a\n" * 500)
    with pytest.raises(InputError, match=r'mostly numbers, but line 2 .* "pending"'):
        run_drift(DriftOptions(path, path, memory="10KB"))


def test_a_late_fault_is_given_its_line(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("x,k\n" + "1.5,a\n" * 500 + "oops,a\n")
    with pytest.raises(InputError, match=r'line 502 .* "oops"'):
        run_drift(DriftOptions(path, path, memory="30KB"))
