"""Learning the bins that trees split on, from the rows being fitted.

Binning first makes trees blind to units and outliers, keeps weighted boosting quick, and lets both kinds of tree be
stored alike.
"""

from collections.abc import Iterator

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.data.dataset import Dataset
from foldwise.models.trees.binning import MISSING_BIN, Binning

EDGE_SAMPLE_ROWS = 100_000
# A level's mean target is pulled towards the overall mean as if by this many rows; rarer levels get that mean itself,
# or a tree could read a row's own target from it.
SMOOTHING_ROWS = 10
# A category is ordered once for each of this many classes, the most frequent ones.
MOST_ORDERINGS = 4


def learn_binning(data: Dataset, bins: int = MISSING_BIN) -> Binning:
    """Quantile bins for numbers. Levels are put in order of their mean target, which is where a tree would cut them."""
    outputs: list[tuple[int, bool, Floats]] = []
    for j, feature in enumerate(data.schema.features):
        column = data.X[:, j]
        if feature.kind == "category":
            outputs += [(j, True, lookup) for lookup in _orderings(column, len(feature.levels), data)]
        elif len(known := column[~np.isnan(column)]):  # A column with no values at all crashes boosting.
            outputs.append((j, False, _edges(known, bins)))
    source, is_lookup, tables = zip(*outputs, strict=True)
    bounds = np.cumsum([0, *map(len, tables)])
    return Binning(np.array(source), np.array(is_lookup), bounds, np.concatenate(tables))


def _edges(values: Floats, bins: int) -> Floats:
    distinct, counts = np.unique(values[:: 1 + len(values) // EDGE_SAMPLE_ROWS], return_counts=True)
    cuts = np.arange(len(distinct) - 1)
    if len(distinct) > bins:
        cuts = np.unique(np.searchsorted(np.cumsum(counts), np.arange(1, bins) / bins * counts.sum()))
        cuts = cuts[cuts < len(distinct) - 1]
    return distinct[cuts] / 2 + distinct[cuts + 1] / 2


def _orderings(column: Floats, levels: int, data: Dataset) -> Iterator[Floats]:
    slots = levels + 2  # Then the missing value, and the unseen level.
    slot = np.nan_to_num(column, nan=-2).astype(np.int64) % slots
    weight = np.ones(len(data)) if data.weight is None else data.weight / data.weight.mean()
    rows, mass = np.bincount(slot, minlength=slots), np.bincount(slot, weight, slots)
    trusted = (rows >= SMOOTHING_ROWS) | (np.count_nonzero(rows) * SMOOTHING_ROWS <= len(data) / 2)
    targets = [data.y]
    if data.n_classes > 2 and np.count_nonzero(rows) > 2:
        frequent = np.argsort(-np.bincount(data.y.astype(np.int64)), kind="stable")[:MOST_ORDERINGS]
        targets = [(data.y == label).astype(np.float64) for label in frequent]
    for target in targets:
        lift = np.bincount(slot, weight * (target - np.average(target, weights=weight)), slots)
        rank = np.unique(np.where(trusted, lift / (mass + SMOOTHING_ROWS), 0.0), return_inverse=True)[1]
        yield np.floor(rank * min(1.0, (MISSING_BIN - 1) / max(rank.max(), 1)))
