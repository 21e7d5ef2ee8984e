"""What goes to standard output and to standard error."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foldwise.core.errors import InputError
from foldwise.core.words import language, say, translated

if TYPE_CHECKING:
    from rich.console import Console

    from foldwise.api.outcomes import Outcome
    from foldwise.core.results.actions import TagsResult
    from foldwise.core.results.common import Result

# In a pipe there is no width to fit, and Rich would cut numbers at 80 columns.
PIPED_WIDTH = 120
CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


@contextmanager
def printing() -> Iterator[None]:
    """A reader that has had enough, such as `head`, is no fault and changes no exit code. A full disk is explained."""
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        # What is left in the buffer would fail again on the way out.
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise InputError(say("cli.cannot_print", cause=error.strerror or error)) from error


@dataclass(frozen=True)
class Terminal:
    """Prints one command's answer as its `--json` and `--quiet` ask."""

    json: bool = False
    quiet: bool = False
    # Whether standard output carries rows, and nothing else may be printed there.
    piping: bool = False

    @printing()
    def print_json(self, document: Any) -> None:
        """One strict document, in UTF-8 whatever the locale."""
        from foldwise.store.documents import json_bytes

        sys.stdout.buffer.write(json_bytes(document))

    @printing()
    def print_outcome(self, outcome: "Outcome[Any]") -> None:
        """A verb's verdict and table, or its document."""
        if self.json:
            self.print_json(outcome.to_dict())
            return
        from foldwise.report import print_result

        with _drawing() as screen:
            print_result(outcome.result, screen)

    @printing()
    def note(self, sentence: str) -> None:
        """Say where something was written. It is no part of the answer, so it keeps out of the way of JSON."""
        aside = self.json or self.piping
        if not self.quiet and (not aside or sys.stderr.isatty()):
            print(printable(sentence), file=sys.stderr if aside else sys.stdout)

    def print_written(self, result: "Result", sentence: str) -> None:
        """The answer of a command that wrote a file."""
        if self.json:
            self.print_json(result.to_dict())
        self.note(sentence)
        self._print_findings(result)

    @printing()
    def print_tags(self, ranking: "TagsResult") -> None:
        """The tags, costliest first."""
        if self.json:
            self.print_json(ranking.to_dict())
            return
        from rich.table import Table

        table = Table(box=None, pad_edge=False)
        table.add_column(say("cli.tags.tag"), overflow="fold")
        for heading in ("rows", "row_share", "error_share"):
            table.add_column(say(f"cli.tags.{heading}"), justify="right", no_wrap=True)
        for tag in ranking.tags:
            table.add_row(printable(tag.tag), f"{tag.rows:,}", f"{tag.row_share:.0%}", f"{tag.error_share:.1%}")
        print(printable(say("cli.tags.verdict", top=ranking.tags[0], ranking=ranking)), end="\n\n")
        with _drawing() as screen:
            screen.print(table)
        self._print_findings(ranking)

    @printing()
    def _print_findings(self, result: "Result") -> None:
        for finding in result.findings:
            if finding.status == "flagged" and not self.json:
                print(printable(finding.message), file=sys.stderr if self.piping else sys.stdout)

    @contextmanager
    def working(self, stage: str) -> Iterator[Callable[[str, float], None] | None]:
        """Show progress on a terminal, and keep what users' estimators print out of the answer."""
        with _output_sent_to_errors():
            if self.quiet or not sys.stderr.isatty():
                yield None
                return
            from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

            stage_column = TextColumn("{task.description}", markup=False)
            columns = (stage_column, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
            with Progress(*columns, console=_console(errors=True), transient=True) as bar:
                task = bar.add_task(stage, total=None)
                # A task that has once been complete stops its clock, and each stage starts from nothing again.
                yield lambda stage, share: bar.update(task, description=stage, total=1, completed=min(share, 0.999))


@contextmanager
def _drawing() -> Iterator["Console"]:
    """Rich draws and we print, since at a closed pipe it would exit with 1."""
    screen = _console()
    with screen.capture() as drawn:
        yield screen
    print(drawn.get(), end="")


def _console(*, errors: bool = False) -> "Console":
    """A console on which users' text stays text."""
    from rich.console import Console

    width = None if (sys.stderr if errors else sys.stdout).isatty() or "COLUMNS" in os.environ else PIPED_WIDTH
    return Console(stderr=errors, markup=False, emoji=False, highlight=False, width=width)


def complain(message: str) -> None:
    """One message on standard error."""
    print(printable(message), file=sys.stderr)


def printable(sentence: str) -> str:
    r"""A sentence in the current language, in which a user's text cannot steer the terminal.

    >>> printable("a\x1b[2J")
    'a\\x1b[2J'
    """
    return CONTROL_CHARACTERS.sub(lambda match: repr(match[0])[1:-1], str(translated(sentence, language())))


@contextmanager
def _output_sent_to_errors() -> Iterator[None]:
    """The descriptor is moved too, since libraries in C and worker processes write straight to it."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)
