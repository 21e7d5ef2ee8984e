"""Intervals and paired tests, from sums that merge over any number of parts."""

import math

from foldwise.core.results.common import Comparison, Estimate
from foldwise.core.words import say
from foldwise.metrics.inference.bootstrap import REPLICATES, Resampled
from foldwise.metrics.inference.estimates import estimate_of
from foldwise.metrics.inference.measuring import measure
from foldwise.metrics.inference.paired import adjusted, comparisons_of
from foldwise.metrics.inference.rows import held_samples
from foldwise.metrics.registry import Metric
from foldwise.metrics.sample import Sample

__all__ = ["adjusted", "compare", "estimate", "standard_error"]


def estimate(metric: Metric, sample: Sample, seed: int = 0) -> Estimate:
    """A metric's value for a sample, with its 95% interval."""
    if len(sample) == 0:
        return Estimate(math.nan, reason=say("metrics.undefined.no_rows"))
    return estimate_of(metric, measure(*held_samples([("", sample)]), [metric], seed).models[0])


def standard_error(metric: Metric, sample: Sample) -> float:
    """The `se` of `estimate`, for which a user's function need be called far less often than for an interval."""
    return (Resampled.of(metric, sample, 0, True, REPLICATES[0]) if metric.opaque else estimate(metric, sample)).se


def compare(metric: Metric, a_name: str, a: Sample, b_name: str, b: Sample, seed: int = 0) -> Comparison:
    """`a` minus `b`, which predict the same rows. Pass the comparisons of one result through `adjusted`."""
    return next(comparisons_of([metric], measure(*held_samples([(a_name, a), (b_name, b)]), [metric], seed)))
