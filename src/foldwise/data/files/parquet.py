"""A Parquet file, whole or in slices."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import polars as pl

from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.files.paths import File
from foldwise.data.frames import check_names, wanted_names

SAMPLE_ROWS = 1000
# Polars keeps a view of this many bytes for each string, beside its text.
STRING_VIEW_BYTES = 16


@contextmanager
def _scanning(file: File) -> Iterator[pl.LazyFrame]:
    try:
        yield pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(say("data.damaged", source=file.name, error=str(error).partition("\n")[0])) from None


def parquet_shape(file: File) -> tuple[list[str], int]:
    """The names and the number of rows, from the file's footer."""
    with _scanning(file) as scan:
        names, rows = scan.collect_schema().names(), scan.select(pl.len()).collect().item()
    check_names(names, file.name)
    return names, rows


def read_parquet(file: File, columns: Iterable[object] | None, start: int = 0, rows: int | None = None) -> pl.DataFrame:
    """Some columns of some rows."""
    with _scanning(file) as scan:
        names = scan.collect_schema().names()
        if columns is not None:
            wanted = set(wanted_names(names, columns))
            # By position, since Polars takes some names for patterns.
            scan = scan.select(pl.nth([j for j, name in enumerate(names) if name in wanted]))
        return scan.slice(start, rows).collect()


def row_bytes(frame: pl.DataFrame) -> float:
    """About what one row takes in memory, with its line number."""
    strings = sum(kind == pl.String for kind in frame.dtypes)
    return 8 + STRING_VIEW_BYTES * strings + frame.estimated_size() / max(1, len(frame))
