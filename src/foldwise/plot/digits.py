"""Numbers as people read them: as many digits as mean something, and no more."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

UNDEFINED = "–"
SMALLEST_P = 0.001
# Outside this range, a run of digits is harder to read than an exponent.
PLAIN_RANGE = (1e-4, 1e12)
MOST_DIGITS = 8
# From here on, the whole digits that mean nothing are written as zeros.
LARGE = 1e6


def _exponent(value: float) -> int:
    return math.floor(math.log10(abs(value))) if value and math.isfinite(value) else 0


def _down_to(value: float, place: int, size: float) -> str:
    """`value` to the digit worth 10**place, in the notation that suits numbers as large as `size`."""
    if not math.isfinite(value):
        return UNDEFINED if math.isnan(value) else ("∞" if value > 0 else "-∞")
    if size and not PLAIN_RANGE[0] <= abs(size) < PLAIN_RANGE[1]:
        return f"{value:z.{min(max(_exponent(value) - place, 0), MOST_DIGITS)}e}" if value else "0"
    return f"{round(value, -place) if abs(size) >= LARGE else value:z,.{max(-place, 0)}f}"


def number(value: float, digits: int = 4) -> str:
    """A measured value, to `digits` significant digits. Under a million, it keeps every whole digit.

    >>> number(0.43216), number(1234567.8), number(2.5e-9), number(float("nan"))
    ('0.4322', '1,235,000', '2.500e-09', '–')
    """
    return _down_to(value, _exponent(value) - digits + 1, value) if value else "0"


def setting(value: object, digits: int = 4) -> str:
    """A value that someone set, such as a parameter or a cut-off: without trailing zeros.

    >>> setting(0.5), setting(0.0123456), setting(12345.6), setting("auto")
    ('0.5', '0.01235', '12,346', 'auto')
    """
    if not isinstance(value, float):
        return str(value)
    whole = _exponent(value) + 1 if abs(value) < PLAIN_RANGE[1] else 0
    text = number(value, max(digits, whole))
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def apart(first: float, second: float) -> tuple[str, str]:
    """Two values, with the digits that it takes to see their difference.

    >>> apart(1186061.0, 891123.3), apart(1000.012, 1000.047)
    (('1,186,061', '891,123'), ('1,000.012', '1,000.047'))
    """
    digits = min(max(4, _exponent(first) - _exponent(first - second) + 2), 2 * MOST_DIGITS)
    return setting(first, digits), setting(second, digits)


def alike(value: float, low: float, high: float) -> tuple[str, str, str]:
    """A value and its bounds to one precision: three digits, or more if the interval is narrower than that.

    >>> alike(0.84521, 0.81603, 0.87049), alike(0.84521, 0.84493, 0.84549)
    (('0.845', '0.816', '0.870'), ('0.8452', '0.8449', '0.8455'))
    >>> alike(0.126, 0.01, 215.3)
    ('0.13', '0.01', '215.30')
    """
    size = max((abs(x) for x in (value, (high - low) / 2) if math.isfinite(x)), default=0.0)
    # A share of exactly 0 or 1 has the decimals of its neighbours.
    place = -3 if size in (0, 1) else _exponent(size) - 2
    if high - low > 0:
        place = max(min(place, _exponent((high - low) / 2)), _exponent(size) - MOST_DIGITS)
    if 0 < low <= value:  # A far upper bound must not round a positive value to 0.
        place = min(place, _exponent(value) - 1)
    return _down_to(value, place, size), _down_to(low, place, size), _down_to(high, place, size)


def beside(value: float, other: float) -> str:
    """A value with the decimals that `number` gives `other`, so that the two line up.

    >>> beside(0.01096, 0.41352)
    '0.0110'
    """
    comparable = math.isfinite(other) and abs(value) < 1e4 * abs(other)
    return _down_to(value, _exponent(other) - 3, other) if comparable else number(value)


def rounded(value: float, digits: int, *, up: bool) -> str:
    """A value rounded one way, as it could be typed.

    >>> rounded(0.3708279, 4, up=False), rounded(0.3708279, 4, up=True), rounded(0.1, 4, up=True)
    ('0.3708', '0.3709', '0.1')
    """
    near = Context(digits, ROUND_CEILING if up else ROUND_FLOOR).create_decimal(repr(float(value)))
    return repr(float(near)).removesuffix(".0")


def count(value: float) -> str:
    """A number of rows, which weights can make fractional.

    >>> count(4454), count(12.345)
    ('4,454', '12.35')
    """
    return setting(float(value))


def percent(share: float, *, aligned: bool = False) -> str:
    """A share, which is called 0% or 100% only when it is. In a column, `aligned` keeps a final ".0".

    >>> percent(0.2816), percent(0.5), percent(0.00002), percent(0.99999)
    ('28.2%', '50%', '<0.1%', '>99.9%')
    """
    if not math.isfinite(share):
        return UNDEFINED
    text = f"{100 * share:z,.1f}"
    if text in ("0.0", "100.0") and 1e-12 < share < 1 - 1e-12:
        return "<0.1%" if text == "0.0" else ">99.9%"
    return (text if aligned else text.removesuffix(".0")) + "%"


def fixed(value: float, decimals: int = 4) -> str:
    """A value whose scale is known, such as a PSI, so that a column of them lines up."""
    return _down_to(value, -decimals, 1.0)


def p_value(p: float) -> str:
    """A p-value for a table.

    >>> p_value(0.0321), p_value(1e-9)
    ('0.032', '< 0.001')
    """
    return f"< {SMALLEST_P}" if p < SMALLEST_P else fixed(p, 3)


def p_clause(p: float) -> str:
    """A p-value for a sentence."""
    return f"p {p_value(p)}" if p < SMALLEST_P else f"p = {p_value(p)}"
