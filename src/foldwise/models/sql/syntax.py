"""Pieces of SQL that mean the same in all three databases.

Expressions stay shallow, since SQLite's parser has a stack of 100 entries, and a nested CASE takes six.
"""

import re
from collections.abc import Iterable, Sequence

from foldwise.core.errors import InputError
from foldwise.core.words import quoted, say

# A sum of up to so many terms keeps `predict`'s order, and so its ties. A longer one is cut into short runs.
ORDERED_TERMS, RUN_TERMS = 40, 8
# In one CASE of a search.
BRANCHES = 10
_NAME_PART = r'"(?:[^"]|"")+"|[^."]+'


def number(value: float) -> str:
    """With an exponent, or DuckDB would read a decimal; with 17 digits, or SQLite could miss by the last bit.

    >>> number(2.5), number(-0.1), number(1e-20)
    ('2.5e0', '-0.10000000000000001e0', '9.9999999999999995e-21')
    """
    digits = f"{value:.17g}"
    return digits if "e" in digits else digits + "e0"


def real(expression: str) -> str:
    """PostgreSQL does slow decimal arithmetic on bare literals, and SQLite divides whole numbers as such."""
    return f"CAST({expression} AS FLOAT8)"


def text(value: str) -> str:
    """A user's text as a literal."""
    return _enclosed(value, "'")


def identifier(name: str) -> str:
    """A user's name for a column or a table."""
    return _enclosed(name, '"')


def _enclosed(value: str, mark: str) -> str:
    if "\0" in value:
        raise InputError(say("export.null_character", text=quoted(value)))
    return mark + value.replace(mark, 2 * mark) + mark


def table_name(name: str) -> str:
    """Dots part a schema from its table, unless they stand in double quotes.

    >>> print(table_name("risk.loans"), table_name('"v1.2"'), table_name('a"b'))
    "risk"."loans" "v1.2" "a""b"
    """
    if not re.fullmatch(rf"({_NAME_PART})(\.({_NAME_PART}))*", name):
        return identifier(name)
    parts = (part[1:-1].replace('""', '"') if part[0] == '"' else part for part in re.findall(_NAME_PART, name))
    return ".".join(map(identifier, parts))


def case(branches: Iterable[tuple[str, str]], otherwise: str | None = None, *, of: str = "") -> str:
    """The result of the first condition that holds or, with `of`, of the first value that equals it."""
    if not (listed := " ".join(f"WHEN {test} THEN {result}" for test, result in branches)):
        return otherwise or "NULL"
    return " ".join(filter(None, ["CASE", of, listed, otherwise and f"ELSE {otherwise}", "END"]))


def joined(terms: Sequence[str], sign: str) -> str:
    """A chain of n terms is n deep. SQLite limits that, and DuckDB's planning time grows with it."""
    most = ORDERED_TERMS if len(terms) <= ORDERED_TERMS else RUN_TERMS
    while len(terms) > most:
        terms = [f"({sign.join(terms[at : at + RUN_TERMS])})" for at in range(0, len(terms), RUN_TERMS)]
    return sign.join(terms)


def total(constant: float, terms: Sequence[str]) -> str:
    """A sum, with a term on each line."""
    return joined([real(number(constant)), *terms], "\n      + ")


def product(weight: float, x: str) -> str:
    """For one of many thousands. SQLite compares each bare constant with all before it, but not one in a COALESCE."""
    return f"COALESCE({number(weight)}, {x}) * {x}"


def clipped(x: str, low: float | None, high: float | None) -> str:
    """The databases share no GREATEST or LEAST."""
    ends = [(sign, number(end)) for sign, end in (("<", low), (">", high)) if end is not None]
    return case(((f"{x} {sign} {end}", end) for sign, end in ends), x)


def remainder(x: str, divisor: int) -> str:
    """From 0 up to the divisor. PostgreSQL has no % for floats, and SQLite's drops their fractions."""
    return f"({x} - {divisor} * FLOOR({x} / {divisor}))"


def steps(x: str, edges: Sequence[float], results: Sequence[str]) -> str:
    """The result for the first of the rising `edges` that `x` does not exceed; the last one beyond them, or for NULL.

    >>> steps("x", [1], ["5", "7"])
    'CASE WHEN x <= 1e0 THEN 5 ELSE CAST(7 AS FLOAT8) END'
    """
    while len(results) > BRANCHES:
        starts = range(0, len(results), BRANCHES)
        results = [steps(x, edges[at : at + BRANCHES - 1], results[at : at + BRANCHES]) for at in starts]
        edges = edges[BRANCHES - 1 :: BRANCHES]
    last = results[-1] if results[-1].startswith(("CASE", "CAST")) else real(results[-1])
    return case(((f"{x} <= {number(edge)}", result) for edge, result in zip(edges, results[:-1], strict=True)), last)


def lookup(x: str, values: dict[float, float], otherwise: float = 0.0) -> str:
    """The value under the key that equals `x`."""
    keys, default = sorted(key for key, value in values.items() if value != otherwise), real(number(otherwise))
    groups = [keys[at : at + BRANCHES] for at in range(0, len(keys), BRANCHES)]
    found = [case(((f"{key:.17g}", number(values[key])) for key in group), default, of=x) for group in groups]
    return steps(x, [group[-1] for group in groups[:-1]], found or [default])
