"""A table's cells as numbers, dates and levels, whatever type the database gives their column.

Each is judged by its text, the one form to which every type can be cast in all three databases.
"""

import re
import string
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from foldwise.data.cells.columns import Column, usable_cells
from foldwise.data.cells.dates import parse_dates
from foldwise.data.cells.spelling import MISSING_WORDS, SHEET_ERRORS, label_keys
from foldwise.data.schema import Feature
from foldwise.models.sql.dates import DIGITS, days_of
from foldwise.models.sql.query import Query
from foldwise.models.sql.syntax import case, number, real, text

SPACES = "\t\n\u00a0\u3000"
INVISIBLE = "\u200b\ufeff"
PLAIN_TEXT = "LOWER(TRIM(CAST({} AS TEXT)))"
# Longer numbers would be rounded, so as levels they match by their text alone.
_SHORT_NUMBER = re.compile(r"-?(?=.*\d)(?=.{1,15}$)\d*\.?\d*", re.ASCII)
_CLOCK = re.compile(r"(\d\d?)(:\d\d)(:\d\d)?", re.ASCII)
_BOOLEANS = dict.fromkeys(["t", "y", "yes", "on"], "true") | dict.fromkeys(["f", "n", "no", "off"], "false")
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_BLANKED = str.maketrans(dict.fromkeys(SPACES + "\r", " ") | dict.fromkeys(INVISIBLE + "\0"))


class Cells:
    """`unreadable` gathers the conditions under which a cell is neither a value nor a way to write a missing one."""

    def __init__(self, query: Query) -> None:
        self.query = query
        self.unreadable: dict[str, None] = {}

    def numbers(self, column: str, na: Sequence[str], *, may_be_boolean: bool = False) -> str:
        """True and false are 1 and 0."""
        cell = self.query.cell(column, PLAIN_TEXT)
        # SQLite keeps only 15 digits in the text, but PostgreSQL casts no boolean to a float.
        value = real(cell if may_be_boolean else self.query.cell(column))
        found = self.query.value(
            case([(is_number(cell), value), (f"{cell} = 'true'", "1"), (f"{cell} = 'false'", "0")])
        )
        self._watch(cell, found, na)
        return without_codes(self.query, found, na)

    def flags(self, column: str, na: Sequence[str]) -> str:
        """1 or 0."""
        return self.query.value(real(f"ABS(SIGN({self.numbers(column, na, may_be_boolean=True)}))"))

    def days(self, column: str, order: str | None, na: Sequence[str]) -> str:
        """Days since 1970. A date among the codes stands for its whole day."""
        cell = self.query.cell(column, PLAIN_TEXT)
        found = days_of(self.query, cell, order)
        self._watch(cell, found, na)
        dates = pl.Series([code for code in na if re.match(r"\d{4}-\d\d-", code)], dtype=pl.String)
        coded = [f"FLOOR({found}) = {day // 1:.0f}" for day in parse_dates(dates).values if not np.isnan(day)]
        coded += [f"{cell} = {text(key)}" for key in _keys(na)]
        return self.query.value(case(((test, "NULL") for test in coded), found))

    def _watch(self, cell: str, found: str, na: Sequence[str]) -> None:
        spelt = self._among(cell, [*MISSING_WORDS, *_keys(na)])
        self.unreadable[case([(f"{found} IS NULL", f"NOT {spelt}")])] = None

    def _among(self, cell: str, words: Iterable[str]) -> str:
        # DuckDB would turn a long IN into a join.
        spelt = "|".join(["", *(word.replace("|", "~") for word in words), ""])
        listed = self.query.value(f"CAST({text(spelt)} AS TEXT)")
        return f"(REPLACE({listed}, '|' || REPLACE({cell}, '|', '~') || '|', '') <> {listed})"

    def texts(self, cell: str, na: Sequence[str]) -> str:
        """Text without the spaces around it, and NULL where it stands for a missing value."""
        trimmed = self.query.value(f"TRIM({cell}, {text(' ' + SPACES[:2])})")
        codes = [key for code in na for key in keys_like(code)]
        return self.query.value(case([(f"NOT {self._among(self.key(cell), [*SHEET_ERRORS, *codes])}", trimmed)]))

    def key(self, cell: str, levels: Sequence[str] = ()) -> str:
        """Text in lower case, with single spaces inside and none around, to be held against these levels."""
        # Editors change a carriage return, and SQL has no shared escape for one, so it is spelt only if it must be.
        spaces = SPACES + "\r" * any("\r" in level for level in levels)
        for mark in spaces + INVISIBLE:
            cell = f"REPLACE({cell}, {text(mark)}, {text(' ' * (mark in spaces))})"
        key = self.query.value(f"LOWER(TRIM(REPLACE(REPLACE({cell}, '  ', ' '), '  ', ' ')))")
        ends_in_return = f"SUBSTR({key}, LENGTH({key})) BETWEEN '\t' AND ' '"
        return self.query.value(case([(ends_in_return, f"TRIM(SUBSTR({key}, 1, LENGTH({key}) - 1))")], key))

    def slots(self, cell: str, feature: Feature, na: Sequence[str]) -> str:
        """A text's place among the levels. After them come the slot of a missing value, and that of an unseen one."""
        key, missing = self.key(cell, feature.levels), len(feature.levels)
        # `predict` itself says what each likely spelling means.
        spellings = [*feature.levels, *na, *(each for level in (*feature.levels, *na) for each in _spellings(level))]
        spellings += [*_iso_dates(feature.levels), *MISSING_WORDS]
        column = Column(feature.name, usable_cells(pl.Series(spellings, dtype=pl.String), tuple(na)), str)  # type: ignore[arg-type]
        codes = np.nan_to_num(feature.match(column)[0], nan=missing).astype(np.int64).tolist()
        by_key: dict[str, int] = {}
        by_number: dict[float, set[int]] = {}
        for spelling, code in zip(spellings, codes, strict=True):
            for each in _keys([spelling]) if code >= 0 else ():
                by_key.setdefault(each, code)
        for level, code in zip(feature.levels, codes, strict=False):
            for each in _once_typed(level):
                by_key.setdefault(each, code)
        if set(feature.levels) == {"t", "f"}:  # PostgreSQL writes booleans to a file so, and SQLite holds 1 and 0.
            by_key |= {"1": by_key["t"], "0": by_key["f"]}
        for spelling, code in zip([*feature.levels, *na], codes, strict=False):
            if code >= 0 and _SHORT_NUMBER.fullmatch(spelling):
                by_number.setdefault(float(spelling), set()).add(code)
        blanks = [each for each, code in by_key.items() if code == missing]
        rest = [(f"{key} IS NULL OR {self._among(key, blanks)}", str(missing))]
        if numbers := [(number(value), str(*found)) for value, found in by_number.items() if len(found) == 1]:
            rest.append((is_number(key, exponents=False), case(numbers, str(missing + 1), of=real(key))))
        named = ((text(each), str(code)) for each, code in by_key.items() if each not in blanks)
        return self.query.value(case(named, case(rest, str(missing + 1)), of=key))


