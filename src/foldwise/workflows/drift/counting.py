"""The passes over the rows: those that find the reference's edges, then one over each sample that fills the bins."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.cells.dates import parse_dates
from foldwise.data.cells.labels import Labels
from foldwise.data.cells.spelling import quoted
from foldwise.data.digest import Digest
from foldwise.data.frames import as_series
from foldwise.metrics.population import bin_codes, present, quantile_edges
from foldwise.workflows.drift.quantiles import EdgeSearch
from foldwise.workflows.drift.sides import MEMORY_SHARE, Batch, DriftSample, Paired
from foldwise.workflows.drift.stability import MISSING
from foldwise.workflows.drift.tallies import BinWeights, Spellings

MAX_LEVELS = 10_000
MAX_PERIODS = 1000
# All columns' bins at all levels of --by.
MAX_CELLS = 1_000_000
# A value held for the quantiles: itself and its weight, and their copies while they are ordered.
BYTES_A_VALUE = 56


def find_edges(reference: DriftSample, columns: Sequence[Paired], bins: int, memory: int) -> dict[str, Floats]:
    """The reference's quantiles of each column."""
    if not columns:
        return {}
    if not reference.streamed:
        (batch,) = reference.batches([])
        return {c.name: quantile_edges(c.values(reference, batch), batch.weight, bins) for c in columns}
    capacity = int(memory * MEMORY_SHARE / (BYTES_A_VALUE * len(columns)))
    searches = {column.name: EdgeSearch(bins, capacity) for column in columns}
    while unfinished := [column for column in columns if searches[column.name].edges is None]:
        for batch in reference.batches([column.spelt[reference] for column in unfinished]):
            for column in unfinished:
                searches[column.name].add(column.values(reference, batch), batch.weight)
        for column in unfinished:
            searches[column.name].end_pass()
    return {name: search.edges for name, search in searches.items() if search.edges is not None}


class ColumnCounter:
    """One column's tallies in both samples. It has `edges`, or else a bin for each of its `spellings`."""

    def __init__(self, column: Paired, edges: Floats | None) -> None:
        self.column, self.edges = column, edges
        self.tallies = {side: BinWeights() for side in column.spelt}
        self.spellings = Spellings()
        self.overflowed = False
        self.least, self.greatest = math.inf, -math.inf

    @property
    def size(self) -> int:
        """The number of bins so far."""
        return 0 if self.overflowed else len(self.spellings) + 1 if self.edges is None else len(self.edges) + 2

    def codes(self, side: DriftSample, batch: Batch) -> Ints | None:
        """Each row's bin; None for a column with too many levels."""
        if self.edges is not None:
            values = self.column.values(side, batch)
            if self.least >= self.greatest and len(counted := present(values, batch.weight)[0]):
                self.least, self.greatest = min(self.least, counted.min()), max(self.greatest, counted.max())
            return bin_codes(values, self.edges)
        if self.overflowed:
            return None
        codes = self.spellings.codes(batch.table.column(self.column.spelt[side]).cells, MAX_LEVELS)
        self.overflowed = codes is None
        return codes


class SampleCounter:
    """One pass over a sample. By level of `--by`, it sums the rows that have weight, and their squared weights."""

    def __init__(self, side: DriftSample, counters: Sequence[ColumnCounter]) -> None:
        self.periods, self.rows, self.squares, self.digest = Spellings(), BinWeights(), BinWeights(), Digest()
        for batch in side.batches([counter.column.spelt[side] for counter in counters]):
            levels = self._add_rows(batch)
            for counter in counters:
                if (codes := counter.codes(side, batch)) is None:
                    continue
                if levels is not None and (len(self.periods) + 1) * sum(each.size for each in counters) > MAX_CELLS:
                    raise InputError(say("drift.too_many_cells", limit=MAX_CELLS))
                counter.tallies[side].add(levels, codes, batch.weight)
            self._fingerprint(batch, [counter.column.spelt[side] for counter in counters])

    def _add_rows(self, batch: Batch) -> Ints | None:
        levels = None
        if batch.by is not None and (levels := self.periods.codes(batch.by.cells, MAX_PERIODS)) is None:
            raise InputError(say("drift.too_many_periods", column=quoted(batch.by.name), limit=MAX_PERIODS))
        one_bin = np.zeros(len(batch.table), np.int8)
        self.rows.add(levels, one_bin, None if batch.weight is None else np.sign(batch.weight))
        self.squares.add(levels, one_bin, None if batch.weight is None else np.square(batch.weight))
        return levels

    def _fingerprint(self, batch: Batch, names: Sequence[str]) -> None:
        cells = [batch.table.column(name).cells.alias(f"column {name}") for name in names]
        weight = [] if batch.weight is None else [as_series("weight", batch.weight)]
        self.digest.add([*cells, *weight, *([] if batch.by is None else [batch.by.cells.alias("by")])])

    def levels(self) -> tuple[list[str], Ints]:
        """The levels of `--by` in order, that of the missing values last, and the level of each spelling."""
        labels = self.periods.labels()
        order = _chronological(labels)
        return [*(labels.names[i] for i in order), MISSING.label], np.append(np.argsort(order), len(order))[
            labels.codes
        ]


def _chronological(labels: Labels) -> Ints:
    days = parse_dates(pl.Series(labels.names, dtype=pl.String))
    are_dates = days.doubt is None and not np.isnan(days.values).any()
    return np.argsort(days.values, kind="stable") if are_dates else np.arange(len(labels.names))
