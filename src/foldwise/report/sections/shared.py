"""What several kinds of page show."""

from foldwise.core.results.common import Result
from foldwise.core.results.scores import EvaluateResult
from foldwise.core.results.selection import SelectResult
from foldwise.core.words import say
from foldwise.plot import choice, classes, ranking, regression
from foldwise.plot.marks import MOST_SERIES
from foldwise.plot.scored import scored_models
from foldwise.plot.wording import short
from foldwise.report import cautions, score_tables, standings
from foldwise.report.blocks import Block, Section, TextTable, figures, folded, present

MOST_FINDINGS = 200


def section(anchor: str, answer: str, *blocks: Block | None) -> Section:
    """The question that the catalogue knows by `anchor`, with those of `blocks` that have something to show."""
    return Section(anchor, say(f"report.question.{anchor}"), answer, present(*blocks))


def key_metrics_table(result: SelectResult | EvaluateResult, title: str, *first: str) -> TextTable:
    return score_tables.metrics_table(title, scored_models(result), [*first, *result.task.key_metrics])


def quality_blocks(result: SelectResult | EvaluateResult, title: str, key_metrics: list[TextTable]) -> list[Block]:
    """The figures of the task, beside any table of `key_metrics`, and then every metric."""
    models = scored_models(result)
    charted = standings.front_runner_first(result, models)[:MOST_SERIES]
    shared = figures(
        key_metrics,
        ranking.roc_figures(result),
        ranking.pr_figures(result),
        ranking.ks_figures(result),
        ranking.gain_figures(result),
        ranking.capture_figures(result),
        ranking.lift_figures(result),
        classes.calibration_figures(result),
        ranking.auc_by_group_figures(result),
        regression.fitted_curve_figures(result),
        regression.predicted_actual_figures(result),
        regression.actual_expected_figures(result),
        regression.residuals_figures(result),
        regression.residual_distribution_figures(result),
    )
    one_each = figures(classes.score_distribution_figures(result), classes.confusion_figures(result))
    return present(
        say("report.first_models", shown=MOST_SERIES, total=len(models)) if len(models) > MOST_SERIES else None,
        *([shared, one_each] if len(models) > 1 else [figures(shared.figures, one_each.figures)]),
        *(score_tables.class_table(name, models) for name in charted if result.task.column_per_class),
        score_tables.costs_table(models),
        *(score_tables.gains_table(name, models) for name in charted[:1]),
        folded(say("report.folded.gains"), *(score_tables.gains_table(name, models) for name in charted[1:])),
        folded(say("report.folded.metrics"), score_tables.metrics_table(title, models)),
    )


def comparison_blocks(result: SelectResult | EvaluateResult, metric: str) -> list[Block]:
    tables = [
        score_tables.comparisons_table(
            result, say(f"report.table.compared_{question}"), [c for c in result.comparisons if c.question == question]
        )
        for question in ("models", "algorithms")
    ]
    drawn = choice.differences_figures(result)
    return present(
        figures([each for each in drawn if each.subject == metric] or drawn[:1]),
        folded(say("report.folded.comparisons"), *tables),
    )


def distrust_section(result: Result) -> Section:
    parts = (cautions.distrust, cautions.at_levels, cautions.notices, cautions.other_checks)
    return section("distrust", cautions.tally(result), *(part(result, MOST_FINDINGS) for part in parts))


def weak_spots(result: SelectResult | EvaluateResult) -> str | None:
    if result.diagnosis is None:
        return None
    if slices := result.diagnosis.slices:
        return say("report.segments.found", rule=short(slices[0].rule))
    return None if result.run.options.get("diagnose") is False else say("report.segments.none")
