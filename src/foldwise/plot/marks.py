"""A figure, and the few words of Vega-Lite that all figures are written in.

Figures are plain specifications, so that making a page needs neither Altair nor its validation. Field names are always
ours, and a user's text appears only as data or as an axis's title: Vega reads field names and tooltips' titles as code.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.plot.digits import PLAIN_RANGE
from foldwise.plot.wording import shown

Spec = dict[str, Any]
Row = dict[str, Any]

# Okabe and Ito's colours, which stay apart under colour blindness. Dashes and shapes repeat them for grey print.
BLUE, RED, GREEN, PINK, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
INK, GREY, PALE = "#1c2430", "#7b8594", "#e6e9ee"
COLOURS = [BLUE, RED, GREEN, PINK, ORANGE, SKY, INK, GREY]
DASHES = [[1, 0], [6, 3], [2, 2], [8, 3, 2, 3], [12, 4], [4, 4], [1, 4], [6, 2, 1, 2, 1, 2]]
MOST_SERIES = len(COLOURS)

HEIGHT = 240
ROW_HEIGHT = 26
DIGITS = 7
# Values that span more than this factor get a logarithmic axis.
LOG_SPAN = 50
LOG_FORMAT = ",~g"
# An axis has less room for digits than a sentence.
OBJECT_METHODS = (
    "constructor",
    "hasOwnProperty",
    "isPrototypeOf",
    "propertyIsEnumerable",
    "toLocaleString",
    "toString",
    "valueOf",
)
PLAIN_TICKS = (PLAIN_RANGE[0], 1e7)


@dataclass(frozen=True)
class Figure:
    """A chart, with a sentence on what it shows for this data. `subject` tells several of one kind apart."""

    name: str
    title: str
    summary: str
    spec: Spec
    subject: str | None = None
    wide: bool = False


def rows_of(columns: Mapping[str, Any], **constants: Any) -> list[Row]:
    """Columns as the rows of a chart's data, each with the same `constants`."""
    lists = [np.asarray(column).tolist() if isinstance(column, np.ndarray) else column for column in columns.values()]
    return [dict(zip(columns, cells, strict=True)) | constants for cells in zip(*lists, strict=True)]


def _compact(rows: Sequence[Row]) -> list[Row]:
    """Rows as strict JSON, with the digits needed to tell a field's values apart."""
    digits = {}
    for field in rows[0] if rows else ():
        values = [row[field] for row in rows if isinstance(row[field], float) and math.isfinite(row[field])]
        spread = max(values) - min(values) if values else 0.0
        digits[field] = DIGITS + (
            int(math.log10(max(*map(abs, values), spread) / spread)) if 0 < spread < math.inf else 0
        )

    def cell(field: str, value: Any) -> Any:
        if isinstance(value, float):
            return float(f"{value:.{digits[field]}g}") if math.isfinite(value) else None
        return shown(value) if isinstance(value, str) else value

    return [{field: cell(field, value) for field, value in row.items()} for row in rows]


def mark(kind: str, style: Spec | None = None, /, rows: Sequence[Row] | None = None, **encoding: Any) -> Spec:
    """One layer, on its own `rows` or else the chart's. A channel given as a string is that numeric field."""
    channels = {
        channel: ({"field": use} | ({} if channel.endswith("2") else {"type": "quantitative"}))
        if isinstance(use, str)
        else use
        for channel, use in encoding.items()
    }
    layer = {"mark": {"type": kind, **(style or {})}, "encoding": channels}
    return layer if rows is None else layer | {"data": {"values": _compact(rows)}}


def chart(rows: Sequence[Row], *layers: Spec, height: int = HEIGHT) -> Spec:
    """Layers over shared axes."""
    for channel in (layer["encoding"].get(axis, {}) for layer in layers for axis in "xy"):
        if channel.get("type") == "quantitative" and "axis" in channel:
            size = np.nanmax([0, *(abs(row.get(channel["field"], 0)) for row in rows)])
            free = channel["axis"].get("format") in (None, LOG_FORMAT)
            if free and size and not PLAIN_TICKS[0] <= size < PLAIN_TICKS[1]:
                channel["axis"] |= {"format": "~e", "labelExpr": "datum.value ? datum.label : '0'"}
    return {"data": {"values": _compact(rows)}, "layer": list(layers), "height": height}


