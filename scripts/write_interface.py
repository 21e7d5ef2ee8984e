"""List the names that the manual shows, for the test that guards them: `python -m scripts.write_interface`.

The list only grows. A name that has gone from the manual or the code stays on it, until someone takes it off by hand.
"""

import inspect
import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import foldwise
from foldwise.cli.commands import COMMANDS
from foldwise.cli.parser import options_of
from foldwise.models.estimator import Classifier
from scripts.write_schema import results_schema

ROOT = Path(__file__).parents[1]
PROMISES_FILE = ROOT / "tests" / "api" / "interface.txt"
# These speak of the inside.
FOR_DEVELOPERS = ("architecture.md", "benchmarks.md", "validation.md")


def interface() -> set[str]:
    """A line for each name, argument, flag, JSON key and enumerated value that a program can reach today."""
    flags = {
        f"foldwise {name} {option.flag}"
        for name, command in COMMANDS.items()
        for option in options_of(name, command)
        if option.flag
    }
    definitions = results_schema()["$defs"]
    keys = {line for name, schema in definitions.items() for line in _keys(f"json {name}", schema)}
    return flags | keys | set(_names("fw", foldwise)) | set(_members("fw.Study.model", Classifier))


def manual_code() -> list[str]:
    """What each page of the manual sets as code."""
    pages = [ROOT / "README.md", *(page for page in ROOT.glob("docs/**/*.md") if page.name not in FOR_DEVELOPERS)]
    return ["\n".join(re.findall(r"```.*?```|`[^`]+`", page.read_text("utf-8"), re.DOTALL)) for page in pages]


def shown(lines: set[str]) -> set[str]:
    """Those lines that one page shows: a flag, a key or a name, an argument with its function, a value with its key."""
    texts = manual_code()
    pages = [set(re.findall(r"--[\w-]+|\w[\w-]*", text)) for text in texts]
    # The manual says that the verbs' arguments have the flags' names.
    flags = {name.replace("-", "_") for text in texts for name in re.findall(r"--(?:no-)?([\w-]+)", text)}
    of_model = {name for text in texts for name in re.findall(r"\bmodel\.(\w+)", text)}

    def is_shown(line: str) -> bool:
        words = re.findall(r"[\w-]+", re.sub(r" at \d+$", "", line))
        if line.startswith("fw.Study.model."):
            return words[3] in of_model
        if line.startswith(tuple(f"fw.{name}(" for name in COMMANDS)) and words[-1] in flags:
            return True
        needed = set(words[-2:] if "(" in line or " = " in line else words[-1:])
        return any(needed <= page for page in pages)

    return set(filter(is_shown, lines))


def promised() -> set[str]:
    return set(PROMISES_FILE.read_text().splitlines())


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
        yield from _members(name, thing)


def _members(name: str, kind: type) -> Iterator[str]:
    yield from (f"{name}.{field.name}" for field in (fields(kind) if is_dataclass(kind) else ()))
    for owner in (owner for owner in kind.__mro__ if owner.__module__.startswith("foldwise")):
        for member, value in vars(owner).items():
            if not member.startswith("_") and not member.endswith("_request"):  # scikit-learn adds those.
                yield from _names(f"{name}.{member}", inspect.unwrap(value))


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
    PROMISES_FILE.write_text("".join(f"{line}\n" for line in sorted(promised() | shown(interface()))))
