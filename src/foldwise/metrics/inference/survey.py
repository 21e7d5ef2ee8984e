"""A first look at all rows, for what the later passes must know in advance, and the blocks that are resampled."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.metrics.inference.rows import Mapper, ModelColumns, RowBlock, Rows, fold_rows
from foldwise.metrics.summaries import Blocks, slot_totals, totals

# Up to this many independent units (rows, or groups) are resampled one by one. More are dealt at random into this many
# blocks, which are independent too: the variance is the same, and its square root is estimated to about 1.6%.
BLOCK_BITS = 11
MOST_BLOCKS = 1 << BLOCK_BITS


def scrambled(keys: Ints, seed: int) -> np.ndarray:
    """Unsigned integers that look random and depend on the key and the seed alone (the mixing steps of SplitMix64)."""
    mixed = keys.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed


@dataclass(frozen=True)
class Survey:
    """Totals and extremes. `sums`, `lows` and `highs` have an entry for the weights, the target and each model.

    A model's entry describes its residuals in a regression, and otherwise its first column.
    """

    rows: int
    class_rows: Floats
    class_weights: Floats
    sums: Floats
    lows: Floats
    highs: Floats
    grouped: bool
    # The groups in order, while there are few enough to be a block each.
    groups: Ints | None

    def __add__(self, other: "Survey") -> "Survey":
        both = None if self.groups is None or other.groups is None else np.concatenate([self.groups, other.groups])
        return Survey(
            self.rows + other.rows,
            self.class_rows + other.class_rows,
            self.class_weights + other.class_weights,
            self.sums + other.sums,
            np.minimum(self.lows, other.lows),
            np.maximum(self.highs, other.highs),
            self.grouped,
            _few(both),
        )

    @property
    def weight(self) -> float:
        return float(self.sums[0])

    @property
    def plain(self) -> bool:
        """Whether the rows are independent and weigh the same, as the textbook formulas assume."""
        return not self.grouped and bool(self.lows[0] == self.highs[0])

    def extent(self, model: int) -> tuple[float, float]:
        """The least and the greatest of a model's scores or residuals."""
        return float(self.lows[2 + model]), float(self.highs[2 + model])

    def centre(self, model: int) -> tuple[float, float]:
        """The mean target and a model's mean residual: exactly the constant, where either is one."""
        means = np.clip(self.sums / self.weight, self.lows, self.highs)
        return float(means[1]), float(means[2 + model])

    def blocks(self, units: Ints, seed: int) -> Blocks:
        """The block of each unit: a group if there are groups, else a row's position."""
        if self.groups is not None:
            return Blocks(np.searchsorted(self.groups, units), len(self.groups))
        if not self.grouped and self.rows <= MOST_BLOCKS:
            return Blocks(units, self.rows)
        return Blocks((scrambled(units, seed) >> np.uint64(64 - BLOCK_BITS)).view(np.int64), MOST_BLOCKS)

    def blocks_of(self, part: RowBlock, seed: int) -> Blocks:
        """The block of each row of a part."""
        return self.blocks(part.columns["group"] if self.grouped else part.positions, seed)


def _few(groups: Ints | None) -> Ints | None:
    if groups is None or len(np.unique(groups[: 2 * MOST_BLOCKS])) > MOST_BLOCKS:
        return None
    distinct = np.unique(groups)
    return distinct if len(distinct) <= MOST_BLOCKS else None


def _survey_part(models: list[ModelColumns], part: RowBlock) -> Survey:
    y, weight, classes = part.columns["y"], part.columns.get("weight"), models[0].settings.n_classes
    watched = [part.columns[model.columns[0]] for model in models]
    class_rows = class_weights = np.empty(0)
    if classes is None:
        watched = [y - prediction for prediction in watched]
    else:
        codes = y.astype(np.intp)
        class_rows = slot_totals(codes, classes, None, None)
        class_weights = class_rows if weight is None else slot_totals(codes, classes, weight, None)
    extremes = [np.ones(1) if weight is None else weight, y, *watched]
    return Survey(
        part.size,
        class_rows,
        class_weights,
        np.array([totals(values, weight, None, part.size) for values in (None, y, *watched)], np.float64),
        np.array([values.min() for values in extremes], np.float64),
        np.array([values.max() for values in extremes], np.float64),
        "group" in part.columns,
        _few(part.columns.get("group")),
    )


def survey_rows(rows: Rows, models: list[ModelColumns], mapper: Mapper) -> Survey:
    """One pass over the rows."""
    names = ["y", "weight", "group", *(model.columns[0] for model in models)]
    return fold_rows(partial(_survey_part, models), Survey.__add__, rows.parts(names), mapper)
