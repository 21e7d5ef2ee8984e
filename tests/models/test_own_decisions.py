"""A user's classifier decides as its own `predict` does, in the folds, the test and the model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import FixedThresholdClassifier, KFold, LeaveOneOut, cross_val_predict, cross_val_score
from sklearn.svm import LinearSVC

import foldwise as fw

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"x": RANDOM.normal(size=120)})
NOISY = X.x.to_numpy() + RANDOM.normal(size=120)


class Cautious(LogisticRegression):
    def predict(self, X):
        return self.classes_[(self.predict_proba(X) * [1, 5, 1]).argmax(axis=1)]


def select(estimator, X, y, **options):
    return fw.select(X, y, models={"mine": estimator}, **{"diagnose": False, "jobs": 1, **options})


def test_leave_one_out_scores_at_the_estimators_cut_off():
    estimator, rows, y = FixedThresholdClassifier(LogisticRegression(), threshold=0.15), X[:30], NOISY[:30] > 0.6
    study = select(estimator, rows, y, cv="loo", metric="f1", test_size=0)
    assert study.chosen.cv == pytest.approx(f1_score(y, cross_val_predict(estimator, rows, y, cv=LeaveOneOut())))


def test_a_predict_among_several_classes_is_kept(tmp_path):
    y = np.array(["a", "b", "c"])[np.digitize(NOISY, [-0.3, 0.3])]
    study = select(Cautious(), X.assign(y=y)[:90], "y", test=X.assign(y=y)[90:], cv=KFold(3), metric="accuracy")
    fitted = Cautious().fit(X[:90], y[:90])
    assert study.chosen.cv == pytest.approx(cross_val_score(Cautious(), X[:90], y[:90], cv=KFold(3)).mean())
    assert study.estimate.value == pytest.approx(fitted.score(X[90:], y[90:]))
    own = fitted.predict(X[90:]).tolist()
    assert study.model.predict(X[90:]).tolist() == list(study.predict(X[90:])["prediction"]) == own
    validated = cross_val_predict(Cautious(), X[:90], y[:90], cv=KFold(3)).tolist()
    assert study.predictions["prediction"].to_list() == validated + own
    assert study.model.predict_proba(X[90:]) == pytest.approx(fitted.predict_proba(X[90:]))


def test_margins_are_not_said_to_have_a_log_loss():
    study = select(LinearSVC(), X, NOISY > 0, cv=2, metric="auc", diagnose=True)
    (finding,) = (each for each in study.findings if each.code == "no_signal")
    assert "log loss" not in finding.message
