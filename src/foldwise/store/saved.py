"""Opening a saved run. Nothing in it is executed, and each part opens whatever became of the others."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foldwise.core.errors import InputError
from foldwise.core.results.document import revive
from foldwise.core.results.rounds import CompareResult
from foldwise.core.results.scores import EvaluateResult
from foldwise.core.results.selection import SelectResult
from foldwise.core.results.stability import DriftResult
from foldwise.core.version import FORMAT, VERSION
from foldwise.core.words import say
from foldwise.store import checksums, layout
from foldwise.store.archives import read_archive
from foldwise.store.documents import restore_sentences
from foldwise.store.files import Location, expanded
from foldwise.store.unsealed import check_model

if TYPE_CHECKING:
    import polars as pl

    from foldwise.models.estimator import Model

AnyResult = SelectResult | EvaluateResult | DriftResult | CompareResult
KINDS: dict[str, type[AnyResult]] = {
    "select": SelectResult,
    "evaluate": EvaluateResult,
    "drift": DriftResult,
    "compare": CompareResult,
}
PARTS = (layout.SENTENCES, layout.MODEL, layout.MODEL_ARRAYS, layout.PREDICTIONS, layout.ERRORS, layout.ROWS)
CAUSE_CHARACTERS = 160


class SavedRun:
    """A finished run in a folder, which may also be named by its `result.json`.

    The files are read at once, since the folder may be gone or replaced by the time that they are needed; the model
    and the tables are parsed on first use. `trust` admits the types that a user's own estimator needs.
    """

    def __init__(self, location: Location, trust: Sequence[str] = ()) -> None:
        path = expanded(location)
        self.folder = path.parent if path.name == layout.RESULT else path
        self._trust = trust
        self._files: dict[str, bytes | OSError] = {name: _read(self.folder, name) for name in PARTS}
        with self._opening(layout.RESULT):
            document = _document(self.folder)
            # The result opens without its translations too, in the language that it was saved in.
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                restore_sentences(document, json.loads(self.content(layout.SENTENCES)))
            self.result: AnyResult = revive(KINDS[document["kind"]], document)

    @cached_property
    def model(self) -> "Model":
        from foldwise.models.packing import unpack

        with self._opening(layout.MODEL):
            spec = json.loads(self.content(layout.MODEL))
        if spec is None:
            raise InputError(say("store.no_model", path=self.folder))
        with self._opening(layout.MODEL_ARRAYS):
            arrays = read_archive(self.content(layout.MODEL_ARRAYS))
        with self._opening(f"{layout.MODEL} + {layout.MODEL_ARRAYS}"):
            if checksums.KEY not in spec:
                check_model(spec, arrays, self._study)
                return unpack(spec, arrays, self._trust)
            self._refuse_stranger(checksums.odd_model_file(spec, self.content(layout.MODEL_ARRAYS), self._study))
            try:
                return unpack(spec, arrays, self._trust)
            except ValueError as error:
                if isinstance(error, InputError) or (theirs := self.result.run.version) == VERSION:
                    raise
                # The files are as they were saved, so they hold a part that this release does not know.
                raise InputError(say("store.newer_model", path=self.folder, theirs=theirs, version=VERSION)) from error

    @cached_property
    def predictions(self) -> "pl.DataFrame":
        return self._frame(layout.PREDICTIONS, ["prediction"])

    @cached_property
    def worst(self) -> "pl.DataFrame":
        return self._frame(layout.ERRORS, ["line", "error_share"])

    @cached_property
    def rows(self) -> "pl.DataFrame":
        """Empty for a run that was saved before runs kept a ledger."""
        import polars as pl

        needed = ["file", "row", "actual", "side", "cells", "key"]
        return pl.DataFrame() if self._study.rounds is None else self._frame(layout.ROWS, needed)

    def content(self, name: str) -> bytes:
        """One of the files, as it was when the run was opened."""
        with self._opening(name):
            if isinstance(content := self._files[name], OSError):
                raise content
            return content

    def _frame(self, name: str, needed: list[str]) -> "pl.DataFrame":
        import polars as pl

        with self._opening(name):
            try:
                frame = pl.read_parquet(self.content(name))
            except pl.exceptions.PanicException as panic:  # It is no Exception.
                raise ValueError(panic) from None
            frame.select(needed)
            owner = self.result if isinstance(self.result, EvaluateResult) else self._study
            self._refuse_stranger(None if checksums.table_belongs(self.content(name), owner) else name)
            return frame

    @property
    def _study(self) -> SelectResult:
        if not isinstance(self.result, SelectResult):
            raise InputError(say("store.not_a_study", path=self.folder, held=self.result.kind))
        return self.result

    def _refuse_stranger(self, name: str | None) -> None:
        if name is not None:
            raise InputError(say("store.mixed_up", path=self.folder, name=name))

    @contextmanager
    def _opening(self, name: str) -> Iterator[None]:
        """Damage can make a parser raise anything, so whatever is raised is called damage."""
        try:
            yield
        except InputError:
            raise
        except PermissionError:
            raise InputError(say("store.cannot_read", path=self.folder / name)) from None
        except FileNotFoundError:
            raise InputError(say("store.lacks", path=self.folder, name=name)) from None
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".splitlines()[0][:CAUSE_CHARACTERS]
            raise InputError(say("store.damaged", path=self.folder, name=name, cause=cause)) from error


def _read(folder: Path, name: str) -> bytes | OSError:
    try:
        path = layout.locate(folder, name)
        return path.read_bytes() if path.is_file() else FileNotFoundError()
    except OSError as error:
        return error


def _document(folder: Path) -> Any:
    if not folder.exists():
        raise InputError(say("store.no_run", path=folder))
    path = layout.locate(folder, layout.RESULT)
    if not path.is_file():
        unfinished = (folder / layout.UNFINISHED).is_dir()
        raise InputError(say("store.unfinished" if unfinished else "store.not_a_run", path=folder))
    document = json.loads(path.read_bytes())
    # A later format may look quite different, so its number is read before anything else.
    number = document.get("format") if isinstance(document, dict) else None
    if isinstance(number, int) and number > FORMAT:
        raise InputError(say("store.newer", path=folder, theirs=number, ours=FORMAT, version=VERSION))
    if not layout.is_result(document) or number != FORMAT:
        raise InputError(say("store.not_a_run", path=folder))
    return document
