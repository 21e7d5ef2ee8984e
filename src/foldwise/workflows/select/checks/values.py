"""Cells that are no measurements: codes that stand for missing, and a few values far beyond all others."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.findings import Finding
from foldwise.core.words import listing, say
from foldwise.data.dataset import Dataset
from foldwise.data.keys import may_name_a_key, names_a_size
from foldwise.data.placeholders import PLACEHOLDER_DAYS, looks_like_a_code, written_day, written_number
from foldwise.diagnosis.steps.gains import flags_of

LEAST_ROWS = 30
# Surveys have a few codes side by side: refused, not asked, does not know.
MOST_CODES = 4
LEAST_REPEATS = 3
# The other values must show a scale: a few if the code looks like one, and many if not.
LEAST_DISTINCT, MANY_DISTINCT = 2, 10
# How far a code lies from the other values, in their spans: one that looks like a code, and any repeated value.
CODE_GAP, SPIKE_GAP = 0.5, 3.0
# A size's 0 is a code if the other values keep this many interquartile ranges away from it, and it is the exception.
ZERO_GAP, ZERO_SHARE = 1.5, 0.5
# An extreme value is this many times as far from the median as any ordinary one, and more in a heavy tail.
EXTREME_RATIOS = (8.0, 50.0)
EXTREME_SHARE = 0.01
BLOCKS = 1000
PLACEHOLDER_GAP_DAYS = 10 * 365


@dataclass(frozen=True)
class Spread:
    """A column's distinct values in order, and the rows of each."""

    values: Floats
    counts: Ints

    @classmethod
    def of(cls, column: Floats) -> "Spread":
        return cls(*np.unique(column[~np.isnan(column)], return_counts=True))

    @property
    def rows(self) -> int:
        return int(self.counts.sum())

    def only(self, kept: slice | np.ndarray) -> "Spread":
        return Spread(self.values[kept], self.counts[kept])

    def thinned(self) -> "Spread":
        """With the middle values in blocks, each under its last. Only the ends are looked at closely."""
        size = len(self.values)
        end = size // 50 + BLOCKS
        if size <= 4 * end:
            return self
        starts = np.r_[:end, end : size - end : size // BLOCKS, size - end : size]
        return Spread(self.values[np.append(starts[1:], size) - 1], np.add.reduceat(self.counts, starts))

    def turned(self) -> "Spread":
        """With the signs changed, so that one rule serves both ends."""
        return Spread(-self.values[::-1], self.counts[::-1])

    def at(self, *shares: float) -> Floats:
        places = np.searchsorted(self.counts.cumsum(), np.array(shares) * (self.rows - 1), "right")
        return np.asarray(self.values[places])


def find_odd_values(parts: Sequence[Dataset], target: str, reported: Collection[str | None] = ()) -> list[Finding]:
    """`missing_code` and `extreme_value` in the features and a numeric target, but for the columns `reported`."""
    findings: list[Finding] = []
    for name, is_date, column in _columns(parts, target):
        if name in reported or (spread := Spread.of(column)).rows < LEAST_ROWS:
            continue
        spread = spread if is_date else spread.thinned()
        with np.errstate(over="ignore", invalid="ignore"):
            is_code = np.isin(
                spread.values, _placeholder_days(spread) if is_date else _codes(spread, names_a_size(name))
            )
            extreme = None if is_date else _extremes(spread.only(~is_code))
        if is_code.any():
            findings.append(_code_finding(name, spread.only(is_code), spread.only(~is_code), is_date))
        if extreme:
            findings.append(_extreme_finding(name, *extreme))
    return findings


def find_placeholder_times(name: str, days: Floats) -> list[Finding]:
    """`missing_code` in the dates that order the rows, where it decides which rows are tested."""
    spread = Spread.of(days)
    is_code = np.isin(spread.values, _placeholder_days(spread))
    return [_code_finding(name, spread.only(is_code), spread.only(~is_code), is_date=True)] if is_code.any() else []


def _columns(parts: Sequence[Dataset], target: str) -> Iterator[tuple[str, bool, Floats]]:
    if not parts[0].n_classes:
        yield target, False, np.concatenate([part.y for part in parts])
    for j, feature in enumerate(parts[0].schema.features):
        if feature.kind in ("number", "date") and not may_name_a_key(feature.name):
            yield feature.name, feature.kind == "date", np.concatenate([part.X[:, j] for part in parts])


def _placeholder_days(spread: Spread) -> Floats:
    """Those that lie far from the real dates or, since people were born on 1970-01-01, are far too frequent."""
    is_listed = np.isin(spread.values // 1, PLACEHOLDER_DAYS)
    listed, real = spread.only(is_listed), spread.only(~is_listed)
    if not real.rows:
        return np.empty(0)
    gap = np.maximum(real.values[0] - listed.values, listed.values - real.values[-1])
    return listed.only((gap > PLACEHOLDER_GAP_DAYS) | (listed.counts >= 5 * real.counts.max() + 5)).values


def _codes(spread: Spread, is_size: bool) -> list[float]:
    found: list[float] = []
    # A code at one end widens the span by which the other end is judged, so each gets a second look.
    for sign in (1, -1, 1, -1):
        rest = spread.only(~np.isin(spread.values, found)) if found else spread
        found += (sign * _codes_on_top(rest if sign > 0 else rest.turned(), sign)).tolist()
    return found or _codes_below(spread, is_size)


def _codes_on_top(spread: Spread, sign: int) -> Floats:
    for count in range(min(MOST_CODES, len(spread.values) - LEAST_DISTINCT), 0, -1):
        rest, top = spread.only(slice(-count)), spread.only(slice(-count, None))
        gap = top.values[0] - rest.values[-1]
        if count > 1 and gap < CODE_GAP * (rest.values[-1] - rest.values[len(rest.values) // 2]):
            continue
        low, high = rest.at(0.02, 0.98)
        # Values that step by more than this gap, as doses or prices do, leave no gap at all.
        if gap <= 3 * np.diff(rest.values[-4:]).max() and gap < SPIKE_GAP * (rest.values[-1] - low):
            continue
        spans, repeated = gap / (rest.values[-1] - low or rest.values[-1] - rest.values[0]), top.counts >= LEAST_REPEATS
        # Where prices such as 19.99 or 49 are the rule, nines say nothing.
        if sign > 0 and all(written_number(value).endswith("9") for value in rest.values[-MANY_DISTINCT:].tolist()):
            continue
        if all(looks_like_a_code(value) for value in (sign * top.values).tolist()):
            is_long = np.abs(top.values).min() > 90
            if (spans >= CODE_GAP and repeated.any() and (is_long or spans >= 1)) or (is_long and spans >= SPIKE_GAP):
                return top.values
        # A large value may repeat because its rows belong together. A code is round, or the only one to repeat so.
        is_round = 0 < len(written_number(abs(float(top.values[0]))).strip("0.")) <= 2
        is_spike = top.counts[0] >= 5 * rest.counts[-BLOCKS:].max() + 5
        has_scale = len(rest.values) >= MANY_DISTINCT and low < high
        if count == 1 and repeated[0] and (is_round or is_spike) and has_scale and spans >= SPIKE_GAP:
            return top.values
    return np.empty(0)


def _codes_below(spread: Spread, is_size: bool) -> list[float]:
    """A few negative numbers under amounts that cannot be negative, or a 0 far under sizes that cannot be 0.

    The values alone cannot tell a blood pressure of 0 from the hours of people who do not work.
    """
    negative = int(np.searchsorted(spread.values, 0))
    codes, rest = spread.only(slice(negative or 1)), spread.only(slice(negative or 1, None))
    if negative > MOST_CODES or len(rest.values) < MANY_DISTINCT or codes.counts.max() < LEAST_REPEATS:
        return []
    if negative:
        are_whole = (codes.values == np.round(codes.values)).all()
        # The lower end of a scale goes on in the same steps, and thins out.
        stands_apart = rest.values[0] - codes.values[-1] > 1.5 * np.median(np.diff(rest.values[:MANY_DISTINCT]))
        stands_out = codes.counts.max() >= 3 * rest.counts[:3].max()
        return codes.values.tolist() if are_whole and (stands_apart or stands_out) else []
    first, lower, upper = rest.at(0.01, 0.25, 0.75)
    is_far = first >= ZERO_GAP * (upper - lower) > 0 and rest.values[0] >= upper - lower
    is_far = is_far and len(rest.values) >= 2 * MANY_DISTINCT and rest.values[0] >= np.ptp(rest.values) / 5
    return [0.0] if is_size and codes.values[0] == 0 and is_far and codes.rows < ZERO_SHARE * spread.rows else []


def _extremes(spread: Spread) -> tuple[Floats, int, Spread] | None:
    """The extreme values, their rows, and the others."""
    if len(spread.values) < MANY_DISTINCT or spread.rows < LEAST_ROWS:
        return None
    (median,) = spread.at(0.5)
    distance = np.abs(spread.values - median)
    # Without the median itself, or a column that is mostly 0 would have no scale.
    order = np.argsort(distance)[1:]
    ranked = Spread(distance[order], spread.counts[order])
    (decile,) = ranked.at(0.9)
    beyond = ranked.rows - ranked.counts.cumsum()[:-1]
    needed = np.clip(2 * ranked.values[:-1] / decile, *EXTREME_RATIOS)
    is_gap = (ranked.values[1:] >= needed * ranked.values[:-1]) & (beyond <= max(2, EXTREME_SHARE * ranked.rows))
    if not is_gap.any() or ranked.rows < LEAST_ROWS:
        return None
    is_extreme = distance > ranked.values[np.argmax(is_gap)]
    return spread.values[is_extreme], int(spread.counts[is_extreme].sum()), spread.only(~is_extreme)


def _code_finding(name: str, codes: Spread, rest: Spread, is_date: bool) -> Finding:
    write = written_day if is_date else written_number
    values = codes.values[np.argsort(-codes.counts, kind="stable")].tolist()
    written = list(dict.fromkeys(map(write, values)))
    na = " ".join(flags_of({"na": f"{name}={code}"}) for code in written)
    ends = {"least": write(float(rest.values[0])), "greatest": write(float(rest.values[-1]))}
    message = say("traps.missing_code", column=name, codes=listing(written), rows=codes.rows, na=na, **ends)
    shown = written if is_date else [float(text) for text in written]
    evidence = {"column": name, "code": shown[0], "codes": shown, "rows": codes.rows}
    return Finding("missing_code", "flagged", name, message, evidence)


def _extreme_finding(name: str, values: Floats, rows: int, rest: Spread) -> Finding:
    least, greatest = float(rest.values[0]), float(rest.values[-1])
    evidence = {"column": name, "value": max(values.tolist(), key=lambda value: abs(value - least)), "rows": rows}
    evidence |= {"least": least, "greatest": greatest}
    return Finding("extreme_value", "flagged", name, say("traps.extreme_value", **evidence), evidence)
