"""One column of a table, read as numbers, dates or labels. What cannot be read is refused with its place."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.words import Text, say
from foldwise.data.cells.dates import may_be_year_first, parse_dates, typed_days
from foldwise.data.cells.distinct import Parsed, anonymous
from foldwise.data.cells.numerals import has_unit, is_open_scale, parse_numbers
from foldwise.data.cells.spelling import is_missing_word, label_keys, only_missing, quoted

Kind = Literal["number", "date", "category"]

# Up to this many different values such as "36 months" are levels; more are measurements.
MOST_LEVELS_WITH_UNITS = 20
# The first rows are enough to show that most columns have more.
GLANCE_ROWS = 1000


class UnclearError(InputError):
    """A cell reads in two ways, and the rows seen so far do not tell which is meant."""


@dataclass
class Style:
    """How a column is written, as far as the rows read so far have shown. Its batches share one."""

    decimal: str | None = None
    date_order: str | None = None


@dataclass(frozen=True)
class Column:
    """`cells` are text, numbers, booleans or dates, with the user's codes for a missing value already null."""

    name: str
    cells: pl.Series
    place: Callable[[int], Text]
    style: Style = field(default_factory=Style)
    # What to assume where the cells do not tell.
    decimal_hint: str | None = "."
    order_hint: str | None = None
    # Whether the frame's own type for it was categorical.
    coded: bool = False

    def like(self, decimal: str | None, date_order: str | None) -> "Column":
        """This column, read as another was wherever its own file leaves the way open."""
        if self.cells.dtype != pl.String or (decimal or date_order) is None:
            return self
        hints = (self.decimal_hint or decimal, self.order_hint or date_order)
        same = hints == (self.decimal_hint, self.order_hint)
        return self if same else replace(self, decimal_hint=hints[0], order_hint=hints[1])

    @cached_property
    def as_numbers(self) -> Parsed:
        return parse_numbers(self.cells, self.decimal_hint, self.style.decimal)

    @cached_property
    def as_dates(self) -> Parsed:
        return parse_dates(self.cells, self.order_hint, self.style.date_order)

    def is_empty(self) -> bool:
        """Whether every cell is missing, so that the column could be of any kind."""
        if self.cells.dtype == pl.String:
            return only_missing(self.cells)
        return (self.cells.fill_nan(None) if self.cells.dtype.is_float() else self.cells).count() == 0

    def is_numeric(self) -> bool:
        """Whether the column holds numbers. One that mostly does, but for stray text, is refused."""
        if self.coded or self.cells.dtype != pl.String:
            return self.cells.dtype.is_numeric() and not self.coded
        if self.as_numbers.is_most and len(self.as_numbers.stray):
            raise self.stray("data.stray_text", self.as_numbers)
        return self.as_numbers.is_most

    def kind(self) -> Kind:
        """What most cells are. Stray text among numbers or dates is refused."""
        if self.coded:
            return "category"
        if self.cells.dtype != pl.String:
            return "number" if self.is_numeric() else "date" if self.cells.dtype.is_temporal() else "category"
        census = Census()
        census.add(self)
        return census.kind()

    def numbers(self) -> Floats:
        """The column as finite numbers, NaN where missing. True and false are 1 and 0."""
        if self.cells.dtype == pl.String:
            values = self._text_numbers()
        elif self.cells.dtype.is_temporal() and self.cells.count():
            raise self.refusal("data.not_number", int(self.cells.is_not_null().arg_true()[0]))
        else:
            values = self.cells.cast(pl.Float64).to_numpy()
        if (infinite := np.isinf(values)).any():
            raise self.refusal("data.infinite", int(np.argmax(infinite)))
        return values

    def _text_numbers(self) -> Floats:
        parsed = self.as_numbers
        if len(parsed.stray):
            keys = label_keys(self.cells)
            if (keys.is_in(["true", "false"]) | is_missing_word(self.cells)).all():
                return keys.replace_strict({"true": 1.0, "false": 0.0}, default=None).to_numpy()
            raise self.stray("data.not_number", parsed)
        if parsed.doubt is not None:
            raise UnclearError(*self.refusal("data.decimal_unclear", parsed.doubt).args)
        self.style.decimal = self.style.decimal or parsed.style
        return parsed.values

    def days(self) -> Floats:
        """The column as days since 1970, NaN where missing."""
        if self.cells.dtype.is_temporal():
            return typed_days(self.cells)
        if self.cells.dtype != pl.String:
            return replace(self, cells=self.cells.cast(pl.String)).days()
        parsed = self.as_dates
        if len(parsed.stray):
            raise self.stray("data.not_date", parsed)
        if parsed.doubt is not None:
            raise UnclearError(*self.refusal("data.date_unclear", parsed.doubt).args)
        if parsed.style and not self.style.date_order and (row := may_be_year_first(self.cells)) is not None:
            raise self.refusal("data.year_unclear", row)
        self.style.date_order = self.style.date_order or parsed.style
        return parsed.values

    def refusal(self, key: str, row: int, **facts: object) -> InputError:
        """An error that quotes a cell and gives its place."""
        cell = self.cells[row]
        shown = "" if cell is None else quoted(cell)
        return InputError(say(key, column=quoted(self.name), cell=shown, place=self.place(row), **facts))

    def stray(self, key: str, parsed: Parsed) -> InputError:
        """An error that quotes the first cell that could not be read."""
        others = say("data.other_cells", count=len(parsed.stray) - 1) if len(parsed.stray) > 1 else ""
        return self.refusal(key, int(parsed.stray[0]), others=others)


