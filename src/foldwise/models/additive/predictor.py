"""A sum of the terms' effects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.losses import LINKS
from foldwise.data.schema import Schema
from foldwise.models.additive.terms import Line, Term, ValueTerm
from foldwise.models.predictor import Coefficients, Predictor


@dataclass(frozen=True)
class Additive(Predictor, kind="additive"):
    """`weights` has the terms' rows end to end, and a column for each score: one, or one for each of many classes."""

    terms: tuple[Term, ...]
    weights: Floats
    intercept: Floats
    link: str

    def __post_init__(self) -> None:
        if self.weights.shape != (sum(term.width for term in self.terms), *self.intercept.shape):
            raise ValueError("the coefficients do not match the terms")
        if self.link not in LINKS or self.intercept.ndim != 1:
            raise ValueError("the link is unknown")

    def weighted_terms(self) -> Iterator[tuple[Term, Floats]]:
        return ((term, self.weights[span]) for term, span in zip(self.terms, self._spans, strict=True))

    def scores(self, X: Floats) -> Floats:
        """Rows by scores, on the link's scale."""
        if len(X) == 1:
            return self._scores_of_one(X)
        total = np.tile(self.intercept, (len(X), 1))
        for term, weights in self.weighted_terms():
            total += term.effect(X, weights)
        return total

    def predict(self, X: Floats) -> Floats:
        return linked(self.scores(X), self.link)

    def coefficients(self, schema: Schema) -> Coefficients | None:
        """Those that are not 0, which leaves out the indicators of gaps that training never had."""
        names: list[str] = []
        intercept = self.intercept
        for term, weights in self.weighted_terms():
            if (own := term.names(schema.features[term.column])) is None:
                return None
            names += own
            if isinstance(term, Line):
                intercept = intercept - term.centre * weights[0]
        used = np.flatnonzero(self.weights.any(axis=1))
        each = np.s_[:] if len(intercept) > 1 else 0
        return Coefficients(
            [names[j] for j in used],
            self.weights[used][:, each],
            intercept[each].tolist(),
            lambda X: self._support(X)[used],
        )

    @cached_property
    def _spans(self) -> list[slice]:
        return spans_of(self.terms)

    def _scores_of_one(self, X: Floats) -> Floats:
        total, places, values, plain = self.intercept[None], [], [], np.asarray(X)
        for term, span in zip(self.terms, self._spans, strict=True):
            if isinstance(term, ValueTerm):
                for place, value in term.entries_of_one(term.read(plain).item()):
                    places.append(span.start + place)
                    values.append(value)
            else:
                total = total + term.effect(X, self.weights[span])
        return np.asarray(total + np.array(values) @ self.weights.take(places, axis=0))

    def _support(self, X: Floats) -> Ints:
        counts = []
        for term in self.terms:
            uncentred = replace(term, centre=0.0) if isinstance(term, Line) else term
            counts.append(np.asarray((uncentred.matrix(X) != 0).sum(axis=0)).ravel())
        return np.concatenate(counts)


def linked(scores: Floats, link: str) -> Floats:
    """Rows by scores as predictions."""
    return LINKS[link].prediction(scores if scores.shape[1] > 1 else scores[:, 0].copy())


def spans_of(terms: Sequence[Term]) -> list[slice]:
    """Each term's columns of the design."""
    ends = np.cumsum([term.width for term in terms], dtype=np.int64).tolist()
    return [slice(end - term.width, end) for term, end in zip(terms, ends, strict=True)]
