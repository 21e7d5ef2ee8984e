"""Dates and times as people write them, read as days since 1970 (in UTC, where a zone is given)."""

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats
from foldwise.data.cells.distinct import Parsed, distinct_cells
from foldwise.data.cells.spelling import is_missing_word, trimmed

MICROSECONDS_A_DAY = 86_400_000_000
# As in POSIX, a two-digit year from 69 is of the 1900s.
CENTURY_PIVOT = 69

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:cut]: n for n, name in enumerate(_MONTHS.split(), 1) for cut in (3, 4, None)}
_WEEKDAY = r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLOCK = (
    r"(?:(?:t|,? |:)(?<hour>\d\d?)(?::(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?)? ?(?<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?<sign>[+-])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?)?$"
)
_YEAR = r"(?<year>\d{4}|\d\d)"
_DAY = r"(?<day>\d\d?)(?:st|nd|rd|th)?"
_NAMED_MONTH = r"(?<month>[a-z]{3,9})\.?"
_UNAMBIGUOUS = (
    r"(?<year>\d{4})[-/.](?<month>\d\d?)[-/.](?<day>\d\d?)",
    r"(?<year>(?:19|20)\d\d)[-/](?<month>0\d|1[0-2])(?<day>)",
    r"(?<year>\d{4}) ?年 ?(?<month>\d\d?) ?月 ?(?:(?<day>\d\d?) ?[日号])?",
    rf"{_DAY}\.?[-/ ]?{_NAMED_MONTH},?[-/ ]?{_YEAR}",
    rf"{_NAMED_MONTH}[-/ ]{_DAY},?[-/ ]{_YEAR}",
    rf"{_NAMED_MONTH}[-/ ](?<year>\d{{4}})(?<day>)",
    rf"(?<year>\d{{4}})[-/ ]{_NAMED_MONTH}[-/ ]{_DAY}",
    rf"(?<year>\d{{4}})[-/ ]{_NAMED_MONTH}(?<day>)",
    rf"{_NAMED_MONTH}-(?<year>\d\d)(?<day>)",
    r"(?<month>0\d|1[0-2])[-/](?<year>(?:19|20)\d\d)(?<day>)",
)
# Other spellings, each rewritten to one that the patterns above read.
_RESPELLINGS = {
    r"\s+": " ",
    r" ?(?:星期|周)[一二三四五六日天]": "",
    r" ?(\d+)[时点](\d\d)分(\d\d)秒": " ${1}:${2}:${3}",
    r" ?(\d+)[时点](\d\d)分": " ${1}:${2}",
    r" ?上午 ?([0-9:]+)$": " ${1} am",
    r" ?下午 ?([0-9:]+)$": " ${1} pm",
    r"([ap])\. ?m\.$": "${1}m",
    r"^(\d+)\. (\d+)\. (\d+)\.?": "${1}.${2}.${3}",
    r" (\d\d)\.(\d\d)\.(\d\d(?:\.\d+)?(?: [ap]m)?)$": " ${1}:${2}:${3}",  # Oracle
    r"^([a-z]+ [a-z]+ \d+) (\d+:[0-9:]+(?: [a-z]+)?) (\d{4})$": "${1} ${3} ${2}",  # C's ctime
    r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)": "${1}-${2}-${3}t${4}:${5}:${6}",
    # A name such as CST stands for several zones, so the clock is taken as written.
    r" (?:[ecmp][sd]t|ces?t|[bijk]st|ae[sd]t)$": "",
}
_ORDERS = {
    "day_first": rf"(?<day>\d\d?)[-/.](?<month>\d\d?)[-/.]{_YEAR}",
    "month_first": rf"(?<month>\d\d?)[-/.](?<day>\d\d?)[-/.]{_YEAR}",
}
_ISO_FORMATS = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f")


def typed_days(cells: pl.Series) -> Floats:
    """A column of dates or datetimes, as days since 1970."""
    return np.asarray(cells.dt.epoch("us").to_numpy() / MICROSECONDS_A_DAY, dtype=np.float64)


def parse_dates(cells: pl.Series, hint: str | None = None, settled: str | None = None) -> Parsed:
    """Read text as dates.

    The order of day and month is `settled` by earlier rows, else shown by the cells, else the `hint`.

    >>> parse_dates(pl.Series(["02/01/1970", "13/01/1970 12:00", "3 Jan 1970"])).values.tolist()
    [1.0, 12.5, 2.0]
    """
    if cells.str.contains(r"^[0-9]{4}-").all():
        for form in _ISO_FORMATS:
            if cells.drop_nulls().head(1).str.to_datetime(form, strict=False).null_count() == 0:
                moments = cells.str.to_datetime(form, strict=False, time_unit="us")
                if moments.null_count() == cells.null_count():
                    return Parsed(typed_days(moments))
    distinct, codes = distinct_cells(cells)
    return _parse_distinct(distinct, hint, settled).spread(codes)


