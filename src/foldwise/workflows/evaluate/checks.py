"""Reasons to distrust a model's numbers."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from foldwise.core.findings import Finding, Status, guarded
from foldwise.core.results.scores import Scores
from foldwise.core.words import listing, say
from foldwise.data.cells.spelling import quoted
from foldwise.metrics.classes import Classes
from foldwise.metrics.inference.measuring import Measured
from foldwise.workflows.evaluate.calibration import Calibration

# With fewer rows in a class, or fewer groups or rows in all, the intervals can cover too seldom.
FEWEST_IN_CLASS = 20
FEWEST_UNITS = 20
# With this many rows of each class, chance gives a perfectly wrong order at most one time in twenty.
FEWEST_REVERSED = 3


@dataclass(frozen=True)
class Judged:
    """One model's scores, and what they were made from."""

    measured: Measured
    scores: Scores
    classes: Classes
    calibration: Calibration | None

    def finding(self, code: str, status: Status, key: str | None = None, **evidence: Any) -> Finding:
        """A finding about this model. Its message is filled with the evidence."""
        name = self.measured.model.name
        facts = {fact: listing(map(quoted, v)) if isinstance(v, list) else v for fact, v in evidence.items()}
        message = say(f"evaluate.{key or code}.{status}", name=quoted(name), **facts)
        return Finding(code, status, name, message, evidence)


Check = Callable[[Judged], Iterator[Finding]]


def _reversed_score(judged: Judged) -> Iterator[Finding]:
    auc = judged.scores.metrics.get("auc")
    if auc is not None and not math.isnan(auc.value):
        clearly = auc.high < 0.5 or (auc.value == 0 and judged.measured.survey.class_rows.min() >= FEWEST_REVERSED)
        settings = judged.measured.model.settings
        key = "reversed_lower" if settings.lower_is_positive else "reversed_score"
        key = "reversed_classes" if settings.task.column_per_class else key
        status: Status = "flagged" if clearly else "passed"
        yield judged.finding("reversed_score", status, key if clearly else None, auc=auc.value, high=auc.high)


def _labels_as_scores(judged: Judged) -> Iterator[Finding]:
    if judged.classes.positive is not None and judged.measured.rankings:
        ranking = judged.measured.rankings[0]
        if ranking.points == 2:
            values = sorted(judged.measured.model.settings.oriented(ranking.outline.thresholds).tolist())
            if all(value.is_integer() for value in values):
                yield judged.finding("labels_as_scores", "flagged", low=values[0], high=values[1])


def _ks_too_good(judged: Judged) -> Iterator[Finding]:
    if band := judged.scores.ks_band:
        status: Status = "flagged" if band == "suspicious" else "passed"
        yield judged.finding("ks_too_good", status, ks=judged.scores.metrics["ks"].value)


def _miscalibrated(judged: Judged) -> Iterator[Finding]:
    if found := judged.calibration:
        status: Status = "flagged" if found.miscalibrated else "passed"
        overall: dict[str, Any] = {"gap": found.gap, "predicted": found.predicted, "observed": found.observed}
        yield judged.finding(
            "miscalibrated", status, **overall, bin_predicted=found.worst[0], bin_observed=found.worst[1]
        )
    elif judged.classes.names and judged.measured.model.settings.form == "scores":
        yield judged.finding("miscalibrated", "not_applicable")


def _groups_skipped(judged: Judged) -> Iterator[Finding]:
    yield from _lists_skipped(judged)
    if groups := judged.scores.groups:
        status: Status = "flagged" if groups.skipped else "passed"
        yield judged.finding("groups_skipped", status, skipped=groups.skipped, groups=groups.skipped + groups.used)


def _lists_skipped(judged: Judged) -> Iterator[Finding]:
    if lists := judged.measured.lists:
        name, counts = judged.measured.model.name, {"skipped": lists.skipped, "groups": lists.skipped + lists.used}
        status: Status = "flagged" if lists.skipped else "passed"
        message = say(f"top_k.groups_skipped.{status}", name=quoted(name), **counts)
        yield Finding("groups_skipped", status, name, message, counts | {"metrics": "top_k"})


def _short_lists(judged: Judged) -> Iterator[Finding]:
    lists = judged.measured.lists
    if lists and (depths := [k for k, short in lists.short.items() if 2 * short > lists.used]):
        evidence = {"k": min(depths), "short": lists.short[min(depths)], "groups": lists.used}
        yield Finding("short_lists", "flagged", None, say("top_k.short_lists.flagged", **evidence), evidence)


def _class_without(code: str, metric: str, other: str, judged: Judged) -> Iterator[Finding]:
    """The classes that a macro average counts as 0, because their own `metric` is 0/0."""
    lacking = [
        name
        for name, own in judged.scores.per_class.items()
        if math.isnan(getattr(own, metric).value) and not math.isnan(getattr(own, other).value)
    ]
    if lacking:
        yield judged.finding(code, "flagged", classes=lacking)


MODEL_CHECKS: dict[str, Check] = {
    "reversed_score": _reversed_score,
    "labels_as_scores": _labels_as_scores,
    "ks_too_good": _ks_too_good,
    "miscalibrated": _miscalibrated,
    "groups_skipped": _groups_skipped,
    "class_never_predicted": partial(_class_without, "class_never_predicted", "precision", "recall"),
    "class_never_true": partial(_class_without, "class_never_true", "recall", "precision"),
}


def _class_rows(judged: Judged) -> dict[str, int]:
    rows, classes = judged.measured.survey.class_rows, judged.classes
    return {name: int(rows[code]) for name, code in zip(classes.names, classes.codes, strict=True) if rows[code]}


def _one_class(judged: Judged) -> Iterator[Finding]:
    if len(present := list(_class_rows(judged))) == 1:
        message = say("evaluate.one_class", label=quoted(present[0]))
        yield Finding("one_class", "flagged", None, message, {"class": present[0]})


def _small_sample(judged: Judged) -> Iterator[Finding]:
    survey, units = judged.measured.survey, judged.measured.blocks
    if judged.measured.lists and judged.measured.lists.used:
        units = min(units, judged.measured.lists.used)
    if units < FEWEST_UNITS:
        unit = "groups" if survey.grouped else "rows"
        yield Finding("small_sample", "flagged", None, say(f"evaluate.few_{unit}", count=units), {unit: units})
    elif rare := {name: rows for name, rows in _class_rows(judged).items() if rows < FEWEST_IN_CLASS}:
        message = say("evaluate.few_in_class", labels=listing(map(quoted, rare)), least=FEWEST_IN_CLASS)
        yield Finding("small_sample", "flagged", None, message, {"classes": rare})


ROW_CHECKS: dict[str, Check] = {"one_class": _one_class, "small_sample": _small_sample, "short_lists": _short_lists}


def findings_of(models: list[Judged]) -> list[Finding]:
    """The checks of the rows, which the models share, and then those of each model."""
    checks = [(code, check, models[0]) for code, check in ROW_CHECKS.items()]
    checks += [(code, check, judged) for judged in models for code, check in MODEL_CHECKS.items()]
    return [finding for code, check, judged in checks for finding in guarded(code, partial(check, judged))]
