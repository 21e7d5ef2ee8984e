import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldwise.core.errors import InputError
from foldwise.data.splits import grouped
from foldwise.data.splits.holdout import holdout, quantile_strata, set_aside
from foldwise.data.splits.kfold import kfold
from foldwise.data.splits.timed import time_folds, time_holdout

seeds = st.integers(0, 1000)


@given(st.integers(12, 90), st.integers(2, 10), seeds)
def test_folds_are_disjoint_even_and_stratified(rows, count, seed):
    strata = np.random.default_rng(seed).integers(4, size=rows)
    folds = kfold(rows, count, seed, strata=strata)
    assert sorted(folds.validation_rows) == list(range(rows))
    assert np.ptp(np.diff(folds.bounds)) <= 1
    for fold in folds:
        assert sorted([*fold.train, *fold.validation]) == list(range(rows))
    for k in range(4):
        assert np.ptp(np.bincount(folds.block[0][strata == k], minlength=count)) <= 1


def test_each_repeat_and_seed_redraws_the_folds():
    for group in (None, np.repeat(np.arange(30), np.arange(30) % 5 + 1)):
        first, second = kfold(90, 3, 0, repeats=2, group=group).block
        other = kfold(90, 3, 1, group=group).block[0]
        together = [block[:, None] == block for block in (first, second, other)]
        assert (together[0] != together[1]).any()
        assert (together[0] != together[2]).any()


@given(st.integers(2, 6), seeds)
def test_a_group_stays_whole_and_no_fold_is_empty(count, seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 30, size=count + rng.integers(20))
    group = rng.permutation(np.repeat(np.arange(len(sizes)) * 7, sizes))
    folds = kfold(len(group), count, seed, strata=rng.binomial(1, 0.1, len(group)), group=group)
    for fold in folds:
        assert len(fold.validation)
        assert not set(group[fold.train]) & set(group[fold.validation])


def test_equal_groups_make_equal_folds_and_a_scarce_class_reaches_each():
    group = np.repeat(np.arange(40), 3)
    strata = np.isin(np.arange(120), [0, 10, 20, 30, 40]).astype(int)
    folds = kfold(120, 5, 3, strata=strata, group=group)
    assert np.diff(folds.bounds).tolist() == [24] * 5
    assert sorted(folds.block[0][strata == 1]) == [0, 1, 2, 3, 4]


def test_too_few_rows_are_refused_with_the_numbers():
    with pytest.raises(InputError, match="5 folds from 3"):
        kfold(3, 5, 0)


@given(st.integers(30, 300), seeds)
def test_the_share_set_aside_holds_in_total_and_in_each_class(rows, seed):
    rng = np.random.default_rng(seed)
    strata = rng.choice(3, rows, p=[0.7, 0.2, 0.1])
    taken = set_aside(strata, 0.2, rng)
    assert abs(taken.sum() - 0.2 * rows) <= 0.5 + 1e-9
    assert all(abs(taken[strata == k].sum() - 0.2 * (strata == k).sum()) <= 1 + 1e-9 for k in range(3))


def test_a_class_of_one_row_stays_for_training():
    strata = np.array([*range(1, 11), *[0] * 40])
    taken = set_aside(strata, 0.2, np.random.default_rng(0))
    assert taken.sum() == 10
    assert not taken[:10].any()


def test_a_numeric_target_is_set_aside_evenly_over_its_quantiles():
    y = np.random.default_rng(0).lognormal(size=200)
    taken = set_aside(quantile_strata(y), 0.2, np.random.default_rng(0))
    assert taken[np.argsort(y)].reshape(10, 20).sum(axis=1).tolist() == [4] * 10


def test_large_groups_are_set_aside_as_often_as_small_ones():
    group = np.repeat(np.arange(100), np.where(np.arange(100) < 50, 2, 10))
    blocks = [holdout(np.zeros(600, dtype=int), 0.2, seed, group).block[0] == 0 for seed in range(100)]
    assert np.mean(blocks, axis=0)[[*range(100)]].mean() == pytest.approx(0.2, abs=0.03)
    assert np.mean(blocks, axis=0)[100:].mean() == pytest.approx(0.2, abs=0.03)


@given(st.integers(1, 4), st.integers(0, 3), seeds)
def test_time_folds_expand_and_leave_exactly_the_gap(count, gap, seed):
    rng = np.random.default_rng(seed)
    time = rng.permutation(np.repeat(np.arange(9.0) * 10, rng.integers(1, 20, 9)))
    folds = time_folds(time, count, gap)
    for fold in folds:
        assert time[fold.validation].min() - time[fold.train].max() == 10 * (gap + 1)
        assert len(fold.train) == np.count_nonzero(time <= time[fold.train].max())
        assert len(fold.validation) == np.isin(time, time[fold.validation]).sum()
    assert time[folds[count - 1].validation].max() == 80


def test_a_hold_out_in_time_takes_the_latest_rows():
    assert time_holdout(np.arange(10.0)[::-1], 0.2)[0].validation.tolist() == [0, 1]
    with pytest.raises(InputError, match="needs 6 distinct times, and these rows have 3"):
        time_folds(np.arange(9.0) % 3, 5)


def test_many_groups_are_dealt_by_the_kernel_as_few_are_by_python(monkeypatch):
    rng = np.random.default_rng(0)
    group, classes = rng.integers(60, size=400) ** 2 // 50, (rng.random(400) < 0.03).astype(np.int64)
    interpreted = grouped.deal_groups(group, classes, 4, np.random.default_rng(1))
    monkeypatch.setattr(grouped, "MOST_INTERPRETED", 0)
    assert (grouped.deal_groups(group, classes, 4, np.random.default_rng(1)) == interpreted).all()
