"""The user's rows, unchanged, and the checked arrays that are read from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.words import Text, listing, say
from foldwise.data.cells.columns import Column, Kind, Notation, usable_cells
from foldwise.data.cells.labels import Labels, read_labels
from foldwise.data.cells.spelling import is_unnamed, matching_names, quoted, resolve_name
from foldwise.data.digest import Digest
from foldwise.data.frames import as_series, frame_of, is_categorical

Origin = Literal["file", "pandas", "polars", "arrow", "numpy"]
# What stands in a sheet's cell for a formula that was saved without its value.
UNSAVED = "#FORMULA WITHOUT VALUE"
# Polars keeps a view of this many bytes for each string, beside its text.
STRING_VIEW_BYTES = 16


@dataclass(frozen=True)
class Source:
    """Where rows came from, and how they are written."""

    name: str | None = None
    # Text files have lines; the others have rows.
    unit: Literal["line", "row"] = "row"
    # Whether every cell was read as text, whatever it holds.
    untyped: bool = False
    decimal_hint: str | None = "."

    def place(self, line: int) -> Text:
        """A line of a file or a row of a frame, in words."""
        return say(f"data.{self.unit}_of" if self.name else "data.row", line=line, source=self.name)


@dataclass(frozen=True, eq=False)
class Table:
    """Columns are named as the user spells them: case and spacing are forgiven. Arrays returned may be read-only."""

    cells: pl.DataFrame
    # Each row's line in its file, or its position in a frame, from 1.
    lines: Ints
    origin: Origin
    sources: tuple[Source, ...] = (Source(),)
    # Each row's position in `sources`, if there are several.
    parts: Ints | None = None
    # A NumPy array of numbers stays as it is: its columns x0, x1... come before those of `cells`.
    matrix: NDArray[Any] | None = None
    # The caller's own pandas, Polars or Arrow frame, whole and with its own types. Our rows are its `lines - 1`.
    given: Any = field(default=None, repr=False)
    # The columns that were left unread, for suggesting a name.
    unread: tuple[str, ...] = ()
    # The columns of a frame that have a categorical type.
    coded: frozenset[str] = frozenset()
    # The columns that were derived from the others, and are none of the user's cells.
    computed: frozenset[str] = frozenset()
    na: tuple[str, ...] = ()
    styles: dict[str, Notation] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    _columns: dict[str, Column] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def matrix_names(self) -> dict[str, int]:
        return {} if self.matrix is None else {f"x{j}": j for j in range(self.matrix.shape[1])}

    @cached_property
    def _all_names(self) -> dict[str, None]:
        return dict.fromkeys([*self.matrix_names, *self.cells.columns])

    @property
    def names(self) -> list[str]:
        """The named columns. An unnamed index is in `frame` alone."""
        return [name for name in self._all_names if not is_unnamed(name)]

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The user's own cells: all strings for a text file or a sheet."""
        return self.cells if self.matrix is None else frame_of(map(self._cells_of, self._all_names))

    @property
    def row_bytes(self) -> float:
        """About what one row takes in memory, with its line number."""
        views = STRING_VIEW_BYTES * self.cells.dtypes.count(pl.String())
        return 8 + views + 8 * len(self.matrix_names) + self.cells.estimated_size() / max(1, len(self))

    @property
    def title(self) -> str:
        """What messages call this table."""
        return self.sources[0].name or say("data.the_table")

    def place(self, row: int) -> Text:
        """Where a row stands, such as "line 8 of scores.csv"."""
        return _place(self.sources, self.parts, self.lines, row)

    def has(self, name: str) -> bool:
        """Whether a column goes by this name."""
        return name in self._all_names or bool(matching_names(name, list(self._all_names)))

    def resolve(self, name: str) -> str:
        """The table's own spelling of a column's name."""
        names = self._all_names
        return name if name in names else resolve_name(str(name), [*names, *self.unread], self.title)

    def take(self, rows: Ints | Bools | Sequence[int]) -> "Table":
        """Only these rows, given by position or as a mask."""
        chosen = np.asarray(rows)
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.int64, copy=False)
        parts, matrix = (None if array is None else array[chosen] for array in (self.parts, self.matrix))
        cells = self.cells[chosen] if self.cells.width else self.cells
        return replace(self, cells=cells, lines=self.lines[chosen], parts=parts, matrix=matrix)

    def with_array(self, name: str, values: Any) -> "Table":
        """The table with one more column, or with new values in one that it has."""
        column = as_series(name, values)
        table = replace(self, coded=self.coded | {name} if is_categorical(values) else self.coded - {name})
        if not self._all_names and not self.unread:
            return replace(table, cells=column.to_frame(), lines=np.arange(1, len(column) + 1))
        if len(column) != len(self):
            raise InputError(say("data.lengths_differ", name=name, length=len(column), rows=len(self)))
        if name in self.matrix_names:
            return replace(table, cells=self.frame.with_columns(column), matrix=None)
        return replace(table, cells=self.cells.with_columns(column) if self.cells.width else column.to_frame())

    def with_na(self, codes: Sequence[str]) -> "Table":
        """The table with these codes for a missing value too."""
        return self if set(codes) <= set(self.na) else replace(self, na=tuple(dict.fromkeys([*self.na, *codes])))

    def codes_for(self, name: str) -> tuple[str, ...]:
        """A column's codes for missing. One written COLUMN=CODE is that column's alone; a derived one has no others."""
        pairs = (code.rpartition("=") for code in self.na)
        general = () if name in self.computed else self.na
        return *general, *(code for own, _, code in pairs if own and self.has(own) and self.resolve(own) == name)

    def _cells_of(self, name: str) -> pl.Series:
        if self.matrix is not None and name in self.matrix_names:
            return pl.Series(name, np.ascontiguousarray(self.matrix[:, self.matrix_names[name]]))
        return self.cells.get_column(name)

    def column(self, name: str) -> Column:
        """One column, ready to be read. Text is parsed once."""
        if (name := self.resolve(name)) in self._columns:
            return self._columns[name]
        hints = {source.decimal_hint for source in self.sources} - {None}
        # Not a bound method: a cycle would keep each batch in memory until the collector ran.
        place, style = partial(_place, self.sources, self.parts, self.lines), self.styles.setdefault(name, Notation())
        cells = usable_cells(self._cells_of(name), self.codes_for(name))
        column = Column(name, cells, place, style, hints.pop() if len(hints) == 1 else None, coded=name in self.coded)
        if column.cells.dtype == pl.String:
            is_sheet = any(source.untyped and source.unit == "row" for source in self.sources)
            if is_sheet and len(rows := (column.cells == UNSAVED).arg_true()):
                raise column.refusal("data.unsaved_formula", rows[0])
            self._columns[name] = column
        return column

    def kind(self, name: str) -> Kind:
        """Number, date or category. Stray text among numbers or dates is refused."""
        return self.column(name).kind()

    def is_numeric(self, name: str) -> bool:
        """Whether a column holds numbers. One that mostly does, but for stray text, is refused."""
        return self.column(name).is_numeric()

    def numbers(self, name: str) -> Floats:
        """Finite numbers, NaN where missing."""
        return self.column(name).numbers()

    def weights(self, name: str) -> Floats:
        """Numbers, none of them negative or missing."""
        column = self.column(name)
        values = column.numbers()
        if not (valid := values >= 0).all():
            row = int(np.argmin(valid))
            raise column.refusal("data.weight_missing" if np.isnan(values[row]) else "data.weight_negative", row)
        return values

    def labels(self, name: str) -> Labels:
        """Classes or levels: `1.0` is `1`, and `Yes ` is `yes`."""
        column = self.column(name)
        labels = read_labels(column.cells)
        noted = [finding.subject for finding in self.findings if finding.code == "labels_merged"]
        if labels.merged and column.name not in noted:
            self.findings.append(merged_finding(column.name, labels))
        if not self.sources[0].untyped or column.cells.dtype != pl.String:
            return labels
        # A file's 0 and 1 are the numbers that a frame would hold.
        whole = pl.Series(labels.names, dtype=pl.String).cast(pl.Int64, strict=False)
        is_whole = whole.cast(pl.String).to_list() == labels.names
        return replace(labels, values=whole.to_list() if is_whole else labels.names)

    def groups(self, name: str) -> Labels:
        """Text as typed, but for the spaces around it: `007` is not `7`."""
        return read_labels(self.column(name).cells, as_typed=True)

    def times(self, name: str) -> Floats:
        """Numbers as they are, or dates as days since 1970; NaN where missing."""
        return self.column(name).times()

    def digest(self) -> str:
        """A fingerprint of the names and cells."""
        digest = Digest()
        digest.add((column for column in self.cells if column.name not in self.computed), self.matrix)
        return digest.text()


def merged_finding(name: str, labels: Labels) -> Finding:
    """The finding that a column's spellings were counted as one label."""
    merged = dict(sorted(labels.merged.items())[:20])
    spellings, names = listing(map(quoted, merged)), listing(map(quoted, dict.fromkeys(merged.values())))
    message = say("data.labels_merged", column=quoted(name), spellings=spellings, names=names)
    return Finding("labels_merged", "flagged", name, message, {"merged": merged})


def _place(sources: tuple[Source, ...], parts: Ints | None, lines: Ints, row: int) -> Text:
    return sources[0 if parts is None else parts[row]].place(int(lines[row]))
