"""Whether an expression can be shown to move one way only as one column rises."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlglot import exp

from foldwise.data.expressions import parsed

# 1 if it never falls, -1 if it never rises, 0 if it does not move, and None if it may turn or become missing.
Trend = int | None


def trend_of(text: str, trends: Mapping[str, Trend], lowest: Mapping[str, float]) -> tuple[Trend, list[str]]:
    """The trend, given each column's own and its `lowest` value, and the columns that must keep their sign for it.

    >>> trend_of("debt / income", {"debt": 0, "income": 1}, {"debt": 0, "income": 5})
    (-1, ['debt', 'income'])
    >>> trend_of("debt - 2 * income", {"debt": 0, "income": 1}, {}), trend_of("abs(income)", {"income": 1}, {})
    ((-1, []), (None, []))
    """
    reader = _Reader(trends, lowest)
    return reader.trend(parsed(text)), sorted(reader.signed)


def _times(sign: Trend, trend: Trend) -> Trend:
    return 0 if trend == 0 else None if sign is None or trend is None else sign * trend


def _together(*trends: Trend) -> Trend:
    moving = set(trends) - {0}
    return 0 if not moving else moving.pop() if len(moving) == 1 else None


@dataclass
class _Reader:
    trends: Mapping[str, Trend]
    lowest: Mapping[str, float]
    signed: set[str] = field(default_factory=set)

    def trend(self, node: Any) -> Trend:
        if all(self.trends[column.name] == 0 for column in node.find_all(exp.Column)):
            return 0
        a, b = node.this, node.expression
        match node:
            case exp.Column():
                return self.trends[node.name]
            case exp.Paren() | exp.Floor() | exp.Ceil():
                return self.trend(a)
            case exp.Round() if not node.args.get("decimals") or self.trend(node.args["decimals"]) == 0:
                return self.trend(a)
            case exp.Neg():
                return _times(-1, self.trend(a))
            case exp.Add() | exp.Greatest() | exp.Least() | exp.Coalesce():
                return _together(*map(self.trend, node.iter_expressions()))
            case exp.Sub() | exp.GT() | exp.GTE():
                return _together(self.trend(a), _times(-1, self.trend(b)))
            case exp.LT() | exp.LTE():
                return _together(_times(-1, self.trend(a)), self.trend(b))
        return self._given_signs(node, a, b)

    def _given_signs(self, node: Any, a: Any, b: Any) -> Trend:
        match node:
            case exp.Mul():
                return _together(self._scaled(a, b), self._scaled(b, a))
            case exp.Div() if self.trend(b) == 0:
                return self._scaled(a, b)
            case exp.Div():
                through_divisor = _times(-1, self._scaled(b, a))
                return _together(self.trend(a), through_divisor) if self._least(b) > 0 else None
            case exp.Ln() if self._least(a) > 0:
                return self.trend(a)
            case exp.Log() if a.is_number and float(a.to_py()) > 1 and self._least(b) > 0:
                return self.trend(b)
            case exp.Sqrt() if self._least(a) >= 0:
                return self.trend(a)
            case exp.Pow() if b.is_number and float(b.to_py()) > 0 and self._least(a) >= 0:
                return self.trend(a)
        return None

    def _scaled(self, node: Any, factor: Any) -> Trend:
        """What the node's own movement does to a product."""
        if (trend := self.trend(node)) == 0:
            return 0
        factor = factor.unnest()
        sign, size = (-1, factor.this) if isinstance(factor, exp.Neg) else (1, factor)
        return _times(sign, trend) if self._least(size) >= 0 else None

    def _least(self, node: Any) -> float:
        """1 if the node is always above 0, 0 if it is never below, and otherwise minus infinity."""
        match node:
            case exp.Column():
                self.signed.add(node.name)
                return _sign_of(self.lowest.get(node.name, -math.inf))
            case exp.Literal() if node.is_number:
                return _sign_of(float(node.this))
            case exp.Paren() | exp.Sqrt():
                return self._least(node.this)
            case exp.Add():
                return _sign_of(self._least(node.this) + self._least(node.expression))
            case exp.Greatest() if numbers := [part for part in node.iter_expressions() if part.is_number]:
                return max(map(self._least, numbers))
            case exp.Mul() | exp.Div() | exp.Least() | exp.Greatest() | exp.Coalesce():
                return min(map(self._least, node.iter_expressions()))
        return -math.inf


def _sign_of(lowest: float) -> float:
    return 1 if lowest > 0 else 0 if lowest == 0 else -math.inf
