"""Numbers as people write them: decimal commas, thousands marks, percentages, currencies and accountants' minus."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats
from foldwise.data.cells.distinct import Parsed, better_reading, distinct_cells
from foldwise.data.cells.spelling import only_missing, trimmed

# One cell such as 1,5 is taken for a typo beside this many such as 1.234.
LEAST_OUTVOTING = 3

_LOOK_ALIKES = dict(
    zip("０１２３４５６７８９．，％＋－−–（）￥’\u00a0\u202f\u2009", "0123456789.,%+---()¥'   ", strict=True)
)
_CURRENCY = r"((?:\b[A-Z]{1,2})?\$|\p{Sc}|\b(?:AUD|CAD|CHF|CNY|EUR|GBP|INR|JPY|RMB|USD|zł|Kč|kr)\b|元)"
_EXPONENT = r"([eE][+-]?[0-9]+)?$"
# For each decimal mark: what a number looks like, and its thousands marks. Pairs of digits are India's grouping.
_NOTATIONS = {
    ".": (r"^[+-]?([0-9]*|[1-9][0-9]{0,2}(([, '][0-9]{3})+|(,[0-9]{2})+,[0-9]{3}))(\.[0-9]*)?" + _EXPONENT, "[, ']"),
    ",": (r"^[+-]?([0-9]*|[1-9][0-9]{0,2}([. '][0-9]{3})+)(,[0-9]+)?" + _EXPONENT, "[. ']"),
}
_CODE = r"^([0-9A-Z./ -]*[A-NP-Z][0-9A-Z./ -]*|[a-c][0-9]+|[0-9]+[a-c]|[0-9]+((, |; ?|\|)[0-9]+)+)$"
_MAY_BE_NUMBER = r"^[^a-z]*[0-9０-９]|zł|Kč|kr"
_WITH_UNIT = (
    r"^[+-]?[0-9][0-9.,]*(\s+[\p{L}°][\p{L}/²³.]{0,9}|(?i:[kmc]?[gml])|ms|s|min|h|[kKMG]B?|°[CF]|\p{Han}{1,2})$"
)


def parse_numbers(cells: pl.Series, hint: str | None = ".", settled: str | None = None) -> Parsed:
    """Text as numbers. The decimal mark is `settled` by earlier rows, else shown by the cells, else the `hint`.

    >>> parse_numbers(pl.Series(["1.234,5", "12 €", "(3)", "n/a"])).values.tolist()
    [1234.5, 12.0, -3.0, nan]
    """
    plain = cells.cast(pl.Float64, strict=False)
    values = plain.to_numpy(writable=True)
    if plain.null_count() == cells.null_count() or only_missing(cells.filter(plain.is_null())):
        if (settled or hint) == ".":
            return Parsed(values, decimal="." if (np.floor(values) < values).any() else None)
        if not (cells.str.contains(".", literal=True) & plain.is_not_null()).any():
            return Parsed(values)
    distinct, codes = distinct_cells(cells)
    if not distinct.str.contains(_MAY_BE_NUMBER).any():
        return Parsed.of(distinct, np.full(len(distinct), np.nan), codes)
    text, percent = _undecorated(distinct)
    readings = {mark: _read(text, percent, mark) for mark in _NOTATIONS}
    by_point, by_comma = readings.values()
    two_ways = np.isfinite(by_point) & np.isfinite(by_comma) & (by_point != by_comma)
    mark = settled or better_reading(readings) or hint
    if mark == "," and not settled and text.filter(two_ways).str.contains(".", literal=True).sum() >= LEAST_OUTVOTING:
        others = text.filter(~two_ways & text.str.contains("[0-9]").to_numpy())
        mark = "." if len(others) == 1 and "," in others[0] and "." not in others[0] else mark
    # 1.234 alone is an ordinary decimal; beside 987, or with a comma, it may well be thousands.
    may_be_thousands = text.filter(two_ways).str.contains(",").any() or text.str.contains(r"^-?[0-9]+$").any()
    doubt = int(np.argmax(two_ways)) if mark is None and two_ways.any() and may_be_thousands else None
    values = readings[mark or "."]
    if percent.any():
        # Beside 5%, a bare 7 could be 7% or 700%.
        values[~percent.to_numpy() & (np.abs(values) > 1)] = np.nan
    mattered = not np.array_equal(by_point, by_comma, equal_nan=True)
    return Parsed.of(distinct, values, codes, doubt, decimal=(mark or ".") if mattered else None)


def _undecorated(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Signed digits, and which were percentages. A second currency stays, to be refused."""
    text = trimmed(cells).str.replace_many(_LOOK_ALIKES)
    if len(currencies := text.str.extract(_CURRENCY).drop_nulls()):
        bare = text.str.replace(currencies.mode().sort()[0], "", literal=True).str.strip_chars()
        # Excel's accounting format writes zero as a dash beside the currency.
        text = bare.set(((bare == "-") & (text != "-")).fill_null(False), "0")
    text = text.str.replace(r"^\((.*[0-9].*)\)$", "-${1}")
    # If all end in a dash, as in 50-, 55- and 60-, they are bands, not debts.
    if len(bands := text.filter(text.str.contains("[0-9]"))) < 2 or not bands.str.contains(r"^[0-9]+-$").all():
        text = text.str.replace(r"^(.*[0-9])-$", "-${1}")
    percent = text.str.ends_with("%")
    return text.str.strip_suffix("%").str.strip_chars().str.replace(r"^([+-]) +", "${1}"), percent


def _read(text: pl.Series, percent: pl.Series, mark: str) -> Floats:
    pattern, thousands = _NOTATIONS[mark]
    digits = text.str.replace_all(thousands, "").str.replace(",", ".", literal=True)
    values = digits.cast(pl.Float64, strict=False)
    if percent.any():
        # Moving the point in the text gives the very float that 0.123 gives; dividing 12.3 by 100 may not.
        values = (digits + "e-2").cast(pl.Float64, strict=False).fill_null(values / 100).zip_with(percent, values)
    valid = text.str.contains(pattern) | text.str.contains(r"(?i)^[+-]?inf(inity)?$")
    return np.where(valid.to_numpy(), values.to_numpy(), np.nan)


def decimal_hint(cells: Iterable[str], separator: str) -> str | None:
    """A file's decimal mark, from its first cells, for columns that hold only such numbers as 1,234."""
    text, percent = _undecorated(pl.Series(list(cells), dtype=pl.String))
    if mark := better_reading({mark: _read(text, percent, mark) for mark in _NOTATIONS}):
        return mark
    unsure = separator == ";" or (separator != "," and text.str.contains(r"^-?[0-9]+,[0-9]{3}$").any())
    return None if unsure else "."


def has_unit(cells: pl.Series) -> pl.Series:
    """Which cells are a number with a unit, such as `12 kg`."""
    return trimmed(cells).str.contains(_WITH_UNIT)


def is_code_or_list(cells: pl.Series) -> pl.Series:
    """Which cells are codes such as `PC 17599`, `V57` or `207a`, or lists: `1, 5`. An O may be a mistyped zero."""
    shaped = trimmed(cells).str.contains(_CODE)
    return shaped & cells.str.contains("[0-9]") & ~has_unit(cells) & ~cells.str.contains(_CURRENCY)
