"""The problem that every solver here solves, and the shape of its answer.

Minimise ``J(w, b) + alpha * (l1_ratio * ‖w‖₁ + (1 - l1_ratio) / 2 * ‖w‖₂²)``. J is the weighted mean loss, halved
for the squared loss and the deviances. The intercept b is never penalised, and w is on the scale of the standardised
columns.
"""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.losses import Loss, exposure_degree

# Values that differ by less than this share of their size differ by rounding alone, as 0.1 + 0.2 does from 0.3.
# A coefficient fitted to that difference is so large that its product with the mean swamps the prediction.
ROUNDING = 8 * float(np.finfo(float).eps)


@dataclass(frozen=True)
class Problem:
    """Checked rows, and the penalties to fit them under.

    `X` is C-ordered and finite. Weights are positive. `alphas` fall, and may end in 0. Under the log loss `y` holds
    class positions, 0.0 up to `n_classes - 1`, of which a fold's training rows may lack some. With an `exposure`,
    which is positive, the model is of the rate, and a row's prediction is its exposure times that. A column's
    entry of `signs` is 1 if its coefficient may not be negative, -1 if it may not be positive, and otherwise 0.
    """

    X: Floats
    y: Floats
    weight: Floats | None
    alphas: Floats
    l1_ratio: float
    standardize: bool = True
    n_classes: int = 0
    exposure: Floats | None = None
    signs: Ints | None = None

    @property
    def l1(self) -> Floats:
        return self.alphas * self.l1_ratio

    @property
    def l2(self) -> Floats:
        return self.alphas * (1 - self.l1_ratio)

    def take(self, rows: Ints) -> "Problem":
        """The same problem on a copy of `rows`."""
        weight, exposure = (None if column is None else column[rows] for column in (self.weight, self.exposure))
        return replace(self, X=self.X[rows], y=self.y[rows], weight=weight, exposure=exposure)

    def rates(self, loss: Loss, rows: Ints | slice = slice(None)) -> tuple[Floats, Floats]:
        """The targets of `rows` for a unit of exposure, and the factor that turns a rate's loss into its row's."""
        y = self.y[rows]
        if self.exposure is None:
            return y, np.ones(len(y))
        return y / self.exposure[rows], self.exposure[rows] ** exposure_degree(loss)


@dataclass(frozen=True)
class Solutions:
    """A fit for each fold and alpha, on the original scale.

    `coefficients` is folds by alphas by columns; `intercepts` and `converged` are folds by alphas. With more than two
    classes, `coefficients` and `intercepts` end in an axis of classes.
    """

    coefficients: Floats
    intercepts: Floats
    converged: Bools

    @classmethod
    def joined(cls, parts: "list[Solutions]") -> "Solutions":
        """The folds of `parts`, end to end."""
        return cls(
            np.concatenate([part.coefficients for part in parts]),
            np.concatenate([part.intercepts for part in parts]),
            np.concatenate([part.converged for part in parts]),
        )

    def of_fold(self, fold: int) -> "Solutions":
        """One fold alone."""
        return Solutions(self.coefficients[fold][None], self.intercepts[fold][None], self.converged[fold][None])

    def scores(self, fold: int, X: Floats) -> Floats:
        """``X w + b`` under each alpha: alphas by rows, and by classes where there are more than two."""
        coefficients, intercepts = self.coefficients[fold], self.intercepts[fold]
        scores: Floats = coefficients @ X.T if coefficients.ndim == 2 else X @ coefficients
        scores += intercepts[:, None]
        return scores


@dataclass(frozen=True)
class Scaling:
    """The standardised columns are ``(X - mean) * factor``. A constant column has factor 0."""

    mean: Floats
    factor: Floats

    @classmethod
    def of(cls, X: Floats, weight: Floats | None, standardize: bool = True) -> "Scaling":
        """The weighted mean and population SD of these rows. Without `standardize`, columns are only centred."""
        share = shares(weight, len(X))
        deviation = X.copy()
        mean = centre(deviation, share)
        return cls.of_variance(mean, np.einsum("i,ij,ij->j", share, deviation, deviation), standardize)

    @classmethod
    def of_variance(cls, mean: Floats, variance: Floats, standardize: bool) -> "Scaling":
        spread = np.sqrt(variance)
        varying = varies(mean, spread)
        return cls(mean, varying / np.where(varying & standardize, spread, 1.0))

    @property
    def rounding(self) -> Floats:
        """How much of each standardised column may be rounding."""
        return ROUNDING * np.abs(self.mean) * self.factor

    def apply(self, X: Floats) -> Floats:
        standardised = X - self.mean
        standardised *= self.factor
        return standardised

    def restore(self, coefficients: Floats, intercepts: Floats | float) -> tuple[Floats, Floats]:
        """A path on the original scale, from alphas by standardised columns (by classes) and its intercepts."""
        original = coefficients * (self.factor if coefficients.ndim == 2 else self.factor[:, None])
        return original, intercepts - np.tensordot(original, self.mean, (1, 0))


def varies(mean: Floats, spread: Floats | np.float64) -> Bools:
    """Whether each column is more than a constant and its rounding."""
    return np.asarray(spread > ROUNDING * np.abs(mean))


def shares(weight: Floats | None, rows: int) -> Floats:
    """Weights that add up to 1."""
    if weight is None:
        return np.full(rows, 1 / rows)
    relative = weight / weight.max()
    return np.asarray(relative / relative.sum())


def centre(values: Floats, share: Floats) -> Floats:
    """Subtract each column's weighted mean in place, and give the means."""
    # Measured from the first row, a constant column is exactly 0 and a large mean cannot cancel.
    first = values[0].copy()
    values -= first
    offset = share @ values
    values -= offset
    return np.asarray(first + offset)


def exact_mean(values: Floats, weight: Floats | None) -> float:
    """The weighted mean, which for equal values is that value to the last bit."""
    return float(values[0] + np.average(values - values[0], weights=weight))
