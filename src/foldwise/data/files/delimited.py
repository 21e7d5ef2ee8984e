"""CSV and its kin, block by block, with each row's true line.

Polars parses a block whose quotes and widths are all regular. Any other block goes to Python's `csv`, which is slower
but forgives an inch mark or a space before a quote, and knows the line of what it cannot forgive.
"""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from pathlib import Path
from typing import TextIO

import numpy as np
import polars as pl

from foldwise.core.arrays import Ints
from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.cells.dates import parse_dates
from foldwise.data.cells.numerals import decimal_hint
from foldwise.data.cells.spelling import quoted, trim
from foldwise.data.files.footers import refuse_footer
from foldwise.data.files.layout import HEAD_ROWS, Layout, data_rows, find_layout
from foldwise.data.table import Source, place_in

# On a tie the earlier wins, since commas also stand inside numbers and names.
SEPARATORS = "\t;|,"
HEAD_CHARACTERS = 1 << 18
BLOCK_CHARACTERS = 1 << 23
MAX_LINE_CHARACTERS = 1 << 24
# A block is lengthened by up to this many lines to close a quoted cell.
CLOSING_LINES = 200

_QUOTE, _NEWLINE = b'"\n'
# A comment, a code fence, and the rule and the count of rows that a database's client adds.
_ASIDE = re.compile(r"#|```|--[-+]+$|\(\d+ (rows?( affected)?|行记录|行受影响)\)$|\d+ rows selected\.$")
_DECIMAL_COMMA = re.compile(r"(-?[0-9]+(,[0-9]+)?%?|NA)?")


def read_delimited(
    path: Path, name: str, encoding: str | None, zipped: bool, block_size: int
) -> Iterator[tuple[pl.DataFrame, Ints, Source]]:
    """The rows of a text file as strings, in blocks of about `block_size` characters; at least one block."""
    try:
        with (gzip.open if zipped else open)(path, "rt", encoding=encoding or "utf-8") as stream:
            yield from _blocks(stream, name, block_size)
    except UnicodeError:
        raise InputError(say("data.undecodable", source=name, encoding=encoding or "UTF-8")) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(say("data.damaged", source=name, error=str(error))) from None


def _blocks(stream: TextIO, name: str, block_size: int) -> Iterator[tuple[pl.DataFrame, Ints, Source]]:
    head = _next_block(stream, HEAD_CHARACTERS, name).removeprefix("\ufeff")
    for _ in range(3):  # However wide the table, the head holds some rows.
        head += _next_block(stream, 1, name)
    if "\x00" in head[:2]:
        raise InputError(say("data.not_text", source=name))
    separator, layout, source, done = _survey(head, name)
    pending = io.StringIO("".join(islice(io.StringIO(head), done, None)))
    held: tuple[pl.DataFrame, Ints] | None = None
    while True:
        block = _next_block(pending, block_size, name)
        if len(block) < block_size:
            block += _next_block(stream, block_size - len(block), name)
        if not block and held is not None:
            break
        parsed = _parse_regular(block, separator, len(layout.names))
        fields, lines, count = parsed or _parse_irregular(
            block, chain(pending, stream), separator, layout, source, done
        )
        frame, lines = data_rows(fields, lines + done, layout, source)
        done += count
        # One block is held back, because only the file's end shows which row is the last.
        if held is None or len(held[0]) == 0:
            held = frame, lines
        elif len(frame) > 1:
            yield *held, source
            held = frame, lines
        else:
            held = pl.concat([held[0], frame]), np.concatenate([held[1], lines])
    refuse_footer(*held, source)
    yield *held, source


def _next_block(stream: TextIO, size: int, name: str) -> str:
    """Whole lines, ending outside quotes if that is near."""
    parts = [stream.read(size)]
    quotes = parts[0].count('"')
    while parts[-1] and (not parts[-1].endswith("\n") or (quotes % 2 and len(parts) < CLOSING_LINES)):
        parts.append(stream.readline(MAX_LINE_CHARACTERS))
        quotes += parts[-1].count('"')
        if len(parts[-1]) == MAX_LINE_CHARACTERS:
            raise InputError(say("data.line_too_long", source=name, limit=MAX_LINE_CHARACTERS))
    block = "".join(parts)
    return block if not block or block.endswith("\n") else block + "\n"


def _survey(head: str, name: str) -> tuple[str, Layout, Source, int]:
    """The separator, the layout, and the number of lines down to the header's end."""
    if declared := re.match(r'"?sep=([^"\n\w])"?[,;\t]*\n', head, re.IGNORECASE):
        head = head[declared.end() - 1 :]
    separator = declared[1] if declared else _find_separator(head)
    rows, ends = _first_rows(head, separator)
    starts = [1, *(end + 1 for end in ends)]
    if not rows and head.strip():
        raise InputError(say("data.bad_quote", place=place_in(Source(name, "line"), 1)))
    # Between commas, a cell too many is more often a decimal comma than a row's name, which R would have quoted.
    row_names = separator != "," or head.count('\n"') >= len(rows) - 1
    layout = find_layout(rows, starts, Source(name, "line"), row_names=row_names)
    hint = decimal_hint({cell for row in rows[layout.header + 1 :] for cell in row}, separator)
    return separator, layout, Source(name, "line", True, hint), ends[layout.header]


