"""Our scorers inside scikit-learn's wrappers, with metadata routing on and off."""

import numpy as np
import pytest
import sklearn
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeCV
from sklearn.model_selection import GridSearchCV, GroupKFold, TunedThresholdClassifierCV, cross_validate

from foldwise import InputError, metrics

RNG = np.random.default_rng(0)
X, WEIGHT = RNG.normal(size=(120, 2)), RNG.lognormal(size=120)
VALUES = 1.5 * X[:, 0] + RNG.normal(size=120)
Y = np.where(VALUES > 0.8, "bad", "good")


@pytest.fixture(params=[False, True], ids=["plain", "routed"])
def asking(request):
    """Has an estimator or a scorer of scikit-learn's ask for weights, where it must."""

    def ask(part):
        if not request.param:
            return part
        return (getattr(part, "set_fit_request", None) or part.set_score_request)(sample_weight=True)

    with sklearn.config_context(enable_metadata_routing=request.param):
        yield ask


def tuned(scoring, model=None, **weights):
    return TunedThresholdClassifierCV(model or LogisticRegression(), scoring=scoring, cv=2, thresholds=12).fit(
        X, Y, **weights
    )


@pytest.mark.parametrize(
    ("ours", "function", "arguments"),
    [
        (metrics.scorer("fbeta", positive="bad", beta=2), sk.fbeta_score, {"pos_label": "bad", "beta": 2}),
        (metrics.scorer("error_rate"), sk.zero_one_loss, {"greater_is_better": False}),
    ],
)
def test_a_cut_off_is_tuned_as_by_scikit_learns_scorer(asking, ours, function, arguments):
    weights = {"sample_weight": WEIGHT} if sklearn.get_config()["enable_metadata_routing"] else {}
    found, expected = (
        tuned(scoring, asking(LogisticRegression()), **weights)
        for scoring in (ours, asking(sk.make_scorer(function, **arguments)))
    )
    assert (found.best_threshold_, found.best_score_) == pytest.approx((expected.best_threshold_, expected.best_score_))


def test_a_cut_off_at_which_the_metric_is_undefined_never_wins():
    assert tuned(metrics.scorer("mcc")).best_threshold_ == tuned("matthews_corrcoef").best_threshold_


def test_a_metric_that_no_cut_off_changes_cannot_tune_one():
    with pytest.raises(InputError, match="does not depend on the cut-off"):
        tuned(metrics.scorer("auc"))


def test_weights_reach_a_scorer_in_a_search(asking):
    scoring = {"ours": metrics.scorer("log_loss"), "theirs": asking(sk.get_scorer("neg_log_loss"))}
    search = GridSearchCV(asking(LogisticRegression()), {"C": [0.1, 1]}, scoring=scoring, refit="ours", cv=2)
    results = search.fit(X, Y, sample_weight=WEIGHT).cv_results_
    assert results["mean_test_ours"] == pytest.approx(results["mean_test_theirs"])


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_estimators_that_search_by_themselves_take_a_scorer(asking):
    ridges = [
        RidgeCV([0.1, 10, 100], scoring=s).fit(X, VALUES) for s in (metrics.scorer("mae"), "neg_mean_absolute_error")
    ]
    assert ridges[0].best_score_ == pytest.approx(ridges[1].best_score_)
    ours, theirs = (LogisticRegressionCV(Cs=3, cv=2, scoring=s).fit(X, Y) for s in (metrics.scorer("auc"), "roc_auc"))
    assert ours.scores_["good"] == pytest.approx(theirs.scores_["good"])


def test_routing_brings_groups_and_can_keep_weights_away():
    groups = np.arange(120) // 20
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = metrics.scorer("gauc", positive="bad").set_score_request(sample_weight=False)
        model = LogisticRegression().set_fit_request(sample_weight=True)
        options = {"params": {"groups": groups, "sample_weight": WEIGHT}, "return_estimator": True}
        found = cross_validate(model, X, Y, cv=GroupKFold(2), scoring=scorer, return_indices=True, **options)
    rows = found["indices"]["test"][0]
    score = found["estimator"][0].predict_proba(X[rows])[:, 0]
    aucs = [
        sk.roc_auc_score(Y[rows][own] == "bad", score[own]) for own in groups[rows] == np.unique(groups[rows])[:, None]
    ]
    assert found["test_score"][0] == pytest.approx(np.mean(aucs))
