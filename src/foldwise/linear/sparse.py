"""Ridge fits to a sparse design, under any loss, by L-BFGS (Nocedal, 1980)."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.losses import Loss
from foldwise.linear.signs import pivoted

MEMORY = 6
# The fit ends when so many steps together have gained less than the tolerance's share of the objective.
PATIENCE = 3
MOST_STEPS = 500
LEAST_STEP = 1e-10
LEAST_SHARE = 1e-9
# A fit that is cut short has rough slopes, so the weights that it holds at 0 are revised once for so many steps.
STEPS_PER_PIVOT = 12


@dataclass(frozen=True)
class SparseFit:
    """`weights` is columns by scores: one score, or one for each of more than two classes."""

    weights: Floats
    intercept: Floats
    converged: bool


class SparseProblem:
    """Rows of a SciPy CSR matrix and their target. The columns are centred in the algebra, so that they stay sparse.

    `signs` are as those of a dense `Problem`.
    """

    def __init__(
        self, Z: Any, y: Floats, weight: Floats | None, loss: Loss, n_classes: int, signs: Ints | None = None
    ) -> None:
        self.Z, self.y, self.loss, self.signs = Z, y, loss, signs
        self.share = np.full(len(y), 1 / len(y)) if weight is None else weight / weight.sum()
        self.means = Z.T @ self.share
        self.variances = np.maximum(Z.power(2).T @ self.share - self.means**2, 0.0)
        constant = loss.best_constant(y, weight, n_classes)
        if n_classes:
            constant = np.clip(constant, LEAST_SHARE, 1 - LEAST_SHARE)
        self.constant = np.ravel(loss.link.score(constant[None] if n_classes > 2 else constant))
        spread = float(np.mean(constant * (1 - constant))) if n_classes else float(np.var(y))
        self.curvature = loss.typical_curvature(y, weight, spread) if spread > 0 else 1.0

    def solve(
        self, penalty: Floats, start: SparseFit | None = None, tolerance: float = 1e-12, steps: int = MOST_STEPS
    ) -> SparseFit:
        """Minimise the mean cost plus half of each weight's square times its `penalty`, which must be positive."""
        if (signs := self.signs) is None:
            return self._descend(penalty, start, tolerance, steps, np.zeros(len(penalty), dtype=np.bool_))

        def attempt(held: Bools) -> tuple[SparseFit, Bools, Bools]:
            nonlocal start
            start = self._descend(penalty, start, tolerance, steps, held)
            score = self.Z @ start.weights + start.intercept
            slopes = self.loss.gradient(self.y, score[:, 0])[:, None]
            return start, signs * start.weights[:, 0] < 0, held & (signs * self._gradient(slopes)[:-1, 0] < 0)

        held = (signs != 0) & (False if start is None else start.weights[:, 0] == 0)
        return pivoted(attempt, held, steps // STEPS_PER_PIVOT)[0]

    def _descend(
        self, penalty: Floats, start: SparseFit | None, tolerance: float, steps: int, held: Bools
    ) -> SparseFit:
        """The `held` weights stay at 0."""
        # The intercept is the last row. Each row's scale is its own curvature, which is most of the conditioning.
        penalty = np.append(penalty, 0.0)[:, None]
        inverse = 1 / (self.curvature * np.append(self.variances, 1.0)[:, None] + penalty)
        inverse[:-1][held] = 0
        point = np.zeros((len(penalty), len(self.constant)))
        point[-1] = self.constant
        if start is not None:
            point[:-1], point[-1] = start.weights, start.intercept + self.means @ start.weights
            point[:-1][held] = 0
        score = self._scores(point)
        value, slopes = self._objective(point, score, penalty)
        gradient, values = self._gradient(slopes) + penalty * point, [value]
        history: deque[tuple[Floats, Floats, float]] = deque(maxlen=MEMORY)
        for _ in range(steps):
            direction = _direction(gradient, history, inverse)
            along, descent, step = self._scores(direction), np.vdot(gradient, direction), 1.0
            while step > LEAST_STEP:
                value, slopes = self._objective(point + step * direction, score + step * along, penalty)
                if value <= values[-1] + 1e-4 * step * descent:
                    break
                step /= 4
            else:
                break
            point, score, before = point + step * direction, score + step * along, gradient
            gradient = self._gradient(slopes) + penalty * point
            if (bend := float(np.vdot(gradient - before, direction)) * step) > 0:
                history.append((step * direction, gradient - before, bend))
            values.append(value)
            if len(values) > PATIENCE and values[-1 - PATIENCE] - value <= tolerance * abs(value):
                break
        return SparseFit(point[:-1], point[-1] - self.means @ point[:-1], len(values) <= steps)

    def _scores(self, point: Floats) -> Floats:
        return np.asarray(self.Z @ point[:-1] + (point[-1] - self.means @ point[:-1]))

    def _objective(self, point: Floats, score: Floats, penalty: Floats) -> tuple[float, Floats]:
        with np.errstate(over="ignore", invalid="ignore"):  # A step that is too long is merely refused.
            costs, slopes = self.loss.cost_and_gradient(self.y, score if score.shape[1] > 1 else score[:, 0])
            return float(self.share @ costs + np.vdot(penalty * point, point) / 2), slopes.reshape(score.shape)

    def _gradient(self, slopes: Floats) -> Floats:
        weighted = slopes * self.share[:, None]
        total = self.share @ slopes
        return np.vstack([self.Z.T @ weighted - np.outer(self.means, total), total])


def _direction(gradient: Floats, history: deque[tuple[Floats, Floats, float]], inverse: Floats) -> Floats:
    direction, parts = -gradient, []
    for moved, turned, bend in reversed(history):
        parts.append(np.vdot(moved, direction) / bend)
        direction -= parts[-1] * turned
    direction *= inverse
    if history:
        _, turned, bend = history[-1]
        direction *= bend / np.vdot(turned, inverse * turned)
    for (moved, turned, bend), part in zip(history, reversed(parts), strict=True):
        direction += (part - np.vdot(turned, direction) / bend) * moved
    return direction
