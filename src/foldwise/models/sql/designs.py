"""What each column adds to a linear or an additive model's score."""

from collections.abc import Iterator
from functools import singledispatch

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.models.additive.terms import Curve, Levels, Line, Term
from foldwise.models.linear.predictor import Columns
from foldwise.models.polynomial.predictor import Monomials, Orthogonal
from foldwise.models.spline.predictor import Splines
from foldwise.models.sql.features import Features
from foldwise.models.sql.syntax import case, lookup, number, real, steps


@singledispatch
def design_terms(design: Columns, weights: Floats, features: Features) -> Iterator[str]:
    """The terms of one score. Those whose weight is 0 are left out, so their columns need not be read."""
    for column, fill, weight in zip(design.numbers.tolist(), design.fills, weights, strict=False):
        if weight:
            yield f"{number(weight)} * COALESCE({features.value(column)}, {number(fill)})"
    yield from _indicators(design, weights[len(design.numbers) :], features)


@design_terms.register
def _splines(design: Splines, weights: Floats, features: Features) -> Iterator[str]:
    start = 0
    for column, (knots, heights) in zip(design.numbers.tolist(), design.curves(), strict=True):
        if (own := weights[start : start + heights.shape[1]]).any():
            yield _broken_line(features.value(column), knots, heights @ own, 0.0)
        start += heights.shape[1]
    yield from _indicators(design, weights[start:] * design.scales, features)


@design_terms.register
def _monomials(design: Monomials, weights: Floats, features: Features) -> Iterator[str]:
    yield from _indicators(design, weights[: design.n_indicators], features)
    terms: list[list[str]] = [[]]
    for parent, factor, weight in zip(design.parents, design.factors, weights[design.n_indicators :], strict=True):
        terms.append([*terms[parent], _variable(design, factor, features)])
        if weight:
            yield " * ".join([number(weight), *terms[-1]])


@design_terms.register
def _orthogonal(design: Orthogonal, weights: Floats, features: Features) -> Iterator[str]:
    """The recurrence in its own order, since multiplied out its terms would cancel."""
    yield from _indicators(design, weights[: design.n_indicators], features)
    terms = [real("1")]
    for term, (parent, factor) in enumerate(zip(design.parents, design.factors, strict=True)):
        pairs = (pair for sweep in design.overlaps[term] for pair in zip(sweep, terms, strict=False))
        taken = "".join(f" - {number(overlap)} * {earlier}" for overlap, earlier in pairs if overlap)
        product = f"{terms[parent]} * {_variable(design, factor, features)}"
        terms.append(features.query.value(f"({product}{taken}) / {number(design.norms[term])}"))
        yield f"{number(weights[design.n_indicators + term])} * {terms[-1]}"


def _variable(design: Monomials, j: int, features: Features) -> str:
    filled = f"COALESCE({features.value(int(design.numbers[j]))}, {number(design.fills[j])})"
    return features.query.value(f"({filled} - {number(design.centres[j])}) / {number(design.units[j])}")


def _indicators(design: Columns, weights: Floats, features: Features) -> Iterator[str]:
    of_gaps, of_levels = np.split(weights, [len(design.with_gaps)])
    for column, weight in zip(design.with_gaps.tolist(), of_gaps, strict=True):
        if weight:
            yield case([(features.is_missing(column), number(weight))], real("0"))
    for column in np.unique(design.level_columns[of_levels != 0]).tolist():
        own = design.level_columns == column
        yield lookup(features.value(column), dict(zip(design.levels[own], of_levels[own], strict=True)))


def _broken_line(x: str, knots: Floats, heights: Floats, missing: float) -> str:
    """Level beyond the outer knots."""
    slopes = np.diff(heights) / np.diff(knots)
    lines = (
        f"{number(h)} + {number(s)} * ({x} - {number(k)})" for h, s, k in zip(heights, slopes, knots, strict=False)
    )
    along = steps(x, knots.tolist(), [number(heights[0]), *lines, number(heights[-1])])
    return case([(f"{x} IS NULL", number(missing))], along)


@singledispatch
def term_effect(term: Term, weights: Floats, features: Features) -> str:
    """What one term of an additive model adds to one score."""
    raise features.free_text_refusal(term.column)


@term_effect.register
def _line(term: Line, weights: Floats, features: Features) -> str:
    x = features.value(term.column, term.reading)
    return f"COALESCE({number(weights[0])} * ({x} - {number(term.centre)}), {number(weights[1])})"


@term_effect.register
def _curve(term: Curve, weights: Floats, features: Features) -> str:
    return _broken_line(features.value(term.column, term.reading), term.knots, weights[:-1], weights[-1])


@term_effect.register
def _levels(term: Levels, weights: Floats, features: Features) -> str:
    known = lookup(features.value(term.column, term.reading), dict(zip(term.levels, weights, strict=False)))
    return case([(features.is_missing(term.column), number(weights[-1]))], known)
