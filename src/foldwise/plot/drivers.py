"""What the model leans on: the columns' importance, and the leading ones' effects."""

import math
from datetime import date, timedelta

import numpy as np

from foldwise.core.results.common import Result
from foldwise.core.results.explanation import Effect, Explanation, JointImportance
from foldwise.core.words import say
from foldwise.plot.digits import alike, apart, count, percent, setting
from foldwise.plot.marks import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    ROW_HEIGHT,
    Figure,
    Row,
    Spec,
    category,
    chart,
    guide,
    key,
    mark,
    measure,
    series,
    tips,
)
from foldwise.plot.wording import metric_name, sentences, short, shown

MOST_BARS = 15
LONGEST_LABEL = 40
MOST_JOINED = 3
# Where the rows lie is drawn in this part of a chart's height, under the curve.
SHARES_PART = 0.25
MILLISECONDS_A_DAY = 86_400_000
SHARES_LOOK = {"color": GREY, "opacity": 0.35}


def explanation_of(result: Result) -> Explanation | None:
    return getattr(result, "explanation", None)


def joined_name(columns: list[str]) -> str:
    """
    >>> joined_name(["a", "b"]), joined_name(list("abcde"))
    ('a + b', 'a + b + c + 2 more')
    """
    names = " + ".join(short(name, LONGEST_LABEL) for name in columns[:MOST_JOINED])
    rest = len(columns) - MOST_JOINED
    return names if rest <= 0 else shown(say("explanation.and_more", names=names, count=count(rest)))


def importance_figures(result: Result) -> list[Figure]:
    if (explanation := explanation_of(result)) is None or not (ranked := explanation.ranked[:MOST_BARS]):
        return []
    clear, unclear = say("plot.importance.clear"), say("plot.importance.unclear")
    names = _distinct([joined_name(each.columns) for each in ranked])
    rows = [
        {"name": name, "value": e.value, "low": e.low, "high": e.high, "kind": clear if e.low > 0 else unclear}
        for name, e in zip(names, ranked, strict=True)
    ]
    title, y = (
        say("plot.importance.axis", metric=metric_name(explanation.metric)),
        category("name", names, labelLimit=300),
    )
    x = measure("value", title, zero=True) | {"stack": None}
    hints = tips(name=None, value=say("explanation.column.importance"))
    spec = chart(
        rows,
        mark("bar", {"height": 14}, x=x, y=y, color=key("kind", [clear, unclear], [BLUE, GREY]), tooltip=hints),
        mark("rule", {"color": INK, "strokeWidth": 1.5}, x="low", x2="high", y=y),
        guide(x=0),
        height=ROW_HEIGHT * len(rows) + 12,
    )
    return [Figure("importance", say("plot.importance.title"), _leader(explanation, ranked[0]), spec, wide=True)]


def _leader(explanation: Explanation, first: JointImportance) -> str:
    value, low, high = alike(first.value, first.low, first.high)
    facts = {"name": joined_name(first.columns), "metric": metric_name(explanation.metric), "value": value}
    if not first.low > 0:
        return say("explanation.none_clear")
    return say("plot.importance.summary", low=low, high=high, **facts)


def _distinct(names: list[str]) -> list[str]:
    """Two long names may be cut to the same, and would then share a row of the chart."""
    return [name if name not in names[:at] else f"{name} ({at + 1})" for at, name in enumerate(names)]


def effect_figures(result: Result) -> list[Figure]:
    explanation = explanation_of(result)
    return [] if explanation is None else [_effect(effect, explanation) for effect in explanation.effects]


def _effect(effect: Effect, explanation: Explanation) -> Figure:
    labels, scale = list(effect.predictions), explanation.scale
    of = "value" if scale == "value" else f"{scale}_of" if len(labels) == 1 else scale
    title = say(f"plot.effects.axis.{of}", label=short(labels[0], LONGEST_LABEL))
    spec = _by_level(effect, title, scale) if effect.kind == "category" else _curve(effect, title, scale)
    heading = say("plot.effects.title", column=short(effect.column, LONGEST_LABEL))
    others = next(each.stand_ins for each in explanation.importance if each.column == effect.column)
    held = say("plot.effects.stand_ins", names=joined_name(others)) if others else None
    return Figure("effects", heading, sentences(_summary(effect, scale), held), spec, effect.column)


