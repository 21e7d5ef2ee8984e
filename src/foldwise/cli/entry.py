"""Where the command starts, and how each way of ending becomes an exit code."""

import io
import signal
import sys
import traceback
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NoReturn

import typer

from foldwise.cli.commands import COMMANDS
from foldwise.cli.parser import application, usage_error
from foldwise.cli.startup import without_conversion
from foldwise.cli.terminal import complain
from foldwise.core.errors import InputError
from foldwise.core.options.kinds import LANGUAGE
from foldwise.core.words import LANGUAGES, say, speaking

OUR_FAULT = 1
BAD_INPUT = 2
SIGNALLED = 128
STOPPED = (SIGNALLED + signal.SIGINT, SIGNALLED + signal.SIGTERM)


def main() -> NoReturn:
    """Run the command line of this process."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Both unwind, so that workers stop and temporary files go. Neither raises KeyboardInterrupt, which some estimators,
    # such as scikit-learn's networks, swallow: their half-made fit would be scored and checkpointed.
    for stop in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, lambda number, _: sys.exit(SIGNALLED + number))
    sys.exit(exit_code(sys.argv[1:]))


def exit_code(words: Sequence[str]) -> int:
    """Run one command line."""
    lang = _language_among(words)
    with speaking(lang if lang in LANGUAGES else "en"):
        try:
            code = _parse_and_perform(words, LANGUAGE.check("lang", lang))
        except SystemExit as stop:
            if stop.code not in STOPPED:
                raise
            code = int(stop.code)
        except InputError as error:
            complain(error.args[0])
            return BAD_INPUT
        except MemoryError:
            complain(say("cli.out_of_memory"))
            return BAD_INPUT
        except Exception:
            traceback.print_exc()
            complain(say("cli.our_fault"))
            return OUR_FAULT
        if code in STOPPED:
            complain(say("cli.interrupted_select" if "select" in words else "cli.interrupted"))
        return code


@cache
def _parser(lang: str) -> Any:
    with speaking(lang):
        return without_conversion(typer.main.get_command(application(COMMANDS)))


def _parse_and_perform(words: Sequence[str], lang: str) -> int:
    try:
        return int(_parser(lang).main(words, prog_name="foldwise", standalone_mode=False) or 0)
    except typer.TyperException as error:
        raise usage_error(error) from None


def _language_among(words: Sequence[str]) -> str:
    """`--lang` is read ahead of the parser, whose help and complaints are in that language too."""
    split = [part for word in words for part in (word.split("=", 1) if word.startswith("--lang=") else [word])]
    return next((value for flag, value in reversed(list(pairwise(split))) if flag == "--lang"), "en")
