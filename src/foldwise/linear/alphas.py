"""The automatic grid of alphas: evenly spaced in the logarithm, from a penalty that leaves nothing to a slight one."""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.losses import Kinked, Loss, Shape
from foldwise.core.threads import map_threads, one_blas_thread
from foldwise.linear.moments import CHUNK_ROWS, TASK_ROWS
from foldwise.linear.problem import Problem, exact_mean, shares, varies

# The last L1 penalty as a share of the first. With fewer rows than columns a smaller one only interpolates.
TALL_RANGE = 1e-4
WIDE_RANGE = 1e-2
# The L2 penalty's range, in units of the loss's curvature along one column. The top grows with the columns.
RIDGE_TOP = 100.0
RIDGE_BOTTOM = 1e-4
# The first alpha lies this share above the exact one, so that rounding lets no coefficient in.
# A kinked loss is flat along a coefficient at that very alpha, and needs more.
MARGIN, KINKED_MARGIN = 1e-9, 1e-3


def automatic_alphas(problem: Problem, loss: Loss, count: int) -> Floats:
    """`count` falling alphas for `problem`, whose own are ignored. With an L1 part, the first leaves all at 0.

    >>> from foldwise.core.losses import SQUARED
    >>> X, y = np.array([[-1.0], [1]]), np.array([0.0, 6])
    >>> automatic_alphas(Problem(X, y, None, np.empty(0), 1.0), SQUARED, 3).round(6).tolist()
    [3.0, 0.03, 0.0003]
    """
    rows, columns = problem.X.shape
    share = shares(problem.weight, rows)
    slopes, curvature = _null_model(problem, loss, share)
    largest, spread = 0.0, np.ones(1)
    if problem.l1_ratio > 0 or not problem.standardize:
        gradient, variance = _column_sums(problem.X, slopes, share)
        if (usable := np.isfinite(variance) & varies(problem.X[0], np.sqrt(variance.clip(0)))).any():
            spread = spread if problem.standardize else variance[usable]
            largest = np.max(gradient[usable] / (np.sqrt(variance[usable]) if problem.standardize else 1))
    slight_l2 = RIDGE_BOTTOM * curvature * float(np.median(spread))
    if largest == 0 or problem.l1_ratio == 0:
        return np.geomspace(max(RIDGE_TOP, columns) * curvature * spread.max(), slight_l2, count)
    first = largest / problem.l1_ratio * (1 + (KINKED_MARGIN if loss.shape is Shape.KINKED else MARGIN))
    last = first * (TALL_RANGE if rows > columns else WIDE_RANGE)
    if problem.l1_ratio < 1:
        # The L1 part is in the target's units and the L2 part is not, so a large target needs a longer grid.
        last = min(last, slight_l2 / (1 - problem.l1_ratio) * (TALL_RANGE**-0.5 if rows > columns else 1 / TALL_RANGE))
    return np.geomspace(first, last, count)


def _null_model(problem: Problem, loss: Loss, share: Floats) -> tuple[Floats, float]:
    """With an intercept alone: the loss's slope at each row (a column for each class), and its typical curvature."""
    y = problem.y
    if loss.shape is Shape.QUADRATIC:
        return (y - exact_mean(y, problem.weight))[:, None], 1.0
    if loss.shape is Shape.CLASS_LIKELIHOOD:
        member = (y[:, None] == np.arange(problem.n_classes)).astype(float)
        return member - share @ member, 0.25
    y, emphasis = problem.rates(loss)
    weight = share * emphasis
    if not isinstance(loss, Kinked):
        with np.errstate(divide="ignore"):
            score = np.full(len(y), loss.link.score(loss.best_constant(y, weight))[0])
        return -(emphasis * loss.gradient(y, score))[:, None], float(weight @ loss.curvature(y, score))
    residual = y - np.quantile(y, loss.share_below, weights=weight, method="inverted_cdf")
    slopes, tied = np.sign(residual) + loss.tilt, residual == 0
    slopes[tied] -= weight @ slopes / weight[tied].sum()  # Rows at the quantile take up the balance.
    typical = float(np.average(np.abs(residual), weights=weight)) or 1.0
    return (loss.steepness * emphasis * slopes)[:, None], loss.steepness * float(weight.sum()) / typical


def _column_sums(X: Floats, slopes: Floats, share: Floats) -> tuple[Floats, Floats]:
    """Each column's largest absolute covariance with the slopes, which add up to 0, and its variance."""

    def total(start: int) -> Floats:
        sums = np.zeros((slopes.shape[1] + 2, X.shape[1]))
        for first in range(start, min(start + TASK_ROWS, len(X)), CHUNK_ROWS):
            rows = slice(first, first + CHUNK_ROWS)
            deviation = X[rows] - X[0]
            sums[:-2] += (slopes[rows].T * share[rows]) @ deviation
            sums[-2] += share[rows] @ deviation
            sums[-1] += share[rows] @ np.square(deviation, out=deviation)
        return sums

    # Columns too large to square are the solvers' to report.
    with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
        sums = np.sum(map_threads(total, range(0, len(X), TASK_ROWS)), axis=0)
        return np.abs(sums[:-2]).max(axis=0), sums[-1] - sums[-2] ** 2
