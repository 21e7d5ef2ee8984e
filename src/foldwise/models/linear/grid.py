"""What the linear families share: a design learnt from training rows, and one path over all their settings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np

from foldwise.core.arrays import Arrays, Floats
from foldwise.core.findings import Finding
from foldwise.core.losses import Loss, Shape
from foldwise.core.threads import cores, limit_cores, map_threads, one_blas_thread
from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Folds
from foldwise.linear.leave_one_out import leave_one_out
from foldwise.linear.problem import Problem, Solutions
from foldwise.linear.solve import SOLVERS, solve
from foldwise.models.grid import Grid, Setting, train_sample
from foldwise.models.linear.columns import find_pooled_levels, find_unread_text, learn_columns, plain_width
from foldwise.models.linear.predictor import Columns, Linear
from foldwise.models.linear.scores import FoldFit, gathered, left_out_answer, recall, score_fold, stored_fit
from foldwise.models.predictor import Predictor
from foldwise.models.scorer import Scorer

# An automatic grid whose edge wins goes on for so many alphas over this factor, once.
FURTHER_ALPHAS = 8
FURTHER_RANGE = 1e4
# Folds are fitted side by side only while their designs hold no more cells than this together.
CELLS_AT_ONCE = 2**26
# The formula for a path's cost. A sweep over the rows has a start, cells, multiply-adds and a decomposition.
START_SECONDS, CELL_SECONDS, PRODUCT_SECONDS, CUBE_SECONDS = 7e-4, 4e-9, 2e-11, 3e-10
CLOSED_FORM_FITS = 5


@dataclass(frozen=True)
class LinearGrid(Grid):
    """`alphas` has an entry for each setting. `edges` are the settings beyond which a better one may lie."""

    loss: Loss
    l1_ratio: float
    alphas: tuple[float, ...]
    edges: tuple[int, ...] = ()
    # Whether we chose the alphas, and so may extend them.
    automatic: bool = False

    all_folds_at_once = True
    standardize: ClassVar[bool] = True

    def learn(self, data: Dataset) -> Columns:
        """The design, from these rows alone."""
        return learn_columns(data)

    def width(self, data: Dataset) -> int:
        """About how many columns the design has."""
        return plain_width(data)

    def problems(self, data: Dataset, design: Columns) -> Iterator[Problem]:
        """Problems on the first columns of the design, whose alphas, end to end, are the settings."""
        rows = data.totals or data  # So that an exposure is an offset, and weighs neither the penalty nor the scaling.
        weight = None if rows.weight is None else rows.weight / rows.weight.max()
        X, alphas = np.ascontiguousarray(design.expand(data.X)), np.array(self.alphas)
        directions = np.array([feature.direction for feature in data.schema.features])
        signs = design.signs(directions) if directions.any() else None
        yield Problem(X, rows.y, weight, alphas, self.l1_ratio, self.standardize, data.n_classes, rows.exposure, signs)

    def only(self, setting: int) -> Self:
        """The grid of one setting."""
        return replace(self, settings=(self.settings[setting],), alphas=(self.alphas[setting],))

    def path(self, data: Dataset) -> FoldFit:
        """Every setting, fitted to all of `data`."""
        with one_blas_thread():
            design = self.learn(data)
            parts = [solve(problem, self.loss) for problem in self.problems(data, design)]
        return FoldFit(design, _end_to_end(parts, design.width), self.loss.link)

    def fit(self, data: Dataset, setting: int) -> Linear:
        return self.only(setting).path(data).predictor(0)

    def predict_settings(self, train: Dataset, X: Floats) -> Iterator[Floats]:
        fit = self.path(train)
        return (fit.predictor(setting).predict(X) for setting in range(len(self.settings)))

    def seconds(self, rows: int, data: Dataset) -> float:
        width = self.width(data) * max(1, data.n_classes - 1)
        rank, solver = min(rows, width), SOLVERS[self.loss.shape]
        sweep = START_SECONDS + rows * width * (CELL_SECONDS + rank * PRODUCT_SECONDS) + rank**3 * CUBE_SECONDS
        return (solver.first_sweeps + solver.sweeps_per_alpha * len(self.settings)) * sweep

    def cross_validation_seconds(self, data: Dataset, folds: Folds) -> float:
        if self.has_closed_form(data, folds):
            return CLOSED_FORM_FITS * self.seconds(len(data), data)
        return super().cross_validation_seconds(data, folds)

    def has_closed_form(self, data: Dataset, folds: Folds) -> bool:
        has_corners = data.schema.is_directed or (self.l1_ratio and any(self.alphas))
        return folds.scheme == "loo" and self.loss.shape is Shape.QUADRATIC and not has_corners

    def cross_validate(self, data: Dataset, folds: Folds, numbers: Sequence[int], scorer: Scorer) -> Arrays:
        with one_blas_thread():
            if self.has_closed_form(data, folds):
                return left_out_answer(data, numbers, scorer, *self.left_out(data))
            return gathered(self.scored_folds(data, folds, numbers, scorer), numbers)

    def scored_folds(self, data: Dataset, folds: Folds, numbers: Sequence[int], scorer: Scorer) -> list[Arrays]:
        """Each fold on a design of its own."""

        def scored(number: int) -> Arrays:
            return score_fold(data, folds, scorer, number, self.path(data.take(folds[number].train)))

        with limit_cores(int(np.clip(CELLS_AT_ONCE // (len(data) * self.width(data) + 1), 1, cores()))):
            return map_threads(scored, numbers)

    def left_out(self, data: Dataset) -> tuple[FoldFit, Floats]:
        """The fit to all rows, and each setting's leave-one-out predictions in closed form."""
        design = self.learn(data)
        parts = [leave_one_out(problem) for problem in self.problems(data, design)]
        fit = FoldFit(design, _end_to_end([part.solutions for part in parts], design.width), self.loss.link)
        return fit, data.y - np.hstack([part.residuals for part in parts]).T

    def out_of_fold(self, data: Dataset, folds: Folds, answers: Sequence[Arrays], setting: int) -> Floats:
        return np.concatenate(list(map(partial(recall, data, folds, self.loss.link, setting), answers)))

    def in_fold(self, data: Dataset, folds: Folds, answers: Sequence[Arrays], setting: int, number: int) -> Floats:
        rows = folds[number].train
        if fit := stored_fit(self.loss.link, answers, number):
            return fit.predictor(setting).predict(data.X[rows[train_sample(len(rows))]])
        return super().in_fold(data, folds, answers, setting, number)

    def omissions(self, data: Dataset) -> Iterator[Finding]:
        return chain(find_pooled_levels(data), find_unread_text(data))

    def fold_model(
        self, data: Dataset, folds: Folds, answers: Sequence[Arrays], setting: int, number: int
    ) -> Predictor:
        fit = stored_fit(self.loss.link, answers, number)
        return fit.predictor(setting) if fit else super().fold_model(data, folds, answers, setting, number)

    def on_edge(self, setting: int) -> bool:
        return setting in self.edges

    def beyond(self, data: Dataset, setting: int) -> Self | None:
        if not self.automatic or not self.on_edge(setting):
            return None
        reach = FURTHER_RANGE if setting == 0 else 1 / FURTHER_RANGE
        further = self.alphas[setting] * np.geomspace(1, reach, FURTHER_ALPHAS + 1)[1:]
        alphas = falling(further.tolist())
        settings = alpha_settings(self.family, alphas, self.settings[setting].params, automatic=True)
        # At the far end of the larger alphas stands the trivial predictor, so only the smaller ones have an edge.
        edges = () if setting == 0 else (len(alphas) - 1,)
        return replace(self, settings=settings, alphas=alphas, edges=edges, automatic=False)


