"""How a result was made, and the command that makes it again."""

import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from foldwise.core.options.compare import CompareOptions
from foldwise.core.options.declaration import Option
from foldwise.core.options.drift import DriftOptions
from foldwise.core.options.evaluate import EvaluateOptions
from foldwise.core.options.select import SelectOptions
from foldwise.core.results.rounds import CompareResult
from foldwise.core.results.scores import EvaluateResult
from foldwise.core.results.selection import SelectResult
from foldwise.core.results.stability import DriftResult
from foldwise.core.words import listing, say
from foldwise.plot.choice import split_summary
from foldwise.plot.digits import count
from foldwise.plot.wording import sentences, short
from foldwise.report import answers
from foldwise.report.blocks import Code, Section, TextTable, present

# How a run records an array, a frame or an estimator that was given from Python.
IN_MEMORY = re.compile(r"<\w+>")
TABLES = ("data", "reference", "current", "first", "second")
VERBS = {options.verb: options for options in (SelectOptions, EvaluateOptions, DriftOptions, CompareOptions)}
MOST_FEATURES = 60


def _typeable(option: Option | None, value: Any) -> bool:
    """Whether a command line can say it."""
    if option is None or not option.kind.has_flag:
        return False
    if isinstance(value, Mapping):
        return "=" in option.kind.shape and not any(isinstance(item, list | Mapping) for item in value.values())
    if isinstance(value, list):
        return all(_typeable(option, item) and (option.kind.typed == "each" or "," not in str(item)) for item in value)
    return not IN_MEMORY.fullmatch(str(value))


def _flags(option: Option, value: Any) -> Iterator[str]:
    if option.kind.typed == "switch":
        yield from [option.flag] if value != option.default else []
    elif isinstance(value, Mapping):
        yield from (option.flag, ",".join(f"{key}={item}" for key, item in value.items()))
    elif isinstance(value, list) and option.kind.typed == "each":
        yield from (word for item in value for word in (option.flag, str(item)))
    else:
        yield from (option.flag, ",".join(map(str, value)) if isinstance(value, list) else str(value))


def _python(name: str, value: Any) -> str:
    """An argument; what was in memory is a variable, named after its option or key."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_python(key, item)}" for key, item in value.items()) + "}"
    return re.sub(r"\W|^(?=\d)", "_", name) if IN_MEMORY.fullmatch(str(value)) else repr(value)


def command(verb: str, options: Mapping[str, Any]) -> str:
    """The shell command for these options or, if only Python can give them, the call.

    >>> command("select", {"data": "my loans.csv", "target": "Status", "models": ["ridge", "lasso"], "diagnose": False})
    "foldwise select 'my loans.csv' --target Status --models ridge,lasso --no-diagnose"
    >>> command("evaluate", {"data": "<array>", "target": "y", "score": ["old", "new"]})
    "fw.evaluate(data, target='y', score=['old', 'new'])"
    """
    tables = {name: options[name] for name in TABLES if options.get(name) is not None}
    others = {name: value for name, value in options.items() if name not in TABLES and value is not None}
    declared = VERBS[verb].declared()
    if tables and all(_typeable(declared.get(name), value) for name, value in (tables | others).items()):
        paths = [f"./{path}" if path.startswith("-") and path != "-" else path for path in map(str, tables.values())]
        flags = [word for name, value in others.items() for word in _flags(declared[name], value)]
        return shlex.join(["foldwise", verb, *paths, *flags])
    arguments = [_python(*item) for item in tables.items()] + [
        f"{name}={_python(name, v)}" for name, v in others.items()
    ]
    return f"fw.{verb}({', '.join(arguments)})"


def _facts(result: SelectResult | EvaluateResult | DriftResult | CompareResult) -> Iterator[tuple[str, str]]:
    dropped = [
        short(each.message, 1000)
        for each in result.findings
        if each.code == "rows_dropped" and each.status == "flagged"
    ]
    yield "rows", answers.context(result)
    if not isinstance(result, CompareResult):
        yield "dropped", sentences(*dropped[:5]) or say("report.made.none_dropped")
    if isinstance(result, SelectResult):
        features = result.model.features
        reads = result.rounds and result.rounds.test_reads
        yield "split", sentences(split_summary(result), say("rounds.reads", count=reads).strip() if reads else None)
        yield (
            "features",
            say(
                "report.made.feature_list",
                count=count(len(features)),
                names=listing(map(short, features), MOST_FEATURES),
            ),
        )
        yield "model", say(f"report.made.fitted_on_{result.model.fitted_on}")
    yield "seed", str(result.run.seed)
    yield "data_hash", result.run.data_hash
    versions = {"foldwise": result.run.version} | result.run.libraries
    yield "versions", ", ".join(f"{name} {version}" for name, version in versions.items())


def method_section(result: SelectResult | EvaluateResult | DriftResult | CompareResult) -> Section:
    facts = TextTable("", (), "ll", [[say(f"report.made.label.{label}"), text] for label, text in _facts(result)])
    repeat = Code(say("report.made.repeat"), command(result.kind, result.run.options))
    return Section("made", say("report.question.made"), "", present(facts, repeat))
