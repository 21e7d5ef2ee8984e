"""Paired tests between algorithms that were scored on the same folds."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from foldwise.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Difference:
    value: float
    low: float
    high: float
    p_value: float


def corrected_t(difference: float, fold_differences: Floats, validation_per_train: float) -> Difference:
    """Nadeau and Bengio's t test, whose variance allows for the overlap of the training sets."""
    defined = fold_differences[~np.isnan(fold_differences)]
    if len(defined) < 2:
        return Difference(difference, math.nan, math.nan, math.nan)
    se = math.sqrt((1 / len(defined) + validation_per_train) * defined.var(ddof=1))
    if se == 0:
        return Difference(difference, difference, difference, float(difference == 0))
    reach = float(stdtrit(len(defined) - 1, 0.975)) * se
    p_value = 2 * float(stdtr(len(defined) - 1, -abs(difference) / se))
    return Difference(difference, difference - reach, difference + reach, p_value)


def paired_z(differences: Floats, weight: Floats | None, group: Ints | None) -> float:
    """The mean of the rows' differences over its standard error, with each group as one unit."""
    shares = np.full(len(differences), 1 / len(differences)) if weight is None else weight / weight.sum()
    mean = float((shares * differences).sum())
    parts = shares * (differences - mean)
    if group is not None:
        parts = np.bincount(np.unique(group, return_inverse=True)[1], parts)
    if len(parts) < 2 or mean == 0:
        return 0.0
    se = math.sqrt((parts**2).sum() * len(parts) / (len(parts) - 1))
    return mean / se if se else math.copysign(math.inf, mean)
