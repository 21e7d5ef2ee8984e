"""What the model leans on, in sentences and a table."""

import math

from foldwise.core.results.common import Estimate, Result
from foldwise.core.results.explanation import Explanation
from foldwise.core.words import listing, say
from foldwise.plot.digits import count, setting
from foldwise.plot.drivers import effect_figures, explanation_of, importance_figures, joined_name
from foldwise.plot.wording import estimate_text, metric_name, sentences, short
from foldwise.report.blocks import Block, Remark, Remarks, TextTable, figures, folded, present
from foldwise.report.score_tables import MOST_ROWS, columns, cut_short

NAMED = 3


def leans_on(result: Result, *, with_values: bool = True) -> str | None:
    """The first few columns that clearly matter."""
    if (explanation := explanation_of(result)) is None:
        return None
    clear = [each for each in explanation.ranked if each.low > 0][:NAMED]
    if not clear:
        return say("explanation.none_clear")
    joined = say("explanation.joined") if any(len(each.columns) > 1 for each in clear) else None
    if not with_values:
        names = listing(joined_name(each.columns) for each in clear)
        return sentences(say("explanation.leans_on_names", columns=names), joined)
    named = [say("explanation.named", name=joined_name(each.columns), value=setting(each.value, 3)) for each in clear]
    return sentences(
        say("explanation.leans_on", columns=say("common.comma").join(named), metric=metric_name(explanation.metric)),
        joined,
    )


def _table(explanation: Explanation) -> TextTable:
    listed = explanation.importance[:MOST_ROWS]
    rows = [
        [short(each.column), estimate_text(Estimate(each.value, each.low, each.high)), joined_name(each.stand_ins)]
        for each in listed
    ]
    header = [*columns("feature"), say("explanation.column.importance"), say("explanation.column.stand_ins")]
    reasons = dict.fromkeys(short(each.reason, 500) for each in listed if each.reason and math.isnan(each.low))
    title = say("explanation.table", metric=metric_name(explanation.metric))
    return TextTable(title, header, "lrl", rows, notes=[*reasons, *cut_short(len(explanation.importance), MOST_ROWS)])


def driver_blocks(result: Result) -> list[Block]:
    """Importance and effects, if the result has an explanation."""
    if (explanation := explanation_of(result)) is None:
        return []
    effects = effect_figures(result)
    return present(
        say("explanation.method", rows=count(explanation.rows)),
        figures(importance_figures(result)),
        Remarks(say("report.notes"), [Remark(note) for note in explanation.notes]),
        folded(say("explanation.folded"), _table(explanation)),
        say("explanation.effects") if effects else None,
        figures(effects),
    )
