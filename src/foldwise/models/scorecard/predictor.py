"""A fitted scorecard."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from foldwise.core.arrays import Floats, Ints
from foldwise.models.calibration import Calibrated
from foldwise.models.predictor import Part, Predictor

FLOAT32_DIGITS = 6


@dataclass(frozen=True)
class Scale(Part, kind="points_scale"):
    """So many `points` stand for `odds` of negatives to one positive, and `doubling` more for twice those odds."""

    points: float = 600.0
    odds: float = 50.0
    doubling: float = 20.0

    def __post_init__(self) -> None:
        if not (math.isfinite(self.points) and 0 < self.odds < math.inf and 0 < self.doubling < math.inf):
            raise ValueError("the scale of points is impossible")

    @property
    def factor(self) -> float:
        return self.doubling / math.log(2)

    def at(self, log_odds: float) -> float:
        """The points, unrounded, at the positive class's log-odds.

        >>> round(Scale().at(math.log(1 / 100)))
        620
        """
        return self.points - self.factor * (log_odds + math.log(self.odds))


@dataclass(frozen=True)
class Bins(Part, kind="scorecard_bins"):
    """One column's bins, in this order: the ordinary ones, one for each special code, missing values, unseen levels.

    A number's ordinary bins lie between the `edges`, closed on the right. A category's are groups of levels: `groups`
    holds each level's, or -1 for a level that the fitted rows lack. It is empty for a number.
    """

    column: int
    edges: Floats
    groups: Ints
    specials: Floats
    woe: Floats

    def __post_init__(self) -> None:
        is_sorted = (np.diff(self.edges) > 0).all() and self.groups.min(initial=0) >= -1
        if not is_sorted or self.column < 0 or self.woe.shape != (self.unseen + 1,) or not np.isfinite(self.woe).all():
            raise ValueError("the scorecard's bins disagree")

    @property
    def is_category(self) -> bool:
        return len(self.groups) > 0

    @cached_property
    def ordinary(self) -> int:
        """The number of intervals, or of groups."""
        return int(self.groups.max()) + 1 if self.is_category else len(self.edges) + 1

    @property
    def missing(self) -> int:
        return self.ordinary + len(self.specials)

    @property
    def unseen(self) -> int:
        return self.missing + 1

    @cached_property
    def cuts(self) -> Floats:
        """The edges as values are compared with them."""
        return np.maximum.accumulate([*map(cut_at, self.edges.tolist())], dtype=np.float64)

    def of(self, X: Floats) -> Ints:
        """Each row's bin."""
        values = X[:, self.column]
        absent = np.isnan(values)
        if self.is_category:
            known = (values >= 0) & (values < len(self.groups))
            found = np.where(known, self.groups[np.where(known, values, 0).astype(np.int64)], -1)
            found[found < 0] = self.unseen
        else:
            found = np.searchsorted(self.cuts, values)
            for place, code in enumerate(self.specials.tolist(), self.ordinary):
                found[np.isin(values, stored_as(code))] = place
        found[absent] = self.missing
        return found


def stored_as(typed: float) -> list[float]:
    """The values that a column may hold for a number as it is typed, in order: 0.1 is a little more as a float32."""
    is_short = typed % 1 != 0 and float(f"{typed:.{FLOAT32_DIGITS}g}") == typed
    return sorted({typed, float(np.float32(typed))}) if is_short else [typed]


def cut_at(edge: float) -> float:
    """The greatest value in the bin that ends at `edge`."""
    return stored_as(edge)[-1]


@dataclass(frozen=True)
class Scorecard(Predictor, kind="scorecard"):
    """The positive class's log-odds are the `intercept`, less each column's slope times its bin's woe."""

    columns: tuple[Bins, ...]
    slopes: Floats
    intercept: float
    scale: Scale

    def __post_init__(self) -> None:
        if self.slopes.shape != (len(self.columns),) or not (self.slopes >= 0).all():
            raise ValueError("the scorecard's slopes do not match its columns")

    @cached_property
    def effects(self) -> list[Floats]:
        """For each column, what each bin adds to the log-odds."""
        return [-slope * bins.woe for bins, slope in zip(self.columns, self.slopes, strict=True)]

    @cached_property
    def bin_points(self) -> list[Ints]:
        """For each column, each bin's points. The columns share the intercept equally, so nothing else is rounded."""
        share = self.scale.at(self.intercept) / max(len(self.columns), 1)
        return [np.rint(share - self.scale.factor * effect).astype(np.int64) for effect in self.effects]

    @property
    def base_points(self) -> int:
        """What every row starts with: nothing, unless the card has no column."""
        return 0 if self.columns else round(self.scale.at(self.intercept))

    def predict(self, X: Floats) -> Floats:
        log_odds = np.full(len(X), self.intercept)
        for bins, effect in zip(self.columns, self.effects, strict=True):
            log_odds += effect[bins.of(X)]
        return np.asarray(expit(log_odds))

    def features_read(self) -> set[int]:
        return {bins.column for bins in self.columns}

    def points(self, X: Floats) -> Ints:
        total = np.full(len(X), self.base_points)
        for bins, points in zip(self.columns, self.bin_points, strict=True):
            total += points[bins.of(X)]
        return total


def card_of(predictor: Predictor) -> Scorecard | None:
    """The scorecard that a model is, with any calibration or base rate worked into its points. A blend is none."""
    if isinstance(predictor, Calibrated) and isinstance(card := predictor.inner, Scorecard):
        slope, shift = float(predictor.curve.slopes[0]), predictor.curve.intercept
        calibrated = replace(card, slopes=slope * card.slopes, intercept=slope * card.intercept + shift)
        return calibrated if predictor.curve.is_straight else None
    return predictor if isinstance(predictor, Scorecard) else None
