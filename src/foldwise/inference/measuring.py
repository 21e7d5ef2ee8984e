"""The passes over the rows. What they leave is small, and all values, intervals and tests are made from it."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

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


@dataclass(frozen=True)
class _Sums:
    occupied: Floats
    summaries: list[dict[Hashable, Summary]]
    pairs: dict[Pair, Floats]

    def __add__(self, other: "_Sums") -> "_Sums":
        summaries = [
            {source: replace(summary, sums=summary.sums + theirs[source].sums) for source, summary in mine.items()}
            for mine, theirs in zip(self.summaries, other.summaries, strict=True)
        ]
        return _Sums(self.occupied + other.occupied, summaries, {p: s + other.pairs[p] for p, s in self.pairs.items()})


def _pair_sums(samples: list[Sample], part: Part) -> dict[Pair, Floats]:
    right = [sample.predicted_classes() == sample.y for sample in samples]
    placed = [part.columns.get(f"placement{at}") for at in range(len(samples))]
    sums = {}
    for a, b in combinations(range(len(samples)), 2):
        first, second, y = placed[a], placed[b], samples[a].y
        apart = np.zeros(1) if first is None or second is None else (first - second) ** 2
        alone = [np.count_nonzero(right[a] & ~right[b]), np.count_nonzero(right[b] & ~right[a])]
        sums[a, b] = np.array([*alone, (apart * y).sum(), (apart * (1 - y)).sum()])
    return sums


def _sum_part(models: list[Model], summarisers: list[Summarisers], survey: Survey, seed: int, part: Part) -> _Sums:
    blocks = survey.blocks_of(part, seed)
    samples = [model.sample(part.columns) for model in models]
    summaries = [
        {source: summarise(sample, blocks) for source, summarise in own.items()}
        for sample, own in zip(samples, summarisers, strict=True)
    ]
    paired = len(models) > 1 and survey.plain and samples[0].task != "regression"
    return _Sums(totals(None, None, blocks), summaries, _pair_sums(samples, part) if paired else {})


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
    models = [replace(m, settings=replace(m.settings, centre=survey.centre(at))) for at, m in enumerate(models)]
    rankings, groups, summarisers = [], [], []
    for at, model in enumerate(models):
        own = [metric for metric in metrics if not metric.obstacle(model.settings)]
        reading = Reading([metric.name for metric in own if metric.source == "sweep"])
        reading = widen(reading, model, survey.extent(at)) if widen else reading
        place_in = f"placement{at}" if survey.plain and len(models) > 1 else None
        rankings.append(_rankings(rows, model, survey, reading, mapper, place_in) if reading.metrics else [])
        by_group = any(metric.source == "groups" for metric in own)
        groups.append(total_groups(rows, model, partial(survey.blocks, seed=seed), mapper) if by_group else None)
        summarisers.append(_summarisers(model, own, rankings[-1]))

    work = partial(_sum_part, models, summarisers, survey, seed)
    sums = fold_rows(work, _Sums.__add__, rows.parts(), mapper)
    occupied = sums.occupied > 0
    measured = []
    for model, summaries, ranked, grouped in zip(models, sums.summaries, rankings, groups, strict=True):
        if grouped is not None:
            summaries["groups"] = grouped.mean
        # Copied into one layout, so that the blocks are added in the same order whether or not parts were merged.
        kept = {
            s: ByBlock(replace(held, sums=np.ascontiguousarray(held.sums[occupied]))) for s, held in summaries.items()
        }
        measured.append(Measured(model, survey, kept, ranked, grouped, int(occupied.sum()), seed))
    return Measurement(measured, sums.pairs)
