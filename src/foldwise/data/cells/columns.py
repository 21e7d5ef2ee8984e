"""One column of a table, read as numbers, dates or labels. What cannot be read is refused with its place."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.words import Text, say
from foldwise.data.cells.dates import CLOCK_SIGN, may_be_year_first, parse_clocks, parse_dates, typed_days
from foldwise.data.cells.distinct import Parsed, anonymous, distinct_cells
from foldwise.data.cells.numerals import has_unit, is_code_or_list, parse_numbers
from foldwise.data.cells.spelling import is_missing_word, label_keys, only_missing, quoted, trimmed
from foldwise.data.keys import names_a_key

Kind = Literal["number", "date", "category"]

# Up to this many different values such as "36 months" or "3+" can be levels; more are measurements.
MOST_LEVELS = 20
# What stands in fewer rows may be a typo.
LEAST_REPEATS, LEAST_CODES = 3, 5
# So few whole numbers are as well read as levels, so that a word among them need not repeat.
FEW_STEPS = 8
# The first rows are enough to rule out most readings.
GLANCE_ROWS = 1000

_REFUSALS = {"number": "data.stray_text", "date": "data.stray_date", "units": "data.units"}
_STEP = r"^([<>]=?|[≤≥])? ?\d+ ?(\+|or more|or less|or fewer|及?以[上下]|[-–:] ?\d+)?$"
_NO_ANSWER = r"(?i)^(un|not|no |non|miss|err|refus|pend|tb[acd]|未|不|无)"
_MONTH_DOT_YEAR = r"^(0[1-9]|1[0-2])\.(19|20)\d\d$"
# Spellings that could be something else, in a column that is not known to be a time.
_TIME_SPELLINGS = {
    r"^(\d\d?)\.?((?:19|20)\d\d)$": "$1/$2",
    r"^(\d\d?)(\d\d)((?:19|20)\d\d)$": "$1/$2/$3",
    r"^((?:19|20)\d\d)[._](\d\d?)$": "$1/$2",
    r"(?i)^(?:w|wk|week|day|m|month|q|period|year|fy)[ _]?(\d+)$|^第?(\d+)[天周月期年]$": "$1$2",
}
_CYCLES = (
    "jan|一月 feb|二月 mar|三月 apr|四月 may|五月 jun|六月 jul|七月 aug|八月 sep|九月 oct|十月 nov|十一月 dec|十二月",
    "mon|..?一 tue|..?二 wed|..?三 thu|..?四 fri|..?五 sat|..?六 sun|..?[日天]",
)


class UnclearError(InputError):
    """A cell reads in two ways, and the rows seen so far do not tell which is meant."""


@dataclass
class Notation:
    """How a column is written, as far as the rows read so far have shown. Its batches share one."""

    decimal: str | None = None
    date_order: str | None = None
    zones: str | None = None


@dataclass(frozen=True)
class Column:
    """`cells` are text, numbers, booleans or dates, with the user's codes for a missing value already null."""

    name: str
    cells: pl.Series
    place: Callable[[int], Text]
    style: Notation = field(default_factory=Notation)
    # What to assume where the cells do not tell.
    decimal_hint: str | None = "."
    order_hint: str | None = None
    zones_hint: str | None = None
    # Whether the frame's own type for it was categorical.
    coded: bool = False

    def like(self, decimal: str | None, date_order: str | None, zones: str | None = None) -> "Column":
        """This column, read as another was wherever its own file leaves the way open."""
        hints = (self.decimal_hint or decimal, self.order_hint or date_order, zones)
        same = self.cells.dtype != pl.String or hints == (self.decimal_hint, self.order_hint, self.zones_hint)
        return self if same else replace(self, decimal_hint=hints[0], order_hint=hints[1], zones_hint=zones)

    @cached_property
    def as_numbers(self) -> Parsed:
        numbers = parse_numbers(self.cells, self.decimal_hint, self.style.decimal)
        if not len(numbers.stray) or not self.cells[numbers.stray[:GLANCE_ROWS]].str.contains(CLOCK_SIGN).any():
            return numbers
        return max(numbers, parse_clocks(self.cells, self.style.date_order or self.order_hint), key=lambda p: p.lead)

    @cached_property
    def as_dates(self) -> Parsed:
        return parse_dates(self.cells, self.order_hint, self.style.date_order, self.zones_hint or self.style.zones)

    def is_empty(self) -> bool:
        """Whether every cell is missing, so that the column could be of any kind."""
        cells = self.cells.fill_nan(None) if self.cells.dtype.is_float() else self.cells
        return only_missing(cells) if cells.dtype == pl.String else cells.count() == 0

    def is_numeric(self) -> bool:
        """Whether the column holds numbers. One that mostly does, but for stray text, is refused."""
        if self.coded or self.cells.dtype != pl.String:
            return self.cells.dtype.is_numeric() and not self.coded
        if self.as_numbers.lead > 0 and len(self.as_numbers.stray):
            raise self.refusal("data.stray_text", self.as_numbers.stray)
        return not len(self.as_numbers.stray) and self.kind() == "number"

    def kind(self) -> Kind:
        """What most cells are. Stray text among numbers or dates is refused."""
        if self.coded or self.cells.dtype == pl.Boolean:
            return "category"
        if self.cells.dtype != pl.String:
            return "date" if self.cells.dtype.is_temporal() else "number"
        return Census().add(self).kind()

    def numbers(self) -> Floats:
        """The column as finite numbers, NaN where missing. True and false are 1 and 0."""
        if self.cells.dtype == pl.String:
            if len(self.as_numbers.stray) and (flags := label_keys(self.cells)).is_in(["true", "false"]).any():
                return replace(self, cells=flags.replace({"true": "1", "false": "0"})).numbers()
            values = self._accept(self.as_numbers, "data.not_number", "data.decimal_unclear")
        elif self.cells.dtype.is_temporal() and self.cells.count():
            raise self.refusal("data.not_number", int(self.cells.is_not_null().arg_true()[0]))
        else:
            values = self.cells.cast(pl.Float64).to_numpy()
        if (infinite := np.isinf(values)).any():
            raise self.refusal("data.infinite", int(np.argmax(infinite)))
        return values

    def days(self) -> Floats:
        """The column as days since 1970, NaN where missing."""
        if self.cells.dtype.is_temporal():
            return typed_days(self.cells)
        if self.cells.dtype != pl.String:
            return replace(self, cells=_as_time(self.cells).cast(pl.String).str.strip_suffix(".0")).days()
        if self.as_dates.order and not self.style.date_order and (row := may_be_year_first(self.cells)) is not None:
            raise self.refusal("data.year_unclear", row)
        return self._accept(self.as_dates, "data.not_date", "data.date_unclear")

    def times(self) -> Floats:
        """A column that is known to be a time: numbers as they are, and dates as days since 1970."""
        column = replace(self, cells=_as_time(self.cells))
        are_dates = column.as_numbers.lead <= 0 if column.cells.dtype == pl.String else column.cells.dtype.is_temporal()
        return column.days() if are_dates else column.numbers()

    def _accept(self, parsed: Parsed, stray: str, unclear: str) -> Floats:
        """The values, unless a cell is stray or in doubt. Their style then holds for later batches."""
        if len(parsed.stray):
            raise self.refusal(stray, parsed.stray)
        if parsed.doubt is not None:
            raise UnclearError(*self.refusal(unclear, parsed.doubt).args)
        if parsed.unclear_zone is not None:
            raise self.refusal("data.zone_unclear", parsed.unclear_zone)
        self.style.zones = parsed.zones or self.style.zones
        self.style.decimal = self.style.decimal or parsed.decimal
        self.style.date_order = self.style.date_order or parsed.order
        return parsed.values

    def refusal(self, key: str, rows: int | Ints) -> InputError:
        """An error that quotes the first of these cells and gives its place."""
        row, more = int(np.ravel(rows)[0]), np.size(rows) - 1
        cell = "" if self.cells[row] is None else quoted(self.cells[row])
        others = say("data.other_cells", count=more) if more else ""
        return InputError(say(key, column=quoted(self.name), cell=cell, place=self.place(row), others=others))


