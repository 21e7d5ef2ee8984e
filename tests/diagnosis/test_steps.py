"""A step that foldwise offers was tried, and following it gives what it promised."""

import json
import shlex
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import foldwise as fw
from foldwise.cli.entry import exit_code
from foldwise.core.options.select import SelectOptions
from foldwise.diagnosis.steps import trying
from foldwise.report import answers
from foldwise.search.leads import PairedRows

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


def test_on_a_large_table_the_probe_learns_from_a_sample_and_is_judged_on_every_row(monkeypatch):
    from foldwise.models.boosting import grid

    sizes, boosted = [], grid.boosted
    monkeypatch.setattr(grid, "boosted", lambda data, *more: sizes.append(len(data)) or boosted(data, *more))
    monkeypatch.setattr(trying, "PROBE_ROWS", 400)
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 2))
    y = 3 * np.sign(X[:, 0] * X[:, 1]) + X[:, 0] + random.normal(size=1500)
    diagnosis = fw.select(X, y, models=["ridge"], test_size=0, jobs=1).to_dict()["diagnosis"]
    assert sizes == [400] * 5
    assert diagnosis["verdict"] == "underfit"
    # Ridge is left with 9 + 1, of which the interaction is nine tenths.
    assert diagnosis["next_steps"][0]["options"] == {"models": ["ridge", "boosting"]}
    assert 0.6 < diagnosis["next_steps"][0]["gain"]["value"] < 0.92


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


def first_step(study, code):
    return next(step for step in study.diagnosis.next_steps if step.code == code)


DATED = TABLE.with_columns(t=CLOCK, day=CLOCK**3 / 1e6, y=PLANE + 2 * (CLOCK > 50))
COMMANDS = [
    ("drop_column", DATED, "--time day --features 'a,net pay,day'"),
    ("drop_column", DATED, "--time t --features 'a,net pay' --derive cube=t*t*t"),
    ("read_as_missing", CODED.with_columns(y=PLANE), "--derive 'pay=\"net pay\"*1' --drop 'net pay' --na 77"),
]


@pytest.mark.parametrize(("code", "table", "flags"), COMMANDS, ids=[flags for *_, flags in COMMANDS])
def test_a_steps_flags_can_be_added_to_the_command_as_it_stands(code, table, flags, tmp_path, capsys):
    def run(flags):
        words = ["select", str(tmp_path / "rows.csv"), *shlex.split(f"--target y --models ridge --jobs 1 {flags}")]
        assert exit_code([*words, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    table.write_csv(tmp_path / "rows.csv")
    step = next(each for each in run(flags)["diagnosis"]["next_steps"] if each["code"] == code)["evidence"]
    assert run(f"{flags} {step['flags']} --no-diagnose")["chosen"]["cv"] == pytest.approx(step["then"])


def test_a_flag_that_must_go_is_named_and_not_given_a_value():
    step = first_step(select(TABLE, PLANE, models=["linear"], quantile=0.9, metric="mse"), "match_loss")
    assert step.options == {"loss": "squared", "quantile": None}
    assert step.message.startswith("Run again with --loss squared in place of --quantile,")
    assert step.evidence["flags"] == "--loss squared"


def test_a_family_that_the_one_se_rule_would_pass_over_comes_with_the_other_rule():
    wild = np.where(CLOCK == 7, 25.0, 0.0)  # It widens every model's se, but not that of their difference.
    y, options = PLANE + A * B + wild, {"rule": "one-se"}
    before = select(TABLE, y, **options)
    step = first_step(before, "add_family")
    after = select(TABLE, y, **options | step.options, diagnose=False)
    assert step.gain.value == pytest.approx(1 - after.chosen.cv / before.chosen.cv, abs=0.02)


def test_a_probe_that_shows_a_fault_is_not_said_to_bring_no_clear_gain(monkeypatch):
    lead = PairedRows.lead

    def borderline(rows, prediction, tried=1, scores=None):
        return replace(lead(rows, prediction, tried, scores), p_value=0.016 * tried)

    monkeypatch.setattr(PairedRows, "lead", borderline)
    found = select(CODED, PLANE + 2 * A * B, models=["linear", "ridge", "lasso"]).diagnosis
    assert found.reference.source == "probe"
    assert "add_family" in [step.code for step in found.next_steps]


def test_a_model_that_a_step_beats_by_far_is_not_recommended():
    study = select(TABLE, PLANE + 2 * A * B)
    assert answers.choice(study.result).startswith('Do not settle for "ridge')
    assert answers.choice(select(TABLE, PLANE).result).startswith('Use "ridge')


def test_a_penalty_that_was_tuned_is_not_the_advice():
    X = np.random.default_rng(1).normal(size=(120, 50))
    y, options = X.sum(axis=1) / 3 + NOISE[:120], {"baseline": 0.5, "diagnose": False}
    assert "penalty" in first_step(select(X, y, models=["linear"], **options), "reduce_variance").message
    assert "penalty" not in first_step(select(X, y, **options), "reduce_variance").message


def test_no_loss_is_proposed_that_an_exposure_rules_out():
    counts = np.random.default_rng(2).poisson(np.exp(A / 2))
    found = select(TABLE, counts, exposure=np.linspace(1, 2, ROWS), metric="mae", task="regression").diagnosis
    assert "match_loss" not in [step.code for step in (*found.next_steps, *found.rejected, *found.untried)]


def test_a_model_that_the_test_rows_speak_against_is_not_recommended():
    study = select(TABLE, PLANE, test=(TABLE[:100], PLANE[:100] + 1), test_size=None, diagnose=False)
    assert answers.choice(study.result).startswith('Do not rely on "ridge')


def test_the_flag_for_a_code_works_on_a_column_with_a_comma():
    table = CODED.rename({"net pay": "pay, net"})
    finding = next(f for f in select(table, PLANE, diagnose=False).result.findings if f.code == "missing_code")
    (na,) = shlex.split(finding.message.rpartition("--na ")[2].removesuffix("."))
    after = select(table, PLANE, na=na, diagnose=False).result.findings
    assert "missing_code" not in [each.code for each in after if each.status == "flagged"]
