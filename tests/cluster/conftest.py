from contextlib import ExitStack

import pytest

from benchmarks.loopback import loopback_cluster

# Left to themselves, Dask's processes spend a good part of a core on watching themselves.
UNWATCHED = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "1h",
    "DASK_DISTRIBUTED__WORKER__MEMORY__MONITOR_INTERVAL": "1h",
}


@pytest.fixture(scope="package")
def cluster_with():
    """A cluster with at least so many live workers, whatever earlier tests did. Each process takes seconds to start."""
    with ExitStack() as stack:
        clusters = []

        def revived(workers):
            with pytest.MonkeyPatch.context() as patch:
                for name, value in UNWATCHED.items():
                    patch.setenv(name, value)
                if not clusters or clusters[-1].scheduler.poll() is not None:
                    stack.close()
                    clusters.append(stack.enter_context(loopback_cluster(workers)))
                alive = sum(worker.poll() is None for worker in clusters[-1].workers.values())
                if alive < workers:
                    clusters[-1].add_workers(workers - alive)
            return clusters[-1]

        yield revived


@pytest.fixture
def cluster(cluster_with):
    return cluster_with(2)
