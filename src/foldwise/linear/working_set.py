"""The lasso and the elastic net where a Gram matrix of all the columns would be too large.

Several alphas at a time are solved exactly on a working set of likely columns. One matrix product then checks all other
columns under all those alphas; an alpha stands only if none of them should have entered.
"""

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.linear.quadratic import TOLERANCE, quadratic_path

ALPHAS_AT_ONCE = 16
# Beside the active columns, a working set holds this many candidates, and this share of the active ones more.
CANDIDATES = 180
CANDIDATE_SHARE = 0.6


def working_set_path(Z: Floats, y: Floats, l1: Floats, l2: Floats) -> tuple[Floats, Bools]:
    """The coefficients under each pair of penalties, for the loss ``‖y - Zw‖² / 2``. Every `l1` is positive."""
    size = Z.shape[1]
    path, converged = np.zeros((len(l1), size)), np.zeros(len(l1), dtype=bool)
    linear = y @ Z
    w, promise = np.zeros(size), np.abs(linear)
    done = stalls = 0
    while done < len(l1):
        count = np.count_nonzero(w)
        count += int((CANDIDATES + CANDIDATE_SHARE * count) * 2**stalls)
        promise[w != 0] = np.inf
        chosen = np.arange(size) if count >= size else np.sort(np.argpartition(promise, -count)[-count:])
        columns, batch = Z.take(chosen, axis=1), slice(done, done + ALPHAS_AT_ONCE)
        trial, solved = quadratic_path(columns.T @ columns, linear[chosen], l1[batch], l2[batch], w[chosen])

        pull = np.abs((y - trial @ columns.T) @ Z) / l1[batch, None]
        breach = pull > 1 + TOLERANCE
        breach[:, chosen] = False
        sound = int(np.argmax(np.append(breach.any(axis=1), True)))
        path[done : done + sound, chosen], converged[done : done + sound] = trial[:sound], solved[:sound]
        latest = min(sound, len(trial) - 1)
        w[chosen], promise = trial[latest], pull[latest:].max(axis=0)
        done, stalls = done + sound, 0 if sound else stalls + 1
    return path, converged
