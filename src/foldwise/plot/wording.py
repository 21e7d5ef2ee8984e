"""The names that people read for metrics, models and estimates, and users' own text made safe to show."""

import math
import re

from foldwise.core.results.common import Estimate
from foldwise.core.results.selection import SelectResult
from foldwise.core.words import catalogue, language, say, translated
from foldwise.core.words.names import MISSING_LEVEL, level_label, model_label
from foldwise.metrics.registry import metric_label
from foldwise.plot.digits import alike

# In a sentence or a title, and in the one table where a name is given in full.
LONGEST_NAME = 100
LONGEST_FULL_NAME = 500
BRIEF_NAME, BRIEF_SETTINGS = 50, 2

# Control codes would drive a terminal, and direction overrides would reorder the numbers beside a name.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def shown(value: object) -> str:
    r"""A sentence of ours in the current language, or a user's text, with its control codes spelt out.

    >>> print(shown("red\x1b[31m"))
    red\x1b[31m
    """
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(translated(value, language())))


def short(value: object, longest: int = LONGEST_NAME) -> str:
    """`shown`, without its middle if it is too long: names that share a stem differ at the end.

    >>> short("abcdefghij", 7)
    'abcd…ij'
    """
    text = shown(value)
    tail = longest // 3
    return text if len(text) <= longest else f"{text[: longest - tail - 1]}…{text[-tail:]}"


def sentences(*parts: str | None) -> str:
    """Sentences in a row, spaced as the language spaces them."""
    return say("plot.between_sentences").join(shown(part) for part in parts if part)


def term(kind: str, code: str) -> str:
    """The reader's word for a code of the JSON. Codes may grow, so one without a word stands for itself."""
    return say(f"plot.term.{kind}.{code}") if f"term.{kind}.{code}" in catalogue("en", "plot") else code


def metric_name(code: str) -> str:
    """A metric's name inside a sentence."""
    return short(metric_label(code))


def heading(text: str) -> str:
    """One of our own terms at the start of a line or on an axis."""
    return text[:1].upper() + text[1:]


def model_name(result: object, name: str, longest: int = LONGEST_NAME) -> str:
    """A model's name, which is the user's or the candidate's own except for the trivial predictor."""
    if not isinstance(result, SelectResult):
        return short(name)
    return say("plot.trivial") if name == result.trivial.name else short(model_label(name), longest)


def brief_name(result: SelectResult, name: str) -> str:
    """A candidate's name for a sentence or a short table. One that is long keeps its first settings."""
    whole = model_name(result, name, LONGEST_FULL_NAME)
    *first, _ = whole.split(", ", BRIEF_SETTINGS)
    return short(", ".join([*first, "…)"]) if len(name) > BRIEF_NAME and first and whole.endswith(")") else whole)


def level_name(level: str) -> str:
    """A level of `--by`, which is the user's own text except for the missing one."""
    return short(level_label(level) if level == MISSING_LEVEL else level)


def finding_name(code: str) -> str:
    """A few words for a kind of finding. A later release's code stands for itself."""
    return say(f"names.finding.{code}") if f"finding.{code}" in catalogue("en", "names") else code


def estimate_text(estimate: Estimate) -> str:
    """A value with its interval, if it has one.

    >>> estimate_text(Estimate(0.8452, 0.816, 0.8705))
    '0.845 (0.816 to 0.871)'
    """
    if math.isnan(estimate.value):
        return say("plot.undefined")
    value, low, high = alike(estimate.value, estimate.low, estimate.high)
    if math.isnan(estimate.low) or math.isnan(estimate.high):
        return value
    return say("plot.with_interval", value=value, low=low, high=high)
