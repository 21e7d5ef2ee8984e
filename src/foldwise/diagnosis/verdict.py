"""A verdict for every candidate. All comparisons are of losses, so the target's units cancel."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.findings import Finding, guarded
from foldwise.core.results.diagnosis import Reference, Verdict
from foldwise.core.results.selection import Candidate, Standing
from foldwise.diagnosis.evidence import Entry, Evidence
from foldwise.diagnosis.harder_rows import drift_of
from foldwise.diagnosis.signal import Contest, probe_signal_finding, signal_finding
from foldwise.diagnosis.ties import paired_rows, rounding, tie_with_best
from foldwise.diagnosis.wording import worded
from foldwise.metrics.registry import Metric
from foldwise.models.family import family_of
from foldwise.models.user.family import UserGrid
from foldwise.search.leads import PairedRows, error_in

# The tolerance, as shares of the gain from the trivial predictor to the reference, as a share of the reference's own
# error, and in standard errors of the difference from the best.
USUAL_TOLERANCE, MOST_TOLERANCE = 0.05, 0.5
TOLERATED_SHARE = 0.1
TOLERATED_ERRORS = 2.0
# Their training error is low by construction, so it tells nothing of bias.
USERS_FORESTS = ("RandomForest", "ExtraTrees")
# A probe is the best of its own settings, and counts as so many candidates.
PROBE_SETTINGS = 10
TIED: dict[Standing, bool | None] = {"tied": True, "behind": False, "too_noisy": None}


@dataclass(frozen=True)
class Probe:
    """A model that is never chosen, fitted to see what the candidates all miss.

    Any probe can show that there is signal. Only one that `is_comparable`, having the same columns, target and loss,
    can show that the candidates under- or overfit.
    """

    name: str
    cv: float
    out_of_fold: Floats
    is_comparable: bool = True


@dataclass(frozen=True)
class Verdicts:
    """The candidates with their verdicts and gaps, and the level and tolerance that the chosen one was held to.

    With a time column, `drift` is the part of its variance gap that is there because later rows are harder.
    """

    candidates: list[Candidate]
    reference: Reference
    tolerance: float
    findings: list[Finding]
    drift: float = math.nan


def is_scored(candidate: Candidate) -> bool:
    """Whether it went through all folds and has a value."""
    return candidate.status == "ok" and not math.isnan(candidate.cv)


def judge(evidence: Evidence, probes: Sequence[Probe] = ()) -> Verdicts:
    """Give each scored candidate its verdict, both gaps, and its standing beside the best."""
    metric, best_rows = evidence.scorer.metric, paired_rows(evidence, evidence.best)
    reference, findings = _reference(evidence, best_rows, probes)
    signal = guarded("no_signal", lambda: [_test_signal(evidence, probes)])
    drift, level = drift_of(evidence), float(metric.as_loss(reference.value))
    scored = {at: entry for at, entry in enumerate(evidence.entries) if is_scored(entry.candidate)}
    leaders: dict[str, Entry] = {}
    for entry in sorted(scored.values(), key=lambda e: (metric.as_loss(e.candidate.cv), e.complexity)):
        leaders.setdefault(entry.candidate.family, entry)
    # A baseline was not measured on these rows, so their luck does not cancel. Folds in time differ by drift, not luck.
    luck_counts = reference.source == "user" and math.isnan(drift)
    candidates, allowed = [entry.candidate for entry in evidence.entries], {}
    for at, entry in scored.items():
        tie, candidate = tie_with_best(evidence, best_rows, at), entry.candidate
        se = float(np.fmax(tie.se, candidate.se)) if luck_counts else tie.se
        allowed[at] = _tolerance_at(evidence, reference.value, se)
        verdict: Verdict = "no_signal"
        if signal[0].status != "flagged":
            verdict = _verdict(metric, entry, leaders[candidate.family], level, allowed[at], drift)
        if verdict == "overfit" and entry is leaders[candidate.family] and _gap_may_be_luck(evidence, candidate):
            verdict = "underfit" if metric.as_loss(candidate.train) > level else "unclear"
        if verdict == "overfit" and entry is leaders[candidate.family] and reference.source != "user":
            verdict = "underfit" if _is_outclassed(metric, entry, scored.values(), level) else verdict
        # Where the signal is weak, a gap too small for a lead can still cost much of it. That is no tie.
        faulted = verdict not in ("just_right", "no_signal") and reference.source == "best"
        standing: Standing = "behind" if faulted and tie.standing == "tied" else tie.standing
        train, cv = (float(metric.as_loss(value)) for value in (candidate.train, candidate.cv))
        candidates[at] = replace(
            candidate,
            verdict=verdict,
            bias_gap=train - level,
            variance_gap=cv - train,
            standing=standing,
            tied_with_best=TIED[standing],
        )
    own_drift = float(np.minimum(drift, max(candidates[evidence.chosen].variance_gap, 0.0)))
    return Verdicts(candidates, reference, allowed[evidence.chosen], signal + findings, own_drift)


def tolerance(gain: float, error: float, se: float) -> float:
    """How far from the reference is near enough, given its `gain` on the trivial predictor and its own `error`.

    >>> tolerance(100.0, 80.0, 1.0), tolerance(100.0, 30.0, 1.0), tolerance(100.0, 30.0, 4.0), tolerance(100.0, 9, 40)
    (5.0, 3.0, 8.0, 50.0)
    """
    usual = np.fmin(USUAL_TOLERANCE * gain, TOLERATED_SHARE * error)
    return float(np.fmax(np.fmin(np.fmax(usual, TOLERATED_ERRORS * se), MOST_TOLERANCE * gain), 0.0))


def _tolerance_at(evidence: Evidence, level: float, se: float) -> float:
    metric = evidence.scorer.metric
    gain = float(metric.as_loss(evidence.trivial.cv - level))
    return max(tolerance(gain, error_in(metric, level), se), rounding(evidence))


def _verdict(metric: Metric, entry: Entry, leader: Entry, level: float, allowed: float, drift: float) -> Verdict:
    train, cv = metric.as_loss(entry.candidate.train), metric.as_loss(entry.candidate.cv)
    if cv - level <= allowed:
        return "just_right"
    if cv - metric.as_loss(leader.candidate.cv) > allowed and leader.complexity != entry.complexity:
        return "overfit" if _is_richer(metric, entry, leader) else "underfit"
    if _interpolates(entry) or math.isnan(train):
        return "unclear"
    drift = 0.0 if math.isnan(drift) else min(drift, max(cv - train, 0.0))
    variance = cv - train - drift
    if train - level > variance and not (drift > 0 and train - level <= allowed):
        return "underfit"
    return "unclear" if drift > variance else "overfit"


def _is_outclassed(metric: Metric, leader: Entry, scored: Iterable[Entry], level: float) -> bool:
    """Whether no simpler setting does better, and another model beats on new rows what it scores on its own.

    With endless rows its two scores would meet about half way, so more of its shortfall is then bias than variance.
    """
    kin = (entry for entry in scored if entry.candidate.family == leader.candidate.family)
    is_tuned = family_of(leader.candidate.family).fixed_rules or any(e.complexity < leader.complexity for e in kin)
    return bool(metric.as_loss(leader.candidate.train) > level) and is_tuned


def _gap_may_be_luck(evidence: Evidence, candidate: Candidate) -> bool:
    """With one fold, training and validation are different rows, and either may happen to be the harder ones."""
    gap = evidence.scorer.metric.as_loss(candidate.cv - candidate.train)
    return len(evidence.folds) == 1 and gap <= TOLERATED_ERRORS * candidate.se


def _is_richer(metric: Metric, entry: Entry, leader: Entry) -> bool:
    """Whether a setting is richer than its family's best, which beats it out of fold.

    The order is in doubt where parameters pull both ways, as a higher degree with a larger alpha does, and where it is
    only that of a user's list. The training rows can then overrule it.
    """
    listed_richer = entry.complexity > leader.complexity
    pulls = {own > other for own, other in zip(entry.complexity, leader.complexity, strict=False) if own != other}
    if len(pulls) < 2 and not isinstance(entry.grid and entry.grid.unwrapped, UserGrid):
        return listed_richer
    in_training = metric.as_loss(entry.candidate.train - leader.candidate.train)
    out_of_fold = metric.as_loss(entry.candidate.cv - leader.candidate.cv)
    if in_training > out_of_fold / 2:
        return False
    return bool(in_training < 0) or listed_richer


def _interpolates(entry: Entry) -> bool:
    if not isinstance(grid := entry.grid and entry.grid.unwrapped, UserGrid):
        return family_of(entry.candidate.family).interpolates
    estimator = grid.estimator
    last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    return type(last).__name__.startswith(USERS_FORESTS)


def _reference(evidence: Evidence, best_rows: PairedRows, probes: Sequence[Probe]) -> tuple[Reference, list[Finding]]:
    metric, baseline, trivial = evidence.scorer.metric, evidence.baseline, evidence.trivial
    if baseline is None:
        return _best_found(evidence, best_rows, probes), []
    facts = {"baseline": baseline, "trivial": trivial.cv, "metric": metric.name}
    if metric.as_loss(baseline) >= metric.as_loss(trivial.cv):
        finding = Finding("baseline_unusable", "flagged", None, worded("baseline_unusable", facts), facts)
        return _best_found(evidence, best_rows, probes), [finding]
    finding = Finding("baseline_unusable", "passed", None, worded("baseline_used", facts), facts)
    return Reference(baseline, "user"), [finding]


def _best_found(evidence: Evidence, best_rows: PairedRows, probes: Sequence[Probe]) -> Reference:
    """The first probe that is clearly better than the best candidate, unless only a later one is far ahead."""
    metric, best = evidence.scorer.metric, evidence.entries[evidence.best].candidate.cv
    probes = [probe for probe in probes if probe.is_comparable]
    ahead = [probe for probe in probes if metric.as_loss(best - probe.cv) > rounding(evidence)]
    clear = [probe for probe in ahead if best_rows.lead(probe.out_of_fold, len(probes), (best, probe.cv)).is_gain]
    far = [probe for probe in clear if metric.as_loss(best - probe.cv) > _tolerance_at(evidence, probe.cv, 0.0)]
    return next((Reference(probe.cv, "probe", probe.name) for probe in (*far, *clear)), Reference(best, "best"))


def _gains_at_its_cut_off(evidence: Evidence) -> bool:
    """`cv` is taken at the untuned cut-off, where a good model of a rare class can lose to flagging every row."""
    scorer, data, rows = evidence.scorer, evidence.data, evidence.folds.validation_rows
    if scorer.metric.needs != "labels" or not data.task.has_positive or evidence.threshold == scorer.threshold:
        return False
    tuned = replace(scorer, threshold=evidence.threshold)(data, rows, evidence.out_of_fold(evidence.chosen))
    return bool(scorer.metric.as_loss(tuned - scorer(data, rows, evidence.trivial_out_of_fold)) < 0)


def _test_signal(evidence: Evidence, probes: Sequence[Probe]) -> Finding:
    """The best candidate is tested and, if it fails, the best probe."""
    metric, best = evidence.scorer.metric, evidence.entries[evidence.best].candidate
    contest = Contest(evidence.scorer, evidence.data, evidence.folds.validation_rows, evidence.trivial_out_of_fold)
    others = [partial(evidence.out_of_fold, i) for i, e in enumerate(evidence.entries) if is_scored(e.candidate)]
    tried = max(len(others) + sum(entry.candidate.status == "dropped" for entry in evidence.entries), 1)
    signal = contest.signal(evidence.out_of_fold(evidence.best), others, tried, evidence.seed)
    if metric.as_loss(best.cv) >= metric.as_loss(evidence.trivial.cv) and not _gains_at_its_cut_off(evidence):
        signal = replace(signal, found=False)
    probe = min(probes, key=lambda probe: metric.as_loss(probe.cv), default=None)
    if not signal.found and probe and metric.as_loss(probe.cv) < metric.as_loss(evidence.trivial.cv):
        by_probe = contest.signal(probe.out_of_fold, [], PROBE_SETTINGS * len(probes), evidence.seed)
        if by_probe.found:
            return probe_signal_finding(by_probe, probe.name, best.name)
    return signal_finding(signal, best.name, metric.name)
