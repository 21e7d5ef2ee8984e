"""The top-k metrics of all groups, a range of groups at a time, as sums that merge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain

import numpy as np
import polars as pl

from foldwise.core.arrays import Arrays, Ints
from foldwise.core.threads import map_threads
from foldwise.metrics.inference.rows import Mapper, ModelColumns, RowBlock, Rows
from foldwise.metrics.ranking.lists import Lists, has_whole_weights, listed_rows
from foldwise.metrics.ranking.ordering import cut
from foldwise.metrics.summaries import Blocks, Mean, mean_of
from foldwise.metrics.top_k import TopMetric

# Below every score, and above the mark that `Lists` puts on rows to pass over.
LAST_SCORE = np.finfo(np.float64).min


@dataclass(frozen=True)
class ListTotals:
    """Each metric's sums by block, and how many lists hold a relevant row and how many do not.

    `short` counts, for each k, the used lists of no more rows than that.
    """

    means: dict[str, Mean]
    used: int
    skipped: int
    short: dict[int, int]

    def __add__(self, other: "ListTotals") -> "ListTotals":
        return ListTotals(
            {name: mean + other.means[name] for name, mean in self.means.items()},
            self.used + other.used,
            self.skipped + other.skipped,
            {k: count + other.short[k] for k, count in self.short.items()},
        )


def _of_whole_groups(metrics: Sequence[TopMetric], blocks: Callable[[Ints], Blocks], columns: Arrays) -> ListTotals:
    depths = sorted({metric.k for metric in metrics})

    def of_range(rows: Arrays) -> ListTotals:
        lists = Lists(rows, depths[-1])
        owners, used = blocks(lists.group), len(lists.used)
        means = {metric.name: mean_of(metric.list_values(lists), None, owners) for metric in metrics}
        return ListTotals(means, used, lists.count - used, {k: int((lists.size <= k).sum()) for k in depths})

    return reduce(ListTotals.__add__, map_threads(of_range, cut(columns, "group")))


def _condensed(rows: Rows, depth: int) -> Arrays:
    """A group too large for one part, as few weighted rows with the same top-k values.

    Rows past the first `depth` scores need no order. Of relevances under the highest `depth`, only the sum counts.
    """
    score, gain, weight = pl.col("score"), pl.col("gain"), pl.col("weight")
    kept: list[pl.DataFrame] = []
    for part in rows.parts():
        new = pl.DataFrame({"weight": np.ones(part.size)} | part.columns).with_columns(gain.cast(pl.Float64).clip(0))
        both = pl.concat([*kept, new.select("group", score, gain, weight)])
        leads = score >= score.top_k(depth).min()
        grade = pl.when(gain >= gain.top_k(depth).min()).then(gain).otherwise(-gain.sign()).alias("grade")
        merged = both.group_by("group", pl.when(leads).then(score).otherwise(LAST_SCORE), grade, maintain_order=True)
        kept = [merged.agg((gain * weight).sum() / weight.sum(), weight.sum()).drop("grade")]
    return {column.name: column.to_numpy() for column in kept[0]}


def total_lists(
    rows: Rows, model: ModelColumns, metrics: Sequence[TopMetric], blocks: Callable[[Ints], Blocks], mapper: Mapper
) -> ListTotals | None:
    """One model's top-k metrics in every group. None if a weight is no whole number of places."""

    def build(part: RowBlock) -> Arrays:
        columns = part.columns
        return listed_rows(replace(model.sample(columns), group=columns["group"], draw=columns.get("draw")))

    if not all(has_whole_weights(part.columns.get("weight")) for part in rows.parts(["weight"])):
        return None
    ranges = rows.ranges("group", build, [*model.needs, "draw"])
    fitting = (part.columns for held in ranges if held.fits for part in held.parts())
    giants = (_condensed(held, max(metric.k for metric in metrics)) for held in ranges if not held.fits)
    total: ListTotals = reduce(
        ListTotals.__add__, mapper(partial(_of_whole_groups, metrics, blocks), chain(giants, fitting))
    )
    for held in ranges:
        held.discard()
    return total
