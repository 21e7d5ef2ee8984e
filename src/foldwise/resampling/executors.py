"""Where tasks run: the protocol, and the one function that performs a task anywhere."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from foldwise.arrays import Arrays, Ints
from foldwise.data.dataset import Dataset
from foldwise.resampling.tasks import Failure, Task
from foldwise.threads import limit_cores, one_blas_thread


@dataclass(frozen=True)
class Job:
    """A task, and the rows of the executor's data that it sees: all of them if `rows` is None."""

    task: Task
    rows: Ints | None = None


class Executor(Protocol):
    """Holds one data set, and performs jobs on it."""

    def results(self, jobs: Sequence[Job], deadline: float | None) -> Iterator[tuple[int, Arrays | Failure]]:
        """Each job's position and answer, as it finishes. At `deadline` the rest are given up."""
        ...


def perform(job: Job, data: Dataset, cores: int | None = 1) -> Arrays | Failure:
    """The job's answer, or its error. Users' estimators may raise or warn of anything, and must stop nothing else."""
    try:
        with warnings.catch_warnings(action="ignore"), limit_cores(cores), one_blas_thread():
            return job.task.work(data if job.rows is None else data.take(job.rows))
    except Exception as error:
        return Failure.of(error)
