"""The declared metrics as public functions. Each kind of metric has one signature."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from foldwise.core.errors import InputError, UndefinedMetricWarning
from foldwise.core.options.values import finite_number, names
from foldwise.core.words import say
from foldwise.data.costs import read_costs
from foldwise.metrics.decisions import grades_of
from foldwise.metrics.inputs import Given, checked_sample
from foldwise.metrics.registry import METRICS, find_metric
from foldwise.metrics.settings import WEIGHT_SCALES
from foldwise.metrics.top_k import FORMULAS, top_metric

USUAL_DEPTH = 10

Function = TypeVar("Function")

_SCORES = """`prediction` holds the positive class's scores or, where the metric has a meaning for them, a column of
probabilities for each class: in sorted order, unless `classes` or a frame's names say which is which."""
_LABELS = """`prediction` holds labels, scores or a column of probabilities for each class. A score is positive from
`threshold`, which is 0.5 for probabilities and must be given for other scores."""
_LISTS = """Each `group`'s rows are ranked by `prediction`. The value is the mean over the groups that hold a relevant
row, which is one whose `truth` is above 0 or is the `positive` class. Tied scores give the mean over their orders."""
_POSITIVE = "`positive` names the positive class, unless the labels are 0/1, -1/1, true/false or yes/no."
_ALWAYS = "A weight of 2 counts a row twice. An undefined value is NaN, with an `UndefinedMetricWarning`."


class OfScores(Protocol):
    def __call__(
        self,
        truth: ArrayLike,
        prediction: ArrayLike,
        *,
        weight: ArrayLike | None = None,
        positive: object = None,
        lower_is_positive: bool = False,
        classes: Sequence[Any] | None = None,
    ) -> float: ...


class OfLabels(Protocol):
    def __call__(
        self,
        truth: ArrayLike,
        prediction: ArrayLike,
        *,
        weight: ArrayLike | None = None,
        positive: object = None,
        threshold: float | None = None,
        lower_is_positive: bool = False,
        classes: Sequence[Any] | None = None,
    ) -> float: ...


class OfValues(Protocol):
    def __call__(self, truth: ArrayLike, prediction: ArrayLike, *, weight: ArrayLike | None = None) -> float: ...


class OfLists(Protocol):
    def __call__(
        self,
        truth: ArrayLike,
        prediction: ArrayLike,
        group: ArrayLike,
        k: int = ...,
        *,
        weight: ArrayLike | None = None,
        positive: object = None,
        lower_is_positive: bool = False,
    ) -> float: ...


class OfLabelsOrLists(Protocol):
    def __call__(
        self,
        truth: ArrayLike,
        prediction: ArrayLike,
        group: ArrayLike | None = None,
        k: int | None = None,
        *,
        weight: ArrayLike | None = None,
        positive: object = None,
        threshold: float | None = None,
        lower_is_positive: bool = False,
        classes: Sequence[Any] | None = None,
    ) -> float: ...


def _by_value(labels: Sequence[str]) -> Sequence[str] | None:
    """Numbers have an order of their own, and labels come sorted by it. The alphabet's says nothing."""
    return labels if len(labels) == 2 or None not in map(finite_number, labels) else None


def computed(name: str, given: Given, **parameters: Any) -> float:
    """A metric of unchecked arguments."""
    metric = find_metric(name).given(**parameters)
    sample, classes = checked_sample(metric, given)
    metric, order = metric.for_target(sample.task, classes.by_code), names(parameters.get("order"))
    if metric.reads:
        cost = parameters.get("cost")
        cost = None if cost is None else read_costs(cost, order).among(classes.by_code)
        sample = replace(sample, grades=grades_of(classes.by_code, order or _by_value(classes.names)), costs=cost)
    if sample.weight is not None and not WEIGHT_SCALES[0] < (heaviest := sample.weight.max()) < WEIGHT_SCALES[1]:
        sample = replace(sample, weight=sample.weight / heaviest)
    with np.errstate(over="ignore", invalid="ignore"):
        value = metric.value(sample)
    if math.isnan(value):
        message = say("metrics.is_undefined", name=name, reason=metric.reason(sample))
        warnings.warn(message, UndefinedMetricWarning, stacklevel=3)
    return value


