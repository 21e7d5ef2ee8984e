"""The unit of work that runs here, in another process or on a cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from foldwise.core.arrays import Arrays, Ints
from foldwise.core.errors import InputError
from foldwise.data.dataset import Dataset


@dataclass(frozen=True)
class Job:
    """`work` on the runner's data. It can be pickled, holds no features of its own, and gives the same answer anywhere.

    `key` names it among all jobs of one run, so that its answer can be checkpointed. `seconds` is a rough cost.
    `threaded` work runs on our own threads and releases the GIL; other work wants a process and a core to itself.
    """

    key: str
    work: Callable[[Dataset], Arrays]
    seconds: float = 0.0
    threaded: bool = False


@dataclass(frozen=True)
class Failure:
    """A job raised this."""

    error: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        """Our own refusals keep their sentence, in every language; other errors are named."""
        return cls(error.args[0] if isinstance(error, InputError) else f"{type(error).__name__}: {error}")


class Checkpoints(Protocol):
    """Where finished jobs' answers outlive the process."""

    def get(self, key: str) -> Arrays | None: ...

    def put(self, key: str, answer: Arrays) -> None: ...


class Runner(Protocol):
    """Runs jobs on one data set."""

    def run(self, jobs: Sequence[Job], stage: str, deadline: float | None = None) -> list[Arrays | Failure | None]:
        """The answers in order; None for a job not finished at `deadline`, a reading of `time.monotonic`.

        Jobs start in order. `stage` is a sentence for the progress bar.
        """
        ...

    def within(self, rows: Ints, name: str) -> "Runner":
        """A runner whose jobs see only `rows`, and whose keys are set apart by `name`."""
        ...


@dataclass(frozen=True)
class Hooks:
    """What a caller may plug into a run.

    `progress` hears the stage and the share of it that is done. `checkpoints` is called once, with a fingerprint of
    the data, the options and the versions, and must give only answers that were stored under the same fingerprint.
    """

    progress: Callable[[str, float], None] | None = None
    checkpoints: Callable[[str], Checkpoints] | None = None
