"""Every sentence that people read, from one catalogue per language and area.

`say("data.no_file", path=p)` fills the entry `no_file` of `en/data.toml` and of `zh/data.toml`.
"""

import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.resources import files
from typing import Any

LANGUAGES = ("en", "zh")
QUOTED_LENGTH = 60

_language: ContextVar[str] = ContextVar("language", default="en")


class Text(str):
    """A sentence in the current language that also knows itself in the others."""

    versions: Mapping[str, str]

    @classmethod
    def of(cls, versions: Mapping[str, str]) -> "Text":
        text = cls(versions.get(language(), versions["en"]))
        text.versions = versions
        return text


def language() -> str:
    """The language that sentences are given in."""
    return _language.get()


@contextmanager
def speaking(lang: str) -> Iterator[None]:
    """Give the sentences of the enclosed work in `lang`."""
    token = _language.set(lang)
    try:
        yield
    finally:
        _language.reset(token)


def translated(value: Any, lang: str) -> Any:
    """A sentence of ours in `lang`; anything else unchanged."""
    return value.versions.get(lang, str(value)) if isinstance(value, Text) else value


@cache
def catalogue(lang: str, area: str) -> dict[str, str]:
    """The entries of one area, with the names of TOML tables joined to their keys by dots."""
    return dict(_flatten(tomllib.loads((files(__name__) / lang / f"{area}.toml").read_text(encoding="utf-8"))))


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, entry in table.items():
        if isinstance(entry, dict):
            yield from _flatten(entry, f"{prefix}{name}.")
        else:
            yield prefix + name, entry


def say(key: str, /, **facts: Any) -> Text:
    """The catalogues' entry for `key`, filled with `facts` by `str.format`. A fact may itself be a `Text`."""
    area, name = key.split(".", 1)
    return Text.of(
        {
            lang: catalogue(lang, area)[name].format(**{k: translated(fact, lang) for k, fact in facts.items()})
            for lang in LANGUAGES
        }
    )


def listing(items: Iterable[object], most: int = 8) -> Text:
    """Users' names or values, quoted, and cut short after `most`.

    >>> listing("abc", most=2)
    '"a", "b" and 1 more'
    """
    values = list(items)
    commas = say("common.comma").versions
    shown = Text.of({lang: commas[lang].join(f'"{translated(v, lang)}"' for v in values[:most]) for lang in commas})
    return shown if len(values) <= most else say("common.and_more", shown=shown, count=len(values) - most)


def quoted(cell: object) -> str:
    """A user's cell, short and printable enough for a message."""
    text = "".join(c if c.isprintable() else " " for c in str(cell)[: QUOTED_LENGTH + 1]).strip()
    return text if len(text) <= QUOTED_LENGTH else text[:QUOTED_LENGTH] + "…"
