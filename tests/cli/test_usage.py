import inspect
import os
import pty
import re
import subprocess
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path

import pytest

import foldwise as fw
from foldwise.cli.commands import COMMANDS
from foldwise.cli.entry import exit_code
from foldwise.cli.parser import options_of
from tests.cli.running import finish, start

CHINESE = re.compile("[\u4e00-\u9fff]")
EVALUATE = "evaluate loans.csv --target bad --score score"


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_every_flag_and_an_example_in_both_languages(command, name):
    for lang in ("en", "zh"):
        shown = command(f"{name} --help --lang {lang}")
        assert shown.code == 0
        assert [each.flag for each in options_of(name, COMMANDS[name]) if f"  {each.flag}" not in shown.out] == []
        assert f"    foldwise {name} " in shown.out
        assert bool(CHINESE.search(shown.out)) == (lang == "zh")


def test_the_package_and_the_help_load_nothing_heavy():
    script = (
        "import sys, foldwise, foldwise.cli.entry as entry; entry.exit_code(['select', '--help']);"
        "sys.exit(str(sorted({'altair', 'numba', 'numpy', 'polars', 'scipy', 'sklearn'} & set(sys.modules))))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr.strip() == "[]"


def test_version(command):
    assert command("--version").out == f"foldwise {fw.__version__}\n"


@pytest.mark.parametrize("name", ["select", "evaluate", "drift"])
def test_flags_and_python_options_are_the_same(name):
    flags = {option.name for option in options_of(name, COMMANDS[name])} - {"json", "quiet"}
    python_only = {"model"}  # A fitted estimator cannot be typed.
    assert flags == set(inspect.signature(getattr(fw, name)).parameters) - python_only


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("select loans.csv", "--target is missing"),
        ("select --target bad", "DATA is missing"),
        ("select loans.csv --targt bad", 'Did you mean "--target"'),
        ("drift loans.csv loans.csv --zzz", "no flag --zzz"),
        (
            "select loans.csv --target bad --seed 1.5",
            '--seed must be a whole number from 0 to 4,294,967,295, not "1.5"',
        ),
        (f"{EVALUATE} --threshold half", '--threshold must be a finite number, not "half"'),
        (f"{EVALUATE} --bins", "--bins"),
        (f"{EVALUATE} more.csv", "more.csv"),
        ("selct loans.csv", "select"),
        (f"{EVALUATE} --lang fr", 'no language "fr"'),
        ("select absent.csv --target bad", "absent.csv"),
        ("select loans.csv --target bda", '"bad"'),
        ("predict run loans.csv", "--out is missing"),
        (f"{EVALUATE} --by city --by debt", '--by takes one column, but was given "city", "debt"'),
        (f"{EVALUATE} --out -", "standard output"),
    ],
)
def test_bad_usage_gets_one_message_and_leaves_nothing(command, folder, line, words):
    assert words in command(f"{line} --json" if not line.endswith("--bins") else line).refusal
    assert [path.name for path in folder.iterdir()] == ["loans.csv"]


@pytest.mark.parametrize(
    "line",
    ["select loans.csv --lang zh", "--lang=zh select absent.csv --target y", "report nowhere --lang zh"],
)
def test_errors_are_in_the_language_asked_for(command, line):
    assert CHINESE.search(command(line).refusal)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("selct", '没有命令 "selct"。是否想用 "select"？'),
        ("select loans.csv --target", "--target 需要一个值"),
        ("select loans.csv --target bad --json=1", "--json 不接受值"),
        ("select loans.csv more.csv --target bad", '不接受的内容："more.csv"'),
    ],
)
def test_the_parsers_own_complaints_are_in_chinese_too(command, line, words):
    assert words in command(f"--lang zh {line}").refusal


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_the_chinese_help_has_no_english_sentence(command, name):
    shown = command(f"--lang zh {name} --help").out
    assert re.findall(r"(?i)usage|options|commands?\b|\bthe\b|\bthis\b|\bshow ", shown) == []


def test_a_users_text_cannot_steer_the_terminal(command):
    assert "\x1b" not in command("report '\x1b[2J'").refusal


