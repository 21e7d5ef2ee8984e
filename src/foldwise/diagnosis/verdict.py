"""A verdict for every candidate. All comparisons are of losses, so the target's units cancel."""

import math
from dataclasses import dataclass, replace
from functools import partial

from foldwise.core.findings import Finding, guarded
from foldwise.core.results.diagnosis import Reference, Verdict
from foldwise.core.results.selection import Candidate
from foldwise.diagnosis.evidence import Entry, Evidence
from foldwise.diagnosis.signal import Contest, signal_finding
from foldwise.diagnosis.wording import worded
from foldwise.metrics.registry import Metric
from foldwise.models.family import family_of
from foldwise.models.user.family import UserGrid

# The tolerance, as shares of the gain from the trivial predictor to the reference, and in standard errors.
LEAST_TOLERANCE = 0.05
MOST_TOLERANCE = 0.5
TOLERATED_ERRORS = 2.0
# Their training error is low by construction, so it tells nothing of bias.
USERS_FORESTS = ("RandomForest", "ExtraTrees")


@dataclass(frozen=True)
class Verdicts:
    """The candidates with their verdicts and gaps, and the level and tolerance that they were held to."""

    candidates: list[Candidate]
    reference: Reference
    tolerance: float
    findings: list[Finding]


def is_scored(candidate: Candidate) -> bool:
    """Whether it went through all folds and has a value."""
    return candidate.status == "ok" and not math.isnan(candidate.cv)


def judge(evidence: Evidence) -> Verdicts:
    """Give each scored candidate its verdict and both gaps."""
    metric, best = evidence.scorer.metric, evidence.entries[evidence.best].candidate
    reference, findings = _reference(metric, evidence.baseline, best, evidence.trivial)
    allowed = tolerance(metric.as_loss(evidence.trivial.cv) - metric.as_loss(reference.value), best.se)
    signal = guarded("no_signal", lambda: [_test_signal(evidence)])
    scored = [entry for entry in evidence.entries if is_scored(entry.candidate)]
    leaders: dict[str, Entry] = {}
    for entry in sorted(scored, key=lambda e: (metric.as_loss(e.candidate.cv), e.complexity)):
        leaders.setdefault(entry.candidate.family, entry)

    def judged(entry: Entry) -> Candidate:
        candidate = entry.candidate
        if not is_scored(candidate):
            return candidate
        train, cv, level = (float(metric.as_loss(v)) for v in (candidate.train, candidate.cv, reference.value))
        verdict: Verdict = "no_signal"
        if signal[0].status != "flagged":
            verdict = _verdict(metric, entry, leaders[candidate.family], level, allowed)
        return replace(candidate, verdict=verdict, bias_gap=train - level, variance_gap=cv - train)

    return Verdicts([judged(entry) for entry in evidence.entries], reference, allowed, signal + findings)


def tolerance(gain: float, se: float) -> float:
    """How far from the reference is near enough, given its `gain` on the trivial predictor. Either may be NaN.

    >>> tolerance(100.0, 1.0), tolerance(100.0, 4.0), tolerance(100.0, 40.0)
    (5.0, 8.0, 50.0)
    """
    noise = TOLERATED_ERRORS * se if math.isfinite(se) else 0.0
    if not math.isfinite(gain):
        return float(noise)
    return float(max(0.0, min(max(LEAST_TOLERANCE * gain, noise), MOST_TOLERANCE * gain)))


def _verdict(metric: Metric, entry: Entry, leader: Entry, level: float, allowed: float) -> Verdict:
    train, cv = metric.as_loss(entry.candidate.train), metric.as_loss(entry.candidate.cv)
    if cv - level <= allowed:
        return "just_right"
    if cv - metric.as_loss(leader.candidate.cv) > allowed and leader.complexity != entry.complexity:
        return "overfit" if _is_richer(metric, entry, leader) else "underfit"
    if _interpolates(entry) or math.isnan(train):
        return "unclear"
    return "underfit" if train - level > cv - train else "overfit"


def _is_richer(metric: Metric, entry: Entry, leader: Entry) -> bool:
    """Whether a setting is richer than its family's best, which beats it out of fold.

    The order is in doubt where parameters pull both ways, as a higher degree with a larger alpha does, and where it is
    only that of a user's list. The training rows can then overrule it.
    """
    listed_richer = entry.complexity > leader.complexity
    pulls = {own > other for own, other in zip(entry.complexity, leader.complexity, strict=False) if own != other}
    if len(pulls) < 2 and not isinstance(entry.grid, UserGrid):
        return listed_richer
    in_training = metric.as_loss(entry.candidate.train - leader.candidate.train)
    out_of_fold = metric.as_loss(entry.candidate.cv - leader.candidate.cv)
    if in_training > out_of_fold / 2:
        return False
    return bool(in_training < 0) or listed_richer


def _interpolates(entry: Entry) -> bool:
    if not isinstance(entry.grid, UserGrid):
        return family_of(entry.candidate.family).interpolates
    estimator = entry.grid.estimator
    last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    return type(last).__name__.startswith(USERS_FORESTS)


def _reference(
    metric: Metric, baseline: float | None, best: Candidate, trivial: Candidate
) -> tuple[Reference, list[Finding]]:
    if baseline is None:
        return Reference(best.cv, "best"), []
    facts = {"baseline": baseline, "trivial": trivial.cv, "metric": metric.name}
    if metric.as_loss(baseline) >= metric.as_loss(trivial.cv):
        finding = Finding("baseline_unusable", "flagged", None, worded("baseline_unusable", facts), facts)
        return Reference(best.cv, "best"), [finding]
    finding = Finding("baseline_unusable", "passed", None, worded("baseline_used", facts), facts)
    return Reference(baseline, "user"), [finding]


def _test_signal(evidence: Evidence) -> Finding:
    metric, best = evidence.scorer.metric, evidence.entries[evidence.best].candidate
    contest = Contest(evidence.scorer, evidence.data, evidence.folds.validation_rows, evidence.trivial_out_of_fold)
    others = [partial(evidence.out_of_fold, i) for i, e in enumerate(evidence.entries) if is_scored(e.candidate)]
    tried = len(others) + sum(entry.candidate.status == "dropped" for entry in evidence.entries)
    signal = contest.signal(evidence.out_of_fold(evidence.best), others, max(tried, 1), evidence.seed)
    if metric.as_loss(best.cv) >= metric.as_loss(evidence.trivial.cv):
        signal = replace(signal, found=False)
    return signal_finding(signal, best.name, metric.name)
