"""With `features`: where the first model fails and, if it is at hand, what it leans on. Nothing is fitted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from foldwise.core.arrays import Arrays, Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.options.evaluate import EvaluateOptions
from foldwise.core.results.diagnosis import ErrorAnalysis, Slice
from foldwise.core.results.explanation import Explanation
from foldwise.core.threads import one_blas_thread
from foldwise.core.words import Text, say
from foldwise.data.cells.labels import positions
from foldwise.data.dataset import Dataset
from foldwise.data.intake.choices import ColumnChoices
from foldwise.data.intake.free_text import text_columns
from foldwise.data.intake.identifiers import find_identifiers
from foldwise.data.schema import Schema, learn_schema
from foldwise.data.table import Table
from foldwise.data.user_frame import UserFrame
from foldwise.diagnosis.explanation.measuring import explain
from foldwise.diagnosis.explanation.shuffles import Judging
from foldwise.diagnosis.explanation.swapping import HeldOut
from foldwise.diagnosis.row_losses import outcomes, row_losses, squared_distance
from foldwise.diagnosis.segments.search import search_segments
from foldwise.diagnosis.worst import SAVED_ROWS, Errors, class_names, confused_pairs, worst_frame, worst_rows
from foldwise.metrics.inference.survey import scrambled
from foldwise.metrics.registry import METRICS, Metric
from foldwise.metrics.sample import Sample
from foldwise.models.scorer import Scorer
from foldwise.models.user.feeds import layouts_in
from foldwise.models.user.margins import squashed
from foldwise.models.user.outside import readable_schema
from foldwise.workflows.evaluate.chances import Chances
from foldwise.workflows.evaluate.fields import Fields
from foldwise.workflows.evaluate.given_model import GivenModel
from foldwise.workflows.evaluate.settling import SettledRows

# Segments and importance are of a sample beyond so many rows, or cells. The worst rows are always of all.
MOST_ROWS, MOST_CELLS, LEAST_ROWS = 200_000, 10_000_000, 5_000
# By the cost formulas.
SEGMENT_SECONDS, EXPLAINING_SECONDS = 1.0, 3.0
NO_FEATURES = Schema(())


@dataclass(frozen=True)
class Examined:
    """What `features` adds to an evaluation."""

    analysis: ErrorAnalysis
    worst: pl.DataFrame
    explanation: Explanation | None = None
    findings: Sequence[Finding] = ()


@dataclass(frozen=True)
class RowsWithCells:
    """Some of the evaluated rows, and the user's cells for them."""

    data: Dataset
    table: Table
    classes: list[str]
    positive: str | None
    role_columns: tuple[str, ...]


