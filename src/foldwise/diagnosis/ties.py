"""Whether a candidate is as good as the best, by a paired test on out-of-fold rows."""

import math
from dataclasses import dataclass

from foldwise.core.results.selection import Standing
from foldwise.diagnosis.evidence import Evidence
from foldwise.search.leads import LEAST_LEAD, PairedRows, error_in

# A candidate is tied only if the rows rule out that it has this much more error than the best.
TIE_MARGIN = 0.05
# A paired standard error is at most the sum of the two own ones. So many times that sum settles the matter.
SETTLING_ERRORS = 3.0
# A difference under this share of the trivial predictor's error is rounding.
ROUNDING = 1e-9


@dataclass(frozen=True)
class Tie:
    """`se` is that of the difference from the best, or 0 where it could decide nothing."""

    standing: Standing
    se: float = 0.0


def paired_rows(evidence: Evidence, position: int) -> PairedRows:
    """An entry's out-of-fold predictions, to hold others against."""
    data, rows = evidence.data, evidence.folds.validation_rows
    sample = evidence.scorer.sample(data, rows, evidence.out_of_fold(position))
    return PairedRows(evidence.scorer.metric, sample, rows, None if data.time is None else data.time[rows])


def rounding(evidence: Evidence) -> float:
    """The least difference in the metric that means anything."""
    error = error_in(evidence.scorer.metric, evidence.trivial.cv)
    return ROUNDING * error if math.isfinite(error) else 0.0


def tie_with_best(evidence: Evidence, best_rows: PairedRows, position: int) -> Tie:
    """The rows are read only where the scores leave a doubt, which on a large table is seldom."""
    metric, best, other = best_rows.metric, *(evidence.entries[at].candidate for at in (evidence.best, position))
    gap, error = float(metric.as_loss(other.cv - best.cv)), error_in(metric, best.cv)
    doubt = SETTLING_ERRORS * (best.se + other.se)
    if position == evidence.best or (gap <= rounding(evidence) and error <= rounding(evidence)):
        return Tie("tied")
    if gap > doubt and gap >= LEAST_LEAD * error:
        return Tie("behind")
    if gap < LEAST_LEAD * error and gap + doubt <= TIE_MARGIN * error:
        return Tie("tied")
    lead = best_rows.lead(evidence.out_of_fold(position), scores=(best.cv, other.cv))
    if lead.is_real and gap > 0:
        return Tie("behind", lead.difference_se)
    close = -lead.gain.low <= TIE_MARGIN
    return Tie("tied" if close else "too_noisy", lead.difference_se if math.isfinite(lead.difference_se) else 0.0)
