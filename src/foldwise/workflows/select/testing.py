"""The one look at the test rows: the chosen model's scores, its stability, and today's model beside it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.findings import Finding
from foldwise.core.options.select import SelectOptions
from foldwise.core.results.common import Comparison, Estimate
from foldwise.core.results.scores import LevelScores, Scores
from foldwise.core.results.stability import Stability
from foldwise.core.words import say
from foldwise.data.cells.labels import positions
from foldwise.data.intake.class_order import in_order
from foldwise.data.intake.side import Side
from foldwise.data.intake.target import Target
from foldwise.metrics.decisions import costs_of, grades_of
from foldwise.metrics.inference import estimate
from foldwise.metrics.inference.precedent import with_precedent
from foldwise.metrics.sample import Sample
from foldwise.models.inspection import Inspection
from foldwise.models.pipeline import Pipeline
from foldwise.search.choosing import Choice
from foldwise.workflows.drift import score_stability
from foldwise.workflows.evaluate import score_sample
from foldwise.workflows.evaluate.scoring import reported_metrics
from foldwise.workflows.select.champion import Champion
from foldwise.workflows.select.checks.outcome import OnTestRows
from foldwise.workflows.select.delivering import Delivered
from foldwise.workflows.select.levels import TestedLevel
from foldwise.workflows.select.outputs import as_given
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
    by: list[LevelScores]


def score_test_rows(
    partition: Partition,
    test: Side,
    choice: Choice,
    pipeline: Pipeline,
    options: SelectOptions,
    levels: list[TestedLevel],
) -> Tested:
    """`pipeline` is the choice, fitted to the training rows."""
    target, scorer, name = partition.target, choice.validation.scorer, choice.contenders[choice.chosen].candidate.name
    seed = options.seed
    prediction = pipeline.predictor.predict_inputs(test.data.inputs())
    decided = pipeline.predictor.own_decisions(test.data.inputs())
    decided = decided if pipeline.costs is None else pipeline.decisions(prediction)
    sample = replace(scorer.sample(test.data, slice(None), prediction), decided=decided)
    if pipeline.threshold is not None:
        sample = replace(sample, threshold=pipeline.threshold)
    classes, findings = list(target.classes), _unlike_training(pipeline, test)
    metric = scorer.metric
    if target.classes and (sample.y < 0).any():
        sample, classes, noticed = _with_new_classes(sample, test, target, options)
        findings += noticed
        tested = test.table.labels(target.column)
        own = dict(zip([*tested.names, *target.classes], [*tested.values, *target.labels], strict=True))
        metric = metric.for_target(sample.task, [own[label] for label in classes])
    scored = partial(score_sample, cost=choice.procedure.cost, seed=seed, chosen_by=metric)
    scores, noticed = scored(name, as_given(sample, pipeline), classes, target.positive_name)
    if not sample.task.has_classes:
        reported = reported_metrics(sample, [metric])
        widened = with_precedent(scores.metrics, reported, choice.out_of_fold, len(sample), seed)
        scores = replace(scores, metrics=widened)
    headline = scores.metrics.get(metric.name) or estimate(metric, sample, seed)
    coded = sorted(classes, key=lambda label: label == target.positive_name)
    estimates = pipeline.predictor.gives == "estimates"
    outcome = OnTestRows(choice, metric, sample, test.data.time, headline, coded, estimates, seed, test.data.exposure)
    like_cv = not isinstance(choice, Delivered) or choice.scores_as_validated
    findings += [each for each in outcome.findings() if like_cv or each.code != "worse_than_validation"]
    stability, shifts = _stability(choice, pipeline, sample)
    champion, comparisons = None, list[Comparison]()
    if (column := partition.roles.champion) is not None:
        rival = Champion(test.table, column, target, options.reversed is not None)
        score_rival = partial(scored, classes=classes, positive=target.positive_name)
        champion, comparisons, remarks = rival.meet(name, sample, classes, metric, score_rival, seed)
        findings += remarks
    headline = replace(headline, method="test")
    by = []
    for level in levels:
        own_rows = as_given(sample.take(level.rows), pipeline)
        own_scores, remarks = scored(name, own_rows, classes, target.positive_name, level=level.name)
        by.append(LevelScores(level.name, len(level.rows), {name: own_scores}, [], remarks))
    return Tested(prediction, scores, headline, stability, champion, comparisons, [*findings, *noticed, *shifts], by)


def _unlike_training(pipeline: Pipeline, test: Side) -> list[Finding]:
    """Unseen levels, and the columns that most test rows cannot use, as when a `--test` file is in other units."""
    inspection = Inspection(pipeline)
    inspection.add(test.table, test.data.X)
    broken = inspection.broken()
    return [each for each in inspection.findings() if each.code == "unseen_level" or each.subject in broken]


def _with_new_classes(
    sample: Sample, test: Side, target: Target, options: SelectOptions
) -> tuple[Sample, list[str], list[Finding]]:
    """The model gives a class that it never saw a probability of 0, and is scored on that."""
    labels = test.table.labels(target.column)
    new = [name for name, place in zip(labels.names, positions(labels.names, target.classes), strict=True) if place < 0]
    classes = sorted([*target.classes, *new])
    classes = [classes[at] for at in in_order(classes, options.classes)]
    shares = np.zeros((len(sample), len(classes)))
    shares[:, positions(target.classes, classes)] = sample.prediction
    y = positions(labels.names, classes)[labels.codes].astype(np.float64)
    findings = [
        Finding("rare_class", "flagged", n, say("checks.class_only_in_test", label=n), {"rows": 0}) for n in new
    ]
    decided = None if sample.decided is None else positions(target.classes, classes)[sample.decided]
    grades, costs = grades_of(classes, options.classes), costs_of(classes, options.cost)
    return replace(sample, y=y, prediction=shares, decided=decided, grades=grades, costs=costs), classes, findings


def _stability(choice: Choice, pipeline: Pipeline, test: Sample) -> tuple[Stability, list[Finding]]:
    """Out-of-fold scores come from other fits than the test's, which alone moves tied or nearly constant scores across
    bins. So a shift is flagged only if the tested model's own scores of the training rows show it too.
    """
    stability, noticed = _moved(choice.out_of_fold, test)
    evidence = {"psi": stability.psi, "p_value": stability.p_value}
    if _is_real(stability):
        data = choice.validation.data
        rows = slice(None, None, 1 + len(data) // SHIFT_ROWS)
        fitted = choice.validation.scorer.sample(data, rows, pipeline.predictor.predict_inputs(data.inputs(rows)))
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
