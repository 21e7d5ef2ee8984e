"""A study's model as a file that works without foldwise. The file's ending chooses the form."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from foldwise.api.predict import free_names
from foldwise.api.scorecard import card_frame, further_sheets, summary_of
from foldwise.core.errors import InputError
from foldwise.core.options.declaration import ARRAY
from foldwise.core.options.export import ExportOptions
from foldwise.core.options.shared import Names
from foldwise.core.options.values import names
from foldwise.core.results.actions import ExportResult
from foldwise.core.words import listing, say
from foldwise.store.files import STANDARD_OUTPUT, replacing
from foldwise.store.tables import write_table

if TYPE_CHECKING:
    from foldwise.api.study import Study
    from foldwise.models.sql.statement import Statement


def sql_of(study: "Study", table: str, keep: Names) -> "Statement":
    """Unless told otherwise, it keeps the run's `--id` column, by which users join the answer to their rows."""
    from foldwise.models.sql.statement import statement_of

    key = study.run.options.get("id")
    own = [key] if isinstance(key, str) and key != ARRAY else []
    kept = own if keep is None else list(dict.fromkeys(names(keep)))
    return statement_of(study.model.pipeline, table, kept, lambda added: free_names(added, kept))


def _write_sql(study: "Study", file: Path, options: ExportOptions) -> ExportResult:
    statement = sql_of(study, options.table, options.keep)
    # As bytes, so that a line break within a name or a level stays the one that it is.
    if file == STANDARD_OUTPUT:
        sys.stdout.buffer.write(statement.text.encode())
    else:
        with replacing(file) as scratch:
            scratch.write_bytes(statement.text.encode())
    return ExportResult(
        run=study.run, findings=[], form="sql", out=str(options.out), columns=statement.columns, needs=statement.needs
    )


def _write_card(study: "Study", file: Path, options: ExportOptions) -> ExportResult:
    """It is made from the result alone, so the model need not be opened."""
    result = study.result
    write_table(file, [card_frame(result)], for_people=True, further=further_sheets(result))
    return ExportResult(
        run=study.run,
        findings=[],
        form="card" if summary_of(result).chosen else "unchosen_card",
        out=str(options.out),
        columns=["points"],
        needs=[each.column for each in result.variables if each.kept],
    )


WRITERS: dict[str, Callable[["Study", Path, ExportOptions], ExportResult]] = {
    ".sql": _write_sql,
    **dict.fromkeys((".xlsx", ".csv", ".tsv"), _write_card),
}


def export(study: "Study", file: Path, options: ExportOptions) -> ExportResult:
    """Standard output gets SQL."""
    if (write := _write_sql if file == STANDARD_OUTPUT else WRITERS.get(file.suffix.lower())) is None:
        raise InputError(say("store.no_format", path=file, endings=listing(WRITERS)))
    return write(study, file, options)
