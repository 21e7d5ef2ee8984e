"""What trees see of a date or a text: several numbers, made from that one column."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.models.additive.terms import Words
from foldwise.models.encoding.dates import READINGS, places_among
from foldwise.models.predictor import Part


@dataclass(frozen=True)
class Derivation(Part, ABC):
    column: int

    @property
    @abstractmethod
    def width(self) -> int:
        """How many numbers it makes of a cell."""

    @abstractmethod
    def values(self, X: Floats) -> Floats:
        """Those numbers for each row."""


@dataclass(frozen=True)
class DateParts(Derivation, kind="date_parts"):
    """The named `parts`. The day is a category, whose levels are the sorted `days`."""

    parts: tuple[str, ...]
    days: Floats

    def __post_init__(self) -> None:
        if not set(self.parts) <= set(READINGS):
            raise ValueError("a date's part is unknown")

    @property
    def width(self) -> int:
        return len(self.parts)

    def values(self, X: Floats) -> Floats:
        read = {part: READINGS[part](X[:, self.column]) for part in self.parts}
        return np.column_stack([places_among(v, self.days) if part == "day" else v for part, v in read.items()])


@dataclass(frozen=True)
class TextParts(Derivation, kind="text_parts"):
    """A text's effects under the words' `weights`, its number of known words, and whether it has each `flagged` one."""

    words: Words
    weights: Floats
    flagged: Ints

    def __post_init__(self) -> None:
        if self.weights.ndim != 2 or len(self.weights) != self.words.width:
            raise ValueError("the words do not match their weights")

    @property
    def width(self) -> int:
        return int(self.weights.shape[1]) + 1 + len(self.flagged)

    def values(self, X: Floats) -> Floats:
        matrix = self.words.matrix(X)
        return np.column_stack([matrix @ self.weights, np.diff(matrix.indptr), matrix[:, self.flagged].toarray() > 0])
