"""The levels of `--by`, and what each is compared with: the whole reference, or the same level of it."""

import re
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from foldwise.core.arrays import Ints
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.words import listing, say
from foldwise.data.cells.columns import Column, time_order
from foldwise.data.cells.dates import parse_dates
from foldwise.data.cells.labels import read_labels
from foldwise.data.cells.spelling import quoted
from foldwise.data.keys import names_a_key, names_a_time
from foldwise.data.schema import Feature
from foldwise.data.table import merged_finding
from foldwise.workflows.drift.samples import DriftSample, Spellings
from foldwise.workflows.drift.stability import MISSING

MAX_PERIODS = 1000
LISTED_LEVELS = 20

Against = Literal["whole", "level"]

_YEAR = r"(?:19|20)\d\d"
_PART = r"(?:q[1-4]|h[12]|[mwp]\d\d?)"
_MONTH = (
    r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?"
)
# Periods that are no dates: 2024Q1, Q1 2024, FY24, 202401, March, week 7, 3月.
_PERIOD = re.compile(
    rf"(fy ?)?{_YEAR}[-_/ ]?{_PART}|{_PART}[-_/ ]?{_YEAR}|fy ?(\d\d|{_YEAR})|{_YEAR}(0[1-9]|1[0-2])([0-3]\d)?|{_MONTH}"
    rf"|q[1-4]|(week|month|quarter|year)[-_ ]?\d+|({_YEAR}年)?(第?[\d一二三四五六七八九十]+(月|周|季度))?",
    re.IGNORECASE,
)


@dataclass
class DriftLevels:
    """The levels that the current rows have, in order; the last stands for the rows with no value.

    The spellings of one level are merged, unless the column holds keys. `reason` says in words why the levels are
    compared as `against` says.
    """

    column: str
    names: list[str]
    against: Against = "whole"
    reason: str = ""
    findings: list[Finding] = field(default_factory=list)
    # Some levels that only the reference has, where levels are compared with themselves.
    vanished: list[str] = field(default_factory=list)

    @property
    def are_periods(self) -> bool:
        return are_periods(self.column, self.names[:-1])

    def codes(self, cells: Column) -> Ints:
        """Each row's position in `names`, or `len(names)` for a level that only the reference has."""
        return self._match(cells)[0]

    def _match(self, cells: Column) -> tuple[Ints, list[str]]:
        missing, other = len(self.names) - 1, len(self.names)
        if names_a_key(self.column):
            keys, known = read_labels(cells.cells, as_typed=True), {name: at for at, name in enumerate(self.names)}
            found = np.array([*(known.get(name, other) for name in keys.names), missing])
            return found[keys.codes], [name for name in keys.names if name not in known]
        places, unknown = Feature(self.column, "category", tuple(self.names[:-1])).match(cells)
        return np.where(np.isnan(places), missing, np.where(places < 0, other, places)).astype(np.int64), unknown

    def compare_with(self, against: Against, cause: str) -> None:
        """Settle what each level is compared with, and why."""
        self.against = against
        self.reason = say(f"drift.against.{cause}", column=quoted(self.column))

    def look_in(self, reference: DriftSample) -> tuple[int, list[str]]:
        """How many of the named levels the reference has, and some that it alone has."""
        seen, alone = np.zeros(len(self.names) + 1, bool), set[str]()
        for batch in reference.batches([]):
            assert batch.by is not None
            codes, unknown = self._match(batch.by)
            seen[codes] = True
            alone = set(sorted(alone.union(unknown))[:LISTED_LEVELS])
        return int(seen[:-2].sum()), sorted(alone)


def find_levels(reference: DriftSample, current: DriftSample, asked: str | None) -> DriftLevels:
    """The levels of the current rows. Unless `asked` otherwise, each is compared with the same level if it can be."""
    levels = levels_of(current)
    if asked == "level" and not reference.has_levels:
        raise InputError(say("drift.no_levels_in_reference", column=quoted(levels.column)))
    if asked == "whole":
        levels.compare_with("whole", "asked")
    elif asked is None and levels.are_periods:
        levels.compare_with("whole", "periods")
    elif not reference.has_levels:
        levels.compare_with("whole", "lacking")
    else:
        shared, vanished = levels.look_in(reference)
        if asked is None and 2 * shared < len(levels.names) - 1:
            levels.compare_with("whole", "lacking")
        else:
            levels.compare_with("level", "level")
            levels.vanished = vanished
            if vanished:
                message = say(
                    "drift.level_vanished", column=quoted(levels.column), levels=listing(map(quoted, vanished))
                )
                levels.findings.append(
                    Finding("level_vanished", "flagged", levels.column, message, {"levels": vanished})
                )
    return levels


def levels_of(current: DriftSample) -> DriftLevels:
    """The levels of the current rows, in order of time where they have one."""
    spellings, column = Spellings(), ""
    for batch in current.batches([]):
        assert batch.by is not None
        column = batch.by.name
        if spellings.codes(batch.by.cells, MAX_PERIODS) is None:
            raise InputError(say("drift.too_many_periods", column=quoted(column), limit=MAX_PERIODS))
    labels = spellings.labels(as_typed=names_a_key(column))
    names = [labels.names[at] for at in time_order(labels.names)]
    return DriftLevels(
        column, [*names, MISSING.label], findings=[merged_finding(column, labels)] if labels.merged else []
    )


def are_periods(column: str, levels: list[str]) -> bool:
    """Whether the levels are stretches of time.

    >>> are_periods("booked", ["2024Q1", "2024Q2"]), are_periods("month", ["1", "2"]), are_periods("shop", ["1", "2"])
    (True, True, False)
    """
    if all(level.isdecimal() for level in levels) and names_a_time(column):
        return True
    is_date = ~np.isnan(parse_dates(pl.Series(levels, dtype=pl.String)).values)
    return all(date or _PERIOD.fullmatch(level) for date, level in zip(is_date, levels, strict=True))
