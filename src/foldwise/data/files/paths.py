"""The files that a path, a folder, a glob, an archive or `-` stands for, and what kind each is."""

import bz2
import glob
import gzip
import lzma
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from polars.exceptions import PanicException, PolarsError

from foldwise.core.errors import InputError
from foldwise.core.words import say

# A usual ratio of a table's size to its compressed size.
COMPRESSION = 4
_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh[1-9]1AY": bz2.open, b"\xfd7zXZ": lzma.open}
_KINDS = {b"PAR1\x15": "parquet", b"ARROW1\0": "arrow", b"PK\x03\x04|\xd0\xcf\x11\xe0": "workbook"}
_FOREIGN = {b"\\(\xb5/\xfd": "zstd", b"7z\xbc\xaf": "7z", b"Rar!\x1a": "RAR", b"(?s).{257}ustar(\0|  \0)": "tar"}
# A folder stands for its Parquet files or, if it has none, its text tables.
_TABLES = (r"\.(parquet|pq|parq)$", r"\.[ct]sv(\.(gz|bz2|xz|zip))?$")
# What writers keep beside their tables, and parts that they have not finished.
_NO_DATA = re.compile(r"(?i)(^|/)(\.|~\$|_[^/=]*(/|$))|\.(tmp|temp|part|partial|crdownload|inprogress|_copying_|crc)$")
# Such a table's folder also holds the rows that have been deleted or replaced.
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


@dataclass(frozen=True)
class File:
    """`name` is what messages call it, and `inside` its path in a folder. `open` gives about `size` unpacked bytes."""

    path: Path
    name: str
    inside: Path
    size: int
    open: Callable[[], IO[bytes]]
    kind: str = "text"
    is_packed: bool = False

    @property
    def partition(self) -> dict[str, str | None]:
        """The columns that folders such as `month=5` give its rows."""
        pairs = [unquote(folder).split("=", 1) for folder in self.inside.parts[:-1] if "=" in folder[1:]]
        return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}


def is_path(source: object) -> bool:
    """Whether a source names files, and is not a frame or an array."""
    return isinstance(source, str | os.PathLike)


@contextmanager
def explaining(name: str) -> Iterator[None]:
    """Turn what the system and the libraries say of a file into our own error."""
    try:
        yield
    except RuntimeError as error:  # A zip archive has a password, or a compression that Python lacks.
        raise InputError(say("data.unreadable", source=name, error=str(error))) from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, PolarsError, PanicException) as error:
        reason = getattr(error, "strerror", None)
        key = "data.unreadable" if reason else "data.damaged"
        raise InputError(say(key, source=name, error=reason or str(error).partition("\n")[0])) from None


def find_files(source: Any) -> list[File]:
    """The files of a source, in the order of their names. A frame or an array has none."""
    if not is_path(source):
        return []
    name = os.fspath(source)
    path = Path(os.path.expanduser(name))  # noqa: PTH111  Path.expanduser raises on "~$book.xlsx".
    with explaining(name):
        if name == "-" and sys.stdin and not sys.stdin.isatty():
            return _unpacked(Path(_spooled(sys.stdin.buffer).name), "<stdin>")
        if name and path.exists() and not path.is_dir():
            return _unpacked(path if path.is_file() else Path(_spooled((path, path.stat().st_ino)).name), name)
        if files := _parts(path) if name and "\0" not in name else []:
            return files
    key = "data.no_input" if name == "-" else "data.empty_folder" if name and path.is_dir() else "data.no_file"
    raise InputError(say(key, source=name))


def _parts(path: Path) -> list[File]:
    """The finished tables of a folder or a glob."""
    root = next(folder for folder in (path, *path.parents) if folder.is_dir())
    found = path.rglob("*") if root == path else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    inside = {part.relative_to(root).as_posix(): part for part in sorted(found) if part.is_file()}
    names = [name for name, part in inside.items() if not _NO_DATA.search(name) and part.stat().st_size]
    paths = [inside[name] for name in (_tables_among(names) if root == path else names)]
    for folder in {folder for part in paths if part.suffix == ".parquet" for folder in part.absolute().parents}:
        if system := next((system for log, system in _TABLE_LOGS.items() if any(folder.glob(log))), None):
            raise InputError(say("data.logged_table", source=str(folder), system=system))
    return [file for p in paths for file in _unpacked(p, str(p), p.relative_to(root) if root == path else p)]


def _tables_among(names: list[str]) -> list[str]:
    return next(filter(None, ([name for name in names if re.search(end, name.lower())] for end in _TABLES)), [])


def _unpacked(path: Path, name: str, inside: Path = Path()) -> list[File]:
    """The file itself, what it holds compressed, or the tables of a zip archive."""
    file = _identified(File(path.absolute(), name, inside, path.stat().st_size, lambda: path.open("rb")))
    archive = zipfile.ZipFile(path) if file.kind == "workbook" and zipfile.is_zipfile(path) else None
    if archive is None or {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        return [file]
    sizes = {part.filename: part.file_size for part in archive.infolist() if part.file_size}
    names = sorted(part for part in sizes if not _NO_DATA.search(part))
    if not (names := names if len(names) == 1 else _tables_among(names)):
        raise InputError(say("data.empty_archive", source=name))
    members = (File(file.path, f"{name}/{n}", inside.parent / n, sizes[n], partial(archive.open, n)) for n in names)
    return [_identified(replace(member, is_packed=True)) for member in members]


def _identified(file: File) -> File:
    with file.open() as stream:
        start = stream.read(512)
    unpack: Any = next((unpack for signature, unpack in _UNPACKERS.items() if re.match(signature, start)), None)
    kind = next((kind for signature, kind in _KINDS.items() if re.match(signature, start)), None)
    foreign = next((packing for signature, packing in _FOREIGN.items() if re.match(signature, start)), None)
    if unpack and not file.is_packed:
        return _identified(replace(file, open=partial(unpack, file.path), size=COMPRESSION * file.size, is_packed=True))
    if foreign or unpack:
        raise InputError(say("data.other_packing", source=file.name, packing=foreign or unpack.__module__))
    return replace(file, kind=kind or ("parquet" if start and re.search(_TABLES[0], file.name.lower()) else "text"))


@lru_cache(maxsize=4)
def _spooled(pipe: Any) -> IO[bytes]:
    """A pipe can be read only once, so it is copied to a file that lasts until the process ends."""
    copy = tempfile.NamedTemporaryFile(prefix="foldwise-")  # noqa: SIM115
    with pipe[0].open("rb") if isinstance(pipe, tuple) else nullcontext(pipe) as stream:
        shutil.copyfileobj(stream, copy)
    copy.flush()
    return copy