def _parse_distinct(cells: pl.Series, hint: str | None, settled: str | None) -> Parsed:
    days = np.full(len(cells), np.nan)
    style = doubt = None
    if cells.str.contains(r"\d\d").any():
        text = trimmed(cells).str.normalize("NFKC").str.to_lowercase()
        for spelling, usual in _RESPELLINGS.items():
            text = text.str.replace_all(_ascii_digits(spelling), usual)
        for pattern in _UNAMBIGUOUS:
            unread = np.flatnonzero(np.isnan(days))
            days[unread] = _read(text.gather(unread), pattern)
        unread = np.flatnonzero(np.isnan(days))
        days[unread], style, doubt = _read_either_order(text.gather(unread), hint, settled)
        doubt = None if doubt is None else int(unread[doubt])
    return Parsed(days, np.flatnonzero(np.isnan(days) & ~is_missing_word(cells).to_numpy()), style, doubt)


def _read_either_order(text: pl.Series, hint: str | None, settled: str | None) -> tuple[Floats, str | None, int | None]:
    """The days, the order taken, and a cell in doubt."""
    readings = {order: _read(text, pattern) for order, pattern in _ORDERS.items()}
    by_day, by_month = readings.values()
    if np.array_equal(by_day, by_month, equal_nan=True):
        return by_day, None, None
    order = settled or hint
    if not settled and not np.array_equal(np.isnan(by_day), np.isnan(by_month)):
        order = min(readings, key=lambda name: np.count_nonzero(np.isnan(readings[name])))
    differs = ~np.isnan(by_day) & (by_day != by_month)
    # Nobody writes the month first with dots.
    if order is None and text.filter(differs).str.contains(r"^\d+\.\d+\.\d{4}").all():
        order = "day_first"
    return (by_day, None, int(np.argmax(differs))) if order is None else (readings[order], order, None)


def may_be_year_first(cells: pl.Series) -> int | None:
    """A row of a column such as 24-01-31, whose last part runs like a day while its first hardly moves."""
    parts = trimmed(cells).str.extract_groups(r"^([0-9]{2})[-/.][0-9]{1,2}[-/.]([0-9]{2})(?:$|[ T])").struct.unnest()
    first, last = (part.cast(pl.Int64).drop_nulls().to_numpy() for part in parts.iter_columns())
    if len(last) and last.min() >= 1 and last.max() <= 31 and np.ptp(last) > max(12, 2 * np.ptp(first)):
        return int(parts.to_series().is_not_null().arg_true()[0])
    return None


def _ascii_digits(pattern: str) -> str:
    """Other scripts' digits cannot be cast, and make a pattern slow to compile."""
    return pattern.replace(r"\d", "[0-9]")


def _read(text: pl.Series, date_pattern: str) -> Floats:
    pattern = _ascii_digits(_WEEKDAY + date_pattern + _CLOCK)
    days = np.full(len(text), np.nan)
    if len(text) and (matches := text.str.contains(pattern)).any():
        days[matches.to_numpy()] = _days(text.filter(matches).str.extract_groups(pattern).struct.unnest())
    return days


def _days(parts: pl.DataFrame) -> Floats:
    def whole(name: str, default: int = 0) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False).fill_null(default)

    century = pl.when(pl.col("year").str.len_chars() == 4).then(0).when(whole("year") < CENTURY_PIVOT).then(2000)
    month = pl.col("month").replace_strict(_MONTH_NUMBERS, default=whole("month"), return_dtype=pl.Int64)
    date = pl.format("{}-{}-{}", whole("year") + century.otherwise(1900), month, whole("day", 1))
    afternoon = 12 * (pl.col("half") == "pm").cast(pl.Int64)
    hour = pl.when(pl.col("half").is_null()).then(whole("hour")).otherwise(whole("hour") % 12 + afternoon)
    zone = (60 * whole("zone_hour") + whole("zone_minute")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    clock = (60 * hour + whole("minute") - zone) * 60_000_000 + (second * 1e6).round().cast(pl.Int64)
    moment = date.str.to_date("%Y-%m-%d", strict=False).dt.epoch("us") + clock
    valid = (whole("hour") <= 24) & (whole("minute") < 60) & (second < 61)
    return np.asarray(parts.select(pl.when(valid).then(moment)).to_series().to_numpy() / MICROSECONDS_A_DAY)
