"""How well scores put positives first: ROC, precision and recall, KS, gain, capture, lift, and AUC by group."""

import math
from collections.abc import Mapping

import numpy as np

from foldwise.core.results.common import Result
from foldwise.core.results.scores import GainsBand, Scores
from foldwise.core.words import say
from foldwise.plot.digits import count, number, percent
from foldwise.plot.marks import (
    COLOURS,
    DASHES,
    INK,
    Figure,
    Spec,
    chart,
    guide,
    hover,
    line_key,
    mark,
    measure,
    note,
    rows_of,
    series,
    share,
)
from foldwise.plot.scored import (
    MOST_POINTS,
    about,
    charted_models,
    curve_rows,
    cutoff_text,
    featured,
    positive_of,
    series_name,
    thinned,
    value_of,
)
from foldwise.plot.wording import estimate_text, term

# Sentences on gain, capture and lift quote the band of the gains table that ends nearest this depth.
QUOTED_DEPTH = 0.2


def _lines(models: Mapping[str, Scores], x: Spec, y: Spec, **style: object) -> Spec:
    return mark("line", {"clip": True, **style}, x=x, y=y, order="step", **series([*map(series_name, models)]))


def _ranked(result: Result, curve: str) -> dict[str, Scores]:
    """With one class there is no ranking to draw."""
    models = charted_models(result, curve)
    return {name: scores for name, scores in models.items() if not math.isnan(value_of(scores, "auc"))}


def roc_figures(result: Result) -> list[Figure]:
    if not (models := _ranked(result, "roc")):
        return []
    name, scores = featured(models, "auc")
    fpr, tpr = say("plot.axis.fpr"), say("plot.axis.tpr")
    spec = chart(
        curve_rows(models, "roc", "fpr", "tpr", "threshold"),
        guide(x=0, y=0, x2=1, y2=1),
        _lines(models, share("fpr", fpr), share("tpr", tpr), clip=False),
        hover("fpr", "tpr", series=None, threshold=say("plot.axis.threshold"), tpr=tpr, fpr=fpr),
    )
    auc = scores.metrics["auc"]
    summary = say("plot.roc.summary", auc=estimate_text(auc), share=percent(auc.value), positive=positive_of(result))
    return [Figure("roc", say("plot.roc.title"), about(name, models, summary), spec)]


def pr_figures(result: Result) -> list[Figure]:
    if not (models := _ranked(result, "pr")):
        return []
    name, scores = featured(models, "average_precision")
    recall, precision = say("plot.axis.recall"), say("plot.axis.precision")
    points = [{"series": series_name(model), "bep": value_of(each, "bep")} for model, each in models.items()]
    bep = value_of(scores, "bep")
    spec = chart(
        curve_rows(models, "pr", "recall", "precision", "threshold"),
        guide(x=0, y=0, x2=1, y2=1),
        _lines(models, share("recall", recall), share("precision", precision), clip=False),
        mark("circle", {"size": 70, "opacity": 1, "color": INK}, rows=points, x="bep", y="bep"),
        note(
            say("plot.pr.bep", bep=number(bep, 3)),
            bep,
            bep,
            **({"align": "right", "dx": -8, "dy": 30} if bep > 0.75 else {"dx": 28, "dy": 4}),
        ),
        hover(
            "recall", "precision", series=None, threshold=say("plot.axis.threshold"), recall=recall, precision=precision
        ),
    )
    summary = say("plot.pr.summary", average=estimate_text(scores.metrics["average_precision"]), bep=percent(bep))
    return [Figure("pr", say("plot.pr.title"), about(name, models, summary), spec)]


