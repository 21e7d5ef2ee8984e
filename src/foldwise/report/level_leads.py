"""The paired tests between evaluated models at each level of `--by`."""

import math

from foldwise.core.results.common import Comparison, Estimate
from foldwise.core.results.scores import EvaluateResult
from foldwise.core.words import listing, say
from foldwise.plot.choice import turned_to
from foldwise.plot.digits import count, p_value
from foldwise.plot.wording import estimate_text, level_name, metric_name, sentences, short
from foldwise.report.blocks import TextTable
from foldwise.report.score_tables import MOST_ROWS, by_title, columns, cut_short
from foldwise.report.standings import front_runner, leading_metric


def _tests(result: EvaluateResult) -> list[tuple[str, Comparison]]:
    """Each level's tests of the front runner against another model, told from its side."""
    name, metric = front_runner(result), leading_metric(result)
    return [
        (level_name(level.level), turned_to(each, name))
        for level in result.by
        for each in level.comparisons
        if each.metric == metric and name in (each.a, each.b) and not math.isnan(each.difference)
    ]


def summary(result: EvaluateResult) -> str | None:
    if not (tests := _tests(result)):
        return None
    real = sum(each.leader == each.a for _, each in tests)
    behind = dict.fromkeys(level for level, each in tests if each.leader == each.b)
    facts = {"name": short(front_runner(result)), "metric": metric_name(leading_metric(result))}
    return sentences(
        say("report.levels.lead", real=count(real), total=count(len(tests)), **facts),
        say("report.levels.behind", levels=listing(behind, 4)) if behind else None,
    )


def table(result: EvaluateResult, most: int | None = MOST_ROWS) -> TextTable:
    tests = _tests(result)
    rows = [
        [
            level,
            f"{short(each.a)} − {short(each.b)}",
            estimate_text(Estimate(each.difference, each.low, each.high)),
            p_value(each.p_adjusted),
            short(each.leader) if each.leader else say("report.table.neither"),
        ]
        for level, each in tests[:most]
    ]
    title = say("report.table.level_leads", title=by_title(result), metric=metric_name(leading_metric(result)))
    notes = [say("report.table.level_leads_note"), *cut_short(len(tests), most)]
    return TextTable(title, columns("level", "pair", "gap", "p", "leader"), "llrrl", rows, notes=notes)
