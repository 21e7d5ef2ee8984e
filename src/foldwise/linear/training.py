"""A fold's training rows under the squared loss, in whichever form is smaller: their sums, or themselves."""

from collections.abc import Callable, Iterator

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.linear.moments import TASK_ROWS, Scatter
from foldwise.linear.problem import Problem, Scaling, centre, exact_mean, shares
from foldwise.linear.quadratic import quadratic_path
from foldwise.linear.spectrum import Spectrum, tall_spectrum, triangle, uneven_ridge, wide_spectrum
from foldwise.linear.working_set import working_set_path

# Up to so many columns the sums are cheap, however few the rows are.
FEW_COLUMNS = 400
# Beyond these sizes a column's squares leave the range of floats.
LEAST_SIZE, MOST_SIZE = 1e-140, 1e140


def is_wide(problem: Problem) -> bool:
    return bool(problem.X.shape[1] > max(len(problem.y), FEW_COLUMNS))


class Tall:
    """Known by their sums. `source` gives the rows themselves, and is called only if the sums are too coarse."""

    def __init__(self, moments: Scatter, standardize: bool, source: Callable[[], Problem]) -> None:
        self.scaling = Scaling.of_variance(moments.mean[:-1], moments.variance[:-1], standardize)
        self.target_mean = float(moments.mean[-1])
        self.in_range = _in_range(moments.mean, moments.variance)
        factor = self.scaling.factor
        self._gram = moments.scatter[:-1, :-1] / moments.weight * factor * factor[:, None]
        self._linear = moments.scatter[-1, :-1] / moments.weight * factor
        self._source = source

    def sparse_path(self, l1: Floats, l2: Floats) -> tuple[Floats, Bools]:
        return quadratic_path(self._gram, self._linear, l1, l2, np.zeros(len(self._linear)))

    def spectrum(self, least_l2: float) -> Spectrum | None:
        spectrum = tall_spectrum(self._gram, self._linear, least_l2, self._blocks)
        return spectrum and spectrum.above(self.scaling.rounding)

    def uneven_ridge(self, l2: Floats) -> Floats:
        return uneven_ridge(*triangle(self._blocks()), l2, self.scaling.rounding)

    def _blocks(self) -> Iterator[tuple[Floats, Floats]]:
        problem = self._source()
        root = np.sqrt(shares(problem.weight, len(problem.y)))
        for start in range(0, len(root), TASK_ROWS):
            rows = slice(start, start + TASK_ROWS)
            yield (
                self.scaling.apply(problem.X[rows]) * root[rows, None],
                (problem.y[rows] - self.target_mean) * root[rows],
            )


class Wide:
    """Fewer than their columns. `own` is a copy, whose columns are scaled in place: fresh memory is slow."""

    def __init__(self, own: Problem) -> None:
        share, Z = shares(own.weight, len(own.y)), own.X
        mean = centre(Z, share)
        Z *= np.sqrt(share)[:, None]
        variance = np.einsum("ij,ij->j", Z, Z)
        self.scaling, self.target_mean = Scaling.of_variance(mean, variance, own.standardize), exact_mean(own.y, share)
        Z *= self.scaling.factor
        self._Z, self._y = Z, (own.y - self.target_mean) * np.sqrt(share)
        self.in_range = _in_range(np.append(mean, self.target_mean), np.append(variance, self._y @ self._y))

    def sparse_path(self, l1: Floats, l2: Floats) -> tuple[Floats, Bools]:
        return working_set_path(self._Z, self._y, l1, l2)

    def spectrum(self, least_l2: float) -> Spectrum | None:
        spectrum = wide_spectrum(self._Z, self._y)
        return spectrum and spectrum.above(self.scaling.rounding)

    def uneven_ridge(self, l2: Floats) -> Floats:
        return uneven_ridge(self._Z, self._y, l2, self.scaling.rounding)


def _in_range(mean: Floats, variance: Floats) -> bool:
    sizes = np.maximum(np.abs(mean), np.sqrt(variance))
    return bool(((sizes == 0) | ((sizes > LEAST_SIZE) & (sizes < MOST_SIZE))).all())
