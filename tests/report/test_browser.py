"""The page in Chromium, offline."""

import os
import re
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import foldwise as fw
from foldwise.core.results.diagnosis import BiasVariance
from foldwise.core.words import speaking
from foldwise.report import render_inline, render_page
from tests.report.names import HOSTILE

pytestmark = pytest.mark.browser

DESKTOP, PHONE = 1200, 360
ALL_DRAWN = "() => !document.querySelector('figure:not([data-drawn])')"
# For each figure, how many of its data's marks (not axes or legends) take up room.
MARKS = """figures => figures.map(figure => [figure.dataset.figure,
    [...figure.querySelectorAll('.role-mark > *')].filter(mark => mark.getBBox().width > 0).length])"""

CLIPPED = """texts => texts.filter(text => {
    const [inner, outer] = [text.getBoundingClientRect(), text.closest('svg').getBoundingClientRect()];
    const shown = inner.width && text.getAttribute('opacity') !== '0';
    return shown && (inner.left < outer.left - 2 || inner.right > outer.right + 2);
}).map(text => text.textContent)"""


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        reason = "Chromium is not on PATH, so the report was not tested in a browser"
        (pytest.fail if os.environ.get("FOLDWISE_REQUIRE_BROWSER") == "1" else pytest.skip)(reason)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a document; at the end of the test, it must have logged no error and asked for nothing."""
    context = browser.new_context(offline=True)
    context.set_default_timeout(120_000)
    file, trouble = tmp_path / "report.html", []

    def open_page(html, width=DESKTOP):
        file.write_text(html, encoding="utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.on("request", lambda request: request.url == file.as_uri() or trouble.append(request.url))
        page.goto(file.as_uri())
        assert trouble == []
        page.wait_for_function(ALL_DRAWN)
        return page

    yield open_page
    context.close()
    assert trouble == []


@pytest.mark.parametrize(
    ("kind", "lang", "width"),
    [("binary", "en", DESKTOP), ("multiclass", "zh", PHONE), ("regression", "en", PHONE), ("evaluation", "zh", PHONE)],
)
def test_every_chart_is_drawn_within_the_screen(visit, request, kind, lang, width):
    with speaking(lang):
        page = visit(render_page(request.getfixturevalue(kind)), width)
    marks = page.eval_on_selector_all("figure", MARKS)
    assert len(marks) >= 7
    assert [name for name, drawn in marks if not drawn] == []
    assert page.eval_on_selector_all("svg text", CLIPPED) == []
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.evaluate("window.ran") is None


def test_our_own_labels_are_whole_in_a_narrow_column(visit, binary):
    terms = BiasVariance("squared", 4e9, 0.4e9, 3.6e9, np.nan, np.nan, None)
    rival = replace(binary.chosen, name="rival", family="ridge", tied_with_best=True)
    result = replace(
        binary, candidates=[*binary.candidates, rival], diagnosis=replace(binary.diagnosis, bias_variance=terms)
    )
    others = '<figure(?![^>]*"(?:leaderboard|bias_variance)").*?</figure>'
    page = visit(re.sub(others, "", render_page(result), flags=re.DOTALL), 1000)
    labels = page.locator("svg text").all_text_contents()
    assert {"Tied with best", "3,600,000,000"} <= set(labels)
    assert page.eval_on_selector_all("svg text", CLIPPED) == []


def test_names_stay_text_in_tables_charts_and_tooltips(visit, drift):
    page = visit(render_page(drift))
    assert set(HOSTILE) <= set(page.locator("#moved td:first-child").all_text_contents())
    chart = page.locator("[data-figure=psi_by_column]")
    assert set(HOSTILE[:-1]) <= set(chart.locator("svg text").all_text_contents())
    bars, seen = chart.locator(".mark-rect.role-mark path"), ""
    assert bars.count() == len(drift.columns)
    for bar in bars.all():
        bar.dispatch_event("pointermove")
        seen += page.locator("#vg-tooltip-element").text_content()
    assert all(name in seen for name in HOSTILE[:-1])
    assert [name for name, drawn in page.eval_on_selector_all("figure", MARKS) if not drawn] == []
    assert page.evaluate("window.ran") is None


def readings(page):
    return page.eval_on_selector_all(
        "[data-show]", "all => Object.fromEntries(all.map(o => [o.dataset.show, o.textContent]))"
    )


@pytest.mark.filterwarnings("ignore::foldwise.UndefinedMetricWarning")
@pytest.mark.parametrize("sign", [1, -1])
def test_the_slider_shows_the_librarys_numbers(visit, predictions, sign):
    scores = predictions.with_columns(pl.col("old", "new") * sign)
    result = fw.evaluate(scores, "y", score=["old", "new"], cost="fn=5,fp=1", lower_is_positive=sign < 0).result
    # The charts are tested above, and drawing them again would only take time.
    page = visit(re.sub("<figure.*?</figure>", "", render_page(result), flags=re.DOTALL))
    page.select_option("#slider select", "new")
    truth, score = (predictions["y"] == "yes").to_numpy(), scores["new"].to_numpy()
    for stop in np.linspace(0, int(page.get_attribute("#cutoff", "max")), 6).astype(int):
        page.fill("#cutoff", str(stop))
        shown = readings(page)
        # The cut-off as it is printed must give the counts beside it.
        called = sign * score >= sign * float(shown["threshold"])
        counts = {"tp": truth & called, "fp": ~truth & called, "fn": truth & ~called, "tn": ~truth & ~called}
        assert {name: int(shown[name]) for name in counts} == {name: rows.sum() for name, rows in counts.items()}
        assert int(shown["cost"].replace(",", "")) == 5 * counts["fn"].sum() + counts["fp"].sum()
        for metric in ("precision", "recall"):
            value = getattr(fw.metrics, metric)(truth, called.astype(float))
            assert (
                shown[metric] == "undefined"
                if np.isnan(value)
                else float(shown[metric]) == pytest.approx(value, abs=5.1e-4)
            )

    page.click("#slider button:text('Least cost')")
    assert float(readings(page)["cost"]) == result.models["new"].cutoffs["cost"].value
    page.fill("[name=fn]", "0")
    assert readings(page)["cost"] == readings(page)["fp"]


def test_a_notebooks_frame_draws_the_page_and_prints_within_the_paper(visit, predictions):
    result = fw.drift(predictions.head(300), predictions.tail(300), columns=["old"]).result
    frame = visit(f"<!doctype html><meta charset=utf-8>{render_inline(result)}", width=688).frames[1]
    frame.wait_for_function(ALL_DRAWN)
    frame.click("nav a[href='#made']")
    assert frame.url == "about:srcdoc"
    frame.page.emulate_media(media="print")
    assert frame.locator("figure svg").count() == 2
    assert not frame.is_visible("nav")
    assert frame.evaluate("document.documentElement.scrollWidth <= innerWidth")
