"""Users' own metrics and scorers get all that ours get."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, PredefinedSplit, cross_val_score

import foldwise as fw
from foldwise.core.tasks import Task
from foldwise.metrics.declaration import METRICS, REGRESSION, metric
from foldwise.metrics.inference import bootstrap
from foldwise.metrics.own import metric_for
from foldwise.metrics.ranking.cutoffs import best_threshold
from foldwise.metrics.sample import Sample
from foldwise.metrics.summaries import MeanLoss

QUICK = {"diagnose": False, "jobs": 1}


@pytest.fixture
def few_replicates(monkeypatch):
    """scikit-learn's functions take a millisecond a call, and these tests read neither intervals nor the verdict."""
    drawn = bootstrap.resampled_values
    few = lambda metric, sample, unit, seed, most=0: drawn(metric, sample, unit, seed, 4)  # noqa: E731
    monkeypatch.setattr(bootstrap, "resampled_values", few)
    monkeypatch.setattr("foldwise.diagnosis.signal.resampled_values", few)


def line(rows=150, slope=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    return X, slope * X[:, 0] + rng.normal(size=rows)


def labelled(labels=("good", "bad"), rows=150):
    X, y = line(rows, 1.5)
    return X, np.array(labels)[np.digitize(y, [0.8] if len(labels) == 2 else [-0.8, 0.8])]


def absolute(truth, prediction, sample_weight=None):
    return np.average(abs(truth - prediction), weights=sample_weight)


def pinball_90(truth, prediction):
    return np.maximum(0.9 * (truth - prediction), 0.1 * (prediction - truth)).mean()


def test_cv_equals_cross_val_scores(few_replicates):
    (X, y), folds = line(), KFold(5)
    own = fw.Metric(sk.median_absolute_error)
    study = fw.select(X, y, models={"mine": Ridge()}, metric=own, cv=folds, test_size=0, **QUICK)
    theirs = cross_val_score(Ridge(), X, y, cv=folds, scoring="neg_median_absolute_error")
    assert study.chosen.cv == pytest.approx(-theirs.mean())
    assert (study.metric, study.better) == ("median_absolute_error", "lower")


@pytest.mark.parametrize(
    ("labels", "scorer"),
    [
        (("good", "bad"), sk.make_scorer(sk.f1_score, pos_label="good")),
        (("good", "bad"), sk.get_scorer("roc_auc")),
        (("good", "bad"), sk.make_scorer(sk.average_precision_score, response_method="predict_proba", pos_label="bad")),
        (("good", "bad"), sk.make_scorer(sk.hinge_loss, response_method="decision_function", greater_is_better=False)),
        ((1, 2), sk.get_scorer("recall")),
        (("c", "a", "b"), sk.get_scorer("neg_log_loss")),
    ],
)
def test_a_scorer_gives_scikit_learns_value_without_its_sign(labels, scorer, few_replicates):
    (X, y), fold = labelled(labels), np.arange(150) % 3
    model = LogisticRegression()
    study = fw.select(X, y, models={"mine": model}, metric=scorer, fold_column=fold, test=(X, y), **QUICK)
    theirs = cross_val_score(model, X, y, cv=PredefinedSplit(fold), scoring=scorer).mean()
    assert study.chosen.cv == pytest.approx(abs(theirs))
    assert study.better == ("lower" if theirs < 0 else "higher")
    assert study.estimate.value == study.test.metrics[study.metric].value


@pytest.mark.parametrize("given", [fw.metrics.mae, fw.metrics.scorer("mae")])
def test_our_function_or_scorer_is_our_metric(given):
    assert metric_for(given, Task.REGRESSION) is METRICS["mae"]


@pytest.mark.parametrize("seed", range(3))
def test_on_noise_the_best_constant_is_no_signal(seed):
    X, y = line(300, 0.0, seed)
    constant = DummyRegressor(strategy="quantile", quantile=0.9)
    study = fw.select(X, y, models={"constant": constant}, metric=fw.Metric(pinball_90), **QUICK)
    assert study.diagnosis.verdict == "no_signal"
    assert study.trivial.cv == pytest.approx(study.chosen.cv, rel=0.02)


def test_the_best_constant_is_found_under_the_metric():
    y, weight = np.random.default_rng(0).lognormal(size=(2, 501))
    sample = Sample(Task.REGRESSION, y, y)
    assert metric_for(fw.Metric(pinball_90), sample.task).best_constant(sample) == [np.sort(y)[450]]
    weighted = metric_for(fw.Metric(absolute), sample.task).best_constant(Sample(sample.task, y, y, weight))
    assert weighted == [np.quantile(y, 0.5, weights=weight, method="inverted_cdf")]
    relative = fw.Metric(lambda truth, prediction: np.mean(np.log(truth / prediction) ** 2))
    assert metric_for(relative, sample.task).best_constant(sample) == pytest.approx(np.exp(np.log(y).mean()), rel=1e-5)


def cost(truth, prediction):
    return np.mean(5 * ((truth == "bad") & (prediction == "good")) + ((truth == "good") & (prediction == "bad")))


def test_a_metric_of_labels_tunes_the_cut_off_and_the_constant():
    X, y = labelled()
    sample = Sample(Task.BINARY, 1.0 * (y == "bad"), 1 / (1 + np.exp(-X[:, 0])))
    own = metric_for(fw.Metric(cost, needs="labels"), sample.task, ["good", "bad"])
    assert best_threshold(sample, own) == best_threshold(sample, cost={"fn": 5, "fp": 1})
    assert own.best_constant(sample) >= 0.5 > sample.y.mean()


def test_evaluate_gives_an_interval_a_test_and_a_gate_near_our_own():
    (X, y), weight = line(400), np.tile([1.0, 3.0], 200)
    models = {"fit": X[:, 0], "none": np.zeros(400)}
    own = fw.Metric(absolute, name="Gap")
    result = fw.evaluate(target=y, pred=models, weight=weight, metrics=[own], require="Gap<=1")
    ours, theirs = (result.models["fit"].metrics[name] for name in ("mae", "Gap"))
    assert theirs.value == pytest.approx(ours.value)
    assert (theirs.low, theirs.high) == pytest.approx((ours.low, ours.high), abs=0.03)
    pairs = {pair.metric: pair for pair in result.comparisons}
    assert pairs["Gap"].leader == "fit"
    assert pairs["Gap"].low == pytest.approx(pairs["mae"].low, abs=0.02)
    assert [(each.subject, each.holds) for each in result.requirements] == [("fit", True), ("none", False)]


def test_a_streamed_file_gives_the_function_its_labels_and_the_same_result(tmp_path):
    X, y = labelled(rows=30_000)
    pl.DataFrame({"y": y, "p": 1 / (1 + np.exp(-X[:, 0]))}).write_csv(tmp_path / "t.csv")
    options = {"score": "p", "positive": "bad", "metrics": [fw.Metric(cost, needs="labels")]}
    found = fw.evaluate(tmp_path / "t.csv", "y", memory="1MB", **options).models["p"].metrics["cost"]
    assert found.value == pytest.approx(cost(y, np.where(X[:, 0] >= 0, "bad", "good")))
    assert found.low < found.value < found.high


def test_scores_come_with_a_truth_of_ones_for_the_positive_class(few_replicates):
    X, y = labelled()
    own = {"mine": fw.Metric(sk.roc_auc_score, "higher", "scores"), "auc": sk.get_scorer("roc_auc")}
    found = fw.evaluate(target=y, score=-X[:, 0], positive="bad", lower_is_positive=True, metrics=own)
    values = [found.models["score"].metrics[name].value for name in ("auc", "mine", "own_auc")]
    assert values == pytest.approx([sk.roc_auc_score(y == "bad", X[:, 0])] * 3)


@pytest.mark.parametrize("truth", [[0, 1, 1, 0], [False, True, True, False], [0.0, 1.0, 1.0, 0.0], [1] * 4, "file"])
def test_labels_keep_their_type(truth, tmp_path, few_replicates):
    table = pl.DataFrame({"y": [0, 1, 1, 0] if truth == "file" else truth, "p": [0.1, 0.9, 0.2, 0.8]})
    table.write_csv(tmp_path / "t.csv")
    found = fw.Metric(lambda y, p: np.sum((y == 1) & (p == 1)) / np.sum(y == 1), "higher", "labels", "found")
    result = fw.evaluate(tmp_path / "t.csv" if truth == "file" else table, "y", score="p", metrics=[found])
    assert result.models["p"].metrics["found"].value == 0.5


def test_a_function_gets_the_allowances_for_a_rare_class_and_heavy_tails():
    truth = np.arange(400) < 8
    balanced = fw.Metric(lambda y, p: (np.mean(p[y]) + np.mean(~p[~y])) / 2, "higher", "labels", "mine")
    found = fw.evaluate(target=truth, score=0.9 * (np.arange(400) > 396), metrics=[balanced]).models["score"].metrics
    assert found["mine"].high == pytest.approx((3 / 11 + 389 / 392) / 2, abs=0.01)
    errors = np.r_[np.ones(999), 1000.0]
    gap = fw.evaluate(target=errors, pred=0 * errors, task="regression", metrics=[fw.Metric(absolute)]).models["pred"]
    assert gap.metrics["absolute"].high >= (999 + 5 * 999) / 1000


def test_a_level_on_which_the_function_fails_is_undefined():
    def slope(truth, prediction):
        return float(truth[1] - truth[0]) + float(prediction.mean())

    result = fw.evaluate(target=[1, 2, 3, 4], pred=[1, 2, 3, 5], by=list("aaab"), metrics=[fw.Metric(slope)])
    assert 'The metric "slope" failed on 1 rows with IndexError' in result.by[1].models["pred"].metrics["slope"].reason


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (fw.Metric(lambda y, p: 1 / 0, name="mine"), '"mine" failed on .* ZeroDivisionError'),
        (fw.Metric(lambda y, p: abs(y - p), name="mine"), '"mine" returned a value of type ndarray'),
        (fw.Metric(lambda y, p: "0.5", name="mine"), '"mine" returned a value of type str'),
        (fw.Metric(lambda y, p: None, name="mine"), '"mine" returned a value of type NoneType'),
        (fw.Metric(cost, needs="labels"), '"cost" needs classes'),
        (sk.max_error, '"max_error" does not say whether lower or higher'),
        (3, '"3" is no metric'),
    ],
)
def test_a_broken_metric_is_named(given, words):
    X, y = line(40)
    with pytest.raises(fw.InputError, match=words):
        fw.select(X, y, models="linear", metric=given, **QUICK)
    with pytest.raises(fw.InputError, match=words):
        fw.evaluate(target=y, pred=X[:, 0], metrics=[given])


