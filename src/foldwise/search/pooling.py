"""From scores on folds to a candidate's `cv` and `se`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Folds
from foldwise.models.scorer import Scorer


@dataclass(frozen=True)
class Pooled:
    """`folds` holds each fold's value, NaN where the metric is undefined."""

    cv: float
    se: float
    folds: Floats


def fold_weights(data: Dataset, folds: Folds) -> Floats:
    """Each fold's validation rows, or their weight."""
    if data.weight is None:
        return np.diff(folds.bounds).astype(np.float64)
    return np.add.reduceat(data.weight[folds.validation_rows], folds.bounds[:-1])


def fold_scores(scorer: Scorer, data: Dataset, folds: Folds, out_of_fold: Floats) -> Floats:
    """The metric in each fold, from predictions for `folds.validation_rows`."""
    spans = zip(folds.bounds[:-1], folds.bounds[1:], strict=True)
    return np.array([scorer(data, folds.validation_rows[start:end], out_of_fold[start:end]) for start, end in spans])


def pool(
    scorer: Scorer,
    data: Dataset,
    folds: Folds,
    fold_values: Floats,
    out_of_fold: Callable[[], Floats],
    decided: Ints | None = None,
) -> Pooled:
    """Row means are taken over all out-of-fold rows, and other metrics over the folds in which they are defined.

    `out_of_fold` is called only where the fold values do not suffice. `decided` are those rows' classes, if the model
    has a way of its own to decide.
    """
    if folds.scheme == "loo" or len(folds) == 1:
        return _over_rows(scorer, data, folds, out_of_fold(), decided)
    defined = ~np.isnan(fold_values)
    weights = fold_weights(data, folds)
    if scorer.metric.over_repeats:
        spans = np.split(np.arange(len(folds.validation_rows)), folds.repeats)
        predictions = out_of_fold()
        centres = np.array([scorer(data, folds.validation_rows[span], predictions[span]) for span in spans])
        cv = float(scorer.metric.over_repeats(centres))
    elif not defined.any():
        return Pooled(math.nan, math.nan, fold_values)
    else:
        share = np.where(defined, weights if scorer.metric.rows else 1.0, 0.0)
        cv = float(np.nansum(share * fold_values) / share.sum())
        with np.errstate(invalid="ignore"):
            by_repeat = np.nan_to_num(share * fold_values).reshape(folds.repeats, -1).sum(axis=1)
            centres = by_repeat / share.reshape(folds.repeats, -1).sum(axis=1)
    parts = zip(np.split(fold_values, folds.repeats), np.split(weights, folds.repeats), centres, strict=True)
    squares = [square for part in parts if not math.isnan(square := _squared_se(*part))]
    return Pooled(cv, math.sqrt(np.mean(squares)) if squares else math.nan, fold_values)


def _squared_se(values: Floats, weights: Floats, centre: float) -> float:
    defined = ~np.isnan(values)
    if (count := int(defined.sum())) < 2:
        return math.nan
    return float(np.average((values[defined] - centre) ** 2, weights=weights[defined])) / (count - 1)


def _over_rows(scorer: Scorer, data: Dataset, folds: Folds, predictions: Floats, decided: Ints | None) -> Pooled:
    """Leave-one-out and hold-out, where the rows stand in for folds."""
    from foldwise.metrics.inference import standard_error

    sample = replace(scorer.sample(data, folds.validation_rows, predictions), decided=decided)
    cv, rows = scorer.metric.value(sample), scorer.metric.row_values(sample)
    values = np.array([cv]) if len(folds) == 1 else np.full(len(folds), np.nan) if rows is None else rows
    if math.isnan(cv):
        return Pooled(cv, math.nan, values)
    if rows is None or (len(folds) == 1 and (sample.group is not None or sample.weight is not None)):
        return Pooled(cv, standard_error(scorer.metric, sample), values)
    weights = np.ones(len(rows)) if sample.weight is None else sample.weight
    return Pooled(cv, math.sqrt(_squared_se(rows, weights, cv)), values)
