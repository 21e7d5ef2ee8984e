"""Drift from a run: what each shift does to the score, and the metric level by level."""

import math

from foldwise.core.results.common import Result
from foldwise.core.results.stability import DriftResult, Monitoring
from foldwise.core.words import say
from foldwise.plot.digits import beside, number
from foldwise.plot.marks import (
    BLUE,
    GREEN,
    GREY,
    PALE,
    RED,
    ROW_HEIGHT,
    Figure,
    category,
    chart,
    guide,
    key,
    mark,
    measure,
    tips,
)
from foldwise.plot.shifts import MOST_COLUMNS, MOST_PERIODS, level_axis, level_title
from foldwise.plot.wording import heading, metric_name, short

VERDICT_COLOURS = {"as_expected": BLUE, "worse": RED, "better": GREEN, "too_few": GREY}
# An effect is given to the decimals that show the largest, and no effect needs more than this.
EFFECT_DIGITS = 3


def monitoring_of(result: Result) -> Monitoring | None:
    return result.monitoring if isinstance(result, DriftResult) else None


def effect_text(value: float, monitoring: Monitoring, *, signed: bool = True) -> str:
    """With the decimals of the largest effect, so that a column of them lines up."""
    text = beside(value, max(each.per_row for each in monitoring.effects.values()) or 1.0)
    return f"+{text}" if signed and value > 0 and text.strip("0.,") else text


def most_effect(monitoring: Monitoring) -> str:
    """The sentence on the column whose shift does most."""
    name, effect = next(iter(monitoring.effects.items()))
    signed = ("+" if effect.value > 0 else "") + number(effect.value, EFFECT_DIGITS)
    return say("monitor.most_effect", name=short(name), effect=signed, on=short(effect.on))


def shift_effects_figures(result: Result) -> list[Figure]:
    if (monitoring := monitoring_of(result)) is None or not monitoring.effects:
        return []
    drawn = list(monitoring.effects.items())[:MOST_COLUMNS]
    rows = [{"column": short(name), "effect": each.value} for name, each in drawn]
    title = say("plot.shift_effects.axis")
    bars = mark(
        "bar",
        {"height": 16, "color": BLUE},
        x=measure("effect", title, zero=True) | {"stack": None},
        y=category("column", (short(name) for name, _ in drawn)),
        tooltip=tips(column=None, effect=title),
    )
    spec = chart(rows, guide(x=0), bars, height=(ROW_HEIGHT - 2) * len(rows) + 8)
    return [Figure("shift_effects", say("plot.shift_effects.title"), most_effect(monitoring), spec)]


def metric_by_level_figures(result: Result) -> list[Figure]:
    if not isinstance(result, DriftResult) or not result.monitoring or not (found := result.monitoring.performance):
        return []
    figures, verdicts = [], {code: heading(say(f"monitor.verdict.{code}")) for code in VERDICT_COLOURS}
    for metric, expected in found.expected.items():
        checks = [
            c for c in found.checks if c.metric == metric and c.level is not None and math.isfinite(c.estimate.value)
        ]
        if not (checks := checks[-MOST_PERIODS:]):
            continue
        name = heading(metric_name(metric))
        rows = [
            {"level": level_title(str(c.level)), "verdict": verdicts[c.verdict]}
            | {"value": c.estimate.value, "low": c.estimate.low, "high": c.estimate.high}
            for c in checks
        ]
        x, y = level_axis([str(c.level) for c in checks]), measure("value", name)
        seen = [code for code in VERDICT_COLOURS if any(c.verdict == code for c in checks)]
        colour = key("verdict", map(verdicts.__getitem__, seen), [VERDICT_COLOURS[code] for code in seen])
        band = [{"low": expected.low, "high": expected.high}]
        spec = chart(
            rows,
            mark("rect", {"color": PALE}, rows=band, y="low", y2="high"),
            guide(y=expected.value),
            *([mark("line", {"color": GREY}, x=x, y=y)] if result.periods else []),
            mark("rule", x=x, y="low", y2="high", color=colour),
            mark("circle", {"size": 60, "opacity": 1}, x=x, y=y, color=colour, tooltip=tips(level=None, value=name)),
        )
        summary = say("plot.metric_by_level.summary", source=say(f"monitor.source.{found.source}"))
        figures.append(Figure("metric_by_level", say("plot.metric_by_level.title", metric=name), summary, spec, metric))
    return figures
