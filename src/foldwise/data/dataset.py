"""The checked arrays that models are fitted to."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.tasks import Task
from foldwise.data.schema import Schema
from foldwise.data.table import Table
from foldwise.data.user_frame import UserFrame


@dataclass(frozen=True)
class Inputs:
    """Rows to predict: `X` as a schema encodes them and, for a user's own estimator, the same rows as `given`."""

    X: Floats
    given: UserFrame | Table | None = None


@dataclass(frozen=True)
class Dataset:
    """Rows with a target and a positive weight.

    `X` is as `schema` encodes it. `y` holds a regression's values, a binary task's 1.0 for the positive class and 0.0
    for the other, or a multiclass task's positions among the sorted classes. `n_classes` is 0 for a regression.
    """

    X: Floats
    y: Floats
    schema: Schema
    n_classes: int = 0
    weight: Floats | None = None
    group: Ints | None = None
    time: Floats | None = None
    # Each row's part in its group's weight in GAUC, when that is the sum of a column.
    group_weight: Floats | None = None
    # The same rows in the user's own types, where an estimator or a splitter of theirs needs them.
    frame: UserFrame | None = None
    # Where `y` holds rates for a family to fit: the rows that they were made from, with the exposure alone as `X`.
    totals: "Dataset | None" = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def task(self) -> Task:
        return Task.of_classes(self.n_classes)

    @property
    def exposure(self) -> Floats | None:
        """Each row's, if `y` holds totals that have one."""
        return None if self.schema.exposure is None else np.asarray(self.X[:, -1])

    def take(self, rows: Ints) -> "Dataset":
        """A copy that holds only `rows`."""
        names = ("X", "y", "weight", "group", "time", "group_weight")
        parts: dict[str, Any] = {n: getattr(self, n)[rows] for n in names if getattr(self, n) is not None}
        parts["totals"] = None if self.totals is None else self.totals.take(rows)
        return replace(self, **parts, frame=None if self.frame is None else self.frame.take(rows))

    def inputs(self, rows: Ints | slice = slice(None)) -> Inputs:
        """What a predictor needs of `rows`."""
        return Inputs(np.require(self.X[rows], requirements="C"), None if self.frame is None else self.frame.take(rows))
