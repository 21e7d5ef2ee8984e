"""The log loss over folds and alphas, for two classes or more."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.linear.design import Design
from foldwise.linear.likelihood import ClassLikelihood, Likelihood
from foldwise.linear.newton_path import NewtonPath
from foldwise.linear.problem import Problem, Solutions

ABSENT_SCORE = -40.0  # A class with no training row: its probability is below the log loss's clip, and finite.


@dataclass(frozen=True)
class LogSolutions(Solutions):
    """`separable` marks the folds that have no optimum at alpha 0. They are not `converged` there."""

    separable: Bools


def log_path(problem: Problem, training: Sequence[Ints]) -> LogSolutions:
    """The fit to each fold's `training` rows under each alpha.

    >>> X, y = np.array([[0.0], [0], [0], [1], [1], [1]]), np.array([0.0, 0, 1, 0, 1, 1])
    >>> fit = log_path(Problem(X, y, None, np.array([0.0]), 0.0, n_classes=2), [np.arange(6)])
    >>> np.exp(fit.coefficients).round(6)  # The odds rise from 1:2 to 2:1.
    array([[[4.]]])
    """
    path = _ClassPath(problem, training, problem.n_classes, ABSENT_SCORE)
    path.solve()
    coefficients, intercepts = path.coefficients, path.intercepts
    if problem.n_classes == 2:
        return LogSolutions(coefficients[:, :, 1], intercepts[..., 1], path.converged, path.separable)
    return LogSolutions(np.ascontiguousarray(coefficients.swapaxes(2, 3)), intercepts, path.converged, path.separable)


class _ClassPath(NewtonPath):
    """An output for each class. Of two, only the second has a score."""

    def has_optimum(self, rows: Ints) -> bool:
        return len(self._present(rows)) == self._problem.n_classes

    def is_settled(self, fold: int, steps: Ints) -> bool:
        present = self._present(self._training[fold])
        if len(present) == 1:
            self.intercepts[fold, steps, present[0]] = -ABSENT_SCORE * (self._problem.n_classes == 2)
        return len(present) == 1

    def start(self, design: Design, rows: Ints, trains: Bools) -> tuple[Likelihood, Floats, Ints]:
        present, binary = self._present(rows), self._problem.n_classes == 2
        classes = np.searchsorted(present, self._problem.y[rows]).astype(np.int32)
        totals = np.array([np.bincount(classes, design.weight * marks, len(present)) for marks in trains])
        logs = np.log(totals)
        starts = np.zeros((len(trains), 1 if binary else len(present), design.matrix.shape[1]))
        starts[..., 0] = np.diff(logs) if binary else logs - logs.mean(axis=1, keepdims=True)
        likelihood = ClassLikelihood(
            design.matrix, design.weight, trains, totals.sum(axis=1), classes.astype(float), starts.shape[1]
        )
        return likelihood, starts, present[binary:]

    def _present(self, rows: Ints) -> Ints:
        return np.flatnonzero(np.bincount(self._problem.y[rows].astype(np.int32)))
