"""The weights of a blend, by greedy forward selection with replacement (Caruana and others, 2004)."""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.losses import Loss

# Every weight is a multiple of one over the steps taken, which keeps the blend small and hard to overfit.
STEPS = 20


def greedy_weights(loss: Loss, y: Floats, predictions: Floats, weight: Floats | None) -> Floats:
    """`predictions` has each member's for the rows of `y`. The answer is the best of the blends met on the way.

    >>> from foldwise.core.losses import SQUARED
    >>> greedy_weights(SQUARED, np.zeros(1), np.array([[1.0], [-1.0], [5.0]]), None).tolist()
    [0.5, 0.5, 0.0]
    """
    counts, total = np.zeros(len(predictions)), np.zeros(predictions.shape[1:])
    least, weights = np.inf, counts
    for step in range(1, STEPS + 1):
        losses = np.average([loss.rows(y, mixed) for mixed in (total + predictions) / step], axis=1, weights=weight)
        member = int(losses.argmin())
        counts[member] += 1
        total += predictions[member]
        if losses[member] < least:
            least, weights = losses[member], counts / step
    return weights
