"""Mean imputation beside a missing indicator, as each fold would have learnt it.

Another fill adds a multiple of the indicator to its column. That is a linear map, so it can be applied to the sums.
"""

from dataclasses import dataclass, field

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.linear.moments import Scatter
from foldwise.linear.problem import Problem, exact_mean


@dataclass(frozen=True)
class Gaps:
    """The `columns` that hold `fills` in place of a missing value, which their `indicators` mark with 1."""

    columns: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    indicators: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    fills: Floats = field(default_factory=lambda: np.empty(0))

    def refill_moments(self, moments: Scatter) -> tuple[Scatter, Floats] | None:
        """The moments with these rows' own means as fills, and how far each fill moved. None if too much cancels."""
        if not len(self.columns):
            return moments, self.fills
        present = 1 - moments.mean[self.indicators]
        moves = (moments.mean[self.columns] - self.fills) / np.where(present > 0, present, np.inf)
        mean, scatter = moments.mean.copy(), moments.scatter.copy()
        mean[self.columns] += moves * mean[self.indicators]
        scatter[self.columns] += moves[:, None] * scatter[self.indicators]
        scatter[:, self.columns] += moves * scatter[:, self.indicators]
        refilled = Scatter(moments.weight, mean, scatter)
        return (refilled, moves) if refilled.keeps_digits_of(moments) else None

    def refill_rows(self, problem: Problem, rows: Ints) -> tuple[Problem, Floats]:
        """A copy of `rows` with their own means as fills, and how far each fill moved."""
        own = problem.take(rows)
        fills = self.fills.copy()
        for position, (column, indicator) in enumerate(zip(self.columns, self.indicators, strict=True)):
            present = own.X[:, indicator] == 0
            if present.any():
                fills[position] = exact_mean(
                    own.X[present, column], None if own.weight is None else own.weight[present]
                )
                own.X[~present, column] = fills[position]
        return own, fills - self.fills

    def absorb(self, coefficients: Floats, moves: Floats) -> None:
        """Make a path that was fitted with moved fills apply to the columns as they are."""
        coefficients[:, self.indicators] += coefficients[:, self.columns] * moves
