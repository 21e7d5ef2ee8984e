"""The weights of a blend, by greedy forward selection with replacement (Caruana and others, 2004)."""

from collections.abc import Callable

import numpy as np

from foldwise.core.arrays import Floats

# Every weight is a multiple of one over the steps taken, which keeps the blend small and hard to overfit.
STEPS = 20
LEAST_PROBABILITY = 1e-15


def blend_terms(loss: str, y: Floats, prediction: Floats) -> Floats:
    """What a row's loss depends on, linear in the prediction: the error, or the true class's probability."""
    if prediction.ndim == 1:
        return np.where(y == 1, prediction, 1 - prediction)[:, None] if loss == "log" else (prediction - y)[:, None]
    truth = y.astype(np.int64)[:, None]
    if loss == "log":
        return np.take_along_axis(prediction, truth, axis=1)
    return np.asarray(prediction - (truth == np.arange(prediction.shape[1])))


ROW_LOSSES: dict[str, Callable[[Floats], Floats]] = {
    "log": lambda terms: -np.log(np.maximum(terms, LEAST_PROBABILITY)),
    "squared": np.square,
    "absolute": np.abs,
}


def greedy_weights(loss: str, terms: Floats, weight: Floats | None) -> Floats:
    """`terms` is members by rows by `blend_terms`. The answer is the best of the blends met on the way.

    >>> greedy_weights("squared", np.array([[[1.0]], [[-1.0]], [[5.0]]]), None).tolist()
    [0.5, 0.5, 0.0]
    """
    counts, total = np.zeros(len(terms)), np.zeros(terms.shape[1:])
    least, weights = np.inf, counts
    for step in range(1, STEPS + 1):
        losses = np.average(ROW_LOSSES[loss]((total + terms) / step).sum(axis=2), axis=1, weights=weight)
        member = int(losses.argmin())
        counts[member] += 1
        total += terms[member]
        if losses[member] < least:
            least, weights = losses[member], counts / step
    return weights
