"""One column's bins, learnt from the rows."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.models.scorecard.evidence import Outcomes, likelihood
from foldwise.models.scorecard.merging import best_starts
from foldwise.models.scorecard.predictor import Bins, cut_at, stored_as

NARROW_BINS = 40
# A learnt bin holds this share of the rows, and gains this much log-likelihood.
LEAST_SHARE, BIN_PRICE = 0.05, 1.0
# A column that cannot be cut so, such as a rare flag, may have smaller bins where the evidence is strong.
SMALL_SHARE, SMALL_ROWS, SMALL_BIN_PRICE = 0.01, 20, 4.0
# A level is rare if it has too few rows to expect so many of the rarer class. Its own rate would be mostly luck.
RARE_EVENTS = 5
# Choosing the edges is worth so many degrees of freedom, and one more for each: see validation/sim_scorecard.py.
SEARCH_FREEDOM = 2
ANY_ROWS = 1e-300
NONE = np.empty(0)
NO_GROUPS = np.empty(0, dtype=np.int64)


@dataclass(frozen=True)
class Binned:
    """`counts` are the negatives and positives of each bin. `chance` is about how often noise differs as much.

    Bins whose rate turns come with the best rising and falling ones, as `unturned`.
    """

    bins: Bins
    counts: Floats
    iv: float
    chance: float
    unturned: tuple["Binned", ...] = ()


def bin_number(
    X: Floats,
    column: int,
    outcomes: Outcomes,
    edges: tuple[float, ...] = (),
    specials: tuple[float, ...] = (),
    direction: int = 0,
) -> Binned:
    """The user's `edges` stand, but for any across which the rate goes against the user's `direction`."""
    values, codes = np.ascontiguousarray(X[:, column]), np.array(specials, dtype=np.float64)
    ordinary = ~np.isnan(values) & ~np.isin(values, [value for code in specials for value in stored_as(code)])
    cuts = np.array(edges, dtype=np.float64) if edges else _narrow_edges(values[ordinary], outcomes, ordinary)
    narrow = Bins(column, cuts, NO_GROUPS, codes, np.zeros(len(cuts) + len(codes) + 3))
    counts = outcomes.counts(replace(narrow, column=0).of(values[:, None]), narrow.unseen + 1)
    inner, rest = np.split(counts, [narrow.ordinary], axis=1)

    def joined(starts: Ints) -> Binned:
        wide = np.concatenate([np.add.reduceat(inner, np.append(0, starts), axis=1), rest], axis=1)
        bins = Bins(column, cuts[starts - 1], NO_GROUPS, codes, outcomes.woe(wide))
        searched = 0 if edges or not len(starts) else SEARCH_FREEDOM + len(starts)
        return Binned(bins, wide, float(outcomes.iv_terms(wide).sum()), _chance(wide, searched))

    if edges and direction:
        return joined(best_starts(inner, outcomes, ANY_ROWS, 0.0, direction))
    if edges:
        return joined(np.arange(1, len(cuts) + 1))
    found = joined(_learnt_starts(inner, outcomes, direction))
    steps = np.diff(found.bins.woe[: found.bins.ordinary])
    if (steps > 0).all() or (steps < 0).all():
        return found
    return replace(found, unturned=tuple(joined(_learnt_starts(inner, outcomes, way)) for way in (1, -1)))


def bin_category(X: Floats, column: int, levels: int, outcomes: Outcomes) -> Binned:
    """Rare levels are pooled whatever their rates. Levels are then put in order of risk, and joined like numbers."""
    values = X[:, column]
    codes = np.where(np.isnan(values), levels, np.where(values < 0, levels + 1, values)).astype(np.int64)
    by_level = outcomes.counts(codes, levels + 2)
    sizes = by_level[:, :levels].sum(axis=0)
    seen = np.flatnonzero(sizes)
    rare = sizes[seen] < min(RARE_EVENTS / outcomes.totals.min(), LEAST_SHARE) * outcomes.rows
    kept, unit = np.unique(np.where(rare, -1, seen), return_inverse=True)
    units = np.stack([np.bincount(unit, each[seen], len(kept)) for each in by_level]).astype(np.float64)
    order = np.argsort(units[1] / units.sum(axis=0), kind="stable")
    ends = _even_ends(units.sum(axis=0)[order].cumsum())
    narrow = np.searchsorted(ends, np.argsort(order))
    inner = np.stack([np.bincount(narrow, each, len(ends) + 1) for each in units]).astype(np.float64)
    starts = _learnt_starts(inner, outcomes, 1)
    groups = np.full(levels, -1)
    groups[seen] = np.searchsorted(starts, narrow, side="right")[unit]
    missing = by_level[:, levels : levels + 1]
    joined = np.add.reduceat(inner, np.append(0, starts), axis=1)[:, : groups.max() + 1]
    counts = np.concatenate([joined, missing, np.zeros((2, 1))], axis=1)
    bins = Bins(column, NONE, groups, NONE, outcomes.woe(counts))
    # Levels that were sorted by their rates always differ, so the test is of the levels and not of their groups.
    return Binned(bins, counts, float(outcomes.iv_terms(counts).sum()), _chance(np.hstack([units, missing]), 0))


def _learnt_starts(counts: Floats, outcomes: Outcomes, direction: int) -> Ints:
    least, small = LEAST_SHARE * outcomes.rows, max(SMALL_SHARE * outcomes.rows, SMALL_ROWS)
    starts = best_starts(counts, outcomes, least, BIN_PRICE, direction)
    return starts if len(starts) or small >= least else best_starts(counts, outcomes, small, SMALL_BIN_PRICE, direction)


def _chance(counts: Floats, searched: int) -> float:
    """The p-value of the likelihood-ratio test that all bins have one rate."""
    gain = likelihood(counts).sum() - likelihood(counts.sum(axis=1, keepdims=True))[0]
    freedom = np.count_nonzero(counts.sum(axis=0)) - 1
    return float(chdtrc(freedom + searched, max(2 * gain, 0))) if freedom > 0 else 1.0


def _even_ends(reached: Floats) -> Ints:
    """Of items in order, with their cumulative weights: those that end a narrow bin, but for the last."""
    if len(reached) <= NARROW_BINS:
        return np.arange(len(reached) - 1)
    aims = np.arange(1, NARROW_BINS) * reached[-1] / NARROW_BINS
    inner = reached[:-1]
    return np.unique(np.searchsorted((inner[1:] + inner[:-1]) / 2, aims))


def _narrow_edges(values: Floats, outcomes: Outcomes, rows: Bools) -> Floats:
    """Round numbers near the quantiles, since people will read them."""
    order = np.argsort(values)
    ordered = values[order]
    last = np.flatnonzero(np.append(ordered[1:] != ordered[:-1], True)[: len(ordered)])
    distinct, reached = ordered[last], outcomes.weights.sum(axis=0)[rows][order].cumsum()[last]
    ends = _even_ends(reached)
    if not len(ends):
        return NONE
    leeway = 0 if len(distinct) <= NARROW_BINS else reached[-1] / NARROW_BINS / 3
    # The tails tell the most, so each gets an edge that leaves it just the least share.
    tail = LEAST_SHARE * outcomes.rows
    aims = np.append(reached[ends], [tail + leeway / 2, reached[-1] - tail - leeway / 2])
    reach = np.append(np.full(len(ends), leeway), [leeway / 2] * 2)
    lowest = np.searchsorted(reached, aims - reach)
    highest = np.searchsorted(reached, aims + reach, side="right").clip(max=len(distinct) - 1)
    lowest, highest = lowest[lowest < highest], highest[lowest < highest]
    return np.unique([*map(_roundest, distinct[lowest].tolist(), distinct[highest].tolist())])


def _roundest(low: float, high: float) -> float:
    """The edge with the fewest digits that has `low` in the bin below it and `high` in the bin above.

    >>> _roundest(1187, 1263), _roundest(-3, 8), _roundest(0.1, 0.2), _roundest(2, 3)
    (1200.0, 0.0, 0.1, 2.0)
    """
    if low <= 0 < high:
        return 0.0
    coarsest = -math.floor(math.log10(max(abs(low), abs(high))))
    for digits in range(coarsest, coarsest + 16):
        for edge in (round(float(low), digits), round(low / 2 + high / 2, digits)):
            if low <= cut_at(edge) < high:
                return edge
    return low
