"""The training, validation and test samples side by side."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np

from foldwise.core.arrays import Ints
from foldwise.core.results.samples import SampleSummary
from foldwise.core.results.scores import Scores
from foldwise.data.intake.side import Side
from foldwise.data.keys import names_a_birth
from foldwise.data.placeholders import written_day
from foldwise.metrics.registry import Metric, find_metric
from foldwise.metrics.sample import Sample
from foldwise.models.pipeline import Pipeline
from foldwise.search.choosing import Choice
from foldwise.workflows.select.outputs import as_given
from foldwise.workflows.select.partition import Partition

SCORED_ROWS = 50_000
# So many of the task's key metrics stand beside the one that chose the model.
KEY_METRICS = 3


def sample_summaries(
    partition: Partition, choice: Choice, pipeline: Pipeline, tested: Scores | None
) -> list[SampleSummary]:
    """`pipeline` is the model that was `tested`."""
    validation, train, column = choice.validation, partition.train, _date_column(partition)
    data, folds, scorer = validation.data, validation.folds, validation.scorer
    usual = [each for each in map(find_metric, data.task.key_metrics) if not each.needs_groups]
    usual = [each for each in usual if not each.reads or getattr(choice.out_of_fold, each.reads) is not None][
        :KEY_METRICS
    ]
    metrics = list({each.name: each for each in (*usual, scorer.metric)}.values())

    def summary(
        name: Literal["train", "validation", "test"], side: Side, rows: Ints, scored: int, values: dict[str, float]
    ) -> SampleSummary:
        positives = int(np.count_nonzero(side.data.y[rows] == 1)) if data.task.has_positive else None
        return SampleSummary(name, len(rows), scored, positives, column, *_span(side, rows, column), values)

    some = np.sort(np.random.default_rng(0).permutation(len(data))[:SCORED_ROWS])
    fitted = scorer.sample(data, some, pipeline.predictor.predict_inputs(data.inputs(some)))
    validated = np.flatnonzero(np.bincount(folds.validation_rows))
    found = [
        summary("train", train, np.arange(len(data)), len(some), _values(metrics, fitted, pipeline)),
        summary("validation", train, validated, len(validated), _values(metrics, choice.out_of_fold, pipeline)),
    ]
    if partition.test is not None and tested is not None:
        values = {m.name: tested.metrics[m.name].value if m.name in tested.metrics else math.nan for m in metrics}
        rows = len(partition.test.data)
        found.append(summary("test", partition.test, np.arange(rows), rows, values))
    return found


def _values(metrics: list[Metric], sample: Sample, pipeline: Pipeline) -> dict[str, float]:
    sample = as_given(sample if pipeline.threshold is None else replace(sample, threshold=pipeline.threshold), pipeline)
    return {each.name: math.nan if each.obstacle(sample) else float(each.value(sample)) for each in metrics}


def _date_column(partition: Partition) -> str | None:
    """That of `--time` or else, if there is no doubt which is meant, the model's one column of dates."""
    features = partition.train.data.schema.features
    dates = [each.name for each in features if each.kind == "date" and not names_a_birth(each.name)]
    return partition.roles.time or (dates[0] if len(dates) == 1 else None)


def _span(side: Side, rows: Ints, column: str | None) -> tuple[str | None, str | None]:
    """Times that are no dates are given as they were written."""
    if column is None or not side.table.has(column):
        return None, None
    features = [each.name if each.kind == "date" else None for each in side.data.schema.features]
    times = np.asarray(side.data.X[:, features.index(column)]) if column in features else side.data.time
    if times is None or np.isnan(times[rows]).all():
        return None, None
    ends = rows[[np.nanargmin(times[rows]), np.nanargmax(times[rows])]]
    cells = side.table.column(column).cells
    if column in features or cells.dtype.is_temporal():
        return written_day(times[ends[0]]), written_day(times[ends[1]])
    first, last = (str(cell).strip().removesuffix(".0") for cell in cells.gather(ends))
    return first, last
