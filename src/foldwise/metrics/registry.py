"""All declared metrics, by name."""

from difflib import get_close_matches

from foldwise.core.errors import InputError
from foldwise.core.tasks import Task
from foldwise.core.words import say
from foldwise.metrics.declaration import METRICS as DECLARED
from foldwise.metrics.declaration import Metric
from foldwise.metrics.formulas import labels as label_formulas
from foldwise.metrics.formulas import losses as loss_formulas
from foldwise.metrics.formulas import ranking as ranking_formulas

__all__ = ["METRICS", "Metric", "find_metric", "metrics_of"]

# In the order that results list them, whichever module was imported first.
METRICS: dict[str, Metric] = {
    name: metric
    for module in (ranking_formulas, loss_formulas, label_formulas)
    for name, metric in DECLARED.items()
    if metric.formula.__module__ == module.__name__
}


def metrics_of(task: Task | None) -> list[Metric]:
    """The metrics of a task; for None, all."""
    return [metric for metric in METRICS.values() if task is None or task in metric.tasks]


def find_metric(name: str, task: Task | None = None) -> Metric:
    """The metric of this name, forgiving case, spaces and hyphens.

    >>> find_metric("Log-loss").better
    'lower'
    """
    metric = METRICS.get(name) or METRICS.get(str(name).strip().lower().replace("-", "_").replace(" ", "_"))
    if metric and (task is None or task in metric.tasks):
        return metric
    names = [offered.name for offered in metrics_of(task)]
    if metric and task:
        kind = task.label
        raise InputError(say("metrics.wrong_task", name=metric.name, task=kind, names=", ".join(names)))
    if nearest := get_close_matches(str(name).lower(), names, n=1):
        raise InputError(say("metrics.misspelt", name=name, nearest=nearest[0], names=", ".join(names)))
    raise InputError(say("metrics.unknown", name=name, names=", ".join(names)))
