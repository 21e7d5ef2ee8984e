"""The bins and the fit, against brute force, arithmetic and statsmodels."""

from itertools import combinations

import numpy as np
import pytest
from scipy.special import expit, xlogy

from foldwise.data.dataset import Dataset
from foldwise.data.schema import Feature, Schema
from foldwise.models.scorecard.binning import bin_category, bin_number
from foldwise.models.scorecard.evidence import Outcomes
from foldwise.models.scorecard.fitting import CardRules, fit_card
from foldwise.models.scorecard.merging import TURN_PRICE, best_starts
from foldwise.models.scorecard.predictor import Bins


def drawn(log_odds, seed=1):
    return (np.random.default_rng(seed).random(len(log_odds)) < expit(log_odds)).astype(float)


def binned(x, y, weight=None, **asked):
    return bin_number(np.asarray(x, dtype=float)[:, None], 0, Outcomes.of(np.asarray(y, dtype=float), weight), **asked)


def fitted(X, y, weight=None):
    return fit_card(Dataset(X, y, Schema.numeric(X.shape[1]), 2, weight), CardRules())


def worth(counts, starts, least, direction):
    wide = np.add.reduceat(counts, [0, *starts], axis=1)
    steps = np.sign(np.diff(wide[1] / wide.sum(axis=0)))
    turns = np.count_nonzero(np.diff(steps))
    if wide.sum(axis=0).min() < least or not steps.all() or turns > 1 or (direction * steps < 0).any():
        return -np.inf
    return xlogy(wide, wide / wide.sum(axis=0)).sum() - wide.shape[1] - TURN_PRICE * turns


@pytest.mark.parametrize("direction", [0, 1, -1])
def test_the_cut_is_the_best_of_all_that_are_allowed(direction):
    every = [starts for count in range(7) for starts in combinations(range(1, 7), count)]
    for seed in range(15):
        counts = np.random.default_rng(seed).integers(3, 60, size=(2, 7)).astype(float)
        found = best_starts(counts, Outcomes(counts, counts.sum(axis=1)), 70, 1.0, direction)
        assert worth(counts, found, 70, direction) == pytest.approx(max(worth(counts, s, 70, direction) for s in every))


def test_woe_and_iv_follow_the_definition_with_bins_for_codes_and_gaps():
    x = [25] * 40 + [26] * 30 + [-1] * 20 + [np.nan] * 10
    y = [1] * 20 + [0] * 20 + [1] * 3 + [0] * 27 + [1] * 2 + [0] * 18 + [1] * 5 + [0] * 5
    found = binned(x, y, edges=(25.0,), specials=(-9.0, -1.0))
    good, bad = np.array([20, 27, 18, 5]) / 70, np.array([20, 3, 2, 5]) / 30
    assert found.bins.woe[[0, 1, 3, 4]] == pytest.approx(np.log(good / bad))
    assert found.bins.woe[2] == 0  # The code that no row holds.
    assert found.iv == pytest.approx((good - bad) @ np.log(good / bad))


def test_a_bin_without_positives_is_finite_and_safer_than_average_however_small():
    found = binned([0] * 1000 + [np.nan], [1] * 20 + [0] * 981)
    # Half a positive, and 981 / 20 times as many negatives.
    assert found.bins.woe[found.bins.missing] == pytest.approx(np.log((1 + 0.5 * 981 / 20) / 981 / (0.5 / 20)))


def test_learnt_bins_are_large_enough_and_have_round_edges():
    x = np.random.default_rng(0).lognormal(8, 1, 4000)
    found = binned(x, drawn(7 - np.log(x)))
    assert found.bins.ordinary > 4
    assert found.counts.sum(axis=0)[:-2].min() >= 200
    assert (np.diff(found.bins.woe[:-2]) > 0).all()
    assert all(float(f"{edge:.3g}") == edge for edge in found.bins.edges)


def test_a_rare_flag_keeps_its_own_bin():
    flag = np.arange(3000) < 75
    assert binned(flag, drawn(-2 + 3 * flag)).bins.edges.tolist() == [0]


def test_a_valley_turns_unless_the_user_says_otherwise():
    x = np.linspace(-2, 2, 3000)
    y = drawn(x**2 - 2)
    free, held = (np.sign(np.diff(binned(x, y, direction=way).bins.woe[:-2])) for way in (0, 1))
    assert (free[0], free[-1], set(held)) == (1, -1, {-1})
    assert binned(x, y, edges=(-1.0, 0.0, 1.5), direction=1).bins.edges.tolist() == [1.5]


