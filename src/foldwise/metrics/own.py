"""A user's own function or scikit-learn scorer as a metric."""

import inspect
import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from numbers import Real
from typing import Any, Literal

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.losses import LEAST_PROBABILITY, LOGIT
from foldwise.core.tasks import Task
from foldwise.core.words import Text, listing, say
from foldwise.data.cells.spelling import quoted
from foldwise.metrics import constants
from foldwise.metrics.declaration import CLASSES, REGRESSION, Needs, value_or_nan
from foldwise.metrics.registry import Metric, find_metric, metrics_of
from foldwise.metrics.sample import Sample
from foldwise.metrics.scikit import MetricScorer

NEEDS: dict[str, Needs] = {
    "values": "values",
    "labels": "labels",
    "probabilities": "probabilities",
    "scores": "ranking",
    "ranking": "ranking",
}
# Put before a name that one of our metrics has in the same result.
OWN_PREFIX = "own_"
PROBABILITY_STEPS = 100


@dataclass(frozen=True)
class UserMetric:
    """Your own metric, for `select(metric=)` and `evaluate(metrics=)`.

    `function(truth, prediction)` returns a number, and takes `sample_weight=` too if the rows have weights. `better` is
    "lower" or "higher". `name` is the function's, unless given. `needs` says what the function is handed:

    "values"          a regression's targets and predictions
    "labels"          the true and the predicted labels, as your table has them
    "probabilities"   of two classes, 1 for the positive class and 0 for the other, and the positive's probability;
                      of more, each row's place among the sorted classes, and a column for each class
    "scores"          the same, but any score will do in which higher means more likely

    >>> import foldwise as fw
    >>> worst = fw.Metric(lambda truth, prediction: abs(truth - prediction).max(), name="worst")
    >>> fw.evaluate(target=[1, 2, 3], pred=[1, 2, 7], metrics=[worst]).models["pred"].metrics["worst"].value
    4.0
    """

    function: Callable[..., Any]
    better: Literal["lower", "higher"] = "lower"
    needs: Literal["values", "labels", "probabilities", "scores", "ranking"] = "values"
    name: str | None = None

    def __post_init__(self) -> None:
        if not callable(self.function) or _is_scorer(self.function):
            raise InputError(say("own_metrics.not_a_function", given=quoted(self.function)))
        for option, allowed in (("better", ("lower", "higher")), ("needs", tuple(NEEDS))):
            if (given := getattr(self, option)) not in allowed:
                raise InputError(say("own_metrics.one_of", option=option, given=given, allowed=listing(allowed)))
        if self.name is not None and not (isinstance(self.name, str) and self.name.strip()):
            raise InputError(say("own_metrics.bad_name", given=quoted(self.name)))


@dataclass(frozen=True)
class UserFormula:
    """Hands a sample to a user's function in the terms that it was written for."""

    function: Callable[..., Any]
    name: str
    needs: Needs
    # A scorer follows scikit-learn's conventions, and one of a decision function wants margins.
    is_scorer: bool = False
    margins: bool = False
    # What the function calls each class of a sample, in the order of the codes.
    labels: tuple[Any, ...] = ()
    # The class that a binary score must speak of.
    scored: int = 1
    weight_keyword: str | None = None

    def for_classes(self, labels: Sequence[Any]) -> "UserFormula":
        """For classes with these labels, of which the second is the positive one if there are two."""
        parameters, function, scored = _parameters(self.function), self.function, 1
        keywords = {name: parameter.default for name, parameter in parameters.items()}
        bound = function.keywords if isinstance(function, partial) else {}
        named = bound.get("pos_label", keywords.get("pos_label") if self.is_scorer else None)
        if labels and self.needs != "labels" and not self.is_scorer and named is None:
            labels = range(len(labels))
        if len(labels) == 2:
            if named in list(labels):
                scored = list(labels).index(named)
            elif bound.get("pos_label") is not None:
                facts = {"name": self.name, "label": repr(named), "labels": ", ".join(map(repr, labels))}
                raise InputError(say("own_metrics.no_such_positive", **facts))
            elif "pos_label" in keywords and bound.get("average", "binary") == "binary":
                function = partial(function, pos_label=labels[1])
            elif self.is_scorer:
                scored = int(np.argmax(labels))
        # A fold may lack a class, and then its truth no longer says which column is whose.
        if self.needs in ("probabilities", "ranking") and keywords.get("labels", ()) is None:
            function = partial(function, labels=sorted(labels))
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        weight = "weight" if _declared_function(self.function) else "sample_weight"
        keyword = weight if weight in parameters or takes_any else None
        return replace(self, function=function, labels=tuple(labels), scored=scored, weight_keyword=keyword)

    def __call__(self, sample: Sample) -> float:
        weights = {}
        if sample.weight is not None:
            if self.weight_keyword is None:
                raise InputError(say("own_metrics.no_weights", name=self.name))
            weights[self.weight_keyword] = sample.weight.copy()
        truth, prediction = self._arguments(sample)
        try:
            answer = self.function(truth, prediction, **weights)
        except Exception as error:
            facts = {"name": self.name, "rows": len(sample), "error": f"{type(error).__name__}: {error}"}
            raise InputError(say("own_metrics.raised", **facts)) from error
        number = answer[()] if isinstance(answer, np.ndarray) else answer
        if not isinstance(number, Real) or isinstance(number, bool):
            raise InputError(say("own_metrics.not_a_number", name=self.name, kind=type(answer).__name__))
        return float(number)

    def _arguments(self, sample: Sample) -> tuple[Any, Any]:
        """New arrays, since a function may change what it is handed."""
        if not self.labels:
            return sample.y.copy(), sample.prediction.copy()
        labels = np.array(self.labels)
        truth = labels[sample.y.astype(np.intp)]
        if self.needs == "labels":
            return truth, labels[sample.predicted_classes()]
        if sample.prediction.ndim == 2:
            sample = replace(sample, prediction=sample.prediction[:, np.argsort(labels)])
        if sample.prediction_form() == "scores":
            return truth, sample.oriented(sample.prediction) * (1.0 if self.scored else -1.0)
        shares = sample.probabilities().copy() if self.scored else 1.0 - sample.probabilities()
        return truth, LOGIT.score(shares.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)) if self.margins else shares


