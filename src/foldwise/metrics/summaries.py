"""The sums that metrics are formulas of.

Every summary keeps its numbers in `sums`, and the sums of two sets of rows add up to those of both. A formula reads the
last axes only, so the same one serves a whole sample, a stack of resamples, and a stack of thresholds.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.metrics.sample import Sample

# A variance this small beside its sum of squares is what rounding leaves of zero.
VARIANCE_NOISE = 1e-13
MANY_ROWS, FIRST_ROWS = 50_000, 500


@dataclass(frozen=True)
class Blocks:
    """Which of `count` blocks each row is summed into."""

    of_row: Ints
    count: int

    @cached_property
    def rows(self) -> Ints:
        """How many each block has. Every mean asks."""
        return np.bincount(self.of_row, minlength=self.count)


def totals(values: Floats | None, weight: Floats | None, blocks: Blocks | None, rows: int = 0) -> Any:
    """Σ weight × value, in all or by block. None stands for ones, of which there are `rows`."""
    terms = values if weight is None else weight if values is None else values * weight
    if blocks is None:
        return float(rows) if terms is None else terms.sum()
    return (blocks.rows if terms is None else np.bincount(blocks.of_row, terms, blocks.count)).astype(np.float64)


def slot_totals(slot: Ints, slots: int, weight: Floats | None, blocks: Blocks | None) -> Floats:
    """The weight in each slot, in all or by block."""
    if blocks is None:
        return np.bincount(slot, weight, slots).astype(np.float64)
    flat = np.bincount(blocks.of_row * slots + slot, weight, blocks.count * slots)
    return flat.astype(np.float64, copy=False).reshape(blocks.count, slots)


@dataclass(frozen=True)
class Summary:
    """Sums over rows."""

    sums: Floats

    def __add__(self, other: Self) -> Self:
        return replace(self, sums=self.sums + other.sums)


Summariser = Callable[[Sample, Blocks | None], Summary]


@dataclass(frozen=True)
class Mean(Summary):
    """Σ weight × value and Σ weight."""

    @property
    def mean(self) -> Floats:
        return self.sums[..., 0] / self.sums[..., 1]


def mean_of(values: Floats, weight: Floats | None, blocks: Blocks | None) -> Mean:
    """The sums behind a weighted mean."""
    return Mean(np.array([totals(values, weight, blocks), totals(None, weight, blocks, len(values))]).T)


@dataclass(frozen=True)
class MeanLoss:
    """The summariser of one row loss."""

    loss: Callable[[Floats, Floats], Floats]

    def rows(self, sample: Sample) -> Floats:
        return self.loss(sample.y, sample.probabilities())

    def __call__(self, sample: Sample, blocks: Blocks | None) -> Mean:
        # One row without a value leaves the mean undefined, and the first rows mostly show it at no cost.
        if len(sample) > MANY_ROWS and np.isnan(self.rows(sample.take(slice(FIRST_ROWS)))).any():
            return Mean(np.full(2 if blocks is None else (blocks.count, 2), np.nan))
        return mean_of(self.rows(sample), sample.weight, blocks)


@dataclass(frozen=True)
class Tally(Summary):
    """For each class against the rest: its hits, its misses and its false alarms. Of two classes, 1 is the positive."""

    beta: float = 1.0
    binary: bool = True

    @classmethod
    def of_counts(cls, tp: Any, fp: Any, tn: Any, fn: Any, beta: float = 1.0) -> "Tally":
        """The tally of a binary confusion matrix, or of one for each threshold."""
        return cls(np.moveaxis(np.array([[tn, tp], [fp, fn], [fn, fp]], dtype=np.float64), (0, 1), (-2, -1)), beta)

    @property
    def hits(self) -> Floats:
        return self.sums[..., 0, :]

    @property
    def misses(self) -> Floats:
        return self.sums[..., 1, :]

    @property
    def false_alarms(self) -> Floats:
        return self.sums[..., 2, :]

    @property
    def actual(self) -> Floats:
        return self.hits + self.misses

    @property
    def predicted(self) -> Floats:
        return self.hits + self.false_alarms

    @property
    def tp(self) -> Floats:
        return self.sums[..., 0, 1]

    @property
    def tn(self) -> Floats:
        return self.sums[..., 0, 0]

    @property
    def fn(self) -> Floats:
        return self.sums[..., 1, 1]

    @property
    def fp(self) -> Floats:
        return self.sums[..., 1, 0]


def tally_of(sample: Sample, blocks: Blocks | None) -> Tally:
    """Three numbers a class are all that label metrics need of a confusion matrix."""
    truth, given, classes = sample.y.astype(np.intp), sample.predicted_classes(), sample.class_count()
    wrong = (truth != given) * classes
    by_truth = slot_totals(truth + wrong, 2 * classes, sample.weight, blocks)
    hits, misses = by_truth[..., :classes], by_truth[..., classes:]
    if classes == 2:
        false_alarms = misses[..., ::-1]
    else:
        false_alarms = slot_totals(given + wrong, 2 * classes, sample.weight, blocks)[..., classes:]
    return Tally(np.stack([hits, misses, false_alarms], axis=-2), sample.beta, sample.task.has_positive)


@dataclass(frozen=True)
class Moments(Summary):
    """Weight, rows, squared residuals, and the first two moments of the target and of the residual about a centre."""

    n_features: int | None = None

    @property
    def rows(self) -> Floats:
        return self.sums[..., 1]

    @property
    def mse(self) -> Floats:
        return self.sums[..., 2] / self.sums[..., 0]

    @property
    def target_variance(self) -> Floats:
        """NaN for a constant target, since nothing may be divided by it."""
        variance = self._variance(3)
        return np.where(variance > 0, variance, np.nan)

    @property
    def residual_variance(self) -> Floats:
        return self._variance(5)

    def _variance(self, at: int) -> Floats:
        mean, square = self.sums[..., at] / self.sums[..., 0], self.sums[..., at + 1] / self.sums[..., 0]
        variance = square - mean**2
        return np.where(variance > VARIANCE_NOISE * square, variance, 0.0)


def moments_of(sample: Sample, blocks: Blocks | None) -> Moments:
    """Moments are taken about the means, or a target far from zero would cancel its own variance."""
    residual, weight, rows = sample.y - sample.prediction, sample.weight, len(sample)
    centre = sample.centre or (np.average(sample.y, weights=weight), np.average(residual, weights=weight))
    target, error = sample.y - centre[0], residual - centre[1]
    sums = [totals(None, weight, blocks, rows), totals(None, None, blocks, rows)]
    sums += [totals(term, weight, blocks) for term in (residual**2, target, target**2, error, error**2)]
    return Moments(np.array(sums).T, sample.n_features)
