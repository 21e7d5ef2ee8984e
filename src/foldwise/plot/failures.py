"""Where the model fails: weak segments and the worst rows."""

from foldwise.core.results.common import Result
from foldwise.core.results.diagnosis import Diagnosis, ErrorAnalysis
from foldwise.core.results.scores import EvaluateResult
from foldwise.core.results.selection import SelectResult
from foldwise.core.words import say
from foldwise.metrics.registry import loss_label
from foldwise.plot.digits import apart, count, number, percent
from foldwise.plot.marks import BLUE, GREY, RED, ROW_HEIGHT, Figure, category, chart, key, mark, measure, tips
from foldwise.plot.wording import short

MOST_ROWS = 10
SUMMARIES = {
    "biased": "plot.segments.summary_biased",
    "noisy": "plot.segments.summary_expected",
    None: "plot.segments.summary",
}


def failures_of(result: Result) -> Diagnosis | ErrorAnalysis:
    """The result's segments, confused classes and worst rows, which may be none."""
    return getattr(result, "diagnosis", None) or ErrorAnalysis("", [], [], [], "")


def _loss_name(result: Result) -> str:
    """The loss of single rows, which is not always the selection's metric."""
    code = failures_of(result).row_loss
    return short(loss_label(code)) if code else say("plot.axis.any_loss")


def segments_figures(result: Result) -> list[Figure]:
    if not (slices := failures_of(result).slices[:MOST_ROWS]):
        return []
    first = slices[0]
    # A run of the first release held its segments against all other rows, and gave them no kind.
    others = [each.expected_loss if first.kind else each.other_loss for each in slices]
    inside, outside = (
        say("plot.segments.inside"),
        say("plot.segments.expected" if first.kind else "plot.segments.outside"),
    )
    loss = say("plot.axis.loss" if isinstance(result, SelectResult) else "plot.axis.mean_loss", loss=_loss_name(result))
    rows = [
        {"rule": short(each.rule), "side": side, "loss": value, "other": other}
        for each, other in zip(slices, others, strict=True)
        for side, value in ((inside, each.loss), (outside, other))
    ]
    x, y = measure("loss", loss, zero=True), category("rule", [short(each.rule) for each in slices], labelLimit=360)
    spec = chart(
        rows,
        mark("rule", {"color": GREY}, x=x, x2="other", y=y),
        mark(
            "point",
            {"filled": True, "size": 90, "opacity": 1},
            x=x,
            y=y,
            color=key("side", [inside, outside], [RED, GREY]),
            shape=key("side", [inside, outside], ["diamond", "circle"]),
            tooltip=tips(rule=None, loss=loss),
        ),
        height=ROW_HEIGHT * len(slices) + 12,
    )
    summary = say(
        SUMMARIES[first.kind],
        side=say(f"report.segments.too_{first.side or ('high' if first.bias > 0 else 'low')}"),
        kind=first.kind and say(f"report.segments.{first.kind}"),
        rule=short(first.rule),
        rows=count(first.rows),
        loss=number(first.loss, 3),
        other=number(others[0], 3),
        share=percent(first.error_share),
    )
    return [Figure("segments", say("plot.segments.title"), summary, spec, wide=True)]


def worst_rows_figures(result: Result) -> list[Figure]:
    if not isinstance(result, SelectResult | EvaluateResult) or not (
        worst := failures_of(result).worst_rows[:MOST_ROWS]
    ):
        return []
    rows = [{"line": say("plot.worst_rows.line", line=row.line), "loss": row.loss} for row in worst]
    title = say(
        "plot.worst_rows.axis" if isinstance(result, SelectResult) else "plot.worst_rows.own_axis",
        loss=_loss_name(result),
    )
    bars = mark(
        "bar",
        {"color": BLUE, "height": 14},
        x=measure("loss", title, zero=True) | {"stack": None},
        y=category("line", [str(row["line"]) for row in rows]),
        tooltip=tips(line=None, loss=title),
    )
    first = worst[0]
    if not result.task.has_classes:
        task, (actual, predicted) = "regression", apart(float(first.actual), float(first.predicted))
    else:
        task, actual, predicted = "classes", short(first.actual), short(first.predicted)
    summary = say(f"plot.worst_rows.summary.{task}", line=first.line, actual=actual, predicted=predicted)
    return [Figure("worst_rows", say("plot.worst_rows.title"), summary, chart(rows, bars, height=20 * len(rows)))]
