"""The chosen candidate's importance and effects, from the folds' models and their validation rows."""

import math
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from foldwise.core.findings import Finding
from foldwise.core.losses import IDENTITY
from foldwise.core.results.explanation import Explanation
from foldwise.core.threads import limit_cores, map_threads
from foldwise.core.words import say
from foldwise.data.splits.folds import Folds
from foldwise.data.splits.kfold import kfold
from foldwise.diagnosis.evidence import Evidence
from foldwise.diagnosis.explanation.measuring import explain
from foldwise.diagnosis.explanation.shuffles import Judging
from foldwise.diagnosis.explanation.swapping import HeldOut
from foldwise.diagnosis.worst import class_names
from foldwise.models.grid import KEPT_FOLDS
from foldwise.models.linear.scores import stored_fit
from foldwise.models.predictor import Predictor
from foldwise.search.choosing import Choice
from foldwise.search.trials import Trial
from foldwise.workflows.select.checks.dominance import with_dominance

# Parts of the selection's cost, and the least seconds: for predicting, and for fitting the folds' models again.
PREDICTING_PART, LEAST_PREDICTING = 0.12, 0.08
FITTING_PART, LEAST_FITTING = 0.15, 0.3
# Folds are taken until they hold the first number of rows, whatever they cost, and no further than the second.
LEAST_ROWS, ENOUGH_ROWS = 500, 100_000


def explained(
    choice: Choice, evidence: Evidence, findings: list[Finding], deadline: float | None
) -> tuple[Explanation | None, list[Finding]]:
    """The explanation, and the `findings` with what it adds. If it breaks, it takes nothing else down."""
    if deadline is not None and time.monotonic() > deadline:
        return None, [*findings, Finding("budget_cut", "flagged", "explanation", say("explanation.out_of_time"))]
    try:
        with np.errstate(over="ignore", invalid="ignore"), warnings.catch_warnings(action="ignore"):
            explanation = _explanation(choice, evidence)
        return explanation, with_dominance(findings, explanation, choice.out_of_fold)
    except Exception as error:
        message = say("explanation.broke", error=f"{type(error).__name__}: {error}")
        return None, [*findings, Finding("diagnosis_incomplete", "error", None, message, {"part": "explanation"})]


def _explanation(choice: Choice, evidence: Evidence) -> Explanation:
    data, scorer = evidence.data, evidence.scorer
    folds, model_of, seconds_a_fit = _models(choice, evidence)
    numbers = _affordable(folds, seconds_a_fit, max(FITTING_PART * choice.seconds, LEAST_FITTING))
    with limit_cores(1 if data.frame is not None or len(data) > ENOUGH_ROWS else None):
        parts = map_threads(lambda number: HeldOut(model_of(number), folds[number].validation), numbers)
    scorer = replace(scorer, threshold=evidence.threshold) if data.task.has_positive else scorer
    judging = Judging(data, scorer, parts, in_folds=True)
    seconds = max(PREDICTING_PART * choice.seconds, LEAST_PREDICTING)
    found = explain(judging, class_names(evidence), seconds, evidence.seed)
    if len(numbers) == folds.count:
        return found
    return replace(found, notes=[say("explanation.note.folds", used=len(numbers), total=folds.count), *found.notes])


def _models(choice: Choice, evidence: Evidence) -> tuple[Folds, Callable[[int], Predictor], float]:
    """Folds, the model of each, and the cost of getting one. Leave-one-out would take a fit for each row."""
    data, folds = evidence.data, evidence.folds
    if folds.scheme != "loo" or folds.count <= KEPT_FOLDS:
        fitted = [trial.grid.only(setting) for trial, setting in choice.members if not _is_kept(trial)]
        return folds, choice.fold_model, sum(grid.seconds(len(folds[folds.count - 1].train), data) for grid in fitted)
    fewer = kfold(len(data), KEPT_FOLDS, evidence.seed, strata=data.task.fold_strata(data.y), group=data.group)
    return fewer, lambda number: choice.recipe(data.take(fewer[number].train)), evidence.refit_seconds


def _is_kept(trial: Trial) -> bool:
    return trial.grid.keeps_models or stored_fit(IDENTITY, trial.in_order, 0) is not None


def _affordable(folds: Folds, seconds_a_fit: float, seconds: float) -> Sequence[int]:
    """Of the first repeat. In time the latest come first, whose models are most like the final one."""
    order = np.arange(folds.count)[:: -1 if folds.scheme == "time" else 1][: 2 * KEPT_FOLDS]
    rows = np.diff(folds.bounds)[order].cumsum()
    least, enough = (int(count) + 1 for count in np.searchsorted(rows, [LEAST_ROWS, ENOUGH_ROWS]))
    count = min(enough, math.floor(seconds / max(seconds_a_fit, 1e-9)))
    return sorted(order[: max(count, least)].tolist())
