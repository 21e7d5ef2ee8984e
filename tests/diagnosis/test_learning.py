from itertools import pairwise

import numpy as np
import pytest

from foldwise.data.dataset import Dataset
from foldwise.data.schema import Schema
from foldwise.diagnosis.curves.budget import SHARES, Plan, plan_learning
from foldwise.diagnosis.curves.forecast import outlook
from foldwise.diagnosis.curves.subsets import Chains, latest

ROWS = np.arange(0, 800, 2)


def chains(y, **columns):
    return Chains(Dataset(y[:, None], y, Schema.numeric(1), 2, **columns), ROWS, np.random.default_rng(0))


def test_subsets_are_nested_disjoint_stratified_and_shuffled():
    y = (np.arange(800) < 160).astype(float)
    pairs = list(map(chains(y).pair, SHARES))
    for (head, tail), share in zip(pairs, SHARES, strict=True):
        assert len(head) == len(tail) == 400 * share
        assert set(head).isdisjoint(tail)
        assert max(abs(y[part].sum() - 80 * share) for part in (head, tail)) <= 1
        assert np.ptp(head) > 600
    for larger, smaller in pairwise(pairs):
        assert all(set(b) < set(a) <= set(ROWS) for a, b in zip(larger, smaller, strict=True))


def test_a_rare_class_reaches_the_smallest_subsets():
    y = np.isin(np.arange(800), [100, 102]).astype(float)
    assert [y[part].sum() for part in chains(y).pair(1 / 16)] == [1, 1]


def test_subsets_hold_whole_groups():
    random = np.random.default_rng(0)
    group = random.integers(40, size=800) * 7
    for part in chains(random.integers(2, size=800).astype(float), group=group).pair(0.25):
        assert part.tolist() == ROWS[np.isin(group[ROWS], group[part])].tolist()
        assert 85 < len(part) < 115


def test_in_time_subsets_are_the_latest_rows_with_ties_together():
    time = np.array([5.0, 1, 4, 4, 2, 3, 9, 1])
    assert latest(time, np.array([0, 1, 2, 3, 4, 5, 7]), 0.4).tolist() == [0, 2, 3]


def ahead(curve, noise=0.0, gap=1.0, seed=0):
    rows = np.array([100.0, 200, 400, 800])
    errors = curve(rows) * (1 + noise * np.random.default_rng(seed).normal(size=(5, 4)))
    return outlook(rows, errors, np.ones(5), 0.01, gap, can_rise=False)


@pytest.mark.parametrize(
    ("curve", "more_data"),
    [(lambda n: 1 + 4 / n, "no"), (lambda n: 1 + 80 / n, "helps"), (lambda n: 1 + 20 / n**0.5, "helps")],
)
def test_the_forecast_follows_a_power_law(curve, more_data):
    found, ratio = ahead(curve, gap=2 * (1 - 1 / curve(800))), curve(1600) / curve(800)
    assert found.more_data == more_data
    assert found.low < ratio < found.high
    assert 1 - found.ratio == pytest.approx(1 - ratio, rel=0.25)


def test_a_noisy_curve_near_the_line_is_mostly_unclear():
    answers = [ahead(lambda n: 1 + 32 / n, noise=0.1, seed=seed).more_data for seed in range(40)]
    assert answers.count("unclear") > 20


def test_wild_small_fits_promise_no_more_than_the_gap():
    assert ahead(lambda n: 1 + 1e6 * (n < 800), gap=0.1).ratio > 0.9


@pytest.mark.parametrize("budget", [0.15, 0.5, 2.0, 5.0])
def test_the_plan_keeps_to_its_budget(budget):
    plan = plan_learning(budget, 5, 10**6, lambda rows: rows / 1e6, refit_all=False)
    assert budget / 2 < plan.folds * 2 * sum(plan.shares) <= budget


def test_with_time_enough_the_plan_is_whole():
    assert plan_learning(1e9, 5, 1000, float, refit_all=True) == Plan(5, (1.0, *SHARES))
