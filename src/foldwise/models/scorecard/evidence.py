"""Weights of evidence, from the negatives and positives in each bin."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from foldwise.core.arrays import Floats, Ints

# A bin that lacks a class gets so many rows of the rarer class, and rows of the other in the whole table's proportion.
SMOOTHING_ROWS = 0.5


@dataclass(frozen=True)
class Outcomes:
    """Each row's weight as a negative and as a positive (2 by rows), and the two `totals`.

    Weights are scaled so that the totals tell as much of the odds as so many unweighted rows would. Tests and
    smoothing then do not depend on the unit of the weights.
    """

    weights: Floats
    totals: Floats

    @classmethod
    def of(cls, y: Floats, weight: Floats | None) -> "Outcomes":
        weights = np.stack([1 - y, y])
        if weight is not None:
            weights *= weight / weight.max()
            totals = weights.sum(axis=1)
            if totals.all():
                weights *= (1 / totals).sum() / ((weights**2).sum(axis=1) / totals**2).sum()
        return cls(weights, weights.sum(axis=1))

    @property
    def rows(self) -> float:
        return float(self.totals.sum())

    def counts(self, codes: Ints, size: int) -> Floats:
        """The two classes' weights under each code."""
        return np.stack([np.bincount(codes, each, size) for each in self.weights]).astype(np.float64)

    def woe(self, counts: Floats) -> Floats:
        """ln(share of the negatives / share of the positives). It is 0 for an empty bin.

        >>> Outcomes.of(np.array([0.0, 0, 0, 0, 1, 1]), None).woe(np.array([[3.0, 0], [1, 0]])).round(3).tolist()
        [0.405, 0.0]
        """
        lacking = (counts <= 0).any(axis=0) * (SMOOTHING_ROWS / self.totals.min())
        return np.asarray(np.log((counts[0] / self.totals[0] + lacking) / (counts[1] / self.totals[1] + lacking)))

    def iv_terms(self, counts: Floats) -> Floats:
        """Each bin's part of the information value."""
        return np.asarray((counts[0] / self.totals[0] - counts[1] / self.totals[1]) * self.woe(counts))


def likelihood(counts: Floats) -> Floats:
    """The log-likelihood of each bin's rows, under the bin's own rate."""
    rows = counts.sum(axis=0)
    return np.asarray(xlogy(counts, counts).sum(axis=0) - xlogy(rows, rows))
