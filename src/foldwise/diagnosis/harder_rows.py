"""Under a time column, later rows may simply be harder. That widens the gap between validation and training."""

import math

import numpy as np

from foldwise.diagnosis.evidence import Evidence

LEAST_FOLDS = 3


def drift_of(evidence: Evidence) -> float:
    """How much of any model's gap is there without overfitting, as a loss. NaN without a time column.

    The trivial predictor cannot overfit, so its own gap is drift. A strong signal makes that figure noisy, so the rise
    of the best model's loss from fold to fold counts too: more rows would make an overfitting model's loss fall.
    """
    if evidence.data.time is None:
        return math.nan
    trivial_gap = evidence.scorer.metric.as_loss(evidence.trivial.cv - evidence.trivial.train)
    return float(np.nanmax([0.0, trivial_gap, _rise(evidence)]))


def _rise(evidence: Evidence) -> float:
    """The trend of the best model's loss, over the usual distance from a fold's training to its validation rows."""
    assert evidence.data.time is not None
    losses = evidence.scorer.metric.as_loss(np.array(evidence.entries[evidence.best].candidate.folds))
    if np.count_nonzero(defined := np.isfinite(losses)) < LEAST_FOLDS:
        return math.nan
    rank = np.argsort(np.argsort(evidence.data.time, kind="stable"))
    trained, validated = np.array([(rank[f.train].mean(), rank[f.validation].mean()) for f in evidence.folds]).T
    return float(np.polyfit(validated[defined], losses[defined], 1)[0] * np.mean(validated - trained))
