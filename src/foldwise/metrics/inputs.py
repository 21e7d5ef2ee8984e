"""The door of the public functions: arrays of any kind in, a checked sample out."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.core.arrays import Arrays, Bools, Floats
from foldwise.core.errors import InputError
from foldwise.core.tasks import Task
from foldwise.core.threads import map_threads
from foldwise.core.words import listing, say
from foldwise.data.cells.labels import Labels, unite
from foldwise.data.cells.spelling import quoted
from foldwise.data.frames import as_series
from foldwise.data.intake.indexes import index_mismatches
from foldwise.data.reader import read_table
from foldwise.data.table import Table
from foldwise.metrics import classes as class_rules
from foldwise.metrics.classes import Classes, binary_classes
from foldwise.metrics.ranking.ordering import chunks
from foldwise.metrics.ranking.whole_scores import EXACT_WHOLE, scores_in
from foldwise.metrics.registry import Metric
from foldwise.metrics.sample import DEFAULT_THRESHOLD, GROUP_WEIGHTINGS, Sample
from foldwise.metrics.settings import MOST_CLASSES, checked_settings

# From a warning here, through a public function, to its caller.
CALLER = 5


class RowsDroppedWarning(UserWarning):
    """Rows with no truth or no prediction were left out."""


@dataclass(frozen=True)
class Given:
    """The arguments of a public function, unchecked."""

    truth: Any
    prediction: Any
    weight: Any = None
    positive: Any = None
    classes: Sequence[Any] | None = None
    lower_is_positive: bool = False
    threshold: float | None = None
    beta: float | None = None
    n_features: int | None = None
    group: Any = None
    group_weight: Any = "rows"

    @property
    def is_matrix(self) -> bool:
        """Whether the prediction has a column for each class."""
        first = self.prediction[:1] if isinstance(self.prediction, list | tuple) else self.prediction
        shape = np.shape(first)
        return len(shape) == 2 and shape[1] > 1


def _vector(values: Any, kinds: str) -> Any:
    """The values as a NumPy vector of one of these kinds, if they are one already; else None."""
    if not hasattr(values, "__array__") or isinstance(values, np.ma.MaskedArray):
        return None
    array = np.asarray(values)
    return array if array.ndim == 1 and array.dtype.kind in kinds else None


def _clean_ranking(given: Given, graded: bool) -> Sample | None:
    """Zeros and ones, or any `graded` numbers, beside finite scores need no reading as labels. None for all else."""
    y, score = _vector(given.truth, "biuf"), _vector(given.prediction, "iuf")
    if y is None or score is None or not 0 < len(y) == len(score):
        return None
    if not isinstance(given.positive, int | None) or given.positive not in (None, 1) or given.classes is not None:
        return None
    others = {}
    for name, kinds in (("weight", "iuf"), ("group", "i")):
        if getattr(given, name) is not None:
            others[name] = _vector(getattr(given, name), kinds)
            if others[name] is None or len(others[name]) != len(y):
                return None
    weight = others["weight"].astype(np.float64, copy=False) if "weight" in others else None
    if not isinstance(given.group_weight, str) or (
        weight is not None and not 0 < weight.min() <= weight.max() < np.inf
    ):
        return None
    if score.dtype.kind != "f" and max(-int(score.min()), int(score.max())) >= EXACT_WHOLE:
        return None
    positive: Any = np.empty(len(y), bool)

    def is_clean(rows: slice) -> bool:
        ones = np.count_nonzero(np.equal(y[rows], 1, out=positive[rows]))
        return bool(ones + np.count_nonzero(y[rows] == 0) == len(y[rows]) and np.isfinite(score[rows]).all())

    others_given = score.astype(np.float64, copy=False), weight, others.get("group")
    if all(map_threads(is_clean, chunks(len(y)))):
        return Sample(Task.BINARY, positive, *others_given)
    if graded and (y.dtype.kind != "f" or np.isfinite(y).all()) and np.isfinite(score).all():
        return Sample(Task.REGRESSION, y, *others_given)
    return None


def _table(given: Given, by_class: bool) -> tuple[Table, list[str]]:
    """The arguments as columns of one length, and the names of those that hold the prediction."""
    predictions = {"prediction": given.prediction}
    if by_class:
        predictions = {f"prediction[{at}]": column for at, column in enumerate(read_table(given.prediction).frame)}
    shares = None if isinstance(given.group_weight, str) else given.group_weight
    others = {"weight": given.weight, "group": given.group, "group_weight": shares}
    columns = {"truth": given.truth, **predictions} | {name: v for name, v in others.items() if v is not None}
    return read_table({name: as_series(name, values) for name, values in columns.items()}), list(predictions)


def _usable(table: Table, predictions: list[str], metric: Metric) -> Table:
    """The rows that have a truth, a prediction and a weight above 0."""
    missing = np.zeros(len(table), bool)
    for name in ("truth", *predictions):
        as_labels = metric.needs == "labels" or (name == "truth" and metric.needs != "values")
        is_text = not table.column(name).cells.dtype.is_numeric()
        missing |= table.labels(name).codes < 0 if as_labels and is_text else np.isnan(table.numbers(name))
    kept: Bools = ~missing
    if table.has("weight"):
        kept[kept] = table.take(kept).weights("weight") > 0
    if not kept.any():
        raise InputError(say("metrics.no_rows"))
    if missing.any():
        message = say("metrics.dropped", count=int(missing.sum()), rows=len(table))
        warnings.warn(message, RowsDroppedWarning, stacklevel=CALLER)
    return table if kept.all() else table.take(kept)


def _as_labels(table: Table, truth: Labels, given: Given) -> list[Labels] | None:
    """The truth and the prediction over one set of labels; None if the prediction is scores."""
    if given.threshold is not None or given.lower_is_positive:
        return None
    numeric = table.column("prediction").cells.dtype.is_numeric()
    if numeric and (table.numbers("prediction") % 1).any() and not any("." in name for name in truth.names):
        return None
    could_be_scores = numeric and len(truth.names) <= 2
    truth, predicted = unite(truth, table.labels("prediction"))
    try:
        class_rules.check_predicted_labels("prediction", truth, predicted)
    except InputError:
        if could_be_scores:
            return None
        raise
    return [truth, predicted]


def _probabilities(table: Table, predictions: list[str], truth: Labels, given: Given) -> tuple[Labels, Floats]:
    columns = [table.numbers(name) for name in predictions]
    names = getattr(given.prediction, "columns", None) if given.classes is None else given.classes
    unnamed = names is None or type(names).__name__ == "RangeIndex"
    spelt = [] if names is None or unnamed else list(map(str, names))
    if not unnamed and len(spelt) != len(columns):
        facts = {"count": len(columns), "classes": len(spelt), "labels": listing(map(quoted, spelt))}
        raise InputError(say("metrics.columns_for_classes", **facts))
    truth, class_of = class_rules.probability_classes(spelt or len(columns), truth, given.positive)
    if refusal := class_rules.improbable_row(columns, table.place):
        raise refusal
    return truth, np.column_stack([columns[at] for at in np.argsort(class_of)])


def _class_sample(table: Table, predictions: list[str], metric: Metric, given: Given) -> tuple[Sample, Classes]:
    truth, predicted, matrix = table.labels("truth"), None, None
    if given.is_matrix:
        truth, matrix = _probabilities(table, predictions, truth, given)
    elif metric.needs == "labels" and (both := _as_labels(table, truth, given)):
        truth, predicted = both[0], both[1].codes
    if len(truth.names) > MOST_CLASSES:
        raise InputError(say("metrics.too_many_classes", count=len(truth.names), limit=MOST_CLASSES))
    scored = matrix is None and predicted is None
    if len(truth.names) > 2 and Task.MULTICLASS in metric.tasks and not scored and given.positive is None:
        if given.threshold is not None:
            raise InputError(say("metrics.unused", option="threshold", found=Task.MULTICLASS.label))
        classes, codes = Classes(truth.names), np.arange(len(truth.names), dtype=np.float64)
    else:
        either = given.positive is None and not scored and not metric.sided and given.threshold is None
        classes = binary_classes(truth.names, truth.names[-1] if either else given.positive)
        codes = np.array([name == classes.positive for name in truth.names], np.float64)
        matrix = None if matrix is None else matrix[:, classes.codes.index(1)].copy()
    prediction = scores_in(table.column("prediction")) if scored else codes[predicted] if matrix is None else matrix
    task = Task.MULTICLASS if classes.positive is None else Task.BINARY
    form: Any = None if predicted is None else "labels"
    return Sample(task, codes[truth.codes], prediction, form=form, n_classes=len(classes.names)), classes


def _shared_columns(table: Table) -> Arrays:
    columns: Arrays = {name: table.weights(name) for name in ("weight", "group_weight") if table.has(name)}
    if table.has("group"):
        columns["group"] = table.groups("group").codes
        if (absent := columns["group"] < 0).any():
            raise InputError(say("metrics.no_group", place=table.place(int(absent.argmax()))))
    return columns


def checked_sample(metric: Metric, given: Given) -> tuple[Sample, Classes]:
    """The sample that `metric` is to be given, and its classes."""
    settings = checked_settings(threshold=given.threshold, beta=given.beta, n_features=given.n_features)
    checked_settings(lower_is_positive=given.lower_is_positive)
    if isinstance(given.group_weight, str):
        if given.group_weight not in GROUP_WEIGHTINGS:
            raise InputError(say("metrics.bad_group_weight", value=quoted(given.group_weight)))
        settings["group_weight"] = given.group_weight
    if given.lower_is_positive if given.is_matrix else given.classes is not None:
        option, found = ("lower_is_positive", "columns") if given.is_matrix else ("classes", "one_column")
        raise InputError(say("metrics.unused", option=option, found=say(f"metrics.shape.{found}")))
    for finding in index_mismatches(vars(given)):
        warnings.warn(finding.message, stacklevel=CALLER - 1)
    graded = metric.ranks_lists and given.positive is None
    sample = _clean_ranking(given, graded) if metric.needs == "ranking" else None
    classes = Classes(["0", "1"], "1")
    if sample is None:
        table, predictions = _table(given, given.is_matrix and metric.needs != "values")
        table = _usable(table, predictions, metric)
        if metric.needs == "values":
            sample, classes = Sample(Task.REGRESSION, table.numbers("truth"), table.numbers("prediction")), Classes()
        elif graded and not given.is_matrix and table.is_numeric("truth"):
            sample = Sample(Task.REGRESSION, table.numbers("truth"), scores_in(table.column("prediction")))
        else:
            sample, classes = _class_sample(table, predictions, metric, given)
        settings |= _shared_columns(table)
        settings.setdefault("threshold", math.nan if sample.prediction_form() == "scores" else DEFAULT_THRESHOLD)
    return replace(sample, lower_is_positive=bool(given.lower_is_positive), **settings), classes