def _published(name: str, function: Function, *notes: str) -> Function:
    named: Any = function
    named.__name__ = named.__qualname__ = name
    definition = METRICS[name].definition if name in METRICS else top_metric(name, 1).definition
    named.__module__, named.__doc__ = "foldwise.metrics", "\n\n".join([definition, *notes, _ALWAYS])
    return function


def of_scores(name: str) -> OfScores:
    """The public function of a ranking or probability metric."""

    def function(
        truth: ArrayLike,
        prediction: ArrayLike,
        *,
        weight: ArrayLike | None = None,
        positive: object = None,
        lower_is_positive: bool = False,
        classes: Sequence[Any] | None = None,
    ) -> float:
        return computed(name, Given(truth, prediction, weight, positive, classes, lower_is_positive))

    return _published(name, function, _SCORES, _POSITIVE)


def of_labels(name: str) -> OfLabels:
    """The public function of a label metric."""

    def function(
        truth: ArrayLike,
        prediction: ArrayLike,
        *,
        weight: ArrayLike | None = None,
        positive: object = None,
        threshold: float | None = None,
        lower_is_positive: bool = False,
        classes: Sequence[Any] | None = None,
    ) -> float:
        return computed(name, Given(truth, prediction, weight, positive, classes, lower_is_positive, threshold))

    return _published(name, function, _LABELS, _POSITIVE)


def of_values(name: str) -> OfValues:
    """The public function of a regression metric."""

    def function(truth: ArrayLike, prediction: ArrayLike, *, weight: ArrayLike | None = None) -> float:
        return computed(name, Given(truth, prediction, weight))

    return _published(name, function)


def of_lists(name: str) -> OfLists:
    """The public function of a top-k metric."""

    def function(
        truth: ArrayLike,
        prediction: ArrayLike,
        group: ArrayLike,
        k: int = USUAL_DEPTH,
        *,
        weight: ArrayLike | None = None,
        positive: object = None,
        lower_is_positive: bool = False,
    ) -> float:
        given = Given(truth, prediction, weight, positive, None, lower_is_positive, group=group)
        return computed(top_metric(name, k).name, given)

    return _published(name, function, _LISTS)


def of_labels_or_lists(name: str) -> OfLabelsOrLists:
    """The public function of a label metric that shares its name with a top-k metric."""

    def function(
        truth: ArrayLike,
        prediction: ArrayLike,
        group: ArrayLike | None = None,
        k: int | None = None,
        *,
        weight: ArrayLike | None = None,
        positive: object = None,
        threshold: float | None = None,
        lower_is_positive: bool = False,
        classes: Sequence[Any] | None = None,
    ) -> float:
        if (group is None) != (k is None):
            raise InputError(say("top_k.k_and_group", name=name))
        if k is not None and threshold is not None:
            raise InputError(say("metrics.unused", option="threshold", found=f"{name}@{k}"))
        given = Given(truth, prediction, weight, positive, classes, lower_is_positive, threshold, group=group)
        return computed(name if k is None else top_metric(name, k).name, given)

    at_k = f"With `group` and `k`, it is {name}@k instead. {FORMULAS[name].__doc__} {_LISTS}"
    return _published(name, function, _LABELS, _POSITIVE, at_k)


def function_named(name: str) -> OfScores | OfLabels | OfValues:
    """The public function of any declared metric that takes no more than the truth and the prediction."""
    if name not in METRICS:
        raise AttributeError(f"module 'foldwise.metrics' has no attribute {name!r}")
    needs = METRICS[name].needs
    return of_values(name) if needs == "values" else of_labels(name) if needs == "labels" else of_scores(name)


def fbeta(
    truth: ArrayLike,
    prediction: ArrayLike,
    beta: float = 1.0,
    *,
    weight: ArrayLike | None = None,
    positive: object = None,
    threshold: float | None = None,
    lower_is_positive: bool = False,
    classes: Sequence[Any] | None = None,
) -> float:
    """F1 with recall counted `beta` times as much as precision. The other arguments are `f1`'s.

    >>> fbeta([1, 1, 0], [1, 0, 0], beta=2) == 5 / 9
    True
    """
    return computed("fbeta", Given(truth, prediction, weight, positive, classes, lower_is_positive, threshold, beta))


