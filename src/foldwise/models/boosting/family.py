"""Which styles of boosting are tried: a few unlike ones to suit the rows, and then more like the one that leads."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Folds
from foldwise.models.boosting.fitting import Style, loading_error
from foldwise.models.boosting.grid import ITERATIONS, BoostingGrid, style_of
from foldwise.models.family import Family, Tier, Tried, declared
from foldwise.models.grid import PROBE_EFFORT, FamilyOptions, Grid, effort_in_a_fold
from foldwise.models.stopping import least_gain

# Boosting never goes on beyond the iterations at which the rates add up to this.
MOST_REACH = 160.0
SET_REACH, PROBE_REACH = 30.0, 20.0
SMALL_ROWS, MIDDLE_ROWS, LARGE_ROWS, HUGE_ROWS = 400, 5000, 100_000, 400_000
# From so many rows: the styles to start with, and how many more follow the leader, at an effort of 1.
PLANS = {
    HUGE_ROWS: ((Style(40, 0.1, min_leaf=20), Style(127, 0.1, min_leaf=20, columns=0.8)), 0),
    LARGE_ROWS: ((Style(40, 0.1, min_leaf=20), Style(127, 0.1, "sets", min_leaf=20, columns=0.8)), 0),
    MIDDLE_ROWS: ((Style(31, 0.08), Style(32, 0.1, "sets"), Style(8, 0.12, from_additive=True)), 1),
    SMALL_ROWS: (
        (
            Style(4, 0.15),
            Style(32, 0.08, min_leaf=5, columns=0.35, by_split=True),
            Style(12, 0.12, "counts", min_leaf=5, columns=0.7, rows=0.8, random_cuts=True),
        ),
        0,
    ),
    0: ((Style(2, 0.2), Style(6, 0.15, columns=0.35)), 0),
}
LEAF_RANGE = (2, 255)


@declared
class BoostingFamily(Family):
    """Boosted trees, fitted by LightGBM with early stopping.

    It reads a date's parts, categories of many levels and free text. Trees carry no trend forward. The model is usually
    the mean of the folds' models, and so a little better than its `cv`. A candidate's name gives its settings:

    - `leaves`, `rate`, `min_leaf`, `l2`: a tree's size, the learning rate, a leaf's least rows and its penalty.
    - `columns`, `rows`: the shares that each tree sees. With `by_split`, the columns are drawn for each split.
    - `levels`: a category is read as its levels' mean targets (`means`), as any `sets` of levels, or as `counts`.
    - `random_cuts`: thresholds are drawn at random, which gives smoother effects.
    - `from_additive`: the trees correct a model like that of `spline`.
    """

    name = "boosting"
    tier = Tier.TREES
    turn = 50
    boosted = True
    monotone = True
    blend_members = 12

    def missing(self) -> str | None:
        return None if (error := loading_error()) is None else say("boosting.cannot_load", error=error)

    def grids(self, data: Dataset, folds: Folds, options: FamilyOptions) -> list[Grid]:
        if options.effort <= PROBE_EFFORT:
            leaves = 4 if len(data) < SMALL_ROWS else 8 if len(data) < MIDDLE_ROWS else 31
            return [_grid(Style(leaves, 0.2, columns=0.8), folds, options, PROBE_REACH)]
        first, _ = _plan(data)
        effort = _own_effort(folds, options)
        styles = [_slowed(style, effort) for style in first[: _count(data, effort)]]
        return [_grid(_suited(style, data), folds, options) for style in styles]

    def further(self, tried: Sequence[Tried], data: Dataset, folds: Folds, options: FamilyOptions) -> list[Grid]:
        """More iterations if the leader has run out of them, and half of the styles that the effort still allows."""
        if options.effort <= PROBE_EFFORT:
            return []
        styles = list(dict.fromkeys(style_of(each.grid.settings[each.setting]) for each in tried))
        kin = (_suited(style, data) for leader in styles for style in _kin(leader))
        fresh = [style for style in dict.fromkeys(kin) if style not in styles]
        left = max(_count(data, _own_effort(folds, options)) - len(styles), 0)
        more = [_grid(style, folds, options) for style in fresh[: max(math.ceil(left / 2), min(left, 3))]]
        return [*super().further(tried, data, folds, options), *more]


def _plan(data: Dataset) -> tuple[tuple[Style, ...], int]:
    return next(plan for rows, plan in PLANS.items() if len(data) >= rows)


def _own_effort(folds: Folds, options: FamilyOptions) -> float:
    """More of the same trees gains little, so half of a high effort is left to the families that are unlike them."""
    effort = effort_in_a_fold(folds, options)
    return min(effort, math.sqrt(effort))


def _count(data: Dataset, effort: float) -> int:
    """How many styles are tried in all. Half of the effort goes into more styles, and half into lower rates."""
    first, following = _plan(data)
    return max(1, round((len(first) + following) * (math.sqrt(effort) if effort > 1 else effort)))


def _slowed(style: Style, effort: float) -> Style:
    return replace(style, rate=float(f"{style.rate / math.sqrt(max(effort, 1)):.2g}"))


def _suited(style: Style, data: Dataset) -> Style:
    """Without categories the codings of levels are all alike, so a style that differs by its coding is varied."""
    if style.levels == "means" or any(len(feature.levels) > 2 for feature in data.schema.features):
        return style
    return replace(style, levels="means", rows=0.7 if style.levels == "sets" else style.rows, columns=0.35)


def _kin(leader: Style) -> Iterator[Style]:
    """Styles that keep the leader's size of tree or its view of the columns, the likeliest to add to it first."""
    plain = replace(leader, from_additive=False)
    smaller, larger = max(leader.leaves // 3, LEAF_RANGE[0]), min(leader.leaves * 3, LEAF_RANGE[1])
    faster = float(f"{min(1.4 * leader.rate, 0.2):.2g}")
    yield replace(plain, levels="counts", leaves=leader.leaves + 1)
    yield replace(plain, leaves=larger, rate=faster, min_leaf=3, columns=0.8, random_cuts=True)
    yield replace(plain, leaves=smaller, rate=faster, rows=0.8)
    yield replace(plain, levels="sets", leaves=leader.leaves + 2, rate=faster, random_cuts=True)
    yield replace(leader, leaves=min(2 * leader.leaves, LEAF_RANGE[1]), min_leaf=5, columns=0.3, by_split=True)
    yield replace(leader, from_additive=not leader.from_additive, leaves=leader.leaves + 3)
    yield replace(plain, rows=0.7, columns=0.8, l2=10.0, min_leaf=30)


def _grid(style: Style, folds: Folds, options: FamilyOptions, reach: float | None = None) -> BoostingGrid:
    gain = least_gain(folds, options)
    reach = reach or (SET_REACH if gain is None else MOST_REACH)
    most = min(ITERATIONS, key=lambda count: abs(count * style.rate - reach))
    return BoostingGrid.of(style, (0, most), options.loss, options.seed, gain)
