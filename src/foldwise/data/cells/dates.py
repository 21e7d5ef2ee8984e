"""Dates and periods as days since 1970 (in UTC, where a zone is given), and clock times and durations as seconds."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats
from foldwise.data.cells.distinct import Parsed, better_reading, distinct_cells
from foldwise.data.cells.spelling import trimmed

MICROSECONDS_A_DAY = 86_400_000_000

_ISO_FORMATS = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f%#z")
_FORMATS = ("%Y-%m-%d", "%Y-%B-%d", "%d-%B-%Y", "%B-%d-%Y", "%G-w-%V-%u")
_ORDERS = {"day_first": "%d-%m-%Y", "month_first": "%m-%d-%Y"}
# How a column's zones are taken: by their names, with CST as America's or as unclear, or not at all.
AMERICAN, NAMED, AS_WRITTEN = "american", "named", "as_written"
# Hours east of Greenwich. IST is India's.
_ZONES = {"HST": -10, "AKST": -9, "AKDT PST": -8, "PDT MST": -7, "MDT CST": -6, "CDT EST": -5, "EDT": -4, "BRT": -3}
_ZONES |= {"Z UTC GMT WET": 0, "BST CET MEZ WEST": 1, "CEST MESZ EET SAST": 2, "EEST MSK": 3, "HKT SGT AWST": 8}
_ZONES |= {"JST KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
_OFFSETS = {"IST": 5.5} | {name: float(hours) for names, hours in _ZONES.items() for name in names.split()}

# The tables below rewrite a spelling step by step, until it is one that a format reads.
_MOMENT_STEPS = {
    r"\s+": " ",
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? | ?(星期|周)[一二三四五六日天]|\[[a-z_/]+\]$| \([a-z ]+\)$": "",
    r" ?(\d+)[时点](\d\d)分(?:(\d\d)秒)?": " $1:$2:$3",
    r" ?上午 ?([0-9:]+)$": " $1 am",
    r" ?下午 ?([0-9:]+)$": " $1 pm",
    r"([ap])\. ?m\.$": "${1}m",
    r" (\d\d)\.(\d\d)\.(\d\d(?:\.\d+)?(?: [ap]m)?)$": " $1:$2:$3",  # Oracle
    r"^([a-z]+ \d+) (\d+:[0-9:]+(?: \S+)?) (\d{4})$": "$1 $3 $2",  # C's ctime
    r"^(\d{8})t?(\d\d)(\d\d)(\d\d)": "$1 $2:$3:$4",
    r"^(\d{4}[-/]\d\d?[-/]\d\d?)[t ](\d\d?)$": "$1 $2:00",
}
_MOMENT = (
    r"^(?<date>.+?)(?:(?:[tT]|,? |:)(?<clock>(?:[01]?\d|2[0-4])(?::[0-9:.,]+(?: ?[apAP][mM])?| ?[apAP][mM]))"
    r" ?(?:UTC|GMT)?(?:(?<hours>[+-]\d\d?):?(?<minutes>\d\d)?)? ?(?<zone>[A-Za-z][A-Za-z_/-]*)?)?$"
).replace(r"\d", "[0-9]")
_DATE_STEPS = {
    r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$": "$1",  # A week, as pandas writes it.
    r"^((?:19|20)\d\d)(\d\d)(\d\d)?$": "$1-$2-$3",
    r"^([a-z]{3,} ?\d\d|\d{4}\.\d+|\d+( \d+)+|.*\d[-/.]{2}.*)$": "",  # Jan 24, 2024.5, 1 2 24, 3/-9/24: no sure dates.
    r"(\d)(?:st|nd|rd|th)\b|^fy ?": "$1",
    r"第?([1-4一二三四])季度?$|^([1-4])q": "q$1$2 ",
    r"第? ?(\d+) ?周$|(?:week|wk|cw|kw) ?(\d+)": "w$1$2",
    r"^(\d\d)[- ]?([qh]\d)$": "$2-$1",
    r"^(\d{4})-?m(\d+)$": "$1-$2",
    r"(\d)([a-z])|([a-z])(\d)": "$1$3-$2$4",
    r"([a-z])(\d)": "$1-$2",
    r"[-/.,:' 年月日号份년월일]+": "-",
    r"-$": "",
    r"\bsept\b": "sep",
    r"\b([qh]-1\b|q一)": "jan",
    r"\b(q-2\b|q二)": "apr",
    r"\b(q-3\b|q三|h-2\b)": "jul",
    r"\b(q-4\b|q四)": "oct",
    # As in POSIX, a two-digit year from 69 is of the 1900s.
    r"^((?:[a-z]+|\d\d?-[a-z]+|(?:[a-z]+|\d\d?)-\d\d?)-)(69|[7-9]\d)$": "${1}19$2",
    r"^((?:[a-z]{3,}|\d\d?-[a-z]+|(?:[a-z]+|\d\d?)-\d\d?)-)(\d\d)$": "${1}20$2",
    r"^([a-z]+|\d\d?|w-\d+)-(\d{4})$": "$2-$1",
    r"^((?:19|20)\d\d-(?:\d\d?|w-\d+)|\d{4}-[a-z]+)$": "$1-1",
}
_CLOCK_STEPS = {
    r"^(-)?p(?:(\d+)d)?(?:t(?:(\d+)h)?(?:(\d+)m)?(?:([0-9.]+)s)?)?$": "${1}0$2 days ${1}0$3:0$4:0$5",  # ISO 8601
    r"^(?:(\d+)d ?)?(?:(\d+)h ?)?(?:(\d+)m(?:in)? ?)?(?:([0-9.]+)s)?$": "0$1 days 0$2:0$3:0$4",
    r"^(\d+:\d\d[.,]\d+)$": "0:$1",
    r"^(\d+) ?([ap]m)$": "$1:00$2",
}
_CLOCK = (
    r"^(?:(?<days>-?\d+) days?,? ?)?(?<sign>[+-])?(?<hours>\d+):(?<minutes>[0-5]\d|0\d*)"
    r"(?::(?<seconds>(?:[0-5]\d|60|0\d*)(?:[.,]\d+)?)?)? ?(?<half>[ap]m)?$"
).replace(r"\d", "[0-9]")
# What sets a clock time or a duration apart from a number with one unit, such as 5m.
CLOCK_SIGN = r"(?i)[0-9](:[0-9]{2}|[dhm] ?[0-9]+[hms]| ?[ap]m$)|^-?p[0-9]*(d|t[0-9])"


def typed_days(cells: pl.Series) -> Floats:
    """A column of dates or datetimes, as days since 1970."""
    return np.asarray(cells.dt.epoch("us").to_numpy() / MICROSECONDS_A_DAY, dtype=np.float64)


def parse_dates(
    cells: pl.Series, hint: str | None = None, settled: str | None = None, zones: str | None = None
) -> Parsed:
    """Text as dates. The order of day and month is `settled` by earlier rows, else shown by the cells, else the `hint`.

    `zones` is how earlier rows' zones were taken.

    >>> parse_dates(pl.Series(["02/01/1970", "13/01/1970 12:00", "1970Q2"])).values.tolist()
    [1.0, 12.5, 90.0]
    """
    for form in _ISO_FORMATS if cells.str.contains(r"^[0-9]{4}-").all() else ():
        if cells.drop_nulls().head(1).str.to_datetime(form, strict=False).null_count() == 0:
            moments = cells.str.to_datetime(form, strict=False, time_unit="us")
            if moments.null_count() == cells.null_count():
                return Parsed(typed_days(moments), zones=NAMED if form.endswith("z") else None)
    distinct, codes = distinct_cells(cells)
    if not (distinct.str.contains(r"\d\d") & ~distinct.str.contains(r"^[a-zA-Z_]{1,2}[0-9]+$")).any():
        return Parsed.of(distinct, np.full(len(distinct), np.nan), codes)
    text = _rewritten(trimmed(distinct).str.normalize("NFKC"), _MOMENT_STEPS)
    parts = text.str.extract_groups(_MOMENT).struct.unnest()
    dates, positions = distinct_cells(parts["date"].str.to_lowercase())
    dates = _rewritten(dates, _DATE_STEPS)
    dates = dates.set(~dates.str.contains("[0-9]{4}"), None)
    known, by_order = [dates.str.to_date(form, strict=False) for form in _FORMATS], {}
    for name, form in _ORDERS.items():
        read = pl.select(pl.coalesce(*known, dates.str.to_date(form, strict=False))).to_series()
        by_order[name] = np.append(typed_days(read), np.nan)[positions]
    by_day, by_month = by_order.values()
    differs = ~np.isclose(by_day, by_month, rtol=0, equal_nan=True)
    # Nobody writes the month first with dots.
    dotted = "day_first" if text.filter(differs).str.contains(r"^\d+\. ?\d+\. ?\d{4}").all() else None
    order = (settled or better_reading(by_order) or hint or dotted) if differs.any() else None
    doubt = int(np.argmax(differs)) if differs.any() and not order else None
    names = parts["zone"].str.to_uppercase().set(parts["hours"].is_not_null(), None)
    has_offsets = parts["hours"].count() > 0 or text.str.contains("(?i)utc|gmt").any()
    zones = _reading_of_zones(set(names.drop_nulls()), has_offsets, zones)
    if zones == AS_WRITTEN:
        parts = parts.with_columns(parts["zone"].set(names.is_in(list(_OFFSETS)).fill_null(False), None))
    days = _at_clock(by_order[order or "day_first"], parts)
    parsed = Parsed.of(distinct, days, codes, doubt, order=order, zones=zones)
    unclear = ((names == "CST") & (zones == NAMED)).arg_true()
    return replace(parsed, unclear_zone=int(np.argmax(codes == unclear[0]))) if len(unclear) else parsed


def _reading_of_zones(names: set[str], has_offsets: bool, earlier: str | None) -> str | None:
    """CST is China's zone and one of America's. Where it is the only one, the clocks agree without being moved."""
    if earlier in (AMERICAN, AS_WRITTEN):
        return earlier
    if names & {"EST", "EDT", "CDT", "MST", "MDT", "PST", "PDT"}:
        return AMERICAN
    return NAMED if earlier or has_offsets or names - {"CST"} else AS_WRITTEN if names else None


def _at_clock(days: Floats, parts: pl.DataFrame) -> Floats:
    """Whole days moved to their time of day, and from their zone to UTC."""
    if not parts["clock"].count():
        return days
    clocks, codes = distinct_cells(parts["clock"].str.to_lowercase().fill_null("0:00"))
    local = pl.Series(days * MICROSECONDS_A_DAY + np.round(_seconds(clocks)[codes] * 1e6), nan_to_null=True)
    minutes = pl.col("minutes").cast(pl.Float64).fill_null(0) * (1 - 2 * pl.col("hours").str.starts_with("-"))
    named = pl.col("zone").str.to_uppercase().fill_null("Z").replace_strict(_OFFSETS, default=None)
    offset = parts.select((pl.col("hours").cast(pl.Float64) + minutes / 60).fill_null(named))[:, 0].to_numpy()
    days = (local.to_numpy() - np.round(offset * 3.6e9)) / MICROSECONDS_A_DAY
    for zone in parts["zone"].filter(np.isnan(offset)).unique().drop_nulls():
        rows = (parts["zone"] == zone).arg_true()
        with suppress(pl.exceptions.ComputeError):  # No such zone, so the cells stay unread.
            moments = local.gather(rows).cast(pl.Int64).cast(pl.Datetime("us"))
            days[rows] = typed_days(moments.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null"))
    return np.asarray(days)


def parse_clocks(cells: pl.Series, order: str | None = None) -> Parsed:
    """Read text as times of day or durations, in seconds. `order` is what other rows have shown.

    >>> parse_clocks(pl.Series(["1:30 pm", "1 days 00:00:05", "PT2M"])).values.tolist()
    [48600.0, 86405.0, 120.0]
    """
    distinct, codes = distinct_cells(cells)
    text = trimmed(distinct).str.to_lowercase()
    # 12:30 is hours and minutes, but among race times such as 1:02:03 it is minutes and seconds.
    if text.str.contains(r"^\d:\d+:[0-9.]+$").any() and text.str.contains(r"^\d+:\d+$").any():
        order = "minutes_first"
    text = text.str.replace(r"^(\d+:\d+)$", "$1.0") if order == "minutes_first" else text
    return Parsed.of(distinct, _seconds(text.set(~text.str.contains("[0-9]"), None)), codes, order=order)


def _seconds(text: pl.Series) -> Floats:
    parts = _rewritten(text, _CLOCK_STEPS).str.extract_groups(_CLOCK).struct.unnest()
    days, hours, minutes, seconds = (
        pl.col(name).str.replace(",", ".").cast(pl.Float64) for name in ("days", "hours", "minutes", "seconds")
    )
    hours = (hours % 12 + 12 * (pl.col("half") == "pm")).fill_null(hours)
    clock = (3600 * hours + 60 * minutes + seconds.fill_null(0)) * (1 - 2 * pl.col("sign").eq_missing("-"))
    return parts.select(86_400 * days.fill_null(0) + clock)[:, 0].to_numpy()


def may_be_year_first(cells: pl.Series) -> int | None:
    """A row of a column such as 24-01-31, whose last part runs like a day while its first hardly moves."""
    parts = trimmed(cells).str.extract_groups(r"^([0-9]{2})[-/.][0-9]{1,2}[-/.]([0-9]{2})(?:$|[ T])").struct.unnest()
    first, last = (part.cast(pl.Int64).drop_nulls().to_numpy() for part in parts.iter_columns())
    if len(last) and last.min() >= 1 and last.max() <= 31 and np.ptp(last) > max(12, 2 * np.ptp(first)):
        return int(parts.to_series().is_not_null().arg_true()[0])
    return None


def _rewritten(text: pl.Series, steps: Mapping[str, str]) -> pl.Series:
    for spelling, usual in steps.items():
        # Other scripts' digits cannot be cast, and make a pattern slow to compile.
        text = text.str.replace_all("(?i)" + spelling.replace(r"\d", "[0-9]").replace(r"\b", r"(?-u:\b)"), usual)
    return text
