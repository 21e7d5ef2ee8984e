import os
import socket
import sys
import threading
import time
import types

import numpy as np
import pytest
from distributed import Client
from distributed.comm import CommClosedError

from foldwise import InputError
from foldwise.search.execution import cluster as module
from foldwise.search.execution.cluster import cluster_executor
from foldwise.search.execution.connection import connect
from foldwise.search.execution.jobs import Failure, Job
from foldwise.search.execution.runner import JobRunner
from tests.cluster.sums import DATA, sum_times, sums


def test_answers_come_in_order_from_both_workers(cluster):
    with cluster_executor(cluster.address, DATA) as executor:
        runner = JobRunner(executor)
        answers = runner.run([sum_times(k, 0.05) for k in range(6)], "")
        within = runner.within(np.array([1, 2]), "outer").run([sum_times(1)], "")
    assert sums(answers) == [45 * k for k in range(6)]
    assert {int(a["process"]) for a in answers} == {w.pid for w in cluster.workers.values() if w.poll() is None}
    assert sums(within) == [3]


def test_a_failing_task_stops_no_other(cluster):
    with cluster_executor(cluster.address, DATA) as executor:
        failed, fine = JobRunner(executor).run([Job("bad", lambda data: 1 / 0), sum_times(1)], "")
    assert failed == Failure("ZeroDivisionError: division by zero")
    assert sums([fine]) == [45]


def test_the_data_reaches_each_worker_once_and_is_dropped_afterwards(cluster):
    def count_uses(data):
        mark = f"uses in {os.getpid()}"
        vars(data)[mark] = vars(data).get(mark, 0) + 1
        return {"uses": np.array(vars(data)[mark])}

    with Client(cluster.address, set_as_default=False) as client:
        with cluster_executor(client, DATA) as executor:
            for stage in (1, 2):
                answers = JobRunner(executor).run([Job("a", count_uses), Job("b", count_uses)], "")
                assert [int(answer["uses"]) for answer in answers] == [stage, stage]
                client.amm.run_once()  # What drops spare copies, every two seconds.
        assert client.status == "running"
        give_up = time.monotonic() + 20
        while any(client.has_what().values()) and time.monotonic() < give_up:
            time.sleep(0.05)
        assert not any(client.has_what().values())


def test_a_deadline_keeps_what_is_finished_and_frees_the_workers(cluster, tmp_path):
    gate = tmp_path / "gate"

    def wait_for_gate():
        while not gate.exists():
            time.sleep(0.05)

    with cluster_executor(cluster.address, DATA) as executor:
        runner = JobRunner(executor)
        runner.run([sum_times(0), sum_times(1)], "")
        jobs = [sum_times(1), *(sum_times(k, before=wait_for_gate) for k in (2, 3)), sum_times(4)]
        first, *rest = runner.run(jobs, "", time.monotonic() + 1.5)
        later = runner.run([sum_times(5), sum_times(6)], "", time.monotonic() + 30)
        gate.touch()
    assert (sums([first]), rest) == ([45], [None, None, None])
    assert sums(later) == [225, 270]


def test_work_that_cannot_travel_is_explained(cluster, monkeypatch):
    only_here = types.ModuleType("only_here")
    exec("def work(data): return {}", vars(only_here))
    monkeypatch.setitem(sys.modules, "only_here", only_here)
    lock = threading.Lock()
    with cluster_executor(cluster.address, DATA) as executor:
        for work, cause in [(only_here.work, "only_here"), (lambda data: lock, "pickle")]:
            with pytest.raises(InputError, match=f"{cause}.*PYTHONPATH"):
                JobRunner(executor).run([Job("a", work)], "")


def test_workers_with_other_versions_are_refused(cluster, monkeypatch):
    monkeypatch.setattr(module, "version", lambda name: "0.0.1")
    with cluster_executor(cluster.address, DATA) as executor, pytest.raises(InputError, match=r"foldwise 0\.0\.1"):
        JobRunner(executor).run([sum_times(1)], "")


def test_data_that_is_lost_on_its_way_is_sent_again_but_not_for_ever(cluster, monkeypatch):
    losses, scatter = [], Client.scatter

    def lossy(*args, **kwargs):
        if losses:
            raise losses.pop()
        return scatter(*args, **kwargs)

    monkeypatch.setattr(Client, "scatter", lossy)
    monkeypatch.setattr(module, "POLL_SECONDS", 0.02)
    with cluster_executor(cluster.address, DATA) as executor:
        losses += [CommClosedError()] * 4
        with pytest.raises(InputError, match="3 times and did not arrive"):
            JobRunner(executor).run([sum_times(1)], "")
        assert sums(JobRunner(executor).run([sum_times(1)], "")) == [45]


@pytest.mark.parametrize("listening", [False, True])
def test_a_port_without_a_scheduler_is_explained(monkeypatch, listening):
    monkeypatch.setattr("foldwise.search.execution.connection.ANSWER_SECONDS", 0.3)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        address = f"tcp://127.0.0.1:{port.getsockname()[1]}"
        with pytest.raises(InputError, match=f"No Dask scheduler answered at {address}"), connect(address):
            pass


@pytest.mark.parametrize("given", ["", 8786, "tcp://127.0.0.1:port"])
def test_what_is_no_address_is_refused(given):
    with pytest.raises(InputError, match="not a scheduler's address"), connect(given):
        pass


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"foldwise\[dask\]"), connect(""):
        pass
