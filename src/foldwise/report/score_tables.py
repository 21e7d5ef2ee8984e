"""Tables of what was measured: metrics, classes, cut-offs, gains, comparisons, levels and requirements."""

import math
from collections.abc import Mapping, Sequence

from foldwise.core.results.common import Comparison, Requirement, Result
from foldwise.core.results.scores import Confusion, EvaluateResult, Scores
from foldwise.core.results.selection import SelectResult
from foldwise.core.words import say
from foldwise.plot.digits import alike, beside, count, number, p_value, percent, setting
from foldwise.plot.scored import cutoff_text, scored_models, titled
from foldwise.plot.wording import (
    LONGEST_FULL_NAME,
    estimate_text,
    heading,
    level_name,
    metric_name,
    model_name,
    short,
    term,
)
from foldwise.report.blocks import TextTable

MOST_ROWS = 500
MOST_COST_CLASSES = 20
MOST_PASSED_REQUIREMENTS = 12
# Enough for a value just short of a requirement to look so.
EXACT_DIGITS = 6


def columns(*keys: str) -> list[str]:
    """Headers from the catalogue."""
    return [say(f"report.column.{key}") for key in keys]


def cut_short(total: int, most: int | None) -> list[str]:
    """The note under a table that shows only `most` rows."""
    return [say("report.more_in_json", count=count(total - most))] if most and total > most else []


def metrics_table(title: str, models: Mapping[str, Scores], codes: Sequence[str] | None = None) -> TextTable:
    """Each metric of each model with its interval, and why any is undefined. One that no model has gets no row."""
    measured = list(dict.fromkeys(code for scores in models.values() for code in scores.metrics))
    listed = [code for code in dict.fromkeys(codes or measured) if code in measured]
    reasons: dict[tuple[str, str], dict[str, None]] = {}
    rows = []
    for code in listed:
        estimates = [scores.metrics.get(code) for scores in models.values()]
        defined = any(each and not math.isnan(each.value) for each in estimates)
        wording = "report.reason" if defined else "report.undefined_because"
        if defined:
            rows.append([heading(metric_name(code)), *(estimate_text(each) if each else "" for each in estimates)])
        for each in estimates:
            if each and each.reason:
                reasons.setdefault((wording, short(each.reason, 1500)), {})[metric_name(code)] = None
    notes = [
        heading(say(wording, subjects=say("report.comma").join(names), reason=reason))
        for (wording, reason), names in reasons.items()
    ]
    cutoffs = dict.fromkeys(setting(each.threshold) for each in models.values() if math.isfinite(each.threshold))
    if cutoffs:
        notes.append(say("report.table.at_cutoff", cutoff=say("report.and").join(cutoffs)))
    return TextTable(
        title,
        [*columns("metric"), *(short(name, LONGEST_FULL_NAME) for name in models)],
        "l" + "r" * len(models),
        rows,
        notes=notes,
    )


def class_table(name: str, models: Mapping[str, Scores], most: int | None = MOST_ROWS) -> TextTable:
    classes = models[name].per_class
    rows = [
        [short(label), count(each.rows), *map(estimate_text, (each.precision, each.recall, each.f1))]
        for label, each in list(classes.items())[:most]
    ]
    header = columns("label", "rows") + [heading(metric_name(code)) for code in ("precision", "recall", "f1")]
    return TextTable(
        titled(say("report.table.classes"), name, models), header, "lrrrr", rows, notes=cut_short(len(classes), most)
    )


def costs_table(models: Mapping[str, Scores]) -> TextTable | None:
    """The user's table of costs as it was read, so that one written the wrong way round can be seen."""
    scores = next(iter(models.values()), None)
    if scores is None or scores.costs is None or scores.confusion is None or len(scores.costs) > MOST_COST_CLASSES:
        return None
    labels = [short(label) for label in scores.confusion.labels]
    rows = [[label, *map(setting, costs)] for label, costs in zip(labels, scores.costs, strict=True)]
    notes = [say("classes.table.least")] if len(labels) > 2 and "log_loss" in scores.metrics else []
    header = [say("classes.table.truth"), *labels]
    return TextTable(say("classes.table.title"), header, "l" + "r" * len(labels), rows, notes=notes)


def outcomes(confusion: Confusion, positive: str | None) -> dict[str, float] | None:
    """The four counts of a binary matrix, by name."""
    if positive not in confusion.labels or len(confusion.labels) != 2:
        return None
    yes = confusion.labels.index(positive)
    no, counts = 1 - yes, confusion.counts
    return {"tp": counts[yes][yes], "fp": counts[no][yes], "fn": counts[yes][no], "tn": counts[no][no]}


