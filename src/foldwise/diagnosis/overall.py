"""The whole diagnosis of a selection."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from foldwise.diagnosis.evidence import Evidence
from foldwise.diagnosis.judging import judge
from foldwise.diagnosis.worst import Errors, confused_pairs, worst_frame, worst_rows
from foldwise.findings import Finding
from foldwise.resampling.tasks import Runner
from foldwise.results.diagnosis import Diagnosis
from foldwise.results.selection import Candidate


@dataclass(frozen=True)
class Diagnosed:
    """`candidates` are the entries' own, in order, with verdicts and gaps. `findings` are only the new ones."""

    candidates: list[Candidate]
    diagnosis: Diagnosis
    findings: list[Finding]
    worst: pl.DataFrame


def diagnose(
    evidence: Evidence, runner: Runner, *, full: bool, deadline: float | None, findings: Sequence[Finding]
) -> Diagnosed:
    """Verdicts and the worst rows."""
    verdicts = judge(evidence)
    errors = Errors.of(evidence)
    worst = worst_frame(evidence, errors)
    diagnosis = Diagnosis(
        verdicts.candidates[evidence.chosen].verdict,
        verdicts.reference,
        verdicts.tolerance,
        confused=confused_pairs(evidence, errors),
        worst_rows=worst_rows(evidence, worst),
    )
    return Diagnosed(verdicts.candidates, diagnosis, verdicts.findings, worst)
