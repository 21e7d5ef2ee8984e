"""The sheet of worst rows that a person tags, and the ranking of the tags."""

import re
from collections import defaultdict

import numpy as np
import polars as pl

from foldwise.data.table import Table
from foldwise.errors import InputError
from foldwise.results.diagnosis import Tag, TagRanking
from foldwise.words import say

SHEET_ROWS = 100
_SEPARATORS = re.compile(r"[,;，；、\n]")


def sheet_frame(worst: pl.DataFrame, rows: int = SHEET_ROWS) -> pl.DataFrame:
    """The first `rows` of the worst rows, with an empty `tag` column after `line`."""
    if rows < 1:
        raise InputError(say("diagnosis.tags.no_rows", rows=rows))
    head = worst.head(rows)
    return head.insert_column(1, pl.Series("tag", [None] * len(head), pl.String))


def rank_tags(worst: pl.DataFrame, tagged: Table) -> TagRanking:
    """The tags by the share of all out-of-fold error that their rows hold.

    Rows are matched by `line`, so the sheet may be sorted, cut short or rounded. A cell may hold several tags, set
    apart by commas or semicolons; each is credited with the whole row. Case and spacing do not tell tags apart.
    """
    share = dict(zip(worst.get_column("line").to_list(), worst.get_column("error_share").to_list(), strict=True))
    column = tagged.resolve("tag")
    lines = tagged.numbers(tagged.resolve("line"))
    spelling: dict[str, str] = {}
    members: dict[str, set[int]] = defaultdict(set)
    for place, line, cell in zip(tagged.lines, lines, tagged.frame.get_column(column).to_list(), strict=True):
        tags = _tags_in(cell)
        if np.isnan(line) and tags:
            raise InputError(say("diagnosis.tags.no_line", place=place))
        if not np.isnan(line) and line not in share:
            raise InputError(say("diagnosis.tags.unknown_line", line=f"{line:.15g}", place=place))
        for tag in tags:
            spelling.setdefault(tag.casefold(), tag)
            members[tag.casefold()].add(int(line))
    if not members:
        raise InputError(say("diagnosis.tags.none"))
    read = {int(line) for line in lines if not np.isnan(line)}
    marked = set().union(*members.values())

    def held(rows: set[int]) -> float:
        return float(sum(share[line] for line in sorted(rows)))

    tags_found = [Tag(spelling[key], len(rows), held(rows), len(rows) / len(marked)) for key, rows in members.items()]
    ranked = sorted(tags_found, key=lambda tag: (-tag.error_share, tag.tag))
    return TagRanking(ranked, len(read), len(marked), held(read), held(marked))


def _tags_in(cell: object) -> list[str]:
    if cell is None or cell != cell:
        return []
    text = f"{cell:g}" if isinstance(cell, float) else str(cell)
    return [" ".join(part.split()) for part in _SEPARATORS.split(text) if part.strip()]
