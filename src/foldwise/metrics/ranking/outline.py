"""A few exact points of a sweep: enough for thinned curves, the gains table and resampling."""

from dataclasses import dataclass, field, replace

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.metrics.ranking.ordering import locate
from foldwise.metrics.ranking.sweep import Sweep

# A mark is moved by this share, so that a point which stands exactly on it is found however its sum was rounded.
NUDGE = 1e-12


def _none() -> Floats:
    return np.empty(0)


@dataclass(frozen=True)
class Marks:
    """Which points to keep: the first to reach each share of all rows, of the positives and of the negatives, and the
    last at or above each score. Both ends are always kept.

    Whatever the marks find in a whole sweep they also find among its ranges' points, so outlines can be merged.
    """

    depths: Floats = field(default_factory=_none)
    tprs: Floats = field(default_factory=_none)
    fprs: Floats = field(default_factory=_none)
    scores: Floats = field(default_factory=_none)

    def __or__(self, other: "Marks") -> "Marks":
        return Marks(*(np.concatenate([mine, getattr(other, name)]) for name, mine in vars(self).items()))

    def with_scores(self, *scores: float) -> "Marks":
        return replace(self, scores=np.append(self.scores, scores))

    def reaching(self, sweep: Sweep) -> Ints:
        """The point that reaches each of the depths."""
        wanted = self.depths * (1 - NUDGE) * (sweep.positives + sweep.negatives)
        points: Ints = np.searchsorted(sweep.depth[:-1], wanted)
        return points

    def outline(self, sweep: Sweep) -> Sweep:
        """The marked points of a sweep."""
        last, early = len(sweep.thresholds) - 1, 1 - NUDGE
        points = [
            np.array([0, last]),
            self.reaching(sweep),
            np.searchsorted(sweep.tp, self.tprs * early * sweep.positives),
            np.searchsorted(sweep.fp, self.fprs * early * sweep.negatives),
            np.searchsorted(-sweep.thresholds, -self.scores, side="right") - 1,
        ]
        return sweep.take(np.unique(np.clip(np.concatenate(points), 0, last)))


def steps(count: int) -> Floats:
    """The shares 1/count, 2/count ... 1."""
    return np.arange(1, count + 1) / count


def band_marks(bins: int) -> tuple[Marks, Marks]:
    """The first and the last point of each band of equal depth."""
    return Marks(depths=np.arange(bins) / bins * (1 + 2 * NUDGE)), Marks(depths=steps(bins))


# A good model does all its mixing of classes in the tails, so the cells grow finer there.
_TAILS = np.concatenate([0.5 ** np.arange(7, 19, 1.5), 1 - 0.5 ** np.arange(7, 19, 1.5)])
CELL_MARKS = Marks(tprs=np.concatenate([steps(64), _TAILS]), fprs=np.concatenate([steps(32), _TAILS]))


def pooled(outline: Sweep) -> Sweep:
    """An outline as a sweep of its own, in which each point stands for all the rows since the one before."""
    return Sweep.of_weights(outline.thresholds, np.diff(outline.tp, prepend=0.0), np.diff(outline.fp, prepend=0.0))


def cell_of(outline: Sweep, scores: Floats) -> Ints:
    """The first point of an outline that each oriented score reaches."""
    return len(outline.thresholds) - locate(outline.thresholds[::-1], scores)


def placements(sweep: Sweep) -> tuple[Floats, Floats]:
    """At each score, the share of the other class that a positive row, and a negative row, is rightly ordered with."""
    with np.errstate(all="ignore"):
        return 1 - (sweep.fp - 0.5 * sweep.neg) / sweep.negatives, (sweep.tp - 0.5 * sweep.pos) / sweep.positives
