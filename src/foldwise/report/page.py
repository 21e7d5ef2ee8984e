"""The report as one HTML document."""

import re
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup, escape

from foldwise.core.results.common import Result
from foldwise.core.results.rounds import CompareResult
from foldwise.core.results.scores import EvaluateResult
from foldwise.core.results.selection import SelectResult
from foldwise.core.results.stability import DriftResult
from foldwise.core.words import language, say
from foldwise.plot.wording import shown
from foldwise.report import overview, rounds
from foldwise.report.bundle import vega_script
from foldwise.report.method import method_section
from foldwise.report.sections.drift import drift_first_screen, drift_sections
from foldwise.report.sections.evaluation import evaluate_sections
from foldwise.report.sections.selection import select_sections

LANGUAGE_TAGS = {"en": "en", "zh": "zh-Hans"}
FLAG = re.compile(r"(?<![-a-z])--[a-z][-a-z0-9]{1,20}")
BEFORE_BRACKET = re.compile("(?<=.)(?=[(（])")


def _asset(name: str) -> Markup:
    return Markup((files(__package__) / "assets" / name).read_text(encoding="utf-8"))


def _prose(text: str) -> Markup:
    """A sentence in which no line ends inside a flag."""
    return Markup(FLAG.sub(r'<span class="flag">\g<0></span>', str(escape(shown(text)))))


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: shown(value) if isinstance(value, str) and not isinstance(value, Markup) else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "allow_nan": False, "separators": (",", ":")}
    environment.filters["value_and_aside"] = lambda cell: BEFORE_BRACKET.split(shown(cell), maxsplit=1)
    environment.filters["prose"] = _prose
    environment.globals |= {"say": say, "kind_of": lambda block: type(block).__name__}
    return environment.get_template("page.html")


def page_of(result: Result) -> str:
    """The page, in the current language."""
    match result:
        case SelectResult():
            first_screen, sections = overview.select_overview(result), select_sections(result)
        case EvaluateResult():
            first_screen, sections = overview.evaluate_overview(result), evaluate_sections(result)
        case DriftResult():
            first_screen, sections = drift_first_screen(result), drift_sections(result)
        case CompareResult():
            first_screen, sections = rounds.compare_overview(result), rounds.compare_sections(result)
        case _:
            raise TypeError(f"Not a result: {type(result).__name__}")
    return _template().render(
        lang=LANGUAGE_TAGS[language()],
        overview=first_screen,
        sections=sections,
        method=method_section(result),
        style=_asset("page.css"),
        scripts=[*map(_asset, ("tables.js", "tabs.js", "slider.js")), Markup(vega_script()), _asset("charts.js")],
    )
