"""Tables of a selection: candidates, coefficients, outer folds, segments, confused pairs and worst rows."""

import math
from collections.abc import Mapping, Sequence

from foldwise.core.losses import LOGARITHM
from foldwise.core.results.common import Result
from foldwise.core.results.diagnosis import Slice
from foldwise.core.results.scores import EvaluateResult
from foldwise.core.results.selection import Candidate, SelectResult
from foldwise.core.words import say
from foldwise.core.words.names import term_label
from foldwise.plot.digits import beside, count, number, p_value, percent
from foldwise.plot.failures import failures_of
from foldwise.plot.wording import LONGEST_FULL_NAME, brief_name, heading, metric_name, model_name, short, term
from foldwise.report import answers
from foldwise.report.blocks import TextTable
from foldwise.report.score_tables import MOST_ROWS, columns, cut_short

MOST_WORST_ROWS = 20
MOST_FEATURES = 30
LONGEST_CELL = 60


def _standing(result: SelectResult, candidate: Candidate) -> str:
    if candidate.status != "ok":
        return term("status", candidate.status)
    if candidate.name in (result.chosen.name, result.best.name):
        mark = say("report.mark.chosen" if candidate.name == result.chosen.name else "report.mark.best")
        if math.isnan(candidate.single_cv):
            return mark
        return say("report.mark.hurdle", mark=mark, single=beside(candidate.single_cv, result.chosen.cv))
    if candidate.standing == "too_noisy":
        return say("report.mark.too_noisy")
    return say("report.mark.tied") if candidate.tied_with_best else ""


def candidates_table(
    result: SelectResult, title: str, candidates: Sequence[Candidate], *, gaps: bool = False
) -> TextTable:
    """Candidates in the order given, then the trivial predictor; under them, why any failed."""
    listed = [*candidates[:MOST_ROWS], result.trivial]
    rows = [
        [
            model_name(result, each.name, LONGEST_FULL_NAME) if gaps else brief_name(result, each.name),
            *(beside(value, result.chosen.cv) for value in (each.cv, each.se, each.train)),
            *([beside(gap, result.chosen.cv) for gap in (each.bias_gap, each.variance_gap)] if gaps else []),
            answers.verdict_name(result, each) if each.verdict and each is not result.trivial else "",
            _standing(result, each),
        ]
        for each in listed
    ]
    numbers = columns("cv", "se", "train", *(("bias_gap", "variance_gap") if gaps else ()))
    failures = {
        short(each.reason, 1000): each.name for each in reversed(listed) if each.status == "failed" and each.reason
    }
    notes: list[str] = [
        say("report.reason", subjects=model_name(result, name), reason=reason) for reason, name in failures.items()
    ]
    notes += filter(None, [answers.blend_hurdle(result)])
    return TextTable(
        say(f"report.table.in_metric_{result.better}", title=title, metric=metric_name(result.metric)),
        [*columns("model"), *numbers, *columns("verdict"), ""],
        "l" + "r" * len(numbers) + "ll",
        rows,
        [at for at, each in enumerate(listed) if each.name == result.chosen.name],
        notes[:10] + cut_short(len(candidates), MOST_ROWS),
    )


def gaps_table(result: SelectResult) -> TextTable:
    """The numbers behind the verdict."""
    chosen, reference, drift = result.chosen, result.diagnosis.reference, result.diagnosis.drift
    values = (reference.value, chosen.train, chosen.cv, chosen.bias_gap, chosen.variance_gap)
    note = say(
        "report.gaps.note",
        source=say(f"report.gaps.source.{reference.source}"),
        tolerance=beside(result.diagnosis.tolerance, chosen.cv),
    )
    header = columns("reference", "train", "cv", "bias_gap", "variance_gap")
    return TextTable(
        say("report.gaps.title", metric=metric_name(result.metric)),
        header,
        "r" * 5,
        [[beside(value, chosen.cv) for value in values]],
        notes=[note, *([say("report.gaps.drift", drift=beside(drift, chosen.cv))] if drift > 0 else [])],
    )


