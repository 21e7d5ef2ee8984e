"""The additive model: a smooth curve for each numeric column and an effect for each level, under one ridge penalty.

The design is scaled by each part's relevance, so that alpha 1 is the penalty that the marginal likelihood would choose.
Cross-validation corrects it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.losses import Loss, Shape
from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Folds
from foldwise.models.additive.grid import AdditiveGrid
from foldwise.models.encoding.dates import useful_parts
from foldwise.models.family import Family, Tier, declared
from foldwise.models.grid import FamilyOptions, Grid
from foldwise.models.linear.columns import is_numeric, learn_columns, needs_sparse_design, plain_width
from foldwise.models.linear.grid import LinearGrid, alpha_settings, falling, given_edges
from foldwise.models.linear.predictor import Columns
from foldwise.models.spline.basis import column_curves
from foldwise.models.spline.predictor import Splines
from foldwise.models.spline.relevance import UPDATES, relevance

ALPHAS = tuple(np.geomspace(100, 0.01, 13).tolist())
UNSCALED_ALPHAS = tuple(np.geomspace(1e4, 1e-4, 25).tolist())
# Each numeric column gets up to so many curves, fewer as the design nears the usual sizes, and never under the least.
# A design past the usual width is tried only if the family was named.
MOST_CURVES, LEAST_CURVES = 30, 3
USUAL_CURVES = 320
USUAL_WIDTH = 1200
MOST_WIDTH = 6000
MOST_CELLS = 10**8
# Knots and scales are learnt from at most so many evenly spaced rows.
SAMPLE_ROWS = 20_000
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
        features = data.schema.features
        columns = [column_curves(sample.X[:, j], self.curves, features[j].direction != 0) for j in plain.numbers]
        design = _splines(plain, columns, np.ones(plain.n_indicators))
        scales = np.ones(design.width)
        if self.adaptive and design.width:
            scales = relevance(design, sample, self.loss, len(data))
        *each, rest = np.split(scales * np.sqrt(len(data)), np.cumsum(design.shapes[:, 1]))
        scaled = [(knots, heights * scale) for (knots, heights), scale in zip(columns, each, strict=True)]
        return _splines(plain, [(knots, heights[:, heights.any(axis=0)]) for knots, heights in scaled], rest)

    def width(self, data: Dataset) -> int:
        return plain_width(data) + int(is_numeric(data).sum()) * (self.curves - 1)

    def seconds(self, rows: int, data: Dataset) -> float:
        width = self.width(data)
        learning = COLUMN_SECONDS * len(data.schema.features) + UPDATES * width * min(rows, width) ** 2 * UPDATE_SECONDS
        return super().seconds(rows, data) * KEPT_SHARE + learning


@declared
class SplineFamily(Family):
    """A smooth curve for each number, and an effect for each level, word and part of a date, added up.

    Skewed columns need no transformation, and columns without signal fade. Curves are flat outside the training range,
    so a trend is not extrapolated. It reports no coefficients, and a default run leaves it out of very wide tables.
    """

    name = "spline"
    tier = Tier.CURVED
    turn = 30
    monotone = True
    options = ("loss", "alpha")

    def grids(self, data: Dataset, folds: Folds, options: FamilyOptions) -> Sequence[Grid]:
        """The design is sparse where the columns include text, very many levels, or dates with parts."""
        dates = (data.X[:, j] for j, feature in enumerate(data.schema.features) if feature.kind == "date")
        if folds.scheme != "loo" and (needs_sparse_design(data) or any(map(useful_parts, dates))):
            return [AdditiveGrid.of(self.name, data, options.loss, options.alpha, curved=True)]
        return spline_grids(data, folds, options.loss, options)


def spline_grids(data: Dataset, folds: Folds, loss: Loss, options: FamilyOptions) -> list[SplineGrid]:
    """One grid, or none for a table too large for it."""
    numeric, scores = max(int(is_numeric(data).sum()), 1), max(data.n_classes - 1, 1)
    room = min(USUAL_WIDTH, MOST_CELLS // len(data)) - plain_width(data) + numeric
    curves = min(MOST_CURVES, max(USUAL_CURVES // (numeric * scores), 2 * LEAST_CURVES), room // numeric)
    adaptive = not (folds.scheme == "loo" and loss.shape is Shape.QUADRATIC)
    automatic = options.alpha is None
    alphas = falling(options.alpha or (ALPHAS if adaptive else UNSCALED_ALPHAS))
    settings = alpha_settings("spline", alphas, {}, automatic)
    edges = given_edges(alphas)
    grid = SplineGrid(
        "spline", "alpha", settings, loss, 0.0, alphas, edges, automatic, max(curves, LEAST_CURVES), adaptive
    )
    if curves >= LEAST_CURVES or (options.named and grid.width(data) <= min(MOST_WIDTH, MOST_CELLS // len(data))):
        return [grid]
    if options.named:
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
