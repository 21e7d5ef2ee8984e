"""Declared options as a Typer application, with its help in the current language."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import groupby
from typing import Annotated, Any, get_args

import typer
from typer.core import TyperCommand, TyperGroup

from foldwise.cli.commands import Command
from foldwise.core.errors import InputError
from foldwise.core.options.declaration import Heading, Option
from foldwise.core.options.kinds import LANGUAGE
from foldwise.core.version import VERSION
from foldwise.core.words import Text, listing, quoted, say

HELP_COLUMN = 24
TYPERS_FLAGS = ("help", "install_completion", "show_completion")


class _Program(TyperGroup):
    """Says in the current language what Typer would say in English."""

    def format_usage(self, ctx: Any, formatter: Any) -> None:
        formatter.write_usage(ctx.command_path, f"{say('usage.options')} {say('usage.command')}", say("usage.prefix"))

    def format_options(self, ctx: Any, formatter: Any) -> None:
        with formatter.section(say("usage.flags")):
            formatter.write_dl([_flag_record(ctx, each) for each in self.get_params(ctx)])
        with formatter.section(say("usage.commands")):
            formatter.write_dl([(name, each.short_help) for name, each in self.commands.items()])

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in self.commands and not ctx.resilient_parsing:
            near = get_close_matches(args[0], self.commands)
            problem = say(
                "usage.no_command_but" if near else "usage.no_command", name=quoted(args[0]), near=listing(near)
            )
            raise _misuse(problem, ctx)
        return super().resolve_command(ctx, args)


def _flag_record(ctx: Any, flag: Any) -> tuple[str, str]:
    term, told = flag.get_help_record(ctx)
    return term, say(f"usage.flag.{flag.name}") if flag.name in TYPERS_FLAGS else told


def application(commands: Mapping[str, Command]) -> typer.Typer:
    """An application whose commands are each given the options that were typed, as text."""
    settings = {"help_option_names": ["-h", "--help"]}
    app = typer.Typer(cls=_Program, rich_markup_mode=None, context_settings=settings, pretty_exceptions_enable=False)

    @app.callback(help=say("cli.about.foldwise"), epilog=_examples("foldwise"), invoke_without_command=True)
    def top(
        context: typer.Context,
        version: Annotated[bool, typer.Option("--version", help=say("cli.version"))] = False,
        lang: Annotated[str | None, typer.Option(metavar=LANGUAGE.shape, help=say("options.help.lang"))] = None,
    ) -> None:
        if version or context.invoked_subcommand is None:
            typer.echo(f"foldwise {VERSION}" if version else context.get_help())
            raise typer.Exit

    for name, command in commands.items():
        about, options = say(f"cli.about.{name}"), options_of(name, command)
        declare = app.command(name, cls=_with_headings(options), help=about, short_help=about, epilog=_examples(name))
        declare(_callback(command, options))
    return app


def options_of(name: str, command: Command) -> list[Option]:
    """A command's arguments and flags, in the order of its help. Those with no shape are for Python alone."""
    declared = {key: option for options in command.options for key, option in options.declared().items()}
    typed = [replace(o, verb=name) for o in declared.values() if o.kind.has_flag]
    return sorted(typed, key=lambda option: (get_args(Heading).index(option.heading), not option.argument))


def _with_headings(options: Sequence[Option]) -> type[TyperCommand]:
    class HeadedCommand(TyperCommand):
        """Lists its flags under headings. Typer does so only through Rich, which is slow to load."""

        allow_extra_args = True  # They are refused below, in our words.

        def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
            if (extra := super().parse_args(ctx, args)) and not ctx.resilient_parsing:
                raise _misuse(say("usage.extra", words=listing(map(quoted, extra))), ctx)
            return extra

        def format_usage(self, ctx: Any, formatter: Any) -> None:
            needed = [_term(option) for option in options if option.required or option.argument]
            formatter.write_usage(ctx.command_path, " ".join([*needed, say("usage.options")]), say("usage.prefix"))

        def format_options(self, ctx: Any, formatter: Any) -> None:
            for heading, listed in groupby(options, lambda option: option.heading):
                with formatter.section(say(f"cli.heading.{heading}")):
                    formatter.write_dl([(_term(option), _help(option)) for option in listed], col_max=HELP_COLUMN)

    return HeadedCommand


def _term(option: Option) -> str:
    return option.flag if option.argument else f"{option.flag} {option.kind.shape}".strip()


def _help(option: Option) -> str:
    return say("cli.repeatable", help=option.help) if option.kind.typed == "each" else option.help


def _examples(command: str) -> str:
    # The backspace keeps Click from wrapping the lines.
    return "\b\n" + say(f"cli.examples.{command}")


def _callback(command: Command, options: Sequence[Option]) -> Callable[..., int]:
    def callback(**typed: Any) -> int:
        given = [option for option in options if typed[option.name] not in (None, False, [], ())]
        return command.perform({option.name: _value(option, typed[option.name]) for option in given})

    parameters = [_parameter(option) for option in options]
    callback.__dict__["__signature__"] = inspect.Signature(parameters)
    callback.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return callback


def _parameter(option: Option) -> inspect.Parameter:
    if option.argument:
        info = typer.Argument(metavar=option.kind.shape, help=option.help)
    else:
        default, shape = ... if option.required else None, option.kind.shape or None
        info = typer.Option(default, option.flag, metavar=shape, help=option.help, show_default=False)
    annotation = {"switch": bool, "last": str}.get(option.kind.typed, list[str])
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=info, annotation=annotation)


def _value(option: Option, typed: Any) -> Any:
    """What was typed, as Python would give it. The option's own check comes later."""
    match option.kind.typed:
        case "switch":
            return not option.default
        case "joined":
            return ",".join(typed)
        case "each":
            return list(typed)
        case "once":
            # Whoever writes --by a --by b expects both, and must not be given the last in silence.
            if len(set(typed)) > 1:
                raise InputError(say("cli.one_column", flag=option.flag, given=listing(typed)))
            return typed[0]
        case "last":
            return typed


def usage_error(error: typer.TyperException) -> InputError:
    """Typer's complaint as a message of ours."""
    return _misuse(_problem(error), getattr(error, "ctx", None))


def _misuse(problem: Text, context: Any) -> InputError:
    return InputError(say("cli.usage", problem=problem, command=context.command_path if context else "foldwise"))


def _problem(error: Any) -> Text:
    # Typer does not publish the classes of its errors.
    match type(error).__name__:
        case "NoSuchOption" if error.possibilities:
            return say("cli.no_flag_but", flag=error.option_name, near=listing(error.possibilities))
        case "NoSuchOption":
            return say("cli.no_flag", flag=error.option_name)
        case "MissingParameter":
            return say("cli.missing", name=error.param.get_error_hint().strip("'"))
        case "BadOptionUsage":
            return say(
                "usage.needs_value" if "requires" in error.message else "usage.takes_no_value", flag=error.option_name
            )
        case _:
            return say("cli.not_understood", problem=error.format_message().rstrip("."))
