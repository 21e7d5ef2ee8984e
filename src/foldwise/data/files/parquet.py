"""A Parquet or Arrow file, whole or in slices."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from foldwise.data.files.paths import File
from foldwise.data.frames import any_zone, as_series, check_names, frame_of, needed, wanted_names
from foldwise.data.table import Source, Table

SAMPLE_ROWS = 1000
# Polars holds decimals of up to this many digits.
DECIMAL_DIGITS = 38


class Columnar:
    """The columns of a file that `hint` asks for. `rows` is read from its footer."""

    @any_zone()
    def __init__(self, file: File, hint: Iterable[object] | None) -> None:
        self._file = file
        with file.open() as stream:
            self._source = stream.read() if file.is_packed else file.path
        scan = pl.scan_ipc if file.kind == "arrow" else pl.scan_parquet
        self._scan = scan(self._source, glob=False, hive_partitioning=False)
        self._types = self._scan.collect_schema()
        check_names(self._types.names(), file.name)
        self._wanted = dict.fromkeys(wanted_names(self._types.names(), hint))
        self.rows: int = self._scan.select(pl.len()).collect().item()

    def slices(self, step: int, first: int = 0) -> Iterator[Table]:
        """The rows from `first` on, `step` at a time."""
        unread = tuple(name for name in self._types if name not in self._wanted)
        # By position, since Polars takes some names for patterns.
        wanted = {j: kind for j, (name, kind) in enumerate(self._types.items()) if name in self._wanted}
        for start in range(max(0, first), self.rows, step):
            rows = np.arange(start, min(start + step, self.rows))
            if any(isinstance(kind, pl.Decimal) and kind.precision > DECIMAL_DIGITS for kind in wanted.values()):
                with self._file.open() as stream:
                    whole = needed("pyarrow.dataset", self._file.name).ParquetFileFormat().make_fragment(stream)
                    columns = whole.take(rows, columns=list(self._wanted), use_threads=False).columns
            else:
                with any_zone():
                    columns = self._scan.select(pl.nth(list(wanted))).slice(start, step).collect().get_columns()
            cells = frame_of(map(as_series, self._wanted, columns))
            yield Table(cells, rows + 1, "file", (Source(self._file.name),), unread=unread)

    def row_bytes(self) -> float:
        """About what one row takes in memory."""
        return next((sample.row_bytes for sample in self.slices(SAMPLE_ROWS)), 8)
