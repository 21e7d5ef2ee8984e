"""The parts of a date, which is held as days since 1970."""

from collections.abc import Callable

import numpy as np

from foldwise.core.arrays import Floats, Ints

MINUTES_PER_DAY = 1440
WEEK, YEAR_OF_WEEKS = 7, 364
FIRST_WEEKDAY = 3  # 1 January 1970 was a Thursday.


def _hour(days: Floats) -> Floats:
    # Rounded to the minute, since a fraction of a day is not exact.
    return np.round(days % 1 * MINUTES_PER_DAY) / 60


def _since_start_of(unit: str) -> Callable[[Floats], Floats]:
    def days_since(days: Floats) -> Floats:
        known = np.where(np.isnan(days), 0, np.floor(days)).astype("datetime64[D]")
        start = known.astype(f"datetime64[{unit}]").astype("datetime64[D]").astype(np.int64)
        return np.asarray(np.floor(days) - start + 1)

    return days_since


# Saved models name these. A weekday counts from Monday as 0, and the days of a month or year from 1.
READINGS: dict[str, Callable[[Floats], Floats]] = {
    "value": np.asarray,
    "hour": _hour,
    "weekday": lambda days: (np.floor(days) + FIRST_WEEKDAY) % WEEK,
    "day_of_month": _since_start_of("M"),
    "day_of_year": _since_start_of("Y"),
    "day": np.floor,
}
# A day is a level only if it has so many rows on average.
ROWS_PER_DAY = 3
# For so many weeks after training, its last days say more of a day than the same season of an earlier year does.
NEAR_WEEKS = 4
# What is usual around a day is judged from so many days of its weekday.
USUAL_WEEKS = 7


def useful_parts(days: Floats) -> list[str]:
    """The parts that come round more than once within these dates. Any other would say what the date itself does.

    >>> useful_parts(np.arange(20.0)), useful_parts(np.arange(0, 800, 0.25))
    (['weekday'], ['hour', 'weekday', 'day_of_month', 'day_of_year', 'day'])
    """
    known = days[~np.isnan(days)]
    if not len(known):
        return []
    periods = {"hour": 1, "weekday": WEEK, "day_of_month": 31, "day_of_year": 366}
    parts = [part for part, period in periods.items() if np.ptp(known) > period and np.ptp(READINGS[part](known)) > 0]
    return parts + ["day"] * (1 < len(np.unique(np.floor(known))) <= len(known) / ROWS_PER_DAY)


def places_among(values: Floats, known: Floats) -> Floats:
    """Each value's position in the sorted `known`, coded as a category is: -1 if it is not there, NaN if missing."""
    place = np.searchsorted(known, values)
    found = np.append(known, np.nan)[place] == values
    return np.where(found, place, np.where(np.isnan(values), np.nan, -1.0))


def stand_ins(days: Floats, known: Floats) -> Floats:
    """For each whole day, the position in the sorted `known` of the nearest day of its weekday; -1 if there is none.

    A day long after them is first moved back by whole years, if they span one.
    """
    if np.ptp(known) >= YEAR_OF_WEEKS:
        late = days - known[-1]
        days = days - YEAR_OF_WEEKS * np.ceil(late / YEAR_OF_WEEKS) * (late > NEAR_WEEKS * WEEK)
    found = np.full(len(days), -1.0)
    for weekday in np.unique(known % WEEK):
        own, rows = np.flatnonzero(known % WEEK == weekday), days % WEEK == weekday
        found[rows] = own[np.searchsorted((known[own[1:]] + known[own[:-1]]) / 2, days[rows])]
    return found


def days_around(known: Floats) -> Ints:
    """For each of the sorted days, the positions of the `USUAL_WEEKS` nearest of its weekday. Too few are repeated."""
    around = np.empty((len(known), USUAL_WEEKS), dtype=np.int64)
    for weekday in np.unique(known % WEEK):
        own = np.flatnonzero(known % WEEK == weekday)
        first = np.clip(np.arange(len(own)) - USUAL_WEEKS // 2, 0, max(len(own) - USUAL_WEEKS, 0))
        around[own] = own[(first[:, None] + np.arange(USUAL_WEEKS)) % len(own)]
    return around
