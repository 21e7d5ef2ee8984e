"""Stability: PSI by column, by bin and by period."""

import math
from collections.abc import Mapping
from dataclasses import replace

from foldwise.core.errors import InputError
from foldwise.core.results.common import Result
from foldwise.core.results.selection import SelectResult
from foldwise.core.results.stability import (
    SHIFTED_FROM,
    UNSTABLE_ABOVE,
    DriftResult,
    LevelStability,
    Stability,
    StabilityBin,
    may_be_noise,
)
from foldwise.core.words import listing, say
from foldwise.core.words.names import bin_label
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
from foldwise.plot.wording import heading, level_name, sentences, short, term

BAND_EDGES = (SHIFTED_FROM, UNSTABLE_ABOVE)
BAND_COLOURS = {"stable": BLUE, "shifted": ORANGE, "unstable": RED}
MOST_COLUMNS = 25
# Every column that is not stable gets a chart of its bins, within these bounds.
BIN_CHARTS = (6, 12)
MOST_BINS = 21
MOST_PERIODS = 200
# Levels that are no periods get a bar for each of a few columns.
MOST_LEVELS, BARS_A_LEVEL = 30, 4


def most_moved(columns: Mapping[str, Stability]) -> list[str]:
    """Columns from the largest PSI down; those without one come last."""
    return sorted(columns, key=lambda name: math.inf if math.isnan(columns[name].psi) else -columns[name].psi)


def judged_columns(result: DriftResult) -> list[str]:
    """All but the dates that only moved on with time."""
    return [name for name in result.columns if name not in result.calendar]


def in_order(result: DriftResult) -> list[str]:
    """A run's columns as it ordered them, by their effects. Otherwise by PSI, with such dates last."""
    if result.monitoring:
        return list(result.columns)
    return sorted(most_moved(result.columns), key=lambda name: name in result.calendar)


def has_moved(stability: Stability) -> bool:
    """Whether its band is not `stable`, and chance does not explain that."""
    return stability.band in ("shifted", "unstable") and not may_be_noise(stability)


def _score_first(result: DriftResult, names: list[str]) -> list[str]:
    return sorted(names, key=lambda name: not (result.monitoring and name == result.monitoring.score))


def columns_shown_at(result: DriftResult, level: LevelStability) -> list[str]:
    """Any score, and the column that moved most at this level."""
    names = _score_first(result, [name for name in most_moved(level.columns) if level.columns[name].band])
    return names[: 2 if result.monitoring and result.monitoring.score in names else 1]


def at_level(name: str, level: str) -> str:
    return say("report.at_level", subject=short(name), level=level_name(level))


def level_axis(levels: list[str]) -> Spec:
    """Levels from left to right."""
    names = map(level_title, levels)
    return category("level", names, labelAngle=0, labelOverlap=True, labelSeparation=8, labelLimit=110)


def level_title(level: str) -> str:
    """A level, short enough for an axis."""
    return series_name(level_name(level))


def bin_name(piece: StabilityBin) -> str:
    """A bin as its reader knows it."""
    if piece.kind == "missing":
        return say("plot.psi_by_bin.missing")
    return series_name(bin_label(piece.label) if piece.kind == "interval" else piece.label)


def band_text(stability: Stability) -> str:
    """A PSI's band, with a warning if noise could explain it."""
    band = term("band", str(stability.band))
    return say("plot.psi_by_bin.noise", band=band, p=p_clause(stability.p_value)) if may_be_noise(stability) else band


def compared_in(result: SelectResult) -> str:
    """What a selection's PSI is of."""
    return str(say("plot.psi_by_bin.confidence" if result.task.column_per_class else "plot.psi_by_bin.predictions"))


def _band_edges(axis: str) -> list[Spec]:
    return [guide(**{axis: edge}) for edge in BAND_EDGES]


def largest_only(shown: int, total: int) -> str | None:
    return say("plot.largest_only", shown=shown, total=count(total)) if shown < total else None


def psi_by_column_figures(result: Result) -> list[Figure]:
    if not isinstance(result, DriftResult):
        return []
    names = [name for name in in_order(result) if result.columns[name].band and name not in result.calendar]
    if not names:
        return []
    bands = {band: heading(term("band", band)) for band in BAND_COLOURS}
    drawn = {name: result.columns[name] for name in names[:MOST_COLUMNS]}
    rows = [
        {"column": short(name), "psi": each.psi, "band": bands[str(each.band)], "text": fixed(each.psi)}
        for name, each in drawn.items()
    ]
    worst = most_moved(drawn)[0]
    first = drawn[worst]
    x = measure("psi", "PSI", domain=[0, 1.25 * max(first.psi, BAND_EDGES[-1])]) | {"stack": None}
    y, colour = category("column", map(short, drawn)), key("band", bands.values(), list(BAND_COLOURS.values()))
    spec = chart(
        rows,
        *_band_edges("x"),
        mark("bar", {"height": 16}, x=x, y=y, color=colour, tooltip=tips(column=None, psi="PSI")),
        mark("text", {"align": "left", "dx": 5}, x=x, y=y, text={"field": "text", "type": "nominal"}),
        height=(ROW_HEIGHT - 2) * len(rows) + 8,
    )
    summary = say("plot.psi_by_column.summary", name=short(worst), psi=fixed(first.psi), band=band_text(first))
    summary_and_limit = sentences(summary, largest_only(len(drawn), len(names)))
    return [
        Figure("psi_by_column", say("plot.psi_by_column.title"), summary_and_limit, spec, wide=not result.monitoring)
    ]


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
        largest_only(len(bins), len(stability.bins)),
    )
    titled = say("plot.titled", title=say("plot.psi_by_bin.title"), subject=short(name))
    return Figure("psi_by_bin", titled, summary, chart(rows, bars, height=max(22 * len(bins), 90)), name)


