"""The blocks of a sparse design. Each reads one of the table's columns."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from foldwise.core.arrays import Floats, Ints
from foldwise.data.schema import Feature
from foldwise.data.texts import texts_of
from foldwise.models.encoding.dates import READINGS, places_among
from foldwise.models.predictor import Part

# A word counts if so many training rows hold it, and only so many of the commonest do.
LEAST_ROWS = 2
MOST_WORDS = 30_000
# With very many classes, each of which has a weight for every word, there are fewer words.
MOST_WEIGHTS = 300_000


@dataclass(frozen=True)
class Term(Part, ABC):
    column: int

    @property
    @abstractmethod
    def width(self) -> int:
        """How many columns it gives the design."""

    @abstractmethod
    def matrix(self, X: Floats) -> Any:
        """Those columns, as a CSR array."""

    def effect(self, X: Floats, weights: Floats) -> Floats:
        """What it adds to each row's scores."""
        return np.asarray(self.matrix(X) @ weights)

    def names(self, feature: Feature) -> list[str] | None:
        """Of its columns, if their coefficients mean something to a reader."""
        return None


@dataclass(frozen=True)
class ValueTerm(Term, ABC):
    """A term in a column's value, or in the part of a date that `reading` names. A row has one or two entries."""

    reading: str

    def __post_init__(self) -> None:
        if self.reading not in READINGS:
            raise ValueError("the term's reading is unknown")

    @abstractmethod
    def entries(self, values: Floats) -> list[tuple[Ints, Floats]]:
        """For each entry, every row's column and value."""

    @abstractmethod
    def entries_of_one(self, value: float) -> list[tuple[int, float]]:
        """The same for one row, where a call of NumPy would cost many times the arithmetic."""

    def matrix(self, X: Floats) -> Any:
        columns, values = zip(*self.entries(self.read(X)), strict=True)
        bounds = np.arange(len(X) + 1, dtype=np.int32) * len(columns)
        parts = np.column_stack(values).ravel(), np.column_stack(columns).ravel().astype(np.int32), bounds
        matrix = csr_array(parts, shape=(len(X), self.width), dtype=np.float64)
        matrix.eliminate_zeros()
        return matrix

    def effect(self, X: Floats, weights: Floats) -> Floats:
        return np.asarray(sum(weights[at] * value[:, None] for at, value in self.entries(self.read(X))))

    def read(self, X: Floats) -> Floats:
        return READINGS[self.reading](X[:, self.column])

    def _name(self, feature: Feature) -> str:
        return feature.name if self.reading == "value" else f"{self.reading}({feature.name})"


@dataclass(frozen=True)
class Line(ValueTerm, kind="line_term"):
    """The value less `centre`, and an indicator of its being missing."""

    centre: float

    @property
    def width(self) -> int:
        return 2

    def entries(self, values: Floats) -> list[tuple[Ints, Floats]]:
        missing = np.isnan(values)
        return [(missing.astype(np.int64), np.where(missing, 1.0, values - self.centre))]

    def entries_of_one(self, value: float) -> list[tuple[int, float]]:
        return [(1, 1.0) if math.isnan(value) else (0, value - self.centre)]

    def names(self, feature: Feature) -> list[str]:
        return [self._name(feature), f"missing({self._name(feature)})"]


@dataclass(frozen=True)
class Curve(ValueTerm, kind="curve_term"):
    """A linear spline by its heights at the `knots`, level beyond the outer ones, and then a missing value's height."""

    knots: Floats

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.knots.ndim != 1 or len(self.knots) < 2:
            raise ValueError("a curve needs two knots")

    @property
    def width(self) -> int:
        return len(self.knots) + 1

    def entries(self, values: Floats) -> list[tuple[Ints, Floats]]:
        count = len(self.knots)
        place = np.where(np.isnan(values), count, np.interp(values, self.knots, np.arange(count)))
        left = np.minimum(place.astype(np.int64), count - 1)
        return [(left, 1 - (place - left)), (left + 1, place - left)]

    def entries_of_one(self, value: float) -> list[tuple[int, float]]:
        knots = self.knots.tolist()
        if math.isnan(value):
            return [(len(knots), 1.0)]
        right = bisect_left(knots, value, 1, len(knots) - 1)
        along = min(max((value - knots[right - 1]) / (knots[right] - knots[right - 1]), 0.0), 1.0)
        return [(right - 1, 1 - along), (right, along)]


