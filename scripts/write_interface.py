"""Add to the list of what the interface promises: `python -m scripts.write_interface`. Nothing is ever taken off it."""

import inspect
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import foldwise
from foldwise.cli.flags import COMMANDS, flags_of
from scripts.write_schema import results_schema

PROMISES_FILE = Path(__file__).parents[1] / "tests" / "api" / "interface.txt"


def interface() -> set[str]:
    """A line for each public name, argument, flag, JSON key and enumerated value that there is today."""
    flags = {f"foldwise {command} {flag.spelling}" for command in COMMANDS for flag in flags_of(command)}
    definitions = results_schema()["$defs"]
    keys = {line for name, schema in definitions.items() for line in _keys(f"json {name}", schema)}
    return flags | keys | set(_names("fw", foldwise))


def _names(name: str, thing: Any) -> Iterator[str]:
    yield name
    if isinstance(thing, ModuleType):
        for member in thing.__all__:
            yield from _names(f"{name}.{member}", getattr(thing, member))
    elif inspect.isfunction(thing):
        yield from _arguments(name, thing)
    elif inspect.isclass(thing) and not issubclass(thing, BaseException):
        # Users are handed outcomes and results, and never build one.
        if not thing.__module__.startswith(("foldwise.api", "foldwise.core.results")):
            yield from _arguments(name, thing)
        yield from (f"{name}.{field.name}" for field in (fields(thing) if is_dataclass(thing) else ()))
        for owner in (owner for owner in thing.__mro__ if owner.__module__.startswith("foldwise")):
            for member, value in vars(owner).items():
                if not member.startswith("_") and not member.endswith("_request"):  # scikit-learn adds those.
                    yield from _names(f"{name}.{member}", value)


def _arguments(name: str, function: Any) -> Iterator[str]:
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, parameter in enumerate(parameters):
        yield f"{name}({parameter.name})"
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"{name}({parameter.name}) at {place}"


def _keys(name: str, schema: dict[str, Any]) -> Iterator[str]:
    for key, member in schema["properties"].items():
        yield f"{name}.{key}"
        for choice in member.get("anyOf", [member]):
            yield from (f"{name}.{key} = {value}" for value in choice.get("enum", ()))


if __name__ == "__main__":
    promised = set(PROMISES_FILE.read_text().splitlines()) if PROMISES_FILE.exists() else set()
    PROMISES_FILE.write_text("".join(f"{line}\n" for line in sorted(promised | interface())))
