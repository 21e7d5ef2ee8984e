"""The target: its task, its classes and the positive one."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.tasks import Task
from foldwise.core.words import listing, say
from foldwise.data.cells.labels import Labels, evident_positive, positions
from foldwise.data.intake.choices import ColumnChoices
from foldwise.data.intake.class_order import in_order
from foldwise.data.table import Table

MOST_CLASSES = 500
# A regression target with no more whole values than this may really be classes.
FEW_VALUES = 10
# Squares of larger numbers overflow in the sums.
LARGEST_TARGET = 1e75


@dataclass(frozen=True)
class Target:
    """`classes` are the training rows' labels, sorted or in the user's order, and `positive` is a place among them."""

    column: str
    classes: tuple[str, ...] = ()
    labels: tuple[Any, ...] = ()
    positive: int | None = None

    @property
    def positive_name(self) -> str | None:
        return None if self.positive is None else self.classes[self.positive]

    @property
    def labels_by_code(self) -> tuple[Any, ...]:
        """In the order of `Dataset.y`, where the positive class is 1."""
        return self.labels[::-1] if self.positive == 0 else self.labels

    @property
    def classes_by_code(self) -> tuple[str, ...]:
        return self.classes[::-1] if self.positive == 0 else self.classes

    def coded(self, labels: Labels) -> Floats:
        """Labels as `Dataset.y` holds them: NaN where missing, and -1 for a class that training did not have."""
        places = positions(labels.names, self.classes).astype(np.float64)
        if self.positive == 0:
            places = np.where(places < 0, places, 1 - places)
        return np.append(places, np.nan)[labels.codes]


def is_regression(table: Table, column: str, choices: ColumnChoices) -> bool:
    """A numeric target with more than two values is, unless the options say otherwise."""
    if choices.task is not None:
        return choices.task is Task.REGRESSION
    if choices.classes or column in map(table.resolve, choices.categorical or ()) or not table.is_numeric(column):
        return False
    values = table.numbers(column)
    return len(np.unique(values[~np.isnan(values)])) > 2


def numeric_target(column: str, y: Floats, choices: ColumnChoices) -> tuple[Target, list[Finding]]:
    """`y` holds the training rows' values."""
    distinct = np.unique(y)
    if choices.positive is not None:
        raise InputError(say("select.binary_only", flag="--positive", task=Task.REGRESSION.label))
    if len(distinct) < 2:
        raise InputError(say("select.constant_target", column=column, value=f"{distinct[0]:g}"))
    if np.abs(distinct).max() > LARGEST_TARGET:
        raise InputError(say("select.huge_target", column=column, most=LARGEST_TARGET))
    if choices.task is None and len(distinct) <= FEW_VALUES and (distinct == distinct.round()).all():
        message = say("select.few_values", column=column, count=len(distinct))
        return Target(column), [Finding("few_values", "flagged", column, message, {"values": distinct.tolist()})]
    return Target(column), []


def class_target(column: str, labels: Labels, choices: ColumnChoices) -> tuple[Target, list[Finding]]:
    """`labels` holds the training rows' codes, and may name classes that they lack."""
    counts = np.bincount(labels.codes, minlength=len(labels.names))
    ordered = np.array(in_order(labels.names, choices.classes))
    held = ordered[counts[ordered] > 0]
    classes, values = tuple(labels.names[k] for k in held), tuple(labels.values[k] for k in held)
    if len(classes) < 2:
        raise InputError(say("select.constant_target", column=column, value=classes[0]))
    if len(classes) > MOST_CLASSES:
        raise InputError(say("select.too_many_classes", column=column, count=len(classes), most=MOST_CLASSES))
    if choices.task not in (None, Task.of_classes(len(classes))):
        facts = {"column": column, "count": len(classes), "labels": listing(classes)}
        raise InputError(say("select.wrong_class_count", task=choices.task, **facts))
    # Dates, decimals and the like would not come back from a saved run as they went in.
    values = values if all(isinstance(value, bool | int | float | str) for value in values) else classes
    if len(classes) > 2:
        if choices.positive is not None:
            raise InputError(say("select.binary_only", flag="--positive", task=Task.MULTICLASS.label))
        return Target(column, classes, values), []
    named = evident_positive(classes) if choices.positive is None else choices.positive
    if named is not None:
        return Target(column, classes, values, Labels(held, list(classes), list(values)).find(named)), []
    rarer = 0 if counts[held[0]] < counts[held[1]] else 1
    share = float(counts[held[rarer]] / counts.sum())
    message = say("select.positive_assumed", label=classes[rarer], share=share)
    finding = Finding("positive_class", "passed", column, message, {"positive": classes[rarer], "share": share})
    return Target(column, classes, values, rarer), [finding]
