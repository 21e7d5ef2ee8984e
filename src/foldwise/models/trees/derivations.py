"""What trees see of a date or a text: several numbers, made from that one column."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.models.additive.terms import Words, weighted_sums
from foldwise.models.encoding.dates import READINGS, places_among, stand_ins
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
    """The named `parts`. The day is a category: each of the sorted `days`, and then "a usual day around" each.

    Trees learn weekdays and seasons from the day's level too, so any other day must be given a level like its own.
    """

    parts: tuple[str, ...]
    days: Floats

    def __post_init__(self) -> None:
        if not set(self.parts) <= set(READINGS):
            raise ValueError("a date's part is unknown")
        if "day" in self.parts and not len(self.days):
            raise ValueError("a date's days are missing")

    @property
    def width(self) -> int:
        return len(self.parts)

    def values(self, X: Floats) -> Floats:
        read = {part: READINGS[part](X[:, self.column]) for part in self.parts}
        return np.column_stack([self._levels(v) if part == "day" else v for part, v in read.items()])

    def _levels(self, days: Floats) -> Floats:
        levels = places_among(days, self.days)
        if (unseen := levels < 0).any():
            like = stand_ins(days[unseen], self.days)
            levels[unseen] = np.where(like < 0, like, len(self.days) + like)
        return levels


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
        row, place, _ = entries = self.words.entries(X)
        values, effects = np.zeros((len(X), self.width + 1)), self.weights.shape[1]
        values[:, :effects] = weighted_sums(entries, self.weights, len(X))
        values[:, effects] = np.bincount(row, minlength=len(X))
        values[row, self._outputs[place]] = 1
        return values[:, :-1]

    @cached_property
    def _outputs(self) -> Ints:
        """Where each word's flag stands. The words that have none share a spare last place."""
        outputs = np.full(self.words.width, self.width)
        outputs[self.flagged] = np.arange(self.width - len(self.flagged), self.width)
        return outputs
