"""Columns that tell the time. Later rows have later dates, and that is no drift."""

import numpy as np

from foldwise.data.keys import CALENDAR_NUMBERS, names_a_birth, names_a_time
from foldwise.workflows.drift.counting import ColumnCounter
from foldwise.workflows.drift.levels import DriftLevels

# With fewer of its dates after the reference's last, time alone does not take a column out of the stable band.
LATER_SHARE = 0.1
# A column whose share of blanks moves by more has changed in more than its dates.
BLANKS_MOVED = 0.1


def follows_the_calendar(counter: ColumnCounter, levels: DriftLevels | None) -> bool:
    """Whether its dates run on past the reference's, or from each period of `--by` to the next."""
    before, after = counter.before, counter.after
    if not (before.filled and after.filled and _tells_time(counter)):
        return False
    old, new = (side.common.sums[:, 0].sum() / side.common.sums.sum() for side in (before, after))
    if abs(new - old) > BLANKS_MOVED:
        return False
    if counter.beyond >= LATER_SHARE * after.filled:
        return True
    if levels is None or not levels.are_periods:
        return False
    held = np.flatnonzero(np.isfinite(after.least[: len(levels.names) - 1]))
    return len(held) > 1 and bool(after.greatest[held[0]] < after.least[held[-1]])


def _tells_time(counter: ColumnCounter) -> bool:
    """A date of birth gives an age. Years and months may be written as numbers, such as 202403."""
    if names_a_birth(counter.name):
        return False
    (low, high), (next_low, next_high) = counter.before.extent(), counter.after.extent()
    in_calendar = any(first <= min(low, next_low) and max(high, next_high) <= last for first, last in CALENDAR_NUMBERS)
    return counter.kind == "date" or (in_calendar and names_a_time(counter.name))