@dataclass(frozen=True)
class Examiner:
    """`problem`'s rows have the column `row`, their place in the table. `asked` are the user's metrics."""

    options: EvaluateOptions
    fields: Fields
    problem: SettledRows
    asked: Sequence[Metric]
    batch_bytes: int | None
    given: GivenModel | None

    @np.errstate(over="ignore", invalid="ignore")
    def examine(self) -> Examined:
        worst, total = self._worst()
        sampled_cells, worst_cells = self.fields.tables_of([self._sampled["row"], worst["row"]], self.batch_bytes)
        schema = self._schema(sampled_cells)
        rows = self._with_cells(self._sampled, sampled_cells, schema, schema.encode(sampled_cells))
        errors = self._errors(self._sampled)
        with one_blas_thread():
            slices, notes = self._segments(rows, errors)

        shown = self._with_cells(worst, worst_cells, schema, np.empty((len(worst_cells), 0)))
        own = self._errors(worst)
        frame = worst_frame(shown, own).with_columns(pl.col("error_share") * (_total(own, worst) / (total or 1.0)))
        if self._settings.form in ("scores", "labels"):
            frame = frame.drop("probability_of_actual", strict=False)
        analysis = ErrorAnalysis(
            model=self.problem.models[0].name,
            slices=slices,
            confused=confused_pairs(rows, errors),
            worst_rows=worst_rows(shown, frame),
            notes=[*self._notes(), *notes],
            row_loss=errors.losses.name,
        )
        if self.given is None:
            return Examined(analysis, frame)
        try:
            return Examined(analysis, frame, self._explanation(self.given))
        except InputError as error:  # It may refuse a mixture of cells that no real row has.
            message, evidence = say("explanation.broke", error=error.args[0]), {"part": "explanation"}
            return Examined(analysis, frame, None, [Finding("diagnosis_incomplete", "error", None, message, evidence)])

    @property
    def _settings(self) -> Sample:
        return self.problem.models[0].settings

    def _parts(self) -> Iterator[Arrays]:
        return (part.columns for part in self.problem.rows.parts([*self.problem.models[0].needs, "share", "row"]))

    @cached_property
    def _sampled(self) -> Arrays:
        """The same rows, however the table is cut into parts."""
        most = np.clip(MOST_CELLS // len(self.options.features or [""]), LEAST_ROWS, MOST_ROWS)
        share = most / len(self.problem.rows)
        key = "group" if any(metric.needs_groups for metric in self.asked) else "row"
        return _joined([_take(p, scrambled(p[key], self.options.seed) / 2.0**64 <= share) for p in self._parts()])

    @cached_property
    def _chances(self) -> Chances:
        return Chances.learnt(self.problem.models[0].sample(self._sampled))

    def _scorer(self, threshold: float, *fallbacks: str) -> Scorer:
        """Of the first metric that these predictions can have."""
        settings = self._settings
        fitting = [m for m in (*self.asked, *map(METRICS.__getitem__, fallbacks)) if not m.signed]
        metric = next((m for m in fitting if not m.obstacle(settings)), fitting[-1])
        weighting = settings.group_weight if isinstance(settings.group_weight, str) else "rows"
        return Scorer(metric, threshold, settings.beta, weighting, costs=settings.costs)

    def _dataset(self, rows: Arrays, schema: Schema, X: Floats) -> Dataset:
        group = np.unique(rows["group"], return_inverse=True)[1] if "group" in rows else None
        y, classes = rows["y"].astype(np.float64), len(self.problem.classes.names)
        return Dataset(X, y, schema, classes, rows.get("weight"), group, group_weight=rows.get("share"))

    def _errors(self, rows: Arrays) -> Errors:
        sample, task = self.problem.models[0].sample(rows), self.problem.task
        prediction, threshold = self._chances.of(sample), self._chances.threshold(sample)
        scorer = self._scorer(threshold, task.default_metric)
        scorer = Scorer(METRICS["accuracy"]) if sample.form == "labels" else scorer
        data = self._dataset(rows, NO_FEATURES, np.empty((len(sample), 0)))
        return Errors(row_losses(scorer, data, np.arange(len(data)), prediction), prediction, threshold, scorer.costs)

    def _worst(self) -> tuple[Arrays, float]:
        """The worst rows in the table's order, and all rows' weighted loss."""

        def leading(rows: Arrays, errors: Errors) -> Arrays:
            data = self._dataset(rows, NO_FEATURES, np.empty((len(rows["y"]), 0)))
            distance = squared_distance(outcomes(data, slice(None)), errors.prediction)
            loss, count = errors.losses.loss, min(SAVED_ROWS, len(data))
            near = np.flatnonzero(loss >= np.partition(loss, -count)[-count])
            return _take(rows, np.sort(near[np.lexsort((-distance[near], -loss[near]))[:count]]))

        found, total = [], 0.0
        for rows in (part for part in self._parts() if len(part["y"])):
            errors = self._errors(rows)
            found.append(leading(rows, errors))
            total += _total(errors, rows)
        return leading(_joined(found), self._errors(_joined(found))), total

    def _schema(self, table: Table) -> Schema:
        """A column that the user named must be readable. The model's own need not be."""
        names, choices = list(dict.fromkeys(map(table.resolve, self.options.features or ()))), ColumnChoices(None)
        own = [name for name in names if self.given and name in self.given.columns]
        features = self.given.pipeline.schema.features if self.given else ()
        coded = [table.resolve(each.name) for each in features if each.kind == "category" and table.has(each.name)]
        named = [name for name in names if name not in own]
        text = text_columns(table, named, choices)
        schema = learn_schema(table, find_identifiers(table, named, choices, text)[0], (), text)
        return replace(schema, features=readable_schema(table, own, coded).features + schema.features)

    def _with_cells(self, rows: Arrays, table: Table, schema: Schema, X: Floats) -> RowsWithCells:
        classes, used = self.problem.classes, self.fields.columns_used(table)
        return RowsWithCells(self._dataset(rows, schema, X), table, list(classes.names), classes.positive, used)

    def _segments(self, rows: RowsWithCells, errors: Errors) -> tuple[list[Slice], list[Text]]:
        data, seed = rows.data, self.options.seed
        if self._settings.form != "labels":
            return search_segments(data, errors.losses, errors.prediction, SEGMENT_SECONDS, seed, class_names(rows))
        # A label states no confidence, so a row is expected to be wrong as often as others with the same label.
        label = self.problem.models[0].sample(self._sampled).predicted_classes()
        wrong, weight = errors.losses.loss, errors.losses.weight
        rate = (np.bincount(label, weight * wrong) + 0.5) / (np.bincount(label, weight) + 1)
        found, notes = search_segments(
            replace(data, y=wrong, n_classes=2), errors.losses, rate[label], SEGMENT_SECONDS, seed
        )
        return [replace(each, kind="noisy", bias=np.nan) for each in found if each.loss > each.expected_loss], notes

    def _notes(self) -> Iterator[Text]:
        if len(self.problem.models) > 1:
            yield say("outside.note.first_model", name=self.problem.models[0].name)
        if (rows := len(self._sampled["y"])) < len(self.problem.rows):
            yield say("outside.note.sampled", rows=rows, total=len(self.problem.rows))
        if self._settings.form == "scores":
            yield say("outside.note.scores")

    def _explanation(self, given: GivenModel) -> Explanation:
        pipeline, task, rows = given.pipeline, self.problem.task, self._sampled
        table, schema = given.table.take(rows["row"]), pipeline.schema
        data, classes = self._dataset(rows, schema, schema.encode(table)), list(pipeline.classes)
        threshold = self._settings.threshold
        threshold = float(squashed(threshold)) if pipeline.has_margin else threshold
        scorer = self._scorer(threshold, task.default_metric, *(("auc", "accuracy") if task.has_classes else ()))
        if task.column_per_class:
            places = positions(list(self.problem.classes.names), classes).astype(np.float64)
            data = replace(data, y=places[rows["y"]], n_classes=len(classes))
            if scorer.costs is not None and len(places) == len(classes):
                scorer = replace(scorer, costs=scorer.costs[np.ix_(places.argsort(), places.argsort())])
        if layouts := list(layouts_in(pipeline.predictor)):
            widest = max(layouts, key=lambda layout: len(layout.columns))
            data = replace(data, frame=UserFrame.of([table], widest, schema))
        judging = Judging(data, scorer, [HeldOut(pipeline.predictor, np.arange(len(data)))])
        with one_blas_thread():
            by_code = classes[::-1] if pipeline.positive == 0 else classes
            return explain(judging, by_code, EXPLAINING_SECONDS, self.options.seed)


def _take(rows: Arrays, chosen: Ints | np.ndarray) -> Arrays:
    return {name: values[chosen] for name, values in rows.items()}


def _joined(parts: list[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _total(errors: Errors, rows: Arrays) -> float:
    return float((errors.losses.loss * rows.get("weight", 1.0)).sum())
