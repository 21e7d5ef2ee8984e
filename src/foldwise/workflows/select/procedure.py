"""From the options to the procedure that chooses: the families, the user's estimators, the metric and the splitter."""

import importlib
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from foldwise.core.errors import InputError
from foldwise.core.losses import IDENTITY, Loss, find_loss
from foldwise.core.options.declaration import flag
from foldwise.core.options.select import SelectOptions
from foldwise.core.options.values import is_cost_table, names
from foldwise.core.tasks import Task
from foldwise.core.words import say
from foldwise.data.intake.amounts import refuse_unadmitted
from foldwise.metrics.decisions import costs_of, cut_off_prices, grades_of
from foldwise.metrics.own import metric_for
from foldwise.metrics.sample import DEFAULT_THRESHOLD, GROUP_WEIGHTINGS
from foldwise.models.family import BLEND, Family, Tier, families, find_family
from foldwise.models.grid import FamilyOptions
from foldwise.models.scorer import Scorer
from foldwise.models.search_space import SearchSpace
from foldwise.models.user.family import Search, UserContext
from foldwise.search.choosing import Procedure
from foldwise.search.fold_count import with_usual_folds
from foldwise.workflows.select.memory import allowed_bytes
from foldwise.workflows.select.objective import bound_metric, refuse_for_classes, requested_loss
from foldwise.workflows.select.partition import Partition
from foldwise.workflows.select.scorecard import by_feature, special_codes


@dataclass(frozen=True)
class RequestedModels:
    """Our `families` that are to run, whether the user `named` them, and the user's `estimators` by name."""

    families: tuple[Family, ...]
    named: bool
    estimators: dict[str, Any]


def requested_models(options: SelectOptions) -> RequestedModels:
    """Raises InputError for an option that none of the models would use."""
    ours: list[Family] = []
    estimators: dict[str, Any] = {}
    for name, model in [*_listed(options.models), *map(_imported, names(options.estimator))]:
        if isinstance(model, str):
            ours.append(find_family(model))
            continue
        name = name or type(model.estimator if isinstance(model, Search) else model).__name__
        # A name of ours would give the estimator that family's place in the order of simplicity.
        while name in estimators or name in (*families(), "trivial"):
            name += "*"
        estimators[name] = model
    if not ours and not estimators:
        raise InputError(say("select.no_models"))
    if options.models is not None and BLEND in ours and options.cv == "holdout":
        raise InputError(
            say("select.clash", first="--models blend", second="--cv holdout", why=say("select.why.blend"))
        )
    named = options.models is not None
    if set(ours) == {BLEND} and not estimators:  # With nothing named to blend, it blends the usual families.
        ours, named = _usual(), False
    _refuse_unused(options, ours)
    return RequestedModels(tuple(dict.fromkeys(ours)), named, estimators)


def _usual() -> list[Family]:
    return [family for family in families().values() if family.by_default]


def _refuse_unused(options: SelectOptions, ours: list[Family]) -> None:
    # A family that is not penalised by nature has no penalty to mix unless it is given an alpha.
    mixes = any("l1_ratio" in family.options and family.tier is Tier.PENALISED for family in ours)
    if options.l1_ratio is not None and not mixes and options.alpha is None:
        raise InputError(say("select.l1_ratio_unused"))
    for option in dict.fromkeys(option for family in families().values() for option in family.options):
        if getattr(options, option) is not None and not any(option in family.options for family in ours):
            users = [family.name for family in families().values() if option in family.options]
            raise InputError(say("select.unused", flag=flag(option), families=", ".join(users)))


def _listed(models: Any) -> list[tuple[str | None, Any]]:
    if isinstance(models, Mapping):
        return [(str(name), model) for name, model in models.items()]
    if models is None or isinstance(models, str):
        return [(None, name) for name in ([f.name for f in _usual()] if models is None else names(models))]
    return [(None, model) for model in (models if isinstance(models, list | tuple | set) else [models])]


def _imported(address: str) -> tuple[str, Any]:
    """`MODULE:NAME` is an estimator or a `Search`, or a class or function that makes one."""
    module, _, name = address.rpartition(":")
    if not module or not name:
        raise InputError(say("select.bad_estimator", address=address))
    file = Path(module.removesuffix(".py") + ".py")
    folder, module = (file.parent, file.stem) if module.endswith(".py") else (Path(), module)
    if str(folder.resolve()) not in sys.path:  # A command, unlike `python`, does not look in the current folder.
        sys.path.insert(0, str(folder.resolve()))
    try:
        found = getattr(importlib.import_module(module), name)
        return name, found() if isinstance(found, type) or (callable(found) and not hasattr(found, "fit")) else found
    except Exception as error:
        raise InputError(
            say("select.cannot_import", address=address, error=f"{type(error).__name__}: {error}")
        ) from error


