"""The AUCs of groups, a range of groups at a time, as sums that merge."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain

import numpy as np

from foldwise.core.arrays import Arrays, Floats, Ints
from foldwise.metrics.inference.ranking import ScoreColumns, SweepRequest, rank
from foldwise.metrics.inference.rows import Mapper, ModelColumns, RowBlock, Rows
from foldwise.metrics.ranking.groups import GroupAucs, group_aucs, weighed_groups
from foldwise.metrics.ranking.sweep import class_weights
from foldwise.metrics.registry import METRICS
from foldwise.metrics.summaries import Blocks, Mean, mean_of, totals

# The spread of the groups' AUCs is kept to four decimals, so that it takes the same room for any number of groups.
AUC_STEPS = 10_000


@dataclass(frozen=True)
class GroupTotals:
    """GAUC's sums by block, how many groups have each rounded AUC, and how many hold one class."""

    mean: Mean
    histogram: Floats
    skipped: int

    def __add__(self, other: "GroupTotals") -> "GroupTotals":
        return GroupTotals(self.mean + other.mean, self.histogram + other.histogram, self.skipped + other.skipped)

    @property
    def used(self) -> int:
        return int(self.histogram.sum())


def _totals(groups: GroupAucs, blocks: Callable[[Ints], Blocks]) -> GroupTotals:
    histogram = np.bincount(np.rint(groups.auc * AUC_STEPS).astype(np.intp), minlength=AUC_STEPS + 1)
    mean = mean_of(groups.auc, groups.weight, blocks(groups.group))
    return GroupTotals(mean, histogram.astype(np.float64), groups.skipped)


def _of_whole_groups(weighting: str, blocks: Callable[[Ints], Blocks], part: RowBlock) -> GroupTotals:
    return _totals(group_aucs(part.columns, weighting), blocks)


def _giant(rows: Rows, weighting: str, mapper: Mapper) -> GroupAucs:
    """A group too large for one part is ranked as a table of its own."""
    weights, share = np.zeros(2), np.zeros(1)
    for part in rows.parts():
        weights += class_weights(part.columns)
        share += totals(part.columns.get("share"), part.columns.get("weight"), None)
    scoring = ScoreColumns(["score", "positive", "weight"], dict, weights[0], weights[1])
    auc = np.array([rank(rows, scoring, SweepRequest([METRICS["auc"]]), mapper).value(METRICS["auc"])])
    rule = share if "share" in part.columns else weighting
    return weighed_groups(part.columns["group"][:1], auc, weights[:1], weights[1:], rule)


def total_groups(rows: Rows, model: ModelColumns, blocks: Callable[[Ints], Blocks], mapper: Mapper) -> GroupTotals:
    """One model's AUC in every group."""

    def build(part: RowBlock) -> Arrays:
        kept = {name: part.columns[name] for name in ("group", "share") if name in part.columns}
        return model.ranked(1, part.columns) | kept

    weighting = model.settings.group_weight if isinstance(model.settings.group_weight, str) else "rows"
    ranges = rows.ranges("group", build, [*model.needs, "share"])
    parts = (part for held in ranges if held.fits for part in held.parts())
    found = mapper(partial(_of_whole_groups, weighting, blocks), parts)
    giants = [_totals(_giant(held, weighting, mapper), blocks) for held in ranges if not held.fits]
    total: GroupTotals = reduce(GroupTotals.__add__, chain(giants, found))
    for held in ranges:
        held.discard()
    return total
