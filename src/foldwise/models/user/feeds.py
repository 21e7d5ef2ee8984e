"""How rows reach a user's estimator: as the user gave them or, for one that reads only numbers, encoded."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats
from foldwise.data.dataset import Inputs
from foldwise.data.schema import Schema
from foldwise.data.table import Table
from foldwise.data.user_frame import FrameLayout, UserColumn
from foldwise.models.predictor import Part

# A category's rarer levels share the all-zero code.
MOST_ONE_HOT_LEVELS = 200


class Feed(Part, ABC):
    @abstractmethod
    def __call__(self, inputs: Inputs) -> Any:
        """The estimator's `X`."""


@dataclass(frozen=True)
class OwnFeed(Feed, kind="own_feed"):
    """The user's own columns. A `flat` feed gives its one column alone, as a vectoriser of text takes it.

    The other fields serve estimators that could not take the columns as they are. They hold features' positions in
    `schema`: a date as days, text as a category of the schema's levels, and a gap as the number in `fill`.
    """

    schema: Schema
    layout: FrameLayout
    flat: bool = False
    as_numbers: tuple[int, ...] = ()
    as_categories: tuple[int, ...] = ()
    fill: Floats | None = None

    @property
    def columns(self) -> dict[int, UserColumn]:
        """Those that are features, by their position in `schema`."""
        places = {feature.name: j for j, feature in enumerate(self.schema.features)}
        return {places[column.name]: column for column in self.layout.columns if column.name in places}

    def with_gaps(self, X: Floats) -> list[int]:
        """The features whose gaps in these rows the estimator could not take. No type holds true, false and NaN."""
        if self.fill is None:
            return []
        numbers = [j for j, f in enumerate(self.schema.features) if f.kind != "category" and not np.isnan(self.fill[j])]
        flags = [j for j, column in self.columns.items() if column.holds == "boolean"]
        gaps = np.asarray(np.isnan(X).any(axis=0))
        return [j for j in numbers + flags if gaps[j]]

    def __call__(self, inputs: Inputs) -> Any:
        if inputs.given is None:
            rows = self.layout.decoded(inputs.X, self.schema)
        elif isinstance(inputs.given, Table):
            rows = self.layout.frame(inputs.given, self.schema)
            rows = rows.copy() if self.layout.library != "polars" else rows  # The estimator may write to it.
        else:
            rows = inputs.given.native(self.layout)
        X = inputs.X
        for j in {*self.as_numbers, *self.with_gaps(X)}:
            rows = self._with(rows, j, self._numbers(X[:, j], j))
        for j in self.as_categories:
            rows = self._with(rows, j, self._category(X[:, j], self.schema.features[j].levels))
        if not self.flat:
            return rows
        return rows.iloc[:, 0] if self.layout.library == "pandas" else rows[:, 0]

    def _numbers(self, values: Floats, feature: int) -> Floats:
        values = values if self.fill is None else np.where(np.isnan(values), self.fill[feature], values)
        if not (levels := self.schema.features[feature].levels):
            return values
        # True and false are encoded as levels, the commoner first.
        return 1 - np.abs(values) if levels[0].lower() == "true" else np.abs(values)

    def _category(self, values: Floats, levels: tuple[str, ...]) -> Any:
        codes = np.nan_to_num(values, nan=-1).astype(np.int64)
        if self.layout.library == "polars":
            return pl.Series(levels, dtype=pl.Enum(sorted(levels))).gather(pl.Series(codes).replace(-1, None))
        import pandas as pd

        return pd.Categorical.from_codes(codes, list(levels)).reorder_categories(sorted(levels))

    def _with(self, rows: Any, feature: int, values: Any) -> Any:
        place = [column.name for column in self.layout.columns].index(self.schema.features[feature].name)
        if self.layout.library == "polars":
            return rows.with_columns(pl.Series(values).alias(rows.columns[place]))
        if self.layout.library == "pandas":
            rows.isetitem(place, values)
        else:
            rows = rows if rows.dtype.kind in "fO" else rows.astype(np.float64)
            rows[:, place] = values
        return rows


@dataclass(frozen=True)
class EncodedFeed(Feed, kind="feed"):
    """A matrix with one-hot categories, in which a missing number becomes `fill`: NaN if the estimator copes.

    The other forms are those of format 1's runs, whose pipelines were fitted to frames of floats and text.
    """

    schema: Schema
    form: Literal["matrix", "pandas", "pandas_categories", "polars"]
    fill: Floats

    def __call__(self, inputs: Inputs) -> Any:
        X = inputs.X
        if self.form == "matrix":
            filled = np.where(np.isnan(X), self.fill, X)
            return np.hstack(
                [
                    X[:, [j]] == np.arange(min(len(feature.levels), MOST_ONE_HOT_LEVELS))
                    if feature.kind in ("category", "text")  # Free text has no levels, and so is left out.
                    else filled[:, [j]]
                    for j, feature in enumerate(self.schema.features)
                ],
                dtype=np.float64,
            )
        frame = self.schema.decode(X)
        if self.form == "polars":
            return frame
        import pandas as pd

        columns: dict[str, Any] = {column.name: column.to_numpy() for column in frame}
        if self.form == "pandas_categories":
            categories = (feature for feature in self.schema.features if feature.kind == "category")
            columns |= {f.name: pd.Categorical(columns[f.name], sorted(f.levels)) for f in categories}
        return pd.DataFrame(columns)


def layouts_in(value: Any) -> Iterator[FrameLayout]:
    """Those of the users' estimators that a predictor holds, however deep."""
    if isinstance(value, OwnFeed):
        yield value.layout
    elif isinstance(value, Part | tuple):
        for item in value if isinstance(value, tuple) else vars(value).values():
            yield from layouts_in(item)
