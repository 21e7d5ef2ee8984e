"""Finished jobs' answers, kept in a run's folder until the run is complete."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from foldwise.core.arrays import Arrays
from foldwise.store.archives import archive, read_archive
from foldwise.store.files import explaining_faults
from foldwise.store.layout import CHECKPOINTS


@dataclass(frozen=True)
class StoredCheckpoints:
    """A file for each job, apart for each fingerprint of data, options and versions."""

    run: Path
    fingerprint: str

    @property
    def folder(self) -> Path:
        return self.run / CHECKPOINTS / _file_name(self.fingerprint)

    def get(self, key: str) -> Arrays | None:
        try:
            return read_archive((self.folder / f"{_file_name(key)}.npz").read_bytes())
        except Exception:  # Absent, or damaged in any way: the job is simply run again.
            return None

    def put(self, key: str, answer: Arrays) -> None:
        scratch = self.folder / f"{_file_name(key)}.part"
        with explaining_faults(self.run):
            self.folder.mkdir(parents=True, exist_ok=True)
            scratch.write_bytes(archive(answer))
            scratch.replace(scratch.with_suffix(".npz"))


def _file_name(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]
