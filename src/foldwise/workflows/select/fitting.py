"""The chosen recipe as a model: fitted to the training rows and, on request, to all rows after the test."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.data.intake.roles import Roles
from foldwise.data.intake.side import Side
from foldwise.data.keys import names_a_key
from foldwise.data.texts import stacked_rows
from foldwise.data.user_frame import UserFrame
from foldwise.models.contributions.explainer import learn_background
from foldwise.models.inspection import needed_texts
from foldwise.models.pipeline import Pipeline
from foldwise.models.predictor import Predictor
from foldwise.models.profile import learn_profile, relearnt
from foldwise.models.seen import remember
from foldwise.search.choosing import Choice
from foldwise.search.execution.jobs import Failure
from foldwise.workflows.select.partition import Partition


def fitted_pipeline(partition: Partition, choice: Choice) -> Pipeline:
    """The model that is tested."""
    data, target = partition.train.data, partition.target
    predictor = _fit(choice, choice.predictor)
    threshold = None if math.isnan(choice.threshold.value) else choice.threshold.value
    if choice.threshold.source == "default" and (own := predictor.own_cut_off(data.inputs())) is not None:
        threshold = own
    spread = float(np.sqrt(choice.out_of_fold.prediction.var(axis=0).sum()))
    identifiers = {each.subject for each in partition.findings if each.code == "id_column" and each.subject}
    identifiers |= {feature.name for feature in data.schema.features if names_a_key(feature.name)}
    identifiers |= {data.schema.exposure} if data.schema.exposure else set()  # Any exposure may be asked about.
    profile = learn_profile(data, choice.validation.folds, spread, identifiers)
    profile = replace(profile, needed_texts=needed_texts(predictor, data, spread))
    costs = choice.validation.scorer.costs if data.task.column_per_class else None
    pipeline = Pipeline(
        data.schema, predictor, target.classes, target.labels, target.positive, threshold, profile, costs=costs
    )
    return replace(pipeline, background=learn_background(predictor, data))


def every_row(partition: Partition) -> Dataset:
    """The rows of a known class on all sides, with the levels that training lacked."""
    sides = [side for side in (partition.train, partition.gap, partition.test) if side is not None]
    if len(sides) == 1:
        return sides[0].data
    schema = sides[0].data.schema
    for side in sides[1:]:
        new = schema.unseen(side.table)
        features = tuple(replace(f, levels=(*f.levels, *new.get(f.name, ()))) for f in schema.features)
        schema = replace(schema, features=features)
    parts = [side.data for side in sides]
    columns: dict[str, Any] = {
        name: _joined(name, parts)
        for name in ("y", "weight", "group", "time", "group_weight")
        if getattr(parts[0], name) is not None
    }
    X = stacked_rows([schema.encode(side.table) for side in sides])
    data = replace(parts[0], X=X, schema=schema, **columns)
    if data.frame is not None:
        layout = min((part.frame.layout for part in parts if part.frame), key=lambda layout: len(layout.columns))
        data = replace(data, frame=UserFrame.of([side.table for side in sides], layout, schema))
    if data.n_classes and (data.y < 0).any():
        data = data.take(np.flatnonzero(data.y >= 0))
    return data


def refitted_pipeline(partition: Partition, choice: Choice, tested: Pipeline) -> Pipeline:
    """The same setting and cut-off on `every_row`."""
    if (data := every_row(partition)) is partition.train.data:
        return tested
    predictor = _fit(choice, partial(choice.refitted, data))
    return replace(
        tested,
        schema=data.schema,
        predictor=predictor,
        background=learn_background(predictor, data),
        profile=relearnt(tested.profile, data),
    )


def remembering(pipeline: Pipeline, sides: list[Side], roles: Roles) -> Pipeline:
    """The model with hashes of the rows of the `sides` that it was fitted on, the training rows first."""
    schema, first = pipeline.schema, sides[0]
    helpers = {} if pipeline.classes else {roles.target: "number"}
    texts = [feature.name for feature in schema.features if feature.kind == "text"]
    helpers |= {name: "category" for name in (roles.id, *texts[:1]) if name is not None}
    # A refit knows more levels than the other sides were encoded with.
    parts = [(first.table, first.data.X), *((side.table, schema.encode(side.table)) for side in sides[1:])]
    return replace(pipeline, seen=remember(schema, parts, helpers))


def _joined(name: str, parts: list[Dataset]) -> Any:
    """Test rows that lack the column get the mean weight, or each a new group or time of its own."""
    first = getattr(parts[0], name)

    def stand_in(rows: int) -> Any:
        return np.full(rows, first.mean()) if "weight" in name else first.max() + 1 + np.arange(rows)

    return np.concatenate([stand_in(len(p)) if getattr(p, name) is None else getattr(p, name) for p in parts])


def _fit(choice: Choice, fitted: Callable[[], Predictor]) -> Predictor:
    try:
        with warnings.catch_warnings(action="ignore"):  # As in the folds, where the findings speak for them.
            return fitted()
    except Exception as error:
        if not any(grid.family in choice.procedure.space.estimators for grid, _ in choice.recipe.members):
            raise  # Our own families failing is our own fault.
        raise InputError(say("search.refit_failed", error=Failure.of(error).error)) from error
