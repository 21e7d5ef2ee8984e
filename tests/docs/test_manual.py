"""The manual's examples run, its links lead somewhere, and it lists every finding."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from foldwise.cli.entry import exit_code

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])


def blocks(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def run_commands(text):
    """Ours run in this process, to spare each the start-up. `make` would run this very test."""
    for line in text.replace("\\\n", " ").splitlines():
        program, *words = shlex.split(line, comments=True) or [""]
        if program == "foldwise":
            assert exit_code(words) == (3 if "# exits 3" in line else 0), line
        elif program != "make":
            subprocess.run(line, shell=True, check=True)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, text in blocks(page):
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
        else:
            run_commands(text)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    for readme in ROOT.glob("README*.md"):
        listed = set(re.findall(r"docs/(\w+\.md)", readme.read_text(encoding="utf-8")))
        assert listed == {page.name for page in ROOT.glob("docs/*.md")}


def test_every_finding_is_documented():
    source = "\n".join(path.read_text(encoding="utf-8") for path in ROOT.glob("src/**/*.py"))
    codes = set(re.findall(r'(?:Finding|guarded)\(\s*"(\w+)"', source))
    documented = set(re.findall(r"^\| `(\w+)`", (ROOT / "docs/findings.md").read_text(encoding="utf-8"), re.MULTILINE))
    assert len(codes) > 20
    assert codes <= documented
