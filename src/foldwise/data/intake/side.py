"""Usable rows as models see them. The classes and levels are learnt from the training rows alone."""

from dataclasses import dataclass, replace

from foldwise.core.arrays import Ints
from foldwise.core.findings import Finding
from foldwise.data.dataset import Dataset
from foldwise.data.derived import needed_by
from foldwise.data.intake.choices import ColumnChoices
from foldwise.data.intake.directions import with_directions
from foldwise.data.intake.free_text import text_columns, text_findings
from foldwise.data.intake.identifiers import find_identifiers
from foldwise.data.intake.roles import Roles, feature_names
from foldwise.data.intake.rows import UsableRows
from foldwise.data.intake.target import Target, class_target, numeric_target
from foldwise.data.schema import Schema, learn_schema
from foldwise.data.table import Table
from foldwise.data.user_frame import FrameLayout, UserFrame


@dataclass(frozen=True)
class Side:
    """Rows as the user gave them and as models see them. `numbers` are their positions in their table, from 0."""

    table: Table
    data: Dataset
    numbers: Ints


def training_side(
    rows: UsableRows, roles: Roles, choices: ColumnChoices, *, with_frame: bool = False
) -> tuple[Side, Target, list[Finding]]:
    """`with_frame` keeps the offered columns, identifiers too, in the user's own types."""
    if rows.labels is None:
        target, findings = numeric_target(roles.target, rows.truth[rows.numbers], choices)
    else:
        target, findings = class_target(roles.target, rows.own_labels(), choices)
    table = rows.taken()
    offered = feature_names(rows.table, roles, choices)
    text = text_columns(table, offered, choices)
    features, identifiers = find_identifiers(table, offered, choices, text)
    schema = learn_schema(table, features, choices.categorical or (), text)
    if roles.exposure is not None:
        schema = schema.with_exposure(learn_schema(table, [roles.exposure]).features[0])
    # A user's estimator is also given the offered columns that are no features.
    used = [*(feature.name for feature in schema.features), *(offered if with_frame else ())]
    schema = replace(schema, derived=needed_by(used, choices.derived))
    schema, directed = with_directions(schema, table, offered, choices, len(target.classes))
    findings = [*findings, *identifiers, *text_findings(text), *directed]
    layout = FrameLayout.of(table, offered, schema) if with_frame else None
    return _side(rows, table, target, schema, layout), target, findings


def unseen_side(rows: UsableRows, target: Target, train: Side) -> Side:
    """Other rows, read as the training rows were."""
    frame = train.data.frame
    return _side(rows, rows.taken(), target, train.data.schema, None if frame is None else frame.layout)


def _side(rows: UsableRows, table: Table, target: Target, schema: Schema, layout: FrameLayout | None) -> Side:
    y = target.coded(rows.own_labels()) if target.classes else rows.truth[rows.numbers]
    extras = rows.of(rows.weight), rows.group_codes(), rows.of(rows.time), rows.of(rows.group_weight)
    data = Dataset(schema.encode(table), y, schema, len(target.classes), *extras)
    if layout is not None:
        at_hand = layout.only([f.name for f in schema.features] + [c.name for c in layout.columns if table.has(c.name)])
        data = replace(data, frame=UserFrame.of([table], at_hand, schema))
    return Side(table, data, rows.numbers)
