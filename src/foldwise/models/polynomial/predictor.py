"""Polynomial designs: the indicators, then terms in the numeric columns by rising degree.

So the design of a lower degree is the first columns of a higher one's. Term 0 is the constant, which has no column, and
each later term is its parent term times one numeric column.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.jit import kernel
from foldwise.data.schema import Schema
from foldwise.models.linear.predictor import Columns
from foldwise.models.predictor import Coefficients, holds_a_value

# The powers of the numeric columns in one monomial.
Powers = tuple[int, ...]
# Rows whose terms stay in cache together.
TILE_ROWS = 256


@dataclass(frozen=True)
class Monomials(Columns, kind="monomials"):
    """Products of the columns ``(x - centres) / units``. Term t + 1 is term `parents[t]` times column `factors[t]`."""

    centres: Floats
    units: Floats
    parents: Ints
    factors: Ints

    def __post_init__(self) -> None:
        super().__post_init__()
        alike = (
            self.centres.shape == self.units.shape == self.numbers.shape and self.parents.shape == self.factors.shape
        )
        if not alike or not ((self.parents >= 0) & (self.parents <= np.arange(len(self.parents)))).all():
            raise ValueError("the polynomial's arrays disagree")

    @property
    def width(self) -> int:
        return self.n_indicators + len(self.parents)

    def up_to(self, degree: int) -> Self:
        """The design of a lower degree."""
        degrees = [0]
        for parent in self.parents:
            degrees.append(degrees[parent] + 1)
        return self._first(int(np.searchsorted(degrees[1:], degree, side="right")))

    def variables(self, X: Floats) -> Floats:
        """The numeric columns as the terms use them, a row for each."""
        return np.ascontiguousarray(((self.filled(X) - self.centres) / self.units).T)

    def describe(self, schema: Schema, weights: Floats, intercept: Floats) -> Coefficients | None:
        """As coefficients of the plain monomials. At a high degree they cancel, and are for reading only."""
        monomials, total = self.multiplied_out(weights[self.n_indicators :])
        columns = [schema.features[j].name for j in self.numbers]
        names = [_spelt(powers, columns) for powers in monomials[1:]] + self._indicator_names(schema)

        def support(X: Floats) -> Ints:
            held = holds_a_value(X[:, self.numbers])
            rows = [held[:, np.flatnonzero(powers)].all(axis=1).sum() for powers in monomials[1:]]
            return np.append(rows, self._indicator_rows(X))

        values = np.concatenate([total[1:], weights[: self.n_indicators]])
        return Coefficients(names, values, (intercept + total[0]).tolist(), support)

    def multiplied_out(self, weights: Floats) -> tuple[list[Powers], Floats]:
        """The monomials, the constant first, and their coefficients in the terms times these `weights`."""
        monomials = [(0,) * len(self.numbers)]
        place = {monomials[0]: 0}
        terms = [np.ones(1)]
        with np.errstate(over="ignore", invalid="ignore"):
            for term, (parent, factor) in enumerate(zip(self.parents, self.factors, strict=True)):
                held = np.flatnonzero(terms[parent])
                raised = [place.setdefault(_raised(monomials[m], factor), len(place)) for m in held]
                monomials = list(place)
                product = np.zeros(len(place))
                product[raised] = terms[parent][held]
                product[held] -= self.centres[factor] * terms[parent][held]
                terms.append(self._reduced(product / self.units[factor], terms, term))
            total = np.zeros((len(place), *weights.shape[1:]))
            for coefficients, weight in zip(terms[1:], weights, strict=True):
                total[: len(coefficients)] += np.multiply.outer(coefficients, weight)
        return monomials, total

    def _first(self, count: int) -> Self:
        return replace(self, parents=self.parents[:count], factors=self.factors[:count])

    def _reduced(self, product: Floats, earlier: list[Floats], term: int) -> Floats:
        return product

    def _write(self, X: Floats, design: Floats) -> None:
        self._write_indicators(X, design[:, : self.n_indicators])
        design[:, self.n_indicators :] = self.terms(self.variables(X))[1:].T

    def terms(self, variables: Floats) -> Floats:
        """A row for each term, the constant first."""
        terms = np.ones((len(self.parents) + 1, variables.shape[1]))
        for term, (parent, factor) in enumerate(zip(self.parents, self.factors, strict=True), start=1):
            np.multiply(terms[parent], variables[factor], out=terms[term])
        return terms


@dataclass(frozen=True)
class Orthogonal(Monomials, kind="orthogonal"):
    """Polynomials that are orthonormal on the training rows, by Arnoldi's recurrence.

    From each product, the earlier terms are taken away twice over, by `overlaps` (terms by 2 by terms), and the rest is
    divided by its entry of `norms`. Near an outlier this amplifies rounding enormously, so it is replayed in the very
    order in which it was learnt: a training row then gets the values that were fitted, to the last bit.
    """

    overlaps: Floats
    norms: Floats

    def __post_init__(self) -> None:
        super().__post_init__()
        count = len(self.parents)
        fits = self.overlaps.shape == (count, 2, count) and self.norms.shape == (count,)
        if not fits or not ((self.factors >= 0) & (self.factors < len(self.numbers))).all():
            raise ValueError("the polynomial's recurrence does not match its terms")

    def _first(self, count: int) -> Self:
        overlaps = self.overlaps[:count, :, :count].copy()
        return replace(
            self,
            parents=self.parents[:count],
            factors=self.factors[:count],
            overlaps=overlaps,
            norms=self.norms[:count],
        )

    def _reduced(self, product: Floats, earlier: list[Floats], term: int) -> Floats:
        for coefficients, overlap in zip(earlier, self.overlaps[term].sum(axis=0), strict=False):
            product[: len(coefficients)] -= overlap * coefficients
        return np.asarray(product / self.norms[term])

    def terms(self, variables: Floats) -> Floats:
        terms = np.empty((len(self.parents) + 1, variables.shape[1]))
        for start in range(0, variables.shape[1], TILE_ROWS):
            tile = variables[:, start : start + TILE_ROWS].copy()
            own = np.ones((len(terms), tile.shape[1]))
            _replay(tile, self.parents, self.factors, self.overlaps, self.norms, own)
            terms[:, start : start + TILE_ROWS] = own
        return terms


def take_away(product: Floats, terms: Floats, overlaps: Floats) -> None:
    """Subtract so much of each of the first terms, in the order and with the rounding of `_replay`."""
    for term in np.flatnonzero(overlaps):
        product -= overlaps[term] * terms[term]


@kernel
def _replay(variables: Floats, parents: Ints, factors: Ints, overlaps: Floats, norms: Floats, terms: Floats) -> None:
    rows = np.uint64(terms.shape[1])
    for term in range(len(parents)):
        product, parent, factor, norm = terms[term + 1], terms[parents[term]], variables[factors[term]], norms[term]
        for row in range(rows):
            product[row] = parent[row] * factor[row]
        for sweep in range(2):
            for earlier in range(term + 1):
                overlap = overlaps[term, sweep, earlier]
                if overlap != 0:
                    for row in range(rows):
                        product[row] -= overlap * terms[earlier, row]
        for row in range(rows):
            product[row] /= norm


def _raised(powers: Powers, factor: int) -> Powers:
    return (*powers[:factor], powers[factor] + 1, *powers[factor + 1 :])


def _spelt(powers: Powers, columns: list[str]) -> str:
    pairs = zip((f"({name})" if "*" in name or "^" in name else name for name in columns), powers, strict=True)
    return "*".join(name if power == 1 else f"{name}^{power}" for name, power in pairs if power)
