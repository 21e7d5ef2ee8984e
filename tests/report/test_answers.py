"""The sentences must not say more, or other, than the result does."""

import tomllib
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest
from sklearn.svm import LinearSVC

import foldwise as fw
from foldwise.core.findings import Finding
from foldwise.core.results.common import Estimate, Requirement
from foldwise.diagnosis.wording import described
from foldwise.plot.choice import ranked
from foldwise.plot.wording import finding_name
from foldwise.report import answers, brief, cautions, overview, render_page, standings
from foldwise.report.slider import slider_of
from tests.tables import QUICK

SCORES = np.linspace(0.05, 0.95, 12)
CLASSES = np.array([0, 0, 1, 0, 0, 1, 0, 1, 0, 1, 1, 1])


def test_a_model_without_signal_is_not_recommended_nor_said_to_lead(binary):
    finding = Finding("no_signal", "flagged", None, "Nothing beats the trivial predictor.")
    noise = replace(binary, diagnosis=replace(binary.diagnosis, verdict="no_signal"), findings=[finding])
    assert answers.choice(noise).startswith("No model is worth using")
    assert standings.leads(noise) == ["In validation, it has no real lead over the trivial predictor."]


def test_no_signal_is_explained_once_in_the_summary():
    rng = np.random.default_rng(0)
    study = fw.select({"x": rng.normal(size=80), "y": rng.normal(size=80)}, "y", **QUICK)
    (finding,) = (each for each in study.findings if each.code == "no_signal")
    assert finding.status == "flagged"
    assert study.summary().count(finding.message) == 1


@pytest.mark.parametrize(
    ("code", "evidence", "answer"),
    [
        ("unseen_level", {"rows": 2, "total": 120}, "Yes, on rows like these"),
        ("unseen_level", {"rows": 60, "total": 120}, "With care"),
        ("grid_edge", {}, "Yes, on rows like these"),
        ("duplicate_rows", {}, "With care"),
        ("leak", {}, "Not yet"),
    ],
)
def test_trust_follows_the_gravest_finding_that_matters(binary, code, evidence, answer):
    result = replace(binary, findings=[Finding(code, "flagged", None, "Found.", evidence)])
    assert brief.trust_card(result).value == answer
    assert answers.choice(result).startswith("Do not rely") == (answer == "Not yet")
    assert len(cautions.distrust(result, 4).items) + len(cautions.notices(result, 4).items) == 1


@pytest.mark.parametrize(
    ("metric", "better", "model", "trivial", "words"),
    [
        ("mse", "lower", 4.0, 16.0, "50% less error than guessing"),  # It misses by 2 where guessing misses by 4.
        ("mae", "lower", 4.0, 16.0, "75% less error than guessing"),
        ("r2", "higher", 0.6, 0.0, "60% less error than guessing"),
        ("mae", "lower", 0.001, 16.0, "99% less error than guessing"),
        ("mae", "lower", 15.99, 16.0, "Barely better than guessing"),
        ("mae", "lower", 17.0, 16.0, "Worse than guessing"),
        ("my_own", "higher", 3.0, 2.0, "Better than guessing"),
    ],
)
def test_quality_is_told_beside_the_trivial_predictors(regression, metric, better, model, trivial, words):
    held = Finding("worse_than_trivial", "passed", None, "", {"trivial": trivial})
    result = replace(regression, metric=metric, better=better, estimate=Estimate(model), findings=[held])
    assert brief.quality_card(result).value == words
    assert (brief.trust_card(result).value == "Not yet") == words.startswith("Worse")


def test_a_margin_is_not_spoken_of_as_a_probability():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 500))
    table = {"a": a, "b": b, "y": (a + 3 * (abs(b) < 0.4) + rng.normal(0, 0.4, 500) > 1).astype(int)}
    result = fw.select(table, "y", models={"svm": LinearSVC()}, metric="auc", cv=3, test_size=0, jobs=1).result
    segment = next(each for each in result.diagnosis.slices if each.kind == "biased")
    assert np.isnan(segment.bias)
    assert described(segment, result.diagnosis.row_loss).endswith('the score for "1" is too low.')


def test_every_finding_has_a_name():
    listed = tomllib.loads((files("foldwise.core") / "findings.toml").read_text("utf-8"))
    assert [code for codes in listed.values() for code in codes if finding_name(code) is code] == []


def test_a_refused_blend_is_not_hidden(binary):
    blend = replace(binary.chosen, name="blend", family="blend", cv=binary.chosen.cv - 0.001)
    assert "The blend scores better" in answers.choice(replace(binary, candidates=[*binary.candidates, blend]))


def test_a_chosen_blend_is_told_by_family(binary):
    weights = {binary.candidates[0].name: 0.25, binary.candidates[1].name: 0.5, "mine": 0.25}
    blend = replace(binary.chosen, name="blend", family="blend", params={"weights": weights})
    assert answers.blend(replace(binary, chosen=blend)) == "It mixes 75% lasso, 25% mine."


def test_only_the_champion_is_met_on_the_test_rows(predictions):
    study = fw.select(predictions, "y", features="new", champion="old", models="ridge", cv="holdout", diagnose=False)
    trivial, champion = standings.leads(study.result)
    assert (trivial[:13], "trivial predictor" in trivial) == ("In validation", True)
    assert (champion[:16], '"old"' in champion) == ("On the test rows", True)


def test_the_weakest_level_is_the_one_with_the_largest_error():
    result = fw.evaluate(target=SCORES, pred=SCORES + CLASSES, by=np.where(CLASSES, "off", "exact")).result
    assert standings.weakest_level(result).startswith('"pred" does worst at "off", where its RMSE is 1.0')


