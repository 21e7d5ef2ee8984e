"""A regression's rows: predicted against actual, the residuals, and the curve fitted to one feature."""

import numpy as np

from foldwise.core.results.common import Result
from foldwise.core.results.scores import Scores
from foldwise.core.results.selection import SelectResult
from foldwise.core.words import say
from foldwise.plot.digits import apart, count, number, percent, setting
from foldwise.plot.marks import BLUE, GREY, Figure, Row, Spec, chart, guide, key, mark, measure, rows_of, series, tips
from foldwise.plot.ranking import histogram
from foldwise.plot.scored import (
    MOST_POINTS,
    about,
    charted_models,
    curve_rows,
    featured,
    series_name,
    spread_out,
    thinned,
    value_of,
)
from foldwise.plot.wording import short

SHAPES = ["circle", "triangle-up", "square", "diamond", "cross", "triangle-down", "triangle-left", "triangle-right"]


def _points(models: dict[str, Scores]) -> list[Row]:
    rows = []
    for name, scores in models.items():
        points = scores.curves["points"]
        with_residuals = {**points, "residual": points["actual"] - points["predicted"]}
        rows += rows_of(thinned(with_residuals, MOST_POINTS // len(models)), series=series_name(name))
    return rows


def _scatter(models: dict[str, Scores], x: Spec, y: Spec) -> Spec:
    names = [*map(series_name, models)]
    tooltip = tips(series=None, predicted=say("plot.axis.predicted"), actual=say("plot.axis.actual"))
    style = {"filled": True, "size": 22, "opacity": 0.55}
    return mark(
        "point", style, x=x, y=y, color=key("series", names), shape=key("series", names, SHAPES), tooltip=tooltip
    )


def predicted_actual_figures(result: Result) -> list[Figure]:
    if not (models := charted_models(result, "points")):
        return []
    name, scores = featured(models, "mse", sign=-1)
    rows = _points(models)
    values = [row[field] for row in rows for field in ("actual", "predicted")]
    low, high = min(values), max(values)
    x, y = (measure(field, say(f"plot.axis.{field}"), nice=False, padding=8) for field in ("predicted", "actual"))
    spec = chart(rows, _scatter(models, x, y), guide(x=low, y=low, x2=high, y2=high))
    summary = about(name, models, say("plot.predicted_actual.summary", mae=number(value_of(scores, "mae"), 3)))
    return [Figure("predicted_actual", say("plot.predicted_actual.title"), summary, spec)]


def predicted_quantile(result: Result, scores: Scores) -> float | None:
    """The quantile that the predictions are meant to be, if they are judged as one."""
    named = [code.partition("@") for code in scores.metrics]
    found = [at or result.run.options.get("quantile") or 0.5 for stem, _, at in named if stem == "pinball"]
    return float(found[0]) if found else None


def actual_expected_figures(result: Result) -> list[Figure]:
    if not (models := charted_models(result, "bands")):
        return []
    name, scores = featured(models, "mse", sign=-1)
    names, quantile, bands = [*map(series_name, models)], predicted_quantile(result, scores), scores.curves["bands"]
    seen, low, high = ("actual", "low", "high") if quantile is None else ("covered", "covered_low", "covered_high")
    rows = curve_rows(models, "bands", "expected", seen, low, high, "rows")
    of_rates = isinstance(result, SelectResult) and result.model.exposure is not None
    titles = {field: say(f"plot.actual_expected.{'rate.' * of_rates}{field}") for field in ("expected", seen)}
    x, y = (measure(field, title, nice=False, padding=12) for field, title in titles.items())
    first, last = min(row["expected"] for row in rows), max(row["expected"] for row in rows)
    colour, tooltip = key("series", names), tips(series=None, **titles, rows=say("plot.axis.rows"))
    spec = chart(
        rows,
        guide(x=first, y=first, x2=last, y2=last) if quantile is None else guide(y=quantile),
        mark("line", x=x, y=y, **series(names)),
        mark("rule", {"opacity": 0.6}, x="expected", y=low, y2=high, color=colour),
        mark("circle", {"size": 45, "opacity": 1}, x="expected", y=seen, color=colour, tooltip=tooltip),
    )
    aims = bands["expected"] if quantile is None else np.full(len(bands[seen]), quantile)
    widest = np.abs(bands[seen] - aims).argmax()
    off = count(int(np.count_nonzero((aims < bands[low]) | (aims > bands[high]))))
    facts = {"expected": number(bands["expected"][widest], 3), "off": off, "bands": count(len(aims))}
    if quantile is None:
        summary = say("plot.actual_expected.of_means", actual=number(bands[seen][widest], 3), **facts)
    else:
        summary = say(
            "plot.actual_expected.of_quantile", aim=percent(quantile), share=percent(bands[seen][widest]), **facts
        )
    return [Figure("actual_expected", say("plot.actual_expected.title"), about(name, models, summary), spec)]


def residuals_figures(result: Result) -> list[Figure]:
    if not (models := charted_models(result, "points")):
        return []
    name, _ = featured(models, "mse", sign=-1)
    rows = _points(models)
    x = measure("predicted", say("plot.axis.predicted"), nice=False, padding=8)
    spec = chart(rows, _scatter(models, x, measure("residual", say("plot.axis.residual"))), guide(y=0))
    worst = max((row for row in rows if row["series"] == series_name(name)), key=lambda row: abs(row["residual"]))
    actual, predicted = apart(worst["actual"], worst["predicted"])
    summary = say("plot.residuals.summary", actual=actual, predicted=predicted)
    return [Figure("residuals", say("plot.residuals.title"), about(name, models, summary), spec)]


def residual_distribution_figures(result: Result) -> list[Figure]:
    if not (models := spread_out(charted_models(result, "residuals"), "residuals")):
        return []
    name, scores = featured(models, "mse", sign=-1)
    x = measure("low", say("plot.axis.residual"), nice=False)
    rows, bars = histogram(models, "residuals", "rows", x, say("plot.axis.rows"))
    bins = scores.curves["residuals"]
    peak = bins["rows"].argmax()
    span = say("plot.range", low=setting(bins["low"][peak], 3), high=setting(bins["high"][peak], 3))
    summary = say("plot.residual_distribution.summary", span=span, rmse=number(value_of(scores, "rmse"), 3))
    spec = chart(rows, bars, guide(x=0))
    return [
        Figure("residual_distribution", say("plot.residual_distribution.title"), about(name, models, summary), spec)
    ]


def fitted_curve_figures(result: Result) -> list[Figure]:
    if not isinstance(result, SelectResult) or not (curve := result.fitted_curve):
        return []
    points = rows_of(thinned({"x": curve.x, "y": curve.y}, MOST_POINTS))
    x, y = measure("x", short(curve.column), nice=False, padding=8), measure("y", short(result.target))
    spec = chart(
        points,
        mark("circle", {"size": 22, "opacity": 0.5, "color": GREY}, x=x, y=y),
        mark("line", {"color": BLUE, "strokeWidth": 2.5}, rows=rows_of({"x": curve.grid, "y": curve.fitted}), x=x, y=y),
    )
    summary = say(
        "plot.fitted_curve.summary",
        name=short(result.chosen.name),
        column=short(curve.column),
        low=number(np.nanmin(curve.fitted), 3),
        high=number(np.nanmax(curve.fitted), 3),
        points=count(len(points)),
    )
    return [Figure("fitted_curve", say("plot.fitted_curve.title"), summary, spec)]
