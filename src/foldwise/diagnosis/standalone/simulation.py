"""Training sets drawn from a known truth, and the predictions of the models fitted to them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.data.reader import read_table
from foldwise.data.user_frame import UserFrame
from foldwise.diagnosis.row_losses import outcomes
from foldwise.diagnosis.standalone.preparing import PreparedModels

Simulator = Callable[[int, np.random.Generator], tuple[Any, ...]]
Round = tuple[list[Floats], Floats]

SUM_TOLERANCE = 1e-6


def drawn(simulator: Simulator, rows: int, random: np.random.Generator) -> tuple[Any, Any, Any]:
    """A simulator's features, target and true values, the last None if it gives none."""
    answer = simulator(rows, random)
    if not isinstance(answer, tuple) or len(answer) not in (2, 3) or np.shape(answer[1])[:1] != (rows,):
        raise InputError(say("diagnosis.alone.simulator", rows=rows))
    return answer[0], answer[1], answer[2] if len(answer) == 3 else None


def true_values(values: Any, prepared: PreparedModels) -> Floats:
    """The truth in the form of predictions. Probabilities come with a column for each sorted class, or the last's."""
    data = prepared.data
    try:
        truth = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        truth = np.empty(0)
    if truth.shape == (len(data), 1):
        truth = truth[:, 0]
    if data.task.has_positive and truth.shape == (len(data),):
        truth = np.column_stack([1 - truth, truth])
    if truth.shape != ((len(data), data.n_classes) if data.n_classes else (len(data),)) or not np.isfinite(truth).all():
        raise InputError(say("diagnosis.alone.truth_shape", rows=len(data)))
    if data.n_classes and (truth.min() < 0 or np.abs(truth.sum(axis=1) - 1).max() > SUM_TOLERANCE):
        raise InputError(say("diagnosis.alone.truth_probabilities"))
    if data.n_classes:  # The columns come in scikit-learn's order, in which the text "10" is before "9".
        truth = truth[:, np.argsort(np.argsort(prepared.target.labels))]
    return truth if prepared.target.positive is None else truth[:, prepared.target.positive]


def simulated_rounds(
    prepared: PreparedModels, simulator: Simulator, rows: int, count: int, random: np.random.Generator
) -> Iterator[Round]:
    """Fits to new tables, each judged at the prepared rows, which none of them has seen."""
    points = prepared.data
    outcome = outcomes(points, slice(None))
    for _ in range(count):
        X, y, _ = drawn(simulator, rows, random)
        table, target = read_table(X), read_table({"y": y})
        features = points.schema.encode(table)
        if points.n_classes:
            labels = target.labels("y")
            if strays := [value for value in labels.values if value not in prepared.target.labels_by_code]:
                raise InputError(say("diagnosis.alone.stray_class", label=strays[0]))
            codes = np.array([*map(prepared.target.labels_by_code.index, labels.values), np.nan])[labels.codes]
        else:
            codes = target.numbers("y")
        if np.isnan(codes).any() or len(features) != rows:
            raise InputError(say("diagnosis.alone.simulator", rows=rows))
        frame = points.frame and UserFrame.of([table], points.frame.layout, points.schema)
        yield _predictions(prepared, replace(points, X=features, y=codes, frame=frame)), outcome


def redrawn_rounds(prepared: PreparedModels, truth: Floats, count: int, random: np.random.Generator) -> Iterator[Round]:
    """Fits to the table's own features with targets drawn anew, each judged against yet another draw."""
    for _ in range(count):
        train, unseen = (replace(prepared.data, y=_redrawn(prepared.data, truth, random)) for _ in range(2))
        yield _predictions(prepared, train), outcomes(unseen, slice(None))


def _redrawn(data: Dataset, truth: Floats, random: np.random.Generator) -> Floats:
    if not data.task.has_classes:
        # A random sign gives noise of mean 0 that keeps each row's own size.
        return np.asarray(truth + random.choice([-1.0, 1.0], len(truth)) * (data.y - truth))
    chance = random.random(len(truth))
    if data.task.has_positive:
        return (chance < truth).astype(np.float64)
    return np.asarray((chance[:, None] >= truth.cumsum(axis=1)[:, :-1]).sum(axis=1), dtype=np.float64)


def _predictions(prepared: PreparedModels, train: Dataset) -> list[Floats]:
    return [grid.fit(train, 0).predict_inputs(prepared.data.inputs()) for grid in prepared.grids]
