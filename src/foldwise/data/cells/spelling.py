"""When two spellings are one name, one label, or a missing value."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache, wraps

import polars as pl

from foldwise.core.errors import InputError
from foldwise.core.words import listing, say

NEWER_SHEET_ERRORS = "spill! calc! field! blocked! connect! busy! unknown! python! timeout! external! getting_data"
# Missing in any column, since nobody means them as labels.
SHEET_ERRORS = (
    *("", "\\n", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#error!", "#überlauf!"),
    *(f"#{error}" for error in NEWER_SHEET_ERRORS.split()),
    # As Excel writes them in German, French, Spanish, Portuguese, Italian and Dutch.
    *("#nv", "#wert!", "#bezug!", "#zahl!", "#valeur!", "#nom?", "#nombre!", "#¡div/0!", "#¡valor!", "#¡ref!"),
    *("#¡num!", "#¿nombre?", "#n/d", "#valor!", "#núm!", "#nome?", "#valore!", "#rif!", "#n/b", "#waarde!", "#deel/0!"),
)
# Missing among numbers and dates, but labels among words.
MISSING_WORDS = (
    *SHEET_ERRORS,
    *("na", "n/a", "n.a.", "n.a", "#na", "<na>", "nan", "-nan", "nat", "null", "(null)", "none", "nil", "missing"),
    *("-", "--", "---", "–", "—", "?", ".", "..", "/", "缺失", "空", "0000-00-00", "0000-00-00 00:00:00"),
)
QUOTED_LENGTH = 60
FEW_LABELS = 64

_INVISIBLE = " \t\r\n\x00\x1a\u00a0\u2007\u202f\u3000\u200b\u200e\u200f\ufeff"
_UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__|\.\.\.1")


def remembered(rule: Callable[[pl.Series], pl.Series]) -> Callable[[pl.Series], pl.Series]:
    """`rule`, keeping its answers for a few short labels, which come again for each side, check and batch."""

    @lru_cache(maxsize=256)
    def answer(name: str, labels: tuple[str | None, ...]) -> pl.Series:
        return rule(pl.Series(name, labels, pl.String))

    @wraps(rule)
    def recalled(cells: pl.Series) -> pl.Series:
        if cells.dtype != pl.String or len(cells) > FEW_LABELS:
            return rule(cells)
        labels = tuple(cells.to_list())
        if any(label and len(label) > QUOTED_LENGTH for label in labels):
            return rule(cells)
        return answer(cells.name, labels).clone()  # `scatter` writes in place.

    return recalled


def trimmed(cells: pl.Series) -> pl.Series:
    """Text without the spaces and invisible marks around it."""
    return cells.str.strip_chars(_INVISIBLE)


def trim(text: str) -> str:
    """`trimmed`, for one text."""
    return text.strip(_INVISIBLE)


@remembered
def tidy_labels(cells: pl.Series) -> pl.Series:
    """Labels as they are shown: trimmed, with accents composed, and `1.0` as `1`."""
    text = trimmed(cells).str.normalize("NFC")
    # Three zeros after a comma may be thousands.
    text = text.str.replace(r"^\+?(-?(?:0|[1-9][0-9]*))(?:\.0+|,00?)?$", "${1}")
    if (exponent := text.str.contains(r"^[+-]?[0-9](\.[0-9]+)?[eE][+-][0-9]+$")).any():
        number = text.cast(pl.Float64, strict=False)
        whole = number.cast(pl.Int64, strict=False)
        text = whole.cast(pl.String).zip_with((exponent & (whole == number)).fill_null(False), text)
    return text


@remembered
def label_keys(cells: pl.Series) -> pl.Series:
    """Equal for the spellings of one label.

    >>> label_keys(pl.Series(["Yes ", "ＹＥＳ.", "1.0", "007"])).to_list()
    ['yes', 'yes', '1', '007']
    """
    text = tidy_labels(cells.str.normalize("NFKC")).str.to_lowercase()
    return text.str.replace_all(r"\s+", " ").str.replace(r"(\p{L}\p{L})[.。]$", "${1}")


@remembered
def is_missing_word(cells: pl.Series) -> pl.Series:
    """Which cells are a usual spelling of a missing number."""
    is_missing = pl.lit(cells).str.strip_chars(_INVISIBLE).str.to_lowercase().is_in(MISSING_WORDS)
    return pl.select(is_missing.fill_null(True)).to_series()


def only_missing(cells: pl.Series) -> bool:
    """Whether every cell is a spelling of a missing number."""
    # The first few are enough to rule out most columns.
    seem_so = all(cell is None or trim(cell).lower() in MISSING_WORDS for cell in cells.head(8))
    return seem_so and bool(is_missing_word(cells.unique()).all())


def is_unnamed(name: str) -> bool:
    """Whether this is no name, or the one that pandas or R gives to a column that had none."""
    return _UNNAMED.fullmatch(name) is not None


def name_key(name: str) -> str:
    """Equal for the spellings of one column's name, such as `Loan Amount` and `loan_amount`."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", trim(name)).casefold().removeprefix("# "))


def matching_names(name: str, names: Sequence[str]) -> list[str]:
    """The name itself if it is there, else those that differ from it only in case and spacing."""
    key = name_key(name)
    return [name] if name in names else [other for other in names if name_key(other) == key]


def resolve_name(name: str, names: Sequence[str], source: str) -> str:
    """The one of `names` that the user means by `name`."""
    if len(found := matching_names(name, names)) == 1:
        return found[0]
    if found:
        raise InputError(say("data.column_unclear", name=name, source=source, names=listing(found)))
    spelt = {name_key(other): other for other in names}
    facts = {"name": quoted(name), "source": source, "names": listing(map(quoted, names), most=20)}
    if nearest := difflib.get_close_matches(name_key(name), spelt, n=1):
        raise InputError(say("data.column_misspelt", nearest=spelt[nearest[0]], **facts))
    raise InputError(say("data.no_column", **facts))


def quoted(cell: object) -> str:
    """A user's cell, short and printable enough for a message."""
    text = "".join(c if c.isprintable() else " " for c in str(cell)[: QUOTED_LENGTH + 1]).strip()
    return text if len(text) <= QUOTED_LENGTH else text[:QUOTED_LENGTH] + "…"
