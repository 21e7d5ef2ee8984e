"""Reaching a Dask scheduler. Dask is an extra, so nothing imports it until a scheduler is named."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from foldwise.errors import InputError
from foldwise.words import say

CONNECT_SECONDS = 4
FIRST_WORKER_SECONDS = 30


@contextmanager
def connect(scheduler: Any) -> Iterator[Any]:
    """A Dask client with at least one worker, from a scheduler's address or from a client, which is left open."""
    try:
        import distributed
    except ImportError:
        raise InputError(say("cluster.no_extra")) from None

    if isinstance(scheduler, distributed.Client):
        if scheduler.status != "running":
            raise InputError(say("cluster.closed"))
        yield with_a_worker(scheduler)
        return
    # Given anything but an address, Dask would start a cluster of its own.
    if not isinstance(scheduler, str) or not scheduler.strip():
        raise InputError(say("cluster.not_an_address", given=repr(scheduler)))
    dask_client: Any = distributed.Client
    try:
        client = dask_client(scheduler.strip(), timeout=CONNECT_SECONDS, set_as_default=False)
    except ValueError:
        raise InputError(say("cluster.not_an_address", given=repr(scheduler))) from None
    except OSError:
        raise InputError(say("cluster.unreachable", address=scheduler, seconds=CONNECT_SECONDS)) from None
    try:
        yield with_a_worker(client)
    finally:
        client.close()


def with_a_worker(client: Any) -> Any:
    """The client, once its cluster has a worker."""
    try:
        client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
    except TimeoutError:
        address = client.scheduler.address
        raise InputError(say("cluster.no_workers", address=address, seconds=FIRST_WORKER_SECONDS)) from None
    return client
