"""The rise in a metric when columns are shuffled, and its interval.

A shuffled row depends on two rows: its own, and the donor of the shuffled cells. An interval that saw only the first
would be too narrow, by up to half. So each row, group or stretch of time counts in both roles.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from foldwise.core.arrays import Floats, Ints
from foldwise.core.results.explanation import JointImportance
from foldwise.data.dataset import Dataset
from foldwise.diagnosis.explanation.swapping import HeldOut, Swap, predict_swaps
from foldwise.metrics.declaration import value_or_nan
from foldwise.metrics.sample import Sample
from foldwise.models.scorer import Scorer

# A metric that is no mean over rows is computed again without each of so many blocks.
BLOCKS = 10
TIME_STRETCHES = 40
# A fold with fewer rows or groups cannot show a column's spread.
LEAST_DONORS = 20
# The predictions that are held at one time.
VALUES_AT_ONCE = 2**22


@dataclass(frozen=True)
class Judging:
    """Models with their unseen rows of `data`.

    `in_folds` says that they were fitted to other rows of the same data. The interval then allows for the fit's luck.
    """

    data: Dataset
    scorer: Scorer
    parts: Sequence[HeldOut]
    in_folds: bool = False

    @cached_property
    def rows(self) -> Ints:
        return np.concatenate([part.rows for part in self.parts])

    @cached_property
    def units(self) -> Ints:
        """Each row's independent unit: its group, its stretch of time, or itself."""
        data = self.data
        if data.group is not None:
            return np.unique(data.group, return_inverse=True)[1]
        if data.time is None:
            return np.arange(len(data))
        cuts = np.unique(np.quantile(data.time, np.arange(1, TIME_STRETCHES) / TIME_STRETCHES))
        stretch = np.searchsorted(cuts, data.time)
        return stretch if len(np.unique(stretch[self.rows])) >= BLOCKS else np.arange(len(data))

    def shuffles(self, rows: int, count: int, random: np.random.Generator) -> "Shuffles":
        """`count` shuffles of about so many `rows`."""
        chance = self._chances(rows)
        luck = random.random(len(self.data))
        taken = (luck[self.units] if self.scorer.metric.needs_groups else luck) < chance
        kept = [(part, part.rows[taken[part.rows]]) for part in self.parts]
        kept = [(part, own) for part, own in kept if len(own)] or [(self.parts[0], self.parts[0].rows)]
        donors = [self._donors(own, part.rows, count, random) for part, own in kept]
        parts = [replace(part, rows=own) for part, own in kept]
        return Shuffles(self, parts, donors, chance, random.permutation(self.units.max() + 1) % BLOCKS)

    def _chances(self, rows: int) -> Floats:
        """Half of a sample is shared evenly among the classes, so that a rare one is not sampled away."""
        data, metric = self.data, self.scorer.metric
        share = rows / len(self.rows)
        if share >= 1 or not data.n_classes or metric.opaque or metric.needs_groups:
            return np.full(len(data), min(share, 1.0))
        y = data.y.astype(np.int64)
        sizes = np.maximum(np.bincount(y[self.rows], minlength=data.n_classes), 1)
        return np.asarray(np.minimum((share + rows / data.n_classes / sizes) / 2, 1.0)[y])

    def _donors(self, rows: Ints, fold: Ints, count: int, random: np.random.Generator) -> Ints:
        """From the same fold, whose cells are as new to the model as the rows' own; from all, if that is too narrow."""
        data = self.data
        units = len(fold) if data.group is None else len(np.unique(data.group[fold]))
        pool = fold if data.time is None and units >= LEAST_DONORS else np.arange(len(data))
        if data.weight is not None:
            return random.choice(pool, (count, len(rows)), p=data.weight[pool] / data.weight[pool].sum())
        if len(rows) < max(len(pool), 2):
            return random.choice(pool, (count, len(rows)))
        # Turning one random circle of the rows, so that none keeps its own cells.
        order, turns = random.permutation(len(rows)), random.permutation(len(rows) - 1) + 1
        donors = np.empty((count, len(rows)), dtype=np.int64)
        donors[:, order] = [np.roll(rows[order], turn) for turn in np.resize(turns, count)]
        return donors


