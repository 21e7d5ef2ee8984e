"""What in the rows can make a split misleading: duplicates across it, rare classes, and levels on one side only."""

import numpy as np
from numpy.typing import NDArray

from foldwise.core.arrays import Ints
from foldwise.core.findings import Finding
from foldwise.core.words import listing, say
from foldwise.data.dataset import Dataset
from foldwise.data.intake.target import Target
from foldwise.data.splits.folds import Folds
from foldwise.data.texts import cells_of, texts_of

# Real tables repeat a few rows, as when a customer buys the same thing twice.
DUPLICATE_SHARE = 0.05
LEAST_DUPLICATES = 3
# Tables of a few discrete columns repeat rows by nature, so duplicates must be this many times what chance gives.
DUPLICATES_OVER_CHANCE = 20
RARE_CLASS_ROWS = 10
LISTED_LEVELS = 20
HASH_BLOCK_ROWS = 8192


def find_duplicates(train: Dataset, test: Dataset | None, folds: Folds) -> list[Finding]:
    """Rows, target included, that also stand on the other side of a split, where they are learnt by heart."""
    parts = [train] if test is None else [train, test]
    side = np.concatenate([folds.block[0], np.full(len(test or ()), folds.count)])
    hashes = np.concatenate([_row_hashes(part) for part in parts])
    crossing = _crossing(hashes, side)
    in_test = int(crossing[len(train) :].sum())
    share = max(crossing.mean(), in_test / len(test) if test and in_test >= LEAST_DUPLICATES else 0.0)
    evidence = {"rows": int(crossing.sum()), "test_rows": in_test}
    if share >= DUPLICATE_SHARE and crossing.sum() >= LEAST_DUPLICATES:
        rng = np.random.default_rng(0)
        by_chance = _crossing(np.concatenate([_row_hashes(part, rng) for part in parts]), side).sum()
        if crossing.sum() > DUPLICATES_OVER_CHANCE * by_chance:
            return [Finding("duplicate_rows", "flagged", None, say("checks.duplicates", **evidence), evidence)]
    return [Finding("duplicate_rows", "passed", None, say("checks.no_duplicates"), evidence)]


def _row_hashes(data: Dataset, shuffler: np.random.Generator | None = None) -> NDArray[np.uint64]:
    """With a `shuffler`, of rows whose columns were shuffled apart."""
    keys = np.random.default_rng(1).integers(2**63, size=data.X.shape[1] + 1, dtype=np.uint64) * np.uint64(2) + 1
    hashes = []
    for start in range(0, len(data), HASH_BLOCK_ROWS):
        span = slice(start, start + HASH_BLOCK_ROWS)
        block = np.column_stack([np.asarray(data.X[span]), data.y[span]])
        for column in texts_of(data.X):  # A text's code holds only within its own side.
            block[:, column] = cells_of(data.X[span], column).hash().to_numpy()
        block = block if shuffler is None else shuffler.permuted(block, axis=0)
        bits = np.where(np.isnan(block), np.nan, block + 0.0).view(np.uint64)
        mixed = (bits ^ (bits >> np.uint64(32))) * keys
        hashes.append(((mixed ^ (mixed >> np.uint64(29))) * keys).sum(axis=1))
    return np.concatenate(hashes)


def _crossing(hashes: NDArray[np.uint64], side: Ints) -> NDArray[np.bool_]:
    _, first, twin = np.unique(hashes, return_index=True, return_inverse=True)
    return np.asarray(np.bincount(twin, side != side[first][twin])[twin] > 0)


def find_rare_classes(data: Dataset, folds: Folds, target: Target) -> list[Finding]:
    """Classes with too few rows to learn or to score, or that some fold's training rows lack."""
    if not data.n_classes:
        return [Finding("rare_class", "not_applicable", None, say("checks.no_classes"))]
    y = data.y.astype(np.int64)
    sizes = np.bincount(y, minlength=data.n_classes)
    lacking = folds.untrained(y, data.n_classes)
    least = RARE_CLASS_ROWS if folds.scheme == "loo" else max(RARE_CLASS_ROWS, folds.count)
    names = target.classes[::-1] if target.positive == 0 else target.classes
    findings = [
        Finding(
            "rare_class",
            "flagged",
            names[k],
            say("checks.class_missing" if lacking[k] else "checks.class_rare", label=names[k], rows=int(sizes[k])),
            {"rows": int(sizes[k]), "missing_from_a_fold": bool(lacking[k])},
        )
        for k in np.flatnonzero((sizes < least) | lacking)
    ]
    return findings or [Finding("rare_class", "passed", None, say("checks.no_rare_class"))]


def find_fold_levels(data: Dataset, folds: Folds, reported: set[str | None]) -> list[Finding]:
    """Levels that some fold validates without having trained on them, in columns not yet `reported`."""
    found: dict[str, list[str]] = {}
    for j, feature in enumerate(data.schema.features):
        if feature.levels and feature.name not in reported:
            codes = np.nan_to_num(data.X[:, j], nan=len(feature.levels)).astype(np.int64)
            absent = folds.untrained(codes, len(feature.levels) + 1)[:-1]
            if absent.any():
                found[feature.name] = [feature.levels[k] for k in np.flatnonzero(absent)[:LISTED_LEVELS]]
    if not found:
        return []
    first = next(iter(found))
    message = say("checks.fold_levels", columns=listing(found, 4), level=found[first][0])
    return [Finding("unseen_level", "flagged", first if len(found) == 1 else None, message, {"columns": found})]
