"""The one look at the test rows: the chosen model's scores, its stability, and today's model beside it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.results.common import Comparison, Estimate
from foldwise.core.results.scores import Scores
from foldwise.core.results.stability import Stability
from foldwise.core.words import listing, say
from foldwise.data.cells.labels import positions
from foldwise.data.intake.side import Side
from foldwise.data.intake.target import Target
from foldwise.data.table import Table
from foldwise.metrics.inference import adjusted, compare, estimate
from foldwise.metrics.registry import METRICS, Metric
from foldwise.metrics.sample import Sample
from foldwise.models.pipeline import Pipeline, unseen_levels
from foldwise.search.choosing import Choice
from foldwise.workflows.drift import score_stability
from foldwise.workflows.evaluate import score_sample
from foldwise.workflows.select.partition import Partition

SHIFT_LEVEL = 0.05
SHIFT_ROWS = 20_000


@dataclass(frozen=True)
class Tested:
    prediction: Floats
    scores: Scores
    estimate: Estimate
    stability: Stability
    champion: Scores | None
    comparisons: list[Comparison]
    findings: list[Finding]


def score_test_rows(partition: Partition, test: Side, choice: Choice, pipeline: Pipeline, seed: int) -> Tested:
    """`pipeline` is the choice, fitted to the training rows."""
    target, scorer, name = partition.target, choice.validation.scorer, choice.contenders[choice.chosen].candidate.name
    prediction = pipeline.predictor.predict(test.data.X)
    sample = scorer.sample(test.data, slice(None), prediction)
    if pipeline.threshold is not None:
        sample = replace(sample, threshold=pipeline.threshold)
    classes, findings = list(target.classes), unseen_levels(pipeline.schema.unseen(test.table))
    metric = scorer.metric
    if target.classes and (sample.y < 0).any():
        sample, classes, noticed = _with_new_classes(sample, test, target)
        findings += noticed
        tested = test.table.labels(target.column)
        own = dict(zip([*tested.names, *target.classes], [*tested.values, *target.labels], strict=True))
        metric = metric.for_target(sample.task, [own[label] for label in classes])
    scored = partial(score_sample, cost=choice.procedure.cost, seed=seed, chosen_by=metric)
    scores, noticed = scored(name, sample, classes, target.positive_name)
    headline = scores.metrics.get(metric.name) or estimate(metric, sample, seed)
    stability, shifts = _stability(choice, pipeline, sample)
    champion, comparisons = None, []
    if (column := partition.roles.champion) is not None:
        rival, known = champion_sample(sample, test, column, classes, target)
        champion, remarks = scored(column, rival, classes, target.positive_name)
        # Its calibration is no fault of our model's, but a score that runs backwards voids the comparison.
        findings += [remark for remark in remarks if remark.code == "reversed_score" and remark.status == "flagged"]
        if left := len(sample) - len(rival):
            message = say("select.dropped.no_champion", rows=left, column=column)
            findings.append(Finding("rows_dropped", "flagged", column, message, {"rows": left, "cause": "no_champion"}))
        metrics = _champion_metrics(metric, rival)
        pairs = [compare(each, name, sample.take(known), column, rival, seed) for each in metrics]
        comparisons = adjusted(pairs, metrics)
    headline = replace(headline, method="test")
    return Tested(prediction, scores, headline, stability, champion, comparisons, [*findings, *noticed, *shifts])


def champion_sample(
    ours: Sample, test: Side, column: str, classes: list[str], target: Target
) -> tuple[Sample, np.ndarray]:
    """Today's model on the test rows that it predicts: values, the positive class's scores, or labels."""
    table = test.table
    as_labels = bool(classes) and _holds_labels(table, column, target)
    if not as_labels:
        values = table.numbers(column)
    else:
        labels = table.labels(column)
        values = replace(target, classes=tuple(classes)).coded(labels)
        if len(unknown := np.flatnonzero(values < 0)):
            facts = {"label": labels.names[labels.codes[unknown[0]]], "place": table.place(unknown[0])}
            raise InputError(say("select.champion_label", column=column, classes=listing(classes), **facts))
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        raise InputError(say("select.champion_empty", column=column))
    rival = replace(ours, prediction=values, form="labels" if as_labels else None, n_classes=len(classes) or None)
    rival = rival.take(known)
    # Our cut-off was tuned for our probabilities. Today's model is cut at one half, if it gives probabilities at all.
    return replace(rival, threshold=0.5 if rival.prediction_form() != "scores" else np.nan), known


def _holds_labels(table: Table, column: str, target: Target) -> bool:
    """Numbers are scores, unless they are the two classes' own labels, whose order says nothing of the positive one."""
    if target.positive is None or not table.is_numeric(column):
        return True
    codes = target.coded(table.labels(column))
    return not (codes < 0).any() and not np.array_equal(codes, table.numbers(column), equal_nan=True)


def _champion_metrics(chosen_by: Metric, rival: Sample) -> list[Metric]:
    """The selection metric, and for classes one that suits whatever today's model gives."""
    usual = {"values": [], "labels": ["accuracy"]}.get(rival.prediction_form(), ["auc"])
    metrics = [chosen_by, *(METRICS[name] for name in usual if name != chosen_by.name)]
    return [metric for metric in metrics if not metric.obstacle(rival)]


def _with_new_classes(sample: Sample, test: Side, target: Target) -> tuple[Sample, list[str], list[Finding]]:
    """The model gives a class that it never saw a probability of 0, and is scored on that."""
    labels = test.table.labels(target.column)
    new = [name for name, place in zip(labels.names, positions(labels.names, target.classes), strict=True) if place < 0]
    classes = sorted([*target.classes, *new])
    shares = np.zeros((len(sample), len(classes)))
    shares[:, positions(target.classes, classes)] = sample.prediction
    y = positions(labels.names, classes)[labels.codes].astype(np.float64)
    findings = [
        Finding("rare_class", "flagged", n, say("checks.class_only_in_test", label=n), {"rows": 0}) for n in new
    ]
    return replace(sample, y=y, prediction=shares), classes, findings


def _stability(choice: Choice, pipeline: Pipeline, test: Sample) -> tuple[Stability, list[Finding]]:
    """Out-of-fold scores come from other fits than the test's, which alone moves tied or nearly constant scores across
    bins. So a shift is flagged only if the tested model's own scores of the training rows show it too.
    """
    stability, noticed = _moved(choice.out_of_fold, test)
    evidence = {"psi": stability.psi, "p_value": stability.p_value}
    if _is_real(stability):
        data = choice.validation.data
        rows = slice(None, None, 1 + len(data) // SHIFT_ROWS)
        fitted = choice.validation.scorer.sample(
            data, rows, pipeline.predictor.predict(np.ascontiguousarray(data.X[rows]))
        )
        if _is_real(_moved(fitted, test)[0]):
            shift = Finding("score_shift", "flagged", None, say("checks.shift", **evidence), evidence)
            return stability, [*noticed, shift]
    return stability, [*noticed, Finding("score_shift", "passed", None, say("checks.no_shift"), evidence)]


def _moved(before: Sample, after: Sample) -> tuple[Stability, list[Finding]]:
    """The PSI of the scores; with several classes, of the likeliest class's probability."""
    first, second = (s.prediction.max(axis=1) if s.prediction.ndim == 2 else s.prediction for s in (before, after))
    return score_stability(first, second, "prediction", before.weight, after.weight)


def _is_real(stability: Stability) -> bool:
    return stability.band in ("shifted", "unstable") and stability.p_value < SHIFT_LEVEL
