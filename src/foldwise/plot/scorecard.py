"""A scorecard's bins."""

from foldwise.core.results.common import Result
from foldwise.core.results.scorecard import Variable
from foldwise.core.results.selection import SelectResult
from foldwise.core.words import say
from foldwise.plot.digits import percent
from foldwise.plot.marks import BLUE, INK, ROW_HEIGHT, Figure, category, chart, guide, mark, measure, tips
from foldwise.plot.wording import short

MOST_COLUMNS = 24
LONGEST_LABEL = 28
# The axis runs so far past the longest bar, to leave room for its points.
ROOM = 1.15


def bins_figures(result: Result) -> list[Figure]:
    if not isinstance(result, SelectResult):
        return []
    kept = [each for each in result.variables if each.kept]
    return [_bins(each, short(result.positive, LONGEST_LABEL)) for each in kept[:MOST_COLUMNS]]


def _bins(variable: Variable, positive: str) -> Figure:
    bins = [each for each in variable.bins if each.rows]
    labels = [f"{short(each.label, LONGEST_LABEL)} · {percent(each.share)}" for each in bins]
    names = [label if label not in labels[:at] else f"{label} ({at + 1})" for at, label in enumerate(labels)]
    rows = [
        {"bin": name, "rate": each.rate, "rows": each.rows, "woe": each.woe, "points": each.points}
        for name, each in zip(names, bins, strict=True)
    ]
    low, high = min(bins, key=lambda each: each.rate), max(bins, key=lambda each: each.rate)
    rate = say("scorecard.column.rate", positive=positive)
    x = measure("rate", rate, "%", domain=[0, ROOM * high.rate], nice=False)
    y = category("bin", names, labelLimit=200)
    hints = tips(bin=None, **{name: say(f"scorecard.column.{name}") for name in ("rows", "woe", "points")})
    spec = chart(
        rows,
        mark("bar", {"color": BLUE}, x=x, y=y, tooltip=hints),
        guide(x=sum(each.share * each.rate for each in bins)),
        mark("text", {"align": "left", "dx": 4, "color": INK, "aria": False}, x=x, y=y, text="points"),
        height=ROW_HEIGHT * max(len(bins), 4),
    )
    ends = {"low": short(low.label, LONGEST_LABEL), "high": short(high.label, LONGEST_LABEL)}
    summary = say(
        "scorecard.figure.summary", positive=positive, least=percent(low.rate), most=percent(high.rate), **ends
    )
    title = say("scorecard.figure.title", column=short(variable.column, LONGEST_LABEL))
    return Figure("bins", title, summary, spec, variable.column)
