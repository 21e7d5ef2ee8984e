"""Segments of one or two columns whose out-of-fold loss is really higher.

The strongest segment is held against the strongest that the same search finds in shuffled losses, which bounds the
chance of reporting any at all when there is none. Its rows are then set aside and the rest are searched afresh.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.results.diagnosis import Slice
from foldwise.core.words import Text, say
from foldwise.data.dataset import Dataset
from foldwise.diagnosis.curves.budget import plan_segments
from foldwise.diagnosis.row_losses import RowLosses
from foldwise.diagnosis.segments.conditions import ColumnTest, roundest, rule_text
from foldwise.diagnosis.segments.scan import Scan, strength
from foldwise.diagnosis.segments.shuffles import shuffled

# Under the usual 5%, as out-of-fold losses are not quite exchangeable: fits are a little worse at a column's ends.
SEGMENT_LEVEL = 0.02
SHUFFLES = 199
SHUFFLES_AT_ONCE = 25
MOST_SEGMENTS = 5
LEAST_ROWS = 10
LEAST_SHARE = 0.005
# A smaller excess may be real, but is not worth anyone's time.
LEAST_RATIO = 1.1
# Larger losses count as this quantile of them, so that one wild row can neither make nor hide a segment.
CAPPED_QUANTILE = 0.99
# There are far more pairs than single conditions. Without a handicap they alone would set the bar.
PAIR_HANDICAP = 0.87
# A second condition is named only if it splits the rows of the first with this z, and trims this share of them.
NEEDED_SPLIT, NEEDED_TRIM = 3.3, 0.15
# Cuts whose squared z is so near the best cannot be told from it, and the roundest is taken.
CUT_SLACK = 2.0
# Sums are made in single precision.
TIE = 1e-4

Rule = tuple[ColumnTest, ...]


@dataclass(frozen=True)
class _SearchedRows:
    """The rows being searched, with scores of mean 0 and variance 1."""

    data: Dataset
    score: Floats
    least: int

    @property
    def skew(self) -> float:
        return float(np.mean(self.score**3))

    def strength(self, sums: Floats, sizes: Floats) -> Floats:
        return strength(sums, sizes, len(self.score), self.skew, self.least)


def search_segments(
    data: Dataset, losses: RowLosses, prediction: Floats, seconds: float, seed: int
) -> tuple[list[Slice], list[Text]]:
    """The weak segments, strongest evidence first, and notes on what was sampled to stay within `seconds`."""
    total, width = len(losses.rows), data.X.shape[1]
    rows, count = plan_segments(seconds, total, width)
    searched, columns, notes = np.arange(total), np.arange(width), []
    if rows < total:
        searched = np.sort(np.random.default_rng([seed, 1]).choice(total, rows, replace=False))
        notes.append(say("diagnosis.note.sampled_rows", rows=rows, total=total))
    if count < width:
        columns = _columns_in_use(data, losses.rows[searched], prediction[searched], count)
        notes.append(say("diagnosis.note.sampled_columns", columns=count, total=width))
    return _find(data, losses, searched, columns, seed), notes


def _columns_in_use(data: Dataset, rows: Ints, prediction: Floats, count: int) -> Ints:
    """Categories, then the columns that go most with the predictions. Picking by the losses would spoil the test."""
    predicted = prediction if prediction.ndim == 1 else prediction.max(axis=1)
    predicted = predicted - predicted.mean()
    closeness = np.zeros(data.X.shape[1])
    for column, feature in enumerate(data.schema.features):
        x = data.X[rows, column]
        present = ~np.isnan(x)
        if present.any() and np.ptp(x[present]) > 0:
            x = x[present] - x[present].mean()
            tie = abs((x * predicted[present]).sum()) / math.sqrt((x**2).sum())
            closeness[column] = math.inf if feature.kind == "category" else tie
    return np.sort(np.argsort(-closeness, kind="stable")[:count])


def _find(data: Dataset, losses: RowLosses, searched: Ints, columns: Ints, seed: int) -> list[Slice]:
    """Search `columns` on the positions `searched` of `losses`. Sizes and losses are then those of all its rows."""
    random = np.random.default_rng(seed)
    least = max(LEAST_ROWS, math.ceil(LEAST_SHARE * len(searched)))
    found: list[Slice] = []
    cuts: list[Rule] = []
    taken, p_value = np.zeros(len(losses.rows), dtype=np.bool_), 0.0
    for _ in range(MOST_SEGMENTS):
        score = _scores(losses.loss[searched]) if len(searched) >= 2 * least else None
        if score is None:
            break
        rows = _SearchedRows(data.take(losses.rows[searched]), score, least)
        if (outcome := _strongest_rule(rows, columns, random)) is None:
            break
        rule, p = outcome
        # A later segment is tested only because the earlier ones passed, so it cannot claim more than they do.
        p_value = max(p_value, p)
        cuts, rule = [*cuts, rule], _beside(rule, cuts)
        inside = _meets(rule, data.X)[losses.rows]
        # It must be weak in its own right, not through rows that it shares with an earlier one.
        own, whole = (_described(rule, part, data, losses, p_value) for part in (inside & ~taken, inside))
        if min(own.loss, whole.loss) >= LEAST_RATIO * whole.other_loss and own.loss > own.other_loss:
            found.append(whole)
        taken |= inside
        searched = searched[~inside[searched]]
    return found


def _beside(rule: Rule, earlier: list[Rule]) -> Rule:
    """A cut that takes in an earlier cut of its column, as the range between the two."""
    if len(rule) > 1 or rule[0].relation not in ("below", "from"):
        return rule
    cut = rule[0]
    inner = [c.value for (c, *more) in earlier if not more and (c.column, c.relation) == (cut.column, cut.relation)]
    if not inner:
        return rule
    below = cut.relation == "below"
    return cut, ColumnTest(cut.column, "from" if below else "below", max(inner) if below else min(inner))


def _scores(loss: Floats) -> Floats | None:
    """The capped losses, standardised; None if they are all alike.

    Weights stay out: a heavy row is still one observation, and heavy rows with a common feature would pass for weak.
    """
    if not (loss > 0).any():
        return None
    capped = np.minimum(loss, np.quantile(loss[loss > 0], CAPPED_QUANTILE, method="lower"))
    capped = capped / capped.max()
    if capped.std() < TIE**2:
        return None
    centred = capped - capped.mean()
    return np.asarray(centred / centred.std())


def _strongest_rule(rows: _SearchedRows, columns: Ints, random: np.random.Generator) -> tuple[Rule, float] | None:
    scan = Scan(rows.data.X, columns, rows.data.schema, rows.least)
    if not scan.conditions:
        return None
    real = scan.strongest(rows.score[None], rows.skew)
    single, pair = float(real.single_strength[0]), float(real.pair_strength[0])
    bars = np.empty(0)

    def p_value(statistic: float) -> float:
        return (1 + int(np.count_nonzero(bars >= statistic - TIE))) / (1 + SHUFFLES)

    while len(bars) < SHUFFLES:
        count = min(SHUFFLES_AT_ONCE, SHUFFLES - len(bars))
        scores = shuffled(rows.score, rows.data.group, rows.data.time, count, random)
        chance = scan.strongest(scores - scores.mean(axis=1, keepdims=True), rows.skew)
        bars = np.concatenate([bars, np.maximum(chance.single_strength, PAIR_HANDICAP * chance.pair_strength)])
        if p_value(max(single, PAIR_HANDICAP * pair)) > SEGMENT_LEVEL:
            return None
    both = tuple(scan.conditions[i] for i in real.pair[0])
    if pair > single + TIE:
        both = _sharpened(_sharpened(both, rows), rows)
        needed = p_value(single) > SEGMENT_LEVEL or all(_splits(a, b, rows) for a, b in (both, both[::-1]))
        if needed and p_value(PAIR_HANDICAP * pair) <= SEGMENT_LEVEL:
            return both, p_value(PAIR_HANDICAP * pair)
    return _sharpened((scan.conditions[real.single[0]],), rows), p_value(single)


def _splits(first: ColumnTest, second: ColumnTest, rows: _SearchedRows) -> bool:
    """Whether, among the rows of `first`, those of `second` have clearly larger scores or ranks."""
    among = first.holds(rows.data.X)
    score, inside = rows.score[among], second.holds(rows.data.X)[among]
    if inside.mean() > 1 - NEEDED_TRIM or np.ptp(score) == 0:
        return False
    ordered = np.sort(score)
    ranks = np.searchsorted(ordered, score, side="left") + np.searchsorted(ordered, score, side="right")
    correlation = max(np.corrcoef(inside, values)[0, 1] for values in (score, ranks))
    return bool(correlation * math.sqrt(len(score)) >= NEEDED_SPLIT)


def _sharpened(rule: Rule, rows: _SearchedRows) -> Rule:
    """The rule with each cut moved off the coarse grid, to a round number where the loss changes."""
    conditions = list(rule)
    for place, condition in enumerate(rule):
        if condition.relation not in ("below", "from"):
            continue
        x = rows.data.X[:, condition.column]
        among = _meets((*conditions[:place], *conditions[place + 1 :]), rows.data.X) & ~np.isnan(x)
        values, value = np.unique(x[among], return_inverse=True)
        sums, sizes = np.bincount(value, rows.score[among]).cumsum(), np.bincount(value).cumsum().astype(np.float64)
        if condition.relation == "from":
            sums, sizes = sums[-1] - sums, sizes[-1] - sizes
        z = rows.strength(sums[:-1], sizes[:-1])
        if len(z) == 0 or z.max() <= 0:
            continue
        best = int(z.argmax())
        worse = np.flatnonzero((z <= 0) | (z**2 < z[best] ** 2 - CUT_SLACK))
        low, high = worse[worse < best].max(initial=-1) + 1, worse[worse > best].min(initial=len(z))
        whole = bool((values == np.round(values)).all())
        cut = roundest(float(values[low]), float(values[high]))
        conditions[place] = replace(condition, value=float(math.ceil(cut)) if whole else cut)
    return tuple(conditions)


def _meets(rule: Rule, X: Floats) -> Bools:
    inside = np.ones(len(X), dtype=np.bool_)
    for condition in rule:
        inside &= condition.holds(X)
    return inside


def _described(rule: Rule, inside: Bools, data: Dataset, losses: RowLosses, p_value: float) -> Slice:
    loss, other = (float(np.average(losses.loss[part], weights=losses.weight[part])) for part in (inside, ~inside))
    share = float(losses.shares[inside].sum())
    columns = list(dict.fromkeys(data.schema.features[condition.column].name for condition in rule))
    excess = share * (1 - other / loss) if loss > 0 else 0.0
    return Slice(rule_text(rule, data.schema), columns, int(inside.sum()), loss, other, share, p_value, excess)
