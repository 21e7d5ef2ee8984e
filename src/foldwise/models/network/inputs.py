"""Learning a network's encoding from the rows being fitted.

A number is cut at its quantiles into ramps (Gorishniy and others, 2022), so units and outliers do not matter.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from foldwise.core.arrays import Floats, Ints
from foldwise.core.losses import Loss
from foldwise.data.dataset import Dataset
from foldwise.models.additive.crossfit import cross_fitted
from foldwise.models.additive.terms import Words
from foldwise.models.encoding.dates import days_around, useful_parts
from foldwise.models.encoding.levels import inner_folds, level_means, slots_of, tamed
from foldwise.models.network.encoding import Encoding, sources_of
from foldwise.models.trees.derivations import DateParts, Derivation, TextParts

Singles = NDArray[np.float32]

# A number has so many ramps at least and at most, as far as the table's numbers leave room. Time is cut finer.
RAMPS, ALL_RAMPS = (3, 12), 400
DATE_FINENESS, SEASON_FINENESS = 3, 2
# The shares of the rows beyond the two outer knots at either end.
TAILS = (0.001, 0.02)
# Beside its ramps, a number is given whole, but drawn in beyond about so many times its usual spread.
SOFT_LIMIT = 3.0
# Ramps and flags enter smaller than whole numbers do, so smooth effects are learnt first.
RAMP_SIZE, MEAN_SIZE, COUNT_SIZE = 0.35, 2.0, 0.5
# Up to so many levels get a flag each. With more, the commonest get a vector that is learnt, and the rest share one.
FLAGGED_LEVELS = 12
LEAST_LEVEL_ROWS, MOST_VECTORS = 5, 2000
VECTOR_WIDTH = 8
CHUNK_ROWS = 4096


@dataclass(frozen=True)
class NetworkInputs:
    """The training rows as a network learns from them, and the way back from that to an `Encoding`.

    `fixed` is `(plain - centres) @ mixing`, where `plain` is the encoding's inputs before its table has any vectors,
    with what depends on the target cross-fitted. Each row has one of the `vectors` for each lookup, and each row of the
    table the mean of those in its row of `vectors_of_slot`.
    """

    encoding: Encoding
    fixed: Singles
    centres: Floats
    mixing: Floats
    vectors: Ints
    vectors_of_slot: Ints

    def with_vectors(self, learnt: Singles) -> Encoding:
        """`learnt` has a column for each vector."""
        vectors = learnt.T[self.vectors_of_slot].mean(axis=1)
        table: NDArray[Any] = np.hstack([self.encoding.table, vectors], dtype=np.float32)
        return replace(self.encoding, table=table)


def rough_inputs(data: Dataset) -> int:
    """About how many inputs a network has, without reading a row."""
    ramps = _ramps_each(data)
    each = {"number": ramps + 2, "date": 8 * ramps + VECTOR_WIDTH, "text": ramps * max(data.n_classes, 2)}
    return sum(each.get(f.kind) or min(len(f.levels), FLAGGED_LEVELS) for f in data.schema.features)


def learn_inputs(data: Dataset, loss: Loss, seed: int, inner_seed: int) -> NetworkInputs:
    """`inner_seed` varies the cross-fitting of the levels' means, so that the models of a blend err differently."""
    derived, effects = _derivations(data, loss, seed)
    sources, coder, ramps = sources_of(derived, data.X), _Coder(data, loss, inner_seed), _ramps_each(data)
    first = 0
    for part in derived:
        if isinstance(part, DateParts):
            for source, name in enumerate(part.parts, first):
                if name == "day":
                    coder.days(source, sources[:, source], part.days)
                else:
                    coder.number(source, sources[:, source], ramps * (SEASON_FINENESS if name == "day_of_year" else 1))
        else:
            sources[:, first : first + part.width - 1] = effects[part.column]
            for source in range(first, first + part.width):
                coder.number(source, sources[:, source], ramps)
        first += part.width
    for source, feature in enumerate(data.schema.features, first):
        if feature.kind == "category":
            coder.category(source, sources[:, source], len(feature.levels))
        elif feature.kind != "text":
            coder.number(source, sources[:, source], ramps * (DATE_FINENESS if feature.kind == "date" else 1))
    return coder.finished(derived, sources)


