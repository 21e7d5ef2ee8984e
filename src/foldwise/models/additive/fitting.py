"""Learning an additive model's terms, and how much each matters, from training rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array, hstack

from foldwise.core.arrays import Floats, Ints
from foldwise.core.losses import Loss, Shape
from foldwise.data.dataset import Dataset
from foldwise.linear.sparse import SparseFit, SparseProblem
from foldwise.models.additive.predictor import Additive, linked, spans_of
from foldwise.models.additive.terms import Curve, Levels, Line, Term, Words
from foldwise.models.encoding.dates import READINGS, useful_parts

# A curve has a knot for so many rows, within these bounds. A part of a date always has the most.
ROWS_PER_KNOT = 300
KNOTS = (5, 16)
DATE_KNOTS = 25
# A column that has a direction is a line and so many ramps, each a curve of two knots.
RAMPS = 5
# The first guess at a term's penalty, in rows, its bounds, and how often it is revised.
FIRST_PULL = 3.0
PULL_ROWS = (0.02, 1e5)
UPDATES = 4
ROUGH_TOLERANCE, ROUGH_STEPS = 1e-3, 12
# A text's words and pairs overlap, so their own columns overstate what the rows determine, and with it the penalty.
WORD_ALLOWANCE = 0.4
# Each term's penalty is held towards the first guess by this many coefficients' worth of belief.
BELIEF = 0.01


@dataclass(frozen=True)
class SparseDesign:
    """Terms, and the problem that they make of the rows from which they were learnt."""

    terms: tuple[Term, ...]
    problem: SparseProblem

    @classmethod
    def of(cls, data: Dataset, loss: Loss, curved: bool) -> "SparseDesign":
        terms = tuple(_terms(data, curved))
        Z, signs = design_matrix(terms, data.X), _signs(terms, data) if data.schema.is_directed else None
        return cls(terms, SparseProblem(Z, data.y, data.weight, loss, data.n_classes, signs))

    def predictor(self, fit: SparseFit) -> Additive:
        return Additive(self.terms, fit.weights, fit.intercept, self.problem.loss.link.name)

    def standardising_penalty(self) -> Floats:
        """The penalty under which alpha falls on standardised columns. A text's words are scaled together, as one."""
        penalty = self.problem.variances.copy()
        for term, span in zip(self.terms, spans_of(self.terms), strict=True):
            if isinstance(term, Words) and term.width:
                penalty[span] = np.average(penalty[span], weights=penalty[span] + np.finfo(float).tiny)
        return np.where(penalty > 0, penalty, 1.0)

    def likely_penalty(self, data: Dataset) -> tuple[Floats, SparseFit]:
        """Each term's own penalty, by MacKay's updates of the marginal likelihood, and a rough fit under it.

        How far the rows determine a coefficient is judged from its own column alone, which needs no factorisation.
        """
        problem, rows = self.problem, len(data)
        term = np.repeat(np.arange(len(self.terms)), [term.width for term in self.terms])
        bounds = np.array(PULL_ROWS) * problem.curvature / rows
        first = FIRST_PULL * problem.curvature / rows
        penalty = np.full(len(term), first)
        fit = problem.solve(penalty, None, ROUGH_TOLERANCE, ROUGH_STEPS)
        for _ in range(UPDATES):
            curvature, noise = self._curvature_and_noise(fit, data)
            information = problem.variances * curvature
            determined = np.bincount(term, information / (information + penalty), len(self.terms))
            # The fit has absorbed part of the noise. A class's noise is known from its probability.
            noise /= 1.0 if data.n_classes else max(1 - determined.sum() / rows, 0.5)
            squares = np.bincount(term, np.mean(fit.weights**2, axis=1), len(self.terms)) * rows / max(noise, 1e-300)
            penalty = np.clip((determined + BELIEF) / (squares + BELIEF / first), *bounds)[term]
            fit = problem.solve(penalty, fit, ROUGH_TOLERANCE, ROUGH_STEPS)
        allowance = np.array([WORD_ALLOWANCE if isinstance(each, Words) else 1.0 for each in self.terms])
        return penalty * allowance[term], fit

    def _curvature_and_noise(self, fit: SparseFit, data: Dataset) -> tuple[float, float]:
        """The mean cost's curvature, and the variance of a row's slope in units of that."""
        problem, loss = self.problem, self.problem.loss
        scores = problem.Z @ fit.weights + fit.intercept
        score = scores if scores.shape[1] > 1 else scores[:, 0]
        if loss.shape is Shape.KINKED:
            errors = float(problem.share @ np.abs(linked(scores, loss.link.name) - data.y))
            curvature = loss.typical_curvature(data.y, data.weight, errors**2) if errors else problem.curvature
        else:
            curvature = float(np.mean(problem.share @ loss.curvature(data.y, score)))
        if data.n_classes:
            return curvature, 1.0
        return curvature, float(problem.share @ loss.gradient(data.y, score) ** 2) / curvature


