"""The predictor that every model must beat: the best constant under the metric."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Arrays, Floats
from foldwise.core.losses import ABSOLUTE, LOG, SQUARED, Deviance
from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Folds
from foldwise.models.exposure import Exposed
from foldwise.models.grid import Grid, Setting
from foldwise.models.predictor import Predictor
from foldwise.models.scorer import Scorer
from foldwise.models.simple import Constant

# Where no formula gives the constant without each row, leave-one-out leaves the rows out in this many parts.
LEFT_OUT_PARTS = 50


@dataclass(frozen=True)
class TrivialGrid(Grid):
    scorer: Scorer

    all_folds_at_once = True

    @classmethod
    def under(cls, scorer: Scorer) -> "TrivialGrid":
        return cls("trivial", "", (Setting("trivial", {}),), scorer)

    def fit(self, data: Dataset, setting: int) -> Predictor:
        constant = Constant(self.scorer.best_constant(data))
        return constant if data.exposure is None else Exposed(constant)

    def seconds(self, rows: int, data: Dataset) -> float:
        return rows * 2e-8

    def cross_validate(self, data: Dataset, folds: Folds, numbers: Sequence[int], scorer: Scorer) -> Arrays:
        targets = replace(data, X=data.X[:, :0] if data.exposure is None else data.exposure[:, None])
        if folds.scheme != "loo":
            return super().cross_validate(targets, folds, numbers, scorer)
        train = scorer(data, slice(None), self.fit(data, 0).predict(data.X))
        return {
            "train": np.array([[train]]),
            "validation": np.full((len(data), 1), np.nan),
            "predictions": self._leave_one_out(targets)[None] * (1 if data.exposure is None else data.exposure),
        }

    def _leave_one_out(self, data: Dataset) -> Floats:
        metric = self.scorer.metric
        loss = metric.loss_in(data.task)
        formula = _mean_without_each if isinstance(loss, Deviance) else _WITHOUT_EACH.get(loss)
        applies = not metric.opaque and data.exposure is None
        if applies and metric.needs == "labels":
            applies = np.array_equal(
                self.scorer.best_constant(data), loss.best_constant(data.y, data.weight, data.n_classes)
            )
        if formula and applies:
            return formula(data, np.ones(len(data)) if data.weight is None else data.weight)
        part = np.arange(len(data)) % LEFT_OUT_PARTS
        constants = np.array([self.scorer.best_constant(data, np.flatnonzero(part != k)) for k in np.unique(part)])
        return np.asarray(constants[part] if data.task.column_per_class else constants[part, 0])


def _mean_without_each(data: Dataset, weight: Floats) -> Floats:
    rest = weight.sum() - weight
    if data.task.column_per_class:
        held = weight[:, None] * data.task.outcomes(data.y, data.n_classes)
        return np.asarray(np.clip((held.sum(axis=0) - held) / rest[:, None], 0, 1))
    means = ((weight * data.y).sum() - weight * data.y) / rest
    return np.asarray(np.clip(means, 0, 1) if data.n_classes else means)


def _median_without_each(data: Dataset, weight: Floats) -> Floats:
    return (_lower_median_without_each(data.y, weight) - _lower_median_without_each(-data.y, weight)) / 2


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


_WITHOUT_EACH = {SQUARED: _mean_without_each, LOG: _mean_without_each, ABSOLUTE: _median_without_each}
