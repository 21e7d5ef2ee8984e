"""A target that a few columns add up to, or multiply to: a total beside its own parts."""

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.findings import Finding
from foldwise.core.words import say
from foldwise.data.dataset import Dataset

MOST_PARTS = 12
MOST_STEPS = 25
ROWS_A_STEP = 5
SAMPLE_ROWS = 2000
LEAST_ROWS, LEAST_DISTINCT = 20, 5
# The sum need hold in only this share of the rows, since real totals are mistyped and corrected.
HOLDING_SHARE = 0.9
# The share of the target's variance that may be left: by a plain sum of rounded parts, and by any other formula.
PLAIN_SUM_LEFT, FORMULA_LEFT = 1e-3, 1e-5
WEIGHT_TOLERANCE = 0.02


def find_sums(data: Dataset) -> list[Finding]:
    """One finding, if there is such a formula of two columns or more. Only training rows are read."""
    numeric = np.flatnonzero([feature.kind in ("number", "date") for feature in data.schema.features])
    if data.n_classes or len(numeric) < 2 or len(data) < LEAST_ROWS:
        return []
    rows = np.random.default_rng(0).permutation(len(data))[: max(200, min(SAMPLE_ROWS, 1_000_000 // len(numeric)))]
    X, y = data.X[np.ix_(rows, numeric)], data.y[rows]
    names = np.array([feature.name for feature in data.schema.features], object)[numeric]
    # A blank part adds nothing.
    attempts = [("sum", np.nan_to_num(X), y, names)]
    if (positive := y > 0).sum() >= LEAST_ROWS and (factors := (X[positive] > 0).all(axis=0)).sum() > 1:
        attempts.append(("product", np.log(X[np.ix_(positive, factors)]), np.log(y[positive]), names[factors]))
    for through, terms, total, known in attempts:
        with np.errstate(over="ignore", invalid="ignore"):
            found = _formula(terms, total, PLAIN_SUM_LEFT if through == "sum" else FORMULA_LEFT)
        if found:
            parts, weights, left = found
            columns = known[parts].tolist()
            message = say(f"traps.leak_{through}", formula=_written(columns, weights, through == "sum"))
            evidence = {"through": through, "strength": 1 - left, "columns": columns, "weights": weights.tolist()}
            return [Finding("leak", "flagged", columns[0], message, evidence)]
    return []


def _formula(X: Floats, y: Floats, plain_left: float) -> tuple[Ints, Floats, float] | None:
    """The columns, the largest part first, their weights, and the share of variance left."""
    kept = np.arange(len(y))
    for _ in range(4):
        if len(np.unique(y[kept])) < LEAST_DISTINCT or not np.isfinite(y.var()):
            return None
        parts = _forward(X[kept], y[kept])
        weights, residual = _fit(X[:, parts], y, kept)
        left = float(residual[kept].var() / y[kept].var())
        if left <= 1e-20 or left > 0.5:
            break
        fitted, kept = kept, np.argsort(np.abs(residual - np.median(residual)))[: int(HOLDING_SHARE * len(y))]
    else:
        kept = fitted
    if left > plain_left:
        return None
    sizes = np.abs(weights) * X[np.ix_(kept, parts)].std(axis=0) / y[kept].std()
    parts = parts[np.argsort(-sizes)]
    # The fewest that will do, since further columns only fit the rounding.
    for count in range(1, min(len(parts), MOST_PARTS) + 1):
        weights, residual = _fit(X[:, parts[:count]], y, kept)
        left = float(residual[kept].var() / y[kept].var())
        is_plain = count > 1 and (np.abs(np.abs(weights) - 1) <= WEIGHT_TOLERANCE).all()
        if left <= (plain_left if is_plain else FORMULA_LEFT):
            return (parts[:count], np.round(weights) if is_plain else weights, left) if count > 1 else None
    return None


def _forward(X: Floats, y: Floats) -> Ints:
    """Columns in turn, each the one that explains most of what those before it leave."""
    X, y = X - X.mean(axis=0), y - y.mean()
    X = np.nan_to_num(X / np.maximum(np.linalg.norm(X, axis=0), np.finfo(float).tiny))
    chosen: list[int] = []
    done = 1e-20 * (y @ y)
    while len(chosen) < min(MOST_STEPS, len(y) // ROWS_A_STEP) and y @ y > done:
        norms = np.einsum("ij,ij->j", X, X)
        gains = np.where(norms > 1e-12, (y @ X) ** 2 / np.maximum(norms, 1e-12), 0)
        if not gains.any():
            break
        chosen.append(best := int(gains.argmax()))
        unit = X[:, best] / np.sqrt(norms[best])
        X, y = X - np.outer(unit, unit @ X), y - unit * (unit @ y)
    return np.array(chosen, np.int64)


def _fit(X: Floats, y: Floats, kept: Ints) -> tuple[Floats, Floats]:
    """Least squares on the rows `kept`, and every row's residual."""
    X, y = X - X[kept].mean(axis=0), y - y[kept].mean()
    scale = np.maximum(X[kept].std(axis=0), np.finfo(float).tiny)
    weights = np.linalg.lstsq(X[kept] / scale, y[kept])[0] / scale
    return weights, y - X @ weights


def _written(columns: list[str], weights: Floats, is_sum: bool) -> str:
    """
    >>> _written(["cost", "price"], np.array([-1, 1.2]), True), _written(["kg", "m"], np.array([1, -2.0]), False)
    ('1.2 "price" - "cost"', '"kg" / "m"^2')
    """
    text = ""
    for name, weight in sorted(zip(columns, weights, strict=True), key=lambda pair: pair[1] < 0):
        size = f"{abs(weight):.3g}"
        term = f'"{name}"' if size == "1" else f'{size} "{name}"' if is_sum else f'"{name}"^{size}'
        text += f" {('+-' if is_sum else '*/')[int(weight < 0)]} {term}"
    return text[3:] if text[1] in "+*" else text[1:] if is_sum else "1" + text
