"""Where an evaluation keeps its rows, and who summarises their parts: this process, or a cluster's workers."""

import pickle
import tempfile
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from foldwise.core.arrays import Arrays
from foldwise.core.errors import InputError
from foldwise.core.options.evaluate import EvaluateOptions
from foldwise.core.threads import limit_cores
from foldwise.core.words import say
from foldwise.metrics.inference.rows import HeldRows, Mapper, Rows
from foldwise.search.execution.connection import connect
from foldwise.workflows.evaluate.fields import Fields
from foldwise.workflows.evaluate.spill import SpilledRows

# Evaluating in memory takes up to this many times what the columns do as they were given.
WORKING_COPIES = 10
# Any machine has this much to spare, so smaller jobs need not ask.
SURE_MEMORY = 256_000_000
# A part is read, dealt into ranges and sorted while the one before it is still being let go.
BYTES_A_CELL = 48
BYTES_A_ROW = 128
# Smaller parts would save nothing beside the program itself, and larger ones are no faster.
PART_ROWS = (10_000, 4_000_000)
BATCH_BYTES = (2_000_000, 128_000_000)


@dataclass(frozen=True)
class Workspace:
    """`batch_bytes` is None where the table is read whole. `collect` keeps batches of arrays as rows."""

    batch_bytes: int | None
    collect: Callable[[Iterable[Arrays]], Rows]
    mapper: Mapper = map


def _held(batches: Iterable[Arrays]) -> Rows:
    (columns,) = batches
    return HeldRows(columns)


def _memory(options: EvaluateOptions, needed: int) -> int:
    """The memory to keep within: by default, half of what is free."""
    if options.memory is not None:
        return int(options.memory)
    if needed <= SURE_MEMORY:
        return SURE_MEMORY
    import psutil

    return int(psutil.virtual_memory().available) // 2


def _within(limits: tuple[int, int], value: int) -> int:
    return min(max(value, limits[0]), limits[1])


def _perform(parcel: bytes) -> Any:
    """On a worker, whose threads are the cluster's to hand out."""
    work, item = pickle.loads(parcel)
    with limit_cores(1):
        return work(item)


def _on_workers(client: Any, most_parts: int, work: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """Each part travels inside its task, so workers need no shared disk, and a dead worker's task is run again."""
    import cloudpickle
    from distributed import KilledWorker

    def answer(future: Any) -> Any:
        try:
            return future.result()
        except (KilledWorker, CancelledError, ImportError, OSError) as error:
            raise InputError(say("evaluate.cluster_failed", error=f"{type(error).__name__}: {error}")) from error

    running: deque[Any] = deque()
    at_once = min(sum(client.nthreads().values()) + 1, most_parts)
    for item in items:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            running.append(client.submit(_perform, cloudpickle.dumps((work, item)), pure=False))
        if len(running) >= at_once:
            yield answer(running.popleft())
    while running:
        yield answer(running.popleft())


@contextmanager
def open_workspace(options: EvaluateOptions, fields: Fields) -> Iterator[Workspace]:
    """Memory, if the rows fit and there is no cluster. Otherwise a temporary folder, removed however the work ends."""
    needed = WORKING_COPIES * fields.estimated_bytes()
    memory = _memory(options, needed)
    if needed <= memory and options.scheduler is None:
        yield Workspace(None, _held)
        return
    part_rows = _within(PART_ROWS, memory // (BYTES_A_CELL * len(fields.all) + BYTES_A_ROW))
    with ExitStack() as stack:
        mapper: Mapper = map
        if options.scheduler is not None:
            most_parts = max(memory // (2 * 8 * len(fields.all) * part_rows), 2)
            mapper = partial(_on_workers, stack.enter_context(connect(options.scheduler)), most_parts)
        try:
            root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="foldwise-spill-")))
            yield Workspace(_within(BATCH_BYTES, memory // 4), partial(SpilledRows, root, part_rows), mapper)
        except OSError as error:
            reason = error.strerror or str(error)
            raise InputError(say("evaluate.cannot_spill", folder=tempfile.tempdir or "TMPDIR", error=reason)) from error
