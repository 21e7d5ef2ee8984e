"""Diagnosis as `select` runs it."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression

import foldwise as fw
from foldwise.diagnosis import overall
from foldwise.diagnosis.curves import budget
from foldwise.workflows.select import running

ROWS = 240
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(ROWS, 3))
TARGETS = {
    "regression": 3 * X[:, 0] + X[:, 1] ** 2 + RANDOM.normal(0, 0.5, ROWS),
    "binary": RANDOM.random(ROWS) < expit(3 * X[:, 0]),
    "multiclass": np.array(["a", "b", "c"])[(2 * X + RANDOM.gumbel(size=X.shape)).argmax(axis=1)],
}
GROUP, WEIGHT = np.arange(ROWS) % 24, RANDOM.uniform(0.5, 2, ROWS)


def select(task="regression", **options):
    options = {"models": ["ridge"], "alpha": [1, 0.1, 0.01], "test_size": 0} | options
    if task == "multiclass":
        options["task"] = task
    return fw.select(X, TARGETS[task], **options)


def codes(study):
    return [step.code for step in study.diagnosis.next_steps]


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("regression", {"cv": "loo"}),
        ("regression", {"cv": "holdout", "metric": "r2"}),
        ("regression", {"repeats": 2, "weight": WEIGHT, "metric": "rmse"}),
        ("regression", {"time": np.arange(ROWS) // 2, "gap": 1, "metric": "mae"}),
        ("regression", {"cv": 20, "group": GROUP}),
        ("binary", {"metric": "gauc", "group": GROUP}),
        ("binary", {"metric": "f1", "time": np.arange(ROWS), "group": GROUP}),
        ("multiclass", {"metric": "accuracy", "repeats": 2}),
        ("multiclass", {"metric": "auc", "cv": "holdout", "weight": WEIGHT}),
    ],
)
def test_every_part_is_given_for_every_task_metric_and_scheme(task, options, monkeypatch):
    monkeypatch.setattr(budget, "LEAST_SECONDS", 100.0)
    study = select(task, **options)
    found, curve = study.diagnosis, study.diagnosis.learning_curve
    assert [f.message for f in study.findings if f.status == "error"] == []
    # The regression's target has a square, which ridge misses.
    assert found.verdict in (("underfit", "unclear") if task == "regression" else ("just_right",))
    assert curve.forecast.low <= curve.forecast.value <= curve.forecast.high
    assert curve.forecast.rows == 2 * curve.rows[-1]
    if options.get("cv") not in ("loo", 20):
        assert (curve.validation[-1], curve.train[-1]) == pytest.approx((study.chosen.cv, study.chosen.train))
    assert found.bias_variance.loss == ("squared" if task == "regression" else "brier")
    assert 0 < found.bias_variance.variance < found.bias_variance.error
    assert found.bias_variance_curve.values == found.validation_curves[0].values == [1, 0.1, 0.01]
    chosen = found.bias_variance_curve.values.index(study.chosen.params["alpha"])
    assert found.bias_variance_curve.terms[chosen].variance == pytest.approx(found.bias_variance.variance, rel=0.01)
    json.dumps(study.to_dict(), allow_nan=False)


def test_short_of_time_it_samples_and_says_so(monkeypatch):
    monkeypatch.setattr(budget, "LEAST_SECONDS", 0.0)
    study = select()
    assert study.diagnosis.learning_curve.validation[-1] == pytest.approx(study.chosen.cv)
    assert any("1 of 5 folds" in note for note in study.diagnosis.notes)


def test_underfitting_is_not_met_with_more_rows():
    study = select(baseline=0.25)
    assert (study.diagnosis.verdict, codes(study)[0]) == ("underfit", "add_family")
    assert codes(select(baseline=0.25, diagnose=False))[0] == "reduce_bias"
    assert "more_rows" not in codes(study)
    assert (study.diagnosis.bias_variance.noise, study.diagnosis.bias_variance.noise_source) == (0.25, "baseline")


def test_overfitting_is():
    random = np.random.default_rng(1)
    wide = random.normal(size=(120, 50))
    y = wide[:, :5].sum(axis=1) + random.normal(size=120)
    study = fw.select(wide, y, models=["linear"], baseline=1.0, test_size=0)
    assert (study.diagnosis.verdict, study.diagnosis.more_data) == ("overfit", "helps")
    assert codes(study)[:2] == ["add_family", "more_rows"]
    assert study.diagnosis.next_steps[0].options == {"models": ["linear", "lasso"]}


def test_each_degree_with_its_alphas_gives_both_curves():
    study = select(models=["polynomial"], degree=[1, 2, 3])
    degree, alpha = study.diagnosis.validation_curves
    assert (degree.parameter, degree.values, degree.simplest) == ("degree", [1, 2, 3], 1)
    assert (alpha.parameter, alpha.fixed["degree"]) == ("alpha", study.best.params["degree"])
    assert degree.cv[degree.best] == alpha.cv[alpha.best] == study.best.cv


def test_the_worst_row_keeps_its_line_its_label_and_its_cells(tmp_path):
    x = np.linspace(-3, 3, 100).round(2)
    status = np.where(x > 0, "bad", "good")
    status[97] = "good"
    pl.DataFrame({"loss": x, "status": status}).write_csv(tmp_path / "t.csv")
    found = fw.select(
        tmp_path / "t.csv", "status", models=["ridge"], alpha=[0.1], positive="bad", test_size=0
    ).diagnosis
    worst = found.worst_rows[0]
    assert (worst.line, worst.actual, worst.predicted, worst.features) == (99, "good", "bad", {"loss": "2.88"})


def test_the_most_confused_pair_comes_first():
    y = np.where(X[:, 0] > 0.5, "far", np.where(X[::-1, 2] > 0.7, "twin", "main"))
    study = fw.select(X, y, models=["ridge"], alpha=[0.01], metric="accuracy", test_size=0)
    pair, wrong = study.diagnosis.confused[0], (1 - study.chosen.cv) * ROWS
    assert (pair.actual, pair.predicted, pair.error_share) == ("twin", "main", pytest.approx(pair.rows / wrong))
    assert "separate_classes" in codes(study)


def test_rounding_in_an_exact_fit_is_not_error():
    found = fw.select(X, 1e6 * X.sum(axis=1), models=["linear"], test_size=0).diagnosis
    assert (found.slices, found.worst_rows, found.more_data, found.learning_curve.forecast) == ([], [], "no", None)


def test_without_diagnosis_verdicts_remain():
    found = select(diagnose=False).diagnosis
    assert found.verdict == "just_right"
    assert (found.learning_curve, found.bias_variance, found.validation_curves, found.slices) == (None, None, [], [])


class NeedsRows(LinearRegression):
    def fit(self, X, y):
        if len(y) < 150:
            raise ValueError("too few to fit")
        return super().fit(X, y)


def test_failed_refits_leave_a_note():
    found = select(models={"mine": NeedsRows()}, alpha=None).diagnosis
    assert (found.learning_curve, found.bias_variance, found.more_data) == (None, None, "unclear")
    assert any("too few to fit" in note for note in found.notes)


def test_past_the_deadline_parts_are_left_out_with_notes(monkeypatch):
    monkeypatch.setattr(running, "diagnose", lambda *args, **kw: overall.diagnose(*args, **kw | {"deadline": 0.0}))
    found = select().diagnosis
    assert (found.verdict, found.learning_curve) == ("just_right", None)
    assert sum("budget ran out" in note for note in found.notes) == 3


def test_a_broken_part_takes_no_other_down(monkeypatch):
    monkeypatch.setattr(overall, "search_segments", lambda *_: 1 / 0)
    study = select()
    assert [f.evidence for f in study.findings if f.code == "diagnosis_incomplete"] == [{"part": "segments"}]
    assert study.diagnosis.learning_curve is not None


def test_a_higher_degree_crushed_by_its_penalty_underfits():
    study = select(models=["polynomial"], degree=[2, 3], alpha=[1000, 0.001], diagnose=False)
    assert study.best.params["degree"] == 2
    assert [c.verdict for c in study.candidates if c.params.get("alpha") == 1000] == ["underfit", "underfit"]


def test_one_confused_pair_among_three_classes_is_a_step():
    y = np.where(X[:, 0] > 0.5, "far", np.where(X[::-1, 2] > 0.7, "twin", "main"))
    study = fw.select(X + 10 * (y == "far")[:, None], y, models=["ridge"], alpha=[0.01], test_size=0, diagnose=False)
    assert "far" not in {label for pair in study.diagnosis.confused for label in (pair.actual, pair.predicted)}
    assert "separate_classes" in codes(study)


def test_a_segment_names_its_loss_since_that_need_not_be_the_metric():
    y = X[:, 0] + np.random.default_rng(5).normal(size=len(X)) * np.where(X[:, 1] > np.median(X[:, 1]), 8, 1)
    study = fw.select(X, y + 9 * X[:, 2], models=["linear"], metric="rmse", test_size=0)
    step = next(step for step in study.diagnosis.next_steps if step.code == "fix_segment")
    assert "the squared error averages" in step.message


def test_a_large_target_keeps_its_digits_in_the_worst_rows():
    y = 123_456_789 + (1000 * TARGETS["regression"]).round()
    worst = fw.select(X, y, models=["linear"], test_size=0, diagnose=False).diagnosis.worst_rows
    assert [float(row.actual) for row in worst] == [y[row.line - 1] for row in worst]


def test_rows_of_several_files_are_told_apart(tmp_path):
    frame = pl.DataFrame({"x": X[:, 0], "file": X[:, 1], "y": TARGETS["regression"]})
    for number, part in enumerate(frame.iter_slices(ROWS // 2)):
        (tmp_path / f"part{number}").mkdir()
        part.write_csv(tmp_path / f"part{number}" / "t.csv")
    study = fw.select(f"{tmp_path}/*/t.csv", "y", models=["linear"], test_size=0, diagnose=False)
    sheet = study.errors(ROWS).with_columns(tag=pl.when(pl.int_range(ROWS) < 3).then(pl.lit("odd")))
    sheet.write_csv(tmp_path / "tags.csv")
    ranking = study.rank_tags(tmp_path / "tags.csv")
    assert (ranking.rows, ranking.sheet_error_share) == (ROWS, pytest.approx(1))
    assert ranking.tags[0].error_share == pytest.approx(sheet["loss"][:3].sum() / sheet["loss"].sum())
    assert "data.file" in sheet.columns
    with pytest.raises(fw.InputError, match="of elsewhere"):
        study.rank_tags(sheet.with_columns(file=pl.lit("elsewhere")))


def test_worst_rows_and_their_shares_follow_the_out_of_fold_predictions():
    study = select(weight=WEIGHT, diagnose=False)
    sheet = study.errors(ROWS).sort("line")
    error = WEIGHT * (TARGETS["regression"] - sheet["predicted"].to_numpy()) ** 2
    np.testing.assert_allclose(sheet["error_share"], error / error.sum())


def test_mistakes_are_those_at_the_tuned_cut_off():
    sheet = select("binary", metric="accuracy", cost="fn=9,fp=1", diagnose=False).errors()
    assert sheet["probability_of_actual"].max() > 0.5
    assert (sheet["actual"] != sheet["predicted"]).all()


def test_a_baseline_in_r2_becomes_noise_in_the_targets_units():
    terms = select(metric="r2", baseline=0.95).diagnosis.bias_variance
    assert terms.noise == pytest.approx(0.05 * TARGETS["regression"].var())
