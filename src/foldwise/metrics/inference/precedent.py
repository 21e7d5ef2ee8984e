"""A loss's interval on few rows, stretched by what more rows of the same kind have shown.

A fifth of a table often holds none of its few huge errors. The out-of-fold rows hold most of them, and so tell how far
too good a sample of the test's size can look.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.results.common import Estimate
from foldwise.core.threads import one_blas_thread
from foldwise.metrics.declaration import Metric, value_or_nan
from foldwise.metrics.inference.intervals import ALPHA
from foldwise.metrics.inference.measuring import measure
from foldwise.metrics.inference.rows import held_samples
from foldwise.metrics.sample import Sample

DRAWS = 400
# A user's function is called on the rows of each draw, so large samples get fewer draws.
LEAST_DRAWS = 40
DRAWN_ROWS = 4_000_000


def _draws(units: int, share: float, count: int, seed: int) -> Floats:
    """How often each unit is in each of `count` samples of that share of them."""
    size = max(round(share * units), 2)
    return np.random.default_rng(seed).multinomial(size, np.full(units, 1 / units), count).astype(np.float64)


def _called_on_draws(metric: Metric, earlier: Sample, share: float, seed: int) -> tuple[float, Floats]:
    """The mean of the draws stands for the whole, since a function may be a sum, which grows with the rows."""
    unit = np.arange(len(earlier)) if earlier.group is None else np.unique(earlier.group, return_inverse=True)[1]
    count, rows = int(np.clip(DRAWN_ROWS // len(unit), LEAST_DRAWS, DRAWS)), np.arange(len(unit))
    with warnings.catch_warnings(action="ignore"):
        times = (_draws(int(unit.max()) + 1, share, 1, seed + draw)[0].astype(np.intp) for draw in range(count))
        values = np.array([value_or_nan(metric, earlier.take(np.repeat(rows, each[unit]))) for each in times])
        return float(np.nanmean(values)), values


def _stretched(metric: Metric, found: Estimate, whole: float, drawn: Floats) -> Estimate:
    best = metric.as_loss(metric.perfect)
    distances = metric.as_loss(drawn[np.isfinite(drawn)]) - best
    if not len(distances) or not (luckiest := np.quantile(distances, ALPHA / 2)) > 0:
        return found
    distance = (metric.as_loss(found.value) - best) * (metric.as_loss(whole) - best) / luckiest
    end = float(np.clip(metric.as_loss(best + distance), *metric.bounds))
    return replace(found, low=min(found.low, end), high=max(found.high, end))


def with_precedent(
    estimates: Mapping[str, Estimate], metrics: Sequence[Metric], earlier: Sample, rows: int, seed: int
) -> dict[str, Estimate]:
    """A regression's `estimates` on so many `rows`. Each worse end allows for luck as rare as 1 in 40 in `earlier`."""
    stretched, share = dict(estimates), rows / len(earlier)
    losses = [m for m in metrics if m.needs == "values" and np.isfinite([m.perfect, estimates[m.name].low]).all()]
    measured = measure(*held_samples([("", earlier)]), [m for m in losses if not m.opaque], seed).models[0]
    times = _draws(measured.blocks, share, DRAWS, seed)
    for metric in losses:
        if metric.opaque:
            whole, drawn = _called_on_draws(metric, earlier, share, seed)
        else:
            blocks = measured.summaries[metric.source].blocks
            with one_blas_thread():
                whole, drawn = measured.value(metric), metric.of(replace(blocks, sums=times @ blocks.sums))
        stretched[metric.name] = _stretched(metric, estimates[metric.name], whole, drawn)
    return stretched
