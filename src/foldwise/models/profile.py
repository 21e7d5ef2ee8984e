"""What the training rows were like, in a few numbers a feature, so that rows unlike them can be told."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from itertools import islice

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.data.dataset import Dataset
from foldwise.data.keys import CALENDAR_NUMBERS, names_a_time
from foldwise.data.placeholders import PLACEHOLDER_DAYS
from foldwise.data.schema import Feature
from foldwise.data.splits.folds import Folds
from foldwise.data.texts import blanks
from foldwise.models.predictor import Part

# Quantiles and shares come from a sample of so many rows and cells at most.
SAMPLE_ROWS, SAMPLE_CELLS = 20_000, 2_000_000
MOST_FOLDS = 5
TYPICAL_VALUES = 32
# In spans from the 1st to the 99th percentile: how much of a tail counts as the range, and the margin beyond that.
TAIL, MARGIN = 2.0, 0.1
# A value is wild if it lies beyond the last training value by a multiple of that one's distance from the median.
# The heavier the tail, the larger the multiple.
WILD_MULTIPLES = (4.0, 20.0)
# What float32 may do to a number.
ROUNDING = 1e-6
# Dates may be this much earlier or later, or by their own span if that is more.
CALENDAR_DAYS = 30 * 365
TREND_CORRELATION = 0.8


@dataclass(frozen=True)
class Ranges(Part, kind="ranges"):
    """For each feature. A bound that does not apply is infinite.

    Training's values ran from `least` to `greatest`. Few lay beyond `low` and `high`, or nearer to 0 than `smallest`
    without being 0. None came close to `wild_low` and `wild_high`.
    """

    least: Floats
    greatest: Floats
    low: Floats
    high: Floats
    wild_low: Floats
    wild_high: Floats
    smallest: Floats
    is_date: Bools

    def outside(self, X: Floats) -> Bools:
        """The cells beyond the usual range, and the placeholder dates."""
        found = (self.low > X) | (self.high < X)
        if self.is_date.any():
            found[:, self.is_date] |= _is_placeholder(X[:, self.is_date])
        return np.asarray(found)

    def wild(self, X: Floats) -> Bools:
        """The cells that no tail would explain."""
        found = (self.wild_low > X) | (self.wild_high < X)
        if self.is_date.any():
            is_new = ((self.least > X) | (self.greatest < X))[:, self.is_date]
            found[:, self.is_date] |= is_new & _is_placeholder(X[:, self.is_date])
        return np.asarray(found)

    def tiny(self, X: Floats) -> Bools:
        """The cells that are too near to 0. Numbers in a larger unit shrink so, and may still lie within the range."""
        return np.asarray((np.abs(X) < self.smallest) & (X != 0))


@dataclass(frozen=True)
class Profile(Part, kind="profile"):
    """The usual share of each feature's cells that are `missing`, `unseen` levels, `outside` its range, or `tiny`.

    `typical` has a column for each feature, of evenly spaced values in order. Of an identifier (`is_key`)
    only the mean is kept. `spread` is the standard deviation of the out-of-fold predictions. No text is kept as
    typical, so `needed_texts` names the columns of free text that the model leans on.
    """

    rows: int
    spread: float
    ranges: Ranges
    missing: Floats
    unseen: Floats
    outside: Floats
    tiny: Floats
    typical: Floats
    is_key: Bools
    needed_texts: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        columns = [self.missing, self.unseen, self.outside, self.tiny, self.typical[0], self.is_key]
        columns += [getattr(self.ranges, field.name) for field in fields(Ranges)]
        if len({column.shape for column in columns}) != 1 or self.ranges.is_date.dtype != bool or self.rows < 1:
            raise ValueError("the profile's arrays disagree")


def learn_profile(data: Dataset, folds: Folds | None, spread: float, identifiers: Collection[str] = ()) -> Profile:
    """The profile of the training rows. Without `folds`, each row is left out in turn."""
    features, size = data.schema.features, min(SAMPLE_ROWS, max(1000, SAMPLE_CELLS // data.X.shape[1]))
    rows = _some(np.arange(len(data)), size)
    X, time = data.X[rows], None if data.time is None else data.time[rows]
    is_key = np.array([feature.name in identifiers for feature in features])
    manners = ["none" if is_key[j] else _manner(feature, X[:, j], time) for j, feature in enumerate(features)]
    ranges = _ranges(X, manners, np.fmin.reduce(data.X), np.fmax.reduce(data.X))
    missing, outside, tiny = blanks(data.X).mean(axis=0), ranges.outside(X).mean(axis=0), ranges.tiny(X).mean(axis=0)
    if folds is not None and (data.time is not None or data.group is not None or folds.scheme == "given"):
        # Another period or group differs more than another row does.
        for fold in islice(folds, MOST_FOLDS):
            seen, met = data.X[_some(fold.train, size // 4)], data.X[_some(fold.validation, size // 4)]
            own = _ranges(seen, manners, np.fmin.reduce(seen), np.fmax.reduce(seen))
            outside = outside + own.outside(met).mean(axis=0) / min(len(folds), MOST_FOLDS)
    typical = np.sort(X, axis=0)[((np.arange(TYPICAL_VALUES) + 0.5) / TYPICAL_VALUES * len(X)).astype(np.int64)]
    for j in np.flatnonzero(is_key):
        typical[:, j] = np.nan if features[j].levels else np.nanmean(data.X[:, j])
    unseen = _unseen(data, folds)
    return Profile(len(data), spread, ranges, missing, unseen, outside.clip(max=1), tiny, typical, is_key)


def relearnt(profile: Profile | None, data: Dataset) -> Profile | None:
    """The profile of a model that was fitted again, to these rows. What its folds saw still holds."""
    if profile is None:
        return None
    pairs = zip(data.schema.features, profile.is_key, strict=True)
    new = learn_profile(data, None, profile.spread, {feature.name for feature, is_key in pairs if is_key})
    unseen, outside = np.maximum(new.unseen, profile.unseen), np.maximum(new.outside, profile.outside)
    return replace(new, unseen=unseen, outside=outside, needed_texts=profile.needed_texts)


def _some(rows: Ints, most: int) -> Ints:
    return rows if len(rows) <= most else np.random.default_rng(0).choice(rows, most, replace=False)


def _is_placeholder(days: Floats) -> Bools:
    return np.asarray(PLACEHOLDER_DAYS.take(PLACEHOLDER_DAYS.searchsorted(days - 1, "right"), mode="clip") == days // 1)


def _manner(feature: Feature, values: Floats, time: Floats | None) -> str:
    """How a feature's values may move: as a `date` does, `growing` with time, `steady`, or with `none` for a range."""
    known = ~np.isnan(values)
    if feature.kind not in ("number", "date") or not known.any():
        return "none"
    if feature.kind == "date":
        return "date"
    values = values[known]
    least, greatest = values.min(), values.max()
    is_calendar = any(first <= least and greatest <= last for first, last in CALENDAR_NUMBERS)
    is_whole, is_named = bool((values == np.round(values)).all()), names_a_time(feature.name)
    if is_calendar + is_whole + is_named >= 2:
        return "growing"
    if is_whole and len(values) == len(np.unique(values)) > (greatest - least) / 2:  # A counter.
        return "growing"
    if time is not None and least < greatest and np.ptp(time[known]):
        with np.errstate(all="ignore"):
            if abs(np.corrcoef(values, time[known])[0, 1]) >= TREND_CORRELATION:
                return "growing"
    return "steady"


