"""Leads on out-of-fold rows, and the ties that rest on them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import foldwise as fw
from foldwise.core.tasks import Task
from foldwise.metrics.own import metric_for
from foldwise.metrics.registry import find_metric
from foldwise.metrics.sample import Sample
from foldwise.search.leads import MOST_REFIT_ERROR, PairedRows

ROWS = 400
RANDOM = np.random.default_rng(0)
Y, ROUGH, FINE = RANDOM.normal(size=(3, ROWS)) * [[3], [1], [0.8]]


def paired(metric="mse", rows=slice(None), time=None, **columns):
    sample = Sample(Task.REGRESSION, Y[rows], (Y + ROUGH)[rows], **columns)
    return PairedRows(find_metric(metric), sample, np.arange(ROWS)[rows], time)


def test_the_gain_is_the_share_of_error_removed_with_a_widened_jackknife_error():
    lead = paired().lead(Y + FINE)
    assert lead.gain.value == pytest.approx(1 - np.mean(FINE**2) / np.mean(ROUGH**2))
    without_each = ((FINE**2).sum() - FINE**2) / ((ROUGH**2).sum() - ROUGH**2)
    plain, ratio = without_each.std() * np.sqrt(ROWS - 1), 1 - lead.gain.value
    assert lead.gain.se == pytest.approx(np.hypot(plain, MOST_REFIT_ERROR * ratio), rel=0.02)


def test_one_wild_row_does_not_hide_a_gain_that_the_others_show_too():
    wild = replace(paired().first, prediction=Y + np.append(ROUGH[:-1], 40))
    rows = PairedRows(find_metric("mse"), wild, np.arange(ROWS))
    assert rows.lead(Y + FINE / 2).is_gain
    assert not rows.lead(Y + ROUGH).is_real


def test_a_root_has_the_same_evidence_as_its_square():
    root, square = paired("rmse").lead(Y + FINE), paired().lead(Y + FINE)
    assert (root.p_value, (1 - root.gain.value) ** 2) == pytest.approx((square.p_value, 1 - square.gain.value))


def test_repeats_and_copies_within_a_group_add_no_evidence():
    once, twice = paired().lead(Y + FINE), np.tile(np.arange(ROWS), 2)
    assert paired(rows=twice).lead((Y + FINE)[twice]).p_value == pytest.approx(once.p_value)
    copies = PairedRows(find_metric("mse"), paired(rows=twice, group=twice).first, np.arange(2 * ROWS))
    assert copies.lead((Y + FINE)[twice]).p_value == pytest.approx(once.p_value)


def test_a_gain_in_one_stretch_of_time_is_no_lead():
    better = np.where(np.arange(ROWS) < 80, Y, Y + ROUGH)
    assert paired().lead(better).is_gain
    assert not paired(time=np.arange(ROWS) + 0.0).lead(better).is_real


def test_the_more_are_tried_the_wider_the_interval():
    one, ten = paired().lead(Y + FINE), paired().lead(Y + FINE, tried=10)
    assert ten.p_value == pytest.approx(10 * one.p_value)
    reaches = [np.log((1 - lead.gain.low) / (1 - lead.gain.value)) for lead in (one, ten)]
    assert reaches[1] / reaches[0] == pytest.approx(stats.t.isf(0.0025, ROWS - 1) / stats.t.isf(0.025, ROWS - 1))


def test_a_sure_but_tiny_gain_is_no_lead():
    lead = paired().lead(Y + 0.999 * ROUGH)
    assert (lead.p_value < 0.001, lead.is_real) == (True, False)


def test_a_ranking_metric_is_judged_by_itself_and_not_by_calibration():
    y = (Y > 0).astype(float)
    chance = stats.norm.cdf((Y + 3 * ROUGH) / 4)
    rows = PairedRows(find_metric("auc"), Sample(Task.BINARY, y, chance), np.arange(ROWS))
    assert not rows.lead(chance / 10).is_real
    assert rows.lead(stats.norm.cdf((Y + ROUGH) / 4) / 10).is_gain


def test_standings_tell_a_tie_from_a_loss_and_from_too_few_rows():
    def standings(rows):
        x = Y[:rows, None] / 3
        options = {"alpha": [1, 0.002, 0.001], "test_size": 0, "diagnose": False}
        candidates = fw.select(x, 2 * x[:, 0] + ROUGH[:rows], models=["ridge"], **options).result.candidates
        return [(each.standing, each.tied_with_best) for each in candidates]

    assert standings(ROWS) == [("behind", False), ("tied", True), ("tied", True)]
    assert standings(15)[0] == ("too_noisy", None)


def test_a_users_metric_shows_a_large_gain_on_skewed_errors_as_ours_does():
    own = fw.Metric(lambda y, prediction: np.mean((y - prediction) ** 2), better="lower")
    skewed = Sample(Task.REGRESSION, Y, Y + np.exp(ROUGH))
    ours, theirs = (
        PairedRows(metric_for(metric, Task.REGRESSION, []), skewed, np.arange(ROWS)).lead(Y + FINE / 2, tried=5)
        for metric in ("mse", own)
    )
    assert ours.is_gain
    assert theirs.is_gain
    assert theirs.gain.low == pytest.approx(ours.gain.low, abs=0.05)


def test_nothing_gains_on_a_perfect_score_where_higher_is_better():
    y = (Y > 0).astype(float)
    lead = PairedRows(find_metric("accuracy"), Sample(Task.BINARY, y, y), np.arange(ROWS)).lead((ROUGH > 0) * 1.0)
    assert lead.is_real
    assert not lead.is_gain
