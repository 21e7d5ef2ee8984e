"""CSV and its kin, block by block, with each row's true line.

Polars parses a block whose quotes and widths are all regular. Any other block goes to Python's `csv`, which is slower
but forgives an inch mark or a space before a quote, and knows the line of what it cannot forgive.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from typing import TextIO

import numpy as np
import polars as pl

from foldwise.core.arrays import Ints
from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.cells.dates import parse_dates
from foldwise.data.cells.numerals import decimal_hint
from foldwise.data.cells.spelling import quoted, trim
from foldwise.data.files.layout import HEAD_ROWS, Names, data_rows, find_layout
from foldwise.data.files.paths import File
from foldwise.data.table import Source, Table

# On a tie the earlier wins, since commas also stand inside numbers and names.
SEPARATORS = "\t;|,"
HEAD_CHARACTERS = 1 << 18
BLOCK_CHARACTERS = 1 << 23
MAX_LINE_CHARACTERS = 1 << 24
# A block is lengthened by up to this many lines to close a quoted cell.
CLOSING_LINES = 200
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))

# A comment, a code fence, and the rule and the count of rows that a database's client adds.
_ASIDE = re.compile(r"#|```|--[-+]+$|\(\d+ (rows?( affected)?|行记录|行受影响)\)$|\d+ rows selected\.$")
_DECIMAL_COMMA = re.compile(r"(-?[0-9]+(,[0-9]+)?%?|NA)?")


def read_delimited(file: File, encoding: str | None, size: int) -> Iterator[Table]:
    """The rows of a text file as strings, in blocks of about `size` characters."""
    try:
        with io.TextIOWrapper(file.open(), encoding or "utf-8") as stream:
            # However wide the table, the head holds some rows.
            head = "".join(_next_block(stream, part, file.name) for part in (HEAD_CHARACTERS, 1, 1, 1))
            separator, names, source, done = _survey(head.removeprefix("\ufeff"), file.name)
            stream.seek(0)
            list(islice(stream, done))
            while block := _next_block(stream, size, file.name):
                regular = _parse_regular(block, separator, len(names))
                fields, lines, count = regular or _parse_irregular(block, stream, separator, names, source, done)
                yield data_rows(fields, lines + done, names, source)
                done += count
    except UnicodeError:
        raise InputError(say("data.undecodable", source=file.name, encoding=encoding or "UTF-8")) from None


def _next_block(stream: TextIO, size: int, name: str) -> str:
    """Whole lines, ending outside quotes if that is near. Quotes that a backslash escapes come doubled."""
    parts = [stream.read(size)]
    if parts[0] and not parts[0].endswith("\n"):
        parts.append(stream.readline(MAX_LINE_CHARACTERS))
    quotes = _doubled("".join(parts)).count('"')
    while parts[-1] and quotes % 2 and len(parts) < CLOSING_LINES:
        parts.append(stream.readline(MAX_LINE_CHARACTERS))
        quotes += _doubled(parts[-1]).count('"')
    if MAX_LINE_CHARACTERS in map(len, parts[1:]):
        raise InputError(say("data.line_too_long", source=name, limit=MAX_LINE_CHARACTERS))
    block = "".join(parts).removesuffix("\n") + "\n" if parts[0] else ""
    is_escaped = '\\"' in block and not _is_well_quoted(block) and _is_well_quoted(_doubled(block))
    return _doubled(block) if is_escaped else block


def _doubled(text: str) -> str:
    return re.sub(r'(\\\\)|\\(")', r"\1\2\2", text) if "\\" in text else text


def _is_well_quoted(block: str, separators: str = SEPARATORS + " ") -> bool:
    """Whether each quote opens a cell, closes it, or is doubled inside it."""
    ends = pl.escape_regex(separators) + "\n"
    return pl.Series([block]).str.contains(rf'^\x{{feff}}?(([^"{ends}]*|"([^"]|"")*")[{ends}])*$').all()


def _survey(head: str, name: str) -> tuple[str, Names, Source, int]:
    """The separator, the names, the source, and the number of lines down to the header's end."""
    if "\x00" in head[:2]:
        raise InputError(say("data.not_text", source=name))
    if declared := re.match(r'"?sep=([^"\n\w])"?[,;\t]*\n', head, re.IGNORECASE):
        head = head[declared.end() - 1 :]
    separator = declared[1] if declared else _find_separator(head)
    reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
    ends, rows = [0], []
    for row in islice(reader, HEAD_ROWS):
        ends.append(reader.line_num)
        rows.append(row)
    # Between commas, a cell too many is more often a decimal comma than a row's name, which R would have quoted.
    row_names = separator != "," or head.count('\n"') >= len(rows) - 1
    header, names = find_layout(rows, [end + 1 for end in ends], Source(name, "line"), row_names)
    hint = decimal_hint({cell for row in rows[header + 1 :] for cell in row}, separator)
    return separator, names, Source(name, "line", True, hint), ends[header + 1]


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
    has_number = is_spaced and pl.Series(spaced[-1]).cast(pl.Float64, strict=False).count()
    return " " if has_number and len(parse_dates(pl.Series([" ".join(spaced[-1])])).stray) else ","


