"""`drift`: pair the two samples' columns, count them into bins, and judge each."""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.options.drift import DriftOptions
from foldwise.core.options.values import byte_size, conditions, names
from foldwise.core.results.common import Requirement
from foldwise.core.results.stability import DriftResult, LevelStability, Stability
from foldwise.core.words import listing, say
from foldwise.data.cells.columns import Kind
from foldwise.data.cells.spelling import matching_names, quoted
from foldwise.data.provenance import describe_run
from foldwise.data.reader import Reading
from foldwise.data.table import merged_finding
from foldwise.metrics.population import checked_bins, rounded_to
from foldwise.workflows.drift.counting import (
    MAX_LEVELS,
    ColumnCounter,
    Edges,
    SampleCounter,
    Tallies,
    find_edges,
    refuse_too_many_cells,
)
from foldwise.workflows.drift.identifiers import is_identifier
from foldwise.workflows.drift.levels import DriftLevels, find_levels
from foldwise.workflows.drift.samples import DriftSample, Paired
from foldwise.workflows.drift.stability import MISSING, Bin, Counts, interval_bins, judge, stability_findings, undefined


def run_drift(options: DriftOptions) -> DriftResult:
    """The stability of each column, for all current rows and for each level of `by`."""
    memory = _free_memory() // 2 if options.memory is None else byte_size(options.memory)
    reference, current = _samples(options, memory)
    columns, findings = _pair_columns(reference, current, options)
    levels = None if options.by is None else find_levels(reference, current, options.against)
    edges = _edges(reference, columns, options, memory, levels)
    # After the current rows' levels comes one for the reference's rows at any other.
    height = 1 if levels is None else len(levels.names) + 1
    counters = [ColumnCounter(column, edges.get(column.name), height) for column in columns]
    refuse_too_many_cells(counters)
    before, after = SampleCounter(reference, counters, levels), SampleCounter(current, counters, levels)
    may_be_same = options.against is None and before.digest.text() == after.digest.text()
    if levels and levels.against == "level" and may_be_same and reference.is_same_table(current):
        levels.compare_with("whole", "same")

    compared, unjudged, noticed = _without_identifiers(counters, options)
    refuse_too_many_cells(compared)
    findings += [*noticed, *(levels.findings if levels else ())]
    shown = _shown_levels(levels, after)
    whole = dict(unjudged)
    by_level = {name: dict.fromkeys(shown.values(), stability) for name, stability in unjudged.items()}
    for counter in compared:
        name = counter.column.name
        whole[name], by_level[name], noticed = _judge_column(counter, before, after, shown, levels)
        findings += [*noticed, *stability_findings(name, whole[name], by_level[name])]
    findings += _levels_without_rows(levels, shown, before, after)
    by = [
        LevelStability(level, int(after.rows[at]), {name: by_level[name][level] for name in whole})
        for at, level in shown.items()
    ]
    data_hash = hashlib.sha256((before.digest.text() + after.digest.text()).encode()).hexdigest()
    return DriftResult(
        run=describe_run(options, 0, data_hash),
        findings=[*reference.first.findings, *current.first.findings, *findings],
        rows={"reference": int(before.rows.sum()), "current": int(after.rows.sum())},
        columns=whole,
        by=by,
        against=levels.against if levels else None,
        against_reason=levels.reason if levels else None,
        requirements=_requirements(options, whole, by, levels.vanished if levels else []),
    )


def _samples(options: DriftOptions, memory: int) -> tuple[DriftSample, DriftSample]:
    readings = Reading(options.encoding, options.sheet, names(options.na)).among(options.reference, options.current)
    wanted = names(options.columns) or None
    # An array of levels belongs to the current rows alone.
    by = options.by if isinstance(options.by, str) else None
    return (
        DriftSample(options.reference, readings[0], wanted, options.weights[0], by, memory, is_reference=True),
        DriftSample(options.current, readings[1], wanted, options.weights[1], options.by, memory),
    )


def _free_memory() -> int:
    import psutil

    return int(psutil.virtual_memory().available)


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


