"""The mean cost of many fits to the same rows, with its gradients and Hessians.

Coefficients have a row for each score: one for each of more than two classes, and otherwise a single one.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.losses import Deviance, Loss
from foldwise.linear.design import row_pieces, sum_pieces

# The kernel takes seconds to compile. On fewer rows than this, a whole selection gains a fraction of one by it.
KERNEL_ROWS = 10_000
LARGEST_EXPONENT = 400.0  # Short of the subnormal numbers, which are slow.
MOST_CLASSES_IN_PAIRS = 12  # With more, one large product beats a small one for each pair.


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

    def unit(self, fit: int) -> float:
        """The cost comes in multiples of this, so that tolerances mean the same in any units of the target."""
        return 1.0

    def _compiled(self, y: Floats, power: float | None, fits: list[int], points: Floats) -> tuple[Floats, Floats]:
        """`evaluate`, by the kernel, for a deviance's `power` or else the log loss."""
        from foldwise.linear.gradients import CLASSES, summed_gradients

        numbers, power = np.array(fits), CLASSES if power is None else float(power)
        losses, gradients = summed_gradients(self.matrix, y, power, self.weight, self.trains, numbers, points)
        return losses / self.totals[numbers], np.divide(gradients, self.totals[numbers, None, None], order="C")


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
            matrix, weight = self.matrix[rows], self.trains[fit, rows] * self.weight[rows] / self.totals[fit]
            curvature = self.loss.curvature(self.y[rows], np.where(weight > 0, matrix @ point[0], point[0, 0]))
            covered = matrix if len(columns) == matrix.shape[1] else matrix.take(columns, axis=1)
            return _gram(covered, curvature * weight)[None]

        return sum_pieces(piece, row_pieces(len(self.matrix), len(columns)))


@dataclass(frozen=True)
class DevianceLikelihood(SmoothLikelihood):
    """The kernel leaves out the terms of the target alone. `constants[fit]` restores them, plus the size of the terms
    that cancel, so that what rounding does to the cost is small beside it even where the fit is perfect.
    """

    loss: Deviance
    units: Floats
    constants: Floats

    @classmethod
    def of(cls, plain: SmoothLikelihood, loss: Deviance, starts: Floats) -> "DevianceLikelihood":
        """Each fit's unit is its curvature at its start, the best constant."""
        curvatures = (plain.trains @ plain.weight) * np.exp(loss.degree * starts[:, 0, 0])
        parts = plain.matrix, plain.weight, plain.trains, curvatures, loss, plain.y, curvatures / plain.totals
        bare = cls(*parts, np.zeros(len(starts)))
        means = np.exp(starts[:, 0, 0])
        costs = [
            plain.weight[own] @ loss.rows(plain.y[own], mean) for own, mean in zip(plain.trains, means, strict=True)
        ]
        terms = sum(1 / abs(k) if k else 1 for k in (1 - loss.power, 2 - loss.power)) + np.abs(starts[:, 0, 0])
        return cls(
            *parts, loss.scale * np.array(costs) / curvatures + terms - bare.evaluate([*range(len(starts))], starts)[0]
        )

    def evaluate(self, fits: list[int], points: Floats) -> tuple[Floats, Floats]:
        with np.errstate(over="ignore", invalid="ignore"):
            if len(self.matrix) < KERNEL_ROWS:
                costs, gradients = super().evaluate(fits, points)
            else:
                costs, gradients = self._compiled(self.y, self.loss.power, fits, points)
        return costs + self.constants[fits], gradients

    def unit(self, fit: int) -> float:
        return float(self.units[fit])


@dataclass(frozen=True)
class ClassLikelihood(Likelihood):
    """The log loss. Of two classes, the one score is the log-odds of class 1."""

    classes: Floats
    n_scores: int

    def evaluate(self, fits: list[int], points: Floats) -> tuple[Floats, Floats]:
        if len(self.matrix) >= KERNEL_ROWS:
            return self._compiled(self.classes, None, fits, points)
        scores = (points.reshape(-1, points.shape[-1]) @ self.matrix.T).reshape(*points.shape[:2], -1)
        weight = self.trains[fits] * self.weight
        with np.errstate(over="ignore", invalid="ignore"):
            losses = (_binary if self.n_scores == 1 else _multinomial)(scores, self.classes, weight)
            gradients = (scores.reshape(-1, len(self.matrix)) @ self.matrix).reshape(points.shape)
        return losses / self.totals[fits], gradients / self.totals[fits, None, None]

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


def _binary(scores: Floats, classes: Floats, weight: Floats) -> Floats:
    """Turn scores, fits by 1 by rows, into weighted slopes, and give each fit's weighted loss."""
    sign = 1.0 - 2.0 * classes
    against = scores[:, 0] * sign
    odds = np.exp(-np.minimum(np.abs(against), LARGEST_EXPONENT))
    scores[:, 0] = np.maximum(odds, against > 0) / (1 + odds) * weight * sign
    return np.asarray(np.vecdot(np.maximum(against, 0) + np.log1p(odds), weight))


def _multinomial(scores: Floats, classes: Floats, weight: Floats) -> Floats:
    """The same, with a row of scores for each class."""
    is_own = classes == np.arange(scores.shape[1])[:, None]
    scores -= scores.max(axis=1, keepdims=True)
    own = np.einsum("fki,ki->fi", scores, is_own.astype(float))
    np.exp(np.maximum(scores, -LARGEST_EXPONENT, out=scores), out=scores)
    total = scores.sum(axis=1)
    scores /= total[:, None]
    scores -= is_own
    scores *= weight[:, None]
    return np.asarray(np.vecdot(np.log(total) - own, weight))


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
