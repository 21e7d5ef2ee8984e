"""How many folds a search with trees gets: fewer where the rows make them needless, and more for a high effort."""

from dataclasses import replace

import numpy as np

from foldwise.data.dataset import Dataset
from foldwise.data.splits.scheme import Splitter
from foldwise.models.family import Tier
from foldwise.models.search_space import SearchSpace

# Each of ten folds' models has more rows, and their mean more members. That gains more than further settings do.
TEN_FOLD_EFFORT = 4
TEN_FOLD_UNITS = 1000
THREE_FOLD_ROWS = 100_000
# From so many rows one split is enough. A tenth of them tell apart any models whose difference matters.
ONE_SPLIT_ROWS = 400_000
VALIDATION_SHARE = 0.1


def with_usual_folds(splitter: Splitter, space: SearchSpace, data: Dataset) -> Splitter:
    """For a user who has not asked for any folds. A higher effort keeps them on larger tables."""
    is_usual = splitter.given is None and splitter.listed is None and splitter.repeats == 1
    if not is_usual or not any(family.tier is Tier.TREES for family in space.families):
        return splitter
    units = len(data) if data.group is None else len(np.unique(data.group))
    has_room = data.time is None and units >= TEN_FOLD_UNITS and len(data) < THREE_FOLD_ROWS
    if space.options.effort >= TEN_FOLD_EFFORT and has_room:
        return replace(splitter, cv=10)
    rows = len(data) / max(space.options.effort, 1)
    if rows >= ONE_SPLIT_ROWS and not (space.blends and space.options.named):
        return replace(splitter, cv="holdout", validation_share=VALIDATION_SHARE)
    return replace(splitter, cv=3) if rows >= THREE_FOLD_ROWS else splitter
