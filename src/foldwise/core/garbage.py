"""Keeping Python's garbage collector from work that only builds things."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collection_paused() -> Iterator[None]:
    """For importing and compiling, where a tenth of the time would go to searching objects that are all in use."""
    # Only a thread that will turn it on again turns it off. Any other might do so just after the first has finished.
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
