"""The scripts of examples/ run, and show what they say they show."""

import re
import runpy
from pathlib import Path

import pytest


@pytest.fixture
def run(credit_csv, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def output_of(script):
        runpy.run_path(str(credit_csv.with_name(script)), run_name="__main__")
        return capsys.readouterr().out

    return output_of


def test_the_scorecard_ranks_recent_loans_and_is_stable(run):
    output = run("credit_scorecard.py")
    assert 0.78 < float(re.search(r"On recent loans: AUC ([\d.]+)", output)[1]) < 0.88
    assert re.search(r"PSI of the score: 0\.0\d+ \(stable\)", output)
    assert {"report.html", "card.xlsx", "ks.svg"} <= {path.name for path in Path("runs/scorecard").iterdir()}


def test_every_script_is_run_here(credit_csv):
    tested = set(re.findall(r'run\("(\w+\.py)"\)', Path(__file__).read_text()))
    assert tested == {script.name for script in credit_csv.parent.glob("*.py")}


def test_auc_and_gauc_pick_different_recommenders(run):
    output = run("recommender_gauc.py")
    assert "Ahead in auc: knows_users" in output
    assert "Ahead in gauc: knows_taste" in output


def test_the_textbook_study_shows_the_textbooks_lessons(run):
    output = run("textbook.py")
    assert re.findall(r"^degree .*, (\w+)$", output, re.MULTILINE) == ["underfit", "just_right", "overfit"]
    assert re.search(r"lasso: weights [\d.]+ and 0\.00", output)
    assert not re.search(r"ridge: weights [\d.]+ and 0\.00", output)
    assert float(re.search(r"noise ([\d.]+)", output)[1]) == pytest.approx(0.3**2, abs=0.01)
    assert len(list(Path("runs/textbook").glob("*.svg"))) == 5
