"""Prediction intervals and calibration, in words and a table."""

import math

from foldwise.core.results.scores import EvaluateResult
from foldwise.core.results.selection import SelectResult
from foldwise.core.words import listing, say
from foldwise.plot.digits import count, number, percent
from foldwise.plot.scored import cutoff_text
from foldwise.plot.wording import sentences, short
from foldwise.report.blocks import TextTable
from foldwise.report.score_tables import outcomes

USUAL_LEVEL = 0.9


def intervals(result: SelectResult) -> str | None:
    """How the intervals at the usual level held, or at the highest that the rows allow."""
    if result.intervals is None:
        return None
    if not (levels := [each for each in result.intervals.coverage if each.level <= USUAL_LEVEL]):
        return say("ranges.untested") if result.test is None else None
    found = levels[-1]
    facts = {"level": percent(found.level), "flag": found.level, "width": number(found.width, 3)}
    held = say("ranges.held", covered=percent(found.covered.value), **facts)
    return sentences(held, say("ranges.fell_short") if found.falls_short else None)


def coverage_table(result: SelectResult) -> TextTable | None:
    if result.intervals is None:
        return None
    rows = [
        [
            percent(each.level),
            say(
                "plot.with_interval",
                value=percent(each.covered.value),
                low=percent(each.covered.low),
                high=percent(each.covered.high),
            ),
            number(each.width, 3),
            " / ".join(map(percent, each.by_quartile)),
        ]
        for each in result.intervals.coverage
    ]
    header = [say(f"ranges.column.{key}") for key in ("level", "covered", "width", "by_quartile")]
    columns = result.intervals.columns
    notes = [say("ranges.basis", rows=count(round(result.intervals.rows)))]
    notes += [say("ranges.follows", columns=listing(map(short, columns)))] if columns else []
    return TextTable(say("ranges.title"), header, "lrrr", rows, notes=notes)


def calibration(result: SelectResult) -> str | None:
    """What was done to the probabilities, and so what the scores mean."""
    if (found := result.calibration) is None:
        return None
    told: list[str] = [say(f"calibration.method.{found.method}")] if found.method else []
    if not math.isnan(found.base_rate):
        rates = {"base_rate": percent(found.base_rate), "training_rate": percent(found.training_rate)}
        told += [say("calibration.moved", **rates), say(f"calibration.weighted.{'test' if result.test else 'none'}")]
    if not math.isnan(found.log_loss_before):
        before, after = number(found.log_loss_before), number(found.log_loss_after)
        told.append(say("calibration.gain", before=before, after=after))
    return sentences(*told, say("calibration.searched_before"))


def flagged(result: SelectResult | EvaluateResult) -> str | None:
    """The share of the scored rows that a cut-off by `--flag-rate` flags."""
    if (rate := result.run.options.get("flag_rate")) is None:
        return None
    is_study = isinstance(result, SelectResult)
    models = result.models if isinstance(result, EvaluateResult) else {"": result.test} if result.test else {}
    told = []
    for name, scores in models.items():
        if scores.confusion and (counts := outcomes(scores.confusion, result.positive)):
            share = percent((counts["tp"] + counts["fp"]) / sum(counts.values()))
            facts = {"name": short(name), "value": cutoff_text(result, scores, scores.threshold), "rate": percent(rate)}
            told.append(say(f"calibration.flagged.{'test' if is_study else 'rows'}", share=share, **facts))
    return sentences(*told) or None
