"""What can be asked of a model that is to leave foldwise."""

from dataclasses import dataclass
from typing import Annotated, Any

from foldwise.core.options import kinds, shared
from foldwise.core.options.declaration import Kind, Option, Options
from foldwise.core.words import say


def _table(name: str, value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise kinds.refusal(name, value, say("export.table_rule"))
    return value


Table = Annotated[str, Option(Kind(_table, "NAME"), "reading")]
Keep = Annotated[shared.Names, Option(kinds.NAMES, "output")]
Anyway = Annotated[bool, Option(kinds.SWITCH, "output")]


@dataclass(frozen=True)
class SqlOptions(Options):
    """It runs unchanged in SQLite, DuckDB and PostgreSQL."""

    verb = "export"

    table: Table = "data"
    keep: Keep = None
    anyway: Anyway = False


@dataclass(frozen=True)
class ExportOptions(Options):
    """The ending of `out` says what is written."""

    verb = "export"

    out: Annotated[shared.Location, Option(kinds.PATH, "output", required=True)]
    table: Table = "data"
    keep: Keep = None
    anyway: Anyway = False
