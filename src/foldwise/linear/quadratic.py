"""Minimise ``w'Gw / 2 - c'w + Σ l1_j |w_j| + Σ l2_j w_j² / 2`` by an active-set method.

With the signs of the non-zero coefficients fixed, the optimum is one linear solve. The method steps towards it, drops
a coefficient that reaches 0 on the way, and admits those whose gradient exceeds their penalty. A Cholesky factor
follows these changes at a quadratic cost each. Unlike coordinate descent, it does not slow down on correlated columns.
"""

import numpy as np

from foldwise.arrays import Bools, Floats, Ints
from foldwise.jit import vector_kernel

# The optimality conditions hold to this share of the largest gradient at w = 0.
TOLERANCE = 1e-11
# What rounding alone leaves in a gradient, as a share of the terms that are added up in it.
ROUNDING = 1e-14
# This share of the diagonal is added to the factor only. A step along dependent columns is then long but finite, and
# ends where one of them reaches 0. Gradients are exact, so the optimum does not move.
DAMPING = 1e-12
# A column with less than this share outside the span of the active ones enters only on its own.
DEPENDENT = 1e-9
# Each round admits the worst violators: this many, and a quarter as many again as are active.
ADMITTED = 4
ROUNDS = 500


def solve_quadratic(
    gram: Floats, linear: Floats, l1: Floats | float, l2: Floats | float, start: Floats
) -> tuple[Floats, bool]:
    """The optimum, from a warm start that is left unchanged, and whether it was reached.

    `gram` is symmetric and may be singular. Penalties are one number, or one for each coordinate. A coordinate whose
    diagonal entry is 0 gets coefficient 0.

    >>> solve_quadratic(np.eye(2), np.array([3.0, 0.5]), 1.0, 0.0, np.zeros(2))[0].round(9)
    array([2., 0.])
    """
    each = np.ones((1, len(linear)))
    path, converged = _path(_plain(gram), _plain(linear), each * l1, each * l2, np.array(start, dtype=float))
    return path[0], bool(converged[0])


def quadratic_path(gram: Floats, linear: Floats, l1: Floats, l2: Floats, start: Floats) -> tuple[Floats, Bools]:
    """The optimum under each pair of penalties in turn, each starting from the last."""
    each = np.ones(len(linear))
    return _path(_plain(gram), _plain(linear), np.outer(l1, each), np.outer(l2, each), np.array(start, dtype=float))


def _plain(values: Floats) -> Floats:
    """The one kind of array that the kernels are compiled for."""
    return np.require(values, np.float64, "CW")


@vector_kernel
def _path(gram: Floats, linear: Floats, l1: Floats, l2: Floats, w: Floats) -> tuple[Floats, Bools]:
    steps, size = l1.shape
    path, converged = np.empty((steps, size)), np.empty(steps, np.bool_)
    factor, active = np.empty((size, size)), np.empty(size, np.int64)
    sign, work = np.empty(size), np.empty(size)
    count = 0
    for step in range(steps):
        stale = step == 0
        for j in range(size):
            stale = stale or l2[step, j] != l2[step - 1, j]
        if stale:
            count = 0
            for j in range(size):
                if gram[j, j] <= 0:
                    w[j] = 0.0
                sign[j] = np.sign(w[j])
                if w[j] != 0:
                    _append(gram, l2[step], factor, active, count, j, work)
                    count += 1
        count, converged[step] = _solve(gram, linear, l1[step], l2[step], w, sign, factor, active, count)
        for j in range(size):
            path[step, j] = w[j]
    return path, converged