def test_an_edge_means_the_same_for_a_float32():
    x = np.repeat([0.1, 0.2, 0.7, 0.8], 200)
    y = np.concatenate([np.arange(200) < positives for positives in (10, 50, 110, 170)])
    for learnt_as in (np.float32, np.float64):
        bins = binned(x.astype(learnt_as), y).bins
        for given_as in (np.float32, np.float64):
            assert bins.of(x[::200, None].astype(given_as).astype(float)).tolist() == [0, 1, 2, 3]


def test_rare_levels_are_pooled_whatever_their_rates_and_unseen_ones_are_neutral():
    codes = np.concatenate([np.repeat([0, 1], 400), np.repeat(np.arange(2, 102), 2)]).astype(float)
    y = np.concatenate([np.arange(400) < 40, np.arange(400) < 100, np.arange(200) < 100]).astype(float)
    bins = bin_category(codes[:, None], 0, 103, Outcomes.of(y, None)).bins
    assert bins.groups.tolist() == [0, 1, *[2] * 100, -1]
    assert bins.woe[bins.of(np.array([[102.0], [-1], [500], [np.nan]]))].tolist() == [0, 0, 0, 0]


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    a, b, noise, blur = random.normal(size=(4, 6000))
    # The fourth column rises with the risk only through `a`; beside it, it lowers the risk.
    X = np.column_stack([a, b, noise, a + 0.8 * blur, 3 * a + 0.01 * blur])
    return X, drawn(-1 + 1.6 * a + 0.7 * b - 0.5 * X[:, 3])


def test_columns_are_dropped_for_their_reasons(table):
    found = fitted(*table)
    ((copy, original),) = found.twins.items()
    assert {copy, original} == {0, 4}
    assert found.dropped == {2: "low_iv", 3: "wrong_sign", copy: "collinear"}


def test_the_slopes_are_those_of_a_weighted_logistic_regression_on_woe(table):
    import statsmodels.api as sm

    (X, y), weight = table, np.random.default_rng(2).integers(1, 5, 6000).astype(float)
    card = fitted(X, y, weight).card
    woe = sm.add_constant(np.column_stack([bins.woe[bins.of(X)] for bins in card.columns]))
    expected = sm.GLM(1 - y, woe, sm.families.Binomial(), freq_weights=weight).fit().params
    assert [-card.intercept, *card.slopes] == pytest.approx(expected, abs=1e-4)
    assert fitted(X, y, weight * 1e-9).card.predict(X) == pytest.approx(card.predict(X))


def test_a_turn_that_another_column_explains_is_straightened():
    x, blur = np.random.default_rng(0).normal(size=(2, 8000))
    other = np.abs(x) + 0.3 * blur
    y = drawn(-2 + 1.5 * other + 0.7 * x)
    assert binned(x, y).unturned
    assert (np.diff(fitted(np.column_stack([x, other]), y).binned[0].bins.woe[:-2]) < 0).all()


def test_classes_that_are_wholly_apart_give_a_finite_card():
    x = np.arange(400.0)[:, None] // 100
    chance = fitted(x, (x[:, 0] > 1).astype(float)).card.predict(x)
    assert 0 < chance[:200].max() < 0.01 < 0.99 < chance[200:].min()


def test_a_card_from_few_rows_is_not_wildly_overconfident():
    X = np.random.default_rng(0).normal(size=(2050, 8))
    y = drawn(X.sum(axis=1) * 0.6)
    chance = fitted(X[:50], y[:50]).card.predict(X[50:])
    assert -np.log(np.where(y[50:], chance, 1 - chance)).mean() < 1.5 * np.log(2)


def test_many_levels_of_noise_are_dropped_although_their_iv_is_high():
    codes = np.random.default_rng(0).integers(50, size=(2000, 1)).astype(float)
    schema = Schema((Feature("zip", "category", tuple(map(str, range(50)))),))
    found = fit_card(Dataset(codes, drawn(np.full(2000, -1.0)), schema, 2), CardRules())
    assert found.binned[0].iv > 0.05
    assert found.dropped == {0: "chance"}


def test_damaged_bins_are_refused():
    with pytest.raises(ValueError, match="disagree"):
        Bins(0, np.array([1.0]), np.empty(0, dtype=int), np.empty(0), np.zeros(2))
