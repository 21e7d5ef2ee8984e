"""`fw.plot`: valid charts of the result's own numbers, and clear errors."""

import json
from dataclasses import replace

import altair as alt
import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, roc_auc_score

import foldwise as fw
from foldwise.core.results.diagnosis import BiasVariance, BiasVarianceCurve, ValidationCurve
from foldwise.plot.scored import MOST_POINTS

FIGURES = {
    "binary": "split leaderboard differences validation_curve coefficient_path learning_curve bias_variance worst_rows",
    "evaluation": "confusion score_distribution roc pr ks gain capture lift calibration auc_by_group",
    "regression": "predicted_actual actual_expected residuals residual_distribution fitted_curve segments",
    "drift": "psi_by_column psi_by_period",
    "multiclass": "importance effects",
}
CASES = [(kind, name) for kind, names in FIGURES.items() for name in names.split()]


def rows_of(chart):
    spec = chart.to_dict(validate=False)
    return spec["datasets"][spec["data"]["name"]]


def test_every_figure_has_a_case():
    drawn_elsewhere = {"bins", "psi_by_bin", "bias_variance_curve", "shift_effects", "metric_by_level"}
    assert {name for _, name in CASES} | drawn_elsewhere == set(fw.plot.__all__)


@pytest.mark.parametrize(("kind", "name"), CASES)
def test_a_figure_is_valid_vega_lite_and_strict_json(request, kind, name):
    chart = getattr(fw.plot, name)(request.getfixturevalue(kind))
    assert isinstance(chart, alt.TopLevelMixin)
    assert json.loads(json.dumps(chart.to_dict(validate=True), allow_nan=False)).keys() & {"layer", "concat"}


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<svg"), ("pdf", b"%PDF")])
def test_a_chart_saves_as_a_picture(evaluation, tmp_path, suffix, start):
    fw.plot.roc(evaluation).save(tmp_path / f"roc.{suffix}")
    assert (tmp_path / f"roc.{suffix}").read_bytes().startswith(start)


def test_charts_can_be_put_side_by_side(evaluation):
    assert len((fw.plot.roc(evaluation) | fw.plot.pr(evaluation)).to_dict()["hconcat"]) == 2


def test_a_chart_can_be_made_to_zoom(evaluation):
    assert [param["bind"] for param in fw.plot.roc(evaluation).interactive().to_dict()["params"]] == ["scales"]


def test_models_share_the_roc_chart_and_each_line_has_its_auc(evaluation, predictions):
    rows = rows_of(fw.plot.roc(evaluation))
    for model in ("old", "new"):
        fpr, tpr = zip(*[(row["fpr"], row["tpr"]) for row in rows if row["series"] == model], strict=True)
        expected = roc_auc_score(predictions["y"] == "yes", predictions[model])
        assert abs(np.trapezoid(tpr, fpr)) == pytest.approx(expected, abs=2e-3)


def test_the_confusion_matrix_has_the_truth_in_rows(evaluation, predictions):
    chart = fw.plot.confusion(evaluation, model="new")
    assert chart.to_dict()["layer"][0]["encoding"]["y"]["field"] == "actual"
    cells = {(row["actual"], row["predicted"]): row["rows"] for row in rows_of(chart)}
    expected = confusion_matrix(predictions["y"], np.where(predictions["new"] >= 0.5, "yes", "no"))
    assert [[cells[actual, called] for called in ("no", "yes")] for actual in ("no", "yes")] == expected.tolist()


def test_a_long_curve_is_thinned_but_keeps_its_ends_and_its_spike(evaluation):
    depth = np.linspace(0, 1, 100_001)
    lift = np.where(np.arange(depth.size) == 12_345, 99.0, 1.0)
    scores = replace(evaluation.models["new"], curves={"gain": {"depth": depth, "lift": lift}})
    rows = rows_of(fw.plot.lift(replace(evaluation, models={"new": scores})))
    assert len(rows) < MOST_POINTS + 10
    assert (rows[0]["depth"], rows[-1]["depth"], max(row["lift"] for row in rows)) == (0, 1, 99)


