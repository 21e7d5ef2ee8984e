"""Columns that give the answer away. Only training rows are read."""

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.findings import Finding
from foldwise.core.tasks import Task
from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.workflows.select.checks.sums import find_sums

# Honest columns stay under these: the best of the Wisconsin breast-cancer table separates 0.85, and of iris 0.93.
# For a regression the strength is the share of variance explained.
LEAST_STRENGTH = {Task.BINARY: 0.9, Task.MULTICLASS: 0.96, Task.REGRESSION: 0.98}
# Of the rows with a missing value from the others, by the target alone.
MISSING_SEPARATION = 0.96
# With fewer rows on either side, chance separates them too often.
LEAST_ROWS = 10
SAMPLE_ROWS = 20_000
BINS = 32


def find_leaks(data: Dataset) -> list[Finding]:
    """A finding for each column that, alone or by its missingness, nearly determines the target; or a sum."""
    rows = _sample(data)
    y = data.y[rows]
    if len(y) < 2 * LEAST_ROWS:
        return [Finding("leak", "not_applicable", None, say("checks.leak_few_rows"))]
    limit = LEAST_STRENGTH[data.task]
    findings = []
    for j, feature in enumerate(data.schema.features):
        column = data.X[rows, j]
        through, strength = "missingness", _missingness(np.isnan(column), y, data.n_classes)
        if strength < (limit if data.task.has_positive else MISSING_SEPARATION):
            through, strength = "values", _strength(column, feature.kind in ("category", "text"), y, data.n_classes)
            if strength < limit:
                continue
        message = say(f"checks.leak_{through}", column=feature.name, strength=strength)
        findings.append(Finding("leak", "flagged", feature.name, message, {"through": through, "strength": strength}))
    return findings or find_sums(data) or [Finding("leak", "passed", None, say("checks.no_leak"))]


def _sample(data: Dataset) -> Ints:
    """Shuffled, with a share for each class so that a rare one is not sampled away."""
    rows = np.random.default_rng(0).permutation(len(data))
    if not data.n_classes:
        return rows[:SAMPLE_ROWS]
    by_class = [rows[data.y[rows] == k][: SAMPLE_ROWS // data.n_classes] for k in range(data.n_classes)]
    return np.concatenate(by_class)


def _strength(column: Floats, is_category: bool, y: Floats, n_classes: int) -> float:
    """From 0 for an unrelated column to 1 for one that determines the target."""
    known = ~np.isnan(column)
    if np.count_nonzero(known) < LEAST_ROWS:
        return 0.0
    cells = column if is_category else np.searchsorted(np.quantile(column[known], np.arange(1, BINS) / BINS), column)
    cells = np.unique(np.where(known, cells, -2), return_inverse=True)[1]
    if n_classes:
        by_cell = _balanced_recall_gain(cells, y.astype(np.int64), n_classes)
        return max(by_cell, _separation(column, y == 1)) if n_classes == 2 and not is_category else by_cell
    if is_category:
        return _explained_by_cell(cells, y)
    # Only a monotone copy counts: a curve that one column draws with little noise is what regression is for.
    x, y = column[known], y[known]
    return float(known.mean() >= 0.5) * max(_squared_correlation(x, y), _squared_correlation(_ranks(x), _ranks(y)))


def _missingness(missing: np.ndarray, y: Floats, n_classes: int) -> float:
    if min(np.count_nonzero(missing), np.count_nonzero(~missing)) < LEAST_ROWS:
        return 0.0
    if not n_classes:
        return _separation(y, missing)
    return max(_separation(missing.astype(np.float64), y == k) for k in range(n_classes))


def _separation(values: Floats, side: np.ndarray) -> float:
    """The largest gap between the two sides' distributions: KS, with missing values last."""
    if min(np.count_nonzero(side), np.count_nonzero(~side)) < LEAST_ROWS:
        return 0.0
    cell = np.unique(values, return_inverse=True)[1]
    return float(np.abs(np.bincount(cell, side / side.sum() - ~side / (~side).sum()).cumsum()).max())


def _balanced_recall_gain(cells: Ints, y: Ints, n_classes: int) -> float:
    """Each row is given the likeliest class of the other rows in its cell, so that no cell can learn a row by heart."""
    sizes = np.bincount(y, minlength=n_classes)
    counted = np.flatnonzero(sizes >= LEAST_ROWS)
    if len(counted) < 2:
        return 0.0
    counts = np.bincount(cells * n_classes + y, minlength=(cells.max() + 1) * n_classes).reshape(-1, n_classes)
    shares = counts / np.maximum(sizes, 1)
    top = np.partition(shares, -2, axis=1)[:, -2:]
    rival = np.where(shares[cells, y] == top[cells, 1], top[cells, 0], top[cells, 1])
    recall = np.bincount(y, (counts[cells, y] - 1) / sizes[y] > rival, n_classes)[counted] / sizes[counted]
    return float((recall.mean() - 1 / len(counted)) / (1 - 1 / len(counted)))


def _explained_by_cell(cells: Ints, y: Floats) -> float:
    centred = y - y.mean()
    others = (np.bincount(cells, centred)[cells] - centred) / np.maximum(np.bincount(cells)[cells] - 1, 1)
    return float(1 - np.mean((centred - others) ** 2) / max(centred.var(), np.finfo(float).tiny))


def _ranks(values: Floats) -> Floats:
    _, cell, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[cell])


def _squared_correlation(x: Floats, y: Floats) -> float:
    if np.ptp(x) == 0 or np.ptp(y) == 0:
        return 0.0
    return float(np.corrcoef((x - x[0]) / np.ptp(x), (y - y[0]) / np.ptp(y))[0, 1] ** 2)