@pytest.mark.parametrize(
    ("given", "options", "words"),
    [
        (fw.Metric(sk.r2_score), {}, '"r2_score" .* would choose the worst model'),
        (sk.make_scorer(absolute), {}, '"absolute" .* would choose the worst model'),
        (fw.Metric(lambda y, p: 0.0, name="mine"), {}, '"mine" gives perfect and wrong predictions the same'),
        (fw.Metric(lambda y, p: np.nan, name="mine"), {}, '"mine" gave no finite number'),
        (fw.Metric(pinball_90), {"weight": np.arange(1, 41)}, '"pinball_90" takes no sample_weight'),
    ],
)
def test_a_metric_that_cannot_choose_is_refused(given, options, words):
    with pytest.raises(fw.InputError, match=words):
        fw.select(*line(40), models="linear", metric=given, **options, **QUICK)


def test_a_run_has_its_verdict_curves_and_report_and_opens_without_the_function(tmp_path):
    X, y = line(200, 2.0)
    gain = fw.Metric(lambda truth, prediction: 5 - absolute(truth, prediction), "higher", name="margin <b>")
    study = fw.select(X, y, models="linear", metric=gain, champion=X[:, 1], jobs=1)
    assert study.diagnosis.verdict == "just_right"
    assert study.diagnosis.learning_curve.metric == "margin <b>"
    assert not [finding for finding in study.findings if finding.status == "error"]
    assert {pair.leader for pair in study.comparisons} == {"linear"}
    study.save(tmp_path / "study")
    fw.evaluate(target=y, pred={"a": X[:, 0], "b": 2 * X[:, 0]}, metrics=[gain], out=tmp_path / "judged")
    for run in ("study", "judged"):
        loaded = fw.load(tmp_path / run)
        loaded.report(tmp_path / "report.html")
        assert "argin &lt;b&gt;" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert fw.load(tmp_path / "study").estimate == study.estimate
    assert loaded.to_dict()["metrics"] == {"margin <b>": "higher"}


