"""Rows on disk: a flat file for each column, of which one part is in memory at a time."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from foldwise.core.arrays import Arrays, Floats, Ints
from foldwise.metrics.inference.rows import HeldRows, RowBlock, Rows
from foldwise.metrics.ranking.ordering import chunks, deal_by_edges, range_edges, sampled_rows

# One pass deals rows into at most about this many ranges. Those still too large are dealt again.
MOST_RANGES = 512


class SpilledRows:
    """Lives in a new folder inside `root`, whose owner removes whatever is left."""

    def __init__(self, root: Path, part_rows: int, batches: Iterable[Arrays] = ()) -> None:
        self._root, self._part_rows = root, part_rows
        self._folder = Path(tempfile.mkdtemp(dir=root))
        self._types: dict[str, np.dtype[Any]] = {}
        self._rows = 0
        for columns in batches:
            self._append(columns)

    def __len__(self) -> int:
        return self._rows

    @property
    def fits(self) -> bool:
        return self._rows <= self._part_rows

    def _write(self, name: str, values: np.ndarray) -> None:
        with (self._folder / name).open("ab") as file:
            file.write(np.ascontiguousarray(values, self._types.setdefault(name, values.dtype)).data)

    def _append(self, columns: Arrays) -> None:
        if rows := RowBlock(0, columns).size:
            for name, values in columns.items():
                self._write(name, values)
            self._rows += rows

    def parts(self, names: Sequence[str] | None = None) -> Iterator[RowBlock]:
        types = {name: self._types[name] for name in names or self._types if name in self._types}
        for rows in chunks(self._rows, self._part_rows):
            # Read, not mapped: mapped pages would count against the process's memory.
            columns = {
                name: np.fromfile(self._folder / name, kind, rows.stop - rows.start, offset=rows.start * kind.itemsize)
                for name, kind in types.items()
            }
            yield RowBlock(rows.start, columns)

    def _dealt(self, batches: Iterable[Arrays], key: str, edges: np.ndarray) -> list["SpilledRows"]:
        ranges = [SpilledRows(self._root, self._part_rows) for _ in range(len(edges) + 1)]
        for columns in batches:
            for held, piece in zip(ranges, deal_by_edges(columns, key, edges), strict=True):
                held._append(piece)
        return ranges

    def _is_one_tie(self, key: str) -> bool:
        extremes = [(part.columns[key].min(), part.columns[key].max()) for part in self.parts([key])]
        return bool(np.min(extremes) == np.max(extremes))

    def ranges(self, key: str, build: Callable[[RowBlock], Arrays], names: Sequence[str]) -> list[Rows]:
        if self.fits:
            return [HeldRows(build(part)) for part in self.parts(names)]
        # Ranges are cut from a sample, so aim at half full.
        count = min(2 * self._rows // self._part_rows + 1, MOST_RANGES)
        picks, sampled = sampled_rows(self._rows, count), []
        for part in self.parts(names):
            here = picks[(picks >= part.start) & (picks < part.start + part.size)] - part.start
            sampled.append(build(RowBlock(0, {name: values[here] for name, values in part.columns.items()}))[key])
        found: list[Rows] = []
        for held in self._dealt(map(build, self.parts(names)), key, range_edges(np.concatenate(sampled), count)):
            if len(held) and (held.fits or held._is_one_tie(key)):
                found.append(held)
            else:
                found += held.ranges(key, lambda part: part.columns, ())
                held.discard()
        return found

    def split(self, code: str, count: int) -> list[Rows]:
        edges = np.arange(1, count, dtype=self._types[code])
        return list(self._dealt((part.columns for part in self.parts()), code, edges))

    def attach(self, name: str, pieces: Iterable[tuple[Ints, Floats]]) -> None:
        staged = SpilledRows(self._root, self._part_rows, ({"position": p, "value": v} for p, v in pieces))
        starts = np.arange(0, self._rows, self._part_rows)
        stretches = self._dealt((part.columns for part in staged.parts()), "position", starts[1:])
        staged.discard()
        for start, stretch in zip(starts, stretches, strict=True):
            (part,) = stretch.parts()
            values = np.empty(part.size)
            values[part.columns["position"] - start] = part.columns["value"]
            self._write(name, values)
            stretch.discard()

    def discard(self) -> None:
        shutil.rmtree(self._folder)
        self._rows = 0
