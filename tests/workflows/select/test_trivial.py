"""The trivial predictor under metrics of labels."""

import numpy as np
import pytest
from sklearn.metrics import f1_score

import foldwise as fw

QUICK = {"models": ["linear"], "diagnose": False, "jobs": 1}


def rare_positives(effect, rows=600):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 2))
    return X, (effect * X[:, 0] + rng.logistic(size=rows) > 2).astype(int)


@pytest.mark.parametrize("cv", [5, "loo"])
def test_under_f1_the_trivial_predictor_flags_every_row(cv):
    X, y = rare_positives(1.0, 120)
    study = fw.select(X, y, metric="f1", cv=cv, test_size=0, **QUICK)
    assert study.trivial.cv == pytest.approx(f1_score(y, np.ones(len(y))), abs=0.01)


def test_the_trivial_predictor_follows_a_low_threshold_and_a_named_class():
    X, y = rare_positives(1.0)
    low = fw.select(X, y, metric="accuracy", threshold=0.05, test_size=0, **QUICK)
    assert low.trivial.cv == pytest.approx(1 - y.mean())
    grade = np.array(["low", "mid", "high"])[np.digitize(X[:, 0], [0.3, 1])]
    named = fw.select(X, grade, metric="f1[high]", test_size=0, **QUICK)
    assert named.trivial.cv == pytest.approx(f1_score(grade == "high", np.ones(len(y))), abs=0.01)


@pytest.mark.parametrize(("effect", "has_signal"), [(0.0, False), (0.8, True)])
def test_signal_is_told_from_noise_although_flagging_all_beats_the_untuned_f1(effect, has_signal):
    study = fw.select(*rare_positives(effect), metric="f1", **QUICK)
    assert study.chosen.cv < study.trivial.cv
    assert (study.diagnosis.verdict != "no_signal") == has_signal
    assert "the lead of the trivial predictor" not in study.summary()
