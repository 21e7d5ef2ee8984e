"""From figures to Altair charts, with a clear error where a figure does not apply."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from foldwise.core.errors import InputError
from foldwise.core.results.common import Result
from foldwise.core.words import LANGUAGES, language, listing, say, speaking
from foldwise.plot.marks import Figure, Spec
from foldwise.plot.wording import shown

if TYPE_CHECKING:
    import altair as alt

Chart: TypeAlias = "alt.LayerChart | alt.ConcatChart"

WIDTH = 440
CHARTS_ACROSS = 2


def _panel(figure: Figure) -> "alt.LayerChart":
    """Built layer by layer: `from_dict` would take up to seconds to try each part against each class it could be.

    Altair still validates the chart when it is shown or saved.
    """
    import altair as alt
    from altair.utils.schemapi import debug_mode

    with debug_mode(False):
        layers = [
            alt.Chart(**layer | {"encoding": alt.FacetedEncoding(**layer["encoding"])})
            for layer in figure.spec["layer"]
        ]
    labels = {"title": shown(figure.title), "description": shown(figure.summary), "width": WIDTH}
    spec: dict[str, Any] = figure.spec | labels | {"layer": layers}
    return alt.LayerChart(**spec)


def _to_altair(figures: Sequence[Figure]) -> Chart:
    """Without a configuration of ours, so that charts can be joined, and follow the user's own theme."""
    import altair as alt

    panels = [_panel(figure) for figure in figures]
    if len(panels) == 1:
        return panels[0]
    apart: Spec = dict.fromkeys(("color", "fill", "strokeDash", "shape", "yOffset"), "independent")
    joined: alt.ConcatChart = alt.concat(*panels, columns=CHARTS_ACROSS, spacing=36).resolve_scale(**apart)
    return joined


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
