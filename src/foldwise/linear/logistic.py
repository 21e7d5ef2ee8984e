"""The log loss over folds and alphas, for two classes or more.

Folds share one design and are solved side by side. Standardising within a fold only reweights its penalty, because
the intercept absorbs the means, so each fold is still exactly the fit to its own rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.threads import one_blas_thread
from foldwise.linear.curvature import Curvature
from foldwise.linear.design import Design, row_pieces, suits_reduction, sum_pieces, warm_up
from foldwise.linear.likelihood import Likelihood
from foldwise.linear.newton import Fit, Search
from foldwise.linear.problem import Problem, Solutions, varies

# Bounds on the last Newton step, roughly in log-odds. That step is still taken, so the error is smaller again.
# Few rows get the tighter one: there a validation row can lie far outside its fold, which magnifies the error.
PATH_TOLERANCE, FEW_ROWS_TOLERANCE = 3e-6, 7e-7
FEW_ROWS = 20_000
SINGLE_FIT_TOLERANCE = 1e-9
WARM_UP_TOLERANCE = 1e-2
WARM_UP_FACTOR = 4.0
MOST_WARM_UPS = 8
ABSENT_SCORE = -40.0  # A class with no training row: its probability is below the log loss's clip, and finite.
MOST_FOLDS_TOGETHER = 32
MOST_COEFFICIENTS_TOGETHER = 2**25  # Of their Hessians.
# A fold that holds less of a column's variance than this would lose digits in a shared design, so it gets its own.
LEAST_SHARED_VARIANCE = 1e-4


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
    path = _Path(problem, training)
    penalised, together = np.flatnonzero(problem.alphas > 0), _folds_together(problem)
    with one_blas_thread():
        for start in range(0, len(training) if len(penalised) else 0, together):
            folds = list(range(start, min(start + together, len(training))))
            for fold in path.solve_together(folds, penalised) if len(folds) > 1 else folds:
                path.solve_alone(fold, penalised)
        if len(penalised) < len(problem.alphas):
            for fold in range(len(training)):
                path.solve_alone(fold, np.flatnonzero(problem.alphas == 0))
    coefficients, intercepts = path.coefficients, path.intercepts
    if problem.n_classes == 2:
        return LogSolutions(coefficients[:, :, 1], intercepts[..., 1], path.converged, path.separable)
    return LogSolutions(np.ascontiguousarray(coefficients.swapaxes(2, 3)), intercepts, path.converged, path.separable)


def _folds_together(problem: Problem) -> int:
    rows, columns = problem.X.shape
    hessian = min(columns, rows) ** 2 * problem.n_classes**2
    return int(np.clip(MOST_COEFFICIENTS_TOGETHER // max(hessian, 1), 1, MOST_FOLDS_TOGETHER))


class _Path:
    """The answer as it is filled in, with a row of coefficients for each class."""

    def __init__(self, problem: Problem, training: Sequence[Ints]) -> None:
        self._problem, self._training, self._classes = problem, training, problem.y.astype(np.int32)
        shape = len(training), len(problem.alphas)
        on_path = FEW_ROWS_TOLERANCE if len(problem.y) < FEW_ROWS else PATH_TOLERANCE
        self._tolerance = SINGLE_FIT_TOLERANCE if shape == (1, 1) else on_path
        self.coefficients = np.zeros((*shape, problem.n_classes, problem.X.shape[1]))
        self.intercepts = np.full((*shape, problem.n_classes), ABSENT_SCORE)
        self.converged, self.separable = np.ones(shape, dtype=bool), np.zeros(len(training), dtype=bool)

    def solve_together(self, folds: list[int], steps: Ints) -> list[int]:
        """Solve those of `folds` that can share a design, and give back the others."""
        problem = self._problem
        trains = np.zeros((len(folds), len(problem.y)), dtype=bool)
        for marks, fold in zip(trains, folds, strict=True):
            training = self._training[fold]
            marks[training] = True
            repeats = np.count_nonzero(marks) < len(training)
            complete = np.bincount(self._classes[marks], minlength=problem.n_classes).all()
            marks &= complete and not repeats and not suits_reduction(problem, len(training))
        rows = np.flatnonzero(trains.any(axis=0))
        if not len(rows):
            return folds
        design, folds_left = Design.of(problem, rows), np.array(folds)[trains.any(axis=1)]
        trains = np.ascontiguousarray(trains[trains.any(axis=1)][:, rows])
        spreads, sound = _spreads(design, trains, problem.X, rows)
        scales = spreads * design.scale if problem.standardize else np.tile(design.scale, (len(trains), 1))
        shared, present = folds_left[sound].tolist(), np.arange(problem.n_classes)
        if shared:
            self._walk(
                design, self._classes[rows], present, shared, trains[sound], scales[sound], spreads[sound] > 0, steps
            )
        return [fold for fold in folds if fold not in shared]

    def solve_alone(self, fold: int, steps: Ints) -> None:
        problem, rows = self._problem, self._training[fold]
        counts = np.bincount(self._classes[rows], minlength=problem.n_classes)
        present, classes = np.flatnonzero(counts), (np.cumsum(counts > 0, dtype=np.int32) - 1)[self._classes[rows]]
        if len(present) == 1:
            self.intercepts[fold, steps, present[0]] = -ABSENT_SCORE * (problem.n_classes == 2)
            return
        design, penalised = Design.of(problem, rows), bool(problem.alphas[steps[0]] > 0)
        if not penalised or suits_reduction(problem, len(rows)):
            design = design.reduced(penalised)
        trains, usable = np.ones((1, len(rows)), dtype=bool), np.ones((1, len(design.scale)), dtype=bool)
        self._walk(design, classes, present, [fold], trains, design.scale[None], usable, steps)

    def _walk(
        self,
        design: Design,
        classes: Ints,
        present: Ints,
        folds: list[int],
        trains: Bools,
        scales: Floats,
        usable: Bools,
        steps: Ints,
    ) -> None:
        problem, binary = self._problem, self._problem.n_classes == 2
        totals = np.array([np.bincount(classes, design.weight * marks, len(present)) for marks in trains])
        logs = np.log(totals)
        starts = np.zeros((len(folds), 1 if binary else len(present), design.matrix.shape[1]))
        starts[..., 0] = np.diff(logs) if binary else logs - logs.mean(axis=1, keepdims=True)
        likelihood = Likelihood(design.matrix, classes, starts.shape[1], design.weight, trains, totals.sum(axis=1))
        fits = [Fit(likelihood, i, starts[i], scales[i], usable[i], problem.l1_ratio) for i in range(len(folds))]

        alphas, wanted = problem.alphas[steps], iter(steps)
        schedule = [(0.0, True)] * len(alphas)
        if alphas[0] > 0:
            schedule = warm_up(alphas, _entering_alpha(likelihood, starts), WARM_UP_FACTOR, MOST_WARM_UPS)
        scored = [1] if binary else present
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
    return float(np.abs(likelihood.evaluate([0], starts[:1])[1]).max())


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
