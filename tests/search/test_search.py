"""The blend, racing, budgets, failures, and headlines without test rows."""

import os
import time

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor

import foldwise as fw
from foldwise.resampling import local
from foldwise.search import racing
from tests.tables import flagged, flagged_codes, made_up

ALONE = {"test_size": 0, "diagnose": False}


class Reads(RegressorMixin, BaseEstimator):
    """Predicts one column as it stands, after any mischief."""

    def __init__(self, column=0, mischief=None):
        self.column, self.mischief = column, mischief

    def fit(self, X, y):
        if self.mischief == "raise":
            raise RuntimeError("out of cheese")
        if self.mischief == "exit":
            os._exit(1)
        time.sleep(600 if self.mischief == "hang" else 0)
        return self

    def predict(self, X):
        return X[:, self.column] * (np.nan if self.mischief == "nan" else 1)


def noisy_copies(rows, scales, seed=0):
    rng = np.random.default_rng(seed)
    y = 3 * rng.normal(size=rows)
    return y[:, None] + rng.normal(size=(rows, len(scales))) * scales, y


def by_name(study):
    return {candidate.name: candidate for candidate in study.candidates}


def test_a_blend_of_two_independent_errors_halves_the_error():
    X, y = noisy_copies(2000, [1, 1])
    study = fw.select(X, y, models={"one": Reads(0), "two": Reads(1), "mix": "blend"}, **ALONE)
    assert study.chosen.params["weights"] == pytest.approx({"one": 0.5, "two": 0.5}, abs=0.05)
    assert (study.chosen.cv, study.chosen.train) == pytest.approx((0.5, 0.5), abs=0.05)
    weights = study.chosen.params["weights"]
    assert study.model.predict(X) == pytest.approx(X @ [weights["one"], weights["two"]])


def test_a_folds_blend_weights_ignore_that_folds_targets():
    X, y = noisy_copies(300, [1, 1])
    fold = np.arange(300) % 3
    models = {"one": Reads(0), "two": Reads(1), "mix": "blend"}
    studies = [fw.select(X, t, models=models, fold_column=fold, **ALONE) for t in (y, np.where(fold == 0, X[:, 0], y))]
    first, second = (study.predictions for study in studies)
    assert first.filter(fold=0)["prediction"].to_list() == second.filter(fold=0)["prediction"].to_list()
    assert first.filter(fold=1)["prediction"].to_list() != second.filter(fold=1)["prediction"].to_list()


def test_a_blend_that_adds_nothing_is_not_chosen():
    X, y = noisy_copies(300, [0.01, 5])
    study = fw.select(X, y, models={"one": Reads(0), "two": Reads(1), "mix": "blend"}, **ALONE)
    assert (study.chosen.name, by_name(study)["blend"].status) == ("one", "skipped")


def test_racing_drops_only_clear_losers_and_never_under_one_se(monkeypatch):
    monkeypatch.setattr(racing, "WORTH_RACING_SECONDS", 0)
    X, y = noisy_copies(1000, [1, 1.01, 3])
    models = {"ours": "ridge", "search": fw.Search(Reads(), {"column": [0, 1, 2]})}
    study = fw.select(X, y, models={"search": models["search"]}, **ALONE)
    assert [c.status for c in study.candidates] == ["ok", "ok", "dropped"]
    assert (
        study.to_dict()["candidates"][2] | {"cv": None, "se": None, "verdict": None} == study.to_dict()["candidates"][2]
    )
    for sparing in ({"rule": "one-se"}, {"time": np.arange(1000)}):
        assert {c.status for c in fw.select(X, y, models=models, **ALONE, **sparing).candidates} == {"ok"}


@pytest.mark.parametrize(("mischief", "words"), [("raise", "out of cheese"), ("nan", "finite")])
def test_a_failed_fit_is_shown_and_stops_nothing(mischief, words):
    X, y = noisy_copies(100, [0.1, 2])
    study = fw.select(X, y, models={"bad": Reads(0, mischief), "good": Reads(1)}, **ALONE)
    assert (study.chosen.name, by_name(study)["bad"].status) == ("good", "failed")
    assert words in by_name(study)["bad"].reason
    assert ("fit_failed", "bad") in flagged(study)
    with pytest.raises(fw.InputError, match=words):
        fw.select(X, y, models={"bad": Reads(0, mischief)}, **ALONE)


def test_a_fit_that_kills_its_process_fails_alone():
    X, y = noisy_copies(100, [0.1, 2])
    study = fw.select(X, y, models={"good": Reads(1), "bad": Reads(0, "exit")}, cv=2, budget=600, **ALONE)
    assert [candidate.status for candidate in study.candidates] == ["ok", "failed"]


def test_a_budget_ends_a_fit_that_hangs():
    X, y = noisy_copies(100, [0.1, 2])
    study = fw.select(X, y, models={"good": Reads(1), "slow": Reads(0, "hang")}, budget=4, **ALONE)
    assert (study.chosen.name, by_name(study)["slow"].status) == ("good", "skipped")
    assert "budget_cut" in flagged_codes(study)


def test_jobs_change_nothing(monkeypatch):
    monkeypatch.setattr(local, "WORTH_PROCESSES_SECONDS", 0)
    table, models = made_up("binary"), "ridge,spline,forest,blend"
    assert (
        fw.select(table, "y", models=models, jobs=1).to_dict() == fw.select(table, "y", models=models, jobs=2).to_dict()
    )


@pytest.mark.parametrize(("nested", "metric"), [(False, "mse"), (False, "rmse"), (True, "mse")])
def test_the_headline_undoes_the_winners_curse(nested, metric):
    """Every candidate's true error is 1."""
    studies = [
        fw.select(
            *noisy_copies(30, np.ones(25), seed),
            models=[fw.Search(Reads(), {"column": range(25)})],
            cv=2,
            nested=nested,
            metric=metric,
            **ALONE,
        )
        for seed in range(4)
    ]
    assert {study.estimate.method for study in studies} == {"nested" if nested else "bbc"}
    assert np.mean([study.chosen.cv for study in studies]) < 0.8
    assert np.mean([study.estimate.value for study in studies]) == pytest.approx(1, abs=0.17)


def test_nesting_one_candidate_is_plain_cross_validation():
    study = fw.select(made_up(), "y", models=[LinearRegression()], nested=True, **ALONE)
    assert study.estimate.value == pytest.approx(study.chosen.cv)
    assert (study.nested.choices, study.nested.same_choice) == (["LinearRegression"] * 5, 1)


@pytest.mark.parametrize("cv", [5, "holdout"])
def test_the_leaderboard_tells_ties_from_losers(cv):
    models = {"a": Ridge(1.0), "b": Ridge(1.01), "mean": DummyRegressor(), "memory": KNeighborsRegressor(1)}
    study = fw.select(made_up(rows=600), "y", models=models, cv=cv, **ALONE)
    assert by_name(study)["mean"].tied_with_best is False
    assert study.best.tied_with_best
    against_trivial = study.comparisons[0]
    assert (against_trivial.b, against_trivial.leader) == ("trivial", study.chosen.name)
    assert against_trivial.difference == pytest.approx(study.chosen.cv - study.trivial.cv)
