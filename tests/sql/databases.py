"""Real databases that hold one frame at a time, each in its own types."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import duckdb
import polars as pl
import psycopg

TYPES = {
    pl.Float64: "DOUBLE PRECISION",
    pl.Float32: "REAL",
    pl.Int64: "BIGINT",
    pl.Int32: "INTEGER",
    pl.Boolean: "BOOLEAN",
    pl.String: "TEXT",
    pl.Date: "DATE",
    pl.Datetime: "TIMESTAMP",
    pl.Decimal: "DECIMAL(18, 4)",
}


class Database:
    def __init__(self, connection):
        self.connection = connection

    def load(self, frame, table='"data"'):
        columns = ", ".join(
            f'"{name.replace(chr(34), 2 * chr(34))}" {_type(kind)}' for name, kind in frame.schema.items()
        )
        self.connection.execute(f"DROP TABLE IF EXISTS {table}")
        self.connection.execute(f"CREATE TABLE {table} ({columns})")
        self._fill(frame, table)

    def ask(self, sql):
        cursor = self.connection.execute(sql)
        names = [column[0] for column in cursor.description]
        return pl.DataFrame(cursor.fetchall(), schema=names, orient="row", infer_schema_length=None)


class SQLite(Database):
    def __init__(self):
        super().__init__(sqlite3.connect(":memory:"))

    def _fill(self, frame, table):
        plain = frame.with_columns(pl.col(pl.Decimal).cast(pl.String))
        rows = [[str(cell) if isinstance(cell, date) else cell for cell in row] for row in plain.rows()]
        self.connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * frame.width)})", rows)


class DuckDB(Database):
    def __init__(self):
        super().__init__(duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}))

    def _fill(self, frame, table):
        self.connection.from_arrow(
            frame.rename(dict(zip(frame.columns, map(str, range(frame.width)), strict=True))).to_arrow()
        ).create_view("given")
        self.connection.execute(f"INSERT INTO {table} SELECT * FROM given")


class PostgreSQL(Database):
    def _fill(self, frame, table):
        with self.connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for row in frame.rows():
                copy.write_row(row)


def _type(kind):
    return "TIMESTAMPTZ" if getattr(kind, "time_zone", None) else TYPES[kind.base_type()]


def postgresql_programs():
    """The folder of the server's programs, which Debian keeps off the PATH; None if there is none."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


@contextmanager
def postgresql_server(programs):
    """A server of our own with default settings, which listens only on a socket in a temporary folder."""
    with tempfile.TemporaryDirectory() as folder:
        user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        if user:
            shutil.chown(folder, user)

        def run(program, *words):
            command = [programs / program, "-D", f"{folder}/data", *words]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--no-sync", "--auth=trust", "--username=tester", "--encoding=UTF8", "--locale=C")
        settings = f"-k {folder} -p 5432 -c listen_addresses='' -c fsync=off -c statement_timeout=120s"
        run("pg_ctl", "start", "--wait", "-l", f"{folder}/log", "-o", settings)
        try:
            with psycopg.connect(
                host=folder, port=5432, user="tester", dbname="postgres", autocommit=True
            ) as connection:
                yield PostgreSQL(connection)
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
