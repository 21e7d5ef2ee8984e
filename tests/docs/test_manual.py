"""The manual's examples run and print what it shows, and its links lead somewhere."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.docs.pages import PAGES, READMES, ROOT, assert_shows, blocks, run_page


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.fixture
def clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


def test_the_readmes_run(clone, capfd, usual_processes):
    """In one folder, so that both can show the demo's run."""
    for readme in READMES:
        run_page(readme, capfd)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page) and page not in READMES], ids=name_of)
def test_the_examples_run(page, clone, capfd):
    run_page(page, capfd)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_no_example_stands_in_a_block_that_is_not_run(page):
    for language, text in blocks(page):
        assert language in ("sh", "python", "output") or not re.search(r"^ *(foldwise |fw\.|import )", text, re.M), text


@pytest.mark.parametrize("shown", ["AUC 0.9 of 12", "AUC 0.81 of 13", "KS 0.81", "of 12 ... AUC"])
def test_output_that_was_not_printed_is_noticed(shown):
    assert_shows("AUC 0.812 ... 12", "AUC 0.81\nof 12")
    with pytest.raises(AssertionError):
        assert_shows(shown, "AUC 0.81\nof 12")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target), f"{target}#{anchor}"


@pytest.mark.parametrize("readme", READMES, ids=name_of)
def test_the_readme_lists_every_page(readme):
    assert set(PAGES) - {readme} <= {target for target, _ in links(readme)}
