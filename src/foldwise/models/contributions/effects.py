"""Pieces in which each column has an effect of its own. Its Shapley value is that effect less the mean one."""

from abc import ABC
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from foldwise.core.arrays import Floats, Ints
from foldwise.models.additive.predictor import Additive
from foldwise.models.contributions.formula import Game, Piece, Views, members
from foldwise.models.linear.predictor import Columns, chunks
from foldwise.models.scorecard.predictor import Scorecard


class Effects(Piece, ABC):
    """Its view is the effects themselves: rows by its columns by outputs."""

    def values(self, views: Views) -> Floats:
        return np.asarray(views.of[self].sum(axis=1))

    def coalitions(self, game: Game, players: Ints) -> Floats:
        held = members(len(players))[:, np.searchsorted(players, self.columns)].astype(np.float64)
        own, others = held @ game.rows.of[self], (1 - held) @ game.background.of[self]
        return np.asarray(own[:, None] + others)

    def shapley(self, game: Game, slopes: Floats | None = None) -> Floats:
        own, others = game.rows.of[self], game.background.of[self]
        if slopes is None:
            values = own - np.einsum("b,bck->ck", game.shares, others)
        else:
            weighted = slopes * game.shares[:, None, None]
            values = np.einsum("rck,rkf->rcf", own, weighted.sum(axis=1)) - np.einsum("bck,rbkf->rcf", others, weighted)
        found = np.zeros((len(own), game.width, values.shape[-1]))
        found[:, self.columns] = values
        return found


@dataclass(frozen=True, eq=False)
class DesignEffects(Effects):
    """Column `j` of the design is made from feature `owners[j]` alone, and has row `j` of the `weights`."""

    design: Columns
    owners: Ints
    weights: Floats

    @property
    def outputs(self) -> int:
        return int(self.weights.shape[1])

    @cached_property
    def columns(self) -> Ints:
        return np.unique(self.owners[self.weights.any(axis=1)])

    def view(self, X: Floats) -> Floats:
        return np.concatenate(
            [self._effects(self.design.expand(X[rows])) for rows in chunks(len(X), self.design.width)]
        )

    def mean_view(self, X: Floats, shares: Floats) -> Floats:
        blocks = chunks(len(X), self.design.width)
        means = sum(np.einsum("r,rj->j", shares[rows], self.design.expand(X[rows])) for rows in blocks)
        return self._effects(np.asarray(means)[None])

    def _effects(self, design: Floats) -> Floats:
        used, output = np.nonzero(self.weights)
        places = np.searchsorted(self.columns, self.owners[used]) * self.outputs + output
        shape = len(self.columns) * self.outputs, len(self.weights)
        effects = csr_array((self.weights[used, output], (places, used)), shape=shape) @ np.asarray(design).T
        return np.ascontiguousarray(effects.T).reshape(len(design), len(self.columns), self.outputs)


@dataclass(frozen=True, eq=False)
class TermEffects(Effects):
    """An additive model without its intercept. A date's parts, or a text's words, make one effect."""

    model: Additive

    @property
    def outputs(self) -> int:
        return len(self.model.intercept)

    @cached_property
    def columns(self) -> Ints:
        return np.unique(np.array([term.column for term in self.model.terms], dtype=np.int64))

    def view(self, X: Floats) -> Floats:
        effects = np.zeros((len(X), len(self.columns), self.outputs))
        for term, weights in self.model.weighted_terms():
            effects[:, np.searchsorted(self.columns, term.column)] += term.effect(X, weights)
        return effects


@dataclass(frozen=True, eq=False)
class BinEffects(Effects):
    """A scorecard without its intercept."""

    card: Scorecard

    @property
    def outputs(self) -> int:
        return 1

    @cached_property
    def columns(self) -> Ints:
        return np.array([bins.column for bins in self.card.columns], dtype=np.int64)

    def view(self, X: Floats) -> Floats:
        effects = np.zeros((len(X), len(self.columns), 1))
        for place, (bins, effect) in enumerate(zip(self.card.columns, self.card.effects, strict=True)):
            effects[:, place, 0] = effect[bins.of(X)]
        return effects


@dataclass(frozen=True, eq=False)
class Exposure(Effects):
    """The last of `width` features, or its logarithm."""

    width: int
    logged: bool

    @property
    def outputs(self) -> int:
        return 1

    @cached_property
    def columns(self) -> Ints:
        return np.array([self.width - 1])

    def view(self, X: Floats) -> Floats:
        exposure = np.array(X[:, -1])[:, None, None]
        with np.errstate(divide="ignore"):
            return np.log(exposure) if self.logged else exposure
