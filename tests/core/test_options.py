"""An option is declared once, and the command, the signature, the docstring and the record follow."""

import contextlib
import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest
import typer
from hypothesis import given, settings
from hypothesis import strategies as st

import foldwise as fw
from foldwise.cli.commands import COMMANDS, Command
from foldwise.cli.parser import application, options_of
from foldwise.core.errors import InputError
from foldwise.core.options.declaration import Option
from foldwise.core.options.drift import DriftOptions
from foldwise.core.options.evaluate import EvaluateOptions
from foldwise.core.options.kinds import number
from foldwise.core.options.select import SelectOptions
from foldwise.core.options.signatures import taking
from foldwise.core.words import catalogue
from foldwise.models.family import families

LEAST = {
    SelectOptions: {"data": "t.csv", "target": "y"},
    EvaluateOptions: {"data": "t.csv", "target": "y", "score": "s"},
    DriftOptions: {"reference": "a.csv", "current": "b.csv"},
}
DECLARED = [(verb, name) for verb in LEAST for name in verb.declared() if name not in LEAST[verb]]


@dataclass(frozen=True, kw_only=True)
class PatientOptions(SelectOptions):
    most_patience: Annotated[float, Option(number(0, 9), "running")] = 2.0


def test_a_new_option_is_one_field_and_its_words(monkeypatch, capsys):
    for lang, words in {"en": "Waits beyond --budget ({default:g}).", "zh": "等待多久（{default:g}）。"}.items():
        monkeypatch.setitem(catalogue(lang, "options"), "help.most_patience", words)

    @taking(PatientOptions)
    def verb(options):
        """Wait."""
        return options.record()

    assert verb("t.csv", "y") == {"data": "t.csv", "target": "y"}
    assert verb("t.csv", "y", most_patience=3)["most_patience"] == 3
    assert str(inspect.signature(verb).parameters["most_patience"]) == "most_patience: float = 2.0"
    assert "most_patience: Waits beyond `budget` (2)." in verb.__doc__
    with pytest.raises(InputError, match='--most-patience must be a number from 0 to 9, not "10"'):
        verb("t.csv", "y", most_patience=10)
    with pytest.raises(TypeError, match=r"verb\(\) .* 'most_patients'"):
        verb("t.csv", "y", most_patients=1)

    parser = typer.main.get_command(application({"select": Command(lambda _, **given: verb(**given), PatientOptions)}))
    recorded = parser.main(["select", "t.csv", "--target", "y", "--most-patience", "4.5"], standalone_mode=False)
    assert recorded == {"data": "t.csv", "target": "y", "most_patience": 4.5}
    parser.main(["select", "--help"], standalone_mode=False)
    running = capsys.readouterr().out.partition("Running:")[2].partition("Input:")[0]
    assert "--most-patience X Waits beyond --budget (2)." in " ".join(running.split())


typed = st.text("0123456789:,.-+e_ =naifoltp٣²", max_size=12) | st.text(max_size=5) | st.floats() | st.integers()


@settings(max_examples=600)
@given(st.sampled_from(DECLARED), typed | st.lists(typed, max_size=3))
def test_any_value_is_refused_or_read_to_one_that_reads_the_same(declared, value):
    verb, name = declared
    with contextlib.suppress(InputError):
        read = getattr(verb(**LEAST[verb], **{name: value}), name)
        assert repr(getattr(verb(**LEAST[verb], **{name: read}), name)) == repr(read)


@pytest.mark.parametrize(("verb", "name"), [pair for pair in DECLARED if pair[0].declared()[pair[1]].type is bool])
def test_a_switch_is_never_set_by_text(verb, name):
    for value in ("False", "no", "", [False], 2, np.array([True, False])):
        with pytest.raises(InputError, match=f"{name} must be True or False"):
            verb(**LEAST[verb], **{name: value})
    assert [getattr(verb(**LEAST[verb], **{name: value}), name) for value in (np.True_, 0)] == [True, False]


def test_a_run_records_what_was_given_and_can_change_the_result_but_no_cells():
    lists = {"champion": [0.25, 0.5], "group": ["Ann", "Bo"], "group_weight": [3, 4]}
    options = SelectOptions(Path("t.csv"), np.zeros(2), degree=range(1, 3), repeats=1, jobs=8, out="run", **lists)
    assert options.record() == {"data": "t.csv", "target": "<array>", "degree": [1, 2]} | dict.fromkeys(
        lists, "<array>"
    )


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_the_help_names_every_family(lang):
    sentence = SelectOptions.declared()["models"].help.versions[lang]
    assert [family for family in families() if family not in sentence] == []


def test_no_sentence_of_help_is_without_its_option():
    options = [option for name, command in COMMANDS.items() for option in options_of(name, command)]
    options += [option for verb in LEAST for option in verb.declared().values()]
    known = {f"help.{key}" for option in options for key in (option.name, f"{option.verb}.{option.name}")}
    assert [key for key in catalogue("en", "options") if key.startswith("help.") and key not in known] == []


def test_a_misspelt_metric_is_refused_before_the_table_is_read():
    with pytest.raises(InputError, match="log_loss"):
        fw.select("absent.csv", "y", metric="logloss")
    with pytest.raises(InputError, match="auc"):
        fw.evaluate("absent.csv", "y", score="s", require="aucc>0.5")


X, Y = np.arange(20.0)[:, None], np.arange(20) % 2
SEEDED = {
    "select": lambda seed: fw.select(X, Y, seed=seed),
    "evaluate": lambda seed: fw.evaluate(target=Y, score=X[:, 0], seed=seed),
    "linear": lambda seed: fw.linear.cv_path(X, Y, seed=seed),
    "diagnosis": lambda seed: fw.diagnosis.learning_curve(fw.linear.LinearRegressor(), X, Y, seed=seed),
}


@pytest.mark.parametrize("door", SEEDED)
@pytest.mark.parametrize("seed", [-1, 2**32, 0.5, True])
def test_seeds_have_one_range(door, seed):
    with pytest.raises(InputError, match="--seed must be a whole number from 0 to 4,294,967,295"):
        SEEDED[door](seed)


@pytest.mark.parametrize(
    "call",
    [
        lambda: fw.metrics.auc(Y, X[:, 0], lower_is_positive="False"),
        lambda: fw.metrics.roc_curve(Y, X[:, 0], lower_is_positive="False"),
        lambda: fw.linear.cv_path(X, Y, standardize="False"),
        lambda: fw.linear.LinearRegressor(standardize="False").fit(X, Y),
    ],
)
def test_the_functions_check_a_switch_as_the_verbs_do(call):
    with pytest.raises(InputError, match="must be True or False"):
        call()
