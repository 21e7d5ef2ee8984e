"""Any smooth loss of one score, over folds and alphas. A new loss needs no solver of its own."""

from collections.abc import Sequence

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.losses import Deviance, Loss
from foldwise.core.words import say
from foldwise.linear.design import Design
from foldwise.linear.likelihood import DevianceLikelihood, Likelihood, SmoothLikelihood
from foldwise.linear.newton_path import NewtonPath
from foldwise.linear.problem import Problem, Solutions

# Stands for a score of minus infinity, as when every count is 0.
LEAST_SCORE = -40.0


def smooth_path(problem: Problem, loss: Loss, training: Sequence[Ints]) -> Solutions:
    """The fit to each fold's `training` rows under each alpha, on the scale of the loss's link."""
    if len(rows := np.flatnonzero(~loss.admits(problem.y))):
        facts = {"value": problem.y[rows[0]], "row": int(rows[0]), "loss": loss.name, "admitted": loss.admitted}
        raise InputError(say("losses.not_admitted_at", **facts))
    path = _SmoothPath(problem, training, loss)
    path.solve()
    return Solutions(path.coefficients[:, :, 0], path.intercepts[..., 0], path.converged)


class _SmoothPath(NewtonPath):
    def __init__(self, problem: Problem, training: Sequence[Ints], loss: Loss) -> None:
        super().__init__(problem, training, 1, 0.0)
        self._loss = loss
        self._y, self._emphasis = problem.rates(loss)

    def has_optimum(self, rows: Ints) -> bool:
        return bool(np.ptp(self._y[rows]) > 0)

    def is_settled(self, fold: int, steps: Ints) -> bool:
        rows = self._training[fold]
        if settled := not self.has_optimum(rows):
            self.intercepts[fold, steps] = self._constant_score(self._y[rows], None)
        return settled

    def start(self, design: Design, rows: Ints, trains: Bools) -> tuple[Likelihood, Floats, Ints]:
        y, weight = self._y[rows], design.weight * self._emphasis[rows]
        starts = np.zeros((len(trains), 1, design.matrix.shape[1]))
        starts[:, 0, 0] = [self._constant_score(y[marks], weight[marks]) for marks in trains]
        likelihood = SmoothLikelihood(design.matrix, weight, trains, trains @ design.weight, self._loss, y)
        if isinstance(self._loss, Deviance):
            likelihood = DevianceLikelihood.of(likelihood, self._loss, starts)
        return likelihood, starts, np.zeros(1, dtype=np.intp)

    def _constant_score(self, y: Floats, weight: Floats | None) -> float:
        with np.errstate(divide="ignore"):
            return float(
                np.nan_to_num(self._loss.link.score(self._loss.best_constant(y, weight))[0], neginf=LEAST_SCORE)
            )
