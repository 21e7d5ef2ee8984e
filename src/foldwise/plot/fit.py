"""Under- and overfitting: validation curves, coefficient paths, the learning curve, and bias and variance."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.results.common import Result
from foldwise.core.results.diagnosis import LearningCurve, ValidationCurve
from foldwise.core.results.selection import CoefficientPath, SelectResult
from foldwise.core.words import say
from foldwise.core.words.names import parameter_label, term_label
from foldwise.plot.digits import alike, count, number, setting
from foldwise.plot.marks import (
    BLUE,
    INK,
    MOST_SERIES,
    Figure,
    Row,
    Spec,
    category,
    chart,
    guide,
    hover,
    key,
    mark,
    measure,
    note,
    rows_of,
    series,
    spanning,
)
from foldwise.plot.scored import series_name
from foldwise.plot.wording import heading, metric_name, sentences, short, term

MOST_CURVES = 12
# A line through so few points shows them, lest it pass for a measured curve.
MOST_DOTS = 12


def parameter_axis(parameter: str, values: Sequence[Any]) -> tuple[Spec, list[Any]]:
    """An axis with the simplest setting on the left, and each setting's place on it."""
    title = say("plot.axis.parameter", parameter=short(parameter_label(parameter), 40))
    numeric = all(type(value) in (int, float) for value in values)
    # Zero has no place on the logarithmic axis that the other values ask for.
    if not numeric or (0 in values and spanning(value for value in values if value)):
        labels = [short(setting(value), 30) for value in values]
        return category("x", labels, title, labelAngle=0, labelOverlap=True), labels
    scale = {"nice": False, "padding": 10, **spanning(values), "reverse": bool(values[0] > values[-1])}
    axis = measure("x", title, **scale)
    if all(isinstance(value, int) for value in values):
        axis["axis"] |= {"values": list(values), "format": "d", "labelOverlap": True}
    return axis, list(values)


def _two_curves(places: Sequence[Any], train: Floats, validation: Floats, se: Floats) -> list[Row]:
    band = {"low": validation - se, "high": validation + se}
    return rows_of({"x": places, "y": validation, **band}, series=say("plot.part.validation")) + rows_of(
        {"x": places, "y": train}, low=math.nan, high=math.nan, series=say("plot.part.train")
    )


def _two_curve_layers(rows: list[Row], x: Spec, metric: str) -> list[Spec]:
    """Validation with a band of one standard error, and training."""
    title, names = heading(metric_name(metric)), [say("plot.part.validation"), say("plot.part.train")]
    # A training error near zero is no reason to flatten the validation curve.
    scale = spanning(row["y"] for row in rows if row["series"] == names[0]) and spanning(row["y"] for row in rows)
    y = measure("y", title, None, **({"nice": False} | scale | {"padding": 16}))
    if y["scale"].get("type") == "log":
        for row in rows:
            row["low"] = row["low"] if row["low"] > 0 or math.isnan(row["low"]) else row["y"]
    band, few = [row for row in rows if math.isfinite(row["low"])], len(rows) <= 2 * MOST_DOTS
    return [
        mark("line", x=x, y=y, **series(names)),
        *([mark("area", {"opacity": 0.15, "color": BLUE}, rows=band, x=x, y="low", y2="high")] if band else []),
        *([mark("circle", {"size": 24, "opacity": 1}, x=x, y="y", color=key("series", names))] if few else []),
        hover(x, "y", series=None, y=title),
    ]


def validation_curve_figure(curve: ValidationCurve, metric: str) -> Figure:
    x, places = parameter_axis(curve.parameter, curve.values)
    rows = _two_curves(places, curve.train, curve.cv, curve.se)
    layers = _two_curve_layers(rows, x, metric)
    picks = {curve.simplest: say("plot.validation_curve.one_se"), curve.best: say("plot.validation_curve.best")}
    for at, label in picks.items():
        point, best = [{"x": places[at], "y": float(curve.cv[at]), "text": label}], at == curve.best
        look = {"size": 70, "opacity": 1, "stroke": INK, "fill": INK if best else "white", "strokeWidth": 1.5}
        crowded = not best and curve.best - at < len(places) / 4
        side = {"align": "right" if at >= 0.85 * (len(places) - 1) else "left", "dy": -24 if crowded else -12}
        layers.append(mark("point", look, rows=point, x=x, y="y"))
        layers.append(mark("text", side, rows=point, x=x, y="y", text={"field": "text", "type": "nominal"}))
    parameter = short(parameter_label(curve.parameter), 40)
    # A ridge's or a lasso's name gives its l1_ratio.
    fixed = {} if curve.fixed in ({"l1_ratio": 0}, {"l1_ratio": 1}) else curve.fixed
    held = ", ".join(
        f"{short(parameter_label(name), 40)} = {short(parameter_label(setting(value)), 40)}"
        for name, value in fixed.items()
    )
    summary = sentences(
        say(
            "plot.validation_curve.summary",
            parameter=parameter,
            value=short(setting(curve.values[curve.best], 3)),
            cv=number(curve.cv[curve.best]),
            train=number(curve.train[curve.best]),
        ),
        say(
            "plot.validation_curve.simplest", parameter=parameter, value=short(setting(curve.values[curve.simplest], 3))
        )
        if curve.simplest != curve.best
        else None,
        say("plot.validation_curve.held", settings=held) if held else None,
    )
    title = say("plot.validation_curve.title", family=short(term("family", curve.family)), parameter=parameter)
    return Figure("validation_curve", title, summary, chart(rows, *layers), curve.family)