@vector_kernel
def _solve(
    gram: Floats,
    linear: Floats,
    l1: Floats,
    l2: Floats,
    w: Floats,
    sign: Floats,
    factor: Floats,
    active: Ints,
    count: int,
) -> tuple[int, bool]:
    """`sign` is 0 outside the active set. The answer is the new size of that set, and whether `w` is optimal."""
    size = len(w)
    pull, excess, work = np.empty(size), np.empty(size), np.empty(size)
    for attempt in range(ROUNDS + size):
        inside, outside = _violations(gram, linear, l1, l2, w, sign, pull, excess)
        if not np.isfinite(inside + outside):
            break
        if inside <= 1 and outside <= 1:
            return count, True
        # After a change of penalty the active coefficients move first; most violators then prove to be none.
        if attempt > 0 or inside <= 1:
            for admitted in range(ADMITTED + count // 4):
                j = 0
                for other in range(size):
                    if excess[other] > excess[j]:
                        j = other
                if excess[j] <= 1:
                    break
                excess[j] = 0.0
                if _append(gram, l2, factor, active, count, j, work) > DEPENDENT or admitted == 0:
                    sign[j] = np.sign(pull[j])
                    pull[j] -= sign[j] * l1[j]
                    count += 1
        count = _descend(l1, w, sign, pull, factor, active, count, work)
    return count, False


@vector_kernel
def _violations(
    gram: Floats, linear: Floats, l1: Floats, l2: Floats, w: Floats, sign: Floats, pull: Floats, excess: Floats
) -> tuple[float, float]:
    """The worst breach of optimality inside and outside the active set, in tolerances.

    Fills `pull` with the negative gradient, L1 part included where active, and `excess` with each outsider's breach.
    """
    size = len(w)
    largest = terms = 0.0
    for j in range(size):
        pull[j] = linear[j] - l2[j] * w[j] - l1[j] * sign[j]
    for j in range(size):
        if gram[j, j] > 0:
            largest = max(largest, abs(linear[j]) / np.sqrt(gram[j, j]))
        if w[j] != 0:
            terms += abs(w[j]) * np.sqrt(gram[j, j])
            row, value = gram[j], w[j]
            for other in range(size):
                pull[other] -= value * row[other]
    tolerance = TOLERANCE * largest + ROUNDING * terms + 1e-300
    inside = outside = 0.0
    for j in range(size):
        excess[j] = 0.0
        if not np.isfinite(pull[j] + gram[j, j]):
            return np.inf, np.inf
        if sign[j] != 0:
            inside = max(inside, abs(pull[j]) / np.sqrt(gram[j, j]))
        elif gram[j, j] > 0:
            breach = (abs(pull[j]) - l1[j]) / np.sqrt(gram[j, j])
            excess[j] = breach / tolerance
            outside = max(outside, breach)
    return min(inside / tolerance, 1e300), min(outside / tolerance, 1e300)


@vector_kernel
def _descend(
    l1: Floats, w: Floats, sign: Floats, pull: Floats, factor: Floats, active: Ints, count: int, step: Floats
) -> int:
    """Move to the optimum for the present signs, dropping each coefficient that reaches 0 first."""
    while True:
        for a in range(count):
            step[a] = pull[active[a]]
        _forward(factor, step, count)
        _backward(factor, step, count)
        length, blocker = 1.0, -1
        for a in range(count):
            j = active[a]
            if l1[j] > 0 and step[a] * sign[j] < 0 and abs(w[j]) <= length * abs(step[a]):
                length, blocker = abs(w[j] / step[a]), a
        for a in range(count):
            w[active[a]] += length * step[a]
            pull[active[a]] *= 1 - length
        if blocker < 0:
            return count
        w[active[blocker]] = sign[active[blocker]] = 0.0
        _remove(factor, active, count, blocker)
        count -= 1


@vector_kernel
def _append(gram: Floats, l2: Floats, factor: Floats, active: Ints, count: int, j: int, work: Floats) -> float:
    """Give the upper factor a last column for `j`. The answer is the share of `j` outside the others' span."""
    for a in range(count):
        work[a] = gram[j, active[a]]
    _forward(factor, work, count)
    diagonal = gram[j, j] + l2[j]
    rest = diagonal
    for a in range(count):
        factor[a, count] = work[a]
        rest -= work[a] * work[a]
    factor[count, count] = np.sqrt(max(rest, 0.0) + DAMPING * diagonal)
    active[count] = j
    return float(rest / diagonal)


@vector_kernel
def _remove(factor: Floats, active: Ints, count: int, position: int) -> None:
    """Delete a column of the factor, and make it triangular again by Givens rotations."""
    for a in range(count):
        row = factor[a, max(position, a - 1) : count]
        for b in range(len(row) - 1):
            row[b] = row[b + 1]
    for a in range(position, count - 1):
        active[a] = active[a + 1]
        upper, lower = factor[a, a : count - 1], factor[a + 1, a : count - 1]
        radius = np.hypot(upper[0], lower[0])
        cosine, sine = upper[0] / radius, lower[0] / radius
        for b in range(len(upper)):
            upper[b], lower[b] = cosine * upper[b] + sine * lower[b], cosine * lower[b] - sine * upper[b]


@vector_kernel
def _forward(factor: Floats, values: Floats, count: int) -> None:
    for a in range(count):
        value = values[a] = values[a] / factor[a, a]
        # Slices that start at 0 spare the test for a negative index, which would stop the loop from vectorising.
        row, rest = factor[a, a + 1 : count], values[a + 1 : count]
        for b in range(len(row)):
            rest[b] -= value * row[b]


@vector_kernel
def _backward(factor: Floats, values: Floats, count: int) -> None:
    for a in range(count - 1, -1, -1):
        row, rest = factor[a, a + 1 : count], values[a + 1 : count]
        total = 0.0
        for b in range(len(row)):
            total += row[b] * rest[b]
        values[a] = (values[a] - total) / factor[a, a]
