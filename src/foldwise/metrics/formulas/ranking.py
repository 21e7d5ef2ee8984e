"""The metrics of the order that scores put rows in. Each formula gives one range's part of its value."""

from functools import partial
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.metrics.declaration import BINARY, CLASSES, Ratio, metric
from foldwise.metrics.ranking.sweep import Sweep
from foldwise.metrics.summaries import Mean

of_sweep = partial(metric, source="sweep", needs="ranking", tasks=BINARY)


def _quotient(top: Floats, bottom: Floats) -> Floats:
    """0 where both are: a resample leaves some points empty."""
    return top / np.maximum(bottom, np.finfo(np.float64).tiny)


def gaps(sweep: Sweep) -> Floats:
    """|TPR - FPR| at each threshold, times both classes' weights, so that whole counts stay exact."""
    gap: Floats = sweep.tp * sweep.negatives[..., None] - sweep.fp * sweep.positives[..., None]
    return np.abs(gap)


def positives_within(sweep: Sweep, depth: Any) -> Floats:
    """Each point's positives that lie within `depth`. A depth that cuts through tied rows takes them pro rata."""
    size = sweep.pos + sweep.neg
    return sweep.pos * _quotient(np.clip(depth - (sweep.depth - size), 0.0, size), size)


@of_sweep(tasks=CLASSES, interval="delong", test="delong")
def auc(sweep: Sweep) -> Ratio:
    """The area under the ROC curve; a tie counts one half. For several classes, the mean of each against the rest."""
    return Ratio((sweep.neg * (sweep.tp - 0.5 * sweep.pos)).sum(axis=-1), sweep.positives * sweep.negatives)


@of_sweep(bounds=(-1.0, 1.0), interval="delong", test="delong")
def gini(sweep: Sweep) -> Ratio:
    """2 AUC - 1."""
    ordered, pairs = auc(sweep)
    return Ratio(2 * ordered - sweep.positives * sweep.neg.sum(axis=-1), pairs)


@metric(source="groups", needs="ranking", tasks=BINARY, undefined="no_mixed_group")
def gauc(aucs: Mean) -> Floats:
    """The weighted mean of the AUCs of the groups that hold both classes."""
    return aucs.mean


@of_sweep(merge=max, interval="newcombe")
def ks(sweep: Sweep) -> Ratio:
    """The largest gap between TPR and FPR at any threshold."""
    return Ratio(gaps(sweep).max(axis=-1), sweep.positives * sweep.negatives)


@of_sweep(sided=True, undefined="no_positives")
def average_precision(sweep: Sweep) -> Ratio:
    """The sum of each step in recall times the precision there; not the trapezoid."""
    return Ratio((sweep.pos * _quotient(sweep.tp, sweep.depth)).sum(axis=-1), sweep.positives)


@of_sweep(sided=True, undefined="no_positives")
def bep(sweep: Sweep) -> Ratio:
    """The break-even point: precision at the depth that takes as many rows as there are positives."""
    return Ratio(positives_within(sweep, sweep.positives[..., None]).sum(axis=-1), sweep.positives)
