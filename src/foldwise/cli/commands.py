"""What each command calls and prints. Each imports what it needs when it runs, so that the help starts at once."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import filterfalse
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from foldwise.cli.startup import importing
from foldwise.cli.terminal import Terminal, printing
from foldwise.core.errors import InputError
from foldwise.core.options import kinds, shared
from foldwise.core.options.compare import CompareOptions
from foldwise.core.options.declaration import Option, Options, flag
from foldwise.core.options.drift import DriftOptions
from foldwise.core.options.evaluate import EvaluateOptions
from foldwise.core.options.export import ExportOptions
from foldwise.core.options.select import SelectOptions
from foldwise.core.options.study import ErrorsOptions, TagsOptions, WritePredictionsOptions
from foldwise.core.words import listing, say

if TYPE_CHECKING:
    from foldwise.api.evaluation import Evaluation
    from foldwise.api.outcomes import Drift, Outcome

DONE = 0
REQUIREMENT_FAILED = 3


@dataclass(frozen=True)
class PrintingFlags(Options):
    json: Annotated[bool, Option(kinds.SWITCH, "output")] = False
    lang: shared.Language = None
    quiet: Annotated[bool, Option(kinds.SWITCH, "output")] = False


@dataclass(frozen=True)
class RunArgument(Options):
    run: Annotated[str, Option(kinds.PATH.shown_as("RUN"), "reading", argument=True)]


@dataclass(frozen=True)
class PredictFlags(RunArgument):
    trust: Annotated[shared.Names, Option(kinds.NAMES.shown_as("TYPE"), "reading")] = None


@dataclass(frozen=True)
class ReportFlags(RunArgument):
    out: Annotated[str | None, Option(kinds.PATH, "output")] = None


@dataclass(frozen=True)
class ErrorsFlags(ReportFlags):
    tags: Annotated[str | None, Option(kinds.PATH, "reading")] = None


class Command:
    """A command's `work`, and the classes of `options` that its flags come from."""

    def __init__(self, work: Callable[..., int], *options: type[Options]) -> None:
        self.work = work
        self.options: tuple[type[Options], ...] = (*options, PrintingFlags)

    def perform(self, given: dict[str, Any]) -> int:
        """Run on the options that were typed, and return the exit code."""
        given.pop("lang", None)  # It was read ahead of the parser.
        return self.work(Terminal(given.pop("json", False), given.pop("quiet", False)), **given)


def _select(terminal: Terminal, **options: Any) -> int:
    with terminal.working(say("cli.stage.reading")) as progress:
        with importing():
            from foldwise.api.select import select_and_save

        study = select_and_save(SelectOptions(**options), progress)
    _answer(terminal, study)
    return DONE


def _evaluate(terminal: Terminal, **options: Any) -> int:
    with terminal.working(say("cli.stage.evaluating")):
        with importing():
            from foldwise.api.evaluate import evaluate

        evaluation = evaluate(**options)
    return _gate(terminal, evaluation)


def _drift(terminal: Terminal, **options: Any) -> int:
    with terminal.working(say("cli.stage.comparing")):
        with importing():
            from foldwise.api.drift import drift

        moved = drift(**options)
    return _gate(terminal, moved)


def _compare(terminal: Terminal, **options: Any) -> int:
    with terminal.working(say("cli.stage.comparing")):
        with importing():
            from foldwise.api.compare import compare

        compared = compare(**options)
    _answer(terminal, compared)
    return DONE


def _gate(terminal: Terminal, outcome: "Evaluation | Drift") -> int:
    _answer(terminal, outcome)
    return DONE if outcome.passed else REQUIREMENT_FAILED


def _answer(terminal: Terminal, outcome: "Outcome[Any]") -> None:
    terminal.print_outcome(outcome)
    if outcome.path is not None:
        terminal.note(say("cli.saved", folder=outcome.path, report=outcome.path / "report.html"))


def _report(terminal: Terminal, run: str, out: str | None = None) -> int:
    from foldwise.api.load import load
    from foldwise.store.files import explaining_faults
    from foldwise.store.layout import REPORT

    outcome = load(run)
    own_page = Path(outcome.path or run, REPORT)
    # A link in a run that someone sent could point at any file of ours.
    if out is None and own_page.is_symlink():
        with explaining_faults(own_page):
            own_page.unlink()
    page = outcome.report(own_page if out is None else out)
    terminal.print_outcome(outcome)
    terminal.note(say("cli.reported", path=page))
    return DONE


def _predict(terminal: Terminal, run: str, data: str, out: str, trust: str = "", **reading: Any) -> int:
    with importing():
        from foldwise.api.load import load_study

    terminal = _beside(terminal, out)
    with printing():
        with nullcontext() if terminal.piping else terminal.working(say("cli.stage.predicting")):
            written = load_study(run, trust).write_predictions(data, out, **reading)
        columns = listing(written.columns)
        terminal.print_written(written, say("cli.predicted", rows=written.rows, path=out, columns=columns))
        if written.rows and not written.seen_rows:  # Any other number is a finding.
            terminal.note(say("rounds.seen.unknown" if written.seen_rows is None else "rounds.seen.none"))
    return DONE


def _export(terminal: Terminal, run: str, out: str, **options: Any) -> int:
    from foldwise.api.load import load_study

    terminal = _beside(terminal, out)
    with printing():
        written = load_study(run).export(out, **options)
        facts = {"path": out, "columns": listing(written.columns), "needs": listing(written.needs)}
        terminal.print_written(written, say(f"export.written.{written.form}", **facts))
        if written.form == "sql" and not set(written.columns) & set(written.needs):
            terminal.note(say("export.no_key"))
    return DONE


def _errors(terminal: Terminal, run: str, out: str | None = None, tags: str | None = None, **options: Any) -> int:
    from foldwise.api.load import load_examined
    from foldwise.store.files import numbered

    if tags is not None:
        if idle := [*(options.keys() - TagsOptions.declared().keys()), *([] if out is None else ["out"])]:
            raise InputError(say("cli.not_with_tags", flag=flag(min(idle))))
        terminal.print_tags(load_examined(run).rank_tags(tags, **options))
        return DONE
    if "columns" not in options and (idle := sorted(options.keys() & TagsOptions.declared().keys())):
        raise InputError(say("cli.needs_tags", flag=flag(idle[0])))
    outcome = load_examined(run)
    if out is None:
        # An earlier sheet may be open, with tags not yet saved.
        out = str(next(filterfalse(os.path.lexists, numbered(Path(outcome.path or run) / "errors", ".xlsx"))))
    terminal = _beside(terminal, out)
    with printing():
        written = outcome.write_errors(out, **options)
        terminal.print_written(written, say("cli.sheet_written", rows=written.rows, path=out, run=run))
    return DONE


def _beside(terminal: Terminal, out: str) -> Terminal:
    """A terminal that keeps off standard output if the rows are going there."""
    if out == "-" and terminal.json:
        raise InputError(say("cli.two_outputs"))
    return replace(terminal, piping=out == "-")


COMMANDS = {
    "select": Command(_select, SelectOptions),
    "evaluate": Command(_evaluate, EvaluateOptions),
    "drift": Command(_drift, DriftOptions),
    "compare": Command(_compare, CompareOptions),
    "predict": Command(_predict, PredictFlags, WritePredictionsOptions),
    "export": Command(_export, RunArgument, ExportOptions),
    "report": Command(_report, ReportFlags),
    "errors": Command(_errors, ErrorsOptions, ErrorsFlags, TagsOptions),
}
