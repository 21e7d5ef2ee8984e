"""What a run keeps for `drift`: its training columns' distributions, and the scores that new rows like them get.

A flexible model scores its own training rows more boldly than new ones. Out-of-fold scores are of new rows but of other
fits, which place ties elsewhere and are noisier than their mean. The test rows may be few, later, or absent. So a model
that has hardly learnt its rows by heart is its own reference, and for any other that part is taken out.
"""

from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.threads import map_threads
from foldwise.data.dataset import Dataset
from foldwise.data.intake.side import Side
from foldwise.models.pipeline import Pipeline
from foldwise.models.reference import Distribution, ScoreSource, TrainingReference, most_values
from foldwise.search.choosing import Choice
from foldwise.workflows.select.delivering import at_base_rate

SCORED_ROWS = 20_000
# A column that is named as a key is still a category with so few values, as a shop's number is.
MOST_KEYS = 100
# A row's own target may make up so much of its score, or such a share of the scores' variance, and not matter.
SLIGHT_PULL, SLIGHT_VARIANCE = 0.03, 0.05
# Only the model's own ties fall in the right bins, so they stay unless it has this much pull, as pure leaves do.
PULL_OF_PURE_LEAVES = 0.5
# A tie of fewer rows than this share cannot move a bin much.
LARGE_TIE = 0.02


def with_reference(pipeline: Pipeline, choice: Choice, sides: list[Side], base_rate: float | None) -> Pipeline:
    """The model with its reference. `sides` hold the rows that it was fitted on, the training rows first."""
    schema, profile = pipeline.schema, pipeline.profile
    # A refit knows more levels than the other sides were encoded with.
    matrices = [sides[0].data.X, *(schema.encode(side.table) for side in sides[1:])]
    weight, most = _weights([side.data for side in sides], base_rate), most_values(len(schema.features) + 1)

    def distribution(j: int) -> Distribution | None:
        feature = schema.features[j]
        if feature.kind == "text":
            return None
        values = np.concatenate([np.asarray(X[:, j]) for X in matrices])
        found = Distribution.of(values, weight, None if feature.kind == "category" else most)
        is_key = profile is not None and profile.is_key[j] and feature.name != schema.exposure
        return None if is_key and len(found.values) > MOST_KEYS else found

    score, source = _score(pipeline, choice)
    parts = [score, *map_threads(distribution, range(len(schema.features)))]
    return replace(pipeline, reference=TrainingReference.of(parts, source))


def _weights(parts: list[Dataset], base_rate: float | None) -> Floats | None:
    weights = [at_base_rate(part, base_rate).weight for part in parts]
    if weights[0] is None:
        return None
    pairs = zip(parts, weights, strict=True)
    return np.concatenate([np.full(len(part), weights[0].mean()) if own is None else own for part, own in pairs])


def _score(pipeline: Pipeline, choice: Choice) -> tuple[Distribution, ScoreSource]:
    data, folds = choice.validation.data, choice.validation.folds
    once = int(folds.bounds[folds.count])
    picked = np.sort(np.random.default_rng(0).permutation(once)[:SCORED_ROWS])
    rows, held_out = folds.validation_rows[picked], choice.out_of_fold.take(picked)
    # Under a hold-out or in time, some rows were never validated.
    every = rows if once == len(data) else np.sort(np.random.default_rng(0).permutation(len(data))[:SCORED_ROWS])
    fitted = pipeline.predictor.predict_inputs(data.inputs(rows))
    source: ScoreSource = "left_out"
    if pipeline.predictor.gives != "estimates":
        scores = held_out.prediction
    elif (scores := left_out_scores(fitted, held_out.prediction, held_out.y)) is fitted:
        source = "fitted"
        if every is not rows:
            rows, scores = every, pipeline.predictor.predict_inputs(data.inputs(every))
    weight = None if data.weight is None else data.weight[rows]
    return Distribution.of(pipeline.score(scores), weight), source


def left_out_scores(fitted: Floats, out_of_fold: Floats, y: Floats) -> Floats:
    """Scores without the pull of each row's own target, or `fitted` itself where that is slight.

    In a linear smoother, fitted = left_out + pull * (y - left_out). One pull for all rows is found by least squares.
    What is left errs otherwise than the out-of-fold scores do, so the mean of the two is nearer than either.
    """
    truth = y if fitted.ndim == 1 else y[:, None] == np.arange(fitted.shape[1])
    residual = truth - out_of_fold
    if not (size := np.square(residual).sum()):
        return fitted
    pull = float(((fitted - out_of_fold) * residual).sum() / size)
    _, first, tie, sizes = np.unique(fitted, axis=0, return_index=True, return_inverse=True, return_counts=True)
    ties_hold = pull <= PULL_OF_PURE_LEAVES
    is_slight = (
        pull <= SLIGHT_PULL or pull**2 * residual.var(axis=0).sum() <= SLIGHT_VARIANCE * fitted.var(axis=0).sum()
    )
    if is_slight or (ties_hold and 2 * len(sizes) <= len(y)):
        return fitted
    mixed: Floats = (fitted - pull * residual + out_of_fold) / 2
    mixed = mixed.clip(min(fitted.min(), out_of_fold.min()), max(fitted.max(), out_of_fold.max()))
    # Rows that share a score but not a target were not learnt by heart.
    stays = (sizes > max(1, LARGE_TIE * len(y))) & (ties_hold | (np.bincount(tie, y != y[first][tie]) > 0))
    mixed[stays[tie]] = fitted[stays[tie]]
    return mixed
