"""Which rows go to which class: the confusion matrix, each class's scores, and calibration."""

import numpy as np

from foldwise.core.results.common import Result
from foldwise.core.results.scores import Confusion, Scores
from foldwise.core.tasks import Task
from foldwise.core.words import say
from foldwise.plot.digits import count, number, percent, setting
from foldwise.plot.marks import (
    BLUE,
    INK,
    MOST_SERIES,
    RED,
    Figure,
    Spec,
    category,
    chart,
    guide,
    key,
    mark,
    measure,
    rows_of,
    series,
    share,
    tips,
)
from foldwise.plot.scored import (
    about,
    charted_models,
    curve_rows,
    featured,
    positive_of,
    scored_models,
    series_name,
    spread_out,
    titled,
    value_of,
)
from foldwise.plot.wording import sentences, short

MOST_CLASSES = 20
# Beyond this many classes a cell is too small for its count, which stays in the tooltip.
MOST_CLASSES_WITH_COUNTS = 12
DARK_CELL = 0.75


def _confusion_summary(confusion: Confusion, scores: Scores) -> str:
    mistakes = np.array(confusion.counts)
    np.fill_diagonal(mistakes, 0)
    actual, predicted = np.unravel_index(mistakes.argmax(), mistakes.shape)
    if not mistakes.any():
        return say("plot.confusion.perfect")
    return say(
        "plot.confusion.summary",
        accuracy=percent(value_of(scores, "accuracy")),
        actual=short(confusion.labels[actual]),
        predicted=short(confusion.labels[predicted]),
        rows=count(mistakes.max()),
    )


def _confusion_figure(confusion: Confusion, scores: Scores, name: str, title: str) -> Figure:
    totals = np.sum(confusion.counts, axis=1)
    kept = np.sort(np.argsort(-totals, kind="stable")[:MOST_CLASSES])
    labels = {at: series_name(confusion.labels[at]) for at in kept}
    rows = [
        {
            "actual": labels[i],
            "predicted": labels[j],
            "rows": float(confusion.counts[i][j]),
            "text": count(confusion.counts[i][j]),
            "share": float(confusion.counts[i][j] / totals[i]) if totals[i] else 0.0,
        }
        for i in kept
        for j in kept
    ]
    tilt = 0 if len(kept) * max(map(len, labels.values())) <= 36 else -40
    axes: Spec = {
        "x": category("predicted", labels.values(), say("plot.axis.predicted"), labelAngle=tilt, labelLimit=110),
        "y": category("actual", labels.values(), say("plot.axis.actual"), labelLimit=110),
    }
    shade: Spec = {"field": "share", "type": "quantitative", "legend": None}
    shade |= {"scale": {"domain": [0, 1], "range": ["#f4f8fb", BLUE], "interpolate": "rgb"}}
    tooltip = tips(actual=None, rows=say("plot.axis.rows"), share=say("plot.confusion.share"))
    layers = [mark("rect", {"stroke": "white", "strokeWidth": 2}, fill=shade, tooltip=tooltip, **axes)]
    if len(kept) <= MOST_CLASSES_WITH_COUNTS:
        ink = {"condition": {"test": f"datum.share > {DARK_CELL}", "value": "white"}, "value": INK}
        size = {"fontSize": 14 if len(kept) < 6 else 10}
        layers.append(mark("text", size, text={"field": "text", "type": "nominal"}, color=ink, **axes))
    summary = sentences(
        _confusion_summary(confusion, scores),
        None if np.isnan(scores.threshold) else say("plot.confusion.cutoff", threshold=setting(scores.threshold)),
        say("plot.largest_only", shown=len(kept), total=count(len(totals))) if len(kept) < len(totals) else None,
    )
    return Figure("confusion", title, summary, chart(rows, *layers, height=max(200, 22 * len(kept))), name)


