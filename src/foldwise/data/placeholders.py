"""Values that stand where nothing is known."""

import re

import numpy as np

from foldwise.core.arrays import Floats

# The day 0 of Excel, SQL Server, SAS and Unix, and the usual "never", as days since 1970.
PLACEHOLDER_DAYS: Floats = np.array(
    [
        *("0001-01-01", "1753-01-01", "1800-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1904-01-01"),
        *("1960-01-01", "1970-01-01", "2099-12-31", "2100-01-01", "2262-04-11", "2999-12-31", "9999-12-31"),
    ],
    "datetime64[D]",
).astype(np.float64)

# Runs of nines with a survey's endings, its 777 and 888, and the limits of whole numbers in a computer.
_CODE = re.compile(r"-?(9+(\.9+)?|9+[678]|9{3,}0+|7{3,}|8{3,}|3276[78]|65535|214748364[78]|4294967295)")


def looks_like_a_code(value: float) -> bool:
    """Whether a number is of the kind that people choose for "missing".

    >>> [looks_like_a_code(value) for value in (-999.0, 99.9, 998.0, 100.0, 950.0)]
    [True, True, True, False, False]
    """
    return _CODE.fullmatch(written_number(value)) is not None


def written_number(value: float) -> str:
    """A number as it would be typed, also if it has been a float32."""
    with np.errstate(over="ignore"):
        is_single = not value.is_integer() and float(np.float32(value)) == value
    return str(np.float32(value)) if is_single else f"{value + 0.0:.15g}"


def written_day(days: float) -> str:
    """Days since 1970 as a date."""
    return str(np.datetime64(int(np.floor(days)), "D"))
