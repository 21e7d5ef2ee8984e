"""What is said of drift from a run: the score, then the columns, then the metric."""

import math
from dataclasses import replace
from pathlib import PurePath

from foldwise.core.results.stability import DriftResult, LevelStability, MetricCheck, Monitoring, Performance
from foldwise.core.words import listing, say
from foldwise.core.words.names import MISSING_LEVEL
from foldwise.plot.digits import apart, count, fixed, p_value
from foldwise.plot.monitoring import most_effect
from foldwise.plot.shifts import band_text, has_moved, judged_columns, level_title
from foldwise.plot.wording import estimate_text, heading, metric_name, sentences, short, term
from foldwise.report.blocks import Card, Overview, Remark, Remarks, TextTable, Tone, present
from foldwise.report.score_tables import MOST_ROWS, columns, cut_short

BAND_TONES: dict[str | None, Tone] = {"stable": "good", "shifted": "warn", "unstable": "bad"}
VERDICT_TONES: dict[str, Tone] = {"as_expected": "good", "better": "good", "worse": "bad", "too_few": "plain"}


def _model_columns(result: DriftResult, monitoring: Monitoring) -> tuple[list[str], list[str]]:
    """The columns that are judged, and those of them that moved."""
    names = [name for name in judged_columns(result) if name != monitoring.score]
    return names, [name for name in names if has_moved(result.columns[name])]


def _moved_periods(result: DriftResult, monitoring: Monitoring) -> list[LevelStability]:
    """A shift in the latest period hardly shows among all rows."""
    is_watched = result.periods and monitoring.score in result.columns
    periods = [each for each in result.by if is_watched and each.level != MISSING_LEVEL]
    return [each for each in periods if has_moved(each.columns[monitoring.score])]


def score_answer(result: DriftResult, monitoring: Monitoring) -> str | None:
    if (score := result.columns.get(monitoring.score)) is None:
        return None
    if not score.band:
        return say("report.reason", subjects=short(monitoring.score), reason=score.reason)
    periods = [level_title(each.level) for each in _moved_periods(result, monitoring)]
    before, after = apart(monitoring.reference_mean, monitoring.current_mean)
    return sentences(
        say("monitor.score", name=short(monitoring.score), psi=fixed(score.psi), band=band_text(score)),
        None if math.isnan(monitoring.current_mean) else say("monitor.mean", before=before, after=after),
        say("monitor.score_periods", names=listing(periods[::-1], 4)) if periods else None,
    )


def columns_answer(result: DriftResult, monitoring: Monitoring) -> str | None:
    names, moved = _model_columns(result, monitoring)
    if not any(result.columns[name].band for name in names):
        return None
    facts = {"count": count(len(moved)), "total": count(len(names)), "names": listing(map(short, moved), 4)}
    score = result.columns.get(monitoring.score)
    return sentences(
        say("monitor.columns_moved", **facts) if moved else say("monitor.columns_stable"),
        most_effect(monitoring) if moved or (score and has_moved(score)) else None,
    )


def _leading(performance: Performance) -> MetricCheck:
    """Of all the rows' checks, one that is worse, or else that of the metric which chose the model."""
    whole = [each for each in performance.checks if each.level is None]
    return next((each for each in whole if each.verdict == "worse"), whole[0])


def metric_answer(monitoring: Monitoring) -> str | None:
    if (performance := monitoring.performance) is None:
        return None
    check = _leading(performance)
    worse = dict.fromkeys(each.level for each in performance.checks if each.verdict == "worse")
    levels = [level_title(level) for level in worse if level is not None]
    return sentences(
        say(
            "monitor.metric",
            rows=count(check.rows),
            metric=metric_name(check.metric),
            found=estimate_text(check.estimate),
            expected=estimate_text(performance.expected[check.metric]),
            source=say(f"monitor.source.{performance.source}"),
            verdict=say(f"monitor.verdict.{check.verdict}"),
        ),
        say("monitor.worse_levels", names=listing(levels, 4)) if levels else None,
    )


