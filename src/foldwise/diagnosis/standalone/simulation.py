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
from foldwise.diagnosis.row_losses import outcomes
from foldwise.diagnosis.standalone.setup import Bench

Simulator = Callable[[int, np.random.Generator], tuple[Any, ...]]
Round = tuple[list[Floats], Floats]

SUM_TOLERANCE = 1e-6


def drawn(simulator: Simulator, rows: int, random: np.random.Generator) -> tuple[Any, Any, Any]:
    """A simulator's features, target and true values, the last None if it gives none."""
    answer = simulator(rows, random)
    if not isinstance(answer, tuple) or len(answer) not in (2, 3) or np.shape(answer[1])[:1] != (rows,):
        raise InputError(say("diagnosis.alone.simulator", rows=rows))
    return answer[0], answer[1], answer[2] if len(answer) == 3 else None


def true_values(values: Any, bench: Bench) -> Floats:
    """The truth in the form of predictions. Probabilities come with a column for each sorted class, or the last's."""
    data = bench.data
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
    return truth if bench.positive is None else truth[:, bench.classes.index(bench.positive)]


def simulated_rounds(
    bench: Bench, simulator: Simulator, rows: int, count: int, random: np.random.Generator
) -> Iterator[Round]:
    """Fits to new tables, each judged at the bench's rows, which none of them has seen."""
    points = bench.data
    outcome = outcomes(points, slice(None))
    for _ in range(count):
        X, y, _ = drawn(simulator, rows, random)
        features, target = points.schema.encode(read_table(X)), read_table({"y": y})
        if points.n_classes:
            labels = target.labels("y")
            if strays := [value for value in labels.values if value not in bench.values]:
                raise InputError(say("diagnosis.alone.stray_class", label=strays[0]))
            codes = np.array([*map(bench.values.index, labels.values), np.nan])[labels.codes]
        else:
            codes = target.numbers("y")
        if np.isnan(codes).any() or len(features) != rows:
            raise InputError(say("diagnosis.alone.simulator", rows=rows))
        yield _predictions(bench, Dataset(features, codes, points.schema, points.n_classes)), outcome


def redrawn_rounds(bench: Bench, truth: Floats, count: int, random: np.random.Generator) -> Iterator[Round]:
    """Fits to the bench's own features with targets drawn anew, each judged against yet another draw."""
    for _ in range(count):
        train, unseen = (replace(bench.data, y=_redrawn(bench.data, truth, random)) for _ in range(2))
        yield _predictions(bench, train), outcomes(unseen, slice(None))


def _redrawn(data: Dataset, truth: Floats, random: np.random.Generator) -> Floats:
    if not data.task.has_classes:
        # A random sign gives noise of mean 0 that keeps each row's own size.
        return np.asarray(truth + random.choice([-1.0, 1.0], len(truth)) * (data.y - truth))
    chance = random.random(len(truth))
    if data.task.has_positive:
        return (chance < truth).astype(np.float64)
    return np.asarray((chance[:, None] >= truth.cumsum(axis=1)[:, :-1]).sum(axis=1), dtype=np.float64)


def _predictions(bench: Bench, train: Dataset) -> list[Floats]:
    return [grid.fit(train, 0).predict(bench.data.X) for grid in bench.grids]
