"""Leave-one-out for least squares and ridge in closed form: ``residual / (1 - leverage)``.

The columns keep the scaling of all rows. The penalty is that of a fit to the other rows, whose weight is less by the
row's own, so that without standardising the answer equals the plain refits.
"""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.core.threads import map_threads, one_blas_thread
from foldwise.data.splits.folds import Fold
from foldwise.linear.moments import Scatter
from foldwise.linear.problem import Problem, Solutions, shares
from foldwise.linear.spectrum import Spectrum
from foldwise.linear.squared import squared_path
from foldwise.linear.training import Tall, Wide, is_wide

# A row whose leverage is nearer to 1 than this, such as the only one of its level, is refitted: the formula is 0 / 0.
LEAST_SLACK = 1e-4
CHUNK_ROWS = 512


@dataclass(frozen=True)
class LeftOut:
    """`residuals` (rows by alphas) are each row's target less the prediction of a fit without it."""

    residuals: Floats
    # The fit to all rows, and its mean squared error.
    solutions: Solutions
    train: Floats


def has_closed_form(problem: Problem) -> bool:
    return not problem.l1.any()


def leave_one_out(problem: Problem) -> LeftOut:
    """For a problem that `has_closed_form`.

    >>> X, y = np.array([[0.0], [1], [2], [3]]), np.array([1.0, 3, 5, 9])
    >>> float(leave_one_out(Problem(X, y, None, np.zeros(1), 0.0)).residuals[3, 0].round(9))
    2.0
    """
    left_out, doubtful = closed_form(problem)
    everyone, rows = np.arange(len(problem.y)), np.flatnonzero(doubtful.any(axis=1))
    if len(rows):
        alphas = doubtful.any(axis=0)
        folds = [Fold(np.delete(everyone, row), everyone[:0]) for row in rows]
        refits = squared_path(replace(problem, alphas=problem.alphas[alphas]), folds).solutions
        for fold, row in enumerate(rows):
            refitted = problem.y[row] - refits.scores(fold, problem.X[[row]])[:, 0]
            left_out.residuals[row, doubtful[row]] = refitted[doubtful[row, alphas]]
    return left_out


def closed_form(problem: Problem) -> tuple[LeftOut, Bools]:
    """The formula's residuals, and which of them must be replaced by a refit's."""
    count = len(problem.y)
    everyone, share = np.arange(count), shares(problem.weight, count)
    residuals, doubtful = np.empty((count, len(problem.alphas))), np.ones((count, len(problem.alphas)), dtype=bool)
    with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
        training = (
            Wide(problem.take(everyone))
            if is_wide(problem)
            else Tall(Scatter.of(problem, everyone), problem.standardize, lambda: problem)
        )
        spectrum = training.spectrum(problem.l2.min() * (1 - share.max())) if training.in_range else None
        if spectrum is None:
            fits = squared_path(problem, [Fold(everyone, everyone[:0])])
            return LeftOut(residuals, fits.solutions, fits.train[0]), doubtful
        scaling, target = training.scaling, problem.y - training.target_mean
        formula = _Formula(spectrum, problem.l2, len(spectrum.values) >= count - 1, problem.weight is None)
        rotation = scaling.factor[:, None] * spectrum.vectors
        solved = spectrum.covariances / (spectrum.values + problem.l2[:, None])

        def sweep(start: int) -> Floats:
            rows = slice(start, start + CHUNK_ROWS)
            rotated = (problem.X[rows] - scaling.mean) @ rotation
            residuals[rows], doubtful[rows] = formula.residuals(rotated, target[rows], share[rows])
            unexplained = target[rows] - rotated @ (spectrum.covariances / floor)
            return np.append(share[rows] @ unexplained**2, share[rows] * unexplained @ rotated)

        # The errors of all alphas follow from that of the least, so that nothing cancels even in a near-perfect fit.
        floor = spectrum.values + problem.l2.min()
        sums = np.sum(map_threads(sweep, range(0, count, CHUNK_ROWS)), axis=0)
        shrunk = spectrum.covariances / floor - solved
        train = sums[0] + 2 * shrunk @ sums[1:] + shrunk**2 @ spectrum.values
        coefficients, intercepts = scaling.restore(solved @ spectrum.vectors.T, training.target_mean)
    fit = Solutions(coefficients[None], intercepts[None], np.ones((1, len(problem.alphas)), dtype=bool))
    return LeftOut(residuals, fit, train), doubtful


@dataclass(frozen=True)
class _Formula:
    spectrum: Spectrum
    l2: Floats
    # Whether least squares passes through every row.
    interpolates: bool
    equal_weights: bool

    def residuals(self, rotated: Floats, target: Floats, share: Floats) -> tuple[Floats, Bools]:
        """For rows along the spectrum's directions; and where the answer is doubtful."""
        values = self.spectrum.values
        fitted, leverage = rotated * self.spectrum.covariances, rotated * rotated
        if self.interpolates:
            # Residual and slack are then both proportional to the penalty, which cancels: no 0 / 0 arises.
            residual, slack = self._damped(fitted / values, share), self._damped(leverage / values, share)
            return residual / (slack * share[:, None]), np.zeros(residual.shape, dtype=bool)
        residual, slack = self._damped(fitted, share), self._damped(leverage, share)
        np.subtract(target[:, None], residual, out=residual)
        slack *= -share[:, None]
        slack += 1 - share[:, None]
        doubtful = slack < LEAST_SLACK
        return np.divide(residual, slack, out=residual, where=~doubtful if doubtful.any() else True), doubtful

    def _damped(self, terms: Floats, share: Floats) -> Floats:
        """Each row's sum over the directions of ``term / (variance + penalty)``, under each alpha."""
        values = self.spectrum.values
        if self.equal_weights:
            return np.asarray(terms @ (1 / (values[:, None] + self.l2 * (1 - share[0]))))
        return np.column_stack([(terms / (values + l2 * (1 - share[:, None]))).sum(axis=1) for l2 in self.l2])
