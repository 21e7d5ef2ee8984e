"""The user's table and estimators, made ready to be cross-validated. The rows come in as they do for `select`."""

import math
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypedDict

from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.options.select import SelectOptions
from foldwise.core.tasks import Task
from foldwise.core.threads import limit_cores
from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.data.intake.choices import ColumnChoices
from foldwise.data.intake.indexes import index_mismatches
from foldwise.data.intake.roles import assign_roles
from foldwise.data.intake.rows import usable_rows
from foldwise.data.intake.side import training_side
from foldwise.data.intake.target import Target
from foldwise.data.reader import read_table
from foldwise.data.splits.asked import listed_folds, splitter_for, timed_by_order
from foldwise.data.splits.scheme import Splitter
from foldwise.data.table import Table
from foldwise.diagnosis.evidence import Entry, Evidence
from foldwise.diagnosis.feeding import feeding_findings
from foldwise.diagnosis.verdict import is_scored
from foldwise.metrics.own import metric_for
from foldwise.models.grid import Grid
from foldwise.models.scorer import Scorer
from foldwise.models.trivial import TrivialGrid
from foldwise.models.user.family import Search, UserContext, user_grids
from foldwise.search.execution.jobs import Runner
from foldwise.search.execution.local import LocalExecutor
from foldwise.search.execution.runner import JobRunner
from foldwise.search.trials import CrossValidation, Trial, advance


class DiagnosisOptions(TypedDict, total=False):
    """What every part accepts, with the meanings that `select` gives them. A column is a name or an array."""

    metric: Any
    cv: Any
    positive: Any
    weight: Any
    group: Any
    time: Any
    seed: int
    jobs: int


@dataclass(frozen=True)
class PreparedModels:
    """The rows, and a grid for each setting of the estimators."""

    data: Dataset
    table: Table
    target: Target
    scorer: Scorer
    grids: list[Grid]
    splitter: Splitter
    jobs: int | None

    @contextmanager
    def running(self) -> Iterator[Runner]:
        with limit_cores(self.jobs), closing(LocalExecutor(self.data)) as executor:
            yield JobRunner(executor)

    def evidence(self, runner: Runner, baseline: float | None = None) -> Evidence:
        """Cross-validate every setting. The best stands as the chosen one, and time is no object."""
        validation = CrossValidation(self.data, self.splitter.folds(self.data), self.scorer)
        trials = [Trial(grid, validation) for grid in (TrivialGrid.under(self.scorer), *self.grids)]
        advance(trials, runner, None)
        _warn_of(feeding_findings(trials))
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
            classes=list(self.target.classes),
            positive=self.target.positive_name,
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


def prepare(models: Mapping[str, Any], X: Any, y: Any, given: DiagnosisOptions) -> PreparedModels:
    """`models` are estimators or `Search`es, by name. They say whether the target holds classes."""
    from sklearn.base import is_classifier

    known = DiagnosisOptions.__annotations__
    if unknown := [name for name in given if name not in known]:
        raise InputError(say("diagnosis.alone.unknown_option", name=unknown[0], names=", ".join(known)))
    if y is None:
        raise InputError(say("diagnosis.alone.no_target"))
    options = SelectOptions(X, y, **given)
    estimators = [model.estimator if isinstance(model, Search) else model for model in models.values()]
    for name, estimator in zip(models, estimators, strict=True):
        if isinstance(estimator, type) or not hasattr(estimator, "__sklearn_tags__"):
            raise InputError(say("families.not_an_estimator", name=name))

    regression = not is_classifier(estimators[0])
    choices = ColumnChoices.of(options, task=Task.REGRESSION if regression else None, group_weight=None)
    table, roles = assign_roles(read_table(X), choices)
    rows, findings = usable_rows(table, roles, regression)
    listed = listed_folds(options.cv, rows, options.seed)
    rows = timed_by_order(rows, listed)
    side, target, noticed = training_side(rows, roles, choices, with_frame=True)
    columns = {"X": X, "y": y, "weight": options.weight, "group": options.group, "time": options.time}
    _warn_of([*table.findings, *index_mismatches(columns), *findings, *noticed])

    task = side.data.task
    are_labels = not regression and not all(hasattr(estimator, "predict_proba") for estimator in estimators)
    metric = metric_for(
        options.metric or ("accuracy" if are_labels else task.default_metric), task, target.labels_by_code
    )
    if metric.needs_groups and side.data.group is None:
        raise InputError(say("diagnosis.alone.needs_group", metric=metric.name))
    context = UserContext(target.labels_by_code, metric.needs == "probabilities", options.seed)
    grids = [grid for name, model in models.items() for grid in user_grids(name, model, side.data, context)]
    splitter = splitter_for(options.cv, listed, rows, roles, target, options.seed)
    return PreparedModels(
        side.data, side.table, target, Scorer(metric).for_choosing(side.data), grids, splitter, options.jobs
    )


def _warn_of(findings: Iterable[Finding]) -> None:
    """These functions return no findings, so what `select` would flag is a warning."""
    for finding in findings:
        if finding.status == "flagged":
            warnings.warn(finding.message, stacklevel=4)
