"""The questions about predictions that were made elsewhere."""

import math

from foldwise.core.results.scores import EvaluateResult
from foldwise.core.words import say
from foldwise.plot import failures
from foldwise.plot.scored import cutoff_text
from foldwise.plot.wording import metric_name, sentences, short
from foldwise.report import answers, delivery, level_leads, score_tables, standings, study_tables
from foldwise.report.blocks import Remark, Remarks, Section, figures, folded
from foldwise.report.drivers import driver_blocks, leans_on
from foldwise.report.sections.shared import (
    comparison_blocks,
    distrust_section,
    key_metrics_table,
    quality_blocks,
    section,
    weak_spots,
)
from foldwise.report.slider import slider_of


def _best_cutoff(result: EvaluateResult) -> str | None:
    name = standings.front_runner(result)
    cutoffs = result.models[name].cutoffs
    code = next((code for code in ("cost", "ks") if code in cutoffs and not math.isnan(cutoffs[code].threshold)), None)
    return code and say(
        f"report.cutoff.best_{code}",
        name=short(name),
        value=cutoff_text(result, result.models[name], cutoffs[code].threshold),
    )


def evaluate_sections(result: EvaluateResult) -> list[Section]:
    metric, several = standings.leading_metric(result), len(result.models) > 1
    key_metrics = key_metrics_table(result, say("report.table.metrics"), metric, *result.metrics)
    level = standings.weakest_level(result) if result.by or not result.diagnosis else None
    front_runner = say("report.standing.pick", name=short(standings.front_runner(result)), metric=metric_name(metric))
    return [
        section("choice", front_runner, key_metrics) if several else section("choice", say("report.standing.alone")),
        section(
            "quality",
            sentences(standings.standing(result), answers.requirements(result.requirements)),
            say("report.standing.if_unseen"),
            score_tables.requirements_table(result.requirements),
            *quality_blocks(result, key_metrics.title, [] if several else [key_metrics]),
        ),
        section(
            "lead",
            sentences(*standings.leads(result), level_leads.summary(result)) or say("report.lead.none"),
            *comparison_blocks(result, metric),
        ),
        section("fit", say("report.verdict.needs_training")),
        distrust_section(result),
        section(
            "use" if result.task.has_positive else "failures",
            sentences(delivery.flagged(result), _best_cutoff(result), weak_spots(result), level),
            slider_of(result),
            score_tables.cutoffs_table(result),
            score_tables.levels_table(result),
            level_leads.table(result),
            Remarks(say("report.notes"), [Remark(note) for note in failures.failures_of(result).notes]),
            figures(failures.segments_figures(result)),
            study_tables.segments_table(result),
            study_tables.confused_table(result),
            figures(failures.worst_rows_figures(result)),
            folded(say("report.folded.worst"), study_tables.worst_table(result)),
        ),
        *([section("drivers", leans_on(result) or "", *driver_blocks(result))] if result.explanation else []),
    ]
