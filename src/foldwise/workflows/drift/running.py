"""`drift`: pair the two samples' columns, count them into bins, and judge each."""

import hashlib
from collections.abc import Sequence

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.options.drift import DriftOptions
from foldwise.core.options.values import byte_size, conditions, names
from foldwise.core.results.common import Requirement
from foldwise.core.results.stability import DriftResult, LevelStability, Stability
from foldwise.core.words import listing, say
from foldwise.data.cells.columns import Kind
from foldwise.data.cells.spelling import quoted
from foldwise.data.provenance import describe_run
from foldwise.data.reader import Reading
from foldwise.data.table import merged_finding
from foldwise.metrics.population import checked_bins
from foldwise.workflows.drift.counting import MAX_LEVELS, ColumnCounter, SampleCounter, find_edges
from foldwise.workflows.drift.sides import DriftSample, Paired
from foldwise.workflows.drift.stability import MISSING, Bin, interval_bins, judge, stability_findings, undefined
from foldwise.workflows.drift.tallies import BinWeights, Counts


def run_drift(options: DriftOptions) -> DriftResult:
    """The stability of each column, for all current rows and for each level of `by`."""
    memory = _free_memory() // 2 if options.memory is None else byte_size(options.memory)
    readings = Reading(options.encoding, options.sheet, names(options.na)).among(options.reference, options.current)
    wanted = names(options.columns) or None
    reference = DriftSample(options.reference, readings[0], wanted, options.weights[0], None, memory)
    current = DriftSample(options.current, readings[1], wanted, options.weights[1], options.by, memory)
    columns, findings = _pair_columns(reference, current, options)
    edges = _edges(reference, columns, options, memory)
    counters = [ColumnCounter(column, edges.get(column.name)) for column in columns]
    before, after = SampleCounter(reference, counters), SampleCounter(current, counters)

    whole: dict[str, Stability] = {}
    by_level: dict[str, list[Stability]] = {}
    level_names, level_codes = after.levels() if options.by is not None else ([], np.zeros(1, np.int64))
    level_rows = _by_level(after.rows, level_codes)
    shown = [level for level in range(len(level_rows)) if level_names and level_rows[level]]
    for counter in counters:
        name = counter.column.name
        whole[name], by_level[name], noticed = _judge_column(counter, before, after, level_codes, shown)
        levels = dict(zip((level_names[level] for level in shown), by_level[name], strict=True))
        findings += [*noticed, *stability_findings(name, whole[name], levels)]
    by = [
        LevelStability(level_names[level], int(level_rows[level]), {name: by_level[name][i] for name in whole})
        for i, level in enumerate(shown)
    ]
    data_hash = hashlib.sha256((before.digest.text() + after.digest.text()).encode()).hexdigest()
    return DriftResult(
        run=describe_run(options, 0, data_hash),
        findings=[*reference.first.findings, *current.first.findings, *findings],
        rows={"reference": int(before.rows.sums.sum()), "current": int(level_rows.sum())},
        columns=whole,
        by=by,
        requirements=_requirements(options, whole, by),
    )


def _free_memory() -> int:
    import psutil

    return int(psutil.virtual_memory().available)


def _pair_columns(
    reference: DriftSample, current: DriftSample, options: DriftOptions
) -> tuple[list[Paired], list[Finding]]:
    sides, findings = (reference, current), []
    asked = names(options.columns)
    if not asked:
        own = [name for name in reference.first.names if name not in reference.reserved]
        shared = [name for name in own if current.first.has(name)]
        asked = [name for name in shared if current.first.resolve(name) not in current.reserved]
        if not asked:
            first, second = (listing(map(quoted, side.first.names)) for side in sides)
            raise InputError(say("drift.nothing_shared", reference=first, current=second))
        findings = [*_unshared(reference, current, "reference"), *_unshared(current, reference, "current")]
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


def _unshared(side: DriftSample, other: DriftSample, role: str) -> list[Finding]:
    alone = [name for name in side.first.names if name not in side.reserved and not other.first.has(name)]
    message = say(f"drift.only_in_{role}", names=listing(map(quoted, alone)))
    return (
        [Finding("column_not_shared", "flagged", None, message, {"only_in": role, "columns": alone})] if alone else []
    )


def _edges(reference: DriftSample, columns: Sequence[Paired], options: DriftOptions, memory: int) -> dict[str, Floats]:
    bins, given = checked_bins(options.bins, None)[0], options.edges
    fixed = {} if given is None else {c.name: np.array(given) for c in columns if c.kind == "number"}
    if given is not None and not fixed:
        raise InputError(say("drift.edges_unused"))
    others = [column for column in columns if column.kind != "category" and column.name not in fixed]
    return fixed | find_edges(reference, others, bins, memory)


def _by_level(tally: BinWeights, level_codes: Ints) -> Floats:
    return tally.merged(level_codes, np.zeros(1, np.int64))[:, 0]


def _judge_column(
    counter: ColumnCounter, before: SampleCounter, after: SampleCounter, level_codes: Ints, shown: Sequence[int]
) -> tuple[Stability, list[Stability], list[Finding]]:
    """The column's stability over all current rows and at each shown level, and what its bins call for saying."""
    name, findings = counter.column.name, []
    if counter.overflowed:
        reason = say("drift.too_many_levels", column=quoted(name), limit=MAX_LEVELS)
        finding = Finding("id_column", "flagged", name, reason, {"limit": MAX_LEVELS})
        return undefined(reason), [undefined(reason)] * len(shown), [finding]
    if counter.edges is None:
        labels = counter.spellings.labels()
        bins, bin_codes = [MISSING, *(Bin("level", label) for label in labels.names)], labels.codes + 1
        findings += [merged_finding(name, labels)] if labels.merged else []
    else:
        bins = interval_bins(counter.edges, counter.column.kind == "date")
        bin_codes = np.arange(len(bins))
    first, second = counter.tallies.values()
    base = Counts(first.merged(np.zeros(1, np.int64), bin_codes)[0], before.rows.sums.sum(), before.squares.sums.sum())
    sums, rows = second.merged(level_codes, bin_codes), _by_level(after.rows, level_codes)
    squares = _by_level(after.squares, level_codes)
    whole = judge(bins, base, Counts(sums.sum(axis=0), rows.sum(), squares.sum()))
    if counter.least < counter.greatest and sum(piece.kind == "interval" for piece in whole.bins) == 1:
        findings.append(Finding("one_bin", "flagged", name, say("drift.one_bin", column=quoted(name))))
    return whole, [judge(bins, base, Counts(sums[i], rows[i], squares[i])) for i in shown], findings


def _requirements(options: DriftOptions, whole: dict[str, Stability], by: list[LevelStability]) -> list[Requirement]:
    return [
        Requirement(condition.text, name, level, value := getattr(stability, condition.metric), condition.holds(value))
        for condition in conditions(options.require)
        for level, columns in [(None, whole), *((each.level, each.columns) for each in by)]
        for name, stability in columns.items()
    ]
