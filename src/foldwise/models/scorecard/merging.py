"""The best way to join a row of narrow bins into a few wide ones, found exactly by dynamic programming.

The best is the likeliest, less a price for each bin, among those whose bins are large enough and whose woe keeps a
shape: rising, falling or, where the rows clearly ask for it, turning once.
"""

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.models.scorecard.evidence import Outcomes, likelihood

# A turn must gain so much log-likelihood. validation/sim_scorecard.py checks how often a monotone column gets one.
TURN_PRICE = 4.0
# Neighbours whose woe differs by less are level.
LEVEL = 1e-9


def best_starts(counts: Floats, outcomes: Outcomes, least: float, price: float, direction: int = 0) -> Ints:
    """The narrow bins at which the second and later wide ones start.

    A wide bin holds `least` rows. With a `direction` of 1 the positives' rate must rise, and with -1 fall.
    """
    size = counts.shape[1]
    if size < 2:
        return np.empty(0, dtype=np.int64)
    sums = np.concatenate([np.zeros((2, 1)), counts.cumsum(axis=1)], axis=1)
    spans = np.maximum(sums[:, None, :] - sums[:, :, None], 0)
    gain = np.where(spans.sum(axis=0) >= least * (1 - LEVEL), likelihood(spans) - price, -np.inf)
    risk = -outcomes.woe(spans)
    if direction:
        (best,), (before,) = _rising(direction * risk[None], gain[None])
        return _walk(before, int(best[:, size].argmax()), size)

    risks = np.stack([risk, -risk])
    best, before = _rising(np.concatenate([risks, _mirrored(risks)]), np.stack([gain, gain, *[_mirrored(gain)] * 2]))
    way, start = np.unravel_index(best[:2, :, size].argmax(), (2, size + 1))
    # A turn is a run that rises to one bin from the left, and another that rises to it from the right.
    turning = best[:2] + _mirrored(best[2:]) - np.where(np.isfinite(gain), gain, 0)
    if not turning.max() > best[way, start, size] + TURN_PRICE:
        return _walk(before[way], int(start), size)
    way, start, end = np.unravel_index(turning.argmax(), turning.shape)
    right = size - _walk(before[2 + way], size - int(end), size - int(start))
    return np.concatenate([_walk(before[way], int(start), int(end)), right[::-1]])


def _mirrored(spans: Floats) -> Floats:
    """A table by start and end, for the bins in reverse order."""
    return spans[..., ::-1, ::-1].swapaxes(-1, -2)


def _rising(risk: Floats, gain: Floats) -> tuple[Floats, Ints]:
    """For several tables at once: the best sum of gains of a rising run from 0 whose last bin spans `start` to `end`,
    and where the bin before that one starts.
    """
    best, before = np.full(gain.shape, -np.inf), np.zeros(gain.shape, dtype=np.int64)
    best[:, 0] = gain[:, 0]
    for start in range(1, gain.shape[1] - 1):
        later = slice(start + 1, None)
        rises = risk[:, None, :start, start] + LEVEL < risk[:, start, later, None]
        options = np.where(rises, best[:, None, :start, start], -np.inf)
        before[:, start, later] = options.argmax(axis=2)
        best[:, start, later] = options.max(axis=2) + gain[:, start, later]
    return best, before


def _walk(before: Ints, start: int, end: int) -> Ints:
    starts = []
    while start:
        starts.append(start)
        start, end = int(before[start, end]), start
    return np.array(starts[::-1], dtype=np.int64)
