"""Actual against expected: a regression's rows in bands of the prediction."""

from dataclasses import replace
from functools import partial

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.metrics.inference.intervals import t_quantile
from foldwise.metrics.inference.measuring import Measured, measure
from foldwise.metrics.inference.rows import Mapper, RowBlock, Rows, fold_rows, held_samples
from foldwise.metrics.ranking.curves import Curve
from foldwise.metrics.sample import Sample
from foldwise.metrics.summaries import Blocks, totals
from foldwise.workflows.evaluate.sketches import SAMPLED_POINTS, edges_passed, sketch

MOST_BANDS = 10
LEAST_ROWS_IN_A_BAND = 10
RATE_DIGITS = 11


def bands_of(rows: Rows, measured: Measured, points: Floats, mapper: Mapper) -> Curve:
    """Bands of about equal rows, cut where the random part of a sketch's `points` has its quantiles."""
    drawn = points[2, np.argsort(points[0])[:SAMPLED_POINTS]]
    count = int(np.clip(len(drawn) // LEAST_ROWS_IN_A_BAND, 1, MOST_BANDS))
    edges = np.unique(np.quantile(drawn, np.arange(1, count) / count, method="inverted_cdf"))
    sums: Floats = fold_rows(
        partial(_sums, measured, edges), lambda a, b: a + b, rows.parts(measured.model.needs), mapper
    )
    used = sums[0].any(axis=0)
    counts, weight, expected, actual, covered = sums[:, sums[0].any(axis=1)][:, :, used]
    total = weight.sum(axis=0)
    mean, reach = actual.sum(axis=0) / total, _reach(actual - expected, weight)
    share, share_reach = covered.sum(axis=0) / total, _reach(covered, weight)
    return {
        "first": np.append(points[2].min(), edges)[used],
        "last": np.append(edges, points[2].max())[used],
        "rows": counts.sum(axis=0),
        "expected": expected.sum(axis=0) / total,
        "actual": mean,
        "low": np.maximum(mean - reach, 0.0 if points[1].min() >= 0 else -np.inf),
        "high": mean + reach,
        "covered": share,
        "covered_low": np.maximum(share - share_reach, 0.0),
        "covered_high": np.minimum(share + share_reach, 1.0),
    }


def rate_bands(sample: Sample, exposure: Floats, seed: int) -> Curve:
    """Bands of the predicted rate, each with its totals over its exposure.

    Bands of the predicted total would mostly sort the rows by exposure, in which even a constant rate looks sharp.
    """
    weight = exposure if sample.weight is None else exposure * sample.weight
    rates = replace(sample, y=_rates(sample.y, exposure), prediction=_rates(sample.prediction, exposure), weight=weight)
    rows, models = held_samples([("", rates)])
    measured = measure(rows, models, [], seed).models[0]
    points = sketch(rows, measured, 0, map).points
    assert points is not None
    return bands_of(rows, measured, points, map)


def _rates(amounts: Floats, exposure: Floats) -> Floats:
    """Rounded, or one predicted rate would come back as several that differ in their last bit."""
    fraction, exponent = np.frexp(amounts / exposure)
    return np.asarray(np.ldexp(fraction.round(RATE_DIGITS), exponent))


def _sums(measured: Measured, edges: Floats, part: RowBlock) -> Floats:
    """By block and band: the rows, their weight, and the weighted predictions, targets and targets not above them."""
    sample, blocks = measured.model.sample(part.columns), measured.survey.blocks_of(part, measured.seed)
    bands = len(edges) + 1
    cells = Blocks(blocks.of_row * bands + edges_passed(edges, sample.prediction, np.greater), blocks.count * bands)
    values = None, sample.prediction, sample.y, (sample.y <= sample.prediction).astype(np.float64)
    sums = [totals(None, None, cells), *(totals(each, sample.weight, cells) for each in values)]
    return np.reshape(sums, (len(sums), blocks.count, bands))


def _reach(by_block: Floats, weight: Floats) -> Floats:
    """Half the 95% interval of each band's weighted mean, from its independent blocks. NaN if they show no spread."""
    total, blocks = weight.sum(axis=0), np.count_nonzero(weight, axis=0)
    squares = np.square(by_block - weight * (by_block.sum(axis=0) / total)).sum(axis=0)
    factors = [t_quantile(count - 1) * np.sqrt(count / (count - 1)) if count > 1 else np.nan for count in blocks]
    return np.where(squares > 0, factors * np.sqrt(squares) / total, np.nan)
