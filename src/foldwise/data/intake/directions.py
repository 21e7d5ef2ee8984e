"""From `--monotone` to the features: which way the prediction must move with each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.words import listing, quoted, say
from foldwise.data.derived import needed_by
from foldwise.data.intake.choices import ColumnChoices
from foldwise.data.schema import Schema, learn_schema
from foldwise.data.table import Table

DIRECTIONS = {"+": 1, "-": -1}


def with_directions(
    schema: Schema, table: Table, offered: Sequence[str], choices: ColumnChoices, n_classes: int
) -> tuple[Schema, list[Finding]]:
    """The schema with a direction for each named column, and for each feature that is derived from one."""
    if not choices.monotone:
        return schema, []
    if n_classes > 2:
        raise InputError(say("monotone.many_classes", count=n_classes))
    asked = _asked(table, choices.monotone)
    read = {operand.name for each in needed_by(offered, choices.derived) for operand in each.operands}
    for name in asked:
        if name == schema.exposure or name not in (*offered, *read):
            raise InputError(say("monotone.no_feature", column=quoted(name)))
    directions, findings = _carried(asked, schema, table) if schema.derived else (asked, [])
    features = {each.name: each for each in schema.features}
    for name in directions:
        # A column that was set aside as an identifier is no feature, and so cannot break the rule.
        feature = features.get(name) or learn_schema(table, [name]).features[0]
        if feature.kind in ("category", "text"):
            raise InputError(say(f"monotone.is_{feature.kind}", column=quoted(name)))
    directed = tuple(replace(each, direction=directions.get(each.name, 0)) for each in schema.features)
    return replace(schema, features=directed), findings


def _asked(table: Table, signs: Mapping[str, str]) -> dict[str, int]:
    asked: dict[str, int] = {}
    for spelt, sign in signs.items():
        if asked.setdefault(table.resolve(spelt), DIRECTIONS[sign]) != DIRECTIONS[sign]:
            raise InputError(say("monotone.both_ways", column=quoted(spelt)))
    return asked


def _carried(asked: dict[str, int], schema: Schema, table: Table) -> tuple[dict[str, int], list[Finding]]:
    """With the directions that derived features must have, so that none undoes that of a column which it reads."""
    from foldwise.data.trends import trend_of  # The parser is slow to load.

    directions, features, findings = dict(asked), {each.name: each for each in schema.features}, []
    for column, direction in asked.items():
        trends: dict[str, int | None] = {column: 1}
        relied_on: list[str] = []
        for each in (each for each in schema.derived if each.name != column):
            names = {operand.spelt: operand.name for operand in each.operands}
            numbers = {o.spelt: o.cells(table.column(o.name)).to_numpy() for o in each.operands if o.kind == "number"}
            lowest = {spelt: float(np.fmin.reduce(values)) for spelt, values in numbers.items()}
            trend, signed = trend_of(each.expression, {s: trends.get(name, 0) for s, name in names.items()}, lowest)
            trends[each.name] = trend
            relied_on += [names[spelt] for spelt in signed]
            if trend == 0 or each.name not in features:
                continue
            facts = {"name": quoted(each.name), "column": quoted(column)}
            if trend is None or each.name == schema.exposure or features[each.name].kind == "category":
                raise InputError(say("monotone.derived_turns", **facts))
            if directions.setdefault(each.name, trend * direction) != trend * direction:
                raise InputError(say("monotone.derived_clash", **facts))
        if relied_on := list(dict.fromkeys(relied_on)):
            message = say("monotone.while_signed", column=quoted(column), columns=listing(relied_on))
            findings.append(
                Finding("monotone_through_derived", "passed", column, message, {"keep_their_sign": relied_on})
            )
    return directions, findings
