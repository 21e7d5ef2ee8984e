"""The grid that `ridge` and `spline` use where a dense design would lose levels or words."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.losses import Loss
from foldwise.data.dataset import Dataset
from foldwise.linear.sparse import SparseFit
from foldwise.models.additive.fitting import SparseDesign, design_matrix
from foldwise.models.additive.predictor import Additive, linked
from foldwise.models.grid import Grid
from foldwise.models.linear.grid import alpha_settings, falling, given_edges

# Around 1 where the marginal likelihood scales the penalty; times the loss's curvature where the columns' SDs do.
CURVED_ALPHAS = (16.0, 4.0, 2.0, 1.0, 0.5, 0.25)
PLAIN_ALPHAS = tuple(np.geomspace(30, 3e-4, 8).tolist())
# Alphas of our own choosing are solved only as closely as their scores need. The user's are solved in full.
TOLERANCE, STEPS = 1e-4, 40
# The solver needs some penalty.
LEAST_ALPHA = 1e-12
# The formula for the cost: a text's entries, and one solution's cost at the start and for each entry and score.
TEXT_ENTRIES = 40
SOLVE_SECONDS, ENTRY_SECONDS = 3e-3, 5e-8
LEARNING_SOLVES = 3


@dataclass(frozen=True)
class AdditiveGrid(Grid):
    """A ridge penalty on every level and word. Numbers are `curved`, and dates have parts, or else they are lines."""

    loss: Loss
    curved: bool
    automatic: bool
    edges: tuple[str, ...] = ()

    @classmethod
    def of(cls, family: str, data: Dataset, loss: Loss, given: Sequence[float] | None, curved: bool) -> "AdditiveGrid":
        spread = float(np.var(data.y)) if data.n_classes <= 2 else 1 / data.n_classes
        curvature = loss.typical_curvature(data.y, data.weight, spread) if spread else 1.0
        alphas = falling(given or (CURVED_ALPHAS if curved else [alpha * curvature for alpha in PLAIN_ALPHAS]))
        settings = alpha_settings(family, alphas, {} if curved else {"l1_ratio": 0.0}, given is None)
        edges = tuple(settings[edge].name for edge in given_edges(alphas)) if given else ()
        return cls(family, "alpha", settings, loss, curved, given is None, edges)

    def fit(self, data: Dataset, setting: int) -> Additive:
        """By way of the larger alphas, as in the folds."""
        design, fits = self._path(data, *(each.params["alpha"] for each in self.settings[: setting + 1]))
        return design.predictor(list(fits)[-1])

    def predict_settings(self, train: Dataset, X: Floats) -> Iterator[Floats]:
        design, fits = self._path(train, *(setting.params["alpha"] for setting in self.settings))
        Z = design_matrix(design.terms, X)
        return (linked(Z @ fit.weights + fit.intercept, self.loss.link.name) for fit in fits)

    def seconds(self, rows: int, data: Dataset) -> float:
        return (len(self.settings) + LEARNING_SOLVES * self.curved) * solving_seconds(rows, data)

    def on_edge(self, setting: int) -> bool:
        return self.settings[setting].name in self.edges

    def _path(self, data: Dataset, *alphas: float) -> tuple[SparseDesign, Iterator[SparseFit]]:
        design = SparseDesign.of(data, self.loss, self.curved)
        penalty, start = design.likely_penalty(data) if self.curved else (design.standardising_penalty(), None)
        return design, self._solutions(design, (max(alpha, LEAST_ALPHA) * penalty for alpha in alphas), start)

    def _solutions(
        self, design: SparseDesign, penalties: Iterable[Floats], start: SparseFit | None
    ) -> Iterator[SparseFit]:
        solve = design.problem.solve
        for penalty in penalties:
            start = solve(penalty, start, TOLERANCE, STEPS) if self.automatic else solve(penalty, start)
            yield start


def solving_seconds(rows: int, data: Dataset) -> float:
    """A rough cost of one solution."""
    each = {"text": TEXT_ENTRIES, "date": 10, "number": 4, "category": 1}
    entries = sum(each[feature.kind] for feature in data.schema.features) + 20 * (data.n_classes > 0)
    return SOLVE_SECONDS + rows * entries * ENTRY_SECONDS * (data.n_classes / 2 if data.n_classes > 2 else 1)
