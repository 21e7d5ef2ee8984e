"""A step that foldwise offers was tried, and following it gives what it promised."""

import shlex

import numpy as np
import polars as pl
import pytest

import foldwise as fw
from foldwise.core.options.select import SelectOptions
from foldwise.diagnosis.steps import trying
from foldwise.report import answers

ROWS = 400
RANDOM = np.random.default_rng(0)
A, B, NOISE = RANDOM.normal(size=(3, ROWS))
CODE = RANDOM.integers(8, size=ROWS)
PLANE = 2 * A + B + NOISE
TABLE = pl.DataFrame({"a": A, "net pay": B})
CODED = TABLE.with_columns(pl.Series("net pay", np.where(np.arange(ROWS) % 20, B, -999)))
CLOCK = np.arange(ROWS)
CASES = {
    "add_family": (TABLE, PLANE + 2 * A * B, {}),
    "widen_grid": (TABLE, PLANE, {"alpha": [10, 3]}),
    "log_target": (TABLE, np.exp(0.4 * (PLANE - 0.7 * NOISE)), {}),
    "read_as_missing": (CODED, PLANE, {}),
    "read_as_category": (TABLE.with_columns(shop=CODE), PLANE + 3 * (CODE % 2), {}),
    "match_loss": (TABLE, PLANE + 40 * (CLOCK % 10 == 0), {"metric": "mae", "models": ["linear"]}),
    "drop_column": (TABLE.with_columns(day=CLOCK**3 / 1e6), PLANE + 2 * (CLOCK > 50), {"time": CLOCK}),
}


def select(table, y, **options):
    return fw.select(table, y, **{"models": ["ridge"], "test_size": 0, "jobs": 1} | options)


@pytest.mark.parametrize("code", CASES)
def test_following_a_step_gives_its_gain_on_the_same_folds(code):
    table, y, options = CASES[code]
    before = select(table, y, **options)
    step = next(step for step in before.diagnosis.next_steps if step.code == code)
    after = select(table, y, **options | step.options, diagnose=False)
    assert step.gain.value == pytest.approx(1 - after.chosen.cv / before.chosen.cv, abs=1e-6)
    assert 0 < step.gain.low < step.gain.value < step.gain.high
    assert step.evidence["flags"] in step.message
    words = shlex.split(step.evidence["flags"])
    typed = {name[2:].replace("-", "_"): text for name, text in zip(words[::2], words[1::2], strict=True)}
    assert select(table, y, **options | typed, diagnose=False).chosen.cv == after.chosen.cv
    assert typed.keys() <= SelectOptions.declared().keys()


def test_the_probe_shows_what_all_candidates_miss_and_is_never_chosen():
    study = select(TABLE, 3 * A * B + NOISE)
    found = study.diagnosis
    assert (found.verdict, found.reference.source) == ("underfit", "probe")
    assert found.reference.value == found.probes[found.reference.model] < study.chosen.cv / 2
    assert {each.family for each in study.candidates} == {"ridge"}
    assert not answers.choice(study.result).startswith("Use")
    assert select(TABLE, 3 * A * B + NOISE, diagnose=False).diagnosis.verdict == "no_signal"


def test_a_sound_model_is_told_that_nothing_gains():
    study = select(TABLE, PLANE)
    assert (study.diagnosis.verdict, study.diagnosis.reference.source) == ("just_right", "best")
    assert [step.options for step in study.diagnosis.next_steps if step.options or step.gain] == []
    assert answers.tried_in_vain(study.result).startswith("No change")
    assert "add the spline family" in answers.tried_in_vain(study.result)


def test_a_change_without_time_is_noted_and_not_offered(monkeypatch):
    monkeypatch.setattr(trying.Experiments, "allowance", 0.0)
    study = select(*CASES["log_target"][:2])
    assert "log_target" not in [step.code for step in study.diagnosis.next_steps]
    assert "--transform log" in answers.tried_in_vain(study.result).split("Not tried")[1]


def test_growing_noise_is_drift_and_not_overfitting():
    y = 5 * A + NOISE * np.linspace(0.3, 4, ROWS)
    found = select(TABLE, y, time=CLOCK, baseline=4.0, diagnose=False).diagnosis
    assert (found.verdict, found.next_steps[0].code) == ("unclear", "follow_drift")


def test_a_code_is_missing_in_its_own_column_only():
    table = CODED.with_columns(a=pl.when(pl.int_range(ROWS) == 1).then(-999).otherwise("a"))
    model = select(table, PLANE, na=["Net Pay=-999"], diagnose=False).model
    blank = select(table.with_columns(pl.col("net pay").replace(-999, None)), PLANE, diagnose=False).model
    np.testing.assert_allclose(
        model.predict(table), blank.predict(table.with_columns(pl.col("net pay").replace(-999, None)))
    )
    with pytest.raises(fw.InputError, match="gross"):
        select(table, PLANE, na="gross=-999")
