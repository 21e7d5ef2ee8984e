"""Shapley values of a polynomial in several columns, a monomial at a time."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.jit import kernel
from foldwise.models.contributions.formula import MOST_ENUMERATED, Game, Piece, Views, members
from foldwise.models.linear.predictor import chunks
from foldwise.models.polynomial.predictor import Monomials

# The monomials have cancelled too far if a row's values miss their sum by this share of the polynomial's spread.
MOST_MISS = 1e-10


@dataclass(frozen=True, eq=False)
class Polynomial(Piece):
    """The design's terms without its indicators, times the `weights`. Its view is the design's variables."""

    design: Monomials
    weights: Floats

    @property
    def outputs(self) -> int:
        return int(self.weights.shape[1])

    @cached_property
    def columns(self) -> Ints:
        return self.design.numbers

    @property
    def is_linear(self) -> bool:
        return not self.design.parents.any()

    def view(self, X: Floats) -> Floats:
        return np.ascontiguousarray(self.design.variables(X).T)

    def values(self, views: Views) -> Floats:
        return self._at(views.of[self])

    def coalitions(self, game: Game, players: Ints) -> Floats:
        held = members(len(self.columns))
        mixed = np.where(held, game.rows.of[self][:, None, None], game.background.of[self][:, None])
        earned = self._at(mixed.reshape(-1, len(self.columns))).reshape(*mixed.shape[:3], self.outputs)
        own = members(len(players))[:, np.searchsorted(players, self.columns)] @ (1 << np.arange(len(self.columns)))
        return np.asarray(earned[:, :, own])

    def shapley(self, game: Game, slopes: Floats | None = None) -> Floats:
        found = np.zeros((game.rows.size, game.width, self.outputs if slopes is None else slopes.shape[-1]))
        for rows, block in game.blocks(len(self.columns) * self.outputs):
            pairs = self._pairs(block) if slopes is None else self._pairs(block) @ slopes[rows]
            found[rows, self.columns] = np.einsum("rbck,b->rck", pairs, game.shares)
        if slopes is None and len(self.columns) <= MOST_ENUMERATED:
            own, others = self.values(game.rows), self.values(game.background)
            miss = np.abs(own - game.shares @ others - found.sum(axis=1))
            for row in np.flatnonzero((miss > MOST_MISS * (np.abs(own) + np.abs(others).max())).any(axis=1)):
                found[row] = self.enumerated(replace(game, rows=game.rows.take(slice(row, row + 1))))[0]
        return found

    def _at(self, variables: Floats) -> Floats:
        blocks = (np.ascontiguousarray(variables[rows].T) for rows in chunks(len(variables), len(self.weights)))
        return np.concatenate([np.einsum("tr,tk->rk", self.design.terms(each)[1:], self.weights) for each in blocks])

    def _pairs(self, game: Game) -> Floats:
        powers, coefficients = self._monomials
        monomial, factors = np.nonzero(powers)
        bounds = np.searchsorted(monomial, np.arange(len(powers) + 1))
        own, others = (
            np.ascontiguousarray(views.of[self][:, factors] ** powers[monomial, factors], dtype=np.float64)
            for views in (game.rows, game.background)
        )
        nodes, masses = np.polynomial.legendre.leggauss(int(np.diff(bounds).max()) // 2 + 1)
        pairs = np.zeros((len(own), len(others), len(self.columns), self.outputs))
        _share_products(own, others, bounds, factors.copy(), coefficients, (nodes + 1) / 2, masses / 2, pairs)
        return pairs

    @cached_property
    def _monomials(self) -> tuple[Ints, Floats]:
        """In the centred variables, where they cancel least."""
        plain = replace(self.design, centres=np.zeros(len(self.columns)), units=np.ones(len(self.columns)))
        powers, coefficients = plain.multiplied_out(self.weights)
        return np.array(powers, dtype=np.int64), coefficients


@kernel
def _share_products(
    own: Floats,
    others: Floats,
    bounds: Ints,
    factors: Ints,
    coefficients: Floats,
    nodes: Floats,
    masses: Floats,
    pairs: Floats,
) -> None:
    # In a product whose factors go from b to a, factor i has the Shapley value (a_i - b_i) times the integral over
    # [0, 1] of the others' product at b + t (a - b). That is a polynomial in t, so Gauss's rule is exact.
    for row in range(len(own)):
        for other in range(len(others)):
            a, b = own[row], others[other]
            for monomial in range(len(coefficients)):
                for i in range(bounds[monomial], bounds[monomial + 1]):
                    integral = 0.0
                    for node in range(len(nodes)):
                        product = masses[node]
                        for j in range(bounds[monomial], bounds[monomial + 1]):
                            if j != i:
                                product *= b[j] + nodes[node] * (a[j] - b[j])
                        integral += product
                    for k in range(coefficients.shape[1]):
                        pairs[row, other, factors[i], k] += coefficients[monomial, k] * (a[i] - b[i]) * integral
