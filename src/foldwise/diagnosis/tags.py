"""The sheet of worst rows that a person tags, and the ranking of the tags."""

import math
import numbers
import re
from collections import defaultdict
from itertools import repeat

import polars as pl

from foldwise.core.errors import InputError
from foldwise.core.results.diagnosis import Tag, TagRanking
from foldwise.core.words import say
from foldwise.data.cells.spelling import label_keys
from foldwise.data.table import Table

SHEET_ROWS = 100
_SEPARATORS = re.compile(r"[,;，；、\n]")

# A line and its file.
Row = tuple[float, str]


def sheet_frame(worst: pl.DataFrame, rows: int = SHEET_ROWS) -> pl.DataFrame:
    """The first `rows` of the worst rows, with an empty `tag` column after `line`."""
    if not isinstance(rows, numbers.Integral) or rows < 1:
        raise InputError(say("diagnosis.tags.no_rows", rows=rows))
    head = worst.head(rows)
    return head.insert_column(1, pl.Series("tag", [None] * len(head), pl.String))


def rank_tags(worst: pl.DataFrame, tagged: Table) -> TagRanking:
    """The tags by the share of all out-of-fold error that their rows hold.

    Rows are matched by `line`, and `file` if there were several, so the sheet may be sorted, cut short or rounded.
    A cell may hold several tags, set apart by commas or semicolons; each is credited with the whole row. A tag's
    spellings are merged as a label's are.
    """
    # A user's own column of that name stands further on.
    by_file = worst.columns[1] == "file"
    known = zip(worst.get_column("line"), worst.get_column("file") if by_file else repeat(""), strict=False)
    share = dict(zip(known, worst.get_column("error_share"), strict=True))
    cells = tagged.frame.get_column(tagged.resolve("tag"))
    lines = tagged.numbers(tagged.resolve("line")).tolist()
    files = tagged.frame.get_column(tagged.resolve("file")) if by_file else [""] * len(lines)
    spelling: dict[str, str] = {}
    members: dict[str, set[Row]] = defaultdict(set)
    read: set[Row] = set()
    for place, line, file, cell in zip(tagged.lines, lines, files, cells, strict=True):
        tags = _tags_in(cell)
        if math.isnan(line):
            if tags:
                raise InputError(say("diagnosis.tags.no_line", place=place))
            continue
        if (line, file) not in share:
            key = "unknown_line_of_file" if by_file else "unknown_line"
            raise InputError(say(f"diagnosis.tags.{key}", line=f"{line:.15g}", file=file, place=place))
        read.add((line, file))
        for tag, key in zip(tags, label_keys(pl.Series(tags, dtype=pl.String)), strict=True):
            spelling.setdefault(key, tag)
            members[key].add((line, file))
    if not members:
        raise InputError(say("diagnosis.tags.none"))
    marked = set().union(*members.values())

    def held(rows: set[Row]) -> float:
        return math.fsum(share[row] for row in rows)

    tags_found = [Tag(spelling[key], len(rows), held(rows), len(rows) / len(marked)) for key, rows in members.items()]
    ranked = sorted(tags_found, key=lambda tag: (-tag.error_share, tag.tag))
    return TagRanking(ranked, len(read), len(marked), held(read), held(marked))


def _tags_in(cell: object) -> list[str]:
    if cell is None or cell != cell:
        return []
    text = f"{cell:g}" if isinstance(cell, float) else str(cell)
    return [" ".join(part.split()) for part in _SEPARATORS.split(text) if part.strip()]
