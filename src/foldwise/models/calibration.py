"""A classifier's scores made into probabilities by a strictly rising curve, and moved to another base rate."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import expit, log_softmax, logit, softmax

from foldwise.core.arrays import Floats, Ints
from foldwise.data.dataset import Inputs
from foldwise.data.schema import Schema
from foldwise.models.predictor import Coefficients, Part, Predictor

# No stretch of the curve is level, or it would tie rows that the model orders.
LEAST_SLOPE = 1e-3
# Log-odds beyond this are drawn in, since the logistic function soon rounds to 1.
STRAIGHT_UP_TO = 20.0
KNOT_SHARES = (0.02, 0.15, 0.35, 0.5, 0.65, 0.85, 0.98)
# What may be added to several classes' probabilities first, for a model that gives true classes 0.
CUSHIONS = (1e-6, 1e-4, 1e-3, 1e-2, 1e-1)
MOST_CELLS = 300_000
SMALLEST = float(np.finfo(np.float64).tiny)
# The log-odds of the last number below 1 are 36.7.
CERTAIN = 37.5


@dataclass(frozen=True)
class CalibrationCurve(Part, kind="calibration_curve"):
    """For two classes, new log-odds as a broken line in the old: `intercept` at 0, with `slopes` between the `knots`.

    For more classes, the probabilities plus a `cushion`, raised to the one slope and scaled to add up to 1.
    """

    slopes: Floats = field(default_factory=lambda: np.ones(1))
    intercept: float = 0.0
    knots: Floats = field(default_factory=lambda: np.empty(0))
    cushion: float = 0.0

    def __post_init__(self) -> None:
        if self.slopes.shape != (len(self.knots) + 1,) or not (self.slopes > 0).all() or self.cushion < 0:
            raise ValueError("the calibration is not a rising curve")

    @property
    def is_straight(self) -> bool:
        """Whether it only scales and shifts the scores on the link's scale."""
        return not len(self.knots) and not self.cushion

    def __call__(self, prediction: Floats) -> Floats:
        if prediction.ndim == 2:
            return np.asarray(softmax(self.slopes[0] * self.logarithms(prediction), axis=1))
        score = self.of_log_odds(_log_odds(prediction))
        beyond = np.maximum(np.abs(score) - STRAIGHT_UP_TO, 0)
        return np.asarray(expit(score.clip(-STRAIGHT_UP_TO, STRAIGHT_UP_TO) + np.sign(score) * np.log1p(beyond)))

    def of_log_odds(self, log_odds: Floats) -> Floats:
        """The broken line itself."""
        score = np.full(log_odds.shape, self.intercept)
        # Term by term, since a matrix product may round equal rows differently, and so part a tie.
        for slope, stretch in zip(self.slopes, _stretches(log_odds, self.knots), strict=True):
            score += slope * stretch
        return score

    def logarithms(self, shares: Floats) -> Floats:
        """The scores of more than two classes, before the slope."""
        return _logarithms(shares, self.cushion)

    def moved(self, learnt_at: float, base_rate: float) -> "CalibrationCurve":
        """For rows with another share of positives, each class being otherwise the same: Bayes' rule."""
        return replace(self, intercept=self.intercept + float(logit(base_rate) - logit(learnt_at)))


@dataclass(frozen=True)
class Calibrated(Predictor, kind="calibrated"):
    """The `curve` of what `inner` predicts."""

    inner: Predictor
    curve: CalibrationCurve

    def predict(self, X: Floats) -> Floats:
        return self.curve(self.inner.predict(X))

    def predict_inputs(self, inputs: Inputs) -> Floats:
        return self.curve(self.inner.predict_inputs(inputs))

    def own_cut_off(self, inputs: Inputs) -> float | None:
        own = self.inner.own_cut_off(inputs)
        return None if own is None else float(self.curve(np.array([own]))[0])

    def own_decisions(self, inputs: Inputs) -> Ints | None:
        return self.inner.own_decisions(inputs)

    def features_read(self) -> set[int] | None:
        return self.inner.features_read()

    def coefficients(self, schema: Schema) -> Coefficients | None:
        """Those of the calibrated log-odds, which a bent curve does not have."""
        if (found := self.inner.coefficients(schema)) is None or not self.curve.is_straight:
            return None
        slope = float(self.curve.slopes[0])
        return replace(found, values=slope * found.values, intercept=slope * found.intercept + self.curve.intercept)


def calibrated_like(earlier: Predictor, refitted: Predictor) -> Predictor:
    """`refitted`, with the curve of `earlier` if that has one."""
    return replace(earlier, inner=refitted) if isinstance(earlier, Calibrated) else refitted


