"""The one pass over ordered scores that every ranking metric, curve and cut-off is read from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from foldwise.core.arrays import Arrays, Floats, Ints
from foldwise.core.threads import map_threads
from foldwise.metrics.ranking.ordering import counts_around, cut, falling_keys, gathered, running_sums, sort_keys
from foldwise.metrics.sample import Sample

Answer = TypeVar("Answer")

# Up to this share of positives, counting a range's rows around them is faster than sorting it.
FEW_POSITIVES = 0.4


@dataclass(frozen=True)
class Span:
    """Where a range of scores stands in the whole: the weight of each class above it, and in all."""

    positives_above: float
    negatives_above: float
    positives: float
    negatives: float

    def after(self, positives: float, negatives: float) -> "Span":
        """The span of the next range down, once this range's rows are passed."""
        return Span(self.positives_above + positives, self.negatives_above + negatives, self.positives, self.negatives)


@dataclass(frozen=True)
class Sweep:
    """Distinct scores from the highest down, along the last axis: all of them, or those of one range.

    `pos` and `neg` are the weight of each class at a score; `tp` and `fp` at that score or above, and `positives` and
    `negatives` in all, both counting the other ranges too.
    """

    thresholds: Floats
    pos: Floats
    neg: Floats
    tp: Floats
    fp: Floats
    positives: Any
    negatives: Any

    @classmethod
    def of_weights(cls, thresholds: Floats, pos: Floats, neg: Floats, span: Span | None = None) -> "Sweep":
        tp, fp = running_sums(pos), running_sums(neg)
        if span is None:
            return cls(thresholds, pos, neg, tp, fp, tp[..., -1], fp[..., -1])
        tp += span.positives_above
        fp += span.negatives_above
        return cls(thresholds, pos, neg, tp, fp, np.float64(span.positives), np.float64(span.negatives))

    @property
    def depth(self) -> Floats:
        """The weight of the rows at each score or above."""
        return self.tp + self.fp

    def take(self, points: Ints) -> "Sweep":
        """Some of the points. Their counts stay exact."""
        columns = (self.thresholds, self.pos, self.neg, self.tp, self.fp)
        thresholds, pos, neg, tp, fp = (column[points] for column in columns)
        return Sweep(thresholds, pos, neg, tp, fp, self.positives, self.negatives)


def joined(sweeps: list[Sweep]) -> Sweep:
    """The points of consecutive ranges as one sweep."""
    names = ("thresholds", "pos", "neg", "tp", "fp")
    thresholds, pos, neg, tp, fp = (np.concatenate([getattr(sweep, name) for sweep in sweeps]) for name in names)
    return Sweep(thresholds, pos, neg, tp, fp, sweeps[0].positives, sweeps[0].negatives)


def class_weights(ranked: Arrays) -> tuple[float, float]:
    """The weight of the positives and of the negatives among rows of `score`, `positive` and perhaps `weight`."""
    positive, weight = ranked["positive"], ranked.get("weight")
    if weight is None:
        count = np.count_nonzero(positive)
        return float(count), float(len(positive) - count)
    return float((weight * positive).sum()), float((weight * ~positive).sum())


def sweep_of(ranked: Arrays, span: Span | None = None) -> tuple[Sweep, Ints]:
    """The sweep of rows that hold whole ties, and the order in which it met them."""
    keys, order = sort_keys(falling_keys(ranked["score"]))
    pos = gathered(ranked["positive"], order).astype(np.float64)
    neg = 1.0 - pos
    if "weight" in ranked:
        weight = gathered(ranked["weight"], order)
        pos *= weight
        neg *= weight
    new, firsts = keys[1:] != keys[:-1], order
    if not new.all():
        starts = np.flatnonzero(np.concatenate([[True], new]))
        pos, neg, firsts = np.add.reduceat(pos, starts), np.add.reduceat(neg, starts), order[starts]
    return Sweep.of_weights(gathered(ranked["score"], firsts), pos, neg, span), order


def corners_of(ranked: Arrays, span: Span | None) -> Sweep:
    """A sweep without thresholds, in which each run of negatives may be one point. That changes no ranking metric, and
    only the positives of a range need be sorted.
    """
    positive = ranked["positive"]
    if span is None or "weight" in ranked or not 0 < np.count_nonzero(positive) <= FEW_POSITIVES * len(positive):
        return sweep_of(ranked, span)[0]
    keys = falling_keys(ranked["score"])
    pivots, _ = sort_keys(gathered(keys, np.flatnonzero(positive)))
    bounds = np.flatnonzero(np.concatenate([[True], pivots[1:] != pivots[:-1], [True]]))
    rows = counts_around(gathered(pivots, bounds[:-1]), keys)
    pos = np.zeros(len(rows))
    pos[1::2] = bounds[1:] - bounds[:-1]
    return Sweep.of_weights(np.empty(0), pos, rows - pos, span)


def map_ranges(work: Callable[[Arrays, Span | None], Answer], ranked: Arrays, span: Span | None = None) -> list[Answer]:
    """`work` on each range of scores and its span, from the highest down. `span` places the rows in a larger whole."""
    pieces = cut(ranked, "score")[::-1]
    if len(pieces) == 1:
        return [work(pieces[0], span)]
    weights = [class_weights(piece) for piece in pieces]
    spans = [span or Span(0.0, 0.0, sum(pos for pos, _ in weights), sum(neg for _, neg in weights))]
    for passed in weights[:-1]:
        spans.append(spans[-1].after(*passed))
    return map_threads(lambda job: work(*job), zip(pieces, spans, strict=True))


def map_sweeps(read: Callable[[Sweep], Answer], ranked: Arrays) -> list[Answer]:
    """`read` on the sweep of each range, while it is still in the cache."""
    return map_ranges(lambda piece, span: read(sweep_of(piece, span)[0]), ranked)


def ranked_rows(sample: Sample, against: int = 1) -> Arrays:
    """The columns that ranking needs, for one class against the rest."""
    score = sample.oriented(sample.prediction) if sample.prediction.ndim == 1 else sample.prediction[:, against].copy()
    ranked = {"score": score, "positive": sample.y if sample.y.dtype == np.bool_ else sample.y == against}
    return ranked if sample.weight is None else {**ranked, "weight": sample.weight}
