"""The first screen: the answer, before any evidence."""

import math
from collections import Counter
from pathlib import PureWindowsPath

from foldwise.core.results.common import Estimate, Requirement, Result
from foldwise.core.results.scores import EvaluateResult
from foldwise.core.results.selection import SelectResult
from foldwise.core.results.stability import DriftResult, may_be_noise
from foldwise.core.words import say
from foldwise.plot.digits import alike, count, fixed
from foldwise.plot.shifts import most_moved
from foldwise.plot.wording import heading, metric_name, sentences, short, term
from foldwise.report import answers, brief, cautions, standings
from foldwise.report.blocks import Block, Card, Overview, Remark, Remarks, Tone, present

MOST_FINDINGS = 4
LONGEST_TITLE = 90
TONES: dict[str | None, Tone] = {
    "stable": "good",
    "shifted": "warn",
    "unstable": "bad",
}


def _given(result: Result, option: str) -> str | None:
    """A name that the user typed; None for an array or a frame."""
    value = result.run.options.get(option)
    return value if isinstance(value, str) and value not in ("<array>", "-") else None


def _file(result: Result, option: str) -> str | None:
    # This kind of path splits at either slash, wherever the run was made.
    return short(PureWindowsPath(path).name, LONGEST_TITLE) if (path := _given(result, option)) else None


def _kind(result: Result, kind: str) -> str:
    return " · ".join(filter(None, (say(f"report.kind.{kind}"), _file(result, "data"))))


def _estimate_card(label: str, estimate: Estimate) -> Card:
    if math.isnan(estimate.value):
        return Card(label, heading(say("plot.undefined")), estimate.reason or "")
    value, low, high = alike(estimate.value, estimate.low, estimate.high)
    interval = "" if math.isnan(estimate.low) else say("report.card.interval", low=low, high=high)
    return Card(label, value, interval)


def _lists(result: Result, *advice: Remarks) -> list[Block]:
    distrust = cautions.distrust(result, MOST_FINDINGS, "report.distrust.more_below")
    clean = Remarks(distrust.title, [Remark(cautions.tally(result))], "good")
    return present(distrust if distrust.items else clean, cautions.notices(result, MOST_FINDINGS), *advice)


def _gate(requirements: list[Requirement]) -> list[Card]:
    if not requirements:
        return []
    held = all(each.holds for each in requirements)
    value = say("report.card.met" if held else "report.card.not_met")
    return [
        Card(
            say("report.table.requirements"), value, answers.requirements(requirements) or "", "good" if held else "bad"
        )
    ]


def select_overview(result: SelectResult) -> Overview:
    return Overview(
        _kind(result, "select"),
        say("report.title.select", target=short(result.target, LONGEST_TITLE)),
        sentences(answers.context(result), say("brief.quality.guessing")),
        [brief.model_card(result), brief.quality_card(result), brief.trust_card(result)],
        sentences(brief.in_practice(result), standings.against_champion(result), answers.fit_in_brief(result)),
        present(
            cautions.distrust(result, MOST_FINDINGS, "report.distrust.more_below"),
            answers.next_steps(result),
            cautions.notices(result, MOST_FINDINGS),
        ),
    )


def evaluate_overview(result: EvaluateResult) -> Overview:
    name, target = standings.front_runner(result), _given(result, "target")
    metrics = result.models[name].metrics
    codes = dict.fromkeys((standings.leading_metric(result), *result.key_metrics))
    defined = [code for code in codes if code in metrics and not math.isnan(metrics[code].value)]
    cards = [_estimate_card(heading(metric_name(code)), metrics[code]) for code in defined[:3]]
    if len(result.models) > 1:
        detail = say(
            "report.card.ahead", metric=metric_name(standings.leading_metric(result)), count=len(result.models)
        )
        cards = [Card(say("report.card.front_runner"), short(name, LONGEST_TITLE), detail), *cards[:2]]
    return Overview(
        _kind(result, "evaluate"),
        say("report.title.evaluate", target=short(target, LONGEST_TITLE))
        if target
        else say("report.title.evaluate_arrays"),
        answers.context(result),
        cards + _gate(result.requirements),
        sentences(standings.standing(result), brief.plainly(result, result.models[name]), *standings.leads(result)[:3]),
        _lists(result),
    )


def drift_overview(result: DriftResult) -> Overview:
    name = most_moved(result.columns)[0]
    worst, bands = result.columns[name], Counter(each.band for each in result.columns.values())
    counts = {band: count(bands[band]) for band in ("stable", "shifted", "unstable")}
    cards = [
        Card(
            say("report.column.verdict"),
            heading(term("band", str(worst.band))),
            say("report.card.bands", **counts),
            TONES.get(worst.band, "plain"),
        ),
        Card(say("report.card.moved_most"), short(name, LONGEST_TITLE)),
        Card(say("report.card.largest_psi"), fixed(worst.psi), say("report.card.psi_scale")),
    ]
    reference, current = _file(result, "reference"), _file(result, "current")
    real = next(
        (each.band for each in map(result.columns.__getitem__, most_moved(result.columns)) if not may_be_noise(each)),
        None,
    )
    case = real if real in ("shifted", "unstable") or worst.band == "stable" else "noise"
    advice = [Remark(say(f"report.drift.advice.{case}"))] if worst.band else []
    return Overview(
        say("report.kind.drift"),
        say("report.title.drift", reference=reference, current=current)
        if reference and current
        else say("report.title.drift_frames"),
        answers.context(result),
        (cards if worst.band else []) + _gate(result.requirements),
        sentences(answers.drift(result), answers.periods(result)),
        _lists(result, Remarks(say("report.next_steps"), advice)),
    )
