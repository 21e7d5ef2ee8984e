"""Fixtures for the tests of the command, the Python verbs and the store."""

import shlex
import shutil

import numpy as np
import polars as pl
import pytest

import foldwise as fw
from foldwise.cli.entry import exit_code
from tests.cli.running import Ended

__all__ = ["command", "folder", "loans", "run", "study", "study_folder"]


@pytest.fixture(scope="session")
def loans():
    """Default rises with debt. One city is spelt like a formula, and one in Chinese."""
    rng = np.random.default_rng(0)
    debt = rng.normal(size=200).round(2)
    risk = 1 / (1 + np.exp(-2 * debt))
    return pl.DataFrame(
        {
            "debt": debt,
            "city": rng.choice(["北京", "=1+1", "Oslo"], 200),
            "score": risk.round(3),
            "bad": np.where(rng.random(200) < risk, "yes", "no"),
        }
    )


@pytest.fixture(scope="session")
def study_folder(loans, tmp_path_factory):
    home = tmp_path_factory.mktemp("study")
    loans.write_csv(home / "loans.csv")
    return home


@pytest.fixture(scope="session")
def study(study_folder):
    options = {"drop": ["score"], "models": ["ridge"], "alpha": [0.01, 0.1, 10], "diagnose": False}
    return fw.select(study_folder / "loans.csv", "bad", **options, out=study_folder / "run")


@pytest.fixture
def folder(loans, tmp_path, monkeypatch):
    """The working folder, which holds loans.csv."""
    monkeypatch.chdir(tmp_path)
    loans.write_csv("loans.csv")
    return tmp_path


@pytest.fixture
def run(study, study_folder, folder):
    """A copy of the study's run, as `run` in the working folder."""
    return shutil.copytree(study_folder / "run", folder / "run")


@pytest.fixture
def command(folder, capfd):
    def run_here(line):
        capfd.readouterr()
        code = exit_code(shlex.split(line))
        return Ended(code, *capfd.readouterr())

    return run_here
