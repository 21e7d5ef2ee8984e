"""The page as a document, without a browser."""

import html
import json
import re
import shlex
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import foldwise as fw
from foldwise.core.findings import Finding
from foldwise.core.words import speaking
from foldwise.report import bundle, render_page
from foldwise.report.method import command
from tests.report.names import HOSTILE

SIZE_LIMIT = 3_000_000


def prose(page):
    """What a reader sees, without the charts."""
    return html.unescape(
        re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", re.sub("</?span[^>]*>|<wbr>", "", page), flags=re.DOTALL)
    )


def figures_of(page):
    return set(re.findall(r'data-figure="(\w+)"', page))


def test_the_first_screen_holds_the_answer(binary):
    leak = Finding("leak", "flagged", "Debt", "Debt gives the answer away.")
    first_screen = prose(render_page(replace(binary, findings=[*binary.findings, leak])).split("<nav ")[0])
    numbers = [f"{value:.3f}" for value in (binary.estimate.value, binary.estimate.low, binary.estimate.high)]
    verdict = "too simple"  # Out of fold, a curved model beats even the lasso's training loss.
    for part in ("Lasso", "Not yet", *numbers, verdict, leak.message, binary.diagnosis.next_steps[0].message):
        assert part in first_screen


@pytest.mark.parametrize(("kind", "seventh"), [("binary", ["work"]), ("evaluation", [])])
def test_the_questions_come_in_order(request, kind, seventh):
    sections = re.findall(r'<section id="(\w+)"', render_page(request.getfixturevalue(kind)))
    assert sections == ["choice", "quality", "lead", "fit", "distrust", "use", *seventh, "made"]


def test_each_figure_appears_where_it_applies(binary, regression, multiclass):
    assert {"roc", "pr", "ks", "gain", "capture", "lift", "calibration", "psi_by_bin"} <= figures_of(
        render_page(binary)
    )
    assert figures_of(render_page(regression)) & {"fitted_curve", "residuals", "roc"} == {"fitted_curve", "residuals"}
    assert figures_of(render_page(multiclass)) & {"confusion", "residuals", "ks"} == {"confusion"}


@pytest.mark.parametrize("kind", ["binary", "regression", "multiclass", "evaluation", "drift"])
def test_the_chinese_page_has_no_english_sentence_and_no_raw_value(request, kind):
    with speaking("zh"):
        page = render_page(request.getfixturevalue(kind))
    assert re.findall(r"\b(?:the|of|is|and|nan|None)\b", prose(page)) == []


def test_the_page_leaves_no_markup_of_the_users(multiclass):
    page = render_page(multiclass)
    assert HOSTILE[0] not in page
    assert HOSTILE[4] not in page
    assert HOSTILE[0] in prose(page)


def test_a_saved_run_renders_the_same_page_without_its_data(predictions, tmp_path):
    outcome = fw.evaluate(predictions, "y", score="new", cost="fn=2,fp=1")
    outcome.save(tmp_path / "run")
    with speaking("zh"):
        assert render_page(fw.load(tmp_path / "run").result) == render_page(outcome.result)


def test_the_page_stays_small_with_many_long_curves(evaluation):
    scores = evaluation.models["new"]
    longer = {
        name: {field: np.interp(np.linspace(0, len(v) - 1, 20_000), np.arange(len(v)), v) for field, v in curve.items()}
        for name, curve in scores.curves.items()
        if name in ("roc", "pr", "ks", "gain", "thresholds")
    }
    models = {f"{at}{'_long' * 40}": replace(scores, curves=scores.curves | longer) for at in range(30)}
    by = [replace(evaluation.by[0], models=models)] * 100
    assert len(render_page(replace(evaluation, models=models, by=by)).encode()) < SIZE_LIMIT


def test_the_page_stays_small_with_many_columns_and_periods(drift):
    columns = {f"column {at}": drift.columns["level"] for at in range(2000)}
    by = [replace(drift.by[0], level=str(at), columns=columns) for at in range(30)]
    assert len(render_page(replace(drift, columns=columns, by=by)).encode()) < SIZE_LIMIT


def test_the_printed_command_gives_the_same_result(predictions, tmp_path):
    predictions.rename({"new": "it's new"}).write_csv(file := tmp_path / "my scores.csv")
    options = {"score": ["old", "it's new"], "cost": {"fn": 5, "fp": 1}, "require": ["auc>=0.5", "ks>0.1"], "bins": 4}
    first = fw.evaluate(file, "y", **options).to_dict()
    printed = prose(re.search("<pre><code>(.*)</code>", render_page(fw.evaluate(file, "y", **options).result))[1])
    again = json.loads(subprocess.check_output([sys.executable, "-m", *shlex.split(printed), "--json"]))
    assert again["models"] == first["models"]
    assert again["requirements"] == first["requirements"]


def test_what_only_python_can_say_is_printed_as_a_call():
    options = {"data": "a.csv", "target": "y", "models": {"my own": "<Pipeline>"}}
    assert command("select", options) == "fw.select('a.csv', target='y', models={'my own': my_own})"
    assert (
        command("drift", {"reference": "a", "current": "b", "columns": ["x,y"]})
        == "fw.drift('a', 'b', columns=['x,y'])"
    )


def test_vegas_script_is_kept_and_made_again_when_damaged(tmp_path, monkeypatch):
    made = iter(["first();", "second();"])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("vl_convert.javascript_bundle", lambda: next(made))
    script = bundle.vega_script.__wrapped__
    assert (script(), script()) == ("first();", "first();")
    (kept,) = tmp_path.glob("foldwise/*")
    kept.write_bytes(kept.read_bytes()[:-2])
    assert script() == "second();"
