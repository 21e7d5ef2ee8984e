"""The readers' words for names that the JSON keeps in English: of candidates, parameters and the missing level."""

import re
from collections.abc import Collection

from foldwise.core.words import LANGUAGES, Text, catalogue, quoted, say

MISSING_LEVEL = "(missing)"
OPEN_END = re.compile(r"(?<=^\(-)inf(?=, )|(?<=, )inf(?=\)$)")
# Not the "e" of 1e-08.
WORD = re.compile(r"\b[a-z]\w*")


def _is_family(word: str) -> bool:
    return f"term.family.{word}" in catalogue("en", "plot")


def parameter_label(name: str) -> Text:
    """A parameter of ours in each language. In English it is its name, and so is a user's in any."""
    is_ours = f"setting.{name}" in catalogue("en", "names")
    return say(f"names.setting.{name}") if is_ours else Text.of(dict.fromkeys(LANGUAGES, name))


def model_label(name: str) -> Text:
    """The same for a candidate's name.

    >>> model_label("ridge(alpha=1e-08)").versions, model_label("mine(alpha=1)").versions["zh"]
    ({'en': 'ridge(alpha=1e-08)', 'zh': '岭回归(正则化系数=1e-08)'}, 'mine(alpha=1)')
    """
    family, bracket, settings = name.partition("(")

    def spelt(lang: str) -> str:
        if lang == "en" or not _is_family(family):
            return name
        told = WORD.sub(lambda word: parameter_label(word[0]).versions[lang], settings)
        return say(f"plot.term.family.{family}").versions[lang] + bracket + told

    return Text.of({lang: spelt(lang) for lang in LANGUAGES})


def term_label(name: str, columns: Collection[str]) -> str:
    """A coefficient's name. One such as `missing(Income)` is ours, unless it is among the user's `columns`."""
    reading, bracket, rest = name.partition("(")
    if name in columns or not bracket or f"reading.{reading}" not in catalogue("en", "names"):
        return name
    return say(f"names.reading.{reading}") + bracket + rest


def bin_label(label: str) -> str:
    """A bin's label, with a sign for an open end.

    >>> bin_label("(-inf, 2]"), bin_label("infant")
    ('(-∞, 2]', 'infant')
    """
    return level_label(OPEN_END.sub("∞", label))


def level_label(level: str) -> str:
    """A level of `--by`, for a message."""
    return say("plot.psi_by_bin.missing") if level == MISSING_LEVEL else quoted(level)
