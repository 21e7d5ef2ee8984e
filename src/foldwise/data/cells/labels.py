"""Classes, levels and groups: a column as positions among its sorted names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Ints
from foldwise.core.errors import InputError
from foldwise.core.words import listing, say
from foldwise.data.cells.dates import parse_dates
from foldwise.data.cells.distinct import distinct_cells
from foldwise.data.cells.spelling import (
    SHEET_ERRORS,
    is_missing_word,
    label_keys,
    quoted,
    remembered,
    tidy_labels,
    trimmed,
)

# The negative label, then the positive.
EVIDENT_PAIRS = (("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("否", "是"))
# Three parts, or a year beside something else.
_MAY_BE_DATE = r"^([a-z0-9]+[-/.][a-z0-9]+[-/.]|(19|20)[0-9]{2}[^0-9.]|[ -~]{1,20}[^0-9.](19|20)[0-9]{2})"


@dataclass(frozen=True)
class Labels:
    """`codes` holds each row's position in `names`, or -1 where it is missing."""

    codes: Ints
    names: list[str]  # Sorted, as numbers if all are.
    values: list[Any]  # The same labels as the user's own Python values.
    # Spellings that differ from a label by more than spaces, each with the name it was counted under.
    merged: dict[str, str] = field(default_factory=dict)

    def find(self, label: object) -> int:
        """The position of a label, whatever its case and spacing."""
        if isinstance(label, str) and label in self.names:
            return self.names.index(label)
        if (position := positions([str(label)], self.names)[0]) < 0:
            raise InputError(say("data.no_label", label=quoted(label), labels=listing(map(quoted, self.names))))
        return int(position)


def positions(spellings: Sequence[str] | pl.Series, names: Sequence[str]) -> Ints:
    """Where each spelling stands among `names`, or -1. The closest match wins.

    >>> positions(["TRUE", "2134", "31 Jan 2024", "x"], ["1", "02134", "2024-01-31"]).tolist()
    [0, 1, 2, -1]
    """
    asked, found = pl.Series(spellings, dtype=pl.String), np.full(len(spellings), -1)
    for keys in (label_keys, _level_keys, _number_keys):
        if (found < 0).any() and (keys is label_keys or not _are_words(tuple(names))):
            known = _places_by_key(tuple(names), keys)
            found = np.where(found < 0, [known.get(key, -1) for key in keys(asked)], found)
    return found


@lru_cache(maxsize=64)
def _places_by_key(names: tuple[str, ...], keys: Callable[[pl.Series], pl.Series]) -> dict[Any, int]:
    """A model's levels are asked for with every batch, however small."""
    own = keys(pl.Series(names, dtype=pl.String))
    return {key: j for j, key in enumerate(own.set(own.is_duplicated(), None)) if key is not None}


@lru_cache(maxsize=64)
def _are_words(names: tuple[str, ...]) -> bool:
    """Whether none is a number, a date, true or false, so that no further spelling could match one."""
    text = pl.Series(names, dtype=pl.String)
    return _level_keys(text).equals(label_keys(text)) and not _number_keys(text).count()


@remembered
def _level_keys(text: pl.Series) -> pl.Series:
    """`label_keys`, and equal too for true and 1, and for the spellings of one date or period."""
    keys = label_keys(text).replace({"true": "1", "false": "0"})
    rows = np.flatnonzero(keys.str.contains(_MAY_BE_DATE))
    if not len(rows) or (days := parse_dates(text.gather(rows))).doubt is not None:
        return keys
    # A quarter is not its first month.
    period = keys.gather(rows).str.extract(r"([qhw])[0-9]").fill_null("day")
    return keys.scatter(rows, (pl.Series(days.values, nan_to_null=True).cast(str) + period).fill_null(keys[rows]))


def _number_keys(text: pl.Series) -> pl.Series:
    """Equal for `02134` and the 2134 that a spreadsheet or pandas makes of it. Longer numbers would be rounded."""
    return _level_keys(text).str.extract(r"^(-?[0-9.]{1,15})$").cast(pl.Float64, strict=False)


