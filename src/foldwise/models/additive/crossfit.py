"""An additive model as an input to trees, which must see each training row as they will see a new one."""

import hashlib
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.losses import Loss
from foldwise.data.dataset import Dataset
from foldwise.data.schema import Schema
from foldwise.data.texts import texts_of
from foldwise.linear.sparse import SparseProblem
from foldwise.models.additive.fitting import SparseDesign
from foldwise.models.additive.predictor import Additive, spans_of
from foldwise.models.additive.terms import Words
from foldwise.models.encoding.levels import inner_folds

# Trees will correct what is left.
TOLERANCE, STEPS = 3e-4, 25
REMEMBERED_FOLDS = 5


@dataclass(frozen=True)
class CrossFitted:
    """`model` is of all the rows. A row's `scores`, and the `word_effects` by column, are of the other inner folds."""

    model: Additive
    scores: Floats
    word_effects: dict[int, Floats]


# Every style of boosting asks for the same fit to the same fold. It is forgotten together with the table's schema.
_remembered: WeakKeyDictionary[Schema, dict[tuple[object, ...], CrossFitted]] = WeakKeyDictionary()


def cross_fitted(data: Dataset, loss: Loss, seed: int) -> CrossFitted:
    digest = hashlib.sha256()
    for array in data.X, data.y, data.weight, data.group, data.time:
        digest.update(b"none" if array is None else np.ascontiguousarray(array).data)
    key, known = (digest.digest(), loss, seed, *texts_of(data.X).values()), _remembered.get(data.schema, {})
    if (found := known.get(key)) is None:
        found = _cross_fitted(data, loss, seed)
        _remembered[data.schema] = dict([*known.items(), (key, found)][-REMEMBERED_FOLDS:])
    return found


def _cross_fitted(data: Dataset, loss: Loss, seed: int) -> CrossFitted:
    design = SparseDesign.of(data, loss, curved=True)
    penalty, rough = design.likely_penalty(data)
    whole, Z, inner = design.problem.solve(penalty, rough, TOLERANCE, STEPS), design.problem.Z, inner_folds(data, seed)
    pairs = zip(design.terms, spans_of(design.terms), strict=True)
    spans = {term.column: span for term, span in pairs if isinstance(term, Words)}
    scores = np.tile(design.problem.constant, (len(data), 1))
    effects = {column: np.zeros_like(scores) for column in spans}
    for held in (inner == fold for fold in np.unique(inner)):
        if held.all() or np.ptp(data.y[~held]) == 0:
            continue
        weight = None if data.weight is None else data.weight[~held]
        problem, rows = (
            SparseProblem(Z[~held], data.y[~held], weight, loss, data.n_classes, design.problem.signs),
            Z[held],
        )
        # From nothing: a start at the whole fit would bring these rows' own targets along.
        fit = problem.solve(penalty / np.mean(~held), None, TOLERANCE, STEPS)
        scores[held] = rows @ fit.weights + fit.intercept
        for column, span in spans.items():
            effects[column][held] = rows[:, span] @ fit.weights[span]
    return CrossFitted(design.predictor(whole), scores, effects)
