"""What the test rows say against a choice comes first, and only when it is so."""

import io

import numpy as np
import pytest
from rich.console import Console
from scipy.special import expit

import foldwise as fw
from foldwise.report.terminal import print_result

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(2, 400, 2))
NOISE, NEW_NOISE = RANDOM.normal(size=(2, 400))
DRAWS, NEW_DRAWS = RANDOM.random((2, 400))


def select(y, new_y, **options):
    return fw.select(X, y, test=(NEW, new_y), models=["linear"], diagnose=False, **options).result


def alarms(result):
    codes = ("worse_than_trivial", "biased", "worse_than_validation")
    return [each for each in result.findings if each.code in codes and each.status != "passed"]


def summary(result):
    console = Console(file=io.StringIO())
    print_result(result, console)
    return console.file.getvalue().splitlines()[2:]


def test_a_model_that_loses_to_a_constant_says_so_first_and_claims_no_lead():
    y, new_y = 2 * X[:, 0] + NOISE, -NEW[:, 0] + NEW_NOISE
    result = select(y, new_y)
    lost, fell = alarms(result)
    assert (lost.code, fell.code) == ("worse_than_trivial", "worse_than_validation")
    assert lost.evidence["trivial"] == pytest.approx(np.mean((new_y - y.mean()) ** 2))
    lines = summary(result)
    assert lines[:2] == [lost.message, fell.message]
    assert not any("is real" in line or line.startswith("Use ") for line in lines)


def test_a_shift_is_biased():
    (biased,) = alarms(select(5 * X[:, 0] + NOISE, 5 * NEW[:, 0] + 0.8 * NEW_NOISE + 0.6))
    assert (biased.code, "too low" in biased.message) == ("biased", True)
    assert biased.evidence["actual"] - biased.evidence["predicted"] == pytest.approx(0.6, abs=0.15)


@pytest.mark.parametrize("options", [{}, {"metric": "mae"}, {"loss": "absolute", "metric": "mse"}])
def test_skewed_errors_are_not(options):
    assert alarms(select(3 * X[:, 0] + np.exp(NOISE), 3 * NEW[:, 0] + np.exp(NEW_NOISE), **options)) == []


def test_a_cut_off_stands_beside_flagging_all_and_none():
    y, fewer = expit(2 * X[:, 0]) > DRAWS, expit(2 * NEW[:, 0] - 5) > NEW_DRAWS
    biased, cut_off = (
        next(f for f in alarms(select(y, fewer, cost="fn=2,fp=1")) if key in f.evidence) for key in ("label", "cost")
    )
    assert (cut_off.evidence["flag_all"], cut_off.evidence["flag_none"]) == ((~fewer).sum(), 2 * fewer.sum())
    assert biased.evidence["actual_share"] == pytest.approx(fewer.mean())
    same = expit(2 * NEW[:, 0]) > NEW_DRAWS
    assert any(f"{(~same).sum()} for flagging every row" in line for line in summary(select(y, same, cost="fn=2,fp=1")))


def test_the_best_of_those_tried_is_no_bill_of_health_and_has_no_gaps():
    text = "\n".join(summary(select(2 * X[:, 0] + NOISE, 2 * NEW[:, 0] + NEW_NOISE)))
    assert ("the best of those tried" in text, "just right" in text, "bias gap" in text) == (True, False, False)


def test_miscalibration_that_cancels_overall_is_quoted_where_it_shows():
    odds = np.random.default_rng(0).normal(size=4000)
    y = np.random.default_rng(1).random(4000) < expit(odds)
    finding = next(
        each for each in fw.evaluate(target=y, score=expit(3 * odds)).findings if each.code == "miscalibrated"
    )
    predicted, observed = finding.evidence["bin_predicted"], finding.evidence["bin_observed"]
    assert abs(observed - 0.5) < abs(predicted - 0.5) - 0.1
    assert f"{predicted:.1%}, {observed:.1%}" in finding.message
