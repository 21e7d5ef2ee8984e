"""The model on the current rows that have the target, held against what its run measured."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from foldwise.core.arrays import Arrays, Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.results.common import Estimate
from foldwise.core.results.selection import SelectResult
from foldwise.core.results.stability import MetricCheck, Performance
from foldwise.core.tasks import Task
from foldwise.core.words import listing, quoted, say
from foldwise.core.words.names import level_label
from foldwise.data.intake.target import Target
from foldwise.data.table import Table
from foldwise.metrics.decisions import costs_of, grades_of
from foldwise.metrics.declaration import metric_label
from foldwise.metrics.inference import estimate
from foldwise.metrics.registry import Metric, find_metric
from foldwise.metrics.sample import GROUP_WEIGHTINGS, Sample
from foldwise.models.pipeline import Pipeline
from foldwise.workflows.evaluate.vocabulary import group_keys
from foldwise.workflows.monitor.sampling import Reservoir

# With more predicted numbers than this, the metric is that of a sample.
MOST_CELLS = 2_000_000
# Fewer rows, or fewer outside the commonest class, get no verdict.
LEAST_ROWS, LEAST_OF_A_CLASS = 30, 5
# The chance of a false "worse": for all rows, and again for all the levels together.
FALSE_ALARMS = 0.025
Z_95 = 1.959964
LISTED_LABELS = 20
# A few large errors leave a squared error too noisy to show even a model that has become useless. So amounts are also
# judged by their absolute error, and by their order.
STEADY_METRIC, ORDER_METRIC = "mae", "auc_above_median"

# Reads the rows that the run itself was scored on.
ScoredRows = Callable[[], pl.DataFrame]


class Outcomes:
    """Takes the current rows in batches, and keeps those with a target."""

    def __init__(self, run: SelectResult, pipeline: Pipeline, scored: ScoredRows, first: Table) -> None:
        self._run, self._pipeline, self._scored = run, pipeline, scored
        self._target = Target(run.target, pipeline.classes, pipeline.labels, pipeline.positive)
        self._kept = Reservoir(MOST_CELLS // max(1, len(pipeline.classes) - 1))
        self._strangers: set[str] = set()
        roles = {role: run.run.options.get(role) for role in ("group", "group_weight")}
        self._roles = {role: name for role, name in roles.items() if isinstance(name, str) and first.has(name)}
        self.columns = [run.target, *self._roles.values()]

    def add(self, table: Table, prediction: Floats, decided: Ints | None, weight: Floats, level: Ints) -> None:
        """Rows whose outcome is not known yet are passed over."""
        target = self._target
        if target.classes:
            labels = table.labels(target.column)
            y = target.coded(labels)
            self._strangers |= {labels.names[code] for code in np.unique(labels.codes[y < 0])[:LISTED_LABELS]}
            y = np.where(y < 0, np.nan, y)
        else:
            y = table.numbers(target.column)
        arrays: Arrays = {"y": y, "prediction": prediction, "weight": weight, "level": level}
        arrays |= {} if decided is None else {"decided": decided}
        if "group" in self._roles:
            arrays["group"], alone = group_keys(table, self._roles["group"])
            arrays["group"] = arrays["group"].copy()
            arrays["group"][alone] = np.iinfo(np.int64).min + table.lines[alone]
        if "group_weight" in self._roles and self._roles["group_weight"] not in GROUP_WEIGHTINGS:
            arrays["group_weight"] = table.weights(self._roles["group_weight"])
        used = ~np.isnan(y) & (weight > 0)
        arrays = {name: values[used] for name, values in arrays.items()}
        self._kept.add(arrays, arrays.get("group"))

    def judged(self, levels: Mapping[int, str], are_periods: bool) -> tuple[Performance | None, list[Finding]]:
        """For all rows with a target, and at each of the `levels` that has any.

        A level that is no period may always have been harder than the rest, so it raises no finding.
        """
        run, held, findings = self._run, self._kept.held, self._notices()
        if not self._kept.rows:
            return None, findings
        sample = self._sample()
        expected = {run.metric: run.estimate} if run.test is None else run.test.metrics
        metrics = [each for each in self._metrics(sample) if each.name in expected]
        if not run.task.has_classes:
            metrics.append(order := replace(find_metric("auc"), name=ORDER_METRIC))
            expected = {**expected, ORDER_METRIC: estimate(order, _in_halves(self._scored_sample()))}
        if not (metrics := [each for each in metrics if math.isfinite(expected[each.name].value)]):
            return None, [*findings, Finding("worse_than_test", "not_applicable", None, say("monitor.no_metric"))]
        tested = run.rows.test or run.rows.train
        parts = {name: rows for at, name in levels.items() if len(rows := np.flatnonzero(held["level"] == at))}
        checks = [_check(each, expected[each.name], tested, sample, None, len(metrics)) for each in metrics]
        checks += [
            _check(each, expected[each.name], tested, sample.take(rows), name, len(metrics) * len(parts))
            for name, rows in parts.items()
            for each in metrics
        ]
        source: Literal["test", "validation"] = "validation" if run.test is None else "test"
        performance = Performance(run.target, source, {each.name: expected[each.name] for each in metrics}, checks)
        return performance, [*findings, _finding([c for c in checks if are_periods or c.level is None])]

    def _notices(self) -> list[Finding]:
        column, kept, messages = quoted(self._run.target), self._kept, []
        if strangers := sorted(self._strangers)[:LISTED_LABELS]:
            messages.append(say("monitor.other_labels", column=column, labels=listing(map(quoted, strangers), 4)))
        elif not kept.rows:
            messages.append(say("monitor.no_outcomes", column=column))
        if kept.rows > len(kept.held["y"]):
            messages.append(say("monitor.sampled", rows=len(kept.held["y"]), total=kept.rows))
        return [Finding("outcomes_left_out", "flagged", self._run.target, message) for message in messages]

    def _sample(self) -> Sample:
        held, options, pipeline = self._kept.held, self._run.run.options, self._pipeline
        by_code, weighting = self._target.classes_by_code, options.get("group_weight")
        sample = Sample(
            self._run.task,
            held["y"],
            held["prediction"],
            None if (held["weight"] == 1).all() else held["weight"],
            np.unique(held["group"], return_inverse=True)[1] if "group" in held else None,
            held.get("group_weight", weighting if weighting in GROUP_WEIGHTINGS else "rows"),
            beta=options.get("beta", 1.0),
            n_features=len(self._run.model.features),
            decided=held.get("decided"),
            grades=grades_of(by_code, options.get("classes")),
            costs=costs_of(by_code, options.get("cost")),
            n_classes=len(by_code) or None,
        )
        return sample if pipeline.threshold is None else replace(sample, threshold=pipeline.threshold)

    def _scored_sample(self) -> Sample:
        held = {each.name: each.to_numpy() for each in self._scored().select("^(actual|prediction|weight|group)$")}
        group = np.unique(held["group"], return_inverse=True)[1] if "group" in held else None
        y, prediction = (held[name].astype(np.float64) for name in ("actual", "prediction"))
        return Sample(self._run.task, y, prediction, held.get("weight"), group)

    def _metrics(self, sample: Sample) -> list[Metric]:
        """The one that chose the model, and a second. A user's own function was not saved."""
        run, found = self._run, []
        for name in dict.fromkeys([run.metric, run.task.headline_metric if run.task.has_classes else STEADY_METRIC]):
            with suppress(InputError):
                metric = find_metric(name, run.task).given(**run.model.loss_parameters | run.run.options)
                found.append(metric.for_target(run.task, self._target.labels_by_code))
        return [each for each in found if not each.obstacle(sample)]


