"""The squared loss: every fold and alpha from one pass over the rows.

Centring, scaling and mean imputation are linear maps of a fold's sums, and its errors are quadratic forms in them. So
after the pass nothing touches a row, unless the data is wide or the sums cannot give enough digits.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from foldwise.arrays import Bools, Floats, Ints
from foldwise.linear.gaps import Gaps, exact_mean
from foldwise.linear.moments import TASK_ROWS, FoldList, FoldMoments, Moments, pieces, rounds
from foldwise.linear.problem import Problem, Scaling, Solutions
from foldwise.linear.quadratic import quadratic_path
from foldwise.linear.spectrum import Centred, Spectrum, tall_spectrum, uneven_ridge, wide_spectrum
from foldwise.linear.working_set import working_set_path
from foldwise.threads import map_threads, one_blas_thread

# Up to so many columns the sums are cheap, however few the rows are.
FEW_COLUMNS = 400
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

    >>> from foldwise.splits.folds import Fold
    >>> X, y = np.array([[0.0], [1], [2], [3]]), np.array([1.0, 3, 5, 9])
    >>> fits = squared_path(Problem(X, y, None, np.zeros(1), 0.0), [Fold(np.arange(3), np.array([3]))])
    >>> fits.solutions.coefficients.round(9), fits.validation.round(9)
    (array([[[2.]]]), array([[4.]]))
    """
    parts = []
    with one_blas_thread():
        for numbers in rounds(folds, len(problem.y)):
            sums = None if is_wide(problem) else FoldMoments(problem, folds, numbers)
            parts += map_threads(partial(_fit_fold, problem, folds, gaps, sums), numbers)
    return SquaredFits.joined(parts)


def is_wide(problem: Problem) -> bool:
    return problem.X.shape[1] > max(len(problem.y), FEW_COLUMNS)


class Tall:
    """Training rows, known by their sums."""

    def __init__(self, moments: Moments, standardize: bool, source: Callable[[], Problem]) -> None:
        scaling = Scaling.of_variance(moments.mean[:-1], moments.variance[:-1], standardize)
        self.rows = Centred(scaling, moments.mean[-1], source)
        self.gram = moments.scatter[:-1, :-1] / moments.weight * scaling.factor * scaling.factor[:, None]
        self.linear = moments.scatter[-1, :-1] / moments.weight * scaling.factor

    def sparse_path(self, l1: Floats, l2: Floats) -> tuple[Floats, Bools]:
        return quadratic_path(self.gram, self.linear, l1, l2, np.zeros(len(self.linear)))

    def spectrum(self, least_l2: float) -> Spectrum | None:
        return tall_spectrum(self.gram, self.linear, least_l2, self.rows)


class Wide:
    """Training rows that are fewer than their columns."""

    def __init__(self, own: Problem) -> None:
        self.rows = Centred(Scaling.of(own.X, own.weight, own.standardize), exact_mean(own.y, own.weight), lambda: own)
        self.Z, self.y = next(self.rows.blocks(len(own.y)))

    def sparse_path(self, l1: Floats, l2: Floats) -> tuple[Floats, Bools]:
        return working_set_path(self.Z, self.y, l1, l2)

    def spectrum(self, least_l2: float) -> Spectrum | None:
        return wide_spectrum(self.Z, self.y)


def _fit_fold(problem: Problem, folds: FoldList, gaps: Gaps, sums: FoldMoments | None, number: int) -> SquaredFits:
    fold = folds[number]
    own_rows = cache(lambda: gaps.refill_rows(problem, fold.train))
    moments = None if sums is None else sums.training(fold.train)
    training: Tall | Wide
    if moments is None:
        training, moves = Wide(own_rows()[0]), own_rows()[1]
    else:
        refilled, moves = gaps.refill_moments(moments) or (
            Moments.of(own_rows()[0], np.arange(len(fold.train))),
            own_rows()[1],
        )
        training = Tall(refilled, problem.standardize, lambda: own_rows()[0])
    standardised, converged = _path(training, problem.l1, problem.l2)
    coefficients, intercepts = training.rows.scaling.restore(standardised, training.rows.target_mean)
    gaps.absorb(coefficients, moves)
    fit = Solutions(coefficients[None], intercepts[None], converged[None])
    validation = _errors(problem, fit, fold.validation, None if sums is None else sums.validation(number))
    return SquaredFits(fit, _errors(problem, fit, fold.train, moments)[None], validation[None])


def _path(training: Tall | Wide, l1: Floats, l2: Floats) -> tuple[Floats, Bools]:
    path, converged = np.empty((len(l1), len(training.rows.scaling.mean))), np.ones(len(l1), dtype=bool)
    sparse = l1 > 0
    if sparse.any():
        path[sparse], converged[sparse] = training.sparse_path(l1[sparse], l2[sparse])
    if len(ridge := l2[~sparse]):
        spectrum = training.spectrum(ridge.min())
        path[~sparse] = uneven_ridge(*training.rows.triangle(), ridge) if spectrum is None else spectrum.ridge(ridge)
    return path, converged


def _errors(problem: Problem, fit: Solutions, rows: Ints, moments: Moments | None) -> Floats:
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
    for piece in pieces(rows, TASK_ROWS):
        each = np.ones(len(piece)) if problem.weight is None else problem.weight[piece]
        total += np.square(fit.scores(0, problem.X[piece]) - problem.y[piece]) @ each
        weight += each.sum()
    return total / weight
