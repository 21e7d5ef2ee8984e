"""Partial dependence: the mean prediction as one column is moved over its range, with the others as they are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.results.explanation import Effect
from foldwise.data.dataset import Dataset
from foldwise.data.schema import Feature
from foldwise.diagnosis.explanation.swapping import HeldOut, Swap, predict_swaps
from foldwise.models.user.margins import unsquashed

MOST_EFFECTS = 6
MOST_POINTS = 16
MOST_LEVELS = 12
MOST_CLASSES = 6
# A curve leaves out this share of the rows at each end, lest one wild value squeeze all others together.
TAIL = 0.01
GRID_ROWS = 50_000


@dataclass(frozen=True)
class _Points:
    """A row that holds each point's cell, and the share of the rows that it stands for. A missing cell comes last."""

    donors: Ints
    shares: Floats
    missing_share: float


def effects_of(data: Dataset, parts: Sequence[HeldOut], columns: Sequence[str], classes: Sequence[str]) -> list[Effect]:
    """For the first of these columns that have a range or levels.

    The rows of `parts` count alike. `classes` are in the order of the target's codes.
    """
    places = {f.name: at for at, f in enumerate(data.schema.features) if f.kind != "text"}
    names = [name for name in columns if name in places][:MOST_EFFECTS]
    found = {name: points for name in names if (points := _points(data, places[name])) is not None}
    if not found:
        return []
    sums, total = [], sum(len(part.rows) for part in parts)
    for part in parts:
        rows = part.rows
        swaps = [Swap(rows, np.full(len(rows), row), [name]) for name, each in found.items() for row in each.donors]
        made = np.stack(predict_swaps(part.predictor, data, swaps))
        made = unsquashed(made) if part.predictor.gives == "margins" and data.task.has_positive else made
        sums.append(made.sum(axis=1))
    means = np.split(np.sum(sums, axis=0) / total, np.cumsum([len(each.donors) for each in found.values()])[:-1])
    return [
        _effect(data.schema.features[places[name]], data.X[points.donors, places[name]], points, mean, classes)
        for (name, points), mean in zip(found.items(), means, strict=True)
    ]


def _points(data: Dataset, place: int) -> _Points | None:
    rows = np.arange(len(data)) if len(data) <= GRID_ROWS else np.random.default_rng(0).choice(len(data), GRID_ROWS)
    values, weight = data.X[rows, place], np.ones(len(rows)) if data.weight is None else data.weight[rows]
    is_category = data.schema.features[place].kind == "category"
    blank = np.isnan(values)
    known = values >= 0 if is_category else ~blank
    if not known.any():
        return None
    distinct, first, cell = np.unique(values[known], return_index=True, return_inverse=True)
    mass = np.bincount(cell, weight[known]) / weight.sum()
    if is_category:
        picked = np.argsort(-mass, kind="stable")[:MOST_LEVELS]
        shares = mass[picked]
    else:
        picked = _spread(distinct, mass)
        shares = np.bincount(np.searchsorted(distinct[picked][:-1] + np.diff(distinct[picked]) / 2, distinct), mass)
    donors = np.concatenate([rows[known][first[picked]], rows[blank][:1]])
    return _Points(donors, shares, float(weight[blank].sum() / weight.sum()))


def _spread(distinct: Floats, mass: Floats) -> Ints:
    """The places of values that lie about evenly over the range."""
    if len(distinct) <= MOST_POINTS:
        return np.arange(len(distinct))
    low, high = np.searchsorted(mass.cumsum() / mass.sum(), [TAIL, 1 - TAIL])
    low, high = (low, high) if low < high else (0, len(distinct) - 1)
    # Half by rank, so that a skewed column has points where its rows are.
    depth = mass[low : high + 1].cumsum()
    along = (distinct[low : high + 1] - distinct[low]) / (distinct[high] - distinct[low])
    along = along + (depth - depth[0]) / (depth[-1] - depth[0]) / 2
    nearest = np.abs(along - np.linspace(0, along[-1], MOST_POINTS)[:, None]).argmin(axis=1)
    return np.asarray(low + np.unique(nearest))


def _effect(feature: Feature, cells: Floats, points: _Points, means: Floats, classes: Sequence[str]) -> Effect:
    assert feature.kind != "text"
    count = len(points.shares)
    if means.ndim == 1:
        curves = {classes[1] if classes else "prediction": means}
    else:
        moved = np.sort(np.argsort(-np.ptp(means, axis=0), kind="stable")[:MOST_CLASSES])
        curves = {classes[code]: means[:, code] for code in moved}
    is_category = feature.kind == "category"
    return Effect(
        column=feature.name,
        kind=feature.kind,
        values=np.empty(0) if is_category else cells[:count],
        levels=[feature.levels[int(code)] for code in cells[:count]] if is_category else [],
        shares=points.shares,
        predictions={name: curve[:count] for name, curve in curves.items()},
        missing={name: float(curve[count]) for name, curve in curves.items() if len(curve) > count},
        missing_share=points.missing_share,
    )
