"""Runs jobs on an executor, with checkpoints and progress."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from foldwise.core.arrays import Arrays, Ints
from foldwise.search.execution.executors import Assignment, Executor
from foldwise.search.execution.jobs import Checkpoints, Failure, Job

# Keeps the bar moving through jobs that are expected to take no time.
LEAST_SECONDS = 0.01


@dataclass(frozen=True)
class JobRunner:
    """The `Runner` of a run. Failures are not checkpointed, as their cause may have passed."""

    executor: Executor
    checkpoints: Checkpoints | None = None
    progress: Callable[[str, float], None] | None = None
    rows: Ints | None = None
    prefix: str = ""

    def run(self, jobs: Sequence[Job], stage: str, deadline: float | None = None) -> list[Arrays | Failure | None]:
        answers: list[Arrays | Failure | None] = [
            self.checkpoints.get(self.prefix + job.key) if self.checkpoints else None for job in jobs
        ]
        todo = [position for position, answer in enumerate(answers) if answer is None]
        if not todo:
            return answers
        costs = [max(jobs[position].seconds, LEAST_SECONDS) for position in todo]
        done, total = 0.0, sum(costs)
        self._tell(stage, 0.0)
        for number, answer in self.executor.results(
            [Assignment(jobs[position], self.rows) for position in todo], deadline
        ):
            answers[todo[number]] = answer
            if self.checkpoints and not isinstance(answer, Failure):
                self.checkpoints.put(self.prefix + jobs[todo[number]].key, answer)
            done += costs[number]
            self._tell(stage, done / total)
        return answers

    def within(self, rows: Ints, name: str) -> "JobRunner":
        return replace(self, rows=rows if self.rows is None else self.rows[rows], prefix=f"{self.prefix}{name}/")

    def _tell(self, stage: str, share: float) -> None:
        if self.progress:
            self.progress(stage, min(share, 1.0))
