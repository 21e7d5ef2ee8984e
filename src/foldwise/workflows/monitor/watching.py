"""Which of a model's columns are watched, and their counters, filled with what the run kept of its training rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.options.drift import DriftOptions
from foldwise.core.options.values import names
from foldwise.core.words import listing, quoted, say
from foldwise.data.cells.columns import Kind
from foldwise.data.cells.spelling import matching_names, resolve_name
from foldwise.data.derived import raw_names
from foldwise.data.reader import read_table
from foldwise.data.schema import Schema
from foldwise.data.table import Table
from foldwise.metrics.population import GLANCE_ROWS, checked_bins, coarsest_floats, rounded_to
from foldwise.models.pipeline import Pipeline
from foldwise.models.reference import EXACT_BINS, Distribution, TrainingReference
from foldwise.workflows.drift.counting import ColumnCounter, Edges, Sizes, Tallies


@dataclass(frozen=True)
class Watched:
    """The feature at a `place` in the model's matrix or, with none, the score. A category has `levels`."""

    name: str
    place: int | None
    kind: Kind
    levels: tuple[str, ...]
    training: Distribution
    precision: type[np.floating[Any]] = np.float64

    def cells(self, codes: Floats) -> pl.Series:
        """A category's levels for these codes."""
        return pl.Series(self.levels, dtype=pl.String).gather(pl.Series(codes, nan_to_null=True).cast(pl.Int64))

    def counter(self, options: DriftOptions, after: Sizes) -> ColumnCounter:
        """Its counter, with the training rows in it."""
        training, before = replace(self.training, values=rounded_to(self.precision, self.training.values)), Sizes(1)
        before.rows[0], before.squares[0] = training.rows.sum(), training.squares
        edges = None if self.kind == "category" else Edges(self._edges(training, options))
        counter = ColumnCounter(self.name, self.kind, edges, Tallies(before), Tallies(after))
        if edges is None:
            counter.add_cells(counter.before, self.cells(training.values), training.weights, None, training.rows)
        else:
            counter.add_values(counter.before, training.values, training.weights, None)
            # Distinct values in order would pass for an identifier's, and a run keeps none of those.
            counter.before.first_values = np.empty(0)
        return counter

    def takes_edges(self, options: DriftOptions) -> bool:
        """A score and its columns have no scale in common, so `--edges` cut the columns named, or else the score."""
        is_meant = matching_names(self.name, names(options.columns)) if options.columns else self.place is None
        return options.edges is not None and self.kind == "number" and bool(is_meant)

    def _edges(self, training: Distribution, options: DriftOptions) -> Floats:
        if self.takes_edges(options):
            edges = np.unique(rounded_to(self.precision, np.array(options.edges)))
            if not training.tells_apart(edges):
                raise InputError(say("monitor.edges_not_kept", column=quoted(self.name)))
            return edges
        bins = checked_bins(options.bins, None)[0]
        if training.gathered.any() and bins not in EXACT_BINS:
            raise InputError(say("monitor.bins_not_kept", column=quoted(self.name), bins=bins))
        return training.quantile_edges(bins)


def watched_columns(
    pipeline: Pipeline, reference: TrainingReference, score: str, options: DriftOptions, first: Table
) -> tuple[list[Watched], list[Finding]]:
    """The score, and the features that `options` leave. `first` holds some of the current rows."""
    features, dropped = pipeline.schema.features, names(options.drop)
    known = [score, *(feature.name for feature in features)]
    asked = {_among(name, known) for name in names(options.columns)}
    for name in dropped:
        if not first.has(name) and not matching_names(name, first.unread):
            resolve_name(name, known, say("monitor.the_model"))
    for name in (_among(name, known) for name in names(options.categorical)):
        if name == score or features[known.index(name) - 1].kind != "category":
            raise InputError(say("monitor.categorical", column=quoted(name)))
    roles = [given for given in (options.by, options.weights[1]) if isinstance(given, str)]
    glance, spelt = pipeline.schema.locate(first.take(np.arange(min(len(first), GLANCE_ROWS))))
    kind: Kind = "number" if pipeline.scores_a_number else "category"
    watched = [] if matching_names(score, dropped) else [Watched(score, None, kind, pipeline.classes, reference.score)]
    findings, absent = [], _absent(pipeline.schema, first, asked)
    for j, feature in enumerate(features):
        is_meant = feature.name in asked if asked else not matching_names(feature.name, roles)
        if not is_meant or matching_names(feature.name, dropped) or feature.name in absent:
            continue
        if (training := reference.feature(j)) is None or feature.kind == "text":
            message = say("monitor.not_kept", column=quoted(feature.name))
            if asked:
                raise InputError(message)
            findings.append(Finding("id_column", "flagged", feature.name, message, {"left_out": True}))
            continue
        each = Watched(feature.name, j, feature.kind, feature.levels, training)
        if feature.kind == "number":
            exact = training.values[~training.gathered]
            now = feature.encode(glance.column(spelt[j]))
            sides = [(read_table({"x": exact}), "x", exact), (glance, spelt[j], now)]
            each = replace(each, precision=coarsest_floats(sides))
        watched.append(each)
    if not watched:
        raise InputError(say("drift.all_dropped"))
    if options.edges is not None and not any(each.takes_edges(options) for each in watched):
        raise InputError(say("drift.edges_unused"))
    return watched, findings


def _absent(schema: Schema, table: Table, asked: set[str]) -> set[str]:
    """The spare features that the table cannot give. Raises InputError if one of them is asked for."""
    for name in raw_names([name for name in schema.spare if name in asked], schema.derived):
        table.resolve(name)
    lacking = set(schema.lacking(table))
    return {name for name in schema.spare if lacking.intersection(raw_names([name], schema.derived))}


def _among(name: str, known: list[str]) -> str:
    if not matching_names(name, known):
        raise InputError(say("monitor.not_of_the_model", column=quoted(name), known=listing(map(quoted, known), 20)))
    return resolve_name(name, known, say("monitor.the_model"))