def cutoffs_table(result: SelectResult | EvaluateResult) -> TextTable:
    """The cut-off in use, and those that are best by each criterion on these same rows."""
    models, rows = scored_models(result), []
    for name, scores in models.items():
        choices = [("used", scores.threshold, math.nan, scores.confusion)]
        choices += [(code, each.threshold, each.value, each.confusion) for code, each in scores.cutoffs.items()]
        for code, threshold, value, confusion in choices:
            if confusion and not math.isnan(threshold) and (counts := outcomes(confusion, result.positive)):
                criterion = say(f"report.criterion.{code}", value=setting(value))
                rows.append(
                    [short(name), criterion, cutoff_text(result, scores, threshold), *map(count, counts.values())]
                )
    first = 0 if len(models) > 1 else 1
    header = columns("model", "criterion", "cutoff", "tp", "fp", "fn", "tn")
    return TextTable(say("report.table.cutoffs"), header[first:], "llrrrrr"[first:], [row[first:] for row in rows])


def gains_table(name: str, models: Mapping[str, Scores]) -> TextTable:
    bands = models[name].gains
    size = max((abs(score) for band in bands for score in (band.score_low, band.score_high)), default=0.0)
    rows = [
        [
            percent(band.depth),
            say("plot.range", low=beside(band.score_low, size), high=beside(band.score_high, size)),
            count(band.rows),
            count(band.positives),
            *(percent(share, aligned=True) for share in (band.rate, band.gain, band.capture)),
            number(band.lift, 3),
        ]
        for band in bands[:MOST_ROWS]
    ]
    header = columns("depth", "scores", "rows", "positives", "rate", "gain", "capture", "lift")
    notes = [say("report.table.gains_note"), *cut_short(len(bands), MOST_ROWS)]
    return TextTable(titled(say("report.table.gains"), name, models), header, "r" * 8, rows, notes=notes)


def comparisons_table(result: Result, title: str, comparisons: Sequence[Comparison]) -> TextTable:
    rows = []
    for each in comparisons[:MOST_ROWS]:
        value, low, high = alike(each.difference, each.low, each.high)
        rows.append(
            [
                heading(metric_name(each.metric)),
                model_name(result, each.a),
                model_name(result, each.b),
                value if math.isnan(each.low) else say("plot.with_interval", value=value, low=low, high=high),
                p_value(each.p_adjusted),
                model_name(result, each.leader) if each.leader else say("report.table.neither"),
                term("method", each.method),
            ]
        )
    header = columns("metric", "first", "second", "difference", "p_adjusted", "leader", "method")
    return TextTable(title, header, "lllrrll", rows, notes=cut_short(len(comparisons), MOST_ROWS))


def levels_table(result: EvaluateResult, most: int | None = MOST_ROWS) -> TextTable:
    """The key metrics at each level of `--by`."""
    measured = {
        code for scores in result.models.values() for code, each in scores.metrics.items() if not math.isnan(each.value)
    }
    codes = [code for code in result.key_metrics if code in measured][:3]
    rows = [
        [level_name(level.level), count(level.rows), short(name)]
        + [estimate_text(scores.metrics[code]) if code in scores.metrics else "" for code in codes]
        for level in result.by
        for name, scores in level.models.items()
    ]
    header, align = (
        columns("level", "rows", "model") + [heading(metric_name(code)) for code in codes],
        "lrl" + "r" * len(codes),
    )
    if len(result.models) == 1:
        header, align, rows = header[:2] + header[3:], align[:2] + align[3:], [row[:2] + row[3:] for row in rows]
    return TextTable(by_title(result), header, align, rows[:most], notes=cut_short(len(rows), most))


def by_title(result: Result) -> str:
    """The title of a table with a row for each level of `--by`."""
    column = result.run.options.get("by", "<array>")
    return say("report.table.levels") if column == "<array>" else say("report.table.by", column=short(column))


def requirements_table(requirements: Sequence[Requirement], most: int | None = MOST_ROWS) -> TextTable:
    """The failures first; the others too, unless they are many."""
    failed, held = [each for each in requirements if not each.holds], [each for each in requirements if each.holds]
    listed = failed + (held if len(held) <= MOST_PASSED_REQUIREMENTS else [])
    rows = [
        [
            short(each.condition),
            short(each.subject)
            if each.level is None
            else say("report.at_level", subject=short(each.subject), level=level_name(each.level)),
            say("plot.undefined") if math.isnan(each.value) else number(each.value, EXACT_DIGITS),
            say("report.requirements.holds" if each.holds else "report.requirements.fails"),
        ]
        for each in listed[:most]
    ]
    header = columns("condition", "subject", "value", "outcome")
    return TextTable(
        say("report.table.requirements"), header, "llrl", rows, range(len(failed)), cut_short(len(listed), most)
    )
