"""The metrics of classes whose mistakes differ in size: by the classes' order, or by a table of costs."""

import math
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.metrics.declaration import CLASSES, Ratio, metric
from foldwise.metrics.sample import Sample
from foldwise.metrics.summaries import VARIANCE_NOISE, Blocks, Mean, Summary, mean_of, totals


@dataclass(frozen=True)
class GradeMoments(Summary):
    """Σ weight, and the weighted sums of the true grade, the predicted one, both their squares, and the squared gap."""


def grade_moments(sample: Sample, blocks: Blocks | None) -> GradeMoments:
    """Quadratic weights need no confusion matrix, which would take too much room for each block."""
    assert sample.grades is not None
    truth, given = sample.grades[sample.y.astype(np.intp)], sample.grades[sample.predicted_classes()]
    terms = (None, truth, given, truth**2 + given**2, (truth - given) ** 2)
    return GradeMoments(np.array([totals(term, sample.weight, blocks, len(sample)) for term in terms]).T)


def row_costs(sample: Sample) -> Floats:
    """What each row's decision costs."""
    assert sample.costs is not None
    return np.asarray(sample.costs[sample.y.astype(np.intp), sample.predicted_classes()])


def cost_sums(sample: Sample, blocks: Blocks | None) -> Mean:
    return mean_of(row_costs(sample), sample.weight, blocks)


@metric(
    source=grade_moments,
    needs="labels",
    tasks=CLASSES,
    reads="grades",
    bounds=(-1.0, 1.0),
    undefined="one_class_in_both",
)
def weighted_kappa(moments: GradeMoments) -> Ratio:
    """Cohen's kappa with quadratic weights: a mistake counts as the square of its steps in the order of the classes."""
    truth, given, squares, gap = np.moveaxis(moments.sums[..., 1:] / moments.sums[..., :1], -1, 0)
    by_chance = squares - 2 * truth * given
    return Ratio(by_chance - gap, np.where(by_chance > VARIANCE_NOISE * squares, by_chance, np.nan))


@metric(
    source=cost_sums,
    rows=row_costs,
    needs="labels",
    tasks=CLASSES,
    reads="costs",
    better="lower",
    bounds=(0.0, math.inf),
    undefined="overflow",
)
def mean_cost(cost: Mean) -> Floats:
    """The mean cost of a row's decision, by a table of costs."""
    return cost.mean