def _ranges(X: Floats, manners: list[str], least: Floats, greatest: Floats) -> Ranges:
    bounds = np.tile([-np.inf, np.inf, -np.inf, np.inf, -np.inf, np.inf, 0], (len(manners), 1))
    for j, manner in enumerate(manners):
        values = np.sort(X[:, j])[: np.count_nonzero(~np.isnan(X[:, j]))] if manner != "none" else X[:0, j]
        if len(values):
            with np.errstate(over="ignore", invalid="ignore"):
                bounds[j] = least[j], greatest[j], *_bounds(values, manner, least[j], greatest[j])
    first, last, low, high, wild_low, wild_high, smallest = np.ascontiguousarray(bounds.T)
    return Ranges(first, last, low, high, wild_low, wild_high, smallest, np.array(manners) == "date")


def _at(ordered: Floats, *shares: float) -> Floats:
    return np.asarray(ordered[np.round(np.array(shares) * (len(ordered) - 1)).astype(np.int64)])


def _bounds(values: Floats, manner: str, least: float, greatest: float) -> tuple[float, float, float, float, float]:
    """`low`, `high`, `wild_low`, `wild_high` and `smallest` of sorted values."""
    if manner == "date" and len(real := values[~_is_placeholder(values)]):
        values = real
    bottom, lower, median, upper, top = _at(values, 0.01, 0.1, 0.5, 0.9, 0.99)
    span = top - bottom or greatest - least
    first, last = max(least, bottom - TAIL * span), min(greatest, top + TAIL * span)
    rounding = ROUNDING * max(abs(first), abs(last))
    # A few rows show less of the range than many do.
    below = above = span * max(MARGIN, 10 / len(values)) + rounding
    if manner == "date":
        below = above = max(span, CALENDAR_DAYS)
    elif manner == "growing":
        below, above = max(3 * span, 0.02 * abs(first), 60), max(10 * span, 0.25 * abs(last), 60)
    low, high = first - below, last + above
    if manner != "steady":
        return low, high, least - below if least > low else least, greatest + above if greatest < high else greatest, 0
    sizes = np.sort(np.abs(values[values != 0]))
    smallest = _at(sizes, 0.05)[0] / 2 if len(sizes) else 0.0
    wild_low = least - _reach(median - least, median - lower, span) - rounding
    wild_high = greatest + _reach(greatest - median, upper - median, span) + rounding
    return low, high, min(low, wild_low), max(high, wild_high), smallest


def _reach(farthest: float, decile: float, span: float) -> float:
    """How far beyond its last value a tail may yet go."""
    multiple = np.clip(farthest / decile if decile else np.inf, *WILD_MULTIPLES)
    return float(max(multiple * farthest, 2 * span))


def _unseen(data: Dataset, folds: Folds | None) -> Floats:
    """The share of validation rows whose level their fold had not trained on."""
    shares = np.zeros(data.X.shape[1])
    taken = [] if folds is None or folds.scheme == "loo" else list(islice(folds, MOST_FOLDS))
    for j, feature in enumerate(data.schema.features):
        if feature.levels:
            codes = np.nan_to_num(data.X[:, j], nan=-1).astype(np.int64) + 1
            counts = np.bincount(codes)
            new = [
                (np.bincount(codes[fold.train], minlength=len(counts)) == 0)[met] & (met > 0)
                for fold in taken
                for met in [codes[fold.validation]]
            ]
            shares[j] = np.concatenate(new).mean() if new else np.count_nonzero(counts[1:] == 1) / len(codes)
    return shares
