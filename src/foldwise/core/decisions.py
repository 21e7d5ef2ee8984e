"""From a prediction to a class."""

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.losses import predicted_classes


def decided_classes(prediction: Floats, threshold: float = 0.5, costs: Floats | None = None) -> Ints:
    """As `predicted_classes`; but among several classes, `costs` (the truth in rows) give the least expected cost.

    >>> decided_classes(np.array([[0.7, 0.2, 0.1]]), costs=np.array([[0, 1, 2], [3, 0, 1], [20, 6, 0]])).tolist()
    [1]
    """
    if costs is None or prediction.ndim == 1:
        return predicted_classes(prediction, threshold)
    # Not by BLAS, whose sums could break a tie one way for a row alone and another in a batch.
    return np.asarray(np.einsum("ij,jk->ik", prediction, costs).argmin(axis=1))
