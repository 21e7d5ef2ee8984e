"""A fitted card's columns and bins, as people read them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.results.scorecard import BinKind, Variable, VariableBin
from foldwise.core.words import listing, quoted, say
from foldwise.data.dataset import Dataset
from foldwise.data.schema import Feature
from foldwise.metrics.population import index_terms
from foldwise.models.scorecard.evidence import Outcomes
from foldwise.models.scorecard.fitting import LEAST_IV, MOST_VIF, CardRules, FittedCard
from foldwise.models.scorecard.predictor import Bins, Scorecard


@dataclass(frozen=True)
class Reading:
    """`fitted` was learnt from `data`, and `card` is its card as delivered. PSI compares the two `samples`, if any.

    `na` holds each column's codes for a missing value.
    """

    fitted: FittedCard
    card: Scorecard
    rules: CardRules
    data: Dataset
    samples: tuple[Dataset, Dataset] | None
    na: Mapping[str, Sequence[str]]

    def variables(self) -> list[Variable]:
        """The kept columns and then the dropped ones, each by falling IV."""
        outcomes = Outcomes.of(self.data.y, self.data.weight)
        found = [self._variable(j, feature, outcomes) for j, feature in enumerate(self.data.schema.features)]
        return sorted(found, key=lambda each: (not each.kept, -np.nan_to_num(each.iv, nan=-1.0)))

    def _variable(self, j: int, feature: Feature, outcomes: Outcomes) -> Variable:
        dropped = self.fitted.dropped.get(j)
        if (binned := self.fitted.binned.get(j)) is None:
            return Variable(feature.name, False, dropped=dropped, reason=say(f"scorecard.dropped.{dropped}"))
        bins, counts = binned.bins, binned.counts
        place = None if dropped else [each.column for each in self.card.columns].index(j)
        codes, sizes, terms = bins.of(self.data.X), counts.sum(axis=0), outcomes.iv_terms(counts)
        rows, positives = (np.bincount(codes, weight, len(sizes)) for weight in (None, self.data.y))
        listed = [
            VariableBin(
                *identity,
                rows=int(rows[at]),
                positives=round(positives[at]),
                share=float(sizes[at] / outcomes.rows),
                rate=float(counts[1, at] / sizes[at]) if sizes[at] else math.nan,
                woe=float(bins.woe[at]),
                iv=float(terms[at]),
                smoothed=bool(sizes[at] and not counts[:, at].all()),
                points=None if place is None else int(self.card.bin_points[place][at]),
            )
            for at, identity in enumerate(_identities(bins, feature, self.na[feature.name]))
        ]
        twin = self.data.schema.features[self.fitted.twins.get(j, j)].name
        facts = {"iv": binned.iv, "least": LEAST_IV, "p": binned.chance, "twin": quoted(twin), "vif": MOST_VIF}
        return Variable(
            feature.name,
            kept=dropped is None,
            iv=binned.iv,
            psi=self._psi(bins),
            coefficient=math.nan if place is None else float(self.card.slopes[place]),
            trend=_trend(bins, sizes),
            dropped=dropped,
            reason=dropped and say(f"scorecard.dropped.{dropped}", **facts),
            note=self._note(bins, feature),
            bins=listed,
        )

    def _psi(self, bins: Bins) -> float:
        if self.samples is None:
            return math.nan
        before, after = self.samples
        counts = np.array([np.bincount(bins.of(each.X), each.weight, len(bins.woe)) for each in self.samples], float)
        counts = counts[:, counts.any(axis=0)]
        if counts.shape[1] < 2:  # No shift could show.
            return math.nan
        return math.fsum(index_terms(counts[0], counts[1], (len(before), len(after)))[0])

    def _note(self, bins: Bins, feature: Feature) -> str | None:
        if lost := [edge for edge in self.rules.edges.get(feature.name, ()) if edge not in bins.edges]:
            return say("scorecard.note.edges_lost", edges=listing(map(_written, lost)))
        return say("scorecard.note.against") if feature.direction and bins.ordinary == 1 else None


def _written(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _identities(
    bins: Bins, feature: Feature, na: Sequence[str]
) -> Iterator[tuple[BinKind, str, float, float, list[str]]]:
    """Each bin's kind, label, ends and levels. A number has no unseen levels."""
    ends = [math.nan, *bins.edges.tolist(), math.nan]
    for at in range(bins.ordinary):
        if bins.is_category:
            levels = [feature.levels[level] for level in np.flatnonzero(bins.groups == at)]
            yield "levels", _joined(levels), math.nan, math.nan, levels
        else:
            yield "interval", _interval(ends[at], ends[at + 1]), ends[at], ends[at + 1], []
    for code in bins.specials.tolist():
        yield "special", say("scorecard.bin.special", code=_written(code)), code, code, []
    yield "missing", say(f"scorecard.bin.{'coded' if na else 'missing'}", codes=_joined(na)), math.nan, math.nan, [*na]
    if bins.is_category:
        yield "unseen", say("scorecard.bin.unseen"), math.nan, math.nan, []


def _joined(levels: Sequence[str]) -> str:
    return ", ".join(f'"{level}"' if "," in level else level for level in levels)


def _interval(low: float, high: float) -> str:
    """
    >>> _interval(math.nan, 25), _interval(25, 40.5), _interval(40.5, math.nan)
    ('≤ 25', '(25, 40.5]', '> 40.5')
    """
    if math.isnan(low):
        return say("scorecard.bin.any") if math.isnan(high) else f"≤ {_written(high)}"
    return f"> {_written(low)}" if math.isnan(high) else f"({_written(low)}, {_written(high)}]"


def _trend(bins: Bins, sizes: Floats) -> Literal["rising", "falling", "peak", "valley", "mixed"] | None:
    steps = np.sign(-np.diff(bins.woe[: bins.ordinary][sizes[: bins.ordinary] > 0]))
    if bins.is_category or not len(steps := steps[steps != 0]):
        return None
    turns = np.count_nonzero(np.diff(steps))
    if turns == 0:
        return "rising" if steps[0] > 0 else "falling"
    return "mixed" if turns > 1 else "peak" if steps[0] > 0 else "valley"
