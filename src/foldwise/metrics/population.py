"""The population stability index: its edges, its bins and its sum."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import InputError, UndefinedMetricWarning
from foldwise.core.options import kinds
from foldwise.core.words import say
from foldwise.data.cells.labels import unite
from foldwise.data.reader import read_table
from foldwise.data.table import Table

DEFAULT_BINS = 10
# Added to every count of both samples when a bin is empty in one.
SMOOTHING_ROWS = 0.5
GLANCE_ROWS = 10_000


def checked_bins(bins: Any, edges: Any) -> tuple[int, tuple[float, ...] | None]:
    """The number of bins and the user's own edges, sorted, from numbers or from the command's text."""
    if edges is None:
        return DEFAULT_BINS if bins is None else kinds.whole(2, kinds.MOST_BINS).check("bins", bins), None
    if bins is not None:
        raise InputError(say("drift.bins_and_edges"))
    inner = kinds.EDGES.check("edges", edges)
    return len(inner) + 1, inner


@dataclass
class Mass:
    """The total weight of some rows, and what one row's worth of it is."""

    total: float = 0.0
    least: float = math.inf
    whole: bool = True

    def add(self, rows: int, weight: Floats | None) -> None:
        """Take in more rows, whose weights are positive."""
        if rows:
            self.total += rows if weight is None else float(weight.sum())
            self.least = min(self.least, 1.0 if weight is None else float(weight.min()))
            self.whole = self.whole and (weight is None or bool((weight == np.floor(weight)).all()))

    def ranks(self, bins: int) -> tuple[Floats, Floats]:
        """The cumulative weights of the values on each side of each inner quantile, and its place between them.

        Whole weights count as repeats of a row. Others count in units of the least, so that their scale is immaterial.
        """
        unit = 1.0 if self.whole else max(self.least, self.total * 2.0**-40)
        below, rest = np.divmod(np.arange(1, bins) * (round(self.total / unit, 6) - 1), bins)
        # Aiming at the middle of a unit keeps rounding in the sums from mattering.
        return (np.stack([below, below + (rest > 0)]) + 0.5).ravel() * unit, rest / bins


def values_at(values: Floats, weight: Floats | None, ranks: Floats) -> Floats:
    """For each rank, the least value at which the cumulative weight passes it."""
    if weight is None:
        return np.sort(values)[np.clip(ranks.astype(np.int64), 0, len(values) - 1)]
    order = np.argsort(values, kind="stable")
    return values[order[np.minimum(np.searchsorted(np.cumsum(weight[order]), ranks, side="right"), len(order) - 1)]]


def edges_between(neighbours: Floats, fractions: Floats) -> Floats:
    """Edges by linear interpolation between the values at `Mass.ranks`.

    A value that is the edge of several quantiles gets a bin to itself, through a second edge at the float below it.
    """
    low, high = neighbours.reshape(2, -1)
    half_step = fractions * (high / 2 - low / 2)  # In halves, since the whole step may overflow.
    edges = 2 * (low / 2 + half_step)
    # Rounding must not move the upper neighbour into the lower bin.
    distinct, repeats = np.unique(np.clip(edges, low, np.nextafter(high, low)) + 0.0, return_counts=True)
    return np.union1d(distinct, np.nextafter(distinct[repeats > 1], -np.inf))


def coarsest_floats(columns: Iterable[tuple[Table, str, Floats]]) -> type[np.floating[Any]]:
    """The narrowest type of float that any of these columns, given with their numbers, has been stored in.

    As a float32, 3.1 is 3.0999999: across an edge from the 3.1 of a text file, unless both are rounded alike. A column
    that was float32 once still shows it after it was widened, since every value fits a float32 exactly.
    """
    widths = [64]
    for table, name, numbers in columns:
        in_matrix = table.matrix is not None and name in table.matrix_names
        stored = (table.take([]).frame if in_matrix else table.cells).get_column(name).dtype
        first = numbers[:GLANCE_ROWS][~np.isnan(numbers[:GLANCE_ROWS])]
        # Whole numbers, halves and quarters fit any float, and show nothing.
        widened = (first % 2.0**-8).any() and np.array_equal(first, rounded_to(np.float32, first))
        widths.append(16 if stored == pl.Float16 else 32 if stored == pl.Float32 or widened else 64)
    return np.float16 if 16 in widths else np.float32 if 32 in widths else np.float64


def rounded_to(precision: type[np.floating[Any]], values: Floats) -> Floats:
    """The values as that type of float holds them. Those too large for it stay as they are."""
    if precision is np.float64:
        return values
    with np.errstate(over="ignore"):
        rounded = values.astype(precision).astype(np.float64)
    return np.where(np.isinf(rounded), values, rounded)


def share_one_bin(reference: Floats, current: Floats, least: float, greatest: float) -> bool:
    """Whether differing values all fall in one interval, so that no shift among them could show.

    The samples are given as their weights in the bins of `bin_codes`.
    """
    used = np.flatnonzero(reference[1:] + current[1:]) + 1
    return bool(least < greatest and len(used) == 1 and reference[used[0]] and current[used[0]])


