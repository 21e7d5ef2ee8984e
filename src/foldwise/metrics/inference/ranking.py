"""All that is read from one score's sweep, a range at a time, and merged exactly."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from foldwise.core.arrays import Arrays, Floats, Ints
from foldwise.metrics.declaration import Ratio
from foldwise.metrics.inference.rows import Mapper, RowBlock, Rows
from foldwise.metrics.ranking.cutoffs import Criterion, Cut, best_cut, best_of, by_gap, cheapest_somewhere
from foldwise.metrics.ranking.outline import CELL_MARKS, Marks, placements, pooled
from foldwise.metrics.ranking.sweep import Span, Sweep, class_weights, joined, map_ranges, sweep_of
from foldwise.metrics.registry import Metric

# A sweep of no more points than this is its own outline.
FEW_POINTS = 400
# In a larger sweep the corners would take time to find, and the marked points come very near them.
MOST_FOR_CORNERS = 100_000

Placed = list[tuple[Ints, Floats]]


@dataclass(frozen=True)
class SweepRequest:
    """What to read from a sweep: metrics, the best cut by each criterion, and the marked points."""

    metrics: Sequence[Metric]
    criteria: Mapping[str, Criterion] = field(default_factory=lambda: {"ks": by_gap})
    marks: Marks = CELL_MARKS
    # Whether to keep each point that costs least at some prices.
    corners: bool = False


@dataclass(frozen=True)
class Ranking:
    """What was read from some consecutive ranges of a sweep, or from all."""

    ratios: dict[str, Ratio]
    cuts: dict[str, Cut]
    outline: Sweep
    points: int
    # Σ weight × placement² over the positives and over the negatives: DeLong's variance follows from them.
    squares: Floats

    def value(self, metric: Metric) -> float:
        return metric.merged([self.ratios[metric.name]])

    def cells(self) -> Sweep:
        """The sweep pooled into about a hundred cells, one of which ends at the threshold of KS."""
        return pooled(CELL_MARKS.with_scores(self.cuts["ks"].threshold).outline(self.outline))


def _thinned(sweep: Sweep, points: int, cuts: Mapping[str, Cut], reading: SweepRequest) -> Sweep:
    if points <= FEW_POINTS:
        return sweep
    corners = cheapest_somewhere(sweep) if reading.corners and points <= MOST_FOR_CORNERS else ()
    return reading.marks.with_scores(*(cut.threshold for cut in cuts.values()), *corners).outline(sweep)


def _merged(ranges: list[Ranking], reading: SweepRequest) -> Ranking:
    ratios = {
        m.name: Ratio(m.merge([part.ratios[m.name].top for part in ranges]), ranges[0].ratios[m.name].bottom)
        for m in reading.metrics
    }
    cuts = {name: best_of([part.cuts[name] for part in ranges]) for name in reading.criteria}
    points = sum(part.points for part in ranges)
    outline = _thinned(joined([part.outline for part in ranges]), points, cuts, reading)
    return Ranking(ratios, cuts, outline, points, np.sum([part.squares for part in ranges], axis=0))


def _read_range(reading: SweepRequest, ranked: Arrays, span: Span | None) -> tuple[Ranking, Placed]:
    sweep, order = sweep_of(ranked, span)
    of_positive, of_negative = placements(sweep)
    cuts = {name: best_cut(sweep, criterion) for name, criterion in reading.criteria.items()}
    ranking = Ranking(
        {metric.name: metric.formula(sweep) for metric in reading.metrics},
        cuts,
        _thinned(sweep, len(sweep.pos), cuts, reading),
        len(sweep.pos),
        np.array([(sweep.pos * of_positive**2).sum(), (sweep.neg * of_negative**2).sum()]),
    )
    if "position" not in ranked:
        return ranking, []
    point = np.searchsorted(-sweep.thresholds, -ranked["score"][order]) if len(sweep.pos) < len(order) else slice(None)
    placed = np.where(ranked["positive"][order], of_positive[point], of_negative[point])
    return ranking, [(ranked["position"][order], placed)]


def _read_part(reading: SweepRequest, job: tuple[Arrays, Span | None]) -> tuple[Ranking, Placed]:
    found = map_ranges(partial(_read_range, reading), *job)
    return _merged([ranking for ranking, _ in found], reading), [piece for _, placed in found for piece in placed]


def _collapsed(tie: Rows) -> Arrays:
    """Any number of rows with one score, as one weighted row of each class."""
    weights, score = np.zeros(2), 0.0
    for part in tie.parts(["score", "positive", "weight"]):
        weights += class_weights(part.columns)
        score = part.columns["score"][0]
    return {"score": np.full(2, score), "positive": np.array([True, False]), "weight": weights}


def _jobs(ranges: list[Rows], span: Span) -> Iterator[tuple[Arrays, Span | None]]:
    for rows in ranges:
        ranked = next(rows.parts()).columns if rows.fits else _collapsed(rows)
        yield ranked, span if len(ranges) > 1 else None
        span = span.after(*class_weights(ranked))


def _placed_tie(tie: Rows, point: Sweep) -> Iterator[tuple[Ints, Floats]]:
    for part in tie.parts(["position", "positive"]):
        yield part.columns["position"], np.where(part.columns["positive"], *placements(point))


def _with_positions(build: Callable[[Arrays], Arrays], wanted: bool, part: RowBlock) -> Arrays:
    return {**build(part.columns), "position": part.positions} if wanted else build(part.columns)


@dataclass(frozen=True)
class ScoreColumns:
    """How the named columns of a table give one score, and the weight of its positives and of its negatives."""

    names: Sequence[str]
    build: Callable[[Arrays], Arrays]
    positives: float
    negatives: float


def rank(
    rows: Rows, scoring: ScoreColumns, reading: SweepRequest, mapper: Mapper, place_in: str | None = None
) -> Ranking:
    """Sweep a score from the top down. With `place_in`, each row's placement is kept in a new column of that name."""
    build = partial(_with_positions, scoring.build, place_in is not None)
    ranges = rows.ranges("score", build, scoring.names)[::-1]
    whole = Span(0.0, 0.0, scoring.positives, scoring.negatives)
    found: list[Ranking] = []

    def swept() -> Iterator[tuple[Ints, Floats]]:
        answers = mapper(partial(_read_part, reading), _jobs(ranges, whole))
        for held, (ranking, placed) in zip(ranges, answers, strict=True):
            found.append(ranking)
            yield from placed if held.fits or place_in is None else _placed_tie(held, ranking.outline)

    if place_in is None:
        list(swept())
    else:
        rows.attach(place_in, swept())
    for held in ranges:
        held.discard()
    return _merged(found, reading)
