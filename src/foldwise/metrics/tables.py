"""Whole curves and tables, as public functions. Their arguments are those of `auc`, or of `accuracy`."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from foldwise.core.errors import InputError, UndefinedMetricWarning
from foldwise.core.results.scores import Confusion
from foldwise.core.words import say
from foldwise.metrics.inputs import Given, checked_sample
from foldwise.metrics.ranking import curves
from foldwise.metrics.ranking.curves import Curve
from foldwise.metrics.ranking.outline import band_marks, cell_of
from foldwise.metrics.ranking.sweep import Sweep, joined, map_sweeps, ranked_rows
from foldwise.metrics.registry import METRICS
from foldwise.metrics.sample import Sample
from foldwise.metrics.settings import checked_setting
from foldwise.metrics.summaries import slot_totals


def _swept(name: str, given: Given, needs_negatives: bool = True) -> tuple[Sweep, Sample]:
    sample, _ = checked_sample(METRICS["average_precision"], given)
    sweep = joined(map_sweeps(lambda piece: piece, ranked_rows(sample)))
    if name and (sweep.positives == 0 or (needs_negatives and sweep.negatives == 0)):
        message = say("metrics.is_undefined", name=name, reason=say("metrics.undefined.one_class"))
        warnings.warn(message, UndefinedMetricWarning, stacklevel=3)
    return sweep, sample


def roc_curve(
    truth: ArrayLike,
    score: ArrayLike,
    *,
    weight: ArrayLike | None = None,
    positive: object = None,
    lower_is_positive: bool = False,
) -> Curve:
    """Arrays `threshold`, `fpr` and `tpr`: (0, 0), and then a point for each distinct score.

    >>> roc_curve([0, 1, 1], [0.2, 0.2, 0.9])["tpr"]
    array([0. , 0.5, 1. ])
    """
    return curves.roc_points(*_swept("roc_curve", Given(truth, score, weight, positive, None, lower_is_positive)))


def ks_curve(
    truth: ArrayLike,
    score: ArrayLike,
    *,
    weight: ArrayLike | None = None,
    positive: object = None,
    lower_is_positive: bool = False,
) -> Curve:
    """The ROC curve with `depth`, the share of rows at each threshold or beyond.

    >>> ks_curve([0, 1, 1, 0], [0.2, 0.2, 0.9, 0.1])["depth"]
    array([0.  , 0.25, 0.75, 1.  ])
    """
    return curves.ks_points(*_swept("ks_curve", Given(truth, score, weight, positive, None, lower_is_positive)))


def pr_curve(
    truth: ArrayLike,
    score: ArrayLike,
    *,
    weight: ArrayLike | None = None,
    positive: object = None,
    lower_is_positive: bool = False,
) -> Curve:
    """Arrays `threshold`, `recall` and `precision`, with a point for each distinct score.

    >>> pr_curve([0, 1, 0, 1], [0.2, 0.2, 0.2, 0.9])["precision"]
    array([1. , 0.5])
    """
    return curves.pr_points(*_swept("pr_curve", Given(truth, score, weight, positive, None, lower_is_positive), False))


def gains_table(
    truth: ArrayLike,
    score: ArrayLike,
    bins: int = 10,
    *,
    weight: ArrayLike | None = None,
    positive: object = None,
    lower_is_positive: bool = False,
) -> Curve:
    """Arrays `depth`, `gain`, `capture` and `lift`, and each band's `rows`, `positives`, `rate` and scores.

    >>> gains_table([1, 0, 0, 0], [0.9, 0.8, 0.2, 0.1], bins=2)["lift"]
    array([2., 1.])
    """
    swept = _swept("gains_table", Given(truth, score, weight, positive, None, lower_is_positive), False)
    bands = [vars(band) for band in curves.gains_bands(*swept, checked_setting("bins", bins))]
    return {name: np.array([band[name] for band in bands]) for name in bands[0]}


def calibration_curve(
    truth: ArrayLike,
    probability: ArrayLike,
    bins: int = 10,
    *,
    weight: ArrayLike | None = None,
    positive: object = None,
) -> Curve:
    """Arrays `predicted`, `observed` and `rows`, for bins of about equal weight. Equal scores share a bin.

    >>> calibration_curve([0, 1, 1, 1], [0.2, 0.2, 0.9, 0.9])["observed"]
    array([0.5, 1. ])
    """
    sweep, sample = _swept("", Given(truth, probability, weight, positive))
    if sample.prediction_form() != "probabilities":
        raise InputError(say("metrics.undefined.not_probabilities"))
    ends = curves.bin_ends(sweep, band_marks(checked_setting("bins", bins))[1])
    slot, count = cell_of(ends, sample.prediction), len(ends.thresholds)
    weights = np.ones(len(sample)) if sample.weight is None else sample.weight
    total, expected, seen, rows = (
        slot_totals(slot, count, terms, None)[::-1]
        for terms in (weights, weights * sample.prediction, weights * sample.y, None)
    )
    return {"predicted": expected / total, "observed": seen / total, "rows": rows}


def confusion_matrix(
    truth: ArrayLike,
    prediction: ArrayLike,
    *,
    weight: ArrayLike | None = None,
    positive: object = None,
    threshold: float | None = None,
    lower_is_positive: bool = False,
    classes: Sequence[Any] | None = None,
) -> Confusion:
    """The sorted `labels`, and `counts` with the truth in rows.

    >>> confusion_matrix(["a", "a", "b"], ["a", "b", "b"])
    Confusion(labels=['a', 'b'], counts=[[1.0, 1.0], [0.0, 1.0]])
    """
    given = Given(truth, prediction, weight, positive, classes, lower_is_positive, threshold)
    sample, known = checked_sample(METRICS["accuracy"], given)
    if reason := METRICS["accuracy"].obstacle(sample):
        raise InputError(reason)
    return known.confusion(curves.confusion_counts(sample))
