"""Tasks are closures, which travel by value: the workers need not import this file."""

import os
import signal
import socket
import sys
import threading
import time
import types

import numpy as np
import pytest
from distributed import Client

from benchmarks.loopback import loopback_cluster
from foldwise import InputError
from foldwise.cluster import connect
from foldwise.data.dataset import Dataset
from foldwise.data.schema import Schema
from foldwise.resampling import cluster as module
from foldwise.resampling.cluster import cluster_executor
from foldwise.resampling.runner import TaskRunner
from foldwise.resampling.tasks import Failure, Task

DATA = Dataset(np.arange(20.0).reshape(10, 2), np.arange(10.0), Schema.numeric(2))


def sum_times(factor, pause=0.0, before=None):
    def work(data):
        if before:
            before()
        time.sleep(pause)
        return {"sum": np.array(factor * data.y.sum()), "process": np.array(os.getpid())}

    return Task(f"times {factor}", work)


def sums(answers):
    return [float(answer["sum"]) for answer in answers]


def test_answers_come_in_order_from_both_workers(cluster):
    with cluster_executor(cluster.address, DATA) as executor:
        runner = TaskRunner(executor)
        answers = runner.run([sum_times(k, 0.05) for k in range(6)], "")
        within = runner.within(np.array([1, 2]), "outer").run([sum_times(1)], "")
    assert sums(answers) == [45 * k for k in range(6)]
    assert {int(a["process"]) for a in answers} == {w.pid for w in cluster.workers.values() if w.poll() is None}
    assert sums(within) == [3]


def test_a_failing_task_stops_no_other(cluster):
    with cluster_executor(cluster.address, DATA) as executor:
        failed, fine = TaskRunner(executor).run([Task("bad", lambda data: 1 / 0), sum_times(1)], "")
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
                answers = TaskRunner(executor).run([Task("a", count_uses), Task("b", count_uses)], "")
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
        runner = TaskRunner(executor)
        runner.run([sum_times(0), sum_times(1)], "")
        tasks = [sum_times(1), *(sum_times(k, before=wait_for_gate) for k in (2, 3)), sum_times(4)]
        first, *rest = runner.run(tasks, "", time.monotonic() + 1.5)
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
                TaskRunner(executor).run([Task("a", work)], "")


def test_workers_with_other_versions_are_refused(cluster, monkeypatch):
    monkeypatch.setattr(module, "version", lambda name: "0.0.1")
    with cluster_executor(cluster.address, DATA) as executor, pytest.raises(InputError, match=r"foldwise 0\.0\.1"):
        TaskRunner(executor).run([sum_times(1)], "")


def test_a_killed_worker_loses_nothing(cluster, tmp_path):
    def die_once():
        if not (tmp_path / "died").exists():
            (tmp_path / "died").write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)

    tasks = [sum_times(k, 0.05, die_once if k == 3 else None) for k in range(8)]
    with cluster_executor(cluster.address, DATA) as executor:
        answers = TaskRunner(executor).run(tasks, "")
    assert sums(answers) == [45 * k for k in range(8)]
    (victim,) = (worker for worker in cluster.workers.values() if worker.pid == int((tmp_path / "died").read_text()))
    assert victim.wait() == -signal.SIGKILL


def test_a_fatal_fit_fails_alone_a_new_worker_gets_the_data_and_a_lost_scheduler_is_explained(monkeypatch):
    monkeypatch.setattr(module, "ATTEMPTS", 1)
    with loopback_cluster(1) as cluster, cluster_executor(cluster.address, DATA) as executor:
        runner = TaskRunner(executor)
        (fatal,) = runner.run([Task("fatal", lambda data: os._exit(1))], "")
        assert "worker died" in fatal.error
        cluster.workers["worker-0"].wait()
        cluster.add_workers(1)
        assert sums(runner.run([sum_times(2)], "")) == [90]
        scheduler = cluster.scheduler.pid
        with pytest.raises(InputError, match="connection to the Dask scheduler was lost"):
            runner.run([sum_times(1, 5, lambda: os.kill(scheduler, signal.SIGKILL))], "")


@pytest.mark.parametrize("listening", [False, True])
def test_a_port_without_a_scheduler_is_explained(monkeypatch, listening):
    monkeypatch.setattr("foldwise.cluster.ANSWER_SECONDS", 0.3)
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
