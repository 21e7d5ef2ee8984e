"""The elastic-net penalty on coefficients that have a row for each score."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats


@dataclass(frozen=True)
class Penalty:
    """`l1·|w| + l2·w² / 2`, with an `l1` and an `l2` for each column."""

    l1: Floats
    l2: Floats

    @classmethod
    def of(cls, alpha: float, l1_ratio: float, scale: Floats) -> "Penalty":
        """The penalty of `scale` times the coefficients."""
        return cls(alpha * l1_ratio * scale, alpha * (1 - l1_ratio) * scale**2)

    def value(self, point: Floats) -> float:
        size = np.abs(point)
        return float(np.vdot(size, self.l1 + self.l2 / 2 * size))

    def imbalance(self, point: Floats, gradient: Floats) -> Floats:
        """By how much each coefficient misses its optimality condition, given the loss's gradient."""
        return np.asarray(np.abs(gradient + self.l2 * point + self.l1 * np.sign(point)) - self.l1 * (point == 0))

    def within_signs(self, point: Floats, model: Floats) -> Floats:
        """`point`, stopped at each kink that lies between it and `model`."""
        return np.where((point * model > 0) | (self.l1 == 0), point, 0)

    def centred(self, point: Floats) -> Floats:
        """Adding a number to a column for all classes changes no probability: add the one with the least penalty."""
        count = len(point)
        if count == 1:
            return point
        shift: Floats = point.sum(axis=0) / count
        penalised = np.flatnonzero((self.l1 > 0) & point.any(axis=0))
        if len(penalised):
            # The minimum of sum(l1 |w - c| + l2 (w - c)² / 2) is the median of the w and the minima between them.
            balance = (count - 2 * np.arange(count + 1))[:, None] / count
            if self.l2[penalised].all():
                between = shift[penalised] + balance * (self.l1[penalised] / self.l2[penalised])
            else:
                between = np.repeat(np.sign(balance) * np.finfo(float).max, len(penalised), axis=1)
            shift[penalised] = np.sort(np.concatenate([point[:, penalised], between]), axis=0)[count]
        return point - shift
