"""Writing a file so that it is whole or absent, and never in the place of an input."""

import errno
import os
import stat
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.files.paths import find_files, is_path

Location = str | os.PathLike[str]

STANDARD_OUTPUT = Path("-")
_CAUSES = {
    errno.ENOSPC: "store.disk_full",
    errno.EDQUOT: "store.disk_full",
    errno.EFBIG: "store.disk_full",
    errno.EACCES: "store.read_only",
    errno.EPERM: "store.read_only",
    errno.EROFS: "store.read_only",
}


@contextmanager
def explaining_faults(place: Path) -> Iterator[None]:
    """Turn the system's refusal to write into a message that names the cause and the way out."""
    try:
        yield
    except OSError as error:
        key = _CAUSES.get(error.errno or 0, "store.cannot_write")
        raise InputError(say(key, path=place, cause=error.strerror or error)) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file beside `path`, which takes its place if the enclosed work succeeds."""
    refuse_standard_output(path)
    target = path.resolve()
    with explaining_faults(path):
        if target.is_dir():
            raise InputError(say("store.is_a_folder", path=path))
        if target.exists() and not target.is_file():
            raise InputError(say("store.not_a_file", path=path))
        made = absent_folders(target.parent)
        scratch = target.with_name(f".{uuid.uuid4().hex}.part")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            scratch.touch()
            if target.exists():  # A file of private rows stays private.
                scratch.chmod(target.stat().st_mode | stat.S_IRUSR | stat.S_IWUSR)
            yield scratch
            flush_to_disk(scratch)
            scratch.replace(target)
        finally:
            with suppress(OSError):
                scratch.unlink()
            remove_if_empty(made)


def refuse_standard_output(path: Path) -> None:
    """Whoever gives `-` wants no file or folder of that name."""
    if path == STANDARD_OUTPUT:
        raise InputError(say("store.not_to_standard_output"))


def absent_folders(folder: Path) -> list[Path]:
    """Those of `folder` and its parents that are still to be made, innermost first."""
    return list(takewhile(lambda path: not path.exists(), [folder, *folder.parents]))


def remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def flush_to_disk(path: Path) -> None:
    """Without this, a power cut could keep the rename and lose the contents."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def expanded(location: Location) -> Path:
    """A path as a user gave it, with ~ as the home folder."""
    if not os.fspath(location):
        raise InputError(say("store.empty_name"))
    return Path(os.path.expanduser(location))  # noqa: PTH111  Path.expanduser raises on a name such as "~$book.xlsx".


def input_paths(sources: Iterable[Any]) -> list[Path]:
    """The files behind those tables that are paths, folders or patterns."""
    paths = []
    for source in sources:
        if is_path(source) and source != "-":
            with suppress(InputError):  # The reader will say what is wrong with it.
                paths += [file.path for file in find_files(source)]
    return paths


def spare_inputs(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse to write `path` if it is an input, under any of its names."""
    with explaining_faults(path):
        if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
            raise InputError(say("store.is_an_input", path=path))


def numbered(stem: Path, suffix: str = "") -> Iterator[Path]:
    """`stem`, then `stem-2`, `stem-3` and so on."""
    return (stem.with_name(stem.name + (f"-{number}" if number > 1 else "") + suffix) for number in count(1))
