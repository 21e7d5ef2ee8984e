"""The objective and its optimality conditions, written out plainly as the solvers' judge."""

import numpy as np
from scipy.optimize import linprog
from scipy.special import expit, softmax

from foldwise.linear.problem import Problem


def table(loss, rows=120, columns=5, classes=2, seed=0):
    """Correlated columns of different sizes and means, a noisy target, and weights."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(rows, 1))
    scores = X[:, :3] @ rng.normal(size=(min(columns, 3), classes))
    if loss == "log":
        y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1).astype(float)
    else:
        y = 3 + scores[:, 0] + rng.standard_t(3, rows)
    return X * rng.uniform(0.5, 3, columns) + rng.normal(size=columns), y, rng.uniform(0.2, 2, rows)


def folds(rows, count):
    return [np.flatnonzero(np.arange(rows) % count != fold) for fold in range(count)]


def standardised(problem: Problem):
    """The columns as the penalty sees them, the factor to their coefficients, and weights that add up to 1."""
    share = np.ones(len(problem.y)) if problem.weight is None else problem.weight
    share = share / share.sum()
    centred = problem.X - problem.X[0]
    centred -= share @ centred
    spread = np.sqrt(share @ centred**2) if problem.standardize else np.ones(centred.shape[1])
    return centred / np.where(spread > 0, spread, 1), spread, share


def log_violation(problem: Problem, solutions, fold=0):
    """The most by which a fold's fits miss the conditions of the log loss. `problem` holds that fold's rows."""
    Z, spread, share = standardised(problem)
    worst = 0.0
    for step, scores in enumerate(solutions.scores(fold, problem.X)):
        truth = np.eye(problem.n_classes)[problem.y.astype(int)]
        error = (expit(scores) - problem.y)[:, None] if scores.ndim == 1 else softmax(scores, axis=1) - truth
        w = solutions.coefficients[fold, step].reshape(len(spread), -1) * spread[:, None]
        slope = Z.T @ (share[:, None] * error) + problem.l2[step] * w
        missed = np.where(w == 0, np.abs(slope) - problem.l1[step], np.abs(slope + problem.l1[step] * np.sign(w)))
        worst = max(worst, missed.max(), np.abs(share @ error).max())
    return worst


def absolute_violation(problem: Problem, solutions, fold=0, on_the_fit=1e-6):
    """The same for the absolute loss, where a linear program picks the best signs for the rows that the fit meets."""
    Z, spread, share = standardised(problem)
    worst = 0.0
    for step, scores in enumerate(solutions.scores(fold, problem.X)):
        residual, w = problem.y - scores, solutions.coefficients[fold, step] * spread
        pulls = np.c_[np.ones(len(Z)), Z].T * share
        free = np.abs(residual) < on_the_fit
        wanted = np.r_[0, problem.l2[step] * w + problem.l1[step] * np.sign(w)] - pulls[:, ~free] @ np.sign(
            residual[~free]
        )
        slack, ones = np.r_[0, problem.l1[step] * (w == 0)], np.ones((len(pulls), 1))
        found = linprog(
            np.r_[np.zeros(free.sum()), 1],
            A_ub=np.block([[pulls[:, free], -ones], [-pulls[:, free], -ones]]),
            b_ub=np.r_[slack + wanted, slack - wanted],
            bounds=[(-1, 1)] * free.sum() + [(0, None)],
        )
        worst = max(worst, found.fun)
    return worst
