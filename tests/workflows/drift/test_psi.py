import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldwise.core.errors import InputError, UndefinedMetricWarning
from foldwise.metrics.population import bin_codes, psi, quantile_edges
from foldwise.workflows.drift import score_stability
from foldwise.workflows.drift.stability import band_of


def by_hand(reference, current):
    r, c = np.divide(reference, sum(reference)), np.divide(current, sum(current))
    return pytest.approx(sum((r - c) * np.log(r / c)))


def test_known_values():
    assert psi([1, 2, 3, 4], [2, 2.5, 6, 9, 9], bins=2) == by_hand([2, 2], [2, 3])
    assert psi([1, 2, 3, None], [1, 3, 3, np.nan, None], edges=[2, 50]) == by_hand([2, 1, 1], [1, 2, 2])
    assert psi(list("aabb"), list("aAcc")) == by_hand([2.5, 2.5, 0.5], [2.5, 0.5, 2.5])
    assert psi([0, 1, 1], [0.0, 0.0, 1.0], categorical=True) == by_hand([1, 2], [2, 1])
    assert psi(["2024-01-01", "2024-01-03"], ["1 Jan 2024", "2 Jan 2024", "9 Jan 2024"], bins=2) == by_hand(
        [1, 1], [2, 1]
    )


def test_the_half_row_counts_rows_whatever_the_weights():
    weighted = psi(list("ab"), list("aaa"), reference_weight=[300, 100], current_weight=[7, 7, 0])
    assert weighted == by_hand([1.5 + 0.5, 0.5 + 0.5], [2 + 0.5, 0.5])


@given(st.lists(st.tuples(st.integers(-5, 5), st.integers(0, 4)), max_size=30), st.sampled_from([2, 4, 8, 64]))
def test_whole_weights_are_repeats_and_edges_are_numpys(rows, bins):
    values, weight = np.array([*rows, (0, 1)], dtype=float).T
    quantiles = np.quantile(np.repeat(values, weight.astype(int)), np.arange(1, bins) / bins).tolist()
    below_repeated = [np.nextafter(edge, -np.inf) for edge in quantiles if quantiles.count(edge) > 1]
    expected = np.unique([*quantiles, *below_repeated])
    assert quantile_edges(values, weight, bins).tolist() == expected.tolist()
    assert quantile_edges(np.repeat(values, weight.astype(int)), None, bins).tolist() == expected.tolist()
    assert quantile_edges(values, weight / 1000, bins) == pytest.approx(expected)


def test_an_edge_that_falls_on_a_value_is_that_value():
    # 0.7 * 90 is 62.99999999999999 in floating point.
    assert quantile_edges(np.arange(91.0), None, 10).tolist() == list(range(9, 90, 9))


@pytest.mark.parametrize("count", [3, 40])
def test_bins_are_closed_on_the_right(count):
    assert bin_codes(np.array([np.nan, -9, 0, 0.5, 1, 99]), np.arange(count * 1.0)).tolist() == [
        0,
        1,
        1,
        2,
        2,
        count + 1,
    ]


def test_an_empty_sample_is_undefined():
    with pytest.warns(UndefinedMetricWarning):
        assert math.isnan(psi([], [1, 2]))


@pytest.mark.parametrize(
    "options", [{"bins": 1}, {"bins": 2.5}, {"bins": 10**9}, {"edges": "1,x"}, {"bins": 3, "edges": [1]}]
)
def test_bad_bins(options):
    with pytest.raises(InputError, match=r"--bins|--edges"):
        psi([1, 2], [1, 2], **options)


def test_bands():
    assert [band_of(index) for index in (0.0999, 0.1, 0.2, 0.2001)] == ["stable", "shifted", "shifted", "unstable"]


@pytest.mark.parametrize("weighted", [False, True])
def test_without_a_shift_the_p_value_is_rarely_small(weighted):
    rng = np.random.default_rng(0)
    weights = (lambda: rng.exponential(size=1000)) if weighted else (lambda: None)
    draws = [score_stability(*rng.normal(size=(2, 1000)), "s", weights(), weights())[0].p_value for _ in range(400)]
    assert 0.02 <= np.mean(np.less(draws, 0.05)) <= 0.09
