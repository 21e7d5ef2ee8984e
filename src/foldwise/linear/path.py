"""The cross-validated path of a penalised linear model."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.errors import InputError, NotConvergedWarning
from foldwise.core.losses import Loss, Shape, find_loss
from foldwise.core.threads import map_threads, one_blas_thread
from foldwise.core.words import say
from foldwise.data.splits.folds import Fold, Folds
from foldwise.linear.alphas import automatic_alphas
from foldwise.linear.arguments import checked_alphas, checked_folds, checked_rows
from foldwise.linear.leave_one_out import has_closed_form, leave_one_out
from foldwise.linear.moments import FoldList, rounds
from foldwise.linear.problem import Problem, Solutions, shares
from foldwise.linear.solve import FOLDS_AT_ONCE, solve
from foldwise.linear.squared import squared_path

DEFAULT_ALPHAS = 100
# Values whose squares are summed while they are in cache.
CHUNK_ROWS = 1024


@dataclass(frozen=True)
class Path:
    """Every array has an entry for each alpha, in the order of `alphas`. Errors are means of the rows' loss.

    `coefficients` (alphas by columns) and `intercepts` are those of the fit to all rows, on the original scale. With
    more than two `classes` they end in an axis of classes; with two, they give the log-odds of the second.

    `cv` is the error over all out-of-fold rows, `se` its standard error as in glmnet, and `folds` each fold's own.
    `converged` says whether every fit under that alpha reached its optimum.
    """

    alphas: Floats
    cv: Floats
    se: Floats
    # Folds by alphas.
    folds: Floats
    coefficients: Floats
    intercepts: Floats
    # Whether every fit under that alpha reached its optimum.
    converged: Bools
    columns: list[str]
    classes: list[Any]

    @property
    def best(self) -> int:
        """The position of the least `cv`. A tie goes to the larger alpha."""
        return int(np.lexsort((-self.alphas, self.cv))[0])

    @property
    def best_alpha(self) -> float:
        """The alpha of the least `cv`."""
        return float(self.alphas[self.best])

    @property
    def one_se_alpha(self) -> float:
        """The largest alpha whose `cv` is within the best one's `se` of the best."""
        return float(self.alphas.max(initial=self.best_alpha, where=self.cv <= (self.cv + self.se)[self.best]))

    def named_coefficients(self, alpha: float | None = None) -> dict[str, Any]:
        """The coefficients by column name under one of `alphas`, by default the best."""
        places = np.flatnonzero(self.alphas == (self.best_alpha if alpha is None else alpha))
        if not len(places):
            raise InputError(say("linear.not_on_path", alpha=alpha))
        return dict(zip(self.columns, self.coefficients[places[0]].tolist(), strict=True))


def cv_path(
    X: ArrayLike,
    y: ArrayLike,
    *,
    loss: str = "squared",
    l1_ratio: float = 1.0,
    alphas: ArrayLike | None = None,
    cv: Any = 10,
    standardize: bool = True,
    weight: ArrayLike | None = None,
    group: ArrayLike | None = None,
    seed: int = 0,
    power: float | None = None,
    quantile: float | None = None,
    exposure: ArrayLike | None = None,
) -> Path:
    """Cross-validate a penalised linear model under each alpha, and fit it to all rows.

    `X` is an array or a frame of finite numbers. `alphas` are the penalties, or how many to choose (100), starting
    where the first coefficient enters. `cv` is a count of folds, shuffled from `seed`, stratified by class and keeping
    each `group` whole; or "loo"; or a scikit-learn splitter or its list of splits. Columns are standardised inside
    each fold, except that leave-one-out for least squares and ridge keeps the scaling of all rows. `power`
    belongs to the Tweedie loss and `quantile` to the quantile loss. With an `exposure`, the coefficients give a rate.

    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 3))
    >>> path = cv_path(X, 2 * X[:, 0] + rng.normal(size=200), alphas=[3.0, 0.3])
    >>> path.best_alpha, [name for name, value in path.named_coefficients().items() if value]
    (0.3, ['x0'])
    """
    minimised = find_loss(loss).given(power=power, quantile=quantile)
    rows = checked_rows(X, y, weight, minimised, l1_ratio, standardize, exposure)
    folds, problem = checked_folds(rows, cv, group, seed), rows.problem
    asked = checked_alphas(DEFAULT_ALPHAS if alphas is None else alphas)
    grid = automatic_alphas(problem, minimised, asked) if isinstance(asked, int) else asked
    rising, order = np.unique(grid, return_inverse=True)
    problem, order = replace(problem, alphas=rising[::-1].copy()), len(rising) - 1 - order

    with one_blas_thread():
        one_out = isinstance(folds, Folds) and folds.scheme == "loo"
        closed = one_out and minimised.shape is Shape.QUADRATIC and has_closed_form(problem)
        scored = _closed_form(problem) if closed else _refitted(problem, minimised, folds)
    if not scored.converged.all():
        message = say("linear.not_converged", count=int((~scored.converged).sum()), total=len(rising))
        warnings.warn(message, NotConvergedWarning, stacklevel=2)
    values = scored.folds if (order == np.arange(len(order))).all() else scored.folds[:, order]
    fit = scored.whole.coefficients[0, order], scored.whole.intercepts[0, order], scored.converged[order]
    return Path(grid, scored.cv[order], scored.se[order], values, *fit, rows.columns, rows.classes)


