"""The log loss of many fits to the same rows, with its gradients and Hessians.

Coefficients have a row for each score: one for two classes (the log-odds of class 1), else one for each class.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from foldwise.arrays import Bools, Floats, Ints
from foldwise.linear.design import row_pieces, sum_pieces


@dataclass(frozen=True)
class Likelihood:
    """`trains[fit]` marks the rows of a fit, and `totals[fit]` is their weight."""

    matrix: Floats
    classes: Ints
    n_scores: int
    weight: Floats
    trains: Bools
    totals: Floats

    def evaluate(self, fits: list[int], points: Floats) -> tuple[Floats, Floats]:
        """The mean loss and its gradient for each fit. All share two matrix products, so the rows are read once."""
        flat = points.reshape(-1, points.shape[-1])

        def piece(rows: slice) -> Floats:
            matrix, weight = self.matrix[rows], self.trains[fits, rows] * self.weight[rows]
            scores = (flat @ matrix.T).reshape(len(fits), self.n_scores, -1)
            losses, slopes = (_binary if self.n_scores == 1 else _multinomial)(scores, self.classes[rows])
            slopes *= weight[:, None]
            gradients = slopes.reshape(len(flat), -1) @ matrix
            return np.concatenate([np.vecdot(losses, weight), gradients.ravel()])

        sums, totals = sum_pieces(piece, row_pieces(len(self.matrix), sum(flat.shape))), self.totals[fits]
        return sums[: len(fits)] / totals, sums[len(fits) :].reshape(points.shape) / totals[:, None, None]

    def hessian(self, fit: int, point: Floats, columns: Ints, coupled: bool) -> Floats:
        """The Hessian in `columns`: one square for all scores if `coupled`, else a square for each."""

        def piece(rows: slice) -> Floats:
            kept = self.trains[fit, rows]
            scores = (point @ self.matrix[rows].T)[:, kept]
            matrix = self.matrix[rows] if len(columns) == point.shape[1] else self.matrix[rows].take(columns, axis=1)
            matrix = matrix if kept.all() else matrix[kept]
            weight = self.weight[rows][kept] / self.totals[fit]
            if self.n_scores == 1:
                odds = np.exp(-np.abs(scores[0]))
                return _gram(matrix, weight * odds / (1 + odds) ** 2)[None]
            shares = np.exp(scores - scores.max(axis=0))
            shares /= shares.sum(axis=0)
            if coupled:
                return _coupled(matrix, shares, weight)[None]
            return np.array([_gram(matrix, weight * share * (1 - share)) for share in shares])

        return sum_pieces(piece, row_pieces(len(self.matrix), len(columns)))

    def largest_move(self, fit: int, step: Floats) -> float:
        """The most that `step` changes the log-odds of two classes in a row of this fit."""
        moves = (step @ self.matrix.T)[:, self.trains[fit]]
        return float((np.abs(moves) if self.n_scores == 1 else np.ptp(moves, axis=0)).max())

    def separation_loss(self, fit: int) -> float:
        """A mean loss below this gives every row its own class, which proves that the classes are separable."""
        return float(np.log(2) * self.weight[self.trains[fit]].min() / self.totals[fit])


def _binary(scores: Floats, classes: Ints) -> tuple[Floats, Floats]:
    # With m the log-odds against the row's class, the loss is max(m, 0) + log(1 + exp(-|m|)): no overflow.
    sign = 1.0 - 2.0 * classes
    against = scores[:, 0]
    against *= sign
    odds = np.abs(against)
    np.exp(np.negative(odds, out=odds), out=odds)
    slopes = np.maximum(odds, against > 0)
    losses = np.log1p(odds)
    losses += np.maximum(against, 0, out=against)
    odds += 1
    slopes /= odds
    slopes *= sign
    return losses, slopes[:, None]


def _multinomial(scores: Floats, classes: Ints) -> tuple[Floats, Floats]:
    own = classes * len(classes) + np.arange(len(classes))
    scores -= scores.max(axis=1, keepdims=True)
    flat = scores.reshape(len(scores), -1)
    losses = -flat.take(own, axis=1)
    totals = np.exp(scores, out=scores).sum(axis=1)
    losses += np.log(totals)
    scores *= (1 / totals)[:, None]
    scores -= classes == np.arange(scores.shape[1])[:, None]
    return losses, scores


def _gram(matrix: Floats, weight: Floats) -> Floats:
    scaled = matrix * np.sqrt(weight)[:, None]
    return scaled.T @ scaled


def _coupled(matrix: Floats, shares: Floats, weight: Floats) -> Floats:
    # diag(p) - p pᵀ is the sum over pairs of p_k p_l (e_k - e_l)(e_k - e_l)ᵀ, which has no cancellation near p = 1.
    count, width = len(shares), matrix.shape[1]
    hessian = np.zeros((count, width, count, width))
    for first, second in combinations(range(count), 2):
        gram = _gram(matrix, weight * shares[first] * shares[second])
        hessian[first, :, second] = hessian[second, :, first] = -gram
        hessian[first, :, first] += gram
        hessian[second, :, second] += gram
    return hessian.reshape(count * width, -1)
