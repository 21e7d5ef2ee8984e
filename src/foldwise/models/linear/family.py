"""Least squares, ridge, the lasso and the elastic net, on the plain design."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Arrays
from foldwise.core.losses import Loss, Shape
from foldwise.core.results.selection import CoefficientPath
from foldwise.core.threads import map_threads, one_blas_thread
from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Folds
from foldwise.linear.alphas import automatic_alphas
from foldwise.linear.problem import Scaling
from foldwise.linear.solve import FOLDS_AT_ONCE, solve
from foldwise.linear.squared import squared_path
from foldwise.models.additive.grid import AdditiveGrid
from foldwise.models.family import Family, Tier, declared
from foldwise.models.grid import FamilyOptions, Grid, Setting
from foldwise.models.linear.columns import caps_levels, gaps_of, needs_sparse_design, plain_width
from foldwise.models.linear.grid import LinearGrid, alpha_settings, falling, given_edges
from foldwise.models.linear.predictor import Columns
from foldwise.models.linear.scores import FoldFit, score_fold, stored_fit
from foldwise.models.scorer import Scorer

ALPHAS = 25
DEFAULT_L1_RATIO = 0.5
ROW_SECONDS = 5e-8
# Folds that are solved by Newton steps share sweeps and Hessians, so each further one costs this part of a path.
FURTHER_FOLD = 0.25
TALL_ROWS, ROWS_PER_COEFFICIENT, SPARED_SECONDS = 5000, 5, 1.0
PATH_LINES = 12
# A fold with more training rows than this lends its path to the picture, which saves a fit to all rows.
LENDING_ROWS = 10_000
# A path's picture scales by the SDs of at most so many evenly spaced rows.
PATH_ROWS = 50_000


@dataclass(frozen=True)
class PlainGrid(LinearGrid):
    """Its folds share one design wherever that is exactly as if each had learnt its own.

    A level or a gap that a fold's training rows lack makes a constant column there, which gets coefficient 0.
    """

    def scored_folds(self, data: Dataset, folds: Folds, numbers: Sequence[int], scorer: Scorer) -> list[Arrays]:
        design = self._shared_design(data)
        if design is None:
            return super().scored_folds(data, folds, numbers, scorer)
        gaps = gaps_of(design)
        (problem,) = self.problems(data, design)

        def scored(some: Sequence[int]) -> list[Arrays]:
            fits = squared_path(problem, [folds[n] for n in some], gaps) if self.loss.shape is Shape.QUADRATIC else None
            solutions = fits.solutions if fits else solve(problem, self.loss, [folds[n].train for n in some])

            def score(place: int) -> Arrays:
                fit = FoldFit(design, solutions.of_fold(place), self.loss.link)
                squares = (fits.train[place], fits.validation[place]) if fits else None
                return score_fold(data, folds, scorer, some[place], fit, squares)

            return map_threads(score, range(len(some)))

        step = FOLDS_AT_ONCE if folds.scheme == "loo" else folds.count
        return [part for start in range(0, len(numbers), step) for part in scored(numbers[start : start + step])]

    def cross_validation_seconds(self, data: Dataset, folds: Folds) -> float:
        if (
            self.loss.shape in (Shape.CLASS_LIKELIHOOD, Shape.SMOOTH)
            and folds.scheme != "loo"
            and self._shared_design(data) is not None
        ):
            rows = len(folds[len(folds) - 1].train)
            return folds.repeats * self.seconds(rows, data) * (1 + FURTHER_FOLD * (folds.count - 1))
        if (
            self.loss.shape is not Shape.QUADRATIC
            or caps_levels(data)
            or data.schema.is_directed
            or self.has_closed_form(data, folds)
            or self.width(data) > len(data)
        ):
            return super().cross_validation_seconds(data, folds)
        # After the one pass, a fold costs what the fewest rows would, and a glance at each of its own.
        fold = self.seconds(self.width(data), data) + len(data) * ROW_SECONDS
        return folds.repeats * self.seconds(len(data), data) + len(folds) * fold

    def coefficient_path(self, data: Dataset, folds: Folds, answers: Sequence[Arrays]) -> CoefficientPath | None:
        """With several classes, a column's line is that of the class in which it grows largest."""
        if len(self.alphas) < 2:
            return None
        number = folds.count - 1 if folds.scheme == "time" else 0
        rows = folds[number].train
        fit = stored_fit(self.loss.link, answers, number) if len(rows) > LENDING_ROWS else None
        if fit is None:
            fit, rows = self.path(data), np.arange(len(data))
        sample = rows[:: -(-len(rows) // PATH_ROWS)]
        with one_blas_thread():
            factor = Scaling.of(
                fit.design.expand(data.X[sample]), None if data.weight is None else data.weight[sample]
            ).factor
        path = np.moveaxis(np.atleast_3d(fit.solutions.coefficients[0]), 0, 2)
        lines = path[np.arange(len(path)), np.abs(path).max(axis=2).argmax(axis=1)]
        named = fit.design.describe(data.schema, lines / np.where(factor > 0, factor, np.inf)[:, None], np.zeros(()))
        assert named is not None
        sizes = np.abs(named.values).max(axis=1)
        largest = [j for j in np.argsort(-sizes, kind="stable")[:PATH_LINES] if sizes[j] > 0]
        coefficients = {named.names[j]: named.values[j] for j in largest}
        return CoefficientPath(self.family, np.array(self.alphas), coefficients, len(rows))

    def _shared_design(self, data: Dataset) -> Columns | None:
        """The design of all rows, unless each fold must learn its own."""
        if caps_levels(data) or data.schema.is_directed:
            return None
        design = self.learn(data)
        return design if self.loss.shape is Shape.QUADRATIC or not len(gaps_of(design).columns) else None


@declared
class LinearFamily(Family):
    """Least squares or logistic regression, with no penalty.

    A missing number gets the mean and an indicator, `missing(Income)`. A category gets an indicator, `Home=rent`, for
    each of its commonest levels: 512 at most, and fewer on a wide or long table. Free text is not read.
    """

    name = "linear"
    tier = Tier.LINEAR
    turn = 10
    monotone = True

    def grids(self, data: Dataset, folds: Folds, options: FamilyOptions) -> list[PlainGrid]:
        grid = _unpenalised(self.name, options.loss)
        return [] if ridge_suffices(grid, data, folds, options) else [grid]


class PenalisedFamily(Family):
    """A path of alphas. `l1_ratio` is the family's own, or None where the user may set it."""

    tier = Tier.PENALISED
    monotone = True
    options: tuple[str, ...] = ("loss", "alpha")
    l1_ratio: float | None = None

    def grids(self, data: Dataset, folds: Folds, options: FamilyOptions) -> Sequence[Grid]:
        asked = DEFAULT_L1_RATIO if options.l1_ratio is None else float(options.l1_ratio)
        l1_ratio = asked if self.l1_ratio is None else self.l1_ratio
        if self.l1_ratio != 0:
            path = PlainGrid(self.name, "alpha", (Setting("", {}),) * ALPHAS, options.loss, l1_ratio, (1.0,) * ALPHAS)
            if ridge_suffices(path, data, folds, options):
                return []
        return [_penalised(self.name, l1_ratio, data, options)]


@declared
class RidgeFamily(PenalisedFamily):
    """A linear model with an L2 penalty.

    It keeps every level of a category and reads free text as TF-IDF, with a sparse design where a dense one would lose
    levels or words. Under leave-one-out the design stays dense.
    """

    name = "ridge"
    turn = 11
    l1_ratio = 0.0

    def grids(self, data: Dataset, folds: Folds, options: FamilyOptions) -> Sequence[Grid]:
        if needs_sparse_design(data) and folds.scheme != "loo":
            return [AdditiveGrid.of(self.name, data, options.loss, options.alpha, curved=False)]
        return super().grids(data, folds, options)


@declared
class LassoFamily(PenalisedFamily):
    """A linear model with an L1 penalty, which sets coefficients to 0. It reads columns as `linear` does."""

    name = "lasso"
    turn = 12
    l1_ratio = 1.0


@declared
class ElasticNetFamily(PenalisedFamily):
    """A linear model with both penalties, by default half of each. It reads columns as `linear` does."""

    name = "elastic_net"
    turn = 13
    options = ("loss", "alpha", "l1_ratio")


def ridge_suffices(grid: LinearGrid, data: Dataset, folds: Folds, options: FamilyOptions) -> bool:
    """Whether a default run can spare this grid.

    With many rows for each coefficient, the kind of penalty hardly matters. So a second linear family is tried only
    where it is quick, and can see every column.
    """
    is_asked = options.named or any(each is not None for each in (options.alpha, options.l1_ratio, options.degree))
    if is_asked or len(data) < max(TALL_ROWS, ROWS_PER_COEFFICIENT * plain_width(data)):
        return False
    return needs_sparse_design(data) or grid.cross_validation_seconds(data, folds) > SPARED_SECONDS * options.effort


def _unpenalised(family: str, loss: Loss) -> PlainGrid:
    return PlainGrid(family, "alpha", (Setting(family, {}, (0.0,)),), loss, 0.0, (0.0,))


def _penalised(family: str, l1_ratio: float, data: Dataset, options: FamilyOptions) -> PlainGrid:
    """An automatic grid is placed by all the training rows."""
    loss, unpenalised = options.loss, _unpenalised(family, options.loss)
    automatic = options.alpha is None
    if options.alpha is None:
        (problem,) = unpenalised.problems(data, unpenalised.learn(data))
        alphas = tuple(automatic_alphas(replace(problem, l1_ratio=l1_ratio), loss, ALPHAS).tolist())
        # An L1 part's first alpha leaves every coefficient at 0, so nothing lies beyond it.
        edges = given_edges(alphas)[l1_ratio > 0 :]
    else:
        alphas = falling(options.alpha)
        edges = given_edges(alphas)
    settings = alpha_settings(family, alphas, {"l1_ratio": l1_ratio}, automatic)
    return PlainGrid(family, "alpha", settings, loss, l1_ratio, alphas, edges, automatic)
