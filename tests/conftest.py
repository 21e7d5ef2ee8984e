from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", max_examples=30, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def credit_csv():
    return Path(__file__).parents[1] / "examples" / "credit.csv"


@pytest.fixture
def small_forests(monkeypatch):
    """For tests of the procedure around a forest, whose time would go to growing trees."""
    monkeypatch.setattr("foldwise.models.forest.family.FOREST_TREES", 8)
