"""The one way that kernels are compiled.

Kernels that call each other live in one file: Numba does not refresh a caller's cache when another file changes.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **flags: Any) -> Function:
    njit: Any = numba.njit
    try:
        return cast(Function, njit(function, cache=True, nogil=True, error_model="numpy", **flags))
    except RuntimeError:  # Nowhere writable to keep the cache: compile in each process instead.
        return cast(Function, njit(function, nogil=True, error_model="numpy", **flags))


def kernel(function: Function) -> Function:
    """Compile with strict floating point, releasing the GIL."""
    return _compile(function)


def vector_kernel(function: Function) -> Function:
    """Compile with leave to reorder sums, so that loops vectorise. NaN and infinity keep their meaning."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz", "arcp"})