def test_a_repeated_list_flag_loses_nothing(command):
    moved = command("drift loans.csv loans.csv --columns debt --columns city,score --json").document
    assert list(moved["columns"]) == ["debt", "city", "score"]


def test_zero_is_a_value_like_any_other(command):
    counts = command(f"{EVALUATE} --threshold 0 --json").document["models"]["score"]["confusion"]["counts"]
    assert [row[0] for row in counts] == [0, 0]


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (f"{EVALUATE} --require 'auc>=0.6'", 0),
        (f"{EVALUATE} --require 'auc>=0.99' --require 'auc>=0.6'", 3),
        ("drift loans.csv loans.csv --require 'psi<=0.2'", 0),
        ("drift loans.csv loans.csv --require 'psi>0.2'", 3),
    ],
)
def test_a_failed_requirement_exits_3_and_still_answers_and_saves(command, folder, line, code):
    ended = command(f"{line} --json --out gate")
    assert (ended.code, ended.err) == (code, "")
    assert ended.document == fw.load(folder / "gate").to_dict()


def test_our_own_fault_exits_1(command, monkeypatch):
    monkeypatch.setattr("foldwise.api.drift.run_drift", lambda options: 1 / 0)
    ended = command("drift loans.csv loans.csv")
    assert (ended.code, ended.out) == (1, "")
    assert "ZeroDivisionError" in ended.err
    assert "fault in foldwise" in ended.err


def test_only_select_saves_unasked_and_numbers_its_runs(command, folder):
    assert command(EVALUATE).code == command("drift loans.csv loans.csv").code == 0
    assert not (folder / "runs").exists()
    line = "select loans.csv --target bad --models ridge --alpha 1 --no-diagnose"
    assert "runs/loans/report.html" in command(line).out
    quiet = command(f"{line} --quiet")
    assert "ridge" in quiet.out
    assert "runs/" not in quiet.out + quiet.err
    assert sorted(path.name for path in (folder / "runs").iterdir()) == ["loans", "loans-2"]


def test_what_an_estimator_prints_stays_out_of_the_json(command, folder):
    (folder / "talkative.py").write_text(
        "import os\nfrom sklearn.dummy import DummyClassifier\n"
        "class Talker(DummyClassifier):\n"
        "    def fit(self, X, y):\n"
        "        print('from Python'); os.write(1, b'from C')\n"
        "        return super().fit(X, y)\n"
        "model = Talker()\n"
    )
    quickly = "--models linear --cv 2 --no-diagnose --jobs 1"
    ended = command(f"select loans.csv --target bad --estimator talkative:model {quickly} --json")
    assert ended.document["kind"] == "select"
    assert "from C" in ended.err


def test_a_real_process_reads_standard_input_shows_progress_on_a_terminal_and_prints_utf8_in_any_locale(folder):
    screen, terminal = pty.openpty()
    with (folder / "loans.csv").open() as rows:
        settings = {"TERM": "xterm", "PYTHONIOENCODING": "ascii"}
        process = start("drift - loans.csv --json", settings, stdin=rows, stderr=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # How a terminal says that its last writer has gone.
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert "北京" in [entry["label"] for entry in finish(process).document["columns"]["city"]["bins"]]
    assert b"Comparing" in shown


@pytest.mark.parametrize("quiet", ["", "--quiet"])
def test_quiet_keeps_progress_off_a_terminal(command, monkeypatch, quiet):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert (command(f"drift loans.csv loans.csv --json {quiet}").err == "") == bool(quiet)


PRINTERS = {
    "drift loans.csv loans.csv --require psi>1": 3,
    "drift loans.csv loans.csv --json": 0,
    "predict run loans.csv --out -": 0,
    "errors run --out -": 0,
}


@pytest.mark.parametrize("line", PRINTERS)
def test_a_reader_that_stops_early_changes_no_exit_code(run, capfd, line):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe, redirect_stdout(pipe):
        assert exit_code(line.split()) == PRINTERS[line]
    assert capfd.readouterr().err == ""


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("line", PRINTERS)
def test_standard_output_on_a_full_disk_is_explained(run, capfd, line):
    with Path("/dev/full").open("w") as full, redirect_stdout(full):
        assert exit_code(line.split()) == 2
    assert capfd.readouterr().err.startswith("Cannot write to standard output: No space left")
