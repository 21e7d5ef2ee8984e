"""The passes over the rows. What they leave is small, and all values, intervals and tests are made from it."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from foldwise.arrays import Floats
from foldwise.inference.grouping import GroupTotals, total_groups
from foldwise.inference.ranking import Ranking, Reading, Scoring, rank
from foldwise.inference.resamples import ByBlock, cells_of, influence_of
from foldwise.inference.rows import Mapper, Model, Part, Rows, fold_rows
from foldwise.inference.survey import Survey, survey_rows
from foldwise.metrics.registry import Metric
from foldwise.metrics.sample import Sample
from foldwise.metrics.summaries import Blocks, Summary, totals

Summarisers = dict[Hashable, Callable[[Sample, Blocks], Summary]]
Pair = tuple[int, int]


@dataclass(frozen=True)
class Measured:
    """One model: a summary by block for each source of its metrics, and a ranking for each class that is scored."""

    model: Model
    survey: Survey
    summaries: dict[Hashable, ByBlock]
    rankings: list[Ranking]
    groups: GroupTotals | None
    blocks: int
    seed: int

    def value(self, metric: Metric) -> float:
        """The metric's exact value, or NaN."""
        if metric.obstacle(self.model.settings):
            return math.nan
        if metric.source == "sweep":
            return sum(ranking.value(metric.name) for ranking in self.rankings) / len(self.rankings)
        return float(metric.of(self.summaries[metric.source].total))


@dataclass(frozen=True)
class Measurement:
    """Several models on the same rows. For independent, unweighted rows, `pairs` has four sums for each two of them:
    the rows that only the first gets right, those that only the second does, and Σ (difference of placements)² over
    the positives and over the negatives.
    """

    models: list[Measured]
    pairs: dict[Pair, Floats]


def _added(first: dict[Any, Any], second: dict[Any, Any]) -> dict[Any, Any]:
    return {key: sums + second[key] for key, sums in first.items()}


def _pair_sums(models: list[Model], part: Part) -> dict[Pair, Floats]:
    samples = [model.sample(part.columns) for model in models]
    right = [sample.predicted_classes() == sample.y for sample in samples]
    placed = [part.columns.get(f"placement{at}") for at in range(len(samples))]
    sums = {}
    for a, b in combinations(range(len(samples)), 2):
        first, second, y = placed[a], placed[b], samples[a].y
        apart = np.zeros(1) if first is None or second is None else (first - second) ** 2
        alone = [np.count_nonzero(right[a] & ~right[b]), np.count_nonzero(right[b] & ~right[a])]
        sums[a, b] = np.array([*alone, (apart * y).sum(), (apart * (1 - y)).sum()])
    return sums


def _block_sums(
    model: Model, summarisers: Summarisers, survey: Survey, seed: int, part: Part
) -> dict[Hashable, Summary]:
    blocks, sample = survey.blocks_of(part, seed), model.sample(part.columns)
    summaries = {source: summarise(sample, blocks) for source, summarise in summarisers.items()}
    return summaries | {"rows": Summary(totals(None, None, blocks))}


def _rankings(
    rows: Rows, model: Model, survey: Survey, reading: Reading, mapper: Mapper, place_in: str | None
) -> list[Ranking]:
    def against(k: int) -> Scoring:
        rest = float(np.delete(survey.class_weights, k).sum())
        names = ["y", "weight", model.column_of(k)]
        return Scoring(names, partial(model.ranked, k), float(survey.class_weights[k]), rest)

    if model.settings.task == "binary":
        return [rank(rows, against(1), reading, mapper, place_in)]
    return [rank(rows, against(k), Reading(reading.metrics), mapper) for k in range(len(model.columns))]


def _summarisers(model: Model, metrics: Sequence[Metric], rankings: list[Ranking]) -> Summarisers:
    summarisers: Summarisers = {m.source: m.source for m in metrics if not isinstance(m.source, str)}
    if rankings:
        cells = [ranking.cells() for ranking in rankings]
        binary = model.settings.task == "binary"
        summarisers["sweep"] = partial(cells_of, cells[0]) if binary else partial(influence_of, cells)
    return summarisers


def measure(
    rows: Rows,
    models: list[Model],
    metrics: Sequence[Metric],
    seed: int,
    mapper: Mapper = map,
    widen: Callable[[Reading, Model, tuple[float, float]], Reading] | None = None,
) -> Measurement:
    """Summarise the rows for these metrics. `widen` may ask more of a model's sweep, given its scores' extent."""
    survey = survey_rows(rows, models, mapper)
    measured = []
    for at, unsettled in enumerate(models):
        model = replace(unsettled, settings=replace(unsettled.settings, centre=survey.centre(at)))
        own = [metric for metric in metrics if not metric.obstacle(model.settings)]
        reading = Reading([metric.name for metric in own if metric.source == "sweep"])
        reading = widen(reading, model, survey.extent(at)) if widen else reading
        place_in = f"placement{at}" if survey.plain and len(models) > 1 else None
        rankings = _rankings(rows, model, survey, reading, mapper, place_in) if reading.metrics else []

        work = partial(_block_sums, model, _summarisers(model, own, rankings), survey, seed)
        summaries = fold_rows(work, _added, rows.parts(model.needs), mapper)
        groups = None
        if any(metric.source == "groups" for metric in own):
            groups = total_groups(rows, model, partial(survey.blocks, seed=seed), mapper)
            summaries["groups"] = groups.mean
        occupied = summaries.pop("rows").sums > 0
        by_block = {source: ByBlock(summary, occupied) for source, summary in summaries.items()}
        measured.append(Measured(model, survey, by_block, rankings, groups, int(occupied.sum()), seed))

    if len(models) > 1 and survey.plain and models[0].settings.task != "regression":
        return Measurement(measured, fold_rows(partial(_pair_sums, models), _added, rows.parts(), mapper))
    return Measurement(measured, {})
