"""The files that a path, a folder, a glob or `-` stands for, and what kind each is."""

import glob
import os
import shutil
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, Literal
from urllib.parse import unquote

from foldwise.core.errors import InputError
from foldwise.core.words import say

FileKind = Literal["text", "gzip", "parquet", "workbook"]

_SIGNATURES: dict[bytes, FileKind] = {
    b"PAR1\x15": "parquet",
    b"\x1f\x8b": "gzip",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
}
# A folder stands for its Parquet files or, if it has none, its text tables.
_FOLDER_ENDINGS = ((".parquet", ".pq", ".parq"), (".csv", ".tsv", ".csv.gz", ".tsv.gz"))


@dataclass(frozen=True)
class File:
    """`name` is what messages call it. `partition` holds the columns that folders such as `month=5` give its rows."""

    path: Path
    name: str
    kind: FileKind
    partition: dict[str, str | None] = field(default_factory=dict)


def is_path(source: object) -> bool:
    """Whether a source names files, and is not a frame or an array."""
    return isinstance(source, str | os.PathLike)


def find_files(source: str | os.PathLike[str]) -> list[File]:
    """The files of a source, in the order of their names."""
    name = os.fspath(source)
    try:
        return _find_files(name)
    except OSError as error:
        raise InputError(say("data.unreadable", source=name, error=error.strerror or str(error))) from None


def _find_files(name: str) -> list[File]:
    if name == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError(say("data.no_input"))
        return [_file(Path(_spooled(sys.stdin.buffer).name), "<stdin>")]
    path = Path(os.path.expanduser(name))  # noqa: PTH111  Path.expanduser raises on "~$book.xlsx".
    if name and path.is_dir():
        return _in_folder(path)
    if name and path.exists():
        return [_file(path if path.is_file() else Path(_spooled((path, path.stat().st_ino)).name), name)]
    matches = sorted(map(Path, glob.glob(str(path), recursive=True))) if name and "\x00" not in name else []  # noqa: PTH207
    found = [
        _file(match, str(match), match.parts[:-1]) for match in matches if match.is_file() and _is_data(match.name)
    ]
    if not found:
        raise InputError(say("data.no_file", source=name))
    return found


def _in_folder(folder: Path) -> list[File]:
    inside = {path: path.relative_to(folder).parts for path in sorted(folder.rglob("*")) if path.is_file()}
    for endings in _FOLDER_ENDINGS:
        paths = [path for path, parts in inside.items() if path.name.lower().endswith(endings) and _is_data(*parts)]
        if paths:
            return [_file(path, str(path), inside[path][:-1]) for path in paths]
    raise InputError(say("data.empty_folder", source=str(folder)))


def _is_data(*parts: str) -> bool:
    """Writers keep their own records under names such as `_SUCCESS` and `.part.crc`."""
    return not any(part.startswith(("_", ".")) for part in parts)


def _file(path: Path, name: str, folders: tuple[str, ...] = ()) -> File:
    with path.open("rb") as stream:
        start = stream.read(8)
    kind: FileKind = "parquet" if start and path.suffix.lower() in _FOLDER_ENDINGS[0] else "text"
    kind = next((found for signature, found in _SIGNATURES.items() if start.startswith(signature)), kind)
    pairs = [unquote(folder).split("=", 1) for folder in folders if "=" in folder[1:]]
    partition = {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}
    return File(path.absolute(), name, kind, partition)


@lru_cache(maxsize=4)
def _spooled(pipe: Any) -> IO[bytes]:
    """A pipe can be read only once, so it is copied to a file that lasts until the process ends."""
    copy = tempfile.NamedTemporaryFile(prefix="foldwise-")  # noqa: SIM115
    with ExitStack() as stack:
        shutil.copyfileobj(stack.enter_context(pipe[0].open("rb")) if isinstance(pipe, tuple) else pipe, copy)
    copy.flush()
    return copy
