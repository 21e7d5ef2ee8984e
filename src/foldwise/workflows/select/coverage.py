"""The chosen regression model's prediction intervals, and how they hold on the test rows."""

import math

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.results.common import Estimate
from foldwise.core.results.delivery import Coverage, PredictionIntervals
from foldwise.data.dataset import Dataset
from foldwise.metrics.inference.intervals import wilson
from foldwise.models.pipeline import Pipeline
from foldwise.models.ranges.bounds import ErrorBounds
from foldwise.models.ranges.learning import independent_rows, learn_ranges, periods_of
from foldwise.models.ranges.sizes import PREDICTION
from foldwise.search.choosing import Choice

LEVELS = (0.5, 0.8, 0.9, 0.95)
# Beyond so many rows a sample tells the coverage to a quarter of a point.
MOST_ROWS = 50_000
LEAST_ROWS_A_QUARTILE = 10
# Right intervals fall so many standard errors short once in a hundred.
CLEAR_ERRORS = 2.33


def ranges_of(choice: Choice) -> ErrorBounds | None:
    """None for a classifier."""
    validation, space = choice.validation, choice.procedure.space
    if validation.data.task.has_classes:
        return None
    rows, prediction = validation.folds.validation_rows, choice.out_of_fold.prediction
    return learn_ranges(validation.data, rows, prediction, space.options.loss, space.log_target, space.options.seed)


def interval_summary(pipeline: Pipeline, test: Dataset | None, prediction: Floats | None) -> PredictionIntervals | None:
    """`prediction` is the pipeline's, for the `test` rows."""
    if (ranges := pipeline.ranges) is None:
        return None
    columns = [pipeline.schema.features[each.column].name for each in ranges.factors if each.column != PREDICTION]
    if test is None or prediction is None:
        return PredictionIntervals(ranges.rows, columns, [])
    if len(test) > MOST_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(len(test), MOST_ROWS, replace=False))
        test, prediction = test.take(rows), prediction[rows]
    found = [_coverage(ranges, test, prediction, level) for level in LEVELS if ranges.reaches(level)]
    return PredictionIntervals(ranges.rows, columns, found)


def _coverage(ranges: ErrorBounds, test: Dataset, prediction: Floats, level: float) -> Coverage:
    low, high = ranges.bounds(test.X, prediction, level)
    inside = (low <= test.y) & (test.y <= high)
    weight = np.ones(len(test)) if test.weight is None else test.weight / test.weight.max()
    share = float(np.average(inside, weights=weight))
    units = [None if test.group is None else np.unique(test.group, return_inverse=True)[1]]
    units += [] if test.time is None else [periods_of(test.time)]
    worth = min(independent_rows(inside, weight, unit) for unit in units)
    covered = Estimate(share, *wilson(share, worth), math.sqrt(share * (1 - share) / worth), "wilson")
    quarters = np.array_split(np.argsort(prediction), 4) if len(test) >= 4 * LEAST_ROWS_A_QUARTILE else []
    by_quartile = [float(np.average(inside[rows], weights=weight[rows])) for rows in quarters]
    chance = math.sqrt(level * (1 - level) * (1 / worth + 1 / ranges.rows))
    return Coverage(level, covered, float(np.median(high - low)), by_quartile, level - share > CLEAR_ERRORS * chance)