def _first_rows(head: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line on which each ends."""
    reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
    rows, ends = [], []
    try:
        for row in islice(reader, HEAD_ROWS):
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:
        pass  # The block that holds this row reports it, with its line.
    return rows, ends


def _find_separator(head: str) -> str:
    """The separator that gives the longest run of rows of one width; for a single column, one that is not there."""
    runs = {separator: _longest_run(_filled_rows(head, separator)) for separator in SEPARATORS if separator in head}
    best = max(runs, key=runs.__getitem__, default=",")
    name, *cells = head.split("\n", HEAD_ROWS)[:-1] or [""]
    if best == "," and "," not in name and all(map(_DECIMAL_COMMA.fullmatch, cells)):
        return ";"  # One column of numbers with decimal commas.
    if runs.get(best):
        return best
    # Spaces separate only what is plainly a table with numbers, since they also stand inside names and dates.
    spaced = _filled_rows(head, " ")
    is_spaced = len(spaced) > 1 and len(spaced[0]) > 1 and _longest_run(spaced) >= len(spaced) - 1
    return " " if is_spaced and _is_spaced_numbers(spaced[-1]) else ","


def _filled_rows(head: str, separator: str) -> list[list[str]]:
    return [row for row in _first_rows(head, separator)[0] if any(map(trim, row))]


def _longest_run(rows: list[list[str]]) -> int:
    """The most rows together that have the same number of columns; 0 if only the odd cell holds the separator."""
    widths = [len(row) for row in rows]
    if widths[:1] == [1] and 1 in widths[-2:] and 2 * widths.count(1) > len(widths):
        return 0
    return max((len(list(same)) for width, same in groupby(widths) if width > 1), default=0)


def _is_spaced_numbers(row: list[str]) -> bool:
    cells = pl.Series(row)
    has_number = cells.cast(pl.Float64, strict=False).count() > 0
    return has_number and len(parse_dates(pl.Series([" ".join(row)])).stray) > 0


def _parse_regular(block: str, separator: str, width: int) -> tuple[pl.DataFrame, Ints, int] | None:
    """The fields, each row's line within the block, and the block's lines; None unless the block is regular."""
    if not block or not separator.isascii() or block[0] in "\n\ufeff":
        return None
    data = block.encode()
    text = np.frombuffer(data, dtype=np.uint8)
    newlines, separators = np.flatnonzero(text == _NEWLINE), np.flatnonzero(text == ord(separator))
    last_lines = np.arange(1, len(newlines) + 1)
    if _QUOTE in data:
        quotes = np.flatnonzero(text == _QUOTE)
        # A quote opens at a cell's start and closes at its end; a doubled one does both. The block ends in a newline.
        edges = [_QUOTE, _NEWLINE, ord(separator)]
        if (
            len(quotes) % 2
            or not (np.isin(text[quotes[::2] - 1], edges) & np.isin(text[quotes[1::2] + 1], edges)).all()
        ):
            return None
        separators = separators[np.searchsorted(quotes, separators) % 2 == 0]
        last_lines = last_lines[np.searchsorted(quotes, newlines) % 2 == 0]
    ends = newlines[last_lines - 1]
    widths = np.diff(np.searchsorted(separators, ends), prepend=0) + 1
    if not ((widths == width) | (np.diff(ends, prepend=-1) == 1)).all():
        return None
    try:
        # A first line of our own keeps Polars from taking the first cell's bytes for a compressed file's.
        fields = pl.read_csv(_numbered(width, separator) + data, separator=separator, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    return (fields, np.append(0, last_lines[:-1]) + 1, len(newlines)) if len(fields) == len(ends) else None


def _numbered(width: int, separator: str) -> bytes:
    return (separator.join(map(str, range(width))) + "\n").encode()


def _parse_irregular(
    block: str, rest: Iterable[str], separator: str, layout: Layout, source: Source, done: int
) -> tuple[pl.DataFrame, Ints, int]:
    """As `_parse_regular`, reading on into `rest` if the block ends inside a quoted cell."""
    width, count = len(layout.names), block.count("\n")
    least = max(j for j, name in enumerate(layout.names, 1) if name is not None)
    reader = csv.reader(chain(io.StringIO(block), rest), delimiter=separator, skipinitialspace=True, strict=True)
    rows, lines = [], []
    while (line := reader.line_num + 1) <= count:
        try:
            row = next(reader)
        except csv.Error:
            raise InputError(say("data.bad_quote", place=place_in(source, done + line))) from None
        if len(row) != width:
            if not any(map(trim, row)) or (len(row) < least and _ASIDE.match(trim(row[0]))):
                continue
            if len(row) < least or any(map(trim, row[width:])):
                facts = {"count": len(row), "width": least, "text": quoted(separator.join(row))}
                key = "data.short_row" if len(row) < least else "data.long_row"
                raise InputError(say(key, place=place_in(source, done + line), **facts))
            row = [*row, *[""] * width][:width]
        rows.append(row)
        lines.append(line)
    columns = zip(*rows, strict=True) if rows else [()] * width
    fields = pl.DataFrame([pl.Series(str(j), cells, dtype=pl.String) for j, cells in enumerate(columns)])
    return (
        fields if width == 1 else fields.select(pl.all().replace("", None)),
        np.array(lines, np.int64),
        reader.line_num,
    )
