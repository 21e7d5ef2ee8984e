"""pandas objects are paired by position, as in scikit-learn. Their indexes can show that this is a mistake."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from foldwise.core.findings import Finding
from foldwise.core.words import say
from foldwise.data.frames import library_of

# A longer list holds cells, and is not looked through.
MOST_COLUMNS = 50


def index_mismatches(given: Mapping[str, Any]) -> list[Finding]:
    """A finding for each pandas object among `given` whose index is at odds with an earlier one's.

    >>> import pandas as pd
    >>> y = pd.Series([3, 1, 2])
    >>> [finding.subject for finding in index_mismatches({"y": y, "score": y.sort_values(), "weight": [1, 1, 1]})]
    ['score']
    """
    indexes = [pair for name, value in given.items() for pair in _indexes(name, value)]
    findings: list[Finding] = []
    for place, (name, index) in enumerate(indexes):
        flagged = {finding.subject for finding in findings}
        earlier = ((other, _differing(index, own)) for other, own in indexes[:place] if other not in flagged)
        other, rows = next(((other, rows) for other, rows in earlier if rows), (None, 0))
        if rows:
            message = say("splits.index_mismatch", name=name, other=other, rows=rows)
            findings.append(Finding("index_mismatch", "flagged", name, message, {"other": other, "rows": rows}))
    return findings


def _indexes(name: str, value: Any) -> list[tuple[str, Any]]:
    """A pandas object's index, or those in a dict or list of columns."""
    several = dict(enumerate(value[:MOST_COLUMNS])) if isinstance(value, list | tuple) else value
    named = (
        {f"{name}[{key!r}]": each for key, each in several.items()} if isinstance(several, Mapping) else {name: value}
    )
    return [(key, each.index) for key, each in named.items() if hasattr(each, "iloc") and library_of(each) == "pandas"]


def _differing(first: Any, second: Any) -> int:
    """How many rows differ in their label, where the labels say anything about the pairing."""
    if len(first) != len(second) or first.equals(second):
        return 0
    shared = first.isin(second) if first.nlevels == second.nlevels else np.zeros(len(first), dtype=np.bool_)
    # An index of 0, 1, 2... is what a Series made from an array gets. It names rows only if the other has the same.
    is_default = any(np.array_equal(index, np.arange(len(index))) for index in (first, second))
    if not shared.any() and (is_default or first.dtype != second.dtype):
        return 0
    if is_default and not (shared.all() and second.isin(first).all()):
        return 0
    return int(np.count_nonzero(first.to_numpy(dtype=object) != second.to_numpy(dtype=object)))
