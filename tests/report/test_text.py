"""The terminal's text."""

import io
import re
import subprocess
import sys
from dataclasses import replace

import pytest
from rich.console import Console
from sklearn.metrics import roc_auc_score

import foldwise as fw
from foldwise.core.results.common import Comparison
from foldwise.core.words import speaking
from foldwise.plot.digits import alike, count, number
from foldwise.report import print_result, standings
from tests.report.names import HOSTILE


def text_of(result, width=80, terminal=False):
    console = Console(file=io.StringIO(), width=width, force_terminal=terminal, color_system=None)
    print_result(result, console)
    return console.file.getvalue()


def test_a_selection_gives_the_answer_before_the_tables(binary):
    text = text_of(binary)
    parts = [
        f'Use "{binary.chosen.name}"',
        f"{binary.estimate.value:.3f} (95% interval",
        "Can it be trusted? Yes",
        "Verdict:",
        "Test scores",
        "Next steps",
    ]
    assert sorted(parts, key=text.index) == parts
    assert '"bad" is taken as the positive class' in text


def test_a_long_name_takes_a_line_and_its_figures_stay_in_their_columns(binary):
    long = replace(binary.chosen, name="n" * 90, family="boosting", cv=0.7777)
    lines = text_of(replace(binary, candidates=[*binary.candidates, long])).splitlines()
    header, figures = next(line for line in lines if "± SE" in line), lines[lines.index("  " + long.name) + 1]
    assert figures.index("0.7777") + len("0.7777") == header.index("Validation") + len("Validation")


def test_an_evaluation_gives_each_models_auc_the_lead_and_the_failed_requirement(evaluation, predictions):
    text = text_of(evaluation)
    old, new = (roc_auc_score(predictions["y"] == "yes", predictions[name]) for name in ("old", "new"))
    assert re.search(rf"AUC +{old:.3f} \(.*\) +{new:.3f} \(", text)
    assert 'The lead of "new" over "old" is real' in text
    assert re.search(r"auc>=0\.99 +new at 2026-02 +0\.\d+ +FAILS", text)


@pytest.mark.parametrize(
    ("difference", "leader", "expected"),
    [
        (0.2, "a", 'The lead of "a" over "b" is real: its MSE is higher by 0.200 (0.150 to 0.300;'),
        (-0.2, "a", 'The lead of "a" over "b" is real: its MSE is lower by 0.200 (0.100 to 0.250;'),
        (0.2, "b", 'The lead of "b" over "a" is real: its MSE is lower by 0.200 (0.150 to 0.300;'),
        (-0.2, "b", 'The lead of "b" over "a" is real: its MSE is higher by 0.200 (0.100 to 0.250;'),
        (-0.2, None, 'between "a" and "b", -0.200 (-0.250 to -0.100; adjusted p = 0.040), may be chance'),
    ],
)
def test_a_lead_is_told_from_the_leaders_side(evaluation, difference, leader, expected):
    bounds = (difference - 0.05, difference + 0.1)
    assert expected in standings.lead(
        evaluation, Comparison("a", "b", "mse", "models", difference, *bounds, 0.01, 0.04, "", leader)
    )


@pytest.mark.parametrize("terminal", [False, True])
def test_no_number_is_cut_on_a_narrow_screen(evaluation, terminal):
    wide = replace(evaluation, models={f"model_{at}": evaluation.models["new"] for at in range(6)}, comparisons=[])
    narrow, roomy = (re.findall(r"\d+\.\d+", text_of(wide, width, terminal)) for width in (40, 1000))
    assert sorted(narrow) == sorted(roomy)


def test_names_stay_text_and_cannot_drive_the_terminal(drift):
    text = text_of(replace(drift, by=[], columns=drift.columns | {"\x1b[2J\nx": drift.columns["level"]}))
    assert all(name in text for name in [*HOSTILE, r"\x1b[2J\nx"])
    assert "\x1b" not in text


def test_an_undefined_value_is_called_so_with_its_reason():
    result = fw.evaluate(target=[0, 1, 0, 1], score=[3, 9, 4, 7]).result
    text = text_of(result)
    assert f"Undefined: log loss, Brier score, MAE. {result.models['score'].metrics['log_loss'].reason}" in text
    assert "nan" not in text.split()


def test_a_metric_that_one_model_has_keeps_its_row():
    scores = {"points": [3, 9, 4, 7], "share": [0.5, 0.5, 0.5, 0.5]}
    assert re.search(r"Log loss +undefined +0\.693", text_of(fw.evaluate(target=[0, 1, 0, 1], score=scores).result))


def test_stored_sentences_follow_the_language_of_the_text(binary):
    with speaking("zh"):
        text = text_of(binary)
    assert "对数损失" in text
    assert binary.diagnosis.next_steps[0].message.versions["zh"] in text


def test_the_text_needs_no_heavy_library():
    code = (
        "import sys, foldwise.report; print({'altair', 'jinja2', 'numba', 'sklearn', 'vl_convert'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("size", [1e-30, 1e-5, 1, 1e7, 1e30])
def test_digits_tell_a_narrow_interval_apart_at_any_size(size):
    value, low, high = (float(text.replace(",", "")) for text in alike(1.23456 * size, 1.2341 * size, 1.2349 * size))
    assert low < value < high
    assert float(number(1.23456 * size).replace(",", "")) == pytest.approx(1.23456 * size, rel=5e-4, abs=0)


def test_a_large_measurement_is_rounded_and_a_large_count_is_not():
    assert alike(3662970033.0, 1595869629.0, 8407547344.0) == ("3,660,000,000", "1,600,000,000", "8,410,000,000")
    assert count(10_000_001) == "10,000,001"
