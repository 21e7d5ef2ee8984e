"""The additive model: a smooth curve for each numeric column and an effect for each level, under one ridge penalty.

Columns differ in how much they matter and how much they bend. So each column's line, its bends and a category's levels
are scaled by how large their coefficients seem to be, by MacKay's updates of the marginal likelihood on the training
rows. Alpha 1 is the penalty that this likelihood would choose; cross-validation corrects it.
"""

from bisect import bisect
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from foldwise.arrays import Floats, Ints
from foldwise.data.dataset import Dataset
from foldwise.errors import InputError
from foldwise.families.grid import Wishes
from foldwise.families.linear_columns import is_numeric, learn_columns, plain_width
from foldwise.families.linear_grid import LinearGrid, alpha_settings, falling, given_edges
from foldwise.families.spline_basis import column_curves
from foldwise.linear.problem import Loss, Scaling, shares
from foldwise.model.linear import Columns
from foldwise.model.spline import Splines
from foldwise.splits.folds import Folds
from foldwise.words import say

ALPHAS = tuple(np.geomspace(100, 0.01, 13).tolist())
UNSCALED_ALPHAS = tuple(np.geomspace(1e4, 1e-4, 25).tolist())
# Each numeric column gets up to so many curves, fewer as the design nears these sizes, and never under the least.
MOST_CURVES, LEAST_CURVES = 30, 3
USUAL_CURVES = 320
MOST_WIDTH = 3000
MOST_CELLS = 10**8
# Knots and scales are learnt from at most so many evenly spaced rows.
SAMPLE_ROWS = 20_000
UPDATES = 6
# A column's curves are scaled in three groups, which start here: its line, its broad bends and its fine ones.
GROUP_STARTS = (0, 1, 4)
GAPS, LEVELS = len(GROUP_STARTS), len(GROUP_STARTS) + 1
# A curve is left out if the rows could determine less than this share of its coefficient.
FAINT = 0.005
# How many coefficients' worth of belief holds a group's scale to that of all groups of its kind.
POOLING = 0.3
# Under the absolute loss, this share of the target at either end is clipped before the columns are judged by it.
TAIL = 0.02
# The noise is taken to be at least this share of the target's variance, which keeps exact data well conditioned.
LEAST_NOISE = 1e-6
# The formula for the cost: of a column's curves, of a multiply-add of an update, and what is left without faint curves.
COLUMN_SECONDS, UPDATE_SECONDS, KEPT_SHARE = 5e-4, 5e-11, 0.25


@dataclass(frozen=True)
class SplineGrid(LinearGrid):
    """Unless `adaptive`, the design never sees the target, as closed-form leave-one-out requires."""

    curves: int = MOST_CURVES
    adaptive: bool = True

    standardize = False

    def learn(self, data: Dataset) -> Splines:
        plain = learn_columns(data)
        sample = data if len(data) <= SAMPLE_ROWS else data.take(np.linspace(0, len(data) - 1, SAMPLE_ROWS).astype(int))
        columns = [column_curves(sample.X[:, j], self.curves) for j in plain.numbers]
        design = _splines(plain, columns, np.ones(plain.n_indicators))
        scales = np.ones(design.width)
        if self.adaptive and design.width:
            scales = _relevance(design, sample, self.loss, len(data))
        *each, rest = np.split(scales * np.sqrt(len(data)), np.cumsum(design.shapes[:, 1]))
        scaled = [(knots, heights * scale) for (knots, heights), scale in zip(columns, each, strict=True)]
        return _splines(plain, [(knots, heights[:, heights.any(axis=0)]) for knots, heights in scaled], rest)

    def width(self, data: Dataset) -> int:
        return plain_width(data) + int(is_numeric(data).sum()) * (self.curves - 1)

    def seconds(self, rows: int, data: Dataset) -> float:
        width = self.width(data)
        learning = COLUMN_SECONDS * len(data.schema.features) + UPDATES * width**3 * UPDATE_SECONDS
        return super().seconds(rows, data) * KEPT_SHARE + learning


