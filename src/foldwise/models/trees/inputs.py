"""Learning the bins that trees split on, from the rows being fitted.

Binning first makes trees blind to units and outliers, and lets every kind of tree be stored alike.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from foldwise.core.arrays import Floats, Ints
from foldwise.core.losses import Loss
from foldwise.data.dataset import Dataset
from foldwise.data.schema import Schema
from foldwise.models.additive.crossfit import cross_fitted
from foldwise.models.additive.terms import Words
from foldwise.models.encoding.dates import days_around, useful_parts
from foldwise.models.encoding.levels import inner_folds, level_means, slots_of, tamed
from foldwise.models.trees.binning import MISSING_BIN, Binning, Bins
from foldwise.models.trees.derivations import DateParts, Derivation, TextParts

# How a tree may divide a category: along its levels' mean targets, into any sets of levels, or by their counts alone.
LevelCoding = Literal["means", "sets", "counts"]

EDGE_SAMPLE_ROWS = 100_000
# Up to so many levels are simply put in order of their mean target. With more, a tree could read a row's own target
# from that order, so the means are cross-fitted, and left out unless the levels differ by this z score.
FEW_LEVELS = 32
LEAST_EVIDENCE = 1.0
# In that order, a level's mean is pulled towards the overall mean as if by this many rows; rarer levels get that mean.
SMOOTHING_ROWS = 10
# A category is ordered once for each of this many classes, the most frequent ones.
MOST_ORDERINGS = 5
# Beside its counts, so many of a category's commonest levels get an indicator.
INDICATED_LEVELS = 12
# So many of the words that say most of the target are flagged. A word's evidence is damped as if by so many rows.
FLAGGED_WORDS = 100
WORD_SMOOTHING_ROWS = 20


@dataclass(frozen=True)
class TreeInputs:
    """`bins` are the training rows', with what depends on the target cross-fitted. `unordered` outputs are levels."""

    binning: Binning
    bins: Bins
    unordered: list[int]

    def directions(self, schema: Schema) -> list[int]:
        """Of each output. A column that has one gives a single output, whose bins rise with it."""
        return [schema.features[column].direction for column in self.binning.columns]

    def as_floats(self) -> NDArray[np.float32]:
        return as_floats(self.bins)


@dataclass(frozen=True)
class _Output:
    source: int
    table: Floats
    is_lookup: bool = False
    unordered: bool = False
    # The training rows' bins, where they are not what the table gives.
    fitted: Ints | None = None


def as_floats(bins: Bins) -> NDArray[np.float32]:
    """The bins as the fitting libraries take them."""
    return np.where(bins == MISSING_BIN, np.float32(np.nan), bins)


