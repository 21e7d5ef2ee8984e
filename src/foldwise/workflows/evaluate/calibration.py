"""Do the probabilities mean what they say?"""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.metrics.inference.intervals import t_quantile, wilson
from foldwise.metrics.ranking.curves import Curve
from foldwise.workflows.evaluate.sketches import Sketch

# The chance that calibrated probabilities are called miscalibrated.
FALSE_ALARMS = 0.01
# A mean gap matters from two points, or from a tenth of the rarer outcome's share if that is less.
GAP_THAT_MATTERS = 0.02
SHARE_THAT_MATTERS = 0.1


@dataclass(frozen=True)
class Calibration:
    """The reliability curve, the weighted mean of its gaps, and whether they are both real and large.

    Gaps of both signs cancel in the overall rates, so `worst` holds the two rates of the bin that is most clearly off.
    """

    curve: Curve
    gap: float
    predicted: float
    observed: float
    miscalibrated: bool
    worst: tuple[float, float]


def _variance(by_block: Floats, weight: Floats) -> Floats:
    """The robust variance of each column's total, given each block's weight in it."""
    blocks = len(by_block)
    spread = by_block - weight * (by_block.sum(axis=0) / weight.sum(axis=0))
    variance: Floats = (spread**2).sum(axis=0) * blocks / max(blocks - 1, 1)
    return variance


def _is_real(gaps: Floats, weight: Floats, chance: Floats, predicted: Floats) -> bool:
    """Test each bin, their sum (a shift) and their trend (too sure, or too unsure), at a Bonferroni level."""
    if len(gaps) < 2:
        return False
    trend = np.sign(predicted - np.average(predicted, weights=weight.sum(axis=0)))
    variance = _variance(gaps, weight)
    sums = [*zip(gaps.sum(axis=0), variance, chance, strict=True)]
    for signs in (np.ones(len(trend)), trend):
        combined = (gaps * signs).sum(axis=1, keepdims=True)
        sums.append((combined.sum(), _variance(combined, weight.sum(axis=1, keepdims=True))[0], chance.sum()))
    quantile = t_quantile(len(gaps) - 1, FALSE_ALARMS / len(sums))
    # A bin with no positive shows no spread, so chance's own variance is the least allowed.
    return any(gap**2 > quantile**2 * max(seen, least) for gap, seen, least in sums)


def calibration_of(sketch: Sketch, plain: bool) -> Calibration:
    """From a sketch's sums. Where rows are not `plain`, a bin counts for the independent rows that it is worth."""
    used, sums = sketch.sums["bin_rows"] > 0, sketch.sums["calibration"]
    weight, expected, seen = sums[:, sums[0].any(axis=1)][:, :, used]
    total, rows = weight.sum(axis=0), sketch.sums["bin_rows"][used]
    predicted, observed = (np.clip(values.sum(axis=0) / total, 0.0, 1.0) for values in (expected, seen))
    worth = rows
    if not plain:
        with np.errstate(all="ignore"):
            worth = np.fmin(observed * (1 - observed) * total**2 / _variance(seen, weight), rows)
    low, high = np.transpose([wilson(share, max(count, 1.0)) for share, count in zip(observed, worth, strict=True)])
    gap, rate = (float(np.average(values, weights=total)) for values in (np.abs(observed - predicted), observed))
    matters = gap > min(GAP_THAT_MATTERS, SHARE_THAT_MATTERS * min(rate, 1 - rate))
    worst = int(np.argmax((observed - predicted) ** 2 * worth / (predicted * (1 - predicted) + 1 / rows)))
    return Calibration(
        {"predicted": predicted, "observed": observed, "low": low, "high": high, "rows": rows},
        gap,
        float(np.average(predicted, weights=total)),
        rate,
        matters and _is_real(seen - expected, weight, sketch.sums["chance"][used], predicted),
        (float(predicted[worst]), float(observed[worst])),
    )
