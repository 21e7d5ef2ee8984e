"""Which candidate is best, and which is the simplest that is about as good."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.models.family import family_of

# The one-se pick is flagged when it gives up more than this share of the best's gain on the trivial predictor.
WIDE_SE_SHARE = 0.25


@dataclass(frozen=True)
class Simplicity:
    """A candidate's family, and its place within it."""

    family: str
    complexity: tuple[float, ...]

    @property
    def tier(self) -> int:
        return family_of(self.family).tier


def best_of(losses: Floats, order: Sequence[Simplicity]) -> int:
    """The least loss; exact ties go to the simpler. NaN never wins."""
    least = float(np.fmin.reduce(losses))
    (tied,) = (losses == least).nonzero()
    return int(tied[0]) if len(tied) == 1 else simplest_within(losses, order, least)


def simplest_within(losses: Floats, order: Sequence[Simplicity], limit: float) -> int:
    """The simplest candidate whose loss is at most `limit`.

    Families of one tier measure complexity on different scales (a lasso's alpha has the target's units, a ridge's has
    none), so each puts forward its simplest, and the least loss decides among those.

    >>> order = [Simplicity("lasso", (-1.0,)), Simplicity("lasso", (-0.1,)), Simplicity("boosting", (4,))]
    >>> simplest_within(np.array([5.0, 3.0, 2.0]), order, limit=3.5)
    1
    """
    within = sorted(np.flatnonzero(losses <= limit).tolist(), key=lambda i: order[i].tier)
    nominees: dict[str, int] = {}
    for i in within:
        held = nominees.get(order[i].family)
        if order[i].tier == order[within[0]].tier and (held is None or order[i].complexity < order[held].complexity):
            nominees[order[i].family] = i
    return min(nominees.values(), key=lambda i: losses[i])


def one_se(losses: Floats, order: Sequence[Simplicity], best: int, se: float) -> int:
    """The simplest candidate within `se` of the best. Without a standard error, nothing is known to be as good."""
    return best if math.isnan(se) else simplest_within(losses, order, losses[best] + se)
