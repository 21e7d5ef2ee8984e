"""A series that was split at random, so that each validation row has its neighbours in time among the training rows."""

from collections.abc import Collection, Iterator
from contextlib import suppress

import numpy as np
from scipy.stats import rankdata

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.data.intake.side import Side
from foldwise.data.keys import names_a_birth, names_a_time

# The correlation between neighbours in time, of what the other columns leave unexplained, and its standard errors.
LEAST_CORRELATION, LEAST_ERRORS = 0.25, 5.0
# Numbers named as time need more distinct values than dates: a few years are more often a trait than a sequence.
LEAST_DATES, LEAST_STEPS = 8, 20
SAMPLE_ROWS = 20_000
MOST_COLUMNS, MOST_CATEGORIES, MOST_TIMES = 100, 8, 5
ROWS_A_TERM = 10


def find_ignored_time(train: Side, taken: Collection[str]) -> list[Finding]:
    """The column of times along which neighbours share most. Those in `taken` have a role, and are not looked at."""
    data, rng = train.data, np.random.default_rng(0)
    # Shuffled, so that rows of one time are not neighbours by the order of the file.
    rows = rng.permutation(len(data))[:SAMPLE_ROWS]
    times = dict(_times(train, taken, rows))
    if not times:
        return [Finding("time_ignored", "not_applicable", None, say("traps.no_times"))]
    series = _categories(data, rows)
    residual = _unexplained(data, rows, times, series)
    correlation, name = max(
        (_between_neighbours(residual, time, each), name)
        for name, time in list(times.items())[:MOST_TIMES]
        for each in (np.zeros(len(rows), np.int64), *series)
    )
    if correlation < LEAST_CORRELATION:
        return [Finding("time_ignored", "passed", None, say("traps.no_series"))]
    evidence = {"column": name, "correlation": correlation}
    return [Finding("time_ignored", "flagged", name, say("traps.time_ignored", **evidence), evidence)]


def _times(train: Side, taken: Collection[str], rows: Ints) -> Iterator[tuple[str, Floats]]:
    """Dates, and evenly spaced numbers named as time. Dropping such a column does not make the rows independent."""
    features = {feature.name: (j, feature.kind) for j, feature in enumerate(train.data.schema.features)}
    for name in train.table.names:
        if name in taken or names_a_birth(name):
            continue
        if name in features:
            j, kind = features[name]
        else:
            j, kind = -1, "category"
            with suppress(InputError):  # A column that the model does not use may hold anything.
                kind = train.table.take(rows[:200]).kind(name)
        if kind == "date" or (kind == "number" and names_a_time(name)):
            with suppress(InputError):
                time = train.table.times(name)[rows] if j < 0 else train.data.X[rows, j]
                if _is_sequence(np.unique(time[~np.isnan(time)]), kind == "date"):
                    yield name, time


def _is_sequence(distinct: Floats, are_dates: bool) -> bool:
    if are_dates or len(distinct) < LEAST_STEPS:
        return are_dates and len(distinct) >= LEAST_DATES
    steps = np.diff(distinct)
    # Unix seconds are times however they are spaced.
    return bool(distinct[0] > 9e8 or np.isclose(steps, np.median(steps), rtol=0.05).mean() > 0.6)


def _categories(data: Dataset, rows: Ints) -> list[Ints]:
    """The columns that may tell one series from another, such as the shop."""
    columns = [j for j, f in enumerate(data.schema.features) if f.levels or _may_be_a_key(f.name, data.X[rows, j])]
    codes = [np.unique(data.X[rows, j], return_inverse=True)[1] for j in columns[:MOST_COLUMNS]]
    codes = [each for each in codes if 0 < each.max() < len(rows) / 4]
    return sorted(codes, key=lambda each: -each.max())[:MOST_CATEGORIES]


def _may_be_a_key(name: str, values: Floats) -> bool:
    """Whole numbers with about as many rows each, as the shops of a panel have."""
    if names_a_time(name) or not (values == np.round(values)).all():
        return False
    counts = np.unique(values, return_counts=True)[1]
    return bool(len(counts) > 2 and counts.std() < 0.3 * counts.mean())


def _unexplained(data: Dataset, rows: Ints, times: Collection[str], categories: list[Ints]) -> Floats:
    """What the other columns' additive effects leave of the target, as ranks, or of the commonest class."""
    y = data.y[rows]
    y = (y == np.bincount(y.astype(np.int64)).argmax()).astype(np.float64) if data.n_classes else y
    numeric = [j for j, f in enumerate(data.schema.features) if f.kind == "number" and f.name not in times]
    X = data.X[np.ix_(rows, np.array(numeric[: min(MOST_COLUMNS, len(rows) // ROWS_A_TERM)], np.int64))]
    known = ~np.isnan(X)
    X = np.where(known, X - np.nansum(X, axis=0) / np.maximum(known.sum(axis=0), 1), 0)
    X /= np.maximum(np.abs(X).max(axis=0), np.finfo(float).tiny)
    solver, residual = np.linalg.pinv(X.T @ X, hermitian=True), y - y.mean()
    for _ in range(4):
        residual = residual - X @ (solver @ (X.T @ residual))
        for codes in categories:
            residual = residual - (np.bincount(codes, residual) / np.bincount(codes))[codes]
    if residual.std() <= 1e-6 * y.std():
        return np.zeros(len(y))
    # Within a class, ranks would follow the features and not the outcome.
    return np.asarray(residual if data.n_classes else rankdata(residual) - (len(y) + 1) / 2)


def _between_neighbours(residual: Floats, time: Floats, series: Ints) -> float:
    """The correlation between successive rows of a series, or 0 where chance could give it."""
    order = np.lexsort((time, series))
    order = order[~np.isnan(time[order])]
    paired = series[order[1:]] == series[order[:-1]]
    first, second = residual[order[:-1]][paired], residual[order[1:]][paired]
    if len(first) < 2 or not (first.std() and second.std()):
        return 0.0
    correlation = float(np.corrcoef(first, second)[0, 1])
    return correlation if correlation * np.sqrt(len(first)) >= LEAST_ERRORS else 0.0
