"""From the scan's coarse conditions to the rule that a person reads: no needless condition, and round cuts."""

import math
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.diagnosis.segments.conditions import ColumnTest, Rule, meets, roundest
from foldwise.diagnosis.segments.expectation import Departures
from foldwise.diagnosis.segments.scan import strength

# A second condition is named only if it splits the rows of the first with this z, and trims this share of them.
NEEDED_SPLIT, NEEDED_TRIM = 3.3, 0.15
# Cuts whose squared z is so near the best cannot be told from it, and the roundest is taken.
CUT_SLACK = 2.0


@dataclass(frozen=True)
class SearchedRows:
    """The rows being searched, and one way in which they depart from their predictions."""

    X: Floats
    departures: Departures
    least: int

    def strength(self, inside: Bools) -> float:
        """The z statistic of one segment."""
        like = self.departures
        sums, sizes = (np.array([column[inside].sum()]) for column in (like.values, like.worth))
        return float(strength(sums, sizes, like, self.least, np.array([like.variance_of_sum(inside)]))[0])

    def splits(self, first: ColumnTest, second: ColumnTest) -> bool:
        """Whether, among the rows of `first`, those of `second` clearly depart further, in value or in rank."""
        among, inside = first.holds(self.X), second.holds(self.X)
        values, inside = self.departures.toward(among & inside).values[among], inside[among]
        if not 0 < inside.mean() <= 1 - NEEDED_TRIM or np.ptp(values) == 0:
            return False
        ordered = np.sort(values)
        ranks = np.searchsorted(ordered, values, side="left") + np.searchsorted(ordered, values, side="right")
        correlation = max(np.corrcoef(inside, each)[0, 1] for each in (values, ranks))
        return bool(correlation * math.sqrt(len(values)) >= NEEDED_SPLIT)

    def sharpened(self, rule: Rule) -> Rule:
        """The rule with each cut moved off the coarse grid, to a round number where the errors change."""
        conditions, like = list(rule), self.departures.toward(meets(rule, self.X))
        for place, condition in enumerate(rule):
            if condition.relation in ("below", "from"):
                among = meets((*conditions[:place], *conditions[place + 1 :]), self.X)
                conditions[place] = self._moved(condition, among & ~np.isnan(self.X[:, condition.column]), like)
        return tuple(conditions)

    def _moved(self, cut: ColumnTest, among: Bools, like: Departures) -> ColumnTest:
        side = 1 if cut.relation == "below" else -1
        rows = np.flatnonzero(among)
        rows = rows[np.argsort(side * self.X[rows, cut.column], kind="stable")]
        x, band = self.X[rows, cut.column], like.band[rows]
        # The segment grows a row at a time. A band's (k + 1)th row adds 1 - (2k + 1) / its rows to the variance.
        by_band, earlier = np.argsort(band, kind="stable"), np.empty(len(rows))
        earlier[by_band] = np.arange(len(rows)) - np.searchsorted(band[by_band], band[by_band])
        added = like.worth[rows] * (1 - (2 * earlier + 1) / like.band_rows[band])
        last = np.flatnonzero(np.diff(x))[::side]
        sums, sizes, variance = (each.cumsum()[last] for each in (like.values[rows], like.worth[rows], added))
        z = strength(sums, sizes, like, self.least, variance) * (sums > 0)
        if len(z) == 0 or z.max() <= 0:
            return cut
        values, best = np.unique(x), int(z.argmax())
        worse = np.flatnonzero((z <= 0) | (z**2 < z[best] ** 2 - CUT_SLACK))
        low, high = worse[worse < best].max(initial=-1) + 1, worse[worse > best].min(initial=len(z))
        value = roundest(float(values[low]), float(values[high]))
        return replace(cut, value=float(math.ceil(value)) if (values == np.round(values)).all() else value)


def beyond_earlier(rule: Rule, earlier: list[Rule]) -> Rule:
    """A cut that takes in an earlier cut of its column, as the range between the two."""
    if len(rule) > 1 or rule[0].relation not in ("below", "from"):
        return rule
    cut = rule[0]
    inner = [c.value for (c, *more) in earlier if not more and (c.column, c.relation) == (cut.column, cut.relation)]
    if not inner:
        return rule
    below = cut.relation == "below"
    return cut, ColumnTest(cut.column, "from" if below else "below", max(inner) if below else min(inner))
