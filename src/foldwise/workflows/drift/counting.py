"""The passes over the rows: those that find the reference's edges, then one over each sample that fills the bins."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.cells.columns import Kind
from foldwise.data.digest import Digest
from foldwise.data.frames import as_series
from foldwise.metrics.population import bin_codes, present, quantile_edges
from foldwise.workflows.drift.levels import DriftLevels
from foldwise.workflows.drift.quantiles import EdgeSearch
from foldwise.workflows.drift.samples import MEMORY_SHARE, Batch, DriftSample, Paired, Spellings, padded

MAX_LEVELS = 10_000
# All columns' bins at all levels of --by.
MAX_CELLS = 1_000_000
# A value held for the quantiles: itself and its weight, and their copies while they are ordered.
BYTES_A_VALUE = 56
# So many of a column's first values are kept, to tell an identifier by.
FIRST_VALUES = 2000


@dataclass(frozen=True)
class Edges:
    """A column's edges in the whole reference and, where levels are compared with themselves, in each level of it."""

    whole: Floats
    by_level: Sequence[Floats] = ()


def find_edges(
    reference: DriftSample, columns: Sequence[Paired], bins: int, memory: int, levels: DriftLevels | None
) -> dict[str, Edges]:
    """The reference's quantiles of each column, and those of each of the `levels`."""
    if not columns:
        return {}
    if reference.streamed:
        found = _edges_in_passes(reference, columns, bins, memory, levels)
    else:
        (batch,) = reference.batches([])
        parts = _whole_and_levels(batch, levels)
        found = [[quantile_edges(*part, bins) for part in _split(c, reference, batch, parts)] for c in columns]
    return {column.name: Edges(edges[0], edges[1:]) for column, edges in zip(columns, found, strict=True)}


