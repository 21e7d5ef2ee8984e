"""The metrics of predicted probabilities and values."""

import math
from functools import partial

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.losses import ABSOLUTE, LOG, SQUARED
from foldwise.core.tasks import Task
from foldwise.metrics.declaration import CLASSES, REGRESSION, SquaredError, mean_loss, metric
from foldwise.metrics.summaries import Mean, Moments, moments_of

of_probabilities = partial(metric, needs="probabilities", tasks=CLASSES)
of_values = partial(metric, needs="values", tasks=REGRESSION, undefined="overflow")
of_moments = partial(of_values, source=moments_of, bounds=(-math.inf, 1.0), undefined="constant_target")

ITSELF = SquaredError(lambda error, _: error, lambda value, _: value)
ITS_ROOT = SquaredError(lambda error, _: np.sqrt(error), lambda value, _: value**2)
SHARE_EXPLAINED = SquaredError(
    lambda error, variance: 1 - error / (variance() or math.nan), lambda value, variance: (1 - value) * variance()
)


def root_mean_square(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))


@of_probabilities(**mean_loss(LOG))
def log_loss(loss: Mean) -> Floats:
    """The mean of -ln P(true class), with P taken as at least 1e-15."""
    return loss.mean


@of_probabilities(
    **mean_loss(SQUARED) | {"bounds": (0.0, 2.0)}, binary_bounds=(0.0, 1.0), row_loss="brier", squared_error=ITSELF
)
def brier(loss: Mean) -> Floats:
    """The mean of (p - y)². For several classes it is summed over them, and can reach 2."""
    return loss.mean


@of_values(**mean_loss(SQUARED), squared_error=ITSELF)
def mse(loss: Mean) -> Floats:
    """The mean squared error."""
    return loss.mean


@of_values(**mean_loss(SQUARED) | {"rows": None}, squared_error=ITS_ROOT, over_repeats=root_mean_square)
def rmse(loss: Mean) -> Floats:
    """The square root of the mean squared error."""
    return np.sqrt(loss.mean)


@of_values(**mean_loss(ABSOLUTE), tasks=(Task.BINARY, Task.REGRESSION), binary_bounds=(0.0, 1.0))
def mae(loss: Mean) -> Floats:
    """The mean absolute error; for two classes, of the probability."""
    return loss.mean


@of_moments()
def explained_variance(moments: Moments) -> Floats:
    """1 - var(y - ŷ) / var(y): like R², but blind to a constant bias."""
    return 1 - moments.residual_variance / moments.target_variance


@of_moments(squared_error=SHARE_EXPLAINED, over_repeats=np.mean)
def r2(moments: Moments) -> Floats:
    """1 - MSE / var(y)."""
    return 1 - moments.mse / moments.target_variance


@of_moments(parameters=("n_features",), undefined="no_adjustment", over_repeats=np.mean)
def adjusted_r2(moments: Moments) -> Floats:
    """1 - (1 - R²)(N - 1) / (N - p - 1), for N rows and p features."""
    freedom = moments.rows - 1 - (math.nan if moments.n_features is None else moments.n_features)
    return 1 - (1 - r2(moments)) * (moments.rows - 1) / np.where(freedom > 0, freedom, np.nan)