def _of_decisions(
    truth: Any, prediction: Any, classes: Sequence[Any] | None, weight: Any, positive: object, threshold: float | None
) -> Given:
    """`classes` name the prediction's columns too, if it has unnamed ones."""
    given = Given(truth, prediction, weight, positive, threshold=threshold)
    return replace(given, classes=classes) if given.is_matrix and not hasattr(prediction, "columns") else given


def weighted_kappa(
    truth: ArrayLike,
    prediction: ArrayLike,
    *,
    classes: Sequence[Any] | None = None,
    weight: ArrayLike | None = None,
    positive: object = None,
    threshold: float | None = None,
) -> float:
    """Cohen's kappa with quadratic weights. `classes` gives their order, and that of any unnamed columns.

    Classes that are numbers need none.

    >>> round(weighted_kappa(["low", "mid", "high"], ["low", "high", "high"], classes=["low", "mid", "high"]), 6)
    0.8
    """
    given = _of_decisions(truth, prediction, classes, weight, positive, threshold)
    return computed("weighted_kappa", given, order=classes)


def mean_cost(
    truth: ArrayLike,
    prediction: ArrayLike,
    cost: Any,
    *,
    classes: Sequence[Any] | None = None,
    weight: ArrayLike | None = None,
    positive: object = None,
    threshold: float | None = None,
) -> float:
    """The mean cost of predicted labels or, for several classes' probabilities, of the least expected cost's.

    `cost` is a file, a frame or a dict of dicts with the truth in rows, or a matrix in the order of `classes`.

    >>> mean_cost(["a", "b"], ["b", "b"], {"a": {"b": 3}, "b": {"a": 1}})
    1.5
    """
    given = _of_decisions(truth, prediction, classes, weight, positive, threshold)
    return computed("mean_cost", given, order=classes, cost=cost)


def gauc(
    truth: ArrayLike,
    prediction: ArrayLike,
    group: ArrayLike,
    *,
    weight: ArrayLike | None = None,
    group_weight: str | ArrayLike = "rows",
    positive: object = None,
    lower_is_positive: bool = False,
) -> float:
    """The mean AUC of the groups that hold both classes.

    A group weighs its "rows", its "positives", an "equal" amount, or its sum of an array such as clicks.

    >>> gauc([1, 0, 1, 0, 0], [0.5, 0.5, 0.9, 0.1, 0.2], ["a", "a", "b", "b", "b"])
    0.8
    """
    given = Given(truth, prediction, weight, positive, None, lower_is_positive, group=group, group_weight=group_weight)
    return computed("gauc", given)


def adjusted_r2(
    truth: ArrayLike, prediction: ArrayLike, n_features: int | None = None, *, weight: ArrayLike | None = None
) -> float:
    """R² less what `n_features` useless features would add. It counts rows, whatever their weights.

    >>> round(adjusted_r2([1, 2, 3, 4], [1, 2, 3, 5], n_features=1), 6)
    0.7
    """
    return computed("adjusted_r2", Given(truth, prediction, weight, n_features=n_features))


def tweedie_deviance(
    truth: ArrayLike, prediction: ArrayLike, power: float = 1.5, *, weight: ArrayLike | None = None
) -> float:
    """The mean Tweedie deviance. A `power` of 1 gives the Poisson deviance and 2 the gamma.

    >>> tweedie_deviance([0, 4], [1, 4], power=1.5)
    2.0
    """
    return computed("tweedie_deviance", Given(truth, prediction, weight), power=power)


def pinball(
    truth: ArrayLike, prediction: ArrayLike, quantile: float = 0.5, *, weight: ArrayLike | None = None
) -> float:
    """The mean pinball loss, which is least for predictions of that `quantile`.

    >>> pinball([10, 10], [6, 14], quantile=0.75), pinball([10], [14], quantile=0.75)
    (2.0, 1.0)
    """
    return computed("pinball", Given(truth, prediction, weight), quantile=quantile)
