"""The error at twice the rows, from a learning curve.

Each doubling of the rows is taken to remove a fixed fraction, the decay, of what the doubling before it removed from
the logarithm of the error. That is a power law: the decay is a half for a parametric model, and nearer 1 for trees.
A few noisy points cannot fix it, so the forecast averages over decays, by how well each fits them and
the gap between validation and training.
"""

import math
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.results.diagnosis import MoreData

# Twice the rows are worth having if they remove this share of the error.
WORTHWHILE_GAIN = 0.02
# How sure the forecast must be to say `helps`, and to say `no`.
SURE_OF_HELP = 0.9
SURE_OF_NO_HELP = 0.75
RANGE = 0.95
DECAYS = np.arange(0.15, 1.2, 0.02)
USUAL_DECAY, DECAY_SPREAD = 0.6, 0.22
# About this share of the gap between validation and training is error that rows can remove.
CURABLE_GAP = 0.7
# How far the last steps of a real curve stray from any power law, as shares of themselves, latest first.
MISFITS = np.array([0.1, 0.3, 0.7])
# How far the next step strays, on a log scale.
NEXT_MISFIT = 0.25
# One training set's luck, as a share of the gain.
TRAINING_LUCK = 0.5
DRAWS = 4_000
LEAST_FREEDOM = 3


@dataclass(frozen=True)
class Outlook:
    """The error at twice the rows as a multiple of today's, with its range."""

    ratio: float
    low: float
    high: float
    more_data: MoreData


def outlook(rows: Floats, errors: Floats, weights: Floats, se: float, gap: float, *, can_rise: bool) -> Outlook:
    """`errors` are positive, by block of validation rows and then by rising `rows`.

    `se` and the `gap` between validation and training are shares of today's error. Only in time can more rows, being
    older, make the error rise.
    """
    random = np.random.default_rng(0)
    freedom = max(len(errors) - 1, LEAST_FREEDOM)
    steps, step_se = _steps(errors[:, ::-1][:, : len(MISFITS) + 1], weights)
    halvings = np.log2(rows[-1] / rows[::-1][: len(steps) + 1])
    variance = step_se**2 + (MISFITS[: len(steps)] * np.maximum.accumulate(np.abs(steps))) ** 2 + 1e-12
    # What each step would be if the next doubling removed 1.
    shape = np.diff(DECAYS[:, None] ** -halvings, axis=1) / (1 - DECAYS[:, None])
    precision = (shape**2 / variance).sum(axis=1)
    fitted = (shape * steps / variance).sum(axis=1) / precision
    misfit = ((steps - fitted[:, None] * shape) ** 2 / variance).sum(axis=1)
    belief = np.exp(-0.5 * (misfit - misfit.min() + ((DECAYS - _likely_decay(steps[0], gap)) / DECAY_SPREAD) ** 2))
    decay = random.choice(len(DECAYS), DRAWS, p=belief / belief.sum())
    removed = fitted[decay] + random.standard_t(freedom, DRAWS) / np.sqrt(precision[decay])
    removed *= random.lognormal(0, NEXT_MISFIT, DRAWS)
    gain = -np.expm1(-np.maximum(removed, -1.0 if can_rise else 0.0))
    if math.isfinite(gap):
        # Endless rows would bring validation and training together about half way, whatever wild fits to a few suggest.
        gain = np.minimum(gain, (max(gap, 0.0) + se) * random.uniform(0.25, 0.75, DRAWS))
    luck = se * random.standard_t(freedom, DRAWS) + TRAINING_LUCK * gain * random.standard_normal(DRAWS)
    low, high = np.exp(np.quantile(np.log1p(-np.minimum(gain, 0.999)) + luck, [(1 - RANGE) / 2, (1 + RANGE) / 2]))
    ratio, chance = 1 - float(np.median(gain)), float(np.mean(gain >= WORTHWHILE_GAIN))
    more_data: MoreData = "helps" if chance >= SURE_OF_HELP else "no" if 1 - chance >= SURE_OF_NO_HELP else "unclear"
    return Outlook(ratio, min(float(low), ratio), max(float(high), ratio), more_data)


def _likely_decay(step: float, gap: float) -> float:
    """Under a power law, the decay is today's curable error over that of half the rows, which is one step more."""
    curable = CURABLE_GAP * gap
    return curable / (curable + step) if curable > 0 and step > 0 else USUAL_DECAY


def _steps(errors: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The rises in log error from each size to the next smaller, and their jackknife standard errors over blocks."""
    weighted = errors * weights[:, None]
    total = weighted.sum(axis=0)
    # One block may hold all the error there is.
    floor = 1e-3 * total[0]
    steps = np.diff(np.log(np.maximum(total, floor)))
    if len(errors) < 2:
        return steps, np.abs(steps) + 2 * WORTHWHILE_GAIN
    without = np.diff(np.log(np.maximum(total - weighted, floor)), axis=1)
    return steps, without.std(axis=0) * math.sqrt(len(errors) - 1)
