"""A fitted network, as plain arrays."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.losses import LINKS
from foldwise.models.additive.predictor import linked
from foldwise.models.network.encoding import Encoding
from foldwise.models.predictor import Predictor

CHUNK_ROWS = 1024


def activation(sums: Floats) -> Floats:
    """z (1 + tanh z): a smooth hinge, the SiLU of 2 z."""
    found: Floats = np.tanh(sums)
    found += 1
    found *= sums
    return found


@dataclass(frozen=True)
class Network(Predictor, kind="network"):
    """Each layer multiplies by its `weights` and adds its `biases`, and an `activation` stands between two layers.

    The last gives the scores: one, or one for each of many classes. Weights may be held in 32 bits, as they were
    fitted. Sums are taken in 64, so that a row's prediction does not depend on the rows that come with it.
    """

    encoding: Encoding
    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]
    link: str

    def __post_init__(self) -> None:
        sizes = [len(self.encoding.owners), *map(len, self.biases)]
        if len(sizes) < 2 or [each.shape for each in self.weights] != list(pairwise(sizes)):
            raise ValueError("the network's layers do not fit together")
        if self.link not in LINKS:
            raise ValueError("the link is unknown")

    @cached_property
    def layers(self) -> list[tuple[Floats, Floats]]:
        return [(w.astype(np.float64), b.astype(np.float64)) for w, b in zip(self.weights, self.biases, strict=True)]

    def predict(self, X: Floats) -> Floats:
        chunks = (X[start : start + CHUNK_ROWS] for start in range(0, max(len(X), 1), CHUNK_ROWS))
        return linked(np.concatenate([self.sums(self.encoding.apply(rows))[-1] for rows in chunks]), self.link)

    def sums(self, inputs: Floats) -> list[Floats]:
        """Of each layer, before its activation."""
        weights, biases = self.layers[0]
        return self.onward(inputs @ weights + biases)

    def onward(self, first: Floats) -> list[Floats]:
        """The same, from the `first` layer's."""
        sums = [first]
        for weights, biases in self.layers[1:]:
            sums.append(activation(sums[-1]) @ weights + biases)
        return sums