def _edges_in_passes(
    reference: DriftSample, columns: Sequence[Paired], bins: int, memory: int, levels: DriftLevels | None
) -> list[list[Floats]]:
    capacity = int(memory * MEMORY_SHARE / (BYTES_A_VALUE * len(columns)))
    capacities = (
        [capacity] if levels is None else [capacity // 2, *(capacity // (2 * len(levels.names)) for _ in levels.names)]
    )
    searches = {column.name: [EdgeSearch(bins, most) for most in capacities] for column in columns}
    while unfinished := [c for c in columns if any(search.edges is None for search in searches[c.name])]:
        for batch in reference.batches([column.spelt[reference] for column in unfinished]):
            parts = _whole_and_levels(batch, levels)
            for column in unfinished:
                for search, part in zip(searches[column.name], _split(column, reference, batch, parts), strict=True):
                    if search.edges is None:
                        search.add(*part)
        for search in (search for column in unfinished for search in searches[column.name] if search.edges is None):
            search.end_pass()
    return [[search.edges for search in own if search.edges is not None] for own in searches.values()]


def _whole_and_levels(batch: Batch, levels: DriftLevels | None) -> list[Ints | slice]:
    if levels is None or batch.by is None:
        return [slice(None)]
    return [slice(None), *_rows_of_each(levels.codes(batch.by), len(levels.names))]


def _rows_of_each(level: Ints, count: int) -> list[Ints]:
    return np.split(np.argsort(level, kind="stable"), np.bincount(level, minlength=count).cumsum())[:count]


def _split(
    column: Paired, side: DriftSample, batch: Batch, parts: Sequence[Ints | slice]
) -> Iterator[tuple[Floats, Floats | None]]:
    values = column.values(side, batch)
    return ((values[rows], None if batch.weight is None else batch.weight[rows]) for rows in parts)


class BinWeights:
    """Weights summed by level and bin, in a table that grows as bins appear."""

    def __init__(self, levels: int) -> None:
        self.sums = np.zeros((levels, 1))

    def add(self, levels: Ints | None, bins: Ints, weight: Floats | None) -> None:
        """Add each row's weight to its level and bin."""
        height, width = len(self.sums), max(self.sums.shape[1], int(bins.max()) + 1)
        cells = bins if levels is None else levels * width + bins
        self.sums = padded(self.sums, height, width) + np.bincount(cells, weight, height * width).reshape(height, width)

    def merged(self, bins: Ints) -> Floats:
        """The sums, with column j moved to `bins[j]`."""
        result = np.zeros((len(self.sums), bins.max() + 1))
        np.add.at(result.T, bins[: self.sums.shape[1]], self.sums.T)
        return result

    def leading(self, count: int) -> Floats:
        """The sums in the first `count` bins."""
        return padded(self.sums[:, :count], len(self.sums), count)


class Sizes:
    """By level of `--by`: a sample's rows that have weight, and the sum of their squared weights."""

    def __init__(self, levels: int) -> None:
        self.rows, self.squares = np.zeros((2, levels))

    def add(self, rows: int, level: Ints | None, weight: Floats | None) -> None:
        """Take in so many rows."""
        level = np.zeros(rows, np.int8) if level is None else level
        given = np.bincount(level, minlength=len(self.rows))
        self.rows += given if weight is None else np.bincount(level, weight > 0, len(self.rows))
        self.squares += given if weight is None else np.bincount(level, np.square(weight), len(self.rows))


class Tallies:
    """What one sample holds in one column, by level of `--by`."""

    def __init__(self, sizes: Sizes) -> None:
        self.sizes, levels = sizes, len(sizes.rows)
        # In the bins of the whole reference, and in each level's own.
        self.common, self.own = BinWeights(levels), BinWeights(levels)
        # Of numbers and dates.
        self.least, self.greatest = np.full(levels, np.inf), np.full(levels, -np.inf)
        self.first_values, self.filled = np.empty(0), 0
        # Of text: the rows of each spelling, and whether there were too many spellings to count.
        self.uses, self.overflowed = np.zeros(1, np.int64), False

    def watch(self, values: Floats, level: Ints | None, weight: Floats | None) -> None:
        """Note the range of the values that count, and the first of them."""
        counted = ~np.isnan(values) if weight is None else ~np.isnan(values) & (weight > 0)
        values = values if counted.all() else values[counted]
        if level is None:
            self.least[0], self.greatest[0] = values.min(initial=self.least[0]), values.max(initial=self.greatest[0])
        else:
            np.minimum.at(self.least, level[counted], values)
            np.maximum.at(self.greatest, level[counted], values)
        self.first_values = np.append(self.first_values, values[: FIRST_VALUES - len(self.first_values)])
        self.filled += len(values)

    def extent(self, levels: slice = slice(None)) -> tuple[float, float]:
        """The least and the greatest value at these levels."""
        return float(self.least[levels].min()), float(self.greatest[levels].max())


@dataclass(eq=False)
class ColumnCounter:
    """One column's tallies in the reference, which is counted first, and in the current rows.

    It has `edges`, or else a bin for each of its `spellings`.
    """

    name: str
    kind: Kind
    edges: Edges | None
    before: Tallies
    after: Tallies
    spellings: Spellings = field(default_factory=Spellings)
    # The current values that lie above all of the reference's.
    beyond: int = 0

    @property
    def levels(self) -> int:
        return len(self.after.sizes.rows)

    @property
    def overflowed(self) -> bool:
        """Whether the column has too many levels to count."""
        return self.before.overflowed or self.after.overflowed

    @property
    def size(self) -> int:
        """The number of bins so far."""
        return 0 if self.overflowed else len(self.spellings) + 1 if self.edges is None else len(self.edges.whole) + 2

    def add_values(
        self, tallies: Tallies, values: Floats, weight: Floats | None, level: Ints | None, rows_of: Sequence[Ints] = ()
    ) -> None:
        """Count numbers or dates. `level` is each row's, and `rows_of` holds the rows of each level."""
        assert self.edges is not None
        tallies.watch(values, level, weight)
        tallies.common.add(level, bin_codes(values, self.edges.whole), weight)
        if tallies is self.after:
            self.beyond += int(np.count_nonzero(present(values, weight)[0] > self.before.extent()[1]))
        if self.edges.by_level:
            own = np.zeros(len(values), np.int64)
            for rows, edges in zip(rows_of, self.edges.by_level, strict=True):
                own[rows] = bin_codes(values[rows], edges)
            tallies.own.add(level, own, weight)

    def add_cells(
        self, tallies: Tallies, cells: pl.Series, weight: Floats | None, level: Ints | None, rows: Ints | None = None
    ) -> None:
        """Count text. A cell may stand for several `rows`, whose weight it then has."""
        if self.overflowed:
            return
        if (codes := self.spellings.codes(cells, MAX_LEVELS, rows)) is None:
            tallies.overflowed = True
            return
        size = len(self.spellings) + 1
        tallies.uses = padded(tallies.uses, size) + np.bincount(codes, rows, size).astype(np.int64)
        # Past the limit, the column either proves to be an identifier, or is refused.
        if self.levels * size <= MAX_CELLS:
            tallies.common.add(level, codes, weight)


def refuse_too_many_cells(counters: Sequence[ColumnCounter]) -> None:
    """Refuse more bins, over all levels of `--by`, than a result can hold."""
    if sum(counter.levels * counter.size for counter in counters if counter.levels > 1) > MAX_CELLS:
        raise InputError(say("drift.too_many_cells", limit=MAX_CELLS))


def count_sample(
    side: DriftSample, columns: Sequence[Paired], counters: Sequence[ColumnCounter], levels: DriftLevels | None
) -> str:
    """Fill the bins in one pass over a sample, and return its fingerprint."""
    digest, names = Digest(), [column.spelt[side] for column in columns]
    tallies = [counter.before if side.is_reference else counter.after for counter in counters]
    own_bins = any(counter.edges and counter.edges.by_level for counter in counters)
    for batch in side.batches(names):
        level = None if levels is None or batch.by is None else levels.codes(batch.by)
        tallies[0].sizes.add(len(batch.table), level, batch.weight)
        rows_of = _rows_of_each(level, counters[0].levels - 1) if level is not None and own_bins else []
        for column, counter, own in zip(columns, counters, tallies, strict=True):
            if counter.edges is None:
                counter.add_cells(own, batch.table.column(column.spelt[side]).cells, batch.weight, level)
            else:
                counter.add_values(own, column.values(side, batch), batch.weight, level, rows_of)
        fingerprint(digest, batch, names)
    return digest.text()


def fingerprint(digest: Digest, batch: Batch, names: Sequence[str]) -> None:
    """Add these columns of a batch, its weights and its levels."""
    cells = [batch.table.column(name).cells.alias(f"column {name}") for name in names]
    weight = [] if batch.weight is None else [as_series("weight", batch.weight)]
    digest.add([*cells, *weight, *([] if batch.by is None else [batch.by.cells.alias("by")])])
