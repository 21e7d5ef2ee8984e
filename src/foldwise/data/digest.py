"""A fingerprint of a table's cells, the same however its rows were cut into batches."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foldwise.core.threads import map_threads
from foldwise.data.cells.distinct import anonymous

SLICE_CELLS = 1 << 20
# Below this, a call into Polars costs more than joining the text in Python.
FEW_CELLS = 2000


class Digest:
    """SHA-256 of each column's values and of where its nulls are."""

    def __init__(self) -> None:
        self._parts: dict[tuple[str, str], Any] = defaultdict(hashlib.sha256)
        self._rows: dict[str, int] = defaultdict(int)

    def add(self, columns: Iterable[pl.Series], matrix: NDArray[Any] | None = None) -> None:
        """Take in the next rows."""
        if matrix is not None:
            step = max(1, SLICE_CELLS // matrix.shape[1])
            part = self._parts["", f"{matrix.dtype} x {matrix.shape[1]}"]
            for start in range(0, len(matrix), step):
                part.update(np.ascontiguousarray(matrix[start : start + step]))
        series = list(columns)
        if series and len(series[0]) >= SLICE_CELLS // 8:
            map_threads(self._add_column, series)
        else:
            for column in series:
                self._add_column(column)

    def _add_column(self, column: pl.Series) -> None:
        values, nulls = self._parts[column.name, str(column.dtype)], self._parts[column.name, "nulls"]
        for start in range(0, len(column), SLICE_CELLS):
            cells = anonymous(column).slice(start, SLICE_CELLS)
            before = self._rows[column.name]
            self._rows[column.name] += len(cells)
            if cells.null_count():
                nulls.update(np.flatnonzero(cells.is_null().to_numpy()) + before)
                cells = cells.drop_nulls()
            values.update(_content(cells))

    def text(self) -> str:
        """The fingerprint of all rows so far, in hexadecimal."""
        parts = sorted((key, part.hexdigest()) for key, part in self._parts.items())
        return hashlib.sha256(repr(parts).encode()).hexdigest()


def _content(cells: pl.Series) -> Any:
    if cells.is_empty():
        return b""
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        return "".join(f"{cell!r}\x1f" for cell in cells.to_list()).encode(errors="replace")
    if cells.dtype == pl.String and len(cells) < FEW_CELLS:
        return ("\x1f".join(cells.to_list()) + "\x1f").encode()
    if cells.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Decimal, pl.Int128):
        return cells.cast(pl.String).str.join("\x1f").cast(pl.Binary).item() + b"\x1f"
    return np.ascontiguousarray((cells.to_physical() if cells.dtype.is_temporal() else cells).to_numpy())
