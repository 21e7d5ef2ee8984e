"""The squared loss: every fold and alpha from one pass over the rows.

Centring, scaling and mean imputation are linear maps of a fold's sums, and its errors are quadratic forms in them. So
after the pass nothing touches a row, unless the data is wide or the sums cannot give enough digits.
"""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.threads import map_threads, one_blas_thread
from foldwise.linear.gaps import Gaps
from foldwise.linear.moments import TASK_ROWS, FoldList, FoldScatters, Scatter, pieces, rounds
from foldwise.linear.problem import Problem, Solutions
from foldwise.linear.training import Tall, Wide, is_wide

# An error under this share of the terms that cancel in it is computed from the rows.
NEARLY_EXACT = 1e-7
NO_GAPS = Gaps()


@dataclass(frozen=True)
class SquaredFits:
    """The fits, and their mean squared errors: folds by alphas, NaN for a fold that validates nothing."""

    solutions: Solutions
    train: Floats
    validation: Floats

    @classmethod
    def joined(cls, parts: "list[SquaredFits]") -> "SquaredFits":
        return cls(
            Solutions.joined([part.solutions for part in parts]),
            np.concatenate([part.train for part in parts]),
            np.concatenate([part.validation for part in parts]),
        )


def squared_path(problem: Problem, folds: FoldList, gaps: Gaps = NO_GAPS) -> SquaredFits:
    """The fit to each fold's training rows under each alpha.

    >>> from foldwise.data.splits.folds import Fold
    >>> X, y = np.array([[0.0], [1], [2], [3]]), np.array([1.0, 3, 5, 9])
    >>> fits = squared_path(Problem(X, y, None, np.zeros(1), 0.0), [Fold(np.arange(3), np.array([3]))])
    >>> fits.solutions.coefficients.round(9), fits.validation.round(9)
    (array([[[2.]]]), array([[4.]]))
    """
    parts = []
    with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
        for numbers in rounds(folds, len(problem.y)):
            sums = None if is_wide(problem) else FoldScatters(problem, folds, numbers)
            parts += map_threads(partial(_fit_fold, problem, folds, gaps, sums), numbers)
    return SquaredFits.joined(parts)


def _fit_fold(problem: Problem, folds: FoldList, gaps: Gaps, sums: FoldScatters | None, number: int) -> SquaredFits:
    fold = folds[number]
    own_rows = cache(lambda: gaps.refill_rows(problem, fold.train))
    moments = None if sums is None else sums.training(fold.train)
    training: Tall | Wide
    if moments is None:
        training, moves = Wide(own_rows()[0]), own_rows()[1]
    else:
        if (mapped := gaps.refill_moments(moments)) is None:
            mapped = Scatter.of(own_rows()[0], np.arange(len(fold.train))), own_rows()[1]
        refilled, moves = mapped
        training = Tall(refilled, problem.standardize, lambda: own_rows()[0])
    standardised, converged = _path(training, problem.l1, problem.l2)
    coefficients, intercepts = training.scaling.restore(standardised, training.target_mean)
    gaps.absorb(coefficients, moves)
    fit = Solutions(coefficients[None], intercepts[None], converged[None])
    validation = _errors(problem, fit, fold.validation, None if sums is None else sums.validation(number))
    return SquaredFits(fit, _errors(problem, fit, fold.train, moments)[None], validation[None])


def _path(training: Tall | Wide, l1: Floats, l2: Floats) -> tuple[Floats, Bools]:
    path, converged = np.empty((len(l1), len(training.scaling.mean))), np.ones(len(l1), dtype=bool)
    if not training.in_range:
        return np.full_like(path, np.nan), ~converged
    sparse = l1 > 0
    if sparse.any():
        path[sparse], converged[sparse] = training.sparse_path(l1[sparse], l2[sparse])
    if len(ridge := l2[~sparse]):
        spectrum = training.spectrum(ridge.min())
        path[~sparse] = training.uneven_ridge(ridge) if spectrum is None else spectrum.ridge(ridge)
    return path, converged


def _errors(problem: Problem, fit: Solutions, rows: Ints, moments: Scatter | None) -> Floats:
    """The mean squared error on `rows` under each alpha: the residuals' variance, plus their squared mean."""
    if not len(rows):
        return np.full(len(problem.alphas), np.nan)
    if moments is not None:
        residual = np.column_stack([-fit.coefficients[0], np.ones(len(problem.alphas))])
        errors: Floats = np.einsum("aj,aj->a", residual @ moments.scatter, residual) / moments.weight
        errors += (residual @ moments.mean - fit.intercepts[0]) ** 2
        if (errors > NEARLY_EXACT * (np.abs(residual) @ np.sqrt(moments.variance)) ** 2).all():
            return errors
    total, weight = np.zeros(len(problem.alphas)), 0.0
    used = np.flatnonzero(fit.coefficients[0].any(axis=0))  # In a wide lasso, few.
    for piece in pieces(rows, TASK_ROWS):
        each = np.ones(len(piece)) if problem.weight is None else problem.weight[piece]
        fitted = fit.coefficients[0][:, used] @ problem.X[np.ix_(piece, used)].T + fit.intercepts[0][:, None]
        total += np.square(fitted - problem.y[piece]) @ each
        weight += each.sum()
    return total / weight
