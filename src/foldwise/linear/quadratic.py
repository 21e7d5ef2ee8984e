"""The path of ``w'Gw / 2 - c'w + l1 ‖w‖₁ + l2 ‖w‖₂² / 2``, by exact active-set steps.

On a quadratic, one Newton step is the optimum but for its damping and rounding. Further steps remove those, until the
optimality conditions are seen to hold.
"""

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.linear.active_set import NewtonSteps

# The optimality conditions hold to this share of the largest slope at w = 0.
TOLERANCE = 1e-11
# And to this share of the penalty, so that a very slight one is not lost in the tolerance.
PENALTY_SHARE = 1e-3
# What rounding alone leaves in a slope, as a share of the terms that are added up in it.
ROUNDING = 1e-14
MOST_STEPS = 50


def quadratic_path(gram: Floats, linear: Floats, l1: Floats, l2: Floats, start: Floats) -> tuple[Floats, Bools]:
    """The optimum under each pair of penalties in turn, each starting from the last, and whether it was reached.

    Every `l1` is positive. `gram` may be singular; a coordinate whose diagonal entry is 0 gets coefficient 0.

    >>> path, _ = quadratic_path(np.eye(2), np.array([3.0, 0.5]), np.ones(1), np.zeros(1), np.zeros(2))
    >>> path.round(9)
    array([[2., 0.]])
    """
    # With a unit diagonal, one tolerance suits columns of any size.
    unit = 1 / np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    gram, linear, w = gram * unit * unit[:, None], linear * unit, start / unit
    allowed, slope = TOLERANCE * np.abs(linear).max(initial=0), gram @ w - linear
    path, converged = np.empty((len(l1), len(w))), np.zeros(len(l1), dtype=bool)
    for place in range(len(l1)):
        absolute, squared = l1[place] * unit, l2[place] * unit**2
        if place == 0 or l2[place] != l2[place - 1]:
            steps = NewtonSteps(gram, squared, np.flatnonzero(w))
        for _ in range(MOST_STEPS):
            w = steps.step(w, slope + squared * w, absolute)[0]
            slope = gram @ w - linear
            breach = np.abs(slope + squared * w + absolute * np.sign(w)) - absolute * (w == 0)
            if (breach - np.minimum(allowed, PENALTY_SHARE * absolute)).max(initial=0) <= ROUNDING * np.abs(w).sum():
                converged[place] = True
                break
        path[place] = w * unit
    return path, converged
