"""What the simulations of diagnosis share: seeded data sets in varied units, run side by side and counted."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from joblib import Parallel, delayed

from benchmarks.harness import Figure

Answer = TypeVar("Answer")

DATA_SETS = 100


def units(seed: int) -> float:
    """The target's scale in a data set, from a millionth to a million."""
    return 10.0 ** (seed % 13 - 6)


def over_data_sets(trial: Callable[[int], Answer], count: int = DATA_SETS) -> list[Answer]:
    """`trial` at each seed."""
    answers: list[Answer] = Parallel(n_jobs=-1)(delayed(trial)(seed) for seed in range(count))
    return answers


def share(name: str, successes: list[bool], target: float | None) -> Figure:
    """How often something held."""
    measured = f"{int(np.sum(successes))} of {len(successes)}"
    if target is None:
        return Figure(name, measured)
    return Figure(name, measured, f"{target:.0%}", bool(np.mean(successes) >= target))