class Census:
    """What a text column's cells are, counted over any number of batches, so that all its rows decide its kind."""

    def __init__(self) -> None:
        # By how many cells each reading leads, and the first cell that speaks against it.
        self._leads: Counter[str] = Counter()
        self._refusals: dict[str, InputError] = {}
        # The rows of each spelling, counted until there are too many spellings for levels.
        self._spellings: Counter[str] = Counter()

    def add(self, column: Column) -> "Census":
        """Count one batch."""
        cells, numbers, filled = column.cells, column.as_numbers, column.cells.count()
        self._leads.update(number=numbers.lead, padded=_padded(cells, numbers), units=-filled, rows=filled)
        if len(self._spellings) <= MOST_LEVELS:
            counted = cells if cells.head(GLANCE_ROWS).n_unique() <= MOST_LEVELS + 1 else cells.head(GLANCE_ROWS)
            self._spellings.update(dict(counted.drop_nulls().value_counts().head(MOST_LEVELS + 1).rows()))
        if not len(numbers.stray):
            self._leads["date"] += numbers.lead if numbers.decimal and _all_match(cells, _MONTH_DOT_YEAR) else -filled
            return self
        are_words = not cells.str.contains(r"^[0-9]|[^0-9A-Za-z_].*[0-9]|[A-Za-z]{2}[0-9]").any()
        dates = numbers if are_words else column.as_dates
        with_unit = np.flatnonzero([] if are_words else has_unit(cells).fill_null(False))
        self._leads.update(date=dates.lead, units=2 * len(with_unit))
        if numbers.lead > -len(numbers.stray):
            # Among keys, one such cell is no typo.
            worth = LEAST_CODES if names_a_key(column.name) else 1
            self._leads["lettered"] += worth * int(is_code_or_list(cells.gather(numbers.stray)).sum())
        for reading, rows in {"number": numbers.stray, "date": dates.stray, "units": with_unit}.items():
            if len(rows):
                self._refusals.setdefault(reading, column.refusal(_REFUSALS[reading], rows))
        return self

    def kind(self) -> Kind:
        """What most cells are. Stray text among numbers or dates is refused, and so are measurements with units."""
        if self._leads["padded"] >= min(LEAST_REPEATS, self._leads["rows"] // 4 + 1):
            return "category"
        if "number" not in self._refusals:
            return "date" if self._leads["date"] > 0 else "number"
        found = next((reading for reading in _REFUSALS if self._leads[reading] > 0), None)
        if found == "date" and found not in self._refusals:
            return "date"
        is_short = len(self._spellings) <= MOST_LEVELS
        are_codes = found == "number" and (self._leads["lettered"] >= LEAST_CODES or (is_short and self._is_scale()))
        if found is None or are_codes or (found == "units" and is_short):
            return "category"
        raise self._refusals[found]

    def _is_scale(self) -> bool:
        """Whether the steps repeat, each a whole number, a range or a word; or are like gates 1, 2, A and B."""
        steps = pl.Series(list(self._spellings))
        if steps.str.contains("^([0-9]{1,2}|[A-H])$").all() and steps.str.contains("[A-H]").sum() > 1:
            return True
        words = steps.str.contains(r"\pL") & (pl.Series(list(self._spellings.values())) >= LEAST_REPEATS)
        if len(steps) <= FEW_STEPS:
            words |= steps.str.contains(r"^(\pL{5,}|\p{Han}{2,})$") & ~steps.str.contains(_NO_ANSWER)
        fits = words | trimmed(steps).str.contains(_STEP) | is_missing_word(steps)
        return fits.all() and self._leads["rows"] > LEAST_REPEATS * len(steps)


def _padded(cells: pl.Series, numbers: Parsed) -> int:
    """How many more whole numbers have leading zeros than are too short to have been padded."""
    if numbers.decimal and not len(numbers.stray):
        return 0
    widths = (
        cells.filter(cells.str.starts_with("0") & (cells != "0"))
        .str.extract(r"^(0+[1-9][0-9]*) *$")
        .str.len_bytes()
        .drop_nulls()
    )
    return len(widths) and len(widths) - int(cells.str.contains(rf"^[0-9]{{1,{widths[0] - 1}}}$").sum())


def _all_match(cells: pl.Series, pattern: str) -> bool:
    texts = (trimmed(part.cast(pl.String)) for part in (cells.head(GLANCE_ROWS), cells))
    return all(only_missing(text.filter(~text.str.contains(pattern))) for text in texts)


def _as_time(cells: pl.Series) -> pl.Series:
    """Times that would sort wrongly as numbers or pass for text, respelt: 01.2021, 31012021, Week 3, 2019/20."""
    if cells.dtype.is_float():
        # pandas reads 01.2021 as a number.
        whole = cells * 1e4 if (cells.fill_nan(None) < 13).all() else cells
        digits = whole.round().cast(pl.Int64, strict=False)
        is_whole = ((whole - digits).abs() < 0.01).all()
        return spelt if is_whole and (spelt := _as_time(digits)).dtype == pl.String else cells
    for pattern, usual in _TIME_SPELLINGS.items():
        if _all_match(cells, pattern):
            text = trimmed(cells.cast(pl.String)).str.replace(pattern, usual)
            if "/" not in usual or not len(parse_dates(text).stray):
                return text
    if cells.dtype == pl.String and _all_match(cells, r"^\d{4}[-/–](\d\d){1,2}$"):
        start, end = (part.cast(pl.Int64, strict=False) for part in (cells.str.head(4), cells.str.tail(2)))
        return cells.str.head(4) if ((start + 1) % 100 == end).all() else cells
    return cells


def time_order(names: Sequence[str]) -> Ints:
    """The order of levels in time: dates, periods, clock times, months or weekdays. Other levels stay as they are.

    >>> time_order(["Q1 2024", "Q4 2023"]).tolist(), time_order(["Apr", "Feb", "Mar"]).tolist()
    ([1, 0], [1, 2, 0])
    """
    for spelt in _CYCLES:
        cycle = [re.compile(rf"(?i)\s*({step})[a-z]*\.?\s*") for step in spelt.split()]
        places = [next((j for j, step in enumerate(cycle) if step.fullmatch(name)), -1) for name in names[:50]]
        if len(places) == len(names) and -1 not in places:
            return np.argsort(places, kind="stable")
    column = Column("", anonymous(pl.Series(names, dtype=pl.String)), lambda row: say("data.the_table"))
    with suppress(InputError):
        return np.argsort(column.times(), kind="stable")
    return np.arange(len(names))


def usable_cells(cells: pl.Series, na: tuple[str, ...]) -> pl.Series:
    """A column in one of the few types that `Column` reads, with the codes `na` as null."""
    name, cells = cells.name, anonymous(cells)
    is_long_key = cells.dtype == pl.Decimal and (cells.cast(pl.Float64).abs() >= 2**53).any()
    if cells.dtype in (pl.Categorical, pl.Enum) or is_long_key:
        cells = cells.cast(pl.String)
    elif cells.dtype in (pl.Null, pl.Float16, pl.Decimal):
        # Through text, so that 0.1 is the float that a CSV file would give.
        cells = cells.cast(pl.String).cast(pl.Float64)
    elif cells.dtype in (pl.Duration, pl.Time):
        cells = cells.cast(pl.Duration("us")).cast(pl.Int64) / 1e6
    elif cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        raise InputError(say("data.unusable_type", column=quoted(name), type=str(cells.dtype)))
    return cells.set(_is_code(cells, na), None) if na else cells


def _is_code(cells: pl.Series, na: tuple[str, ...]) -> pl.Series:
    codes = pl.Series(na, dtype=pl.String)
    numbers = codes.cast(pl.Float64, strict=False).drop_nulls()
    if cells.dtype.is_numeric():
        kind = cells.dtype if cells.dtype.is_float() else pl.Float64
        return cells.cast(kind).is_in(numbers.cast(kind).implode()).fill_null(False)
    distinct, positions = distinct_cells(cells.cast(pl.String))
    is_code = label_keys(distinct).is_in(label_keys(codes).implode())
    # -999 also stands for -999.00 and -999,0; but 7 does not stand for 007.
    decimals = distinct.str.strip_chars().str.replace(r",([0-9]{1,2})$", ".${1}")
    is_code |= decimals.str.contains(r"[.eE]") & decimals.cast(pl.Float64, strict=False).is_in(numbers.implode())
    if len(dates := codes.filter(codes.str.contains(r"^[0-9]{4}-[0-9]{2}-"))):  # A date stands for its whole day.
        is_code |= pl.Series(np.isin(np.floor(parse_dates(distinct).values), np.floor(parse_dates(dates).values)))
    return pl.Series(np.append(is_code.fill_null(False), False)[positions])
