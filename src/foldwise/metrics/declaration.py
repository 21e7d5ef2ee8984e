"""What a metric is: a formula over one summary, and its traits."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from foldwise.core.arrays import Arrays, Floats
from foldwise.core.tasks import Task
from foldwise.core.words import Text, say
from foldwise.metrics.ranking.groups import sample_group_aucs
from foldwise.metrics.ranking.sweep import corners_of, map_ranges, ranked_rows
from foldwise.metrics.sample import Sample
from foldwise.metrics.summaries import MeanLoss, Summariser, mean_of

Formula = TypeVar("Formula", bound=Callable[..., Any])
Value = TypeVar("Value", float, Floats)

BINARY: tuple[Task, ...] = (Task.BINARY,)
CLASSES: tuple[Task, ...] = (Task.BINARY, Task.MULTICLASS)
REGRESSION: tuple[Task, ...] = (Task.REGRESSION,)


class Ratio(NamedTuple):
    """A value not yet divided: a share keeps its count, and the tops of several ranges can be merged exactly."""

    top: Any
    bottom: Any


@dataclass(frozen=True, kw_only=True)
class Metric:
    """A metric, declared once for the functions, the commands, the intervals, the manual and the tests."""

    name: str
    definition: str
    formula: Callable[[Any], Any]
    # What the formula is given. A sweep may be one range's, so its formula returns a Ratio whose tops `merge` joins.
    source: Summariser | Literal["sweep", "groups"]
    needs: Literal["labels", "probabilities", "ranking", "values"]
    tasks: tuple[Task, ...]
    better: Literal["higher", "lower"] = "higher"
    bounds: tuple[float, float] = (0.0, 1.0)
    binary_bounds: tuple[float, float] | None = None
    # Whether the value changes when the other class is called positive and scored instead.
    sided: bool = False
    merge: Callable[[list[Any]], Any] = sum
    # How independent, unweighted rows get their interval, and their paired test.
    interval: Literal["wilson", "delong", "newcombe", "jackknife"] = "jackknife"
    test: Literal["delong", "mcnemar", "bootstrap"] = "bootstrap"
    # The catalogue's entry for why the formula can be 0/0.
    undefined: str = "one_class"
    rows: Callable[[Sample], Floats] | None = None

    def bounds_in(self, task: Task) -> tuple[float, float]:
        """The least and the greatest value that the metric can take in a task."""
        return self.binary_bounds if task.has_positive and self.binary_bounds else self.bounds

    def as_loss(self, value: Value) -> Value:
        """The value turned so that lower is better."""
        return -value if self.better == "higher" else value

    def row_values(self, sample: Sample) -> Floats | None:
        """The values that the metric is the weighted mean of, if it is one."""
        return None if self.rows is None else self.rows(sample)

    def obstacle(self, sample: Sample) -> Text | None:
        """Why predictions of this form cannot have the metric, whatever their rows."""
        if self.needs == "labels" and math.isnan(sample.threshold) and sample.form != "labels":
            return say("metrics.undefined.no_threshold")
        if self.needs in ("probabilities", "ranking") and sample.form == "labels":
            return say("metrics.undefined.labels_only")
        if self.needs in ("probabilities", "values") and sample.prediction_form() == "scores":
            return say("metrics.undefined.not_probabilities")
        if self.source == "groups" and sample.group is None:
            return say("metrics.undefined.no_groups")
        return None

    def reason(self, sample: Sample) -> Text:
        """Why the value is NaN."""
        absent = sample.task.column_per_class and self.source == "sweep"
        return self.obstacle(sample) or say(f"metrics.undefined.{'class_absent' if absent else self.undefined}")

    def of(self, summary: Any) -> Any:
        """The formula's value for a summary, or its values for a stack of them. NaN where it is undefined."""
        with np.errstate(all="ignore"):
            return self._settled(self.formula(summary))

    def merged(self, ranges: Sequence[Ratio]) -> float:
        """The value for a whole sweep, from the formula's answers for its ranges."""
        with np.errstate(all="ignore"):
            return float(self._settled(Ratio(self.merge([part.top for part in ranges]), ranges[0].bottom)))

    def _settled(self, answer: Any) -> Any:
        value = np.divide(*answer) if isinstance(answer, Ratio) else answer
        # Rounding can leave a hair outside the bounds.
        return np.where(np.isfinite(value), np.minimum(np.maximum(value, self.bounds[0]), self.bounds[1]), np.nan)

    def _swept(self, ranked: Arrays) -> float:
        return self.merged(map_ranges(lambda piece, span: self.formula(corners_of(piece, span)), ranked))

    def value(self, sample: Sample) -> float:
        """The metric for a sample; NaN, without a warning, where it is undefined."""
        if len(sample) == 0 or self.obstacle(sample):
            return math.nan
        if self.source == "sweep":
            classes = [1] if sample.task.has_positive else range(sample.class_count())
            return sum(self._swept(ranked_rows(sample, k)) for k in classes) / len(classes)
        if self.source == "groups":
            groups = sample_group_aucs(sample)
            return float(self.of(mean_of(groups.auc, groups.weight, None)))
        return float(self.of(self.source(sample, None)))


METRICS: dict[str, Metric] = {}


def metric(**traits: Any) -> Callable[[Formula], Formula]:
    """Declare the function below as a metric of its name. Its docstring is the definition that users read."""

    def declare(formula: Formula) -> Formula:
        name, definition = formula.__name__, " ".join((formula.__doc__ or "").split())
        METRICS[name] = Metric(name=name, definition=definition, formula=formula, **traits)
        return formula

    return declare


def mean_loss(loss: Callable[[Floats, Floats], Floats]) -> dict[str, Any]:
    """The traits of a metric that is the weighted mean of a row loss."""
    source = MeanLoss(loss)
    return {"source": source, "rows": source.rows, "better": "lower", "bounds": (0.0, math.inf)}
