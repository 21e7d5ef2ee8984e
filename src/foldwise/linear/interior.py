"""Least absolute deviations with a ridge, by Mehrotra's primal-dual interior-point method.

The dual gives each row a number u in [-1, 1], the sign of its residual unless that is 0, with
`Aᵀu + lean = ridge * x`. The residual is split as `above - below`, and the gap `above·(1 - u) + below·(1 + u)` bounds
the distance to the optimal cost. Tied and duplicated rows, which stall a simplex method, make no difference here.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from foldwise.core.arrays import Floats
from foldwise.core.jit import vector_kernel

MOST_STEPS = 150
# The gap that is aimed at, and the one that still counts as the optimum where rounding stops the steps. Both are
# relative to the cost, or to 1 if that is less: a wild target must not loosen them.
AIMED_GAP = 1e-11
ACCEPTED_GAP = 1e-7
SMALLEST_COST = 1e-4
ACCEPTED_IMBALANCE = 1e-7
REFINED_IMBALANCE, ROUGH_IMBALANCE = 1e-11, 1e-5
SHARE_TO_BOUNDARY = 0.9995
DAMPINGS = (1e-15, 1e-13, 1e-10)


@dataclass(frozen=True)
class Deviations:
    """The minimiser, and the dual number of each row."""

    point: Floats
    signs: Floats
    converged: bool


def least_deviations(
    matrix: Floats, target: Floats, ridge: Floats, start: Floats, lean: Floats | float = 0.0
) -> Deviations:
    """Minimise `sum(|target - matrix @ x|) - lean @ x + ridge @ x² / 2`, where the cost at 0 is meant to be about 1.

    >>> least_deviations(np.ones((3, 1)), np.array([0.0, 0.2, 0.9]), np.zeros(1), np.zeros(1)).point.round(9)
    array([0.2])
    """
    point, count, linear = start.copy(), len(target), not ridge.any()
    state = _centre(target - matrix @ point)
    parts, room = state[:2], state[2:]  # above and below; 1 - u and 1 + u
    best, least = Deviations(point, np.zeros(count), False), np.inf
    for _ in range(MOST_STEPS):
        residual, signs = target - matrix @ point, (room[1] - room[0]) / 2
        imbalance, gap = signs @ matrix + lean - ridge * point, float(np.vdot(parts, room))
        size = min(max(np.abs(residual).sum(), SMALLEST_COST), 1)
        error = max(gap / size, np.abs(imbalance).max() * ACCEPTED_GAP / ACCEPTED_IMBALANCE)
        if error < least:
            best, least = Deviations(point, signs, bool(error <= ACCEPTED_GAP)), error
        if not gap > AIMED_GAP * size * (1 if best.converged else SMALLEST_COST):
            break
        weight = 1 / (parts[0] / room[0] + parts[1] / room[1])
        factor = _factor(matrix, weight, ridge)
        if factor is None:
            break
        # The predictor aims at a gap of 0. How far it gets sets the corrector's aim.
        aims, moves = np.zeros((2, count)), np.empty((3, count))
        for correcting in (False, True):
            pull = weight * (residual - aims[0] + aims[1])
            step = dpotrs(factor, imbalance + pull @ matrix, lower=True)[0]
            moves[2] = pull - weight * (matrix @ step)
            if correcting and REFINED_IMBALANCE < np.abs(imbalance).max() < ROUGH_IMBALANCE:
                # The normal equations square the condition number. Solving again for what is left restores the balance.
                more = dpotrs(factor, imbalance + moves[2] @ matrix - ridge * step, lower=True)[0]
                step += more
                moves[2] -= weight * (matrix @ more)
            primal, dual = _complete(state, aims, moves)
            if not correcting:
                _aim(state, moves, min(primal, 1.0), min(dual, 1.0), gap, aims)
        primal, dual = min(SHARE_TO_BOUNDARY * primal, 1), min(SHARE_TO_BOUNDARY * dual, 1)
        if not linear:  # The ridge ties the two sides together.
            primal = dual = min(primal, dual)
        point = point + primal * step
        parts += primal * moves[:2]
        room[0] -= dual * moves[2]
        room[1] += dual * moves[2]
    return best


def _centre(residual: Floats) -> Floats:
    """The state in which every row has the same share of the gap."""
    size = np.abs(residual)
    share = max(float(np.partition(size, 3 * len(size) // 4)[3 * len(size) // 4]), SMALLEST_COST / len(size))
    lesser = (share + share**2 / (np.hypot(size, share) + size)) / 2
    parts = lesser + np.maximum([residual, -residual], 0)
    return np.concatenate([parts, share / parts])


def _factor(matrix: Floats, weight: Floats, ridge: Floats) -> Floats | None:
    scaled = matrix * np.sqrt(weight)[:, None]
    gram = scaled.T @ scaled
    diagonal = gram.diagonal() + ridge
    for damping in DAMPINGS:
        gram.flat[:: len(gram) + 1] = diagonal * (1 + damping)
        factor, failed = dpotrf(gram.T, lower=True, clean=False)
        if not failed:
            return np.asarray(factor)
    return None


@vector_kernel
def _complete(state: Floats, aims: Floats, moves: Floats) -> tuple[float, float]:
    """Fill in the moves of the parts from that of u. Gives the longest primal and dual steps that stay inside."""
    primal = dual = 1e-300
    for i in range(state.shape[1]):
        up, down = moves[2, i] / state[2, i], -moves[2, i] / state[3, i]
        moves[0, i] = aims[0, i] + state[0, i] * (up - 1)
        moves[1, i] = aims[1, i] + state[1, i] * (down - 1)
        primal = max(primal, max(-moves[0, i] / state[0, i], -moves[1, i] / state[1, i]))
        dual = max(dual, max(up, down))
    return 1 / primal, 1 / dual


@vector_kernel
def _aim(state: Floats, moves: Floats, primal: float, dual: float, gap: float, aims: Floats) -> None:
    count, reached = state.shape[1], 0.0
    for i in range(count):
        reached += (state[0, i] + primal * moves[0, i]) * (state[2, i] - dual * moves[2, i])
        reached += (state[1, i] + primal * moves[1, i]) * (state[3, i] + dual * moves[2, i])
    share = (reached / gap) ** 3 * gap / (2 * count)
    trust = min(primal, dual)  # After a short predictor, its second-order term would mislead.
    for i in range(count):
        aims[0, i] = (share + trust * moves[0, i] * moves[2, i]) / state[2, i]
        aims[1, i] = (share - trust * moves[1, i] * moves[2, i]) / state[3, i]
