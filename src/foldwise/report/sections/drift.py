"""The questions about two samples."""

from foldwise.core.results.stability import DriftResult
from foldwise.core.words import say
from foldwise.plot import shifts
from foldwise.plot.digits import count
from foldwise.plot.wording import sentences
from foldwise.report import answers, drift_tables, score_tables
from foldwise.report.blocks import Section, figures, folded
from foldwise.report.sections.shared import distrust_section, section

MOST_BIN_TABLES = 40


def drift_sections(result: DriftResult) -> list[Section]:
    by_bin = shifts.psi_by_bin_figures(result)
    names = shifts.most_moved(result.columns)[:MOST_BIN_TABLES]
    tables = [drift_tables.bins_table(name, result.columns[name]) for name in names]
    sections = [
        section(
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
        sections.append(section("bins", answer, figures(by_bin), folded(say("report.folded.bins"), *tables)))
    if periods := answers.periods(result):
        by_period = figures(shifts.psi_by_period_figures(result))
        sections.append(section("periods", periods, by_period, drift_tables.periods_table(result)))
    return [*sections, distrust_section(result)]
