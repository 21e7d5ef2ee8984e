"""The passes over the rows. What they leave is small, and all values, intervals and tests are made from it."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.metrics.inference.bootstrap import Resampled
from foldwise.metrics.inference.grouping import GroupTotals, total_groups
from foldwise.metrics.inference.heads import ListTotals, total_lists
from foldwise.metrics.inference.ranking import Ranking, ScoreColumns, SweepRequest, rank
from foldwise.metrics.inference.resamples import ByBlock, cells_of, influence_of
from foldwise.metrics.inference.rows import Mapper, ModelColumns, RowBlock, Rows, fold_rows
from foldwise.metrics.inference.survey import Survey, survey_rows
from foldwise.metrics.registry import Metric
from foldwise.metrics.sample import Sample
from foldwise.metrics.summaries import Blocks, Summary, totals
from foldwise.metrics.top_k import TopMetric

Summariser = Callable[[Sample, Blocks], Summary]
Summarisers = dict[Hashable, Summariser]
Pair = tuple[int, int]


@dataclass(frozen=True)
class Measured:
    """One model: a summary by block for each source of its metrics, and a ranking for each class that is scored."""

    model: ModelColumns
    survey: Survey
    summaries: dict[Hashable, ByBlock]
    rankings: list[Ranking]
    groups: GroupTotals | None
    blocks: int
    seed: int
    # Users' own metrics, by name.
    resampled: dict[str, Resampled]
    # None also where the weights allow no top-k metric.
    lists: ListTotals | None = None

    def units(self, metric: Metric) -> int:
        """The blocks that a metric can rest on. One that skips some groups has no more than it uses."""
        totals = self.lists if metric.ranks_lists else self.groups if metric.needs_groups else None
        return self.blocks if totals is None else min(totals.used, self.blocks)

    def value(self, metric: Metric) -> float:
        """The metric's exact value, or NaN."""
        if metric.obstacle(self.model.settings) or (metric.ranks_lists and self.lists is None):
            return math.nan
        if metric.opaque:
            return self.resampled[metric.name].value
        if metric.source == "sweep":
            return sum(ranking.value(metric) for ranking in self.rankings) / len(self.rankings)
        return float(metric.of(self.summaries[metric.summary_key].total))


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


def _pair_sums(models: list[ModelColumns], part: RowBlock) -> dict[Pair, Floats]:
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
    model: ModelColumns, summarisers: list[Summariser], survey: Survey, seed: int, part: RowBlock
) -> dict[int, Summary]:
    """The rows in each block, then each summariser's sums. By position, as a key may not survive pickling."""
    blocks, sample = survey.blocks_of(part, seed), model.sample(part.columns)
    summaries = [summarise(sample, blocks) for summarise in summarisers]
    return dict(enumerate([Summary(totals(None, None, blocks)), *summaries]))


def _rankings(
    rows: Rows, model: ModelColumns, survey: Survey, reading: SweepRequest, mapper: Mapper, place_in: str | None
) -> list[Ranking]:
    def against(k: int) -> ScoreColumns:
        rest = float(np.delete(survey.class_weights, k).sum())
        names = ["y", "weight", model.column_of(k)]
        return ScoreColumns(names, partial(model.ranked, k), float(survey.class_weights[k]), rest)

    if model.settings.task.has_positive:
        return [rank(rows, against(1), reading, mapper, place_in)]
    return [rank(rows, against(k), SweepRequest(reading.metrics), mapper) for k in range(len(model.columns))]


def _summarisers(model: ModelColumns, metrics: Sequence[Metric], rankings: list[Ranking]) -> Summarisers:
    summarisers: Summarisers = {m.source: m.source for m in metrics if not isinstance(m.source, str)}
    if rankings:
        cells = [ranking.cells() for ranking in rankings]
        binary = model.settings.task.has_positive
        summarisers["sweep"] = partial(cells_of, cells[0]) if binary else partial(influence_of, cells)
    return summarisers


def _whole_sample(rows: Rows, model: ModelColumns) -> Sample:
    """A user's function has no sums to merge, so it is handed all the rows at once."""
    parts = [part.columns for part in rows.parts(model.needs)]
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return replace(model.sample(columns), group=columns.get("group"), group_weight="rows")


def measure(
    rows: Rows,
    models: list[ModelColumns],
    metrics: Sequence[Metric],
    seed: int,
    mapper: Mapper = map,
    widen: Callable[[SweepRequest, ModelColumns, tuple[float, float]], SweepRequest] | None = None,
    forgiving: bool = False,
) -> Measurement:
    """Summarise the rows for these metrics. `widen` may ask more of a model's sweep, given its scores' extent.

    With `forgiving`, a user's function that fails on these rows is undefined for them.
    """
    survey = survey_rows(rows, models, mapper)
    measured = []
    for at, unsettled in enumerate(models):
        model = replace(unsettled, settings=replace(unsettled.settings, centre=survey.centre(at)))
        own = [metric for metric in metrics if not metric.obstacle(model.settings)]
        reading = SweepRequest([metric for metric in own if metric.source == "sweep"])
        reading = widen(reading, model, survey.extent(at)) if widen else reading
        place_in = f"placement{at}" if survey.plain and len(models) > 1 else None
        rankings = _rankings(rows, model, survey, reading, mapper, place_in) if reading.metrics else []

        summarisers = _summarisers(model, own, rankings)
        work = partial(_block_sums, model, list(summarisers.values()), survey, seed)
        counts, *sums = fold_rows(work, _added, rows.parts(model.needs), mapper).values()
        summaries = dict(zip(summarisers, sums, strict=True))
        groups = None
        if any(metric.source == "groups" for metric in own):
            groups = total_groups(rows, model, partial(survey.blocks, seed=seed), mapper)
            summaries["groups"] = groups.mean
        top = [metric for metric in own if isinstance(metric, TopMetric)]
        lists = total_lists(rows, model, top, partial(survey.blocks, seed=seed), mapper) if top else None
        summaries.update(lists.means.items() if lists else ())
        occupied = counts.sums > 0
        by_block = {source: ByBlock(summary, occupied) for source, summary in summaries.items()}
        resampled = {m.name: Resampled.of(m, _whole_sample(rows, model), seed, forgiving) for m in own if m.opaque}
        measured.append(
            Measured(model, survey, by_block, rankings, groups, int(occupied.sum()), seed, resampled, lists)
        )

    if len(models) > 1 and survey.plain and models[0].settings.task.has_classes:
        return Measurement(measured, fold_rows(partial(_pair_sums, models), _added, rows.parts(), mapper))
    return Measurement(measured, {})