def ks_figures(result: Result) -> list[Figure]:
    if not (models := _ranked(result, "ks")):
        return []
    name, scores = featured(models, "ks")
    sides = {"tpr": say("plot.ks.positives"), "fpr": say("plot.ks.negatives")}
    rows, gaps = [], {}
    for model, each in models.items():
        curve = thinned(each.curves["ks"], MOST_POINTS // (2 * len(models)))
        for rate, side in sides.items():
            rows += rows_of({"depth": curve["depth"], "rate": curve[rate]}, series=series_name(model), side=side)
        widest = np.nanargmax(np.abs(curve["tpr"] - curve["fpr"]))
        gaps[model] = {field: float(curve[field][widest]) for field in ("depth", "tpr", "fpr")}
    colour = line_key("series", map(series_name, models)) if len(models) > 1 else line_key("side", sides.values())
    depth, rate, gap = say("plot.axis.depth"), say("plot.ks.axis"), gaps[name]
    axes: Spec = {"x": share("depth", depth), "y": share("rate", rate)}
    label = f"KS {number(value_of(scores, 'ks'), 3)}"
    spec = chart(
        rows,
        mark("line", color=colour, strokeDash=line_key("side", sides.values(), DASHES), **axes),
        mark("rule", {"color": INK, "strokeWidth": 1.5}, rows=[gap], x="depth", y="tpr", y2="fpr"),
        note(
            label,
            gap["depth"],
            (gap["tpr"] + gap["fpr"]) / 2,
            dy=0,
            **({"align": "right", "dx": -5} if gap["depth"] > 0.75 else {}),
        ),
        hover("depth", "rate", series=None, depth=depth, rate=rate),
    )
    summary = say(
        "plot.ks.summary",
        ks=estimate_text(scores.metrics["ks"]),
        threshold=cutoff_text(result, scores, scores.ks_threshold),
        depth=percent(gap["depth"]),
        band=term("ks_band", str(scores.ks_band)),
    )
    return [Figure("ks", say("plot.ks.title"), about(name, models, summary), spec)]


def _quoted_band(scores: Scores) -> GainsBand:
    return min(scores.gains, key=lambda band: abs(band.depth - QUOTED_DEPTH))


def _by_depth(result: Result, field: str) -> list[Figure]:
    """Gain, capture or lift, beside what taking rows at random would give."""
    models = {name: scores for name, scores in _ranked(result, "gain").items() if scores.gains}
    if not models:
        return []
    name, scores = featured(models, "auc")
    band, base_rate = _quoted_band(scores), scores.gains[-1].gain
    depth, title = say("plot.axis.depth"), say(f"plot.{field}.axis")
    chance = {"gain": guide(y=base_rate), "capture": guide(x=0, y=0, x2=1, y2=1), "lift": guide(y=1)}[field]
    y = (
        share(field, title)
        if field == "capture"
        else measure(field, title, "%" if field == "gain" else None, zero=True)
    )
    spec = chart(
        curve_rows(models, "gain", "depth", field),
        chance,
        _lines(models, share("depth", depth), y, clip=False),
        hover("depth", field, series=None, depth=depth, **{field: title}),
    )
    summary = say(
        f"plot.{field}.summary",
        depth=percent(band.depth),
        gain=percent(band.gain),
        capture=percent(band.capture),
        lift=number(band.lift, 3),
        base_rate=percent(base_rate),
        positive=positive_of(result),
    )
    return [Figure(field, say(f"plot.{field}.title"), about(name, models, summary), spec)]


def gain_figures(result: Result) -> list[Figure]:
    return _by_depth(result, "gain")


def capture_figures(result: Result) -> list[Figure]:
    return _by_depth(result, "capture")


def lift_figures(result: Result) -> list[Figure]:
    return _by_depth(result, "lift")


def histogram(models: Mapping[str, Scores], curve: str, field: str, x: Spec, title: str) -> tuple[list[Spec], Spec]:
    """The rows and the layer of a histogram: bars for one model, outlines for several."""
    rows = curve_rows(models, curve, "low", "high", field)
    y = measure(field, title, zero=True)
    if len(models) == 1:
        style = {"color": COLOURS[0], "stroke": "white", "strokeWidth": 0.5}
        return rows, mark("rect", style, x=x, x2="high", y=y, y2={"datum": 0})
    last_bins = {row["series"]: row for row in rows}.values()
    closed = rows + [row | {"low": row["high"], "step": row["step"] + 1} for row in last_bins]
    return closed, _lines(models, x, y, interpolate="step-after")


def auc_by_group_figures(result: Result) -> list[Figure]:
    models = {name: s for name, s in charted_models(result, "group_auc").items() if s.groups and s.groups.used}
    if not models:
        return []
    name, scores = featured(models, "gauc")
    assert scores.groups
    x = measure("low", say("plot.auc_by_group.axis"), domain=[0, 1])
    rows, bars = histogram(models, "group_auc", "groups", x, say("plot.auc_by_group.groups"))
    summary = say(
        "plot.auc_by_group.summary",
        gauc=estimate_text(scores.metrics["gauc"]),
        auc=number(value_of(scores, "auc"), 3),
        used=count(scores.groups.used),
        skipped=count(scores.groups.skipped),
    )
    spec = chart(rows, bars, guide(x=0.5))
    return [Figure("auc_by_group", say("plot.auc_by_group.title"), about(name, models, summary), spec)]
