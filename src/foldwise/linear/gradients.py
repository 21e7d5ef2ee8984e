"""The log loss and its gradient for many fits, in one pass over the rows.

A few hundred rows at a time go through both matrix products while they are in the cache. The whole pass is one
kernel, so that threads do not queue for the interpreter. `exp` and `log` are series, since the library's do not
vectorise.
"""

from math import factorial

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.jit import kernel, vector_kernel

# OpenBLAS multiplies without first copying its operands while a product has fewer than a million terms.
TERMS_IN_A_PRODUCT = 900_000
ROWS_AT_A_TIME = (128, 512)
LOWEST_EXPONENT = -200.0  # Far below any rounding, and far above the slow subnormal numbers.
LN2 = float(np.log(2))
EXP_SERIES = np.array([1 / factorial(power) for power in range(12, -1, -1)])  # To 2e-16 within ±ln(2) / 2.
ATANH_SERIES = np.array([2 / power for power in range(31, 0, -2)])  # Of 2 atanh(s) / s in s², to 2e-17 up to 1 / 3.


@vector_kernel
def _exponentiate(values: Floats, bits: Ints) -> None:
    """In place, for values up to 0: exp(x) = 2ᵏ exp(x - k ln 2), with 2ᵏ written straight into a float's bits."""
    for i in range(len(values)):
        value = max(values[i], LOWEST_EXPONENT)
        power = np.int32(value / LN2 - 0.5)
        rest, series = value - power * LN2, 0.0
        for term in range(len(EXP_SERIES)):
            series = series * rest + EXP_SERIES[term]
        values[i], bits[i] = series, (np.int64(power) + 1023) << 52
    powers = bits.view(np.float64)
    for i in range(len(values)):
        values[i] *= powers[i]


@vector_kernel
def _binary(scores: Floats, classes: Ints, weight: Floats, odds: Floats, bits: Ints) -> float:
    """Turn scores into weighted slopes, and give the weighted loss."""
    for i in range(len(scores)):
        odds[i] = -abs(scores[i])
    _exponentiate(odds, bits)
    loss = 0.0
    for i in range(len(scores)):
        # With m the log-odds against the row's class and e = exp(-|m|), the loss is max(m, 0) + 2 atanh(e / (2 + e)).
        sign = 1.0 - 2.0 * classes[i]
        against, ratio, series = sign * scores[i], odds[i] / (2 + odds[i]), 0.0
        for term in range(len(ATANH_SERIES)):
            series = series * (ratio * ratio) + ATANH_SERIES[term]
        loss += weight[i] * (max(against, 0.0) + ratio * series)
        scores[i] = weight[i] * sign * (1.0 if against > 0 else odds[i]) / (1 + odds[i])
    return loss


@vector_kernel
def _largest(scores: Floats, into: Floats) -> None:
    for i in range(len(into)):
        into[i] = scores[0, i]
    for k in range(1, len(scores)):
        for i in range(len(into)):
            into[i] = max(into[i], scores[k, i])


@vector_kernel
def _multinomial(scores: Floats, classes: Ints, weight: Floats, work: Floats, bits: Ints) -> float:
    """The same as `_binary`, with a row of scores for each class."""
    count, loss = len(classes), 0.0
    _largest(scores, work)
    for i in range(count):
        loss += weight[i] * (work[i] - scores[classes[i], i])
    for k in range(len(scores)):
        for i in range(count):
            scores[k, i] -= work[i]
        _exponentiate(scores[k], bits)
    for i in range(count):
        work[i] = 0.0
    for k in range(len(scores)):
        for i in range(count):
            work[i] += scores[k, i]
    for i in range(count):
        loss += weight[i] * np.log(work[i])
    for i in range(count):
        work[i] = weight[i] / work[i]
    for k in range(len(scores)):
        for i in range(count):
            scores[k, i] = scores[k, i] * work[i] - (weight[i] if classes[i] == k else 0.0)
    return loss


@kernel
def add_gradients(
    matrix: Floats,
    classes: Ints,
    weight: Floats,
    trains: Bools,
    fits: Ints,
    points: Floats,
    start: int,
    stop: int,
    sums: Floats,
) -> None:
    """Add the rows from `start` to `stop` to `sums`: a row for each score, of its gradient and then its fit's loss.

    `points` has a column for each score of each of `fits`. A loss goes into the row of its fit's first score.
    """
    width, n_scores = len(points), points.shape[1] // len(fits)
    at_a_time = min(max(TERMS_IN_A_PRODUCT // points.size, ROWS_AT_A_TIME[0]), ROWS_AT_A_TIME[1])
    for first in range(start, stop, at_a_time):
        last = min(first + at_a_time, stop)
        count, rows = last - first, matrix[first:last]
        scores, slopes = np.dot(rows, points), np.empty((points.shape[1], count))
        own, work, bits = np.empty(count), np.empty(count), np.empty(count, dtype=np.int64)
        for score in range(len(slopes)):
            for i in range(count):
                slopes[score, i] = scores[i, score]
        for place in range(len(fits)):
            marks, weights, top = trains[fits[place], first:last], weight[first:last], place * n_scores
            for i in range(count):
                own[i] = weights[i] * marks[i]
            if n_scores == 1:
                sums[top, width] += _binary(slopes[top], classes[first:last], own, work, bits)
            else:
                sums[top, width] += _multinomial(slopes[top : top + n_scores], classes[first:last], own, work, bits)
        gradients = np.dot(slopes, rows)
        for score in range(len(slopes)):
            for j in range(width):
                sums[score, j] += gradients[score, j]
