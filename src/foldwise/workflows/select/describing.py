"""What a result says of the split, the model and each row."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.losses import Loss
from foldwise.core.results.selection import CoefficientPath, FittedCurve, ModelSummary, SelectResult, SplitSummary
from foldwise.data.dataset import Dataset
from foldwise.data.intake.side import Side
from foldwise.diagnosis.worst import sheet_names
from foldwise.models.pipeline import Pipeline
from foldwise.search.choosing import Choice, family_leaders
from foldwise.search.trials import CrossValidation
from foldwise.workflows.select.partition import Partition

LISTED_FOLDS = 20
CURVE_POINTS = 200
CURVE_ROWS = 1000


def split_summary(validation: CrossValidation) -> SplitSummary:
    folds, data = validation.folds, validation.data
    listed = [folds[number] for number in range(min(folds.count, LISTED_FOLDS))]
    shuffled = data.time is None and folds.scheme in ("kfold", "holdout")
    return SplitSummary(
        "time" if data.time is not None else folds.scheme,
        folds.count,
        folds.repeats,
        shuffled and data.n_classes > 0,
        data.time is None and data.group is not None,
        [len(fold.train) for fold in listed],
        [len(fold.validation) for fold in listed],
    )


def model_summary(pipeline: Pipeline, refitted: bool, loss: Loss) -> ModelSummary:
    found = pipeline.predictor.coefficients(pipeline.schema)
    coefficients: Any = None
    intercept: Any = None
    if found is not None and found.values.ndim == 1:
        coefficients, intercept = dict(zip(found.names, found.values.tolist(), strict=True)), float(found.intercept)
    elif found is not None:
        by_class = zip(pipeline.classes, found.values.T.tolist(), strict=True)
        coefficients = {label: dict(zip(found.names, values, strict=True)) for label, values in by_class}
        intercept = dict(zip(pipeline.classes, np.asarray(found.intercept).tolist(), strict=True))
    features = [feature.name for feature in pipeline.schema.without_exposure().features]
    link = None if found is None else loss.link.name
    return ModelSummary(
        "all" if refitted else "train",
        features,
        coefficients,
        intercept,
        loss.name,
        loss.parameters,
        link,
        pipeline.schema.exposure,
    )


def coefficient_paths(choice: Choice) -> list[CoefficientPath]:
    validation = choice.validation
    trials = [leader.trial for leader in family_leaders(choice.contenders, validation) if leader.trial]
    return [path for t in trials if (path := t.grid.coefficient_path(validation.data, validation.folds, t.in_order))]


def fitted_curve(data: Dataset, pipeline: Pipeline) -> FittedCurve | None:
    """Where a single number predicts a value or a probability."""
    feature, known = data.schema.features[0], np.flatnonzero(~np.isnan(data.X[:, 0]))
    if len(data.schema.features) > 1 or feature.kind != "number" or data.n_classes > 2 or not len(known):
        return None
    if pipeline.predictor.gives != "estimates":
        return None
    grid = np.linspace(data.X[known, 0].min(), data.X[known, 0].max(), CURVE_POINTS)
    shown = known[:: 1 + len(known) // CURVE_ROWS]
    try:
        curve = pipeline.predictor.predict(grid[:, None])
    except InputError:  # A user's estimator may know only the values that it saw.
        return None
    return FittedCurve(feature.name, data.X[shown, 0], data.y[shown], grid, curve)


def prediction_frame(partition: Partition, choice: Choice, pipeline: Pipeline, on_test: Floats | None) -> pl.DataFrame:
    """The chosen model's out-of-fold predictions, once for each repeat, and then those for the test rows."""
    folds = choice.validation.folds
    repeat, fold = np.divmod(np.repeat(np.arange(len(folds)), np.diff(folds.bounds)), folds.count)
    trial, prediction = choice.contenders[choice.chosen].trial, choice.out_of_fold.prediction
    own = trial.decided() if trial and prediction.ndim == 2 else None
    validated = _rows(partition, partition.train, folds.validation_rows, pipeline.columns(prediction, own), pipeline)
    frames = [validated.with_columns(split=pl.lit("validation"), repeat=repeat, fold=fold)]
    if partition.test is not None and on_test is not None:
        own = pipeline.predictor.own_decisions(partition.test.data.inputs())
        tested = _rows(partition, partition.test, np.arange(len(on_test)), pipeline.columns(on_test, own), pipeline)
        frames.append(tested.with_columns(split=pl.lit("test")))
    return pl.concat(frames, how="diagonal_relaxed")


def _rows(partition: Partition, side: Side, rows: Ints, predicted: dict[str, Any], pipeline: Pipeline) -> pl.DataFrame:
    actual = pl.Series(side.data.y[rows])
    if pipeline.classes:
        labels = side.table.labels(partition.target.column)
        actual = pl.Series(labels.names, dtype=pl.String).gather(labels.codes[rows])
    weight = {} if side.data.weight is None else {"weight": side.data.weight[rows]}
    weight |= {} if side.data.exposure is None else {"exposure": side.data.exposure[rows]}
    places = {"row": side.numbers[rows], "line": side.table.lines[rows]}
    frame = pl.DataFrame({**places, "actual": actual, **predicted, **weight})
    if (key := partition.roles.id) is None:
        return frame
    name = f"data.{key}" if key in (*frame.columns, "split", "repeat", "fold") else key
    return frame.insert_column(0, side.table.frame.get_column(side.table.resolve(key)).gather(rows).alias(name))


def with_keys(result: SelectResult, partition: Partition, worst: pl.DataFrame) -> SelectResult:
    """The result with each of its worst rows' keys ahead of its cells."""
    if (key := partition.roles.id) is None or not result.diagnosis.worst_rows:
        return result
    keys = worst.get_column(sheet_names(partition.train.table.take([0]))[key])
    pairs = zip(result.diagnosis.worst_rows, keys, strict=False)
    rows = [replace(row, features={key: str(cell), **row.features}) for row, cell in pairs]
    return replace(result, diagnosis=replace(result.diagnosis, worst_rows=rows))
