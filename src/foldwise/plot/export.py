"""From figures to Altair charts, with a clear error where a figure does not apply."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from foldwise.errors import InputError
from foldwise.plot.marks import THEME, Figure, Spec
from foldwise.results.common import Result
from foldwise.words import LANGUAGES, language, listing, say, speaking

if TYPE_CHECKING:
    import altair as alt

Chart: TypeAlias = "alt.LayerChart | alt.ConcatChart"

WIDTH = 440
CHARTS_ACROSS = 2


def _panel(figure: Figure) -> Spec:
    return figure.spec | {"width": WIDTH, "title": str(figure.title), "description": str(figure.summary)}


def _to_altair(figures: Sequence[Figure]) -> Chart:
    import altair as alt

    if len(figures) == 1:
        return alt.LayerChart.from_dict(_panel(figures[0]) | {"config": THEME})
    apart = dict.fromkeys(("color", "fill", "stroke", "strokeDash", "shape", "yOffset"), "independent")
    panels = {"concat": [*map(_panel, figures)], "columns": CHARTS_ACROSS, "spacing": 36}
    return alt.ConcatChart.from_dict(panels | {"resolve": {"scale": apart}, "config": THEME})


def draw(
    name: str,
    build: Callable[[Any], list[Figure]],
    source: object,
    lang: str | None,
    subject: str | None = None,
    also: tuple[type, ...] = (),
) -> Chart:
    """The figures that `build` makes of a result, or of one of the types `also`: all of them, or `subject`'s."""
    if lang is not None and lang not in LANGUAGES:
        raise InputError(say("plot.no_language", lang=lang, known=listing(LANGUAGES)))
    with speaking(lang or language()):
        result = getattr(source, "result", source)
        if not isinstance(result, (Result, *also)):
            raise InputError(say("plot.not_a_result", name=name, kind=type(source).__name__))
        if not (figures := build(result)):
            raise InputError(say("plot.not_applicable", name=name, needs=say(f"plot.{name}.needs")))
        wanted = [figure for figure in figures if subject in (None, figure.subject)]
        if not wanted:
            known = listing(dict.fromkeys(figure.subject for figure in figures))
            raise InputError(say("plot.no_subject", name=name, subject=subject, known=known))
        return _to_altair(wanted)
