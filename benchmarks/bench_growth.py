"""How time and memory grow at ten times the rows, columns, classes and groups."""

import time
from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

import foldwise as fw
from benchmarks.harness import Figure, fresh_processes, peak_bytes

USUAL = {
    "select": {"rows": 2000, "columns": 10, "classes": 2, "groups": 100},
    "evaluate": {"rows": 200_000, "classes": 5, "groups": 5000},
}
# Ten times as much work, with room for the logarithm of a sort or of a tree's depth.
MOST_GROWTH = 15


def job(verb, rows, classes, groups, columns=10):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    margins = X[:, :5] @ rng.normal(size=(5, classes)) / 2
    y, group = (margins + rng.gumbel(size=margins.shape)).argmax(axis=1), rng.integers(groups, size=rows)
    if verb == "select":
        return lambda: fw.select(X, y, task="binary" if classes == 2 else "multiclass", group=group, jobs=1)
    shares = softmax(margins, axis=1)
    return lambda: fw.evaluate(target=y, proba=shares, group=group)


def measure(verb, sizes):
    """The processor's seconds once warmed up, and the peak bytes of the whole process."""
    job(verb, 300 if verb == "select" else 20_000, 2, 30)()
    work = job(verb, **sizes)
    started = time.process_time()
    work()
    return time.process_time() - started, peak_bytes()


def run() -> Iterator[Figure]:
    with fresh_processes(2) as pool:
        for verb, usual in USUAL.items():
            cases = [usual, *(usual | {name: 10 * size} for name, size in usual.items())]
            (seconds, peak), *larger = pool.map(measure, [verb] * len(cases), cases)
            yield Figure(f"{verb}, {usual}", f"{seconds:.1f} s of processor, {peak / 1e6:.0f} MB")
            for name, (more_seconds, more_peak) in zip(usual, larger, strict=True):
                growth = more_seconds / seconds, more_peak / peak
                measured = "time {:.1f} x, memory {:.1f} x".format(*growth)
                yield Figure(
                    f"{verb}, 10 x the {name}", measured, f"at most {MOST_GROWTH} x", max(growth) <= MOST_GROWTH
                )