def rough_width(data: Dataset) -> int:
    """About how many inputs the trees have, without reading a row. A flag costs a fraction of what a number does."""
    each = {"date": 6, "text": FLAGGED_WORDS // 4, "category": 1, "number": 1}
    return sum(each[feature.kind] + (len(feature.levels) > INDICATED_LEVELS) for feature in data.schema.features)


def learn_inputs(data: Dataset, loss: Loss, coding: LevelCoding, seed: int, inner_seed: int = 0) -> TreeInputs:
    """`inner_seed` varies the cross-fitting of the levels' means, so that the models of a blend err differently."""
    levels = _LevelCoder(data, loss, coding, seed + inner_seed)
    derived: list[Derivation] = []
    outputs: list[_Output] = []
    for j, feature in enumerate(data.schema.features):
        first = sum(part.width for part in derived)
        if feature.kind == "date" and not feature.direction and (parts := useful_parts(data.X[:, j])):
            days = np.unique(np.floor(data.X[~np.isnan(data.X[:, j]), j])) if "day" in parts else np.empty(0)
            derived.append(DateParts(j, tuple(parts), days))
            for source, (part, values) in enumerate(zip(parts, derived[-1].values(data.X).T, strict=True), first):
                outputs += levels.days(source, values, days) if part == "day" else _number(source, values)
        elif feature.kind == "text":
            text, own = _text(data, j, first, loss, seed, levels.targets)
            derived.append(text)
            outputs += own
    for source, (j, feature) in enumerate(enumerate(data.schema.features), sum(part.width for part in derived)):
        if feature.kind == "category":
            outputs += levels.category(source, data.X[:, j], len(feature.levels))
        elif feature.kind != "text":
            outputs += _number(source, data.X[:, j])
    binning = Binning(
        np.array([output.source for output in outputs], dtype=np.int64),
        np.array([output.is_lookup for output in outputs], dtype=np.bool_),
        np.cumsum([0, *(len(output.table) for output in outputs)]),
        np.concatenate([[], *(output.table for output in outputs)]),
        tuple(derived),
    )
    bins = binning.apply(data.X)
    for j, output in enumerate(outputs):
        if output.fitted is not None:
            bins[:, j] = output.fitted
    return TreeInputs(binning, bins, [j for j, output in enumerate(outputs) if output.unordered])


class _LevelCoder:
    """Makes the outputs of categories. Each is a plain lookup by level."""

    def __init__(self, data: Dataset, loss: Loss, coding: LevelCoding, seed: int) -> None:
        self.coding = coding
        self.weight = np.ones(len(data)) if data.weight is None else data.weight / data.weight.mean()
        self.inner = inner_folds(data, seed)
        self.targets = [tamed(data.y, loss)]
        if data.n_classes > 2:
            frequent = np.argsort(-np.bincount(data.y.astype(np.int64)), kind="stable")[:MOST_ORDERINGS]
            self.targets = [(data.y == label).astype(np.float64) for label in frequent]

    def category(self, source: int, codes: Floats, levels: int) -> Iterator[_Output]:
        slot = slots_of(codes, levels)
        rows = np.bincount(slot, minlength=levels + 2)
        present = np.count_nonzero(rows)
        if present <= 2:
            yield from self._ordered(source, slot, rows, self.targets[:1] if present == 2 else [])
            return
        commonest = np.argsort(-rows, kind="stable")[:present]
        if self.coding == "sets":
            table = np.full(len(rows), float(MISSING_BIN))
            table[commonest[:MISSING_BIN]] = np.arange(len(commonest[:MISSING_BIN]))
            yield _Output(source, table, is_lookup=True, unordered=True)
        elif self.coding == "counts":
            for level in commonest[:INDICATED_LEVELS]:
                yield _Output(source, (np.arange(len(rows)) == level).astype(np.float64), is_lookup=True)
        elif present <= FEW_LEVELS:
            yield from self._ordered(source, slot, rows, self.targets)
        else:
            yield from self._means(source, slot, len(rows))
        if self.coding != "means" or present > INDICATED_LEVELS:
            yield _counts(source, slot, rows)

    def days(self, source: int, codes: Floats, days: Floats) -> Iterator[_Output]:
        """The levels are those of `DateParts`. A usual day has the median bin of the days around it."""
        slot, slots, around = slots_of(codes, len(days)), len(days) + 2, days_around(days)
        means = self._means(source, slot, slots) if self.coding == "means" else ()
        for output in *means, _counts(source, slot, np.bincount(slot, minlength=slots)):
            own, missing = output.table[:-2], output.table[-2]
            yield replace(output, table=np.r_[own, np.median(own[around], axis=1), missing, np.median(own) // 1])

    def _ordered(self, source: int, slot: Ints, rows: Ints, targets: list[Floats]) -> Iterator[_Output]:
        mass = np.bincount(slot, self.weight, len(rows))
        trusted = (rows >= SMOOTHING_ROWS) | (np.count_nonzero(rows) * SMOOTHING_ROWS <= len(slot) / 2)
        trusted |= np.count_nonzero(rows) == 2
        for target in targets:
            lift = np.bincount(slot, self.weight * (target - np.average(target, weights=self.weight)), len(rows))
            means = np.where(trusted, lift / (mass + SMOOTHING_ROWS), 0.0)
            if np.count_nonzero(rows) == 2 and not means.any():  # Levels with equal means may yet interact.
                means[rows.argmax()] = 1.0
            yield _Output(source, np.unique(means, return_inverse=True)[1].astype(np.float64), is_lookup=True)

    def _means(self, source: int, slot: Ints, slots: int) -> Iterator[_Output]:
        for target in self.targets:
            means = level_means(slot, slots, target, self.weight, self.inner)
            if means.evidence > LEAST_EVIDENCE:
                edges = _edges(means.of_row)
                table = np.searchsorted(edges, means.of_slot).astype(np.float64)
                yield _Output(source, table, is_lookup=True, fitted=np.searchsorted(edges, means.of_row))


def _counts(source: int, slot: Ints, rows: Ints) -> _Output:
    """An unseen level falls in with the rarest."""
    return _Output(source, np.searchsorted(_edges(rows[slot].astype(np.float64)), rows).astype(np.float64), True)


def _number(source: int, values: Floats) -> Iterator[_Output]:
    if len(known := values[~np.isnan(values)]):
        yield _Output(source, _edges(known))


def _text(
    data: Dataset, column: int, first: int, loss: Loss, seed: int, targets: list[Floats]
) -> tuple[TextParts, list[_Output]]:
    """The words' effects come from an additive model of all columns, so that they do not repeat what others say."""
    additive = cross_fitted(data, loss, seed)
    words, weights = next(
        (term, own)
        for term, own in additive.model.weighted_terms()
        if isinstance(term, Words) and term.column == column
    )
    matrix = words.matrix(data.X)
    held, centred = (matrix > 0).astype(np.float64), np.column_stack([target - target.mean() for target in targets])
    evidence = np.square(held.T @ centred).sum(axis=1) / (held.sum(axis=0) + WORD_SMOOTHING_ROWS)
    text = TextParts(column, words, weights, np.sort(np.argsort(-evidence, kind="stable")[:FLAGGED_WORDS]))
    outputs = []
    for source, effect in enumerate(additive.word_effects[column].T, first):
        edges = _edges(effect)
        outputs.append(_Output(source, edges, fitted=np.searchsorted(edges, effect)))
    outputs += _number(first + len(outputs), np.diff(matrix.indptr).astype(np.float64))
    return text, outputs + [_Output(j, np.array([0.5])) for j in range(first + len(outputs), first + text.width)]


def _edges(values: Floats) -> Floats:
    """Between distinct values, at the quantiles where there are too many."""
    if len(values) > EDGE_SAMPLE_ROWS:  # At random, since every so-many-th row would miss values that come in turn.
        values = values[np.sort(np.random.default_rng(0).integers(len(values), size=EDGE_SAMPLE_ROWS))]
    distinct, counts = np.unique(values, return_counts=True)
    cuts = np.arange(len(distinct) - 1)
    if len(distinct) > MISSING_BIN:
        cuts = np.unique(np.searchsorted(np.cumsum(counts), np.arange(1, MISSING_BIN) / MISSING_BIN * counts.sum()))
        cuts = cuts[cuts < len(distinct) - 1]
    return distinct[cuts] / 2 + distinct[cuts + 1] / 2