def procedure_for(options: SelectOptions, models: RequestedModels, partition: Partition) -> Procedure:
    """Raises InputError for an option that does not suit the task."""
    data = partition.train.data
    _check_task(options, data.task)
    loss = requested_loss(options) or find_loss(data.task.default_loss)
    if options.transform is not None:
        _check_logarithm(options, loss, partition)
    named = options.metric or _metric_of_margins(options, models) or loss.metric or data.task.default_metric
    metric = bound_metric(metric_for(named, data.task, partition.target.labels_by_code), loss, options)
    for side in filter(None, (partition.train, partition.gap, partition.test)):
        refuse_unadmitted(side.table, partition.target.column, side.data.y, loss, f"--loss {loss}")
        if metric.loss is not None:
            refuse_unadmitted(side.table, partition.target.column, side.data.y, metric.loss, f"--metric {metric.name}")
    low, high = metric.bounds_in(data.task)
    if options.baseline is not None and not low <= options.baseline <= high:
        raise InputError(say("select.baseline_range", value=options.baseline, metric=metric.name, low=low, high=high))
    family_options = FamilyOptions(
        loss, options.degree, options.alpha, options.l1_ratio, options.seed, models.named, options.effort
    )
    edges, special = by_feature(options, "edges", partition), special_codes(options, partition)
    family_options = replace(family_options, points=options.points, edges=edges, special=special)
    by_code = partition.target.classes_by_code
    grades, costs = grades_of(by_code, options.classes), costs_of(by_code, options.cost)
    context = UserContext(
        partition.target.labels_by_code,
        metric.needs == "probabilities" or (costs is not None and data.task.column_per_class),
        options.seed,
        keeps_cut_off=options.threshold is None and options.flag_rate is None,
    )
    threshold = DEFAULT_THRESHOLD if options.threshold is None else options.threshold
    weighting = options.group_weight if isinstance(options.group_weight, str) else None
    scorer = Scorer(
        metric, threshold, options.beta, weighting if weighting in GROUP_WEIGHTINGS else "rows", grades, costs
    )
    space = SearchSpace(
        models.families,
        family_options,
        context,
        models.estimators,
        allowed_bytes(options),
        log_target=options.transform is not None,
    )
    return Procedure(
        space,
        with_usual_folds(partition.splitter, space, data) if options.cv is None else partition.splitter,
        scorer.for_choosing(data),
        "one-se" if options.rule == "one-se" else "best",
        options.threshold,
        cut_off_prices(by_code, options.cost),
    )


def _metric_of_margins(options: SelectOptions, models: RequestedModels) -> str | None:
    """Estimators that will have probabilities only once calibrated are compared by what calibration keeps."""
    given = [each.estimator if isinstance(each, Search) else each for each in models.estimators.values()]
    calibrates = options.calibrate or options.base_rate is not None
    return "auc" if calibrates and not all(hasattr(each, "predict_proba") for each in given) else None


def _check_logarithm(options: SelectOptions, loss: Loss, partition: Partition) -> None:
    """Test rows are only scored, and may hold any value, unless the model is to be fitted to them too."""
    if (task := partition.train.data.task).has_classes:
        raise InputError(say("diagnosis.transform.classes", task=task.label))
    if loss.link is not IDENTITY:
        raise InputError(say("diagnosis.transform.log_link", loss=loss.name))
    for side in (partition.train, *((partition.gap, partition.test) if options.refit else ())):
        if side is not None and len(rows := np.flatnonzero(side.data.y <= 0)):
            facts = {"column": partition.target.column, "rows": len(rows), "place": side.table.place(rows[0])}
            raise InputError(say("diagnosis.transform.not_positive", **facts))


def _check_task(options: SelectOptions, task: Task) -> None:
    if task.has_classes:
        refuse_for_classes(options, task.label)
    elif options.calibrate:
        raise InputError(say("calibration.classes_only", task=task.label))
    binary_only = {
        "threshold": options.threshold is not None,
        "cost": options.cost is not None and not is_cost_table(options.cost),
        "flag_rate": options.flag_rate is not None,
        "base_rate": options.base_rate is not None,
        "beta": options.beta != 1,
        "group_weight": not isinstance(options.group_weight, str) or options.group_weight != "rows",
    }
    for name, given in binary_only.items():
        if given and not task.has_positive:
            raise InputError(say("select.binary_only", flag=flag(name), task=task.label))
    if options.loss is not None and task not in find_loss(options.loss).tasks:
        raise InputError(say("select.wrong_loss", loss=options.loss, task=task.label))
