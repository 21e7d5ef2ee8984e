"""One door to the solvers of every loss."""

from collections.abc import Sequence

import numpy as np

from foldwise.core.arrays import Ints
from foldwise.data.splits.folds import Fold
from foldwise.linear.absolute import absolute_path
from foldwise.linear.logistic import log_path
from foldwise.linear.problem import Loss, Problem, Solutions
from foldwise.linear.squared import squared_path

# Folds that go to a solver together. Under leave-one-out there are too many to hold at once.
FOLDS_AT_ONCE = 256


def solve(problem: Problem, loss: Loss, training: Sequence[Ints] | None = None) -> Solutions:
    """The fit to each fold's `training` rows under each alpha. By default there is one fold, of all rows."""
    training = [np.arange(len(problem.y))] if training is None else training
    if loss == "squared":
        return squared_path(problem, [Fold(rows, rows[:0]) for rows in training]).solutions
    return log_path(problem, training) if loss == "log" else absolute_path(problem, training)