def validation_curve_figures(result: Result | ValidationCurve) -> list[Figure]:
    if isinstance(result, ValidationCurve):
        return [validation_curve_figure(result, result.metric or say("plot.axis.score"))]
    if not isinstance(result, SelectResult):
        return []
    curves = sorted(result.diagnosis.validation_curves, key=lambda curve: curve.family != result.chosen.family)
    return [validation_curve_figure(curve, result.metric) for curve in curves[:MOST_CURVES] if len(curve.values) > 1]


def _path_figure(path: CoefficientPath, result: SelectResult) -> Figure:
    order = np.argsort(-path.alphas)
    x, places = parameter_axis("alpha", path.alphas[order].tolist())
    # The ends of a path can be wild, so columns are ranked where the family did best, if that is known.
    sign = 1 if result.better == "lower" else -1
    tried = [c for c in result.candidates if c.family == path.family and "alpha" in c.params and math.isfinite(c.cv)]
    alpha = float(min(tried, key=lambda c: sign * c.cv).params["alpha"]) if tried else float(path.alphas.min())
    at = np.abs(path.alphas - alpha).argmin()
    names = sorted(path.coefficients, key=lambda name: -abs(path.coefficients[name][at]))
    labels = {name: term_label(name, result.model.features) for name in names}
    rows = [
        rows_of({"x": places, "y": path.coefficients[name][order]}, series=series_name(labels[name]))
        for name in names[: 3 * MOST_SERIES]
    ]
    named = MOST_SERIES - 2
    title = say("plot.coefficient_path.axis")
    y = measure("y", title)
    rest = [row for line in rows[named:] for row in line]
    detail = {"field": "series", "type": "nominal"}
    spec = chart(
        [row for line in rows[:named] for row in line],
        *([mark("line", {"color": "#cfd5dd", "strokeWidth": 1}, rows=rest, x=x, y=y, detail=detail)] if rest else []),
        mark("line", x=x, y=y, **series([series_name(labels[name]) for name in names[:named]])),
        guide(x=alpha),
        hover(x, "y", series=None, x=parameter_label("alpha"), y=title),
    )
    summary = say(
        "plot.coefficient_path.summary",
        alpha=setting(alpha, 3),
        rows=path.rows,
        name=short(labels[names[0]]),
        value=number(path.coefficients[names[0]][at], 3),
    )
    per_class = say("plot.coefficient_path.per_class") if result.task.column_per_class else None
    titled = say("plot.titled", title=say("plot.coefficient_path.title"), subject=term("family", path.family))
    return Figure("coefficient_path", titled, sentences(summary, per_class), spec, path.family)


def coefficient_path_figures(result: Result) -> list[Figure]:
    if not isinstance(result, SelectResult):
        return []
    return [
        _path_figure(path, result) for path in result.coefficient_paths if path.coefficients and len(path.alphas) > 1
    ]


def forecast_sentence(curve: LearningCurve) -> str | None:
    """What the learning curve expects of more rows."""
    if not (forecast := curve.forecast) or math.isnan(forecast.value):
        return None
    value, low, high = alike(forecast.value, forecast.low, forecast.high)
    facts = {"rows": count(forecast.rows), "value": value, "low": low, "high": high}
    return say("plot.learning_curve.forecast_says", **facts)


def learning_curve_figure(curve: LearningCurve) -> Figure:
    x = measure("x", say("plot.learning_curve.axis"), ",d", zero=True, nice=False, padding=10)
    rows = _two_curves(curve.rows.tolist(), curve.train, curve.validation, curve.se)
    layers = _two_curve_layers(rows, x, curve.metric)
    if (forecast := curve.forecast) and math.isfinite(forecast.value):
        ahead = [{"x": forecast.rows, "y": forecast.value, "low": forecast.low, "high": forecast.high}]
        if layers[0]["encoding"]["y"]["scale"].get("type") == "log" and forecast.low <= 0:
            ahead[0]["low"] = forecast.value
        layers += [
            guide(x=curve.rows[-1], y=curve.validation[-1], x2=forecast.rows, y2=forecast.value),
            mark("rule", {"color": BLUE, "strokeWidth": 2}, rows=ahead, x="x", y="low", y2="high"),
            mark("point", {"color": BLUE, "fill": "white", "size": 60, "opacity": 1}, rows=ahead, x="x", y="y"),
            note(say("plot.learning_curve.forecast"), forecast.rows, forecast.value, align="right", dx=-8, dy=-8),
        ]
    summary = sentences(
        say(
            "plot.learning_curve.summary",
            first=number(curve.validation[0], 3),
            last=number(curve.validation[-1], 3),
            fewest=count(round(curve.rows[0])),
            most=count(round(curve.rows[-1])),
        ),
        forecast_sentence(curve),
    )
    return Figure("learning_curve", say("plot.learning_curve.title"), summary, chart(rows, *layers))


def learning_curve_figures(result: Result | LearningCurve) -> list[Figure]:
    curve = result.diagnosis.learning_curve if isinstance(result, SelectResult) else result
    return [learning_curve_figure(curve)] if isinstance(curve, LearningCurve) and len(curve.rows) else []