def test_a_rare_warning_survives_many_of_another_kind(binary):
    many = [Finding("extreme_value", "flagged", None, f"level {at}") for at in range(50)]
    findings = [*many, Finding("few_values", "flagged", None, "few"), Finding("leak", "flagged", None, "leak")]
    result = replace(binary, findings=findings)
    assert [each.text for each in cautions.distrust(result, 4).items] == [
        "leak",
        "level 0",
        "level 1",
        "The JSON has 48 more.",
    ]
    assert [each.text for each in cautions.notices(result, 4).items] == ["few"]


def test_a_finding_that_holds_for_several_models_is_told_once(evaluation):
    findings = [Finding("short_lists", "flagged", name, f'"{name}" has short lists.') for name in ("old", "new")]
    (told,) = cautions.distrust(replace(evaluation, findings=findings), 4).items
    assert told.text == '"old" has short lists. The same holds for "new".'


def test_a_band_that_noise_explains_does_not_call_for_a_rebuild(drift):
    def advice(p_value):
        columns = {"a": replace(drift.columns["level"], psi=0.3, band="unstable", p_value=p_value)}
        return overview.drift_overview(replace(drift, columns=columns)).lists[-1].items[0].text

    assert "rebuild" in advice(0.001)
    assert "rebuild" not in advice(0.4)


def test_a_level_has_not_moved_for_noise_or_for_the_calendar(drift):
    def at(level, name, p_value):
        unstable = replace(drift.columns["level"], psi=0.3, band="unstable", p_value=p_value)
        return replace(drift.by[0], level=level, columns={name: unstable})

    levels = [at("January", "level", 0.4), at("February", "day", 0.001), at("March", "level", 0.001)]
    columns = dict.fromkeys(["level", "day"], drift.columns["level"])
    told = answers.periods(replace(drift, columns=columns, by=levels, calendar=["day"]))
    assert 'at 1 of 3 levels: "March".' in told


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize(
    "scores", [SCORES / 3, 0.5 + SCORES * 1e-10, SCORES * 1e20 / 7], ids=["thirds", "packed", "huge"]
)
def test_each_printed_cutoff_gives_the_counts_beside_it(scores, lower):
    (track,) = slider_of(
        fw.evaluate(target=CLASSES, score=scores, cost="fn=1,fp=99", lower_is_positive=lower).result
    ).models
    for label, (tp, fp, _, _) in zip(track["labels"], track["counts"], strict=True):
        called = scores <= float(label) if lower else scores >= float(label)
        assert (tp, fp) == ((called & (CLASSES == 1)).sum(), (called & (CLASSES == 0)).sum())


@pytest.mark.parametrize(
    ("options", "figures"),
    [
        ({"target": np.ones(12), "score": SCORES, "task": "binary"}, {"roc": False, "score_distribution": True}),
        ({"target": CLASSES, "score": np.full(12, 0.3)}, {"roc": True, "score_distribution": False}),
        ({"target": CLASSES, "pred": CLASSES}, {"roc": False, "confusion": True}),
        ({"target": SCORES, "pred": SCORES}, {"residuals": True, "residual_distribution": False}),
    ],
    ids=["one class", "one score", "labels", "no error"],
)
def test_degenerate_predictions_get_only_the_figures_that_mean_something(options, figures):
    page = render_page(fw.evaluate(**options).result)
    assert {name: f'data-figure="{name}"' in page for name in figures} == figures


def test_a_warning_at_one_level_is_not_denied(evaluation):
    level = replace(evaluation.by[0], findings=[Finding("small_sample", "flagged", None, "Few rows.")])
    tally = cautions.tally(replace(evaluation, findings=[], by=[level]))
    assert tally == "Over all rows, no check raised a warning. Warnings at single levels of --by: 1."


def test_the_slider_and_the_gains_table_open_on_the_front_runner(evaluation):
    assert [track["name"] for track in slider_of(evaluation).models] == ["new", "old"]
    page = render_page(evaluation)
    assert page.index("Gains table: new") < page.index("Gains table: old")


def test_a_failed_requirement_names_only_the_models_that_fail():
    held, failed = (Requirement("auc>=0.8", name, None, auc, auc >= 0.8) for name, auc in (("new", 0.9), ("old", 0.7)))
    assert answers.requirements([held, failed, failed]) == '2 of 3 checks of your requirements failed, for "old".'


def test_a_tuned_cutoff_is_not_advised_again(binary):
    untuned = replace(binary, threshold=replace(binary.threshold, source="default"))
    assert ["To tune one fairly" in render_page(each) for each in (binary, untuned)] == [False, True]


def test_levels_without_a_value_do_not_ask_for_levels():
    result = fw.evaluate(target=CLASSES, score=SCORES, by=CLASSES).result
    assert standings.weakest_level(result) == "The AUC is undefined at every level of --by."


def test_scores_say_their_cutoff_and_what_they_assume():
    page = render_page(fw.evaluate(target=CLASSES, score=SCORES, threshold=0.3).result)
    assert "use the cut-off 0.3." in page
    assert "only if no model was trained or tuned on these rows" in page


def test_the_column_that_moved_most_is_named():
    rows = np.arange(1000.0)
    result = fw.drift({"still": rows, "moved": rows}, {"still": rows, "moved": rows + 500}).result
    assert answers.drift(result).startswith('1 of 2 columns became unstable. "moved" moved most')


@pytest.mark.parametrize(("better", "order"), [("lower", "abc"), ("higher", "bac")])
def test_candidates_are_listed_from_the_best_down(binary, better, order):
    candidates = [replace(binary.chosen, name=name, cv=cv) for name, cv in (("c", np.nan), ("b", 0.7), ("a", 0.6))]
    assert [each.name for each in ranked(replace(binary, candidates=candidates, better=better))] == list(order)
