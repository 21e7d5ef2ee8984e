"""From out-of-fold predictions to `ErrorBounds`."""

from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.losses import Loss
from foldwise.data.dataset import Dataset
from foldwise.models.ranges.bounds import ErrorBounds, ErrorScale, ErrorSpread
from foldwise.models.ranges.sizes import PREDICTION, BinnedColumn, fit_factors, sizes_of

# With so many errors the coverage is known to a fifth of a point, and more would only cost time.
MOST_ROWS = 30_000
# A wide table gives fewer.
MOST_CELLS, LEAST_ROWS = 1_500_000, 5000
MOST_COLUMNS = 200
# The sizes that scale a row's error are learnt from the other parts, as a new row's are learnt without it.
PARTS = 3
PERIODS, LEAST_ROWS_A_PERIOD = 12, 8
# Twelve periods that move as wholes would allow no usual level, so they count as at least so many rows.
LEAST_ROWS_IN_TIME = 60
# A trend in the errors' size is carried on for this share of the validated span.
HORIZON = 0.2
ROWS_A_BAND, MOST_BANDS = 600, 10
KEPT_SHARES = 250
# Stands for an error that reaches the floor from any prediction. Infinity could not be interpolated.
BOTTOMLESS = -1e100
OUTER_SHARE = 0.2


