"""Each row's out-of-fold loss: what the test for signal and the error analysis both read."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.losses import SQUARED, Loss
from foldwise.data.dataset import Dataset
from foldwise.models.scorer import Scorer


@dataclass(frozen=True)
class RowLosses:
    """`loss` for the sorted, distinct `rows`. `name` is a loss's, or else the metric's."""

    name: str
    rows: Ints
    loss: Floats
    weight: Floats
    # Whether the selection metric is this loss's mean; if not, the loss stands in for it.
    own: bool
    # The loss that a model must minimise to do best in the metric. Its slope says to which side a row errs.
    aim: Loss = SQUARED

    @property
    def shares(self) -> Floats:
        """Each row's share of all error; zeros where there is no error to share."""
        error = self.loss * self.weight
        total = error.sum()
        return error / total if total > 0 else error


def mean_by_row(rows: Ints, values: Floats) -> Floats:
    """The mean of `values` over the repeats, for each distinct row in order."""
    counts = np.bincount(rows)
    seen = counts > 0
    columns = [np.bincount(rows, column)[seen] / counts[seen] for column in values.reshape(len(rows), -1).T]
    return columns[0] if values.ndim == 1 else np.column_stack(columns)


def row_losses(scorer: Scorer, data: Dataset, rows: Ints, prediction: Floats) -> RowLosses:
    """The metric's own row values where it has them, else log or squared loss, averaged over a row's repeats."""
    metric = scorer.metric
    name, loss = metric.row_loss_name(data.task), metric.row_losses(scorer.sample(data, rows, prediction))
    distinct = np.flatnonzero(np.bincount(rows))
    weight = np.ones(len(distinct)) if data.weight is None else data.weight[distinct] / data.weight.mean()
    by_row = mean_by_row(rows, np.asarray(loss, np.float64))
    return RowLosses(name, distinct, by_row, weight, bool(metric.rows), metric.loss_in(data.task))


def outcomes(data: Dataset, rows: Ints | slice) -> Floats:
    """The target as predictions estimate it: a value, an indicator of the positive class, or one for each class."""
    return data.task.outcomes(data.y[rows], data.n_classes)


def pull(loss: Loss, y: Floats, prediction: Floats) -> Floats:
    """How hard each row pulls its predicted value up: the residual, or its like under another loss.

    The mean is 0 under a right model, although a model of the 90th percentile is above nine rows in ten.
    """
    with np.errstate(all="ignore"):
        slope = loss.gradient(y, loss.link.score(prediction))
    return -slope if np.isfinite(slope).all() else y - prediction


def squared_distance(a: Floats, b: Floats) -> Floats:
    """Squared loss or Brier score, row by row."""
    squares: Floats = ((a - b) ** 2).reshape(len(a), -1).sum(axis=1)
    return squares


def units_of(data: Dataset, rows: Ints) -> Ints:
    """A dense number for each row's independent unit: its group, or else itself."""
    return np.arange(len(rows)) if data.group is None else np.unique(data.group[rows], return_inverse=True)[1]
