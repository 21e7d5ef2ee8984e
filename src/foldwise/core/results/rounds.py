"""A run's place among the rounds of work on one table, and what `compare` answers."""

from dataclasses import dataclass, field
from typing import Any, Literal

from foldwise.core.results.common import Comparison, Estimate, Result
from foldwise.core.tasks import Task

MatchedBy = Literal["id", "cells", "position"]


@dataclass(frozen=True)
class KeptSplit:
    """How the rows stood to those of the run that `--split-from` named."""

    matched_by: MatchedBy
    known: int
    new: int
    gone: int
    # False where that run's folds overlapped, so that only its test rows could be kept.
    folds: bool


@dataclass(frozen=True)
class Rounds:
    """`test_reads` counts the rounds known to have scored these test rows, this one too; `readers` has a hash of each.

    Rounds that keep one split share its `origin`. `hashed` names the columns, with their kinds, that identify a row.
    """

    test_reads: int
    readers: list[str]
    origin: str
    hashed: dict[str, str] = field(default_factory=dict)
    id: str | None = None
    kept: KeptSplit | None = None


@dataclass(frozen=True)
class Change:
    """One difference between two runs. `subject` names the option, where it is one."""

    kind: Literal[
        "features_added",
        "features_removed",
        "option",
        "rows_added",
        "rows_removed",
        "targets",
        "cells",
        "model",
        "version",
    ]
    subject: str | None
    before: Any
    after: Any
    message: str


@dataclass(frozen=True)
class ComparedRun:
    """One of two runs. `scores` are its chosen model's, on the out-of-fold rows that the two share."""

    name: str
    chosen: str
    metric: str
    scores: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class CompareResult(Result):
    """Whether the second run is `better` or `worse` than the first in `metric`, on the `rows` that both validated.

    `gain` is the share of the first's error that the second removes. The first of `comparisons` decides.
    """

    kind: Literal["compare"] = "compare"
    task: Task
    target: str
    rows: int
    matched_by: MatchedBy
    same_folds: bool
    metric: str
    verdict: Literal["better", "worse", "tied", "too_noisy"]
    leader: str | None
    gain: Estimate
    first: ComparedRun
    second: ComparedRun
    comparisons: list[Comparison]
    changes: list[Change]
    # The rounds known to have scored either run's test rows.
    test_reads: int
