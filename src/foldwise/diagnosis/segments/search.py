"""Segments of one or two columns that are really biased, or really noisy.

The strongest segment is held against the strongest that the same search finds once the errors are shuffled among rows
with like predictions. That bounds the chance of reporting any at all when there is none. Its rows are then set aside
and the rest are searched afresh.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.losses import IDENTITY, Loss
from foldwise.core.results.diagnosis import Slice
from foldwise.core.words import Text, say
from foldwise.data.dataset import Dataset
from foldwise.diagnosis.curves.budget import plan_segments
from foldwise.diagnosis.row_losses import RowLosses, pull
from foldwise.diagnosis.segments.conditions import SEARCHED_KINDS, Rule, meets, rule_text
from foldwise.diagnosis.segments.expectation import Departures, bands_of, departures_of
from foldwise.diagnosis.segments.rules import SearchedRows, beyond_earlier
from foldwise.diagnosis.segments.scan import Scan
from foldwise.diagnosis.segments.shuffles import shuffled

# Under the usual 5%, as out-of-fold errors are not quite exchangeable: fits are a little worse at a column's ends.
SEGMENT_LEVEL = 0.02
SHUFFLES = 199
SHUFFLES_AT_ONCE = 50
MOST_SEGMENTS = 5
LEAST_ROWS = 10
LEAST_SHARE = 0.005
# Less may be real, but is not worth anyone's time: a loss over the expected, and a lean in standard deviations of the
# residuals or, for classes, in log-odds.
LEAST_RATIO, LEAST_LEAN = 1.2, 0.2
# A noisy segment leans further by chance than others do, so a lean must also have this t by the segment's own spread.
LEAST_OWN_T = 3.5
# Where errors are small, the luck of the fit is itself a lean. It must also have this z by the spread of all errors.
LEAST_OVERALL_Z = 2.5
# A biased segment explains a noisy one if they share so many of the smaller's rows, and it has this much of its z.
EXPLAINING_OVERLAP, EXPLAINING_STRENGTH = 0.5, 0.6
# There are far more pairs than single conditions. Without a handicap they alone would set the bar.
PAIR_HANDICAP = 0.87
# Sums are made in single precision.
TIE = 1e-4


@dataclass(frozen=True)
class _Suspect:
    """A rule that passed the test, with its rows among those searched."""

    rule: Rule
    inside: Bools
    departures: Departures
    strength: float
    p_value: float


@dataclass
class _Chance:
    """The strongest evidence in each shuffle of all the searched rows. Shuffles are made only while they can matter."""

    data: Dataset
    scan: Scan
    departures: list[Departures]
    random: np.random.Generator
    bars: Floats = field(default_factory=lambda: np.empty(0))

    def p_value(self, statistic: float) -> float:
        """Exact if it is within the level. Otherwise it may be too low, but is over the level too."""
        while True:
            p_value = (1 + int(np.count_nonzero(self.bars >= statistic - TIE))) / (1 + SHUFFLES)
            if p_value > SEGMENT_LEVEL or len(self.bars) == SHUFFLES:
                return p_value
            count = min(SHUFFLES_AT_ONCE, SHUFFLES - len(self.bars))
            self.bars = np.append(self.bars, np.max([self._bars(each, count) for each in self.departures], axis=0))

    def _bars(self, departures: Departures, count: int) -> Floats:
        found = self.scan.strongest(
            shuffled(departures, self.data.group, self.data.time, count, self.random), departures
        )
        return np.asarray(np.maximum(found.single_strength, PAIR_HANDICAP * found.pair_strength))


def search_segments(
    data: Dataset, losses: RowLosses, prediction: Floats, seconds: float, seed: int, classes: Sequence[str] = ()
) -> tuple[list[Slice], list[Text]]:
    """The segments, strongest evidence first, and notes on what was sampled to stay within `seconds`.

    `prediction` is for the rows `losses.rows` of `data`, by any model that was not fitted to them. `classes` are the
    labels in the order of the target's codes.
    """
    total = len(losses.rows)
    usable = [at for at, feature in enumerate(data.schema.features) if feature.kind in SEARCHED_KINDS]
    if not losses.loss.any() or not usable:
        return [], []
    rows, count = plan_segments(seconds / (2 if data.task.column_per_class else 1), total, len(usable))
    searched, notes = np.arange(total), []
    if rows < total:
        searched = np.sort(np.random.default_rng([seed, 1]).choice(total, rows, replace=False))
        notes.append(say("diagnosis.note.sampled_rows", rows=rows, total=total))
    if count < len(usable):
        notes.append(say("diagnosis.note.sampled_columns", columns=count, total=len(usable)))
    sample = data.take(losses.rows[searched])
    columns = _by_use(sample, prediction[searched], usable)[:count]
    measure = _Measure(data, losses, prediction, classes)
    found: list[tuple[float, Slice]] = []
    earlier: list[Rule] = []
    for suspect in _suspects(sample, prediction[searched], losses.aim, columns, np.random.default_rng(seed)):
        if segment := measure.segment(replace(suspect, rule=beyond_earlier(suspect.rule, earlier)), earlier):
            found.append((suspect.strength, segment))
        earlier.append(suspect.rule)
    ordered = [segment for _, segment in sorted(found, key=lambda pair: -pair[0])]
    # A weaker segment is tested only because the stronger ones passed, so it cannot claim more than they do.
    p_values = np.maximum.accumulate([segment.p_value for segment in ordered]).tolist()
    return [replace(segment, p_value=p) for segment, p in zip(ordered, p_values, strict=True)], notes


def _by_use(data: Dataset, prediction: Floats, columns: list[int]) -> Ints:
    """Categories, then the columns that go most with the predictions. Picking by the errors would spoil the test."""
    predicted = prediction if prediction.ndim == 1 else prediction.max(axis=1)
    predicted = predicted - predicted.mean()
    closeness = np.zeros(len(columns))
    for at, column in enumerate(columns):
        x = data.X[:, column]
        present = ~np.isnan(x)
        if present.any() and np.ptp(x[present]) > 0:
            x = x[present] - x[present].mean()
            tie = abs((x * predicted[present]).sum()) / math.sqrt((x**2).sum())
            closeness[at] = math.inf if data.schema.features[column].kind == "category" else tie
    return np.array(columns)[np.argsort(-closeness, kind="stable")]


def _suspects(
    data: Dataset, prediction: Floats, aim: Loss, columns: Ints, random: np.random.Generator
) -> list[_Suspect]:
    least = max(LEAST_ROWS, math.ceil(LEAST_SHARE * len(data)))
    suspects: list[_Suspect] = []
    chance = None
    while len(suspects) < MOST_SEGMENTS and len(data) >= 2 * least:
        scan, departures = Scan(data.X, columns, data.schema, least), departures_of(data, prediction, aim)
        if not scan.conditions or not departures:
            break
        # Fewer rows give chance no more room, so the first round's shuffles serve the later rounds too.
        chance = chance or _Chance(data, scan, departures, random)
        passed = [
            found for each in departures if (found := _strongest(SearchedRows(data.X, each, least), scan, chance))
        ]
        if not passed:
            break
        # A class's errors are all lean, as its loss follows from its residual. So there the stronger account stands.
        suspects.append(_first_of(passed, departures, 1.0 if data.task.has_classes else EXPLAINING_STRENGTH))
        rest = np.flatnonzero(~suspects[-1].inside)
        data, prediction = data.take(rest), prediction[rest]
    return suspects


def _strongest(rows: SearchedRows, scan: Scan, chance: _Chance) -> _Suspect | None:
    real = scan.strongest(rows.departures.values[None], rows.departures)
    single, pair = float(real.single_strength[0]), PAIR_HANDICAP * float(real.pair_strength[0])
    if chance.p_value(max(single, pair)) > SEGMENT_LEVEL:
        return None
    rule, p_value = rows.sharpened((scan.conditions[real.single[0]],)), chance.p_value(single)
    if chance.p_value(pair) <= SEGMENT_LEVEL:
        first, second = both = rows.sharpened(rows.sharpened(tuple(scan.conditions[i] for i in real.pair[0])))
        stronger = rows.strength(meets(both, rows.X)) > rows.strength(meets(rule, rows.X)) + TIE
        if p_value > SEGMENT_LEVEL or (stronger and rows.splits(first, second) and rows.splits(second, first)):
            rule, p_value = both, chance.p_value(pair)
    inside = meets(rule, rows.X)
    if inside.sum() < rows.least or (rows.departures.kind == "biased" and not _leans(rows.departures, inside)):
        return None
    return _Suspect(rule, inside, rows.departures, rows.strength(inside), p_value)


def _leans(residuals: Departures, inside: Bools) -> bool:
    """Whether a segment's lean is large enough to matter, and more than its own noise explains."""
    own, expected = residuals.values[inside], residuals.variance_of_sum(inside)
    if abs(own.sum()) <= LEAST_LEAN * expected * residuals.unit:
        return False
    noisier = max(own.var() / residuals.worth[inside].mean(), 1.0)
    return bool(abs(own.sum()) >= LEAST_OWN_T * math.sqrt(expected * noisier))


