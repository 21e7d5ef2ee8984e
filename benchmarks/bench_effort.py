"""The tables and peers of the ladder benchmark, at `--effort 4`."""

from collections.abc import Iterator
from statistics import geometric_mean

from benchmarks.bench_ladder import at_most, climb
from benchmarks.harness import Figure


def run() -> Iterator[Figure]:
    over_best = []
    for figure, ratios in climb(4):
        over_best.append(ratios[0])
        yield figure
    yield at_most("loss over the best peer's, geometric mean", geometric_mean(over_best), 0.975)
    yield at_most("loss over the best peer's, at worst", max(over_best), 1.02)
