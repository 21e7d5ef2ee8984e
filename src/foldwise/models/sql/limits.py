"""How large a query the databases can take. docs/production.md has the measurements."""

from typing import Any

import numpy as np

from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.models.predictor import Part
from foldwise.models.trees.predictor import Trees

# Branches and products. These two are limits of cost, which a user may lift: DuckDB then plans for minutes.
MOST_OPERATIONS = 200_000
MOST_CHARACTERS = 20_000_000
# PostgreSQL allows a step 1,664 columns.
MOST_COLUMNS = 1600
MOST_STEPS = 250


def operations_in(expression: str) -> int:
    return expression.count(" THEN ") + expression.count(" * ")


def splits_in(value: Any) -> int:
    """The branches that a predictor's trees would become, counted without writing them."""
    if isinstance(value, Trees):
        outputs = value.leaves.shape[1]
        return int(np.count_nonzero(value.feature >= 0)) * (outputs if outputs > 2 else 1)
    if isinstance(value, Part | tuple):
        return sum(map(splits_in, value if isinstance(value, tuple) else vars(value).values()))
    return 0


def check_size(operations: int, characters: int = 0) -> None:
    """Refuse a query that has at least so many."""
    if operations > MOST_OPERATIONS:
        raise InputError(say("export.too_many_operations", count=operations, most=MOST_OPERATIONS))
    if characters > MOST_CHARACTERS:
        raise InputError(say("export.too_many_characters", count=characters, most=MOST_CHARACTERS))
