"""--calibrate, --base-rate and --flag-rate, against known probabilities and counts."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import foldwise as fw
from foldwise.cli.entry import exit_code
from foldwise.models.calibration import learn_curve

QUICK = {"diagnose": False, "jobs": 1}


def loans(rows, seed=0, shift=0.0):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, rows))
    chance = expit(1.5 * a - b + shift)
    return pl.DataFrame({"a": a, "b": b, "y": (rng.random(rows) < chance).astype(int)}), chance


def flagged(outcome):
    return {each.code for each in outcome.findings if each.status == "flagged"}


def test_calibration_finds_the_true_chances_and_keeps_the_order(tmp_path):
    table, (new, chance) = loans(3000)[0], loans(2000, 1)
    timid = {"timid": LogisticRegression(C=1e-3, class_weight={0: 1, 1: 2})}
    before = fw.select(table, "y", models=timid, **QUICK)
    after = fw.select(table, "y", models=timid, calibrate=True, out=tmp_path / "run", **QUICK)
    raw, mended = (each.predict(new)["probability_1"].to_numpy() for each in (before, fw.load(tmp_path / "run")))
    assert np.abs(mended - chance).mean() < 0.02 < 0.1 < np.abs(raw - chance).mean()
    assert (np.argsort(raw) == np.argsort(mended)).all()
    assert after.test.metrics["auc"].value == before.test.metrics["auc"].value
    assert "--calibrate" in next(each.message for each in before.findings if each.code == "miscalibrated")
    assert "miscalibrated" not in flagged(after)
    assert after.result.calibration.log_loss_after < after.result.calibration.log_loss_before
    other = loans(2400, 2)[0]  # As many as it was trained on, since this penalty weakens with more rows.
    assert np.abs(after.model.fit(other, other["y"]).predict_proba(new)[:, 1] - chance).mean() < 0.03
    assert exit_code(["report", str(tmp_path / "run"), "--lang", "zh"]) == 0
    assert "已用折外数据校准" in (tmp_path / "run/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("distort", [lambda p: p**3, lambda p: np.round(p, 1), lambda p: 1 - p, lambda p: 0 * p + 0.3])
def test_the_curve_neither_makes_nor_parts_a_tie(distort):
    table, chance = loans(5000)
    score, y = distort(chance), table["y"].to_numpy().astype(float)
    mended = learn_curve(y, score, None, 1, 0)(score)
    assert roc_auc_score(y, mended) == roc_auc_score(y, score)
    assert len(np.unique(mended)) == len(np.unique(score))
    assert mended.mean() == pytest.approx(y.mean(), abs=0.002)


def test_a_bent_distortion_gets_a_bent_curve():
    table, chance = loans(20_000)
    score = 0.3 + 0.2 * chance
    mended = learn_curve(table["y"].to_numpy().astype(float), score, None, 1, 0)(score)
    assert np.abs(mended - chance).mean() < 0.012


def test_margins_become_probabilities():
    table, (new, chance) = loans(3000)[0], loans(2000, 1)
    study = fw.select(table, "y", models={"margins": RidgeClassifier()}, calibrate=True, **QUICK)
    assert np.abs(study.model.predict_proba(new)[:, 1] - chance).mean() < 0.02
    assert study.test.metrics["log_loss"].value < 0.55


def test_several_classes_keep_their_order_in_each_row():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    chances = softmax(2 * X, axis=1)
    y = (rng.random((4000, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    options = QUICK | {"task": "multiclass", "models": {"timid": LogisticRegression(C=2e-3)}}
    raw, mended = (
        fw.select(X[:3000], y[:3000], calibrate=asked, **options).model.predict_proba(X[3000:])
        for asked in (False, True)
    )
    assert (np.argsort(raw, axis=1) == np.argsort(mended, axis=1)).all()
    assert np.abs(mended - chances[3000:]).mean() < 0.025 < 0.05 < np.abs(raw - chances[3000:]).mean()


@pytest.mark.parametrize("more", [{}, {"calibrate": True, "refit": True}])
def test_a_base_rate_undoes_sampling_by_class(more):
    whole, (new, chance) = loans(30_000, shift=-4)[0], loans(20_000, 1, shift=-4)
    positives = whole.filter(y=1)
    sampled = pl.concat([positives, whole.filter(y=0).head(len(positives))])
    study = fw.select(sampled, "y", models=["linear"], base_rate=chance.mean(), flag_rate=0.1, **QUICK, **more)
    scored = study.predict(new)
    assert scored["probability_1"].mean() == pytest.approx(chance.mean(), rel=0.08)
    assert (scored["prediction"].cast(pl.String) == "1").mean() == pytest.approx(0.1, abs=0.02)
    counts = np.array(study.test.confusion.counts)
    assert counts[1].sum() / counts.sum() == pytest.approx(chance.mean())
    assert not flagged(study) & {"biased", "worse_than_trivial", "worse_than_validation", "miscalibrated"}
    summary = study.result.model
    score = summary.intercept + summary.coefficients["a"] * new["a"] + summary.coefficients["b"] * new["b"]
    assert scored["probability_1"].to_numpy() == pytest.approx(expit(score.to_numpy()))


def test_a_coarse_model_never_flags_more_than_its_share():
    rng = np.random.default_rng(0)
    grade = np.arange(2000) % 4
    y = rng.random(2000) < 0.1 + 0.2 * grade
    study = fw.select(grade[:, None], y, models={"tree": DecisionTreeClassifier()}, flag_rate=0.45, **QUICK)
    assert study.model.predict(np.arange(4)[:, None]).tolist() == [False, False, False, True]
    assert study.threshold.source == "flag_rate"
    assert "flag_rate_missed" in flagged(study)


@pytest.mark.parametrize(
    ("rate", "more", "threshold", "count"),
    [
        (0.3, {}, 7, 3),
        (0.5, {}, 7, 3),
        (0.6, {}, 5, 6),
        (0.05, {}, np.nextafter(9, 10), 0),
        (0.2, {"lower_is_positive": True}, 2, 2),
        (0.5, {"weight": [9] + [1] * 9}, 9, 9),
    ],
)
def test_evaluate_flags_as_many_as_the_rate_allows(rate, more, threshold, count):
    score = [9, 8, 7, 5, 5, 5, 4, 3, 2, 1]
    judged = fw.evaluate(target=[1, 0] * 5, score=score, flag_rate=rate, **more)
    (scores,) = judged.models.values()
    assert (scores.threshold, np.array(scores.confusion.counts)[:, 1].sum()) == (threshold, count)
    assert ("flag_rate_missed" in flagged(judged)) == (not more and rate in (0.5, 0.05))


def test_a_streamed_file_has_the_same_cut_off_at_every_level(tmp_path, capsys):
    table, chance = loans(60_000)
    table.with_columns(score=chance, side=pl.col("b") > 0).write_parquet(file := tmp_path / "scores.parquet")
    judged = fw.evaluate(file, "y", score="score", flag_rate=0.05, by="side", memory="1MB")
    cuts = {each.models["score"].threshold for each in (judged, *judged.by)}
    assert cuts == {np.sort(chance)[-3000]}
    line = ["evaluate", str(file), "--target", "y", "--score", "score", "--flag-rate", "0.05"]
    assert exit_code([*line, "--out", str(tmp_path / "run")]) == 0
    assert "which flags 5%" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("target", "options", "words"),
    [
        ("a", {"calibrate": True}, "predict --interval"),
        ("a", {"base_rate": 0.1}, "--base-rate"),
        ("a", {"flag_rate": 0.1}, "--flag-rate"),
        ("y", {"base_rate": 5}, "above 0 and below 1"),
        ("y", {"flag_rate": 0.1, "threshold": 0.3}, "each of them sets the cut-off"),
    ],
)
def test_what_would_mean_nothing_is_refused(target, options, words):
    with pytest.raises(fw.InputError, match=words):
        fw.select(loans(100)[0], target, **options)
