"""Columns of free text: telling them from categories, cutting them into words, and carrying them beside a matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.data.cells.spelling import MISSING_WORDS, is_missing_word, trim

# These scripts put no spaces between words, so each character stands alone, and pairs of neighbours make the words.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
WORD = rf"[{UNSPACED}]|[\w--[{UNSPACED}]]{{1,30}}"
MOST_WORDS = 400
# Free text has so many words on average, which a name or a street lacks, and so many of its cells occur only once.
LEAST_WORDS = 3
CHARACTERS_PER_WORD = 2
LEAST_SINGLE_SHARE = 0.2
LEAST_DISTINCT = 20
GLANCE_ROWS = 2000
# The commonest cell stands for a blank, as "No comment" does, if it fills this share of the column.
FILLER_SHARE = 0.1
# For up to so many texts, lists are quicker than frames.
FEW_TEXTS = 8


def is_free_text(cells: pl.Series) -> bool:
    """Whether the cells are sentences, which seldom repeat, and not the levels of a category or the keys of rows.

    >>> is_free_text(pl.Series([f"left at door {n}" for n in range(50)]))
    True
    >>> is_free_text(pl.Series([f"order-{n}-ab-cd-ef" for n in range(50)]))
    False
    """
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    known = cells.drop_nulls()
    glance = known.gather_every(1 + len(known) // GLANCE_ROWS).cast(pl.String)
    fillers = _fillers(glance)
    if (glance := glance.filter(~glance.is_in(fillers))).is_empty():
        return False
    spaced = glance.str.count_matches(rf"(?:^|\s)\p{{P}}?[\p{{L}}--[{UNSPACED}]]")
    if (spaced + glance.str.count_matches(f"[{UNSPACED}]") / CHARACTERS_PER_WORD).sum() < LEAST_WORDS * len(glance):
        return False
    known = known.filter(~known.cast(pl.String).is_in(fillers))
    return known.n_unique() >= LEAST_DISTINCT and known.is_unique().sum() >= LEAST_SINGLE_SHARE * len(known)


def _fillers(cells: pl.Series) -> list[str]:
    """The cells that say only that there is no text."""
    counts = cells.rename("cell").value_counts().sort("count", "cell", descending=True)
    commonest = counts.head(1).filter(pl.col("count") >= FILLER_SHARE * len(cells))
    blank = is_missing_word(counts["cell"]) | (counts["cell"].str.strip_chars() == "")
    return [*commonest["cell"], *counts["cell"].filter(blank)]


@dataclass(frozen=True)
class WordIndex:
    """Text `t` holds the words and pairs of words `vocabulary[words[bounds[t] : bounds[t + 1]]]`, each listed once."""

    vocabulary: pl.Series
    words: Ints
    bounds: Ints


@dataclass(frozen=True, eq=False)
class Texts:
    """A column's distinct texts, sorted. Nothing here is learnt, so all folds can share it."""

    distinct: pl.Series

    @classmethod
    def coded(cls, cells: pl.Series) -> tuple["Texts", Floats]:
        """The texts, and each row's position among them: NaN for a blank."""
        if len(cells) == 1 and cells.dtype == pl.String and (only := cells.str.strip_chars())[0]:
            return cls(only), np.zeros(1)
        text = cells.cast(pl.String).str.strip_chars().replace("", None)
        return cls(text.drop_nulls().unique().sort()), (text.rank("dense").cast(pl.Float64) - 1).to_numpy()

    @cached_property
    def index(self) -> WordIndex:
        """
        >>> Texts(pl.Series(["Late, 很差"])).index.vocabulary.to_list()
        ['late', 'late 很', '差', '很', '很 差']
        """
        words = pl.lit(self.distinct).str.normalize("NFKC").str.to_lowercase().str.extract_all(WORD)
        cut = pl.select(words.list.head(MOST_WORDS)).to_series()
        if len(cut) <= FEW_TEXTS:
            return _index_of_few(cut.to_list())
        singles = pl.DataFrame({"word": cut}).with_row_index("text").explode("word").drop_nulls()
        pairs = singles.with_columns(word=pl.col("word") + " " + pl.col("word").shift(-1)).filter(
            pl.col("text") == pl.col("text").shift(-1)
        )
        found = pl.concat([singles, pairs])
        vocabulary = found["word"].unique().sort()
        coded = found.with_columns(pl.col("word").cast(pl.Enum(vocabulary)).to_physical()).unique().sort("text", "word")
        bounds = np.searchsorted(coded["text"].to_numpy(), np.arange(len(self.distinct) + 1))
        return WordIndex(vocabulary, coded["word"].to_numpy().astype(np.int32), bounds)

    @cached_property
    def wordless(self) -> Bools:
        """For each text, whether it has no words, as `N/A` or a number has none."""
        if len(self.distinct) <= FEW_TEXTS:
            texts = self.distinct.to_list()
            return np.array([trim(t).lower() in MISSING_WORDS or not any(map(str.isalpha, t)) for t in texts], np.bool_)
        return (is_missing_word(self.distinct) | ~self.distinct.str.contains(r"\pL")).to_numpy()