def confusion_figures(result: Result) -> list[Figure]:
    models = scored_models(result)
    return [
        _confusion_figure(scores.confusion, scores, name, titled(say("plot.confusion.title"), name, models))
        for name, scores in list(models.items())[:MOST_SERIES]
        if scores.confusion and scores.confusion.labels
    ]


def score_distribution_figures(result: Result) -> list[Figure]:
    models, positive = spread_out(charted_models(result, "distribution"), "distribution"), positive_of(result)
    sides = {"negative": say("plot.score_distribution.others"), "positive": positive}
    figures = []
    for name, scores in models.items():
        bins, rows, middles = scores.curves["distribution"], [], {}
        for field, side in sides.items():
            # Each class as shares of itself, or a rare one would be a flat line.
            shares = bins[field] / (bins[field].sum() or np.nan)
            edges = np.append(bins["low"], bins["high"][-1])
            rows += rows_of({"score": edges, "share": np.append(shares, shares[-1])}, series=side)
            middle = np.interp(0.5, np.append(0, shares.cumsum()), edges) if bins[field].any() else np.nan
            middles[field] = number(middle, 2 if 0 <= edges[0] <= edges[-1] <= 1 else 3)
        x = measure("score", say("plot.axis.score"), nice=False)
        y = measure("share", say("plot.score_distribution.axis"), "%", zero=True) | {"stack": None}
        colour, step = key("series", sides.values(), [BLUE, RED]), {"interpolate": "step-after"}
        layers = [
            mark("area", {"fillOpacity": 0.14, **step}, x=x, y=y, color=colour),
            mark("line", step, x=x, y=y, **series([*sides.values()])),
        ]
        if bins["low"][0] <= scores.threshold <= bins["high"][-1]:
            layers.append(guide(x=scores.threshold))
        both = bins["positive"].any() and bins["negative"].any()
        summary = say(
            "plot.score_distribution.summary" if both else "plot.score_distribution.one_class",
            label=positive,
            **middles,
        )
        title = titled(say("plot.score_distribution.title"), name, models)
        figures.append(Figure("score_distribution", title, summary, chart(rows, *layers), name))
    return figures


def calibration_figures(result: Result) -> list[Figure]:
    if not (models := charted_models(result, "calibration")):
        return []
    name, scores = featured(models, "brier", sign=-1)
    names = [*map(series_name, models)]
    task = getattr(result, "task", Task.BINARY)
    predicted, observed = say(f"plot.calibration.{task}.predicted"), say(f"plot.calibration.{task}.observed")
    rows = curve_rows(models, "calibration", "predicted", "observed", "low", "high", "rows")
    # Rare events keep to a corner of the square, so the axes end where the data do.
    top = min(1.0, 1.05 * float(np.nanmax([[row[f] for f in ("predicted", "observed", "high")] for row in rows])))
    x, y = share("predicted", predicted), share("observed", observed)
    x["scale"] = y["scale"] = {"domain": [0, top or 1]}
    x["axis"]["format"] = y["axis"]["format"] = "~%"
    colour = key("series", names)
    tooltip = tips(series=None, predicted=predicted, observed=observed, rows=say("plot.axis.rows"))
    spec = chart(
        rows,
        guide(x=0, y=0, x2=1, y2=1),
        mark("line", x=x, y=y, **series(names)),
        mark("rule", {"opacity": 0.6}, x="predicted", y="low", y2="high", color=colour),
        mark("circle", {"size": 45, "opacity": 1}, x="predicted", y="observed", color=colour, tooltip=tooltip),
    )
    curve = scores.curves["calibration"]
    widest = np.nan_to_num(np.abs(curve["observed"] - curve["predicted"])).argmax()
    facts = {field: percent(curve[field][widest]) for field in ("predicted", "observed", "low", "high")}
    summary = about(name, models, say(f"plot.calibration.{task}.summary", **facts))
    return [Figure("calibration", say("plot.calibration.title"), summary, spec)]
