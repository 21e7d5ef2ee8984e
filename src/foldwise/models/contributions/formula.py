"""A model as a formula: pieces that read columns, and the sums, links and products that join them.

In the game of a row and a background row, a coalition of columns earns the formula's value where those columns come
from the row and all others from the background row. A contribution is the mean Shapley value over the background.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import beta, log_softmax

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.losses import Link

# Behind a link, exact values take every coalition of the columns. With more columns than this that is too slow.
MOST_ENUMERATED = 8
BLOCK_CELLS = 2**19
# Two scores that are closer than this have the slope at their middle.
LEAST_STEP = 1e-6
LEAST_LOGARITHM = -700.0

View = NDArray[Any]


@dataclass(frozen=True)
class Views:
    """What each piece reads of the same `size` rows."""

    size: int
    of: Mapping["Piece", View]

    def take(self, rows: slice) -> "Views":
        return Views(len(range(self.size)[rows]), {piece: view[rows] for piece, view in self.of.items()})


@dataclass(frozen=True)
class Game:
    """`shares` are the background rows' weights, which add up to 1. `width` is the number of features."""

    rows: Views
    background: Views
    shares: Floats
    width: int

    def blocks(self, cells_per_pair: int) -> Iterator[tuple[slice, "Game"]]:
        """The same game for a few rows at a time."""
        size = max(1, BLOCK_CELLS // (cells_per_pair * self.background.size))
        for start in range(0, self.rows.size, size):
            rows = slice(start, start + size)
            yield rows, replace(self, rows=self.rows.take(rows))


class Formula(ABC):
    """It has one output, or one for each of many classes."""

    @property
    def parts(self) -> tuple["Formula", ...]:
        return ()

    @property
    def outputs(self) -> int:
        return self.parts[0].outputs

    @property
    def pieces(self) -> list["Piece"]:
        """In an order that is part of the run format: a background lists its views so."""
        return [piece for part in self.parts for piece in part.pieces]

    @cached_property
    def columns(self) -> Ints:
        """The features that it reads, in order."""
        return np.unique(np.concatenate([np.empty(0, dtype=np.int64), *(part.columns for part in self.parts)]))

    @property
    def is_linear(self) -> bool:
        """Whether it is linear in its views, so that their means can stand for any background."""
        return all(part.is_linear for part in self.parts)

    @property
    def is_exact(self) -> bool:
        return all(part.is_exact for part in self.parts)

    def views(self, X: Floats) -> Views:
        return Views(len(X), {piece: piece.view(X) for piece in self.pieces})

    @abstractmethod
    def values(self, views: Views) -> Floats:
        """Rows by outputs."""

    @abstractmethod
    def coalitions(self, game: Game, players: Ints) -> Floats:
        """What each coalition earns: rows by background rows by coalitions by outputs. Bit `j` is `players[j]`."""

    @abstractmethod
    def shapley(self, game: Game, slopes: Floats | None = None) -> Floats:
        """Rows by features by outputs.

        With `slopes` (rows by background rows by outputs by final outputs), each pair's values are first multiplied
        by its matrix.
        """

    def enumerated(self, game: Game) -> Floats:
        """`shapley`, from the definition."""
        held = members(len(self.columns))
        size, count = held.sum(axis=1, keepdims=True), held.shape[1]
        weights = np.where(held, beta(size.clip(1), count - size + 1), -beta(size + 1, (count - size).clip(1)))
        found = np.zeros((game.rows.size, game.width, self.outputs))
        for rows, block in game.blocks(len(held) * self.outputs):
            earned = np.einsum("rbsk,b->rsk", self.coalitions(block, self.columns), game.shares)
            found[rows, self.columns] = np.einsum("rsk,sc->rck", earned - earned[:, :1], weights)
        return found


class Piece(Formula, ABC):
    """A part that reads the rows itself. A run keeps only its `view` of the background."""

    @property
    def pieces(self) -> list["Piece"]:
        return [self]

    @abstractmethod
    def view(self, X: Floats) -> View:
        """The least that it must know of each row."""

    def mean_view(self, X: Floats, shares: Floats) -> View:
        """One row that stands for all, if the piece `is_linear`."""
        size = max(1, BLOCK_CELLS * 8 // (X.shape[1] * self.outputs))
        blocks = (slice(start, start + size) for start in range(0, len(X), size))
        return np.asarray(sum(np.einsum("r,r...->...", shares[rows], self.view(X[rows])) for rows in blocks))[None]


@dataclass(frozen=True, eq=False)
class Sum(Formula):
    """`constant` plus the `terms` times their `weights`."""

    terms: tuple[Formula, ...]
    weights: tuple[float, ...]
    constant: Floats

    @classmethod
    def of(cls, constant: Floats, *terms: Formula) -> "Sum":
        return cls(terms, (1.0,) * len(terms), constant)

    @property
    def parts(self) -> tuple[Formula, ...]:
        return self.terms

    @property
    def outputs(self) -> int:
        return len(self.constant)

    def values(self, views: Views) -> Floats:
        return self._added(np.tile(self.constant, (views.size, 1)), lambda term: term.values(views))

    def coalitions(self, game: Game, players: Ints) -> Floats:
        start = np.full((game.rows.size, game.background.size, 2 ** len(players), self.outputs), self.constant)
        return self._added(start, lambda term: term.coalitions(game, players))

    def shapley(self, game: Game, slopes: Floats | None = None) -> Floats:
        start = np.zeros((game.rows.size, game.width, self.outputs if slopes is None else slopes.shape[-1]))
        return self._added(start, lambda term: term.shapley(game, slopes))

    def _added(self, total: Floats, of: Callable[[Formula], Floats]) -> Floats:
        for term, weight in zip(self.terms, self.weights, strict=True):
            total += weight * of(term)
        return total


class Curved(Formula, ABC):
    """A function of its parts that is no sum. No fast way to its exact Shapley values is known.

    So with many columns, each pair's values on the parts' own scale are multiplied by the slope between the two rows.
    They still add up, and a column that is not read still gets 0.
    """

    @abstractmethod
    def joined(self, *values: Floats) -> Floats:
        """Its values from its parts'. The last axis is the outputs."""

    @abstractmethod
    def secants(self, rows: list[Floats], background: list[Floats]) -> list[Floats]:
        """For each part, matrices that turn its change within a pair into its share of the whole's change."""

    @property
    def is_linear(self) -> bool:
        return False

    @property
    def is_exact(self) -> bool:
        return len(self.columns) <= MOST_ENUMERATED and super().is_exact

    def values(self, views: Views) -> Floats:
        return self.joined(*(part.values(views) for part in self.parts))

    def coalitions(self, game: Game, players: Ints) -> Floats:
        return self.joined(*(part.coalitions(game, players) for part in self.parts))

    def shapley(self, game: Game, slopes: Floats | None = None) -> Floats:
        if slopes is None and self.is_exact:
            return self.enumerated(game)
        found = np.zeros((game.rows.size, game.width, self.outputs if slopes is None else slopes.shape[-1]))
        background = [part.values(game.background)[None] for part in self.parts]
        for rows, block in game.blocks(self.outputs):
            secants = self.secants([part.values(block.rows)[:, None] for part in self.parts], background)
            for part, own in zip(self.parts, secants, strict=True):
                found[rows] += part.shapley(block, own if slopes is None else own @ slopes[rows])
        return found


@dataclass(frozen=True, eq=False)
class Linked(Curved):
    """The prediction that a `link` makes of a `score`. With one output, any continuous function can be the link."""

    score: Formula
    link: Link

    @property
    def parts(self) -> tuple[Formula, ...]:
        return (self.score,)

    def joined(self, *values: Floats) -> Floats:
        (scores,) = values
        flat = scores.ravel() if self.outputs == 1 else scores.reshape(-1, self.outputs)
        return self.link.prediction(flat).reshape(scores.shape)

    def secants(self, rows: list[Floats], background: list[Floats]) -> list[Floats]:
        if self.outputs == 1:
            return [_secant(self.joined, rows[0], background[0])[..., None]]
        # With L the logarithmic mean of a class's two probabilities, dp = L (ds - sum(L ds) / sum(L)) holds exactly.
        means = _secant(np.exp, *(log_softmax(s, axis=-1).clip(LEAST_LOGARITHM) for s in (rows[0], background[0])))
        return [means[..., None, :] * (np.eye(self.outputs) - (means / means.sum(axis=-1, keepdims=True))[..., None])]


@dataclass(frozen=True, eq=False)
class EachOutput(Curved):
    """The same `function` of each of a formula's outputs."""

    inner: Formula
    function: Callable[[Floats], Floats]

    @property
    def parts(self) -> tuple[Formula, ...]:
        return (self.inner,)

    def joined(self, *values: Floats) -> Floats:
        return self.function(values[0])

    def secants(self, rows: list[Floats], background: list[Floats]) -> list[Floats]:
        return [_secant(self.function, rows[0], background[0])[..., None] * np.eye(self.outputs)]


@dataclass(frozen=True, eq=False)
class Product(Curved):
    """Of two formulas with one output."""

    first: Formula
    second: Formula

    @property
    def parts(self) -> tuple[Formula, ...]:
        return self.first, self.second

    def joined(self, *values: Floats) -> Floats:
        return values[0] * values[1]

    def secants(self, rows: list[Floats], background: list[Floats]) -> list[Floats]:
        return [(rows[other] + background[other])[..., None] / 2 for other in (1, 0)]


def members(players: int) -> Bools:
    """Coalitions by players: who is in each."""
    return np.asarray(np.arange(2**players)[:, None] >> np.arange(players) & 1 == 1)


def _secant(function: Callable[[Floats], Floats], first: Floats, second: Floats) -> Floats:
    middle, half = (first + second) / 2, np.maximum(np.abs(first - second), LEAST_STEP) / 2
    return (function(middle + half) - function(middle - half)) / (2 * half)
