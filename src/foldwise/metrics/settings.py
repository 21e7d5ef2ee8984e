"""The numbers that tune a metric, checked in one place for the functions and the command."""

from collections.abc import Callable
from typing import Any

from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.cells.spelling import quoted
from foldwise.data.options import finite_number

MOST_BINS = 1000
MOST_CLASSES = 1000
MOST_BETA = 1e6
# With the heaviest weight outside these, products of sums of weights would overflow or vanish.
WEIGHT_SCALES = (1e-100, 1e100)

_RULES: dict[str, tuple[type, Callable[[float], bool]]] = {
    "threshold": (float, lambda number: True),
    "beta": (float, lambda number: 0 < number <= MOST_BETA),
    "bins": (int, lambda number: 1 <= number <= MOST_BINS),
    "n_features": (int, lambda number: number >= 0),
    "seed": (int, lambda number: 0 <= number < 2**53),
}


def flag(name: str) -> str:
    """An option as the command spells it."""
    return "--" + name.replace("_", "-")


def checked_settings(**given: Any) -> dict[str, Any]:
    """Those of the settings that are not None, as numbers.

    >>> checked_settings(bins="20", beta=None)
    {'bins': 20}
    """
    return {name: checked_setting(name, value) for name, value in given.items() if value is not None}


def checked_setting(name: str, value: Any) -> Any:
    """One setting as a number, or an error that gives its rule."""
    (kind, allowed), number = _RULES[name], finite_number(value)
    if number is None or kind(number) != number or not allowed(number):
        rule = say(f"metrics.rule.{name}", bins=MOST_BINS, beta=MOST_BETA)
        raise InputError(say("metrics.bad_setting", option=flag(name), rule=rule, value=quoted(value)))
    return kind(number)
