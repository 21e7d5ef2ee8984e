"""The log loss or a deviance, and its gradient, for many fits, in one pass over the rows.

A few rows at a time go through both matrix products while they are in the cache. The whole pass is one kernel, so that
threads do not queue for the interpreter. `exp` and `log` are series, since the library's do not vectorise. The products
are our own: without AVX-512, OpenBLAS first copies its operands, which for a dozen fits costs more than multiplying.
"""

from math import factorial, prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.jit import kernel, vector_kernel
from foldwise.linear.design import row_pieces, sum_pieces

CLASSES = 0.0  # In place of a deviance's power.
ROWS_AT_A_TIME = 128
NUMBERS_FOR_A_SCORE = 4  # Reading this many takes about as long as one score of one row.
# A tile of 4 by 12 sums, three factors and one more fill the sixteen registers of AVX2.
VECTOR, DEPTH, LANES = 4, 4, 12
# Beyond any target and its rounding, yet far from overflow and from the slow subnormal numbers.
LARGEST_EXPONENT = 400.0
LN2 = float(np.log(2))
EXP_SERIES = tuple(1 / factorial(power) for power in range(13))  # To 2e-16 within ±ln(2) / 2.
ATANH_SERIES = tuple(2 / power for power in range(1, 33, 2))  # Of 2 atanh(s) / s in s², to 2e-17 up to 1 / 3.


@intrinsic  # type: ignore[untyped-decorator]
def _series(typing: Any, x: Any, terms: Any) -> Any:
    """`Σ terms[k] xᵏ`, summed in pairs (Estrin's scheme): under Horner's rule each product would wait for the last."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        power, sums, fused = values[0], cgutils.unpack_tuple(builder, values[1]), ["contract"]
        while len(sums) > 1:
            pairs = zip(sums[::2], sums[1::2], strict=False)
            paired = [builder.fadd(low, builder.fmul(high, power, flags=fused), flags=fused) for low, high in pairs]
            power, sums = builder.fmul(power, power), paired + sums[2 * len(paired) :]
        return sums[0]

    return types.float64(x, terms), write


@vector_kernel
def _exponentiate(values: Floats, bits: Ints) -> None:
    """In place: exp(x) = 2ᵏ exp(x - k ln 2), with 2ᵏ written straight into a float's bits."""
    for i in range(len(values)):
        value = min(max(values[i], -LARGEST_EXPONENT), LARGEST_EXPONENT)
        power = np.int32(np.floor(value / LN2 + 0.5))
        values[i], bits[i] = value - power * LN2, (np.int64(power) + 1023) << 52
    powers = bits.view(np.float64)
    for i in range(len(values)):
        values[i] = _series(values[i], EXP_SERIES) * powers[i]


@vector_kernel
def _binary(scores: Floats, classes: Floats, weight: Floats, odds: Floats, bits: Ints) -> float:
    """Turn scores into weighted slopes, and give the weighted loss."""
    for i in range(len(scores)):
        odds[i] = -abs(scores[i])
    _exponentiate(odds, bits)
    loss = 0.0
    for i in range(len(scores)):
        # With m the log-odds against the row's class and e = exp(-|m|), the loss is max(m, 0) + 2 atanh(e / (2 + e)).
        sign = 1.0 - 2.0 * classes[i]
        against, shared = sign * scores[i], 1 / ((1 + odds[i]) * (2 + odds[i]))
        loss += weight[i] * max(against, 0.0)
        scores[i] = weight[i] * sign * (1.0 if against > 0 else odds[i]) * (2 + odds[i]) * shared
        odds[i] *= (1 + odds[i]) * shared
    for i in range(len(scores)):
        loss += weight[i] * odds[i] * _series(odds[i] * odds[i], ATANH_SERIES)
    return loss


@vector_kernel
def _largest(scores: Floats, into: Floats) -> None:
    for i in range(len(into)):
        into[i] = scores[0, i]
    for k in range(1, len(scores)):
        for i in range(len(into)):
            into[i] = max(into[i], scores[k, i])


@vector_kernel
def _multinomial(scores: Floats, classes: Floats, weight: Floats, work: Floats, bits: Ints) -> float:
    """The same as `_binary`, with a row of scores for each class."""
    count, loss = len(classes), 0.0
    _largest(scores, work)
    for i in range(count):
        loss += weight[i] * (work[i] - scores[int(classes[i]), i])
    for k in range(len(scores)):
        for i in range(count):
            scores[k, i] -= work[i]
        _exponentiate(scores[k, :count], bits)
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


