"""Textbook gradient descent, to be read and watched rather than to be fast.

A step at rate r is `w ← (1 - r·l2) w - r ∇J`, followed by soft-thresholding at `r·l1`. It starts from the best
constant, on centred columns.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.losses import Deviance, Kinked, Loss, Shape
from foldwise.core.threads import one_blas_thread
from foldwise.core.words import say
from foldwise.linear.absolute import absolute_path
from foldwise.linear.design import Design
from foldwise.linear.likelihood import ClassLikelihood
from foldwise.linear.penalty import Penalty
from foldwise.linear.problem import Problem, Solutions

MOST_STEPS = 100_000
TOLERANCE = 1e-9
BLOWN_UP = 1e12  # Times the first cost.
RISE = 1e-9  # A relative rise of the cost that is more than rounding.
WINDOW = 200  # The steps over which the cost's trend is judged.
ACCEPTED_EXCESS = 1e-5  # Of the absolute loss's cost over its optimum, relative to the first cost.


@dataclass(frozen=True)
class Descent:
    """One fold and one alpha. `costs` holds the cost, penalty included, at the start and after each step."""

    solution: Solutions
    costs: Floats
    rate: float


@dataclass(frozen=True)
class Objective:
    """`loss` gives the mean loss and its gradient, whose slope is at most `curvature`. Column 0 is the intercept."""

    loss: Callable[[Floats], tuple[float, Floats]]
    start: Floats
    curvature: float
    penalty: Penalty

    @classmethod
    def of(cls, problem: Problem, loss: Loss, matrix: Floats, weight: Floats) -> "Objective":
        (y, emphasis), penalised = problem.rates(loss), np.append(0.0, np.ones(matrix.shape[1] - 1))
        weight = weight * emphasis
        start = np.zeros((problem.n_classes if problem.n_classes > 2 else 1, matrix.shape[1]))
        curvature = float(np.linalg.norm(matrix * np.sqrt(weight)[:, None], 2) ** 2)
        if loss.shape is Shape.CLASS_LIKELIHOOD:
            classes = y.astype(np.int32)
            logs = np.log(np.maximum(np.bincount(classes, weight, problem.n_classes), np.finfo(float).eps))
            start[:, 0] = np.diff(logs) if problem.n_classes == 2 else logs - logs.mean()
            curvature /= 4 if problem.n_classes == 2 else 2
            likelihood = ClassLikelihood(matrix, weight, np.ones((1, len(y)), dtype=bool), np.ones(1), y, len(start))
        elif isinstance(loss, Kinked):
            start[0, 0] = np.quantile(y, loss.share_below, weights=weight, method="inverted_cdf")
            # That of the parabola through a typical residual.
            curvature /= np.average(np.abs(y - start[0, 0]), weights=weight) or 1
        else:
            start[0, :1] = loss.link.score(loss.best_constant(y, weight))
            # A row's score goes from the constant towards its own target.
            ends = start[0, 0], loss.link.score(y.max(keepdims=True))[0]
            curvature *= max(loss.curvature(y, np.full(len(y), score)).max() for score in ends)

        def value_and_gradient(point: Floats) -> tuple[float, Floats]:
            if loss.shape is Shape.CLASS_LIKELIHOOD:
                losses, gradients = likelihood.evaluate([0], point[None])
                return float(losses[0]), gradients[0]
            cost, slope = loss.cost_and_gradient(y, matrix @ point[0])
            return float(weight @ cost), ((weight * slope) @ matrix)[None]

        return cls(value_and_gradient, start, curvature, Penalty.of(problem.alphas[0], problem.l1_ratio, penalised))

    @property
    def safe_rate(self) -> float:
        """At this rate, a smooth cost falls with every step."""
        return 1 / (self.curvature + float(self.penalty.l2.max()))

    def cost(self, point: Floats) -> tuple[float, Floats]:
        """The cost with its penalty, and the gradient without."""
        loss, gradient = self.loss(point)
        return loss + self.penalty.value(point), gradient

    def step(self, point: Floats, gradient: Floats, rate: float) -> Floats:
        moved = (1 - rate * self.penalty.l2) * point - rate * gradient
        return np.asarray(np.sign(moved) * np.maximum(np.abs(moved) - rate * self.penalty.l1, 0))


def descend(
    problem: Problem, loss: Loss, rate: float | None = None, most_steps: int | None = None, tol: float | None = None
) -> Descent:
    """Descend to the optimum for the first of `problem.alphas`. With no `rate`, take one that cannot diverge."""
    # Where only the residual matters the target is centred, or a large mean would round the steps away.
    shifts = loss.shape in (Shape.QUADRATIC, Shape.KINKED) and problem.exposure is None
    centre = float(np.median(problem.y)) if shifts else 0.0
    problem = replace(problem, y=problem.y - centre)
    with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
        design = Design.of(problem, np.arange(len(problem.y)))
        size = np.ones(len(design.scale)) if problem.standardize else np.append(1, design.spread)
        objective = Objective.of(problem, loss, design.matrix * size, design.weight)
        walk = _Walk(objective, rate or objective.safe_rate, most_steps or MOST_STEPS)
        if loss.shape is Shape.KINKED:
            point = walk.with_falling_rate(tol or TOLERANCE)
            converged = walk.costs[-1] - _least_cost(problem, loss, design, size) <= ACCEPTED_EXCESS * walk.costs[0]
        else:
            point, converged = walk.at_one_rate(tol or TOLERANCE, size * _slope_unit(problem, loss, design), loss)
    coefficients, intercepts = design.restore(point * size)
    if len(point) > 1:
        coefficients, intercepts = coefficients.T[None], intercepts[None]
    solution = Solutions(coefficients[None], intercepts[None] + centre, np.array([[converged]]))
    return Descent(solution, np.array(walk.costs), walk.rate)


class _Walk:
    def __init__(self, objective: Objective, rate: float, most_steps: int) -> None:
        self.objective, self.rate, self.most_steps = objective, rate, most_steps
        self.costs: list[float] = []

    def at_one_rate(self, tol: float, size: Floats, loss: Loss) -> tuple[Floats, bool]:
        point = self.objective.start
        gradient = self._record(point)
        # Slopes are judged on standardised columns and target, so that small units cannot pass for convergence.
        limit = tol * size * (np.sqrt(2 * self.costs[0]) if loss.shape is Shape.QUADRATIC else 1)
        while not (self.objective.penalty.imbalance(point, gradient) <= limit).all():
            if len(self.costs) > self.most_steps:
                recent = np.array(self.costs[-WINDOW:])
                if (np.diff(recent) > RISE * self.costs[0]).any():
                    raise self._diverged()
                return point, False
            point = self.objective.step(point, gradient, self.rate)
            gradient = self._record(point)
        return point, True

    def with_falling_rate(self, tol: float) -> Floats:
        """At a kink the gradient does not shrink, so the rate must: it halves whenever the cost has stopped falling."""
        point, rate, before = self.objective.start, self.rate, np.inf
        gradient = self._record(point)
        while len(self.costs) <= self.most_steps and rate > tol * min(self.rate, self.objective.safe_rate):
            for _ in range(min(WINDOW, self.most_steps + 1 - len(self.costs))):
                point = self.objective.step(point, gradient, rate)
                gradient = self._record(point)
            level = float(np.mean(self.costs[-WINDOW:]))
            rate, before = (rate / 2, np.inf) if level >= before else (rate, level)
        return point

    def _record(self, point: Floats) -> Floats:
        cost, gradient = self.objective.cost(point)
        self.costs.append(cost)
        if not cost <= BLOWN_UP * self.costs[0]:
            raise self._diverged()
        return gradient

    def _diverged(self) -> InputError:
        facts = {"first": self.costs[0], "last": self.costs[-1], "steps": len(self.costs) - 1}
        return InputError(say("solver.diverged", rate=self.rate, safe=self.objective.safe_rate, **facts))


def _slope_unit(problem: Problem, loss: Loss, design: Design) -> float:
    """A deviance's slopes grow with the target's units."""
    if not isinstance(loss, Deviance):
        return 1.0
    y, emphasis = problem.rates(loss)
    return float(design.weight @ emphasis * loss.typical_curvature(y, design.weight * emphasis, 0.0))


def _least_cost(problem: Problem, loss: Loss, design: Design, size: Floats) -> float:
    """A kinked loss has no gradient that vanishes at its optimum, so the exact solver is the judge."""
    exact = absolute_path(problem, [np.arange(len(problem.y))], loss)
    slopes = np.abs(exact.coefficients[0, 0, design.varying]) * design.spread / size[1:]
    y, emphasis = problem.rates(loss)
    error = design.weight * emphasis @ loss.rows(y, exact.scores(0, problem.X)[0])
    return float(error + slopes @ (problem.l1[0] + problem.l2[0] / 2 * slopes))
