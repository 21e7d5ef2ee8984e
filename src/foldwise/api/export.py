"""A study's model as a file that works without foldwise. The file's ending chooses the form."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from foldwise.api.predict import free_names
from foldwise.api.scorecard import card_frame, further_sheets, summary_of
from foldwise.core.errors import InputError
from foldwise.core.options.declaration import ARRAY
from foldwise.core.options.export import ExportOptions, SqlOptions
from foldwise.core.options.values import names
from foldwise.core.results.actions import ExportResult
from foldwise.core.words import listing, say
from foldwise.data.cells.spelling import matching_names
from foldwise.store.files import STANDARD_OUTPUT, replacing
from foldwise.store.tables import write_table

if TYPE_CHECKING:
    from foldwise.api.study import Study
    from foldwise.models.sql.statement import Statement


def sql_of(study: "Study", options: SqlOptions | ExportOptions) -> "Statement":
    """Unless told otherwise, it keeps the run's `--id` column, by which users join the answer to their rows."""
    from foldwise.models.sql.statement import statement_of
    from foldwise.models.user.storing import UntrustedError

    try:
        model = study.model
    except UntrustedError:  # Trusting it would not help.
        raise InputError(say("export.own_estimator")) from None
    if (keep := options.keep) is None:
        key, given = study.result.rounds and study.result.rounds.id, study.run.options
        # A key that was derived, or given as an array, is no column of the table.
        is_derived = any(each.startswith(f"{key}=") for each in given.get("derive", ()))
        keep = [key] if key and given.get("id") != ARRAY and not is_derived else []
    # A database may mind the case, so a feature is spelt as in training.
    own = model.feature_names_in_.tolist()
    kept = list(dict.fromkeys((matching_names(name, own) or [name])[0] for name in names(keep)))
    return statement_of(
        model.pipeline, options.table, kept, lambda added: free_names(added, kept), any_size=options.anyway
    )


def _write_sql(study: "Study", file: Path, options: ExportOptions) -> ExportResult:
    statement = sql_of(study, options)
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