def design_matrix(terms: Sequence[Term], X: Floats) -> Any:
    return hstack([csr_array((len(X), 0)), *(term.matrix(X) for term in terms)], format="csr")


def _terms(data: Dataset, curved: bool) -> Iterator[Term]:
    for j, feature in enumerate(data.schema.features):
        column = data.X[:, j]
        known = column[~np.isnan(column)]
        if feature.kind == "text":
            yield Words.learn(data.X, j, max(data.n_classes, 1))
            yield Levels(j, "value", np.empty(0))
        elif feature.kind == "category":
            yield Levels(j, "value", np.unique(known[known >= 0]))
        elif len(known) and not curved:
            weight = None if data.weight is None else data.weight[~np.isnan(column)]
            yield Line(j, "value", float(np.average(known, weights=weight)) if np.ptp(known) else float(known[0]))
        elif len(known) and feature.direction:
            yield from _ramps(j, known)
        elif len(known):
            yield from _curves(j, "value", known, int(np.clip(len(known) // ROWS_PER_KNOT, *KNOTS)))
        for part in useful_parts(known) if feature.kind == "date" and curved and not feature.direction else ():
            values = READINGS[part](known)
            if part in ("hour", "day_of_year"):
                yield from _curves(j, part, values, DATE_KNOTS)
            else:
                yield Levels(j, part, np.unique(values))


def _ramps(column: int, values: Floats) -> Iterator[Term]:
    knots = np.unique(np.quantile(values, np.linspace(0, 1, RAMPS + 1), method="nearest"))
    yield Curve(column, "value", knots[[0, -1]]) if len(knots) > 1 else Levels(column, "value", np.empty(0))
    if len(knots) > 2:
        yield from (Curve(column, "value", np.array(ends)) for ends in pairwise(knots))


def _signs(terms: Sequence[Term], data: Dataset) -> Ints:
    """A line's slope has its column's direction. So has a ramp's last height, and its first has the opposite."""
    signs = np.zeros(sum(term.width for term in terms), dtype=np.int64)
    for term, span in zip(terms, spans_of(terms), strict=True):
        if (direction := data.schema.features[term.column].direction) and isinstance(term, Line | Curve):
            signs[span] = (direction, 0) if isinstance(term, Line) else (-direction, direction, 0)
    return signs


def _curves(column: int, reading: str, values: Floats, count: int) -> Iterator[Term]:
    """A curve, and beside it a straight line with a penalty of its own, so that a plain slope costs one coefficient."""
    distinct = np.unique(values)
    if len(distinct) <= 2:
        yield Curve(column, reading, distinct) if len(distinct) == 2 else Levels(column, reading, np.empty(0))
        return
    shares = np.linspace(0, 1, count)
    knots = distinct if len(distinct) <= count else np.unique(np.quantile(values, shares, method="nearest"))
    yield Curve(column, reading, knots)
    if len(knots) > 2 and reading == "value":
        yield Curve(column, reading, knots[[0, -1]])
