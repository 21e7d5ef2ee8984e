"""A path of alphas by Newton steps, for any loss that has a curvature.

Folds share one design and are solved side by side. Standardising within a fold only reweights its penalty, because
the intercept absorbs the means, so each fold is still exactly the fit to its own rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.threads import one_blas_thread
from foldwise.linear.curvature import Curvature
from foldwise.linear.design import Design, row_pieces, suits_reduction, sum_pieces, warm_up
from foldwise.linear.likelihood import Likelihood
from foldwise.linear.newton import Fit, Search
from foldwise.linear.problem import Problem, varies

# Bounds on the last Newton step, in units of the score. That step is still taken, so the error is smaller again.
# Few rows get the tighter one: there a validation row can lie far outside its fold, which magnifies the error.
PATH_TOLERANCE, FEW_ROWS_TOLERANCE = 3e-6, 7e-7
FEW_ROWS = 20_000
SINGLE_FIT_TOLERANCE = 1e-9
WARM_UP_TOLERANCE = 1e-2
WARM_UP_FACTOR = 4.0
MOST_WARM_UPS = 8
MOST_FOLDS_TOGETHER = 32
MOST_COEFFICIENTS_TOGETHER = 2**25  # Of their Hessians.
# A fold that holds less of a column's variance than this would lose digits in a shared design, so it gets its own.
LEAST_SHARED_VARIANCE = 1e-4


class NewtonPath(ABC):
    """The answer as it is filled in. `coefficients` is folds by alphas by outputs by columns."""

    def __init__(self, problem: Problem, training: Sequence[Ints], outputs: int, intercept: float) -> None:
        self._problem, self._training = problem, training
        shape = len(training), len(problem.alphas)
        on_path = FEW_ROWS_TOLERANCE if len(problem.y) < FEW_ROWS else PATH_TOLERANCE
        self._tolerance = SINGLE_FIT_TOLERANCE if shape == (1, 1) else on_path
        self.coefficients = np.zeros((*shape, outputs, problem.X.shape[1]))
        self.intercepts = np.full((*shape, outputs), intercept)
        self.converged, self.separable = np.ones(shape, dtype=bool), np.zeros(len(training), dtype=bool)

    @abstractmethod
    def has_optimum(self, rows: Ints) -> bool:
        """Whether every output has a finite intercept on these rows."""

    @abstractmethod
    def is_settled(self, fold: int, steps: Ints) -> bool:
        """Whether the fold's targets leave nothing to fit. If so, this writes its intercepts."""

    @abstractmethod
    def start(self, design: Design, rows: Ints, trains: Bools) -> tuple[Likelihood, Floats, Ints]:
        """The likelihood of the fits that `trains` marks among `rows`, their first points, and the outputs scored."""

    def solve(self) -> None:
        """Fill the answer in."""
        problem, count = self._problem, len(self._training)
        hessian = (min(problem.X.shape) * self.intercepts.shape[2]) ** 2
        together = int(np.clip(MOST_COEFFICIENTS_TOGETHER // max(hessian, 1), 1, MOST_FOLDS_TOGETHER))
        penalised = np.flatnonzero(problem.alphas > 0)
        with one_blas_thread():
            for start in range(0, count if len(penalised) else 0, together):
                folds = list(range(start, min(start + together, count)))
                for fold in self._solve_together(folds, penalised) if len(folds) > 1 else folds:
                    self._solve_alone(fold, penalised)
            if len(penalised) < len(problem.alphas):
                for fold in range(count):
                    self._solve_alone(fold, np.flatnonzero(problem.alphas == 0))

    def _solve_together(self, folds: list[int], steps: Ints) -> list[int]:
        """Solve those of `folds` that can share a design, and give back the others."""
        problem = self._problem
        trains = np.zeros((len(folds), len(problem.y)), dtype=bool)
        for marks, fold in zip(trains, folds, strict=True):
            training = self._training[fold]
            marks[training] = True
            repeats = np.count_nonzero(marks) < len(training)
            marks &= self.has_optimum(training) and not repeats and not suits_reduction(problem, len(training))
        rows = np.flatnonzero(trains.any(axis=0))
        if not len(rows):
            return folds
        design, folds_left = Design.of(problem, rows), np.array(folds)[trains.any(axis=1)]
        trains = np.ascontiguousarray(trains[trains.any(axis=1)][:, rows])
        spreads, sound = _spreads(design, trains, problem.X, rows)
        scales = spreads * design.scale if problem.standardize else np.tile(design.scale, (len(trains), 1))
        if shared := folds_left[sound].tolist():
            self._walk(design, rows, shared, trains[sound], scales[sound], spreads[sound] > 0, steps)
        return [fold for fold in folds if fold not in shared]

    def _solve_alone(self, fold: int, steps: Ints) -> None:
        if self.is_settled(fold, steps):
            return
        problem, rows = self._problem, self._training[fold]
        design, penalised = Design.of(problem, rows), bool(problem.alphas[steps[0]] > 0)
        if not penalised or suits_reduction(problem, len(rows)):
            design = design.reduced(penalised)
        trains, usable = np.ones((1, len(rows)), dtype=bool), np.ones((1, len(design.scale)), dtype=bool)
        self._walk(design, rows, [fold], trains, design.scale[None], usable, steps)

    def _walk(
        self, design: Design, rows: Ints, folds: list[int], trains: Bools, scales: Floats, usable: Bools, steps: Ints
    ) -> None:
        likelihood, starts, scored = self.start(design, rows, trains)
        fits = [Fit(likelihood, i, starts[i], scales[i], usable[i], self._problem.l1_ratio) for i in range(len(folds))]

        alphas, wanted = self._problem.alphas[steps], iter(steps)
        schedule = [(0.0, True)] * len(alphas)
        if alphas[0] > 0:
            schedule = warm_up(alphas, _entering_alpha(likelihood, starts), WARM_UP_FACTOR, MOST_WARM_UPS)
        hessians: list[Curvature] = []
        for alpha, kept in schedule:
            tolerance = self._tolerance if kept else WARM_UP_TOLERANCE
            _serve(likelihood, [fit.solve(alpha, tolerance, hessians) for fit in fits])
            if kept:
                step = next(wanted)
                place = np.array(folds)[:, None], step, scored
                self.coefficients[place], self.intercepts[place] = design.restore(np.array([fit.point for fit in fits]))
                self.converged[folds, step] = [fit.converged for fit in fits]
        self.separable[folds] = [fit.separable for fit in fits]


def _serve(likelihood: Likelihood, searches: list[Search]) -> None:
    """Answer the searches' requests, a round at a time, until all have ended."""
    asked = {number: next(search) for number, search in enumerate(searches)}
    while asked:
        numbers = list(asked)
        losses, gradients = likelihood.evaluate(numbers, np.array(list(asked.values())))
        for number, loss, gradient in zip(numbers, losses.tolist(), gradients, strict=True):
            try:
                asked[number] = searches[number].send((loss, gradient))
            except StopIteration:
                del asked[number]


def _entering_alpha(likelihood: Likelihood, starts: Floats) -> float:
    """About where a lasso's first coefficient would enter, were the columns standardised: an easy place to start."""
    return float(np.abs(likelihood.evaluate([0], starts[:1])[1]).max()) * likelihood.unit(0)


def _spreads(design: Design, trains: Bools, X: Floats, rows: Ints) -> tuple[Floats, Bools]:
    """Each fold's SD of the design's columns, exactly 0 where constant, and whether the design can serve that fold."""

    def moments(piece: slice) -> Floats:
        matrix, weight = design.matrix[piece], trains[:, piece] * design.weight[piece]
        return np.array([weight @ matrix, weight @ matrix**2])

    first, second = sum_pieces(moments, row_pieces(*design.matrix.shape))
    variance = second / first[:, :1] - (first / first[:, :1]) ** 2
    variance[:, 0] = 1
    faint = variance < LEAST_SHARED_VARIANCE * np.maximum(second / first[:, :1], 1)
    sound = np.ones(len(trains), dtype=bool)
    for fold in np.flatnonzero(faint.any(axis=1)):
        own = rows[trains[fold]]
        sound[fold] = not any(varies(X[own[0], j], np.ptp(X[own, j])) for j in design.varying[faint[fold, 1:]])
    return np.sqrt(np.where(faint, 0, variance)), sound
