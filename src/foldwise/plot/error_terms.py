"""The terms of the expected error: bias, variance and noise."""

import math

from foldwise.core.results.common import Result
from foldwise.core.results.diagnosis import BiasVariance, BiasVarianceCurve
from foldwise.core.results.selection import SelectResult
from foldwise.core.words import say
from foldwise.core.words.names import parameter_label
from foldwise.plot.digits import number, percent, setting
from foldwise.plot.fit import parameter_axis
from foldwise.plot.marks import (
    BLUE,
    GREY,
    RED,
    ROW_HEIGHT,
    Figure,
    category,
    chart,
    hover,
    key,
    mark,
    measure,
    series,
    spanning,
)
from foldwise.plot.wording import sentences, short, term

# What each character of the longest bar's label needs beyond it on a phone, as a share of the bar.
ROOM_PER_DIGIT = 0.045


def _parts(terms: BiasVariance) -> dict[str, float]:
    """Bias and noise stand apart only where the noise is known."""
    fields = ("bias2_plus_noise", "variance") if math.isnan(terms.noise) else ("bias2", "variance", "noise")
    return {say(f"plot.bias_variance.part.{field}"): float(getattr(terms, field)) for field in fields}


def _noise_sentence(terms: BiasVariance) -> str:
    return say(f"plot.bias_variance.noise.{terms.noise_source or 'unknown'}")


def terms_figure(terms: BiasVariance) -> Figure:
    parts = _parts(terms)
    rows = [{"part": part, "value": value, "text": number(value, 3)} for part, value in parts.items()]
    longest = max(parts.values())
    end = longest * (1 + ROOM_PER_DIGIT * len(number(longest, 3)))
    x = measure("value", say(f"plot.bias_variance.loss.{terms.loss}"), domain=[0, end or 1])
    y = category("part", parts)
    spec = chart(
        rows,
        mark("bar", {"height": 22}, x=x, y=y, color=key("part", parts, [BLUE, RED, GREY], legend=False)),
        mark("text", {"align": "left", "dx": 5}, x=x, y=y, text={"field": "text", "type": "nominal"}),
        height=(ROW_HEIGHT + 14) * len(rows),
    )
    share = percent(terms.variance / terms.error if terms.error else math.nan)
    summary = say("plot.bias_variance.summary", share=share, error=number(terms.error, 3))
    return Figure("bias_variance", say("plot.bias_variance.title"), sentences(summary, _noise_sentence(terms)), spec)


def terms_curve_figure(curve: BiasVarianceCurve) -> Figure:
    x, places = parameter_axis(curve.parameter, curve.values)
    total = say("plot.bias_variance.part.error")
    rows = [
        {"x": place, "y": value, "series": part}
        for place, terms in zip(places, curve.terms, strict=True)
        for part, value in (_parts(terms) | {total: float(terms.error)}).items()
    ]
    title = say(f"plot.bias_variance.loss.{curve.terms[0].loss}")
    # Small terms may touch zero; only a total that runs away calls for a logarithmic axis.
    scale = spanning(terms.error for terms in curve.terms) and spanning(row["y"] for row in rows)
    y = measure("y", title, **(scale or {"zero": True}))
    spec = chart(
        rows, mark("line", x=x, y=y, **series([row["series"] for row in rows])), hover(x, y, series=None, y=title)
    )
    least = min(range(len(places)), key=lambda at: curve.terms[at].error)
    summary = say(
        "plot.bias_variance_curve.summary",
        parameter=short(parameter_label(curve.parameter)),
        value=short(setting(curve.values[least], 3)),
        first=number(curve.terms[0].variance, 3),
        last=number(curve.terms[-1].variance, 3),
    )
    name = say("plot.bias_variance_curve.title")
    subject = short(term("family", curve.family)) if curve.family else None
    return Figure(
        "bias_variance_curve", say("plot.titled", title=name, subject=subject) if subject else name, summary, spec
    )


def bias_variance_figures(result: Result | BiasVariance | BiasVarianceCurve) -> list[Figure]:
    if isinstance(result, BiasVarianceCurve):
        return bias_variance_curve_figures(result)
    terms = result.diagnosis.bias_variance if isinstance(result, SelectResult) else result
    return [terms_figure(terms)] if isinstance(terms, BiasVariance) and math.isfinite(terms.error) else []


def bias_variance_curve_figures(result: Result | BiasVarianceCurve) -> list[Figure]:
    curve = result.diagnosis.bias_variance_curve if isinstance(result, SelectResult) else result
    return [terms_curve_figure(curve)] if isinstance(curve, BiasVarianceCurve) and len(curve.terms) > 1 else []