def coefficients_table(result: SelectResult) -> TextTable:
    """The saved model's coefficients, with a column for each class where it has several sets."""
    coefficients, intercept = result.model.coefficients or {}, result.model.intercept
    by_class = any(isinstance(each, Mapping) for each in coefficients.values())
    sets = (
        dict(list(coefficients.items())[:MOST_FEATURES])
        if by_class
        else {say("report.column.coefficient"): coefficients}
    )
    names = list(next(iter(sets.values())))
    rows = [
        [short(term_label(name, result.model.features)), *(_loose(each.get(name)) for each in sets.values())]
        for name in names[:MOST_ROWS]
    ]
    if rows and intercept is not None:
        intercepts = [*intercept.values()] if isinstance(intercept, Mapping) else intercept if by_class else [intercept]
        rows.insert(0, [say("report.table.intercept"), *map(_loose, intercepts[: len(sets)])])
    header = [*columns("feature"), *map(short, sets)]
    of_logarithm = result.run.options.get("transform") or result.model.link == LOGARITHM.name
    of_rate = [say("losses.of_rate", column=short(result.model.exposure))] if result.model.exposure and rows else []
    return TextTable(
        say("report.table.coefficients_of_log" if of_logarithm else "report.table.coefficients"),
        header,
        "l" + "r" * len(sets),
        rows,
        notes=of_rate + cut_short(len(names), MOST_ROWS),
    )


def _loose(value: float | None) -> str:
    """A number from an untyped part of the JSON, where NaN has become null."""
    return number(math.nan if value is None else value)


def nested_table(result: SelectResult) -> TextTable:
    folds = zip(result.nested.choices, result.nested.scores, strict=True) if result.nested else ()
    rows = [[str(at), model_name(result, name), number(score)] for at, (name, score) in enumerate(folds, 1)]
    header = [*columns("outer_fold", "model"), heading(metric_name(result.metric))]
    return TextTable(say("report.nested.title"), header, "rlr", rows[:MOST_ROWS], notes=cut_short(len(rows), MOST_ROWS))


def segments_table(result: Result) -> TextTable:
    """A run of the first release held its segments against all other rows, and gave them no kind."""
    slices = failures_of(result).slices
    kinds = all(each.kind for each in slices)
    rows = [
        [
            short(each.rule, LONGEST_FULL_NAME),
            *([say(f"report.segments.{each.kind}"), _bias(each)] if kinds else []),
            count(each.rows),
            number(each.loss, 3),
            number(each.expected_loss if kinds else each.other_loss, 3),
            percent(each.error_share, aligned=True),
            *([] if kinds else [percent(each.excess_share, aligned=True)]),
            p_value(each.p_value),
        ]
        for each in slices
    ]
    title = say("report.table.segments")
    if not kinds:
        header = columns("segment", "rows", "loss", "other_loss", "error_share", "excess_share", "p")
        return TextTable(title, header, "lrrrrrr", rows, notes=[say("report.table.segments_plain_note")])
    header = columns("segment", "kind", "bias", "rows", "loss", "expected_loss", "error_share", "p")
    return TextTable(title, header, "llrrrrrr", rows, notes=[say("report.table.segments_note")])


def _bias(segment: Slice) -> str:
    if segment.kind != "biased":
        return ""
    bias = say(f"report.segments.too_{segment.side}") if segment.side else number(segment.bias, 3)
    return bias if segment.label is None else say("report.segments.of_class", bias=bias, label=short(segment.label))


def confused_table(result: SelectResult | EvaluateResult) -> TextTable | None:
    if result.task.has_positive:  # The confusion matrix has both of its mistakes.
        return None
    rows = [
        [short(each.actual), short(each.predicted), count(each.rows), percent(each.error_share, aligned=True)]
        for each in failures_of(result).confused
    ]
    return TextTable(say("report.table.confused"), columns("actual", "predicted", "rows", "error_share"), "llrr", rows)


def worst_table(result: Result) -> TextTable:
    worst = failures_of(result).worst_rows[:MOST_WORST_ROWS]
    names = list(worst[0].features)[:MOST_FEATURES] if worst else []
    rows = [
        [str(row.line), short(row.actual, LONGEST_CELL), short(row.predicted, LONGEST_CELL), number(row.loss, 3)]
        + [short(row.features.get(name) or "", LONGEST_CELL) for name in names]
        for row in worst
    ]
    header = columns("line", "actual", "predicted", "loss") + [short(name, LONGEST_CELL) for name in names]
    title = say("report.table.worst" if isinstance(result, SelectResult) else "report.table.largest_losses")
    return TextTable(title, header, "rllr" + "l" * len(names), rows, notes=[say("report.table.worst_note")])
