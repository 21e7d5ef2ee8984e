"""A study or its folder as an earlier round, for `split_from=` and `compare`."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from foldwise.api.load import load_study
from foldwise.api.study import Study
from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.store.layout import result_held
from foldwise.workflows.select.rounds import Round


def round_of(given: Any, name: str) -> Round:
    """`name` is for a study that was never saved. The rounds that were saved beside one count among its readers."""
    study = load_study(given) if isinstance(given, str | os.PathLike) else given
    if not isinstance(study, Study):
        raise InputError(say("rounds.not_a_study", type=type(given).__name__))
    found = Round.of(str(study.path or name), study.result, study.predictions, study._contents.rows)
    beside = set() if study.path is None else _readers_in(study.path.absolute().parent, found.rounds.origin)
    return replace(found, readers=frozenset(beside | study._later_readers))


def _readers_in(folder: Path, origin: str) -> set[str]:
    readers: set[str] = set()
    with suppress(OSError):
        for run in folder.iterdir():
            with suppress(LookupError, TypeError):
                if (rounds := (result_held(run) or {})["rounds"])["origin"] == origin:
                    readers.update(map(str, rounds["readers"]))
    return readers
