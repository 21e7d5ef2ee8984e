"""The questions about two samples, or about a run and new rows."""

from dataclasses import replace

from foldwise.core.results.stability import DriftResult
from foldwise.core.words import say
from foldwise.plot import shifts
from foldwise.plot.digits import count
from foldwise.plot.monitoring import metric_by_level_figures, shift_effects_figures
from foldwise.plot.wording import sentences
from foldwise.report import answers, drift_tables, monitoring, overview, score_tables
from foldwise.report.blocks import Block, Overview, Section, figures, folded, present
from foldwise.report.sections.shared import distrust_section, section

MOST_BIN_TABLES = 40
MOST_LEVELS_WITH_BINS = 24


def _judged(result: DriftResult) -> DriftResult:
    """Without the dates that only moved on with time."""
    names = shifts.judged_columns(result)
    by = [replace(level, columns={name: level.columns[name] for name in names}) for level in result.by]
    return replace(result, columns={name: result.columns[name] for name in names}, by=by)


def _moved(result: DriftResult) -> list[str | None]:
    if (run := result.monitoring) is None:
        return [answers.drift(_judged(result))]
    return [monitoring.score_answer(result, run), monitoring.columns_answer(result, run)]


def drift_first_screen(result: DriftResult) -> Overview:
    plain = overview.drift_overview(_judged(result))
    return plain if result.monitoring is None else monitoring.monitoring_overview(result, result.monitoring, plain)


def drift_summary(result: DriftResult) -> tuple[list[str | None], list[Block]]:
    """The sentences and tables of the terminal."""
    metric = monitoring.metric_answer(result.monitoring) if result.monitoring else None
    return [
        *_moved(result),
        answers.periods(_judged(result)),
        metric,
        answers.requirements(result.requirements),
    ], present(
        drift_tables.psi_table(result, None),
        drift_tables.periods_table(_judged(result), None),
        monitoring.performance_table(result.monitoring, None),
        score_tables.requirements_table(result.requirements, None),
    )


def drift_sections(result: DriftResult) -> list[Section]:
    judged = _judged(result)
    by_bin = shifts.psi_by_bin_figures(judged)
    tables = [drift_tables.bins_table(name, result.columns[name]) for name in shifts.in_order(result)[:MOST_BIN_TABLES]]
    sections = [
        section(
            "moved",
            sentences(*_moved(result), answers.requirements(result.requirements)),
            figures(shifts.psi_by_column_figures(result), shift_effects_figures(result)),
            drift_tables.psi_table(result),
            say("report.drift.p_value"),
            score_tables.requirements_table(result.requirements),
        )
    ]
    if by_bin:
        answer = say("report.drift.bins", shown=len(by_bin), total=count(len(result.columns)))
        sections.append(section("bins", answer, figures(by_bin), folded(say("report.folded.bins"), *tables)))
    if periods := answers.periods(judged):
        by_period = figures(shifts.psi_by_period_figures(result))
        sections.append(section("periods", periods, by_period, drift_tables.periods_table(judged), _level_bins(judged)))
    if result.monitoring and (metric := monitoring.metric_answer(result.monitoring)):
        by_level = figures(metric_by_level_figures(result))
        blocks = present(by_level, monitoring.performance_table(result.monitoring))
        sections.append(Section("performance", say("monitor.question"), metric, blocks))
    return [*sections, distrust_section(result)]


def _level_bins(result: DriftResult) -> Block:
    """At each level, the bins of the score and of the column that moved most. Of many levels, those that moved most."""
    drawn = {level.level: shifts.columns_shown_at(result, level) for level in result.by}
    peaks = {
        level.level: max(level.columns[name].psi for name in drawn[level.level])
        for level in result.by
        if drawn[level.level]
    }
    kept = set(sorted(peaks, key=lambda level: -peaks[level])[:MOST_LEVELS_WITH_BINS])
    pairs = [(level, name) for level in result.by if level.level in kept for name in drawn[level.level]]
    return folded(
        say("monitor.level_bins"),
        shifts.largest_only(len(kept), len(peaks)),
        figures(shifts.level_bins_figure(level, name) for level, name in pairs),
        *(drift_tables.bins_table(shifts.at_level(name, level.level), level.columns[name]) for level, name in pairs),
    )
