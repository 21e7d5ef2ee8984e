"""Timing, and the lines that benchmarks and simulations print."""

import argparse
import importlib
import multiprocessing
import pkgutil
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from types import ModuleType
from typing import TypeVar

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Figure:
    """One measured figure. `met` is None where there is no target."""

    name: str
    measured: str
    target: str = ""
    met: bool | None = None


def best_time(work: Callable[[], Answer], repeats: int = 3) -> tuple[float, Answer]:
    """The shortest of several timings, and the answer."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return min(times), answer


def fresh_processes(count: int) -> ProcessPoolExecutor:
    """A new process for each task. A spawned one would inherit the peak that earlier benchmarks left in this one."""
    return ProcessPoolExecutor(count, multiprocessing.get_context("forkserver"), max_tasks_per_child=1)


def peak_bytes() -> int:
    """The most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def speedup(name: str, ours: float, peer: str, theirs: float, target: float) -> Figure:
    """How many times as fast as a peer we were."""
    measured = f"{theirs / ours:.1f} x {peer} ({ours:.3f} s against {theirs:.3f} s)"
    return Figure(name, measured, f"{target:g} x", theirs / ours >= target)


def main(package: ModuleType, prefix: str) -> None:
    """Print the figures of `run()` in each module of `package` whose name starts with `prefix`."""
    known = [m.name.removeprefix(prefix) for m in pkgutil.iter_modules(package.__path__) if m.name.startswith(prefix)]
    parser = argparse.ArgumentParser(description=package.__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(known)}; all by default")
    names = parser.parse_args().names or known
    if unknown := set(names) - set(known):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    missed = False
    for name in names:
        for figure in importlib.import_module(f"{package.__name__}.{prefix}{name}").run():
            outcome = "" if figure.met is None else f"  [target {figure.target}: {'met' if figure.met else 'MISSED'}]"
            print(f"{name}: {figure.name}: {figure.measured}{outcome}", flush=True)
            missed |= figure.met is not None and not figure.met
    sys.exit(int(missed))
