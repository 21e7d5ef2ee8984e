"""The note that `predict` leaves on a file with rows that the model was fitted on, for `evaluate` to find.

It stands beside the file, hidden, so that readers of a folder or a pattern pass over it. A Parquet file holds it in its
own metadata instead, since Polars refuses a folder of such files with any other among them.
"""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl
from polars.exceptions import PolarsError

from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.words import say
from foldwise.store.documents import json_bytes
from foldwise.store.files import replacing

KIND = "foldwise.seen_rows"

Note = dict[str, Any]


def seen_note(columns: list[str], findings: Iterable[Finding]) -> Note | None:
    """`columns` are those that `predict` added. None if it found no fitted rows."""
    seen = next((each for each in findings if each.code == "seen_rows" and each.status == "flagged"), None)
    return None if seen is None else {"kind": KIND, "columns": columns, **seen.evidence}


def as_metadata(note: Note | None) -> dict[str, str]:
    """For a Parquet file."""
    return {} if note is None else {KIND: json_bytes(note).decode()}


def leave_beside(file: Path, note: Note | None) -> None:
    """Without a note, an earlier one is taken away. A file of its name that is not ours is left alone."""
    # The predictions are written and the user is warned, so a note that cannot be left is no reason to fail.
    with suppress(OSError, InputError):
        if not file.is_file() or _is_parquet(file) or (_beside(file).exists() and _read_beside(file) is None):
            return
        if note is None:
            _beside(file).unlink(missing_ok=True)
            return
        with replacing(_beside(file)) as scratch:
            scratch.write_bytes(json_bytes(note | {"sha256": _checksum(file)}))


def noted_findings(files: Iterable[Path], judged: Iterable[str]) -> list[Finding]:
    """For each file that is still as `predict` wrote it, if one of the `judged` columns is one that it added."""
    findings, names = [], {name.strip().casefold() for name in judged}
    for file in files:
        with suppress(OSError, LookupError, TypeError, ValueError, RecursionError, PolarsError):
            note = _current_note(file) or {}
            added = {str(column).casefold() for column in note["columns"]}
            if added & (names | {f"probability_{name}" for name in names}):
                facts = {"rows": int(note["rows"]), "total": int(note["total"])}
                message = say("rounds.seen.in_file", source=file.name, **facts)
                findings.append(Finding("seen_rows", "flagged", None, message, facts))
    return findings


def _current_note(file: Path) -> Note | None:
    if not _is_parquet(file):
        note = _read_beside(file)
        return note if note and note["sha256"] == _checksum(file) else None
    with file.open("rb") as content:
        note = json.loads(pl.read_parquet_metadata(content)[KIND])
    # Arrow carries metadata over to a part of a table.
    return dict(note) if note["total"] == pl.scan_parquet(file, glob=False).select(pl.len()).collect().item() else None


def _is_parquet(file: Path) -> bool:
    return file.name.lower().endswith(".parquet")


def _beside(file: Path) -> Path:
    return file.with_name(f".{file.name}.seen.json")


def _read_beside(file: Path) -> Note | None:
    with suppress(OSError, ValueError, RecursionError):
        note = json.loads(_beside(file).read_bytes())
        return note if isinstance(note, dict) and note.get("kind") == KIND else None
    return None


def _checksum(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
