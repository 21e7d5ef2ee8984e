"""Reaching a Dask scheduler. Dask is an extra, so nothing imports it until a scheduler is named."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from foldwise.core.errors import InputError
from foldwise.core.words import say

ANSWER_SECONDS = 4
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
    with _without_dask_logs():
        _greet(scheduler.strip())
        with distributed.Client(scheduler.strip(), timeout=ANSWER_SECONDS, set_as_default=False) as client:
            yield with_a_worker(client)


def with_a_worker(client: Any) -> Any:
    """The client, once its cluster has a worker that is not paused."""
    try:
        client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
    except TimeoutError:
        key = "cluster.all_paused" if client.nthreads() else "cluster.no_workers"
        raise InputError(say(key, address=client.scheduler.address, seconds=FIRST_WORKER_SECONDS)) from None
    return client


def _greet(address: str) -> None:
    """A client's timeout does not cover the greeting: at a port that is open but silent, it would wait for ever."""
    import asyncio

    from distributed import Security, rpc

    async def ask() -> Any:
        async with rpc(address, connection_args=Security().get_connection_args("client")) as peer:
            return await asyncio.wait_for(peer.identity(), ANSWER_SECONDS)

    # On a thread of its own, since a notebook's thread already runs an event loop.
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(lambda: asyncio.run(ask()))
    if isinstance(answer.exception(), ValueError):
        raise InputError(say("cluster.not_an_address", given=repr(address))) from answer.exception()
    if answer.exception() or answer.result().get("type") != "Scheduler":
        raise InputError(say("cluster.unreachable", address=address, seconds=ANSWER_SECONDS)) from answer.exception()


@contextmanager
def _without_dask_logs() -> Iterator[None]:
    """Dask logs tracebacks for the faults that we explain, or recover from."""
    levels = {logger: logger.level for logger in map(logging.getLogger, ("distributed", "distributed.client"))}
    for logger in levels:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
