"""Columns that name their rows or hold free text. They differ between any two samples, and may be private."""

import re

import numpy as np
import polars as pl

from foldwise.core.arrays import Ints
from foldwise.data.cells.spelling import is_missing_word
from foldwise.data.keys import may_name_a_key, names_a_key
from foldwise.workflows.drift.counting import ColumnCounter, Tallies
from foldwise.workflows.drift.samples import padded

# Fewer values than this cannot show that they do not repeat.
LEAST_ROWS = 20
# A column named as a key is still a category if it has no more levels than this, as a shop's number has.
MOST_NAMED_LEVELS = 100
# Free text may repeat stock answers in all but this share of its rows.
SENTENCE_SHARE = 0.1
DISTINCT_SHARE = 0.95
# A counter fills at least this share of its range.
COUNTER_DENSITY = 0.5

_PERSONAL_NAME = re.compile(
    r"(?i)(^|[^a-z])((sur|user|first|last|full)?name|e?mail|(tele)?phone|mobile|ssn|iban)([-_ ]?(no|number))?$"
    r"|(^|[^a-z])(address|customer|client|user|patient|member|account)([-_ ]?(no|number))?$"
    r"|姓名|电话|手机|地址|邮箱|证号"
)
_EMAIL_OR_UUID = r"(?i)^\s*([^@\s]+@[^@\s]+\.[a-z]+|\{?[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\}?)\s*$"
_SENTENCE = r"\S+\s+\S+\s+\S+\s+\S|\p{Han}{10}"


def is_identifier(counter: ColumnCounter) -> bool:
    """Judged by the reference where it can be, since a category that has turned into noise has drifted."""
    before, after = counter.before, counter.after
    if counter.kind == "category":
        return _names_rows(counter.name, counter.spellings.text(), before, after)
    return counter.kind == "number" and _numbers_rows(counter.name, before, after)


def _names_rows(name: str, text: pl.Series, before: Tallies, after: Tallies) -> bool:
    filled = ~is_missing_word(text).to_numpy()
    old, new = (padded(side.uses, len(text) + 1)[1:] * filled for side in (before, after))
    shows_no_repeats = not old.any() or _mostly_once(old)
    if before.overflowed or (after.overflowed and shows_no_repeats):
        return True
    if old.sum() < LEAST_ROWS and shows_no_repeats:
        old = old + new
    if 2 * old[text.str.contains(_EMAIL_OR_UUID).to_numpy()].sum() > old.sum():
        return True
    if np.count_nonzero(old) > MOST_NAMED_LEVELS and (may_name_a_key(name) or _PERSONAL_NAME.search(name)):
        return True
    sentences = np.count_nonzero((old == 1) & text.str.contains(_SENTENCE).to_numpy())
    return bool(
        (old.sum() >= LEAST_ROWS and _mostly_once(old)) or sentences >= max(LEAST_ROWS, SENTENCE_SHARE * old.sum())
    )


def _mostly_once(uses: Ints) -> bool:
    """The share of rows whose value is seen once estimates the share of new rows that would bring a new value."""
    return bool(2 * np.count_nonzero(uses == 1) > uses.sum())


def _numbers_rows(name: str, before: Tallies, after: Tallies) -> bool:
    first = before.first_values
    if len(first) < LEAST_ROWS or (first != np.round(first)).any():
        return False
    distinct = len(np.unique(first))
    if distinct >= DISTINCT_SHARE * len(first) and (may_name_a_key(name) or _PERSONAL_NAME.search(name)):
        return True
    if distinct > MOST_NAMED_LEVELS and names_a_key(name):
        return True
    if not (_counts(before) and _counts(after)):
        return False
    # Whatever its name, a row counter goes on from where the reference stopped, or starts again.
    (low, high), (next_low, next_high) = before.extent(), after.extent()
    return next_low > high or next_high < low or (next_low == low and next_high != high)


def _counts(side: Tallies) -> bool:
    first = side.first_values
    low, high = side.extent()
    is_whole = len(first) > 0 and (first == np.round(first)).all()
    return bool(is_whole and len(np.unique(first)) == len(first) and side.filled >= COUNTER_DENSITY * (high - low + 1))
