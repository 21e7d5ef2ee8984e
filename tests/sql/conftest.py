import os

import pytest

from tests.cli.fixtures import *  # noqa: F403
from tests.sql.databases import DuckDB, SQLite, postgresql_programs, postgresql_server


@pytest.fixture(scope="session")
def postgresql():
    if (programs := postgresql_programs()) is None:
        reason = "PostgreSQL is not installed, so the SQL was not tested in it"
        (pytest.fail if os.environ.get("FOLDWISE_REQUIRE_POSTGRESQL") == "1" else pytest.skip)(reason)
    with postgresql_server(programs) as server:
        yield server


@pytest.fixture(scope="session")
def sqlite():
    return SQLite()


@pytest.fixture(scope="session")
def duck():
    return DuckDB()


@pytest.fixture(params=["sqlite", "duck", "postgresql"])
def database(request):
    return request.getfixturevalue(request.param)
