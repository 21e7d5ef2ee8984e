"""Dates by arithmetic on their ISO text, since the databases share no function of dates.

The calendar is counted in years that begin in March, so that a leap day comes last.
"""

from foldwise.data.cells.dates import MICROSECONDS_A_DAY
from foldwise.models.encoding.dates import FIRST_WEEKDAY, MINUTES_PER_DAY, WEEK
from foldwise.models.sql.query import Query
from foldwise.models.sql.syntax import case, number, real, remainder

# From 1 March of the year 0 to 1 January 1970.
DAYS_BEFORE_1970 = 719_468
DAYS_IN_400_YEARS = 146_097
DIGITS = "0123456789"


def days_of(query: Query, cell: str, order: str | None) -> str:
    """Days since 1970 in UTC, from lower-case text; NULL unless it is a date. `order` is training's, for 31/01/2024."""
    head = query.value(f"REPLACE(REPLACE(SUBSTR({cell}, 1, 10), '/', '-'), '.', '-')")
    shapes = [(f"{head} LIKE '____-__-__'", head), (f"{head} LIKE '____-__'", f"{head} || '-01'")]
    if order is not None:
        month_at, day_at = (4, 1) if order == "day_first" else (1, 4)
        turned = f"SUBSTR({head}, 7, 4) || '-' || SUBSTR({head}, {month_at}, 3) || SUBSTR({head}, {day_at}, 2)"
        shapes.append((f"{head} LIKE '__-__-____'", turned))
    date = query.value(case(shapes))
    year, month, day = (query.value(_digits(date, *span)) for span in ((1, 4), (6, 2), (9, 2)))
    valid = f"{month} BETWEEN 1 AND 12 AND {day} BETWEEN 1 AND 31"
    moment = f"{_days(query, year, month, day)} * {number(MICROSECONDS_A_DAY)} + {_microseconds(query, cell)}"
    return query.value(case([(valid, f"({moment}) / {number(MICROSECONDS_A_DAY)}")]))


def _digits(cell: str, start: int, length: int) -> str:
    part = f"SUBSTR({cell}, {start}, {length})"
    return case([(f"LENGTH({part}) = {length} AND LTRIM({part}, '{DIGITS}') = ''", real(part))])


def _microseconds(query: Query, cell: str) -> str:
    """Of what follows the date: nothing, or a time such as 09:30, 09:30:05.25 or 09:30:05+05:30."""
    time = query.value(f"SUBSTR({cell}, 12)")
    zone = query.value(f"LTRIM({time}, '{DIGITS}:.')")
    seconds = query.value(f"SUBSTR(SUBSTR({time}, 1, LENGTH({time}) - LENGTH({zone})), 7)")
    shift = query.value(f"REPLACE({zone}, ':', '') || '00'")
    sign = case([("'+'", "1"), ("'-'", "-1")], of=f"SUBSTR({zone}, 1, 1)")
    ahead = case(
        [(f"{zone} IN ('', 'z', ' utc')", "0")], f"{sign} * ({_digits(shift, 2, 2)} * 60 + {_digits(shift, 4, 2)})"
    )
    minutes = f"{_digits(time, 1, 2)} * 60 + {_digits(time, 4, 2)} - {ahead}"
    within = case([(f"{seconds} = ''", "0")], f"FLOOR({real(seconds)} * 1e6 + 0.5e0)")
    return query.value(
        case([(f"LENGTH({cell}) <= 10", "0"), (f"{time} LIKE '__:__%'", f"({minutes}) * 6e7 + {within}")])
    )


def _days(query: Query, year: str, month: str, day: str) -> str:
    years = query.value(case([(f"{month} <= 2", f"{year} - 1")], year))
    months = case([(f"{month} <= 2", f"{month} + 9")], f"{month} - 3")
    return f"({_days_in(years)} + FLOOR((153 * {months} + 2) / 5) + {day} - {DAYS_BEFORE_1970 + 1})"


def _days_in(years: str) -> str:
    return f"(365 * {years} + FLOOR({years} / 4) - FLOOR({years} / 100) + FLOOR({years} / 400))"


def calendar(query: Query, days: str) -> dict[str, str]:
    """The `year`, the `month` and every one of `READINGS`, as names of values."""
    whole = query.value(f"FLOOR({days})")
    count = f"({whole} + {DAYS_BEFORE_1970})"
    # The mean year's length gives the year, or the one after it.
    guess = query.value(f"FLOOR(({count} + 2) * 400 / {DAYS_IN_400_YEARS})")
    years = query.value(case([(f"{count} < {_days_in(guess)}", f"{guess} - 1")], guess))
    since_march = query.value(f"{count} - {_days_in(years)}")
    months = f"FLOOR((5 * {since_march} + 2) / 153)"
    is_early = f"{since_march} >= 306"
    minutes = query.value(f"({days} - FLOOR({days})) * {MINUTES_PER_DAY}")
    nearest = f"FLOOR({minutes} + 0.5e0)"
    parts = {
        "value": days,
        "day": whole,
        # As in NumPy, a half goes to the even minute.
        "hour": case([(f"{nearest} - {minutes} = 0.5e0", f"2 * FLOOR({nearest} / 2)")], nearest) + " / 60",
        "weekday": remainder(f"({whole} + {FIRST_WEEKDAY})", WEEK),
        "day_of_month": f"{since_march} - FLOOR((153 * {months} + 2) / 5) + 1",
        "day_of_year": case([(is_early, f"{since_march} - 305")], f"{count} - {_days_in(f'({years} - 1)')} - 305"),
        "month": case([(is_early, f"{months} - 9")], f"{months} + 3"),
        "year": case([(is_early, f"{years} + 1")], years),
    }
    return {name: query.value(part) for name, part in parts.items()}
