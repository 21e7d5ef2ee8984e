"""A run's folder while it is being written: claimed, locked, and finished by one rename."""

import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from foldwise.core.aims import Aim
from foldwise.core.errors import InputError
from foldwise.core.words import listing, quoted, say
from foldwise.store import layout
from foldwise.store.checkpoints import StoredCheckpoints
from foldwise.store.files import (
    absent_folders,
    explaining_faults,
    flush_to_disk,
    numbered,
    refuse_standard_output,
    remove_if_empty,
    spare_inputs,
)

# Whoever gives such a name expects a file, and would not look for a folder.
FILE_SUFFIXES = (".csv", ".html", ".json", ".parquet", ".xlsx")


class BusyError(InputError):
    """Another process is writing the folder."""


class Draft(ExitStack):
    """A run that will be saved in `folder` or, if `numbering`, in the first free one of `folder`, `folder-2`...

    A named folder is claimed on entry, so that a bad one is refused before any work. A numbered one is claimed
    once the work's fingerprint is known, so that the same command finds the run that it left unfinished.
    """

    def __init__(
        self, folder: Path, kind: str, inputs: Iterable[Path] = (), *, numbering: bool = False, overwrite: bool = False
    ) -> None:
        super().__init__()
        self.folder = folder
        self._kind = kind
        self._inputs = list(inputs)
        self._numbering = numbering
        self._overwrite = overwrite

    def __enter__(self) -> "Draft":
        if not self._numbering:
            with explaining_faults(self.folder):
                _refuse_what_is_not_ours(self.folder, self._kind)
                for name in layout.FILES:
                    spare_inputs(self.folder / name, self._inputs)
                self.enter_context(_claimed(self.folder))
        return self

    def checkpoints(self, fingerprint: str) -> StoredCheckpoints:
        """Where the answers of the work with this fingerprint are kept."""
        self._take_a_number(fingerprint)
        return StoredCheckpoints(self.folder, fingerprint)

    def admit(self, aim: Aim) -> None:
        """Refuse to replace a run for another target. Whoever knows the aim before the work is done asks then."""
        earlier = None if self._numbering or self._overwrite else layout.result_held(self.folder)
        if earlier is None or (difference := (held := Aim.of(earlier)).difference(aim)) is None:
            return
        facts = {"held": quoted(held.target), "target": quoted(aim.target)}
        other = say(f"store.other_target.{difference}", **facts, classes=listing(map(quoted, held.classes or ())))
        raise InputError(say("store.other_target.refusal", path=self.folder, other=other))

    def finish(self, files: Mapping[str, bytes]) -> None:
        """Make `files` the run. Until they are all on disk, an earlier run in the folder is untouched."""
        self._take_a_number("")
        self.admit(Aim.of(json.loads(files[layout.RESULT])))
        staged, stale = self.folder / layout.STAGED, self._stale_sheets(files)
        with explaining_faults(self.folder):
            staged.mkdir()
            for name, content in files.items():
                (staged / name).write_bytes(content)
                flush_to_disk(staged / name)
            staged.rename(self.folder / layout.READY)
            _move_up(self.folder)
            if layout.ROWS not in files:  # An older run has none, and must not be left with another's keys.
                (self.folder / layout.ROWS).unlink(missing_ok=True)
        shutil.rmtree(self.folder / layout.CHECKPOINTS, ignore_errors=True)
        for sheet in stale:
            with suppress(OSError):  # Windows keeps one that is open.
                sheet.unlink()

    def _stale_sheets(self, files: Mapping[str, bytes]) -> list[Path]:
        """The sheets of the earlier run's errors that nobody has worked on. They hold rows that the new run may not."""
        with suppress(OSError):
            if (earlier := (self.folder / layout.ERRORS).read_bytes()) != files.get(layout.ERRORS):
                from foldwise.store.sheets import untouched_sheets

                return untouched_sheets(self.folder, earlier, self._inputs)
        return []

    def _take_a_number(self, fingerprint: str) -> None:
        if not self._numbering:
            return
        with explaining_faults(self.folder):
            taken = takewhile(Path.exists, numbered(self.folder))
            for folder in [folder for folder in taken if _awaits(folder, fingerprint)]:
                if self._claim_if_idle(folder):
                    return
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            for folder in numbered(self.folder):
                with suppress(FileExistsError):
                    folder.mkdir()  # Of two processes, only one can make it.
                    self.callback(remove_if_empty, [folder])
                    if self._claim_if_idle(folder):
                        return

    def _claim_if_idle(self, folder: Path) -> bool:
        with suppress(BusyError):
            self.enter_context(_claimed(folder))
            self.folder, self._numbering = folder, False
        return not self._numbering


def _awaits(folder: Path, fingerprint: str) -> bool:
    return StoredCheckpoints(folder, fingerprint).folder.is_dir() and layout.kind_held(folder) is None


def _refuse_what_is_not_ours(folder: Path, kind: str) -> None:
    refuse_standard_output(folder)
    if not folder.exists():
        if folder.suffix.lower() in FILE_SUFFIXES:
            raise InputError(say("store.named_like_a_file", path=folder, suggestion=folder.with_suffix("")))
        return
    if not folder.is_dir():
        raise InputError(say("store.is_a_file", path=folder))
    held = layout.kind_held(folder)
    if held is None and not (folder / layout.UNFINISHED).is_dir() and any(folder.iterdir()):
        raise InputError(say("store.not_ours", path=folder))
    if held not in (None, kind):
        raise InputError(say("store.other_kind", path=folder, held=held, kind=kind))


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    """Hold the folder's lock. Afterwards, leave nothing but a run or the checkpoints of one."""
    work = folder / layout.UNFINISHED
    made = absent_folders(folder)
    lock = FileLock(folder / layout.LOCK, blocking=False)
    try:
        work.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise BusyError(say("store.busy", path=folder)) from None
    except OSError:
        remove_if_empty([work, *made])
        raise
    try:
        _move_up(folder)
        shutil.rmtree(folder / layout.STAGED, ignore_errors=True)
        yield
    finally:
        shutil.rmtree(folder / layout.STAGED, ignore_errors=True)
        with suppress(OSError):
            (folder / layout.LOCK).unlink()
        lock.release()
        remove_if_empty([work, *made])


def _move_up(folder: Path) -> None:
    """Put ready files in their places. The result goes first and comes last, so it never stands by a mixture."""
    ready = folder / layout.READY
    if not ready.is_dir():
        return
    if (ready / layout.RESULT).exists():
        (folder / layout.RESULT).unlink(missing_ok=True)
    for file in sorted(ready.iterdir(), key=lambda file: file.name == layout.RESULT):
        file.replace(folder / file.name)
    ready.rmdir()
