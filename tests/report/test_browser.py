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
from foldwise.core.findings import Finding
from foldwise.core.results.diagnosis import BiasVariance
from foldwise.core.words import speaking
from foldwise.plot.digits import p_value
from foldwise.report import render_inline, render_page
from foldwise.report.bundle import vega_script
from tests.report.names import HOSTILE
from tests.report.test_text import text_of

pytestmark = pytest.mark.browser

DESKTOP, PHONE = 1200, 360
SMALL_SCREEN = {"width": 375, "height": 667}
ALL_DRAWN = "() => !document.querySelector('figure:not([data-drawn])')"
# For each figure, how many of its data's marks (not axes or legends) take up room.
MARKS = """figures => figures.map(figure => [figure.dataset.figure,
    [...figure.querySelectorAll('.role-mark > *')].filter(mark => mark.getBBox().width > 0).length])"""

OPEN_ALL = "document.querySelectorAll('details').forEach(each => each.open = true)"
NO_TABLE_SCROLLS = "() => [...document.querySelectorAll('.frame')].every(box => box.scrollWidth <= box.clientWidth)"
# All that a reader sees or hears, but for the commands and the libraries' versions.
WORDS = """() => {
    document.querySelectorAll('script, noscript, pre, .facts').forEach(each => each.remove());
    document.querySelectorAll('.flag').forEach(each => each.replaceWith(each.textContent));
    const told = ['aria-label', 'aria-roledescription', 'aria-valuetext', 'title', 'data-name'];
    const all = [...document.body.querySelectorAll('*')];
    const texts = all.flatMap(each => [...each.childNodes].filter(node => node.nodeType === Node.TEXT_NODE));
    const labels = all.flatMap(each => told.map(name => each.getAttribute(name)));
    return [...texts.map(node => node.data), ...labels].join(' ');
}"""
# Chinese texts write these as they are.
LOANWORDS = {
    "foldwise",
    "select",
    "drift",
    "errors",
    "Brier",
    "Gini",
    "Kappa",
    "DeLong",
    "McNemar",
    "Lasso",
    "Nadeau",
    "Bengio",
    "predict",
    "WoE",
}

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
        # Without these it would emulate a graphics card.
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-software-rasterizer"])


@pytest.fixture(scope="module")
def page(browser):
    """One for all the tests, since a new window takes longer than most of them."""
    page = browser.new_page(offline=True)
    page.set_default_timeout(120_000)
    return page


@pytest.fixture
def visit(page, tmp_path):
    """Opens a document; at the end of the test, it must have logged no error and asked for nothing."""
    file, trouble = tmp_path / "report.html", []
    listeners = {
        "console": lambda message: trouble.append(message.text),
        "pageerror": lambda error: trouble.append(error),
        "request": lambda request: request.url == file.as_uri() or trouble.append(request.url),
    }
    for event, listener in listeners.items():
        page.on(event, listener)

    def open_page(html, width=DESKTOP):
        page.goto("about:blank")
        file.write_text(html, encoding="utf-8")
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(file.as_uri())
        assert trouble == []
        page.wait_for_function(ALL_DRAWN)
        return page

    yield open_page
    page.goto("about:blank")
    page.emulate_media(media="null")
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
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
    page.evaluate(OPEN_ALL)
    page.wait_for_function(NO_TABLE_SCROLLS, timeout=10_000)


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


def without_charts(result, lang="en"):
    """They are tested above, and drawing them again would only take time."""
    with speaking(lang):
        return re.sub("<figure.*?</figure>", "", render_page(result), flags=re.DOTALL).replace(vega_script(), "")


def readings(page):
    return page.eval_on_selector_all(
        "[data-show]", "all => Object.fromEntries(all.map(o => [o.dataset.show, o.textContent]))"
    )


@pytest.mark.filterwarnings("ignore::foldwise.UndefinedMetricWarning")
@pytest.mark.parametrize("sign", [1, -1])
def test_the_slider_shows_the_librarys_numbers(visit, predictions, sign):
    scores = predictions.with_columns(pl.col("old", "new") * sign)
    result = fw.evaluate(scores, "y", score=["old", "new"], cost="fn=5,fp=1", lower_is_positive=sign < 0).result
    page = visit(without_charts(result))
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


def test_least_cost_is_the_least_at_the_costs_typed_in(visit, evaluation, predictions):
    page = visit(without_charts(evaluation))
    truth, score = (predictions["y"] == "yes").to_numpy(), predictions["new"].to_numpy()
    called = score >= np.append(score, np.inf)[:, None]
    misses, alarms = (truth & ~called).sum(axis=1), (~truth & called).sum(axis=1)
    for fn, fp in [(1, 5), (1, 1), (3, 1), (20, 1), (1, 1000)]:
        page.fill("[name=fn]", str(fn))
        page.fill("[name=fp]", str(fp))
        page.click("[name=cheapest]")
        assert int(readings(page)["cost"]) == (fn * misses + fp * alarms).min()

    page.fill("[name=fn]", "-5")
    assert readings(page)["cost"] == "undefined"
    assert page.is_disabled("[name=cheapest]")
    assert page.inner_text("[role=alert]") == "A cost must be a number, 0 or more."
    assert page.is_visible("[role=alert]")


