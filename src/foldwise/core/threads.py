"""Our own threads, within the caller's allowance of cores.

Work is cut into pieces that depend on the data alone and BLAS gets one thread, so sums are added in the same order,
and results are the same to the last bit, however many cores there are.
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from functools import lru_cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_allowance: ContextVar[int | None] = ContextVar("cores", default=None)


def cores() -> int:
    """How many cores the current piece of work may use."""
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(_allowance.get() or available, available)


@contextmanager
def limit_cores(count: int | None) -> Iterator[None]:
    """Let the enclosed work use at most `count` cores; None keeps the present allowance."""
    token = _allowance.set(count or _allowance.get())
    try:
        yield
    finally:
        _allowance.reset(token)


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> Any:
    """Finding the libraries takes milliseconds, so it is done again only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def _one_thread(kind: str) -> Iterator[None]:
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be found.

    with _thread_pools(len(sys.modules)).limit(limits=1, user_api=kind):
        yield


def one_blas_thread() -> AbstractContextManager[None]:
    """Hold BLAS to one thread. The limit is the whole process's, so set it outside `map_threads`."""
    return _one_thread("blas")


def one_openmp_thread() -> AbstractContextManager[None]:
    """Hold OpenMP to one thread. The limit reaches only this thread, and only libraries that are loaded by now."""
    return _one_thread("openmp")


def map_threads(work: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """`work` on each item, side by side, with the answers in order. Nested calls run in their caller's thread."""
    pieces = list(items)
    count = min(cores(), len(pieces))
    if count <= 1:
        return [work(piece) for piece in pieces]
    with limit_cores(1):
        context = copy_context()
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda piece: context.copy().run(work, piece), pieces))
