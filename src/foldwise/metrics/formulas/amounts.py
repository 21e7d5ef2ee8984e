"""The metrics of counts, amounts and quantiles."""

import math
from functools import partial
from typing import Any

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.core.errors import InputError
from foldwise.core.losses import ABSOLUTE, GAMMA, POISSON, QUANTILE, TWEEDIE, Absolute, Link, Squared, Tweedie
from foldwise.core.options.values import finite_number
from foldwise.core.words import Text, say
from foldwise.metrics.declaration import REGRESSION, mean_loss, metric
from foldwise.metrics.formulas import losses  # Results list its metrics before these.
from foldwise.metrics.summaries import Mean, MeanLoss

of_values = partial(metric, needs="values", tasks=REGRESSION)


class Relative(Absolute):
    """The absolute error as a share of the target."""

    name = "relative"

    @property
    def admitted(self) -> Text:
        return say("losses.admits.not_zero")

    def admits(self, y: Floats) -> Bools:
        return np.asarray(y != 0)

    def rows(self, y: Floats, p: Floats) -> Floats:
        return np.abs(p - y) / _sizes(y)

    def gradient(self, y: Floats, score: Floats) -> Floats:
        return np.asarray(np.sign(score - y) / _sizes(y))

    def best_constant(self, y: Floats, weight: Floats | None, n_classes: int = 0) -> Floats:
        return ABSOLUTE.best_constant(y, (1 if weight is None else weight) / np.where(y == 0, 1, np.abs(y)))


class SquaredLogarithmic(Squared):
    """The squared error of ln(1 + y)."""

    name = "squared_log"
    link = Link("log1p", np.log1p, np.expm1)

    @property
    def admitted(self) -> Text:
        return say("losses.admits.from_zero")

    def admits(self, y: Floats) -> Bools:
        return y >= 0

    def rows(self, y: Floats, p: Floats) -> Floats:
        with np.errstate(all="ignore"):
            gap: Floats = np.log((1 + p) / (1 + y))
        gap[(y < 0) | (p < 0)] = np.nan
        return np.square(gap)

    def gradient(self, y: Floats, score: Floats) -> Floats:
        return score - _logarithms(y)

    def best_constant(self, y: Floats, weight: Floats | None, n_classes: int = 0) -> Floats:
        return np.expm1([np.average(_logarithms(y), weights=weight)])


def _sizes(y: Floats) -> Floats:
    return np.where(y == 0, np.nan, np.abs(y))


def _logarithms(values: Floats) -> Floats:
    return np.asarray(np.log1p(np.where(values < 0, np.nan, values)))


def _excess(y: Floats, p: Floats) -> Floats:
    return p - y


def _at_power(power: Any) -> dict[str, Any]:
    if (number := finite_number(power)) is None or number < 1:
        raise InputError(say("losses.bad_metric_power", value=power))
    return mean_loss(Tweedie(number)) | {"undefined": "not_counts" if number < 2 else "not_positive"}


def _at_quantile(quantile: Any) -> dict[str, Any]:
    number = finite_number(quantile)
    return mean_loss(QUANTILE.given(quantile=quantile if number is None else number))


@of_values(source=MeanLoss(_excess), better="lower", bounds=(-math.inf, math.inf), signed=True, undefined="overflow")
def bias(excess: Mean) -> Floats:
    """The mean of ŷ - y: above 0 where predictions run high. It is best at 0, and cannot choose a model."""
    return excess.mean


@of_values(**mean_loss(Relative()), undefined="zero_target")
def mape(loss: Mean) -> Floats:
    """The mean absolute error relative to the target, as a share and not a percentage. Undefined if a target is 0."""
    return loss.mean


@of_values(
    **mean_loss(SquaredLogarithmic()) | {"rows": None}, undefined="negative", over_repeats=losses.root_mean_square
)
def rmsle(loss: Mean) -> Floats:
    """The RMSE of ln(1 + ŷ) against ln(1 + y). Undefined if a value is negative."""
    return np.sqrt(loss.mean)


@of_values(**mean_loss(POISSON), undefined="not_counts")
def poisson_deviance(loss: Mean) -> Floats:
    """The mean of 2 (y ln(y / ŷ) - y + ŷ), for counts."""
    return loss.mean


@of_values(**mean_loss(GAMMA), undefined="not_positive")
def gamma_deviance(loss: Mean) -> Floats:
    """The mean of 2 (ln(ŷ / y) + y / ŷ - 1), for amounts above 0."""
    return loss.mean


@of_values(**_at_power(TWEEDIE.power), parameters=("power",), vary=_at_power, listed=False)
def tweedie_deviance(loss: Mean) -> Floats:
    """The mean Tweedie deviance at a power of 1 or more (1.5): 1 is the Poisson deviance and 2 the gamma."""
    return loss.mean


@of_values(**mean_loss(QUANTILE), parameters=("quantile",), vary=_at_quantile, listed=False, undefined="overflow")
def pinball(loss: Mean) -> Floats:
    """The mean of max(q (y - ŷ), (q - 1)(y - ŷ)) at the quantile q (0.5)."""
    return loss.mean