def _filled_rows(head: str, separator: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
    return [row for row in islice(rows, HEAD_ROWS) if any(map(trim, row))]


def _longest_run(rows: list[list[str]]) -> int:
    """The most rows together that have the same number of columns; 0 if only the odd cell holds the separator."""
    widths = [len(row) for row in rows]
    if widths[:1] == [1] and 1 in widths[-2:] and 2 * widths.count(1) > len(widths):
        return 0
    return max((len(list(same)) for width, same in groupby(widths) if width > 1), default=0)


def _parse_regular(block: str, separator: str, width: int) -> tuple[pl.DataFrame, Ints, int] | None:
    """The fields, each row's line within the block, and the block's lines; None unless the block is regular."""
    is_quoted = '"' in block
    if not separator.isascii() or block[0] in "\n\ufeff" or (is_quoted and not _is_well_quoted(block, separator)):
        return None
    data = block.encode()
    text = np.frombuffer(data, dtype=np.uint8)
    newlines, separators = np.flatnonzero(text == ord("\n")), np.flatnonzero(text == ord(separator))
    last_lines = np.arange(1, len(newlines) + 1)
    if is_quoted:
        outside = ~np.logical_xor.accumulate(text == ord('"'))
        separators, last_lines = separators[outside[separators]], last_lines[outside[newlines]]
    # Polars fills a short row with nulls, and does not know a long row's line.
    ends = newlines[last_lines - 1]
    widths = np.diff(np.searchsorted(separators, ends), prepend=0) + 1
    if not ((widths == width) | (np.diff(ends, prepend=-1) == 1)).all():
        return None
    # A first line of our own keeps Polars from taking the first cell's bytes for a compressed file's.
    numbered = (separator.join(map(str, range(width))) + "\n").encode()
    fields = pl.read_csv(numbered + data, separator=separator, infer_schema=False)
    return (fields, np.append(0, last_lines[:-1]) + 1, len(newlines)) if len(fields) == len(ends) else None


def _parse_irregular(
    block: str, rest: Iterable[str], separator: str, names: Names, source: Source, done: int
) -> tuple[pl.DataFrame, Ints, int]:
    """As `_parse_regular`, reading on into `rest` if the block ends inside a quoted cell."""
    width, texts = len(names), block.split("\n")
    least = max(j for j, name in enumerate(names, 1) if name is not None)
    reader = csv.reader(chain(io.StringIO(block), rest), delimiter=separator, skipinitialspace=True, strict=True)
    rows = {}
    while (line := reader.line_num + 1) < len(texts):
        try:
            row = next(reader)
        except csv.Error:
            if reader.line_num > line or (text := _doubled(texts[line - 1])).count('"') % 2:
                raise InputError(say("data.bad_quote", place=source.place(done + line))) from None
            row = next(csv.reader([text], reader.dialect, strict=False))  # Text after a closing quote is kept.
        if len(row) < least and (not any(map(trim, row)) or _ASIDE.match(trim(row[0]))):
            continue
        if len(row) != width and (len(row) < least or any(map(trim, row[width:]))):
            key, text = "data.short_row" if len(row) < least else "data.long_row", quoted(separator.join(row))
            raise InputError(say(key, place=source.place(done + line), count=len(row), width=least, text=text))
        rows[line] = row if len(row) == width else [*row, *[""] * width][:width]
    columns = zip(*rows.values(), strict=True) if rows else [()] * width
    fields = pl.DataFrame([pl.Series(str(j), cells, dtype=pl.String) for j, cells in enumerate(columns)])
    fields = fields if width == 1 else fields.select(pl.all().replace("", None))
    return fields, np.fromiter(rows, np.int64), reader.line_num
