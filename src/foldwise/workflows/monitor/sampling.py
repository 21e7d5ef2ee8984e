"""A random sample of rows that come in batches, which is the same however they are cut."""

import numpy as np

from foldwise.core.arrays import Arrays, Ints
from foldwise.data.texts import stacked_rows
from foldwise.metrics.inference.survey import scrambled


class Reservoir:
    """Holds at most so many rows, in their order: those whose keys have the least hashes."""

    def __init__(self, most: int) -> None:
        self.held: Arrays = {}
        self.rows = 0
        self._most, self._hashes = most, np.empty(0, np.uint64)

    def add(self, arrays: Arrays, keys: Ints | None = None) -> None:
        """Rows with one key, such as a group's, stay or go together. Without `keys`, each row has its own."""
        count = len(next(iter(arrays.values())))
        hashes = scrambled(self.rows + np.arange(count) if keys is None else keys, 0)
        self.rows += count
        both = np.concatenate([self._hashes, hashes])
        kept = np.zeros(len(both), bool)
        kept[np.argsort(both, kind="stable")[: self._most] if len(both) > self._most else slice(None)] = True
        old, new = np.split(kept, [len(self._hashes)])
        for name, values in arrays.items():
            parts = [*([self.held[name][old]] if name in self.held else []), values[new]]
            self.held[name] = stacked_rows(parts) if values.ndim == 2 else np.concatenate(parts)
        self._hashes = both[kept]
