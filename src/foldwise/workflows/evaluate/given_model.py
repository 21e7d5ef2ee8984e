"""`evaluate(model=)`: the model's predictions, as if the user had given them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.options.evaluate import EvaluateOptions
from foldwise.core.options.values import names
from foldwise.core.tasks import Task
from foldwise.core.threads import one_blas_thread
from foldwise.core.words import listing, say
from foldwise.data.cells.labels import positions, read_labels
from foldwise.data.costs import CostTable
from foldwise.data.dataset import Inputs
from foldwise.data.derived import raw_names
from foldwise.data.intake.choices import ColumnChoices
from foldwise.data.intake.roles import assign_roles
from foldwise.data.reader import Reading, read_table
from foldwise.data.table import Table
from foldwise.metrics.classes import binary_classes
from foldwise.models.estimator import Model, model_from
from foldwise.models.inspection import Inspection
from foldwise.models.pipeline import Pipeline
from foldwise.models.predictor import Output, Predictor
from foldwise.models.seen import SeenCount
from foldwise.models.user.feeds import layouts_in
from foldwise.models.user.margins import unsquashed
from foldwise.models.user.outside import is_unfitted, outside_pipeline

NAME = "model"
# An estimator's own cut-off is looked for in its decisions on so many rows.
CUT_OFF_ROWS = 20_000


@dataclass(frozen=True)
class GivenModel:
    """`options` have its predictions in its place. `columns` are those of `table` that it reads."""

    pipeline: Pipeline
    table: Table
    columns: list[str]
    options: EvaluateOptions
    findings: list[Finding]
    name: str = NAME


@dataclass(frozen=True)
class OtherClass(Predictor):
    """A binary model, with the other class as the positive one."""

    inner: Predictor

    @property
    def gives(self) -> Output:
        return self.inner.gives

    def predict(self, X: Floats) -> Floats:
        return self.predict_inputs(Inputs(X))

    def predict_inputs(self, inputs: Inputs) -> Floats:
        return 1 - self.inner.predict_inputs(inputs)


def given_model(options: EvaluateOptions) -> GivenModel:
    """Predict every row. Raises InputError for a model that cannot."""
    model = options.model
    if isinstance(model, type) or not callable(getattr(model, "predict", None)):
        raise InputError(say("outside.not_a_model", kind=type(model).__name__))
    try:
        return _predicted(options, model)
    except InputError as error:
        if is_unfitted(model):
            raise InputError(say("outside.not_fitted", kind=type(model).__name__)) from error
        raise


def _predicted(options: EvaluateOptions, model: Any) -> GivenModel:
    table = read_table(options.data, Reading(options.encoding, options.sheet, names(options.na)))
    table, roles = assign_roles(table, ColumnChoices(options.target, weight=options.weight, group=options.group))
    asked = list(map(table.resolve, options.features or ()))
    if isinstance(model, Model):
        pipeline = _with_positive(model.pipeline, options.positive)
    else:
        taken = {*roles.by_role().values(), *([table.resolve(options.by)] if isinstance(options.by, str) else [])}
        offered = asked or [name for name in table.names if name not in taken]
        pipeline = outside_pipeline(model, table, offered, options.positive)
    columns = _columns(pipeline, table)
    if roles.target in columns:
        raise InputError(say("outside.reads_target", column=roles.target))

    findings: list[Finding] = []
    if isinstance(model, Model):
        seen = SeenCount(pipeline.schema, pipeline.seen)
        inspection = Inspection(model.pipeline, seen)
        output = model_from(pipeline).score_table(table, inspection)
        findings = [*seen.findings(), *inspection.findings()]
    else:
        X = pipeline.schema.encode(table)
        with one_blas_thread():
            prediction = pipeline.predictor.predict_inputs(Inputs(X, table))
        if pipeline.positive is not None:
            few = np.arange(0, len(table), 1 + len(table) // CUT_OFF_ROWS)
            own = pipeline.predictor.own_cut_off(Inputs(X[few], table.take(few)))
            pipeline = replace(pipeline, threshold=0.5 if own is None else own)
        output = pipeline.columns(prediction)
    _check_target(pipeline, table, roles.target, options)
    given = _as_options(pipeline, output, options)
    given["features"] = list(dict.fromkeys([*columns, *asked]))
    return GivenModel(pipeline, table, columns, replace(options, model=None, **given), findings)


def _with_positive(pipeline: Pipeline, positive: Any) -> Pipeline:
    if positive is None or pipeline.positive is None or pipeline.threshold is None:
        return pipeline
    place = pipeline.classes.index(str(binary_classes(list(pipeline.classes), positive).positive))
    if place == pipeline.positive:
        return pipeline
    threshold = float(np.nextafter(1 - pipeline.threshold, 2))
    return replace(pipeline, predictor=OtherClass(pipeline.predictor), positive=place, threshold=threshold)


def _columns(pipeline: Pipeline, table: Table) -> list[str]:
    schema = pipeline.schema
    read = [column.name for layout in layouts_in(pipeline.predictor) for column in layout.columns]
    wanted = raw_names(list(dict.fromkeys([*(feature.name for feature in schema.features), *read])), schema.derived)
    wanted = [name for name in wanted if name not in schema.lacking(table)]
    lacking = [name for name in wanted if not table.has(name)]
    if lacking and not schema.derived and (table.origin == "numpy" or schema.array_width is not None):
        return schema.locate(table)[1]
    if lacking:
        raise InputError(say("outside.lacks_columns", columns=listing(lacking), source=table.title))
    return list(dict.fromkeys(map(table.resolve, wanted)))


def _check_target(pipeline: Pipeline, table: Table, target: str, options: EvaluateOptions) -> None:
    task = Task.of_classes(len(pipeline.classes))
    if options.task not in (None, task):
        raise InputError(say("outside.other_task", found=task.label, asked=Task(options.task).label))
    if not task.has_classes:
        if not table.is_numeric(target):
            raise InputError(say("outside.needs_numbers", column=target))
        return
    truth = table.labels(target).names
    if unknown := [name for name, place in zip(truth, positions(truth, pipeline.classes), strict=True) if place < 0]:
        facts = {"column": target, "labels": listing(unknown, 4), "classes": listing(pipeline.classes)}
        raise InputError(say("outside.other_classes", **facts))


def _as_options(pipeline: Pipeline, output: dict[str, Any], options: EvaluateOptions) -> dict[str, Any]:
    """`output` has the columns that `predict` writes."""
    given: dict[str, Any] = {"task": Task.of_classes(len(pipeline.classes))}
    if options.classes is None and read_labels(pl.Series(pipeline.classes, dtype=pl.String)).names != [
        *pipeline.classes
    ]:
        given["classes"] = pipeline.classes
    if options.cost is None and pipeline.costs is not None:
        given["cost"] = CostTable(list(pipeline.classes), pipeline.costs).by_label()
    if pipeline.positive is not None:
        given["positive"] = pipeline.classes[pipeline.positive]
    if not pipeline.classes or not (pipeline.predictor.gives == "estimates" or pipeline.has_margin):
        return given | {"pred": {NAME: output["prediction"]}}
    if pipeline.positive is None:
        return given | {"proba": {name: output[f"probability_{name}"] for name in pipeline.classes}}
    score = output[f"{'margin' if pipeline.has_margin else 'probability'}_{given['positive']}"]
    cut = round(float(unsquashed(pipeline.threshold)), 12) if pipeline.has_margin else pipeline.threshold
    keeps_own = options.threshold is None and options.flag_rate is None
    return given | {"score": {NAME: score}, "threshold": cut if keeps_own else options.threshold}
