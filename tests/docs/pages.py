"""Run a page of the manual as a reader would: its blocks in order, in an empty folder beside a copy of examples/.

| block | what happens |
|---|---|
| `sh` | Each line is run and must exit 0, or N if it ends in `# exits N` |
| `python` | It is run, and sees the names of the page's earlier blocks |
| `output` | The block before it must have printed this. `...` stands for anything |
"""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from foldwise.cli.entry import exit_code

ROOT = Path(__file__).parents[2]
READMES = sorted(ROOT.glob("README*.md"))
PAGES = [*READMES, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
DECIMAL = r"(\d+\.\d+)"


def blocks(page):
    return re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def run_page(page, capture):
    names, printed = {"__name__": "example"}, ""
    for language, text in blocks(page):
        if language == "output":
            assert_shows(text, printed)
            continue
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "sh":
            for line in text.replace("\\\n", " ").splitlines():
                run_line(line)
        printed = "".join(capture.readouterr())


def run_line(line):
    """Our commands run in this process, to spare each the start-up. Setting up is left out.

    `make` would run this very test, so a comment gives the command that it stands for.
    """
    words = shlex.split(line.partition("then runs: ")[2] or line, comments=True)
    if not words or words[0] in ("make", "pip", "."):
        return
    ours = words[0] == "foldwise" and not {"|", ">", "&&"} & set(words)
    code = exit_code(words[1:]) if ours else subprocess.run(line, shell=True).returncode
    assert code == int(found[1] if (found := re.search(r"# exits (\d+)", line)) else 0), line


def assert_shows(shown, printed):
    """Spaces and line ends do not count, and decimals may differ by 2%, as they can between processors."""
    rest = squeezed(printed)
    for passage in shown.split("..."):
        parts = re.split(DECIMAL, squeezed(passage))
        found = re.search(DECIMAL.join(map(re.escape, parts[::2])), rest)
        assert found, f"The page shows:\n{passage}\nbut the example printed:\n{printed}"
        expected = pytest.approx([float(part) for part in parts[1::2]], rel=0.02, abs=0.002)
        assert [float(part) for part in found.groups()] == expected, f"{passage}\nbut it printed:\n{printed}"
        rest = rest[found.end() :]


def squeezed(text):
    """Without spaces, but for one between two numbers."""
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(text.split()))
