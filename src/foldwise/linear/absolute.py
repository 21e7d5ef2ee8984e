"""The absolute and quantile losses over folds and alphas, solved to their optimum.

An L1 penalty is one more absolute deviation for each column. Each alpha is solved on the columns that may be in use
and on the rows near the last fit; the answer is then checked against all the others, and stands only if they agree.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.losses import ABSOLUTE, Kinked, Loss
from foldwise.core.threads import map_threads, one_blas_thread
from foldwise.linear.design import Design, suits_reduction
from foldwise.linear.interior import Deviations, least_deviations
from foldwise.linear.problem import Problem, Solutions

SPARE_COLUMNS = 32
ENTRY_MARGIN = 1e-7
# The method ends near its bounds, not on them. A coefficient this small, in units of the target's spread, is 0.
ZERO = 1e-7
CROSSING = 1e-11  # A row that is on the wrong side by less than this is on the fit.
FEWEST_ROWS_TO_SCREEN = 1500
MOST_NUMBERS_SIDE_BY_SIDE = 2**24  # Each fold at work holds a copy of its rows.
FEWEST_NUMBERS_SIDE_BY_SIDE = 2**16  # Below this, threads only wait for the interpreter.


def absolute_path(problem: Problem, training: Sequence[Ints], loss: Loss = ABSOLUTE) -> Solutions:
    """The fit to each fold's `training` rows under each alpha. Where several fits are optimal, one in their midst.

    >>> X, y = np.arange(5.0)[:, None], np.array([0.0, 2, 4, 6, 1000])
    >>> absolute_path(Problem(X, y, None, np.array([0.0]), 0.0), [np.arange(5)]).coefficients.round(6)
    array([[[2.]]])
    """
    assert isinstance(loss, Kinked)
    with one_blas_thread():
        if FEWEST_NUMBERS_SIDE_BY_SIDE <= problem.X.size <= MOST_NUMBERS_SIDE_BY_SIDE:
            return Solutions.joined(map_threads(lambda rows: _fold_path(problem, loss, rows), training))
        return Solutions.joined([_fold_path(problem, loss, rows) for rows in training])


def _fold_path(problem: Problem, loss: Kinked, rows: Ints) -> Solutions:
    count = len(problem.alphas)
    rates, emphasis = problem.rates(loss, rows)
    centre = float(np.quantile(rates, loss.share_below))
    target = rates - centre
    coefficients, intercepts = np.zeros((count, problem.X.shape[1])), np.zeros(count)
    converged = np.ones(count, dtype=bool)
    unit = float(np.median(np.abs(target[target != 0]))) if target.any() else 0.0
    for penalised in (True, False):
        steps = np.flatnonzero((problem.alphas > 0) == penalised)
        if not len(steps) or not unit:
            continue
        design = Design.of(problem, rows)
        if not penalised or suits_reduction(problem, len(rows)):
            design = design.reduced(penalised)
        total = float(design.weight @ emphasis)
        fold, fit = _FittedRows(design.matrix, target / unit, design.weight * emphasis / total, loss.tilt), None
        l1, l2 = (penalty / (total * loss.steepness) for penalty in (problem.l1, problem.l2 * unit))
        # A standardised column presses with at most this, so one with a larger penalty never enters.
        reach = 1.0 if problem.exposure is None else 2 * float(design.weight @ (emphasis / total) ** 2) ** 0.5
        for step in steps:
            fit = _solve(fold, l1[step] * design.scale, l2[step] * design.scale**2, fit, reach)
            coefficients[step], intercepts[step] = design.restore(fit.point * unit)
            converged[step] = fit.converged
        del design, fold
    return Solutions(coefficients[None], intercepts[None] + centre, converged[None])


@dataclass(frozen=True)
class _FittedRows:
    """A row with the residual r costs `weight * (|r| + tilt * r)`."""

    matrix: Floats
    target: Floats
    weight: Floats
    tilt: float

    def sample(self, rows: Ints) -> "_FittedRows":
        weight = self.weight[rows]
        return replace(self, matrix=self.matrix[rows], target=self.target[rows], weight=weight / weight.sum())


def _solve(rows: _FittedRows, l1: Floats, l2: Floats, last: Deviations | None, reach: float) -> Deviations:
    """Add the columns that press hardest against their penalty, until none that is left out passes it."""
    fit = last or Deviations(np.zeros(len(l1)), np.sign(rows.target), False)
    used, solved = (fit.point != 0) | (l1 == 0), False
    while True:
        pressure = np.abs(((fit.signs + rows.tilt) * rows.weight) @ rows.matrix)
        if solved and not (~used & (pressure > l1 * (1 + ENTRY_MARGIN))).any():
            return fit
        waiting = np.flatnonzero(~used & (l1 < reach))
        nearest = waiting[np.argsort(-pressure[waiting] / l1[waiting], kind="stable")]
        used[nearest[: SPARE_COLUMNS + np.count_nonzero(used) // 2]] = True
        fit, solved = _screened(rows, used, l1, l2, fit.point if last or solved else None), True
        if not len(waiting):
            return fit


def _screened(rows: _FittedRows, used: Bools, l1: Floats, l2: Floats, guess: Floats | None) -> Deviations:
    """Portnoy and Koenker's shortcut: rows far above the fit act as one row, their sum, and so do those far below.

    That can only lower the cost, and leaves it unchanged if they all stay on their sides, which proves the optimum.
    """
    count, width = len(rows.target), np.count_nonzero(used)
    band = int(3 * width + np.sqrt(width) * count ** (2 / 3) / 2)
    sides = np.zeros(count)
    if count < max(FEWEST_ROWS_TO_SCREEN, 2 * band):
        return _merged(rows, sides, used, l1, l2, np.zeros(len(l1)) if guess is None else guess)
    if guess is None:
        sample = np.random.default_rng(0).choice(count, 2 * band, replace=False)
        guess = _merged(rows.sample(sample), sides[sample], used, l1, l2, np.zeros(len(l1))).point
    residual = rows.target - rows.matrix @ guess
    # A fit moves most where the row is far from the centre.
    distance = np.abs(residual) / np.sqrt(np.einsum("ij,ij->i", rows.matrix, rows.matrix))
    near = np.zeros(count, dtype=bool)
    while True:
        near |= distance <= np.partition(distance, band)[band] if 3 * band < 2 * count else True
        sides = np.where(near, 0, np.sign(residual))
        fit = _merged(rows, sides, used, l1, l2, guess)
        crossed = sides * (rows.target - rows.matrix @ fit.point) < -CROSSING
        if near.all() or (fit.converged and not crossed.any()):
            return fit
        if fit.converged and np.count_nonzero(crossed) < band / 4:
            near |= crossed
            band += band // 4
        else:
            band *= 2


def _merged(rows: _FittedRows, sides: Floats, used: Bools, l1: Floats, l2: Floats, guess: Floats) -> Deviations:
    """The optimum in the `used` columns, with the rows of side 1 merged, and those of side -1."""
    near, columns = np.flatnonzero(sides == 0), np.flatnonzero(used)
    members = np.array([sides > 0, sides < 0])
    members = members[members.any(axis=1)]
    sums = members * rows.weight
    penalised = np.flatnonzero(l1[columns])
    penalties = np.zeros((len(penalised), len(columns)))
    penalties[np.arange(len(penalised)), penalised] = l1[columns[penalised]]
    own = rows.matrix[np.ix_(near, columns)]
    own *= rows.weight[near, None]
    matrix = np.concatenate([penalties, own, (sums @ rows.matrix)[:, columns]])
    target = np.concatenate([np.zeros(len(penalised)), rows.target[near] * rows.weight[near], sums @ rows.target])
    lean = rows.tilt * matrix[len(penalised) :].sum(axis=0)
    found = least_deviations(matrix, target, l2[columns], guess[columns], lean)

    _, own_signs, merged_signs = np.split(found.signs, [len(penalised), len(penalised) + len(near)])
    point, signs = np.zeros(len(l1)), merged_signs @ members
    point[columns], signs[near] = found.point, own_signs
    # Of a coefficient and its dual's distance from the bound, one goes to 0: the smaller.
    size, room = np.abs(found.point[penalised]), 1 - np.abs(found.signs[: len(penalised)])
    point[columns[penalised[size < np.minimum(room, ZERO)]]] = 0
    return Deviations(point, signs, found.converged)
