"""A real Dask scheduler and one-thread workers, as processes that listen on 127.0.0.1 alone."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[1]
LOOPBACK = ["--host", "127.0.0.1", "--protocol", "tcp", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
START_SECONDS = 120


class Cluster:
    """`workers` holds the processes by the names that the scheduler knows them by."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.workers: dict[str, subprocess.Popen[bytes]] = {}
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", str(folder / "scheduler.json"))

    @property
    def address(self) -> str:
        give_up = time.monotonic() + START_SECONDS
        while self.scheduler.poll() is None and time.monotonic() < give_up:
            try:
                return str(json.loads((self._folder / "scheduler.json").read_text())["address"])
            except (OSError, ValueError):
                time.sleep(0.05)
        raise RuntimeError("the scheduler did not start")

    def add_workers(self, count: int) -> None:
        """Start more workers, and wait until the scheduler has them all."""
        from distributed import Client

        for _ in range(count):
            name = f"worker-{len(self.workers)}"
            flags = ["--name", name, "--nthreads", "1", "--no-nanny", "--local-directory", str(self._folder)]
            self.workers[name] = self._start("worker", self.address, *flags)
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(sum(worker.poll() is None for worker in self.workers.values()), START_SECONDS)

    def stop(self) -> None:
        for process in [*self.workers.values(), self.scheduler]:
            process.kill()
            process.wait()

    def _start(self, role: str, *flags: str) -> "subprocess.Popen[bytes]":
        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
        return subprocess.Popen(
            [sys.executable, "-m", f"distributed.cli.dask_{role}", *flags, *LOOPBACK],
            cwd=ROOT,
            env=os.environ | threads | {"TMPDIR": str(self._folder)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )


@contextmanager
def loopback_cluster(workers: int) -> Iterator[Cluster]:
    """A running cluster, whose processes are ended afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(Path(folder))
        try:
            cluster.add_workers(workers)
            yield cluster
        finally:
            cluster.stop()
