"""A fitted model's contributions and reasons."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.losses import LOGARITHM, LOGIT
from foldwise.core.threads import map_threads, one_blas_thread
from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.linear.problem import shares
from foldwise.models.contributions.background import Background, representative_rows
from foldwise.models.contributions.effects import Exposure
from foldwise.models.contributions.formula import Formula, Game, Linked, Product, Sum, Views
from foldwise.models.contributions.translation import OpaqueError, formula_of
from foldwise.models.pipeline import Pipeline
from foldwise.models.predictor import Predictor

Scale = Literal["prediction", "log", "log_odds", "softmax", "probability"]

BLOCK_ROWS = 1024
# A contribution below this share of the row's sizes is rounding, and no reason.
ROUNDING = 1e-12


def learn_background(predictor: Predictor, data: Dataset) -> Background | None:
    """None for a model that has no contributions."""
    try:
        formula, _ = _on_its_scale(predictor, data.X.shape[1], data.n_classes > 0)
    except OpaqueError:
        return None
    weights = shares(data.weight, len(data))
    if formula.is_linear:
        return Background(tuple(piece.mean_view(data.X, weights) for piece in formula.pieces), np.ones(1))
    rows, weights = representative_rows(predictor, data.X, weights)
    return Background(tuple(piece.view(data.X[rows]) for piece in formula.pieces), weights)


@dataclass(frozen=True)
class Explainer:
    """Its outputs are one, or one for each of more than two classes."""

    pipeline: Pipeline
    formula: Formula
    scale: Scale
    background: Views
    shares: Floats

    @classmethod
    def of(cls, pipeline: Pipeline) -> "Explainer":
        """Raises InputError if the model cannot give contributions."""
        width, kept = len(pipeline.schema.features), pipeline.background
        try:
            formula, scale = _on_its_scale(pipeline.predictor, width, bool(pipeline.classes))
        except OpaqueError:
            raise InputError(say("contributions.opaque")) from None
        if kept is None:
            raise InputError(say("contributions.no_background"))
        # The kernels check no bounds, so a damaged file must be stopped here.
        due = formula.views(np.ones((1, width))).of.values()
        if [(view.shape[1:], view.dtype) for view in due] != [(view.shape[1:], view.dtype) for view in kept.views]:
            raise InputError(say("contributions.damaged"))
        views = Views(len(kept.shares), dict(zip(formula.pieces, kept.views, strict=True)))
        return cls(pipeline, formula, scale, views, kept.shares)

    @property
    def base(self) -> Floats:
        return np.asarray(np.einsum("b,bk->k", self.shares, self.formula.values(self.background)))

    def contributions(self, X: Floats) -> Floats:
        """Rows by features by outputs."""
        found = np.empty((*X.shape, self.formula.outputs))

        def fill(rows: slice) -> None:
            found[rows] = self._shapley(X[rows])

        with one_blas_thread():
            map_threads(fill, _blocks(len(X)))
        return found

    def reasons(self, X: Floats, count: int, toward: Ints | None) -> Ints:
        """Each row's `count` leading features, and -1 where no more push it that way.

        With more than two classes, `toward` is the place of each row's predicted class.
        """
        found, floor = np.full((len(X), count), -1), np.abs(np.nan_to_num(self.base, neginf=0)).max()

        def fill(rows: slice) -> None:
            pushes = self._pushes(self._shapley(X[rows]), None if toward is None else toward[rows])
            order = np.argsort(-pushes, axis=1, kind="stable")[:, :count]
            least = ROUNDING * (floor + np.abs(np.nan_to_num(pushes, posinf=0)).sum(axis=1, keepdims=True))
            found[rows, : order.shape[1]] = np.where(np.take_along_axis(pushes, order, axis=1) > least, order, -1)

        with one_blas_thread():
            map_threads(fill, _blocks(len(X)))
        return found

    def _shapley(self, X: Floats) -> Floats:
        return self.formula.shapley(Game(self.formula.views(X), self.background, self.shares, X.shape[1]))

    def _pushes(self, values: Floats, toward: Ints | None) -> Floats:
        """Away from the base, toward the positive class, or toward the predicted one of many."""
        if not self.pipeline.classes:
            return np.abs(values[:, :, 0])
        if toward is None:
            return values[:, :, 0]
        # What a column adds to every class's score changes no probability.
        return np.asarray(values[np.arange(len(values)), :, toward] - values.mean(axis=2))


def _on_its_scale(predictor: Predictor, width: int, classifies: bool) -> tuple[Formula, Scale]:
    """The formula before its last link, if it ends in one."""
    formula = formula_of(predictor, width, classifies)
    if isinstance(formula, Linked) and formula.link == LOGIT:
        return formula.score, "log_odds" if formula.outputs == 1 else "softmax"
    if isinstance(formula, Linked) and formula.link == LOGARITHM:
        return formula.score, "log"
    if isinstance(formula, Product) and isinstance(rate := formula.first, Linked) and rate.link == LOGARITHM:
        return Sum.of(np.zeros(1), rate.score, Exposure(width, logged=True)), "log"
    return formula, "probability" if classifies else "prediction"


def _blocks(rows: int) -> list[slice]:
    return [slice(start, start + BLOCK_ROWS) for start in range(0, rows, BLOCK_ROWS)]
