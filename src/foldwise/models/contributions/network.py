"""Contributions through a network.

With few columns, every coalition is run through it. With more, a pair's change in each input is multiplied by the
slopes between the two rows, layer by layer (DeepLIFT's rule; Shrikumar and others, 2017). Those values add up too.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.models.contributions.formula import LEAST_STEP, Game, Piece, Views, members
from foldwise.models.network.predictor import Network, activation

# A coalition costs a pass through the network for each pair of rows, so fewer columns are enumerated than elsewhere.
MOST_ENUMERATED = 4


@dataclass(frozen=True, eq=False)
class Layers(Piece):
    """A network's scores. Its view is the network's inputs."""

    network: Network

    @property
    def outputs(self) -> int:
        return len(self.network.biases[-1])

    @cached_property
    def columns(self) -> Ints:
        return np.unique(self.network.encoding.owners)

    @property
    def is_linear(self) -> bool:
        return False

    @property
    def is_exact(self) -> bool:
        return len(self.columns) <= MOST_ENUMERATED

    def view(self, X: Floats) -> Floats:
        return self.network.encoding.apply(X)

    def values(self, views: Views) -> Floats:
        return self.network.sums(views.of[self])[-1]

    def coalitions(self, game: Game, players: Ints) -> Floats:
        held = members(len(self.columns))[:, np.searchsorted(self.columns, self.network.encoding.owners)]
        weights, biases = self.network.layers[0]
        others = (game.background.of[self][:, None] * ~held) @ weights + biases
        firsts = (((row * held) @ weights + others).reshape(-1, len(biases)) for row in game.rows.of[self])
        earned = np.stack([self.network.onward(first)[-1].reshape(*others.shape[:2], -1) for first in firsts])
        own = members(len(players))[:, np.searchsorted(players, self.columns)] @ (1 << np.arange(len(self.columns)))
        return np.asarray(earned[:, :, own])

    def shapley(self, game: Game, slopes: Floats | None = None) -> Floats:
        if slopes is None and self.is_exact:
            return self.enumerated(game)
        network, own, others = self.network, game.rows.of[self], game.background.of[self]
        own_layers, other_layers = ([(z, activation(z)) for z in network.sums(rows)[:-1]] for rows in (own, others))
        owned = (network.encoding.owners == np.arange(game.width)[:, None]).astype(np.float64)
        plain = np.broadcast_to(np.eye(self.outputs), (len(others), self.outputs, self.outputs))
        found = np.zeros((len(own), game.width, self.outputs if slopes is None else slopes.shape[-1]))
        for row, inputs in enumerate(own):
            # Final outputs by background rows by a layer's units.
            back = (plain if slopes is None else slopes[row]).transpose(2, 0, 1) * game.shares[:, None]
            for layer in reversed(range(len(own_layers))):
                (sums, values), (other_sums, other_values) = own_layers[layer], other_layers[layer]
                back = back @ network.layers[layer + 1][0].T
                back *= _secants(sums[row] - other_sums, values[row] - other_values, other_sums)
            found[row] = owned @ np.einsum("fbi,bi->if", back @ network.layers[0][0].T, inputs - others)
        return found


def _secants(run: Floats, rise: Floats, start: Floats) -> Floats:
    if (close := np.abs(run) < LEAST_STEP).any():
        middle = start[close] + run[close] / 2
        run[close], rise[close] = 2 * LEAST_STEP, activation(middle + LEAST_STEP) - activation(middle - LEAST_STEP)
    return rise / run
