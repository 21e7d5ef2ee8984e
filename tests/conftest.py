import gc
import math
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from foldwise.core.garbage import collection_paused
from foldwise.search.execution import local

settings.register_profile(
    "quick", max_examples=30, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
WORTH_PROCESSES_SECONDS = local.WORTH_PROCESSES_SECONDS


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The libraries and the tests stay to the end, so the garbage collector need not search them again and again."""
    with collection_paused():
        collected = yield
        gc.freeze()
    gc.set_threshold(20_000)
    return collected


@pytest.fixture(scope="session", autouse=True)
def no_processes_unasked():
    """Workers take seconds to start, and the cores are busy with other tests. A test of workers lowers this again."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(local, "WORTH_PROCESSES_SECONDS", math.inf)
        yield


@pytest.fixture
def usual_processes(monkeypatch):
    """Workers start when they would for a user."""
    monkeypatch.setattr(local, "WORTH_PROCESSES_SECONDS", WORTH_PROCESSES_SECONDS)


@pytest.fixture(scope="session")
def credit_csv():
    return Path(__file__).parents[1] / "examples" / "credit.csv"


@pytest.fixture
def small_forests(monkeypatch):
    """For tests of the procedure around a forest, whose time would go to growing trees."""
    monkeypatch.setattr("foldwise.models.forest.family.FOREST_TREES", 8)