@dataclass(frozen=True)
class _Scored:
    folds: Floats
    cv: Floats
    se: Floats
    whole: Solutions
    converged: Bools


def _closed_form(problem: Problem) -> _Scored:
    left_out = leave_one_out(problem)
    errors = np.square(left_out.residuals, out=left_out.residuals)
    mean, variance = _mean_and_variance(errors, shares(problem.weight, len(errors)))
    return _Scored(errors, mean, np.sqrt(variance), left_out.solutions, left_out.solutions.converged[0])


def _refitted(problem: Problem, loss: Loss, folds: FoldList) -> _Scored:
    everyone = np.arange(len(problem.y))
    share = shares(problem.weight, len(everyone))
    values, sizes, converged = [], [], []
    for start in range(0, len(folds), FOLDS_AT_ONCE):
        some = [folds[number] for number in range(start, min(start + FOLDS_AT_ONCE, len(folds)))]
        # The fit to all rows rides along with the last folds, as one that validates nothing.
        whole = [Fold(everyone, everyone[:0])] if start + len(some) == len(folds) else []
        solutions, errors = _fold_errors(problem, loss, some + whole, len(some))
        values.append(errors)
        sizes += [share[fold.validation].sum() for fold in some]
        converged.append(solutions.converged.all(axis=0))
    errors, size = np.concatenate(values), np.array(sizes)
    if len(folds) == 1:
        rows = folds[0].validation
        variance = _mean_and_variance(_row_losses(problem, loss, solutions, 0, rows).T, share[rows])[1]
    else:
        repeats = list(rounds(folds, len(everyone)))
        # Splits that overlap at random, as ShuffleSplit's do, are no repeats of a partition.
        if min(map(len, repeats)) < 2 or len(set(map(len, repeats))) > 1:
            repeats = [range(len(folds))]
        variance = np.mean([_mean_and_variance(errors[repeat], size[repeat])[1] for repeat in repeats], axis=0)
    return _Scored(
        errors, size @ errors / size.sum(), np.sqrt(variance), solutions.of_fold(-1), np.all(converged, axis=0)
    )


def _fold_errors(problem: Problem, loss: Loss, folds: Sequence[Fold], scored: int) -> tuple[Solutions, Floats]:
    """The fits of all `folds`, and the validation errors of the first `scored`."""
    if loss.shape is Shape.QUADRATIC:
        fits = squared_path(problem, folds)
        return fits.solutions, fits.validation[:scored]
    solutions = solve(problem, loss, [fold.train for fold in folds])

    def error(number: int) -> Floats:
        rows = folds[number].validation
        weight = None if problem.weight is None else problem.weight[rows]
        return np.asarray(np.average(_row_losses(problem, loss, solutions, number, rows), axis=1, weights=weight))

    return solutions, np.array(map_threads(error, range(scored)))


def _row_losses(problem: Problem, loss: Loss, solutions: Solutions, fold: int, rows: Ints) -> Floats:
    scores, (y, emphasis) = solutions.scores(fold, problem.X[rows]), problem.rates(loss, rows)
    return np.array([emphasis * loss.rows(y, loss.link.prediction(each)) for each in scores])


def _mean_and_variance(values: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Down the first axis: the weighted mean, and its variance as glmnet estimates it."""
    share = weight / weight.sum()
    mean = share @ values
    pieces = (slice(start, start + CHUNK_ROWS) for start in range(0, len(values), CHUNK_ROWS))
    scatter = np.sum([share[piece] @ np.square(values[piece] - mean) for piece in pieces], axis=0)
    return mean, scatter / (len(values) - 1 or np.nan)