def test_values_far_from_zero_stay_apart():
    actual = 1e9 + np.arange(20.0)
    rows = rows_of(fw.plot.predicted_actual(fw.evaluate(target=actual, pred=actual + 0.5)))
    assert sorted(row["actual"] for row in rows) == actual.tolist()


def test_a_keyword_names_one_panel(drift, evaluation):
    assert fw.plot.psi_by_bin(drift, column="a.b[0]").title == "PSI by bin: a.b[0]"
    with pytest.raises(fw.InputError, match=r'no "psi_by_bin" figure for "age".*a\.b\[0\]'):
        fw.plot.psi_by_bin(drift, column="age")
    with pytest.raises(fw.InputError, match='Choose from "old", "new"'):
        fw.plot.confusion(evaluation, model="newer")


def test_the_parts_of_a_diagnosis_are_drawn_alone():
    terms = [
        BiasVariance("squared", bias + 1 / bias + 1, 1 / bias, bias + 1, bias, 1.0, "truth") for bias in (4.0, 1.0, 0.5)
    ]
    chart = fw.plot.bias_variance_curve(BiasVarianceCurve("degree", [1, 2, 3], terms))
    assert chart.description.startswith("The total is least at degree = 2;")
    assert [row["value"] for row in rows_of(fw.plot.bias_variance(terms[0]))] == [4, 0.25, 1]
    scores = np.array([3.0, 1.0, 2.0])
    curve = ValidationCurve("tree", "max_depth", [1, 5, None], scores / 2, scores, scores / 10, best=1, simplest=1)
    assert "max_depth = 5" in fw.plot.validation_curve(curve).description


def test_a_chart_speaks_chinese(evaluation):
    assert fw.plot.lift(evaluation, lang="zh").title == "提升度曲线"


@pytest.mark.parametrize("name", fw.plot.__all__)
def test_a_figure_that_does_not_apply_says_what_it_needs(evaluation, drift, name):
    with pytest.raises(fw.InputError, match=f'Cannot draw "{name}" from this result: it needs '):
        getattr(fw.plot, name)(evaluation if name.startswith("psi") else drift)


def test_other_mistakes_are_named(evaluation):
    with pytest.raises(fw.InputError, match="from a dict"):
        fw.plot.roc({})
    with pytest.raises(fw.InputError, match='no language "fr"'):
        fw.plot.roc(evaluation, lang="fr")


def test_a_difference_is_drawn_from_the_leaders_side(evaluation, predictions):
    (row,) = rows_of(fw.plot.differences(evaluation, metric="auc"))
    old, new = (roc_auc_score(predictions["y"] == "yes", predictions[name]) for name in ("old", "new"))
    assert (row["label"], row["value"]) == ("new − old", pytest.approx(new - old, abs=1e-6))
    assert 0 < row["low"] < row["value"] < row["high"]


@pytest.mark.parametrize("led", [False, True])
def test_a_grey_line_for_the_trivial_predictor_is_squared_with_the_verdict(binary, led):
    comparisons = [replace(each, leader=each.a if led else None) for each in binary.comparisons]
    description = fw.plot.differences(replace(binary, comparisons=comparisons)).description
    assert ("decides the verdict" in description) != led


def test_figures_say_which_quantity_they_draw(regression, multiclass):
    assert "Out-of-fold squared error" in fw.plot.worst_rows(regression).to_json(validate=False)
    assert fw.plot.psi_by_bin(multiclass).title == "PSI by bin: highest class probability"
    assert "for the class in which" in fw.plot.coefficient_path(multiclass).description


def test_an_axis_of_billions_has_exponents():
    chart = fw.plot.bias_variance(BiasVariance("squared", 4e9, 1e9, 3e9, np.nan, np.nan, None))
    assert chart.to_dict(validate=False)["layer"][0]["encoding"]["x"]["axis"]["format"] == "~e"


def test_the_largest_miss_shows_its_difference():
    actual = 1000 + np.arange(20) / 1000
    chart = fw.plot.residuals(fw.evaluate(target=actual, pred=actual + 0.035 * (np.arange(20) == 12)))
    assert "predicts 1,000.047 for an actual 1,000.012" in chart.description
    assert min(row["residual"] for row in rows_of(chart)) == pytest.approx(-0.035)
