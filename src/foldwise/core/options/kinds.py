"""The kinds of value that options take, each with its one check and its one way of refusing."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from foldwise.core.errors import InputError
from foldwise.core.options.declaration import Kind, flag
from foldwise.core.options.values import byte_size, conditions, costs, finite_number, is_cost_table, names
from foldwise.core.tasks import Task
from foldwise.core.words import LANGUAGES, listing, quoted, say

MOST_BETA = 1e6
MOST_BINS = 1000
MOST_DEPTH = 1_000_000
MOST_DEPTHS = 20
# What scikit-learn's `random_state` admits.
MOST_SEED = 2**32 - 1


def refusal(name: str, value: Any, rule: str) -> InputError:
    """The error for a value that breaks its option's `rule`, which completes "must be"."""
    return InputError(say("options.must_be", flag=flag(name), rule=rule, value=quoted(value)))


def _numeric(shape: str, kind: type, admits: Callable[[float], bool], rule: Callable[[], str]) -> Kind:
    def check(name: str, value: Any) -> Any:
        found = finite_number(value)
        if found is None or kind(found) != found or not admits(found):
            raise refusal(name, value, rule())
        return kind(found)

    return Kind(check, shape)


def _bounds(low: float, high: float) -> str:
    return "between" if high < math.inf else "at_least" if low > -math.inf else "any"


def number(low: float = -math.inf, high: float = math.inf, shape: str = "X") -> Kind:
    """A finite number from `low` to `high`."""
    key = f"options.rule.number.{_bounds(low, high)}"
    return _numeric(shape, float, lambda found: low <= found <= high, lambda: say(key, low=low, high=high))


def above_zero(high: float = math.inf, shape: str = "X") -> Kind:
    """A finite number above 0, and up to `high`."""
    key = f"options.rule.above_zero.{_bounds(0, high)}"
    return _numeric(shape, float, lambda found: 0 < found <= high, lambda: say(key, high=high))


def share(shape: str = "SHARE") -> Kind:
    """A number above 0 and below 1."""
    return _numeric(shape, float, lambda found: 0 < found < 1, lambda: say("calibration.share"))


def whole(low: int, high: float = math.inf, shape: str = "N") -> Kind:
    """A whole number from `low` to `high`.

    >>> whole(1, 100).check("repeats", "3")
    3
    """
    key = f"options.rule.whole.{_bounds(low, high)}"
    return _numeric(shape, int, lambda found: low <= found <= high, lambda: say(key, low=low, high=high))


def one_of(words: Sequence[str]) -> Kind:
    """One of some words. Case, and hyphens for underscores, are forgiven."""

    def check(name: str, value: Any) -> str:
        for word in words:
            if str(value).strip().lower().replace("_", "-") == word.replace("_", "-"):
                return word
        raise refusal(name, value, say("options.rule.one_of", words=listing(words, len(words))))

    return Kind(check, "|".join(words))


def as_given(shape: str) -> Kind:
    """A value that only a higher layer can judge, such as an estimator or a Dask client."""
    return Kind(lambda name, value: value, shape)


def items(name: str, value: Any) -> list[Any]:
    """The items of a text with commas or of a collection, of which there must be some."""
    if isinstance(value, str):
        value = [item for item in value.split(",") if item.strip()]
    found = list(value) if isinstance(value, Iterable) and getattr(value, "shape", None) != () else [value]
    if not found:
        raise InputError(say("options.empty", flag=flag(name)))
    return found


def _switch(name: str, value: Any) -> bool:
    # Text such as "False" would otherwise count as true.
    state = value.item() if getattr(value, "shape", None) == () else value
    if not isinstance(state, int) or state not in (0, 1):
        raise InputError(say("options.not_a_switch", name=name, value=quoted(repr(value))))
    return bool(state)


def _path(name: str, value: Any) -> Any:
    if not isinstance(value, str | os.PathLike):
        raise refusal(name, value, say("options.rule.path"))
    return value


def _language(name: str, value: Any) -> str:
    if not isinstance(value, str) or value not in LANGUAGES:
        raise InputError(say("options.no_language", given=quoted(value), known=listing(LANGUAGES)))
    return value


def _jobs(name: str, value: Any) -> Any:
    # As in scikit-learn, -1 means all.
    return None if str(value) == "-1" else whole(1, 10**6).check(name, value)


def _edges(name: str, value: Any) -> tuple[float, ...]:
    # The outer bins are unbounded already.
    given = [finite_number(edge) for edge in names(value) if edge.lstrip("+-").lower() != "inf"]
    inner = sorted({edge for edge in given if edge is not None})
    if None in given or not 0 < len(inner) < MOST_BINS:
        raise refusal(name, value, say("options.rule.edges", most=MOST_BINS - 1))
    return tuple(inner)


def _classes(name: str, value: Any) -> list[str]:
    if len(order := names(value)) < 2:
        raise InputError(say("classes.too_few"))
    return order


def _depths(name: str, value: Any) -> tuple[int, ...]:
    """In the order given, since the first one leads the results."""
    found = tuple(dict.fromkeys(DEPTH.check(name, item) for item in items(name, value)))
    if len(found) > MOST_DEPTHS:
        raise InputError(say("top_k.too_many_depths", count=len(found), most=MOST_DEPTHS))
    return found


SWITCH = Kind(_switch, typed="switch")
PATH = Kind(_path, "FILE")
LANGUAGE = Kind(_language, "|".join(LANGUAGES))
# Tables and columns are checked when they are read.
TABLE = Kind(lambda name, value: value, "DATA", holds_rows=True)
COLUMN = Kind(lambda name, value: value, "COL", "once", holds_rows=True)
NAMES = Kind(lambda name, value: names(value), "A,B", "joined")
SIZE = Kind(lambda name, value: byte_size(value), "SIZE")
COSTS = Kind(lambda name, value: value if is_cost_table(value) else costs(value), "fn=5,fp=1|FILE", "joined")
CLASSES = Kind(_classes, "LOW,MID,HIGH", "joined")
CONDITIONS = Kind(lambda name, value: [each.text for each in conditions(value)] or None, "CONDITION", "each")
TASK = one_of(tuple(Task))
JOBS = Kind(_jobs, "N")
SEED = whole(0, MOST_SEED)
BETA = above_zero(MOST_BETA, "B")
EDGES = Kind(_edges, "500,600,700", "joined")
DEPTH = whole(1, MOST_DEPTH, "K")
DEPTHS = Kind(_depths, "5,10", "joined")
