"""Next steps, ranked: first reasons to distrust the result, then remedies by the error they could remove."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from foldwise.core.findings import Finding
from foldwise.core.results.diagnosis import Diagnosis, Step
from foldwise.core.results.selection import Candidate
from foldwise.core.words import listing, say
from foldwise.diagnosis.curves.learning import error_of
from foldwise.diagnosis.evidence import Evidence
from foldwise.diagnosis.row_losses import RowLosses
from foldwise.diagnosis.wording import described, worded
from foldwise.metrics.registry import Metric

MOST_STEPS = 5
# Findings that make the scores doubtful, gravest first, and those that only ask for another run.
DOUBTS = ("leak", "no_signal")
CHORES = ("baseline_unusable", "grid_edge", "not_converged", "se_too_wide", "rare_class")
ROWS_TO_READ = 100
SHARE_TO_READ = 0.05


def next_steps(
    diagnosis: Diagnosis, chosen: Candidate, evidence: Evidence, losses: RowLosses | None, findings: Sequence[Finding]
) -> list[Step]:
    """At most five steps, each of which cites its evidence."""
    steps = list(_from_findings(findings, DOUBTS))
    if diagnosis.verdict == "no_signal":
        return steps + list(_from_findings(findings, ("baseline_unusable",)))
    metric = evidence.scorer.metric
    remedies = [*_from_verdict(diagnosis, chosen, metric), *_from_curve(diagnosis, metric)]
    remedies += _from_errors(diagnosis, evidence.data.n_classes)
    steps += sorted(remedies, key=lambda step: -np.nan_to_num(step.evidence.get("could_remove", 0.0)))
    # A family that lost is not worth a step for having stopped early.
    steps += _from_findings([f for f in findings if f.code != "not_converged" or f.subject == chosen.family], CHORES)
    if losses is not None and losses.loss.any():
        count = min(ROWS_TO_READ, math.ceil(SHARE_TO_READ * len(losses.loss)), int(np.count_nonzero(losses.loss)))
        share = float(losses.shares[np.argsort(-losses.loss, kind="stable")[:count]].sum())
        steps.append(_step("read_errors", rows=count, error_share=share))
    if diagnosis.reference.source == "best" and not any(step.code == "baseline_unusable" for step in steps):
        steps.append(_step("set_baseline", metric=metric.name, best=diagnosis.reference.value))
    return steps[:MOST_STEPS]


def _step(code: str, **evidence: Any) -> Step:
    return Step(code, worded(f"step.{code}", evidence), evidence)


def _from_findings(findings: Sequence[Finding], codes: Sequence[str]) -> Iterator[Step]:
    for code in codes:
        if flagged := [finding for finding in findings if finding.code == code and finding.status == "flagged"]:
            subjects = [finding.subject for finding in flagged if finding.subject is not None]
            message = say(f"diagnosis.step.{code}", finding=flagged[0].message)
            if len(subjects) > 1:
                message = say("diagnosis.step.also", step=message, others=listing(subjects[1:]))
            yield Step(code, message, {**flagged[0].evidence, "finding": code, "subjects": subjects})


def _from_verdict(diagnosis: Diagnosis, chosen: Candidate, metric: Metric) -> Iterator[Step]:
    reference = diagnosis.reference
    facts = {"metric": metric.name, "cv": chosen.cv, "train": chosen.train, "reference": reference.value}
    if diagnosis.verdict == "just_right" and reference.source == "user":
        yield _step("at_baseline", tolerance=diagnosis.tolerance, **facts)
    elif diagnosis.verdict in ("underfit", "overfit", "unclear"):
        code = {"underfit": "reduce_bias", "overfit": "reduce_variance", "unclear": "close_gap"}[diagnosis.verdict]
        error = float(error_of(metric, chosen.cv))
        removable = float(metric.as_loss(chosen.cv) - metric.as_loss(reference.value)) / error if error > 0 else 0.0
        gaps = {"bias_gap": chosen.bias_gap, "variance_gap": chosen.variance_gap}
        yield _step(code, could_remove=min(removable, 1.0), **facts, **gaps)


def _from_curve(diagnosis: Diagnosis, metric: Metric) -> Iterator[Step]:
    curve = diagnosis.learning_curve
    # More rows do not cure bias, whatever little the curve may still promise.
    if curve is None or curve.forecast is None or diagnosis.verdict == "underfit":
        return
    ahead = curve.forecast
    facts = {"metric": metric.name, "rows": ahead.rows, "now": float(curve.validation[-1]), "forecast": ahead.value}
    if curve.more_data == "helps":
        yield _step("more_rows", could_remove=ahead.gain, low=ahead.low, high=ahead.high, **facts)
    elif curve.more_data == "unclear":
        yield _step("rows_unclear", low=ahead.low, high=ahead.high, **facts)
    elif diagnosis.reference.source == "best":
        yield _step("better_features", **facts)


def _from_errors(diagnosis: Diagnosis, n_classes: int) -> Iterator[Step]:
    for segment in diagnosis.slices[:2]:
        facts = {"rule": segment.rule, "rows": segment.rows, "kind": segment.kind, "error_share": segment.error_share}
        yield Step(
            "fix_segment", say(f"diagnosis.step.{segment.kind}", segment=described(segment, diagnosis.row_loss)), facts
        )
    # With two classes the pairs are only the two kinds of mistake, which the cut-off trades.
    if n_classes > 2 and diagnosis.confused:
        pair = diagnosis.confused[0]
        yield _step(
            "separate_classes",
            actual=pair.actual,
            predicted=pair.predicted,
            rows=pair.rows,
            could_remove=pair.error_share,
        )
