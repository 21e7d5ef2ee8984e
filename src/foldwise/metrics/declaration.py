"""What a metric is: a formula over one summary, and its traits."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from foldwise.core.arrays import Arrays, Floats
from foldwise.core.errors import InputError
from foldwise.core.losses import Loss, find_loss
from foldwise.core.tasks import Task
from foldwise.core.words import Text, catalogue, say
from foldwise.metrics.constants import first_best, for_each_class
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


Needs = Literal["ranking", "probabilities", "values", "labels"]
# The target's variance, found only for a metric that asks.
Variance = Callable[[], float]


class SquaredError(NamedTuple):
    """How a metric follows from the mean squared error, and how that follows from the metric."""

    to_metric: Callable[[Floats, Variance], Floats]
    from_metric: Callable[[float, Variance], float]


@dataclass(frozen=True, kw_only=True)
class Metric:
    """A metric, declared once for the functions, the commands, the intervals, the manual and the tests.

    Once found, a metric is handed on as this value and never looked up again. So a variant, such as a loss at another
    quantile, works wherever the declared ones do.
    """

    name: str
    definition: str
    formula: Callable[..., Any]
    # What the formula is given. A sweep may be one range's, so its formula returns a Ratio whose tops `merge` joins.
    source: Summariser | Literal["sweep", "groups", "lists", "rows"]
    needs: Needs
    tasks: tuple[Task, ...]
    # The settings that only this metric reads: from the sample or, where it has `vary`, through `given`.
    parameters: tuple[str, ...] = ()
    # The traits that follow from the parameters, which it takes by name. They are text where they come from a name such
    # as "ndcg@10", and it raises InputError for a bad one.
    vary: Callable[..., dict[str, Any]] | None = None
    # A field of the sample without which it is undefined, and is not listed.
    reads: Literal["grades", "costs"] | None = None
    # Whether results give it unasked.
    listed: bool = True
    better: Literal["higher", "lower"] = "higher"
    bounds: tuple[float, float] = (0.0, 1.0)
    # Whether it is best at 0 and has a sign, so that neither direction is better.
    signed: bool = False
    binary_bounds: tuple[float, float] | None = None
    # Whether the value changes when the other class is called positive and scored instead.
    sided: bool = False
    merge: Callable[[list[Any]], Any] = sum
    # How independent, unweighted rows get their interval, and their paired test.
    interval: Literal["wilson", "delong", "newcombe", "jackknife", "bootstrap"] = "jackknife"
    test: Literal["delong", "mcnemar", "bootstrap"] = "bootstrap"
    # The catalogue's entry for why the formula can be 0/0.
    undefined: str = "one_class"
    # The values that the metric is the weighted mean of, if it is one, and their loss's name where that is not its own.
    rows: Callable[[Sample], Floats] | None = None
    row_loss: str | None = None
    # The loss that a model or a constant must minimise to do best in this metric. None leaves that to the task.
    loss: Loss | None = None
    squared_error: SquaredError | None = None
    # Set where `cv` is taken over all the rows of a repeat, though the metric is no row mean: it joins the repeats'
    # values. Otherwise `cv` is a mean over the folds.
    over_repeats: Callable[[Floats], Any] | None = None

    @property
    def label(self) -> str:
        """Its name within a sentence."""
        return metric_label(self.name)

    @property
    def opaque(self) -> bool:
        """Whether nothing is known of it but its value for whole rows, as of a user's function."""
        return self.source == "rows"

    @property
    def reads_order_only(self) -> bool:
        """Whether scores may be replaced by their ranks. A user's function of scores may read their size too."""
        return self.needs == "ranking" and not self.opaque

    @property
    def needs_groups(self) -> bool:
        return self.source in ("groups", "lists")

    @property
    def ranks_lists(self) -> bool:
        """Whether it reads the head of each group's rows, and so changes its meaning if rows are sampled."""
        return self.source == "lists"

    @property
    def summary_key(self) -> Hashable:
        """Metrics with one key are formulas of one summary."""
        return self.source

    @property
    def companions(self) -> "list[Metric]":
        """The metrics that a model chosen by this one is also given, itself among them."""
        return [self]

    @property
    def perfect(self) -> float:
        """The value of predictions without an error."""
        return 0.0 if self.signed else min(self.bounds, key=self.as_loss)

    def given(self, **settings: Any) -> "Metric":
        """The variant for those of the `settings` that are its parameters and not None."""
        own = {name: settings[name] for name in self.parameters if settings.get(name) is not None}
        return replace(self, vary=None, **self.vary(**own)) if self.vary and own else self

    def bounds_in(self, task: Task) -> tuple[float, float]:
        """The least and the greatest value that the metric can take in a task."""
        return self.binary_bounds if task.has_positive and self.binary_bounds else self.bounds

    def as_loss(self, value: Value) -> Value:
        """The value turned so that lower is better."""
        return -value if self.better == "higher" else value

    def loss_in(self, task: Task) -> Loss:
        """The loss that stands in for the metric where a smooth one, or one with a value for each row, is needed."""
        return self.loss or find_loss(task.default_loss)

    def row_values(self, sample: Sample) -> Floats | None:
        """The values that the metric is the weighted mean of, if it is one."""
        return None if self.rows is None else self.rows(sample)

    def row_losses(self, sample: Sample) -> Floats:
        """How far each row is from perfect: in the metric if it is a row mean, else in the loss that stands in."""
        if self.rows is None:
            return self.loss_in(sample.task).rows(sample.y, sample.probabilities())
        return self.as_loss(self.rows(sample) - self.perfect) + 0.0

    def row_loss_name(self, task: Task) -> str:
        """What results call `row_losses`."""
        return self.row_loss or (self.loss_in(task).name if self.loss or self.rows is None else self.name)

    def best_constant(self, sample: Sample) -> Floats:
        """The trivial prediction for a sample's truth: one number or, for more than two classes, one for each."""
        usual = self.loss_in(sample.task).best_constant(sample.y, sample.weight, sample.n_classes or 0)
        if self.needs != "labels" or self.opaque:
            return usual
        # To a metric of labels, a class's rows are as good as one row with all their weight.
        weight = np.bincount(sample.y.astype(np.intp), sample.weight).astype(np.float64)
        present = np.flatnonzero(weight)
        classes = replace(sample.take(slice(0)), y=present.astype(np.float64), weight=weight[present], group=None)

        def loss(constant: Floats) -> float:
            one = replace(classes, prediction=constant if len(constant) == 1 else constant[None])
            given = np.full(len(present), float(one.predicted_classes()[0]))
            return self.as_loss(self.value(replace(classes, prediction=given, form="labels")))

        return first_best(loss, for_each_class(usual, sample.threshold))

    def for_target(self, task: Task, labels: Sequence[Any]) -> "Metric":
        """The metric for a target whose classes, in the order of their codes, have these `labels`."""
        return self

    def for_choosing(self, sample: Sample) -> "Metric":
        """The metric as it is to rank predictions of this sample's truth. Raises InputError if it cannot."""
        if self.signed:
            raise InputError(say("losses.signed_metric", name=self.name))
        if self.reads and getattr(sample, self.reads) is None:
            raise InputError(say("top_k.cannot_choose", name=self.name, reason=say(f"classes.without.{self.reads}")))
        return self

    def obstacle(self, sample: Sample) -> Text | None:
        """Why predictions of this form cannot have the metric, whatever their rows."""
        if self.needs == "labels" and math.isnan(sample.threshold) and sample.form != "labels":
            return say("metrics.undefined.no_threshold")
        if self.needs in ("probabilities", "ranking") and sample.form == "labels":
            return say("metrics.undefined.labels_only")
        if self.needs in ("probabilities", "values") and sample.prediction_form() == "scores":
            return say("metrics.undefined.not_probabilities" if sample.task.has_classes else "top_k.not_values")
        if self.reads and getattr(sample, self.reads) is None:
            return say(f"classes.without.{self.reads}")
        if self.needs_groups and sample.group is None:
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
        if self.source == "rows":
            return float(self.of(sample))
        assert callable(self.source)
        return float(self.of(self.source(sample, None)))


