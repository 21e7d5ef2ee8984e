"""Workers and a scheduler that really die. These run last, so that few need to be started again."""

import os
import signal

import pytest

from foldwise import InputError
from foldwise.search.execution import cluster as module
from foldwise.search.execution.cluster import cluster_executor
from foldwise.search.execution.jobs import Job
from foldwise.search.execution.runner import JobRunner
from tests.cluster.sums import DATA, sum_times, sums


def test_a_killed_worker_loses_nothing(cluster, tmp_path):
    def die_once():
        if not (tmp_path / "died").exists():
            (tmp_path / "died").write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)

    jobs = [sum_times(k, 0.05, die_once if k == 3 else None) for k in range(8)]
    with cluster_executor(cluster.address, DATA) as executor:
        answers = JobRunner(executor).run(jobs, "")
    assert sums(answers) == [45 * k for k in range(8)]
    (victim,) = (worker for worker in cluster.workers.values() if worker.pid == int((tmp_path / "died").read_text()))
    assert victim.wait() == -signal.SIGKILL


def test_a_fatal_fit_fails_alone_a_new_worker_gets_the_data_and_a_lost_scheduler_is_explained(
    cluster_with, monkeypatch
):
    cluster = cluster_with(1)
    alive = [worker for worker in cluster.workers.values() if worker.poll() is None]
    monkeypatch.setattr(module, "ATTEMPTS", len(alive))
    with cluster_executor(cluster.address, DATA) as executor:
        runner = JobRunner(executor)
        (fatal,) = runner.run([Job("fatal", lambda data: os._exit(1))], "")
        assert "worker died" in fatal.error
        assert {worker.wait() for worker in alive} == {1}
        cluster_with(1)
        assert sums(runner.run([sum_times(2)], "")) == [90]
        scheduler = cluster.scheduler.pid
        with pytest.raises(InputError, match="connection to the Dask scheduler was lost"):
            runner.run([sum_times(1, 5, lambda: os.kill(scheduler, signal.SIGKILL))], "")
    cluster.scheduler.wait()
