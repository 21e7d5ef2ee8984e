"""The CPU time that each database takes for exported SQL: to plan it, and then for a row."""

import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import psutil

import foldwise as fw
from benchmarks.harness import Figure
from foldwise.models.sql.limits import operations_in
from tests.sql.databases import Database, DuckDB, SQLite, postgresql_programs, postgresql_server

CREDIT = Path(__file__).parents[1] / "examples" / "credit.csv"
AGREEMENT = 1e-6

# A database, and the clock of the process that it runs in.
Timed = tuple[Database, Callable[[], float]]


def figures(name: str, study: fw.Study, table: pl.DataFrame, databases: dict[str, Timed]) -> Iterator[Figure]:
    """From scoring one row, and then the whole table."""
    sql, expected = study.to_sql(keep="row", anyway=True), study.predict(table)
    for title, (database, clock) in databases.items():
        seconds = []
        for rows in (table.head(1), table):
            database.load(rows)
            start, found = clock(), database.ask(sql).sort("row")
            seconds.append(clock() - start)
        gap = np.abs(found[:, -1].to_numpy() - expected[:, -1].to_numpy()).max()
        each = 1e3 * max(seconds[1] - seconds[0], 0) / len(table)  # Noise in planning can hide the rows.
        measured = f"{seconds[0]:.1f} s + {each:.1f} ms a row, within {gap:.0e} of predict"
        yield Figure(
            f"{name}, {operations_in(sql):,} operations, {title}", measured, f"{AGREEMENT:g}", gap <= AGREEMENT
        )


def large_forest() -> tuple[fw.Study, pl.DataFrame]:
    """Past the limit, and quick to fit."""
    X = np.random.default_rng(0).normal(size=(4000, 8))
    table = pl.DataFrame(X).with_columns(y=X[:, 0] * X[:, 1] + X[:, 2])
    with mock.patch("foldwise.models.forest.family.FOREST_TREES", 300):
        study = fw.select(table, "y", models="forest", cv="holdout", effort=0.1, test_size=0, diagnose=False)
    return study, table.head(1000).with_columns(row=pl.int_range(pl.len()))


def run() -> Iterator[Figure]:
    if (programs := postgresql_programs()) is None:
        yield Figure("not run", "PostgreSQL is not installed")
        return
    with postgresql_server(programs) as server, warnings.catch_warnings(action="ignore"):
        backend = psutil.Process(server.connection.info.backend_pid)
        both: dict[str, Timed] = {"SQLite": (SQLite(), time.process_time)}
        both["PostgreSQL"] = server, lambda: sum(backend.cpu_times()[:2])
        loans = pl.read_csv(CREDIT).with_columns(row=pl.int_range(pl.len()))
        study = fw.select(CREDIT, "Status", diagnose=False)
        yield from figures("credit", study, loans, both | {"DuckDB": (DuckDB(), time.process_time)})
        # DuckDB would plan this one for many minutes.
        yield from figures("a forest", *large_forest(), both)