def _summary(effect: Effect, scale: str) -> str:
    label, curve = max(effect.predictions.items(), key=lambda pair: np.ptp(pair[1]))
    low, high = int(curve.argmin()), int(curve.argmax())
    least, most = apart(float(curve[low]), float(curve[high]))
    what = say(f"plot.effects.what.{scale}", label=short(label))
    facts = {"what": what, "least": least, "most": most, "low": _point(effect, low), "high": _point(effect, high)}
    blank = None
    if effect.missing:
        blank = say(
            "plot.effects.missing", share=percent(effect.missing_share), value=setting(effect.missing[label], 3)
        )
    return sentences(say("plot.effects.flat" if low == high else "plot.effects.summary", **facts), blank)


def _point(effect: Effect, at: int) -> str:
    if effect.kind == "category":
        return say("report.quoted", name=short(effect.levels[at]))
    value = float(effect.values[at])
    return str(date(1970, 1, 1) + timedelta(days=math.floor(value))) if effect.kind == "date" else setting(value)


def _prediction_axis(effect: Effect, title: str, scale: str, room: float) -> tuple[Spec, float, float]:
    """An axis with `room` to spare below, as a part of the whole; its start; and that room's extent."""
    every = np.concatenate([*effect.predictions.values(), list(effect.missing.values()) if effect.levels else []])
    span = float(np.ptp(every)) or abs(float(every[0])) or 1.0
    low, high = float(every.min()) - 0.08 * span, float(every.max()) + 0.08 * span
    extent = (high - low) * room / (1 - room)
    axis = measure("prediction", title, domain=[low - extent, high], nice=False)
    if scale in ("probability", "decision"):
        axis["axis"]["labelExpr"] = "datum.value < 0 || datum.value > 1 ? '' : datum.label"
    return axis, low - extent, extent


def _curve(effect: Effect, title: str, scale: str) -> Spec:
    y, floor, extent = _prediction_axis(effect, title, scale, SHARES_PART)
    places = effect.values * (MILLISECONDS_A_DAY if effect.kind == "date" else 1)
    x = measure("x", short(effect.column, LONGEST_LABEL), nice=False, padding=8)
    if effect.kind == "date":
        x = {"field": "x", "type": "temporal", "scale": {"type": "utc"}, "axis": x["axis"] | {"format": "%Y-%m-%d"}}
    labels = _distinct([short(label, LONGEST_LABEL) for label in effect.predictions])
    rows = [
        {"series": label, "x": float(place), "prediction": float(value), "share": float(share)}
        for label, curve in zip(labels, effect.predictions.values(), strict=True)
        for place, value, share in zip(places, curve, effect.shares, strict=True)
    ]
    # The points are not evenly spaced, so it is a bar's area that shows its share.
    edges = np.concatenate([places[:1], (places[1:] + places[:-1]) / 2, places[-1:]])
    widths = np.gradient(places) if len(places) > 1 else np.ones(1)
    density = effect.shares / widths
    bars: list[Row] = [
        {"x": float(start), "end": float(end), "floor": floor, "prediction": float(floor + extent * height)}
        for start, end, height in zip(edges[:-1], edges[1:], density / density.max(), strict=True)
    ]
    hints = tips(prediction=say("plot.effects.axis.value"), share=say("plot.effects.share"))
    look = series(labels)
    return chart(
        rows,
        mark("rect", SHARES_LOOK, rows=bars, x=x, x2="end", y=y, y2="floor"),
        mark("line", x=x, y=y, **look),
        mark("circle", {"size": 28, "opacity": 1}, x=x, y=y, color=look["color"], tooltip=hints),
    )


def _by_level(effect: Effect, title: str, scale: str) -> Spec:
    levels = [
        *(short(level, LONGEST_LABEL) for level in effect.levels),
        *([say("plot.effects.blank")] * bool(effect.missing)),
    ]
    shares = [*effect.shares.tolist(), effect.missing_share]
    names = _distinct([f"{shown(level)} ({percent(share)})" for level, share in zip(levels, shares, strict=False)])
    labels = _distinct([short(label, LONGEST_LABEL) for label in effect.predictions])
    rows = [
        {"series": label, "level": name, "prediction": value}
        for label, (own, curve) in zip(labels, effect.predictions.items(), strict=True)
        for name, value in zip(names, [*curve.tolist(), effect.missing.get(own)], strict=False)
    ]
    shapes = ["circle", "square", "diamond", "triangle-up", "triangle-down", "cross"]
    points = mark(
        "point",
        {"filled": True, "size": 80, "opacity": 1},
        x=_prediction_axis(effect, title, scale, 0.0)[0],
        y=category("level", names, say("plot.effects.levels"), labelLimit=200, grid=True),
        color=key("series", labels, COLOURS),
        shape=key("series", labels, shapes),
        tooltip=tips(level=None, prediction=say("plot.effects.axis.value")),
    )
    return chart(rows, points, height=max(ROW_HEIGHT * len(names) + 12, 160))
