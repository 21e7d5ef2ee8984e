"""What `--classes` and `--cost` mean for a target's classes, and the metrics of one named class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.options.values import costs, is_cost_table
from foldwise.core.tasks import Task
from foldwise.core.words import say
from foldwise.data.costs import read_costs
from foldwise.data.intake.class_order import places_in_order
from foldwise.metrics.classes import named
from foldwise.metrics.declaration import CLASSES, Metric, Ratio
from foldwise.metrics.summaries import Tally

OF_ONE_CLASS = ("precision", "recall", "f1")


def loaded_cost(cost: Any, order: Sequence[str] | None, encoding: str | None) -> Any:
    """The option with any table read, so that a bad one is refused first, and the run records the costs themselves."""
    return read_costs(cost, order, encoding).by_label() if is_cost_table(cost) else cost


def grades_of(by_code: Sequence[str], order: Sequence[str] | None) -> Floats | None:
    """`Sample.grades`, for classes in the order of their codes."""
    return places_in_order(by_code, order).astype(np.float64) if order else None


def costs_of(by_code: Sequence[str], cost: Any) -> Floats | None:
    """`Sample.costs`, for classes in the order of their codes."""
    if not is_cost_table(cost):
        return None
    if not by_code:
        raise InputError(say("classes.costs_of_regression"))
    return read_costs(cost).among(by_code)


def cut_off_prices(by_code: Sequence[str], cost: Any) -> dict[str, float] | None:
    """What a false negative and a false positive cost beyond the right decision. None unless a cut-off decides."""
    if (table := costs_of(by_code, cost)) is None:
        return None if cost is None else costs(cost)
    if len(by_code) != 2:
        return None
    return {"fn": float(table[1, 0] - table[1, 1]), "fp": float(table[0, 1] - table[0, 0])}


def _against_the_rest(metric: Metric, code: int, tally: Tally) -> Ratio:
    hits, misses, false_alarms = np.moveaxis(tally.sums[..., code], -1, 0)
    ratio: Ratio = metric.formula(Tally.of_counts(hits, false_alarms, np.zeros_like(hits), misses))
    return ratio


@dataclass(frozen=True, kw_only=True)
class ClassMetric(Metric):
    """One of `OF_ONE_CLASS`, with the class `asked` as the positive. It has a formula once it has met the target."""

    of_positives: Metric
    asked: str

    def for_target(self, task: Task, labels: Sequence[Any]) -> Metric:
        code = named([str(label) for label in labels]).find(self.asked)
        return replace(self, formula=partial(_against_the_rest, self.of_positives, code))


def class_metric(metric: Metric, label: str) -> ClassMetric:
    """A binary metric for the class `label` against the rest."""
    own: dict[str, Any] = {"name": f"{metric.name}[{label}]", "tasks": CLASSES, "listed": False, "sided": False}
    return ClassMetric(**vars(metric) | own, of_positives=metric, asked=label)