@dataclass(frozen=True)
class Shuffles:
    """Rows and their `donors`, by part, as shuffles by rows. Every column gets the same ones.

    `chance` is that of each row of the data to be here, and `block` is each unit's.
    """

    judging: Judging
    parts: Sequence[HeldOut]
    donors: Sequence[Ints]
    chance: Floats
    block: Ints

    @cached_property
    def sample(self) -> Sample:
        """The rows as they are."""
        data, rows = self.judging.data, self._rows
        made = [part.predictor.predict_inputs(data.inputs(part.rows)) for part in self.parts]
        sample = self.judging.scorer.sample(data, rows, np.concatenate(made))
        if np.ptp(self.chance[rows]) == 0:
            return sample
        return replace(sample, weight=(1.0 if sample.weight is None else sample.weight) / self.chance[rows])

    def rises(self, sets: Sequence[Sequence[str]]) -> tuple[list[JointImportance], Floats]:
        """The importance of each set of columns, and how far its shuffle moves the predictions."""
        found, moved = [], []
        size = max(1, VALUES_AT_ONCE // (len(self.donors[0]) * self.sample.prediction.size))
        for start in range(0, len(sets), size):
            batch = sets[start : start + size]
            for columns, shuffled in zip(batch, self._predictions(batch), strict=True):
                found.append(JointImportance(list(columns), *self._estimate(shuffled)))
                moved.append(np.abs(shuffled - self.sample.prediction).mean())
        return found, np.array(moved)

    def typical(self, count: int) -> list[HeldOut]:
        """So many rows of equal weight, evenly along the predictions. Their mean is nearer to all rows' than luck's."""
        made, weight = self.sample.prediction, self.sample.weight
        order = np.argsort(made if made.ndim == 1 else made.argmax(axis=1) + made.max(axis=1), kind="stable")
        depth = np.arange(1.0, len(order) + 1) if weight is None else weight[order].cumsum()
        count = min(count, len(order)) if weight is None else count
        picked = order[np.searchsorted(depth, (np.arange(count) + 0.5) / count * depth[-1])]
        owner = np.repeat(np.arange(len(self.parts)), [len(part.rows) for part in self.parts])[picked]
        return [replace(self.parts[at], rows=self._rows[picked[owner == at]]) for at in np.unique(owner)]

    def _predictions(self, sets: Sequence[Sequence[str]]) -> list[Floats]:
        """For each set, shuffles by rows."""
        by_part = []
        for part, donors in zip(self.parts, self.donors, strict=True):
            swaps = [Swap(np.tile(part.rows, len(donors)), donors.ravel(), columns) for columns in sets]
            made = predict_swaps(part.predictor, self.judging.data, swaps)
            by_part.append([each.reshape(*donors.shape, *each.shape[1:]) for each in made])
        return [np.concatenate(each, axis=1) for each in zip(*by_part, strict=True)]

    def _estimate(self, shuffled: Floats) -> tuple[float, float, float]:
        if len(self.judging.data) < 2:
            return math.nan, math.nan, math.nan
        # A library may round a row differently in another batch.
        if np.abs(shuffled - self.sample.prediction).max() <= 1e-12 * np.abs(self.sample.prediction).max():
            return 0.0, 0.0, 0.0
        value, variance, units = (self._of_rows if self.judging.scorer.metric.rows else self._of_blocks)(shuffled)
        if not math.isfinite(value):
            return math.nan, math.nan, math.nan
        half = float(stdtrit(units - 1, 0.975)) * math.sqrt(variance)
        return (value, value - half, value + half) if math.isfinite(half) else (value, math.nan, math.nan)

    def _of_rows(self, shuffled: Floats) -> tuple[float, float, int]:
        sample, metric = self.sample, self.judging.scorer.metric
        rise = np.stack([metric.row_losses(replace(sample, prediction=each)) for each in shuffled]) - self._row_losses
        weight = np.ones(len(sample)) if sample.weight is None else sample.weight
        share = weight / weight.sum() / len(shuffled)
        value = float((share * rise).sum())
        parts, (own, theirs) = (share * (rise - value)).ravel(), self._roles
        size = int(max(own.max(), theirs.max())) + 1
        as_row = np.bincount(own, parts, size)
        as_donor = np.bincount(theirs, parts, size)
        in_both = as_row + as_donor - np.bincount(own, parts * (own == theirs), size)
        # Each term stands in two units' sums, so its own square has been counted twice.
        variance = max(in_both @ in_both - parts @ parts, as_row @ as_row)
        # The target's noise reaches a row's term but not its donor's. It sways the other folds' fits the same way,
        # which doubles its effect, and so adds thrice its variance.
        noise = max((as_row - as_donor) @ (as_row - as_donor) - 2 * parts @ parts, 0.0)
        variance += 3 * noise * self._overlap
        units = int(np.count_nonzero(np.bincount(own)))
        return value, float(variance * units / max(units - 1, 1)), units

    def _of_blocks(self, shuffled: Floats) -> tuple[float, float, int]:
        rises = (self._block_losses(shuffled) - self._plain_block_losses).mean(axis=0)
        without = rises[1:][np.isfinite(rises[1:])]
        variance = float((len(without) - 1) * without.var()) if len(without) else math.nan
        return float(rises[0]), variance * (1 + self._overlap), len(without)

    @property
    def _overlap(self) -> float:
        """How far the rows that judge the models are also those that they were fitted to."""
        return len(self._rows) / len(self.judging.data) if self.judging.in_folds else 0.0

    def _block_losses(self, predictions: Floats) -> Floats:
        """For each shuffle, the metric as a loss: of all rows, and then without each block in either role."""
        metric, units = self.judging.scorer.metric, self.judging.units
        own, values = self.block[units[self._rows]], []
        for prediction, donors in zip(predictions, np.hstack(self.donors), strict=True):
            # A metric within groups must keep them whole.
            theirs = own if metric.needs_groups else self.block[units[donors]]
            sample = replace(self.sample, prediction=prediction)
            fewer = (sample.take(np.flatnonzero((own != block) & (theirs != block))) for block in np.unique(own))
            values.append([value_or_nan(metric, each) for each in (sample, *fewer)])
        return metric.as_loss(np.array(values))

    @cached_property
    def _plain_block_losses(self) -> Floats:
        return self._block_losses(np.stack([self.sample.prediction] * len(self.donors[0])))

    @cached_property
    def _row_losses(self) -> Floats:
        return self.judging.scorer.metric.row_losses(self.sample)

    @cached_property
    def _rows(self) -> Ints:
        return np.concatenate([part.rows for part in self.parts])

    @cached_property
    def _roles(self) -> Ints:
        """The unit of each shuffled row, and of its donor, numbered densely."""
        donors = np.hstack(self.donors)
        both = self.judging.units[np.stack([np.broadcast_to(self._rows, donors.shape), donors])]
        return np.unique(both, return_inverse=True)[1].reshape(2, -1)