def _axis_title(title: str | None) -> str | None:
    """Vega fails on a title that names a method of every JavaScript object, so such a one gets an unseen space."""
    return title and shown(title) + "\u200b" * (title in OBJECT_METHODS)


def measure(field: str, title: str | None, form: str | None = None, **scale: Any) -> Spec:
    """A numeric axis, which starts at zero only if asked. `form` is a d3 format."""
    axis: Spec = {"title": _axis_title(title)}
    if scale.get("type") == "log":
        axis |= {"format": LOG_FORMAT, "values": scale.pop("ticks"), "labelOverlap": True}
    else:
        scale = {"zero": False, **scale}
    return {"field": field, "type": "quantitative", "axis": axis | ({"format": form} if form else {}), "scale": scale}


def share(field: str, title: str) -> Spec:
    """An axis from 0 to 100%."""
    return measure(field, title, "%", domain=[0, 1])


def spanning(values: Iterable[float]) -> Spec:
    """A scale on which one huge value does not flatten the others."""
    finite = [value for value in values if math.isfinite(value)]
    if not finite or min(finite) <= 0 or max(finite) <= LOG_SPAN * min(finite):
        return {}
    powers = range(math.ceil(math.log10(min(finite))), math.floor(math.log10(max(finite))) + 1)
    multiples = (1, 3) if len(powers) < 3 else (1,)
    ticks = [
        multiple * 10.0**power for power in [powers[0] - 1, *powers[:: len(powers) // 8 + 1]] for multiple in multiples
    ]
    return {"type": "log", "nice": False, "padding": 8, "ticks": ticks}


def _domain(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(map(shown, names)))


def category(field: str, names: Iterable[str], title: str | None = None, **axis: Any) -> Spec:
    """An axis of `names`, in their order."""
    guide = {"title": _axis_title(title), **axis}
    return {"field": field, "type": "nominal", "scale": {"domain": _domain(names)}, "axis": guide}


def key(field: str, names: Iterable[str], looks: Sequence[Any] = COLOURS, *, legend: bool = True) -> Spec:
    """A colour, dash or shape for each name, with a legend if there are several."""
    domain = _domain(names)
    scale = {"domain": domain, "range": list(looks[: len(domain)])}
    guide = {"title": None} if legend and len(domain) > 1 else None
    return {"field": field, "type": "nominal", "scale": scale, "legend": guide}


def line_key(field: str, names: Iterable[str], looks: Sequence[Any] = COLOURS) -> Spec:
    """A `key` whose legend has strokes long enough to show their dashes."""
    channel = key(field, names, looks)
    strokes = {"symbolType": "stroke", "symbolSize": 400, "symbolOpacity": 1}
    return channel | {"legend": channel["legend"] and channel["legend"] | strokes}


def series(names: Sequence[str]) -> Spec:
    """The channels that tell the lines of the field `series` apart."""
    return {"color": line_key("series", names), "strokeDash": key("series", names, DASHES)}


def tips(**titles: str | None) -> list[Spec]:
    """A tooltip of numeric fields under our own titles; a field with no title is text, shown first."""
    return [
        {"field": field, "type": "nominal", "title": "title"}
        if title is None
        else {"field": field, "type": "quantitative", "title": str(title), "format": ",.5~r"}
        for field, title in titles.items()
    ]


def hover(x: Spec | str, y: Spec | str, /, **titles: str | None) -> Spec:
    """Unseen points that give a line its tooltips."""
    return mark("circle", {"size": 90, "opacity": 0, "aria": False}, x=x, y=y, tooltip=tips(**titles))


def guide(**at: float) -> Spec:
    """A dashed line of reference: at `x`, at `y`, or from there to `x2` and `y2`."""
    style = {"color": GREY, "strokeDash": [3, 3], "clip": True}
    return mark("rule", style, rows=[{name: float(place) for name, place in at.items()}], **{name: name for name in at})


def note(text: str, x: float | None = None, y: float | None = None, **style: Any) -> Spec:
    """A label at a place on the axes; without `x` it stands at the left edge, and without `y` at the top."""
    place = {"x": {"value": 0} if x is None else "x", "y": {"value": 0} if y is None else "y"}
    look = {"align": "left", "baseline": "bottom", "dx": 5, "dy": -4, **style}
    return mark("text", look, rows=[{"x": x, "y": y, "text": text}], text={"field": "text", "type": "nominal"}, **place)
