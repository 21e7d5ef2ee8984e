"""Stability: PSI by column, by bin and by period."""

import math
from collections.abc import Mapping

from foldwise.core.errors import InputError
from foldwise.core.results.common import Result
from foldwise.core.results.selection import SelectResult
from foldwise.core.results.stability import DriftResult, Stability, StabilityBin
from foldwise.core.words import listing, say
from foldwise.plot.digits import count, fixed, p_clause, percent
from foldwise.plot.marks import (
    BLUE,
    MOST_SERIES,
    ORANGE,
    RED,
    ROW_HEIGHT,
    Figure,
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
from foldwise.plot.scored import series_name
from foldwise.plot.wording import heading, sentences, short, term

BAND_EDGES = (0.1, 0.2)
NOISE_LEVEL = 0.05
BAND_COLOURS = {"stable": BLUE, "shifted": ORANGE, "unstable": RED}
MOST_COLUMNS = 25
# Every column that is not stable gets a chart of its bins, within these bounds.
BIN_CHARTS = (6, 12)
MOST_BINS = 21
MOST_PERIODS = 200


def most_moved(columns: Mapping[str, Stability]) -> list[str]:
    """Columns from the largest PSI down; those without one come last."""
    return sorted(columns, key=lambda name: math.inf if math.isnan(columns[name].psi) else -columns[name].psi)


def bin_name(piece: StabilityBin) -> str:
    """A bin as its reader knows it."""
    return say("plot.psi_by_bin.missing") if piece.kind == "missing" else series_name(piece.label)


def may_be_noise(stability: Stability) -> bool:
    """Whether a band other than `stable` could come from the small samples alone."""
    return stability.band != "stable" and stability.p_value >= NOISE_LEVEL


def band_text(stability: Stability) -> str:
    """A PSI's band, with a warning if noise could explain it."""
    band = term("band", str(stability.band))
    return say("plot.psi_by_bin.noise", band=band, p=p_clause(stability.p_value)) if may_be_noise(stability) else band


def compared_in(result: SelectResult) -> str:
    """What a selection's PSI is of."""
    return str(say("plot.psi_by_bin.confidence" if result.task.column_per_class else "plot.psi_by_bin.predictions"))


def _band_edges(axis: str) -> list[Spec]:
    return [guide(**{axis: edge}) for edge in BAND_EDGES]


def _largest_only(shown: int, total: int) -> str | None:
    return say("plot.largest_only", shown=shown, total=count(total)) if shown < total else None


def psi_by_column_figures(result: Result) -> list[Figure]:
    if not isinstance(result, DriftResult):
        return []
    names = [name for name in most_moved(result.columns) if result.columns[name].band]
    if not names:
        return []
    bands = {band: heading(term("band", band)) for band in BAND_COLOURS}
    drawn = {name: result.columns[name] for name in names[:MOST_COLUMNS]}
    rows = [
        {"column": short(name), "psi": each.psi, "band": bands[str(each.band)], "text": fixed(each.psi)}
        for name, each in drawn.items()
    ]
    first = result.columns[names[0]]
    x = measure("psi", "PSI", domain=[0, 1.25 * max(first.psi, BAND_EDGES[-1])]) | {"stack": None}
    y, colour = category("column", map(short, drawn)), key("band", bands.values(), list(BAND_COLOURS.values()))
    spec = chart(
        rows,
        *_band_edges("x"),
        mark("bar", {"height": 16}, x=x, y=y, color=colour, tooltip=tips(column=None, psi="PSI")),
        mark("text", {"align": "left", "dx": 5}, x=x, y=y, text={"field": "text", "type": "nominal"}),
        height=(ROW_HEIGHT - 2) * len(rows) + 8,
    )
    summary = say("plot.psi_by_column.summary", name=short(names[0]), psi=fixed(first.psi), band=band_text(first))
    summary_and_limit = sentences(summary, _largest_only(len(drawn), len(names)))
    return [Figure("psi_by_column", say("plot.psi_by_column.title"), summary_and_limit, spec, wide=True)]


def bins_figure(name: str, stability: Stability, sides: tuple[str, str]) -> Figure:
    """One column's bins in two samples, which are called `sides`."""
    largest = sorted(range(len(stability.bins)), key=lambda at: -stability.bins[at].psi)
    bins = [stability.bins[at] for at in sorted(largest[:MOST_BINS])]
    rows = [
        {"bin": bin_name(piece), "side": side, "share": share}
        for piece in bins
        for side, share in zip(sides, (piece.reference_share, piece.current_share), strict=True)
    ]
    title = say("plot.psi_by_bin.axis")
    bars = mark(
        "bar",
        x=measure("share", title, "~%", zero=True) | {"stack": None},
        y=category("bin", map(bin_name, bins), labelLimit=160),
        yOffset={"field": "side", "type": "nominal", "scale": {"domain": list(map(str, sides))}},
        color=key("side", sides, ["#b4bdc9", BLUE]),
        tooltip=tips(bin=None, share=title),
    )
    moved = stability.bins[largest[0]]
    summary = sentences(
        say("plot.psi_by_bin.verdict", psi=fixed(stability.psi), band=band_text(stability)),
        say(
            "plot.psi_by_bin.summary",
            bin=bin_name(moved),
            before=percent(moved.reference_share),
            after=percent(moved.current_share),
        )
        if moved.psi > 0
        else None,
        _largest_only(len(bins), len(stability.bins)),
    )
    titled = say("plot.titled", title=say("plot.psi_by_bin.title"), subject=short(name))
    return Figure("psi_by_bin", titled, summary, chart(rows, bars, height=max(22 * len(bins), 90)), name)


def psi_by_bin_figures(result: Result, column: str | None = None) -> list[Figure]:
    if isinstance(result, SelectResult) and result.stability:
        columns = {compared_in(result): result.stability}
        sides = (say("plot.part.validation"), say("plot.part.test"))
    elif isinstance(result, DriftResult):
        columns, sides = result.columns, (say("plot.psi_by_bin.reference"), say("plot.psi_by_bin.current"))
    else:
        return []
    names = [name for name in most_moved(columns) if columns[name].band and columns[name].bins]
    if names and column not in (None, *names):
        raise InputError(say("plot.no_subject", name="psi_by_bin", subject=column, known=listing(map(short, names))))
    charts = sorted([*BIN_CHARTS, sum(columns[name].band != "stable" for name in names)])[1]
    return [bins_figure(name, columns[name], sides) for name in ([column] if column in names else names[:charts])]


def psi_by_period_figures(result: Result) -> list[Figure]:
    if not isinstance(result, DriftResult):
        return []
    peaks: dict[str, tuple[float, int]] = {}
    for at, level in enumerate(result.by):
        for name, each in level.columns.items():
            if each.band:
                peaks[name] = max(peaks.get(name, (-1.0, 0)), (each.psi, at))
    if not peaks:
        return []
    names = sorted(peaks, key=lambda name: -peaks[name][0])[: MOST_SERIES - 2]
    stride = math.ceil(len(result.by) / MOST_PERIODS)
    kept = sorted({*range(0, len(result.by), stride), len(result.by) - 1, *(peaks[name][1] for name in names)})
    levels = [result.by[at] for at in kept]
    rows = [
        {"level": series_name(level.level), "series": series_name(name), "psi": level.columns[name].psi}
        for level in levels
        for name in names
        if name in level.columns
    ]
    periods, drawn = [series_name(level.level) for level in levels], [*map(series_name, names)]
    x = category("level", periods, labelAngle=0, labelOverlap=True, labelSeparation=8, labelLimit=110)
    y = measure("psi", "PSI", zero=True)
    spec = chart(
        rows,
        *_band_edges("y"),
        mark("line", x=x, y=y, **series(drawn)),
        mark(
            "circle",
            {"size": 36, "opacity": 1},
            x=x,
            y=y,
            color=key("series", drawn),
            tooltip=tips(series=None, psi="PSI"),
        ),
    )
    psi, at = peaks[names[0]]
    summary = say("plot.psi_by_period.summary", name=short(names[0]), psi=fixed(psi), level=short(result.by[at].level))
    summary_and_limit = sentences(summary, _largest_only(len(names), len(peaks)))
    return [Figure("psi_by_period", say("plot.psi_by_period.title"), summary_and_limit, spec, wide=True)]