def present(values: Floats, weight: Floats | None) -> tuple[Floats, Floats | None]:
    """The values that are not missing and have some weight, and their weights."""
    kept = ~np.isnan(values) if weight is None else ~np.isnan(values) & (weight > 0)
    return (values, weight) if kept.all() else (values[kept], None if weight is None else weight[kept])


def quantile_edges(values: Floats, weight: Floats | None, bins: int) -> Floats:
    """The inner quantiles of a reference sample.

    >>> quantile_edges(np.array([1.0, 2, 3, 4, np.nan]), None, 2).tolist()
    [2.5]
    """
    values, weight = present(values, weight)
    if not len(values):
        return np.empty(0)
    mass = Mass()
    mass.add(len(values), weight)
    ranks, fractions = mass.ranks(bins)
    return edges_between(values_at(values, weight, ranks), fractions)


def bin_codes(values: Floats, edges: Floats) -> Ints:
    """Each value's bin: 0 if it is missing, then the intervals, which are closed on the right."""
    if len(edges) > 32:
        return np.where(np.isnan(values), 0, np.searchsorted(edges, values) + 1)
    # For a few edges, comparing with each is several times as fast as a search.
    codes: Ints = (values == values).astype(np.int8)
    for edge in edges:
        codes += values > edge
    return codes


def index_terms(reference: Floats, current: Floats, rows: tuple[float, float]) -> tuple[Floats, bool]:
    """Each bin's part of the index, from the weights in bins that are not empty in both, and whether 0.5 was added."""
    shares = [weights / weights.sum() for weights in (reference, current)]
    smoothed = not (shares[0].all() and shares[1].all())
    if smoothed:
        pairs = zip(shares, rows, strict=True)
        shares = [(share * count + SMOOTHING_ROWS) / (count + SMOOTHING_ROWS * len(share)) for share, count in pairs]
    return (shares[0] - shares[1]) * (np.log(shares[0]) - np.log(shares[1])), smoothed


def psi(
    reference: Any,
    current: Any,
    bins: int | None = None,
    *,
    edges: Any = None,
    categorical: bool = False,
    reference_weight: Any = None,
    current_weight: Any = None,
) -> float:
    """The population stability index of two samples of numbers, dates or text.

    Numbers are cut at `edges`, or at the reference's quantiles into `bins` (10) bins closed on the right; a value
    that is the edge of several has a bin to itself. Text has a bin for each level, and missing values have their own.
    If a bin is empty in one sample, half a row is added to all. If differing values share a single bin, it is NaN.

    >>> round(psi([1, 2, 3, 4], [2, 5, 6, 9], bins=2), 4)
    0.2747
    """
    count, given = checked_bins(bins, edges)
    tables, weights = [], []
    for name, values, weight in (("reference", reference, reference_weight), ("current", current, current_weight)):
        table = read_table(None).with_array(name, values)
        tables.append((table, name))
        weights.append(None if weight is None else table.with_array("weight", weight).weights("weight"))
    columns = [table.column(name) for table, name in tables]
    kinds = ("category" if categorical else column.kind() for column in columns if not column.is_empty())
    kind = next(kinds, "number")
    if given is not None and kind != "number":
        raise InputError(say("drift.edges_unused"))
    if kind == "category":
        codes = [labels.codes + 1 for labels in unite(*(table.labels(name) for table, name in tables))]
    else:
        samples = [column.days() if kind == "date" else column.numbers() for column in columns]
        precision = coarsest_floats((*pair, values) for pair, values in zip(tables, samples, strict=True))
        precision = precision if kind == "number" else np.float64
        samples = [rounded_to(precision, values) for values in samples]
        cuts = (
            quantile_edges(samples[0], weights[0], count) if given is None else rounded_to(precision, np.array(given))
        )
        codes = [bin_codes(values, cuts) for values in samples]
    n, m = (len(c) if w is None else int(np.count_nonzero(w)) for c, w in zip(codes, weights, strict=True))
    if not (n and m):
        warnings.warn(say("drift.no_rows"), UndefinedMetricWarning, stacklevel=2)
        return math.nan
    size = 1 + max(int(side.max()) for side in codes)
    counts = np.array([np.bincount(c, w, size) for c, w in zip(codes, weights, strict=True)], dtype=np.float64)
    if kind != "category":
        values = np.concatenate([present(*side)[0] for side in zip(samples, weights, strict=True)])
        if share_one_bin(counts[0], counts[1], values.min(initial=np.inf), values.max(initial=-np.inf)):
            warnings.warn(say("drift.one_bin_reason"), UndefinedMetricWarning, stacklevel=2)
            return math.nan
    counts = counts[:, counts.any(axis=0)]
    return math.fsum(index_terms(counts[0], counts[1], (n, m))[0])
