"""SQL expressions over the cells of one row.

No database sees the text. It is parsed, and each node is computed by its entry in `RULES`, every one of which works
row by row. So what has no entry cannot run, be it an aggregate, a window, a subquery or a function that reads a file.
"""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, reduce
from typing import Any

import polars as pl
import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from foldwise.core.errors import InputError
from foldwise.core.words import quoted, say
from foldwise.data.cells.spelling import label_keys

DIALECT = "duckdb"
MOST_CHARACTERS = 4000
MOST_DEPTH = 150
# Columns that are each joined from the one before would otherwise double without end.
MOST_TEXT_BYTES = 100_000
MICROSECONDS_A_DAY = 86_400e6
# A date is held as days since 1970.
TYPES: dict[str, Any] = {"number": pl.Float64, "date": pl.Float64, "text": pl.String, "flag": pl.Boolean}


@dataclass(frozen=True)
class Value:
    """A value for each row. `kind` is one of `TYPES`, or None for a bare NULL, which may stand for any."""

    kind: str | None
    cells: pl.Series


@dataclass(frozen=True)
class Rule:
    """`takes` lists the kinds of the node's `parts`, then that of its result, for each way in which it may be used.

    The last kind that is taken holds for any further parts. `settings` may be set on the node; any other is refused.
    """

    compute: Callable[..., pl.Expr]
    takes: Sequence[str] = ("number number",)
    parts: Sequence[str] = ("this", "expression", "expressions")
    settings: Sequence[str] = ()


def instants(days: pl.Expr) -> pl.Expr:
    """Days since 1970 as times, from the year 1 to the year 9999."""
    known = pl.when(days.is_between(-719_162, 2_932_896)).then(days)
    return (known * MICROSECONDS_A_DAY).round().cast(pl.Int64).cast(pl.Datetime("us"))


def _rounded(x: pl.Expr, digits: pl.Expr | None = None) -> pl.Expr:
    scale = pl.lit(1.0) if digits is None else pl.lit(10.0).pow(digits)
    return (x * scale).round(mode="half_away_from_zero") / scale


def _whole(x: pl.Expr) -> pl.Expr:
    return x.cast(pl.Int32, strict=False)


def _substring(text: pl.Expr, start: pl.Expr, length: pl.Expr | None = None) -> pl.Expr:
    first = pl.when(start > 0).then(_whole(start) - 1).when(start < 0).then(_whole(start))
    if length is None:
        return text.str.slice(first)
    return pl.when(length >= 0).then(text.str.slice(first, _whole(length).clip(0)))


def _chosen(*parts: pl.Expr) -> pl.Expr:
    """Conditions, then as many results, then the result where none holds."""
    count, result = len(parts) // 2, parts[-1]
    for at in reversed(range(count)):
        result = pl.when(parts[at]).then(parts[count + at]).otherwise(result)
    return result


def _calendar(part: Callable[[Any], pl.Expr], *settings: str) -> Rule:
    return Rule(lambda days: part(instants(days).dt), ["date number"], settings=settings)


