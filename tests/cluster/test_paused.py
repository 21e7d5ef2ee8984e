"""Workers in the state that Dask puts them in when they are short of memory."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, Status, get_worker

from foldwise import InputError
from foldwise.search.execution import connection
from foldwise.search.execution.cluster import ClusterExecutor, cluster_executor
from foldwise.search.execution.runner import JobRunner
from tests.cluster.sums import DATA, sum_times, sums

PATIENCE = 40


def statuses(client):
    return {name: worker["status"] for name, worker in client.scheduler_info(n_workers=-1)["workers"].items()}


def set_status(client, workers, status):
    client.run(lambda dask_worker: setattr(dask_worker, "status", status), workers=workers)
    while any(statuses(client)[worker] != status.name for worker in workers):
        time.sleep(0.02)


@pytest.fixture
def client(cluster):
    with Client(cluster.address, set_as_default=False) as client:
        yield client
        set_status(client, list(statuses(client)), Status.running)


def answers(client, jobs):
    with cluster_executor(client, DATA) as executor:
        found = JobRunner(executor).run(jobs, "", time.monotonic() + PATIENCE)
    assert None not in found
    return found


def test_a_paused_worker_is_given_nothing(client):
    paused, *_ = statuses(client)
    set_status(client, [paused], Status.paused)
    found = answers(client, [sum_times(k) for k in range(4)])
    assert sums(found) == [0, 45, 90, 135]
    assert client.run(os.getpid)[paused] not in {int(answer["process"]) for answer in found}


def test_what_a_worker_has_not_begun_when_it_pauses_goes_to_another(client, monkeypatch):
    paused, *_ = statuses(client)
    submit = ClusterExecutor._submit

    def pause_and_submit(self, assignment, worker, deadline):
        if worker == paused:
            set_status(client, [paused], Status.paused)
        return submit(self, assignment, worker, deadline)

    monkeypatch.setattr(ClusterExecutor, "_submit", pause_and_submit)
    assert sums(answers(client, [sum_times(k) for k in range(4)])) == [0, 45, 90, 135]
    assert statuses(client)[paused] == "paused"


def test_a_fit_that_pauses_its_worker_is_left_to_end_there(client, tmp_path):
    def pause_own_worker():
        (tmp_path / str(os.getpid())).touch()
        worker = get_worker()
        worker.loop.add_callback(setattr, worker, "status", Status.paused)

    with cluster_executor(client, DATA) as executor:
        assert sums(JobRunner(executor).run([sum_times(1, 1.2, pause_own_worker)], "")) == [45]
    assert len(list(tmp_path.iterdir())) == 1


def test_work_waits_for_a_paused_cluster_but_not_for_ever(client, monkeypatch):
    workers = list(statuses(client))
    with cluster_executor(client, DATA) as executor, ThreadPoolExecutor(1) as pool:
        set_status(client, workers, Status.paused)
        monkeypatch.setattr(connection, "FIRST_WORKER_SECONDS", 0.2)
        with pytest.raises(InputError, match=r"paused .* memory"):
            JobRunner(executor).run([sum_times(1)], "", time.monotonic() + PATIENCE)
        monkeypatch.undo()
        waiting = pool.submit(JobRunner(executor).run, [sum_times(2)], "")
        time.sleep(0.2)
        set_status(client, workers[:1], Status.running)
        assert sums(waiting.result(PATIENCE)) == [90]