def spline_grids(data: Dataset, folds: Folds, loss: Loss, wishes: Wishes) -> list[SplineGrid]:
    """One grid, or none for a table too large for it."""
    numeric, scores = max(int(is_numeric(data).sum()), 1), max(data.n_classes - 1, 1)
    room = min(MOST_WIDTH, MOST_CELLS // len(data)) - plain_width(data) + numeric
    curves = min(MOST_CURVES, max(USUAL_CURVES // (numeric * scores), 2 * LEAST_CURVES), room // numeric)
    adaptive = not (folds.scheme == "loo" and loss == "squared")
    automatic = wishes.alpha is None
    alphas = falling(wishes.alpha or (ALPHAS if adaptive else UNSCALED_ALPHAS))
    settings = alpha_settings("spline", alphas, {}, automatic)
    edges = given_edges(alphas)
    grid = SplineGrid(
        "spline", "alpha", settings, loss, 0.0, alphas, edges, automatic, max(curves, LEAST_CURVES), adaptive
    )
    if curves >= LEAST_CURVES:
        return [grid]
    if wishes.named:
        raise InputError(say("linear.spline_too_large", rows=len(data), width=grid.width(data)))
    return []


def _splines(plain: Columns, columns: list[tuple[Floats, Floats]], scales: Floats) -> Splines:
    return Splines(
        **vars(plain),
        knots=np.concatenate([[], *(knots for knots, _ in columns)]),
        heights=np.concatenate([[], *(heights.ravel() for _, heights in columns)]),
        shapes=np.array([heights.shape for _, heights in columns], dtype=np.int64).reshape(-1, 2),
        scales=scales,
    )


def _relevance(design: Splines, data: Dataset, loss: Loss, rows: int) -> Floats:
    """Each coefficient's likely size in units of the noise, from a sample of the `rows`; 0 for a faint curve."""
    targets = _targets(data, loss)
    root = np.sqrt(shares(data.weight, len(data)) * len(data))[:, None]
    Z = design.expand(data.X)
    Z = (Z - Scaling.of(Z, data.weight).mean) * root
    targets = Scaling.of(targets, data.weight, standardize=False).apply(targets) * root
    spread = float(np.mean(targets**2))
    if spread == 0:
        return np.ones(design.width)
    gram = Z.T @ Z
    variances, noise = _evidence(gram, Z.T @ targets / np.sqrt(spread), len(data), *_groups(design))
    faint = variances / noise * gram.diagonal() * (rows / len(data)) < FAINT
    faint[design.width - design.n_indicators :] = False
    variances[faint] = 0
    # Near its optimum each loss is a squared one, divided by this.
    curvature = {"squared": 1.0, "absolute": np.sqrt(noise * spread) ** -1, "log": noise * spread}[loss]
    return np.asarray(np.sqrt(variances / noise / curvature))


def _targets(data: Dataset, loss: Loss) -> Floats:
    """What least squares is fitted to in order to judge the columns: for classes, their indicators."""
    if data.n_classes > 2:
        return (data.y[:, None] == np.unique(data.y)).astype(float)
    y = np.clip(data.y, *np.quantile(data.y, [TAIL, 1 - TAIL])) if loss == "absolute" else data.y
    return np.reshape(y, (-1, 1))


def _groups(design: Splines) -> tuple[Ints, Ints]:
    """Each column's group, and each group's kind."""
    pairs = [
        (bisect(GROUP_STARTS, curve) - 1, j) for j, count in enumerate(design.shapes[:, 1]) for curve in range(count)
    ]
    pairs += [(GAPS, j) for j in design.with_gaps] + [(LEVELS, j) for j in design.level_columns]
    distinct, group = np.unique(pairs, axis=0, return_inverse=True)
    return group, distinct[:, 0]


def _evidence(gram: Floats, cross: Floats, rows: int, group: Ints, kind: Ints) -> tuple[Floats, float]:
    """The prior variance of each coefficient, and the noise's variance, for targets of variance 1."""
    outputs = cross.shape[1]
    variances, noise = np.full(len(kind), 0.5 / len(kind)), 0.5
    for _ in range(UPDATES):
        scale = np.sqrt(variances[group] / noise)
        lower = np.linalg.cholesky(gram * scale * scale[:, None] + np.eye(len(gram)))
        inverse = lapack.dtrtri(lower.T)[0]
        weights = scale[:, None] * (inverse @ (inverse.T @ (scale[:, None] * cross)))
        # How many of a group's coefficients the rows determine, and their sum of squares.
        determined = np.bincount(group, np.maximum(1 - np.einsum("ij,ij->i", inverse, inverse), 1e-12))
        squares = np.bincount(group, np.mean(weights**2, axis=1))
        overall = squares.sum() / determined.sum()
        usual = (np.bincount(kind, squares) + POOLING * overall) / (np.bincount(kind, determined) + POOLING)
        variances = (squares + POOLING / outputs * usual[kind]) / (determined + POOLING / outputs)
        unexplained = rows - np.sum(weights * (2 * cross - gram @ weights)) / outputs
        noise = max(float(unexplained / max(rows - 1 - determined.sum(), 1)), LEAST_NOISE)
    return variances[group], noise