def learn_curve(
    y: Floats, prediction: Floats, weight: Floats | None, repeats: int, seed: int, *, may_bend: bool = True
) -> CalibrationCurve:
    """The likeliest straight curve or, where it gains more than Schwarz's criterion asks, a more flexible one.

    `prediction` is out of fold, and holds each row `repeats` times.
    """
    weight = np.ones(len(y)) if weight is None else weight / weight.max()
    rows = float(weight.sum() ** 2 / (weight**2).sum()) / repeats
    if prediction.size > MOST_CELLS:
        # Rare classes are kept whole, and the rows of the others stand for those left out.
        codes = y.astype(np.intp)
        counts = np.bincount(codes)
        chance = np.minimum(MOST_CELLS * len(y) / prediction.size / len(counts) / counts[codes], 1)
        kept = np.random.default_rng(seed).random(len(y)) < chance
        y, prediction, weight = y[kept], prediction[kept], weight[kept] / chance[kept]
    shares, price = weight / weight.sum(), np.log(max(rows, 8)) / 2 / rows
    if prediction.ndim == 2:
        fits = [_tempered(y, prediction, shares, rows, cushion) for cushion in (0.0, *CUSHIONS)]
    else:
        # Platt's targets: one more row of each class, so that classes which are wholly apart give a finite slope.
        positives = rows * float(shares @ y)
        targets = np.where(y > 0, (positives + 1) / (positives + 2), 1 / (rows - positives + 2))
        score = _log_odds(prediction)
        knots = np.unique(np.quantile(score, KNOT_SHARES, method="nearest"))
        knots = knots[(knots > score.min()) & (knots < score.max())]
        fits = [_broken_line(targets, score, shares, at) for at in (knots[:0], *[knots[1::2], knots] * may_bend)]
    return min(fits, key=lambda fit: fit[0] + price * (len(fit[1].knots) + (fit[1].cushion > 0)))[1]


def _log_odds(prediction: Floats) -> Floats:
    return np.asarray(np.minimum(logit(prediction.clip(SMALLEST, 1)), CERTAIN))


def _logarithms(prediction: Floats, cushion: float) -> Floats:
    return np.asarray(np.log(np.maximum(prediction + cushion, SMALLEST)))


def _stretches(score: Floats, knots: Floats) -> list[Floats]:
    """How much of the way from 0 to each score lies in each stretch between knots."""
    ends = [-np.inf, *knots.tolist(), np.inf]
    return [score.clip(low, high) - min(max(0.0, low), high) for low, high in pairwise(ends)]


def _broken_line(targets: Floats, score: Floats, shares: Floats, knots: Floats) -> tuple[float, CalibrationCurve]:
    from scipy.optimize import minimize

    terms = np.array(_stretches(score, knots))
    centres = terms @ shares
    spreads = np.sqrt((terms - centres[:, None]) ** 2 @ shares)
    spreads[spreads < 1e-9] = 1.0
    terms = np.vstack([np.ones(len(score)), (terms - centres[:, None]) / spreads[:, None]])

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        fitted = coefficients @ terms
        return float(shares @ (np.logaddexp(0, fitted) - targets * fitted)), terms @ (
            shares * (expit(fitted) - targets)
        )

    least = LEAST_SLOPE * spreads
    start = np.append(logit(shares @ targets), np.maximum(np.minimum(spreads, 0.5), least))
    bounds: Any = [(None, None), *((each, None) for each in least)]
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-12, "gtol": 1e-8})
    slopes = found.x[1:] / spreads
    return float(found.fun), CalibrationCurve(slopes, float(found.x[0] - slopes @ centres), knots)


def _tempered(
    y: Floats, prediction: Floats, shares: Floats, rows: float, cushion: float
) -> tuple[float, CalibrationCurve]:
    from scipy.optimize import minimize_scalar

    scores = _logarithms(prediction, cushion)
    # As Platt's targets do, one more row of each class keeps the slope finite.
    targets = ((y[:, None] == np.arange(scores.shape[1])) * rows + 1) / (rows + scores.shape[1])

    def loss(log_slope: float) -> float:
        return -float(shares @ (targets * log_softmax(np.exp(log_slope) * scores, axis=1)).sum(axis=1))

    found = minimize_scalar(loss, bounds=(np.log(LEAST_SLOPE), -np.log(LEAST_SLOPE)), options={"xatol": 1e-4})
    return float(found.fun), CalibrationCurve(np.exp([found.x]), cushion=cushion)