def evident_positive(names: Sequence[str]) -> str | None:
    """The positive class of 0/1, -1/1, true/false, yes/no and 是/否, even if only the negative is there.

    >>> evident_positive(["No", "Yes"]), evident_positive(["0"]), evident_positive(["bad", "good"])
    ('Yes', '1', None)
    """
    spelt = dict(zip(label_keys(pl.Series(names, dtype=pl.String)), names, strict=True))
    return next((spelt.get(yes, yes) for no, yes in EVIDENT_PAIRS if spelt and spelt.keys() <= {no, yes}), None)


def unite(*labels: Labels) -> list[Labels]:
    """The same columns over one sorted set of labels. A label keeps the spelling of the first column that has it."""
    names = [name for column in labels for name in column.names]
    values = [value for column in labels for value in column.values]
    keys = _level_keys(pl.Series(names, dtype=pl.String))
    first = np.concatenate([positions(column.names, labels[0].names) for column in labels])
    keys = keys.gather(np.where(first < 0, np.arange(len(names)), first))
    kept, recode = _merge(pl.Series(names, dtype=pl.String), keys, np.zeros(len(names)))
    starts = np.cumsum([0, *(len(column.names) for column in labels)])
    return [
        Labels(np.append(recode[start:end], -1)[column.codes], [names[i] for i in kept], [values[i] for i in kept])
        for column, start, end in zip(labels, starts, starts[1:], strict=False)
    ]


def spellings_of(cells: pl.Series) -> tuple[pl.Series, pl.Series, Ints]:
    """A column's distinct values, the same as text, and each row's position among them."""
    distinct, codes = distinct_cells(cells)
    text = distinct.cast(pl.String)
    if distinct.dtype.is_float():
        text = tidy_labels(text).replace("-0", "0")
    elif distinct.dtype == pl.Datetime:
        text = text.str.replace(r"( 00:00:00)?\.0+$", "")
    return distinct, text, codes


def read_labels(cells: pl.Series, *, as_typed: bool = False, counts: Ints | None = None) -> Labels:
    """A column as labels, spellings merged under the commonest unless `as_typed`. A cell stands for `counts` rows."""
    distinct, text, codes = spellings_of(cells)
    if cells.dtype != pl.String:
        return Labels(codes, text.to_list(), distinct.to_list())
    names = trimmed(text).str.normalize("NFC") if as_typed else tidy_labels(text)
    keys = (names if as_typed else _level_keys(text)).scatter(np.flatnonzero(missing_labels(text, text)), None)
    frequency = np.bincount(codes + 1, counts, minlength=len(text) + 1)[1:]
    kept, recode = _merge(names, keys, frequency, by_name=True)
    shown = names.gather(kept).to_list()
    others = np.flatnonzero(recode >= 0) if len(kept) < len(text) else ()
    merged = {names[i]: shown[recode[i]] for i in map(int, others) if names[i] != shown[recode[i]]}
    return Labels(np.append(recode, -1)[codes], shown, text.gather(kept).to_list(), merged)


def missing_labels(text: pl.Series, beside: pl.Series) -> pl.Series:
    """`NA` is missing beside numbers, dates or true and false, and a label beside words."""
    if not (missing := is_missing_word(text)).any():
        return missing
    others = trimmed(beside.filter(~is_missing_word(beside)))
    if len(others) and others.str.contains(r"(?i)^([+-]?[0-9][0-9.,:/ et+-]*|true|false)$").all():
        return missing
    return trimmed(text).str.to_lowercase().is_in(SHEET_ERRORS)


def _merge(names: pl.Series, keys: pl.Series, frequency: Any, *, by_name: bool = False) -> tuple[Ints, Ints]:
    """One spelling for each key, in sorted order, and each spelling's position among those (-1 for a null key)."""
    spellings = pl.DataFrame({"name": names, "key": keys, "frequency": frequency}).with_row_index()
    # A tie between spellings must not depend on the order of the rows.
    ranked = spellings.drop_nulls("key").sort("frequency", "name" if by_name else "index", descending=[True, by_name])
    kept = ranked.unique("key", keep="first").with_columns(number=pl.col("name").cast(pl.Float64, strict=False))
    kept = kept.sort("name") if kept["number"].null_count() else kept.sort("number", "name")
    found = spellings.join(kept.select("key").with_row_index("position"), on="key", how="left", maintain_order="left")
    return kept["index"].cast(pl.Int64).to_numpy(), found["position"].cast(pl.Int64).fill_null(-1).to_numpy()
