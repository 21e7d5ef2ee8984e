"""One measured model as `Scores`."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.results.scores import ClassScores, GroupSpread, ListCounts, Scores
from foldwise.metrics.classes import Classes
from foldwise.metrics.inference.estimates import estimate_of, tally_estimate
from foldwise.metrics.inference.grouping import AUC_STEPS, GroupTotals
from foldwise.metrics.inference.measuring import Measured
from foldwise.metrics.inference.resamples import ByBlock
from foldwise.metrics.registry import METRICS, Metric, metrics_of
from foldwise.metrics.sample import Sample
from foldwise.metrics.summaries import Tally, tally_of
from foldwise.workflows.evaluate.sketches import Sketch, histogram_edges
from foldwise.workflows.evaluate.thresholds import CutoffOptions, with_thresholds

GROUP_QUANTILES = {"min": 0.0, "p10": 0.1, "p25": 0.25, "median": 0.5, "p75": 0.75, "p90": 0.9, "max": 1.0}
GROUP_BINS = 20


def reported_metrics(settings: Sample, asked: Sequence[Metric] = ()) -> list[Metric]:
    """The `asked` metrics and the task's, less those that need scores or groups where there are none."""
    usual = [
        metric
        for metric in metrics_of(settings.task)
        if metric.listed
        and (metric.reads is None or getattr(settings, metric.reads) is not None)
        and (settings.form != "labels" or metric.needs == "labels")
        and (settings.task.has_classes or settings.form != "scores")
        and (settings.group is not None or not metric.needs_groups)
    ]
    return list({metric.name: metric for metric in (*usual, *asked)}.values())


def _class_scores(measured: Measured, code: int, weights: Floats) -> ClassScores:
    """One class against the rest. `weights` are the blocks' own."""
    hits, misses, false_alarms = measured.summaries[tally_of].blocks.sums[:, :, code].T
    rest = np.maximum(weights - hits - misses - false_alarms, 0.0)
    alone = ByBlock(Tally.of_counts(hits, false_alarms, rest, misses))
    estimates = [tally_estimate(METRICS[name], alone, measured.survey) for name in ("precision", "recall", "f1")]
    return ClassScores(float(measured.survey.class_weights[code]), *estimates)


def _with_labels(scores: Scores, measured: Measured, sketch: Sketch, classes: Classes) -> Scores:
    tally = measured.summaries[tally_of].total
    assert isinstance(tally, Tally)
    confusion = classes.confusion(
        [[tally.tn, tally.fp], [tally.fn, tally.tp]] if tally.binary else sketch.sums["confusion"]
    )
    weights = measured.summaries[tally_of].blocks.sums[:, :2].sum(axis=(1, 2))
    coded = zip(classes.names, classes.codes, strict=True)
    per_class = {name: _class_scores(measured, code, weights) for name, code in coded}
    table = measured.model.settings.costs
    costs = None if table is None else classes.confusion(table).counts
    return replace(scores, confusion=confusion, per_class=per_class, costs=costs)


def _with_groups(scores: Scores, groups: GroupTotals) -> Scores:
    if not groups.used:
        return replace(scores, groups=GroupSpread(0, groups.skipped, dict.fromkeys(GROUP_QUANTILES, math.nan)))
    ranks, passed = np.array(list(GROUP_QUANTILES.values())) * (groups.used - 1), groups.histogram.cumsum()
    below, above = (np.searchsorted(passed, rank, side="right") for rank in (np.floor(ranks), np.ceil(ranks)))
    quantiles = (below + (above - below) * (ranks % 1)) / AUC_STEPS
    edges = np.arange(GROUP_BINS + 1) / GROUP_BINS
    counts = np.add.reduceat(groups.histogram, np.arange(0, AUC_STEPS, AUC_STEPS // GROUP_BINS))
    return replace(
        scores,
        groups=GroupSpread(groups.used, groups.skipped, dict(zip(GROUP_QUANTILES, quantiles.tolist(), strict=True))),
        curves=scores.curves | {"group_auc": {"low": edges[:-1], "high": edges[1:], "groups": counts}},
    )


def scores_of(
    metrics: Sequence[Metric],
    measured: Measured,
    position: int,
    sketch: Sketch,
    classes: Classes,
    cutoff_options: CutoffOptions,
) -> Scores:
    """Every metric with its interval, and the tables and curves that the model's predictions allow."""
    settings = measured.model.settings
    scores = Scores({metric.name: estimate_of(metric, measured) for metric in metrics})
    scores = replace(scores, lower_is_positive=settings.lower_is_positive)
    if tally_of in measured.summaries:
        scores = _with_labels(scores, measured, sketch, classes)
    if settings.task.has_positive and measured.rankings:
        scores = with_thresholds(scores, measured.rankings[0], settings, classes, cutoff_options)
    if measured.groups is not None:
        scores = _with_groups(scores, measured.groups)
    if measured.lists is not None:
        scores = replace(scores, lists=ListCounts(measured.lists.used, measured.lists.skipped))
    if sketch.points is not None:
        edges = histogram_edges(*measured.survey.extent(position))
        points = {"actual": sketch.points[1], "predicted": sketch.points[2]}
        residuals = {"low": edges[:-1], "high": edges[1:], "rows": sketch.sums["residuals"]}
        scores = replace(scores, curves={"points": points, "residuals": residuals})
    return scores
