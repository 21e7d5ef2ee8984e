"""Assignments on a Dask cluster.

They are handed to free threads one at a time and not queued with the scheduler, so that they start in order and a
budget cuts that order. Each worker holds the data under a key of its own: between two stages Dask would drop the
spare copies of a shared key, and send them again.

A worker that is short of memory pauses: it ends what it has begun, and begins nothing more. So it is given nothing,
and what it has not begun goes to another.
"""

import pickle
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib.metadata import version
from queue import Empty, SimpleQueue
from typing import Any

from foldwise.core.arrays import Arrays
from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.search.execution.connection import connect, with_a_worker
from foldwise.search.execution.executors import Assignment, perform
from foldwise.search.execution.jobs import Failure

# An assignment that is running each time that so many workers die is taken for the cause.
ATTEMPTS = 3
# How often to look for workers that have come or gone.
POLL_SECONDS = 0.5
# The packages whose versions can change a result.
PACKAGES = ("foldwise", "numpy", "scipy", "scikit-learn", "numba", "lightgbm")


@contextmanager
def cluster_executor(scheduler: Any, data: Dataset) -> Iterator["ClusterExecutor"]:
    """An executor on the cluster at an address, or behind a Dask client. Afterwards the workers drop the data."""
    with connect(scheduler) as client:
        executor = ClusterExecutor(client, data)
        try:
            yield executor
        finally:
            executor.close()


class ClusterExecutor:
    """Uses the workers that are there, those that join later too."""

    def __init__(self, client: Any, data: Dataset) -> None:
        self._client = client
        self._data = data
        self._source: Any = None
        self._copies: dict[str, Any] = {}

    def results(
        self, assignments: Sequence[Assignment], deadline: float | None
    ) -> Iterator[tuple[int, Arrays | Failure]]:
        waiting = deque(range(len(assignments)))
        running: dict[Any, tuple[int, str]] = {}
        deaths: Counter[int] = Counter()
        wake: SimpleQueue[Any] = SimpleQueue()
        try:
            while (waiting or running) and (deadline is None or time.monotonic() < deadline):
                alive, threads = self._workers()
                for future in [f for f, (_, worker) in running.items() if worker in alive - threads.keys()]:
                    if not self._has_begun(future):
                        waiting.appendleft(running.pop(future)[0])
                        future.release()
                if not threads and not running:
                    with _explaining_a_lost_scheduler():
                        with_a_worker(self._client)
                    continue
                free = Counter(threads) - Counter(worker for _, worker in running.values())
                for worker in _in_turn(free)[: len(waiting)]:
                    position = waiting.popleft()
                    future = self._submit(assignments[position], worker, deadline)
                    future.add_done_callback(wake.put)
                    running[future] = position, worker
                with suppress(Empty):
                    wake.get(timeout=min(POLL_SECONDS, max(_seconds_left(deadline) or POLL_SECONDS, 0)))
                for future in [f for f, (_, worker) in running.items() if f.done() or worker not in alive]:
                    position, worker = running.pop(future)
                    if (answer := self._collect(future, worker)) is not None:
                        yield position, answer
                        continue
                    deaths[position] += 1
                    if deaths[position] < ATTEMPTS:
                        waiting.appendleft(position)
                    elif deadline is None or time.monotonic() < deadline:
                        yield position, Failure(say("cluster.worker_died", attempts=ATTEMPTS))
        finally:
            for future in running:
                future.release()

    def close(self) -> None:
        for future in filter(None, [self._source, *self._copies.values()]):
            future.release()

    def _workers(self) -> tuple[set[str], dict[str, int]]:
        """The live workers, and the number of threads of each that takes work."""
        if self._client.status != "running":
            raise InputError(say("cluster.lost"))
        with _explaining_a_lost_scheduler():
            # `nthreads` counts paused workers, and `scheduler_info` gives an old answer if the scheduler is lost.
            workers = self._client.sync(self._client.scheduler.identity, n_workers=-1)["workers"]
        return set(workers), {name: w["nthreads"] for name, w in workers.items() if w["status"] == "running"}

    def _has_begun(self, future: Any) -> bool:
        """Whether a paused worker will answer. If that cannot be told, it is asked again at the next look."""
        with suppress(OSError, KeyError):
            stacks = self._client.call_stack(keys=[future.key])
            return future.done() or any(future.key in tasks for tasks in stacks.values())
        return True

    def _submit(self, assignment: Assignment, worker: str, deadline: float | None) -> Any:
        import cloudpickle

        try:
            # As bytes, so that only the workers need the user's modules, and the scheduler does not.
            parcel = cloudpickle.dumps(assignment)
        except Exception as error:
            raise InputError(say("cluster.cannot_travel", error=Failure.of(error).error)) from error
        with _explaining_a_lost_scheduler():
            arguments = (parcel, self._copy_on(worker), _seconds_left(deadline))
            return self._client.submit(_perform_there, *arguments, workers=[worker], pure=False)

    def _copy_on(self, worker: str) -> Any:
        """The data leaves this machine once, and the workers fetch it from each other."""
        if worker not in self._copies:
            if self._source is None or self._source.status != "finished":
                self._source = self._send_data()
            self._copies[worker] = self._client.submit(_hold, self._source, _versions(), workers=[worker], pure=False)
        return self._copies[worker]

    def _send_data(self) -> Any:
        """The worker that takes the data may die of it, or just then."""
        for _ in range(ATTEMPTS):
            try:
                return self._client.scatter([self._data], hash=False, direct=False)[0]
            except OSError as error:
                cause = Failure.of(error).error
            time.sleep(POLL_SECONDS)
            if not self._workers()[1]:
                with_a_worker(self._client)
        raise InputError(say("cluster.data_lost", attempts=ATTEMPTS, error=cause))

    def _collect(self, future: Any, worker: str) -> Arrays | Failure | None:
        """An assignment's answer; None if it was lost with its worker, or was overdue."""
        from distributed import KilledWorker

        try:
            answer: Arrays | Failure | None = future.result() if future.done() else None
        except (CancelledError, KilledWorker, OSError):
            self._workers()  # Raises if it is the scheduler that was lost.
            answer = None
        except InputError:
            raise
        except Exception as error:  # `perform` raises nothing, so the assignment never began.
            raise InputError(say("cluster.cannot_travel", error=Failure.of(error).error)) from error
        finally:
            future.release()
        if worker in self._copies and self._copies[worker].status != "finished":
            self._copies.pop(worker).release()
        return answer


