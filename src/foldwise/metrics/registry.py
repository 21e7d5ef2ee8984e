"""All declared metrics, by name."""

import importlib
import pkgutil
import re
from dataclasses import replace
from difflib import get_close_matches
from typing import get_args

from foldwise.core.errors import InputError
from foldwise.core.tasks import Task
from foldwise.core.words import say
from foldwise.metrics import formulas
from foldwise.metrics.decisions import OF_ONE_CLASS, class_metric
from foldwise.metrics.declaration import METRICS, Metric, Needs, loss_label, metric_label
from foldwise.metrics.top_k import FORMULAS, top_metric

__all__ = ["METRICS", "Metric", "find_metric", "loss_label", "metric_label", "metrics_of"]

# A file in that folder declares its metrics by being imported.
for _module in pkgutil.iter_modules(formulas.__path__, f"{formulas.__name__}."):
    importlib.import_module(_module.name)


def metrics_of(task: Task | None) -> list[Metric]:
    """The metrics of a task, in the order that results list them; for None, all."""
    offered = [metric for metric in METRICS.values() if task is None or task in metric.tasks]
    return sorted(offered, key=lambda metric: get_args(Needs).index(metric.needs))


def find_metric(name: str, task: Task | None = None) -> Metric:
    """The metric of this name, forgiving case, spaces and hyphens. What follows an "@" is its first parameter.

    >>> find_metric("Log-loss").better
    'lower'
    """
    stem, at, argument = (part.strip() for part in str(name).partition("@"))
    stem = stem.lower().replace("-", "_").replace(" ", "_")
    metric = METRICS.get(stem)
    if (of_class := re.fullmatch(r"(\w+)\[(.+)\]", str(name).strip())) and of_class[1].lower() in OF_ONE_CLASS:
        metric = class_metric(METRICS[of_class[1].lower()], of_class[2].strip())
    elif stem in FORMULAS and (at or not metric):
        if not at:
            raise InputError(say("top_k.no_depth", name=stem))
        metric = top_metric(stem, argument)
    elif metric and at:
        varied = metric.given(**{metric.parameters[0]: argument}) if metric.vary else None
        metric = varied and replace(varied, name=f"{metric.name}@{argument}", listed=False)
    if metric and (task is None or task in metric.tasks):
        return metric
    names = [offered.name for offered in metrics_of(task)]
    names += [f"{each}@K" for each in FORMULAS if task is None or task in top_metric(each, 1).tasks]
    if metric and task and task.column_per_class and metric.name in OF_ONE_CLASS:
        raise InputError(say("classes.which_class", name=metric.name))
    if metric and task:
        kind = task.label
        raise InputError(say("metrics.wrong_task", name=metric.name, task=kind, names=", ".join(names)))
    if nearest := get_close_matches(str(name).lower(), names, n=1):
        raise InputError(say("metrics.misspelt", name=name, nearest=nearest[0], names=", ".join(names)))
    raise InputError(say("metrics.unknown", name=name, names=", ".join(names)))