def performance_table(monitoring: Monitoring | None, most: int | None = MOST_ROWS) -> TextTable | None:
    """The run's own figures, then all current rows, then each level. A row's verdict is its gravest."""
    if monitoring is None or (performance := monitoring.performance) is None:
        return None
    by_level: dict[str | None, list[MetricCheck]] = {}
    for check in performance.checks:
        by_level.setdefault(check.level, []).append(check)
    expected = map(estimate_text, performance.expected.values())
    rows, marked = [[say(f"monitor.sample.{performance.source}"), "", *expected, "", ""]], []
    for level, checks in by_level.items():
        gravest = min(checks, key=lambda each: (each.verdict != "worse", each.verdict == "too_few", each.p_value))
        marked += [len(rows)] if gravest.verdict == "worse" else []
        name = say("monitor.all_rows") if level is None else level_title(level)
        verdict = say(f"monitor.verdict.{gravest.verdict}")
        found = (estimate_text(each.estimate) for each in checks)
        rows.append([name, count(gravest.rows), *found, verdict, p_value(gravest.p_value)])
    metrics = [heading(metric_name(name)) for name in performance.expected]
    return TextTable(
        say("monitor.performance"),
        [say("samples.column.sample"), *columns("rows"), *metrics, *columns("verdict", "p_adjusted")],
        "lr" + "r" * len(metrics) + "lr",
        rows[:most],
        marked,
        [say("monitor.performance_note"), *cut_short(len(rows), most)],
    )


def _score_card(result: DriftResult, monitoring: Monitoring) -> Card | None:
    """Of the latest period in which it moved, if all rows together hide that."""
    if (score := result.columns.get(monitoring.score)) is None or not score.band:
        return None
    detail = f"PSI {fixed(score.psi)}"
    if not has_moved(score) and (periods := _moved_periods(result, monitoring)):
        score = periods[-1].columns[monitoring.score]
        detail = say("monitor.card.at", level=level_title(periods[-1].level), detail=f"PSI {fixed(score.psi)}")
    return Card(say("monitor.card.score"), heading(term("band", str(score.band))), detail, BAND_TONES[score.band])


def _metric_card(result: DriftResult, performance: Performance) -> Card:
    """Of the latest period that is worse, if all rows together hide that."""
    check = _leading(performance)
    if check.verdict != "worse" and result.periods:
        check = next((each for each in reversed(performance.checks) if each.verdict == "worse"), check)
    found, expected = apart(check.estimate.value, performance.expected[check.metric].value)
    source, verdict = say(f"monitor.source.{performance.source}"), say(f"monitor.verdict.{check.verdict}")
    detail = say("monitor.card.metric", found=found, expected=expected, source=source)
    if check.level is not None:
        detail = say("monitor.card.at", level=level_title(check.level), detail=detail)
    return Card(heading(metric_name(check.metric)), heading(verdict), detail, VERDICT_TONES[check.verdict])


def monitoring_overview(result: DriftResult, monitoring: Monitoring, plain: Overview) -> Overview:
    """The first screen, from the `plain` one that two tables would get."""
    score, (names, moved) = result.columns.get(monitoring.score), _model_columns(result, monitoring)
    cards = [card] if (card := _score_card(result, monitoring)) else []
    if names:
        share = say("monitor.card.share", count=count(len(moved)), total=count(len(names)))
        detail = say("monitor.card.most_effect", name=short(next(iter(monitoring.effects)))) if moved else ""
        cards.append(Card(say("monitor.card.columns"), share, detail, "warn" if moved else "good"))
    if monitoring.performance is not None:
        cards.append(_metric_card(result, monitoring.performance))
    is_worse = any(each.code == "worse_than_test" and each.status == "flagged" for each in result.findings)
    score_moved = (score and has_moved(score)) or _moved_periods(result, monitoring)
    case = "worse" if is_worse else "score" if score_moved else "columns" if moved else None
    advice = Remarks(say("report.next_steps"), [Remark(say(f"monitor.advice.{case}"))] if case else [])
    is_advice = [isinstance(block, Remarks) and block.title == advice.title for block in plain.lists]
    current = result.run.options.get("current", "<array>")
    return replace(
        plain,
        title=say("monitor.title_frame")
        if current.startswith("<")
        else say("monitor.title", current=short(PurePath(current).name)),
        cards=[*cards, *(plain.cards[-1:] if result.requirements else ())],
        answer=sentences(
            score_answer(result, monitoring), columns_answer(result, monitoring), metric_answer(monitoring)
        ),
        lists=present(*(advice if own else block for block, own in zip(plain.lists, is_advice, strict=True))),
    )