def _without_identifiers(
    counters: Sequence[ColumnCounter], options: DriftOptions
) -> tuple[list[ColumnCounter], dict[str, Stability], list[Finding]]:
    """The columns to compare, those that stay in the result without a PSI, and a finding for each of the rest too.

    An identifier leaves the result, and so the gate, unless it was asked for or nothing else would be left.
    """
    coded = names(options.categorical)
    found = [each for each in counters if not matching_names(each.column.name, coded) and is_identifier(each)]
    is_wanted = options.columns is not None or len(found) == len(counters)
    compared, unjudged, findings = [], {}, []
    for counter in counters:
        name, is_found = counter.column.name, any(counter is each for each in found)
        if is_found and not is_wanted:
            message = say("drift.identifier_left_out", column=quoted(name))
            findings.append(Finding("id_column", "flagged", name, message, {"left_out": True}))
        elif counter.overflowed or (is_found and counter.edges is None):
            key = "drift.too_many_levels" if counter.overflowed else "drift.identifier"
            unjudged[name] = undefined(message := say(key, column=quoted(name), limit=MAX_LEVELS))
            findings.append(Finding("id_column", "flagged", name, message, {"left_out": False}))
        else:
            compared.append(counter)
    return compared, unjudged, findings


def _shown_levels(levels: DriftLevels | None, after: SampleCounter) -> dict[int, str]:
    """By position. A level whose rows all have weight 0 is shown, but rows with no level only if some count."""
    if levels is None:
        return {}
    return dict(enumerate(levels.names if after.rows[len(levels.names) - 1] else levels.names[:-1]))


def _levels_without_rows(
    levels: DriftLevels | None, shown: Mapping[int, str], before: SampleCounter, after: SampleCounter
) -> list[Finding]:
    if levels is None:
        return []
    lacking = [
        n for at, n in shown.items() if not after.rows[at] or (levels.against == "level" and not before.rows[at])
    ]
    message = say("drift.empty_level", levels=listing(map(quoted, lacking)))
    return [Finding("empty_level", "flagged", levels.column, message, {"levels": lacking})] if lacking else []


def _judge_column(
    counter: ColumnCounter,
    before: SampleCounter,
    after: SampleCounter,
    shown: Mapping[int, str],
    levels: DriftLevels | None,
) -> tuple[Stability, dict[str, Stability], list[Finding]]:
    """The column's stability over all current rows and at each shown level, and what its bins call for saying."""
    findings, dates = [], counter.column.kind == "date"
    if counter.edges is None:
        labels = counter.spellings.labels()
        bins, bin_of = [MISSING, *(Bin("level", label) for label in labels.names)], labels.codes + 1
        findings += [merged_finding(counter.column.name, labels)] if labels.merged else []
    else:
        bins = interval_bins(counter.edges.whole, dates)
        bin_of = np.arange(len(bins))
    old, new = counter.tallies.values()
    old_sums, new_sums = old.common.merged(bin_of), new.common.merged(bin_of)
    base, by_level = _counts(old_sums, old, before, slice(None)), {}
    for at, level in shown.items():
        here = slice(at, at + 1)
        if levels is None or levels.against == "whole":
            by_level[level] = judge(bins, base, _counts(new_sums, new, after, here))
        elif counter.edges is None or not counter.edges.by_level:
            by_level[level] = judge(bins, _counts(old_sums, old, before, here), _counts(new_sums, new, after, here))
        else:
            own = interval_bins(counter.edges.by_level[at], dates)
            first, second = (side.own.leading(len(own)) for side in (old, new))
            by_level[level] = judge(own, _counts(first, old, before, here), _counts(second, new, after, here))
    return judge(bins, base, _counts(new_sums, new, after, slice(None))), by_level, findings


def _counts(sums: Floats, tallies: Tallies, sample: SampleCounter, levels: slice) -> Counts:
    rows, squares = sample.rows[levels].sum(), sample.squares[levels].sum()
    return Counts(sums[levels].sum(axis=0), rows, squares, *tallies.extent(levels))


def _requirements(
    options: DriftOptions, whole: dict[str, Stability], by: list[LevelStability], vanished: list[str]
) -> list[Requirement]:
    parts = [(None, whole), *((each.level, each.columns) for each in by)]
    parts += [(level, dict.fromkeys(whole, undefined(say("drift.no_rows")))) for level in vanished]
    return [
        Requirement(condition.text, name, level, value := getattr(stability, condition.metric), condition.holds(value))
        for condition in conditions(options.require)
        for level, columns in parts
        for name, stability in columns.items()
    ]
