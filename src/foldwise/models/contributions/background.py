"""What a model keeps of its training rows, for contributions to be measured against."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldwise.core.arrays import Floats, Ints
from foldwise.models.predictor import Part, Predictor

# The kernel for trees holds the rows in two 64-bit words.
ROWS, MOST_ROWS = 100, 128
CANDIDATES = 20
BANDS = 8


@dataclass(frozen=True)
class Background(Part, kind="background"):
    """For each piece of the model's formula, its view of the same rows, which count by their `shares`.

    If the formula is linear in its views, there is one row: the mean of all training rows.
    """

    views: tuple[NDArray[Any], ...]
    shares: Floats

    def __post_init__(self) -> None:
        if self.shares.ndim != 1 or not 0 < len(self.shares) <= MOST_ROWS:
            raise ValueError("the background has too few or too many rows")
        if any(len(view) != len(self.shares) for view in self.views):
            raise ValueError("the background's arrays differ in length")


def representative_rows(predictor: Predictor, X: Floats, shares: Floats) -> tuple[Ints, Floats]:
    """`ROWS` rows that stand for all, and their shares. A small table stands for itself.

    One row comes from each percentile of the predictions, so that their mean is close to that of all rows. Of the
    candidates there, it is the one whose values the rows taken so far lack most.
    """
    if len(X) <= ROWS:
        return np.arange(len(X)), shares
    rng, size = np.random.default_rng(0), ROWS * CANDIDATES
    # Evenly spaced draws give each row its due. They run in a random order, since a table's own may have a period.
    order = rng.permutation(len(X))
    pool = order[np.searchsorted(np.cumsum(shares[order]), (np.arange(size) + 0.5) / size).clip(max=len(X) - 1)]
    distinct, drawn = np.unique(pool, return_inverse=True)
    prediction = predictor.predict(X[distinct]).reshape(len(distinct), -1)[drawn]
    strata = np.lexsort((prediction.max(axis=1), prediction.argmax(axis=1))).reshape(ROWS, CANDIDATES)
    bands = np.column_stack([_bands(column) for column in np.asarray(X[pool]).T]) + BANDS * np.arange(X.shape[1])
    due = np.bincount(bands.ravel(), minlength=BANDS * X.shape[1]) / size
    excess, taken = np.zeros(len(due)), []
    for stratum in rng.permuted(rng.permutation(strata), axis=1):
        excess -= due
        taken.append(stratum[excess[bands[stratum]].sum(axis=1).argmin()])
        excess[bands[taken[-1]]] += 1
    rows, counts = np.unique(pool[taken], return_counts=True)
    mixed = rng.permutation(len(rows))  # So that a row's place says nothing of its line in the table.
    return rows[mixed], counts[mixed] / ROWS


def _bands(values: Floats) -> Ints:
    """By rank, with equal values in one band."""
    return np.searchsorted(np.sort(values), values) * BANDS // len(values)
