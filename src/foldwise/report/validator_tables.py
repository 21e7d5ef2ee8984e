"""What a model's validator asks for: the samples, the test scores by level, and what each coefficient rests on."""

import math
from collections.abc import Mapping
from typing import Any

from foldwise.core.results.samples import CoefficientSupport
from foldwise.core.results.selection import SelectResult
from foldwise.core.words import listing, say
from foldwise.core.words.names import term_label
from foldwise.data.cells.spelling import matching_names
from foldwise.plot.digits import count, number, percent
from foldwise.plot.shifts import level_title
from foldwise.plot.wording import estimate_text, heading, metric_name, short
from foldwise.report.blocks import Block, TextTable, folded
from foldwise.report.score_tables import MOST_ROWS, columns, cut_short
from foldwise.report.study_tables import coefficients_table

KEY_METRICS = 3
MOST_ZEROS = 500


def _headers(*keys: str) -> list[str]:
    return [say(f"samples.column.{key}") for key in keys]


def samples_table(result: SelectResult) -> TextTable | None:
    """None for a run that was saved before runs described their samples."""
    if not (samples := result.samples):
        return None
    train = samples[0]
    metrics = [name for name in train.metrics if any(math.isfinite(each.metrics[name]) for each in samples)]
    dated, binary = train.first is not None, train.positives is not None
    rows = [
        [
            say(f"samples.name.{each.name}"),
            *((short(each.first or ""), short(each.last or "")) if dated else ()),
            count(each.rows),
            *(
                ()
                if each.positives is None
                else (count(each.positives), percent(each.positives / each.rows, aligned=True))
            ),
            *(number(each.metrics[name]) for name in metrics),
        ]
        for each in samples
    ]
    header = _headers("sample", *(("first", "last") if dated else ()))
    figures = [
        *columns("rows", *(("positives", "rate") if binary else ())),
        *(heading(metric_name(m)) for m in metrics),
    ]
    notes = [say("samples.note")]
    notes += [say("samples.scored", rows=count(train.scored))] if train.scored < train.rows else []
    weighted = any(result.run.options.get(name) is not None for name in ("weight", "base_rate"))
    notes += [say("samples.weighted")] if weighted else []
    notes += [say("samples.dates", column=short(train.date_column))] if dated else []
    notes += [say("samples.refit")] if result.model.fitted_on == "all" and result.test else []
    return TextTable(say("samples.title"), header + figures, "l" * len(header) + "r" * len(figures), rows, notes=notes)


def levels_table(result: SelectResult, most: int | None = MOST_ROWS) -> TextTable | None:
    """The test scores at each level of `--by`."""
    if not result.by or result.test is None:
        return None
    measured = [name for name, each in result.test.metrics.items() if math.isfinite(each.value)]
    usual = [name for name in result.task.key_metrics if name in measured][:KEY_METRICS]
    metrics = [name for name in dict.fromkeys([*usual, result.metric]) if name in measured]
    rows = [
        [level_title(level.level), count(level.rows)]
        + [estimate_text(scores.metrics[name]) if name in scores.metrics else "" for name in metrics]
        for level in result.by
        for scores in level.models.values()
    ]
    column, notes = str(result.run.options["by"]), cut_short(len(rows), most)
    if column != "<array>":
        is_feature = matching_names(column, result.model.features)
        notes.append(say("samples.by_feature" if is_feature else "samples.by_no_feature", column=short(column)))
    title = say("samples.by_level") if column == "<array>" else say("samples.by_column", column=short(column))
    header = [*columns("level", "rows"), *(heading(metric_name(name)) for name in metrics)]
    return TextTable(title, header, "lr" + "r" * len(metrics), rows[:most], notes=notes)


def coefficient_blocks(result: SelectResult) -> list[Block | None]:
    """The coefficients that are not 0, each with its rows and spread, and then the names of the others."""
    plain, supports = coefficients_table(result), result.coefficient_support
    if not supports:
        return [plain]
    model = result.model
    by_class = supports[0].label is not None
    sets: Mapping[Any, Any] = (model.coefficients or {}) if by_class else {None: model.coefficients}
    intercepts = model.intercept if by_class else {None: model.intercept}
    folds = supports[0].folds

    def row(name: str, label: str | None, value: float | None, *rest: str) -> list[str]:
        return [name, *([short(label)] if by_class else []), number(math.nan if value is None else value), *rest]

    blank = [""] * len(_support_cells(supports[0]))
    rows = [row(say("report.table.intercept"), label, value, *blank) for label, value in intercepts.items()]
    rows += [
        row(short(term_label(s.name, model.features)), s.label, sets[s.label][s.name], *_support_cells(s))
        for s in supports[:MOST_ROWS]
    ]
    names = [*columns("feature"), *(_headers("label") if by_class else ())]
    figures = [*columns("coefficient", "rows"), *(_headers("range", "sd", "same_sign") if folds else ())]
    total = sum(value != 0 for each in sets.values() for value in each.values())
    notes = [
        say("samples.support_note"),
        say("samples.spread_note", folds=folds) if folds else say("samples.no_spread"),
    ]
    notes += [say("losses.of_rate", column=short(model.exposure))] if model.exposure else []
    zeros = [name for name in next(iter(sets.values())) if all(each[name] == 0 for each in sets.values())]
    return [
        TextTable(
            plain.title,
            names + figures,
            "l" * len(names) + "r" * len(figures),
            rows,
            notes=notes + cut_short(total, MOST_ROWS),
        ),
        folded(
            say("samples.zeros", count=count(len(zeros))),
            listing((short(term_label(name, model.features)) for name in zeros), MOST_ZEROS) if zeros else None,
        ),
    ]


def _support_cells(support: CoefficientSupport) -> list[str]:
    rows = "" if support.rows is None else count(support.rows)
    if not support.folds:
        return [rows]
    between = say("samples.between", low=number(support.low, 3), high=number(support.high, 3))
    return [
        rows,
        between,
        number(support.sd, 2),
        say("samples.same_sign", count=support.same_sign, total=support.folds),
    ]