_COMPARED = [f"{kind} flag" for kind in ("flag", "number", "text", "date")]
ALIKE = [f"{kind} {kind}" for kind in ("flag", "number", "text", "date")]
RULES: dict[type, Rule] = {
    exp.Paren: Rule(lambda x: x, ALIKE),
    exp.Add: Rule(operator.add, ["number number", "date number date", "number date date"]),
    exp.Sub: Rule(operator.sub, ["number number", "date number date", "date date number"]),
    exp.Mul: Rule(operator.mul),
    exp.Div: Rule(operator.truediv),
    exp.Mod: Rule(lambda a, b: a.sign() * (a.abs() % b.abs())),
    exp.Pow: Rule(pl.Expr.pow),
    exp.Neg: Rule(operator.neg),
    exp.Abs: Rule(pl.Expr.abs),
    exp.Sign: Rule(pl.Expr.sign),
    exp.Sqrt: Rule(pl.Expr.sqrt),
    exp.Exp: Rule(pl.Expr.exp),
    exp.Ln: Rule(pl.Expr.log),
    exp.Log: Rule(lambda base, x: x.log() / base.log()),
    exp.Sin: Rule(pl.Expr.sin),
    exp.Cos: Rule(pl.Expr.cos),
    exp.Floor: Rule(pl.Expr.floor),
    exp.Ceil: Rule(pl.Expr.ceil),
    exp.Round: Rule(_rounded, parts=("this", "decimals")),
    exp.Greatest: Rule(pl.max_horizontal, ALIKE[1:], settings=["ignore_nulls"]),
    exp.Least: Rule(pl.min_horizontal, ALIKE[1:], settings=["ignore_nulls"]),
    exp.Coalesce: Rule(pl.coalesce, ALIKE, settings=["is_nvl", "is_null"]),
    exp.Nullif: Rule(lambda a, b: pl.when(a.ne_missing(b)).then(a), ALIKE),
    exp.EQ: Rule(operator.eq, _COMPARED),
    exp.NEQ: Rule(operator.ne, _COMPARED),
    exp.LT: Rule(operator.lt, _COMPARED),
    exp.LTE: Rule(operator.le, _COMPARED),
    exp.GT: Rule(operator.gt, _COMPARED),
    exp.GTE: Rule(operator.ge, _COMPARED),
    exp.Is: Rule(pl.Expr.eq_missing, _COMPARED),
    exp.Between: Rule(lambda x, low, high: (x >= low) & (x <= high), _COMPARED, ("this", "low", "high")),
    exp.In: Rule(lambda x, *items: reduce(operator.or_, (x == item for item in items)), _COMPARED),
    exp.And: Rule(operator.and_, ["flag flag"]),
    exp.Or: Rule(operator.or_, ["flag flag"]),
    exp.Not: Rule(pl.Expr.not_, ["flag flag"]),
    exp.Lower: Rule(lambda text: text.str.to_lowercase(), ["text text"]),
    exp.Upper: Rule(lambda text: text.str.to_uppercase(), ["text text"]),
    exp.Trim: Rule(lambda text: text.str.strip_chars(" "), ["text text"], ["this"]),
    exp.Length: Rule(lambda text: text.str.len_chars(), ["text number"]),
    exp.Substring: Rule(_substring, ["text number text"], ("this", "start", "length")),
    exp.Left: Rule(lambda text, count: text.str.head(_whole(count)), ["text number text"]),
    exp.Right: Rule(lambda text, count: text.str.tail(_whole(count)), ["text number text"]),
    exp.DPipe: Rule(operator.add, ["text text"], settings=["safe"]),
    exp.Concat: Rule(
        lambda *texts: pl.concat_str(texts, ignore_nulls=True), ["text text"], settings=["safe", "coalesce"]
    ),
    exp.Year: _calendar(lambda time: time.year()),
    exp.Quarter: _calendar(lambda time: time.quarter()),
    exp.Month: _calendar(lambda time: time.month()),
    exp.Day: _calendar(lambda time: time.day()),
    exp.DayOfWeek: _calendar(lambda time: time.weekday() % 7, "zero_based"),
    exp.Hour: _calendar(lambda time: time.hour()),
}
EXTRACTED = {"YEAR": exp.Year, "QUARTER": exp.Quarter, "MONTH": exp.Month, "DAY": exp.Day, "HOUR": exp.Hour}


@lru_cache(maxsize=256)
def parsed(text: str) -> Any:
    """The tree of one expression, which is shared and must not be changed. `compute` judges its nodes."""
    if len(text) > MOST_CHARACTERS:
        raise InputError(say("derive.too_long", expression=quoted(text), most=MOST_CHARACTERS))
    try:
        tree = sqlglot.parse_one(text, read=DIALECT, into=exp.Condition)
        tokens = sqlglot.tokenize(text, read=DIALECT)
    except (SqlglotError, RecursionError, ValueError, LookupError, TypeError, AttributeError):
        raise InputError(say("derive.unreadable", expression=quoted(text))) from None
    # In a--b the rest is a comment, and the column would silently be a.
    if any(token.comments or token.token_type == sqlglot.TokenType.SEMICOLON for token in tokens):
        raise InputError(say("derive.comment", expression=quoted(text)))
    if any(node.depth > MOST_DEPTH for node in tree.walk()):
        raise InputError(say("derive.too_long", expression=quoted(text), most=MOST_CHARACTERS))
    for node in tree.walk(prune=lambda node: isinstance(node, exp.Column | exp.DataType)):
        _check(node)
    return tree


def column_names(text: str) -> list[str]:
    """The columns that an expression reads, as it spells them.

    >>> column_names('"net income" / (debt + 1) - debt')
    ['net income', 'debt']
    """
    return list(dict.fromkeys(column.name for column in parsed(text).find_all(exp.Column, bfs=False)))


