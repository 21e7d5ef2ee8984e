"""A metric's values over resamples of whole blocks. The formulas are those of the metric itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.core.threads import one_blas_thread
from foldwise.metrics.ranking.outline import cell_of, placements
from foldwise.metrics.ranking.sweep import Sweep
from foldwise.metrics.registry import Metric
from foldwise.metrics.sample import Sample
from foldwise.metrics.summaries import Blocks, Mean, Summary, mean_of, slot_totals

REPLICATES = 1000


@dataclass(frozen=True)
class Cells(Summary):
    """The weight of the negatives and of the positives in each cell of scores, from the highest down."""

    @cached_property
    def sweep(self) -> Sweep:
        return Sweep.of_weights(np.empty(0), self.sums[..., 1, :], self.sums[..., 0, :])


@dataclass(frozen=True)
class Influence(Mean):
    """A mean that moves as the multiclass AUC does: cells for every class would take too much room."""


def cells_of(cells: Sweep, sample: Sample, blocks: Blocks) -> Cells:
    """Count a binary sample's rows into the cells."""
    count = len(cells.thresholds)
    slot = cell_of(cells, sample.oriented(sample.prediction)) + count * sample.y.astype(np.int32)
    return Cells(slot_totals(slot, 2 * count, sample.weight, blocks).reshape(blocks.count, 2, count))


def influence_of(classes: Sequence[Sweep], sample: Sample, blocks: Blocks) -> Influence:
    """A row moves a class's AUC by its placement less that AUC, over the share of the rows on its side."""
    influence = np.zeros(len(sample))
    for k, cells in enumerate(classes):
        of_positive, of_negative = placements(cells)
        cell, total = cell_of(cells, sample.prediction[:, k]), cells.positives + cells.negatives
        with np.errstate(all="ignore"):
            auc = (cells.pos * of_positive).sum() / cells.positives
            moves = np.array([(of_negative - auc) / cells.negatives, (of_positive - auc) / cells.positives])
        influence += total * moves[(sample.y == k).astype(np.intp), cell]
    return Influence(mean_of(influence / len(classes), sample.weight, blocks).sums)


def values_of(metric: Metric, summary: Summary) -> Any:
    """The metric for a summary or a stack of them. For cells and influence, only its changes mean anything."""
    if isinstance(summary, Influence):
        with np.errstate(all="ignore"):
            return summary.mean
    return metric.of(summary.sweep if isinstance(summary, Cells) else summary)


class ByBlock:
    """A summary for each block that holds any row."""

    def __init__(self, summary: Summary, occupied: Bools | slice = slice(None)) -> None:
        self.blocks = replace(summary, sums=np.ascontiguousarray(summary.sums[occupied]))
        self.total = replace(summary, sums=self.blocks.sums.sum(axis=0))

    @cached_property
    def left_out(self) -> Summary:
        """The summary of all blocks but one, for each block."""
        return replace(self.blocks, sums=self.total.sums - self.blocks.sums)

    def changes(self, metric: Metric, resampled: Summary) -> Floats:
        """How far each resample moves the metric."""
        moved: Floats = values_of(metric, resampled) - values_of(metric, self.total)
        return moved


@lru_cache(maxsize=2)
def _draws(blocks: int, seed: int) -> Floats:
    """How often each block is drawn in each replicate."""
    drawn = np.random.default_rng(seed).integers(blocks, size=(REPLICATES, blocks))
    drawn += blocks * np.arange(REPLICATES)[:, None]
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(np.float64)


def bootstrapped(summaries: Sequence[ByBlock], seed: int) -> list[Summary]:
    """The same bootstrap replicates of several models' summaries.

    Blocks are drawn in an order set by what they hold, so neither the rows' order nor the groups' names choose them.
    """
    flat = [summary.blocks.sums.reshape(len(summary.blocks.sums), -1) for summary in summaries]
    marks = [(sums * np.sqrt(2.0 + np.arange(sums.shape[1]) * np.pi)).sum(axis=1) for sums in flat]
    order = np.lexsort([(mark / (np.abs(mark).max() or 1.0)).round(10) for mark in marks])
    with one_blas_thread():
        drawn = [_draws(len(order), seed) @ sums[order] for sums in flat]
    return [
        replace(summary.total, sums=sums.reshape(REPLICATES, *summary.total.sums.shape))
        for summary, sums in zip(summaries, drawn, strict=True)
    ]
