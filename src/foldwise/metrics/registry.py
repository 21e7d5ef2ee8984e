"""All declared metrics, by name."""

from difflib import get_close_matches

from foldwise.arrays import TaskKind
from foldwise.errors import InputError
from foldwise.metrics import label_formulas, loss_formulas, ranking_formulas
from foldwise.metrics.declaration import METRICS as DECLARED
from foldwise.metrics.declaration import Metric
from foldwise.words import say

__all__ = ["METRICS", "Metric", "find_metric", "metrics_of"]

# In the order that results list them, whichever module was imported first.
METRICS: dict[str, Metric] = {
    name: metric
    for module in (ranking_formulas, loss_formulas, label_formulas)
    for name, metric in DECLARED.items()
    if metric.formula.__module__ == module.__name__
}


def metrics_of(task: TaskKind | None) -> list[Metric]:
    """The metrics of a task; for None, all."""
    return [metric for metric in METRICS.values() if task is None or task in metric.tasks]


def find_metric(name: str, task: TaskKind | None = None) -> Metric:
    """The metric of this name, forgiving case, spaces and hyphens.

    >>> find_metric("Log-loss").better
    'lower'
    """
    metric = METRICS.get(name) or METRICS.get(str(name).strip().lower().replace("-", "_").replace(" ", "_"))
    if metric and (task is None or task in metric.tasks):
        return metric
    names = [offered.name for offered in metrics_of(task)]
    if metric:
        kind = say(f"metrics.task.{task}")
        raise InputError(say("metrics.wrong_task", name=metric.name, task=kind, names=", ".join(names)))
    if nearest := get_close_matches(str(name).lower(), names, n=1):
        raise InputError(say("metrics.misspelt", name=name, nearest=nearest[0], names=", ".join(names)))
    raise InputError(say("metrics.unknown", name=name, names=", ".join(names)))
