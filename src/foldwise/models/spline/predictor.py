"""The additive model's design: a few smooth curves for each numeric column."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.data.schema import Schema
from foldwise.models.linear.predictor import Columns


@dataclass(frozen=True)
class Splines(Columns, kind="splines"):
    """Each numeric column's curves, then the indicators times their `scales`.

    A curve is a linear spline, given by its heights at the knots, and is level beyond the outer ones. It has mean 0 on
    the training rows, which is also its value for a missing number. `knots` and `heights` hold the columns' arrays end
    to end, and `shapes` their numbers of knots and of curves.
    """

    knots: Floats
    heights: Floats
    shapes: Ints
    scales: Floats

    def __post_init__(self) -> None:
        super().__post_init__()
        sizes = self.shapes.shape, len(self.knots), len(self.heights), len(self.scales)
        if sizes != ((len(self.numbers), 2), self.shapes[:, 0].sum(), self.shapes.prod(1).sum(), self.n_indicators):
            raise ValueError("the splines' arrays disagree")

    @property
    def width(self) -> int:
        return int(self.shapes[:, 1].sum()) + self.n_indicators

    def curves(self) -> Iterator[tuple[Floats, Floats]]:
        """Each numeric column's knots, and its heights as knots by curves."""
        knots = np.split(self.knots, np.cumsum(self.shapes[:, 0]))
        heights = np.split(self.heights, np.cumsum(self.shapes.prod(axis=1)))
        return ((knots[j], heights[j].reshape(shape)) for j, shape in enumerate(self.shapes))

    def describe(self, schema: Schema, weights: Floats, intercept: Floats) -> None:
        """The curves' coefficients would tell a reader nothing."""

    def signs(self, directions: Ints) -> Ints:
        """All curves of a column that has a direction must be rising ones."""
        repeats = np.append(self.shapes[:, 1], np.ones(self.n_indicators, dtype=np.int64))
        return np.repeat(super().signs(directions), repeats)

    @cached_property
    def _stretches(self) -> list["_Stretches"]:
        return [
            _Stretches(knots, np.diff(knots), heights, np.diff(heights, axis=0)) for knots, heights in self.curves()
        ]

    def _write(self, X: Floats, design: Floats) -> None:
        start = 0
        for column, curves in zip(self.numbers, self._stretches, strict=True):
            design[:, start : start + curves.heights.shape[1]] = curves.at(X[:, column])
            start += curves.heights.shape[1]
        self._write_indicators(X, design[:, start:])
        design[:, start:] *= self.scales


@dataclass(frozen=True)
class _Stretches:
    """One column's curves, with the `lengths` and `rises` from each knot to the next."""

    knots: Floats
    lengths: Floats
    heights: Floats
    rises: Floats

    def at(self, x: Floats) -> Floats:
        """The curves at `x`, as rows by curves."""
        within = np.minimum(np.fmax(x, self.knots[0]), self.knots[-1])
        left = self.knots[1:-1].searchsorted(within, side="right")
        values: Floats = self.rises.take(left, axis=0)
        values *= ((within - self.knots[left]) / self.lengths[left])[:, None]
        values += self.heights.take(left, axis=0)
        values[np.isnan(x)] = 0
        return values
