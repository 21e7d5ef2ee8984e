"""The mean cost of many fits to the same rows, with its gradients and Hessians.

Coefficients have a row for each score: one for each of more than two classes, and otherwise a single one.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.losses import Loss
from foldwise.linear.design import row_pieces, sum_pieces
from foldwise.linear.gradients import add_gradients

MOST_CLASSES_IN_PAIRS = 12  # With more, one large product beats a small one for each pair.
NUMBERS_FOR_A_SCORE = 4  # Reading this many takes about as long as one score of one row.


@dataclass(frozen=True)
class Likelihood(ABC):
    """`trains[fit]` marks the rows of a fit, and `totals[fit]` is their weight."""

    matrix: Floats
    weight: Floats
    trains: Bools
    totals: Floats

    @abstractmethod
    def evaluate(self, fits: list[int], points: Floats) -> tuple[Floats, Floats]:
        """The mean cost and its gradient for each fit. All share two matrix products, so the rows are read once."""

    @abstractmethod
    def hessian(self, fit: int, point: Floats, columns: Ints, coupled: bool) -> Floats:
        """The Hessian in `columns`: one square for all scores if `coupled`, else a square for each."""

    def largest_move(self, fit: int, step: Floats) -> float:
        """The most that `step` changes the score, or the gap between two classes' scores, in a row of this fit."""
        moves = (step @ self.matrix.T)[:, self.trains[fit]]
        return float((np.abs(moves) if len(step) == 1 else np.ptp(moves, axis=0)).max())

    def separation_loss(self, fit: int) -> float:
        """A mean cost below this proves that there is no optimum without a penalty."""
        return -np.inf


@dataclass(frozen=True)
class SmoothLikelihood(Likelihood):
    """Of one score, under any smooth loss."""

    loss: Loss
    y: Floats

    def evaluate(self, fits: list[int], points: Floats) -> tuple[Floats, Floats]:
        def piece(rows: slice) -> Floats:
            matrix, weight = self.matrix[rows], self.trains[fits, rows] * self.weight[rows]
            # A row outside a fit may overflow there, so it gets a harmless score.
            scores = np.where(weight > 0, points[:, 0] @ matrix.T, points[:, 0, :1])
            with np.errstate(over="ignore", invalid="ignore"):
                cost, slope = self.loss.cost_and_gradient(self.y[rows], scores)
                return np.column_stack([(slope * weight) @ matrix, np.einsum("fi,fi->f", cost, weight)])

        sums = sum_pieces(piece, row_pieces(*self.matrix.shape)) / self.totals[fits, None]
        return sums[:, -1], sums[:, None, :-1]

    def hessian(self, fit: int, point: Floats, columns: Ints, coupled: bool) -> Floats:
        def piece(rows: slice) -> Floats:
            own = np.flatnonzero(self.trains[fit, rows])
            matrix = self.matrix[rows][own]
            curvature = self.loss.curvature(self.y[rows][own], matrix @ point[0])
            return _gram(matrix.take(columns, axis=1), curvature * self.weight[rows][own] / self.totals[fit])[None]

        return sum_pieces(piece, row_pieces(len(self.matrix), len(columns)))


@dataclass(frozen=True)
class ClassLikelihood(Likelihood):
    """The log loss. Of two classes, the one score is the log-odds of class 1."""

    classes: Ints
    n_scores: int

    def evaluate(self, fits: list[int], points: Floats) -> tuple[Floats, Floats]:
        numbers, columns = np.array(fits), np.ascontiguousarray(points.reshape(-1, points.shape[-1]).T)

        def piece(rows: slice) -> Floats:
            sums = np.zeros((columns.shape[1], len(columns) + 1))
            add_gradients(
                self.matrix, self.classes, self.weight, self.trains, numbers, columns, rows.start, rows.stop, sums
            )
            return sums

        sums = sum_pieces(piece, self._stretches).reshape(len(fits), self.n_scores, -1)
        sums /= self.totals[numbers, None, None]
        return sums[:, 0, -1], sums[..., :-1]

    @cached_property
    def _stretches(self) -> list[list[slice]]:
        pieces = row_pieces(
            len(self.matrix), self.matrix.shape[1] + NUMBERS_FOR_A_SCORE * self.n_scores * len(self.trains)
        )
        return [[slice(slices[0].start, slices[-1].stop)] for slices in pieces]

    def hessian(self, fit: int, point: Floats, columns: Ints, coupled: bool) -> Floats:
        inside = np.count_nonzero(point[:, columns]) == np.count_nonzero(point)
        own = np.ascontiguousarray(point[:, columns].T)

        def piece(rows: slice) -> Floats:
            matrix = self.matrix[rows] if len(columns) == point.shape[1] else self.matrix[rows].take(columns, axis=1)
            scores = np.ascontiguousarray((matrix @ own).T) if inside else point @ self.matrix[rows].T
            weight = self.trains[fit, rows] * self.weight[rows] / self.totals[fit]
            if self.n_scores == 1:
                odds = np.exp(-np.abs(scores[0]))
                return _gram(matrix, weight * odds / (1 + odds) ** 2)[None]
            shares = np.exp(scores - scores.max(axis=0))
            shares /= shares.sum(axis=0)
            if coupled:
                return _coupled(matrix, shares, weight)[None]
            return np.array([_gram(matrix, weight * share * (1 - share)) for share in shares])

        return sum_pieces(piece, row_pieces(len(self.matrix), len(columns) * (self.n_scores if coupled else 1)))

    def separation_loss(self, fit: int) -> float:
        """A mean loss below this gives every row its own class, which proves that the classes are separable."""
        return float(np.log(2) * self.weight[self.trains[fit]].min() / self.totals[fit])


def _gram(matrix: Floats, weight: Floats) -> Floats:
    scaled = matrix * np.sqrt(weight)[:, None]
    return scaled.T @ scaled


def _coupled(matrix: Floats, shares: Floats, weight: Floats) -> Floats:
    # The square of classes k and l has weights -p_k p_l. Those of a class add up to 0, which gives its own square
    # without the cancellation of 1 - p.
    count, width = len(shares), matrix.shape[1]
    if count <= MOST_CLASSES_IN_PAIRS:
        hessian = np.zeros((count, width, count, width))
        for first, second in combinations(range(count), 2):
            hessian[first, :, second] = hessian[second, :, first] = _gram(
                matrix, weight * shares[first] * shares[second]
            )
    else:
        spread = ((shares * np.sqrt(weight)).T[:, :, None] * matrix[:, None]).reshape(len(matrix), -1)
        hessian = (spread.T @ spread).reshape(count, width, count, width)
    each = np.arange(count)
    hessian[each, :, each] = 0
    hessian[each, :, each] = -hessian.sum(axis=2)
    return np.negative(hessian, out=hessian).reshape(count * width, -1)