@vector_kernel
def _deviance(scores: Floats, y: Floats, power: float, weight: Floats, mean: Floats, bits: Ints) -> float:
    """The same as `_binary`, for half the deviance without the terms of y alone."""
    count, loss = len(scores), 0.0
    for i in range(count):
        scores[i] = scores[i] if weight[i] > 0 else 0.0  # A row outside the fit may overflow there.
        mean[i] = scores[i] * (2 - power if power < 2 else -1.0)
    _exponentiate(mean, bits)
    if power == 1:
        for i in range(count):
            loss += weight[i] * (mean[i] - y[i] * scores[i])
            scores[i] = weight[i] * (mean[i] - y[i])
    elif power == 2:
        for i in range(count):
            loss += weight[i] * (scores[i] + y[i] * mean[i])
            scores[i] = weight[i] * (1 - y[i] * mean[i])
    else:
        for i in range(count):
            scores[i] *= 1 - power
        _exponentiate(scores, bits)
        for i in range(count):
            loss += weight[i] * (mean[i] / (2 - power) + y[i] * scores[i] / (power - 1))
            scores[i] = weight[i] * (mean[i] - y[i] * scores[i])
    return loss


def _write_tile(builder: Any, vectors: int, *values: Any) -> None:
    left, first, last, stride, steps, right, sums, soon = values
    vector, whole, small = ir.VectorType(ir.DoubleType(), VECTOR), steps.nitems.type, ir.IntType(32)
    first_lane, lanes = ir.VectorType(small, VECTOR)([0] * VECTOR), range(0, vectors * VECTOR, VECTOR)
    prefetch = ir.FunctionType(ir.VoidType(), [left.data.type, small, small, small])
    prefetch = cgutils.get_or_insert_function(builder.module, prefetch, "llvm.prefetch.p0")

    def vector_at(array: Any, offset: Any) -> Any:
        return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())

    numbers = [builder.add(first, whole(i)) for i in range(DEPTH)]
    places = [vector_at(sums, builder.add(builder.mul(i, whole(LANES)), whole(k))) for i in numbers for k in lanes]
    totals = [cgutils.alloca_once_value(builder, builder.load(place, align=8)) for place in places]
    within = [builder.select(builder.icmp_signed("<", i, last), i, last) for i in numbers]
    rows = [builder.gep(left.data, [builder.mul(i, stride)]) for i in within]
    with cgutils.for_range(builder, steps.nitems) as loop:
        ahead = builder.gep(left.data, [builder.add(soon, builder.mul(loop.index, whole(DEPTH)))])
        builder.call(prefetch, [ahead, small(0), small(2), small(1)])  # To read, into the second cache, as data.
        step, line = builder.load(builder.gep(steps.data, [loop.index])), builder.mul(loop.index, whole(LANES))
        factors = [builder.load(vector_at(right, builder.add(line, whole(lane))), align=8) for lane in lanes]
        for i, row in enumerate(rows):
            single = builder.insert_element(vector(None), builder.load(builder.gep(row, [step])), whole(0))
            spread = builder.shuffle_vector(single, single, first_lane)
            for factor, total in zip(factors, totals[i * vectors :], strict=False):
                term = builder.fmul(spread, factor, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
    for place, total in zip(places, totals, strict=True):
        builder.store(builder.load(total), place, align=8)


@intrinsic  # type: ignore[untyped-decorator]
def _add_tile(
    typing: Any, left: Any, first: Any, last: Any, stride: Any, steps: Any, right: Any, sums: Any, soon: Any, size: Any
) -> Any:
    """`sums[i] += Σₖ left[min(i, last) * stride + steps[k]] * right[k]`, in registers, for `DEPTH` rows from `first`.

    A row is `size` vectors. Meanwhile it fetches `left` from `soon` on into the cache, which is harmless past its end.
    All arrays are contiguous. This is written as LLVM instructions because Numba vectorises innermost loops only.
    """

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        *operands, vectors = (
            context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, values, strict=True)
        )
        for count in range(1, LANES // VECTOR + 1):
            with builder.if_then(builder.icmp_signed("==", vectors, vectors.type(count))):
                _write_tile(builder, count, *operands)
        return context.get_dummy_value()

    return types.void(left, *[types.intp] * 3, steps, right, sums, types.intp, types.intp), write


@kernel
def _add_product(
    left: Floats, count: int, stride: int, steps: Ints, right: Floats, sums: Floats, lanes: int, soon: int
) -> None:
    """`sums[i] += Σₖ left[i * stride + steps[k]] * right[k]` for i below `count`. `sums` has `DEPTH` spare rows."""
    for first in range(0, count, DEPTH):
        _add_tile(left, first, count - 1, stride, steps, right, sums, soon + first * len(steps), -(-lanes // VECTOR))


@kernel
def _to_slopes(
    scores: Floats, y: Floats, power: float, weight: Floats, marks: Bools, work: Floats, bits: Ints
) -> float:
    """Turn one fit's scores into weighted slopes, and give its weighted loss."""
    count = len(y)
    own, spare, bits = work[0, :count], work[1, :count], bits[:count]
    for i in range(count):
        own[i] = weight[i] * marks[i]
    if power != CLASSES:
        return _deviance(scores[0, :count], y, power, own, spare, bits)
    if len(scores) == 1:
        return _binary(scores[0, :count], y, own, spare, bits)
    return _multinomial(scores, y, own, spare, bits)


@vector_kernel
def _write_one_score(rows: Floats, point: Floats, scores: Floats) -> None:
    for i in range(len(rows)):
        score = 0.0
        for j in range(len(point)):
            score += rows[i, j] * point[j]
        scores[i] = score


@vector_kernel
def _add_one_slope(rows: Floats, slopes: Floats, gradient: Floats) -> None:
    for i in range(len(rows)):
        slope = slopes[i]
        for j in range(len(gradient)):
            gradient[j] += slope * rows[i, j]


@kernel
def _write_scores(rows: Floats, packed: Floats, used: Ints, lanes: Floats, scores: Floats) -> None:
    for panel in range(len(packed)):
        own = scores[panel * LANES : (panel + 1) * LANES]
        lanes.fill(0.0)
        _add_product(rows, len(rows), rows.shape[1], used, packed[panel], lanes, len(own), 0)
        for lane in range(len(own)):
            for i in range(len(rows)):
                own[lane, i] = lanes[i, lane]


@kernel
def _add_slopes(rows: Floats, slopes: Floats, row_starts: Ints, lanes: Floats, gradients: Floats) -> None:
    for panel in range(len(gradients)):
        own = slopes[panel * LANES : (panel + 1) * LANES]
        for lane in range(len(own)):
            for i in range(len(rows)):
                lanes[i, lane] = own[lane, i]
        _add_product(rows, rows.shape[1], 1, row_starts, lanes, gradients[panel], len(own), rows.size)


@kernel
def _add_rows(
    matrix: Floats,
    y: Floats,
    power: float,
    weight: Floats,
    trains: Bools,
    fits: Ints,
    start: int,
    stop: int,
    panels: tuple[Floats, Ints, Ints],
    scratch: tuple[Floats, Floats, Floats, Ints],
    losses: Floats,
    gradients: Floats,
) -> None:
    (packed, used, row_starts), (scores, lanes, work, bits) = panels, scratch
    n_scores = len(scores) // len(fits)
    for first in range(start, stop, ROWS_AT_A_TIME):
        last = first + ROWS_AT_A_TIME if first + ROWS_AT_A_TIME < stop else stop
        rows = matrix[first:last]
        if len(scores) == 1:
            _write_one_score(rows, packed[0, 0], scores[0])
        else:
            _write_scores(rows, packed, used, lanes, scores)
        for place in range(len(fits)):
            own, marks = scores[place * n_scores : (place + 1) * n_scores], trains[fits[place], first:last]
            losses[place] += _to_slopes(own, y[first:last], power, weight[first:last], marks, work, bits)
        if len(scores) == 1:
            _add_one_slope(rows, scores[0], gradients[0, 0])
        else:
            _add_slopes(rows, scores, row_starts[: len(rows)], lanes, gradients)


def summed_gradients(
    matrix: Floats, y: Floats, power: float, weight: Floats, trains: Bools, fits: Ints, points: Floats
) -> tuple[Floats, Floats]:
    """The weighted loss of each of `fits` at its `points`, which are scores by columns, and the gradients there.

    `power` is a deviance's, or `CLASSES` for the log loss.
    """
    flat = points.reshape(-1, matrix.shape[1])
    (total, width), used = flat.shape, np.flatnonzero(flat.any(axis=0))
    count = -(-total // LANES)
    if total == 1:  # One score would leave most lanes idle.
        packed, shape = points.copy(), points.shape
    else:  # Panels of `LANES` scores, for the columns that any score uses.
        padded, shape = np.zeros((count * LANES, len(used))), (count, width + DEPTH, LANES)
        padded[:total] = flat[:, used]
        packed = padded.reshape(count, LANES, len(used)).swapaxes(1, 2).copy()
    panels, size = (packed, used, np.arange(ROWS_AT_A_TIME) * width), prod(shape)

    def piece(rows: slice) -> Floats:
        scores, lanes = np.empty((total, ROWS_AT_A_TIME)), np.empty((ROWS_AT_A_TIME + DEPTH, LANES))
        scratch = scores, lanes, np.empty((2, ROWS_AT_A_TIME)), np.empty(ROWS_AT_A_TIME, dtype=np.int64)
        sums = np.zeros(size + len(fits))
        into = sums[size:], sums[:size].reshape(shape)
        _add_rows(matrix, y, power, weight, trains, fits, rows.start, rows.stop, panels, scratch, *into)
        return sums

    pieces = row_pieces(len(y), width + NUMBERS_FOR_A_SCORE * points.shape[1] * len(trains))
    sums = sum_pieces(piece, [[slice(slices[0].start, slices[-1].stop)] for slices in pieces])
    gradients = sums[:size].reshape(shape)
    if total > 1:
        gradients = gradients.swapaxes(1, 2).reshape(count * LANES, -1)[:total, :width]
    return sums[size:], gradients.reshape(points.shape)
