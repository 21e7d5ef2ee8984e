"""The body of the page: each question, its answer, and the evidence."""

import math

from foldwise.core.results.common import Result
from foldwise.core.results.scores import EvaluateResult
from foldwise.core.results.selection import SelectResult
from foldwise.core.results.stability import DriftResult
from foldwise.core.words import say
from foldwise.plot import choice, classes, error_terms, failures, fit, ranking, regression, shifts
from foldwise.plot.digits import count, fixed, number, setting
from foldwise.plot.marks import MOST_SERIES
from foldwise.plot.scored import cutoff_text, scored_models
from foldwise.plot.wording import heading, metric_name, sentences, short
from foldwise.report import answers, cautions, delivery, drift_tables, score_tables, standings, study_tables
from foldwise.report.blocks import Block, Remark, Remarks, Section, TextTable, figures, folded, present
from foldwise.report.drivers import drivers_sections
from foldwise.report.slider import slider_of

MOST_FINDINGS = 200
MOST_BIN_TABLES = 40


def _section(anchor: str, answer: str, *blocks: Block | None) -> Section:
    return Section(anchor, say(f"report.question.{anchor}"), answer, present(*blocks))


def _key_metrics(result: SelectResult | EvaluateResult, title: str, *first: str) -> TextTable:
    return score_tables.metrics_table(title, scored_models(result), [*first, *result.task.key_metrics])


def _quality(result: SelectResult | EvaluateResult, title: str, key_metrics: list[TextTable]) -> list[Block]:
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


def _comparisons(result: SelectResult | EvaluateResult, metric: str) -> list[Block]:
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


def _distrust(result: Result) -> Section:
    parts = (cautions.distrust, cautions.at_levels, cautions.notices, cautions.other_checks)
    return _section("distrust", cautions.tally(result), *(part(result, MOST_FINDINGS) for part in parts))


def _baseline(result: SelectResult) -> str | None:
    reference = result.diagnosis.reference
    if reference.source != "user":
        return None
    facts = {"metric": metric_name(result.metric), "baseline": setting(reference.value), "cv": number(result.chosen.cv)}
    return say("report.lead.baseline", **facts)


def _weak_spots(result: SelectResult | EvaluateResult) -> str | None:
    if result.diagnosis is None:
        return None
    if slices := result.diagnosis.slices:
        return say("report.segments.found", rule=short(slices[0].rule))
    return None if result.run.options.get("diagnose") is False else say("report.segments.none")


def _stability(result: SelectResult) -> str | None:
    if not result.stability or not result.stability.band:
        return None
    psi, band = fixed(result.stability.psi), shifts.band_text(result.stability)
    return say("report.stability", subject=shifts.compared_in(result), psi=psi, band=band)


def _slider_warning(result: SelectResult) -> str:
    tuned = result.threshold.source in ("cost", "metric", "flag_rate")
    return sentences(say("report.cutoff.tuned_here"), None if tuned else say("report.cutoff.tune_fairly"))


