"""Exact quantiles of more values than fit in memory, by going through them a few times.

Passes alternate. A sampling pass keeps the values that could still be a quantile, thinned evenly if there are too
many; if none had to be thinned out, sorting them gives the answer. Otherwise some of the sampled values become cuts,
and a weighing pass sums the weight at each cut and in each gap between cuts. That shows the cut or gap in which each
quantile lies, and the next sampling pass looks only in those gaps.
"""

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.metrics.population import Mass, bin_codes, edges_between, present, values_at

LEAST_CAPACITY = 16
# With 32 cuts for each quantile sought, two passes leave about one value in 32 to look at again.
CUTS_A_RANK = 32


class EdgeSearch:
    """Give `add` every batch and then call `end_pass`, until `edges` is set. At most `capacity` values are held."""

    def __init__(self, bins: int, capacity: int) -> None:
        self.edges: Floats | None = None
        self._bins, self._capacity = bins, max(capacity, LEAST_CAPACITY)
        self._mass = Mass()
        # A rank is the weight below a sought value, counting only the gaps still searched. `_found` is NaN until then.
        self._ranks = self._fractions = self._found = np.empty(0)
        # The gaps still searched, as pairs of ends of intervals closed on the right. None means everywhere.
        self._gaps: Floats | None = None
        self._cuts: Floats | None = None
        self._sums = np.empty(0)
        self._kept: list[tuple[Floats, Floats | None]] = []
        self._held, self._seen, self._stride = 0, 0, 1

    def add(self, values: Floats, weight: Floats | None) -> None:
        """Take in the next batch of this pass."""
        values, weight = present(values, weight)
        if self._gaps is not None:
            inside = bin_codes(values, self._gaps) & 1 == 0
            values, weight = values[inside], None if weight is None else weight[inside]
        if self._cuts is not None:
            self._sums += _weigh(values, weight, self._cuts)
            return
        if self._gaps is None:
            self._mass.add(len(values), weight)
        self._keep(values, weight)

    def _keep(self, values: Floats, weight: Floats | None) -> None:
        picked = slice(-self._seen % self._stride, None, self._stride)
        self._seen += len(values)
        self._kept.append((values[picked].copy(), weight.copy() if weight is not None and self._stride == 1 else None))
        self._held += len(self._kept[-1][0])
        while self._held > self._capacity:
            # Once thinned, the sample serves only to choose cuts, so it can be small.
            self._stride *= 8
            self._kept = [(np.concatenate([part for part, _ in self._kept])[::8].copy(), None)]
            self._held = len(self._kept[0][0])

    def end_pass(self) -> None:
        """Narrow the search by what this pass has shown, and set `edges` if all quantiles are found."""
        if self._cuts is not None:
            self._narrow(self._cuts)
        elif self._seen:
            self._use_sample()
        if not np.isnan(self._found).any():
            self.edges = edges_between(self._found, self._fractions) if len(self._found) else np.empty(0)

    def _use_sample(self) -> None:
        if self._gaps is None:
            self._ranks, self._fractions = self._mass.ranks(self._bins)
            self._found = np.full(len(self._ranks), np.nan)
        sought = np.isnan(self._found)
        values = np.concatenate([part for part, _ in self._kept])
        if self._stride == 1:
            weights = [weight for _, weight in self._kept if weight is not None]
            self._found[sought] = values_at(values, np.concatenate(weights) if weights else None, self._ranks[sought])
        else:
            self._cuts = np.unique(np.sort(values)[:: max(1, len(values) // (CUTS_A_RANK * int(sought.sum())))])
            self._sums = np.zeros(2 * len(self._cuts) + 1)
        self._kept, self._held, self._seen, self._stride = [], 0, 0, 1

    def _narrow(self, cuts: Floats) -> None:
        """After a weighing pass: settle the ranks that fall on a cut, and keep the gaps that hold the others.

        In `_sums`, entry 2i is the gap below cut i, and entry 2i + 1 is that cut itself.
        """
        sought = np.flatnonzero(np.isnan(self._found))
        through = np.cumsum(self._sums)
        cells = np.minimum(np.searchsorted(through, self._ranks[sought], side="right"), np.flatnonzero(self._sums)[-1])
        at_cut = cells % 2 == 1
        self._found[sought[at_cut]] = cuts[cells[at_cut] // 2]
        open_cells = np.unique(cells[~at_cut])
        settled = self._sums.copy()
        settled[open_cells] = 0
        self._ranks[sought] -= np.cumsum(settled)[cells]
        self._gaps = self._within_gaps(np.concatenate([[-np.inf], cuts, [np.inf]]), open_cells // 2)
        self._cuts = None

    def _within_gaps(self, bounds: Floats, chosen: Ints) -> Floats:
        """The ends of the chosen gaps between `bounds`, less what an earlier round has ruled out."""
        ends = np.column_stack([bounds[chosen], np.nextafter(bounds[chosen + 1], -np.inf)]).ravel()
        if self._gaps is None:
            return ends
        both = np.unique(np.concatenate([ends, self._gaps]))
        # Each piece between neighbouring ends is represented by its upper end.
        inside = (np.searchsorted(ends, both[1:]) % 2 == 1) & (np.searchsorted(self._gaps, both[1:]) % 2 == 1)
        return np.column_stack([both[:-1][inside], both[1:][inside]]).ravel()


def _weigh(values: Floats, weight: Floats | None, cuts: Floats) -> Floats:
    """The weight below the first cut, at it, between it and the second, and so on."""
    bounds = np.column_stack([np.nextafter(cuts, -np.inf), cuts]).ravel()
    if weight is None:
        return np.diff(np.searchsorted(np.sort(values), bounds, side="right"), prepend=0, append=len(values)) * 1.0
    return np.bincount(np.searchsorted(bounds, values), weight, len(bounds) + 1).astype(np.float64)