class Census:
    """What a text column's cells are, counted over any number of batches, so that all its rows decide its kind."""

    def __init__(self) -> None:
        self._rows = 0
        # By how many cells each reading leads, and the first cell that speaks against it.
        self._leads = {"number": 0, "date": 0, "units": 0}
        self._refusals: dict[str, InputError] = {}
        self._spellings: set[str] = set()

    def add(self, column: Column) -> None:
        """Count one batch."""
        numbers, filled = column.as_numbers, column.cells.count()
        self._rows += len(column.cells)
        self._leads["number"] += numbers.lead
        if len(self._spellings) <= MOST_LEVELS_WITH_UNITS:
            few = column.cells.head(GLANCE_ROWS).drop_nulls().unique()
            few = few if len(few) > MOST_LEVELS_WITH_UNITS else column.cells.drop_nulls().unique()
            self._spellings.update(few.head(MOST_LEVELS_WITH_UNITS + 1))
        if not len(numbers.stray):
            self._leads["date"] -= numbers.lead
            self._leads["units"] -= filled
            return
        dates, with_unit = column.as_dates, has_unit(column.cells)
        self._leads["date"] += dates.lead
        self._leads["units"] += 2 * int(with_unit.sum()) - filled
        self._refusals.setdefault("number", column.stray("data.stray_text", numbers))
        if len(dates.stray):
            self._refusals.setdefault("date", column.stray("data.stray_date", dates))
        if with_unit.any():
            self._refusals.setdefault("units", column.refusal("data.units", int(with_unit.arg_true()[0])))

    def kind(self) -> Kind:
        """What most cells are. Stray text among numbers or dates is refused, and so are measurements with units."""
        if "number" not in self._refusals:
            return "number"
        found = next((reading for reading, lead in self._leads.items() if lead > 0), None)
        if found == "date" and found not in self._refusals:
            return "date"
        are_levels = len(self._spellings) <= MOST_LEVELS_WITH_UNITS and (
            found == "units" or is_open_scale(self._spellings, self._rows)
        )
        if found is None or are_levels:
            return "category"
        raise self._refusals[found]


def usable_cells(cells: pl.Series, na: tuple[str, ...]) -> pl.Series:
    """A column in one of the few types that `Column` reads, with the codes `na` as null."""
    name, cells = cells.name, anonymous(cells)
    if cells.dtype in (pl.Categorical, pl.Enum):
        cells = cells.cast(pl.String)
    elif cells.dtype in (pl.Null, pl.Float16):
        cells = cells.cast(pl.Float64)
    elif cells.dtype == pl.Decimal:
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
    text = cells.cast(pl.String)
    distinct = text.drop_nulls().unique()
    is_code = label_keys(distinct).is_in(label_keys(codes).implode())
    # -999 also stands for -999.00 and -999,0; but 7 does not stand for 007.
    decimals = distinct.str.strip_chars().str.replace(r",([0-9]{1,2})$", ".${1}")
    is_code |= decimals.str.contains(r"[.eE]") & decimals.cast(pl.Float64, strict=False).is_in(numbers.implode())
    return text.is_in(distinct.filter(is_code).implode()).fill_null(False)
