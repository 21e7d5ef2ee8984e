"""The kinds of value that shape a scorecard."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from foldwise.core.errors import InputError
from foldwise.core.options.declaration import Kind, flag
from foldwise.core.options.kinds import items, refusal
from foldwise.core.options.values import finite_number
from foldwise.core.words import quoted, say

MOST_NUMBERS = 99
MOST_POINTS = 1e9


def _scale(name: str, value: Any) -> tuple[float, ...]:
    """
    >>> _scale("points", "600,50,20")
    (600.0, 50.0, 20.0)
    """
    found = tuple(number for item in items(name, value) if (number := finite_number(item)) is not None)
    if not len(found) == len(items(name, value)) == 3 or min(found[1:]) <= 0 or max(map(abs, found)) > MOST_POINTS:
        raise refusal(name, value, say("scorecard.rule.points"))
    return found


def _as_typed(name: str, value: Any) -> tuple[str, ...] | None:
    """A text for each column, as the command takes it. The columns themselves are checked with the table.

    >>> _as_typed("edges", 'Age=40,25, "Debt, net"=0.5'), _as_typed("special", {"Income": -1})
    (('Age=25,40', '"Debt, net"=0.5'), ('Income=-1',))
    """
    typed = []
    for column, numbers in numbers_by_column(name, value).items():
        spelt = f'"{column}"' if "," in column or column != column.strip() else column
        typed.append(f"{spelt}={','.join(repr(number).removesuffix('.0') for number in numbers)}")
    return tuple(typed) or None


def numbers_by_column(name: str, value: Any) -> dict[str, tuple[float, ...]]:
    """Each column's numbers, in order, from the value of the option `name`."""
    found: dict[str, set[float]] = {}
    for column, item in _pairs(name, value):
        if name == "edges" and str(item).strip().lstrip("+-").lower() == "inf":  # The outer bins are open already.
            continue
        if not column or (number := finite_number(item)) is None:
            raise refusal(name, value, say(f"scorecard.rule.{name}"))
        found.setdefault(column, set()).add(number)
    for column, numbers in found.items():
        if len(numbers) > MOST_NUMBERS:
            facts = {"flag": flag(name), "column": quoted(column), "count": len(numbers), "most": MOST_NUMBERS}
            raise InputError(say("scorecard.too_many", **facts))
    return {column: tuple(sorted(numbers)) for column, numbers in found.items()}


def _pairs(name: str, value: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(value, Mapping):
        yield from ((str(column), item) for column, given in value.items() for item in items(name, given))
        return
    for text in value if isinstance(value, list | tuple) else [] if value is None else [value]:
        column = ""
        for part in filter(str.strip, re.findall(r'(?:"[^"]*"|[^,])+', str(text))):
            spelt, named, item = part.rpartition("=")
            column = spelt.strip().strip('"') if named else column
            yield column, item


POINTS = Kind(_scale, "600,50,20")
EDGES = Kind(_as_typed, "COL=25,40", "each")
SPECIAL = Kind(_as_typed, "COL=-1,-9", "each")
