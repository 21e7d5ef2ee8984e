"""Least squares and ridge under every alpha, from one decomposition.

A Gram matrix squares the condition number. Its eigenvectors serve while that is moderate; otherwise the rows are
decomposed themselves. Where least squares has many solutions, the answer is the shortest, which is ridge's limit.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr, solve_triangular

from foldwise.core.arrays import Floats, Ints

# A Gram matrix with this condition number, the penalty included, still leaves eight digits.
MOST_CONDITION = 1e8
# A direction in which the standardised rows vary less than this share of the most is rounding error.
NULL = 1e-12
# Columns whose SDs differ by more than this factor cannot share one decomposition without being standardised.
UNEVEN = 1e3

# Pieces of Z and its target y: the rows centred, scaled and weighted, so that Z'Z is their covariance.
Blocks = Iterator[tuple[Floats, Floats]]


@dataclass(frozen=True)
class Spectrum:
    """Along `vectors` (columns by directions), the rows have variances `values` and these covariances with y."""

    values: Floats
    vectors: Floats
    covariances: Floats

    def ridge(self, l2: Floats) -> Floats:
        """The coefficients under each penalty."""
        return np.asarray(self.covariances / (self.values + l2[:, None]) @ self.vectors.T)

    def above(self, rounding: Floats) -> "Spectrum":
        """Without the directions that hold nothing but the columns' `rounding`, as a total less its parts does."""
        real = self.values > np.einsum("j,jd,jd->d", rounding**2, self.vectors, self.vectors)
        return self if real.all() else Spectrum(self.values[real], self.vectors[:, real], self.covariances[real])


def triangle(blocks: Blocks) -> tuple[Floats, Floats]:
    """At most a row for each column, with the same least-squares problem: R and Q'y of a QR decomposition."""
    stack: list[Floats] = []
    for Z, y in blocks:
        stack = [np.asarray(np.linalg.qr(np.vstack([*stack, np.column_stack([Z, y])]), mode="r"))]
    return stack[0][:, :-1], stack[0][:, -1]


def tall_spectrum(gram: Floats, linear: Floats, least_l2: float, rows: Callable[[], Blocks]) -> Spectrum | None:
    """Good for penalties from `least_l2` up. None if the columns' sizes are too uneven for that."""
    varies = gram.diagonal() > 0
    values, found = np.linalg.eigh(gram[np.ix_(varies, varies)])
    vectors = np.zeros((len(gram), len(values)))
    vectors[varies] = found
    largest = values.max(initial=0)
    clear = values + least_l2 > largest / MOST_CONDITION
    if not clear.all():
        if _uneven(gram.diagonal()):
            return None
        # Mostly these directions are exact dependencies, such as a category's levels, which one product confirms.
        spread = sum(np.square(Z @ vectors[:, ~clear]).sum(axis=0) for Z, _ in rows())
        if np.max(spread) > NULL**2 * largest:
            return _of_rows(*triangle(rows()))
    return Spectrum(values[clear], vectors[:, clear], linear @ vectors[:, clear])


def wide_spectrum(Z: Floats, y: Floats) -> Spectrum | None:
    """From the products of the rows, where they are fewer than the columns. None as for `tall_spectrum`."""
    values, left = np.linalg.eigh(Z @ Z.T)
    values, left = values[1:], left[:, 1:]  # Centring leaves one direction empty.
    if len(values) and values[0] > values[-1] / MOST_CONDITION:
        return Spectrum(values, Z.T @ (left / np.sqrt(values)), y @ left * np.sqrt(values))
    return None if _uneven(np.einsum("ij,ij->j", Z, Z)) else _of_rows(Z, y)


def uneven_ridge(Z: Floats, y: Floats, l2: Floats, rounding: Floats) -> Floats:
    """Ridge on columns of any sizes, at the cost of a decomposition for each penalty."""
    variance = np.einsum("ij,ij->j", Z, Z)
    path = []
    for penalty in l2:
        unit = 1 / np.sqrt(np.where(variance > 0, variance + penalty, np.inf))
        if penalty == 0:
            path.append(unit * _of_rows(Z * unit, y).above(rounding * unit).ridge(np.zeros(1))[0])
        elif len(Z) < len(unit):
            path.append(_wide_ridge(Z, y, penalty, np.argsort(-variance)))
        else:
            # Ridge is least squares with a further row for each column. Scaled to length 1, all columns count alike.
            stacked = np.vstack([Z * unit, np.diag(np.sqrt(penalty) * unit)])
            path.append(unit * np.linalg.lstsq(stacked, np.append(y, np.zeros(len(unit))), rcond=NULL)[0])
    return np.array(path)


def _wide_ridge(Z: Floats, y: Floats, penalty: float, largest_first: Ints) -> Floats:
    """The shortest (w, r) with ``Zw + √penalty r = y``. Sorted and pivoted, QR is accurate for each size of column."""
    stacked = np.vstack([Z.T[largest_first], np.sqrt(penalty) * np.eye(len(Z))])
    basis, upper, order = qr(stacked, mode="economic", pivoting=True)
    w = np.empty(len(largest_first))
    w[largest_first] = basis[: len(w)] @ solve_triangular(upper, y[order], trans="T")
    return w


def _of_rows(Z: Floats, y: Floats) -> Spectrum:
    left, singular, right = np.linalg.svd(Z, full_matrices=False)
    real = singular > NULL * singular.max(initial=0)
    vectors = right[real].T * (np.count_nonzero(Z, axis=0) > 0)[:, None]
    return Spectrum(singular[real] ** 2, vectors, singular[real] * (y @ left[:, real]))


def _uneven(variance: Floats) -> bool:
    return bool(variance.max(initial=0) > UNEVEN**2 * variance.min(initial=np.inf, where=variance > 0))
