"""Columns that say nearly the same. A model may lean on any of them, so each alone can look idle."""

from collections.abc import Sequence

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.data.dataset import Dataset

# The share of one column's variance, in ranks or levels, that the other explains: a correlation of 0.84.
LEAST_SHARED = 0.7
SAMPLE_ROWS = 1000
LEAST_ROWS = 20
MOST_LEADERS = 20
MOST_SETS = 8
# A category with fewer rows a level would seem to explain any column.
LEAST_ROWS_A_LEVEL = 3


def stand_in_sets(data: Dataset, ranked: Sequence[str], random: np.random.Generator) -> list[list[str]]:
    """Each leading column, in the order `ranked`, with those that are close to it and to no earlier one."""
    places = {f.name: at for at, f in enumerate(data.schema.features) if f.kind != "text"}
    names = [name for name in ranked if name in places]
    if len(data) < LEAST_ROWS or len(names) < 2:
        return []
    rows = random.choice(len(data), min(len(data), SAMPLE_ROWS), replace=False)
    columns = [_Column(data.X[rows, places[n]], data.schema.features[places[n]].kind == "category") for n in names]
    free, sets = list(range(len(names))), list[list[str]]()
    while free and free[0] < MOST_LEADERS and len(sets) < MOST_SETS:
        leader, *others = free
        close = [other for other in others if columns[leader].shared_with(columns[other]) >= LEAST_SHARED]
        sets += [[names[at] for at in (leader, *close)]] if close else []
        free = [other for other in others if other not in close]
    return sets


class _Column:
    """A category's cells, or a number's ranks. A missing number has the middle rank, so that it agrees with nothing."""

    def __init__(self, values: Floats, is_category: bool) -> None:
        self.is_category = is_category
        _, self.cell, self.sizes = np.unique(values, return_inverse=True, return_counts=True)
        known = ~np.isnan(values)
        ranks = np.where(known, (self.sizes.cumsum() - self.sizes / 2)[self.cell] - known.sum() / 2, 0.0)
        self.ranks = ranks / (np.linalg.norm(ranks) or 1.0)
        # Two columns that are constant but for a few rows may agree by luck.
        self.varies = len(values) - self.sizes.max() >= LEAST_ROWS / 2

    def shared_with(self, other: "_Column") -> float:
        if not (self.varies and other.varies):
            return 0.0
        if not (self.is_category or other.is_category):
            return float(self.ranks @ other.ranks) ** 2
        return max(self._explains(other), other._explains(self))

    def _explains(self, other: "_Column") -> float:
        """What this category's levels explain of the other column, beyond what so many levels would by chance."""
        rows, levels = len(self.cell), len(self.sizes)
        if not self.is_category or rows < LEAST_ROWS_A_LEVEL * levels:
            return 0.0
        if other.is_category:
            pairs, counts = np.unique(self.cell * len(other.sizes) + other.cell, return_counts=True)
            within = rows - (counts**2 / self.sizes[pairs // len(other.sizes)]).sum()
            left = within / (rows - (other.sizes**2).sum() / rows)
        else:
            left = 1 - (np.bincount(self.cell, other.ranks) ** 2 / self.sizes).sum() if other.ranks.any() else 1.0
        return float(1 - left * (rows - 1) / (rows - levels))
