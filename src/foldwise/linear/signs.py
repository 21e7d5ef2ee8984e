"""Coefficients that must keep a sign, by block principal pivoting (Júdice and Pires, 1994) around any solver.

At the optimum each such coefficient either has its sign, or is held at 0 while the loss presses it the other way. So
the unconstrained solver finds it, once the right ones are held.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.losses import Loss, Shape
from foldwise.linear.problem import Problem, Scaling, Solutions, shares

Fit = TypeVar("Fit")

MOST_PIVOTS = 60
# A held coefficient is let go if its slope exceeds its penalty by this share of a row's usual slope.
LEAST_PRESSURE = 1e-6
# Under a kinked loss, a row lies on the fit if its residual is under this share of the usual one.
ON_THE_FIT = 1e-6


def pivoted(
    attempt: Callable[[Bools], tuple[Fit, Bools, Bools]], held: Bools, most: int = MOST_PIVOTS
) -> tuple[Fit, Bools]:
    """A fit whose signs are all right, and the coefficients that it holds at 0.

    `attempt` fits with some held, and says which have the wrong sign and which held ones press to be let go. After
    `most` attempts none is let go any more, so the signs are right even where the optimum was not reached.
    """
    tried: set[bytes] = set()
    singly = False
    while True:
        fit, wrong, pressing = attempt(held)
        tried.add(held.tobytes())
        changes = wrong | (pressing & (most > 0))
        if not changes.any():
            return fit, held
        if not singly and most > 0 and (held ^ changes).tobytes() in tried:
            singly, tried = True, set()
        if singly and most > 0:  # Murty's rule, which cannot go round in circles but for rounding.
            changes = np.arange(len(held)) == np.flatnonzero(changes)[-1]
            most *= (held ^ changes).tobytes() not in tried
        held, most = held ^ changes, most - 1


def signed_path(problem: Problem, loss: Loss, solve: Callable[[Problem], Solutions], ahead: int) -> Solutions:
    """The fit to all rows under each alpha, within `problem.signs`. One call of `solve` takes `ahead` alphas."""
    path, held, fits = _Path(problem, loss, solve, ahead), np.zeros(problem.X.shape[1], dtype=bool), []
    for step in range(len(problem.alphas)):
        fit, held = pivoted(lambda held, step=step: path.attempt(step, held), held)  # type: ignore[misc]
        fits.append(fit)
    return Solutions(*(np.array(part)[None] for part in zip(*fits, strict=True)))


class _Path:
    def __init__(self, problem: Problem, loss: Loss, solve: Callable[[Problem], Solutions], ahead: int) -> None:
        assert problem.signs is not None
        self._problem, self._loss, self._solve, self._ahead = problem, loss, solve, ahead
        self._signs: Ints = problem.signs
        self._scaling = Scaling.of(problem.X, problem.weight, problem.standardize)
        self._y, emphasis = problem.rates(loss)
        self._share = shares(problem.weight, len(problem.y)) * emphasis
        self._solved: dict[tuple[bytes, int], tuple[Floats, float, bool]] = {}

    def attempt(self, step: int, held: Bools) -> tuple[tuple[Floats, float, bool], Bools, Bools]:
        if (held.tobytes(), step) not in self._solved:
            # A constant column gets coefficient 0.
            X, alphas = np.where(held, 0.0, self._problem.X), self._problem.alphas[step : step + self._ahead]
            found = self._solve(replace(self._problem, X=X, alphas=alphas, signs=None))
            fits = zip(np.where(held, 0.0, found.coefficients[0]), found.intercepts[0], found.converged[0], strict=True)
            self._solved |= {(held.tobytes(), later): fit for later, fit in enumerate(fits, step)}
        weights, intercept, _ = fit = self._solved[held.tobytes(), step]
        pressing = held & self._presses(step, weights, intercept) if held.any() else held
        return fit, self._signs * weights < 0, pressing

    def _presses(self, step: int, weights: Floats, intercept: float) -> Bools:
        """Whether the objective would fall as each coefficient left 0 in its own direction."""
        problem, scaling = self._problem, self._scaling
        score = problem.X @ weights + intercept
        slopes = self._share * self._loss.gradient(self._y, score)
        if self._loss.shape is Shape.KINKED:
            slopes = self._balanced(slopes, np.abs(score - self._y), step, weights)
        gradient = (slopes @ problem.X - slopes.sum() * scaling.mean) * scaling.factor
        return np.asarray(-self._signs * gradient > problem.l1[step] + LEAST_PRESSURE * np.abs(slopes).sum())

    def _balanced(self, slopes: Floats, distance: Floats, step: int, weights: Floats) -> Floats:
        """A row on the kink has whatever slope keeps the coefficients that are in use at their optimum."""
        problem, scaling, used = self._problem, self._scaling, weights != 0
        on = distance <= ON_THE_FIT * distance.mean()
        columns = np.column_stack([np.ones(len(on)), (problem.X[:, used] - scaling.mean[used]) * scaling.factor[used]])
        standardised = weights[used] / scaling.factor[used]
        penalty = np.append(0.0, problem.l1[step] * np.sign(standardised) + problem.l2[step] * standardised)
        slopes[on] -= np.linalg.lstsq(columns[on].T, slopes @ columns + penalty)[0]
        return slopes
