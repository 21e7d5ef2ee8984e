"""The note that `predict` leaves beside a file with rows that the model was fitted on, for `evaluate` to find."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from foldwise.core.findings import Finding
from foldwise.core.words import say
from foldwise.store.documents import json_bytes
from foldwise.store.files import replacing

ENDING = ".seen.json"
KIND = "foldwise.seen_rows"


def _note_of(file: Path) -> Path:
    return file.with_name(file.name + ENDING)


def _checksum(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _read(file: Path) -> dict[str, Any] | None:
    with suppress(OSError, ValueError, RecursionError):
        note = json.loads(_note_of(file).read_bytes())
        return note if isinstance(note, dict) and note.get("kind") == KIND else None
    return None


def leave_note(file: Path, columns: list[str], findings: Iterable[Finding]) -> None:
    """Or take an earlier one away. A file of that name that is not ours is left alone."""
    if not file.is_file() or (_note_of(file).exists() and _read(file) is None):
        return
    seen = next((each for each in findings if each.code == "seen_rows" and each.status == "flagged"), None)
    if seen is None:
        _note_of(file).unlink(missing_ok=True)
        return
    with replacing(_note_of(file)) as scratch:
        scratch.write_bytes(json_bytes({"kind": KIND, "sha256": _checksum(file), "columns": columns, **seen.evidence}))


def noted_findings(files: Iterable[Path], judged: Iterable[str]) -> list[Finding]:
    """For each file that is still as `predict` wrote it, if one of the `judged` columns is one that it added."""
    findings, names = [], {name.strip().casefold() for name in judged}
    for file in files:
        with suppress(OSError, LookupError, TypeError, ValueError):
            note = _read(file) or {}
            added = {str(column).casefold() for column in note["columns"]}
            if added & (names | {f"probability_{name}" for name in names}) and note["sha256"] == _checksum(file):
                facts = {"rows": int(note["rows"]), "total": int(note["total"])}
                message = say("rounds.seen.in_file", source=file.name, **facts)
                findings.append(Finding("seen_rows", "flagged", None, message, facts))
    return findings
