"""Folds and test rows that the user decides: a splitter, pairs of rows, or a column of roles."""

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as ms
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

import foldwise as fw

ROWS = 120
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(ROWS, 2)), columns=["a", "b"])
Y = X["a"].to_numpy() + RANDOM.normal(size=ROWS)
GROUP = RANDOM.permutation(ROWS) % 12
DRAWN = [(RANDOM.integers(0, 80, 80), np.arange(80, 100)), (RANDOM.integers(20, 120, 80), np.arange(20))]
QUICK = {"models": ["linear"], "diagnose": False, "jobs": 1}


def fold_errors(cv, groups=None):
    return -ms.cross_val_score(LinearRegression(), X, Y, cv=cv, groups=groups, scoring="neg_mean_squared_error")


def rows_of(study, split):
    return sorted(study.predictions.filter(split=split)["row"])


def flagged(result):
    return {finding.code for finding in result.findings if finding.status == "flagged"}


@pytest.mark.parametrize(
    "cv",
    [
        ms.KFold(4),
        ms.RepeatedKFold(n_splits=3, n_repeats=2, random_state=1),
        ms.ShuffleSplit(4, train_size=0.4, test_size=0.3, random_state=2),
        ms.TimeSeriesSplit(3, max_train_size=25, gap=2),
        ms.PredefinedSplit(np.arange(ROWS) % 4 - 1),
        ms.GroupKFold(3),
        ms.GroupShuffleSplit(3, random_state=0),
        DRAWN,
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_the_folds_are_scikit_learns(cv):
    group = GROUP if "Group" in type(cv).__name__ else None
    study = fw.select(X, Y, cv=cv, group=group, test_size=0, **QUICK | {"models": ["linear", LinearRegression()]})
    for candidate in study.candidates:
        assert candidate.folds == pytest.approx(fold_errors(cv, group))


def test_a_stratified_splitter_sees_the_users_labels():
    labels, cv = np.where(Y > 0.5, "bad", "good"), ms.StratifiedKFold(3, shuffle=True, random_state=0)
    study = fw.select(X, labels, models=[LogisticRegression()], cv=cv, metric="auc", test_size=0, diagnose=False)
    assert study.chosen.folds == pytest.approx(
        ms.cross_val_score(LogisticRegression(), X, labels, cv=cv, scoring="roc_auc")
    )


def test_the_test_rows_of_a_series_are_its_last():
    assert rows_of(fw.select(X, Y, cv=ms.TimeSeriesSplit(3), **QUICK), "test") == list(range(96, ROWS))


def test_a_splitter_sees_the_rows_in_order_of_time():
    study = fw.select(X[::-1], Y[::-1], time=-np.arange(ROWS), cv=ms.TimeSeriesSplit(3), test_size=0, **QUICK)
    assert study.chosen.folds == pytest.approx(fold_errors(ms.TimeSeriesSplit(3)))


def test_listed_rows_keep_their_places_when_rows_are_dropped():
    y = np.where(np.arange(ROWS) < 10, np.nan, Y)
    study = fw.select(X, y, cv=iter([(np.arange(100), np.arange(100, ROWS))]), **QUICK)
    assert (rows_of(study, "validation"), study.test) == (list(range(100, ROWS)), None)


@pytest.mark.parametrize("cv", [ms.ShuffleSplit(3), ms.RepeatedKFold(n_splits=2, n_repeats=2), DRAWN])
def test_a_whole_study_runs_on_unusual_folds_and_repeats_itself(cv):
    options = {"models": ["linear", Ridge(), "blend"], "cv": cv, "test_size": 0, "nested": True, "jobs": 1}
    study = fw.select(X, Y, **options)
    assert not [finding for finding in study.findings if finding.status == "error"]
    assert study.estimate.low < 1 < study.estimate.high
    assert fw.select(X, Y, **options, diagnose=False).chosen.folds == study.chosen.folds


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cv": [(np.arange(80), np.arange(70, 100))]}, "10 row.* also trains on"),
        ({"cv": [(np.arange(80), [500])]}, "not a pair"),
        ({"cv": [(np.arange(80), [])]}, "no validation rows"),
        ({"cv": []}, "no fold"),
        ({"cv": ms.KFold}, "cv"),
        ({"cv": ms.GroupKFold(3)}, "needs groups"),
        ({"cv": ms.KFold(3), "group": GROUP}, "among both"),
        ({"cv": ms.KFold(3), "time": np.arange(ROWS)}, "earlier"),
        ({"cv": ms.KFold(3), "repeats": 2}, "--repeats"),
        ({"cv": ms.StratifiedKFold(3)}, "StratifiedKFold cannot split"),
        ({"cv": ms.PredefinedSplit([0, 1])}, "2 rows"),
        ({"fold_column": ["train", "valid", "tset"] * 40}, "tset"),
        ({"fold_column": ["valid", "test"] * 60}, "no row for training"),
        ({"fold_column": ["train", "test"] * 60, "test_size": 0.1}, "already marks"),
        ({"fold_column": ["train", "valid"] * 60, "cv": 3}, "--cv"),
        ({"fold_column": ["train", "valid"] * 60, "champion": Y}, "leave none"),
        ({"fold_column": ["train", "test"] * 60, "time": np.arange(ROWS)}, "later"),
    ],
)
def test_folds_that_would_mislead_are_refused(options, words):
    with pytest.raises(fw.InputError, match=words):
        fw.select(X, Y, **QUICK, **options)


