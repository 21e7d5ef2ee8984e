"""Newton steps under an L1 penalty, from a Cholesky factor that is kept between steps.

A step with the same Hessian costs two triangular solves, and each coefficient that enters or leaves costs one update
of the factor. Unlike coordinate descent, none of this slows down on correlated columns.
"""

import numpy as np
from scipy.linalg.lapack import dpotrf

from foldwise.core.arrays import Floats, Ints
from foldwise.core.jit import vector_kernel

# Added to the diagonal, relatively and absolutely, so that a singular Hessian has a factor. It shapes the steps only:
# the point where they vanish is the same.
DAMPING = 1e-11
LEAST_CURVATURE = 1e-18
# A slope has to pass its penalty by more than rounding for its coefficient to enter.
ENTRY_MARGIN = 1e-13
CHANGES_PER_COEFFICIENT = 20


class NewtonSteps:
    """Minimises `slope·d + d·(hessian + diag(l2))·d / 2 + l1·|point + d|` for one Hessian and many points."""

    def __init__(self, hessian: Floats, l2: Floats, support: Ints) -> None:
        self._hessian = hessian
        self._ridge = l2 + DAMPING * hessian.diagonal() + LEAST_CURVATURE
        size, self._count = len(hessian), len(support)
        self._order = np.zeros(size, dtype=np.int64)
        self._order[: self._count] = support
        self._factor = np.empty((size, size))
        if self._count:
            part = hessian.copy() if self._count == size else hessian[support][:, support]
            part.flat[:: self._count + 1] += self._ridge[support]
            lower, failed = dpotrf(part.T, lower=True, overwrite_a=True, clean=False)
            self._factor[: self._count, : self._count] = lower.T
            if failed:  # The kernel lets them enter one by one, with a floor under each pivot.
                self._count = 0

    def step(self, point: Floats, slope: Floats, l1: Floats) -> tuple[Floats, Floats]:
        """The minimising `point + d`, and the change of slope that the quadratic expects there."""
        target, change = point.copy(), np.zeros_like(point)
        self._count = _minimise(
            self._hessian, self._ridge, self._factor, self._order, self._count, point, slope, l1, target, change
        )
        return target, change


@vector_kernel
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@vector_kernel
def _add(into: Floats, times: float, values: Floats) -> None:
    for i in range(len(into)):
        into[i] += times * values[i]


@vector_kernel
def _forward(factor: Floats, count: int, values: Floats) -> None:
    for i in range(count):
        values[i] /= factor[i, i]
        _add(values[i + 1 : count], -values[i], factor[i, i + 1 : count])


@vector_kernel
def _enter(hessian: Floats, ridge: Floats, factor: Floats, order: Ints, count: int, j: int, work: Floats) -> None:
    for i in range(count):
        work[i] = hessian[j, order[i]]
    _forward(factor, count, work)
    for i in range(count):
        factor[i, count] = work[i]
    factor[count, count] = np.sqrt(max(hessian[j, j] - _dot(work[:count], work[:count]), 0.0) + ridge[j])
    order[count] = j


@vector_kernel
def _leave(factor: Floats, order: Ints, count: int, place: int) -> None:
    # Without its column the factor has one subdiagonal, which Givens rotations remove.
    for i in range(count):
        row = factor[i, max(place, i - 1) : count]
        for k in range(len(row) - 1):
            row[k] = row[k + 1]
    for i in range(place, count - 1):
        order[i] = order[i + 1]
        upper, lower = factor[i, i : count - 1], factor[i + 1, i : count - 1]
        length = np.sqrt(upper[0] ** 2 + lower[0] ** 2)
        cosine, sine = upper[0] / length, lower[0] / length
        for k in range(len(upper)):
            upper[k], lower[k] = cosine * upper[k] + sine * lower[k], cosine * lower[k] - sine * upper[k]


@vector_kernel
def _advance(factor: Floats, order: Ints, count: int, sign: Floats, pull: Floats, target: Floats, work: Floats) -> int:
    """Move towards the minimum for these signs. Gives the place of the coefficient that reached 0 first, or -1."""
    for i in range(count):
        work[i] = pull[order[i]]
    _forward(factor, count, work)
    for i in range(count - 1, -1, -1):
        work[i] = (work[i] - _dot(work[i + 1 : count], factor[i, i + 1 : count])) / factor[i, i]
    share, blocking = 1.0, -1
    for i in range(count):
        j = order[i]
        if sign[j] * work[i] < 0 and -target[j] / work[i] <= share:
            share, blocking = max(-target[j] / work[i], 0.0), i
    for i in range(count):
        target[order[i]] += share * work[i]
        pull[order[i]] *= 1 - share
    return blocking


@vector_kernel
def _match_support(
    hessian: Floats, ridge: Floats, factor: Floats, order: Ints, count: int, point: Floats, l1: Floats, work: Floats
) -> int:
    """Make the factor that of the coefficients which are not 0 or not penalised."""
    held = np.zeros(len(point))
    for place in range(count - 1, -1, -1):
        j = order[place]
        held[j] = 1
        if point[j] == 0 and l1[j] > 0:
            _leave(factor, order, count, place)
            count -= 1
    for j in range(len(point)):
        if held[j] == 0 and (point[j] != 0 or l1[j] == 0):
            _enter(hessian, ridge, factor, order, count, j, work)
            count += 1
    return count


@vector_kernel
def _expect(hessian: Floats, ridge: Floats, point: Floats, target: Floats, change: Floats) -> None:
    for j in range(len(point)):
        change[j] = ridge[j] * (target[j] - point[j])
    for j in range(len(point)):
        if target[j] != point[j]:
            _add(change, target[j] - point[j], hessian[j])


@vector_kernel
def _minimise(
    hessian: Floats,
    ridge: Floats,
    factor: Floats,
    order: Ints,
    count: int,
    point: Floats,
    slope: Floats,
    l1: Floats,
    target: Floats,
    change: Floats,
) -> int:
    size = len(point)
    work, sign, pull = np.zeros(size), np.zeros(size), np.zeros(size)
    count = _match_support(hessian, ridge, factor, order, count, point, l1, work)
    for j in range(size):
        sign[j] = np.sign(point[j]) if l1[j] > 0 else 0.0
        pull[j] = -slope[j] - l1[j] * sign[j]
    for _ in range(CHANGES_PER_COEFFICIENT * size):
        blocking = _advance(factor, order, count, sign, pull, target, work)
        if blocking >= 0:
            target[order[blocking]] = sign[order[blocking]] = 0.0
            _leave(factor, order, count, blocking)
            count -= 1
            continue
        _expect(hessian, ridge, point, target, change)
        worst = 0.0
        for j in range(size):
            waiting = l1[j] > 0 and sign[j] == 0
            pull[j] = max(abs(slope[j] + change[j]) - l1[j] * (1 + ENTRY_MARGIN), 0.0) if waiting else 0.0
            worst = max(worst, pull[j])
        if worst == 0:
            return count
        # Several may enter at once: those that start the wrong way leave again at no distance, and one always stays.
        for j in range(size):
            if pull[j] >= worst / 2:
                sign[j] = -np.sign(slope[j] + change[j])
                pull[j] *= sign[j]
                _enter(hessian, ridge, factor, order, count, j, work)
                count += 1
    _expect(hessian, ridge, point, target, change)
    return count
