"""The seven questions about a selection."""

from foldwise.core.results.selection import SelectResult
from foldwise.core.words import say
from foldwise.plot import choice, error_terms, failures, fit, shifts
from foldwise.plot.digits import count, fixed, number, setting
from foldwise.plot.wording import heading, metric_name, sentences
from foldwise.report import answers, cautions, delivery, score_tables, scorecard, standings, study_tables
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
from foldwise.report.usage import usage_blocks
from foldwise.report.validator_tables import coefficient_blocks, levels_table, samples_table


def select_sections(result: SelectResult) -> list[Section]:
    return [each(result) for each in (_choice, _quality, _lead, _fit, distrust_section, _failures, _work)]


def _choice(result: SelectResult) -> Section:
    every = study_tables.candidates_table(result, say("report.table.candidates"), choice.ranked(result), gaps=True)
    return section(
        "choice",
        sentences(answers.choice(result), answers.nested_choice(result)),
        figures(choice.leaderboard_figures(result), choice.split_figures(result)),
        study_tables.candidates_table(result, say("plot.leaderboard.title"), choice.finalists(result)),
        folded(say("report.folded.candidates", count=count(len(result.candidates))), every),
        folded(say("report.folded.coefficients"), *coefficient_blocks(result)),
        study_tables.nested_table(result),
        *scorecard.card_blocks(result),
    )


def _quality(result: SelectResult) -> Section:
    title = say("report.table.test" if result.test else "report.table.out_of_fold")
    alarms = (each.message for each in cautions.alarms(result))
    return section(
        "quality",
        sentences(*alarms, answers.headline(result), answers.beside_trivial(result)),
        delivery.calibration(result),
        sentences(answers.optimism(result), None if result.test else say("report.headline.flattered")),
        samples_table(result),
        *quality_blocks(result, title, [key_metrics_table(result, title, result.metric)]),
        delivery.intervals(result),
        delivery.coverage_table(result),
    )


def _lead(result: SelectResult) -> Section:
    answer = sentences(
        *standings.leads(result), standings.rivals(result), scorecard.card_cost(result), _baseline(result)
    )
    return section("lead", answer or say("report.lead.none"), *comparison_blocks(result, result.metric))


def _baseline(result: SelectResult) -> str | None:
    reference = result.diagnosis.reference
    if reference.source != "user":
        return None
    facts = {"metric": metric_name(result.metric), "baseline": setting(reference.value), "cv": number(result.chosen.cv)}
    return say("report.lead.baseline", **facts)


def _fit(result: SelectResult) -> Section:
    verdict = say("report.verdict.named", verdict=heading(answers.verdict_name(result)))
    curves = [*fit.validation_curve_figures(result), *fit.coefficient_path_figures(result)]
    leader = next((each.family for each in (result.chosen, *choice.finalists(result)) if not each.is_blend), None)
    return section(
        "fit",
        sentences(verdict, answers.verdict(result), answers.more_data(result)),
        study_tables.gaps_table(result) if answers.has_gaps(result) else None,
        figures(
            fit.learning_curve_figures(result),
            error_terms.bias_variance_figures(result),
            error_terms.bias_variance_curve_figures(result),
            [each for each in curves if each.subject == leader],
        ),
        folded(say("report.folded.curves"), figures(each for each in curves if each.subject != leader)),
        Remarks(say("report.notes"), [Remark(note) for note in result.diagnosis.notes]),
    )


def _failures(result: SelectResult) -> Section:
    slider = slider_of(result)
    return section(
        "use" if result.task.has_positive else "failures",
        sentences(answers.cutoff(result), weak_spots(result), _stability(result)),
        slider,
        _slider_warning(result) if slider and result.test else None,
        score_tables.cutoffs_table(result),
        levels_table(result),
        figures(failures.segments_figures(result)),
        study_tables.segments_table(result),
        study_tables.confused_table(result),
        figures(failures.worst_rows_figures(result), shifts.psi_by_bin_figures(result)),
        _empty_bins(result),
        folded(say("report.folded.worst"), study_tables.worst_table(result)),
        answers.tried_in_vain(result),
        answers.next_steps(result),
    )


def _stability(result: SelectResult) -> str | None:
    if not result.stability or not result.stability.band:
        return None
    psi, band = fixed(result.stability.psi), shifts.band_text(result.stability)
    return say("report.stability", subject=shifts.compared_in(result), psi=psi, band=band)


def _empty_bins(result: SelectResult) -> str | None:
    bins = result.stability.bins if result.stability else []
    return None if all(each.reference_count and each.current_count for each in bins) else say("report.empty_bins")


def _slider_warning(result: SelectResult) -> str:
    tuned = result.threshold.source in ("cost", "metric", "flag_rate")
    return sentences(say("report.cutoff.tuned_here"), None if tuned else say("report.cutoff.tune_fairly"))


def _work(result: SelectResult) -> Section:
    return section(
        "work",
        leans_on(result) or say("explanation.absent"),
        *driver_blocks(result),
        *scorecard.card_usage(result),
        *usage_blocks(result),
    )
