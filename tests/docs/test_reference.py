"""The reference says what the declarations say, and every finding is declared."""

import re

import pytest

from scripts.write_reference import WRITERS, current_text, declared_findings
from tests.docs.pages import ROOT


@pytest.mark.parametrize("page", WRITERS, ids=lambda page: page.name)
def test_the_page_is_current(page):
    assert page.read_text(encoding="utf-8") == current_text(page), "python -m scripts.write_reference"


def test_the_findings_that_are_declared_are_those_that_are_made():
    source = "\n".join(path.read_text(encoding="utf-8") for path in ROOT.glob("src/**/*.py"))
    made = set(re.findall(r'(?:Finding|guarded)\(\s*"(\w+)"', source))
    declared = [code for codes in declared_findings().values() for code in codes]
    assert len(made) > 40
    assert sorted(made - set(declared)) == [], "Add them to core/findings.toml."
    assert [code for code in declared if f'"{code}"' not in source or declared.count(code) > 1] == []
