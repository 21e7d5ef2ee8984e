"""Any model's output as the estimates that the error analysis reads: values, or probabilities of classes."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from foldwise.core.arrays import Floats
from foldwise.metrics.sample import DEFAULT_THRESHOLD, Sample

MOST_BANDS, LEAST_BAND_ROWS = 30, 40
# Keeps the order of scores where their rate is flat.
TILT = 1e-6


@dataclass(frozen=True)
class Chances:
    """Scores that are no probabilities stand for the `rates` seen at these `scores`: of positives, or of relevance."""

    scores: Floats | None = None
    rates: Floats | None = None

    @classmethod
    def learnt(cls, sample: Sample) -> "Chances":
        if sample.form != "scores":
            return cls()
        score, bands = sample.oriented(sample.prediction), int(np.clip(len(sample) // LEAST_BAND_ROWS, 2, MOST_BANDS))
        weight = np.ones(len(sample)) if sample.weight is None else sample.weight / sample.weight.mean()
        cuts = np.quantile(score, np.arange(1, bands) / bands)
        band = np.unique(np.searchsorted(cuts, score) + np.searchsorted(cuts, score, "right"), return_inverse=True)[1]
        mass = np.bincount(band, weight)
        prior = 0.5 if sample.task.has_classes else np.average(sample.y, weights=weight)
        rates = isotonic_regression((np.bincount(band, weight * sample.y) + prior) / (mass + 1), weights=mass).x
        return cls(np.bincount(band, weight * score) / mass, rates)

    def of(self, sample: Sample) -> Floats:
        """A label is certain of its class."""
        if sample.form == "labels":
            return sample.task.outcomes(sample.prediction, sample.class_count())
        return self._rate(sample.oriented(sample.prediction)) if sample.form == "scores" else sample.probabilities()

    def threshold(self, sample: Sample) -> float:
        """The sample's own, on the same scale."""
        if sample.form == "labels" or math.isnan(sample.threshold):
            return DEFAULT_THRESHOLD
        if sample.form == "scores":
            return float(self._rate(np.array(sample.oriented(sample.threshold))))
        return 1 - sample.threshold if sample.lower_is_positive else sample.threshold

    def _rate(self, score: Floats) -> Floats:
        assert self.scores is not None
        assert self.rates is not None
        order = np.arctan((score - self.scores.mean()) / (np.ptp(self.scores) or 1.0))
        rate = np.interp(score, self.scores, self.rates)
        return np.asarray(rate + TILT * np.abs(rate * (1 - rate)).clip(max=1) * order)
