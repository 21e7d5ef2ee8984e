"""Where jobs run: the protocol, and the one function that performs a job anywhere."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from foldwise.core.arrays import Arrays, Ints
from foldwise.core.threads import limit_cores, one_blas_thread
from foldwise.data.dataset import Dataset
from foldwise.search.execution.jobs import Failure, Job


@dataclass(frozen=True)
class Assignment:
    """A job, and the rows of the executor's data that it sees: all of them if `rows` is None."""

    job: Job
    rows: Ints | None = None


class Executor(Protocol):
    """Holds one data set, and performs assignments on it."""

    def results(
        self, assignments: Sequence[Assignment], deadline: float | None
    ) -> Iterator[tuple[int, Arrays | Failure]]:
        """Each assignment's position and answer, as it finishes. At `deadline` the rest are given up."""
        ...


def perform(assignment: Assignment, data: Dataset, cores: int | None = 1) -> Arrays | Failure:
    """The answer, or the error. Users' estimators may raise or warn of anything, and must stop nothing else."""
    try:
        with warnings.catch_warnings(action="ignore"), limit_cores(cores), one_blas_thread():
            return assignment.job.work(data if assignment.rows is None else data.take(assignment.rows))
    except Exception as error:
        return Failure.of(error)
