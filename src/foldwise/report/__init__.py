"""Results as people read them: text for a terminal, and one offline page. Nothing here computes a statistic."""

from html import escape

from foldwise.core.results.common import Result
from foldwise.report.terminal import print_result

__all__ = ["print_result", "render_inline", "render_page"]


def render_page(result: Result) -> str:
    """The report in the current language, as one HTML document that makes no network request."""
    from foldwise.report.page import page_of  # The terminal's text should not wait for Jinja.

    return page_of(result)


def render_inline(result: Result) -> str:
    """The report for a notebook, in a frame that keeps its styles and scripts apart from the notebook's."""
    return (
        '<iframe title="foldwise" sandbox="allow-scripts" '
        f'style="width: 100%; height: 720px; border: 0" srcdoc="{escape(render_page(result))}"></iframe>'
    )
