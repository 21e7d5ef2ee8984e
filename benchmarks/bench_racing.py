"""What racing saves on a search over LightGBM. The one-se rule never races, and finds the same best."""

from collections.abc import Iterator

from lightgbm import LGBMRegressor
from sklearn.datasets import make_friedman1

import foldwise as fw
from benchmarks.harness import Figure, best_time


def run() -> Iterator[Figure]:
    X, y = make_friedman1(20_000, 20, noise=1.0, random_state=0)
    search = fw.Search(LGBMRegressor(verbose=-1), {"num_leaves": [4, 16, 64], "learning_rate": [0.01, 0.03, 0.1, 0.3]})
    raced_time, raced = best_time(lambda: fw.select(X, y, models=[search], diagnose=False), 1)
    full_time, full = best_time(lambda: fw.select(X, y, models=[search], diagnose=False, rule="one-se"), 1)
    if (raced.best.name, raced.best.cv) != (full.best.name, full.best.cv):
        raise AssertionError("racing changed the best candidate")
    dropped = sum(candidate.status == "dropped" for candidate in raced.candidates)
    measured = f"{full_time / raced_time:.2f} x ({raced_time:.1f} s against {full_time:.1f} s), {dropped} dropped"
    yield Figure("12 settings, 20,000 x 20", measured, "over 1 x", raced_time < full_time)
