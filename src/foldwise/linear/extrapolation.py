"""Guesses from what a solver has already seen. Each is only a trial, kept if it lowers the cost."""

import math
from itertools import pairwise

import numpy as np

from foldwise.core.arrays import Floats

FURTHEST_PREDICTION = 3.0  # Times the spacing of the alphas that it is made from.
MIXING_RIDGE = 3e-7  # Successive steps are nearly parallel.


def continued(known: list[tuple[float, Floats]], alpha: float) -> Floats | None:
    """The values at falling alphas, continued as a polynomial in log alpha. None if they say too little of `alpha`.

    >>> continued([(8.0, np.array([0.0])), (4.0, np.array([1.0])), (2.0, np.array([4.0]))], 1.0).round(9)
    array([9.])
    """
    if len(known) < 2 or alpha == 0:
        return None
    at = [math.log(earlier / alpha) for earlier, _ in known]
    if not 0 < at[-1] <= FURTHEST_PREDICTION * min(earlier - later for earlier, later in pairwise(at)):
        return None
    shares = [math.prod(other / (other - own) for other in at if other != own) for own in at]
    return np.asarray(sum(share * values for share, (_, values) in zip(shares, known, strict=True)))


def mixed(history: list[tuple[Floats, Floats, Floats]]) -> Floats:
    """Anderson's mixture of recent targets: the one with the shortest next step, were the loss quadratic.

    Each entry is a target, the step that led to it, and the Hessian times that step.
    """
    targets, steps, changes = np.array(history).reshape(len(history), 3, -1).swapaxes(0, 1)
    changes = changes[:-1] - changes[-1]
    products = changes @ (steps[:-1] - steps[-1]).T
    products.flat[:: len(products) + 1] = products.diagonal() * (1 + MIXING_RIDGE) + np.finfo(float).tiny
    mixture = np.linalg.solve(products, changes @ steps[-1])
    return np.reshape(targets[-1] - mixture @ (targets[:-1] - targets[-1]), history[-1][0].shape)
