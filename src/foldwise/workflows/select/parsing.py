"""Values of `select`'s options, from the command's text or from Python."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from foldwise.core.errors import InputError
from foldwise.core.words import listing, say
from foldwise.data.cells.spelling import quoted
from foldwise.data.options import finite_number

MOST_DEGREE = 100
MOST_ALPHAS = 1000


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """A finite number from `low` to `high`."""
    found = finite_number(value)
    if found is None or not low <= found <= high:
        key = "between" if high < math.inf else "at_least" if low > -math.inf else "any"
        raise InputError(say(f"select.number.{key}", flag=flag(name), value=quoted(value), low=low, high=high))
    return found


def positive_number(name: str, value: Any) -> float:
    found = finite_number(value)
    if found is None or found <= 0:
        raise InputError(say("select.number.positive", flag=flag(name), value=quoted(value)))
    return found


def whole(name: str, value: Any, low: int, high: int) -> int:
    """A whole number from `low` to `high`."""
    found = finite_number(value)
    if found is None or not found.is_integer() or not low <= found <= high:
        raise InputError(say("select.number.whole", flag=flag(name), value=quoted(value), low=low, high=high))
    return int(found)


def switch(name: str, value: Any) -> bool:
    """Text such as "no" would otherwise count as true."""
    if isinstance(value, Iterable) or value not in (True, False):
        raise InputError(say("select.not_one_of", flag=name, value=quoted(value), allowed="True, False"))
    return bool(value)


def one_of(name: str, value: Any, allowed: Sequence[str]) -> str:
    """Case, and hyphens for underscores, are forgiven."""
    for word in allowed:
        if str(value).strip().lower().replace("_", "-") == word.replace("_", "-"):
            return word
    raise InputError(say("select.not_one_of", flag=flag(name), value=quoted(value), allowed=listing(allowed, 12)))


def degrees(value: Any) -> tuple[int, ...]:
    """
    >>> degrees("1:3,8"), degrees(range(1, 3)), degrees(2)
    ((1, 2, 3, 8), (1, 2), (2,))
    """
    found: set[int] = set()
    for item in _items("degree", value):
        ends = [whole("degree", end, 1, MOST_DEGREE) for end in (item.split(":") if isinstance(item, str) else [item])]
        if len(ends) > 2 or ends[0] > ends[-1]:
            raise InputError(say("select.bad_range", value=quoted(item)))
        found.update(range(ends[0], ends[-1] + 1))
    return tuple(sorted(found))


def alphas(value: Any) -> tuple[float, ...]:
    """Largest first."""
    found = {number("alpha", item, low=0) for item in _items("alpha", value)}
    if len(found) > MOST_ALPHAS:
        raise InputError(say("select.too_many_alphas", count=len(found), most=MOST_ALPHAS))
    return tuple(sorted(found, reverse=True))


def cross_validation(value: Any) -> int | str:
    """A number of folds, "loo" or "holdout"."""
    word = re.sub(r"[-_ ]", "", str(value).lower())
    if word in ("loo", "leaveoneout", "holdout"):
        return "holdout" if word == "holdout" else "loo"
    count = finite_number(value)
    if count is None or not count.is_integer() or count < 2:
        raise InputError(say("select.bad_cv", value=quoted(value)))
    return int(count)


def table_or_pair(value: Any) -> Any:
    """A list of features and target becomes a tuple; a list of rows stays a table."""
    is_pair = isinstance(value, list) and len(value) == 2 and len(getattr(value[0], "shape", ())) == 2
    return tuple(value) if is_pair else value


def _items(name: str, value: Any) -> Iterable[Any]:
    if isinstance(value, str):
        value = [item for item in value.split(",") if item.strip()]
    items = value if isinstance(value, Iterable) else [value]
    if isinstance(items, Sequence) and not items:
        raise InputError(say("select.empty", flag=flag(name)))
    return items