def _index_of_few(cut: list[list[str]]) -> WordIndex:
    held = [sorted({*words, *map(" ".join, pairwise(words))}) for words in cut]
    places = {word: place for place, word in enumerate(sorted({word for words in held for word in words}))}
    codes = np.array([places[word] for words in held for word in words], dtype=np.int32)
    return WordIndex(pl.Series(list(places), dtype=pl.String), codes, np.cumsum([0, *map(len, held)]))


class MatrixWithTexts(np.ndarray[Any, np.dtype[np.float64]]):
    """Encoded rows whose columns of free text hold positions in `texts`, by column.

    Every layer hands rows on as a matrix, so the texts ride on it. They stay through indexing, `copy` and pickling.
    Arithmetic and `np.asarray` give a plain array, in which the texts read as blank.
    """

    texts: Mapping[int, Texts]

    def __array_finalize__(self, source: Any) -> None:
        self.texts = getattr(source, "texts", {})

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        return np.asarray(part) if isinstance(part, MatrixWithTexts) and part.ndim != 2 else part

    def __reduce__(self) -> tuple[Any, ...]:
        return with_texts, (np.asarray(self), self.texts)


def with_texts(X: Floats, texts: Mapping[int, Texts]) -> Floats:
    """`X`, carrying the texts if there are any."""
    if not texts:
        return X
    carrier = X.view(MatrixWithTexts)
    carrier.texts = texts
    return carrier


def texts_of(X: Floats) -> Mapping[int, Texts]:
    return X.texts if isinstance(X, MatrixWithTexts) else {}


def blanks(X: Floats) -> Bools:
    """The cells that are missing. In free text, so is one with no words, such as `N/A` or a number."""
    found = np.isnan(np.asarray(X))
    for column, texts in texts_of(X).items():
        written = ~found[:, column]
        found[written, column] = texts.wordless[X[:, column][written].astype(np.int64)]
    return np.asarray(found)


def cells_of(X: Floats, column: int) -> pl.Series:
    """A column of free text, as text again."""
    if (texts := texts_of(X).get(column)) is None:
        return pl.repeat(None, len(X), dtype=pl.String, eager=True)
    return texts.distinct.gather(pl.Series(np.ascontiguousarray(X[:, column]), nan_to_null=True).cast(pl.Int64))


def stacked_rows(parts: Sequence[Floats]) -> Floats:
    """Matrices of one schema end to end, with their texts."""
    X, texts = np.concatenate([np.asarray(part) for part in parts]), {}
    for column in {column for part in parts for column in texts_of(part)}:
        texts[column], X[:, column] = Texts.coded(pl.concat([cells_of(part, column) for part in parts]))
    return with_texts(X, texts)
