"""Conditions on one column, from which segments are built, and how they read."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.words import Text, say
from foldwise.data.schema import Feature, Schema

Relation = Literal["equal", "below", "from", "missing", "present"]
OPPOSITES: dict[Relation, Relation] = {"below": "from", "from": "below", "missing": "present", "present": "missing"}

CUT_SHARES = np.array([0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97])
# A numeric column with so few values is tried at each of them.
FEW_VALUES = 12
SECONDS_A_DAY = 86_400
# Cells of any other kind, such as free text, have no order and no levels to set a condition on.
SEARCHED_KINDS = ("number", "date", "category")


@dataclass(frozen=True)
class ColumnTest:
    """A test of one column of an encoded table. A missing value meets only `missing`."""

    column: int
    relation: Relation
    value: float = math.nan

    def holds(self, X: Floats) -> Bools:
        x = X[:, self.column]
        if self.relation in ("missing", "present"):
            return np.isnan(x) == (self.relation == "missing")  # type: ignore[no-any-return]
        compare = {"equal": np.equal, "below": np.less, "from": np.greater_equal}[self.relation]
        return np.asarray(compare(x, self.value))


Rule = tuple[ColumnTest, ...]


def meets(rule: Rule, X: Floats) -> Bools:
    """The rows that meet every condition."""
    inside = np.ones(len(X), dtype=np.bool_)
    for condition in rule:
        inside &= condition.holds(X)
    return inside


@dataclass(frozen=True)
class Binned:
    """One column's bins, the last of which is for missing values. Each condition holds on a span of them."""

    codes: Ints
    count: int
    conditions: list[ColumnTest]
    spans: list[tuple[int, int]]


def bin_column(x: Floats, column: int, feature: Feature, least_rows: int) -> Binned:
    """The conditions worth trying on a column. They depend on its values alone, never on the losses."""
    missing = np.isnan(x)
    present = np.sort(x[~missing])
    values, counts = np.unique(present, return_counts=True)
    tried: list[tuple[ColumnTest, tuple[int, int]]] = []
    if feature.kind in ("category", "text"):  # Of free text, only its absence is a condition.
        values = values[(counts >= least_rows) & (values >= 0) & (feature.kind == "category")]
        codes = np.where(np.isin(x, values), np.searchsorted(values, x), len(values))
        last = len(values) + 1
    else:
        if len(values) > FEW_VALUES:
            at = present[(CUT_SHARES * len(present)).astype(np.int64)]
            # Past a heap of ties, such as zeros, the next value is a cut too.
            heaps = np.flatnonzero(counts[:-1] >= CUT_SHARES[0] * len(present))
            cuts = np.unique(np.concatenate([values[:1], at, values[heaps], values[heaps + 1]]))
        else:
            cuts = values
        codes, last = np.searchsorted(cuts, x, side="right") - 1, len(cuts)
        for place, cut in enumerate(cuts[1:].tolist(), 1):
            tried += [(ColumnTest(column, "below", cut), (0, place)), (ColumnTest(column, "from", cut), (place, last))]
    if feature.kind == "category" or len(values) <= FEW_VALUES:
        tried = [(ColumnTest(column, "equal", v), (i, i + 1)) for i, v in enumerate(values.tolist())] + tried
    if missing.any():
        tried += [(ColumnTest(column, "missing"), (last, last + 1)), (ColumnTest(column, "present"), (0, last))]
    distinct: dict[tuple[int, int], ColumnTest] = {}
    for condition, span in tried:
        distinct.setdefault(span, condition)
    return Binned(np.where(missing, last, codes), last + 1, list(distinct.values()), list(distinct))


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low` and at most `high`.

    >>> roundest(87.3, 91.2), roundest(0.1234, 0.1299), roundest(-3.0, 8.0), roundest(3.0, 4.0)
    (90.0, 0.125, 0.0, 4.0)
    """
    if low < 0 <= high:
        return 0.0
    top = math.ceil(math.log10(max(abs(low), abs(high))))
    for power in range(top, max(top - 17, -300), -1):
        for step in (10.0**power, 10.0**power / 2):
            middle = round((low / 2 + high / 2) / step)
            for multiple in (middle, middle + 1):
                if low < (cut := round(multiple * step, 1 - power)) <= high:
                    return cut
    return high


def rule_text(conditions: Rule, schema: Schema) -> Text:
    """One or two conditions as a person would write them, in the table's own names and values."""
    first, *others = sorted(conditions, key=lambda c: (c.relation != "equal", c.column, c.relation != "from"))
    if not others:
        return _clause(first, schema)
    second, feature = others[0], schema.features[first.column]
    if first.column == second.column and (first.relation, second.relation) == ("from", "below"):
        low, high = _shown(first.value, feature), _shown(second.value, feature)
        return say("diagnosis.rule.between", low=low, column=feature.name, high=high)
    return say("diagnosis.rule.both", first=_clause(first, schema), second=_clause(second, schema))


def _clause(condition: ColumnTest, schema: Schema) -> Text:
    feature = schema.features[condition.column]
    value = "" if math.isnan(condition.value) else _shown(condition.value, feature)
    return say(f"diagnosis.rule.{condition.relation}", column=feature.name, value=value)


def _shown(value: float, feature: Feature) -> str:
    if feature.kind == "category":
        return feature.levels[int(value)]
    if feature.kind == "date":
        return str(np.datetime64(round(value * SECONDS_A_DAY), "s")).removesuffix("T00:00:00").replace("T", " ")
    return repr(value).removesuffix(".0")
