"""Next steps in order: reasons to distrust the result, changes that were tried, and what only a person can do."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from foldwise.core.findings import Finding
from foldwise.core.results.diagnosis import Diagnosis, Step
from foldwise.core.results.selection import Candidate
from foldwise.core.words import listing, say
from foldwise.diagnosis.evidence import Evidence
from foldwise.diagnosis.row_losses import RowLosses
from foldwise.diagnosis.verdict import is_scored
from foldwise.diagnosis.wording import described, shown_facts, worded
from foldwise.metrics.registry import Metric
from foldwise.models.family import family_of
from foldwise.models.user.family import UserGrid

MOST_STEPS = 5
# Findings that make the scores doubtful, gravest first, and those that only ask for another run.
DOUBTS = ("leak", "missing_code", "no_signal", "time_ignored")
CHORES = ("baseline_unusable", "grid_edge", "not_converged", "se_too_wide", "rare_class")
# Once a change has been tried, its finding needs no step of its own.
SETTLED_BY = {"widen_grid": "grid_edge", "take_best": "se_too_wide"}
# A smaller forecast gain would be lost in the rounding of its two figures.
LEAST_SHOWN_GAIN = 0.001
ROWS_TO_READ = 100
SHARE_TO_READ = 0.05


def next_steps(
    diagnosis: Diagnosis,
    chosen: Candidate,
    evidence: Evidence,
    losses: RowLosses | None,
    findings: Sequence[Finding],
    measured: Sequence[Step],
    forecast: Sequence[Step],
) -> list[Step]:
    """At most five steps, each of which cites its evidence. `measured` are the changes that gained, and `forecast`
    those that were too dear to try.
    """
    # A code in a feature can be tried. One in the target changes the rows that are scored.
    features = {feature.name for feature in evidence.data.schema.features}
    steps = list(_from_findings([f for f in findings if f.code != "missing_code" or f.subject not in features], DOUBTS))
    if diagnosis.verdict == "no_signal":
        return steps + list(_from_findings(findings, ("baseline_unusable",)))
    metric = evidence.scorer.metric
    steps += measured
    # A change that is known to gain may mend the verdict and the leaning segments too, so those wait for the next run.
    # Another family, though, is no help to those who must keep to this one.
    is_fixed = family_of(chosen.family).fixed_rules
    waits = any(not is_fixed or step.code != "add_family" for step in measured)
    if not waits:
        steps += _from_verdict(diagnosis, chosen, metric, tuned=_is_tuned(evidence), fixed=is_fixed)
    rows = list(_from_curve(diagnosis, metric))
    steps += [step for step in rows if step.code == "more_rows"]
    steps += _from_errors(diagnosis, evidence.data.n_classes, leaning=not waits)
    steps += forecast
    settled = {SETTLED_BY.get(step.code) for step in (*measured, *(diagnosis.rejected or ()))}
    # A family that lost is not worth a step for having stopped early.
    relevant = [f for f in findings if f.code != "not_converged" or f.subject == chosen.family]
    if not isinstance(evidence.entries[evidence.best].grid, UserGrid) and diagnosis.rejected is not None:
        settled.add("grid_edge")  # Our own grids are extended as far as that gains.
    steps += _from_findings([finding for finding in relevant if finding.code not in settled], CHORES)
    steps += [step for step in rows if step.code != "more_rows" and not measured]
    if losses is not None and losses.loss.any():
        count = min(ROWS_TO_READ, math.ceil(SHARE_TO_READ * len(losses.loss)), int(np.count_nonzero(losses.loss)))
        share = float(losses.shares[np.argsort(-losses.loss, kind="stable")[:count]].sum())
        steps.append(_step("read_errors", rows=count, error_share=share))
    if diagnosis.reference.source == "best" and not measured and all(s.code != "baseline_unusable" for s in steps):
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


def _is_tuned(evidence: Evidence) -> bool:
    """Whether the chosen setting beat both simpler and richer ones of its family."""
    chosen, as_loss = evidence.entries[evidence.chosen], evidence.scorer.metric.as_loss
    kin = [e for e in evidence.entries if e.candidate.family == chosen.candidate.family and is_scored(e.candidate)]
    inner = min(e.complexity for e in kin) < chosen.complexity < max(e.complexity for e in kin)
    return inner and all(as_loss(chosen.candidate.cv - e.candidate.cv) <= 0 for e in kin)


def _from_verdict(
    diagnosis: Diagnosis, chosen: Candidate, metric: Metric, *, tuned: bool, fixed: bool
) -> Iterator[Step]:
    reference = diagnosis.reference
    facts = {"metric": metric.name, "cv": chosen.cv, "train": chosen.train, "reference": reference.value}
    if diagnosis.verdict == "just_right" and reference.source == "user":
        yield _step("at_baseline", tolerance=diagnosis.tolerance, **facts)
    elif diagnosis.verdict == "unclear" and diagnosis.drifted(chosen.variance_gap):
        yield _step("follow_drift", drift=diagnosis.drift, **facts)
    elif diagnosis.verdict in ("underfit", "overfit", "unclear"):
        code = {"underfit": "reduce_bias", "overfit": "reduce_variance", "unclear": "close_gap"}[diagnosis.verdict]
        facts |= {"bias_gap": chosen.bias_gap, "variance_gap": chosen.variance_gap}
        key = f"diagnosis.step.{code}"
        if diagnosis.verdict != "unclear":
            key = f"{chosen.family}.step.{code}" if fixed else f"{key}_tuned" if tuned else key
        yield Step(code, say(key, **shown_facts(facts)), facts)


def _from_curve(diagnosis: Diagnosis, metric: Metric) -> Iterator[Step]:
    curve = diagnosis.learning_curve
    # More rows do not cure bias, whatever little the curve may still promise.
    if curve is None or curve.forecast is None or diagnosis.verdict == "underfit":
        return
    ahead = curve.forecast
    facts = {"metric": metric.name, "rows": ahead.rows, "now": float(curve.validation[-1]), "forecast": ahead.value}
    if curve.more_data == "helps":
        yield _step("more_rows", gain_share=ahead.gain, low=ahead.low, high=ahead.high, **facts)
    elif curve.more_data == "unclear":
        yield _step("rows_unclear", low=ahead.low, high=ahead.high, **facts)
    elif diagnosis.reference.source == "best":
        key = "better_features" if ahead.gain >= LEAST_SHOWN_GAIN else "better_features_flat"
        yield Step("better_features", worded(f"step.{key}", facts), facts)


def _from_errors(diagnosis: Diagnosis, n_classes: int, *, leaning: bool) -> Iterator[Step]:
    for segment in [each for each in diagnosis.slices if leaning or each.kind != "biased"][:2]:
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
            error_share=pair.error_share,
        )
