"""`compare` from start to end."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.options.compare import CompareOptions
from foldwise.core.results.common import Comparison
from foldwise.core.results.rounds import ComparedRun, CompareResult
from foldwise.core.results.selection import SelectResult
from foldwise.core.words import say
from foldwise.data.provenance import describe_run
from foldwise.diagnosis.ties import ROUNDING, TIE_MARGIN
from foldwise.metrics.own import metric_for
from foldwise.metrics.registry import Metric, metric_label
from foldwise.search.leads import LEVEL, METHOD, Lead, PairedRows, error_in
from foldwise.workflows.compare.changes import changes_between
from foldwise.workflows.compare.pairing import Pairs
from foldwise.workflows.select.rounds import Round, many_reads

NORMAL_REACH = 1.96


@dataclass(frozen=True)
class PairedRuns:
    """The two runs in one metric."""

    metric: Metric
    scores: tuple[float, float]
    lead: Lead

    @property
    def verdict(self) -> Literal["better", "worse", "tied", "too_noisy"]:
        if self.lead.is_real:
            return "better" if self.lead.is_gain else "worse"
        return "tied" if self.lead.gain.low >= -TIE_MARGIN and self.lead.gain.high <= TIE_MARGIN else "too_noisy"

    def comparison(self, a: str, b: str, tried: int) -> Comparison:
        """Its p-value is adjusted as that of one among `tried`."""
        lead, difference = self.lead, self.scores[0] - self.scores[1]
        error = error_in(self.metric, self.scores[0])
        ends = self.metric.as_loss(np.array([error * lead.gain.low, error * lead.gain.high]))
        if not np.isfinite(ends).all():  # The first run has no error for the gain to be a share of.
            ends = difference + NORMAL_REACH * lead.difference_se * np.array([-1.0, 1.0])
        adjusted = float(np.minimum(1.0, tried * lead.p_value))
        leader = (b if lead.is_gain else a) if lead.is_real and adjusted < LEVEL else None
        reason = say("compare.one_unit") if math.isnan(lead.p_value) else None
        low, high = sorted(ends.tolist())
        name = self.metric.name
        return Comparison(
            a, b, name, "algorithms", difference, low, high, lead.p_value, adjusted, METHOD, leader, reason
        )


def run_compare(first: Round, second: Round, options: CompareOptions) -> CompareResult:
    """Test rows play no part, so that comparing rounds does not use them up."""
    pairs = Pairs.of(first, second)
    deciding, *others = contests = _contests(pairs, options.metric)
    comparisons = [deciding.comparison(first.name, second.name, 1)]
    comparisons += [each.comparison(first.name, second.name, len(contests)) for each in others]
    sides = [
        ComparedRun(
            run.name, run.result.chosen.name, run.result.metric, {c.metric.name: c.scores[at] for c in contests}
        )
        for at, run in enumerate((first, second))
    ]
    readers = [set(run.rounds.readers) for run in (first, second)]
    reads = len(readers[0] | readers[1]) if first.rounds.origin == second.rounds.origin else max(map(len, readers))
    run = describe_run(options, 0, f"{first.result.run.data_hash}+{second.result.run.data_hash}")
    if options.metric is not None:
        run.options["metric"] = deciding.metric.name
    return CompareResult(
        run=run,
        findings=[*_findings(pairs, deciding, options), *many_reads(reads)],
        task=first.result.task,
        target=first.result.target,
        rows=len(np.unique(pairs.rows)),
        matched_by=pairs.matched_by,
        same_folds=pairs.same_folds,
        metric=deciding.metric.name,
        verdict=deciding.verdict,
        leader=comparisons[0].leader,
        gain=deciding.lead.gain,
        first=sides[0],
        second=sides[1],
        comparisons=comparisons,
        changes=changes_between(first.result, second.result, pairs.shared, pairs.relabelled),
        test_reads=reads,
    )


def _contests(pairs: Pairs, asked: Any) -> list[PairedRuns]:
    """The first decides: the metric asked for, else the first run's, the second's, or a usual one that both have."""
    results = [run.result for run in pairs.rounds]
    task = results[0].task
    metrics = [] if asked is None else [_settled(metric_for(asked, task, pairs.values), results[0])]
    named = [(result.metric, result) for result in results]
    for name, result in [*named, *((name, results[0]) for name in (task.default_metric, *task.key_metrics))]:
        with suppress(InputError):  # A user's own metric is not saved with a run.
            metrics.append(_settled(metric_for(name, task, pairs.values), result))
    contests: dict[str, PairedRuns] = {}
    for at, metric in enumerate(metrics):
        if metric.name not in contests and (contest := _contest(pairs, metric)):
            contests[metric.name] = contest
        if not contests and ((asked is not None and not at) or at == len(metrics) - 1):
            raise InputError(say("compare.no_metric", metric=metric.label))
    return list(contests.values())


def _settled(metric: Metric, result: SelectResult) -> Metric:
    return metric.given(**{name: result.run.options.get(name) for name in metric.parameters})


def _contest(pairs: Pairs, metric: Metric) -> PairedRuns | None:
    if metric.signed or (samples := pairs.samples(metric)) is None:
        return None
    before, after = samples
    metric = metric.for_choosing(replace(before, form=None))  # It tries predictions of its own.
    prediction = after.prediction
    # Two exact fits differ by rounding alone, which may yet be many times as large in one.
    if np.abs(prediction - before.prediction).max() <= ROUNDING * np.abs(before.prediction).max():
        after, prediction = before, before.prediction
    scores = metric.value(before), metric.value(after)
    if not all(map(math.isfinite, scores)):
        return None
    paired = PairedRows(metric, before, pairs.rows, pairs.noted("time"))
    return PairedRuns(metric, scores, paired.lead(prediction, scores=scores))


def _findings(pairs: Pairs, deciding: PairedRuns, options: CompareOptions) -> Iterator[Finding]:
    first, second = (run.result for run in pairs.rounds)
    if not pairs.same_folds:
        yield Finding("folds_differ", "flagged", None, say("compare.folds_differ", run=pairs.rounds[0].name))
    if options.metric is None and {first.metric, second.metric} != {deciding.metric.name}:
        labels = {"first": metric_label(first.metric), "second": metric_label(second.metric)}
        if first.metric == second.metric:
            message = say("compare.metric_not_saved", metric=deciding.metric.label, own=labels["first"])
        else:
            message = say("compare.metrics_differ", metric=deciding.metric.label, **labels)
        yield Finding("metrics_differ", "flagged", None, message, {"metrics": [first.metric, second.metric]})
    # A leak is the commonest cause of a large gain.
    for run in pairs.rounds:
        for each in run.result.findings:
            if each.code == "leak" and each.status == "flagged":
                yield Finding(
                    "leak", "flagged", each.subject, say("compare.in_run", run=run.name, message=each.message)
                )
