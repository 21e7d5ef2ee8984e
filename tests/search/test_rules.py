import numpy as np
import pytest
from scipy import stats

from foldwise.core.losses import SQUARED
from foldwise.search.blend_weights import greedy_weights
from foldwise.search.fold_tests import corrected_t, paired_z
from foldwise.search.rules import Simplicity, best_of, one_se

ORDER = [
    Simplicity("blend", ()),
    Simplicity("boosting", (4,)),
    Simplicity("polynomial", (3,)),
    Simplicity("polynomial", (2,)),
    Simplicity("lasso", (-0.1,)),
    Simplicity("lasso", (-1.0,)),
]


def test_ties_go_to_the_simpler_and_nan_never_wins():
    assert best_of(np.array([1.0, 1.0, 1.0, 1.0, 2.0, np.nan]), ORDER) == 3


@pytest.mark.parametrize(("se", "pick"), [(0.5, 0), (1.0, 1), (2.0, 2), (3.0, 3), (4.0, 4), (5.0, 5), (np.nan, 0)])
def test_one_se_takes_the_simplest_within_reach(se, pick):
    assert one_se(np.arange(1.0, 7.0), ORDER, 0, se) == pick


def test_the_corrected_t_test_is_the_plain_one_with_a_wider_variance():
    differences = np.array([0.3, 0.1, 0.25, -0.05, 0.2])
    t = stats.ttest_1samp(differences, 0).statistic / np.sqrt(1 + 5 / 4)
    test = corrected_t(differences.mean(), differences, 1 / 4)
    assert test.p_value == pytest.approx(2 * stats.t.sf(t, 4))
    assert test.high == pytest.approx(differences.mean() * (1 + stats.t.ppf(0.975, 4) / t))


def test_copies_of_a_row_in_one_group_add_no_evidence():
    differences = np.random.default_rng(0).normal(0.3, size=40)
    expected = stats.ttest_1samp(differences, 0).statistic
    assert paired_z(differences, None, None) == pytest.approx(expected)
    assert paired_z(np.repeat(differences, 5), None, np.repeat(np.arange(40), 5)) == pytest.approx(expected)


def test_independent_errors_are_weighted_by_their_precision():
    errors = np.random.default_rng(0).normal(size=(2, 20_000)) * [[1], [2]]
    assert greedy_weights(SQUARED, np.zeros(20_000), errors, None) == pytest.approx([0.8, 0.2], abs=0.02)
