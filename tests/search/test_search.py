"""The blend, racing, budgets, failures, and headlines without test rows."""

import os
import time

import numpy as np
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsRegressor

import foldwise as fw
from foldwise.search import racing
from foldwise.search.execution import local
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


@pytest.mark.usefixtures("small_forests")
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


def test_the_corrected_auc_ignores_the_level_of_each_folds_scores():
    """A huge penalty keeps the order within a fold, and leaves the intercept to set the order across folds."""
    X = np.random.default_rng(0).normal(size=(400, 2))
    y = X.sum(axis=1) > 1
    study = fw.select(X[:, :1], y, metric="auc", models="ridge", alpha=1e4, group=np.arange(400) // 7, **ALONE)
    assert study.estimate.value == pytest.approx(roc_auc_score(y, X[:, 0]), abs=0.02)


def test_the_corrected_auc_ignores_each_folds_share_of_positives():
    x = np.linspace(-1, 1, 200)
    fold = (x > 0) ^ (np.arange(200) % 10 == 0)
    study = fw.select(x, x > 0, metric="auc", models="ridge", alpha=1, fold_column=fold, **ALONE)
    assert study.estimate.value == 1


@pytest.mark.parametrize("metric", ["accuracy", "f1"])
def test_the_corrected_headline_is_that_of_the_tuned_cut_off(metric):
    """A cut-off can separate the classes, though no probability reaches one half."""
    x = np.random.default_rng(0).normal(size=300)
    study = fw.select(
        x, x > 0.6, metric=metric, models="ridge", alpha=10, fold_column=np.argsort(x).argsort() % 2, **ALONE
    )
    assert study.chosen.cv < 0.75
    assert study.estimate.value == pytest.approx(1, abs=0.05)


def test_a_tuned_cut_off_gains_nothing_on_noise():
    rng = np.random.default_rng(0)
    tables = [(rng.normal(size=40), np.arange(40) % 2) for _ in range(6)]
    studies = [fw.select(x, y, metric="accuracy", models="ridge", alpha=0.1, cv=2, **ALONE) for x, y in tables]
    assert np.mean([study.estimate.value for study in studies]) < 0.53


@pytest.mark.parametrize("cv", [10, "loo"])
def test_metrics_of_the_pooled_error_blend_alike(cv):
    X, y = noisy_copies(40, [4, 1, 1, 4])
    models = {f"reads {column}": Reads(column) for column in range(4)} | {"mix": "blend"}
    studies = [fw.select(X, y, models=models, cv=cv, metric=metric, **ALONE) for metric in ("mse", "adjusted_r2")]
    assert studies[0].chosen.params == studies[1].chosen.params
    assert studies[0].predictions.equals(studies[1].predictions)


def test_nesting_in_time_starts_where_the_past_can_be_split():
    X, y = noisy_copies(120, [1])
    month = np.arange(120) // 20
    study = fw.select(X, y, models=[Reads()], time=month, nested=True, **ALONE)
    errors = (X[:, 0] - y) ** 2
    assert study.nested.scores == pytest.approx([errors[month == m].mean() for m in range(2, 6)])
    assert study.estimate.value == pytest.approx(errors[month >= 2].mean())


def test_the_correction_draws_whole_groups():
    """Nine copies of each row say no more than the row."""
    X, y = noisy_copies(200, [1])
    rows = np.repeat(np.arange(200), 9)
    once = fw.select(X, y, models=[Reads()], **ALONE)
    copied = fw.select(X[rows], y[rows], models=[Reads()], group=rows, **ALONE)
    assert copied.estimate.se == pytest.approx(once.estimate.se, rel=0.15)


def test_a_blend_that_loses_to_the_single_pick_is_not_best():
    """The second model's errors cancel the first's in one fold and add to them in the other."""
    fold, y = np.arange(100) % 2, np.arange(100.0)
    X = y[:, None] + np.column_stack([np.ones(100), np.where(fold, 1.5, -3)])
    study = fw.select(X, y, models={"one": Reads(0), "two": Reads(1), "mix": "blend"}, fold_column=fold, **ALONE)
    assert (study.best.name, by_name(study)["blend"].status) == ("one", "ok")


def test_algorithms_are_compared_with_the_allowance_for_overlap():
    X, y = noisy_copies(100, [2.5])
    study = fw.select(X, y, models=[Reads()], **ALONE)
    differences = np.subtract(study.chosen.folds, study.trivial.folds)
    t = differences.mean() / np.sqrt((1 / 5 + 1 / 4) * differences.var(ddof=1))
    assert study.comparisons[0].p_value == pytest.approx(2 * stats.t.sf(abs(t), 4))
