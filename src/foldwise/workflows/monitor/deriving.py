"""The cells that a sample's derived columns are made from, so that those can follow a column that is put back."""

from dataclasses import replace

import polars as pl

from foldwise.core.arrays import Floats, Ints
from foldwise.data.derived import needed_by, raw_names, with_derived
from foldwise.data.frames import frame_of
from foldwise.data.reader import read_table
from foldwise.data.schema import Schema
from foldwise.data.table import Table


class Sources:
    """Holds those cells for the rows of a sample, in its order."""

    def __init__(self, schema: Schema) -> None:
        self._schema, self._names = schema, raw_names([each.name for each in schema.derived], schema.derived)
        self._cells, self._rows = pl.DataFrame(), pl.Series(dtype=pl.Int64)

    def add(self, table: Table, rows: Ints, sampled: Ints) -> None:
        """Take in a batch, whose `rows` are numbered, and keep only the rows that are now `sampled`."""
        if self._names:
            cells = frame_of([table.column(name).cells.alias(name) for name in self._names])
            numbers = pl.concat([self._rows, pl.Series(rows, dtype=pl.Int64)])
            kept = numbers.is_in(pl.Series(sampled, dtype=pl.Int64).implode())
            self._cells = pl.concat([self._cells, cells], how="diagonal_relaxed").filter(kept)
            self._rows = numbers.filter(kept)

    def follow(self, X: Floats, places: Ints, changed: int) -> None:
        """`X` holds the sample's rows at these `places`. Compute again what comes from the `changed` feature."""
        schema, source = self._schema, self._schema.features[changed]
        followers = [
            (j, feature)
            for j, feature in enumerate(schema.features)
            if any(o.name == source.name for each in needed_by([feature.name], schema.derived) for o in each.operands)
        ]
        if not followers:
            return
        from foldwise.data.expressions import instants  # The parser is slow to load.

        values = Schema((source,)).decode(X[:, [changed]])
        values = values.select(instants(pl.first())) if source.kind == "date" else values
        table = read_table(self._cells[places]).with_array(source.name, values.to_series())
        table = with_derived(replace(table, computed=frozenset([source.name])), schema.derived)
        for j, feature in followers:
            X[:, j] = feature.encode(table.column(feature.name))