def test_a_metric_of_ours_is_declared_in_one_place(monkeypatch):
    def declare():
        def capped_at(cap=1.0):
            source = MeanLoss(lambda y, p: np.minimum(abs(y - p), float(cap)))
            return {"source": source, "rows": source.rows, "bounds": (0.0, float(cap))}

        @metric(**capped_at(), parameters=("cap",), vary=capped_at, needs="values", tasks=REGRESSION, better="lower")
        def capped_error(loss):
            """The mean absolute error, of which no row adds more than the cap."""
            return loss.mean

    monkeypatch.setitem(METRICS, "capped_error", None)  # So that it is taken out again.
    declare()
    X, y = line()
    errors = abs(y - X[:, 0])
    assert fw.metrics.capped_error(y, X[:, 0]) == pytest.approx(errors.clip(max=1).mean())
    found = fw.evaluate(target=y, pred=X[:, 0], metrics="capped_error@2").models["pred"].metrics
    assert found["capped_error"].low < errors.clip(max=1).mean() < found["capped_error"].high
    assert found["capped_error@2"].value == pytest.approx(errors.clip(max=2).mean())
    study = fw.select(X, y, models="linear", metric=fw.metrics.capped_error, **QUICK)
    assert study.metric == "capped_error"
    assert study.chosen.cv < study.trivial.cv
