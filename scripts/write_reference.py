"""Write docs/reference from the declarations: `python -m scripts.write_reference`.

Each page's opening is written by hand. All that follows `MARK` is written here.
"""

import inspect
import math
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import foldwise as fw
from foldwise.api.contributions import Contributions
from foldwise.cli.commands import COMMANDS
from foldwise.cli.parser import options_of
from foldwise.core import losses
from foldwise.core.options.declaration import Option
from foldwise.core.tasks import Task
from foldwise.core.words import say
from foldwise.metrics import top_k
from foldwise.metrics.registry import METRICS, Metric, metrics_of
from foldwise.models.estimator import Classifier, Model
from foldwise.models.family import families
from scripts.write_schema import results_schema

FOLDER = Path(__file__).parents[1] / "docs" / "reference"
MARK = "<!-- The rest is written by: python -m scripts.write_reference -->\n"
# The keys of every result, which the page's opening gives once.
COMMON_KEYS = ("format", "kind", "run", "findings")

Blocks = Iterator[str]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in (header, *rows)]
    lines.insert(1, ["---"] * len(header))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def as_code(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def paragraphs(docstring: str | None) -> list[str]:
    """As Markdown, without examples and without the options, which the commands' page lists."""
    text = inspect.cleandoc(docstring or "").partition(">>>")[0]
    kept = [part for part in text.strip().split("\n\n") if not re.match(r"\w+(=\w+)?: ", part)]
    return [f"```text\n{part}\n```" if "   " in part else part for part in kept]


def described(thing: Any) -> list[str]:
    assert thing.__doc__, f"{thing} needs a docstring for the reference."
    return paragraphs(thing.__doc__)


def commands() -> Blocks:
    """An option that means the same to several commands is described once."""
    rows = {name: list(map(_option_row, options_of(name, command))) for name, command in COMMANDS.items()}
    takers = defaultdict(list)
    for name, own in rows.items():
        for row in own:
            takers[row].append(name)
    for name, command in COMMANDS.items():
        needed = [_term(option) for option in options_of(name, command) if option.argument or option.required]
        shared = [row[0].strip("`").split()[0] for row in rows[name] if len(takers[row]) > 1]
        yield f"## {name}"
        yield f"`foldwise {name} {' '.join(needed)}`. {say(f'cli.about.{name}')}"
        yield table(["option", "meaning"], (row for row in rows[name] if len(takers[row]) == 1))
        yield f"It also takes these [shared options](#shared-options): {as_code(shared)}."
    yield "## Shared options"
    yield table(["option", "meaning"], sorted(row for row, names in takers.items() if len(names) > 1))


def _term(option: Option) -> str:
    return option.flag if option.argument else f"{option.flag} {option.kind.shape}".strip()


def _option_row(option: Option) -> tuple[str, str]:
    sentence = say("cli.repeatable", help=option.help) if option.kind.typed == "each" else option.help
    return f"`{_term(option)}`", re.sub(r"(?<![\w'])--[\w-]+", r"`\g<0>`", sentence)


def python() -> Blocks:
    public = {name: getattr(fw, name) for name in fw.__all__ if not name.startswith("_")}
    errors = {name: kind for name, kind in public.items() if inspect.isclass(kind) and issubclass(kind, Exception)}
    answers = {name: kind for name, kind in public.items() if hasattr(kind, "to_dict")}
    yield "## Functions and classes"
    for name in dict.fromkeys([*COMMANDS, *public]):
        if callable(public.get(name)) and name not in errors | answers:
            yield from _entry(f"fw.{name}", public[name])
    yield "## What they return"
    yield from _answers(answers)
    yield from ("### `study.model`", *described(Model), *described(Classifier)[1:])
    yield from ("### What `study.contributions` returns", *described(Contributions))
    yield "## Errors and warnings"
    yield table(["class", "meaning"], ([f"`fw.{name}`", *described(kind)] for name, kind in errors.items()))
    yield "## Linear models"
    for name in fw.linear.__all__:
        yield from _entry(f"fw.linear.{name}", thing := getattr(fw.linear, name))
        if inspect.isclass(thing):
            yield table(["member", "meaning"], (_member_row(f"{name}.{key}", it) for key, it in _members(thing)))
    yield from ("## Diagnosis of any estimator", *described(inspect.getmodule(fw.diagnosis.verdicts))[1:])
    for name in fw.diagnosis.__all__:
        if inspect.isfunction(thing := getattr(fw.diagnosis, name)):
            yield from _entry(f"fw.diagnosis.{name}", thing)
    yield from ("## Charts", *described(fw.plot))
    charts = (_member_row(f"fw.plot.{name}", getattr(fw.plot, name)) for name in fw.plot.__all__)
    yield table(
        ["function", "shows"],
        ([call.replace(", *, lang=None", "").replace(", lang=None", ""), shows] for call, shows in charts),
    )


def _call(name: str, function: Callable[..., Any]) -> str:
    """A function that takes a command's options is shown with `**options`."""
    parameters = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    parameters = [p for p in parameters if p.name != "self"]
    if re.search(r"^\w+(=\w+)?: ", inspect.getdoc(function) or "", re.MULTILINE):
        parameters = [p for p in parameters if p.kind is not p.KEYWORD_ONLY]
        parameters.append(inspect.Parameter("options", inspect.Parameter.VAR_KEYWORD))
    return f"`{name}{inspect.Signature(parameters)}`".replace("'", '"')


def _entry(name: str, thing: Any) -> Blocks:
    yield f"### `{name}`"
    yield _call(name.rpartition(".")[2], thing)
    yield from described(thing)


def _members(kind: type) -> list[tuple[str, Any]]:
    """Its public methods and properties. scikit-learn adds those that end in _request."""
    ours = [owner for owner in kind.__mro__ if owner.__module__.startswith("foldwise")]
    found = {name: getattr(kind, name, None) for owner in ours for name in vars(owner)}
    public = {name: it for name, it in found.items() if not name.startswith("_") and not name.endswith("_request")}
    return [(name, it) for name, it in public.items() if inspect.isfunction(it) or isinstance(it, property)]


def _member_row(name: str, member: Any) -> list[str]:
    return [f"`{name}`" if isinstance(member, property) else _call(name, member), described(member)[0]]


def _answers(kinds: dict[str, type]) -> Blocks:
    yield table(["class", "meaning"], ([f"`fw.{name}`", described(kind)[0]] for name, kind in kinds.items()))
    owners = defaultdict(list)
    for name, kind in kinds.items():
        for key, member in _members(kind):
            owners[tuple(_member_row(key, member))].append(name)
    rows = sorted(owners.items(), key=lambda item: (-len(item[1]), item[1]))
    yield table(
        ["member", "of", "meaning"],
        ([call, "all" if len(names) == len(kinds) else as_code(names), meaning] for (call, meaning), names in rows),
    )


def metrics() -> Blocks:
    listed = [*metrics_of(None), *top_k.top_metrics(1)]
    sections = {
        "Of scores and probabilities": lambda metric: (
            metric.needs in ("ranking", "probabilities") and not metric.ranks_lists
        ),
        "Of predicted labels": lambda metric: metric.needs == "labels",
        "Of predicted numbers": lambda metric: metric.needs == "values",
        "Of each group's first k rows": lambda metric: metric.ranks_lists,
    }
    for title, holds in sections.items():
        yield f"## {title}"
        yield table(["metric", "definition", "tasks", "better", "range"], map(_metric_row, filter(holds, listed)))
    yield "## As functions"
    functions = {name: it for name in fw.metrics.__all__ if inspect.isfunction(it := getattr(fw.metrics, name))}
    by_arguments = defaultdict(list)
    for name in [*METRICS, *(name for name in top_k.FORMULAS if name not in METRICS)]:
        by_arguments[_call("", getattr(fw.metrics, name))].append(name)
        functions.pop(name, None)
    yield table(["in `fw.metrics`", "arguments"], ([as_code(names), call] for call, names in by_arguments.items()))
    yield "## Curves, tables and scorers"
    rows = ([_call(name, function), " ".join(described(function))] for name, function in functions.items())
    yield table(["in `fw.metrics`", "gives"], rows)


def _metric_row(metric: Metric) -> list[str]:
    ends = [f"{end:g}" if math.isfinite(end) else "∞" if end > 0 else "-∞" for end in metric.bounds]
    better = "nearer 0" if metric.signed else metric.better
    return [
        f"`{metric.name.replace('@1', '@k')}`",
        metric.definition,
        ", ".join(metric.tasks),
        better,
        " to ".join(ends),
    ]


def models() -> Blocks:
    yield "## Families"
    for name, family in families().items():
        flags = [f"--{option.replace('_', '-')}" for option in family.options]
        facts = [
            f"Options: {as_code(flags)}." if flags else "",
            f"Tasks: {', '.join(family.tasks)}." if set(family.tasks) != set(Task) else "",
            "" if family.by_default else "It runs only when `--models` names it.",
        ]
        summary, *rest = described(type(family))
        yield from (f"### {name}", " ".join(filter(None, [summary, *facts])), *rest)
    yield "## Losses"
    rows = map(_loss_row, losses.LOSSES.values())
    yield table(["`--loss`", "meaning", "link", "default metric", "takes"], rows)


def _loss_row(loss: losses.Loss) -> list[str]:
    metric = loss.metric or loss.tasks[0].default_metric
    flags = [f"--{field.name} {field.default}" for field in fields(loss)] if is_dataclass(loss) else []
    flags += ["--exposure"] if loss.degree is not None else []
    return [f"`{loss.name}`", described(type(loss))[0], loss.link.name, f"`{metric}`", as_code(flags)]


def declared_findings() -> dict[str, dict[str, dict[str, str]]]:
    """By heading, and then by code."""
    return tomllib.loads((files("foldwise.core") / "findings.toml").read_text(encoding="utf-8"))


def findings() -> Blocks:
    for heading, codes in declared_findings().items():
        yield f"## {heading}"
        yield table(
            ["code", "flagged when", "what to do"], ([f"`{code}`", it["when"], it["do"]] for code, it in codes.items())
        )


def json() -> Blocks:
    schema = results_schema()
    results = [choice["$ref"].rpartition("/")[2] for choice in schema["oneOf"]]
    for title, names in {"Results": results, "Their parts": sorted(schema["$defs"].keys() - results)}.items():
        yield f"## {title}"
        for name in names:
            keys = schema["$defs"][name]["properties"]
            shown = [_key(key, member) for key, member in keys.items() if name not in results or key not in COMMON_KEYS]
            yield from (f"### {name}", *paragraphs(schema["$defs"][name]["description"]), f"Keys: {', '.join(shown)}.")


def _key(name: str, schema: dict[str, Any]) -> str:
    """With the part or the values that it holds."""
    parts = [f"[{part}](#{part.lower()})" for part in re.findall(r"#/\$defs/(\w+)", str(schema))]
    values = [f"`{value}`" for choice in schema.get("anyOf", [schema]) for value in choice.get("enum", ())]
    return f"`{name}` ({', '.join(parts + values)})" if parts or values else f"`{name}`"


WRITERS = {FOLDER / f"{writer.__name__}.md": writer for writer in (commands, python, metrics, models, findings, json)}


def current_text(page: Path) -> str:
    opening = page.read_text(encoding="utf-8").partition(MARK)[0]
    return opening + "\n\n".join([MARK.strip(), *WRITERS[page]()]) + "\n"


if __name__ == "__main__":
    for page in WRITERS:
        page.write_text(current_text(page), encoding="utf-8")
