"""The matrix that the iterative solvers work on: ones, then centred columns of unit spread.

Columns are scaled whatever `standardize` says. That option only changes how heavily each coefficient is penalised, so
the arithmetic is as well conditioned for columns of size 1e-20 or mean 1e9 as for any other.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.threads import map_threads
from foldwise.linear.problem import Problem, shares, varies

NUMBERS_IN_A_PIECE = 2**18  # Stays in the cache.
FEWEST_ROWS_IN_A_PIECE = 512
NUMBERS_FOR_A_THREAD = 2**20
MOST_THREADS = 8
PENALTY_SCALES = (1e-100, 1e100)  # Their squares must stay finite.
# A direction this much shorter than the longest is rounding. Large means raise the first limit, up to the second.
RANK_TOLERANCES = (1e-11, 1e-6)
WIDEST_SCALES = 1e5  # A column this much larger than most would drown them in a rotation.


def row_pieces(rows: int, width: int) -> list[list[slice]]:
    """Consecutive slices of `rows`, in a list for each thread. The cuts depend on the sizes alone."""
    threads = min(2 ** int(np.log2(max(rows * width // NUMBERS_FOR_A_THREAD, 1))), MOST_THREADS)
    each = max(min(rows * width // NUMBERS_IN_A_PIECE, rows // FEWEST_ROWS_IN_A_PIECE) // threads, 1)
    threads = min(threads, max(rows // FEWEST_ROWS_IN_A_PIECE, 1))
    count = threads * each
    pieces = [slice(rows * i // count, rows * (i + 1) // count) for i in range(count)]
    return [pieces[start : start + each] for start in range(0, count, each)]


def sum_pieces(work: Callable[[slice], Floats], pieces: list[list[slice]]) -> Floats:
    """The sum of `work` over all slices, added in a fixed order."""

    def subtotal(slices: list[slice]) -> Floats:
        total = work(slices[0])
        for rows in slices[1:]:
            total += work(rows)
        return total

    total, *others = map_threads(subtotal, pieces) if len(pieces) > 1 else [subtotal(pieces[0])]
    for other in others:
        total += other
    return total


@dataclass(frozen=True)
class Design:
    """`matrix[:, 1:]` is `(X[:, varying] - mean) / spread`, times `rotation` if there is one. `weight` adds up to 1.

    The penalty applies to `scale` times each coefficient of `matrix`; the intercept's scale is 0.
    """

    matrix: Floats
    weight: Floats
    scale: Floats
    n_columns: int
    varying: Ints
    mean: Floats
    spread: Floats
    rotation: Floats | None = None

    @classmethod
    def of(cls, problem: Problem, rows: Ints) -> "Design":
        """The design of `rows`, made piece by piece so that it is the only copy of them."""
        X, weight = problem.X, shares(None if problem.weight is None else problem.weight[rows], len(rows))
        # Measured from the first row, a constant column is exactly 0 and a large mean cannot cancel.
        origin, reach = X[rows[0]], np.zeros(X.shape[1])
        matrix = np.empty((len(rows), 1 + X.shape[1]))
        for piece in chain(*row_pieces(*matrix.shape)):
            matrix[piece, 1:] = deviation = X[rows[piece]] - origin
            np.maximum(reach, np.abs(deviation).max(axis=0), out=reach)
        varying = np.flatnonzero(varies(origin, reach))
        if len(varying) < X.shape[1]:
            matrix = _narrowed(matrix, 1 + len(varying), lambda part: part[:, 1 + varying])
        matrix[:, 0] = 0
        reach = np.append(1, reach[varying])
        matrix /= reach  # Squares now neither overflow nor vanish.
        offset = weight @ matrix
        matrix -= offset
        spread = np.sqrt(np.einsum("i,ij,ij->j", weight, matrix, matrix))
        spread[spread == 0] = 1
        matrix /= spread
        matrix[:, 0] = 1
        mean, spread = origin[varying] + (offset * reach)[1:], (spread * reach)[1:]
        scale = np.ones(len(varying)) if problem.standardize else np.clip(1 / spread, *PENALTY_SCALES)
        return cls(matrix, weight, np.append(0, scale), X.shape[1], varying, mean, spread)

    def reduced(self, penalised: bool) -> "Design":
        """The same fit on uncorrelated columns, no more of them than rows. This design's matrix is used up.

        It holds with no penalty, where it picks the shortest standardised coefficients, and for ridge, whose
        coefficients lie in the span of the rows. It does not hold with an L1 penalty.
        """
        if not len(self.varying):
            return self
        unit = 1 / self.scale[1:] if penalised else np.ones(len(self.varying))
        if unit.max() > WIDEST_SCALES * np.median(unit):
            return self
        rows, root = len(self.matrix), np.sqrt(self.weight)[:, None]
        if rows <= len(unit):
            factor = root * self.matrix[:, 1:]
        else:
            factor = np.empty((0, len(unit)))
            for piece in chain(*row_pieces(rows, len(unit))):
                stacked = np.concatenate([factor, root[piece] * self.matrix[piece, 1:]])
                factor = np.asarray(np.linalg.qr(stacked, mode="r"))
        directions, lengths, _ = np.linalg.svd((factor * unit).T, full_matrices=False)
        rounding = np.finfo(float).eps * np.abs(self.mean / self.spread).max()
        kept = lengths > lengths[0] * (RANK_TOLERANCES[0] if penalised else np.clip(rounding, *RANK_TOLERANCES))
        rotation = unit[:, None] * directions[:, kept] / lengths[kept]
        matrix = _narrowed(self.matrix, 1 + rotation.shape[1], lambda part: part[:, 1:] @ rotation)
        return replace(self, matrix=matrix, scale=np.append(0, 1 / lengths[kept]), rotation=rotation)

    def restore(self, points: Floats) -> tuple[Floats, Floats]:
        """Coefficients and intercepts on the original scale, from points whose last axis runs along `matrix`."""
        slopes = (points[..., 1:] if self.rotation is None else points[..., 1:] @ self.rotation.T) / self.spread
        coefficients = np.zeros((*points.shape[:-1], self.n_columns))
        coefficients[..., self.varying] = slopes
        return coefficients, points[..., 0] - slopes @ self.mean


def _narrowed(matrix: Floats, width: int, columns: Callable[[Floats], Floats]) -> Floats:
    """Ones and `columns` of each row, written over `matrix` from its start, behind the rows still to be read."""
    narrow = matrix.reshape(-1)[: len(matrix) * width].reshape(-1, width)
    for piece in chain(*row_pieces(*matrix.shape)):
        narrow[piece, 1:] = columns(matrix[piece])
        narrow[piece, 0] = 1
    return narrow


def suits_reduction(problem: Problem, rows: int) -> bool:
    """Whether the penalised fits to `rows` rows should be made on `Design.reduced`: ridge on wide data."""
    return problem.l1_ratio == 0 and problem.X.shape[1] > rows


def warm_up(alphas: Floats, first: float, factor: float, most: int) -> list[tuple[float, bool]]:
    """`alphas`, marked True, with at most `most` others put into each gap wider than `factor`, from `first` down."""
    steps = []
    for alpha in alphas:
        between = min(int(np.log(first / alpha) / np.log(factor)), most) if first > alpha else 0
        steps += [(first * (alpha / first) ** (i / (between + 1)), False) for i in range(1, between + 1)]
        steps.append((float(alpha), True))
        first = min(first, alpha)
    return steps
