"""The whole pipeline as one SELECT, with the columns that `predict` adds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.core.errors import InputError
from foldwise.core.words import quoted, say
from foldwise.models.pipeline import Pipeline
from foldwise.models.scorecard.predictor import card_of
from foldwise.models.sql.features import Features
from foldwise.models.sql.limits import check_size, splits_in
from foldwise.models.sql.links import first_best
from foldwise.models.sql.predictors import predictions
from foldwise.models.sql.query import Query
from foldwise.models.sql.scorecards import points
from foldwise.models.sql.syntax import case, joined, number, text

# PostgreSQL cuts names to so many bytes.
NAME_BYTES = 63


@dataclass(frozen=True)
class Statement:
    """`text` reads the table's columns `needs`, and gives `columns`."""

    text: str
    needs: list[str]
    columns: list[str]


def statement_of(
    pipeline: Pipeline,
    table: str,
    keep: Sequence[str],
    rename: Callable[[list[str]], list[str]],
    *,
    any_size: bool = False,
) -> Statement:
    """The table's columns `keep` come first, and `rename` keeps the new ones clear of them.

    A row with a cell that cannot be read, for which `predict` would refuse the table, has NULL in every new column.
    """
    features = Features(pipeline.schema, _binary(pipeline), any_size=any_size)
    query = features.query
    if not any_size:
        check_size(splits_in(pipeline.predictor))
    kept = {name: features.kept(name) for name in keep}
    added = _columns(pipeline, query, predictions(pipeline.predictor, features))
    if (card := card_of(pipeline.predictor)) is not None:
        added["points"] = points(card, features)
    if faults := list(features.cells.unreadable):
        is_faulty = query.value(case([(joined(faults, "\n      OR "), "1")], "0"))
        added = {name: case([(f"{is_faulty} = 0", value)]) for name, value in added.items()}
    outputs = kept | dict(zip(rename(list(added)), added.values(), strict=True))
    needs = list(features.columns)
    _refuse_look_alikes(needs)
    return Statement(query.statement(table, outputs), needs, list(outputs))


def _binary(pipeline: Pipeline) -> set[str]:
    """The features that held only 0 and 1 in training."""
    if (reference := pipeline.reference) is None:
        return set()
    held = ((feature.name, reference.feature(j)) for j, feature in enumerate(pipeline.schema.features))
    return {name for name, each in held if each is not None and np.isin(np.nan_to_num(each.values), (0, 1)).all()}


def _columns(pipeline: Pipeline, query: Query, predicted: list[str]) -> dict[str, str]:
    """As `Pipeline.columns`."""
    if not pipeline.classes:
        return {"prediction": predicted[0]}
    labels, shares = [text(name) for name in pipeline.classes], predicted
    if (positive := pipeline.positive) is not None and pipeline.threshold is not None:
        shares = [f"1 - {predicted[0]}", predicted[0]][:: 1 if positive else -1]
        # A cut-off may be infinite, which SQL cannot spell.
        reached = f"{predicted[0]} >= {number(min(max(pipeline.threshold, -1.0), 2.0))}"
        decision = case([(reached, labels[positive])], labels[1 - positive])
    elif pipeline.costs is None:
        decision = first_best(query, shares, labels, ">=")
    else:
        terms = ([f"{s} * {number(cost)}" for s, cost in zip(shares, costs, strict=True)] for costs in pipeline.costs.T)
        decision = first_best(query, [query.value(joined(each, " + ")) for each in terms], labels, "<=")
    named = {f"probability_{name}": share for name, share in zip(pipeline.classes, shares, strict=True)}
    return {"prediction": decision, **named}


def _refuse_look_alikes(names: Sequence[str]) -> None:
    """A database would read one column for both."""
    seen: dict[bytes, str] = {}
    for name in names:
        if (other := seen.setdefault(name.encode()[:NAME_BYTES].lower(), name)) != name:
            raise InputError(say("export.look_alikes", first=quoted(other), second=quoted(name)))
