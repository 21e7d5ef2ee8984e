"""A user's estimator and table, made ready for one part of the diagnosis. They are read as `select` reads them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypedDict, cast

import numpy as np

from foldwise.core.arrays import Ints
from foldwise.core.errors import InputError
from foldwise.core.threads import limit_cores
from foldwise.core.words import say
from foldwise.data.cells.labels import Labels, evident_positive
from foldwise.data.dataset import Dataset
from foldwise.data.reader import read_table
from foldwise.data.schema import learn_schema
from foldwise.data.splits.scheme import Splitter
from foldwise.data.table import Table
from foldwise.diagnosis.evidence import Entry, Evidence
from foldwise.diagnosis.verdict import is_scored
from foldwise.metrics.registry import find_metric
from foldwise.models.grid import Grid
from foldwise.models.scorer import Scorer
from foldwise.models.trivial import TrivialGrid
from foldwise.models.user.family import Search, UserContext, user_grids
from foldwise.models.user.predictor import Form
from foldwise.search.execution.jobs import Runner
from foldwise.search.execution.local import LocalExecutor
from foldwise.search.execution.runner import JobRunner
from foldwise.search.trials import CrossValidation, Trial, advance


class Options(TypedDict, total=False):
    """What every part accepts, with the meanings that `select` gives them. A column is a name or an array."""

    metric: str
    cv: int | Literal["loo", "holdout"]
    positive: Any
    weight: Any
    group: Any
    time: Any
    seed: int
    jobs: int


@dataclass(frozen=True)
class Bench:
    """The rows, and a grid for each setting. `values` has the user's label for each class of ours."""

    data: Dataset
    table: Table
    classes: list[str]
    positive: str | None
    values: tuple[Any, ...]
    scorer: Scorer
    grids: list[Grid]
    splitter: Splitter
    jobs: int | None

    @classmethod
    def of(cls, models: Mapping[str, Any], X: Any, y: Any, options: Options) -> "Bench":
        """`models` are estimators or `Search`es, by name."""
        from sklearn.base import is_classifier

        options = cast(Options, {name: value for name, value in options.items() if value is not None})
        _check(options)
        estimators = [m.estimator if isinstance(m, Search) else m for m in models.values()]
        for name, estimator in zip(models, estimators, strict=True):
            if isinstance(estimator, type) or not hasattr(estimator, "__sklearn_tags__"):
                raise InputError(say("families.not_an_estimator", name=name))
        table, roles, features = _with_roles(read_table(X), y, options)
        schema = learn_schema(table, features)
        data, classes, positive, values = Dataset(schema.encode(table), np.empty(0), schema), list[str](), None, ()
        if is_classifier(estimators[0]):
            labels = table.labels(roles["target"])
            _refuse_missing(table, roles["target"], labels.codes < 0)
            order = _class_order(labels, options.get("positive"))
            data = replace(data, y=np.argsort(order)[labels.codes].astype(np.float64), n_classes=len(order))
            classes, positive = labels.names, labels.names[order[1]] if len(order) == 2 else None
        else:
            data = replace(data, y=np.array(table.numbers(roles["target"])))
            _refuse_missing(table, roles["target"], np.isnan(data.y))
        if "positive" in options and positive is None:
            raise InputError(say("diagnosis.alone.positive_needs_two"))
        own = tuple(labels.values[i] for i in order) if classes else values
        data, table = _with_side_columns(data, table, roles)
        chances = all(hasattr(estimator, "predict_proba") for estimator in estimators)
        default = "mse" if not classes else "log_loss" if chances else "accuracy"
        metric, seed = find_metric(options.get("metric", default), data.task), options.get("seed", 0)
        if metric.source == "groups" and data.group is None:
            raise InputError(say("diagnosis.alone.needs_group", metric=metric.name))
        frames: Form = "pandas" if table.origin == "pandas" else "matrix" if table.origin == "numpy" else "polars"
        context = UserContext(own, frames, metric.needs == "probabilities", seed)
        grids = [grid for name, model in models.items() for grid in user_grids(name, model, data, context)]
        splitter = Splitter(options.get("cv", Splitter.cv), seed=seed, group_column=roles.get("group", "group"))
        return cls(data, table, classes, positive, own, Scorer(metric.name), grids, splitter, options.get("jobs"))

    @contextmanager
    def running(self) -> Iterator[Runner]:
        with limit_cores(self.jobs), closing(LocalExecutor(self.data)) as executor:
            yield JobRunner(executor)

    def evidence(self, runner: Runner, baseline: float | None = None) -> Evidence:
        """Cross-validate every setting. The best stands as the chosen one, and time is no object."""
        validation = CrossValidation(self.data, self.splitter.folds(self.data), self.scorer)
        trials = [Trial(grid, validation) for grid in (TrivialGrid.for_metric(self.scorer.name), *self.grids)]
        advance(trials, runner, None)
        trivial, *contenders = (contender for trial in trials for contender in trial.contenders())
        entries = [Entry(c.candidate, c.complexity, g, 0) for c, g in zip(contenders, self.grids, strict=True)]
        scored = [place for place, entry in enumerate(entries) if is_scored(entry.candidate)]
        if not scored:
            first = entries[0].candidate
            raise InputError(say("diagnosis.alone.fit_failed", name=first.name, error=first.reason))
        best = min(scored, key=lambda place: self.scorer.metric.as_loss(entries[place].candidate.cv))
        return Evidence(
            data=self.data,
            folds=validation.folds,
            scorer=self.scorer,
            classes=self.classes,
            positive=self.positive,
            entries=entries,
            trivial=trivial.candidate,
            best=best,
            chosen=best,
            out_of_fold=lambda place: contenders[place].out_of_fold(),
            trivial_out_of_fold=trivial.out_of_fold(),
            refit=partial(self.grids[best].fit, setting=0),
            refit_seconds=self.grids[best].seconds(len(self.data), self.data),
            selection_seconds=math.inf,
            table=self.table,
            baseline=baseline,
            seed=self.splitter.seed,
            threshold=self.scorer.threshold,
        )


