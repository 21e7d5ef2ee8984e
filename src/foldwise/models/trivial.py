"""The predictor that every model must beat: the mean, the median or the classes' shares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Arrays, Floats
from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Folds
from foldwise.models.grid import Grid, Setting
from foldwise.models.scorer import Scorer
from foldwise.models.simple import Constant


def constant_for(data: Dataset, median: bool = False) -> Constant:
    """The best prediction that ignores the features."""
    if data.n_classes > 2:
        counts = np.bincount(data.y.astype(np.int64), data.weight, data.n_classes)
        return Constant(counts / counts.sum())
    if not median:
        return Constant(np.array([np.average(data.y, weights=data.weight)]))
    # Where half the weight lies on each side of a gap, the median is the gap's middle.
    below, above = (np.quantile(s * data.y, 0.5, weights=data.weight, method="inverted_cdf") for s in (1, -1))
    return Constant(np.array([(below - above) / 2]))


@dataclass(frozen=True)
class TrivialGrid(Grid):
    median: bool = False

    all_folds_at_once = True

    @classmethod
    def for_metric(cls, name: str) -> "TrivialGrid":
        return cls("trivial", "", (Setting("trivial", {}),), median=name == "mae")

    def fit(self, data: Dataset, setting: int) -> Constant:
        return constant_for(data, self.median)

    def seconds(self, rows: int, data: Dataset) -> float:
        return rows * 2e-8

    def cross_validate(self, data: Dataset, folds: Folds, numbers: Sequence[int], scorer: Scorer) -> Arrays:
        targets = replace(data, X=data.X[:, :0])
        if folds.scheme != "loo":
            return super().cross_validate(targets, folds, numbers, scorer)
        train = scorer(data, slice(None), self.fit(data, 0).predict(data.X))
        return {
            "train": np.array([[train]]),
            "validation": np.full((len(data), 1), np.nan),
            "predictions": self._leave_one_out(targets)[None],
        }

    def _leave_one_out(self, data: Dataset) -> Floats:
        weight = np.ones(len(data)) if data.weight is None else data.weight
        rest = weight.sum() - weight
        if self.median:
            return (_lower_median_without_each(data.y, weight) - _lower_median_without_each(-data.y, weight)) / 2
        if data.n_classes > 2:
            held = weight[:, None] * np.eye(data.n_classes)[data.y.astype(np.int64)]
            return np.asarray(np.clip((held.sum(axis=0) - held) / rest[:, None], 0, 1))
        means = ((weight * data.y).sum() - weight * data.y) / rest
        return np.asarray(np.clip(means, 0, 1) if data.n_classes else means)


def _lower_median_without_each(y: Floats, weight: Floats) -> Floats:
    # Leaving a row out lowers the cumulative weights from its place on, so the median lies before it or after it.
    order = np.argsort(y, kind="stable")
    cumulative, own = np.cumsum(weight[order]), weight[order]
    half = (cumulative[-1] - own) / 2
    before = np.searchsorted(cumulative, half)
    after = np.minimum(np.searchsorted(cumulative, half + own), len(y) - 1)
    medians = np.empty(len(y))
    medians[order] = y[order][np.where(before < np.arange(len(y)), before, after)]
    return medians