def _check(node: Any) -> None:
    """Only known nodes, with only their known parts."""
    rule = RULES.get(type(node))
    known = _SPECIAL.get(type(node)) if rule is None else (*rule.parts, *rule.settings)
    given = {name for name, part in node.args.items() if part}
    is_plain = not isinstance(node, exp.Column) or type(node.this) is exp.Identifier
    if known is None or not given <= set(known) or not is_plain or (type(node) is exp.In and len(given) < 2):
        raise InputError(say("derive.not_row_wise", part=_spelt(node)))
    if type(node) is exp.Log and not node.expression:
        raise InputError(say("derive.which_logarithm", part=_spelt(node)))
    if type(node) is exp.Pow and type(node.this) is exp.Neg:
        raise InputError(say("derive.sign_and_power", part=_spelt(node)))


def _spelt(node: Any) -> str:
    return quoted(node.sql(DIALECT, unsupported_level=sqlglot.ErrorLevel.IGNORE))


def compute(text: str, columns: Mapping[str, Value], rows: int) -> Value:
    """What is undefined, such as a division by 0, is missing. `columns` are by the names of `column_names`.

    >>> compute("6 / a", {"a": Value("number", pl.Series([4.0, 0.0]))}, 2).cells.to_list()
    [1.5, None]
    """
    return _Rows(columns, rows).value(parsed(text))


# The nodes that `_Rows` computes itself, with their parts.
_SPECIAL: dict[type, Sequence[str]] = {
    exp.Column: ["this"],
    exp.Literal: ["this", "is_string"],
    exp.Boolean: ["this"],
    exp.Null: [],
    exp.Case: ["this", "ifs", "default"],
    exp.If: ["this", "true", "false"],
    exp.Like: ["this", "expression", "negate"],
    exp.ILike: ["this", "expression", "negate"],
    exp.Cast: ["this", "to"],
    exp.DataType: ["this"],
    exp.Extract: ["this", "expression"],
    exp.Var: ["this"],
}


@dataclass(frozen=True)
class _Rows:
    columns: Mapping[str, Value]
    count: int

    def value(self, node: Any) -> Value:
        match node:
            case exp.Column():
                return self.columns[node.name]
            case exp.Null() | None:
                return self._constant(None, None)
            case exp.Boolean():
                return self._constant("flag", bool(node.this))
            case exp.Literal() if node.is_string:
                return self._constant("text", node.this)
            case exp.Literal() if re.fullmatch(r"(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", node.this):
                return _computed("number", lambda x: x, [self._constant("number", float(node.this))])
        return self._of_parts(node)

    def _of_parts(self, node: Any) -> Value:
        match node:
            case exp.Case() | exp.If():
                return self._choice(node, *branches(node))
            case exp.Like() | exp.ILike() if node.expression.is_string:
                return self._like(node)
            case exp.Cast():
                return self._cast(node)
            case exp.Extract() if node.name.upper() in EXTRACTED:
                return self.value(EXTRACTED[node.name.upper()](this=node.expression.copy()))
        if (rule := RULES.get(type(node))) is None:
            raise InputError(say("derive.not_row_wise", part=_spelt(node)))
        listed = [node.args.get(name) for name in rule.parts]
        parts = [each for part in listed if part for each in (part if isinstance(part, list) else [part])]
        kind, values = self._fitted(node, parts, rule.takes)
        if is_level_lookup(node, parts) and values[0].kind == "text":
            values = [Value("text", _as_levels(value.cells)) for value in values]
        try:
            return _computed(kind, rule.compute, values)
        except TypeError:  # Too many parts.
            raise InputError(say("derive.not_row_wise", part=_spelt(node))) from None

    def _constant(self, kind: str | None, value: Any) -> Value:
        return Value(kind, pl.repeat(value, self.count, dtype=TYPES[kind or "number"], eager=True))

    def _fitted(self, node: Any, parts: Sequence[Any], takes: Sequence[str]) -> tuple[str, list[Value]]:
        """The parts' values in the first way of use that suits them, and the kind that it gives."""
        values = list(map(self.value, parts))
        for *kinds, result in map(str.split, takes):
            kinds += kinds[-1:] * len(parts)
            converted = [self._as(*each) for each in zip(kinds, parts, values, strict=False)]
            if None not in converted:
                return result, list(filter(None, converted))
        found = say("common.comma").join(say(f"derive.kind.{value.kind}") for value in values if value.kind)
        raise InputError(say("derive.wrong_kinds", part=_spelt(node), kinds=found))

    def _as(self, kind: str, node: Any, value: Value) -> Value | None:
        """True and false serve as 1 and 0, and quoted text such as '2026-01-31' as a date."""
        if value.kind in (kind, None) or (value.kind, kind) == ("flag", "number"):
            return Value(kind, value.cells.cast(TYPES[kind]))
        if kind == "date" and (days := literal_days(node)) is not None:
            return self._constant("date", days)
        return None

    def _choice(self, node: Any, tests: Sequence[Any], results: Sequence[Any]) -> Value:
        kind, values = self._fitted(node, [result or exp.Null() for result in results], ALIKE)
        return _computed(kind, _chosen, [*self._fitted(node, tests, ["flag flag"])[1], *values])

    def _like(self, node: Any) -> Value:
        signs = "".join({"%": ".*", "_": "."}.get(sign, pl.escape_regex(sign)) for sign in node.expression.this)
        pattern, negated = f"(?{'si' if isinstance(node, exp.ILike) else 's'})^{signs}$", bool(node.args.get("negate"))
        values = self._fitted(node, [node.this], ["text flag"])[1]
        return _computed("flag", lambda text: text.str.contains(pattern) != negated, values)

    def _cast(self, node: Any) -> Value:
        to = node.to.this.name
        if to in ("DATE", "TIMESTAMP", "TIMESTAMPNTZ"):
            values = self._fitted(node, [node.this], ["date date"])[1]
            return _computed("date", lambda days: days.floor() if to == "DATE" else days, values)
        if to in ("TEXT", "VARCHAR"):
            kind, values = self._fitted(node, [node.this], ["text text", "number number"])
            suffix = ".0" if kind == "number" else ""
            return _computed("text", lambda x: x.cast(pl.String).str.strip_suffix(suffix), values)
        if to in ("DOUBLE", "FLOAT", "INT", "BIGINT"):
            values = self._fitted(node, [node.this], ["number number", "text text"])[1]
            settle: Callable[[pl.Expr], pl.Expr] = _rounded if to.endswith("INT") else lambda x: x
            return _computed("number", lambda x: settle(x.cast(pl.Float64, strict=False)), values)
        raise InputError(say("derive.not_row_wise", part=_spelt(node)))


