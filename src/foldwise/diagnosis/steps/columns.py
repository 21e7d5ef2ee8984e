"""The training rows with some columns read differently, made where each job runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from foldwise.core.arrays import Arrays, Floats, Ints
from foldwise.data.dataset import Dataset
from foldwise.data.schema import Feature
from foldwise.search.execution.jobs import Failure, Job, Runner


@dataclass(frozen=True)
class Recoding:
    """For some columns, by position: the feature that each becomes, and its value in every training row."""

    columns: Mapping[int, tuple[Feature, Floats]] = field(default_factory=dict)

    def __call__(self, data: Dataset) -> Dataset:
        if not self.columns:
            return data
        X, features = data.X.copy(), list(data.schema.features)
        for at, (feature, values) in self.columns.items():
            features[at], X[:, at] = feature, values
        return replace(data, X=X, schema=replace(data.schema, features=tuple(features)), frame=None)

    def of_rows(self, rows: Ints) -> "Recoding":
        return Recoding({at: (feature, values[rows]) for at, (feature, values) in self.columns.items()})


@dataclass(frozen=True)
class RecodedRunner:
    """A runner whose jobs see the recoded rows, and whose keys are set apart by `name`."""

    runner: Runner
    name: str
    recoding: Recoding

    def run(self, jobs: Sequence[Job], stage: str, deadline: float | None = None) -> list[Arrays | Failure | None]:
        recoded = [
            replace(job, key=f"{self.name}/{job.key}", work=partial(_on_recoded, self.recoding, job.work))
            for job in jobs
        ]
        return self.runner.run(recoded, stage, deadline)

    def within(self, rows: Ints, name: str) -> "RecodedRunner":
        return RecodedRunner(self.runner.within(rows, name), self.name, self.recoding.of_rows(rows))


def _on_recoded(recoding: Recoding, work: Callable[[Dataset], Arrays], data: Dataset) -> Arrays:
    return work(recoding(data))
