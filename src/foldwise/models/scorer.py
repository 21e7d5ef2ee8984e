"""The selection metric, bound to the options that it needs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.data.dataset import Dataset
from foldwise.metrics.constants import best_number
from foldwise.metrics.declaration import value_or_nan
from foldwise.metrics.registry import Metric, find_metric
from foldwise.metrics.sample import Sample


@dataclass(frozen=True)
class Scorer:
    """Scores predictions for rows of a data set. It travels to workers with its metric."""

    metric: Metric
    threshold: float = 0.5
    beta: float = 1.0
    group_weight: str = "rows"
    # As in a `Sample`.
    grades: Floats | None = field(default=None, compare=False)
    costs: Floats | None = field(default=None, compare=False)

    @classmethod
    def named(cls, name: str) -> "Scorer":
        """The scorer of a declared metric."""
        return cls(find_metric(name))

    @property
    def name(self) -> str:
        return self.metric.name

    def for_choosing(self, data: Dataset) -> "Scorer":
        """Ready to rank models of these rows. Raises InputError for a user's metric that cannot."""
        return replace(self, metric=self.metric.for_choosing(self.sample(data, slice(None), np.empty(0))))

    def sample(self, data: Dataset, rows: Ints | slice, prediction: Floats) -> Sample:
        """`prediction` for `rows`, beside their truth. Rates are judged as the totals that they give."""
        if data.totals is not None:
            totals = self.sample(data.totals, rows, prediction * data.totals.X[rows, 0])
            return replace(totals, n_features=data.X.shape[1])
        return Sample(
            task=data.task,
            y=data.y[rows],
            prediction=prediction,
            weight=None if data.weight is None else data.weight[rows],
            group=None if data.group is None else data.group[rows],
            group_weight=self.group_weight if data.group_weight is None else data.group_weight[rows],
            exposure=None if data.exposure is None else data.exposure[rows],
            threshold=self.threshold,
            beta=self.beta,
            grades=self.grades,
            costs=self.costs,
            n_features=data.X.shape[1] - (data.schema.exposure is not None),
            n_classes=data.n_classes or None,
            draw=_draws(rows) if self.metric.ranks_lists else None,
        )

    def __call__(self, data: Dataset, rows: Ints | slice, prediction: Floats) -> float:
        """The metric's value; NaN, without a warning, where it is undefined."""
        return self.metric.value(self.sample(data, rows, prediction))

    def each(self, data: Dataset, rows: Ints, predictions: Iterable[Floats]) -> Iterator[float]:
        """The values of several predictions for the same rows, which are gathered once."""
        sample = self.sample(data, rows, np.ones(len(rows)))
        for prediction in predictions:
            totals = prediction if data.totals is None else prediction * sample.prediction
            yield self.metric.value(replace(sample, prediction=totals))

    def best_constant(self, data: Dataset, rows: Ints | slice = slice(None)) -> Floats:
        """The best prediction for `rows` that ignores the features. Under an exposure it is a rate."""
        data = data.totals or data
        sample = self.sample(data, rows, np.empty(0))
        exposure, loss = sample.exposure, self.metric.loss
        if exposure is None:
            return self.metric.best_constant(sample)
        rates, weight = sample.y / exposure, 1.0 if sample.weight is None else sample.weight
        if loss is not None and loss.degree is not None:
            return loss.best_constant(rates, weight * exposure**loss.degree)

        def error(rate: Floats) -> float:
            return self.metric.as_loss(value_or_nan(self.metric, replace(sample, prediction=rate * exposure)))

        return best_number(error, np.unique(rates), np.array([np.average(rates, weights=weight * exposure)]))

    def from_squared_error(self, data: Dataset, rows: Ints, errors: Floats) -> Floats:
        """The metric's values for these mean squared errors on `rows`. The metric must have a `squared_error`."""
        assert self.metric.squared_error is not None
        return self.metric.squared_error.to_metric(errors, partial(_variance, data, rows))

    def as_squared_error(self, data: Dataset, value: float) -> float | None:
        """A value of the metric as a mean squared error or Brier score, if it can be turned into one."""
        if self.metric.squared_error is None:
            return None
        return max(0.0, self.metric.squared_error.from_metric(value, partial(_variance, data, slice(None))))


def _draws(rows: Ints | slice) -> Ints | None:
    """How often each row has come before, if any comes twice, as out-of-fold rows do once in each repeat."""
    if isinstance(rows, slice) or (times := np.bincount(rows)).max(initial=0) < 2:
        return None
    draw = np.empty(len(rows), np.int64)
    draw[np.argsort(rows, kind="stable")] = np.arange(len(rows)) - np.repeat(times.cumsum() - times, times)
    return draw


def _variance(data: Dataset, rows: Ints | slice) -> float:
    y, weight = data.y[rows], None if data.weight is None else data.weight[rows]
    y = y - y[0]  # A constant target then has a variance of exactly 0.
    return float(np.average((y - np.average(y, weights=weight)) ** 2, weights=weight))
