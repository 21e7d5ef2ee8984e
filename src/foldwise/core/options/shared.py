"""The options that several verbs have. A verb takes one by its name here, and gives it a default."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from foldwise.core.errors import InputError
from foldwise.core.options import kinds
from foldwise.core.options.declaration import Option, Options
from foldwise.core.tasks import Task
from foldwise.core.words import say

Location = str | os.PathLike[str]
Names = str | Sequence[str] | None

Target = Annotated[Any, Option(kinds.COLUMN, "columns", required=True)]
TaskName = Annotated[str | None, Option(kinds.TASK, "columns")]
Positive = Annotated[Any, Option(kinds.as_given("LABEL"), "columns")]
Column = Annotated[Any, Option(kinds.COLUMN, "columns")]
Columns = Annotated[Names, Option(kinds.NAMES, "columns")]
ClassOrder = Annotated[str | Sequence[Any] | None, Option(kinds.CLASSES, "columns")]
Cost = Annotated[Any, Option(kinds.COSTS, "judging")]
FlagRate = Annotated[float | None, Option(kinds.share(), "judging")]
GroupWeight = Annotated[Any, Option(kinds.COLUMN.shown_as("rows|positives|equal|COL"), "judging")]
Require = Annotated[Names, Option(kinds.CONDITIONS, "judging")]
Seed = Annotated[int, Option(kinds.SEED, "running")]
Jobs = Annotated[int | None, Option(kinds.JOBS, "running", recorded=False)]
Scheduler = Annotated[Any, Option(kinds.as_given("ADDRESS"), "running", recorded=False)]
Encoding = Annotated[str | None, Option(kinds.as_given("NAME"), "reading")]
Sheet = Annotated[str | None, Option(kinds.as_given("NAME"), "reading")]
Na = Annotated[str | float | Sequence[str | float] | None, Option(kinds.NAMES.shown_as("CODE,CODE"), "reading")]
Memory = Annotated[str | int | None, Option(kinds.SIZE, "reading", recorded=False)]
Language = Annotated[str | None, Option(kinds.LANGUAGE, "output", recorded=False)]


@dataclass(frozen=True, kw_only=True)
class RunOptions(Options):
    """Those of every verb that reads tables and makes a run."""

    encoding: Encoding = None
    sheet: Sheet = None
    na: Na = None
    memory: Memory = None
    out: Annotated[Location | None, Option(kinds.PATH.shown_as("FOLDER"), "output", recorded=False)] = None
    lang: Language = None


@dataclass(frozen=True, kw_only=True)
class TargetOptions(RunOptions):
    """Those of every verb whose run is for a target."""

    overwrite: Annotated[bool, Option(kinds.SWITCH, "output", recorded=False)] = False


def check_decisions(task: str | None, classes: Any, flag_rate: float | None, threshold: float | None) -> None:
    """Refuse options about classes and cut-offs that cannot both hold."""
    if classes and task == Task.REGRESSION:
        raise InputError(say("classes.of_regression"))
    if flag_rate is not None and threshold is not None:
        why = say("calibration.one_cut_off")
        raise InputError(say("options.clash", first="--flag-rate", second="--threshold", why=why))