def _in_halves(sample: Sample) -> Sample:
    """Amounts as two classes: above their own median, or not."""
    above = (sample.y > np.median(sample.y)).astype(np.float64)
    return Sample(Task.BINARY, above, sample.prediction, sample.weight, sample.group, form="scores")


def _check(metric: Metric, expected: Estimate, tested: int, sample: Sample, level: str | None, of: int) -> MetricCheck:
    """One of so many checks. The test's value has an error too, so lying outside its interval is not enough."""
    sample = _in_halves(sample) if metric.name == ORDER_METRIC else sample
    found = estimate(metric, sample)
    rows = len(sample)
    rarer = rows - np.bincount(sample.y.astype(np.int64)).max() if sample.task.has_classes else rows
    # Each interval's reach towards the other value. A sample that missed the rare large errors shows a narrow one, so
    # neither is taken as narrower than the other would be on as many rows.
    rose = found.value > expected.value
    theirs = expected.high - expected.value if rose else expected.value - expected.low
    ours = found.value - found.low if rose else found.high - found.value
    if rows < LEAST_ROWS or rarer < LEAST_OF_A_CLASS or math.isnan(theirs + ours):
        return MetricCheck(metric.name, level, rows, found, "too_few", math.nan)
    ratio = math.sqrt(tested / rows)
    # A loss spreads in proportion to its size, so a large rise must not be its own excuse.
    scale = expected.value / found.value if rose and metric.bounds == (0, math.inf) else 1.0
    theirs = max(theirs, scale * (found.high - found.low) / 2 / ratio)
    error = math.hypot(theirs, max(ours, (expected.high - expected.low) / 2 * ratio)) / Z_95
    difference = found.value - expected.value
    tail = math.erfc(abs(difference) / error / math.sqrt(2)) / 2 if error else 0.0 if difference else 0.5
    verdict: Literal["worse", "better", "as_expected"] = "as_expected"
    if tail * of < FALSE_ALARMS:
        verdict = "worse" if metric.as_loss(difference) > 0 else "better"
    return MetricCheck(metric.name, level, rows, found, verdict, min(1.0, 2 * tail * of))


def _finding(checks: list[MetricCheck]) -> Finding:
    worse = [each for each in checks if each.verdict == "worse"]
    if not worse:
        if all(each.verdict == "too_few" for each in checks):
            return Finding("worse_than_test", "not_applicable", None, say("monitor.too_few"))
        return Finding("worse_than_test", "passed", None, say("monitor.not_worse"))
    levels = list(dict.fromkeys(each.level for each in worse if each.level is not None))
    message = say("monitor.worse", metric=metric_label(worse[0].metric))
    if worse[0].level is not None:
        message = say("monitor.worse_at", levels=listing(map(level_label, levels), 4))
    return Finding("worse_than_test", "flagged", None, message, {"metric": worse[0].metric, "levels": levels})
