"""Columns that a run does not hold, taken from its table for the sheet of errors."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import polars as pl

from foldwise.core.errors import InputError
from foldwise.core.options.study import SheetOptions
from foldwise.core.options.values import names
from foldwise.core.results.common import Run
from foldwise.core.words import say
from foldwise.data.cells.spelling import matching_names
from foldwise.data.reader import Reading, read_table
from foldwise.data.table import Table
from foldwise.diagnosis.worst import sheet_names
from foldwise.store.files import input_paths


def with_columns(worst: pl.DataFrame, run: Run, options: SheetOptions) -> pl.DataFrame:
    """The worst rows with the columns that were asked for, ahead of the cells that the run holds."""
    if not options.columns:
        return worst
    table = _table(run, options)
    renamed = sheet_names(table)
    asked = dict.fromkeys(map(table.resolve, names(options.columns)))
    first_cell = worst.get_column_index("error_share") + 1
    rows = table.take(_places(worst, table)).frame.rename(renamed)
    # A line number is no key: the table may have been sorted since. The cells that both hold tell.
    shared = {name: found[0] for name in worst.columns[first_cell:] if (found := matching_names(name, rows.columns))}
    if len(worst) and not (shared and all(_same(worst[name], rows[theirs]) for name, theirs in shared.items())):
        raise InputError(say("store.other_rows", source=table.title))
    added = [rows[renamed[name]] for name in asked if renamed[name] not in shared.values()]
    own = worst.get_columns()
    return pl.DataFrame([*own[:first_cell], *added, *own[first_cell:]])


def _table(run: Run, options: SheetOptions) -> Table:
    recorded = run.options.get("data")
    data: Any = recorded if options.data is None else options.data
    if options.data is None and not input_paths([recorded]):
        raise InputError(say("store.needs_data", source=recorded))
    encoding, sheet = options.encoding or run.options.get("encoding"), options.sheet or run.options.get("sheet")
    reading = Reading(encoding, sheet, names(run.options.get("na")))
    # The run's encoding or sheet may have been meant for its test file alone.
    return read_table(data, reading.among(data, *input_paths([run.options.get("test")]))[0])


def _places(worst: pl.DataFrame, table: Table) -> list[int]:
    """Where each of the worst rows stands in the table."""
    parts = [0] * len(worst)
    if worst.columns[1] == "file":
        nearest = {file: _nearest(file, [source.name or "" for source in table.sources]) for file in set(worst["file"])}
        parts = [nearest[file] for file in worst["file"]]
    rows = pl.DataFrame({"part": 0 if table.parts is None else table.parts, "line": table.lines}).cast(pl.Int64)
    wanted = pl.DataFrame({"part": parts, "line": worst["line"]}).cast(pl.Int64)
    places = wanted.join(rows.with_row_index(), on=["part", "line"], how="left", maintain_order="left")["index"]
    if places.has_nulls():
        raise InputError(say("store.other_rows", source=table.title))
    return places.to_list()


def _nearest(file: str, sources: Sequence[str]) -> int:
    """The folder may have moved, so files are matched by the ends of their paths."""
    pairs = [zip(reversed(Path(file).parts), reversed(Path(source).parts), strict=False) for source in sources]
    shared = [len(list(takewhile(lambda pair: pair[0] == pair[1], parts))) for parts in pairs]
    return shared.index(max(shared))


def _same(held: pl.Series, found: pl.Series) -> bool:
    return held.equals(found) or list(map(str, held)) == list(map(str, found))
