"""One door to the solvers of every loss."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Ints
from foldwise.core.losses import Loss, Shape
from foldwise.data.splits.folds import Fold
from foldwise.linear.absolute import absolute_path
from foldwise.linear.logistic import log_path
from foldwise.linear.problem import Problem, Solutions
from foldwise.linear.signs import signed_path
from foldwise.linear.smooth import smooth_path
from foldwise.linear.squared import squared_path

# Folds that go to a solver together. Under leave-one-out there are too many to hold at once.
FOLDS_AT_ONCE = 256


@dataclass(frozen=True)
class Solver:
    """Fits a path to each fold's training rows, in about `first_sweeps` over them and `sweeps_per_alpha` more."""

    path: Callable[[Problem, Loss, Sequence[Ints]], Solutions]
    first_sweeps: float
    sweeps_per_alpha: float


def _least_squares(problem: Problem, loss: Loss, training: Sequence[Ints]) -> Solutions:
    return squared_path(problem, [Fold(rows, rows[:0]) for rows in training]).solutions


SOLVERS = {
    Shape.QUADRATIC: Solver(_least_squares, 2.0, 0.0),
    Shape.KINKED: Solver(lambda problem, loss, training: absolute_path(problem, training, loss), 10.0, 15.0),
    Shape.CLASS_LIKELIHOOD: Solver(lambda problem, _, training: log_path(problem, training), 15.0, 1.0),
    Shape.SMOOTH: Solver(smooth_path, 15.0, 1.0),
}


def solve(problem: Problem, loss: Loss, training: Sequence[Ints] | None = None) -> Solutions:
    """The fit to each fold's `training` rows under each alpha. By default there is one fold, of all rows."""
    solver = SOLVERS[loss.shape]
    if problem.signs is None:
        return solver.path(problem, loss, [np.arange(len(problem.y))] if training is None else training)
    ahead = len(problem.alphas) if solver.sweeps_per_alpha < solver.first_sweeps else 1
    folds = [problem] if training is None else map(problem.take, training)
    return Solutions.joined([signed_path(fold, loss, lambda free: solve(free, loss), ahead) for fold in folds])
