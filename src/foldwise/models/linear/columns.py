"""Learning the plain design from training rows: what fills a gap, and which levels get a column."""

from collections.abc import Iterator

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.findings import Finding
from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.linear.gaps import Gaps
from foldwise.linear.problem import exact_mean, shares
from foldwise.models.linear.predictor import Columns

# Only a category's most frequent levels get an indicator. The rest count as one, together with unseen levels.
MOST_LEVELS = 512
# The cap is halved, down to the usual, until all indicators need no more coefficients and multiply-adds than this.
USUAL_LEVELS = 64
MOST_COEFFICIENTS = 600
MOST_PRODUCTS = 4 * 10**9
# On a long table it is halved further, down to the least, until they hold no more cells than this.
LEAST_LEVELS = 8
MOST_CELLS = 2 * 10**8


def learn_columns(data: Dataset) -> Columns:
    """Fills are weighted means. Of a category with two levels, the rarer alone gets an indicator."""
    numeric = is_numeric(data)
    means = np.einsum("i,ij->j", shares(data.weight, len(data)), data.X)
    with_gaps = np.flatnonzero(np.isnan(means))
    for column in with_gaps[numeric[with_gaps]]:
        present = ~np.isnan(data.X[:, column])
        weight = None if data.weight is None else data.weight[present]
        means[column] = exact_mean(data.X[present, column], weight) if present.any() else 0.0
    categories = np.flatnonzero([feature.kind == "category" for feature in data.schema.features])
    cap = _level_cap(data)
    levels = [_kept_levels(data.X[:, j], data.schema.features[j].levels, cap) for j in categories]
    return Columns(
        numbers=np.flatnonzero(numeric),
        fills=means[numeric],
        with_gaps=with_gaps,
        level_columns=np.repeat(categories, [len(kept) for kept in levels]),
        levels=np.concatenate([np.empty(0, dtype=np.int64), *levels]),
    )


def is_numeric(data: Dataset) -> Bools:
    """For each feature, whether it is a number or a date."""
    return np.array([feature.kind in ("number", "date") for feature in data.schema.features], dtype=bool)


def plain_width(data: Dataset) -> int:
    """About how many columns the plain design has, without reading a row."""
    return int(np.clip(_level_counts(data), 1, _level_cap(data)).sum())


def caps_levels(data: Dataset) -> bool:
    """Whether the levels that are kept may differ from fold to fold."""
    return bool(_level_counts(data).max() > _level_cap(data))


def needs_sparse_design(data: Dataset) -> bool:
    """Whether the plain design would lose words, or levels."""
    return caps_levels(data) or any(feature.kind == "text" for feature in data.schema.features)


def find_pooled_levels(data: Dataset) -> Iterator[Finding]:
    """The categories whose rarer levels get no indicator in a fit to these rows."""
    cap = _level_cap(data)
    for j in np.flatnonzero(_level_counts(data) > cap):
        codes, name = data.X[:, j], data.schema.features[j].name
        counts = np.sort(np.unique(codes[codes >= 0], return_counts=True)[1])
        if len(counts) > cap:
            facts = {"levels": len(counts), "kept": cap, "share": float(counts[:-cap].sum() / len(data))}
            yield Finding("levels_pooled", "flagged", name, say("linear.levels_pooled", column=name, **facts), facts)


def find_unread_text(data: Dataset) -> Iterator[Finding]:
    """The plain design has no room for words."""
    for name in (feature.name for feature in data.schema.features if feature.kind == "text"):
        yield Finding("free_text", "flagged", name, say("text.unread", column=name))


def gaps_of(design: Columns) -> Gaps:
    """Where the plain design holds fills."""
    filled = np.isin(design.numbers, design.with_gaps)
    indicators = len(design.numbers) + np.flatnonzero(np.isin(design.with_gaps, design.numbers))
    return Gaps(np.flatnonzero(filled), indicators, design.fills[filled])


def _level_counts(data: Dataset) -> Ints:
    return np.array([len(feature.levels) for feature in data.schema.features])


def _level_cap(data: Dataset) -> int:
    cap, counts = MOST_LEVELS, _level_counts(data)
    # The log loss is solved step by step, so each class counts.
    affordable = min(MOST_COEFFICIENTS, (MOST_PRODUCTS / len(data)) ** 0.5) / max(data.n_classes, 1)
    while cap > USUAL_LEVELS and np.minimum(counts, cap).sum() > affordable:
        cap //= 2
    while cap > LEAST_LEVELS and len(data) * np.minimum(counts, cap).sum() > MOST_CELLS:
        cap //= 2
    return cap


def _kept_levels(codes: Floats, names: tuple[str, ...], cap: int) -> Ints:
    counts = np.bincount(codes[codes >= 0].astype(np.int64), minlength=len(names))
    if len(names) == 2:
        counts[0] = 0
    present = np.flatnonzero(counts)
    if len(present) <= cap:
        return present
    return np.sort(present[np.lexsort((np.array(names)[present], -counts[present]))[:cap]])