@dataclass(frozen=True)
class Levels(ValueTerm, kind="levels_term"):
    """An indicator for each of the sorted `levels`, and one of a missing value. Any other level has no effect."""

    levels: Floats

    @property
    def width(self) -> int:
        return len(self.levels) + 1

    def entries(self, values: Floats) -> list[tuple[Ints, Floats]]:
        place = np.where(np.isnan(values), len(self.levels), places_among(values, self.levels)).astype(np.int64)
        return [(np.maximum(place, 0), (place >= 0).astype(np.float64))]

    def entries_of_one(self, value: float) -> list[tuple[int, float]]:
        place = len(self.levels) if math.isnan(value) else bisect_left(self.levels, value)
        is_known = math.isnan(value) or (place < len(self.levels) and self.levels[place] == value)
        return [(place, 1.0)] if is_known else []

    def names(self, feature: Feature) -> list[str]:
        spelt = [feature.levels[int(level)] if feature.levels else f"{level:g}" for level in self.levels]
        return [*(f"{self._name(feature)}={level}" for level in spelt), f"missing({self._name(feature)})"]


@dataclass(frozen=True)
class Words(Term, kind="words_term"):
    """TF-IDF: each word that a text holds counts by its `rarity`, and a text's entries have length 1.

    `spelling` is the words and pairs of words in UTF-8, a line each.
    """

    spelling: NDArray[np.uint8]
    rarity: Floats

    def __post_init__(self) -> None:
        if self.rarity.shape != (np.count_nonzero(self.spelling == ord("\n")),):
            raise ValueError("the words do not match their weights")

    @classmethod
    def learn(cls, X: Floats, column: int, scores: int = 1) -> "Words":
        _, held, vocabulary = _holdings(X, column)
        rows = np.bincount(held, minlength=len(vocabulary))
        count = min(MOST_WORDS, MOST_WEIGHTS // scores, np.count_nonzero(rows >= LEAST_ROWS))
        kept = np.sort(np.argsort(-rows, kind="stable")[:count])
        spelling = "".join(f"{vocabulary[word]}\n" for word in kept).encode()
        return cls(column, np.frombuffer(spelling, dtype=np.uint8), 1 + np.log((1 + len(X)) / (1 + rows[kept])))

    @cached_property
    def places(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self.spelling.tobytes().decode().split("\n")[:-1])}

    @property
    def width(self) -> int:
        return len(self.rarity)

    def matrix(self, X: Floats) -> Any:
        row, place, value = self.entries(X)
        bounds = row.searchsorted(np.arange(len(X) + 1)).astype(np.int32)
        return csr_array((value, place, bounds), shape=(len(X), self.width))

    def entries(self, X: Floats) -> tuple[Ints, Ints, Floats]:
        """The row, column and value of each known word, by row. SciPy's matrix costs more than a few rows do."""
        row, held, vocabulary = _holdings(X, self.column)
        place = np.array([self.places.get(word, -1) for word in vocabulary], dtype=np.int32)[held]
        row, place = row[place >= 0], place[place >= 0]
        value = self.rarity[place]
        return row, place, value / np.sqrt(np.bincount(row, value * value))[row]

    def effect(self, X: Floats, weights: Floats) -> Floats:
        return weighted_sums(self.entries(X), weights, len(X))

    def names(self, feature: Feature) -> list[str]:
        return [f"{feature.name}:{word}" for word in self.places]


def weighted_sums(entries: tuple[Ints, Ints, Floats], weights: Floats, rows: int) -> Floats:
    """The matrix with these entries, times the weights."""
    row, place, value = entries
    return np.column_stack([np.bincount(row, value * own[place], rows) for own in weights.T]).astype(np.float64)


def _holdings(X: Floats, column: int) -> tuple[Ints, Ints, list[str]]:
    """For each word that a row holds, the row and the word's place; and the words in these rows, in sorted order."""
    if (texts := texts_of(X).get(column)) is None:
        return np.empty(0, np.int64), np.empty(0, np.int64), []
    index, codes = texts.index, np.asarray(X)[:, column]
    if len(codes) == len(texts.distinct) == 1 and codes[0] == 0:
        return np.zeros(len(index.words), np.int64), index.words, index.vocabulary.to_list()
    rows = np.flatnonzero(~np.isnan(codes))
    text = codes[rows].astype(np.int64)
    counts = index.bounds[text + 1] - index.bounds[text]
    held = index.words[np.arange(counts.sum()) + np.repeat(index.bounds[text + 1] - np.cumsum(counts), counts)]
    present = np.bincount(held, minlength=len(index.vocabulary)) > 0
    return np.repeat(rows, counts), (np.cumsum(present) - 1)[held], index.vocabulary.filter(present).to_list()
