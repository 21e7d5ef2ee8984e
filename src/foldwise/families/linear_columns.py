"""Learning the plain design from training rows: what fills a gap, and which levels get a column."""

import numpy as np

from foldwise.arrays import Bools, Floats, Ints
from foldwise.data.dataset import Dataset
from foldwise.linear.gaps import Gaps
from foldwise.linear.problem import exact_mean, shares
from foldwise.model.linear import Columns

# Only a category's most frequent levels get an indicator. The rest count as one, together with unseen levels.
MOST_LEVELS = 64


def learn_columns(data: Dataset) -> Columns:
    """Fills are weighted means. Of a category with two levels, the rarer alone gets an indicator."""
    numeric = is_numeric(data)
    means = np.einsum("i,ij->j", shares(data.weight, len(data)), data.X)
    with_gaps = np.flatnonzero(np.isnan(means))
    for column in with_gaps[numeric[with_gaps]]:
        present = ~np.isnan(data.X[:, column])
        weight = None if data.weight is None else data.weight[present]
        means[column] = exact_mean(data.X[present, column], weight) if present.any() else 0.0
    categories = np.flatnonzero(~numeric)
    levels = [_kept_levels(data.X[:, j], data.schema.features[j].levels) for j in categories]
    return Columns(
        numbers=np.flatnonzero(numeric),
        fills=means[numeric],
        with_gaps=with_gaps,
        level_columns=np.repeat(categories, [len(kept) for kept in levels]),
        levels=np.concatenate([np.empty(0, dtype=np.int64), *levels]),
    )


def is_numeric(data: Dataset) -> Bools:
    """For each feature, whether it is a number or a date."""
    return np.array([feature.kind != "category" for feature in data.schema.features], dtype=bool)


def plain_width(data: Dataset) -> int:
    """About how many columns the plain design has, from the schema alone."""
    return sum(min(len(feature.levels), MOST_LEVELS) or 1 for feature in data.schema.features)


def caps_levels(data: Dataset) -> bool:
    """Whether the levels that are kept may differ from fold to fold."""
    return any(len(feature.levels) > MOST_LEVELS for feature in data.schema.features)


def gaps_of(design: Columns) -> Gaps:
    """Where the plain design holds fills."""
    filled = np.isin(design.numbers, design.with_gaps)
    indicators = len(design.numbers) + np.flatnonzero(np.isin(design.with_gaps, design.numbers))
    return Gaps(np.flatnonzero(filled), indicators, design.fills[filled])


def _kept_levels(codes: Floats, names: tuple[str, ...]) -> Ints:
    counts = np.bincount(codes[codes >= 0].astype(np.int64), minlength=len(names))
    if len(names) == 2:
        counts[0] = 0
    present = np.flatnonzero(counts)
    if len(present) <= MOST_LEVELS:
        return present
    return np.sort(present[np.lexsort((np.array(names)[present], -counts[present]))[:MOST_LEVELS]])
