"""Trees as CASE expressions. A split on a number's bin is written as one on the number itself."""

from collections.abc import Callable
from functools import cache

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.models.encoding.dates import NEAR_WEEKS, WEEK, YEAR_OF_WEEKS
from foldwise.models.sql.features import Features
from foldwise.models.sql.query import Query
from foldwise.models.sql.syntax import case, number, real, remainder, text
from foldwise.models.trees.binning import MISSING_BIN, Binning
from foldwise.models.trees.derivations import DateParts, Derivation
from foldwise.models.trees.predictor import Trees

# So many slots fit the bits of a whole number that all three databases take as it is.
MASK_BITS = 31
BIN_DIGITS = 3
# A subtree that nests so deep becomes a value of its own, to leave SQLite's parser room for a query around ours.
MOST_NESTED = 7
BEYOND_ALL = "1e308"
# From which of the 256 bins pass, a condition on the row; or whether all rows pass, if all do or none.
Test = Callable[[Bools], str | bool]


def tree_terms(trees: Trees, features: Features, output: int) -> list[str]:
    """What each tree adds to one output."""
    nodes, sets = trees.walk
    own = (trees.output <= output) & (output < trees.output + trees.leaves.shape[1])
    tests = cache(lambda j: _test(trees.binning, j, features))

    @cache
    def condition(feature: int, which: int, left: bool) -> str | bool:
        return tests(feature)(np.unpackbits(sets[which], bitorder="little") == left)

    listed = nodes.tolist()
    leaves = [trees.leaves[:, k].tolist() for k in range(trees.leaves.shape[1])]
    pairs = zip(trees.roots[own].tolist(), trees.output[own].tolist(), strict=True)
    return [_tree(listed, root, leaves[output - first], condition, features.query) for root, first in pairs]


def _tree(
    nodes: list[list[int]], root: int, leaves: list[float], condition: Callable[..., str | bool], query: Query
) -> str:
    """The deeper side of a split carries on in the same CASE, so n leaves never nest more than log2(n) deep."""
    reached = [root]
    for node in reached:
        reached += nodes[node][2:] if nodes[node][0] >= 0 else ()
        if len(reached) > len(nodes):  # A damaged run's nodes may share children, and unfold without end.
            raise ValueError("a tree's nodes are shared")
    # Each node's depth, its WHEN clauses and its last leaf.
    written: dict[int, tuple[int, str, str]] = {}
    for node in reversed(reached):
        feature, which, right, left = nodes[node]
        if feature < 0:
            written[node] = 0, "", number(leaves[left])
            continue
        goes_left = written[left][0] <= written[right][0]
        inner, rest = (written.pop(child) for child in ((left, right) if goes_left else (right, left)))
        if isinstance(test := condition(feature, which, goes_left), bool) or inner == rest:
            written[node] = inner if test else rest
        else:
            inner = inner if inner[0] < MOST_NESTED else (0, "", query.value(_closed(inner)))
            written[node] = max(inner[0] + 1, rest[0]), f"WHEN {test} THEN {_closed(inner)} {rest[1]}", rest[2]
    return _closed(written[root])


def _closed(written: tuple[int, str, str]) -> str:
    _, clauses, last = written
    return f"CASE {clauses}ELSE {real(last)} END" if clauses else last


def _test(binning: Binning, j: int, features: Features) -> Test:
    table, source = binning.table[binning.bounds[j] : binning.bounds[j + 1]], int(binning.source[j])
    made: list[tuple[Derivation, int]] = [(part, k) for part in binning.derived for k in range(part.width)]
    if source >= len(made):
        value = features.value(source - len(made))
        return (
            _on_slots(value, table.astype(np.int64), features)
            if binning.is_lookup[j]
            else _on_number(value, table, features)
        )
    part, k = made[source]
    if not isinstance(part, DateParts):
        raise features.free_text_refusal(part.column)
    value = features.value(part.column, part.parts[k])
    if not binning.is_lookup[j]:
        return _on_number(value, table, features)
    slot, codes = day_slots(value, part, features)
    return _on_slots(slot, table[np.nan_to_num(codes, nan=-2).astype(np.int64)].astype(np.int64), features)


def _on_number(value: str, edges: Floats, features: Features) -> Test:
    def test(passing: Bools) -> str | bool:
        known, missing = passing[: len(edges) + 1], bool(passing[MISSING_BIN])
        if known.all() or not known.any():
            return missing if known[0] == missing else f"{value} IS {'' if missing else 'NOT '}NULL"
        edge = edges[np.argmax(known != known[0]) - 1]
        # A comparison with NULL does not pass, so a missing value that must is put beyond the edge.
        x = features.query.value(f"COALESCE({value}, {'-' if known[0] else ''}{BEYOND_ALL})") if missing else value
        return f"{x} {'<=' if known[0] else '>'} {number(edge)}"

    return test


def _on_slots(slot: str, bins: Ints, features: Features) -> Test:
    """Without IN, since DuckDB makes a join of each long one."""

    def test(passing: Bools) -> str | bool:
        held = passing[bins]
        if held.all() or not held.any():
            return bool(held[0])
        if held.sum() in (1, len(held) - 1):
            return f"{slot} = {held.argmax()}" if held.sum() == 1 else f"{slot} <> {held.argmin()}"
        if len(held) <= MASK_BITS:
            return f"({features.query.value(f'1 << {slot}')} & {int((1 << np.flatnonzero(held)).sum())}) > 0"
        own = own_bin()
        if np.count_nonzero(np.diff(flags := passing[: bins.max() + 1])) == 1:
            return f"{own} {'<' if flags[0] else '>='} {np.argmax(flags != flags[0])}"
        return f"SUBSTR('{''.join(map(str, flags.astype(int)))}', {own} + 1, 1) = '1'"

    @cache
    def own_bin() -> str:
        digits = text("".join(f"{each:0{BIN_DIGITS}}" for each in bins.tolist()))
        return features.query.value(f"CAST(SUBSTR({digits}, {BIN_DIGITS} * {slot} + 1, {BIN_DIGITS}) AS INTEGER)")

    return test


def day_slots(day: str, part: DateParts, features: Features) -> tuple[str, Floats]:
    """A whole day's place in a calendar, and the level of each place. The last is that of a missing date.

    Before training's days the levels repeat by the week, and after them by the week or the year.
    """
    first, last = int(part.days[0]) - WEEK, int(part.days[-1]) + NEAR_WEEKS * WEEK
    period = YEAR_OF_WEEKS if np.ptp(part.days) >= YEAR_OF_WEEKS else WEEK
    days = np.append(np.arange(first, last + period + 1), np.nan)
    since = f"({day} - {real(str(first))})"
    early = f"{since} < 0", remainder(since, WEEK)
    late = f"{day} > {last}", f"{last + 1 - first} + " + remainder(f"({since} - {last + 1 - first})", period)
    place = case([(f"{day} IS NULL", str(len(days) - 1)), early, late], since)
    return features.query.value(f"CAST({place} AS INTEGER)"), DateParts(0, ("day",), part.days).values(days[:, None])[
        :, 0
    ]