@pytest.mark.parametrize(
    "names", [("train", "valid", "test"), ("Training set", "DEV", "hold-out"), ("训练集", "验证集", "测试集")]
)
def test_a_column_of_roles_means_those_roles(names):
    study = fw.select(X, Y, fold_column=np.repeat(names, [70, 30, 20]), **QUICK)
    assert (rows_of(study, "validation"), rows_of(study, "test")) == (list(range(70, 100)), list(range(100, ROWS)))
    assert study.chosen.cv == pytest.approx(fold_errors([(np.arange(70), np.arange(70, 100))])[0])
    assert study.model.predict(X) == pytest.approx(LinearRegression().fit(X[:100], Y[:100]).predict(X))


@pytest.mark.parametrize(
    "options",
    [{"fold_column": ["train"] * 99 + ["test"] * 21, "cv": 3}, {"fold_column": ["0", "1", "2"] * 33 + ["test"] * 21}],
)
def test_rows_marked_test_stay_out_of_the_folds(options):
    study = fw.select(X, Y, **QUICK, **options)
    assert (study.split.folds, rows_of(study, "validation"), study.rows.test) == (3, list(range(99)), 21)


def test_arrays_of_weights_and_groups_go_with_given_test_rows():
    weight, given = np.exp(Y), {"test": (X[90:], Y[90:]), **QUICK}
    errors = (LinearRegression().fit(X[:90], Y[:90], weight[:90]).predict(X[90:]) - Y[90:]) ** 2
    alone = fw.select(X[:90], Y[:90], weight=weight[:90], group=GROUP[:90], refit=True, **given)
    assert alone.estimate.value == pytest.approx(errors.mean())
    assert "test_role_missing" in flagged(alone)
    whole = fw.select(X[:90], Y[:90], weight=weight, **given)
    assert whole.estimate.value == pytest.approx(np.average(errors, weights=weight[90:]))


def test_indexes_at_odds_are_flagged_and_others_are_not():
    y, shuffled = pd.Series(Y), X.sample(frac=1, random_state=0)
    assert "index_mismatch" in flagged(fw.select(shuffled, y, **QUICK))
    assert "index_mismatch" in flagged(fw.select(X, y, weight=np.exp(y).sort_values(), **QUICK))
    assert "index_mismatch" in flagged(fw.select(X[:90], y[:90], test=(X[90:], y[90:][::-1]), **QUICK))
    assert "index_mismatch" not in flagged(fw.select(shuffled, y[shuffled.index], **QUICK))
    assert "index_mismatch" not in flagged(fw.select(X[20:], pd.Series(Y[20:]), **QUICK))


def test_indexes_at_odds_are_named_in_evaluate_and_the_metrics():
    y, guess = pd.Series(Y), X["a"].sort_values()
    assert "index_mismatch" in flagged(fw.evaluate(target=y, pred=guess))
    assert "index_mismatch" in flagged(fw.evaluate(X.assign(y=y), "y", pred={"old": X["b"], "new": guess}))
    assert "index_mismatch" not in flagged(fw.evaluate(target=y, pred=X["a"]))
    with pytest.warns(UserWarning, match="indexes of prediction and truth") as said:
        fw.metrics.auc(y > 0, guess)
    assert said[0].filename == __file__
