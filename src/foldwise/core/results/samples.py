"""What a model's validator asks for: the samples side by side, and what each coefficient rests on."""

import math
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class SampleSummary:
    """One sample, with its `first` and `last` date in `date_column`, if the table has one.

    The training rows are scored by the tested model, and the validation rows out of fold. `metrics` are of the `scored`
    rows, which a very large training sample has fewer of than `rows`. `positives` counts rows, whatever their weights.
    """

    name: Literal["train", "validation", "test"]
    rows: int
    scored: int
    positives: int | None
    date_column: str | None
    first: str | None
    last: str | None
    metrics: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class CoefficientSupport:
    """One coefficient that is not 0; among several classes, that of the class `label`.

    `rows` are the training rows in which its term is neither 0 nor missing. Over the models of so many `folds`, it ran
    from `low` to `high` with a standard deviation of `sd`, and had the saved model's sign in `same_sign` of them.
    """

    name: str
    label: str | None
    rows: int | None
    folds: int = 0
    low: float = math.nan
    high: float = math.nan
    sd: float = math.nan
    same_sign: int = 0
