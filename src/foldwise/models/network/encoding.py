"""What a network sees: every column as a few numbers of modest size."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.models.predictor import Part
from foldwise.models.trees.derivations import Derivation


@dataclass(frozen=True)
class Encoding(Part, kind="network_encoding"):
    """The inputs are the ramps, the flags, and then each column of the `table` for every lookup in turn.

    Each reads a source: one of the numbers that are `derived` from dates and texts or, after those, a table's column.
    A ramp rises from 0 at `low` to 1 at `high`, and is `fill` for a missing value. A flag is 1 for its level, or for a
    missing value if that is NaN. Lookup `j` has the rows of `table` from `bounds[j]`: one for each level, then a
    missing value's and an unseen level's.
    """

    derived: tuple[Derivation, ...]
    ramp_source: Ints
    low: Floats
    high: Floats
    fill: Floats
    flag_source: Ints
    flag_level: Floats
    lookup_source: Ints
    bounds: Ints
    table: Floats

    def __post_init__(self) -> None:
        ramps = {array.shape for array in (self.ramp_source, self.low, self.high, self.fill)}
        if len(ramps) > 1 or self.flag_source.shape != self.flag_level.shape or not (self.low < self.high).all():
            raise ValueError("the network's ramps or flags are incomplete")
        lengths = np.diff(self.bounds)
        if lengths.shape != self.lookup_source.shape or (lengths < 2).any() or self.bounds[-1] != len(self.table):
            raise ValueError("the network's lookups do not match their table")

    @cached_property
    def owners(self) -> Ints:
        """For each input, the one column of the table that it is made from."""
        derived = [part.column for part in self.derived for _ in range(part.width)]
        sources = np.r_[self.ramp_source, self.flag_source, np.tile(self.lookup_source, self.table.shape[1])]
        return np.array([derived[j] if j < len(derived) else j - len(derived) for j in sources], dtype=np.int64)

    def apply(self, X: Floats) -> Floats:
        """Rows by inputs."""
        sources = sources_of(self.derived, X)
        looked_up = self.table[self.slots(sources)].transpose(0, 2, 1).reshape(len(X), self._looked_up)
        return np.hstack([self.ramps(sources), self.flags(sources), looked_up], dtype=np.float64)

    def ramps(self, sources: Floats) -> Floats:
        values = sources[:, self.ramp_source]
        along = (np.minimum(np.maximum(values, self.low), self.high) - self.low) / (self.high - self.low)
        return np.where(np.isnan(values), self.fill, along)

    def flags(self, sources: Floats) -> Floats:
        values = sources[:, self.flag_source]
        return np.asarray((values == self.flag_level) | (np.isnan(values) & np.isnan(self.flag_level)), dtype=float)

    def slots(self, sources: Floats) -> Ints:
        """Each lookup's row of the table."""
        codes, levels = sources[:, self.lookup_source], self.bounds[1:] - self.bounds[:-1] - 2
        own = np.where((codes >= 0) & (codes < levels), codes, levels + ~np.isnan(codes))
        return np.asarray(own.astype(np.int64) + self.bounds[:-1])

    @property
    def _looked_up(self) -> int:
        return len(self.lookup_source) * int(self.table.shape[1])


def sources_of(derived: tuple[Derivation, ...], X: Floats) -> Floats:
    return np.hstack([*(part.values(X) for part in derived), np.asarray(X)], dtype=np.float64)
