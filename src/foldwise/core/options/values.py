"""Lists, numbers, sizes, costs and conditions, from the command's text or from Python values."""

import math
import operator
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from foldwise.core.errors import InputError
from foldwise.core.words import quoted, say

COST_NAMES = ("fn", "fp")

_NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_METRIC = r"([a-z][a-z0-9_]*)(@[0-9]+|\[.+\])?"
_CONDITION = re.compile(rf"{_METRIC}(?:\.(value|low|high))?\s*(>=|<=|>|<)\s*({_NUMBER})\s*(%?)", re.IGNORECASE)
_SIZE = re.compile(rf"({_NUMBER})\s*(?:([kmgt])(i?))?b?")


def names(value: Any) -> list[str]:
    """A list of names, each once. Text is split at commas, except inside double quotes.

    >>> names('age, "price, net"'), names(["a,b"]), names(None)
    (['age', 'price, net'], ['a,b'], [])
    """
    if value is None:
        return []
    if isinstance(value, str):
        items = [inside or bare.strip() for inside, bare in re.findall(r'\s*"([^"]+)"\s*(?:,|$)|([^,]+)', value)]
        return list(dict.fromkeys(filter(None, items)))
    return list(dict.fromkeys(map(str, value))) if isinstance(value, Iterable) else [str(value)]


def finite_number(value: Any) -> float | None:
    """A finite number from a number or its text; None for anything else."""
    is_text = isinstance(value, str) and re.fullmatch(_NUMBER, value.strip())
    if not is_text and (isinstance(value, bool) or not isinstance(value, Real)):
        return None
    number = float(str(value).strip() if is_text or isinstance(value, int) else value)
    return number if math.isfinite(number) else None


def byte_size(value: Any) -> int:
    """Bytes from a count or from text. A GB is 1000³ and a GiB 1024³.

    >>> byte_size("1.5GB"), byte_size("2 KiB")
    (1500000000, 2048)
    """
    size = finite_number(value)
    if isinstance(value, str) and (match := _SIZE.fullmatch(value.strip().lower())):
        size = float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " ")
    if size is None or not 1 <= size < 2**63:
        raise InputError(say("options.bad_size", value=quoted(value)))
    return int(size)


def is_cost_table(value: Any) -> bool:
    """Whether `cost` is a file or another table, and not the two costs of a cut-off.

    >>> [is_cost_table(value) for value in ("costs.csv", "fn=0.5", "5,1", {"fn": 5}, {"a": {"b": 1}})]
    [True, False, False, False, True]
    """
    if isinstance(value, str):
        return re.search(r"\.[A-Za-z]+$|[/\\]", value) is not None and not re.match(r"\s*f[np]\s*=", value.lower())
    if isinstance(value, Mapping):
        return bool(value) and all(isinstance(row, Mapping) for row in value.values())
    if isinstance(value, list | tuple):
        return bool(value) and all(isinstance(row, Iterable) and not isinstance(row, str) for row in value)
    return isinstance(value, os.PathLike) or len(getattr(value, "shape", ())) == 2


def costs(value: Any) -> dict[str, float]:
    """The cost of a false negative and of a false positive. One that is left out is 1.

    >>> costs("fn=5")
    {'fn': 5.0, 'fp': 1.0}
    """
    if isinstance(value, Mapping):
        pairs = list(value.items())
    else:
        pairs = [item.partition("=")[::2] for item in str(value).split(",") if item.strip()]
    given = {str(name).strip().lower(): finite_number(cost) for name, cost in pairs}
    valid = {name: cost for name, cost in given.items() if name in COST_NAMES and cost is not None and cost >= 0}
    result = dict.fromkeys(COST_NAMES, 1.0) | valid
    if not pairs or len(valid) != len(pairs) or not any(result.values()):
        raise InputError(say("options.bad_cost", value=quoted(value)))
    return result


@dataclass(frozen=True)
class Condition:
    """One `--require`: the `part` of `metric` (value, low or high) against `bound`. `text` is as it was typed."""

    text: str
    metric: str
    part: str
    comparison: str
    bound: float

    def holds(self, value: float) -> bool:
        """An undefined value meets no condition."""
        return bool(_COMPARISONS[self.comparison](value, self.bound))

    def __str__(self) -> str:
        return self.text


def conditions(value: Any) -> list[Condition]:
    """Conditions from one text or several; a text may hold several, between commas.

    >>> [(c.metric, c.part, c.holds(0.8)) for c in conditions("auc.low>=0.8, ks>0.9")]
    [('auc', 'low', True), ('ks', 'value', False)]
    """
    if value is None:
        return []
    items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return [_condition(text.strip(), str(item)) for item in items for text in re.split(r",(?![^\[]*\])", str(item))]


def _condition(text: str, whole: str) -> Condition:
    match = _CONDITION.fullmatch(text.replace("≥", ">=").replace("≤", "<="))
    bound = finite_number(match[5]) if match else None
    if match is None or bound is None:
        raise InputError(say("options.bad_condition", value=quoted(whole)))
    metric, part = match[1].lower() + (match[2] or ""), (match[3] or "value").lower()
    return Condition(text, metric, part, match[4], bound / 100 if match[6] else bound)