@contextmanager
def _explaining_a_lost_scheduler() -> Iterator[None]:
    from distributed.client import ClosedClientError

    try:
        yield
    except (OSError, RuntimeError, CancelledError, ClosedClientError) as error:
        raise InputError(say("cluster.lost")) from error


def _in_turn(free: Counter[str]) -> list[str]:
    """A worker's name for each of its free threads, taking one from each worker in turn."""
    return [worker for _, worker in sorted((turn, worker) for worker, count in free.items() for turn in range(count))]


def _seconds_left(deadline: float | None) -> float | None:
    return None if deadline is None else deadline - time.monotonic()


def _versions() -> list[str]:
    return [f"{name} {version(name)}" for name in PACKAGES]


def _hold(data: Dataset, versions: list[str]) -> Dataset:
    for ours, theirs in zip(versions, _versions(), strict=True):
        if ours != theirs:
            raise InputError(say("cluster.other_versions", ours=ours, theirs=theirs))
    return data


def _perform_there(parcel: bytes, data: Dataset, seconds: float | None) -> Arrays | Failure | None:
    assignment = pickle.loads(parcel)
    if seconds is None:
        return perform(assignment, data)
    # A thread cannot be stopped. An overdue fit is left to end by itself, so that later work need not wait for it.
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(perform, assignment, data).result(seconds)
    except TimeoutError:
        return None
    finally:
        pool.shutdown(wait=False)
