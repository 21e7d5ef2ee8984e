import pytest

from benchmarks.loopback import loopback_cluster


@pytest.fixture(scope="package")
def running_cluster():
    with loopback_cluster(2) as cluster:
        yield cluster


@pytest.fixture
def cluster(running_cluster):
    """Two live workers, whatever earlier tests did to them."""
    alive = sum(worker.poll() is None for worker in running_cluster.workers.values())
    if alive < 2:
        running_cluster.add_workers(2 - alive)
    return running_cluster