def branches(node: Any) -> tuple[list[Any], list[Any]]:
    """The tests of a CASE or an IF, and their results. The last result, or None, is for when no test holds."""
    if isinstance(node, exp.If):
        return [node.this], [node.args["true"], node.args.get("false")]
    cases = node.args["ifs"]
    tests = [exp.EQ(this=node.this.copy(), expression=c.this.copy()) if node.this else c.this for c in cases]
    return tests, [*(c.args["true"] for c in cases), node.args.get("default")]


def literal_days(node: Any) -> float | None:
    """Quoted text such as '2026-01-31' as days since 1970; None for any other node."""
    if not node.is_string or not re.match(r"\d{4}-\d\d-\d\d", node.this):
        return None
    try:
        return (datetime.fromisoformat(node.this) - datetime(1970, 1, 1)).total_seconds() / 86_400
    except (ValueError, TypeError):
        return None


def is_level_lookup(node: Any, parts: Sequence[Any]) -> bool:
    """Whether a column is held against quoted text, as in job = 'fixed'."""
    are_plain = all(isinstance(part, exp.Column) or part.is_string for part in parts)
    is_lookup = type(node) in (exp.EQ, exp.NEQ, exp.In) and any(part.is_string for part in parts)
    return is_lookup and are_plain


def _as_levels(cells: pl.Series) -> pl.Series:
    """Spellings that a feature counts as one level are one here too: a stray FIXED is fixed."""
    distinct = cells.drop_nulls().unique()
    return cells.replace(distinct, label_keys(distinct))


def _computed(kind: str, function: Callable[..., pl.Expr], values: Sequence[Value]) -> Value:
    frame = pl.DataFrame({str(at): value.cells for at, value in enumerate(values)})
    cells = frame.select(function(*map(pl.col, frame.columns)).cast(TYPES[kind])).to_series()
    if cells.dtype == pl.Float64:
        cells = cells.set(~cells.is_finite().fill_null(True), None)
    elif kind == "text" and (cells.str.len_bytes() > MOST_TEXT_BYTES).any():
        raise InputError(say("derive.text_too_long", most=MOST_TEXT_BYTES))
    return Value(kind, cells)
