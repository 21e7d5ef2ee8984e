"""Newton steps under an L1 penalty, from a Cholesky factor that is kept between steps.

A step with the same Hessian costs two triangular solves, and each coefficient that enters or leaves costs one update
of the factor. Unlike coordinate descent, none of this slows down on correlated columns.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpotrf

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.jit import vector_kernel

# Added to the diagonal, relatively and absolutely, so that a singular Hessian has a factor. It shapes the steps only:
# the point where they vanish is the same.
DAMPING = 1e-11
LEAST_CURVATURE = 1e-18
# A slope has to pass its penalty by more than rounding for its coefficient to enter.
ENTRY_MARGIN = 1e-13
CHANGES_PER_COEFFICIENT = 20

Order = NDArray[np.uint64]


class NewtonSteps:
    """Minimises `slope·d + d·(hessian + diag(l2))·d / 2 + l1·|point + d|` for one Hessian and many points."""

    def __init__(self, hessian: Floats, l2: Floats, support: Ints) -> None:
        self._hessian = hessian
        self._ridge = l2 + DAMPING * hessian.diagonal() + LEAST_CURVATURE
        size, self._count = len(hessian), len(support)
        self._order = np.zeros(size, dtype=np.uint64)
        self._order[: self._count] = support
        self._factor, self._work = np.empty((size, size)), np.empty(size)
        if self._count:
            part = hessian.copy() if self._count == size else hessian[support][:, support]
            part.flat[:: self._count + 1] += self._ridge[support]
            lower, failed = dpotrf(part.T, lower=True, overwrite_a=True, clean=False)
            self._factor[: self._count, : self._count] = lower.T
            if failed:  # The kernel lets them enter one by one, with a floor under each pivot.
                self._count = 0

    def step(self, point: Floats, slope: Floats, l1: Floats) -> tuple[Floats, Floats]:
        """The minimising `point + d`, and the change of slope that the quadratic expects there."""
        target, change = point.copy(), np.empty(len(point))
        sign = np.sign(point) * (l1 > 0)
        pull, wanted = -slope - l1 * sign, (point != 0) | (l1 == 0)
        held = self._hessian, self._ridge, self._factor, self._order, self._count, self._work
        self._count = _minimise(*held, point, slope, l1, sign, pull, wanted, target, change)
        return target, change


# The loops below count in unsigned numbers: the test for a negative index would keep them from vectorising, and slices,
# which also avoid it, take far longer to compile.
_unsigned: Any = np.uint64
ONE = _unsigned(1)


@vector_kernel
def _forward(factor: Floats, count: int, values: Floats) -> None:
    for i in range(_unsigned(count)):
        value = values[i] = values[i] / factor[i, i]
        for k in range(i + ONE, _unsigned(count)):
            values[k] -= value * factor[i, k]


@vector_kernel
def _enter(hessian: Floats, ridge: Floats, factor: Floats, order: Order, count: int, j: int, work: Floats) -> None:
    last = _unsigned(count)
    for i in range(last):
        work[i] = hessian[j, order[i]]
    _forward(factor, count, work)
    left = hessian[j, j]
    for i in range(last):
        factor[i, last] = work[i]
        left -= work[i] * work[i]
    factor[last, last] = math.sqrt((0.0 if left < 0 else left) + ridge[j])
    order[last] = j


@vector_kernel
def _leave(factor: Floats, order: Order, count: int, place: int) -> None:
    # Without its column the factor has one subdiagonal, which Givens rotations remove.
    first, last = _unsigned(place), _unsigned(count - 1)
    for i in range(first + ONE):
        for k in range(first, last):
            factor[i, k] = factor[i, k + ONE]
    for i in range(first, last):
        below = i + ONE
        order[i] = order[below]
        length = math.sqrt(factor[i, i] * factor[i, i] + factor[below, below] * factor[below, below])
        cosine, sine = factor[i, i] / length, factor[below, below] / length
        for k in range(i, last):
            upper, lower = factor[i, k], factor[below, k + ONE]
            factor[i, k], factor[below, k] = cosine * upper + sine * lower, cosine * lower - sine * upper


@vector_kernel
def _advance(factor: Floats, order: Order, count: int, sign: Floats, pull: Floats, target: Floats, work: Floats) -> int:
    """Move towards the minimum for these signs. Gives the place of the coefficient that reached 0 first, or -1."""
    last = _unsigned(count)
    for i in range(last):
        work[i] = pull[order[i]]
    _forward(factor, count, work)
    share, blocking = 1.0, -1
    for back in range(count):
        i, known = _unsigned(count - 1 - back), 0.0
        for k in range(i + ONE, last):
            known += work[k] * factor[i, k]
        move = work[i] = (work[i] - known) / factor[i, i]
        reach = -target[order[i]] / move
        if sign[order[i]] * move < 0 and (reach < share or (reach == share and blocking < 0)):
            share, blocking = reach if reach > 0 else 0.0, count - 1 - back
    for i in range(last):
        target[order[i]] += share * work[i]
        pull[order[i]] *= 1 - share
    return blocking


@vector_kernel
def _expect(hessian: Floats, ridge: Floats, point: Floats, target: Floats, change: Floats) -> None:
    size = _unsigned(len(point))
    for j in range(size):
        change[j] = ridge[j] * (target[j] - point[j])
    for j in range(size):
        move = target[j] - point[j]
        if move != 0:
            for k in range(size):
                change[k] += move * hessian[j, k]


@vector_kernel
def _minimise(
    hessian: Floats,
    ridge: Floats,
    factor: Floats,
    order: Order,
    count: int,
    work: Floats,
    point: Floats,
    slope: Floats,
    l1: Floats,
    sign: Floats,
    pull: Floats,
    wanted: Bools,
    target: Floats,
    change: Floats,
) -> int:
    # Each round first makes the factor that of the `wanted` coefficients.
    size, rounds = _unsigned(len(point)), CHANGES_PER_COEFFICIENT * len(point)
    while True:
        for place in range(count - 1, -1, -1):
            if not wanted[order[place]]:
                _leave(factor, order, count, place)
                count -= 1
            else:
                wanted[order[place]] = False  # Only those that are missing stay marked.
        for j in range(size):
            if wanted[j]:
                _enter(hessian, ridge, factor, order, count, j, work)
                count += 1
            wanted[j] = sign[j] != 0 or l1[j] == 0
        rounds -= 1
        blocking = _advance(factor, order, count, sign, pull, target, work)
        if blocking >= 0 and rounds > 0:
            j = order[blocking]
            target[j], sign[j], wanted[j] = 0.0, 0.0, False
            continue
        _expect(hessian, ridge, point, target, change)
        worst = 0.0
        for j in range(size):
            pull[j] = 0.0 if wanted[j] else abs(slope[j] + change[j]) - l1[j] * (1 + ENTRY_MARGIN)
            worst = pull[j] if pull[j] > worst else worst
        if worst == 0 or rounds <= 0:
            return count
        # Several may enter at once: those that start the wrong way leave again at no distance, and one always stays.
        for j in range(size):
            if pull[j] >= worst / 2:
                sign[j], wanted[j] = -1.0 if slope[j] + change[j] > 0 else 1.0, True
                pull[j] *= sign[j]