def whole_number(name: str, value: object, least: int) -> int:
    """`value`, or a refusal that names the option."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(say("diagnosis.alone.whole_number", name=name, least=least, value=repr(value)))
    return int(value)


def _check(options: Options) -> None:
    if unknown := [name for name in options if name not in Options.__annotations__]:
        raise InputError(
            say("diagnosis.alone.unknown_option", name=unknown[0], names=", ".join(Options.__annotations__))
        )
    cv = options.get("cv", Splitter.cv)
    if cv not in ("loo", "holdout"):
        whole_number("cv", cv, 2)
    if cv == "loo" and ("time" in options or "group" in options):
        raise InputError(say("diagnosis.alone.loo_alone"))
    whole_number("seed", options.get("seed", 0), 0)
    if "jobs" in options:
        whole_number("jobs", options["jobs"], 1)


def _with_roles(table: Table, y: Any, options: Options) -> tuple[Table, dict[str, str], list[str]]:
    """The table with a column for each role, those columns' names, and the other columns."""
    given = {"target": y, "weight": options.get("weight"), "group": options.get("group"), "time": options.get("time")}
    if y is None:
        raise InputError(say("diagnosis.alone.no_target"))
    roles = {}
    for role, column in given.items():
        if isinstance(column, str):
            roles[role] = table.resolve(column)
        elif column is not None:
            roles[role] = role
            while table.has(roles[role]):
                roles[role] += "'"
            table = table.with_array(roles[role], column)
    if not (features := [name for name in table.names if name not in roles.values()]):
        raise InputError(say("diagnosis.alone.no_features"))
    return table, roles, features


def _with_side_columns(data: Dataset, table: Table, roles: Mapping[str, str]) -> tuple[Dataset, Table]:
    if "group" in roles:
        data = replace(data, group=(group := table.groups(roles["group"]).codes))
        _refuse_missing(table, roles["group"], group < 0)
    if "time" in roles:
        data = replace(data, time=(time := table.times(roles["time"])))
        _refuse_missing(table, roles["time"], np.isnan(time))
    if "weight" not in roles:
        return data, table
    weight = table.weights(roles["weight"])
    kept = np.flatnonzero(weight > 0)
    if len(kept) == 0:
        raise InputError(say("diagnosis.alone.no_weight"))
    return replace(data, weight=weight).take(kept), table.take(kept)


def _class_order(labels: Labels, positive: object) -> Sequence[int]:
    """The sorted classes' positions, but of two the positive comes last: the evident one, or else the rarer."""
    if len(labels.names) < 2:
        raise InputError(say("diagnosis.alone.one_class"))
    if len(labels.names) > 2:
        return range(len(labels.names))
    label = evident_positive(labels.names) if positive is None else positive
    counts: Ints = np.bincount(labels.codes)
    last = int(counts[1] <= counts[0]) if label is None else labels.find(label)
    return [1 - last, last]


def _refuse_missing(table: Table, column: str, missing: np.ndarray) -> None:
    if missing.any():
        place = table.place(int(missing.argmax()))
        raise InputError(say("diagnosis.alone.missing", column=column, place=place, count=int(missing.sum())))
