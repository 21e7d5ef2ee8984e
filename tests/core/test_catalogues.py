"""The catalogues of all languages, held against each other and against the source."""

import ast
import re
from functools import cache
from pathlib import Path
from string import Formatter

import pytest

import foldwise
from foldwise.core.words import LANGUAGES, catalogue

SOURCE = Path(foldwise.__file__).parent
AREAS = sorted({path.stem for path in (SOURCE / "core" / "words").glob("*/*.toml")})
TEMPLATE_KEY = re.compile(r"""say\(["']([\w.]+)["'](\s*~)?""")


def placeholders(entry):
    return {re.split(r"[.\[]", name)[0] for _, name, _, _ in Formatter().parse(entry) if name is not None}


@cache
def entries():
    return {f"{area}.{name}": entry for area in AREAS for name, entry in catalogue("en", area).items()}


@cache
def nodes():
    """The calls and the strings. Keeping every node would give the garbage collector seconds of work."""
    trees = ((path, ast.parse(path.read_text("utf-8"))) for path in SOURCE.rglob("*.py"))
    kinds = (ast.Call, ast.Constant, ast.JoinedStr)
    return [(path, node) for path, tree in trees for node in ast.walk(tree) if isinstance(node, kinds)]


def template_keys():
    """Each key in the page's templates, and whether it is only the start of one."""
    return [found for path in SOURCE.rglob("*.html") for found in TEMPLATE_KEY.findall(path.read_text("utf-8"))]


def pattern_of(node):
    """The keys that a string or an f-string can be."""
    parts = node.values if isinstance(node, ast.JoinedStr) else [node]
    return "".join(re.escape(part.value) if isinstance(part, ast.Constant) else r"[\w.-]+" for part in parts)


def choices(node):
    return [*choices(node.body), *choices(node.orelse)] if isinstance(node, ast.IfExp) else [node]


def calls():
    """Each call of `say` with each key that it spells out."""
    for path, node in nodes():
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "say":
            for key in choices(node.args[0]):
                if isinstance(key, ast.Constant | ast.JoinedStr):
                    yield f"{path.relative_to(SOURCE)}:{node.lineno}", key, node


@pytest.mark.parametrize("lang", LANGUAGES[1:])
@pytest.mark.parametrize("area", AREAS)
def test_languages_have_the_same_keys_and_placeholders(area, lang):
    english, other = (
        {name: placeholders(entry) for name, entry in catalogue(each, area).items()} for each in ("en", lang)
    )
    assert other == english


def test_no_english_sentence_is_left_in_the_chinese():
    sentences = {f"{area}.{name}": entry for area in AREAS for name, entry in catalogue("zh", area).items()}
    assert [
        key for key, entry in sentences.items() if re.search(r"[a-z]+ [a-z]+ [a-z]+", entry) and entry.isascii()
    ] == []


def test_every_key_in_the_source_has_an_entry():
    wanted = [(place, pattern_of(key)) for place, key, _ in calls()]
    wanted += [("template", re.escape(key) + (".+" if partial else "")) for key, partial in template_keys()]
    assert len(wanted) > 100
    keys = "\n".join(["", *entries(), ""])
    assert [(place, pattern) for place, pattern in wanted if not re.search(f"\n{pattern}\n", keys)] == []


def test_every_call_gives_the_facts_that_its_entry_needs():
    lacking = [
        (place, key.value, missing)
        for place, key, call in calls()
        if isinstance(key, ast.Constant) and all(given := [keyword.arg for keyword in call.keywords])
        if (missing := placeholders(entries().get(key.value, "")) - set(given))
    ]
    assert lacking == []


def test_no_entry_is_unused():
    start = re.compile(rf"({'|'.join(AREAS)})\\\.")
    strings = [
        node for _, node in nodes() if isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "value", 0), str)
    ]
    patterns = {pattern for pattern in map(pattern_of, strings) if start.match(pattern)}
    patterns |= {re.escape(key) + (".+" if partial else "") for key, partial in template_keys()}
    used = re.compile("|".join(patterns))
    assert [key for key in entries() if not used.fullmatch(key)] == []
