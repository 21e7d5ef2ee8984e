"""The table of flags as a Typer application, with its help in the current language."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from foldwise.cli.flags import COMMANDS, Flag, flags_of
from foldwise.core.errors import InputError
from foldwise.core.version import VERSION
from foldwise.core.words import Text, catalogue, listing, say

Perform = Callable[[str, dict[str, Any]], int]

HELP_COLUMN = 24


class _Command(TyperCommand):
    """Lists its flags under headings. Typer does so only through Rich, which is slow to load."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        needed = [flag for flag in flags_of(str(self.name)) if flag.required or flag.kind == "argument"]
        return [*map(_term, needed), "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for heading, flags in COMMANDS[str(self.name)].items():
            with formatter.section(say(f"cli.heading.{heading}")):
                formatter.write_dl([(_term(flag), _help(str(self.name), flag)) for flag in flags], col_max=HELP_COLUMN)


def _term(flag: Flag) -> str:
    return flag.shape if flag.kind == "argument" else f"{flag.spelling} {flag.shape}".strip()


def _help(command: str, flag: Flag) -> str:
    own = f"help.{command}.{flag.name}"
    return say(f"cli.{own}" if own in catalogue("en", "cli") else f"cli.help.{flag.name}")


def application(perform: Perform) -> typer.Typer:
    """An application that calls `perform` with a command's name and the options that were given."""
    settings = {"help_option_names": ["-h", "--help"]}
    app = typer.Typer(rich_markup_mode=None, context_settings=settings, pretty_exceptions_enable=False)

    @app.callback(help=say("cli.about.foldwise"), epilog=_examples("foldwise"), invoke_without_command=True)
    def top(
        context: typer.Context,
        version: Annotated[bool, typer.Option("--version", help=say("cli.help.version"))] = False,
        lang: Annotated[str | None, typer.Option(metavar="en|zh", help=say("cli.help.lang"))] = None,
    ) -> None:
        if version or context.invoked_subcommand is None:
            typer.echo(f"foldwise {VERSION}" if version else context.get_help())
            raise typer.Exit

    for command in COMMANDS:
        about = say(f"cli.about.{command}")
        declare = app.command(command, cls=_Command, help=about, short_help=about, epilog=_examples(command))
        declare(_callback(command, perform))
    return app


def _examples(command: str) -> str:
    # The backspace keeps Click from wrapping the lines.
    return "\b\n" + say(f"cli.examples.{command}")


def _callback(command: str, perform: Perform) -> Callable[..., int]:
    flags = flags_of(command)

    def callback(**typed: Any) -> int:
        given = [flag for flag in flags if typed[flag.name] not in (None, False, [], ())]
        return perform(command, {flag.name: flag.value(typed[flag.name]) for flag in given})

    parameters = [_parameter(command, flag) for flag in flags]
    callback.__dict__["__signature__"] = inspect.Signature(parameters)
    callback.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return callback


def _parameter(command: str, flag: Flag) -> inspect.Parameter:
    words = _help(command, flag)
    if flag.kind == "argument":
        info = typer.Argument(metavar=flag.shape, help=words)
    else:
        default = ... if flag.required else None
        info = typer.Option(default, flag.spelling, metavar=flag.shape or None, help=words, show_default=False)
    kind = {"on": bool, "off": bool, "column": list[str], "list": list[str], "each": list[str]}.get(flag.kind, str)
    return inspect.Parameter(flag.name, inspect.Parameter.KEYWORD_ONLY, default=info, annotation=kind)


def usage_error(error: typer.TyperException) -> InputError:
    """Typer's complaint as a message of ours."""
    context = getattr(error, "ctx", None)
    return InputError(
        say("cli.usage", problem=_problem(error), command=context.command_path if context else "foldwise")
    )


def _problem(error: Any) -> Text:
    # Typer does not publish the classes of its errors.
    match type(error).__name__:
        case "NoSuchOption" if error.possibilities:
            return say("cli.no_flag_but", flag=error.option_name, near=listing(error.possibilities))
        case "NoSuchOption":
            return say("cli.no_flag", flag=error.option_name)
        case "MissingParameter":
            return say("cli.missing", name=error.param.get_error_hint().strip("'"))
        case _:
            return say("cli.not_understood", problem=error.format_message().rstrip("."))