def alpha_settings(
    family: str, alphas: Sequence[float], params: dict[str, Any], automatic: bool
) -> tuple[Setting, ...]:
    """A setting for each alpha. A name gives the user's alpha in full, and three digits of one that we chose."""
    ratio = f", l1_ratio={params['l1_ratio']:g}" if 0 < params.get("l1_ratio", 0) < 1 else ""
    return tuple(
        Setting(f"{family}(alpha={spelt(alpha, automatic)}{ratio})", params | {"alpha": alpha}, (-alpha,))
        for alpha in alphas
    )


def spelt(alpha: float, short: bool = False) -> str:
    """The shortest text that gives `alpha`, or three digits of it."""
    return repr(float(f"{alpha:.3g}") if short else float(alpha)).removesuffix(".0")


def falling(alphas: Sequence[float]) -> tuple[float, ...]:
    """The distinct alphas, simplest model first."""
    return tuple(sorted(set(map(float, alphas)), reverse=True))


def given_edges(alphas: Sequence[float]) -> tuple[int, ...]:
    """The ends of the user's falling alphas. One alpha is no grid, and nothing lies beyond 0."""
    return () if len(alphas) < 2 else (0,) if alphas[-1] == 0 else (0, len(alphas) - 1)


def _end_to_end(parts: list[Solutions], width: int) -> Solutions:
    """One fold's paths as one, with coefficients of 0 for the columns that a path lacks."""
    intercepts = np.concatenate([part.intercepts for part in parts], axis=1)
    coefficients, start = np.zeros((*intercepts.shape[:2], width, *intercepts.shape[2:])), 0
    for part in parts:
        count, columns = part.coefficients.shape[1:3]
        coefficients[:, start : start + count, :columns] = part.coefficients
        start += count
    return Solutions(coefficients, intercepts, np.concatenate([part.converged for part in parts], axis=1))
