"""A linear model on a design made from the encoded columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.losses import IDENTITY, LINKS, LOGIT
from foldwise.data.schema import Schema
from foldwise.models.predictor import Coefficients, Part, Predictor, holds_a_value

# Rows are expanded this many cells at a time, so that predicting takes little memory.
CHUNK_CELLS = 2**21


@dataclass(frozen=True)
class Columns(Part, kind="columns"):
    """The plain design: numbers, then missing indicators, then an indicator for each level that was kept.

    A missing number becomes its entry of `fills`. Any other level, seen or not, is 0 in all of its column's indicators.
    Richer designs extend this one, and all their fields are arrays too.
    """

    numbers: Ints
    fills: Floats
    with_gaps: Ints
    level_columns: Ints
    levels: Ints

    def __post_init__(self) -> None:
        if self.numbers.shape != self.fills.shape or self.level_columns.shape != self.levels.shape:
            raise ValueError("the design's arrays disagree")

    @property
    def n_indicators(self) -> int:
        return len(self.with_gaps) + len(self.levels)

    @property
    def width(self) -> int:
        return len(self.numbers) + self.n_indicators

    def expand(self, X: Floats) -> Floats:
        """The design's rows. Where that changes nothing, the answer is `X` itself."""
        if self._is_identity(X):
            return X
        design = np.empty((len(X), self.width))
        for rows in chunks(len(X), self.width):
            self._write(X[rows], design[rows])
        return design

    def describe(self, schema: Schema, weights: Floats, intercept: Floats) -> Coefficients | None:
        """The model with these `weights`, by column name and in the order of the table's columns."""
        names = [schema.features[j].name for j in self.numbers] + self._indicator_names(schema)
        order = np.argsort(np.concatenate([self.numbers, self.with_gaps, self.level_columns]), kind="stable")

        def support(X: Floats) -> Ints:
            return np.append([holds_a_value(X[:, j]).sum() for j in self.numbers], self._indicator_rows(X))[order]

        return Coefficients([names[j] for j in order], weights[order], intercept.tolist(), support)

    def signs(self, directions: Ints) -> Ints:
        """The signs of the design's weights under which the score follows the `directions` of the table's columns."""
        return np.append(directions[self.numbers], np.zeros(self.n_indicators, dtype=np.int64))

    def filled(self, X: Floats) -> Floats:
        """The numeric columns, with their gaps filled."""
        values = X[:, self.numbers]
        return np.where(np.isnan(values), self.fills, values)

    def _is_identity(self, X: Floats) -> bool:
        return type(self) is Columns and self.width == len(self.numbers) == X.shape[1] and not np.isnan(X.sum())

    def _write(self, X: Floats, design: Floats) -> None:
        design[:, : len(self.numbers)] = self.filled(X)
        self._write_indicators(X, design[:, len(self.numbers) :])

    def _write_indicators(self, X: Floats, design: Floats) -> None:
        design[:, : len(self.with_gaps)] = np.isnan(X.take(self.with_gaps, axis=1))
        design[:, len(self.with_gaps) :] = X.take(self.level_columns, axis=1) == self.levels

    def _indicator_rows(self, X: Floats) -> Ints:
        gaps = [np.isnan(X[:, j]).sum() for j in self.with_gaps]
        columns = {j: np.sort(X[:, j]) for j in set(self.level_columns.tolist())}
        pairs = zip(self.level_columns.tolist(), self.levels, strict=True)
        levels = [columns[j].searchsorted(level, "right") - columns[j].searchsorted(level) for j, level in pairs]
        return np.array([*gaps, *levels], dtype=np.int64)

    def _indicator_names(self, schema: Schema) -> list[str]:
        levels = zip((schema.features[j] for j in self.level_columns), self.levels, strict=True)
        return [f"missing({schema.features[j].name})" for j in self.with_gaps] + [
            f"{feature.name}={feature.levels[level]}" for feature, level in levels
        ]


@dataclass(frozen=True)
class Linear(Predictor, kind="linear"):
    """`weights` has a row for each column of the design. With more than two classes, it and `intercept` end in them."""

    design: Columns
    weights: Floats
    intercept: Floats
    link: str

    @classmethod
    def from_saved(cls, fields: dict[str, Any]) -> "Linear":
        if "classifies" in fields:  # Format 1 knew two links.
            fields["link"] = LOGIT.name if fields.pop("classifies") else IDENTITY.name
        return cls(**fields)

    def __post_init__(self) -> None:
        if self.weights.shape != (self.design.width, *self.intercept.shape):
            raise ValueError("the coefficients do not match the design")
        if self.link not in LINKS:
            raise ValueError("the link is unknown")

    def predict(self, X: Floats) -> Floats:
        scores = np.empty((len(X), *self.intercept.shape))
        for rows in chunks(len(X), self.design.width):
            # Unlike BLAS, einsum gives a row the same value whichever rows stand beside it.
            scores[rows] = np.einsum("ij,...j->i...", self.design.expand(X[rows]), self.weights.T.copy())
        scores += self.intercept
        return LINKS[self.link].prediction(scores)

    def coefficients(self, schema: Schema) -> Coefficients | None:
        return self.design.describe(schema, self.weights, self.intercept)


def chunks(rows: int, width: int) -> list[slice]:
    """Slices of the rows that hold about `CHUNK_CELLS` cells each."""
    size = max(1, CHUNK_CELLS // max(width, 1))
    return [slice(start, start + size) for start in range(0, rows, size)]
