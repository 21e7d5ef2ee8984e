"""`drift`: pair the two samples' columns, count them into bins, and judge each."""

import hashlib
from collections.abc import Sequence

import numpy as np

from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.options.drift import DriftOptions
from foldwise.core.options.values import names
from foldwise.core.results.stability import DriftResult
from foldwise.core.words import listing, say
from foldwise.data.cells.columns import Kind
from foldwise.data.cells.spelling import matching_names, quoted
from foldwise.data.provenance import describe_run
from foldwise.data.reader import Reading
from foldwise.metrics.population import checked_bins, rounded_to
from foldwise.workflows.drift.counting import (
    ColumnCounter,
    Edges,
    Sizes,
    Tallies,
    count_sample,
    find_edges,
    refuse_too_many_cells,
)
from foldwise.workflows.drift.judging import judged
from foldwise.workflows.drift.levels import DriftLevels, find_levels
from foldwise.workflows.drift.samples import DriftSample, Paired, allowed_memory


def run_drift(options: DriftOptions) -> DriftResult:
    """The stability of each column, for all current rows and for each level of `by`."""
    if options.trust:
        raise InputError(say("drift.trust_unused"))
    memory = allowed_memory(options.memory)
    reference, current = _samples(options, memory)
    columns, findings = _pair_columns(reference, current, options)
    levels = None if options.by is None else find_levels(reference, current, options.against)
    edges = _edges(reference, columns, options, memory, levels)
    # After the current rows' levels comes one for the reference's rows at any other.
    height = 1 if levels is None else len(levels.names) + 1
    before, after = Sizes(height), Sizes(height)
    counters = [ColumnCounter(c.name, c.kind, edges.get(c.name), Tallies(before), Tallies(after)) for c in columns]
    refuse_too_many_cells(counters)
    first, second = (count_sample(side, columns, counters, levels) for side in (reference, current))
    may_be_same = options.against is None and first == second
    if levels and levels.against == "level" and may_be_same and reference.is_same_table(current):
        levels.compare_with("whole", "same")
    run = describe_run(options, 0, hashlib.sha256((first + second).encode()).hexdigest())
    return judged(run, options, counters, levels, [*reference.first.findings, *current.first.findings, *findings])


def _samples(options: DriftOptions, memory: int) -> tuple[DriftSample, DriftSample]:
    readings = Reading(options.encoding, options.sheet, names(options.na)).among(options.reference, options.current)
    wanted = names(options.columns) or None
    # An array of levels belongs to the current rows alone.
    by = options.by if isinstance(options.by, str) else None
    return (
        DriftSample(options.reference, readings[0], wanted, options.weights[0], by, memory, is_reference=True),
        DriftSample(options.current, readings[1], wanted, options.weights[1], options.by, memory),
    )


def _pair_columns(
    reference: DriftSample, current: DriftSample, options: DriftOptions
) -> tuple[list[Paired], list[Finding]]:
    sides, findings = (reference, current), []
    asked, dropped = names(options.columns), names(options.drop)
    for name in dropped:
        if not any(side.first.has(name) or matching_names(name, side.first.unread) for side in sides):
            reference.first.resolve(name)  # Refuses, and suggests the nearest name.
    if not asked:
        own = [name for name in reference.first.names if name not in reference.reserved]
        shared = [name for name in own if current.first.has(name)]
        asked = [name for name in shared if current.first.resolve(name) not in current.reserved]
        if not asked:
            first, second = (listing(map(quoted, side.first.names)) for side in sides)
            raise InputError(say("drift.nothing_shared", reference=first, current=second))
        findings = _unshared(reference, current, "reference", dropped) + _unshared(
            current, reference, "current", dropped
        )
    if not (asked := [name for name in asked if not matching_names(name, dropped)]):
        raise InputError(say("drift.all_dropped"))
    spellings = {name: {side: side.first.resolve(name) for side in sides} for name in asked}
    coded = {reference.first.resolve(name) for name in names(options.categorical)}
    if unused := coded - {spelt[reference] for spelt in spellings.values()}:
        raise InputError(say("drift.categorical_unused", names=listing(sorted(unused))))
    kinds: dict[str, Kind] = {name: "category" for name, spelt in spellings.items() if spelt[reference] in coded}
    for side in sides:
        undecided = {name: spelt[side] for name, spelt in spellings.items() if name not in kinds}
        found = side.kinds(list(dict.fromkeys(undecided.values())))
        kinds |= {name: found[own] for name, own in undecided.items() if own in found}
    return [Paired(name, kinds.get(name, "number"), spelt) for name, spelt in spellings.items()], findings


def _unshared(side: DriftSample, other: DriftSample, role: str, dropped: Sequence[str]) -> list[Finding]:
    alone = [name for name in side.first.names if name not in side.reserved and not other.first.has(name)]
    alone = [name for name in alone if not matching_names(name, dropped)]
    message = say(f"drift.only_in_{role}", names=listing(map(quoted, alone)))
    return (
        [Finding("column_not_shared", "flagged", None, message, {"only_in": role, "columns": alone})] if alone else []
    )


def _edges(
    reference: DriftSample, columns: Sequence[Paired], options: DriftOptions, memory: int, levels: DriftLevels | None
) -> dict[str, Edges]:
    bins, given = checked_bins(options.bins, None)[0], options.edges
    numeric = [] if given is None else [column for column in columns if column.kind == "number"]
    if given is not None and not numeric:
        raise InputError(say("drift.edges_unused"))
    fixed = {column.name: Edges(np.unique(rounded_to(column.precision, np.array(given)))) for column in numeric}
    others = [column for column in columns if column.kind != "category" and column.name not in fixed]
    return fixed | find_edges(reference, others, bins, memory, levels if levels and levels.against == "level" else None)
