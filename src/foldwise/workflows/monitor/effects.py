"""What each column's shift does to the score: the model is asked again, with that one column as it was in training.

A row keeps its rank in the column, and its level as far as the shares allow. So a column that has not moved stays as it
is, and one that has keeps its ties to the others. The columns that are derived from it follow it.
"""

from collections.abc import Mapping

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.results.stability import ShiftEffect
from foldwise.core.threads import map_threads
from foldwise.metrics.population import values_at
from foldwise.models.pipeline import Pipeline
from foldwise.models.reference import Distribution
from foldwise.workflows.monitor.deriving import Sources

# Every column costs one prediction of the sample, so a wide table gets a smaller one.
PREDICTED_ROWS, SAMPLE_ROWS = 200_000, (500, 5000)


def sample_size(columns: int) -> int:
    """The number of current rows that effects are measured on."""
    return int(np.clip(PREDICTED_ROWS // columns, *SAMPLE_ROWS))


def shift_effects(
    pipeline: Pipeline, X: Floats, weight: Floats, sources: Sources, training: Mapping[int, Distribution], score: str
) -> dict[str, ShiftEffect]:
    """For the features that have a `training` distribution, the largest first."""
    features, shares = pipeline.schema.features, weight / weight.sum()
    now = pipeline.unsquashed(pipeline.predictor.predict(X))
    names = [f"probability_{name}" for name in pipeline.classes] if now.ndim == 2 else [score]

    def effect(j: int) -> ShiftEffect:
        values, rng = np.asarray(X[:, j]), np.random.default_rng(0)
        undone = (_levels_as_in if features[j].kind == "category" else _numbers_as_in)(training[j], values, shares, rng)
        moved = np.flatnonzero((undone != values) & ~(np.isnan(undone) & np.isnan(values)))
        if not len(moved):
            return ShiftEffect(0.0, 0.0, names[0])
        rows = X[moved]
        rows[:, j] = undone[moved]
        sources.follow(rows, moved, j)
        change = (now[moved] - pipeline.unsquashed(pipeline.predictor.predict(rows))).reshape(len(moved), -1)
        means = shares[moved] @ change
        most = int(np.abs(means).argmax())
        return ShiftEffect(float(means[most]), float(shares[moved] @ np.abs(change[:, most])), names[most])

    found = zip((features[j].name for j in training), map_threads(effect, list(training)), strict=True)
    return dict(sorted(found, key=lambda pair: -abs(pair[1].value)))


def _numbers_as_in(training: Distribution, values: Floats, shares: Floats, rng: np.random.Generator) -> Floats:
    """First the blanks get their old share, and then each value becomes the training value of its rank."""
    known, had = ~np.isnan(values), ~np.isnan(training.values)
    filled = _recoded(known.astype(np.int64), shares, np.bincount(had, training.weights, 2), rng) == 1
    undone = np.full(len(values), np.nan)
    # A blank that gets a value has no rank, so such rows are spread over all values.
    for rows in (np.flatnonzero(filled & known), np.flatnonzero(filled & ~known)):
        if len(rows):
            rows = rng.permutation(rows)
            rows = rows[np.argsort(values[rows], kind="stable")]
            ranks = _middles(shares[rows]) * training.mass.total
            undone[rows] = values_at(training.values[had], training.weights[had], ranks)
    return undone


def _levels_as_in(training: Distribution, values: Floats, shares: Floats, rng: np.random.Generator) -> Floats:
    levels, codes = np.unique(np.concatenate([training.values, values]), return_inverse=True)
    old, new = np.split(codes, [len(training.values)])
    return np.asarray(levels[_recoded(new, shares, np.bincount(old, training.weights, len(levels)), rng)])


def _recoded(codes: Ints, shares: Floats, weights: Floats | Ints, rng: np.random.Generator) -> Ints:
    """The codes in the proportions of `weights`. Rows drawn from the levels that grew go to those that shrank."""
    wanted, held = weights / weights.sum(), np.bincount(codes, shares, len(weights))
    order = rng.permutation(len(codes))
    order = order[np.argsort(codes[order], kind="stable")]
    within = _middles(shares[order]) - (held.cumsum() - held)[codes[order]]
    leaving, result = rng.permutation(order[within > wanted[codes[order]]]), codes.copy()
    if len(leaving):
        lacking = np.maximum(wanted - held, 0).cumsum()
        result[leaving] = lacking.searchsorted(_middles(shares[leaving]) * lacking[-1])
    return result


def _middles(weights: Floats) -> Floats:
    """Each row's place, from 0 to 1, when the weights are laid end to end."""
    return np.asarray((weights.cumsum() - weights / 2) / weights.sum())
