"""A derived column's expression, written anew so that every database gives what `data.expressions` computes.

Numbers and dates are floats, true and false are 1 and 0, and what is undefined is NULL.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from foldwise.core.errors import InputError
from foldwise.core.words import quoted, say
from foldwise.data.derived import Derived
from foldwise.data.expressions import ALIKE, DIALECT, EXTRACTED, RULES, branches, is_level_lookup, literal_days, parsed
from foldwise.models.sql.cells import Cells, is_number, keys_like
from foldwise.models.sql.dates import calendar
from foldwise.models.sql.links import FARTHEST
from foldwise.models.sql.syntax import case, joined, number, real, remainder, text

# A kind, as in `data.expressions`, and the name of a value or a literal.
Value = tuple[str | None, str]


def _flag(condition: str) -> str:
    return real(case([("TRUE", "1"), ("FALSE", "0")], of=f"({condition})"))


def _rounded(x: str, digits: str = "0") -> str:
    scale = f"POWER({real('10')}, {digits})"
    return f"SIGN({x}) * FLOOR(ABS({x} * {scale}) + 0.5e0) / {scale}"


def _power(base: str, exponent: str) -> str:
    size = f"{exponent} * LN(NULLIF(ABS({base}), 0))"
    undefined = f"{base} = 0 AND {exponent} < 0 OR {base} < 0 AND {exponent} <> FLOOR({exponent}) OR {size} > 709.78"
    return case([(undefined, "NULL"), (f"{size} < -{FARTHEST}", "0")], f"POWER({base}, {exponent})")


def _logarithm(x: str) -> str:
    return case([(f"{x} > 0", f"LN({x})")])


def _extreme(beats: str) -> Callable[..., str]:
    def first(*values: str) -> str:
        def holds(at: int) -> str:
            later = (f"({other} IS NULL OR {values[at]} {beats} {other})" for other in values[at + 1 :])
            return " AND ".join([f"{values[at]} IS NOT NULL", *later])

        return case((holds(at), value) for at, value in enumerate(values))

    return first


def _whole(x: str) -> str:
    """Towards 0. A cast alone would round in two of the databases."""
    return f"CAST(SIGN({x}) * FLOOR(ABS({x})) AS INTEGER)"


def _slice(value: str, start: str, end: str) -> str:
    """From one position, counted from 0, up to another. Either may lie outside the text."""
    first = case([(f"{start} < 0", "0")], start)
    return f"SUBSTR({value}, {first} + 1, {case([(f'{end} < {first}', '0')], f'{end} - {first}')})"


def _substring(value: str, start: str, length: str | None = None) -> str:
    first = case([(f"{start} > 0", f"{_whole(start)} - 1"), (f"{start} < 0", f"LENGTH({value}) + {_whole(start)}")])
    if length is None:
        return _slice(value, first, f"LENGTH({value})")
    return case([(f"{length} >= 0", _slice(value, first, f"({first} + {_whole(length)})"))])


def _left(value: str, count: str) -> str:
    return _slice(value, "0", f"({_whole(count)} + {case([(f'{count} <= -1', f'LENGTH({value})')], '0')})")


def _right(value: str, count: str) -> str:
    return _slice(
        value, f"({case([(f'{count} <= -1', '0')], f'LENGTH({value})')} - {_whole(count)})", f"LENGTH({value})"
    )


def _compared(sign: str) -> Callable[[str, str], str]:
    return lambda a, b: _flag(f"{a} {sign} {b}")


FORMS: dict[type, Callable[..., str]] = {
    exp.Paren: "{}".format,
    exp.Add: "{} + {}".format,
    exp.Sub: "{} - {}".format,
    exp.Mul: "{} * {}".format,
    exp.Div: "{} / NULLIF({}, 0)".format,
    exp.Mod: "SIGN({0}) * (ABS({0}) - ABS({1}) * FLOOR(ABS({0}) / NULLIF(ABS({1}), 0)))".format,
    exp.Pow: _power,
    exp.Neg: "-{}".format,
    exp.Abs: "ABS({})".format,
    exp.Sign: lambda x: real(f"SIGN({x})"),
    exp.Sqrt: lambda x: case([(f"{x} >= 0", f"SQRT({x})")]),
    exp.Exp: lambda x: case([(f"{x} < -{FARTHEST}", "0"), (f"{x} < 709.78", f"EXP({x})")]),
    exp.Ln: _logarithm,
    exp.Log: lambda base, x: f"{_logarithm(x)} / NULLIF({_logarithm(base)}, 0)",
    exp.Sin: "SIN({})".format,
    exp.Cos: "COS({})".format,
    exp.Floor: "FLOOR({})".format,
    exp.Ceil: "CEIL({})".format,
    exp.Round: _rounded,
    exp.Greatest: _extreme(">="),
    exp.Least: _extreme("<="),
    exp.Coalesce: lambda *values: f"COALESCE({', '.join(values)}, NULL)",
    exp.Nullif: "NULLIF({}, {})".format,
    exp.EQ: _compared("="),
    exp.NEQ: _compared("<>"),
    exp.LT: _compared("<"),
    exp.LTE: _compared("<="),
    exp.GT: _compared(">"),
    exp.GTE: _compared(">="),
    exp.Is: lambda a, b: _flag(f"COALESCE({a} = {b}, {a} IS NULL AND {b} IS NULL)"),
    exp.Between: lambda x, low, high: _flag(f"{x} BETWEEN {low} AND {high}"),
    exp.In: lambda x, *items: _flag(joined([f"{x} = {item}" for item in items], " OR ")),
    exp.And: lambda a, b: _flag(f"{a} = 1 AND {b} = 1"),
    exp.Or: lambda a, b: _flag(f"{a} = 1 OR {b} = 1"),
    exp.Not: "1 - {}".format,
    exp.Lower: "LOWER({})".format,
    exp.Upper: "UPPER({})".format,
    exp.Trim: "TRIM({})".format,
    exp.Length: lambda value: real(f"LENGTH({value})"),
    exp.Substring: _substring,
    exp.Left: _left,
    exp.Right: _right,
    exp.DPipe: "{} || {}".format,
    exp.Concat: lambda *values: joined([f"COALESCE({value}, '')" for value in values], " || "),
}
# Of the parts of a date that `calendar` gives.
CALENDAR: dict[type, Callable[[Mapping[str, str]], str]] = {
    exp.Year: lambda parts: parts["year"],
    exp.Quarter: lambda parts: f"CEIL({parts['month']} / 3)",
    exp.Month: lambda parts: parts["month"],
    exp.Day: lambda parts: parts["day_of_month"],
    exp.DayOfWeek: lambda parts: remainder(f"({parts['weekday']} + 1)", 7),
    exp.Hour: lambda parts: f"FLOOR(FLOOR(({parts['value']} - {parts['day']}) * 864e8 + 0.5e0) / 36e8)",
}
# Each database has its own order of texts.
ORDERING = (exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between, exp.Greatest, exp.Least)


@dataclass(frozen=True)
class Translation:
    """The expression has passed `Pipeline.check`, so its parts' kinds fit together."""

    cells: Cells
    derived: Derived
    operands: Mapping[str, Value]

    def value(self) -> str:
        kind, found = self._node(parsed(self.derived.expression))
        return self.cells.query.value(found if kind else real(found))

    def _node(self, node: Any) -> Value:
        match node:
            case exp.Column():
                return self.operands[node.name]
            case exp.Null() | None:
                return None, "NULL"
            case exp.Boolean():
                return "flag", real(str(int(node.this)))
            case exp.Literal():
                return (
                    ("text", f"CAST({text(node.this)} AS TEXT)")
                    if node.is_string
                    else ("number", real(number(float(node.this))))
                )
            case exp.Extract():
                return self._node(EXTRACTED[node.name.upper()](this=node.expression.copy()))
        kind, expression = self._of_parts(node)
        return kind, self.cells.query.value(expression)

    def _of_parts(self, node: Any) -> Value:
        match node:
            case exp.Case() | exp.If():
                return self._choice(*branches(node))
            case exp.Like() | exp.ILike():
                found = _flag(self._like(node))
                return "flag", f"1 - {found}" if node.args.get("negate") else found
            case exp.Cast():
                return self._cast(node)
        listed = [node.args.get(name) for name in RULES[type(node)].parts]
        parts = [each for part in listed if part for each in (part if isinstance(part, list) else [part])]
        given, kind, values = self._fitted(parts, RULES[type(node)].takes)
        if type(node) in CALENDAR:
            return kind, CALENDAR[type(node)](calendar(self.cells.query, values[0]))
        if type(node) not in FORMS or (given == "text" and isinstance(node, ORDERING)):
            raise self._refusal(node)
        if given == "text" and is_level_lookup(node, parts):
            return kind, self._level_lookup(node, parts, values)
        return kind, FORMS[type(node)](*values)

    def _fitted(self, parts: Sequence[Any], takes: Sequence[str]) -> tuple[str, str, list[str]]:
        """The first kind that is taken, the kind that is given, and the parts, in the first way of use that suits."""
        values = list(map(self._node, parts))
        for *kinds, result in map(str.split, takes):
            kinds += kinds[-1:] * len(parts)
            converted = [self._as(*each) for each in zip(kinds, parts, values, strict=False)]
            if all(converted):
                return kinds[0], result, converted
        raise self._refusal(parts[0])

    def _as(self, kind: str, node: Any, value: Value) -> str:
        """Empty if it cannot serve as that kind."""
        if value[0] is None:
            return "CAST(NULL AS TEXT)" if kind == "text" else real("NULL")
        if value[0] == kind or (value[0], kind) == ("flag", "number"):
            return value[1]
        return real(number(days)) if kind == "date" and (days := literal_days(node)) is not None else ""

    def _choice(self, tests: Sequence[Any], results: Sequence[Any]) -> Value:
        _, kind, values = self._fitted([result or exp.Null() for result in results], ALIKE)
        holding = (f"{test} = 1" for test in self._fitted(tests, ["flag flag"])[2])
        return kind, case(zip(holding, values[:-1], strict=True), values[-1])

    def _level_lookup(self, node: Any, parts: Sequence[Any], values: Sequence[str]) -> str:
        keys = [
            [*map(text, keys_like(p.this))] if p.is_string else [self.cells.key(v)]
            for p, v in zip(parts, values, strict=True)
        ]
        found = _flag(joined([f"{own} = {key}" for own in keys[0] for other in keys[1:] for key in other], " OR "))
        return f"1 - {found}" if isinstance(node, exp.NEQ) else found

    def _like(self, node: Any) -> str:
        """SQLite's LIKE ignores the case of ASCII's letters, and only of those."""
        (value,), pattern = self._fitted([node.this], ["text flag"])[2], node.expression.this
        cased = [sign for sign in pattern if sign.lower() != sign.upper()]
        if not cased or (isinstance(node, exp.ILike) and "".join(cased).isascii()):
            return f"LOWER({value}) LIKE {text(pattern.lower().replace('!', '!!'))} ESCAPE '!'"
        head, *inner = re.split("%+", pattern)
        if isinstance(node, exp.ILike) or len(inner) > 2 or "_" in "".join(inner[:-1]):
            raise self._refusal(node)
        tail = inner.pop() if inner else None
        ends = len(head) + len(tail or "")
        tests = [f"LENGTH({value}) {'=' if tail is None else '>='} {ends}"]
        for start, piece in (("1", head), (f"LENGTH({value}) + 1 - {len(tail or '')}", tail or "")):
            runs = re.finditer("[^_]+", piece)
            tests += [f"SUBSTR({value}, {start} + {run.start()}, {len(run[0])}) = {text(run[0])}" for run in runs]
        between = _slice(value, str(len(head)), f"(LENGTH({value}) - {len(tail or '')})")
        return " AND ".join([*tests, *(f"REPLACE({between}, {text(piece)}, '') <> {between}" for piece in inner)])

    def _cast(self, node: Any) -> Value:
        to = node.to.this.name
        if to.startswith(("DATE", "TIMESTAMP")):
            (days,) = self._fitted([node.this], ["date date"])[2]
            return "date", f"FLOOR({days})" if to == "DATE" else days
        given, _, (value,) = self._fitted([node.this], ["number number", "text text"])
        if to in ("TEXT", "VARCHAR"):
            whole = f"{value} = FLOOR({value}) AND ABS({value}) < 1e16", f"CAST(CAST({value} AS BIGINT) AS TEXT)"
            return "text", case([whole] * (given == "number"), f"CAST({value} AS TEXT)")
        if given == "text":
            lowered = self.cells.query.value(f"LOWER({value})")
            value = self.cells.query.value(case([(is_number(lowered), real(lowered))]))
        return "number", _rounded(value) if to.endswith("INT") else value

    def _refusal(self, node: Any) -> InputError:
        return InputError(say("export.derived", name=quoted(self.derived.name), part=quoted(node.sql(DIALECT))))
