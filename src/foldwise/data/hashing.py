"""A number for each row that is the same for equal rows, in every release: saved runs hold such numbers."""

import zlib
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from foldwise.core.arrays import Floats
from foldwise.data.cells.columns import Column
from foldwise.data.cells.labels import missing_labels, spellings_of
from foldwise.data.cells.spelling import label_keys
from foldwise.data.table import Table

Hashes = NDArray[np.uint64]

TILE_CELLS = 2**16


def mixed(values: Hashes) -> Hashes:
    """The output function of Steele, Lea and Flood's SplitMix64, under which each bit moves all others."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def matrix_hashes(X: Floats, columns: NDArray[np.bool_]) -> Hashes:
    """Of some `columns` of each row. Numbers count to seven digits, so that a float32 copy has the same hash."""
    return mixed(_sums(X, _keys(X.shape[1]) * columns.astype(np.uint64)))


def _keys(count: int) -> Hashes:
    return mixed(np.arange(count, dtype=np.uint64)) | np.uint64(1)


def _sums(X: Floats, keys: Hashes) -> Hashes:
    sums, step = np.empty(len(X), np.uint64), max(1, TILE_CELLS // X.shape[1])
    for start in range(0, len(X), step):
        sums[start : start + step] = _bits(np.asarray(X[start : start + step])) @ keys
    return sums


def _bits(values: Floats) -> Hashes:
    with np.errstate(over="ignore"):
        short = values.astype(np.float32) + np.float32(0)  # Adding 0 turns -0 into 0.
    short[np.isnan(short)] = np.nan
    return short.view(np.uint32).astype(np.uint64)


def cell_hashes(column: Column, kind: str) -> Hashes:
    """Of a column that is read as `kind`: number, date, or else labels."""
    if kind == "number":
        return _bits(column.numbers())
    if kind == "date":
        return np.nan_to_num(np.round(column.days() * 86_400), nan=-(2.0**62)).astype(np.int64).view(np.uint64)
    _, text, codes = spellings_of(column.cells)
    keys = label_keys(text).replace({"true": "1", "false": "0"}).set(missing_labels(text, text), "")
    return np.array([*(zlib.crc32(key.encode()) for key in keys.fill_null("").to_list()), 0], dtype=np.uint64)[codes]


def row_hashes(table: Table, kinds: Mapping[str, str]) -> Hashes:
    """Of these columns, in this order, each read as its kind."""
    sums, in_matrix = np.zeros(len(table), np.uint64), np.zeros(len(table.matrix_names), np.uint64)
    for key, (name, kind) in zip(_keys(len(kinds)), kinds.items(), strict=True):
        if name in table.matrix_names and kind == "number" and not table.na:  # An array is far quicker read by rows.
            in_matrix[table.matrix_names[name]] = key
        else:
            sums += cell_hashes(table.column(name), kind) * key
    if table.matrix is not None and len(used := np.flatnonzero(in_matrix)):
        sums += _sums(table.matrix[:, : used[-1] + 1], in_matrix[: used[-1] + 1])
    return mixed(sums)