@dataclass(frozen=True, kw_only=True)
class FunctionMetric(Metric):
    """A metric of which only the values are known. What ours declare is found out by calling it."""

    # As the user gave it, before it was told the classes.
    unbound: UserFormula
    measured_perfect: float | None = None

    @property
    def label(self) -> str:
        return self.name

    @property
    def perfect(self) -> float:
        if self.measured_perfect is None:
            return 0.0 if self.better == "lower" else 1.0
        return self.measured_perfect

    def reason(self, sample: Sample) -> Text:
        return self.obstacle(sample) or say("own_metrics.undefined", name=self.name)

    def for_target(self, task: Task, labels: Sequence[Any]) -> "FunctionMetric":
        return replace(self, formula=self.unbound.for_classes(labels))

    def for_choosing(self, sample: Sample) -> "FunctionMetric":
        truth = sample.task.outcomes(sample.y, sample.n_classes or 0)
        # Nearly sure is as good as sure, and a logarithm survives it.
        right = truth.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY) if sample.task.has_classes else truth
        shuffled = right[np.random.default_rng(0).permutation(len(right))]
        wrong = [shuffled, (shuffled + right.mean(axis=0)) / 2]
        if sample.task.has_classes:
            wrong.append(np.roll(right, 1, axis=1) if right.ndim == 2 else 1 - right)
        else:
            wrong += [np.full(len(right), end) for end in (right.min(), right.max())]
        trials = [replace(sample, prediction=p, threshold=0.5) for p in (right, *wrong)]
        with warnings.catch_warnings(action="ignore"):
            values = np.array([value_or_nan(self, trial) for trial in trials])
            if np.isnan(values).all():
                self.value(trials[2])  # Raises the function's own error, if that is the cause.
                raise InputError(say("own_metrics.never_defined", name=self.name))
        best, others = self.as_loss(values[0]), self.as_loss(values[1:][np.isfinite(values[1:])])
        if len(others) and (others <= best).all():
            facts = {"name": self.name, "right": values[0], "wrong": self.as_loss(others.min()), "better": self.better}
            raise InputError(say(f"own_metrics.{'blind' if (others == best).all() else 'backwards'}", **facts))
        return replace(self, measured_perfect=None if math.isnan(best) else float(values[0]))

    def best_constant(self, sample: Sample) -> Floats:
        def loss(constant: Floats) -> float:
            prediction = np.tile(constant, (len(sample), 1))
            made_up = replace(sample, prediction=prediction if len(constant) > 1 else prediction[:, 0])
            return self.as_loss(value_or_nan(self, made_up))

        usual = super().best_constant(sample)
        with warnings.catch_warnings(action="ignore"):
            if self.needs == "labels":
                return constants.first_best(loss, constants.for_each_class(usual, sample.threshold))
            if sample.task.column_per_class:
                return constants.best_shares(loss, usual)
            steps = np.linspace(0, 1, PROBABILITY_STEPS + 1)
            return constants.best_number(loss, steps if sample.task.has_classes else np.unique(sample.y), usual)


