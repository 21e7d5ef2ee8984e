"""From the counted columns to the result: each column's index, at each level, and the gate."""

from collections.abc import Mapping, Sequence

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.findings import Finding
from foldwise.core.options.drift import DriftOptions
from foldwise.core.options.values import conditions, names
from foldwise.core.results.common import Requirement, Run
from foldwise.core.results.stability import DriftResult, LevelStability, Stability
from foldwise.core.words import listing, say
from foldwise.core.words.names import level_label
from foldwise.data.cells.spelling import matching_names, quoted
from foldwise.data.table import merged_finding
from foldwise.workflows.drift.calendar import follows_the_calendar
from foldwise.workflows.drift.counting import MAX_LEVELS, ColumnCounter, Sizes, Tallies, refuse_too_many_cells
from foldwise.workflows.drift.identifiers import is_identifier
from foldwise.workflows.drift.levels import DriftLevels
from foldwise.workflows.drift.stability import MISSING, Bin, Counts, interval_bins, judge, stability_findings, undefined


def judged(
    run: Run,
    options: DriftOptions,
    counters: Sequence[ColumnCounter],
    levels: DriftLevels | None,
    found: Sequence[Finding],
) -> DriftResult:
    """The result, whose findings begin with those already `found`."""
    before, after = counters[-1].before.sizes, counters[-1].after.sizes
    compared, unjudged, noticed = _without_identifiers(counters, options)
    refuse_too_many_cells(compared)
    findings = [*found, *noticed, *(levels.findings if levels else ())]
    shown, calendar = _shown_levels(levels, after), []
    whole = dict(unjudged)
    by_level = {name: dict.fromkeys(shown.values(), stability) for name, stability in unjudged.items()}
    # A column that was asked for is held to the gate, and so is one that would leave the gate empty.
    may_spare = options.columns is None
    dates = [each for each in compared if may_spare and follows_the_calendar(each, levels)]
    for counter in compared:
        name = counter.name
        whole[name], by_level[name], noticed = _judge_column(counter, shown, levels)
        if counter in dates and len(dates) < len(compared):
            calendar.append(name)
            findings.append(Finding("later_dates", "flagged", name, say("drift.later_dates", column=quoted(name))))
        else:
            findings += [*noticed, *stability_findings(name, whole[name], by_level[name])]
    findings += _levels_without_rows(levels, shown, before, after)
    by = [
        LevelStability(level, int(after.rows[at]), {name: by_level[name][level] for name in whole})
        for at, level in shown.items()
    ]
    return DriftResult(
        run=run,
        findings=findings,
        rows={"reference": int(before.rows.sum()), "current": int(after.rows.sum())},
        columns=whole,
        by=by,
        against=levels.against if levels else None,
        against_reason=levels.reason if levels else None,
        requirements=_requirements(options, whole, by, levels.vanished if levels else [], calendar),
        periods=levels.are_periods if levels else None,
        calendar=calendar,
    )


def _without_identifiers(
    counters: Sequence[ColumnCounter], options: DriftOptions
) -> tuple[list[ColumnCounter], dict[str, Stability], list[Finding]]:
    """The columns to compare, those that stay in the result without a PSI, and a finding for each of the rest too.

    An identifier leaves the result, and so the gate, unless it was asked for or nothing else would be left.
    """
    coded = names(options.categorical)
    found = [each for each in counters if not matching_names(each.name, coded) and is_identifier(each)]
    is_wanted = options.columns is not None or len(found) == len(counters)
    compared, unjudged, findings = [], {}, []
    for counter in counters:
        name, is_found = counter.name, any(counter is each for each in found)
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


def _shown_levels(levels: DriftLevels | None, after: Sizes) -> dict[int, str]:
    """By position. A level whose rows all have weight 0 is shown, but rows with no level only if some count."""
    if levels is None:
        return {}
    return dict(enumerate(levels.names if after.rows[len(levels.names) - 1] else levels.names[:-1]))


def _levels_without_rows(
    levels: DriftLevels | None, shown: Mapping[int, str], before: Sizes, after: Sizes
) -> list[Finding]:
    if levels is None:
        return []
    lacking = [
        n for at, n in shown.items() if not after.rows[at] or (levels.against == "level" and not before.rows[at])
    ]
    message = say("drift.empty_level", levels=listing(map(level_label, lacking)))
    return [Finding("empty_level", "flagged", levels.column, message, {"levels": lacking})] if lacking else []


def _judge_column(
    counter: ColumnCounter,
    shown: Mapping[int, str],
    levels: DriftLevels | None,
) -> tuple[Stability, dict[str, Stability], list[Finding]]:
    """The column's stability over all current rows and at each shown level, and what its bins call for saying."""
    findings, dates = [], counter.kind == "date"
    if counter.edges is None:
        labels = counter.spellings.labels()
        bins, bin_of = [MISSING, *(Bin("level", label) for label in labels.names)], labels.codes + 1
        findings += [merged_finding(counter.name, labels)] if labels.merged else []
    else:
        bins = interval_bins(counter.edges.whole, dates)
        bin_of = np.arange(len(bins))
    old, new = counter.before, counter.after
    old_sums, new_sums = old.common.merged(bin_of), new.common.merged(bin_of)
    base, by_level = _counts(old_sums, old, slice(None)), {}
    for at, level in shown.items():
        here = slice(at, at + 1)
        if levels is None or levels.against == "whole":
            by_level[level] = judge(bins, base, _counts(new_sums, new, here))
        elif counter.edges is None or not counter.edges.by_level:
            by_level[level] = judge(bins, _counts(old_sums, old, here), _counts(new_sums, new, here))
        else:
            own = interval_bins(counter.edges.by_level[at], dates)
            first, second = (side.own.leading(len(own)) for side in (old, new))
            by_level[level] = judge(own, _counts(first, old, here), _counts(second, new, here))
    return judge(bins, base, _counts(new_sums, new, slice(None))), by_level, findings


def _counts(sums: Floats, tallies: Tallies, levels: slice) -> Counts:
    rows, squares = tallies.sizes.rows[levels].sum(), tallies.sizes.squares[levels].sum()
    return Counts(sums[levels].sum(axis=0), rows, squares, *tallies.extent(levels))


def _requirements(
    options: DriftOptions, whole: dict[str, Stability], by: list[LevelStability], vanished: list[str], spared: list[str]
) -> list[Requirement]:
    parts = [(None, whole), *((each.level, each.columns) for each in by)]
    parts += [(level, dict.fromkeys(whole, undefined(say("drift.no_rows")))) for level in vanished]
    return [
        Requirement(condition.text, name, level, value := getattr(stability, condition.metric), condition.holds(value))
        for condition in conditions(options.require)
        for level, columns in parts
        for name, stability in columns.items()
        if name not in spared
    ]