def select_sections(result: SelectResult) -> list[Section]:
    every = study_tables.candidates_table(result, say("report.table.candidates"), choice.ranked(result), gaps=True)
    verdict = say("report.verdict.named", verdict=heading(answers.verdict_name(result)))
    scores_title = say("report.table.test" if result.test else "report.table.out_of_fold")
    slider = slider_of(result)
    return [
        _section(
            "choice",
            sentences(answers.choice(result), answers.nested_choice(result)),
            figures(choice.leaderboard_figures(result), choice.split_figures(result)),
            study_tables.candidates_table(result, say("plot.leaderboard.title"), choice.finalists(result)),
            folded(say("report.folded.candidates", count=count(len(result.candidates))), every),
            folded(say("report.folded.coefficients"), study_tables.coefficients_table(result)),
            study_tables.nested_table(result),
        ),
        _section(
            "quality",
            sentences(
                *(each.message for each in cautions.alarms(result)),
                answers.headline(result),
                answers.beside_trivial(result),
            ),
            delivery.calibration(result),
            sentences(answers.optimism(result), None if result.test else say("report.headline.flattered")),
            *_quality(result, scores_title, [_key_metrics(result, scores_title, result.metric)]),
            delivery.intervals(result),
            delivery.coverage_table(result),
        ),
        _section(
            "lead",
            sentences(*standings.leads(result), standings.rivals(result), _baseline(result)) or say("report.lead.none"),
            *_comparisons(result, result.metric),
        ),
        _section(
            "fit",
            sentences(verdict, answers.verdict(result), answers.more_data(result)),
            study_tables.gaps_table(result) if answers.has_gaps(result) else None,
            Remarks(say("report.notes"), [Remark(note) for note in result.diagnosis.notes]),
            figures(
                fit.learning_curve_figures(result),
                error_terms.bias_variance_figures(result),
                error_terms.bias_variance_curve_figures(result),
                fit.validation_curve_figures(result),
                fit.coefficient_path_figures(result),
            ),
        ),
        _distrust(result),
        _section(
            "use" if result.task.has_positive else "failures",
            sentences(answers.cutoff(result), _weak_spots(result), _stability(result)),
            slider,
            _slider_warning(result) if slider and result.test else None,
            score_tables.cutoffs_table(result),
            figures(failures.segments_figures(result)),
            study_tables.segments_table(result),
            study_tables.confused_table(result),
            figures(failures.worst_rows_figures(result), shifts.psi_by_bin_figures(result)),
            cautions.on_psi(result),
            folded(say("report.folded.worst"), study_tables.worst_table(result)),
            answers.tried_in_vain(result),
            answers.next_steps(result),
        ),
        *drivers_sections(result),
    ]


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
    key_metrics = _key_metrics(result, say("report.table.metrics"), metric, *result.metrics)
    level = standings.weakest_level(result) if result.by or not result.diagnosis else None
    front_runner = say("report.standing.pick", name=short(standings.front_runner(result)), metric=metric_name(metric))
    return [
        _section("choice", front_runner, key_metrics) if several else _section("choice", say("report.standing.alone")),
        _section(
            "quality",
            sentences(standings.standing(result), answers.requirements(result.requirements)),
            say("report.standing.if_unseen"),
            score_tables.requirements_table(result.requirements),
            *_quality(result, key_metrics.title, [] if several else [key_metrics]),
        ),
        _section("lead", sentences(*standings.leads(result)) or say("report.lead.none"), *_comparisons(result, metric)),
        _section("fit", say("report.verdict.needs_training")),
        _distrust(result),
        _section(
            "use" if result.task.has_positive else "failures",
            sentences(delivery.flagged(result), _best_cutoff(result), _weak_spots(result), level),
            slider_of(result),
            score_tables.cutoffs_table(result),
            score_tables.levels_table(result),
            Remarks(say("report.notes"), [Remark(note) for note in failures.failures_of(result).notes]),
            figures(failures.segments_figures(result)),
            study_tables.segments_table(result),
            study_tables.confused_table(result),
            figures(failures.worst_rows_figures(result)),
            folded(say("report.folded.worst"), study_tables.worst_table(result)),
        ),
        *drivers_sections(result),
    ]


def drift_sections(result: DriftResult) -> list[Section]:
    by_bin = shifts.psi_by_bin_figures(result)
    names = shifts.most_moved(result.columns)[:MOST_BIN_TABLES]
    tables = [drift_tables.bins_table(name, result.columns[name]) for name in names]
    sections = [
        _section(
            "moved",
            sentences(answers.drift(result), answers.requirements(result.requirements)),
            figures(shifts.psi_by_column_figures(result)),
            drift_tables.psi_table(result),
            say("report.drift.p_value"),
            score_tables.requirements_table(result.requirements),
        )
    ]
    if by_bin:
        answer = say("report.drift.bins", shown=len(by_bin), total=count(len(result.columns)))
        sections.append(_section("bins", answer, figures(by_bin), folded(say("report.folded.bins"), *tables)))
    if periods := answers.periods(result):
        by_period = figures(shifts.psi_by_period_figures(result))
        sections.append(_section("periods", periods, by_period, drift_tables.periods_table(result)))
    return [*sections, _distrust(result)]
