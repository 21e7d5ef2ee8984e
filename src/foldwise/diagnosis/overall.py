"""The whole diagnosis of a selection. A part that breaks is left out, and takes no other down."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from foldwise.core.findings import Finding
from foldwise.core.options.select import SelectOptions
from foldwise.core.results.diagnosis import Diagnosis, Step
from foldwise.core.results.selection import Candidate
from foldwise.core.threads import one_blas_thread
from foldwise.core.words import say
from foldwise.diagnosis.curves import budget
from foldwise.diagnosis.curves.complexity import curve_along, lines_through
from foldwise.diagnosis.curves.refitting import Refitter
from foldwise.diagnosis.evidence import Evidence
from foldwise.diagnosis.segments.search import search_segments
from foldwise.diagnosis.steps.advice import next_steps
from foldwise.diagnosis.steps.effort import more_effort
from foldwise.diagnosis.steps.gains import as_probe, measured_steps, untried_step
from foldwise.diagnosis.steps.proposals import Proposer
from foldwise.diagnosis.steps.trying import CURVES_PART, Experiments
from foldwise.diagnosis.verdict import Probe, judge
from foldwise.diagnosis.worst import Errors, class_names, confused_pairs, empty_frame, worst_frame, worst_rows
from foldwise.search.choosing import Choice
from foldwise.search.execution.jobs import Runner


@dataclass(frozen=True)
class Diagnosed:
    """`candidates` are the entries' own, in order, with verdicts and gaps. `findings` are only the new ones."""

    candidates: list[Candidate]
    diagnosis: Diagnosis
    findings: list[Finding]
    worst: pl.DataFrame
    probes: list[Probe]


def diagnose(
    evidence: Evidence,
    choice: Choice,
    options: SelectOptions,
    runner: Runner,
    *,
    deadline: float | None,
    findings: Sequence[Finding],
) -> Diagnosed:
    """Verdicts, the worst rows and advice; with `options.diagnose`, also the probe, changes, curves and segments.

    `deadline` is a reading of `time.monotonic`. `findings` are those so far, which the next steps may act on.
    """
    full, broken = options.diagnose, list[Finding]()
    procedure = choice.procedure
    proposer, seconds = (
        Proposer(evidence, procedure.space, options, findings),
        max(evidence.selection_seconds, budget.LEAST_SECONDS),
    )
    experiments = Experiments(evidence, procedure, proposer, runner, deadline, seconds)
    if full:
        with _attempt("probe", broken):
            experiments.probe()
        with _attempt("changes", broken):
            experiments.try_the_best()
            experiments.try_proposals()
    probes = [as_probe(attempt) for attempt in experiments.attempts]
    with one_blas_thread():
        verdicts = judge(evidence, probes)
    chosen = verdicts.candidates[evidence.chosen]
    notes: list[str] = []
    if verdicts.reference.source == "best" and chosen.verdict != "no_signal":
        notes.append(say("diagnosis.note.shared_bias"))
    diagnosis = Diagnosis(chosen.verdict, verdicts.reference, verdicts.tolerance, notes=notes, drift=verdicts.drift)
    diagnosis = replace(diagnosis, probes={probe.name: probe.cv for probe in probes if probe.is_comparable})
    errors, worst, measured = None, empty_frame(), list[Step]()
    with _attempt("worst_rows", broken):
        errors = Errors.of(evidence)
        worst = worst_frame(evidence, errors)
        shown, confused = worst_rows(evidence, worst), confused_pairs(evidence, errors)
        diagnosis = replace(diagnosis, worst_rows=shown, confused=confused, row_loss=errors.losses.name)
    if full:
        with _attempt("changes", broken):
            measured, rejected = measured_steps(evidence, experiments.attempts)
            diagnosis = replace(diagnosis, rejected=rejected, untried=[*map(untried_step, experiments.untried)])
            seconds = min(seconds, max(experiments.allowance - experiments.spent, CURVES_PART * experiments.allowance))
        diagnosis = _with_curves(diagnosis, evidence, runner, seconds, deadline, broken)
    if full and errors is not None:
        diagnosis = _with_segments(diagnosis, evidence, errors, seconds, deadline, broken)
        if not all(grid.gives_estimates for grid, _ in choice.recipe.members):
            diagnosis = _without_probabilities(diagnosis)
    with _attempt("steps", broken):
        losses, so_far = errors.losses if errors else None, [*findings, *verdicts.findings]
        forecast = list(more_effort(choice)) if full else []
        steps = next_steps(diagnosis, chosen, evidence, losses, so_far, measured, forecast)
        diagnosis = replace(diagnosis, next_steps=steps)
    return Diagnosed(verdicts.candidates, diagnosis, verdicts.findings + broken, worst, probes)


def _with_curves(
    diagnosis: Diagnosis,
    evidence: Evidence,
    runner: Runner,
    seconds: float,
    deadline: float | None,
    broken: list[Finding],
) -> Diagnosis:
    metric = evidence.scorer.metric
    with _attempt("validation", broken):
        lines = lines_through(evidence.entries, metric)
        curves = [curve_along(parameter, [e.candidate for e in line], metric) for parameter, line in lines]
        diagnosis = replace(diagnosis, validation_curves=curves)
    baseline = diagnosis.reference.value if diagnosis.reference.source == "user" else None
    refitter = Refitter(evidence, runner, deadline, budget.learning_seconds(seconds, evidence.data.X.size), baseline)
    with _attempt("learning", broken):
        curve, terms = refitter.learning()
        more_data = curve.more_data if curve else "unclear"
        diagnosis = replace(diagnosis, learning_curve=curve, bias_variance=terms, more_data=more_data)
    with _attempt("complexity", broken):
        diagnosis = replace(diagnosis, bias_variance_curve=refitter.complexity(budget.COMPLEXITY_PART * seconds))
    return replace(diagnosis, notes=diagnosis.notes + refitter.notes)


def _with_segments(
    diagnosis: Diagnosis,
    evidence: Evidence,
    errors: Errors,
    seconds: float,
    deadline: float | None,
    broken: list[Finding],
) -> Diagnosis:
    slices, notes = diagnosis.slices, [say("diagnosis.note.out_of_time", part=say("diagnosis.part.segments"))]
    if deadline is None or time.monotonic() < deadline:
        notes = []
        with _attempt("segments", broken):
            seconds *= budget.SEGMENTS_PART
            data, classes = evidence.data, class_names(evidence)
            slices, notes = search_segments(data, errors.losses, errors.prediction, seconds, evidence.seed, classes)
    return replace(diagnosis, slices=slices, notes=diagnosis.notes + notes)


def _without_probabilities(diagnosis: Diagnosis) -> Diagnosis:
    """A squashed margin is no probability, so a segment's lean has a side but no size."""
    if not diagnosis.slices:
        return diagnosis
    sided = [
        replace(each, bias=math.nan, side=None if each.kind != "biased" else "high" if each.bias > 0 else "low")
        for each in diagnosis.slices
    ]
    return replace(diagnosis, slices=sided, notes=[*diagnosis.notes, say("diagnosis.note.margins")])


@contextmanager
def _attempt(part: str, broken: list[Finding]) -> Iterator[None]:
    try:
        # A wild fit to a few rows may overflow; its score is then not finite, and is left out.
        with np.errstate(over="ignore", invalid="ignore"):
            yield
    except Exception as error:
        name, cause = say(f"diagnosis.part.{part}"), f"{type(error).__name__}: {error}"
        message = say("diagnosis.part_broke", part=name, error=cause)
        broken.append(Finding("diagnosis_incomplete", "error", None, message, {"part": part}))
