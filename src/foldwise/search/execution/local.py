"""Assignments on this machine: in this process while they are quick, and on one process a core when that pays."""

import gc
import os
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from typing import Any

from foldwise.core.arrays import Arrays
from foldwise.core.garbage import collection_paused
from foldwise.core.jit import cache_environment
from foldwise.core.threads import cores
from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.models.family import families
from foldwise.search.execution.executors import Assignment, perform
from foldwise.search.execution.jobs import Failure

# Processes take a second or two to start, so less work than this is done sooner without them.
WORTH_PROCESSES_SECONDS = 2.0
# Each process also needs a copy of the table, which only more work repays: 40 seconds for a gigabyte.
WORTH_A_BYTE_SECONDS = 4e-8
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1")

Finished = Iterator[tuple[int, Arrays | Failure]]

_worker_data: list[Dataset] = []


class LocalExecutor:
    """Never keeps more than the allowed cores busy. Close it to end its processes."""

    def __init__(self, data: Dataset) -> None:
        self._data = data
        self._worth_processes = WORTH_PROCESSES_SECONDS + WORTH_A_BYTE_SECONDS * data.X.nbytes
        # One pool a core, so that a crash is known to be one job's, and an overdue job can be ended alone.
        self._idle: list[Any] = []

    def results(self, assignments: Sequence[Assignment], deadline: float | None) -> Finished:
        waiting = deque(position for position, assignment in enumerate(assignments) if not assignment.job.threaded)
        planned = sum(assignments[position].job.seconds for position in waiting)
        # Only a process can be stopped in the middle of a fit.
        use_processes = deadline is not None or (cores() > 1 and (planned > self._worth_processes or self._idle))
        if waiting and use_processes:
            self._start_processes()
        for position, assignment in enumerate(assignments):
            if assignment.job.threaded and (deadline is None or time.monotonic() + assignment.job.seconds < deadline):
                yield position, perform(assignment, self._data, cores())
        timings: list[float] = []
        while waiting and not use_processes:
            position, started = waiting.popleft(), time.monotonic()
            yield position, perform(assignments[position], self._data)
            # The plan knows nothing of users' estimators; the clock does. The first assignment pays for imports, too.
            timings.append(time.monotonic() - started)
            use_processes = cores() > 1 and min(timings[-2:]) * len(waiting) > 2 * self._worth_processes
            use_processes = use_processes and len(timings) > 1
        if waiting:
            yield from self._in_processes(assignments, waiting, deadline)

    def close(self) -> None:
        while self._idle:
            _end(self._idle.pop())

    def _start_processes(self) -> None:
        from joblib.externals.loky import ProcessPoolExecutor

        while len(self._idle) < cores():
            self._idle.append(ProcessPoolExecutor(1, env=ONE_THREAD | cache_environment()))
            self._idle[-1].submit(_settle_in, self._data, os.getpid())

    def _in_processes(self, assignments: Sequence[Assignment], waiting: deque[int], deadline: float | None) -> Finished:
        self._start_processes()
        running: dict[Future[Arrays | Failure], tuple[int, Any]] = {}
        try:
            while (waiting or running) and (deadline is None or time.monotonic() < deadline):
                while waiting and self._idle:
                    position, pool = waiting.popleft(), self._idle.pop()
                    running[pool.submit(_perform_here, assignments[position])] = position, pool
                patience = None if deadline is None else deadline - time.monotonic()
                for future in wait(running, patience, FIRST_COMPLETED).done:
                    position, pool = running.pop(future)
                    yield position, self._collect(future, pool, assignments[position])
                if waiting and not running:
                    self._start_processes()
        finally:
            for _, pool in running.values():
                _end(pool)

    def _collect(self, future: "Future[Arrays | Failure]", pool: Any, assignment: Assignment) -> Arrays | Failure:
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        error = future.exception()
        if isinstance(error, BrokenExecutor):
            _end(pool)
        else:
            self._idle.append(pool)
        if isinstance(error, TerminatedWorkerError):
            return Failure(say("search.process_died"))
        # `perform` raises nothing, so any other error means that the job could not travel. It can still run here.
        return future.result() if error is None else perform(assignment, self._data)


def _end(pool: Any) -> None:
    pool.shutdown(wait=True, kill_workers=True)


def _settle_in(data: Dataset, parent: int) -> None:
    # The fitting libraries are loaded now, while the parent is busy with the linear families.
    with collection_paused():
        import sklearn.ensemble  # noqa: F401

        for family in families().values():
            family.missing()
        gc.freeze()
    _worker_data.append(data)
    threading.Thread(target=_leave_with, args=(parent,), daemon=True).start()


def _leave_with(parent: int) -> None:
    # A parent that is killed cannot end its workers.
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _perform_here(assignment: Assignment) -> Arrays | Failure:
    return perform(assignment, _worker_data[0])
