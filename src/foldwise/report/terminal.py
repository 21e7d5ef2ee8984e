"""A result as text: a short verdict and a table. Users' text is never read as markup, and no number is ever cut."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from foldwise.core.results.common import Result
from foldwise.core.results.rounds import CompareResult
from foldwise.core.results.scores import EvaluateResult
from foldwise.core.results.selection import SelectResult
from foldwise.core.results.stability import DriftResult
from foldwise.core.words import say
from foldwise.plot.choice import finalists
from foldwise.plot.scored import scored_models
from foldwise.plot.wording import sentences, shown, term
from foldwise.report import (
    answers,
    brief,
    cautions,
    delivery,
    level_leads,
    rounds,
    score_tables,
    scorecard,
    standings,
)
from foldwise.report.blocks import Block, Remarks, TextTable, present
from foldwise.report.drivers import leans_on
from foldwise.report.sections.drift import drift_summary
from foldwise.report.study_tables import candidates_table, segments_table
from foldwise.report.validator_tables import levels_table, samples_table

MOST_FINDINGS = 12
MOST_NOTICES = 6
MOST_CLASSES = 30
CLASS_AVERAGES = ("macro_", "micro_", "weighted_")
# A wider cell leaves the other rows alone: first in its row it takes a line, and elsewhere it pushes its row right.
WIDEST = 64
INDENT = 2
GUTTER = "  "


def _select(result: SelectResult) -> tuple[list[str | None], list[Block]]:
    trust, fit = brief.trust_card(result), answers.fit_in_brief(result)
    opening = [
        *(each.message for each in cautions.alarms(result)),
        answers.choice(result),
        brief.quality_sentence(result),
        brief.in_practice(result),
        answers.optimism(result),
        standings.against_champion(result),
        sentences(say("terminal.trust", answer=trust.value), trust.detail),
        fit and sentences(say("terminal.verdict", verdict=answers.verdict_name(result)), fit),
        leans_on(result, with_values=False),
        answers.nested_choice(result),
        delivery.intervals(result),
        delivery.calibration(result),
        answers.cutoff(result),
        *scorecard.card_lines(result),
        answers.tried_in_vain(result),
    ]
    key_metrics = [result.metric, *result.task.key_metrics]
    return opening, present(
        cautions.further_distrust(result, MOST_FINDINGS),
        cautions.notices(result, MOST_NOTICES),
        score_tables.metrics_table(say("report.table.test"), scored_models(result), key_metrics)
        if result.test
        else None,
        levels_table(result, None),
        samples_table(result),
        score_tables.costs_table(scored_models(result)),
        candidates_table(result, say("plot.leaderboard.title"), finalists(result)),
        scorecard.kept_table(result),
        scorecard.dropped_table(result, MOST_FINDINGS),
        answers.next_steps(result),
    )


def _evaluate(result: EvaluateResult) -> tuple[list[str | None], list[Block]]:
    models = result.models
    bands = [
        say("terminal.ks_band", band=term("ks_band", scores.ks_band))
        for name, scores in models.items()
        if scores.ks_band and not scores.lists and name == standings.front_runner(result)
    ]
    opening = [standings.standing(result), *bands, *standings.leads(result), level_leads.summary(result)]
    opening += [answers.requirements(result.requirements), delivery.flagged(result), leans_on(result)]
    if result.diagnosis is not None:
        opening += [None if result.diagnosis.slices else say("report.segments.none"), *result.diagnosis.notes]
    measured = [code for each in models.values() for code in each.metrics]
    averages = {code for code in measured if code.startswith(CLASS_AVERAGES) and result.task.has_positive}
    scores = score_tables.metrics_table(say("report.table.metrics"), models, [c for c in measured if c not in averages])
    return opening, present(
        cautions.distrust(result, MOST_FINDINGS),
        cautions.notices(result, MOST_NOTICES),
        replace(scores, notes=[*scores.notes, *([say("terminal.averages")] if averages else [])]),
        *(score_tables.class_table(name, models, MOST_CLASSES) for name in models if result.task.column_per_class),
        score_tables.costs_table(models),
        score_tables.cutoffs_table(result),
        score_tables.levels_table(result, None),
        level_leads.table(result, None),
        segments_table(result),
        cautions.at_levels(result, MOST_FINDINGS),
        score_tables.requirements_table(result.requirements, None),
    )


def _drift(result: DriftResult) -> tuple[list[str | None], list[Block]]:
    opening, tables = drift_summary(result)
    return opening, present(*tables, cautions.distrust(result, MOST_FINDINGS), cautions.notices(result, MOST_NOTICES))


def _write(console: Console, text: Text, indent: int = 0) -> None:
    """Prose is wrapped for a person, and left on one line for a program."""
    if console.is_terminal:
        console.print(Padding.indent(text, indent))
    else:
        console.print(Text(" " * indent) + text, soft_wrap=True)


def _column_runs(widths: Sequence[int], room: float) -> Iterator[list[int]]:
    """Columns in runs that fit the screen, each beginning with the first column again."""
    run = [0]
    for at in range(1, len(widths)):
        too_wide = sum(widths[column] + len(GUTTER) for column in run) + widths[at] > room
        if too_wide and len(run) > 1 and at < len(widths) - 1:
            yield run
            run = [0]
        run.append(at)
    yield run


def _write_table(console: Console, table: TextTable) -> None:
    # Rich's own tables shorten cells to fit, numbers too.
    lines = [[shown(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max((n for n in map(cell_len, column) if n <= WIDEST), default=0) for column in zip(*lines, strict=True)]
    marked = {at + 1 for at in table.marked}
    for run in _column_runs(widths, console.width - INDENT if console.is_terminal else float("inf")):
        text = Text()
        for at, line in enumerate(lines):
            spaces = {column: " " * (widths[column] - cell_len(line[column])) for column in run}
            cells = [spaces[c] + line[c] if table.align[c] == "r" else line[c] + spaces[c] for c in run]
            if cell_len(line[run[0]]) > WIDEST and len(run) > 1:
                cells[0] += "\n" + " " * (INDENT + widths[run[0]])
            style = "dim" if not at else "bold" if at in marked else ""
            text.append((" " * INDENT + GUTTER.join(cells)).rstrip() + "\n", style)
        console.print(text, soft_wrap=True, end="")
    for note in table.notes:
        _write(console, Text(shown(note), "dim"), INDENT)


def _write_remarks(console: Console, remarks: Remarks) -> None:
    for position, remark in enumerate(remarks.items, 1):
        bullet = f"{position}." if remarks.numbered else "-"
        text = Text.assemble(
            f"{bullet} {shown(remark.text)}", (f" [{shown(remark.code)}]" if remark.code else "", "dim")
        )
        _write(console, text, INDENT)


def print_result(result: Result, console: Console) -> None:
    """Write the answer in the current language."""
    match result:
        case SelectResult():
            opening, blocks = _select(result)
        case EvaluateResult():
            opening, blocks = _evaluate(result)
        case DriftResult():
            opening, blocks = _drift(result)
        case CompareResult():
            opening, blocks = rounds.summary(result)
        case _:
            raise TypeError(f"Not a result: {type(result).__name__}")
    _write(console, Text(shown(answers.context(result)), "dim"))
    console.print()
    for at, sentence in enumerate(filter(None, opening)):
        _write(console, Text(shown(sentence), "" if at else "bold"))
    for block in blocks:
        assert isinstance(block, TextTable | Remarks)
        console.print()
        warning = isinstance(block, Remarks) and block.tone == "warn"
        _write(console, Text(shown(block.title), "bold yellow" if warning else "bold"))
        if isinstance(block, TextTable):
            _write_table(console, block)
        else:
            _write_remarks(console, block)