def test_controls_and_figures_agree_after_back(visit, evaluation):
    page = visit(without_charts(evaluation))
    page.select_option("#slider select", "old")
    page.fill("[name=fn]", "2")
    page.goto("about:blank")
    page.go_back()
    shown, counts = readings(page), evaluation.models[page.input_value("#slider select")].confusion.counts
    assert [int(shown[name]) for name in ("tn", "fp", "fn", "tp")] == [*counts[0], *counts[1]]
    assert int(shown["cost"]) == int(page.input_value("[name=fn]")) * counts[1][0] + counts[0][1]


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_a_small_phone_shows_the_three_answers_at_once_and_no_table_scrolls(visit, binary, lang):
    doubts = [
        Finding(code, "flagged", None, "...") for code in ("worse_than_validation", "leak", "time_ignored", "biased")
    ]
    wordy = replace(binary, target="a long name of a target " * 9, findings=[*binary.findings, *doubts])
    page = visit(without_charts(wordy, lang))
    page.set_viewport_size(SMALL_SCREEN)
    bottoms = page.eval_on_selector_all(".card", "all => all.map(card => card.getBoundingClientRect().bottom)")
    assert len(bottoms) == 3
    assert max(bottoms) <= SMALL_SCREEN["height"]
    page.evaluate(OPEN_ALL)
    page.wait_for_function(NO_TABLE_SCROLLS, timeout=10_000)
    assert page.locator(".stacked").count() > 0


def english_in(text, own):
    """Words with a small letter, other than flags and those of the data."""
    words = re.findall(r"[A-Za-z_]*[a-z][A-Za-z_]*", re.sub(r"--[a-z-]+(?: +[a-z,]+)?", "", text))
    return {word for word in words if len(word) > 1} - LOANWORDS - set(re.findall(r"[A-Za-z_]+", own))


def test_a_chinese_page_has_no_english_but_the_datas_own(visit, predictions, binary, credit_csv):
    blank = pl.when(pl.int_range(pl.len()) > 1).then("month")
    by_month = fw.evaluate(predictions.with_columns(blank), "y", score=["old", "new"], by="month", require="auc>=0.5")
    for result, own in (
        (by_month.result, "old new yes no month auc"),
        (binary, f"{credit_csv.name} {credit_csv.read_text()}"),
    ):
        with speaking("zh"):
            page = visit(render_page(result))
            assert english_in(page.evaluate(WORDS), own) == set()
            assert english_in(text_of(result), own) <= {"json"}


def test_each_level_has_its_paired_test(visit, evaluation, predictions):
    page = visit(without_charts(evaluation))
    rows = page.locator(".table", has_text="paired tests of GAUC").locator("tbody tr")
    assert rows.count() == 2
    for row, level in zip(rows.all(), evaluation.by, strict=True):
        name, pair, difference, p, _ = row.locator("td").all_text_contents()
        part = predictions.filter(month=name)
        new, old = (fw.metrics.gauc(part["y"], part[score], part["user"]) for score in ("new", "old"))
        assert (pair, float(difference.split()[0])) == ("new − old", pytest.approx(new - old, abs=1e-3))
        assert p == p_value(next(each.p_adjusted for each in level.comparisons if each.metric == "gauc"))


def test_the_keyboard_stays_in_place_among_the_tabs_and_back_returns_to_the_last(visit, binary):
    page = visit(without_charts(binary))

    def top_of(anchor):
        return round(page.locator(anchor).bounding_box()["y"])

    page.press("nav a[href='#lead']", "Enter")
    at_top = top_of("#lead")
    assert 0 < at_top < 60
    page.keyboard.press("Tab")
    assert top_of("#lead") == at_top
    page.keyboard.press("Enter")
    assert top_of("#fit") == at_top
    page.press("nav a[href='#made']", "Tab")
    assert (page.evaluate("document.activeElement.id"), top_of("#fit")) == ("fit", at_top)
    page.go_back()
    page.wait_for_selector("nav a[href='#lead'][aria-current]", timeout=10_000)
    assert top_of("#lead") == at_top


def test_a_notebooks_frame_draws_the_page_and_prints_within_the_paper(visit, predictions):
    result = fw.drift(predictions.head(300), predictions.tail(300), columns=["old"]).result
    frame = visit(f"<!doctype html><meta charset=utf-8>{render_inline(result)}", width=688).frames[1]
    frame.wait_for_function(ALL_DRAWN)
    frame.click("nav a[href='#made']")
    assert frame.url == "about:srcdoc#made"
    frame.page.emulate_media(media="print")
    assert frame.locator("figure svg").count() == 2
    assert not frame.is_visible("nav")
    assert frame.evaluate("document.documentElement.scrollWidth <= innerWidth")