def _sides() -> tuple[str, str]:
    return say("plot.psi_by_bin.reference"), say("plot.psi_by_bin.current")


def level_bins_figure(level: LevelStability, name: str) -> Figure:
    """One column's bins at one level of `--by`."""
    return replace(bins_figure(at_level(name, level.level), level.columns[name], _sides()), subject=name)


def psi_by_bin_figures(result: Result, column: str | None = None, level: str | None = None) -> list[Figure]:
    if level is not None and isinstance(result, DriftResult):
        if (found := next((each for each in result.by if each.level == str(level)), None)) is None:
            known = listing(short(each.level) for each in result.by)
            raise InputError(say("plot.no_subject", name="psi_by_bin", subject=level, known=known))
        drawn = (
            [name for name, each in found.columns.items() if each.band] if column else columns_shown_at(result, found)
        )
        return [level_bins_figure(found, name) for name in drawn]
    if isinstance(result, SelectResult) and result.stability:
        columns = {compared_in(result): result.stability}
        sides: tuple[str, str] = (say("plot.part.validation"), say("plot.part.test"))
    elif isinstance(result, DriftResult):
        columns, sides = result.columns, _sides()
    else:
        return []
    names = [name for name in most_moved(columns) if columns[name].band and columns[name].bins]
    names = _score_first(result, names) if isinstance(result, DriftResult) else names
    if names and column not in (None, *names):
        raise InputError(say("plot.no_subject", name="psi_by_bin", subject=column, known=listing(map(short, names))))
    charts = sorted([*BIN_CHARTS, sum(columns[name].band != "stable" for name in names)])[1]
    return [bins_figure(name, columns[name], sides) for name in ([column] if column in names else names[:charts])]


def psi_by_period_figures(result: Result) -> list[Figure]:
    """Lines over periods, and bars for other levels, which have no order to join."""
    if not isinstance(result, DriftResult):
        return []
    peaks: dict[str, tuple[float, int]] = {}
    for at, level in enumerate(result.by):
        for name, each in level.columns.items():
            if each.band and name not in result.calendar:
                peaks[name] = max(peaks.get(name, (-1.0, 0)), (each.psi, at))
    if not peaks:
        return []
    are_periods = result.periods is not False
    ranked = sorted(peaks, key=lambda name: -peaks[name][0])
    names = _score_first(result, ranked)[: MOST_SERIES - 2 if are_periods else BARS_A_LEVEL]
    psi, at = peaks[ranked[0]]
    summary = sentences(
        say("plot.psi_by_period.summary", name=short(ranked[0]), psi=fixed(psi), level=level_name(result.by[at].level)),
        largest_only(len(names), len(peaks)),
    )
    if are_periods:
        spec = _course(result.by, names, [peaks[name][1] for name in names])
        return [Figure("psi_by_period", say("plot.psi_by_period.title"), summary, spec, wide=True)]
    summary = sentences(summary, largest_only(MOST_LEVELS, len(result.by)))
    return [Figure("psi_by_period", say("plot.psi_by_period.by_level"), summary, _bars(result.by, names), wide=True)]


def _level_rows(levels: list[LevelStability], names: list[str]) -> list[Spec]:
    return [
        {"level": level_title(level.level), "series": series_name(name), "psi": level.columns[name].psi}
        for level in levels
        for name in names
        if name in level.columns
    ]


def _course(by: list[LevelStability], names: list[str], peaks: list[int]) -> Spec:
    stride = math.ceil(len(by) / MOST_PERIODS)
    levels = [by[at] for at in sorted({*range(0, len(by), stride), len(by) - 1, *peaks})]
    x, y = level_axis([level.level for level in levels]), measure("psi", "PSI", zero=True)
    drawn, tooltip = [*map(series_name, names)], tips(series=None, psi="PSI")
    return chart(
        _level_rows(levels, names),
        *_band_edges("y"),
        mark("line", x=x, y=y, **series(drawn)),
        mark("circle", {"size": 36, "opacity": 1}, x=x, y=y, color=key("series", drawn), tooltip=tooltip),
    )


def _bars(by: list[LevelStability], names: list[str]) -> Spec:
    def peak(level: LevelStability) -> float:
        return max((level.columns[name].psi for name in names if level.columns[name].band), default=0.0)

    levels, drawn = sorted(by, key=peak, reverse=True)[:MOST_LEVELS], [*map(series_name, names)]
    colour = key("series", drawn)
    bars = mark(
        "bar",
        x=measure("psi", "PSI", zero=True) | {"stack": None},
        y=category("level", (level_title(level.level) for level in levels)),
        yOffset={"field": "series", "type": "nominal", "scale": {"domain": colour["scale"]["domain"]}},
        color=colour,
        tooltip=tips(series=None, psi="PSI"),
    )
    return chart(_level_rows(levels, names), *_band_edges("x"), bars, height=len(levels) * (9 * len(names) + 14))