def is_number(cell: str, *, exponents: bool = True) -> str:
    """Whether lower-case text is a plain number. SQLite casts any other text too, to 0 or to its first digits."""
    signs = ".+-e" if exponents else ".+-"
    tests = [f"LTRIM({cell}, '{DIGITS}{signs}') = ''", f"LTRIM({cell}, '{signs}') <> ''", f"{cell} NOT LIKE '%.%.%'"]
    inner = f"REPLACE(REPLACE({cell}, 'e-', ''), 'e+', '')" if exponents else cell
    return " AND ".join([*tests, f"REPLACE({inner}, '+', '-') NOT LIKE '%_-%'"])


def without_codes(query: Query, value: str, na: Sequence[str]) -> str:
    """A number, or NULL where it is a code for a missing one."""
    codes = pl.Series(na, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
    return query.value(case(((f"{value} = {number(code)}", "NULL") for code in codes.filter(codes.is_finite())), value))


def keys_like(level: str) -> list[str]:
    """What `Cells.key` makes of the likely spellings of a level."""
    spellings = pl.Series([level, *_spellings(level)])
    keys = label_keys(spellings)
    return _keys([*spellings.filter(keys == keys[0]), *_once_typed(level)])


def _once_typed(level: str) -> list[str]:
    """A level's text after a database has given its column a type, as DuckDB does unasked when it reads a file."""
    if clock := _CLOCK.fullmatch(word := level.strip().lower()):
        return [f"{int(clock[1]):02}{clock[2]}{clock[3] or ':00'}"]
    return [_BOOLEANS[word]] if word in _BOOLEANS else []


def _keys(spellings: Iterable[str]) -> list[str]:
    """SQLite lowers only ASCII's letters, and so may PostgreSQL."""
    spaced = (each.translate(_BLANKED).replace("  ", " ").replace("  ", " ").strip(" ") for each in spellings)
    return list(dict.fromkeys(key for each in spaced for key in (each.translate(_ASCII_LOWER), each.lower())))


def _spellings(level: str) -> Iterator[str]:
    yield from (level.lower(), level.upper(), level.title(), level.capitalize(), " ".join(level.split()))
    yield from (unicodedata.normalize("NFD", level), unicodedata.normalize("NFKC", level))
    if level[-1:].isalpha() or level.endswith("."):
        yield level[:-1] if level.endswith(".") else level + "."
    if level.lstrip("-").isdecimal():
        yield level + ".0"
    yield from {"true": ["1", "1.0"], "false": ["0", "0.0"], "1": ["true"], "0": ["false"]}.get(level.lower(), [])


def _iso_dates(levels: Sequence[str]) -> list[str]:
    """As a column of dates or of timestamps would show the levels that are dates."""
    days = parse_dates(pl.Series(levels, dtype=pl.String)).values
    seconds = np.round(days[~np.isnan(days)] * 86_400).astype("datetime64[s]")
    moments = [str(moment).replace("T", " ") for moment in seconds]
    return [each for moment in moments for each in (moment, moment.removesuffix(" 00:00:00"))]