def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    with suppress(ValueError):  # A compiled function may have no signature.
        return inspect.signature(function).parameters
    return {}


def _innermost(function: Any) -> Any:
    return _innermost(function.func) if isinstance(function, partial) else function


def _name_of(function: Any) -> str:
    name = getattr(_innermost(function), "__name__", type(_innermost(function)).__name__)
    return "metric" if name == "<lambda>" else name


def _is_scorer(given: Any) -> bool:
    return hasattr(given, "_score_func")


def _declared_function(given: Any) -> bool:
    """Whether it is one of `fw.metrics`."""
    return inspect.isfunction(inner := _innermost(given)) and inner.__module__.startswith("foldwise.metrics")


def _function_metric(formula: UserFormula, better: Literal["lower", "higher"], task: Task) -> FunctionMetric:
    tasks = REGRESSION if formula.needs == "values" else CLASSES
    if task not in tasks:
        key = "needs_classes" if formula.needs != "values" else "needs_values"
        raise InputError(say(f"own_metrics.{key}", name=formula.name, task=task.label))
    taken = any(ours.name == formula.name and ours.listed for ours in metrics_of(task))
    return FunctionMetric(
        name=OWN_PREFIX * taken + formula.name,
        definition="",
        formula=formula,
        unbound=formula,
        source="rows",
        needs=formula.needs,
        tasks=tasks,
        better=better,
        bounds=(-math.inf, math.inf),
        interval="bootstrap",
        listed=False,
    )


def _scorer_formula(scorer: Any, task: Task, name: str | None) -> UserFormula:
    """scikit-learn has no public way to ask a scorer for its function, its arguments or what it predicts with."""
    methods = {scorer._response_method} if isinstance(scorer._response_method, str) else set(scorer._response_method)
    needs: Needs = "ranking" if "decision_function" in methods else "probabilities"
    if methods == {"predict"} or ("predict" in methods and not task.has_classes):
        needs = "labels" if task.has_classes else "values"
    function, margins = partial(scorer._score_func, **scorer._kwargs), methods == {"decision_function"}
    return UserFormula(function, name or _name_of(function), needs, is_scorer=True, margins=margins)


def declared_name(given: Any) -> str | None:
    """The name of the metric of ours that `given` stands for; None for a user's own. Refuses what is no metric."""
    if isinstance(given, str):
        return given
    if isinstance(given, MetricScorer):
        if given.settings:
            raise InputError(say("own_metrics.scorer_settings", name=given.name, settings=listing(given.settings)))
        return given.name
    if inspect.isfunction(given) and _declared_function(given):
        return given.__name__
    if isinstance(given, UserMetric) or _is_scorer(given):
        return None
    shown = _name_of(given) if callable(given) else quoted(given)
    raise InputError(say(f"own_metrics.{'bare_function' if callable(given) else 'not_a_metric'}", given=shown))


def metric_for(given: Any, task: Task, labels: Sequence[Any] = (), name: str | None = None) -> Metric:
    """What `metric=` was given, for a target whose classes, in the order of their codes, have these `labels`.

    A user's own metric is called `name`, if that is given.
    """
    if (declared := declared_name(given)) is not None:
        found = find_metric(declared, task)
    elif isinstance(given, UserMetric):
        formula = UserFormula(given.function, name or given.name or _name_of(given.function), NEEDS[given.needs])
        found = _function_metric(formula, given.better, task)
    else:
        found = _function_metric(_scorer_formula(given, task, name), "higher" if given._sign > 0 else "lower", task)
    return found.for_target(task, labels)


def metrics_for(given: Iterable[Any], task: Task, labels: Sequence[Any] = ()) -> list[Metric]:
    """As `metric_for`, of a list, or of a dict by name. Results hold them by name, so no two may share one."""
    found: dict[str, Metric] = {}
    named = given.items() if isinstance(given, Mapping) else zip(repeat(None), given)
    for metric in (metric_for(each, task, labels, name and str(name)) for name, each in named):
        if metric.name in found and (metric.opaque or found[metric.name].opaque):
            raise InputError(say("own_metrics.same_name", name=metric.name))
        found[metric.name] = metric
    return list(found.values())


def function_of(given: Any) -> Any:
    """The function inside a user's metric or scorer; None for anything else."""
    return _innermost(given.function if isinstance(given, UserMetric) else getattr(given, "_score_func", None))