def learn_ranges(data: Dataset, rows: Ints, prediction: Floats, loss: Loss, logged: bool, seed: int) -> ErrorBounds:
    """`prediction` is out of fold, for `rows` of `data`. `logged` says that the fit was to the target's logarithm."""
    rng = np.random.default_rng(seed)
    most = min(max(MOST_CELLS // data.X.shape[1], LEAST_ROWS), MOST_ROWS)
    drawn = np.arange(len(rows)) if len(rows) <= 2 * most else rng.choice(len(rows), 2 * most, replace=False)
    drawn = drawn[np.unique(rows[drawn], return_index=True)[1]]  # Repeats bring no new rows.
    drawn = drawn if len(drawn) <= most else np.sort(rng.choice(drawn, most, replace=False))
    rows, prediction = rows[drawn], prediction[drawn]
    X, y = np.asarray(data.X)[rows], data.y[rows]
    weight = np.ones(len(rows)) if data.weight is None else data.weight[rows] / data.weight[rows].max()
    group = None if data.group is None else np.unique(data.group[rows], return_inverse=True)[1]
    period = None if data.time is None else periods_of(data.time[rows])

    scale = _error_scale(loss, logged, y, prediction)
    # A deviance's scale follows the prediction to any exposure. A plain difference would stay that of those seen.
    of_rates = data.exposure is not None and scale.floor is None
    if of_rates:
        y, prediction = y / X[:, -1], prediction / X[:, -1]
    every = np.ones(len(rows), dtype=np.bool_)
    errors, columns = scale.errors(y, prediction), _binned(data, X, prediction)
    if period is not None:
        # What the prediction explains will follow it into the future, and is no trend.
        by_prediction = fit_factors(columns[:1], np.abs(errors), every)
        errors = errors * _to_the_future(np.abs(errors) / sizes_of(by_prediction, X, prediction), period)
    unit = group if group is not None else period if period is not None else np.arange(len(rows))
    part = rng.permutation(unit.max() + 1)[unit] % PARTS
    scaled = np.empty(len(rows))
    factors = fit_factors(columns, np.abs(errors), every)
    final = sizes_of(factors, X, prediction)
    for held in (part == number for number in range(PARTS)):
        sizes = sizes_of(fit_factors(columns, np.abs(errors), ~held), X, prediction)
        # Factors fix no overall level, so each part's sizes are brought to that of the final ones.
        scaled[held] = errors[held] / sizes[held] * np.exp(np.log(sizes / final).mean())

    at_floor = ~every if scale.floor is None else y <= scale.floor
    order = _from_the_middle(scaled, weight, at_floor)[0]
    is_outer = np.empty(len(rows), dtype=np.bool_)
    is_outer[order] = np.cumsum(weight[order]) > (1 - OUTER_SHARE) * weight.sum()
    worth = independent_rows(is_outer, weight, group)
    if period is not None:
        worth = min(worth, max(independent_rows(is_outer, weight, period), LEAST_ROWS_IN_TIME))

    def spread(among: Bools) -> ErrorSpread:
        own = weight[among]
        order, lows, highs = _from_the_middle(scaled[among], own, at_floor[among])
        shares, kept = np.cumsum(own[order]) / own.sum(), _kept(len(own))
        own_worth = worth * _effective_count(own) / _effective_count(weight)
        return ErrorSpread(shares[kept], lows[kept], highs[kept], own_worth, float(np.median(prediction[among])))

    band = _runs(prediction, int(np.clip(worth // ROWS_A_BAND, 1, MOST_BANDS)))
    bands = tuple(spread(band == number) for number in range(band.max() + 1)) if band.any() else ()
    return ErrorBounds(scale, factors, spread(every), bands, data.schema.exposure is not None, of_rates)


def _error_scale(loss: Loss, logged: bool, y: Floats, prediction: Floats) -> ErrorScale:
    if not logged and not np.isfinite(loss.least):
        return ErrorScale()
    scale = ErrorScale(0.0 if logged else float(loss.least))
    if (logged or not loss.admits(np.zeros(1))[0]) and min(y.min(), prediction.min()) > 0:
        return replace(scale, by_ratio=True)
    # A deviance of degree 2 - p belongs to a variance of the mean to the power p.
    power = 0.0 if loss.degree is None else 1 - loss.degree / 2
    return replace(scale, power=power, least_prediction=float(np.abs(y).mean()) / 1000 or 1.0)


def _binned(data: Dataset, X: Floats, prediction: Floats) -> list[BinnedColumn]:
    """The prediction, and then the columns: of very many, those that it follows most."""
    kinds = [feature.kind for feature in data.schema.features]
    usable = np.flatnonzero([kind != "text" for kind in kinds])
    if len(usable) > MOST_COLUMNS:
        few = slice(None, None, 1 + len(X) // 2000)
        cells = np.nan_to_num(X[few][:, usable])
        with np.errstate(all="ignore"):
            following = np.abs((prediction[few] - prediction[few].mean()) @ cells) / cells.std(axis=0)
        usable = usable[np.argsort(-np.nan_to_num(following, posinf=0), kind="stable")[:MOST_COLUMNS]]
    columns = [BinnedColumn.of(at, X[:, at].copy(), kinds[at] == "category") for at in usable.tolist()]
    return [each for each in (BinnedColumn.of(PREDICTION, prediction, False), *columns) if each is not None]


def periods_of(time: Floats) -> Ints:
    """Each row's period, numbered from 0."""
    return _runs(time, int(np.clip(len(time) // LEAST_ROWS_A_PERIOD, 1, PERIODS)))


def _runs(values: Floats, count: int) -> Ints:
    """Up to `count` rising runs of about equally many rows, with equal values together."""
    return np.unique(np.searchsorted(np.sort(values), values) * count // len(values), return_inverse=True)[1]


def _to_the_future(sizes: Floats, period: Ints) -> Floats:
    """What each row's error is multiplied by to be one of the time to come.

    Growth is carried on. A decline, as when early folds had few rows to learn from, stops at the last period.
    """
    means = np.bincount(period, sizes) / np.bincount(period)
    if len(means) < 4 or means.min() <= 0:
        return np.ones(len(sizes))
    when, logarithms = np.linspace(-1, 0, len(means)), np.log(means)
    (slope, _), covariance = np.polyfit(when, logarithms, 1, cov=True)
    # Only the part of a slope that stands clear of its error counts, and a decline must be clearer.
    slope *= max(0.0, 1 - (1 if slope > 0 else 4) * covariance[0, 0] / max(slope**2, 1e-300))
    return np.asarray(np.exp(slope * ((HORIZON if slope > 0 else 0.0) - when[period])))


def _from_the_middle(errors: Floats, weight: Floats, at_floor: Bools) -> tuple[Ints, Floats, Floats]:
    """The rows in the order in which a growing interval takes them in, and its ends after each.

    It leaves equal tails where it can, and always holds 0. A target at the floor might have been lower but for it, so
    its error counts as censored (Kaplan and Meier, from above). Else a target that is mostly 0 would be given a lower
    bound just above 0 on a twentieth of the rows, and those would nearly all miss.
    """
    falling = np.argsort(-errors, kind="stable")
    errors, weight = errors[falling], weight[falling]
    remaining = np.cumsum(weight[::-1])[::-1]
    below = np.cumprod(np.where(at_floor[falling], 1.0, 1 - weight / remaining))
    middle = (np.append(1.0, below[:-1]) + below) / 2
    tail = np.where(errors < 0, middle, np.where(errors > 0, 1 - middle, 1.0))
    order = np.argsort(-tail, kind="stable")
    lows, highs = np.minimum.accumulate(errors[order]).clip(max=0), np.maximum.accumulate(errors[order]).clip(min=0)
    return falling[order], np.where(at_floor.any() & (tail[order] <= below[-1]), BOTTOMLESS, lows), highs


def _effective_count(weight: Floats) -> float:
    return float(weight.sum() ** 2 / (weight**2).sum())


def independent_rows(marked: Bools, weight: Floats, unit: Ints | None) -> float:
    """How many independent rows would tell the `marked` share as well as these, which may move together in units."""
    most = _effective_count(weight)
    if unit is None:
        return most
    share, units = np.average(marked, weights=weight), int(unit.max()) + 1
    pulls = np.bincount(unit, weight * (marked - share)) / weight.sum()
    variance = float((pulls**2).sum()) * units / max(units - 1, 1)
    least = _effective_count(np.bincount(unit, weight).astype(np.float64))
    return min(most, max(least, float(share * (1 - share) / variance))) if variance > 1e-20 else most


def _kept(rows: int) -> Ints:
    """Enough places for any level: evenly, and ever closer toward the widest."""
    spaced = np.concatenate([np.linspace(1, rows, KEPT_SHARES), np.geomspace(1, rows, KEPT_SHARES)])
    return np.unique(rows - np.round(spaced).astype(np.int64))
