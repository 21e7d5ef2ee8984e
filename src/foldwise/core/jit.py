"""The one way that kernels are compiled. Numba is imported when the first of them is called.

A first run pays for each kernel that it calls, so write them to compile quickly: plain loops on scalars, few helpers,
and one signature. A kernel cannot make an array. Its caller passes the outputs and the scratch.

Kernels that call each other live in one file: Numba does not refresh a caller's cache when another file changes.
"""

import atexit
import shutil
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, update_wrapper
from typing import Any, TypeVar, cast

from foldwise.core.garbage import collection_paused

Function = TypeVar("Function", bound=Callable[..., Any])

# Counting references to arrays would be most of the code to compile, and a kernel that makes none needs no counts.
# `_nrt` and `_numba_type_` are private to Numba. `tests/core/test_first_run.py` depends on both.
FLAGS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True, "no_rewrites": True}

_starting = threading.Lock()


class Kernel:
    """A function that is compiled, or read from Numba's cache, at its first call."""

    def __init__(self, body: Callable[..., Any], **flags: Any) -> None:
        update_wrapper(self, body)
        self._body, self._flags = body, FLAGS | flags
        self._entry: Any = None
        self._inner: Any = None

    def __call__(self, *arguments: Any) -> Any:
        if self._entry is not None:
            return self._entry(*arguments)
        with collection_paused():
            with _starting:  # Threads that came together would each compile their own.
                self._entry = self._entry or self._cached()
            return self._entry(*arguments)

    @property
    def _numba_type_(self) -> Any:
        """What another kernel calls: a copy with no way in from Python, which is kept only as part of its caller."""
        import numba

        self._inner = self._inner or numba.njit(self._body, no_cpython_wrapper=True, **self._flags)
        return numba.typeof(self._inner)

    def _cached(self) -> Any:
        import numba

        usual = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = _spare_cache() or usual
        try:
            return numba.njit(self._body, cache=True, **self._flags)
        except RuntimeError:  # Not even a temporary folder can be written: compile in each process instead.
            return numba.njit(self._body, **self._flags)
        finally:
            numba.config.CACHE_DIR = usual


def cache_environment() -> dict[str, str]:
    """What a worker process needs in its environment so as not to compile again what this one, or another, has."""
    with _starting:
        return {"NUMBA_CACHE_DIR": folder} if (folder := _spare_cache()) else {}


@cache
def _spare_cache() -> str | None:
    """Where Numba has nowhere to write, as in a read-only container: a private folder, until this process ends."""
    import numba

    with suppress(RuntimeError):
        numba.njit(kernel, cache=True)  # This compiles nothing, but looks for a place.
        return None
    with suppress(OSError):
        folder = tempfile.mkdtemp(prefix="foldwise-kernels-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        return folder
    return None


def kernel(function: Function) -> Function:
    """Compile with strict floating point, releasing the GIL."""
    return cast(Function, Kernel(function))


def vector_kernel(function: Function) -> Function:
    """Compile with leave to reorder sums, so that loops vectorise. NaN and infinity keep their meaning."""
    return cast(Function, Kernel(function, fastmath={"reassoc", "contract", "nsz", "arcp"}))
