"""The selection metric, bound to the options that it needs."""

from dataclasses import dataclass

from foldwise.core.arrays import Floats, Ints
from foldwise.data.dataset import Dataset
from foldwise.metrics.registry import Metric, find_metric
from foldwise.metrics.sample import Sample


@dataclass(frozen=True)
class Scorer:
    """Scores predictions for rows of a data set. It holds the metric by name, so that it travels to workers."""

    name: str
    threshold: float = 0.5
    beta: float = 1.0
    group_weight: str = "rows"

    @property
    def metric(self) -> Metric:
        return find_metric(self.name)

    def sample(self, data: Dataset, rows: Ints | slice, prediction: Floats) -> Sample:
        """`prediction` for `rows`, beside their truth."""
        return Sample(
            task=data.task,
            y=data.y[rows],
            prediction=prediction,
            weight=None if data.weight is None else data.weight[rows],
            group=None if data.group is None else data.group[rows],
            group_weight=self.group_weight if data.group_weight is None else data.group_weight[rows],
            threshold=self.threshold,
            beta=self.beta,
            n_features=data.X.shape[1],
        )

    def __call__(self, data: Dataset, rows: Ints | slice, prediction: Floats) -> float:
        """The metric's value; NaN, without a warning, where it is undefined."""
        return self.metric.value(self.sample(data, rows, prediction))