def _first_of(passed: list[_Suspect], departures: list[Departures], enough: float) -> _Suspect:
    """The strongest, unless that is noisy and a lean with `enough` of its z explains it: that is no noise."""
    first, *others = sorted(passed, key=lambda suspect: -suspect.strength)
    if first.departures.kind == "biased":
        return first
    for each in others:
        shared = (each.inside & first.inside).sum() / min(each.inside.sum(), first.inside.sum())
        if shared >= EXPLAINING_OVERLAP and each.strength >= enough * first.strength:
            return each
    for like in departures:
        bar = enough * first.strength * math.sqrt(like.variance_of_sum(first.inside))
        if like.kind == "biased" and abs(like.values[first.inside].sum()) >= bar and _leans(like, first.inside):
            return replace(first, departures=like)
    return first


@dataclass(frozen=True)
class _Measure:
    """A segment's figures, which are those of all rows, and weighted."""

    data: Dataset
    losses: RowLosses
    prediction: Floats
    classes: Sequence[str]

    def segment(self, suspect: _Suspect, earlier: list[Rule]) -> Slice | None:
        """None if, over all rows, it does not bear out what the search saw."""
        losses, like = self.losses, suspect.departures
        inside = self._meets(suspect.rule)
        loss, other = (float(np.average(losses.loss[part], weights=losses.weight[part])) for part in (inside, ~inside))
        # Earlier segments are no standard for this one.
        ordinary = ~np.any([inside, *map(self._meets, earlier)], axis=0)
        expected, (bias, outcome) = self._expected_loss(inside, ordinary), self._bias(inside, like.outcome)
        if like.kind == "noisy" and not loss >= LEAST_RATIO * expected:
            return None
        if like.kind == "biased" and (bias * like.values[suspect.inside].sum() >= 0 or not self._matters(inside)):
            return None
        share, features = float(losses.shares[inside].sum()), self.data.schema.features
        return Slice(
            rule=rule_text(suspect.rule, self.data.schema),
            columns=list(dict.fromkeys(features[condition.column].name for condition in suspect.rule)),
            rows=int(inside.sum()),
            loss=loss,
            other_loss=other,
            error_share=share,
            p_value=suspect.p_value,
            excess_share=share * (1 - expected / loss) if loss > expected else 0.0,
            kind=like.kind,
            bias=bias,
            label=self.classes[outcome] if self.classes else None,
            expected_loss=expected,
        )

    def _meets(self, rule: Rule) -> Bools:
        return meets(rule, self.data.X)[self.losses.rows]

    def _matters(self, inside: Bools) -> bool:
        if self.data.task.has_classes:
            return True
        pulls = pull(self.losses.aim, self.data.y[self.losses.rows], self.prediction)
        chance = pulls.std() * math.sqrt(inside.sum() * (1 - inside.mean()))
        return bool(abs((pulls - pulls.mean())[inside].sum()) >= LEAST_OVERALL_Z * chance)

    def _expected_loss(self, inside: Bools, ordinary: Bools) -> float:
        """The mean loss of the ordinary rows, were their predictions spread as the segment's are."""
        losses, band = self.losses, self._band
        own, others = (np.bincount(band, losses.weight * part) for part in (inside, ordinary))
        known = np.flatnonzero(others)
        if not len(known):
            return math.nan
        means = np.bincount(band, losses.weight * losses.loss * ordinary)[known] / others[known]
        return float(np.average(np.interp(np.arange(len(own)), known, means), weights=own))

    @cached_property
    def _band(self) -> Ints:
        return bands_of(self.prediction if self.prediction.ndim == 1 else self.prediction.max(axis=1))

    def _bias(self, inside: Bools, outcome: int | None) -> tuple[float, int]:
        """Predicted minus actual, and the class that it is for: `outcome`, or else the one that is furthest off."""
        data = self.data
        error = self.prediction[inside] - data.task.outcomes(data.y[self.losses.rows[inside]], data.n_classes)
        weight, aim = self.losses.weight[inside], self.losses.aim
        if not data.task.has_classes and aim.link is IDENTITY:  # A model of the median is off by the median error.
            return -float(aim.best_constant(-error, weight)[0]), -1
        means = np.average(error, axis=0, weights=weight)
        if error.ndim == 1:
            return float(means), -1
        outcome = int(np.abs(means).argmax()) if outcome is None else outcome
        return float(means[outcome]), outcome