def _ramps_each(data: Dataset) -> int:
    numbers = sum(feature.kind != "category" for feature in data.schema.features)
    return int(np.clip(ALL_RAMPS // max(numbers, 1), *RAMPS))


def _derivations(data: Dataset, loss: Loss, seed: int) -> tuple[tuple[Derivation, ...], dict[int, Floats]]:
    """And each text's cross-fitted effects, by its column."""
    derived: list[Derivation] = []
    for j, feature in enumerate(data.schema.features):
        if feature.kind == "date" and (parts := useful_parts(data.X[:, j])):
            days = np.unique(np.floor(data.X[~np.isnan(data.X[:, j]), j])) if "day" in parts else np.empty(0)
            derived.append(DateParts(j, tuple(parts), days))
    if not any(feature.kind == "text" for feature in data.schema.features):
        return tuple(derived), {}
    additive = cross_fitted(data, loss, seed)
    for term, weights in additive.model.weighted_terms():
        if isinstance(term, Words):
            derived.append(TextParts(term.column, term, weights, np.empty(0, dtype=np.int64)))
    return tuple(derived), additive.word_effects


@dataclass(frozen=True)
class _Lookup:
    """A row of `table` has a slot's count and mean target. `fitted` is the training rows', with means cross-fitted."""

    source: int
    table: Floats
    fitted: Floats
    vectors: Ints
    vectors_of_slot: Ints


class _Coder:
    """Gathers the ramps, flags and lookups of one source after another."""

    def __init__(self, data: Dataset, loss: Loss, seed: int) -> None:
        self.weight = np.ones(len(data)) if data.weight is None else data.weight / data.weight.mean()
        self.inner = inner_folds(data, seed)
        y = tamed(data.y, loss)
        # Many classes have no one mean, so their levels are left to the vectors.
        self.targets = [] if data.n_classes > 2 else [(y - y.mean()) / y.std()]
        self.ramps: list[tuple[float, ...]] = []
        self.flags: list[tuple[int, float]] = []
        self.lookups: list[_Lookup] = []
        # For each number, how much each of its ramps adds to its whole value.
        self.rises: list[Floats] = []
        self.vector_count = 0

    def number(self, source: int, values: Floats, count: int) -> None:
        known = values[~np.isnan(values)]
        if 0 < len(known) < len(values):
            self.flags.append((source, np.nan))
        if len(knots := np.unique(known)) > count + 1:
            shares = np.r_[TAILS, np.arange(1, count) / count, 1 - np.array(TAILS)]
            inner = np.unique(np.quantile(known, shares, method="nearest"))
            knots = inner if len(inner) > 1 else knots[[0, -1]]
        if len(knots) < 2:
            return
        low, middle, high = np.quantile(known, [0.16, 0.5, 0.84])
        fills = ((middle - knots[:-1]) / np.diff(knots)).clip(0, 1)
        self.ramps += [(source, *each) for each in zip(knots, knots[1:], fills, strict=False)]
        scaled = (knots - middle) / ((high - low) / 2 or np.median(np.diff(knots)))
        heights = scaled / np.hypot(1, scaled / SOFT_LIMIT)
        # A yes or no stays one, however rare it is.
        spread = np.interp(known, knots, heights).std() if len(knots) > 2 else np.ptp(heights)
        self.rises.append(np.diff(heights)[:, None] / max(spread, np.ptp(heights) / (4 * SOFT_LIMIT)))

    def category(self, source: int, codes: Floats, levels: int) -> None:
        present = np.unique(codes[~(codes < 0)])
        if len(present) > FLAGGED_LEVELS:
            self.lookups.append(self._lookup(source, codes, levels))
        elif len(present) > 1:
            self.flags += [(source, level) for level in present]

    def days(self, source: int, codes: Floats, days: Floats) -> None:
        """The levels are those of `DateParts`. A usual day is the mean of the days around it."""
        own, around = self._lookup(source, codes, len(days)), days_around(days)
        itself = np.arange(len(days) + 2)[:, None].repeat(around.shape[1], axis=1)
        slots = np.vstack([itself[:-2], around, itself[-2:]])
        self.lookups.append(
            replace(own, table=own.table[slots].mean(axis=1), vectors_of_slot=own.vectors_of_slot[slots, 0])
        )

    def _lookup(self, source: int, codes: Floats, levels: int) -> _Lookup:
        slot = slots_of(codes, levels)
        rows = np.bincount(slot, minlength=levels + 2)
        # An unseen level counts as the rarest.
        counts = COUNT_SIZE * np.log1p(rows.clip(rows[slot].min()))
        means = [level_means(slot, len(rows), target, self.weight, self.inner) for target in self.targets]
        table = np.column_stack([counts, *(MEAN_SIZE * each.of_slot for each in means)])
        fitted = np.column_stack([counts[slot], *(MEAN_SIZE * each.of_row for each in means)])
        commonest = np.argsort(-rows, kind="stable")[: min(np.count_nonzero(rows >= LEAST_LEVEL_ROWS), MOST_VECTORS)]
        vector = np.full(len(rows), self.vector_count)
        vector[commonest] += 1 + np.arange(len(commonest))
        self.vector_count += 1 + len(commonest)
        return _Lookup(source, table, fitted, vector[slot], vector[:, None])

    def finished(self, derived: tuple[Derivation, ...], sources: Floats) -> NetworkInputs:
        lookups, rows, width = self.lookups, len(sources), 1 + len(self.targets)
        ramp_source, low, high, fill = np.array(self.ramps).reshape(-1, 4).T.copy()
        flag_source, flag_level = np.array(self.flags).reshape(-1, 2).T.copy()
        encoding = Encoding(
            derived,
            *(ramp_source.astype(np.int64), low, high, fill),
            *(flag_source.astype(np.int64), flag_level),
            np.array([each.source for each in lookups], dtype=np.int64),
            np.cumsum([0, *(len(each.table) for each in lookups)]),
            np.vstack([np.empty((0, width)), *(each.table for each in lookups)]),
        )
        plain_width = len(encoding.owners)
        sizes = np.where(np.arange(plain_width) < len(low), RAMP_SIZE, 1.0)
        wholes = block_diag(*self.rises, np.empty((plain_width - len(low), 0)))
        fixed, centres = self._fixed(encoding, sources, sizes, wholes)
        most = max((each.vectors_of_slot.shape[1] for each in lookups), default=1)
        of_slot = [np.broadcast_to(each.vectors_of_slot, (len(each.table), most)) for each in lookups]
        vectors = np.array([each.vectors for each in lookups], dtype=np.int64).reshape(-1, rows).T.copy()
        mixing = np.hstack([np.diag(sizes), wholes])
        return NetworkInputs(encoding, fixed, centres, mixing, vectors, np.vstack([np.empty((0, most), int), *of_slot]))

    def _fixed(self, encoding: Encoding, sources: Floats, sizes: Floats, wholes: Floats) -> tuple[Singles, Floats]:
        """And the centres. They are many times the table's size, so they are made in place."""
        fixed = np.empty((len(sources), sum(wholes.shape)), dtype=np.float32)
        plain = fixed[:, : len(wholes)]
        looked_up = [each.fitted[:, k] for k in range(encoding.table.shape[1]) for each in self.lookups]
        for start in range(0, len(sources), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            parts = [encoding.ramps(sources[rows]), encoding.flags(sources[rows]), *(each[rows] for each in looked_up)]
            plain[rows] = np.column_stack(parts)
        centres = plain.mean(axis=0, dtype=np.float64)
        plain -= centres
        fixed[:, len(wholes) :] = plain @ wholes.astype(np.float32)
        plain *= sizes.astype(np.float32)
        return fixed, centres