METRICS: dict[str, Metric] = {}


def value_or_nan(metric: Metric, sample: Sample) -> float:
    """For rows that we made up. They may lack a class, say, and a function that refuses them is not at fault."""
    try:
        return metric.value(sample)
    except InputError:
        return math.nan


def metric_label(name: str) -> str:
    """What readers call the metric that a result names. One without words, as a user's is, goes by its name."""
    stem, at, argument = name.partition("[" if name.endswith("]") else "@")
    if f"label.{stem}" not in catalogue("en", "metrics"):
        return name
    return Text.of({lang: label + at + argument for lang, label in say(f"metrics.label.{stem}").versions.items()})


def loss_label(name: str) -> str:
    """What readers call the row loss that a result names. One without words of its own is a metric."""
    return say(f"metrics.loss.{name}") if f"loss.{name}" in catalogue("en", "metrics") else metric_label(name)


def metric(**traits: Any) -> Callable[[Formula], Formula]:
    """Declare the function below as a metric of its name. Its docstring is the definition that users read."""

    def declare(formula: Formula) -> Formula:
        name, definition = formula.__name__, " ".join((formula.__doc__ or "").split())
        METRICS[name] = Metric(name=name, definition=definition, formula=formula, **traits)
        return formula

    return declare


def mean_loss(loss: Loss) -> dict[str, Any]:
    """The traits of a metric that is the weighted mean of a row loss."""
    source = MeanLoss(loss.rows)
    return {"source": source, "rows": source.rows, "loss": loss, "better": "lower", "bounds": (0.0, math.inf)}


def mean_of_loss(loss: Loss) -> Metric:
    """Any loss as a metric: the weighted mean of its rows."""
    traits: dict[str, Any] = mean_loss(loss) | {"needs": "values", "tasks": loss.tasks, "undefined": "overflow"}
    return Metric(name=loss.name, definition="", formula=attrgetter("mean"), **traits)
